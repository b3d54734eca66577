"""Recent messages, for the dashboard to list and explain. Capped in bytes and in age. Any failure is a StoreError.

Two sorted sets hold them, by time, so a write that is repeated adds nothing twice. One has a row for every message, a
batch to a member, and no text of mail not marked spam. The other has the evidence for spam: its strongest features,
and what was read of it. Naming those features costs more than the scan did, so that waits until someone asks.
"""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgpack

from spamd.config.web import History
from spamd.mail.message import Message, Part
from spamd.store.connection import PREFIX, Connection

ROWS, EVIDENCE = PREFIX + "recent:rows", PREFIX + "recent:evidence"
TRIM_INTERVAL = 60.0  # seconds; so that old rows go even when no mail comes
TRIM_SHARE = 8  # a set is cut to this share below its cap, and again once that much has been written
MEMBER_OVERHEAD = 128  # bytes that Redis adds to a member
LARGEST_EVIDENCE = 24 << 10  # bytes, past which it is abridged; the usual is 5 KB
LARGEST_PAGE = 2048  # members read at once


class Row(NamedTuple):
    id: str
    time: float
    door: str
    client: str
    sender: str
    recipients: Sequence[str]  # the first ones
    recipient_count: int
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
    signals: Sequence[tuple[int, str, float]]  # those with no word of the message: field, name, score


class Evidence(NamedTuple):
    id: str
    sizes: Sequence[int]  # of the fields
    places: Sequence[int]  # of the strongest features, among all
    buckets: Sequence[int]  # theirs
    contributions: Sequence[float]
    message: Message


class _Shelf:
    """One sorted set, and what waits to go into it. While Redis is away, the oldest of that is dropped."""

    def __init__(self, key: str, cap: int, lifetime: float) -> None:
        self._key, self._cap, self._lifetime = key, cap, lifetime
        self.added: deque[tuple[bytes, float]] = deque()  # the one thing here that two threads touch
        self._waiting: deque[tuple[bytes, float]] = deque()
        self._waiting_size = 0
        self._untrimmed, self._trimmed_at = 0, -math.inf

    def take_in(self) -> None:
        while self.added:
            self._waiting.append(self.added.popleft())
            self._waiting_size += len(self._waiting[-1][0]) + MEMBER_OVERHEAD
        while self._waiting_size > self._cap:
            self._waiting_size -= len(self._waiting.popleft()[0]) + MEMBER_OVERHEAD

    def write(self, client: Any, now: float) -> None:
        if self._waiting:
            writes = client.pipeline(transaction=False).zadd(self._key, dict(self._waiting))
            writes.expire(self._key, math.ceil(self._lifetime)).execute()
            self._untrimmed += self._waiting_size
            self._waiting, self._waiting_size = deque(), 0
        overdue = abs(now - self._trimmed_at) > min(TRIM_INTERVAL, self._lifetime)
        if overdue or self._untrimmed > self._cap // TRIM_SHARE:
            self._trim(client, now)
            self._untrimmed, self._trimmed_at = 0, now

    def _trim(self, client: Any, now: float) -> None:
        client.zremrangebyscore(self._key, "-inf", now - self._lifetime)
        wanted = self._cap - self._cap // TRIM_SHARE
        while True:
            used, members = client.pipeline().memory_usage(self._key, samples=0).zcard(self._key).execute()
            if (used or 0) <= wanted:
                return
            client.zremrangebyrank(self._key, 0, members * (used - wanted) // used)


class RecentWriter:
    """One thread may add while another writes."""

    def __init__(self, connection: Connection, settings: History, fields: Sequence[str]) -> None:
        self._connection = connection
        self._fields = " ".join(fields)  # kept with the rows, since another release may have other fields
        self._to_delete = not settings.enabled
        self._rows, self._evidence = (_Shelf(key, settings.size // 2, settings.lifetime) for key in (ROWS, EVIDENCE))
        self._shelves = [self._rows, self._evidence] if settings.enabled else []
        self._pack = msgpack.Packer(default=list, unicode_errors="surrogatepass").pack

    def add_rows(self, rows: Sequence[Row]) -> None:
        self._rows.added.append((self._pack((self._fields, rows)), rows[0].time))

    def add_evidence(self, evidence: Evidence, moment: float) -> None:
        if len(member := self._pack(evidence)) > LARGEST_EVIDENCE:
            member = self._pack(evidence._replace(message=_abridged(evidence.message)))
        if len(member) <= 2 * LARGEST_EVIDENCE:
            self._evidence.added.append((member, moment))

    def write(self, now: float) -> None:
        for shelf in self._shelves:
            shelf.take_in()
        with self._connection.use() as client:
            if self._to_delete:
                client.delete(ROWS, EVIDENCE)
                self._to_delete = False
            for shelf in self._shelves:
                shelf.write(client, now)


def _abridged(message: Message) -> Message:
    """A clue from what is cut goes unnamed, which is better than one message pushing out hundreds."""
    return message._replace(
        headers=tuple((name, value[:200]) for name, value in message.headers[:60]),
        subject=message.subject[:1000],
        parts=message.parts[:20],
        links=tuple((target[:200], shown[:100]) for target, shown in message.links[:20]),
    )


def _unpack(member: bytes) -> Any:
    return msgpack.unpackb(member, use_list=False, unicode_errors="surrogatepass")


def rows(connection: Connection, settings: History) -> Iterator[tuple[Row, list[str]]]:
    """Each row with the names of its fields, newest batch first. It reads little more than is taken from it."""
    newest, oldest, page = math.inf, time.time() - settings.lifetime, 64
    seen: set[bytes] = set()  # pages overlap by a moment, which several members may share
    while settings.enabled:
        with connection.use() as client:
            members = client.zrevrangebyscore(ROWS, newest, oldest, 0, page + len(seen), withscores=True)
        for member, _ in members:
            with suppress(TypeError, ValueError):  # another release wrote it
                if member not in seen:
                    fields, batch = _unpack(member)
                    names = fields.split()
                    yield from ((Row(*values), names) for values in reversed(batch))
        if len(members) < page + len(seen):
            return
        newest, page = members[-1][1], min(page * 4, LARGEST_PAGE)
        seen = {member for member, moment in members if moment == newest}


def evidence_for(connection: Connection, row: Row) -> Evidence | None:
    with connection.use() as client:
        members = client.zrangebyscore(EVIDENCE, row.time, row.time)
    for member in members:
        with suppress(TypeError, ValueError):  # another release wrote it
            evidence = Evidence(*_unpack(member))
            message = Message(*evidence.message)
            parts, signals = tuple(Part(*part) for part in message.parts), frozenset(message.signals)
            if evidence.id == row.id:
                return evidence._replace(message=message._replace(parts=parts, signals=signals))
    return None
