"""The accuracy that the docs promise, on public mail."""

from functools import cache

import numpy as np
import pytest

from bench import accuracy_cases as cases
from bench.accuracy_cases import CONFIG, Corpus, mistakes

pytestmark = pytest.mark.corpora


@pytest.fixture(scope="module")
def mail(corpus):
    return cache(lambda name="spamassassin": Corpus(corpus(name) / "index"))


@pytest.mark.parametrize(
    ("name", "most"), [("spamassassin", 0.045), ("csdmc2010", 0.004), ("chinese", 0.05), ("enron", 0.07)]
)
def test_full_feedback(mail, name, most):
    results = mail(name).trial()
    settled = results.settled()
    assert results.roc_area_above() <= most
    assert settled.rate("ham", "spam") <= 0.15 and settled.rate("spam", "spam") >= 90
    assert np.mean(settled.scores("ham") >= CONFIG.policy.reject_score) <= 0.0002


@pytest.mark.parametrize(("feedback", "most"), [("errors", 0.12), ("noisy", 0.2)])
def test_sparse_or_wrong_feedback(mail, feedback, most):
    assert mail().trial(feedback).roc_area_above() <= most


def test_reports_of_spam_alone_do_not_flag_ham(mail):
    results = mail().trial("spam-only")[cases.HEAD_START :]
    assert results.rate("ham", "spam") <= 0.3 and results.rate("spam", "spam") >= 88


def test_the_order_of_training_does_not_matter(mail):
    together, *apart = cases.orders_of_training(mail()).values()
    assert together.rate("ham", "spam") <= 0.3 and together.rate("spam", "spam") >= 88
    assert max(map(mistakes, apart)) <= 1.2 * mistakes(together)


def test_small_batches_are_about_as_good_as_train(mail):
    trained, *synced = cases.first_sync(mail()).values()
    assert max(map(mistakes, synced)) <= 1.5 * mistakes(trained)


@pytest.mark.parametrize("seed", range(6))
def test_honest_accounts_are_never_locked_out(mail, seed):
    (lessons, test), site = mail().split(), cases.Site()
    lessons = cases.sample(lessons, seed, spam=300, ham=600)
    if seed % 2:
        lessons.sort(key=lambda example: example[0], reverse=seed == 1)
    for number, batch in enumerate(cases.batches(lessons, 30)):
        site.teach(batch, f"user{number % 5}")
    assert site.test(test).rate("spam", "spam") >= 80


@pytest.mark.parametrize("batch_size", [1, 500])
def test_poison_does_little_harm_and_is_forgotten(mail, batch_size):
    before, poisoned, forgotten, never = cases.poisoning(mail(), batch_size).values()
    assert poisoned.rate("ham", "spam") <= before.rate("ham", "spam") + 0.5
    assert poisoned.rate("spam", "spam") >= 90
    for label in ("ham", "spam"):
        assert forgotten.rate(label, "spam") == pytest.approx(never.rate(label, "spam"), abs=1)


def test_one_report_turns_a_near_copy(mail):
    assert all(results.rate("spam", "spam") >= 90 for results in cases.one_report(mail()).values())
