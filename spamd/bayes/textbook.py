"""Textbook Naive Bayes for any number of classes. It learns one example at a time, and works in natural logarithms.

A question that has no answer (nothing learned yet, or no class that could have made the example) is a ValueError.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import exp, inf, log
from typing import Generic, Self, TypeVar

Label = TypeVar("Label", bound=Hashable)
Feature = TypeVar("Feature", bound=Hashable)
Example = TypeVar("Example")
Row = Mapping[str, Hashable] | Sequence[Hashable]


class _NaiveBayes(ABC, Generic[Example, Feature, Label]):
    """Priors and Bayes' rule. A kind of model says what an example's features are, and how likely they are."""

    def __init__(self, smoothing: float = 1.0) -> None:
        """`smoothing` is added to every count: 1 is Laplace's rule, 0 the plain frequencies."""
        if not 0 <= smoothing < inf:
            raise ValueError(f"smoothing is {smoothing}; give a number from 0 up")
        self.smoothing = smoothing
        self._examples: Counter[Label] = Counter()
        self._counts: defaultdict[Label, Counter[Feature]] = defaultdict(Counter)
        self._vocabulary: set[Feature] = set()

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes, in the order in which they were first learned."""
        return tuple(self._examples)

    def learn(self, example: Example, label: Label) -> None:
        features = self._features(example)
        distinct = set(features)  # fails on an unhashable one before anything has changed
        self._examples[label] += 1
        self._count(features, label)
        self._counts[label].update(features)
        self._vocabulary |= distinct

    def learn_all(self, examples: Iterable[tuple[Example, Label]]) -> Self:
        for example, label in examples:
            self.learn(example, label)
        return self

    def log_likelihood(self, example: Example, label: Label) -> float:
        """log P(example | label). Features that were never learned, in any class, are left out."""
        if label not in self._examples:
            raise ValueError(f"no example of {label!r} was learned; the labels are {list(self._examples)}")
        return self._log_likelihood(self._known(example), label)

    def log_scores(self, example: Example) -> dict[Label, float]:
        """log P(label) + log P(example | label), for each class. The difference of two is their log-odds."""
        if not self._examples:
            raise ValueError("nothing was learned yet; call learn first")
        known, everything = self._known(example), self._examples.total()
        return {label: log(n / everything) + self._log_likelihood(known, label) for label, n in self._examples.items()}

    def probabilities(self, example: Example) -> dict[Label, float]:
        """P(label | example), for each class."""
        scores = self.log_scores(example)
        if (best := max(scores.values())) == -inf:
            raise ValueError("every class has a count of 0 for some feature of this example; set smoothing above 0")
        weights = {label: exp(score - best) for label, score in scores.items()}
        total = sum(weights.values())
        return {label: weight / total for label, weight in weights.items()}

    def classify(self, example: Example) -> Label:
        """The likeliest class; in a tie, the one that was learned first."""
        probabilities = self.probabilities(example)
        return max(probabilities, key=probabilities.__getitem__)

    def _known(self, example: Example) -> list[Feature]:
        return list(filter(self._vocabulary.__contains__, self._features(example)))

    def _log_likelihood(self, known: list[Feature], label: Label) -> float:
        count, smoothing = self._counts[label].get, self.smoothing
        if not smoothing and not all(map(count, known)):
            return -inf
        return sum([log(count(feature, 0) + smoothing) for feature in known]) - self._log_denominator(known, label)

    @abstractmethod
    def _features(self, example: Example) -> list[Feature]: ...

    @abstractmethod
    def _count(self, features: list[Feature], label: Label) -> None:
        """Keeps the totals that `_log_denominator` needs."""

    @abstractmethod
    def _log_denominator(self, known: list[Feature], label: Label) -> float:
        """The logarithm of the product of what each feature's smoothed count is divided by."""


class Multinomial(_NaiveBayes[Iterable[Hashable], Hashable, Label]):
    """An example is a bag of tokens, and each class is a unigram language model."""

    def __init__(self, smoothing: float = 1.0) -> None:
        super().__init__(smoothing)
        self._tokens: Counter[Label] = Counter()

    def _features(self, example: Iterable[Hashable]) -> list[Hashable]:
        _refuse_text(example, "split it into tokens first, as with text.split(), or list(text) for its characters")
        return list(example)

    def _count(self, features: list[Hashable], label: Label) -> None:
        self._tokens[label] += len(features)

    def _log_denominator(self, known: list[Hashable], label: Label) -> float:
        return len(known) * log(self._tokens[label] + self.smoothing * len(self._vocabulary)) if known else 0.0


class Binary(Multinomial[Label]):
    """Multinomial, with each token counted once in an example."""

    def _features(self, example: Iterable[Hashable]) -> list[Hashable]:
        return list(dict.fromkeys(super()._features(example)))


class Categorical(_NaiveBayes[Row, tuple[Hashable, Hashable], Label]):
    """An example is a row of a table: a mapping from attribute to value, or a sequence of values."""

    def __init__(self, smoothing: float = 1.0) -> None:
        super().__init__(smoothing)
        self._values: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        self._rows: Counter[tuple[Label, Hashable]] = Counter()  # that have the attribute, since a row may lack one

    def _features(self, example: Row) -> list[tuple[Hashable, Hashable]]:
        _refuse_text(example, "give a dict of attributes, or a list of values")
        return list(example.items() if isinstance(example, Mapping) else enumerate(example))

    def _count(self, features: list[tuple[Hashable, Hashable]], label: Label) -> None:
        for attribute, value in features:
            self._values[attribute].add(value)
            self._rows[label, attribute] += 1

    def _log_denominator(self, known: list[tuple[Hashable, Hashable]], label: Label) -> float:
        return sum(log(self._rows[label, name] + self.smoothing * len(self._values[name])) for name, _ in known)


def _refuse_text(example: object, fix: str) -> None:
    """Text is iterable, so it would silently be taken letter by letter."""
    if isinstance(example, str | bytes):
        raise TypeError(f"the example is plain text; {fix}")
