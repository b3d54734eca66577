"""The cap on an account's standing share of the model, so that one user cannot spoil it for all.

The cap falls on lessons that the rest of the ledger disputes, and on all the lessons of an account that mostly goes
against it. An account that the others bear out is never held back, so no small site or shared folder is starved.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice

from spamd.bayes.lesson import ADMIN, READY_LESSONS, Label, Lesson
from spamd.bayes.votes import sponsor
from spamd.bayes.weighing import DISPUTED, MOST_ERROR, Trust, error_of

SHARE = 0.04  # of the weight of a label's lessons that agree with the rest
GRACE = 3  # lessons that may go against the rest, however small the model
CONTRARY = -1.0  # a margin that honest lessons seldom have
DOUBTED, DISTRUSTED = 0.3, 0.6  # contrary parts of an account's weight, between which the cap spreads to all of it
_FULL = 1000  # the weight of the most surprising lesson; weights are integers, so that undoing is exact


@dataclass(slots=True)
class _Standing:
    """An account's lessons of one label. Weights are as they would be with no cap."""

    lessons: int = 0
    weighted: dict[bytes, Lesson] = field(default_factory=dict)  # least recently weighed first
    weight: int = 0
    contrary: int = 0
    disputed: int = 0


class Shares:
    def __init__(self) -> None:
        self._standings: defaultdict[tuple[str, Label], _Standing] = defaultdict(_Standing)
        self._lessons: Counter[Label] = Counter()
        self._agreed: Counter[Label] = Counter()

    def count(self, lesson: Lesson, sign: int) -> None:
        """Adds the lesson, or with a sign of -1 takes it out."""
        standing = self._standings[sponsor(lesson.votes, lesson.label), lesson.label]
        standing.lessons += sign
        self._lessons[lesson.label] += sign
        if lesson.margin is None:
            return
        weight = sign * round(_FULL * error_of(lesson.margin) / MOST_ERROR)
        standing.weight += weight
        standing.contrary += weight * (lesson.margin < CONTRARY)
        standing.disputed += weight * (lesson.margin < DISPUTED)
        self._agreed[lesson.label] += weight * (lesson.margin >= CONTRARY)
        if sign > 0:
            standing.weighted[lesson.digest] = lesson
        else:
            del standing.weighted[lesson.digest]

    def trust(self, lesson: Lesson, margin: float) -> Trust:
        account = sponsor(lesson.votes, lesson.label)
        standing, doubt = self._standings[account, lesson.label], self._doubt(account, lesson.label)
        allowed = GRACE * _FULL + SHARE * self._agreed[lesson.label]
        # Common features are in other people's mail too. A little weight on them moves its scores until further false
        # lessons look true, and the cap would come loose. One rescue may use them, since lost ham is the worse.
        if margin < DISPUTED:
            whole = min(allowed / max(standing.disputed, doubt * standing.weight, 1), 1)
            return Trust(whole, common=1 - doubt if lesson.label == "ham" else 0.0)
        return Trust(min(allowed / max(standing.weight, 1), 1) ** doubt, common=1 - doubt)

    def is_suspect(self, account: str, label: Label) -> bool:
        """Whether its lessons so far mostly go against the rest, however few they are."""
        return self._doubt(account, label, grace=0) > 0

    def stalest(self, account: str, label: Label, most: int) -> list[Lesson]:
        """The lessons that were weighed longest ago, and so before the latest doubt."""
        return list(islice(self._standings[account, label].weighted.values(), most))

    def _doubt(self, account: str, label: Label, grace: int = GRACE) -> float:
        """From 0 to 1. There is none while the others have taught too little of this label to judge by."""
        standing = self._standings[account, label]
        if account == ADMIN or self._lessons[label] - standing.lessons < READY_LESSONS:
            return 0.0
        contrary = standing.contrary / max(standing.weight + grace * _FULL, 1)
        return min(max((contrary - DOUBTED) / (DISTRUSTED - DOUBTED), 0), 1)
