"""Recent messages, for the dashboard to list and explain. Capped in bytes and in age.

Two streams hold them, a batch to an entry. One has a row for every message, with no text of mail not marked spam. The
other has the evidence for spam: its strongest features, and enough of the message to name them when someone asks.
Evidence is larger, so it makes room sooner.
"""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgpack

from spamd.config.web import History
from spamd.store.connection import PREFIX, Connection

ROWS, EVIDENCE = PREFIX + "recent:rows", PREFIX + "recent:evidence"
TRIM_INTERVAL = 60.0  # seconds; so that old rows go even when no mail comes
TRIM_SHARE = 32  # a worker also trims after writing this share of the cap, which bounds how far it is overshot
MOST_ENTRIES_AT_ONCE = 1024


class Row(NamedTuple):
    id: str
    time: float
    door: str
    client: str
    sender: str
    recipients: Sequence[str]
    verdict: str
    score: float
    required: float
    rule: str
    action: str
    reply: str
    size: int
    seconds: float
    subject: str | None  # of spam only
    shares: bytes  # float32, one for each field; NaN where the field was empty
    signals: Sequence[tuple[int, str, float]]  # the wordless ones: field, name, score


class Evidence(NamedTuple):
    id: str
    strongest: Sequence[tuple[int, int, float]]  # field, bucket, score
    message: Sequence[Any]  # the values of a Message


class Batch(NamedTuple):
    rows: bytes
    evidence: bytes


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, unicode_errors="replace")
    return packed


class RecentWriter:
    """One thread may `add` while another `write`s. While Redis is away, the oldest batches are dropped."""

    def __init__(self, connection: Connection, settings: History, fields: Sequence[str]) -> None:
        self._connection, self._settings = connection, settings
        self._fields = " ".join(fields)  # kept with the rows, since another release may have other fields
        self._lifetime = max(1, round(settings.days * 86400))
        self._waiting: deque[Batch] = deque()
        self._waiting_bytes = 0  # an estimate that only `add` uses
        self._untrimmed, self._trimmed_at = 0, -TRIM_INTERVAL

    def add(self, batch: Batch) -> None:
        self._waiting.append(batch)
        while len(self._waiting) > 1 and sum(len(b.rows) + len(b.evidence) for b in list(self._waiting)) > self._settings.size:
            self._waiting.popleft()

    def write(self) -> None:
        pass
