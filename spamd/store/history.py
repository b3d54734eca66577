"""The counts behind the dashboard's charts: the last hour, day and week, summed over all workers of all nodes.

Each step of a chart is a hash that expires when it has left the chart. Each worker has one field there, which holds its
running totals for that step. So a write that is repeated, after a timeout or a failover, counts nothing twice.
"""

import os
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.store.connection import PREFIX, Connection

Correction = Literal["missed_spam", "rescued_ham"]
CORRECTIONS: tuple[Correction, ...] = ("missed_spam", "rescued_ham")
VERDICTS = ("ham", "unsure", "spam", "unscanned")
ACTIONS = ("delivered", "rejected", "deferred", "refused", "answered")
SCORE_EDGES = np.arange(-29.0, 30.0)  # bins of one point, and an open one at each end
SECONDS_EDGES = 0.0001 * 2 ** (np.arange(41) / 2)  # 0.1 ms to 105 s

# A tally is one row of counts: by verdict, by action, by bin of score, by bin of time.
BY_VERDICT = slice(0, len(VERDICTS))
BY_ACTION = slice(BY_VERDICT.stop, BY_VERDICT.stop + len(ACTIONS))
BY_SCORE = slice(BY_ACTION.stop, BY_ACTION.stop + len(SCORE_EDGES) + 1)
BY_SECONDS = slice(BY_SCORE.stop, BY_SCORE.stop + len(SECONDS_EDGES) + 1)
TALLY_LENGTH = BY_SECONDS.stop
Tally = NDArray[np.int64]
_STORED = np.dtype("<u4")
REREAD_INTERVAL = 30.0  # seconds; past steps change only when a worker catches up after an outage


class Span(NamedTuple):
    step: int  # seconds
    steps: int

    def start_of(self, moment: float) -> int:
        return int(moment // self.step * self.step)

    def key(self, start: int) -> str:
        return f"{PREFIX}chart:{self.step}:{start}"

    def lifetime(self, start: int, now: float) -> int:
        """Seconds until that step has left the chart. Relative, since Redis's clock may differ from ours."""
        return int(start + self.step * (self.steps + 1) - now)


SPANS = {"hour": Span(60, 60), "day": Span(1800, 48), "week": Span(10800, 56)}


class Chart(NamedTuple):
    """One row for each step, oldest first; the last is still filling."""

    starts: list[int]
    tallies: Tally
    corrections: Tally  # columns as CORRECTIONS


def tally_of(
    verdicts: Sequence[str], actions: Sequence[str], scores: Sequence[float], seconds: Sequence[float]
) -> Tally:
    """Of messages with these values. One that was not scanned has no score."""
    counts = [*map(verdicts.count, VERDICTS), *map(actions.count, ACTIONS)]
    # Ham reaches up to its threshold, where the others start from theirs: on an edge, it belongs in the bin below.
    scores = [
        score - 0.01 if verdict == "ham" else score
        for score, verdict in zip(scores, verdicts, strict=True)
        if verdict != "unscanned"
    ]
    bins = [
        np.bincount(edges.searchsorted(values, "right"), minlength=len(edges) + 1)
        for edges, values in ((SCORE_EDGES, scores), (SECONDS_EDGES, seconds))
    ]
    return np.concatenate([counts, *bins])


class TallyWriter:
    """One worker's part of the counts. While Redis is away it holds at most one tally for each step of each chart."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._field = os.urandom(6).hex()
        self._tallies: dict[tuple[Span, int], Tally] = {}
        self._unwritten: set[tuple[Span, int]] = set()

    def add(self, tally: Tally, now: float) -> None:
        current = {(span, span.start_of(now)) for span in SPANS.values()}
        self._unwritten = {(span, start) for span, start in self._unwritten if span.lifetime(start, now) > 0} | current
        self._tallies = {
            step: self._tallies.get(step, 0) + tally if step in current else self._tallies[step]
            for step in self._unwritten
        }

    def write(self, now: float) -> None:
        if not self._unwritten:
            return
        with self._connection.use() as client:
            writes = client.pipeline(transaction=False)
            for span, start in self._unwritten:
                writes.hset(span.key(start), self._field, self._tallies[span, start].astype(_STORED).tobytes())
                writes.expire(span.key(start), span.lifetime(start, now))
            writes.execute()
        self._unwritten = set()


def count_correction(connection: Connection, kind: Correction, number: int = 1, moment: float | None = None) -> None:
    now = time.time()
    with connection.use() as client:
        writes = client.pipeline(transaction=False)
        for span in SPANS.values():
            start = span.start_of(moment or now)
            writes.hincrby(span.key(start), kind, number).expire(span.key(start), span.lifetime(start, now))
        writes.execute()


def read_chart(connection: Connection, span: Span, now: float) -> Chart:
    starts = [span.start_of(now) - span.step * back for back in reversed(range(span.steps))]
    with connection.use() as client:
        reads = client.pipeline(transaction=False)
        for start in starts:
            reads.hgetall(span.key(start))
        steps = reads.execute()
    chart = Chart(starts, *(np.zeros((span.steps, width), np.int64) for width in (TALLY_LENGTH, len(CORRECTIONS))))
    for row, fields in enumerate(steps):
        if fields:
            chart.corrections[row] = [int(fields.pop(kind.encode(), 0)) for kind in CORRECTIONS]
            chart.tallies[row] = np.frombuffer(b"".join(fields.values()), _STORED).reshape(-1, TALLY_LENGTH).sum(axis=0)
    return chart


class ChartReader:
    """For a page that asks every few seconds: most times, only the steps that are still filling are read again."""

    def __init__(self, connection: Connection, span: Span) -> None:
        self._connection, self._span = connection, span
        self._last: tuple[Chart, float] | None = None  # replaced whole, so threads can share it

    def read(self, now: float) -> Chart:
        if self._last:
            chart, read_at = self._last
            if chart.starts[-1] == self._span.start_of(now) and 0 <= now - read_at < REREAD_INTERVAL:
                end = read_chart(self._connection, self._span._replace(steps=2), now)
                tallies, corrections = (np.vstack([old[:-2], new]) for old, new in zip(chart[1:], end[1:], strict=True))
                return Chart(chart.starts, tallies, corrections)
        self._last = read_chart(self._connection, self._span, now), now
        return self._last[0]
