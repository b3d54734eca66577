"""From text as it was written to text as it reads: disguised words become plain, and each disguise is a signal."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from spamd.features import alphabet
from spamd.features.alphabet import FANCY, IN_WORD, INVISIBLE, LIGATURE, MARK, SCRIPTS, VARIANT, Codes

_LATIN = SCRIPTS["latin"]
_LIKE_LATIN = SCRIPTS["cyrillic"] | SCRIPTS["greek"] | SCRIPTS["armenian"]
_LOOK_ALIKES = str.maketrans(
    "аеорсухіјѕԁһԛԝӏкгпьАВЕКМНОРСТУХІЈЅ" "αοριυνκτχεηωΑΒΕΖΗΙΚΜΝΟΡΤΥΧ" "օսոհց",
    "aeopcyxijsdhqwlkrnbABEKMHOPCTYXIJS" "aopiuvktxenwABEZHIKMNOPTYX" "ounhg",
)  # fmt: skip
_COMPOSING = sum(SCRIPTS.values()) & ~(_LATIN | _LIKE_LATIN | SCRIPTS["cjk"])  # their own marks are no MARK
_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
_PIECE = 500  # characters; the time to normalise a run of marks grows with its square
_MOST_HONEST_MARKS = 2  # on one letter, in Vietnamese


class Folded(NamedTuple):
    text: str  # letter case is kept
    signals: tuple[str, ...]


def fold(text: str) -> Folded:
    if text.isascii():
        return Folded(text, ())
    codes = alphabet.codes_of(text)
    traits = alphabet.traits_of(codes)
    present = int(np.bitwise_or.reduce(traits))
    signals = [f"script {name}" for name, bit in SCRIPTS.items() if present & bit & ~_LATIN]
    if present & INVISIBLE:
        visible = np.flatnonzero(traits & INVISIBLE == 0)
        codes, traits = codes[visible], traits[visible]
        # Only inside a Latin word: Persian, Indic scripts and emoji need joiners.
        if np.any((traits[1:] & traits[:-1] & _LATIN != 0) & (visible[1:] - visible[:-1] > 1)):
            signals.append("disguised by invisible characters")
    if present & FANCY:
        signals.append("disguised by fancy letters")
    text = alphabet.text_of(alphabet.plain_of(codes) if present & VARIANT else codes)
    if present & MARK:
        text, piled = _without_stray_marks(text)
        signals += ["disguised by combining marks"] * piled
    if present & LIGATURE:
        text = re.sub(f"[{alphabet.LIGATURES}]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    if present & _COMPOSING:
        text = "".join([unicodedata.normalize("NFC", text[at : at + _PIECE]) for at in range(0, len(text), _PIECE)])
    if present & _LATIN and present & _LIKE_LATIN and _has_mixed_word(traits):
        written, text = text, re.sub(r"[^\W\d_]+", _in_one_script, text)
        signals += ["disguised by look-alike letters"] * (text != written)
    return Folded(text, tuple(signals))


def _has_mixed_word(traits: Codes) -> bool:
    either = (traits[1:] | traits[:-1])[traits[1:] & traits[:-1] & IN_WORD != 0]
    return bool(np.any((either & _LATIN != 0) & (either & _LIKE_LATIN != 0)))


def _in_one_script(found: re.Match[str]) -> str:
    """A word that mixes scripts, in Latin if it can be read so. A Russian word with a stray Latin letter can't."""
    word = found[0]
    if word.isascii() or not re.search("[A-Za-z]", word):
        return word
    latin = word.translate(_LOOK_ALIKES)
    return latin if max(latin) < "\u0250" else word


def _without_stray_marks(text: str) -> tuple[str, bool]:
    """Accents that make real letters stay. A word with a pile of marks, or with several stray ones, loses all."""
    piled = False

    def clean(found: re.Match[str]) -> str:
        nonlocal piled
        word = found[0]
        if not re.search(f"[{_MARKS}]{{{_MOST_HONEST_MARKS + 1}}}", word):
            word, strays = re.subn(f"[{_MARKS}]", "", unicodedata.normalize("NFC", word))
            if strays <= 1:  # such as the stress mark of a Russian dictionary
                return word
        piled = True
        return re.sub(f"[{_MARKS}]", "", unicodedata.normalize("NFD", re.sub(f"[{_MARKS}]", "", word)))

    return re.sub(f"(?<![\\w{_MARKS}])\\w*+[{_MARKS}][\\w{_MARKS}]*", clean, text), piled
