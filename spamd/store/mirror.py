"""A process's own copy of the counts, so that scoring never waits for Redis."""

import time
from typing import Any, NamedTuple

import numpy as np

from spamd.bayes.adaptive import Counts, empty_counts
from spamd.store.connection import Connection
from spamd.store.format import COUNTS, COUNTS_BYTES, JOURNAL, MODEL, Patch, decode_patch
from spamd.store.model import Summary, damaged, summary

_PIECE = 1 << 19  # the table is read in pieces, since the client copies each reply several times


class Snapshot(NamedTuple):
    """One version of the model. Never changed once made, so threads can share it."""

    summary: Summary
    counts: Counts
    ready: bool


class Mirror:
    """One thread refreshes it; any may read `snapshot`, which is None until Redis has answered once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.snapshot: Snapshot | None = None
        self.vanished = False  # Redis has lost the model; the snapshot is the last that was seen
        self.went_back_at: float | None = None  # when Redis was last found with an older version of this model

    def refresh(self) -> set[bytes] | None:
        """Follows Redis. Returns the digests of the rows that changed, or None if any may have."""
        known = self.snapshot
        head = summary(self._connection)
        self.vanished = bool(known and known.summary.id and not head.id)
        if known and (self.vanished or head.token == known.summary.token):
            return set()
        if not known or head.id != known.summary.id:
            self.went_back_at = None
        elif head.version <= known.summary.version:
            self.went_back_at = time.time()
        with self._connection.use() as client:
            try:
                if known and (patches := _patches_between(client, known.summary, head)):
                    self.adopt(head, _patched(known.counts.copy(), patches))
                    return {digest for patch in patches for digest in patch.digests}
                self.adopt(*(_whole(client) if head.id else (head, empty_counts())))
            except (ValueError, IndexError):
                raise damaged("its counts are missing or cut short") from None
        return None

    def adopt(self, head: Summary, counts: Counts) -> None:
        self.snapshot = Snapshot(head, counts, head.ready)


def _patches_between(client: Any, old: Summary, new: Summary) -> list[Patch]:
    """The journal from one version to the other; empty if it does not, or no longer does, lead there."""
    if not new.journal_start <= old.version < new.version:
        return []
    first, count = old.version - new.journal_start, new.version - old.version
    patches = [decode_patch(data) for data in client.lrange(JOURNAL, first, first + count - 1)]
    return patches if len(patches) == count and patches[0].parent == old.token.encode() else []


def _whole(client: Any) -> tuple[Summary, Counts]:
    reads = client.pipeline(transaction=True).hgetall(MODEL).lrange(JOURNAL, 0, -1)
    for start in range(0, COUNTS_BYTES, _PIECE):
        reads.getrange(COUNTS, start, start + _PIECE - 1)
    record, journal, *pieces = reads.execute()
    head = Summary.decode(record)
    if len(journal) != head.version - head.journal_start:
        raise ValueError("the journal has a gap")
    counts = empty_counts()
    np.concatenate([np.frombuffer(piece, "<i4") for piece in pieces], out=counts.reshape(-1))
    return head, _patched(counts, [decode_patch(data) for data in journal])


def _patched(counts: Counts, patches: list[Patch]) -> Counts:
    for patch in patches:
        counts.reshape(-1)[patch.cells] = patch.values
    return counts
