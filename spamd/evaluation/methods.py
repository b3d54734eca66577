"""The learners that can be tried: the filter's own, and textbook Naive Bayes as a baseline."""

from collections import Counter
from typing import Protocol

from spamd.bayes.adaptive import contributions
from spamd.bayes.ledger import Ledger
from spamd.bayes.lesson import LABELS, READY_LESSONS, Label, Report
from spamd.bayes.textbook import Binary, Multinomial
from spamd.buckets import Buckets
from spamd.config import Config

METHODS = ("adaptive", "multinomial", "binary")


class Method(Protocol):
    @property
    def ready(self) -> bool: ...
    def log_odds(self, buckets: Buckets) -> float: ...
    def learn(self, report: Report) -> None: ...


class Adaptive:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @property
    def ready(self) -> bool:
        return self.ledger.ready

    def log_odds(self, buckets: Buckets) -> float:
        return float(contributions(self.ledger.counts, buckets).sum())

    def learn(self, report: Report) -> None:
        self.ledger.learn(report)
        self.ledger.take_changes()


class Textbook:
    """It has no ledger, so it counts every report, and takes none back."""

    def __init__(self, model: Multinomial[Label]) -> None:
        self._model = model
        self._tally: Counter[Label] = Counter()

    @property
    def ready(self) -> bool:
        return all(self._tally[label] >= READY_LESSONS for label in LABELS)

    def log_odds(self, buckets: Buckets) -> float:
        if len(self._model.labels) < len(LABELS):
            return 0.0
        scores = self._model.log_scores(buckets.indices.tolist())
        return scores["spam"] - scores["ham"]

    def learn(self, report: Report) -> None:
        self._model.learn(report.buckets.indices.tolist(), report.vote.label)
        self._tally[report.vote.label] += 1


def make_method(name: str, config: Config, seed: int) -> Method:
    if name == "adaptive":
        return Adaptive(Ledger(config.learning.ledger_size, seed))
    return Textbook(Binary() if name == "binary" else Multinomial())
