"""The stored format: the keys of the model in Redis, and the bytes of their values. Numbers are little-endian.

A value that does not decode raises ValueError. Changing anything here needs a new FORMAT and a migration.
"""

import json
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.lesson import LABELS, WEIGHTLESS, Lesson, Rank, Vote
from spamd.buckets import TABLE_SIZE, Buckets
from spamd.store.connection import PREFIX

FORMAT = 1

MODEL = PREFIX + "model"  # hash: format, id, version, and what `status` shows
COUNTS = PREFIX + "counts"  # string: int32 ham and spam counts of each bucket, as they were when the journal began
JOURNAL = PREFIX + "journal"  # list: one patch for each version since
LESSONS = PREFIX + "lessons"  # hash: digest -> label, margin, votes and amounts, which replay rewrites often
BUCKETS = PREFIX + "buckets"  # hash: digest -> features, which are large and written once

DIGEST_BYTES = 16
TOKEN_BYTES = 16
COUNTS_BYTES = TABLE_SIZE * len(LABELS) * 4
_INDEX_BYTES = 3


class Patch(NamedTuple):
    """What one version changed."""

    parent: bytes  # the token of the version before
    cells: NDArray[np.uint32]  # positions in the flattened counts
    values: NDArray[np.int32]  # what they hold now
    digests: list[bytes]  # the rows that were added, altered or removed


def encode_patch(patch: Patch) -> bytes:
    arrays = (patch.cells.astype("<u4").tobytes(), patch.values.astype("<i4").tobytes())
    return b"".join([patch.parent, struct.pack("<I", len(patch.cells)), *arrays, *patch.digests])


def decode_patch(data: bytes) -> Patch:
    start = TOKEN_BYTES + 4
    count = int.from_bytes(data[TOKEN_BYTES:start], "little")
    cells, values = np.frombuffer(data, "<u4", count, start), np.frombuffer(data, "<i4", count, start + 4 * count)
    digests = [data[at : at + DIGEST_BYTES] for at in range(start + 8 * count, len(data), DIGEST_BYTES)]
    return Patch(data[:TOKEN_BYTES], cells, values, digests)


def encode_buckets(buckets: Buckets) -> bytes:
    """The number of fields, the size of each, then three bytes for each bucket."""
    indices = buckets.indices.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :_INDEX_BYTES]
    return struct.pack(f"<B{len(buckets.sizes)}H", len(buckets.sizes), *buckets.sizes) + indices.tobytes()


def encode_row(lesson: Lesson) -> bytes:
    """A line of JSON, then two bytes for each bucket's amount unless the lesson is weightless."""
    line = json.dumps([lesson.label, lesson.margin, lesson.votes], separators=(",", ":"))
    return line.encode() + b"\n" + lesson.amounts.astype("<u2", copy=False).tobytes()


def decode_lesson(digest: bytes, row: bytes, buckets: bytes) -> Lesson:
    try:
        line, _, rest = row.partition(b"\n")
        label, margin, votes = json.loads(line)
        amounts, margin = np.frombuffer(rest, "<u2") if rest else WEIGHTLESS, None if margin is None else float(margin)
        sizes = struct.unpack_from(f"<{buckets[0]}H", buckets, 1)
        start = 1 + 2 * len(sizes)
        # Each bucket is read as four bytes from one before it, and the shift drops that one.
        indices = np.ndarray(sum(sizes), "<u4", buckets, start - 1, (_INDEX_BYTES,)) >> 8 if any(sizes) else np.empty(0)
        cast = tuple(Vote(account, said, Rank(rank), time) for account, said, rank, time in votes)
    except (TypeError, IndexError, struct.error) as error:
        raise ValueError("a lesson does not decode") from error
    if label not in LABELS or not cast or len(amounts) not in (0, len(indices)) or indices.max(initial=0) >= TABLE_SIZE:
        raise ValueError("a lesson is out of range")
    return Lesson(digest, Buckets(indices.astype(np.uint32, copy=False), sizes), cast, label, amounts, margin)
