"""What one lesson adds to the counts.

The other lessons score its message. The more they err, the more it adds, and mostly to the features that tell the
classes apart. What its own message then still lacks goes to the features that are rare in other mail.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from spamd.bayes.adaptive import ONE, SHARPNESS, SMALL_FIELD, Counts, Floats, field_scales, smoothed
from spamd.bayes.lesson import LABELS, Amounts, Lesson

# Margins and gains are log-odds, in favour of the lesson's label.
SURE = 3.5  # a margin that needs no lesson
DISPUTED = -2.25  # below this margin the label is more often wrong than the model is
REMEMBERED = 5.0  # the margin that a lesson leaves its own message with, so that a near-copy is on the right side too
# In case its label is wrong, ham gains no more than this, or than what takes it well clear of the spam threshold.
HAM_GAIN, RESCUED = 5.0, 1.0

STEP = 0.017  # counts for each feature, at an error of 1, for each unit of a field's say
SETTLING = 1000  # lessons; past this many the step shrinks, so that a large model is a steady one
MOST_ERROR = 0.5  # bounds the harm of a wrong label
OWN_FIELD = 0.2  # how far a field is taught by its own error, so that each can judge when the others are fooled

# A feature's part of a lesson goes by how telling it is: how it leans in the other lessons, and in the counts.
LEAN_SMOOTHING = 0.3  # lessons
COUNTS_LEAN = 13.0  # log ratios of the counts are about this much smaller than those of the lessons
LEAST_TELLING = 0.15

YOUNG_CAUTION, YOUTH = 1.5, 100  # log-odds, and the lessons after which half is left
SURPLUS_CAUTION, MOST_SURPLUS = 0.5, 4.0  # the part of the classes' log ratio that is taken back, and its limit

_MOST_AMOUNT = np.iinfo(np.uint16).max


class Trust(NamedTuple):
    """The parts of its weight that a lesson keeps, from 0 to 1."""

    whole: float
    common: float  # of what goes by its error, and so mostly to features that other mail has too


def error_of(margin: float) -> float:
    """The chance that the model gives the other label, up to a limit."""
    return min((1 - math.tanh(margin / 2)) / 2, MOST_ERROR)


def caution(ham: int, spam: int) -> float:
    """The log-odds by which a model leans to ham while people have taught it little, or mostly spam."""
    surplus = min(max((spam + YOUTH) / (ham + YOUTH), 1), MOST_SURPLUS)
    return YOUNG_CAUTION / (1 + (ham + spam) / YOUTH) + SURPLUS_CAUTION * math.log(surplus)


class Weighing:
    """A lesson as the others see it. `tally` counts the lessons of each class, and `samples` the relay's own ham."""

    def __init__(self, lesson: Lesson, counts: Counts, tally: Sequence[int], samples: int) -> None:
        self._column = column = LABELS.index(lesson.label)
        self._is_spam, self._tally = lesson.label == "spam", tally
        self._indices, self._sizes = lesson.buckets
        self._old = lesson.amounts
        rows = smoothed(counts, self._indices)
        self._counts = rows[:, column] - lesson.amounts if len(lesson.amounts) else rows[:, column]
        self._ratios = np.log(self._counts / rows[:, 1 - column])
        self._scales = field_scales(self._sizes).repeat(self._sizes)
        self._credit = caution(tally[0] - samples, tally[1]) * (1 if self._is_spam else -1)
        self.margin = float(self._ratios @ self._scales)
        self.is_needed = self.margin + self._credit < SURE and any(self._sizes)

    def amounts(self, seen: Counts, trust: Trust, damping: float, remember: bool) -> Amounts:
        """`seen` is how many lessons of each class have each bucket, this one included.

        `damping` is the part of its old amounts that a trusted lesson keeps.
        """
        rows = seen.take(self._indices, axis=0).astype(np.float32)
        ours, theirs = rows[:, self._column], rows[:, 1 - self._column]
        amounts = self._by_error(self._telling(ours - 1, theirs))
        most = REMEMBERED - self.margin
        if not self._is_spam:
            most = min(most, max(HAM_GAIN, RESCUED - self.margin))
        # Past that gain, one lesson would swing the scores of all mail.
        amounts *= trust.common * most / max(self._gain(amounts, self._counts), most)
        if len(self._old) and trust.whole == 1 and trust.common:
            amounts += (self._old - amounts) * damping
        if remember:
            self._top_up(amounts, ours + theirs, most)
        rounded: Amounts = np.minimum(amounts * trust.whole + 0.5, _MOST_AMOUNT).astype(np.uint16)
        return rounded

    def _telling(self, ours: Floats, theirs: Floats) -> Floats:
        evenly = (self._tally[1 - self._column] + 10) / (self._tally[self._column] + 10)  # for classes of unequal size
        lean = np.log((ours + LEAN_SMOOTHING) / (theirs + LEAN_SMOOTHING) * evenly)
        return np.asarray(np.abs(lean) + COUNTS_LEAN * np.abs(self._ratios) + LEAST_TELLING, np.float32)

    def _by_error(self, telling: Floats) -> Floats:
        """Each field gets an amount by its error, and shares it out by how telling its features are."""
        step = ONE * STEP / math.sqrt(1 + sum(self._tally) / SETTLING)
        sizes = [size for size in self._sizes if size]
        starts = np.array([0, *accumulate(sizes[:-1])])
        ratios, totals = np.add.reduceat(self._ratios, starts).tolist(), np.add.reduceat(telling, starts).tolist()
        factors = []
        for size, scale, ratio, total in zip(sizes, self._scales[starts].tolist(), ratios, totals, strict=True):
            alone = ratio * SHARPNESS**2 / (scale * size)  # the margin, if every field said as much as this one
            error = error_of(self.margin + OWN_FIELD * (alone - self.margin) + self._credit)
            factors.append(step * error * scale * math.sqrt(size + SMALL_FIELD) * size / total)
        amounts: Floats = telling * np.array(factors, np.float32).repeat(sizes)
        return amounts

    def _top_up(self, amounts: Floats, seen: Floats, gain: float) -> None:
        rarity = self._scales / (seen * np.sqrt(seen))
        for _ in range(3):  # of Newton's steps
            lack = gain - float(np.log1p(amounts / self._counts) @ self._scales)
            if lack < 0.25:
                return
            amounts += rarity * (lack / self._gain(rarity, self._counts + amounts))

    def _gain(self, amounts: Floats, counts: Floats) -> float:
        """What adding these amounts would do to the margin, to first order."""
        return float((amounts / counts) @ self._scales)
