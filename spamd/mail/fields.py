"""Where a header block ends, and the fields in it. Past its limits, a block is taken to end there."""

import re

from spamd.mail.headers import MAX_VALUE_BYTES
from spamd.mail.message import Field, Raw
from spamd.mail.transfer import as_stored

# How far the end of a header is looked for. Postfix cuts a single field at 100 KB, and Exim refuses a header of 1 MB.
MAX_HEADER_BYTES = 12 << 20
# Every field in this much of a header is read. Beyond it, only those that say what a reader is shown, and only so
# near to either end.
FULLY_READ_BYTES = 128 << 10
MAX_FIELDS = 1000

_USUAL_BYTES = 32 << 10
_BLANK_LINE = re.compile(rb"\n\r?\n")
_MBOX_LINE = re.compile(rb"From (?![ \t]{0,998}:)[^\r\n]{0,998}\r?\n(?:>From [^\r\n]{0,998}\r?\n)?")
_LONGEST_NAME = 1000
_NAME = re.compile(rb"[!-9;-~]{1,900}+[ \t]{0,90}+:")
_NO_FIELD = re.compile(rb"\n(?![ \t]|%s|\r(?!\n))" % _NAME.pattern)  # a relay makes a space of a bare CR
_FOLD = re.compile(rb"\n(?=[ \t])")
_FIELD_START = re.compile(rb"\n([^\n: \t]++)[ \t]*+:[ \t]*+")
_ESSENTIAL = (b"from", b"to", b"subject", b"date", b"message-id", b"content-type", b"content-transfer-encoding")


def header_start(raw: Raw, start: int = 0) -> int:
    """Just past the `From ` line that a mail store or procmail puts first, if there is one."""
    line = _MBOX_LINE.match(raw, start)
    return line.end() if line else start


def header_end(raw: Raw, start: int, end: int) -> int:
    """Where the blank line after the header at `start` begins; without one, `end` or the limit."""
    if raw[start : start + 2].startswith((b"\n", b"\r\n")):
        return start
    if blank := _BLANK_LINE.search(raw, start, min(end, start + _USUAL_BYTES)):
        return blank.start() + 1
    end = min(end, start + MAX_HEADER_BYTES)
    for at in range(start + _USUAL_BYTES - 2, end, FULLY_READ_BYTES):
        if (found := _blank_line(raw[at : min(end, at + FULLY_READ_BYTES + 2)])) >= 0:
            return at + found + 1
    return end


def _blank_line(window: bytes) -> int:
    """As `_BLANK_LINE`, which pays for each line, at a speed that no input changes."""
    if 10 not in window:
        return -1
    import numpy as np

    data = np.frombuffer(window, np.uint8)
    is_lf = data == 10
    found = is_lf[:-1] & is_lf[1:]
    found[:-1] |= is_lf[:-2] & (data[1:-1] == 13) & is_lf[2:]
    return int(found.argmax()) if found.any() else -1


def split(raw: Raw, start: int, end: int, signals: set[str] | None = None) -> tuple[list[Field], int]:
    """The fields of the header at `start`, and where its body begins.

    As in Postfix, the first line that is no field begins the body, so that no text can hide in the header.
    """
    limit = min(end, start + FULLY_READ_BYTES)
    if not _NAME.match(raw, start, limit):
        stop, is_cut = start, False
    elif (found := _NO_FIELD.search(raw, start, limit)) and (limit == end or found.end() < limit - _LONGEST_NAME):
        stop, is_cut = found.end(), False
    else:
        stop, is_cut = header_end(raw, start, end), limit < end
    blank = raw[stop : min(end, stop + 2)]
    body = stop + (2 if blank == b"\r\n" else blank[:1] == b"\n")
    if stop == start:
        return [], body
    block = _unfolded(raw[start : min(stop, limit)])
    pieces = _FIELD_START.split(block, MAX_FIELDS)
    values = pieces[2::2]
    if len(block) > MAX_VALUE_BYTES or len(values) == MAX_FIELDS:
        values = [value[:MAX_VALUE_BYTES].partition(b"\n")[0] for value in values]
    fields = list(zip(map(bytes.lower, pieces[1::2]), map(bytes.rstrip, values), strict=True))
    if is_cut or len(values) == MAX_FIELDS:
        if signals is not None:
            signals.add("header too long")
        fields += _essential_fields(raw, start, stop, {name for name, _ in fields})
    return fields, body


def _unfolded(block: bytes) -> bytes:
    """With a line break ahead of each field."""
    return b"\n" + _FOLD.sub(b"", as_stored(block))


def _essential_fields(raw: Raw, start: int, stop: int, known: set[bytes]) -> list[Field]:
    edge = 2 * FULLY_READ_BYTES
    block = raw[start:stop] if stop - start < 2 * edge else raw[start : start + edge] + raw[stop - edge : stop]
    lowered = block.lower()
    fields = []
    for name in _ESSENTIAL:
        if name not in known and (at := lowered.find(b"\n%s:" % name)) >= 0:
            value = _unfolded(block[at + len(name) + 2 : at + 2 * MAX_VALUE_BYTES]).split(b"\n", 2)[1]
            fields.append((name, value[:MAX_VALUE_BYTES].strip()))
    return fields
