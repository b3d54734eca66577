"""A message's form on the wire, both ways, a block at a time. No I/O.

Only CRLF.CRLF ends a message, and no bare CR or LF is passed on, so no next hop can see an end where we saw none.
"""

from collections.abc import Iterable, Iterator

import numpy as np

_END = b"\r\n.\r\n"


class DataReader:
    """Takes what follows DATA, in blocks cut anywhere, and gives the message: dots unstuffed, line ends mended."""

    def __init__(self) -> None:
        self.rest: bytes | None = None  # once the message has ended, what came after it
        self._held = b"\r\n"  # what may be the start of the end; at first, the line end of the DATA command
        self._not_ours = 2  # those two bytes

    def feed(self, block: bytes) -> bytes:
        data = self._held + block
        dot = _first_leading_dot(data)
        end = data.find(_END, max(dot - 2, 0)) if dot >= 0 else -1
        if end >= 0:
            self.rest, cut = data[end + len(_END) :], end + 2
        else:
            cut = data.rfind(b"\r\n", -4)
            if cut < 0 or not _END.startswith(data[cut:]):
                cut = len(data) - data.endswith(b"\r")
            self._held = data[cut:]
        if not cut:
            return b""
        start, self._not_ours = self._not_ours, 0
        return _mended(data[:cut].replace(b"\r\n.", b"\r\n")[start:] if 0 <= dot < cut else data[start:cut])


def stuffed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The blocks of a message that ends in CRLF, with each dot that begins a line doubled."""
    at_line_start = True
    for block in blocks:
        if _first_leading_dot(block) >= 0:
            block = block.replace(b"\n.", b"\n..")
        if block:
            yield b"." + block if at_line_start and block[0] == 46 else block
            at_line_start = block[-1] == 10


def _first_leading_dot(data: bytes) -> int:
    """Where the first dot after a line feed is, or -1. One byte is found 20 times as fast, and base64 has no dot."""
    dot = data.find(b".")
    if dot < 0 or (line_feed := data.find(b"\n.", max(dot - 1, 0))) < 0:
        return -1
    return line_feed + 1


def _mended(data: bytes) -> bytes:
    """A bare LF becomes CRLF, and a bare CR a space."""
    codes = np.frombuffer(data, np.uint8)
    if data[:1] != b"\n" and data[-1:] != b"\r" and (codes[:-1] == 13).tobytes() == (codes[1:] == 10).tobytes():
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b" ").replace(b"\n", b"\r\n")
