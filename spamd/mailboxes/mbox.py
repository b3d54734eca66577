"""The messages of an mbox, streamed: memory holds one message and one block."""

import re
from collections.abc import Iterator
from io import BufferedIOBase

from spamd.mailboxes.source import MAX_MESSAGE_BYTES

BLOCK_BYTES = 1 << 20
_LONGEST_SEPARATOR = 2048

# Writers that don't escape "From " in a body exist, so a separator must look like one: a time or Thunderbird's bare
# dash on the line, and a header below it.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,400}?[0-9]:[0-9][0-9][^\n]{0,100}|[^\s]{0,200} ?\r?)\n(?=>From |[!-9;-~]{1,100}[ \t]{0,9}:)"
)
_ESCAPED = re.compile(rb"\n>(?=>*+From )")


def is_mbox(opening: bytes) -> bool:
    return opening.startswith(b"From ") and not opening[5:].lstrip(b" \t").startswith(b":")


def messages(opening: bytes, stream: BufferedIOBase) -> Iterator[bytes]:
    """Each message without its `From ` line. `opening` is what was read of the stream already."""
    buffer = bytearray(opening.partition(b"\n")[2])
    searched = 0
    while True:
        block = stream.read(BLOCK_BYTES)
        buffer += block
        while separator := _SEPARATOR.search(buffer, searched):
            yield _unescaped(bytes(buffer[: separator.start() + 1]))
            del buffer[: separator.end()]
            searched = 0
        if not block:
            yield _unescaped(bytes(buffer))
            return
        del buffer[MAX_MESSAGE_BYTES + _LONGEST_SEPARATOR : -_LONGEST_SEPARATOR]  # such a message is refused anyway
        searched = max(0, len(buffer) - _LONGEST_SEPARATOR)


def _unescaped(message: bytes) -> bytes:
    """Also without the blank line that the mbox put after it."""
    if message.endswith((b"\n\n", b"\n\r\n")):
        message = message[:-1].removesuffix(b"\r")
    return _ESCAPED.sub(b"\n", message)
