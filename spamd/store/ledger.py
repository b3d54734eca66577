"""The ledger in Redis. A change is worked out on a copy in memory by the pure rules, and written in one transaction."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import redis

from spamd.bayes.ledger import Ledger
from spamd.bayes.lesson import Lesson
from spamd.buckets import Buckets
from spamd.errors import StoreError
from spamd.store import format as stored
from spamd.store.connection import Connection
from spamd.store.lease import turn_to_write
from spamd.store.mirror import Mirror, Snapshot
from spamd.store.model import Summary, damaged

T = TypeVar("T")

JOURNAL_BYTES = 2 << 20  # past this, the whole table is written in the journal's place; every cold start reads both
ROWS_A_COMMAND = 500  # keeps each command, and so each pause of Redis, short
ATTEMPTS = 5  # at a transaction; under the lease, only a lost connection makes one fail


class StoredLedger:
    """Not for two threads at once."""

    def __init__(self, connection: Connection, class_bytes: int) -> None:
        self._connection, self._class_bytes = connection, class_bytes
        self._mirror = Mirror(connection)
        self._copy: Ledger | None = None
        self._in_redis: dict[bytes, Buckets] = {}  # so that features are written once

    def read(self) -> tuple[Summary, Ledger]:
        """One version of the ledger, whole, though others write meanwhile. It writes nothing to Redis."""
        ledger, self._copy = self._copy, None  # a copy that a failure leaves half done is never used again
        if ledger is None or self._mirror.vanished:
            ledger, self._mirror = None, Mirror(self._connection)
        while True:
            changed = self._mirror.refresh()
            if self._mirror.vanished:
                return self.read()
            head = self._snapshot().summary
            if ledger is None or changed is None:
                ledger, self._in_redis = Ledger(self._class_bytes, seed=head.version), {}
                with self._connection.use() as client:
                    changed = {key for key, _ in client.hscan_iter(stored.LESSONS, count=5000)} if head.id else set()
            elif not changed:  # no row has changed since the last were fetched
                break
            self._fetch(ledger, sorted(changed))
        if ledger.tally() != head.lessons:
            raise damaged("lessons are missing")
        self._copy = ledger
        return head, ledger

    def change(self, work: Callable[[Summary, Ledger], tuple[T, dict[str, Any] | None]]) -> T:
        """Applies `work`, which returns its result and the last lesson, if any. It may be called more than once."""
        with turn_to_write(self._connection):
            for _ in range(ATTEMPTS):
                head, ledger = self.read()
                self._copy = None
                result, last_lesson = work(head, ledger)
                changed = ledger.take_changes()
                head = replace(head, last_lesson=last_lesson or head.last_lesson)
                if not changed or self._commit(head, ledger, changed):
                    self._copy = ledger
                    return result
        raise StoreError(f"{self._connection.name} kept dropping the connection or changing; try again")

    def replace_with(self, lessons: Collection[Lesson]) -> None:
        """Makes these rows a new model, whatever Redis holds."""
        ledger = Ledger(self._class_bytes)
        for lesson in lessons:
            ledger.put(lesson)
        self._copy, self._in_redis = None, {}
        with turn_to_write(self._connection), self._connection.use() as client, client.pipeline() as writes:
            self._queue(writes, Summary(), ledger, ledger.lessons.keys())
            writes.execute()

    def _snapshot(self) -> Snapshot:
        assert self._mirror.snapshot is not None
        return self._mirror.snapshot

    def _fetch(self, ledger: Ledger, digests: Sequence[bytes]) -> None:
        for batch in _batches(digests):
            with self._connection.use() as client:
                rows, features = client.pipeline().hmget(stored.LESSONS, batch).hmget(stored.BUCKETS, batch).execute()
            for digest, row, buckets in zip(batch, rows, features, strict=True):
                if self._in_redis.pop(digest, None) is not None:
                    ledger.drop(digest)
                if row:
                    try:
                        lesson = stored.decode_lesson(digest, row, buckets)
                    except ValueError as error:
                        raise damaged(str(error)) from None
                    ledger.put(lesson)
                    self._in_redis[digest] = lesson.buckets

    def _commit(self, head: Summary, ledger: Ledger, changed: set[bytes]) -> bool:
        with self._connection.use() as client, client.pipeline() as writes:
            try:
                writes.watch(stored.MODEL)
                if Summary.decode(writes.hgetall(stored.MODEL)).token != head.token:
                    return False
                writes.multi()
                head = self._queue(writes, head, ledger, changed)
                writes.execute()
            except redis.WatchError:
                return False
        self._mirror.adopt(head, ledger.counts.copy())
        return True

    def _queue(self, writes: Any, head: Summary, ledger: Ledger, changed: Collection[bytes]) -> Summary:
        """Queues the commands that take Redis from `head` to `ledger`, and returns the new head."""
        if not head.id:
            writes.unlink(stored.MODEL, stored.LESSONS, stored.BUCKETS)
        for batch in _batches(list(changed)):
            self._queue_rows(writes, ledger, batch)
        patch = self._patch(head, ledger, changed)
        if patch:
            writes.rpush(stored.JOURNAL, patch)
        else:
            writes.set(stored.COUNTS, ledger.counts.astype("<i4", copy=False).tobytes()).unlink(stored.JOURNAL)
        journal_size = head.journal_size + len(patch) if patch else 0
        head = replace(
            head,
            id=head.id or _token(),
            version=head.version + 1,
            token=_token(),
            journal_start=head.journal_start if patch else head.version + 1,
            journal_size=journal_size,
            lessons=ledger.tally(),
            size=stored.COUNTS_BYTES + journal_size + ledger.size,
        )
        writes.hset(stored.MODEL, mapping=head.encode())
        return head

    def _queue_rows(self, writes: Any, ledger: Ledger, digests: Sequence[bytes]) -> None:
        kept = [ledger.lessons[digest] for digest in digests if digest in ledger.lessons]
        if gone := [digest for digest in digests if digest not in ledger.lessons and digest in self._in_redis]:
            writes.hdel(stored.LESSONS, *gone).hdel(stored.BUCKETS, *gone)
            for digest in gone:
                del self._in_redis[digest]
        if kept:
            writes.hset(stored.LESSONS, mapping={lesson.digest: stored.encode_row(lesson) for lesson in kept})
        if new := {each.digest: each.buckets for each in kept if self._in_redis.get(each.digest) is not each.buckets}:
            writes.hset(stored.BUCKETS, mapping={key: stored.encode_buckets(buckets) for key, buckets in new.items()})
            self._in_redis |= new

    def _patch(self, head: Summary, ledger: Ledger, changed: Collection[bytes]) -> bytes | None:
        """None if the whole table is to be written."""
        if not head.id:
            return None
        counts = ledger.counts.reshape(-1)
        cells = np.flatnonzero(counts != self._snapshot().counts.reshape(-1)).astype(np.uint32)
        patch = stored.encode_patch(stored.Patch(head.token.encode(), cells, counts[cells], list(changed)))
        return patch if head.journal_size + len(patch) <= JOURNAL_BYTES else None


def _token() -> str:
    return os.urandom(stored.TOKEN_BYTES // 2).hex()


def _batches(digests: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    return (digests[start : start + ROWS_A_COMMAND] for start in range(0, len(digests), ROWS_A_COMMAND))
