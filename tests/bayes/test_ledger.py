import random
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.bayes.adaptive import SPAM_LOG_ODDS, contributions
from spamd.bayes.ledger import Ledger
from spamd.bayes.lesson import ADMIN, LABELS, READY_LESSONS, Rank, Report, Vote
from spamd.buckets import LEXICON_BUCKETS, TABLE_SIZE, Buckets

ROOM = 32 << 20
_clock = count()


def message(kind, number):
    """Words of all mail, words of its kind, and words of its own."""
    chance = np.random.default_rng([LABELS.index(kind), number])
    start = 20_000 + 5000 * LABELS.index(kind)
    ranges = [(10_000, 10_400), (start, start + 400), (100_000, TABLE_SIZE)]
    fields = [np.unique([chance.integers(*each, size) for each in ranges]) for size in (30, 4)]
    return Buckets(np.concatenate(fields).astype(np.uint32), (len(fields[0]), 0, len(fields[1])))


def report(kind, number, label=None, account=ADMIN, rank=Rank.PERSON):
    vote = Vote(account, label or kind, rank, next(_clock))
    return Report(random.Random(f"{kind}{number}").randbytes(16), message(kind, number), vote)


def trained(each=150, room=ROOM, **vote):
    ledger = Ledger(room)
    ledger.learn_many(report(kind, number, **vote) for number in range(each) for kind in LABELS)
    return ledger


def is_marked(ledger, buckets):
    return contributions(ledger.counts, buckets).sum() >= SPAM_LOG_ODDS


def marked(ledger, kind):
    """Of a hundred that it has not seen."""
    return sum(is_marked(ledger, message(kind, number)) for number in range(9000, 9100))


def copy_of(ledger, room=ROOM):
    copy = Ledger(room)
    for lesson in ledger.lessons.values():
        copy.put(replace(lesson))
    return copy


def rows(ledger):
    return {key: (row.label, row.votes, row.amounts.tobytes(), row.margin) for key, row in ledger.lessons.items()}


kinds, numbers, accounts = st.sampled_from(LABELS), st.integers(0, 15), st.sampled_from([ADMIN, "a", "b", "c"])
reports = st.builds(report, kinds, numbers, kinds, accounts, st.sampled_from(Rank))
steps = st.one_of(
    st.tuples(st.just("learn"), reports),
    st.tuples(st.just("learn_many"), st.lists(reports, min_size=5, max_size=60)),
    st.tuples(st.just("forget"), st.lists(reports.map(lambda each: each.digest), max_size=8)),
    st.tuples(st.just("forget_account"), accounts),
    st.tuples(st.just("rebuild")),
)


@settings(max_examples=40)
@given(st.lists(steps, min_size=3, max_size=12), st.sampled_from([100, 4000, ROOM]))
def test_the_counts_are_the_sum_of_the_rows_and_every_change_is_told(script, room):
    ledger = Ledger(room)
    for verb, *arguments in script:
        before = rows(ledger)
        getattr(ledger, verb)(*arguments)
        after = rows(ledger)
        assert ledger.take_changes() >= {key for key in before | after if before.get(key) != after.get(key)}
        for label in LABELS:
            sizes = [lesson.size for lesson in ledger.lessons.values() if lesson.label == label]
            assert len(sizes) == ledger.tally()[label] and sum(sizes) <= room
    expected = np.zeros((TABLE_SIZE, 2), np.int64)
    for lesson in ledger.lessons.values():
        for bucket, amount in zip(lesson.buckets.indices.tolist(), lesson.amounts.tolist(), strict=False):
            expected[bucket, LABELS.index(lesson.label)] += amount
    assert np.array_equal(ledger.counts, expected)
    copy = copy_of(ledger, room)
    assert copy.size == ledger.size
    copy.rebuild(), ledger.rebuild()
    assert np.array_equal(copy.counts, ledger.counts), "something that is not in the rows had a say"


def test_it_is_ready_with_enough_of_each_class():
    ledger = trained(READY_LESSONS - 1)
    ledger.learn(report("ham", 500))
    assert not ledger.ready
    ledger.learn(report("spam", 500))
    assert ledger.ready and marked(ledger, "ham") == 0


@pytest.mark.parametrize(
    ("votes", "outcomes", "label"),
    [
        ("a:spam:3 a:spam:3", "learned known", "spam"),
        ("a:spam:3 a:ham:3", "learned corrected", "ham"),
        (":ham:1 a:spam:3 :ham:1", "learned corrected overruled", "spam"),
        (":spam:3 :ham:1", "learned overruled", "spam"),
        ("a:ham:2 b:ham:2 c:spam:3 d:ham:2", "learned known corrected overruled", "spam"),
        ("a:spam:3 b:ham:3", "learned corrected", "ham"),
        ("a:ham:3 b:ham:3 c:spam:3 c:spam:3", "learned known overruled overruled", "ham"),
        ("a:ham:3 b:ham:3 c:spam:3 b:spam:3", "learned known overruled corrected", "spam"),
        (":spam:3 a:ham:3 :spam:3", "learned corrected corrected", "spam"),
    ],
)
def test_the_majority_of_the_highest_rank_decides_and_the_latest_breaks_a_tie(votes, outcomes, label):
    ledger, said = Ledger(ROOM), (vote.split(":") for vote in votes.split())
    assert [ledger.learn(report("spam", 0, what, who, Rank(int(rank)))) for who, what, rank in said] == outcomes.split()
    assert [lesson.label for lesson in ledger.lessons.values()] == [label]


def test_a_report_that_comes_twice_changes_nothing():
    ledger, twice = trained(30), report("ham", 500, "spam", "a")
    ledger.learn_many([twice, report("ham", 500, "ham", "b")])
    ledger.take_changes()
    assert ledger.learn_many([twice, report("ham", 3)]) == ["overruled", "known"]
    assert not ledger.take_changes()


def test_mail_that_everyone_keeps_stays_a_small_row():
    ledger = Ledger(ROOM)
    ledger.learn(report("ham", 0, "spam", "reporter"))
    ledger.learn_many(report("ham", 0, account=f"user{number}", rank=Rank.KEPT) for number in range(1000))
    assert ledger.size < 3000 and ledger.tally() == {"ham": 0, "spam": 1}


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("last", LABELS)
def test_moves_back_and_forth_leave_the_model_as_if_only_the_last_had_happened(kind, last):
    once, often = trained(40), trained(40)
    once.learn(report(kind, 500, last, "a"))
    for label in (*LABELS * 5, last):
        often.learn(report(kind, 500, label, "a"))
    assert np.array_equal(once.counts, often.counts)


def test_one_report_turns_a_near_copy_though_the_model_was_sure_and_spares_other_ham():
    ledger, (indices, sizes) = trained(), message("ham", 500)
    changed = np.arange(len(indices)) % 10 == 0
    copy = Buckets(np.where(changed, LEXICON_BUCKETS + np.arange(len(indices)), indices).astype(np.uint32), sizes)
    assert contributions(ledger.counts, copy).sum() < -2
    ledger.learn(report("ham", 500, "spam", "a"))
    assert is_marked(ledger, copy) and marked(ledger, "ham") == 0
    for number in range(600, 900):
        ledger.learn(report("ham", number, rank=Rank.SAMPLE))
    assert is_marked(ledger, copy)
    ledger.rebuild()
    assert is_marked(ledger, copy)
    ledger.learn(report("ham", 500, "ham", "a"))
    assert not is_marked(ledger, copy)


@pytest.mark.parametrize("order", [LABELS, LABELS[::-1]])
def test_one_class_and_then_the_other_is_as_good_as_both_at_once(order):
    ledger = Ledger(ROOM)
    for kind in order:
        ledger.learn_many(report(kind, number) for number in range(150))
    assert marked(ledger, "ham") == 0 and marked(ledger, "spam") >= marked(trained(), "spam") - 1 >= 95


@pytest.mark.parametrize("batch", [1, 500])
def test_an_account_that_junks_good_mail_is_held_to_its_share_and_can_be_forgotten(batch):
    ledger, clean = trained(600, account="honest"), trained(600, account="honest")
    for start in range(1000, 1500, batch):
        ledger.learn_many(report("ham", number, "spam", "bad") for number in range(start, start + batch))
    assert marked(ledger, "ham") == 0 and marked(ledger, "spam") >= 90
    assert ledger.forget_account("bad") == 500
    assert np.array_equal(ledger.counts, clean.counts)


def test_an_account_that_turns_bad_does_not_take_the_catch_rate_with_it():
    ledger = trained(40)
    ledger.learn_many(report(kind, number, account="a") for number in range(100, 400) for kind in LABELS)
    for number in range(1000, 1200):
        ledger.learn(report("ham", number, "spam", "a"))
    assert marked(ledger, "ham") == 0 and marked(ledger, "spam") >= 90


@pytest.mark.parametrize("first", LABELS)
def test_the_only_account_may_teach_one_class_and_then_the_other_in_small_batches(first):
    ledger = Ledger(ROOM)
    for kind in sorted(LABELS, key=first.__ne__):
        for start in range(0, 150, 10):
            ledger.learn_many(report(kind, number, account="a") for number in range(start, start + 10))
    assert marked(ledger, "ham") == 0 and marked(ledger, "spam") >= 90


def test_an_account_whose_good_mail_looks_like_spam_is_believed_in_time():
    def foreign(number):
        """Like spam, but for a field of its own language."""
        (indices, sizes), lesson = message("spam", number), report("spam", number, "ham", "a")
        own = np.unique(np.random.default_rng(number).integers(50_000, 50_200, 40)).astype(np.uint32)
        return lesson._replace(buckets=Buckets(np.concatenate([indices, own]), (*sizes, len(own))))

    ledger = trained()
    assert is_marked(ledger, foreign(2000).buckets)
    for number in range(1000, 1040):
        ledger.learn_many([foreign(number), report("spam", number + 500, account="b")])
    assert not any(is_marked(ledger, foreign(number).buckets) for number in range(2000, 2050))
    assert marked(ledger, "spam") >= 80


def test_forgetting_an_account_leaves_the_word_of_the_others():
    ledger = Ledger(ROOM)
    ledger.learn_many([report("ham", 0, account="a", rank=Rank.KEPT), report("ham", 0, "spam", "b")])
    assert (ledger.forget_account("nobody"), ledger.forget_account("b")) == (0, 1)
    assert ledger.tally() == {"ham": 1, "spam": 0}


def test_an_honest_account_that_teaches_everything_is_not_held_back():
    assert np.array_equal(trained(account="shared").counts, trained().counts)


def test_forgetting_everything_leaves_no_count():
    ledger = trained(30)
    assert ledger.forget([*ledger.lessons, *ledger.lessons, b"unknown"]) == 60
    assert not ledger.counts.any() and ledger.size == 0


def test_samples_leave_before_what_people_said_and_new_samples_still_get_in():
    ledger = trained(40, room=80_000)
    taught = set(ledger.lessons)
    samples = [report("ham", number, rank=Rank.SAMPLE) for number in range(1000, 1400)]
    for sample in samples:
        ledger.learn(sample)
        assert sample.digest in ledger.lessons
    assert taught <= ledger.lessons.keys() and samples[0].digest not in ledger.lessons
    assert marked(ledger, "ham") == 0 and marked(ledger, "spam") >= 90


def test_training_on_far_more_than_fits_keeps_the_newest():
    ledger = trained(1000, room=80_000)
    assert 150_000 < ledger.size <= 160_000 and report("spam", 999).digest in ledger.lessons
    assert marked(ledger, "ham") == 0 and marked(ledger, "spam") >= 90


def test_a_message_without_features_is_a_lesson_without_weight():
    ledger, nothing = Ledger(ROOM), Buckets(np.empty(0, np.uint32), (0, 0))
    assert ledger.learn(report("spam", 0)._replace(buckets=nothing)) == "learned"
    assert not ledger.counts.any() and contributions(ledger.counts, nothing).sum() == 0
