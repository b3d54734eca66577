"""Records each message for the dashboard, at a small part of what scanning it cost."""

import time
from bisect import bisect_right

import numpy as np

from spamd.config import Config
from spamd.filter.scanner import Scanner
from spamd.filter.verdict import Passage
from spamd.mail.message import Raw
from spamd.store import history
from spamd.store.connection import Connection

_VERDICT_AT = {name: at for at, name in enumerate(history.VERDICTS, history.BY_VERDICT.start)}
_ACTION_AT = {name: at for at, name in enumerate(history.ACTIONS, history.BY_ACTION.start)}


class Recorder:
    def __init__(self, config: Config, connection: Connection, scanner: Scanner) -> None:
        self._totals = [0] * history.TALLY_LENGTH  # only ever raised, so the two threads need no lock
        self._flushed = self._totals.copy()
        self._tallies = history.TallyWriter(connection)

    def add(self, passage: Passage, raw: Raw) -> None:
        verdict, totals = passage.verdict, self._totals
        totals[_VERDICT_AT[verdict.label]] += 1
        totals[_ACTION_AT[passage.action]] += 1
        totals[history.BY_SECONDS.start + bisect_right(history.SECONDS_EDGES, passage.seconds)] += 1
        if verdict.label != "unscanned":
            totals[history.BY_SCORE.start + bisect_right(history.SCORE_EDGES, verdict.score)] += 1

    def flush(self) -> None:
        now = time.time()
        if (totals := self._totals.copy()) != self._flushed:
            self._tallies.add(np.subtract(totals, self._flushed), now)
            self._flushed = totals
        self._tallies.write(now)
