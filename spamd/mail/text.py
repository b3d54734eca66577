"""Plain text: the edges of a long one, its links, and whether two say the same."""

import re
from functools import lru_cache

from spamd.mail.message import MAX_LINKS, TEXT_EDGE

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

MAX_URL_CHARS = 1000
_EDGE_WORDS = TEXT_EDGE // 6
_SAMPLED_WORDS = 12
_ZERO_WIDTH_SEARCHED = 256 << 10

_ZERO_WIDTH = "\u00ad\u034f\u200b\u200c\u200d\u200e\u200f\u2060\u2800\u3164\ufeff"
_ZERO_WIDTH_RUN = re.compile(rf"[{_ZERO_WIDTH}][{_ZERO_WIDTH}]{{2,}}+")  # may lie inside a word
_BLANK_RUN = re.compile(rf"[{_ZERO_WIDTH}]\s[{_ZERO_WIDTH}\s]{{4,}}+")
_URL_REST = rf"""[^\s<>"\u3000-\u303f\uff00-\uffef]{{1,{MAX_URL_CHARS}}}+"""
_COMMON_URL = re.compile(rf"https?://{_URL_REST}")  # a literal start is found several times faster
_ANY_URL = re.compile(rf"(?:[hH][tT][tT][pP][sS]?://|[fF][tT][pP]://|[wW][wW][wW]\.){_URL_REST}")


def edges(text: str, times: int = 1) -> str:
    """All of a short text. Of a long one, the opening and the end, in which white space takes up no room."""
    return text if len(text) <= 2 * times * TEXT_EDGE + 1 else squeezed(text, times)


def squeezed(text: str, times: int = 1) -> str:
    """As `edges`, with single spaces in a short text too."""
    size = times * TEXT_EDGE
    if len(text) > 200 and not text.isascii() and any(character in text for character in _ZERO_WIDTH):
        opening = _ZERO_WIDTH_RUN.sub("\u200b", text[:_ZERO_WIDTH_SEARCHED])
        text = _BLANK_RUN.sub(" ", opening) + text[_ZERO_WIDTH_SEARCHED:]
    if len(text) <= 2 * size:
        return " ".join(text.split())
    count = times * _EDGE_WORDS
    first = text.split(None, count)
    last = first.pop().rsplit(None, count) if len(first) > count else []
    if len(last) > count:
        return f"{' '.join(first)[:size]}\n{' '.join(last[1:])[-size:]}"
    whole = " ".join(first + last)
    return whole if len(whole) <= 2 * size else f"{whole[:size]}\n{whole[-size:]}"


def note_gtube(text: str, signals: set[str]) -> None:
    if "*" in text and GTUBE in text:
        signals.add("gtube")


def links(text: str) -> list[tuple[str, str]]:
    """The addresses that a mail client would make clickable."""
    found = _COMMON_URL.findall(text)
    if len(found) != text.count("://") if found else "://" in text or "www." in text or "WWW." in text:
        found = _ANY_URL.findall(text)
    return [(url.rstrip(".,;:!?)]'"), "") for url in found[:MAX_LINKS]]


def is_related(alternative: str, shown: str) -> bool:
    """Whether a fair part of an alternative's words are in the text that is shown."""
    words = alternative.split(None, 120)[:120]
    sample = [word[:6].lower() for word in words[:: len(words) // (3 * _SAMPLED_WORDS) + 1] if len(word) > 3]
    sample = [word for word in sample if word.isalpha()][:_SAMPLED_WORDS]
    missing = [word for word in sample if word not in shown]
    if 5 * len(missing) > 3 * len(sample):
        shown = shown.lower()
        missing = [word for word in missing if word not in shown]
    return 5 * len(missing) <= 3 * len(sample)


def character(entity: str) -> str:
    """What an HTML entity stands for. A number may have any count of leading zeros, or be far too large."""
    if len(entity) > 12 and entity[1] == "#":
        start = 3 if entity[2] in "xX" else 2
        entity = f"{entity[:start]}0{entity[start:].lstrip('0')[:9]}"
    return _character(entity)


@lru_cache(maxsize=1024)
def _character(entity: str) -> str:
    if entity[1] == "#" and entity[2] not in "xX":  # the usual case, four times as fast
        number = int(entity[2:].removesuffix(";"))
        if 32 <= number < 127 or 160 <= number < 0xD800:
            return chr(number)
    import html

    return (
        html.unescape(entity)
        if entity[1] == "#" or entity[-1] == ";" or len(entity) < 8 or entity[:5] == "&nbsp"
        else entity
    )
