"""A made-up week for the demo's charts, drawn from the first messages that really passed. Empty charts show little."""

import math
import time
from collections.abc import Sequence

import numpy as np

from spamd.store import history
from spamd.store.connection import Connection
from spamd.store.recent import Row

CORRECTIONS_A_MINUTE = {"missed_spam": 0.25, "rescued_ham": 0.04}


def fill_charts(connection: Connection, rows: Sequence[Row], per_second: float) -> None:
    """Up to the minute before this one, and ending at that rate of messages."""
    now, chance = time.time(), np.random.default_rng(1)
    tallies = np.array([history.tally_of([row.verdict], [row.action], [row.score], [row.seconds]) for row in rows])
    hour, day, week = history.SPANS.values()
    writer, moment = history.TallyWriter(connection), day.start_of(now - week.step * week.steps)
    while moment < hour.start_of(now):
        length = hour.step if moment >= day.start_of(now - hour.step * hour.steps) else day.step
        pace = length * _busyness(moment) / _busyness(now) * chance.uniform(0.8, 1.2)
        writer.add(chance.poisson(per_second * pace / len(rows), len(rows)) @ tallies, moment)
        for kind in history.CORRECTIONS:
            if number := int(chance.poisson(CORRECTIONS_A_MINUTE[kind] * pace / 60)):
                history.count_correction(connection, kind, number, moment)
        moment += length
    writer.write(now)


def _busyness(moment: float) -> float:
    """Most in the early afternoon, and less at the weekend."""
    local = time.localtime(moment)
    daylight = max(0.0, math.sin((local.tm_hour + local.tm_min / 60 - 6) / 15 * math.pi))
    return 1 + daylight * (2 if local.tm_wday < 5 else 0.5)
