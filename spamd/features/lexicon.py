"""Phrases that are known to be spammy before anything is learned: the shipped ones, and the admin's."""

from bisect import bisect
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import LEXICON_BUCKETS
from spamd.config.values import read_text
from spamd.errors import UsageError
from spamd.features.folding import fold
from spamd.features.hashing import Hashes, find_words, with_pairs
from spamd.features.negation import mark_negation

SHIPPED = Path(__file__).with_name("lexicon.txt")
_SIEVE_BITS = 16  # a few thousand phrases leave it nearly empty


class Lexicon:
    """A file that can't be read, or a line without a word, is a UsageError."""

    def __init__(self, *files: Path, negation: bool = False) -> None:
        lines = [
            (file, number, line)
            for file in files
            for number, line in enumerate(map(str.strip, read_text(file).splitlines()), start=1)
            if line and not line.startswith("#")
        ]
        folded = fold("\n".join(line for _, _, line in lines)).text.split("\n")
        words = find_words([*map(mark_negation, folded)] if negation else folded)
        (hashes, pairs), edges = with_pairs(words.hashes).tolist(), words.edges.tolist()
        # By the hash of a phrase's only word, or of its first pair: the hashes of all its words, and its text.
        self._by_opening: dict[int, list[tuple[list[int], str]]] = {}
        for (file, number, line), text, start, end in zip(lines, folded, edges, edges[1:], strict=False):
            if start == end:
                raise UsageError(f"{file}:{number}: {line!r} holds no word; remove it, or start it with #")
            opening = hashes[start] if end - start == 1 else pairs[start]
            self._by_opening.setdefault(opening, []).append((hashes[start:end], " ".join(text.lower().split())))
        self._sieve = np.zeros(1 << _SIEVE_BITS, np.bool_)
        self._sieve[_mesh(np.array(list(self._by_opening), np.uint64))] = True

    def find(self, both: Hashes, spans: list[list[int]]) -> list[dict[str, int]]:
        """For each span of words, its phrases with their buckets. `both` is from `with_pairs`.

        A span is the edges of its texts, in order, and no phrase reaches over one.
        """
        found: list[dict[str, int]] = [{} for _ in spans]
        firsts, count = [edges[0] for edges in spans], spans[-1][-1] if spans else 0
        for place in self._sieve.take(_mesh(both[:, :count])).ravel().nonzero()[0].tolist():
            row, start = divmod(place, count)
            for hashes, text in self._by_opening.get(both.item(row, start), ()):
                end, edges = start + len(hashes), spans[span := bisect(firsts, start) - 1]
                if start < edges[-1] and end <= edges[bisect(edges, start)] and both[0, start:end].tolist() == hashes:
                    found[span][text] = (sum(hashes) >> 32) % LEXICON_BUCKETS
        return found


def _mesh(hashes: Hashes) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)
