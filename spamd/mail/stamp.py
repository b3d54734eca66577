"""Our headers onto a message, and forged ones off it. Every other byte stays as it is."""

import re

from spamd.mail.fields import header_end, header_start
from spamd.mail.headers import MAX_VALUE_BYTES, decoded
from spamd.mail.message import Raw

_FORGED = re.compile(rb"\n[Xx]-(?i:spam)-[^\n]*+(?:\n[ \t][^\n]*+)*")
_SUBJECT = re.compile(rb"\n(?i:subject)[ \t]*+:[ \t]*+(?=([^\n]{0,%d}))" % MAX_VALUE_BYTES)


def stamp(raw: Raw, headers: bytes, subject_tag: str = "") -> tuple[bytes, int]:
    """(head, offset): the stamped message is `head + raw[offset:]`.

    `headers` are whole lines with CRLF; they take on the message's line ending. A first `From ` line stays first.
    """
    start = header_start(raw)
    line_end = raw.find(b"\n", start, start + (1 << 20))
    newline = b"\n" if line_end >= 0 and raw[max(line_end - 1, 0)] != 13 else b"\r\n"
    head = raw[:start] + (headers.replace(b"\r\n", b"\n") if newline == b"\n" else headers)
    if raw[start : start + 1] in (b" ", b"\t"):  # it would continue our last header; to any server it begins the body
        return head + newline, start
    end = header_end(raw, start, len(raw))
    block = _FORGED.sub(b"", b"\n" + raw[start:end])
    if subject_tag:
        block = _tagged(block, subject_tag, newline)
    return head + block[1:], end


def _tagged(block: bytes, tag: str, newline: bytes) -> bytes:
    written = tag.encode()
    if not written.isascii():
        import base64

        written = b"=?utf-8?b?%s?=" % base64.b64encode(written + b" ")
    subject = _SUBJECT.search(block)
    if subject is None:
        return b"\nSubject: " + written + newline + block[1:]
    if tag in decoded(subject[1]):
        return block
    return b"".join((block[: subject.end()], written, b" ", block[subject.end() :]))
