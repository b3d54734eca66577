"""Our headers onto a message, and forged ones off it. Every other byte stays as it is.

Where a header is past the limits, a blank line ends it there, so that what could not be checked is no header.
"""

import re
from collections.abc import Iterator

from spamd.mail.fields import FULLY_READ_BYTES, MAX_HEADER_BYTES, header_end, header_start
from spamd.mail.headers import MAX_VALUE_BYTES, decoded
from spamd.mail.message import Raw

# Mail that has passed several filters has a dozen of their headers, with a report of 3 KB.
MAX_FORGED = 5000
MAX_FORGED_BYTES = 512 << 10

_FORGED = b"\nx-spam-"
_FOLDED = bytes(range(256)).lower().replace(b"\r", b"\n")  # some readers take a bare CR for the end of a line
_FIELD_END = re.compile(rb"\n(?![ \t])")
_SUBJECT = re.compile(rb"^(?i:subject)[ \t]*+:[ \t]*+(?=(.{0,%d}(?:\n[ \t].{0,998})?))" % MAX_VALUE_BYTES, re.M)


def stamp(raw: Raw, headers: bytes, subject_tag: str = "") -> tuple[bytes, int]:
    """(head, offset): the stamped message is `head + raw[offset:]`.

    `headers` are whole lines with CRLF; they take on the message's line ending. A first `From ` line stays first.
    """
    start = header_start(raw)
    line_end = raw.find(b"\n", start, start + MAX_HEADER_BYTES)
    newline = b"\n" if line_end >= 0 and raw[max(line_end - 1, 0)] != 13 else b"\r\n"
    head = raw[:start] + (headers.replace(b"\r\n", b"\n") if newline == b"\n" else headers)
    if raw[start : start + 1] in (b" ", b"\t"):  # it would continue our last header; to any server it begins the body
        return head + newline, start
    end = header_end(raw, start, len(raw))
    kept, offset = _without_forged(raw, start, end, newline)
    if subject_tag:
        end = max(offset, min(end, start + 2 * FULLY_READ_BYTES))
        kept, offset = _tagged(kept + raw[offset:end], subject_tag, newline), end
    return head + kept, offset


def _without_forged(raw: Raw, start: int, end: int, newline: bytes) -> tuple[bytes, int]:
    """What takes the place of the header up to the returned offset."""
    kept, offset, bytes_left = [], start, MAX_FORGED_BYTES
    is_cut = end - start >= MAX_HEADER_BYTES
    cut = end = start + FULLY_READ_BYTES if is_cut else end
    for count, at in enumerate(_forged_names(raw, start, end)):
        if at < offset:
            continue
        found = _FIELD_END.search(raw, at, min(end, at + bytes_left + 1))
        stop = found.end() if found else end
        bytes_left -= stop - at
        if count >= MAX_FORGED or bytes_left < 0 or (is_cut and stop == end):
            is_cut, cut = True, at
            break
        before = raw[offset:at].rstrip(b"\r")
        kept.append(before)
        # After a bare CR in the middle of a line, that line keeps its end.
        offset = stop if not before or before[-1] == 10 or not found else stop - 1 - (raw[stop - 2] == 13)
    if is_cut:
        line = max(offset, raw.rfind(b"\n", offset, cut) + 1)
        kept += raw[offset:line], newline
        offset = line
    return b"".join(kept), offset


def _forged_names(raw: Raw, start: int, end: int) -> Iterator[int]:
    for offset in range(start, end, FULLY_READ_BYTES):
        previous = raw[offset - 1 : offset] if offset > start else b"\n"
        window = previous + raw[offset : min(end, offset + FULLY_READ_BYTES + len(_FORGED) - 2)]
        if 45 in window:
            window, at = window.translate(_FOLDED), -1
            while (at := window.find(_FORGED, at + 1)) >= 0:
                yield offset + at


def _tagged(header: bytes, tag: str, newline: bytes) -> bytes:
    written = tag.encode()
    subject = _SUBJECT.search(header, 0, FULLY_READ_BYTES)
    if not written.isascii():
        import base64

        # White space between two encoded words is dropped, so there the tag brings its own.
        written += b" " if subject and subject[1].lstrip().startswith(b"=?") else b""
        written = b"=?utf-8?b?%s?=" % base64.b64encode(written)
    if subject is None:
        return header if len(header) > FULLY_READ_BYTES else b"Subject: " + written + newline + header
    if tag in decoded(subject[1]):
        return header
    return b"".join((header[: subject.end()], written, b" ", header[subject.end() :]))
