"""Collects what is read in one message, field by field, and turns it into buckets or into readable text."""

from functools import cache
from operator import sub
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import FIRST_SIGNAL_BUCKET, TABLE_SIZE, Buckets
from spamd.features.hashing import Words, buckets_of, find_words, grams_of, with_pairs
from spamd.features.lexicon import Lexicon

FIELDS = ("subject", "body", "ending", "aside", "style", "links", "markup", "route", "who", "headers", "shape")

# A key is a bucket with its field's number above it, so that one sort orders a whole message.
_FIELD_KEYS = {field: number * TABLE_SIZE for number, field in enumerate(FIELDS)}
_BUCKET_BITS = np.uint32(TABLE_SIZE - 1)
_FIELD_EDGES = np.arange(len(FIELDS) + 1, dtype=np.uint32) * TABLE_SIZE
# A word is another feature in each field, except that the two ends of the text share what they learn.
_FIELD_SALTS = {field: crc32(b"body" if field == "ending" else field.encode()) for field in FIELDS}
_NO_FEATURE = len(FIELDS) * TABLE_SIZE  # a key that sorts behind every field

SIGNAL_NAMES: dict[int, str] = {}  # by bucket, of every signal that this process has made


def is_wordless(description: str) -> bool:
    """Whether this is a named signal, which holds no text of the message. Only those are in square brackets."""
    return description.startswith("[")


@cache
def _signal_key(field: str, name: str) -> int:
    bucket = FIRST_SIGNAL_BUCKET + crc32(name.encode()) % (TABLE_SIZE - FIRST_SIGNAL_BUCKET)
    SIGNAL_NAMES[bucket] = f"[{name}]"
    return _FIELD_KEYS[field] + bucket


class _Hashed(NamedTuple):
    keys: NDArray[np.uint32]  # of words, pairs, grams, facts, lexicon phrases and signals, in that order
    words: Words
    phrases: dict[str, int]


class Sheet:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._texts: list[str] = []
        self._labels: list[bytes] = []
        self._tags: list[int] = []  # a salt in the upper 32 bits, and the field's key in the lower
        self._prose = 0  # how many of the texts the lexicon searches
        self._grams: list[tuple[str, bytes, int]] = []
        self._facts: list[tuple[str, str]] = []
        self._signals: list[int] = []

    def words(self, field: str, text: str, label: bytes = b"") -> None:
        """Each word, and each pair of neighbours. Under another label, the same word is another feature."""
        self._texts.append(text)
        self._labels.append(label)
        self._tags.append(crc32(label, _FIELD_SALTS[field]) << 32 | _FIELD_KEYS[field])

    def phrases(self) -> None:
        """Each phrase of the lexicon that is in the words so far."""
        self._prose = len(self._texts)

    def grams(self, field: str, data: bytes, size: int) -> None:
        """Each run of `size` bytes."""
        self._grams.append((field, data, size))

    def fact(self, field: str, text: str) -> None:
        """One feature that quotes the message, after some words of ours."""
        self._facts.append((field, text))

    def signal(self, field: str, name: str) -> None:
        """One feature that does not: a sender can't choose any part of `name`."""
        self._signals.append(_signal_key(field, name))

    def occurrences(self) -> NDArray[np.uint32]:
        keys = self._hash().keys
        buckets: NDArray[np.uint32] = keys[keys != _NO_FEATURE] & _BUCKET_BITS
        return buckets

    def buckets(self) -> Buckets:
        keys = self._hash().keys
        keys.sort()
        keys = keys.take((keys[:-1] != keys[1:]).nonzero()[0])  # each but the last, which is _NO_FEATURE
        edges = keys.searchsorted(_FIELD_EDGES)
        return Buckets(keys & _BUCKET_BITS, tuple((edges[1:] - edges[:-1]).tolist()))

    def describe(self) -> list[str]:
        """The text behind each of `buckets().indices`; where several features share a bucket, the first."""
        keys, words, phrases = self._hash()
        # A header's name may start with a square bracket, which is the mark of a signal.
        labels = [f"{label.decode('latin-1').lstrip('[')}: " if label else "" for label in self._labels]
        labels = np.array(labels, object).repeat(np.diff(words.edges)).tolist()
        texts = [label + text for row in words.spelled() for label, text in zip(labels, row, strict=True)]
        for _, data, size in self._grams:
            runs = (data[at : at + size] for at in range(len(data) - size + 1))
            texts += [f'"{run.decode(errors="backslashreplace")}"' for run in runs]
        texts += [text for _, text in self._facts]
        texts += [f"lexicon: {phrase}" for phrase in phrases]
        texts += [SIGNAL_NAMES[key % TABLE_SIZE] for key in self._signals]
        return [texts[at] for at in np.unique(keys, return_index=True)[1][:-1].tolist()]

    def _hash(self) -> _Hashed:
        words = find_words(self._texts)
        both, edges = with_pairs(words.hashes), words.edges.tolist()
        phrases = self._lexicon.find(both, edges[: self._prose + 1])
        hashes, tags, sizes = [both.ravel()], self._tags * 2, [*map(sub, edges[1:], edges)] * 2
        for field, data, size in self._grams:
            hashes.append(grams_of(data, size))
            tags.append(crc32(b"%d" % size, _FIELD_SALTS[field]) << 32 | _FIELD_KEYS[field])
            sizes.append(len(hashes[-1]))
        hashes.append(np.zeros(len(self._facts), np.uint64))  # a fact is all salt
        tags += [crc32(text.encode(errors="replace")) << 32 | _FIELD_KEYS[field] for field, text in self._facts]
        each_tag = np.array(tags, np.uint64).repeat(sizes + [1] * len(self._facts))
        keys = buckets_of(np.concatenate(hashes), each_tag) + each_tag.astype(np.uint32)
        if count := edges[-1]:
            keys[count : 2 * count][words.edges - 1] = _NO_FEATURE  # the last word of a text has no pair
        reserved = [*[_FIELD_KEYS["style"] + bucket for bucket in phrases.values()], *self._signals, _NO_FEATURE]
        return _Hashed(np.concatenate((keys, np.array(reserved, np.uint32))), words, phrases)
