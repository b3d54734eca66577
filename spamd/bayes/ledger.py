"""The ledger: every lesson that the counts are the sum of, and the rules by which lessons come, change and go.

It does no I/O, so the daemon, `train` and `evaluate` all run it. All that it knows follows from its rows.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from spamd.bayes.adaptive import empty_counts
from spamd.bayes.lesson import ADMIN, LABELS, READY_LESSONS, WEIGHTLESS, Amounts, Label, Lesson, Outcome, Rank, Report
from spamd.bayes.shares import Shares
from spamd.bayes.votes import cast, decide, sponsor
from spamd.bayes.weighing import DISPUTED, SURE, Weighing

REPLAYS = 5  # old lessons weighed again for each new one; twice as many gain nothing
SAMPLE_BELOW = -1.0  # log-odds
BULK_LESSONS, BULK_SHARE = 20, 0.1  # so many changes at once, and such a part of their class, end with a rebuild
REBUILD_PASSES = 2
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
        return self._learn(report, in_bulk=False)

    def learn_many(self, reports: Iterable[Report]) -> list[Outcome]:
        """As `learn` of each, but many end with a rebuild, so that their order does not matter."""
        bulk = {label: max(BULK_LESSONS, BULK_SHARE * count) for label, count in self.tally().items()}
        outcomes, changed, in_bulk = [], Counter[Label](), False
        for report in reports:
            outcomes.append(self._learn(report, in_bulk))
            changed[report.vote.label] += outcomes[-1] in ("learned", "corrected")
            in_bulk |= changed[report.vote.label] >= bulk[report.vote.label]
        if in_bulk:
            self.rebuild()
        return outcomes

    def forget(self, digests: Iterable[bytes]) -> int:
        """How many of them had a lesson."""
        found = [digest for digest in dict.fromkeys(digests) if digest in self.lessons]
        for digest in found:
            self._remove(digest)
        if len(found) >= BULK_LESSONS:  # the rest were weighed against them
            self.rebuild()
        return len(found)

    def forget_account(self, name: str) -> int:
        """Takes back its votes, and says on how many messages. Where others voted too, their word then stands."""
        found = [lesson for lesson in self.lessons.values() if any(vote.account == name for vote in lesson.votes)]
        for lesson in found:
            if votes := tuple(vote for vote in lesson.votes if vote.account != name):
                self._add(Lesson(lesson.digest, lesson.buckets, votes, decide(votes)))
            else:
                self._remove(lesson.digest)
        if found:
            self.rebuild()
        return len(found)

    def rebuild(self) -> None:
        """Weighs every lesson again from zero. Digests mix the classes; disputed lessons wait for the others' word."""
        lessons = sorted(self.lessons.values(), key=lambda lesson: (_is_disputed(lesson), lesson.digest))
        for lesson in lessons:
            if len(lesson.amounts):
                self._set_weight(lesson, WEIGHTLESS, lesson.margin)
        for lesson in lessons * REBUILD_PASSES:
            self._weigh(lesson)
        self._make_room()

    def _learn(self, report: Report, in_bulk: bool) -> Outcome:
        old, vote = self.lessons.get(report.digest), report.vote
        votes = cast(old.votes if old else (), vote)
        label = decide(votes)
        if not old and not in_bulk:
            self._replay(vote.account)
        if not old or votes != old.votes:
            lesson = Lesson(report.digest, old.buckets if old and old.label == label else report.buckets, votes, label)
            self._add(lesson)
            # Before a rebuild, only the cap on accounts and the choice of what to evict need a weight.
            if not in_bulk or vote.account != ADMIN or 2 * max(self._sizes) > self._class_bytes:
                self._weigh(lesson)
            self._make_room()
        if not old:
            return "learned"
        return "overruled" if label != vote.label else "known" if label == old.label else "corrected"

    def _replay(self, account: str) -> None:
        """It comes before a new lesson and never with a correction, so a move that is taken back leaves no trace."""
        chosen = self._chance.choices(self._digests, k=REPLAYS) if self._digests else []
        for lesson in [*self._shares.stalest(account, REPLAYS), *map(self.lessons.__getitem__, chosen)]:
            self._weigh(lesson)

    def _weigh(self, lesson: Lesson) -> None:
        weighing = Weighing(lesson, self.counts)
        if weighing.margin < SURE and len(lesson.buckets.indices):
            trust = self._shares.trust(sponsor(lesson.votes, lesson.label), lesson.label, weighing.margin)
            amounts = weighing.amounts(self._seen, self._tally, trust, remember=lesson.votes[-1].rank > Rank.SAMPLE)
            self._set_weight(lesson, amounts, round(weighing.margin, 2))
        elif lesson.margin is not None or len(lesson.amounts):
            self._set_weight(lesson, WEIGHTLESS, None)

    def _make_room(self) -> None:
        for column, label in enumerate(LABELS):
            if self._sizes[column] > self._class_bytes:
                leaving = _in_order_of_leaving([lesson for lesson in self.lessons.values() if lesson.label == label])
                while self._sizes[column] > self._class_bytes * (1 - EVICTED_SHARE):
                    self._remove(next(leaving).digest)

    def _add(self, lesson: Lesson) -> None:
        self.put(lesson)
        self._changes.add(lesson.digest)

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
        np.add.at(self._seen[:, column], lesson.buckets.indices, np.int32(sign))
        self._count_weight(lesson, sign)

    def _count_weight(self, lesson: Lesson, sign: int) -> None:
        column = LABELS.index(lesson.label)
        self._sizes[column] += sign * lesson.size
        self._shares.count(lesson, sign)
        if len(lesson.amounts):
            np.add.at(self.counts[:, column], lesson.buckets.indices, lesson.amounts * np.int32(sign))


def _is_disputed(lesson: Lesson) -> bool:
    return lesson.margin is not None and lesson.margin < DISPUTED


def _in_order_of_leaving(lessons: list[Lesson]) -> Iterator[Lesson]:
    """Of all but the newest: lower ranks first, then the weightless, then the oldest."""
    lessons.sort(key=lambda lesson: lesson.votes[-1].time)
    older = int(len(lessons) * (1 - RECENT_SHARE))
    yield from sorted(lessons[:older], key=lambda lesson: (lesson.votes[-1].rank, lesson.margin is not None))
    yield from lessons[older:]
