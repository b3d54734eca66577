"""What one lesson adds to the counts.

The other lessons score its message. The more they err, the more it adds, and mostly to the features that tell the
classes apart. If its own message would still score wrong, the rest goes to the features that are rare in other mail.
"""

import math
from itertools import accumulate

import numpy as np

from spamd.bayes.adaptive import ONE, SHARPNESS, Counts, Floats, field_scales, smoothed
from spamd.bayes.lesson import LABELS, Amounts, Lesson

# Margins and gains are in log-odds, in favour of the lesson's label.
SURE = 3.5  # a margin that needs no lesson
DISPUTED = -2.25  # below this margin the label is more often wrong than the model is
REMEMBERED = 4.75  # the margin that a lesson leaves its own message with, so that a near-copy is on the right side too
OVERSHOOT = 8.0  # the most that common features may carry it to; beyond, one lesson would swing every score
DISPUTED_GAIN = 3.0  # the most that common features may gain from a disputed lesson

STEP = 0.16
SETTLING = 1000  # lessons; past this many the step shrinks, so that a large model is a steady one
BALANCE = 0.2  # the power of its rarity by which the smaller class takes larger steps
MOST_ERROR = 0.5  # bounds the harm of a wrong label
OWN_FIELD = 0.15  # how far a field is taught by its own error, so that each can judge when the others are fooled

NBS = 0.3
C0 = 0.3
WK = 10
RP = 1.2
PU = 0.3
INSP = 1.5
_MOST_AMOUNT = np.iinfo(np.uint16).max


def error_of(margin: float) -> float:
    """The chance that the model gives the other label, up to a limit."""
    return min((1 - math.tanh(margin / 2)) / 2, MOST_ERROR)


class Weighing:
    """A lesson as the other lessons see it."""

    def __init__(self, lesson: Lesson, counts: Counts) -> None:
        self._column = column = LABELS.index(lesson.label)
        self._indices, self._sizes = lesson.buckets
        rows = smoothed(counts, self._indices)
        self._counts = rows[:, column] - lesson.amounts if len(lesson.amounts) else rows[:, column]
        self._ratios = np.log(self._counts / rows[:, 1 - column])
        self._scales = field_scales(self._sizes).repeat(self._sizes)
        self.margin = float(self._ratios @ self._scales)

    def amounts(self, seen: Counts, tally: list[int], trust: float, remember: bool) -> Amounts:
        """`seen` is how many lessons of each class have each bucket, and `tally` how many there are."""
        rows = seen.take(self._indices, axis=0).astype(np.float32)
        ours, theirs = rows[:, self._column], rows[:, 1 - self._column]
        amounts = self._general(ours, theirs, tally[self._column], tally[1 - self._column])
        most = DISPUTED_GAIN if self.margin < DISPUTED else OVERSHOOT - self.margin
        if (gain := self._slope(amounts, self._counts)) > most:
            amounts *= most / gain
        if remember:
            self._remember(amounts, ours + theirs)
        rounded: Amounts = np.minimum(amounts * trust + 0.5, _MOST_AMOUNT).astype(np.uint16)
        return rounded

    def _general(self, ours: Floats, theirs: Floats, our_lessons: int, their_lessons: int) -> Floats:
        lean = np.log((ours - (1 - NBS)) / (theirs + NBS) * ((their_lessons + 10) / (our_lessons + 10)))
        telling = (np.abs(lean) + WK * np.abs(self._ratios) + C0) ** RP
        lessons = our_lessons + their_lessons
        step = ONE * STEP / math.sqrt(1 + lessons / SETTLING) * ((lessons + 50) / (2 * our_lessons + 50)) ** BALANCE
        sizes = [size for size in self._sizes if size]
        starts = np.array([0, *accumulate(sizes[:-1])])
        ratios, totals = np.add.reduceat(self._ratios, starts).tolist(), np.add.reduceat(telling, starts).tolist()
        factors = []
        for size, scale, ratio, total in zip(sizes, self._scales[starts].tolist(), ratios, totals, strict=True):
            alone = ratio * SHARPNESS**2 / (scale * size)  # the margin, if all fields said as much as this one
            error = error_of(self.margin + OWN_FIELD * (alone - self.margin))
            factors.append(step * error * scale * size / total * ((size + 25) / 125) ** PU)
        amounts: Floats = telling * np.array(factors, np.float32).repeat(sizes)
        return amounts

    def _remember(self, amounts: Floats, seen: Floats) -> None:
        rarity = None
        for _ in range(3):  # of Newton's steps
            lack = REMEMBERED - self.margin - float(np.log1p(amounts / self._counts) @ self._scales)
            if lack < 0.25:
                return
            rarity = self._scales / (seen * np.sqrt(seen)) if rarity is None else rarity
            amounts += rarity * (lack / self._slope(rarity, self._counts + amounts))

    def _slope(self, amounts: Floats, counts: Floats) -> float:
        """What adding these amounts would gain, to first order."""
        return float((amounts / counts) @ self._scales)
