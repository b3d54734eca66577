"""The ledger: every lesson that the counts are the sum of, and the rules by which lessons come, change and go.

It does no I/O, so the daemon, `train` and `evaluate` all run it. All that it knows follows from its rows.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from spamd.bayes.adaptive import empty_counts
from spamd.bayes.lesson import (
    ADMIN,
    LABELS,
    READY_LESSONS,
    WEIGHTLESS,
    Amounts,
    Label,
    Lesson,
    Outcome,
    Rank,
    Report,
    Vote,
)
from spamd.bayes.shares import CONTRARY, Shares
from spamd.bayes.votes import cast, decide
from spamd.bayes.weighing import Weighing

REPLAYS = 5  # old lessons weighed again for each new one; twice as many gain nothing
SAMPLE_BELOW = -2.5  # log-odds; any higher, and spam that nobody reports is learned as ham too often
BULK_LESSONS, BULK_SHARE = 20, 0.1  # so many changes at once, and such a part of their class, end with a rebuild
DOUBT_STEPS = (0.5, 1.0)  # so does the doubt of an account reaching one of these
DAMPING = 0.5  # the part of its old amounts that a lesson keeps when weighed again, so that scores hold steady
SETTLING_DAMPINGS = (0.5, 0.9)  # a rebuild ends gently, or its last few lessons would tilt every score
EVICTED_SHARE = 0.02  # of a class at once, so that the search for them is rare
RECENT_SHARE = 0.25  # of a class is spared from eviction, or old lessons of high rank would shut out all new ones


def wants_as_sample(log_odds: float) -> bool:
    """Whether the relay may learn such a message as ham by itself."""
    return log_odds < SAMPLE_BELOW


class Ledger:
    """`class_bytes` is the most that the lessons of each class may take. Not for two threads at once."""

    def __init__(self, class_bytes: int, seed: int = 0) -> None:
        self.counts = empty_counts()
        self.lessons: dict[bytes, Lesson] = {}
        self._class_bytes = class_bytes
        self._seen = empty_counts()  # how many lessons of each class have each bucket
        self._tally, self._sizes = [0, 0], [0, 0]
        self._samples = 0
        self._shares = Shares()
        self._digests: list[bytes] = []  # to choose from at random
        self._places: dict[bytes, int] = {}  # in that list
        self._chance = random.Random(seed)
        self._changes: set[bytes] = set()

    def tally(self) -> dict[Label, int]:
        return dict(zip(LABELS, self._tally, strict=True))

    @property
    def ready(self) -> bool:
        return min(self._tally) >= READY_LESSONS

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def put(self, lesson: Lesson) -> None:
        """Takes a row as it is, in place of any with its digest. Like `drop`, it is for following a store."""
        if old := self.lessons.get(lesson.digest):
            self._count(old, -1)
        else:
            self._places[lesson.digest] = len(self._digests)
            self._digests.append(lesson.digest)
        self.lessons[lesson.digest] = lesson
        self._count(lesson, +1)

    def drop(self, digest: bytes) -> None:
        if lesson := self.lessons.pop(digest, None):
            self._count(lesson, -1)
            place, last = self._places.pop(digest), self._digests.pop()
            if last != digest:
                self._digests[place], self._places[last] = last, place

    def take_changes(self) -> set[bytes]:
        """The rows that were added, altered or removed since the last call, other than by `put` and `drop`."""
        changes, self._changes = self._changes, set()
        return changes

    def learn(self, report: Report) -> Outcome:
        return self.learn_many([report])[0]

    def learn_many(self, reports: Iterable[Report]) -> list[Outcome]:
        """Many end with a rebuild, so that their order does not matter.

        So does a rise in the doubt of an account: the other lessons were weighed against what its cap now takes away.
        """
        bulk = {label: max(BULK_LESSONS, BULK_SHARE * count) for label, count in self.tally().items()}
        outcomes, changed, in_bulk = [], Counter[Label](), False
        for report in reports:
            account, label = report.vote.account, report.vote.label
            doubt = self._shares.doubt(account, label)
            outcomes.append(self._learn(report, in_bulk))
            if outcomes[-1] in ("learned", "corrected"):
                changed[label] += 1
                in_bulk |= changed[label] >= bulk[label]
                in_bulk |= any(doubt < step <= self._shares.doubt(account, label) for step in DOUBT_STEPS)
        if in_bulk:
            self.rebuild()
        return outcomes

    def forget(self, digests: Iterable[bytes]) -> int:
        """How many of them had a lesson."""
        return self._take_back({digest: () for digest in digests if digest in self.lessons})

    def forget_account(self, name: str) -> int:
        """Takes back its votes, and says on how many messages. Where others voted too, their word then stands."""
        left = {key: tuple(vote for vote in each.votes if vote.account != name) for key, each in self.lessons.items()}
        return self._take_back({key: votes for key, votes in left.items() if votes != self.lessons[key].votes})

    def rebuild(self) -> None:
        """Weighs every lesson again from zero. Digests mix the classes; contrary lessons wait for the others' word."""
        lessons = [self.lessons[digest] for digest in sorted(self.lessons)]
        for lesson in lessons:
            if len(lesson.amounts):
                self._set_weight(lesson, WEIGHTLESS, lesson.margin)
        # A half-built model must not hold a lesson back: one class could get ahead, and dispute all of the other.
        for lesson in sorted(lessons, key=_is_contrary):
            self._weigh(lesson, damping=0, may_dispute=_is_contrary(lesson))
        for lesson in lessons:
            self._weigh(lesson, damping=0)
        weighted = [lesson for lesson in lessons if lesson.margin is not None]
        for damping in SETTLING_DAMPINGS:
            for lesson in weighted:
                self._weigh(lesson, damping, may_drop=False)
        self._make_room()

    def _learn(self, report: Report, in_bulk: bool) -> Outcome:
        old, vote = self.lessons.get(report.digest), report.vote
        votes = cast(old.votes if old else (), vote)
        label = decide(votes)
        if not old and not in_bulk:
            self._replay()
        if not old or votes != old.votes:
            buckets = old.buckets if old and old.label == label else report.buckets
            # Before a rebuild, only the cap on accounts and the choice of what to evict need a weight.
            weigh = not in_bulk or vote.account != ADMIN or 2 * max(self._sizes) > self._class_bytes
            self._add(Lesson(report.digest, buckets, votes, label), weigh)
        if not old:
            return "learned"
        return "overruled" if label != vote.label else "known" if label == old.label else "corrected"

    def _replay(self) -> None:
        """It comes before a new lesson and never with a correction, so a move that is taken back leaves no trace."""
        for digest in self._chance.choices(self._digests, k=REPLAYS) if self._digests else ():
            self._weigh(self.lessons[digest])

    def _take_back(self, votes_left: dict[bytes, tuple[Vote, ...]]) -> int:
        lessons = [self.lessons[digest] for digest in votes_left]
        for lesson in lessons:
            self._remove(lesson.digest)
        for lesson in lessons:
            if votes := votes_left[lesson.digest]:
                self._add(Lesson(lesson.digest, lesson.buckets, votes, decide(votes)))
        if len(lessons) >= BULK_LESSONS:  # the rest were weighed against them
            self.rebuild()
        return len(lessons)

    def _weigh(self, lesson: Lesson, damping: float = DAMPING, may_drop: bool = True, may_dispute: bool = True) -> None:
        weighing = Weighing(lesson, self.counts, self._tally, self._samples)
        if weighing.is_needed:
            trust = self._shares.trust(lesson, weighing.margin if may_dispute else 0.0)
            amounts = weighing.amounts(self._seen, trust, damping, remember=lesson.votes[-1].rank > Rank.SAMPLE)
            self._set_weight(lesson, amounts, round(weighing.margin, 2))
        elif may_drop and (lesson.margin is not None or len(lesson.amounts)):
            self._set_weight(lesson, WEIGHTLESS, None)

    def _make_room(self) -> None:
        for column, label in enumerate(LABELS):
            if self._sizes[column] > self._class_bytes:
                leaving = _in_order_of_leaving([lesson for lesson in self.lessons.values() if lesson.label == label])
                while self._sizes[column] > self._class_bytes * (1 - EVICTED_SHARE):
                    self._remove(next(leaving).digest)

    def _add(self, lesson: Lesson, weigh: bool = True) -> None:
        self.put(lesson)
        self._changes.add(lesson.digest)
        if weigh:
            self._weigh(lesson)
        self._make_room()

    def _remove(self, digest: bytes) -> None:
        self.drop(digest)
        self._changes.add(digest)

    def _set_weight(self, lesson: Lesson, amounts: Amounts, margin: float | None) -> None:
        self._count_weight(lesson, -1)
        lesson.amounts, lesson.margin = amounts, margin
        self._count_weight(lesson, +1)
        self._changes.add(lesson.digest)

    def _count(self, lesson: Lesson, sign: int) -> None:
        column = LABELS.index(lesson.label)
        self._tally[column] += sign
        self._samples += sign * (lesson.label == "ham" and lesson.votes[-1].rank == Rank.SAMPLE)
        np.add.at(self._seen[:, column], lesson.buckets.indices, np.int32(sign))
        self._count_weight(lesson, sign)

    def _count_weight(self, lesson: Lesson, sign: int) -> None:
        column = LABELS.index(lesson.label)
        self._sizes[column] += sign * lesson.size
        self._shares.count(lesson, sign)
        if len(lesson.amounts):
            np.add.at(self.counts[:, column], lesson.buckets.indices, lesson.amounts * np.int32(sign))


def _is_contrary(lesson: Lesson) -> bool:
    return lesson.margin is not None and lesson.margin < CONTRARY


def _in_order_of_leaving(lessons: list[Lesson]) -> Iterator[Lesson]:
    """Of all but the newest: lower ranks first, then the weightless, then the oldest."""
    lessons.sort(key=lambda lesson: lesson.votes[-1].time)
    older = int(len(lessons) * (1 - RECENT_SHARE))
    yield from sorted(lessons[:older], key=lambda lesson: (lesson.votes[-1].rank, lesson.margin is not None))
    yield from lessons[older:]
