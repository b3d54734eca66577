"""Collects what is read in one message, field by field, and turns it into buckets or into readable text."""

from zlib import crc32

import numpy as np

from spamd.buckets import FIRST_SIGNAL_BUCKET, TABLE_SIZE, Buckets
from spamd.features.hashing import Hashes, Words, buckets_of, find_words, grams_of, pairs_of
from spamd.features.lexicon import Lexicon

FIELDS = (
    "subject", "subject-grams", "body", "ending", "hidden", "lexicon", "style",
    "links", "markup", "route", "who", "headers", "shape",
)  # fmt: skip

# A key is a bucket with its field's number above it, so that one sort orders a whole message.
_FIELD_KEYS = {field: number * TABLE_SIZE for number, field in enumerate(FIELDS)}
_FIELD_EDGES = np.arange(len(FIELDS) + 1, dtype=np.uint32) * TABLE_SIZE
_FIELD_SALTS = {field: crc32(field.encode()) for field in FIELDS}
_READ_BY_LEXICON = ("subject", "body", "ending")
SIGNAL_NAMES: dict[int, str] = {}


def is_wordless(description: str) -> bool:
    """Whether this is a named signal, which holds no text of the message. Only those are in square brackets."""
    return description.startswith("[")


class Sheet:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._texts: list[tuple[str, bytes, str]] = []
        self._grams: list[tuple[str, bytes]] = []
        self._wholes: list[tuple[str, str]] = []
        self._signals: dict[str, int] = {}

    def words(self, field: str, text: str, label: bytes = b"") -> None:
        """Each word, and each pair of neighbours. Under another label, the same word is another feature."""
        self._texts.append((field, label, text))

    def grams(self, field: str, data: bytes) -> None:
        """Each run of four bytes."""
        self._grams.append((field, data))

    def fact(self, field: str, name: str, value: str) -> None:
        """One feature that quotes the message."""
        self._wholes.append((field, f"{name}: {value}"))

    def signal(self, field: str, name: str) -> None:
        """One feature that does not."""
        bucket = FIRST_SIGNAL_BUCKET + crc32(name.encode()) % (TABLE_SIZE - FIRST_SIGNAL_BUCKET)
        SIGNAL_NAMES[bucket] = f"[{name}]"
        self._signals[f"[{name}]"] = _FIELD_KEYS[field] + bucket

    def buckets(self) -> Buckets:
        keys = self._hash()[0].astype(np.uint32)
        keys.sort()
        first = np.ones(len(keys), np.bool_)
        np.not_equal(keys[1:], keys[:-1], out=first[1:])
        keys = keys[first]
        edges = keys.searchsorted(_FIELD_EDGES)
        return Buckets(keys & (TABLE_SIZE - 1), tuple((edges[1:] - edges[:-1]).tolist()))

    def describe(self) -> list[str]:
        """The text behind each of `buckets().indices`; where several features share a bucket, the first."""
        keys, words, paired, phrases = self._hash()
        labels = [f"header {label!r}: " if label[:1] == b"[" else label and f"{label.decode('latin-1')}: " or "" for _, label, _ in self._texts]
        owners = words.owners.tolist()
        texts = [labels[owner] + words.read(at) for at, owner in enumerate(owners)]
        texts += [labels[owners[at]] + words.read(at, 2) for at in paired.nonzero()[0].tolist()]
        for _, data in self._grams:
            texts += [f'"{data[at : at + 4].decode(errors="backslashreplace")}"' for at in range(len(data) - 3)]
        texts += [text for _, text in self._wholes] + list(phrases) + list(self._signals)
        return [texts[at] for at in np.unique(keys, return_index=True)[1].tolist()]

    def _hash(self) -> tuple[Hashes, Words, np.typing.NDArray[np.bool_], dict[str, int]]:
        """The key of every feature: words, pairs, grams, wholes, then lexicon phrases. And what they were made of."""
        words = find_words([text for _, _, text in self._texts])
        salts = np.array([crc32(label, _FIELD_SALTS[field]) for field, label, _ in self._texts], np.uint64)
        fields = np.array([_FIELD_KEYS[field] for field, _, _ in self._texts], np.uint64)
        salts, fields = salts[words.owners], fields[words.owners]
        paired = words.owners[1:] == words.owners[:-1]
        pairs = pairs_of(words.hashes)
        hashes = [words.hashes + salts, (pairs + salts[1:])[paired]]
        places = [fields, fields[1:][paired]]
        for field, data in self._grams:
            hashes.append(grams_of(data) + np.uint64(_FIELD_SALTS[field] << 32))
            places.append(np.full(len(hashes[-1]), _FIELD_KEYS[field], np.uint64))
        wholes = [crc32(text.encode(errors="replace"), _FIELD_SALTS[field]) for field, text in self._wholes]
        hashes.append(np.array(wholes, np.uint64))
        places.append(np.array([_FIELD_KEYS[field] for field, _ in self._wholes], np.uint64))
        prose = [field in _READ_BY_LEXICON for field, _, _ in self._texts]
        phrases = self._lexicon.find(words, pairs, prose)
        hits = np.array([_FIELD_KEYS["lexicon"] + bucket for bucket in phrases.values()] + [*self._signals.values()], np.uint64)
        keys = buckets_of(np.concatenate(hashes)) + np.concatenate(places)
        return np.concatenate((keys, hits)), words, paired, phrases
