"""A message on its way in: in memory while it is small, and in a nameless file beyond that.

The file vanishes with its process, so a crash leaves nothing behind. Trouble with the disk is an OSError from `write`.
"""

import errno
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

MOST_IN_MEMORY = 1 << 20  # bytes of one message; nearly all mail is smaller, and beyond it a file is as fast
MOST_IN_MEMORY_IN_ALL = 32 << 20  # of all messages in this process, however many clients trickle them in
SMALLEST_PIECE = 1024  # a message that comes a byte at a time must not cost an object for each
BLOCK_BYTES = 256 << 10  # stays in the processor's cache from being read to being sent
RESERVE_BYTES = 256 << 20  # of the disk, or a twentieth of a small one, is left for the embedded Redis beside us


class Spool:
    """`write` it all, then read it with `raw` or `blocks`, then `close` it."""

    _in_memory_in_all = 0

    def __init__(self, state_dir: Path) -> None:
        self.size = 0
        self._state_dir = state_dir
        self._pieces: list[bytes] = []
        self._in_memory = 0
        self._file: FileIO | None = None
        self._map: mmap.mmap | None = None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self._pieces and len(self._pieces[-1]) < SMALLEST_PIECE:
            self._pieces[-1] += data
        else:
            self._pieces.append(data)
        self._in_memory += len(data)
        Spool._in_memory_in_all += len(data)
        if self._file or self.size > MOST_IN_MEMORY or Spool._in_memory_in_all > MOST_IN_MEMORY_IN_ALL:
            self._spill()

    def raw(self) -> bytes | mmap.mmap:
        """The whole message."""
        if self._file:
            if self._map is None:
                self._map = mmap.mmap(self._file.fileno(), 0, prot=mmap.PROT_READ)
            return self._map
        self._pieces = [b"".join(self._pieces)]
        return self._pieces[0]

    def release_pages(self) -> None:
        """Call it after reading `raw` and before waiting: mapped pages count as the process's memory."""
        if self._map is not None:
            self._map.madvise(mmap.MADV_DONTNEED)

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        """The message from `start` on, a little at a time."""
        for at in range(start, self.size, BLOCK_BYTES):
            yield os.pread(self._file.fileno(), BLOCK_BYTES, at) if self._file else self.raw()[at : at + BLOCK_BYTES]

    def close(self) -> None:
        """What `raw` gave stays valid for whoever still holds it."""
        self._drop_pieces()
        if self._file:
            with suppress(OSError):
                self._file.close()
        self._file = self._map = None

    def _spill(self) -> None:
        if not self.size:
            return  # an empty file can't be mapped
        if not self._file:
            folder = self._state_dir / "spool"
            folder.mkdir(mode=0o700, exist_ok=True)
            self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115 (`close` does)
        disk = os.fstatvfs(self._file.fileno())
        if disk.f_bavail * disk.f_frsize < min(RESERVE_BYTES, disk.f_blocks * disk.f_frsize // 20):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        for piece in self._pieces:
            rest = memoryview(piece)
            while rest:
                rest = rest[self._file.write(rest) :]
        self._drop_pieces()

    def _drop_pieces(self) -> None:
        Spool._in_memory_in_all -= self._in_memory
        self._pieces, self._in_memory = [], 0
