"""The bounded walk over a message's MIME tree. It finds where the parts lie, and decodes none of them."""

import re
from typing import NamedTuple

from spamd.mail import charsets, fields, headers
from spamd.mail.message import Field, Part, Raw

MAX_DEPTH = 40  # a long chain of forwarded mail reaches about 20
MAX_PARTS = 500  # a mailing list's digest has about 100

MESSAGE_TYPES = ("message/rfc822", "message/global")

_TYPE = re.compile(rb"([\w.+-]{1,60}) ?/ ?([\w.+-]{1,100})")
_TOKEN = re.compile(rb"[\w.:-]{1,40}")
_DELIMITER_END = re.compile(rb"(--)?[ \t]{0,200}+(?:\r?\n|\r?\Z)")
_PLAIN = Part("text/plain", "", "", "")


class Entity(NamedTuple):
    """A part, and where its body lies."""

    part: Part
    start: int
    end: int
    is_attachment: bool
    children: list["Entity"]


def _token(value: bytes) -> str:
    token = _TOKEN.search(value)
    return token[0].lower().decode() if token else ""


def describe(header: list[Field], default_type: str = "text/plain") -> tuple[Part, bytes, bool]:
    """The part that a header announces, its boundary, and whether it is an attachment."""
    named = dict(reversed(header))
    content_type = named.get(b"content-type", b"")
    disposition = named.get(b"content-disposition", b"")
    kind = _TYPE.match(content_type)
    given = headers.parameters(content_type) if 61 in content_type else {}
    charset = _token(given.get(b"charset", b""))
    filename, label = b"", ""
    if 61 in disposition:
        filename, label = headers.parameter(headers.parameters(disposition), b"filename")
    if not filename and given:
        filename, label = headers.parameter(given, b"name")
    part = Part(
        b"/".join(kind.groups()).lower().decode() if kind else default_type,
        charset,
        _token(named.get(b"content-transfer-encoding", b"")),
        charsets.decode(filename, label) if label else headers.decoded(filename, charset),
    )
    boundary = headers.parameter(given, b"boundary")[0].rstrip() if part[0].startswith("multipart/") else b""
    return part, boundary, disposition[:10].lower() == b"attachment"


class Walk:
    """One message's walk, with what is left of its limits."""

    def __init__(self, raw: Raw) -> None:
        self.raw = raw
        self.parts: list[Part] = []
        self.signals: set[str] = set()

    def entity(self, header: list[Field], start: int, end: int, depth: int = 0, default: str = "text/plain") -> Entity:
        part, boundary, is_attachment = describe(header, default)
        self.parts.append(part)
        children = []
        if depth >= MAX_DEPTH:
            self.signals.add("parts nested too deeply")
        elif boundary:
            default = "message/rfc822" if part.content_type == "multipart/digest" else "text/plain"
            delimiter = b"\n--" + boundary
            at = self.raw.find(delimiter, start - 1, end)
            while at >= 0 and len(self.parts) < MAX_PARTS:
                rest = _DELIMITER_END.match(self.raw, at + len(delimiter), end)
                at = self.raw.find(delimiter, at + 1, end)
                if rest and rest[1]:
                    break
                if rest:
                    stop = max(rest.end(), end if at < 0 else at - (self.raw[at - 1] == 13))
                    children.append(self.entity(*fields.split(self.raw, rest.end(), stop), stop, depth + 1, default))
        elif part.content_type in MESSAGE_TYPES:
            children.append(self.entity(*fields.split(self.raw, start, end), end, depth + 1))
        return Entity(part, start, end, is_attachment, children)
