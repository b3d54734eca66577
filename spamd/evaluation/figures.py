"""From the results of a trial to the figures that filters are compared by. Rates are in percent."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.adaptive import to_score
from spamd.bayes.lesson import LABELS, Label
from spamd.evaluation.trial import Result
from spamd.filter import verdict

VERDICTS = get_args(verdict.Label)
HAM_LOSSES = (0.1, 1.0)  # percent
WARM_UP = 0.1  # the share of the mail that the confusion table leaves out, as the model's first lessons

Scores = NDArray[np.float64]
_ROW = np.dtype([("is_spam", "?"), ("log_odds", "f8"), ("verdict", "u1"), ("ready", "?")])


def roc_area_above(ham: Scores, spam: Scores) -> float:
    """(1-ROCA)%: how often a spam scores below a ham, over all pairs. A tie counts half."""
    ordered = np.sort(spam)
    below = ordered.searchsorted(ham, "left").sum() + ordered.searchsorted(ham, "right").sum()
    return float(50 * below / (len(ham) * len(spam)))


def spam_missed(ham: Scores, spam: Scores, ham_lost: float) -> float:
    """At the lowest threshold that loses no more than this much of the ham."""
    allowed = min(int(len(ham) * ham_lost / 100 + 1e-9), len(ham) - 1)
    return float(100 * np.mean(spam <= np.sort(ham)[-1 - allowed]))


@dataclass(frozen=True)
class Results:
    """A trial's results, in order, at a few bytes each. Mail that could not be read is left out."""

    rows: NDArray[Any]

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        rows = ((r.label == "spam", r.log_odds, VERDICTS.index(r.verdict), r.ready) for r in results)
        everything = np.fromiter(rows, _ROW)
        return cls(everything[everything["verdict"] != VERDICTS.index("unscanned")])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> Self:
        return type(self)(self.rows[part])

    def only(self, label: Label) -> Self:
        return self[self.rows["is_spam"] == (label == "spam")]

    def is_settled(self) -> NDArray[np.bool_]:
        """After the first tenth, and once the model is ready."""
        return np.asarray(self.rows["ready"] & (np.arange(len(self)) >= int(len(self) * WARM_UP)))

    def settled(self) -> Self:
        return self[self.is_settled()]

    def scores(self, label: Label) -> Scores:
        scores: Scores = self.only(label).rows["log_odds"] * to_score(1.0)
        return scores

    def has_both(self) -> bool:
        return all(len(self.only(label)) for label in LABELS)

    def roc_area_above(self) -> float:
        return roc_area_above(self.scores("ham"), self.scores("spam"))

    def spam_missed(self, ham_lost: float) -> float:
        return spam_missed(self.scores("ham"), self.scores("spam"), ham_lost)

    def count(self, label: Label, said: verdict.Label) -> int:
        return int(np.count_nonzero(self.only(label).rows["verdict"] == VERDICTS.index(said)))

    def rate(self, label: Label, said: verdict.Label) -> float:
        return 100 * self.count(label, said) / max(len(self.only(label)), 1)


def headline(results: Results) -> dict[str, str]:
    """The figures that need no threshold, by name."""
    missed = {f"spam missed at {lost:g}% ham lost": f"{results.spam_missed(lost):.2f}%" for lost in HAM_LOSSES}
    return {"(1-ROCA)%": f"{results.roc_area_above():.4f}"} | missed


def confusion(results: Results, reject_score: float) -> list[list[str]]:
    """The confusion table with its headings. The last column is a part of the one before."""
    table = [["", "as ham", "as unsure", "as spam", f"score {reject_score:g} or more"]]
    for label in LABELS:
        counts = [results.count(label, said) for said in ("ham", "unsure", "spam")]
        counts.append(int(np.count_nonzero(results.scores(label) >= reject_score)))
        total = max(len(results.only(label)), 1)
        table.append([label, *(f"{count:,} ({count / total:.2%})" for count in counts)])
    return table
