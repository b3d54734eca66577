"""Phrases that are known to be spammy before anything is learned: the shipped ones, and the admin's."""

from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np

from spamd.buckets import LEXICON_BUCKETS
from spamd.config.values import read_text
from spamd.errors import UsageError
from spamd.features.folding import fold
from spamd.features.hashing import Hashes, Words, find_words, pairs_of

SHIPPED = Path(__file__).with_name("lexicon.txt")
_SIEVE_BITS = 16  # a few thousand phrases leave it nearly empty


class Lexicon:
    """A file that can't be read, or a line without a word, is a UsageError."""

    def __init__(self, *files: Path) -> None:
        lines = [
            (file, number, line)
            for file in files
            for number, line in enumerate(map(str.strip, read_text(file).splitlines()), start=1)
            if line and not line.startswith("#")
        ]
        folded = fold("\n".join(line for _, _, line in lines)).text.split("\n")
        words = find_words(folded)
        hashes, pairs = words.hashes.tolist(), pairs_of(words.hashes).tolist()
        edges = words.owners.searchsorted(np.arange(len(lines) + 1)).tolist()
        # By the hash of a phrase's only word, or of its first pair: the hashes of all its words, and its text.
        self._by_opening: dict[int, list[tuple[list[int], str]]] = {}
        for (file, number, line), text, start, end in zip(lines, folded, edges, edges[1:], strict=False):
            if start == end:
                raise UsageError(f"{file}:{number}: {line!r} holds no word; remove it, or start it with #")
            opening = hashes[start] if end - start == 1 else pairs[start]
            self._by_opening.setdefault(opening, []).append((hashes[start:end], " ".join(text.lower().split())))
        self._sieve = np.zeros(1 << _SIEVE_BITS, np.bool_)
        self._sieve[_mesh(np.array(list(self._by_opening), np.uint64))] = True

    def find(self, words: Words, pairs: Hashes, searched: Sequence[bool]) -> dict[str, int]:
        """The phrases in those texts that are to be `searched`, each with its bucket."""
        found = {}
        openings = np.concatenate((words.hashes, pairs))
        places = self._sieve.take(_mesh(openings)).nonzero()[0]
        for place, opening in zip(places.tolist(), openings[places].tolist(), strict=True):
            for hashes, text in self._by_opening.get(opening, ()):
                start = place % len(words.hashes)
                end, owner = start + len(hashes), words.owners[start]
                if searched[owner] and words.hashes[start:end].tolist() == hashes and words.owners[end - 1] == owner:
                    found[text] = crc32(repr(hashes).encode()) % LEXICON_BUCKETS
        return found


def _mesh(hashes: Hashes) -> np.typing.NDArray[np.int64]:
    return (hashes >> (64 - _SIEVE_BITS)).view(np.int64)
