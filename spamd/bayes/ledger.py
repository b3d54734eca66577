"""The ledger: every lesson that the counts are the sum of."""

import random
from collections import Counter
from collections.abc import Iterable

from spamd.bayes.adaptive import count, empty_counts, weigh
from spamd.bayes.lesson import LABELS, READY_LESSONS, Label, Lesson, Outcome, Report


def wants_as_sample(log_odds: float) -> bool:
    return log_odds < -1


class Ledger:
    def __init__(self, class_bytes: int, seed: int = 0) -> None:
        self.counts = empty_counts()
        self.lessons: dict[bytes, Lesson] = {}
        self._tally: Counter[Label] = Counter()
        self._order: list[bytes] = []
        self._chance = random.Random(seed)
        self._changes: set[bytes] = set()

    def tally(self) -> dict[Label, int]:
        return {label: self._tally[label] for label in LABELS}

    @property
    def ready(self) -> bool:
        return min(self.tally().values()) >= READY_LESSONS

    def put(self, lesson: Lesson) -> None:
        self.drop(lesson.digest)
        self.lessons[lesson.digest] = lesson
        self._order.append(lesson.digest)
        self._tally[lesson.label] += 1
        count(self.counts, lesson, +1)

    def drop(self, digest: bytes) -> None:
        if lesson := self.lessons.pop(digest, None):
            self._tally[lesson.label] -= 1
            count(self.counts, lesson, -1)

    def take_changes(self) -> set[bytes]:
        changes, self._changes = self._changes, set()
        return changes

    def _weigh(self, lesson: Lesson) -> None:
        before = lesson.amounts
        weigh(self.counts, lesson, len(self.lessons))
        if lesson.amounts != before:
            self._changes.add(lesson.digest)

    def learn(self, report: Report) -> Outcome:
        old, vote = self.lessons.get(report.digest), report.vote
        if old and old.votes[0].rank > vote.rank:
            return "known" if old.label == vote.label else "overruled"
        if old and old.label == vote.label and old.votes[0].rank == vote.rank:
            return "known"
        lesson = Lesson(report.digest, report.buckets, (vote,), vote.label, ())
        self.put(lesson)
        self._changes.add(lesson.digest)
        for digest in [lesson.digest, *self._chance.choices(self._order, k=10)]:
            if digest in self.lessons:
                self._weigh(self.lessons[digest])
        return "learned" if not old else "known" if old.label == vote.label else "corrected"

    def learn_many(self, reports: Iterable[Report]) -> list[Outcome]:
        outcomes = [self.learn(report) for report in reports]
        if outcomes.count("learned") * 10 > len(self.lessons):
            self.rebuild()
        return outcomes

    def forget(self, digests: Iterable[bytes]) -> int:
        found = set(digests) & self.lessons.keys()
        for digest in found:
            self.drop(digest)
        self._changes |= found
        if len(found) > 10:
            self.rebuild()
        return len(found)

    def forget_account(self, name: str) -> int:
        return self.forget(digest for digest, lesson in self.lessons.items() if lesson.votes[0].account == name)

    def rebuild(self) -> None:
        self.counts[:] = 0
        self._changes |= self.lessons.keys()
        lessons = sorted(self.lessons.values(), key=lambda lesson: lesson.digest)
        for lesson in lessons:
            lesson.amounts = ()
        for lesson in lessons * 4:
            self._weigh(lesson)
