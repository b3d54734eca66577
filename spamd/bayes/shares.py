"""The cap on an account's standing share of the model, so that one user cannot spoil it for all.

The cap falls on lessons that the rest of the ledger disputes, and on all the lessons of an account that has mostly
such. An account that the others bear out is never held back, so a small site or one shared folder is not starved.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from spamd.bayes.lesson import ADMIN, LABELS, Label, Lesson
from spamd.bayes.votes import sponsor
from spamd.bayes.weighing import DISPUTED, MOST_ERROR, error_of

SHARE = 0.04  # of the weight of all undisputed lessons
GRACE = 3  # disputed lessons that count in full, however small the model
DOUBTED, DISTRUSTED = 0.25, 0.5  # disputed parts of an account's weight, between which the cap spreads to all of it
_FULL = 1000  # the weight of the most surprising lesson; weights are integers, so that undoing is exact


@dataclass(slots=True)
class _Standing:
    """An account's weighted lessons of one label, before any cap."""

    lessons: dict[bytes, Lesson] = field(default_factory=dict)  # least recently weighed first
    weight: int = 0
    disputed: int = 0


class Shares:
    def __init__(self) -> None:
        self._standings: defaultdict[tuple[str, Label], _Standing] = defaultdict(_Standing)
        self._undisputed = 0

    def count(self, lesson: Lesson, sign: int) -> None:
        """Adds the lesson, or with a sign of -1 takes it out."""
        if lesson.margin is None:
            return
        standing = self._standings[sponsor(lesson.votes, lesson.label), lesson.label]
        weight = sign * round(_FULL * error_of(lesson.margin) / MOST_ERROR)
        standing.weight += weight
        if lesson.margin < DISPUTED:
            standing.disputed += weight
        else:
            self._undisputed += weight
        if sign > 0:
            standing.lessons[lesson.digest] = lesson
        else:
            del standing.lessons[lesson.digest]

    def trust(self, account: str, label: Label, margin: float) -> float:
        """The part of its weight that a lesson of this account keeps."""
        standing, allowed = self._standings[account, label], GRACE * _FULL + SHARE * self._undisputed
        if standing.disputed <= allowed:
            return 1.0
        capped = allowed / standing.disputed
        if margin < DISPUTED:
            return capped
        doubt = 0 if account == ADMIN else (standing.disputed / standing.weight - DOUBTED) / (DISTRUSTED - DOUBTED)
        return float(capped ** min(max(doubt, 0), 1))

    def stalest(self, account: str, most: int) -> list[Lesson]:
        """If the account is over its cap, the lessons that were weighed when it had the most room."""
        over = [self._standings[account, label] for label in LABELS if self.trust(account, label, 0.0) < 1]
        return [lesson for standing in over for lesson in islice(standing.lessons.values(), most)]
