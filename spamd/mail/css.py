"""Just enough CSS to tell whether a reader can see a text. What is not understood leaves the text visible."""

import re
from functools import lru_cache
from typing import NamedTuple

TINY_PIXELS = 3.0  # small print starts at about 8
LEAST_CONTRAST = 24  # the largest difference of red, green or blue, of 255, that still looks like one colour
MAX_RULE_BYTES = 300  # of the declarations that bear on visibility, for one selector or element
_REMEMBERED_BYTES = 400
_MAX_DECLARATIONS = 16  # that bear on visibility, for one element

Colour = tuple[int, int, int]
_UNKNOWN: Colour = (-999, -999, -999)  # a picture, or a name that we lack: it contrasts with everything
_CLEAR: Colour = (999, 999, 999)

_NAMED = dict(
    pair.split(b"=")
    for pair in b"""white=ffffff black=000000 red=ff0000 green=008000 blue=0000ff yellow=ffff00 gray=808080 grey=808080
    silver=c0c0c0 navy=000080 maroon=800000 purple=800080 teal=008080 olive=808000 lime=00ff00 aqua=00ffff cyan=00ffff
    fuchsia=ff00ff magenta=ff00ff orange=ffa500 snow=fffafa ivory=fffff0 whitesmoke=f5f5f5 ghostwhite=f8f8ff
    azure=f0ffff mintcream=f5fffa floralwhite=fffaf0 seashell=fff5ee aliceblue=f0f8ff honeydew=f0fff0""".split()
)
_HEX = re.compile(rb"#?([0-9a-f]{6})|#([0-9a-f]{3})\b")
_RGB = re.compile(rb"rgba?\( ?(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:[,/ ]+([0-9.]{1,8}))? ?\)")
_LENGTH = re.compile(rb"(-?(?:\d{1,6}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_FONT_SIZE = re.compile(rb"(?:^| )(0|[\d.]{1,9}[a-z%]+)(?=[ /]|$)")
_PIXELS = {b"": 1.0, b"px": 1.0, b"pt": 4 / 3, b"mm": 3.8}  # any other unit counts as a line's height
_COMMENT = re.compile(rb"/\*[^*]*+(?:\*++[^*/][^*]*+){0,20}\**/?")
_DECLARATION = re.compile(
    rb";\s*+(color|background(?:-color|-image)?|font(?:-size)?|display|visibility|opacity|overflow"
    rb"|(?:max-)?(?:height|width)|text-indent|left|top|margin-left)\s*+:\s*+([^;!]*+)"
)
_SIMPLE_SELECTOR = re.compile(rb"[a-z0-9]*+(?:[.#][\w-]++)?")


class Style(NamedTuple):
    """What an element says of itself. None is what it leaves to inheritance."""

    gone: bool | None = None  # nothing inside can undo it, unlike the rest
    invisible: bool | None = None
    size: tuple[float, float] | None = None  # pixels, plus a multiple of the parent's size
    colour: Colour | None = None
    background: Colour | None = None


class Look(NamedTuple):
    """How text appears at one place in a page."""

    hidden_by: str = ""
    gone: bool = False
    invisible: bool = False
    size: float = 16.0
    colour: Colour = (0, 0, 0)
    background: Colour = (255, 255, 255)


@lru_cache(maxsize=2048)
def inside(outer: Look, style: Style) -> Look:
    gone = outer.gone or bool(style.gone)
    invisible = outer.invisible if style.invisible is None else style.invisible
    size = outer.size if style.size is None else min(style.size[0] + style.size[1] * outer.size, 1000.0)
    colour, background = style.colour or outer.colour, style.background or outer.background
    if gone or invisible:
        hidden_by = "style"
    elif size <= TINY_PIXELS:
        hidden_by = "tiny type"
    elif colour == _CLEAR or (
        colour != _UNKNOWN and all(abs(a - b) <= LEAST_CONTRAST for a, b in zip(colour, background, strict=True))
    ):
        hidden_by = "colour"
    else:
        hidden_by = ""
    return Look(hidden_by, gone, invisible, size, colour, background)


def style_of(declarations: bytes) -> Style | None:
    """Of lower-case `name: value` pairs with semicolons between them; the last of one name stands."""
    return (_remembered if len(declarations) <= _REMEMBERED_BYTES else _style)(declarations)


def _style(declarations: bytes) -> Style | None:
    gone = invisible = size = colour = background = None
    is_clipped = is_flat = has_picture = False
    for name, value in _DECLARATION.findall(b";" + _uncommented(declarations))[-_MAX_DECLARATIONS:]:
        value = value.strip()[:100]
        if name == b"color":
            colour = _colour(value)
        elif name == b"font-size":
            size = _size(value)
        elif name.startswith(b"background"):
            has_picture |= b"url" in value or b"gradient" in value
            background = _colour(value) if name != b"background-image" else background
        elif name == b"display":
            gone = value == b"none"
        elif name == b"visibility":
            invisible = value in (b"hidden", b"collapse")
        elif name == b"overflow":
            is_clipped = value == b"hidden"
        elif name == b"font":
            size = _size(found[1] if (found := _FONT_SIZE.search(value)) else value)
        elif length := _LENGTH.match(value):
            number = float(length[1])
            if name.endswith((b"height", b"width")):
                is_flat |= number <= 1 and (not number or length[2] in (b"", b"px"))
            elif number <= (0.05 if name == b"opacity" else -500):  # the others move it off the page
                is_clipped = is_flat = True
    background = _UNKNOWN if has_picture else None if background == _CLEAR else background
    style = Style(gone or (is_clipped and is_flat), invisible, size, colour, background)
    return style if any(style) or invisible is not None else None


_remembered = lru_cache(maxsize=2048)(_style)


def _uncommented(text: bytes) -> bytes:
    return _COMMENT.sub(b"", text) if b"/*" in text else text


@lru_cache(maxsize=256)
def _size(value: bytes) -> tuple[float, float] | None:
    length = _LENGTH.match(value)
    if length is None:
        return None if value in (b"inherit", b"unset", b"smaller", b"larger") else (16.0, 0.0)
    number, unit = float(length[1]), length[2]
    if number < 0:
        return None
    if unit in (b"em", b"%"):
        return 0.0, number / (100 if unit == b"%" else 1)
    return number * _PIXELS.get(unit, 16.0), 0.0


@lru_cache(maxsize=1024)
def _colour(value: bytes) -> Colour | None:
    if value in (b"", b"inherit", b"none", b"unset", b"currentcolor"):
        return None
    if found := _HEX.match(_NAMED.get(value, value)):
        red, green, blue = bytes.fromhex(found[1].decode()) if found[1] else (17 * int(chr(c), 16) for c in found[2])
        return red, green, blue
    if found := _RGB.match(value):
        if found[4] and not found[4].strip(b"0."):
            return _CLEAR
        return _UNKNOWN if found[4] not in (None, b"1") else (int(found[1]), int(found[2]), int(found[3]))
    return _CLEAR if value == b"transparent" else _UNKNOWN


def add_rules(sheet: bytes, rules: dict[bytes, bytes], limit: int) -> int:
    """Adds a style sheet's declarations under their selectors: `p`, `.name`, `p.name`, `#name`. Counts the selectors.

    A rule under `@media` is left out. One with a longer selector is taken only to make text visible.
    """
    depth = count = 0
    for rule in _uncommented(sheet.lower().replace(b"<!--", b"")).split(b"}", limit)[:-1]:
        count += 1
        opening, _, declarations = rule.rpartition(b"{")
        depth = max(0, depth + rule.count(b"{") - 1)
        if count > limit or depth or not (found := _DECLARATION.findall(b";" + declarations)):
            continue
        relevant = b";".join(map(b":".join, found[-_MAX_DECLARATIONS:]))
        doubtful = b";".join(
            [name + b":unknown" for name in (b"color", b"background", b"font-size") if name in relevant]
        )
        for selector in opening.rpartition(b"{")[2].rpartition(b";")[2].split(b",", 50)[:50]:
            count += 1
            selector, taken = selector.strip(), relevant
            if not _SIMPLE_SELECTOR.fullmatch(selector):
                selector, taken = selector.replace(b">", b" ").rpartition(b" ")[2], doubtful
            if taken:
                rules[selector] = (rules.get(selector, b"") + b";" + taken)[-MAX_RULE_BYTES:]
    return count
