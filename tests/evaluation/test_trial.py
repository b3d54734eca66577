from pathlib import Path

import pytest

from spamd.bayes.lesson import Rank
from spamd.config import Config
from spamd.config.store import Learning
from spamd.evaluation import trial
from spamd.evaluation.examples import Reader, Reading, by_date
from spamd.evaluation.trial import run_trial
from tests.support.samples import gtube, ham

CONFIG = Config(state_dir=Path())


class Script:
    """A method whose log-odds are the message itself, and which notes its lessons."""

    def __init__(self, ready=True):
        self.ready, self.lessons = ready, []

    def log_odds(self, buckets):
        return buckets

    def learn(self, report):
        self.lessons.append((report.vote.time, report.vote.label, report.vote.rank))


def taught(feedback, mail, ready=True, config=CONFIG):
    method, examples = Script(ready), [(label, Reading(b"", log_odds, None, None)) for label, log_odds in mail]
    assert [result[:2] for result in run_trial(examples, method, config, feedback)] == mail
    return method.lessons


MAIL = [("ham", -9), ("ham", 0.1), ("ham", 9), ("spam", 9), ("spam", 0.1), ("spam", -9)]


def test_errors_teaches_mistakes_unsure_mail_and_everything_until_ready():
    assert [number for number, _, _ in taught("errors", MAIL)] == [1, 2, 4, 5]
    assert len(taught("errors", MAIL, ready=False)) == len(taught("full", MAIL)) == len(MAIL)


def test_spam_only_reports_missed_spam_over_the_relays_sample(monkeypatch):
    monkeypatch.setattr(trial, "HEAD_START", 0)
    reports = [(4, "spam", Rank.PERSON), (5, "spam", Rank.PERSON)]
    assert taught("spam-only", MAIL) == [(0, "ham", Rank.SAMPLE), reports[0], (5, "ham", Rank.SAMPLE), reports[1]]
    unsampled = Config(state_dir=Path(), learning=Learning(ham_sample_per_hour=0))
    assert taught("spam-only", MAIL, config=unsampled) == reports


def test_delayed_lessons_come_late_and_in_order():
    assert [number for number, _, _ in taught("delayed", [("ham", 0)] * (trial.DELAY + 3))] == [0, 1, 2]


def test_noise_flips_its_share_of_the_lessons_and_none_of_the_truth():
    labels = [label for _, label, _ in taught("noisy", [("ham", 0)] * 10_000)]
    assert labels.count("spam") / len(labels) == pytest.approx(trial.NOISE, abs=0.005)


def test_gtube_is_spam_and_never_learned():
    method = Script(ready=False)
    reading = Reader(CONFIG, repeats=False, dated=False)(gtube())._replace(buckets=0.0)
    assert [result.verdict for result in run_trial([("ham", reading)], method, CONFIG)] == ["spam"]
    assert not method.lessons


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (b"Received: by a; Thu, 1 Jan 1970 01:00:09 +0100\nDate: 2 Jan 1999 00:00 +0000", 9),
        (b"Received: by a\nDate: Fri, 2 Jan 1970 00:00:00 GMT", 86400),
        (b"Date: 1 Jan 99999999999999 00:00 +0000", None),
        (b"Date: \xff soon", None),
    ],
)
def test_arrival_is_by_the_last_server_and_else_by_the_sender(header, seconds):
    assert Reader(CONFIG, repeats=False, dated=True)(header + b"\n\nhello\n").arrival == seconds


def test_mail_is_sorted_by_date_and_undated_mail_is_mixed():
    reading = Reader(CONFIG, repeats=False, dated=False)(ham())
    dated = [("ham", reading._replace(arrival=3)), ("spam", reading._replace(arrival=1))]
    assert [label for label, _ in by_date(dated)] == ["spam", "ham"]
    undated = [("ham", reading)] * 4 + [("spam", reading)] * 2
    assert [label for label, _ in by_date(undated)] == ["ham", "spam", "ham", "ham", "spam", "ham"]
