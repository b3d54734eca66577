"""Collects what is read in one message, field by field, and turns it into buckets or into readable text."""

from functools import cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import FIRST_SIGNAL_BUCKET, TABLE_SIZE, Buckets
from spamd.features.hashing import Hashes, Words, buckets_of, find_words, grams_of, pairs_of
from spamd.features.lexicon import Lexicon

FIELDS = ("subject", "body", "ending", "aside", "style", "links", "markup", "route", "headers", "shape")

# A key is a bucket with its field's number above it, so that one sort orders a whole message.
_FIELD_KEYS = {field: number * TABLE_SIZE for number, field in enumerate(FIELDS)}
_FIELD_EDGES = np.arange(len(FIELDS) + 1, dtype=np.uint32) * TABLE_SIZE
# A word is another feature in each field, except that the two ends of the text share what they learn.
_FIELD_SALTS = {field: crc32(b"body" if field == "ending" else field.encode()) for field in FIELDS}
_READ_BY_LEXICON = ("body", "ending", "aside")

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
    paired: NDArray[np.bool_]  # whether each word is followed by another of the same text
    phrases: dict[str, int]


class Sheet:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._texts: list[tuple[str, bytes, str]] = []
        self._grams: list[tuple[str, bytes, int]] = []
        self._facts: list[tuple[str, str]] = []
        self._signals: list[int] = []

    def words(self, field: str, text: str, label: bytes = b"") -> None:
        """Each word, and each pair of neighbours. Under another label, the same word is another feature."""
        self._texts.append((field, label, text))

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
        return self._hash().keys & (TABLE_SIZE - 1)

    def buckets(self) -> Buckets:
        keys = self._hash().keys
        keys.sort()
        first = np.empty(len(keys), np.bool_)
        first[:1] = True
        np.not_equal(keys[1:], keys[:-1], out=first[1:])
        keys = keys[first]
        edges = keys.searchsorted(_FIELD_EDGES)
        return Buckets(keys & (TABLE_SIZE - 1), tuple((edges[1:] - edges[:-1]).tolist()))

    def describe(self) -> list[str]:
        """The text behind each of `buckets().indices`; where several features share a bucket, the first."""
        keys, words, paired, phrases = self._hash()
        # A header's name may start with a square bracket, which is the mark of a signal.
        labels = [f"{label.decode('latin-1').lstrip('[')}: " if label else "" for _, label, _ in self._texts]
        owners = words.owners.tolist()
        singles, pairs = words.spelled()
        texts = [labels[owner] + word for owner, word in zip(owners, singles, strict=True)]
        texts += [labels[owners[at]] + pairs[at] for at in paired.nonzero()[0].tolist()]
        for _, data, size in self._grams:
            runs = (data[at : at + size] for at in range(len(data) - size + 1))
            texts += [f'"{run.decode(errors="backslashreplace")}"' for run in runs]
        texts += [text for _, text in self._facts]
        texts += [f"lexicon: {phrase}" for phrase in phrases]
        texts += [SIGNAL_NAMES[key % TABLE_SIZE] for key in self._signals]
        return [texts[at] for at in np.unique(keys, return_index=True)[1].tolist()]

    def _hash(self) -> _Hashed:
        words = find_words([text for _, _, text in self._texts])
        salts = np.array([crc32(label, _FIELD_SALTS[field]) for field, label, _ in self._texts], np.uint64)
        fields = np.array([_FIELD_KEYS[field] for field, _, _ in self._texts], np.uint64)
        salts, fields = salts[words.owners], fields[words.owners]
        paired = words.owners[1:] == words.owners[:-1]
        pairs = pairs_of(words.hashes)
        hashes = [words.hashes + salts, (pairs + salts[1:])[paired]]
        places = [fields, fields[1:][paired]]
        for field, data, size in self._grams:
            hashes.append(grams_of(data, size) + np.uint64(_FIELD_SALTS[field]))
            places.append(np.full(len(hashes[-1]), _FIELD_KEYS[field], np.uint64))
        facts = [crc32(text.encode(errors="replace")) for _, text in self._facts]
        hashes.append(np.array(facts, np.uint64))
        places.append(np.array([_FIELD_KEYS[field] for field, _ in self._facts], np.uint64))
        phrases = self._lexicon.find(words, pairs, [field in _READ_BY_LEXICON for field, _, _ in self._texts])
        reserved = [_FIELD_KEYS["style"] + bucket for bucket in phrases.values()] + self._signals
        keys = buckets_of(np.concatenate(hashes)) + np.concatenate(places)
        return _Hashed(np.concatenate((keys, np.array(reserved, np.uint64))).astype(np.uint32), words, paired, phrases)
