import mmap
import os
from types import SimpleNamespace

import pytest

from spamd.spool import MOST_IN_MEMORY, MOST_IN_MEMORY_IN_ALL, Spool


@pytest.mark.parametrize("size", [0, 1, MOST_IN_MEMORY, MOST_IN_MEMORY + 1, 9_000_000])
def test_what_is_written_is_read_back_and_leaves_no_file(tmp_path, size):
    spool, data = Spool(tmp_path), os.urandom(size)
    for at in range(0, size, 70_000):
        spool.write(data[at : at + 70_000])
    raw = spool.raw()
    spool.release_pages()
    assert isinstance(raw, mmap.mmap) == (size > MOST_IN_MEMORY)
    assert b"".join(spool.blocks(5)) == data[5:]
    assert not list(tmp_path.glob("spool/*"))
    spool.close()
    assert raw[:] == data


def test_many_messages_at_once_go_to_disk_and_give_their_share_back(tmp_path):
    fitting = MOST_IN_MEMORY_IN_ALL // MOST_IN_MEMORY
    for _ in range(2):
        spools = [Spool(tmp_path) for _ in range(fitting + 3)]
        for spool in spools:
            spool.write(bytes(MOST_IN_MEMORY))
        assert sum(isinstance(spool.raw(), bytes) for spool in spools) == fitting
        for spool in spools:
            spool.close()


def test_the_last_of_the_disk_is_left_for_redis(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fstatvfs", lambda _: SimpleNamespace(f_frsize=1 << 20, f_blocks=100_000, f_bavail=200))
    spool = Spool(tmp_path)
    with pytest.raises(OSError, match="No space"):
        spool.write(bytes(2 * MOST_IN_MEMORY))
    spool.close()
