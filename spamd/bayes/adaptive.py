"""Naive Bayes whose counts are weighted by surprise: scoring, and the weight of one lesson."""

import math

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.lesson import LABELS, Lesson
from spamd.buckets import LEXICON_BUCKETS, TABLE_SIZE, Buckets

Counts = NDArray[np.int32]

ONE = 1 << 16  # counts are fixed point, so that undoing is exact; smoothing adds one
SHARPNESS = 45.0
STEP = 8.0
SPAM_LOG_ODDS = 2.0


def empty_counts() -> Counts:
    return np.zeros((TABLE_SIZE, 2), np.int32)


def to_score(log_odds: float) -> float:
    return log_odds * 5.0 / SPAM_LOG_ODDS


def _scales(sizes: tuple[int, ...]) -> list[float]:
    fields = sum(map(bool, sizes)) or 1
    return [1 / (fields * math.sqrt(size + 25)) for size in sizes]


def contributions(counts: Counts, buckets: Buckets) -> NDArray[np.float64]:
    seen = counts.take(buckets.indices, axis=0) + float(ONE)
    seen[buckets.indices < LEXICON_BUCKETS, 1] += ONE // 8
    shares: NDArray[np.float64] = np.log(seen[:, 1] / seen[:, 0]) * np.repeat(_scales(buckets.sizes), buckets.sizes)
    return shares * SHARPNESS


def log_odds(counts: Counts, buckets: Buckets) -> float:
    return float(contributions(counts, buckets).sum())


def count(counts: Counts, lesson: Lesson, sign: int) -> None:
    if lesson.amounts:
        amounts = np.array(lesson.amounts, np.int32).repeat(lesson.buckets.sizes) * sign
        np.add.at(counts[:, LABELS.index(lesson.label)], lesson.buckets.indices, amounts)


def weigh(counts: Counts, lesson: Lesson, lessons: int) -> None:
    count(counts, lesson, -1)
    error = abs((lesson.label == "spam") - (1 + math.tanh(log_odds(counts, lesson.buckets) / 2)) / 2)
    weight = min(error, 0.5) / math.sqrt(1 + lessons / 1000) * STEP * ONE
    lesson.amounts = tuple(round(weight * scale) for scale in _scales(lesson.buckets.sizes)) if error > 0.03 else ()
    count(counts, lesson, +1)
