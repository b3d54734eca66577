"""Transfer encodings undone, as leniently as mail clients do it."""

import binascii
import re

_BARE_CR = re.compile(rb"\r(?!\n)")
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(range(256)).translate(None, _ALPHABET)
_BYTES_A_RUN = 32  # some senders pad each line by itself; padding that comes more often than this is skipped


def from_base64(data: bytes) -> bytes:
    """Skips stray bytes, needs no padding, and reads on after padding in mid-stream."""
    padding = data.find(b"=")
    if padding < 0 or not data[padding:].strip(b"=\r\n"):
        try:
            return binascii.a2b_base64(data + b"==")
        except binascii.Error:
            pass
    most = len(data) // _BYTES_A_RUN + 4
    runs = data.translate(None, _NOT_BASE64).rstrip(b"=").rsplit(b"=", most)
    runs[0] = runs[0].replace(b"=", b"")
    # A run's last character cannot stand alone: it holds less than a byte.
    return b"".join([binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run])


def undo(data: bytes, encoding: str) -> bytes:
    if encoding == "base64":
        return from_base64(data)
    data = data.replace(b"\0", b"\x80")  # as Dovecot stores it
    return binascii.a2b_qp(data) if encoding == "quoted-printable" else data


def as_stored(data: bytes) -> bytes:
    """The one form of bytes that servers alter: LF for CRLF, a space for a bare CR, and Dovecot's 0x80 for NUL."""
    if 13 in data:
        data = _BARE_CR.sub(b" ", data).replace(b"\r", b"")
    return data.replace(b"\0", b"\x80")
