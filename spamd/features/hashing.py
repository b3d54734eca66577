"""Finds and hashes the words of many texts in one pass, since each numpy call costs as much as a hundred words."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import FIRST_SIGNAL_BUCKET, LEXICON_BUCKETS
from spamd.features import alphabet
from spamd.features.alphabet import ALONE, IN_WORD

Hashes = NDArray[np.uint64]
Positions = NDArray[np.intp]

# Odd numbers, so that they have inverses modulo 2**64. All three are part of the stored format.
_BASE = 0x9E3779B97F4A7C15
_PAIR = np.uint64(0xD6E8FEB86659FD93)
_SPREAD = np.uint64(0xFF51AFD7ED558CCD)

_HALF, _LOWEST, _ROOM = map(np.uint64, (32, LEXICON_BUCKETS << 32, FIRST_SIGNAL_BUCKET - LEXICON_BUCKETS))
_ASCII_KINDS = bytes((alphabet.traits_of(np.arange(128, dtype=np.uint32)) & (IN_WORD | ALONE)).tolist()).ljust(256)


class Words(NamedTuple):
    """The words of some texts, in order."""

    text: str  # the texts, joined and in lower case
    before: Positions  # the place in `text` just before each word
    last: Positions
    hashes: Hashes
    edges: Positions  # the number of each text's first word, and then of all words

    def spelled(self) -> tuple[list[str], list[str]]:
        """Each word, and each with the next: joined by a space if anything stood between them."""
        starts, ends = (self.before + 1).tolist(), (self.last + 1).tolist()
        words = [self.text[start:end] for start, end in zip(starts, ends, strict=True)]
        pairs = [words[at] + " " * (ends[at] < starts[at + 1]) + words[at + 1] for at in range(len(words) - 1)]
        return words, pairs + words[-1:]


def find_words(texts: Sequence[str]) -> Words:
    """A word's hash is the sum of `ord(character) * _BASE ** n` over its characters, for n from 1, modulo 2**64."""
    text = f" {' '.join(texts)} ".replace("İ", "I").lower()  # the one letter that would grow in lower case
    codes: NDArray[np.unsignedinteger]
    if text.isascii():
        data = text.encode()
        codes, kinds = np.frombuffer(data, np.uint8), np.frombuffer(data.translate(_ASCII_KINDS), np.uint8)
    else:
        codes = wide = alphabet.codes_of(text)
        kinds = np.bitwise_and(alphabet.traits_of(wide).astype(np.uint8), IN_WORD | ALONE)
    used, joined = kinds != 0, (kinds[1:] & kinds[:-1] & IN_WORD).view(np.bool_)
    before, last = (used[1:] > joined).nonzero()[0], (used[:-1] > joined).nonzero()[0]
    powers, inverses = _powers(len(text).bit_length())
    sums = (codes * powers[: len(text)]).cumsum()
    hashes = sums[last]
    hashes -= sums[before]
    hashes *= inverses[before]
    edges = before.searchsorted([0, *accumulate([len(each) + 1 for each in texts])])
    return Words(text, before, last, hashes, edges)


def with_pairs(hashes: Hashes) -> Hashes:
    """Two rows: the hash of each word, and of it with the next. The last word's pair means nothing."""
    both = np.empty((2, len(hashes)), np.uint64)
    both[0] = hashes
    np.multiply(hashes, _PAIR, out=both[1])
    both[1, :-1] += hashes[1:]
    return both


def grams_of(data: bytes, size: int) -> Hashes:
    """Every run of `size` bytes, at most 8, as a little-endian number."""
    eights: Hashes = np.ndarray(max(len(data) - size + 1, 0), "<u8", data + bytes(8), strides=(1,))
    return eights & np.uint64((1 << 8 * size) - 1)


def buckets_of(hashes: Hashes, salts: Hashes) -> NDArray[np.uint32]:
    """Spreads hashes over the table, between the buckets that are kept for the lexicon and for signals.

    Only the upper half of a salt counts.
    """
    mixed = hashes * _SPREAD
    mixed ^= salts
    mixed >>= _HALF
    mixed *= _ROOM
    mixed += _LOWEST
    mixed >>= _HALF
    return mixed.astype(np.uint32)


@cache
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    """The first 2**bits powers of the base, and of its inverse."""
    inverse = pow(_BASE, -1, 1 << 64)
    powers, inverses = (np.full(1 << bits, factor, np.uint64) for factor in (_BASE, inverse))
    powers[0] = inverses[0] = 1
    return powers.cumprod(), inverses.cumprod()
