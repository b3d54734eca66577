"""The backup file: `spamd-backup FORMAT\\n`, then each lesson as it is stored, then the SHA-256 of all before it.

The counts are not in it, since they are the sum of the lessons. A file that can't be trusted is a SpamdError.
"""

import hashlib
import os
import re
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from spamd.bayes.lesson import Lesson
from spamd.errors import SpamdError, UsageError
from spamd.store.format import DIGEST_BYTES, FORMAT, decode_lesson, encode_buckets, encode_row

_FIRST_LINE = re.compile(rb"spamd-backup ([0-9]{1,9})\n")
_RECORD = struct.Struct(f"<{DIGEST_BYTES}sII")  # the digest, and the lengths of the row and the features that follow
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def write(path: Path, lessons: Iterable[Lesson]) -> None:
    """An earlier file at `path` stays until the new one is whole on disk. Only its owner can read it."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file; name the file to write, as in model.spamd")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".spamd-") as folder:
            draft, checksum = Path(folder, "backup"), hashlib.sha256()
            draft.touch(0o600)
            with draft.open("wb") as file:
                for piece in _pieces(lessons):
                    checksum.update(piece)
                    file.write(piece)
                file.write(checksum.digest())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise SpamdError(f"{path}: {error.strerror}; choose a folder that exists, has room and is writable") from None


def _pieces(lessons: Iterable[Lesson]) -> Iterator[bytes]:
    yield b"spamd-backup %d\n" % FORMAT
    for lesson in lessons:
        row, buckets = encode_row(lesson), encode_buckets(lesson.buckets)
        yield _RECORD.pack(lesson.digest, len(row), len(buckets)) + row + buckets


def read(path: Path) -> list[Lesson]:
    try:
        with path.open("rb") as file:
            first_line = file.readline(64)
            if not (match := _FIRST_LINE.fullmatch(first_line)):
                raise SpamdError(f"{path} is not a spamd backup; name a file that `spamd backup` wrote")
            if int(match[1]) != FORMAT:
                raise SpamdError(f"{path} has format {int(match[1])}, and this spamd reads {FORMAT}; upgrade spamd")
            data = first_line + file.read()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name a file that `spamd backup` wrote") from None
    end = len(data) - _CHECKSUM_BYTES
    try:
        if hashlib.sha256(memoryview(data)[:end]).digest() != data[end:]:
            raise ValueError("its checksum is wrong")
        return list(_lessons(data, len(first_line), end))
    except (ValueError, struct.error) as error:
        raise SpamdError(f"{path} is damaged: {error}; the model is untouched, so try an earlier backup") from None


def _lessons(data: bytes, at: int, end: int) -> Iterator[Lesson]:
    while at < end:
        digest, row_size, buckets_size = _RECORD.unpack_from(data, at)
        row = at + _RECORD.size
        at = row + row_size + buckets_size
        yield decode_lesson(digest, data[row : row + row_size], data[row + row_size : at])
