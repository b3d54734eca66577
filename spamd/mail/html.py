"""What a mail client shows of an HTML part, what it hides, and where its links lead. Linear in time, and bounded.

It works on UTF-8, and decodes only the text. Each distinct tag is looked at once: mail repeats most of its tags.
"""

import re
from itertools import islice, pairwise
from typing import Any, NamedTuple, cast

from spamd.mail import css, tags, text
from spamd.mail.message import MAX_LINKS, TEXT_EDGE
from spamd.mail.tags import CLOSE, COMMENT, OPEN, Tag

# Each of these is for a whole message. A long newsletter has 3,000 tags, 400 of them distinct, and 150 rules.
MAX_TAGS = 7000
MAX_DISTINCT_TAGS = 700
MAX_ATTRIBUTE_BYTES = 128 << 10
MAX_SHEET_BYTES = 64 << 10
MAX_SELECTORS = 400
MAX_ENTITIES = 3000
MAX_STEPS = 10_000  # outwards through the open elements, for the one that a tag ends

MARKUP_BYTES = 600
_MARKUP_TOKENS = 60
MAX_IMAGES = 8  # with forms and image maps, listed after the links
_UNCHECKED_BYTES = 256 << 10  # past it, pages thick with brackets are past the limits: each bracket costs, tag or not
_CRUDE_BYTES = 32 << 10  # of each end of what lies past the limits

_NO_MARKUP = frozenset((b"", b"style", b"script", b"title"))
_WITH_TARGET = frozenset((b"img", b"area", b"form"))
_CRUDE_TAG = re.compile(rb"<[^<>]*+>")
_ENTITY = re.compile(r"(&(?:#[0-9]++|#[xX][0-9a-fA-F]++|[a-zA-Z][a-zA-Z0-9]{1,31}+);?)")

# The open elements that a start tag ends, and those beyond which it does not look for them.
_CELLS, _TERMS = (b"td", b"th"), (b"dd", b"dt")
_IMPLIED: dict[bytes, tuple[tuple[bytes, ...], tuple[bytes, ...]]] = {
    **dict.fromkeys(_CELLS, (_CELLS, (b"tr", b"table"))),
    **dict.fromkeys(_TERMS, (_TERMS, (b"dl", b"td"))),
    **dict.fromkeys((b"p", b"div", b"ul", b"ol", b"center", b"h1", b"h2", b"h3"), ((b"p",), (b"td", b"div", b"body"))),
    b"tr": ((b"tr",), (b"table", b"tbody")),
    b"li": ((b"li",), (b"ul", b"ol", b"td")),
    b"a": ((b"a",), (b"td", b"div", b"p")),
}

# An open element: its name, the look inside it, and the element around it.
_Element = tuple[bytes, css.Look, Any]
_ROOT: _Element = (b"", css.Look(), None)


class Shown(NamedTuple):
    visible: str
    hidden: str
    links: list[tuple[str, str]]


class Pages:
    """Reads the HTML parts of one message, within one set of limits."""

    def __init__(self, signals: set[str]) -> None:
        self.markup = ""
        self._signals = signals
        self._unchecked_left, self._steps_left = _UNCHECKED_BYTES, MAX_STEPS
        self._tags_left, self._distinct_left, self._entities_left = MAX_TAGS, MAX_DISTINCT_TAGS, MAX_ENTITIES
        self._attribute_bytes_left, self._sheet_bytes_left = MAX_ATTRIBUTE_BYTES, MAX_SHEET_BYTES
        self._selectors_left, self._links_left, self._crude_left = MAX_SELECTORS, MAX_LINKS, 2 * _CRUDE_BYTES

    def read(self, page: bytes) -> Shown:
        self._unchecked_left -= len(page)
        if self._unchecked_left < 0 and 8 * (page.count(b"<") + page.count(b">")) > len(page) + 2000:
            self._tags_left = 0
        pieces = tags.TOKEN.split(page, self._tags_left) if self._tags_left else [page]
        tokens = pieces[1::2]
        self._tags_left -= len(tokens)
        unread = b""
        if not self._tags_left:
            self._signals.add("too much markup")
            unread, pieces[-1] = pieces[-1], b""
        elif tokens and not pieces[-1] and tags.is_unclosed(tokens[-1]):
            self._signals.add("unclosed markup")
            unread = tokens[-1][1:]
        known = self._meanings(tokens)
        visible, hidden, anchors = self._walk(pieces, known)
        shown = b"".join(visible)
        for data in (page, shown):  # a tag may split the string, and the string may lie where no text is kept
            if 42 in data and text.GTUBE.encode() in data:
                self._signals.add("gtube")
        words = self._text(shown)
        if unread and not (words and self._tags_left):
            words = f"{words} {self._crudely(unread)}".strip()
        text.note_gtube(words, self._signals)
        if not self.markup:
            first = islice(known.items(), _MARKUP_TOKENS)
            opening = b"".join([token for token, tag in first if tag[0] != CLOSE and tag[1] not in _NO_MARKUP])
            self.markup = b" ".join(opening[: 2 * MARKUP_BYTES].split())[:MARKUP_BYTES].decode(errors="replace")
        links = self._links(anchors, visible, known)
        return Shown(words, self._text(b" ".join(hidden)) if hidden else "", links)

    def _meanings(self, tokens: list[bytes]) -> dict[bytes, Tag]:
        """Of each distinct token. Past the limits, attributes are not read."""
        distinct = list(dict.fromkeys(tokens))
        count, size = min(len(distinct), self._distinct_left), sum(map(len, distinct))
        if size > self._attribute_bytes_left:
            size = 0
            for at, token in enumerate(distinct[:count]):
                size += min(len(token), tags.MAX_TAG_BYTES)
                if size > self._attribute_bytes_left:
                    count = at
                    break
        self._distinct_left -= count
        self._attribute_bytes_left -= size
        known = tags.parse(distinct[:count])
        rules: dict[bytes, bytes] = {}
        for token in [token for token, tag in known.items() if tag[1] == b"style" and tag[0] != CLOSE]:
            self._add_sheet(token, rules)
        if rules:
            known |= {token: tags.under_sheet(token, tag, rules) for token, tag in known.items() if tag[0] == OPEN}
        if count < len(distinct):
            self._signals.add("too much markup")
            known |= {token: tags.bare(token) for token in distinct[count:]}
        return known

    def _add_sheet(self, token: bytes, rules: dict[bytes, bytes]) -> None:
        if self._sheet_bytes_left > 0 and self._selectors_left > 0:
            sheet = token[: self._sheet_bytes_left].partition(b">")[2]
            self._sheet_bytes_left -= len(sheet) + 100
            self._selectors_left -= css.add_rules(sheet, rules, self._selectors_left)
        if self._sheet_bytes_left <= 0 or self._selectors_left <= 0:
            self._signals.add("too much markup")

    def _walk(
        self, pieces: list[bytes], known: dict[bytes, Tag]
    ) -> tuple[list[bytes], list[bytes], list[tuple[bytes, int]]]:
        """The visible and the hidden pieces of text, and each `<a>` or `</a>` with its place among the visible."""
        rest = iter(pieces)
        visible, hidden, anchors = [next(rest)], [], []
        element, reason = _ROOT, ""
        for token, words in zip(rest, rest, strict=True):
            kind, name, is_block, style = known[token]
            if kind == CLOSE:
                is_block = is_block and not element[1].gone
                element = element[2] if element[0] == name else self._outside(element, (name,), (b"table",))
            elif kind == OPEN:
                if name in _IMPLIED and element[0] not in _IMPLIED[name][1]:
                    element = self._outside(element, *_IMPLIED[name])
                element = name, css.inside(element[1], style) if style else element[1], element
            elif kind == COMMENT and words[:1].isalpha() and visible[-1][-1:].isalpha():
                self._signals.add("word split by a comment")
            hidden_by = element[1][0]
            if hidden_by:
                if words and not words.isspace():
                    hidden.append(words)
                    if hidden_by != reason and words.replace(b"&nbsp;", b"").strip():
                        reason = hidden_by
                        self._signals.add(f"text hidden by {reason}")
                    words = b""
                if element[1].gone:
                    continue
            if is_block:
                visible.append(b" ")
            elif name == b"a":
                anchors.append((token, len(visible)))
            if words:
                visible.append(words)
        return visible, hidden, anchors

    def _outside(self, element: _Element, ended: tuple[bytes, ...], barriers: tuple[bytes, ...]) -> _Element:
        """What stays open when the nearest of `ended` ends; `element` itself if there is none before a barrier."""
        outer: _Element = element
        while outer is not _ROOT and (outer[0] in ended or outer[0] not in barriers):
            self._steps_left -= 1
            if self._steps_left < 0:
                self._signals.add("too much markup")
                return _ROOT
            if outer[0] in ended:
                return cast(_Element, outer[2])
            outer = outer[2]
        return element

    def _links(
        self, anchors: list[tuple[bytes, int]], visible: list[bytes], known: dict[bytes, Tag]
    ) -> list[tuple[str, str]]:
        found: list[tuple[bytes, bytes]] = []
        for (token, start), (_, end) in pairwise([*anchors, (b"", len(visible))]):
            if len(found) == self._links_left:
                break
            if token[1] != 47:
                found.append((tags.target(token), b"".join(visible[start:end]).strip()[:300]))
        if room := min(self._links_left - len(found), MAX_IMAGES):
            others = islice((token for token, tag in known.items() if tag[1] in _WITH_TARGET), room)
            found += [(target, b"") for target in map(tags.target, others) if target[:4].lower() == b"http"]
        self._links_left -= len(found)
        return [(self._address(target), self._text(shown) if shown else "") for target, shown in found if target]

    def _crudely(self, rest: bytes) -> str:
        """With no regard to style: past the limits, it is better to read too much than nothing."""
        edge = max(self._crude_left // 2, 500)
        if len(rest) > 2 * edge:
            rest = rest[:edge] + b" " + rest[-edge:]
        self._crude_left -= len(rest)
        return self._text(_CRUDE_TAG.sub(b" ", rest))

    def _text(self, data: bytes) -> str:
        if 38 not in data:
            return text.squeezed(data.decode("utf-8", "replace"))
        words = data.replace(b"&nbsp;", b" ").decode("utf-8", "replace")
        if len(words) > 2 * TEXT_EDGE:
            words = _without_common_entities(words)
        return text.squeezed(self._unescaped(text.edges(words, 3)))  # an entity takes the room of several characters

    def _address(self, target: bytes) -> str:
        address = target[: text.MAX_URL_CHARS].decode("utf-8", "replace")
        if address.count(";") == address.count("&amp;") and "&#" not in address:
            return address.replace("&amp;", "&")
        return self._unescaped(address)

    def _unescaped(self, words: str) -> str:
        if not self._entities_left:
            self._signals.add("too much markup")
            return words
        pieces = _ENTITY.split(words, self._entities_left)
        self._entities_left -= len(pieces) // 2
        pieces[1::2] = map(text.character, pieces[1::2])
        return "".join(pieces)


def _without_common_entities(words: str) -> str:
    """Padding repeats a few entities. Each is replaced everywhere at once, and so escapes the limit on entities."""
    for fifth in range(1, 5):
        if words.count("&") < MAX_ENTITIES // 6:
            break
        found = _ENTITY.search(words, at := len(words) * fifth // 5, at + 100)
        if found and found[0][-1] == ";" and "&" not in (character := text.character(found[0])):
            words = words.replace(found[0], character)
    return words
