"""What each character is, as a table that numpy can index.

Describing all of Unicode would take a second, so a character is looked up the first time that it is seen.
"""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]

IN_WORD = 1  # joins its neighbours in a word
ALONE = 2  # is a word by itself: a character of a script without spaces, an emoji, `$`, `!`
INVISIBLE = 1 << 2
MARK = 1 << 3  # an accent that may sit on any letter
VARIANT = 1 << 4  # has a plain form: a no-break space, a full-width comma
FANCY = 1 << 5  # a variant of a Latin letter that honest text has no use for
LIGATURE = 1 << 6  # stands for several Latin letters
_KNOWN = 1 << 7
_SCRIPT_NAMES = "latin cyrillic greek armenian hebrew arabic devanagari thai hangul hiragana katakana cjk other"
SCRIPTS = {name: 1 << bit for bit, name in enumerate(_SCRIPT_NAMES.split(), start=8)}

LIGATURES = "\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06"
_SPACELESS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_BLANK_LETTERS = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"  # not format characters, yet they print nothing
# Styled letters for which Unicode gives no plain form.
_STYLED = r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE (?:CIRCLED|SQUARED) LATIN CAPITAL LETTER) ([A-Z])"

_TRAITS = np.zeros(0x110000, np.uint32)
_PLAIN = np.zeros(0x110000, np.uint32)


def codes_of(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


def text_of(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def traits_of(codes: Codes) -> Codes:
    """For each character, its flags and the bit of its script."""
    traits = _TRAITS.take(codes)
    if not traits.all():
        for code in set(codes[traits == 0].tolist()):
            plain, flags = _look_up(chr(code))
            _PLAIN[code], _TRAITS[code] = ord(plain), flags  # in this order, since another thread may be reading
        traits = _TRAITS.take(codes)
    return traits


def plain_of(codes: Codes) -> Codes:
    """Each character in its plain form, where that is one character. They must have been through `traits_of`."""
    return _PLAIN.take(codes)


def _look_up(character: str) -> tuple[str, int]:
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if category == "Cf" or character in _BLANK_LETTERS or "VARIATION SELECTOR" in name:
        return character, _KNOWN | INVISIBLE
    if name.startswith("COMBINING") and "KATAKANA" not in name:
        return character, _KNOWN | IN_WORD | MARK
    flags, plain = _KNOWN | LIGATURE * (character in LIGATURES), unicodedata.normalize("NFKC", character)
    if "LETTER" in name and not plain.isascii() and (styled := re.fullmatch(_STYLED, name)):
        plain = styled[1].lower()
    if len(plain) != 1 or character in "ªº":
        plain = character
    if plain != character:
        flags |= VARIANT | (FANCY if plain.isascii() and plain.isalpha() else 0)
        name, category = unicodedata.name(plain, ""), unicodedata.category(plain)
    if category[0] in "LM":
        script = name.partition(" ")[0]
        flags |= SCRIPTS.get(script.lower(), SCRIPTS["other"] if category in ("Ll", "Lu", "Lo") else 0)
        return plain, flags | (ALONE if script.startswith(_SPACELESS) else IN_WORD)
    if category == "Nd" or plain == "_":
        return plain, flags | IN_WORD
    return plain, flags | (ALONE if (category in ("Sc", "So") or plain in "!%") and plain != "\ufffd" else 0)
