"""Finding recent messages, and opening one. Trouble with Redis is a StoreError."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple, Self

from spamd.config.web import History
from spamd.features import Extractor
from spamd.filter.history import BATCH, explain
from spamd.store import recent
from spamd.store.connection import Connection
from spamd.store.history import VERDICTS
from spamd.store.recent import Row

MOST_ROWS = 1000  # past this, searching is quicker than scrolling
MOST_WORDS = 8
_NOT_DELIVERED = ("rejected", "deferred", "refused")
_KINDS = (*VERDICTS, "undelivered")


class Search(NamedTuple):
    words: list[str]  # each must be in the id, the sender, a recipient, the client's address or a spam's subject
    kind: str  # a verdict, "undelivered", or "" for all
    limit: int

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        """Raises ValueError. Words may be pasted as they stand in a header or the log: `from=<a@example.org>`."""
        words = [_bare(word) for word in query.get("q", "").casefold().split()]
        kind, limit = query.get("kind", ""), query.get("limit", "50")
        if len(words) > MOST_WORDS:
            raise ValueError(f"Search for {MOST_WORDS} words at most.")
        if kind and kind not in _KINDS:
            raise ValueError(f"kind is one of {', '.join(_KINDS)}")
        if not (limit.isdecimal() and len(limit) < 9 and 1 <= int(limit) <= MOST_ROWS):
            raise ValueError(f"limit is a number from 1 to {MOST_ROWS}")
        return cls(words, kind, int(limit))

    def matches(self, row: Row) -> bool:
        if self.kind and self.kind not in (row.verdict, row.action in _NOT_DELIVERED and "undelivered"):
            return False
        text = " ".join((row.id, row.sender, row.client, row.subject or "", *row.recipients)).casefold()
        return all(word in text for word in self.words)


def _bare(word: str) -> str:
    for prefix in ("id=", "from=", "to=", "client=", "mailto:"):
        word = word.removeprefix(prefix)
    return word.strip("<>[]\"',;")


def find(connection: Connection, settings: History, search: Search) -> dict[str, Any]:
    """Newest first. Workers' batches overlap in time, so some more rows are read than are shown."""
    matching = filter(search.matches, (row for row, _ in recent.rows(connection, settings)))
    found = sorted(islice(matching, search.limit + BATCH), key=lambda row: -row.time)
    return {"messages": [_facts(row) for row in found[: search.limit]], "more": len(found) > search.limit}


def open_one(connection: Connection, settings: History, extractor: Extractor, identity: str) -> dict[str, Any] | None:
    for row, fields in recent.rows(connection, settings):
        if row.id == identity:
            evidence = recent.evidence_for(connection, row) if row.verdict == "spam" else None
            shares, clues = explain(row, fields, evidence, extractor)
            return _facts(row) | {
                "shares": list(shares.items()),
                "clues": [clue._asdict() for clue in clues],
                "has_words": evidence is not None,
            }
    return None


def _facts(row: Row) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name not in ("shares", "signals")}
