"""Transfer encodings undone, as leniently as mail clients do it."""

import binascii
import re

_BARE_CR = re.compile(rb"\r(?!\n)")
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(range(256)).translate(None, _ALPHABET)
_BYTES_A_RUN = 32  # some senders pad each line by itself; padding that comes more often than this is skipped
_MAX_RUNS = 4096
_POSTFIX_LINE_BYTES = 998  # it splits a longer line with CRLF and a space


def from_base64(data: bytes) -> bytes:
    """Skips stray bytes, needs no padding, and reads on after padding in mid-stream."""
    padding = data.find(b"=")
    if padding < 0 or not data[padding:].strip(b"=\r\n"):
        try:
            return binascii.a2b_base64(data + b"==")
        except binascii.Error:
            pass
    most = min(len(data) // _BYTES_A_RUN + 4, _MAX_RUNS)
    runs = data.translate(None, _NOT_BASE64).rstrip(b"=").rsplit(b"=", most)
    runs[0] = runs[0].replace(b"=", b"")
    # A run's last character cannot stand alone: it holds less than a byte.
    return b"".join([binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run])


def undo(data: bytes, encoding: str) -> bytes:
    if encoding == "base64":
        return from_base64(data)
    data = _as_delivered(data)
    return binascii.a2b_qp(data) if encoding == "quoted-printable" else data


def as_stored(data: bytes) -> bytes:
    """The one form of a header that servers alter: also LF for CRLF, and a space for a bare CR."""
    data = _as_delivered(data)
    return _BARE_CR.sub(b" ", data).replace(b"\r", b"") if 13 in data else data


def _as_delivered(data: bytes) -> bytes:
    """The same before and after delivery: lines that Postfix split are whole, and NUL is Dovecot's 0x80."""
    pieces, copied, line = [], 0, 0
    while (limit := line + _POSTFIX_LINE_BYTES) < len(data):
        if (line_end := data.rfind(b"\n", line, limit)) < 0:
            line_end = data.find(b"\n", limit)
            if line_end < 0:
                break
            if line_end - (data[line_end - 1] == 13) == limit and data[line_end + 1 : line_end + 2] == b" ":
                pieces.append(data[copied:limit])
                copied = line_end + 2
        line = line_end + 1
    return (b"".join([*pieces, data[copied:]]) if pieces else data).replace(b"\0", b"\x80")
