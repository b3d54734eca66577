"""What a mail client shows of a MIME tree: which parts, and their text."""

import re
from typing import TYPE_CHECKING

from spamd.mail import charsets, text, transfer
from spamd.mail.message import MAX_LINKS, TEXT_EDGE
from spamd.mail.mime import MESSAGE_TYPES, Entity, Walk

if TYPE_CHECKING:
    from spamd.mail.html import Pages

# Of all text parts together, as they are encoded. The longest newsletters have a fifth of it. Past it, a part's
# opening and end are read.
MAX_TEXT_BYTES = 1 << 20
_LEAST_PART_BYTES = 2 << 10  # what any part may have, however much went before it
_LAST_PART_BYTES = 64 << 10  # and the last, which is the likeliest to have been padded
_WIDE_CHARSET_COST = 8  # Python is slow over bad bytes in UTF-7, UTF-16 and UTF-32
ATTACHED_TEXT_BYTES = 8 << 10  # of the opening of an attached text or page
_ATTACHED_GTUBE_BYTES = 128 << 10
_MAX_DECODED_FOR_GTUBE = 2 << 20
_MAX_ALTERNATIVES = 8  # that are compared with the one shown
_SEARCHED_FOR_LINKS = 100_000  # characters

_BARE_CR = re.compile(r"\r(?!\n)")


class Body:
    def __init__(self, walk: Walk, listed: int) -> None:
        """Attachments that start at `listed` or later are left alone."""
        self._walk, self._listed = walk, listed
        self._bytes_left = MAX_TEXT_BYTES
        self._gtube_left = _MAX_DECODED_FOR_GTUBE
        self._link_search_left, self._alternatives_left = _SEARCHED_FOR_LINKS, _MAX_ALTERNATIVES
        self._pages: Pages | None = None
        self.hidden: list[str] = []
        self.links: list[tuple[str, str]] = []

    def markup(self) -> str:
        return self._pages.markup if self._pages else ""

    def shown(self, entity: Entity) -> str:
        kind = entity.part.content_type
        if entity.children:
            if kind == "multipart/alternative":
                return self._best_alternative(entity.children)
            if entity.is_attachment and entity.start >= self._listed:
                return ""
            return "\n".join(filter(None, map(self.shown, entity.children)))
        if kind.startswith("multipart/"):  # it has no parts, so clients show it as it is
            self._walk.signals.add("multipart without parts")
        elif not kind.startswith("text/") and (kind not in MESSAGE_TYPES or entity.part.encoding == "base64"):
            return ""
        if not entity.is_attachment or entity is self._walk.entities[0]:
            return self._text(entity, self._content(entity))
        if entity.start >= self._listed or self._bytes_left <= 0:
            return ""
        self._bytes_left -= 4 * ATTACHED_TEXT_BYTES
        self._look_for_gtube(entity, entity.start, min(entity.end, entity.start + _ATTACHED_GTUBE_BYTES))
        opening = self._decoded(entity, entity.start, min(entity.end, entity.start + 4 * ATTACHED_TEXT_BYTES))
        return self._text(entity, opening.replace(b"\r\n", b"\n")[:ATTACHED_TEXT_BYTES])

    def _best_alternative(self, alternatives: list[Entity]) -> str:
        """Clients show the last that they can, and prefer HTML."""
        best = max(reversed(alternatives), key=_richness)
        shown = text.edges(self.shown(best))
        for other in alternatives:
            if other is not best and other.part.content_type in ("text/plain", "text/html") and self._alternatives_left:
                self._alternatives_left -= 1
                words, links = self._read(other, self._content(other))
                if not text.is_related(words, shown):
                    self._walk.signals.add("unrelated text alternative")
                    self.hidden.append(_tidied(words))
                if not self.links:
                    self._add_links(links, _tidied(words))
        return shown

    def _text(self, entity: Entity, content: bytes) -> str:
        words, links = self._read(entity, content)
        words = _tidied(words)
        self._add_links(links, words)
        return words

    def _add_links(self, in_markup: list[tuple[str, str]], words: str) -> None:
        self.links += in_markup
        if len(self.links) < MAX_LINKS and self._link_search_left > 0:
            self._link_search_left -= len(words)
            self.links += text.links(words)

    def _read(self, entity: Entity, content: bytes) -> tuple[str, list[tuple[str, str]]]:
        """A part's text, and the links in its markup."""
        charset, signals = entity.part.charset, self._walk.signals
        if charset and not charsets.is_known(charset):
            signals.add("unknown charset")
        links: list[tuple[str, str]] = []
        if entity.part.content_type == "text/html":
            if self._pages is None:
                from spamd.mail import html  # plain mail is spared its patterns at start-up

                self._pages = html.Pages(signals)
            words, hidden, links = self._pages.read(charsets.to_utf8(content, charset))
            if hidden:
                self.hidden.append(hidden)
        else:
            words = charsets.decode(content, charset)
            text.note_gtube(words, signals)
        return words, links

    def _content(self, entity: Entity) -> bytes:
        start, end = entity.start, entity.end
        cost = 1 if charsets.is_ascii_compatible(entity.part.charset) else _WIDE_CHARSET_COST
        allowed = max(
            self._bytes_left // cost, _LAST_PART_BYTES if entity is self._walk.entities[-1] else _LEAST_PART_BYTES
        )
        self._bytes_left -= cost * (end - start)
        if end - start <= allowed:
            return self._decoded(entity, start, end)
        self._walk.signals.add("too much text")
        gap_start, gap_end = self._line_start(entity, start + allowed * 3 // 4), end - allowed // 4
        gap_end = self._line_start(entity, gap_end)
        self._look_for_gtube(entity, max(start, gap_start - 300), min(end, gap_end + 300))
        return self._decoded(entity, start, gap_start) + self._decoded(entity, gap_end, end)

    def _line_start(self, entity: Entity, at: int) -> int:
        """The nearest place before `at` from which the part can be decoded."""
        line_end = self._walk.raw.rfind(b"\n", max(entity.start, at - 1000), at)
        return line_end + 1 if line_end >= 0 else at - (at - entity.start) % 4

    def _look_for_gtube(self, entity: Entity, start: int, end: int) -> None:
        wanted = text.GTUBE.encode()
        found = entity.part.encoding != "base64" and self._walk.find(wanted, b"*", start, end) >= 0
        if not found and entity.part.encoding in ("base64", "quoted-printable") and self._gtube_left > 0:
            end = min(end, start + self._gtube_left)
            self._gtube_left -= end - start
            found = wanted in self._decoded(entity, self._line_start(entity, start), end)
        if found:
            self._walk.signals.add("gtube")

    def _decoded(self, entity: Entity, start: int, end: int) -> bytes:
        return transfer.undo(self._walk.raw[start:end], entity.part.encoding)


def _richness(entity: Entity) -> int:
    kind = entity.part.content_type
    if entity.start == entity.end:
        return 0
    return 2 if kind == "text/html" or entity.children else kind == "text/plain"


def _tidied(words: str) -> str:
    """The same with CRLF as with LF."""
    if "\r" in words and len(words) < 5 * TEXT_EDGE:  # a longer one loses its line ends anyway
        words = _BARE_CR.sub(" ", words).replace("\r", "")
    return text.edges(words).strip()
