"""The DATA reader's plain twin, and the check that the two agree. The tests and the fuzzer share it."""

import re

from spamd.smtp.data import DataReader, stuffed


def plainly(stream):
    """(message, what follows it), a line at a time; None if it never ends."""
    lines = stream.split(b"\r\n")
    if b"." not in lines[:-1]:
        return None
    end = lines.index(b".")
    mended = [line.removeprefix(b".").replace(b"\r", b" ").replace(b"\n", b"\r\n") + b"\r\n" for line in lines[:end]]
    return b"".join(mended), b"\r\n".join(lines[end + 1 :])


def in_blocks(blocks):
    reader, pieces = DataReader(), []
    for at, block in enumerate(blocks):
        pieces.append(reader.feed(block))
        if reader.rest is not None:
            return pieces, reader.rest + b"".join(blocks[at + 1 :])
    return None


def check(blocks):
    got, expected = in_blocks(blocks), plainly(b"".join(blocks))
    assert (got and (b"".join(got[0]), got[1])) == expected
    if got:
        sent = b"".join(stuffed(got[0])) + b".\r\n"
        assert plainly(sent) == (expected[0], b"")
        assert not re.search(rb"\r(?!\n)|(?<!\r)\n", sent)
