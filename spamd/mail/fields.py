"""Where a header block ends, and the fields in it. Past its limits, a block is taken to end there."""

import re

from spamd.mail.headers import MAX_VALUE_BYTES
from spamd.mail.message import Field, Raw
from spamd.mail.transfer import as_stored

# How far the end of a header is looked for. Servers refuse or cut headers of a hundredth of this.
MAX_HEADER_BYTES = 12 << 20
MAX_HEADER_LINES = 160_000
# Every field in this much of a header is read; beyond it, only those that say what a reader is shown.
FULLY_READ_BYTES = 128 << 10
MAX_FIELDS = 1000

_BLANK_LINE = re.compile(rb"\n\r?\n")
_MBOX_LINE = re.compile(rb"From (?![ \t]*:)[^\n]{0,998}\n")
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:[ \t]*+([^\n]*+)\n|.+", re.S)
_FOLD = re.compile(rb"\n(?=[ \t])")
_FIELD_END = re.compile(rb"\n(?![ \t])")
_ESSENTIAL = re.compile(rb"\n(content-type|content-transfer-encoding|subject|from|to|date|message-id)[ \t]*:", re.I)


def header_start(raw: Raw) -> int:
    """Just past the `From ` line that a mail store or procmail puts first, if there is one."""
    line = _MBOX_LINE.match(raw)
    return line.end() if line else 0


def header_end(raw: Raw, start: int, end: int) -> int:
    """Where the blank line after the header at `start` begins; without one, `end` or the limit."""
    if raw[start : start + 2].startswith((b"\n", b"\r\n")):
        return start
    at, lines = start, 0
    while True:
        stop = min(end, at + FULLY_READ_BYTES)
        if blank := _BLANK_LINE.search(raw, at, stop):
            return blank.start() + 1
        if stop == end:
            return end
        lines += raw[at:stop].count(b"\n")
        if lines > MAX_HEADER_LINES or stop - start > MAX_HEADER_BYTES:
            return stop
        at = stop - 2


def split(raw: Raw, start: int, end: int, signals: set[str] | None = None) -> tuple[list[Field], int]:
    """The fields of the header at `start`, and where its body begins.

    As in Postfix, the first line that is no field begins the body, so that no text can hide in the header.
    """
    stop = header_end(raw, start, end)
    body = min(end, stop + (2 if raw[stop : stop + 1] == b"\r" else 1))
    block = as_stored(raw[start : min(stop, start + 2 * FULLY_READ_BYTES)])[:FULLY_READ_BYTES]
    if not block:
        return [], body
    found = _FIELD.findall(_FOLD.sub(b"", block if block[-1] == 10 else block + b"\n"))
    is_cut = len(block) == FULLY_READ_BYTES
    if not found[-1][0]:
        del found[-1]
        if not is_cut:
            body = start
            for _ in found:
                line_end = _FIELD_END.search(raw, body, stop)
                body = line_end.end() if line_end else stop
    fields = [(name.lower(), value[:MAX_VALUE_BYTES].rstrip()) for name, value in found[:MAX_FIELDS]]
    if is_cut or len(found) > MAX_FIELDS:
        if signals is not None:
            signals.add("header too long")
        fields += _essential_fields(raw, start, stop, {name for name, _ in fields})
    return fields, body


def _essential_fields(raw: Raw, start: int, stop: int, known: set[bytes]) -> list[Field]:
    fields = []
    for match in _ESSENTIAL.finditer(raw, start, stop):
        if (name := match[1].lower()) not in known:
            known.add(name)
            value = _FOLD.sub(b"", as_stored(raw[match.end() : min(stop, match.end() + 2 * MAX_VALUE_BYTES)]))
            fields.append((name, value.partition(b"\n")[0][:MAX_VALUE_BYTES].strip()))
    return fields
