"""What a reader sees: the subject and the text, as words and as a style of writing."""

import re
import string

import numpy as np

from spamd.features.folding import fold
from spamd.features.negation import mark_negation
from spamd.features.sheet import Sheet
from spamd.mail.message import Message

# Reading further found no more spam in the public corpora.
SUBJECT_CHARACTERS = 200
OPENING_WORDS = 300
ENDING_WORDS = 100
ASIDE_WORDS = 60  # of hidden text and of word lists
_STYLE_BYTES = 2000
_LONG_WORD = 8  # characters; bounds the text that so many words may take up

LIST_WORDS = 60  # a longer run without punctuation is no sentence

_AS_CLAUSES = bytes.maketrans(b",:;!?\t\n\r\f\v", b".....     ")
_AS_SHAPES = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode() + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"9" * 10 + b"x" * 128,
)


def read_prose(message: Message, sheet: Sheet, negation: bool) -> None:
    subject, subject_signals = fold(message.subject[: 4 * SUBJECT_CHARACTERS])
    subject = subject[:SUBJECT_CHARACTERS]
    text, text_signals = fold(message.text)
    text, lists = without_word_lists(text)
    opening, ending = _opening(text, OPENING_WORDS), _ending(text, ENDING_WORDS)
    _read_style(subject, text, sheet)
    if negation:
        subject, opening, ending = map(mark_negation, (subject, opening, ending))
    sheet.words("subject", subject)
    sheet.words("body", subject)
    sheet.words("body", opening)
    sheet.words("ending", ending)
    if lists:
        sheet.words("aside", _opening(lists, ASIDE_WORDS), b"listed")
        sheet.signal("style", "a long run of words without punctuation")
    if message.hidden:
        sheet.words("aside", _opening(fold(message.hidden).text, ASIDE_WORDS), b"hidden")
    for name in subject_signals:
        sheet.signal("subject", f"subject: {name}")
    for name in text_signals:
        sheet.signal("style", name)


def without_word_lists(text: str) -> tuple[str, str]:
    """The sentences, and the long runs of bare words, such as the good words that spam is padded with.

    A text that is nothing but such a run has nothing else to say, so it stays.
    """
    data = text.encode(errors="replace")
    clauses = data.translate(_AS_CLAUSES).split(b". ")
    if max(map(len, clauses)) < 4 * LIST_WORDS:
        return text, ""
    sentences, lists, start = [], [], 0
    for clause in clauses:
        end = start + len(clause) + 2
        if len(clause) < 4 * LIST_WORDS:
            sentences.append(data[start:end])
        else:
            for piece in re.split(rb"(\n\s*\n)", data[start:end]):
                (lists if len(piece.split(None, LIST_WORDS)) > LIST_WORDS else sentences).append(piece)
        start = end
    rest = b"".join(sentences).decode()
    return (rest, b" ".join(lists).decode()) if rest.strip() else (text, "")


def _opening(text: str, count: int) -> str:
    words = text.split(None, count)[:count]
    return " ".join(words)[: _characters(text, words, count)]


def _ending(text: str, count: int) -> str:
    words = text.rsplit(None, count)[-count:]
    return " ".join(words)[-_characters(text, words, count) :]


def _characters(text: str, words: list[str], count: int) -> int:
    """How many hold about `count` words. In a script without spaces, each character is a word."""
    is_spaceless = not text.isascii() and len((joined := "".join(words)).encode()) > 2 * len(joined)
    return count * 3 // 2 if is_spaceless else count * _LONG_WORD


def _read_style(subject: str, text: str, sheet: Sheet) -> None:
    """Shouting; and case, digits, punctuation and layout, for which "Call 555 NOW!!" reads as "Aa 9 A!"."""
    sheet.grams("subject", subject.encode(), 4)
    if subject.isupper():
        sheet.signal("subject", "all-caps subject")
    elif not subject:
        sheet.signal("subject", "no subject")
    shapes = text.lstrip()[:_STYLE_BYTES].encode()[:_STYLE_BYTES].rstrip().translate(_AS_SHAPES)
    if shapes.count(b"A") > shapes.count(b"a") + 20:
        sheet.signal("style", "text mostly in capitals")
    if b"!!!" in shapes:
        sheet.signal("style", "a row of exclamation marks")
    codes = np.frombuffer(b"\0" + shapes, np.uint8)
    sheet.grams("style", codes[1:][codes[1:] != codes[:-1]].tobytes(), 6)
