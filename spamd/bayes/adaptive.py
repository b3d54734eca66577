"""The filter's Naive Bayes: two tables of counts, smoothing, and a sum of log ratios. `weighing` makes the counts."""

import math

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import LEXICON_BUCKETS, TABLE_SIZE, Buckets

Counts = NDArray[np.int32]  # a row for each bucket: ham, spam
Floats = NDArray[np.float32]

ONE = 1 << 14  # counts are fixed point, so that undoing is exact; smoothing adds one
LEXICON_PRIOR = ONE / 8  # the count of spam that a lexicon phrase starts with
SHARPNESS = 12.5  # the length of a message's vector of scales
SMALL_FIELD = 25  # features; a field of fewer has less say than the others
SPAM_LOG_ODDS = 1.75
SPAM_SCORE = 5.0  # SpamAssassin's threshold


def empty_counts() -> Counts:
    return np.zeros((TABLE_SIZE, 2), np.int32)


def to_score(log_odds: float) -> float:
    return log_odds * SPAM_SCORE / SPAM_LOG_ODDS


def field_scales(sizes: tuple[int, ...]) -> Floats:
    """What one feature of each field counts for.

    Fields have about the same say whatever their size, and the squares of all of a message's scales have a fixed sum.
    So a threshold means the same on two lines as on two hundred.
    """
    length = math.sqrt(sum([size / (size + SMALL_FIELD) for size in sizes])) or 1.0
    return np.array([SHARPNESS / length / math.sqrt(size + SMALL_FIELD) for size in sizes], np.float32)


def smoothed(counts: Counts, indices: NDArray[np.integer]) -> Floats:
    """The rows of these buckets, with smoothing and the lexicon's prior."""
    rows = counts.take(indices, axis=0).astype(np.float32)
    rows += ONE
    rows[:, 1][indices < LEXICON_BUCKETS] += LEXICON_PRIOR
    return rows


def contributions(counts: Counts, buckets: Buckets) -> NDArray[np.float64]:
    """Each feature's part of the log-odds of spam. One that was never counted adds nothing."""
    rows = smoothed(counts, buckets.indices)
    parts: Floats = np.log(rows[:, 1] / rows[:, 0]) * field_scales(buckets.sizes).repeat(buckets.sizes)
    return parts.astype(np.float64)
