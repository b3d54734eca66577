"""The cap on an account's standing share of the model, so that one user cannot spoil it for all.

The cap falls on lessons that the rest of the ledger disputes, and on all the lessons of an account that mostly goes
against it. An account that the others bear out is never held back, so no small site or shared folder is starved.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from spamd.bayes.lesson import ADMIN, READY_LESSONS, Label, Lesson
from spamd.bayes.votes import sponsor
from spamd.bayes.weighing import DISPUTED, MOST_ERROR, Trust, error_of

SHARE = 0.04  # of the weight of a label's lessons that agree with the rest
GRACE = 3  # lessons that may go against the rest, however small the model
CONTRARY = -1.0  # a margin that honest lessons seldom have
DOUBTED, DISTRUSTED = 0.3, 0.6  # contrary parts of an account's weight, between which the cap spreads to all of it
# What disputed spam keeps of its weight on common features. With none, a model that tilted to ham would stay so.
DISPUTED_SPAM = 0.4
_FULL = 1000  # the weight of the most surprising lesson; weights are integers, so that undoing is exact


@dataclass(slots=True)
class _Standing:
    """An account's lessons of one label. Weights are as they would be with no cap."""

    lessons: int = 0
    weight: int = 0
    contrary: int = 0
    disputed: int = 0


class Shares:
    def __init__(self) -> None:
        self._standings: defaultdict[tuple[str, Label], _Standing] = defaultdict(_Standing)
        self._lessons: Counter[Label] = Counter()
        self._contrary: Counter[Label] = Counter()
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
        self._contrary[lesson.label] += weight * (lesson.margin < CONTRARY)
        self._agreed[lesson.label] += weight * (lesson.margin >= CONTRARY)

    def trust(self, lesson: Lesson, margin: float) -> Trust:
        account = sponsor(lesson.votes, lesson.label)
        standing, doubt = self._standings[account, lesson.label], self.doubt(account, lesson.label)
        allowed = GRACE * _FULL + SHARE * self._agreed[lesson.label]
        if margin < DISPUTED:
            whole = min(allowed / max(standing.disputed, doubt * standing.weight, 1), 1)
        else:
            whole = min(allowed / max(standing.weight, 1), 1) ** doubt
        # Common features are in other people's mail too. A little weight on them moves its scores until further false
        # lessons look true, and the cap would come loose.
        if doubt:
            return Trust(whole, common=0.0 if margin < CONTRARY else 1 - doubt)
        return Trust(whole, common=DISPUTED_SPAM if lesson.label == "spam" and margin < DISPUTED else 1.0)

    def doubt(self, account: str, label: Label) -> float:
        """From 0 to 1. There is none unless the others have taught this label, and the model agrees with them."""
        standing = self._standings[account, label]
        others = self._lessons[label] - standing.lessons
        others_contrary = (self._contrary[label] - standing.contrary) / _FULL
        if account == ADMIN or others < READY_LESSONS or others_contrary > DOUBTED * others:
            return 0.0
        contrary = standing.contrary / (standing.weight + GRACE * _FULL)
        return min(max((contrary - DOUBTED) / (DISTRUSTED - DOUBTED), 0), 1)
