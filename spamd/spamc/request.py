"""What a spamc client asks, with no I/O. Whatever can't be served is a Refusal, with the code that the client gets."""

import re
from enum import IntEnum
from typing import NamedTuple

from spamd.bayes.lesson import LABELS, Label
from spamd.filter.verdict import Envelope
from spamd.mail.message import Raw

MAX_HEAD_BYTES = 8192  # spamc's own buffer for it
ENVELOPE_BYTES = 1024  # a client writes the envelope in the first lines of the message
VERBS = frozenset(("PING", "SKIP", "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "HEADERS", "PROCESS", "TELL"))

_FIRST_LINE = re.compile(r"([A-Z_]+) SPAMC/([0-9]{1,3})\.([0-9]{1,3})\s*")
_HEAD_END = re.compile(rb"\n\r?\n")
_ENVELOPE = re.compile(
    rb"(?:From [^\n]*+\n)?"
    rb"(?:(?:X-Envelope-From|Return-Path): *+<?([^<>\r\n]*+)>?\r?\n)?"
    rb"(?:(?:X-Envelope-To|X-Original-To|Envelope-To|Delivered-To): *+([^\r\n]*+)\r?\n)?",
    re.I,
)


class Code(IntEnum):
    """Those of sysexits.h that we answer with."""

    EX_DATAERR = 65
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class Refusal(Exception):
    """`cause` is one line of our own words, never the client's."""

    def __init__(self, code: Code, cause: str) -> None:
        super().__init__(cause)
        self.code = code

    def reply(self) -> bytes:
        """One line and no blank one: spamc ignores the code, and takes any whole head for success."""
        return f"SPAMD/1.0 {self.code.value} {self.code.name} {self}\r\n".encode()


class Request(NamedTuple):
    verb: str
    version: tuple[int, int]
    length: int | None  # of the message as it is sent; without one, it ends when the client stops writing
    compressed: bool
    headers: dict[str, str]  # in lower case, the values too


def parse(data: bytes) -> tuple[Request, int] | None:
    """The request that `data` begins with, and where its message starts; None while more is needed."""
    if not (end := _HEAD_END.search(data, 0, MAX_HEAD_BYTES)):
        if len(data) >= MAX_HEAD_BYTES:
            raise Refusal(Code.EX_PROTOCOL, "the request's head is too long; end it with a blank line")
        first, newline, _ = data.partition(b"\n")
        # Before protocol 1.5, no blank line follows these two.
        if newline and (request := _request(first)).verb in ("PING", "SKIP") and request.version < (1, 5):
            return request, len(data)
        return None
    return _request(data[: end.start()]), end.end()


def _request(head: bytes) -> Request:
    first, _, rest = head.decode("latin-1").partition("\n")
    if not (line := _FIRST_LINE.fullmatch(first)) or line[1] not in VERBS:
        raise Refusal(Code.EX_PROTOCOL, "not a spamc request; begin with a verb, as in CHECK SPAMC/1.5")
    headers = {}
    for header in rest.lower().split("\n"):
        name, _, value = header.partition(":")
        headers[name.strip()] = value.strip()
    length = headers.get("content-length")
    if length is not None and not (length.isdecimal() and len(length) < 20):
        raise Refusal(Code.EX_PROTOCOL, "Content-length is not a number of bytes")
    if headers.get("compress", "zlib") != "zlib":
        raise Refusal(Code.EX_PROTOCOL, "unknown compression; use zlib, or none")
    version = int(line[2]), int(line[3])
    return Request(line[1], version, None if length is None else int(length), "compress" in headers, headers)


def lesson_of(request: Request) -> Label | None:
    """What a TELL teaches, or None to forget. There is no `remote` database here, so that word is passed over."""
    learn, forget = ("local" in map(str.strip, request.headers.get(key, "").split(",")) for key in ("set", "remove"))
    if learn == forget:
        raise Refusal(Code.EX_PROTOCOL, "TELL needs either Set: local or Remove: local")
    if forget:
        return None
    for label in LABELS:
        if request.headers.get("message-class") == label:
            return label
    raise Refusal(Code.EX_PROTOCOL, "Set needs Message-class: spam or ham")


def envelope_of(raw: Raw) -> Envelope:
    """The envelope as Exim or a delivery agent wrote it on top.

    It names no client: our peer is the site's own server, and an allow list that covers it would let all spam through.
    """
    found = _ENVELOPE.match(raw, 0, ENVELOPE_BYTES)
    assert found  # every part is optional
    sender, recipients = (text.decode(errors="replace") for text in found.groups(b""))
    return Envelope("", sender.strip(), tuple(name.strip(" <>") for name in recipients.split(",") if name.strip()))
