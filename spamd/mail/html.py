"""What a mail client shows of an HTML part, what it hides, and where its links lead. Linear in time, and bounded.

It works on UTF-8, and decodes only the text. Each distinct tag is looked at once: mail repeats most of its tags.
"""

import re
from typing import NamedTuple

from spamd.mail import css, text
from spamd.mail.message import MAX_LINKS

# Each of these is for a whole message. A long newsletter has 3,000 tags, 400 of them distinct, and 20 KB of style sheet.
MAX_TAGS = 12_000
MAX_DISTINCT_TAGS = 1500
MAX_ATTRIBUTE_BYTES = 192 << 10
MAX_SHEET_BYTES = 48 << 10
MAX_SHEET_RULES = 600
MAX_ENTITIES = 8000

MAX_TAG_BYTES = 4000  # a tracking link has up to 2,000
MARKUP_BYTES = 1000
MAX_IMAGES = 8  # listed among the links
_SEARCHED_DEPTH = 16  # how far up an end tag looks for its element
_CRUDE_BYTES = 64 << 10  # of each end of what lies past the limits

# Whatever is left open runs to the end, as in a browser, so no byte is looked at twice.
_TOKEN = re.compile(
    rb"""(<(?:
        /[^>]*+>?
      | (?=[sStT][tTcCiI])(?i:style|script|title)(?![^\s>/])[^<]*+(?:<(?!/(?i:style|script|title))[^<]*+){0,20}[^>]*+>?
      | [a-zA-Z][^>=]*+(?:=(?:"[^"]*+"|\s*+(?:"[^"]*+"|'[^']*+'|))[^>=]*+){0,16}[^>]*+>?
      | !--(?:-?>|(?s:.*?)(?:--!?>|\Z))
      | [!?][^>]*+>?
    ))""",
    re.X,
)
_CRUDE_TAG = re.compile(rb"<[^<>]*+>")
_NAME = re.compile(rb"</?([^\s/>]{0,40})")
_VALUE = rb"""\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]*+))"""
_ATTRIBUTE = re.compile(rb"""[\s"'/]([a-z-]++)(?:%s)?""" % _VALUE)
_TARGET = re.compile(rb"""[\s"'/](?i:href|src|action)""" + _VALUE)
_ENTITY = re.compile(r"(&(?:#[0-9]++|#[xX][0-9a-fA-F]++|[a-zA-Z][a-zA-Z0-9]{1,31}+);?)")

_OPEN, _CLOSE, _EMPTY, _COMMENT = range(4)
_VOID = frozenset(b"area base br col embed hr img input link meta param source track wbr".split())
_UNSHOWN = (b"style", b"script", b"title")
_BLOCKS = frozenset(
    b"""address article aside blockquote body br button caption center dd div dl dt fieldset figcaption figure footer
    form h1 h2 h3 h4 h5 h6 header hr img input li main nav ol option p pre section select table td textarea th tr
    ul""".split()
)
# The open elements that a start tag ends, and those beyond which it does not look for them.
_CELLS, _TERMS = (b"td", b"th"), (b"dd", b"dt")
_IMPLIED: dict[bytes, tuple[tuple[bytes, ...], tuple[bytes, ...]]] = {
    **dict.fromkeys(_CELLS, (_CELLS, (b"tr", b"table"))),
    **dict.fromkeys(_TERMS, (_TERMS, (b"dl", b"td"))),
    b"tr": ((b"tr",), (b"table", b"tbody")),
    b"li": ((b"li",), (b"ul", b"ol", b"td")),
    b"p": ((b"p",), (b"td", b"div", b"body")),
    b"a": ((b"a",), (b"td", b"div", b"p")),
}
_AS_STYLE = {b"color": b"color:", b"text": b"color:", b"bgcolor": b"background:"}

_Tag = tuple[int, bytes, bool, css.Style | None, str]  # kind, name, whether it parts words, style, link target
_NOTHING: _Tag = (_COMMENT, b"", False, None, "")


class Shown(NamedTuple):
    visible: str
    hidden: str
    links: list[tuple[str, str]]


class Pages:
    """Reads the HTML parts of one message, within one set of limits."""

    def __init__(self, signals: set[str]) -> None:
        self._signals = signals
        self._markup: list[bytes] = []
        self._images: list[tuple[str, str]] = []
        self._rules: dict[bytes, bytes] = {}
        self._tags_left, self._distinct_left, self._entities_left = MAX_TAGS, MAX_DISTINCT_TAGS, MAX_ENTITIES
        self._attribute_bytes_left, self._sheet_bytes_left = MAX_ATTRIBUTE_BYTES, MAX_SHEET_BYTES
        self._rules_left, self._crude_left = MAX_SHEET_RULES, 2 * _CRUDE_BYTES

    def markup(self) -> str:
        return b" ".join(b"".join(self._markup)[: 2 * MARKUP_BYTES].split())[:MARKUP_BYTES].decode(errors="replace")

    def read(self, page: bytes) -> Shown:
        pieces = _TOKEN.split(page, self._tags_left) if self._tags_left else [page]
        self._tags_left -= len(pieces) // 2
        unread = b""
        if not self._tags_left:
            self._signals.add("too much markup")
            unread, pieces[-1] = pieces[-1], b""
        elif len(pieces) > 1 and not pieces[-1] and _is_unclosed(pieces[-2]):
            self._signals.add("unclosed markup")
            unread = pieces[-2][1:]
        self._rules, self._images = {}, []
        visible, hidden, anchors = self._walk(pieces)
        shown = self._text(b"".join(visible))
        if unread and not (shown and self._tags_left):
            shown = f"{shown} {self._crudely(unread)}".strip()
        links = [(target, self._text(b"".join(visible[start:end])[:1000])[:200]) for target, start, end in anchors]
        return Shown(shown, self._text(b"".join(hidden)) if hidden else "", links + self._images)

    def _walk(self, pieces: list[bytes]) -> tuple[list[bytes], list[bytes], list[tuple[str, int, int]]]:
        """The visible and the hidden pieces of text, and each link with its place among the visible."""
        visible, hidden = [pieces[0]], []
        anchors: list[tuple[str, int, int]] = []
        known: dict[bytes, _Tag] = {}
        names, looks = [b""], [look := css.Look()]  # of the open elements; `looks` has the look outside each
        link, link_start, hidden_by = "", 0, ""
        for token, words in zip(pieces[1::2], pieces[2::2], strict=True):
            tag = known.get(token)
            if tag is None:
                tag = known[token] = self._tag(token)
            kind, name, is_block, style, target = tag
            if kind == _CLOSE:
                if names[-1] == name:
                    names.pop()
                    look = looks.pop()
                elif name in names[-_SEARCHED_DEPTH:]:
                    while names.pop() != name:
                        looks.pop()
                    look = looks.pop()
            elif kind == _OPEN:
                if name in _IMPLIED:
                    ended, barriers = _IMPLIED[name]
                    if names[-1] not in barriers and (depth := _implied_end(names, ended, barriers)):
                        look = looks[-depth]
                        del names[-depth:], looks[-depth:]
                elif is_block and names[-1] == b"p":
                    names.pop()
                    look = looks.pop()
                names.append(name)
                looks.append(look)
                if style:
                    look = css.inside(look, style)
            elif kind == _COMMENT and words[:1].isalpha() and visible[-1][-1:].isalpha() and token[2:4] == b"--":
                self._signals.add("word split by a comment")
            if name == b"a":
                if link and len(anchors) < MAX_LINKS:
                    anchors.append((link, link_start, min(len(visible), link_start + 50)))
                link, link_start = "" if look.gone else target, len(visible)
            if is_block and not look.gone:
                visible.append(b" ")
            if not words:
                continue
            if not look.hidden_by or words.isspace():
                if not look.gone:
                    visible.append(words)
            else:
                hidden += words, b" "
                if look.hidden_by != hidden_by and words.replace(b"&nbsp;", b"").strip():
                    hidden_by = look.hidden_by
                    self._signals.add(f"text hidden by {hidden_by}")
        if link and len(anchors) < MAX_LINKS:
            anchors.append((link, link_start, link_start + 50))
        return visible, hidden, anchors

    def _tag(self, token: bytes) -> _Tag:
        if token[1:2] in b"!?":
            return _NOTHING
        opening = _NAME.match(token)
        assert opening
        name = opening[1].lower()
        if token[1] == 47:
            return _CLOSE if name and name not in (b"body", b"html") else _EMPTY, name, name in _BLOCKS, None, ""
        if name in _UNSHOWN:
            if name == b"style":
                self._add_sheet(token)
            return _NOTHING
        kind = _EMPTY if name in _VOID else _OPEN
        self._distinct_left -= 1
        if self._distinct_left < 0 or self._attribute_bytes_left < 0:
            self._signals.add("too much markup")
            return kind, name, name in _BLOCKS, None, ""
        if len(token) > MAX_TAG_BYTES // 2:
            token = b" ".join(token.split(None, 200))[:MAX_TAG_BYTES]
        self._attribute_bytes_left -= len(token)
        if len(self._markup) < 40:
            self._markup.append(token)
        target = ""
        if name in (b"a", b"area", b"form"):
            target = self._target(token)
        if name == b"img" and len(self._images) < MAX_IMAGES and (source := self._target(token))[:4].lower() == "http":
            self._images.append((source, ""))
        elif target and name != b"a" and len(self._images) < MAX_LINKS:
            self._images.append((target, ""))
        style = self._style(name, token.lower(), bool(target)) if kind == _OPEN else None
        return kind, name, name in _BLOCKS, style, target

    def _target(self, token: bytes) -> str:
        found = _TARGET.search(token)
        target = (found[1] or found[2] or found[3] or b"") if found else b""
        return self._unescaped(target.translate(None, b"\t\r\n").decode(errors="replace")).strip()[: text.MAX_URL_CHARS]

    def _style(self, name: bytes, token: bytes, is_link: bool) -> css.Style | None:
        """Later declarations win: the browser's own, the old attributes, the style sheet, the `style` attribute."""
        rules, inline = self._rules, b""
        declarations = [b"color:#00e"] if is_link else []
        selectors = [name]
        for attribute, double, single, bare in _ATTRIBUTE.findall(token)[::-1] if len(token) > len(name) + 2 else ():
            value = double or single or bare
            if attribute == b"style":
                inline = value.replace(b"&quot;", b"")
            elif attribute == b"class" and rules:
                selectors += [prefix + word for word in value.split()[:8] for prefix in (b".", name + b".")]
            elif attribute == b"id":
                selectors.append(b"#" + value)
            elif attribute == b"hidden":
                declarations.append(b"display:none")
            elif attribute == b"background" and value:
                declarations.append(b"background-image:url")
            elif attribute == b"size" and name == b"font":
                declarations.append(b"font-size:medium")
            elif attribute in _AS_STYLE:
                declarations.append(_AS_STYLE[attribute] + value)
        if rules:
            from_sheet = b";".join([rules[selector] for selector in selectors if selector in rules])
            declarations.append(from_sheet[-css.MAX_DECLARATION_BYTES :])
            self._attribute_bytes_left -= len(declarations[-1])
        if not declarations and not inline:
            return None
        style = css.style_of(b";".join([*declarations, inline]))
        return None if style == css.NO_STYLE else style

    def _add_sheet(self, token: bytes) -> None:
        if self._sheet_bytes_left > 0 and self._rules_left > 0:
            sheet = token[: self._sheet_bytes_left].partition(b">")[2]
            self._sheet_bytes_left -= len(sheet) + 100
            self._rules_left -= sheet.count(b"}") + sheet.count(b",") // 2
            if self._rules_left > -MAX_SHEET_RULES:
                css.add_rules(sheet, self._rules)
        if self._sheet_bytes_left <= 0 or self._rules_left <= 0:
            self._signals.add("too much markup")

    def _crudely(self, rest: bytes) -> str:
        """With no regard to style: past the limits, it is better to read too much than nothing."""
        edge = max(self._crude_left // 2, 500)
        if len(rest) > 2 * edge:
            rest = rest[:edge] + b" " + rest[-edge:]
        self._crude_left -= len(rest)
        return self._text(_CRUDE_TAG.sub(b" ", rest))

    def _text(self, data: bytes) -> str:
        words = data.decode(errors="replace")
        if "&" in words:
            words = self._unescaped(text.edges(words.replace("&nbsp;", " "), 4))
        return " ".join(text.edges(words).split())

    def _unescaped(self, words: str) -> str:
        if "&" not in words or words.count("&") == words.count("&amp;"):
            return words.replace("&amp;", "&")
        if not self._entities_left:
            self._signals.add("too much markup")
            return words
        pieces = _ENTITY.split(words, self._entities_left)
        self._entities_left -= len(pieces) // 2
        pieces[1::2] = [text.character(entity) for entity in pieces[1::2]]
        return "".join(pieces)


def _is_unclosed(token: bytes) -> bool:
    if token.startswith(b"<!--"):
        return not token.endswith((b"-->", b"--!>"))
    return not token.endswith(b">")


def _implied_end(names: list[bytes], ended: tuple[bytes, ...], barriers: tuple[bytes, ...]) -> int:
    """How many of the open elements end where one begins that cannot stand inside any of `ended`."""
    for depth, name in enumerate(names[:-7:-1], 1):
        if name in ended:
            return depth
        if name in barriers:
            break
    return 0
