"""An HTML page cut into tags and text, and what one tag means."""

import re
from functools import lru_cache
from typing import NamedTuple

from spamd.mail import css

MAX_TAG_BYTES = 4000  # a tracking link has up to 2,000
_REMEMBERED_BYTES = 400  # tags up to this long are remembered between messages, since senders reuse their templates
_SHORT_BYTES = 40

OPEN, CLOSE, EMPTY, COMMENT = range(4)

# Whatever is left open runs to the end, as in a browser, so no byte is looked at twice. Repeats are bounded, not
# possessive: before 3.11.5, Python gets a possessive group wrong.
TOKEN = re.compile(
    rb"""(<(?:
        /[^>]*+
      | [sStT](?i:(?<=s)(?:tyle|cript)|(?<=t)itle)(?![^\s>/])[^<]*+(?:<(?!/(?i:style|script|title))[^<]*+){0,1000}[^>]*+
      | [a-zA-Z][^>=]*+(?:=(?:"[^"]*+"|\s*+(?:"[^"]*+"|'[^']*+'|))[^>=]*+){0,16}[^>]*+
      | !--[^>]*+(?:(?<!--)(?<!--!)>[^>]*+){0,1000}
      | [!?][^>]*+
    )>?)""",
    re.X,
)
_NAME = re.compile(rb"</?([^\s/>]{0,40})")
_VALUE = rb"""\s*+=\s*+("[^"]*+|'[^']*+|[^\s>]*+)"""
_ATTRIBUTE = re.compile(rb"([a-z][a-z:-]*+)(?:%s|)" % _VALUE)
_TARGET = re.compile(rb"""[\s"'/](?i:href|src|action)""" + _VALUE)
_USUAL_TARGET = re.compile(rb'<(?i:a href|img src)="([^"]*+)')

_VOID = frozenset(b"area base br col embed hr img input link meta param source track wbr".split())
_UNSHOWN = (b"style", b"script", b"title")
_BLOCKS = frozenset(
    b"""address article aside blockquote body br button caption center dd div dl dt fieldset figcaption figure footer
    form h1 h2 h3 h4 h5 h6 header hr img input li main nav ol option p pre section select table td textarea th tr
    ul""".split()
)
_AS_DECLARATION = {
    b"color": b";color:",
    b"text": b";color:",
    b"bgcolor": b";background-color:",
    b"background": b";background-image:url",
    b"hidden": b";display:none;",
    b"href": b";color:unknown",
    b"size": b";font-size:medium",
}
_MAY_STYLE = re.compile(b"|".join([b"style", *_AS_DECLARATION]))
_WITH_VALUE = (b"color", b"text", b"bgcolor")

# Its kind, its name, whether it parts words, and its style without a style sheet. A plain tuple unpacks faster.
Tag = tuple[int, bytes, bool, css.Style | None]


class _Attributes(NamedTuple):
    implied: bytes  # the declarations that attributes such as `bgcolor` stand for
    inline: bytes
    classes: bytes
    id: bytes


def parse(tokens: list[bytes]) -> dict[bytes, Tag]:
    return {token: _remembered(token) if len(token) < _SHORT_BYTES else _parse_long(token) for token in tokens}


def _parse_long(token: bytes) -> Tag:
    # But for their targets, links and images repeat too.
    if token[1] in b"aAiI" and (usual := _USUAL_TARGET.match(token)):
        token = token[: usual.start(1)] + token[usual.end(1) :]
    return _remembered(token) if len(token) <= _REMEMBERED_BYTES else _parse(token)


def _parse(token: bytes) -> Tag:
    tag = bare(token)
    if tag[0] != OPEN or not _MAY_STYLE.search(token.lower()):
        return tag
    implied, inline, _, _ = _attributes(token, tag[1])
    return (OPEN, tag[1], tag[2], css.style_of(implied + b";" + inline)) if implied or inline else tag


_remembered = lru_cache(maxsize=8192)(_parse)


def bare(token: bytes) -> Tag:
    """The tag as if it had no attributes."""
    opening = _NAME.match(token)
    assert opening
    return _by_name(opening[0])


@lru_cache(maxsize=512)
def _by_name(opening: bytes) -> Tag:
    name = opening.lstrip(b"</").lower()
    if opening.startswith(b"</"):
        return CLOSE if name not in (b"", b"body", b"html") else EMPTY, name, name in _BLOCKS, None
    if name.startswith(b"!--"):
        return COMMENT, b"", False, None
    return EMPTY if name in _VOID or name in _UNSHOWN or name[0] in b"!?" else OPEN, name, name in _BLOCKS, None


def under_sheet(token: bytes, tag: Tag, rules: dict[bytes, bytes]) -> Tag:
    """A start tag with the rules that select it. They beat its old attributes, and lose to its `style`."""
    name = tag[1]
    if (
        name not in rules
        and b"lass" not in token
        and b"id" not in token
        and b"LASS" not in token
        and b"ID" not in token
    ):
        return tag
    implied, inline, classes, identity = _attributes(token, name)
    selectors = [name, *[prefix + word for word in classes.split()[:8] for prefix in (b".", name + b".")]]
    selected = b";".join([rules[selector] for selector in (*selectors, b"#" + identity) if selector in rules])
    if not selected:
        return tag
    return OPEN, name, tag[2], css.style_of(b";".join((implied, selected[-css.MAX_RULE_BYTES :], inline)))


def _attributes(token: bytes, name: bytes) -> _Attributes:
    implied = inline = classes = identity = b""
    for attribute, value in reversed(_ATTRIBUTE.findall(_shortened(token).lower(), len(name) + 1)):  # the first stands
        if attribute == b"style":
            inline = value.lstrip(b"\"'").replace(b"&quot;", b"")
        elif attribute in _AS_DECLARATION:
            implied += _AS_DECLARATION[attribute] + (value.lstrip(b"\"'") if attribute in _WITH_VALUE else b"")
        elif attribute == b"class":
            classes = value.lstrip(b"\"'")
        elif attribute == b"id":
            identity = value.lstrip(b"\"'")
    return _Attributes(implied, inline, classes, identity)


def target(token: bytes) -> bytes:
    """Where a link, a form or an image points, with its entities as they are."""
    found = _USUAL_TARGET.match(token) or _TARGET.search(_shortened(token))
    return found[1].lstrip(b"\"'").translate(None, b"\t\r\n").strip() if found else b""


def _shortened(token: bytes) -> bytes:
    return token if len(token) < MAX_TAG_BYTES // 2 else b" ".join(token.split(None, 200))[:MAX_TAG_BYTES]


def is_unclosed(token: bytes) -> bool:
    return not token.endswith((b"-->", b"--!>") if token.startswith(b"<!--") else b">")
