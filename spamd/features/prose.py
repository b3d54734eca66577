"""What a reader sees: the subject and the text, as words and as a style of writing."""

import re
import string

import numpy as np

from spamd.features.folding import fold
from spamd.features.negation import mark_negation
from spamd.features.sheet import Sheet
from spamd.mail.message import Message

SUBJECT_CHARACTERS = 200
# About 300 and 100 words. Reading further caught no more spam in the public corpora.
OPENING_CHARACTERS = 1900
ENDING_CHARACTERS = 640
ASIDE_CHARACTERS = 200  # of hidden text, and of each end of the word lists
LIST_WORDS = 60  # a longer run without punctuation is no sentence
_LIST_BYTES = 4 * LIST_WORDS  # a shorter clause is not worth counting
_LEAST_TEXT = 16  # characters; less is only a greeting or a name
_GRAM_BYTES = 60

_AS_CLAUSES = bytes.maketrans(b",:;!?", b".....")
AS_SHAPES = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode() + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"9" * 10 + b"x" * 128,
)


def read_prose(message: Message, sheet: Sheet, negation: bool) -> None:
    subject, subject_signals = fold(message.subject[: 4 * SUBJECT_CHARACTERS])
    subject = subject[:SUBJECT_CHARACTERS]
    text, text_signals = fold(message.text)
    text, lists = without_word_lists(text.strip())
    opening, ending = _edges(text)
    _read_style(subject, opening, len(text), sheet)
    if negation:
        subject, opening, ending = map(mark_negation, (subject, opening, ending))
    sheet.words("body", subject)  # what a word means in the text, it means here too
    sheet.words("body", opening)
    sheet.words("ending", ending)
    if lists:
        sheet.words("aside", lists[:ASIDE_CHARACTERS], b"listed")
        sheet.words("aside", lists[ASIDE_CHARACTERS:][-ASIDE_CHARACTERS:], b"listed")
        sheet.signal("style", "a long run of words without punctuation")
    sheet.phrases()
    sheet.words("subject", subject)
    if message.hidden:
        sheet.words("aside", fold(message.hidden[:ASIDE_CHARACTERS]).text, b"hidden")
    for name in subject_signals:
        sheet.signal("subject", f"subject: {name}")
    for name in text_signals:
        sheet.signal("style", name)


def without_word_lists(text: str) -> tuple[str, str]:
    """The sentences, and the long runs of bare words, such as the good words that spam is padded with.

    A text that is hardly more than such a run has nothing else to say, so it stays.
    """
    data = text.encode(errors="replace")
    clauses = data.translate(_AS_CLAUSES).split(b".")
    if max(map(len, clauses)) < _LIST_BYTES:
        return text, ""
    sentences: list[bytes] = []
    lists: list[bytes] = []
    start = 0
    for clause in clauses:
        end = start + len(clause) + 1
        if len(clause) < _LIST_BYTES:
            sentences.append(data[start:end])
        else:
            for piece in re.split(rb"(\n\s*\n)", data[start:end]):
                (lists if len(piece.split(None, LIST_WORDS)) > LIST_WORDS else sentences).append(piece)
        start = end
    rest = b"".join(sentences).strip().decode() if lists else ""
    return (rest, b" ".join(lists).decode()) if len(rest) >= _LEAST_TEXT else (text, "")


def _edges(text: str) -> tuple[str, str]:
    """The opening and the ending. They overlap in a short text, all of which then counts double."""
    opening, ending = text[:OPENING_CHARACTERS], text[-ENDING_CHARACTERS:]
    if len(text) > ENDING_CHARACTERS and (_is_sparse(opening) or _is_sparse(ending)):
        text = " ".join(text.split())
        opening, ending = text[:OPENING_CHARACTERS], text[-ENDING_CHARACTERS:]
    if not opening.isascii() and len(opening.encode()) > 2 * len(opening):  # a script in which each character is a word
        return opening[: OPENING_CHARACTERS // 4], ending[-ENDING_CHARACTERS // 4 :]
    return opening, ending


def _is_sparse(text: str) -> bool:
    """Whether white space takes up the room of the words, judged by every seventh character."""
    sample = text[::7]
    return len("".join(sample.split())) * 3 < len(sample) * 2


def _read_style(subject: str, opening: str, length: int, sheet: Sheet) -> None:
    """Shouting; and case, digits, punctuation and layout, for which "Call 555 NOW!!" reads as "Aa 9 A!"."""
    data = subject.encode()
    sheet.grams("subject", data[:_GRAM_BYTES], 4)
    sheet.grams("style", b"[[[%s]]]" % _squeezed(data.translate(AS_SHAPES)), 4)
    if subject.isupper():
        sheet.signal("subject", "all-caps subject")
    shapes = opening.encode().translate(AS_SHAPES)
    sheet.grams("style", _squeezed(shapes), 6)
    sheet.signal("style", f"text of {1 << length.bit_length() >> 1} characters or more")
    sample = shapes[::3]
    if sample.count(b"A") > sample.count(b"a") + 5:
        sheet.signal("style", "text mostly in capitals")
    if "!" in opening and "!!!" in opening:
        sheet.signal("style", "a row of exclamation marks")


def _squeezed(data: bytes) -> bytes:
    """Each run of one byte as that byte."""
    codes = np.frombuffer(data, np.uint8)
    return codes.compress(codes[1:] != codes[:-1]).tobytes() + data[-1:]
