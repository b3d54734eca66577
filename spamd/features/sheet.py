"""Collects what is read in messages, field by field, and turns it into buckets or into readable text.

Each message has a page. All pages are hashed at once, since numpy's cost is mostly by the call.
"""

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

# A key is a bucket with its field's number above it, and its page's above that, so that one sort orders them all.
_FIELD_KEYS = {field: number * TABLE_SIZE for number, field in enumerate(FIELDS)}
_BUCKET_BITS = np.uint32(TABLE_SIZE - 1)
_PAGE = len(FIELDS) * TABLE_SIZE
MOST_PAGES = 12  # the arrays of more would not stay in the processor's cache
_FIELD_EDGES = np.arange(MOST_PAGES * len(FIELDS) + 1, dtype=np.uint32) * TABLE_SIZE
# A word is another feature in each field, except that the two ends of the text share what they learn.
_FIELD_SALTS = {field: crc32(b"body" if field == "ending" else field.encode()) for field in FIELDS}
_NO_FEATURE = MOST_PAGES * _PAGE  # a key that sorts behind every field

SIGNAL_NAMES: dict[int, str] = {}  # by bucket, of every signal made so far; only they are in square brackets


@cache
def _signal_key(field: str, name: str) -> int:
    bucket = FIRST_SIGNAL_BUCKET + crc32(name.encode()) % (TABLE_SIZE - FIRST_SIGNAL_BUCKET)
    SIGNAL_NAMES[bucket] = f"[{name}]"
    return _FIELD_KEYS[field] + bucket


class _Hashed(NamedTuple):
    keys: NDArray[np.uint32]  # of words, pairs, grams, facts, lexicon phrases and signals, in that order
    words: Words
    phrases: list[dict[str, int]]


class Sheet:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._texts: list[str] = []
        self._labels: list[bytes] = []
        self._tags: list[int] = []  # a salt in the upper 32 bits, and the field's key in the lower
        self._page = self._first_text = 0  # the lowest key of the page that is being filled, and its first text
        self._prose: list[tuple[int, int, int]] = []  # the texts that the lexicon searches: from, to, and their page
        self._grams: list[tuple[bytes, int, int]] = []  # with their size and tag
        self._facts: list[tuple[str, int]] = []
        self._signals: list[int] = []

    def turn_page(self) -> None:
        self._page, self._first_text = self._page + _PAGE, len(self._texts)

    def words(self, field: str, text: str, label: bytes = b"") -> None:
        """Each word, and each pair of neighbours. Under another label, the same word is another feature."""
        self._texts.append(text)
        self._labels.append(label)
        self._tags.append(crc32(label, _FIELD_SALTS[field]) << 32 | self._page + _FIELD_KEYS[field])

    def phrases(self) -> None:
        """Each phrase of the lexicon that is in the words of this page so far."""
        self._prose.append((self._first_text, len(self._texts), self._page))

    def grams(self, field: str, data: bytes, size: int) -> None:
        """Each run of `size` bytes."""
        self._grams.append(
            (data, size, crc32(b"%d" % size, _FIELD_SALTS[field]) << 32 | self._page + _FIELD_KEYS[field])
        )

    def fact(self, field: str, text: str) -> None:
        """One feature that quotes the message, after some words of ours."""
        self._facts.append((text, self._page + _FIELD_KEYS[field]))

    def signal(self, field: str, name: str) -> None:
        """One feature that does not: a sender can't choose any part of `name`."""
        self._signals.append(self._page + _signal_key(field, name))

    def occurrences(self) -> NDArray[np.uint32]:
        keys = self._hash().keys
        buckets: NDArray[np.uint32] = keys[keys != _NO_FEATURE] & _BUCKET_BITS
        return buckets

    def buckets(self) -> Buckets:
        return self.pages()[0]

    def pages(self) -> list[Buckets]:
        keys = self._hash().keys
        keys.sort()
        keys = keys.take((keys[:-1] != keys[1:]).nonzero()[0])  # each but the last, which is _NO_FEATURE
        edges = keys.searchsorted(_FIELD_EDGES[: (self._page + _PAGE) // TABLE_SIZE + 1]).tolist()
        sizes, count = tuple(map(sub, edges[1:], edges)), len(FIELDS)
        starts = range(0, len(sizes), count)
        return [Buckets(keys[edges[at] : edges[at + count]] & _BUCKET_BITS, sizes[at : at + count]) for at in starts]

    def describe(self) -> list[str]:
        """The text behind each of `buckets().indices`; where several features share a bucket, the first."""
        keys, words, phrases = self._hash()
        # A header's name may start with a square bracket, which is the mark of a signal.
        labels = [f"{label.decode('latin-1').lstrip('[')}: " if label else "" for label in self._labels]
        labels = np.array(labels, object).repeat(np.diff(words.edges)).tolist()
        texts = [label + text for row in words.spelled() for label, text in zip(labels, row, strict=True)]
        for data, size, _ in self._grams:
            runs = (data[at : at + size] for at in range(len(data) - size + 1))
            texts += [f'"{run.decode(errors="backslashreplace")}"' for run in runs]
        texts += [text for text, _ in self._facts]
        texts += [f"lexicon: {phrase}" for found in phrases for phrase in found]
        texts += [SIGNAL_NAMES[key % TABLE_SIZE] for key in self._signals]
        return [texts[at] for at in np.unique(keys, return_index=True)[1][:-1].tolist()]

    def _hash(self) -> _Hashed:
        words = find_words(self._texts)
        both, edges = with_pairs(words.hashes), words.edges.tolist()
        phrases = self._lexicon.find(both, [edges[start : end + 1] for start, end, _ in self._prose])
        hashes, tags, sizes = [both.ravel()], self._tags * 2, [*map(sub, edges[1:], edges)] * 2
        for data, size, tag in self._grams:
            hashes.append(grams_of(data, size))
            tags.append(tag)
            sizes.append(len(hashes[-1]))
        hashes.append(np.zeros(len(self._facts), np.uint64))  # a fact is all salt
        tags += [crc32(text.encode(errors="replace")) << 32 | key for text, key in self._facts]
        each_tag = np.array(tags, np.uint64).repeat(sizes + [1] * len(self._facts))
        keys = buckets_of(np.concatenate(hashes), each_tag) + each_tag.astype(np.uint32)
        if count := edges[-1]:
            keys[count : 2 * count][words.edges - 1] = _NO_FEATURE  # the last word of a text has no pair
        styles = [page + _FIELD_KEYS["style"] for _, _, page in self._prose]
        hits = [style + bucket for style, found in zip(styles, phrases, strict=True) for bucket in found.values()]
        reserved = [*hits, *self._signals, _NO_FEATURE]
        return _Hashed(np.concatenate((keys, np.array(reserved, np.uint32))), words, phrases)
