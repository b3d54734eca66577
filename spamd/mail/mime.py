"""The bounded walk over a message's MIME tree. It finds where the parts lie, and decodes none of them."""

import re
from functools import lru_cache
from typing import NamedTuple

from spamd.mail import charsets, fields, headers
from spamd.mail.message import Field, Part, Raw

MAX_DEPTH = 40  # a long chain of forwarded mail reaches about 20
MAX_PARTS = 300  # a mailing list's digest has about 100
MAX_PART_HEADER_BYTES = 96 << 10  # of all parts together, but for the last one that is read
MAX_FALSE_DELIMITERS = 2000
# What all searches of one message may cover. A stretch that lacks the wanted rare byte, as base64 lacks "-", is
# skipped at the speed of memchr, and counts for a fraction.
MAX_SEARCHED_BYTES = 4 << 20
_SKIPPING_GAIN = 64
_ENCODED_WORD_COST = 200  # in bytes of plain header
_FILENAME_BYTES = 1000
_WINDOW = 32 << 10
_SALVAGED_BYTES = 1 << 20
_REMEMBERED_BYTES = 100  # most parts are announced in one of a few short ways

MESSAGE_TYPES = ("message/rfc822", "message/global")

_TYPE = re.compile(rb"([\w.+-]{1,60}) ?/ ?([\w.+-]{1,100})")
_TOKEN = re.compile(rb"[\w.:-]{1,40}")
_DELIMITER_END = re.compile(rb"(--)|[ \t]{0,1000}+(?:\r?\n|\r?\Z)")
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
    encoding = named.get(b"content-transfer-encoding", b"")
    is_common = len(content_type) + len(disposition) + len(encoding) < _REMEMBERED_BYTES
    return (_remembered if is_common else _describe)(content_type, disposition, encoding, default_type)


def _describe(content_type: bytes, disposition: bytes, encoding: bytes, default_type: str) -> tuple[Part, bytes, bool]:
    kind = _TYPE.match(content_type)
    given = headers.parameters(content_type) if 61 in content_type else {}
    charset = _token(given.get(b"charset", b""))
    filename, label = b"", ""
    if 61 in disposition:
        filename, label = headers.parameter(headers.parameters(disposition), b"filename")
    if not filename and given:
        filename, label = headers.parameter(given, b"name")
    filename = filename[:_FILENAME_BYTES]
    part = Part(
        b"/".join(kind.groups()).lower().decode() if kind else default_type,
        charset,
        _token(encoding),
        charsets.decode(filename, label) if label else headers.decoded(filename, charset) if filename else "",
    )
    boundary = headers.parameter(given, b"boundary")[0].rstrip() if part[0].startswith("multipart/") else b""
    return part, boundary, disposition[:10].lower() == b"attachment"


_remembered = lru_cache(maxsize=256)(_describe)


class Walk:
    """One message's walk, with what is left of its limits."""

    def __init__(self, raw: Raw, signals: set[str], is_shallow: bool = False) -> None:
        """A shallow walk finds only the outermost parts."""
        self._is_shallow = is_shallow
        self.raw = raw
        self.signals = signals
        self.entities: list[Entity] = []  # in the order of the message
        self._search_left, self._header_left = MAX_SEARCHED_BYTES, MAX_PART_HEADER_BYTES
        self._false_delimiters_left = MAX_FALSE_DELIMITERS
        self._has_salvaged, self._salvaged_start = False, -1

    def entity(self, header: list[Field], start: int, end: int, depth: int = 0, default: str = "text/plain") -> Entity:
        part, boundary, is_attachment = describe(header, default)
        entity = Entity(part, start, end, is_attachment, [])
        self.entities.append(entity)
        if depth and self._is_shallow:
            return entity
        if boundary:
            self._add_parts(entity, b"\n--" + boundary, depth + 1)
        elif part.content_type in MESSAGE_TYPES and part.encoding != "base64":
            self._add_child(entity, min(end, fields.header_start(self.raw, start)), end, depth + 1, "text/plain")
        return entity

    def find(self, wanted: bytes, rare: bytes, start: int, end: int) -> int:
        """As `bytes.find`, where `rare` is one byte of `wanted`. It gives -1 once the limit is reached."""
        raw = self.raw
        while start < end:
            if self._search_left <= 0:
                self.signals.add("too much to search")
                break
            stop = min(end, start + _WINDOW + len(wanted))
            at = raw.find(wanted, start, stop)
            self._search_left -= (stop if at < 0 else at) - start
            if at >= 0 or stop == end:
                return at
            start += _WINDOW
            stop = min(end, start + max(self._search_left, 0) * _SKIPPING_GAIN)
            at = raw.find(rare, start, stop)
            skipped = max(0, (stop if at < 0 else at) - start - len(wanted))
            self._search_left -= skipped // _SKIPPING_GAIN
            start += skipped
        return -1

    def _add_parts(self, parent: Entity, delimiter: bytes, depth: int) -> None:
        default = "message/rfc822" if parent.part.content_type == "multipart/digest" else "text/plain"
        end = parent.end
        _, start = self._delimiter(delimiter, max(parent.start - 1, 0), end)
        while 0 <= start < end:
            stop, following = self._delimiter(delimiter, start - 1, end)
            if not self._add_child(parent, start, max(start, stop), depth, default):
                return
            start = following
        if self._search_left <= 0 or self._false_delimiters_left <= 0:
            last = parent.children[-1] if parent.children else parent
            self._salvage(parent, last.start, or_all=last is parent)

    def _delimiter(self, delimiter: bytes, start: int, end: int) -> tuple[int, int]:
        """Where the part before the next delimiter ends, and where the one after it starts: -1 if there is none."""
        while self._false_delimiters_left > 0 and (at := self.find(delimiter, b"-", start, end)) >= 0:
            start = at + len(delimiter)
            if rest := _DELIMITER_END.match(self.raw, start, end):
                return at - (self.raw[at - 1] == 13), -1 if rest[1] else rest.end()
            self._false_delimiters_left -= 1
            if not self._false_delimiters_left:
                self.signals.add("too much to search")
        return end, -1

    def _add_child(self, parent: Entity, start: int, end: int, depth: int, default: str) -> bool:
        if depth > MAX_DEPTH or len(self.entities) >= MAX_PARTS or self._header_left <= 0:
            self.signals.add("parts nested too deeply" if depth > MAX_DEPTH else "too many parts")
            self._salvage(parent, start, or_all=True)
            return False
        header, body = fields.split(self.raw, start, end, self.signals)
        self._header_left -= body - start + _ENCODED_WORD_COST * sum([value.count(b"=?") for _, value in header])
        parent.children.append(self.entity(header, body, end, depth, default))
        return True

    def _salvage(self, parent: Entity, start: int, or_all: bool) -> None:
        """Past a limit, what was padded is most likely the last text part. `or_all`: else all the rest is text."""
        if self._has_salvaged and parent is not self.entities[0]:  # once at the limit, and once for the whole message
            return
        self._has_salvaged = True
        raw, end, part = self.raw, parent.end, _PLAIN
        offset = max(start, end - _SALVAGED_BYTES)
        rest = raw[offset:end].lower()
        if (at := max(rest.rfind(b"\ncontent-type: text/"), rest.rfind(b"\ncontent-type:text/"))) >= 0:
            delimiter = rest.rfind(b"\n--", 0, at + 1)
            header, start = fields.split(raw, offset + rest.find(b"\n", delimiter + 1) + 1, end, self.signals)
            part = describe(header)[0]
            if part.encoding == "base64" and (at := rest.find(b"\n--", start - offset)) >= 0:
                end = offset + at
        elif not or_all:
            return
        if start != self._salvaged_start:
            self._salvaged_start = start
            parent.children.append(Entity(part, start, end, False, []))
