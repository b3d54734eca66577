"""Learning and forgetting. A call is durable when it returns; after a StoreError it may simply be made again."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from spamd import logs, metrics
from spamd.bayes.ledger import Ledger
from spamd.bayes.lesson import ADMIN, LABELS, Outcome, Rank, Report, Vote
from spamd.config import Config
from spamd.errors import StoreError
from spamd.filter.scanner import Scanner
from spamd.mail.message import Raw
from spamd.store.connection import Connection
from spamd.store.history import CORRECTIONS, Correction, count_correction
from spamd.store.ledger import StoredLedger
from spamd.store.model import Summary

_CHANGES = ("learned", "corrected")
_SOURCES = ("sample", "kept", "move", "admin")

for _label in LABELS:  # a counter that starts at zero shows its first increase
    for _source in _SOURCES:
        metrics.LESSONS.labels(_label, _source)
for _kind in CORRECTIONS:
    metrics.CORRECTIONS.labels(_kind)


class Teacher:
    """Safe to share between threads."""

    def __init__(self, config: Config, connection: Connection, scanner: Scanner) -> None:
        self.scanner = scanner
        self._connection = connection
        self._ledger = StoredLedger(connection, config.learning.ledger_size)
        self._lock = threading.Lock()
        self._has_taught = False

    def report(self, raw: Raw, vote: Vote) -> Report:
        return self.scanner.report(raw, vote)

    def learn(self, reports: Iterable[Report], stamps: Sequence[str] = ()) -> list[Outcome]:
        """`reports` may be gone through more than once. `stamps` are our verdicts on those messages, where known."""

        def work(head: Summary, ledger: Ledger) -> tuple[list[tuple[Vote, Outcome]], dict[str, Any] | None]:
            seen = self.scanner.mirror.snapshot
            if not head.id and (self._has_taught or (seen and seen.summary.id)):
                # One lesson would make a new model, and every worker would drop its good mirror to follow it.
                raise StoreError(
                    "Redis has lost the model, so nothing is learned; run `spamd restore` or `spamd train`"
                )
            votes: list[Vote] = []

            def noting_votes() -> Iterator[Report]:
                for report in reports:
                    votes.append(report.vote)
                    yield report

            outcomes = ledger.learn_many(noting_votes())
            results = list(zip(votes, outcomes, strict=True))
            changes = (vote for vote, outcome in reversed(results) if outcome in _CHANGES)
            last = next((vote for vote in changes if vote.rank != Rank.SAMPLE), None)  # people look for their own
            return results, last and _describe(last) | {"time": last.time}

        with self._lock:
            results = self._ledger.change(work)
            self._has_taught |= bool(results)
        self._announce(results, stamps)
        return [outcome for _, outcome in results]

    def forget(self, digests: Collection[bytes]) -> int:
        """How many of these had a lesson."""
        return self._forget(lambda ledger: ledger.forget(digests))

    def forget_account(self, name: str) -> int:
        return self._forget(lambda ledger: ledger.forget_account(name))

    def _forget(self, work: Callable[[Ledger], int]) -> int:
        with self._lock:
            count = self._ledger.change(lambda _, ledger: (work(ledger), None))
        logs.event("forgot", {"lessons": count})
        return count

    def _announce(self, results: list[tuple[Vote, Outcome]], stamps: Sequence[str]) -> None:
        sampled = 0
        for number, (vote, outcome) in enumerate(results):
            if vote.rank == Rank.SAMPLE:
                sampled += outcome in _CHANGES
            elif outcome != "known":
                logs.event("lesson", _describe(vote) | {"outcome": outcome})
            if outcome in _CHANGES:
                metrics.LESSONS.labels(vote.label, _source_of(vote)).inc()
                if kind := _correction(vote, stamps[number] if stamps else ""):
                    metrics.CORRECTIONS.labels(kind).inc()
                    with suppress(StoreError):  # the lesson itself is safe
                        count_correction(self._connection, kind)
        if sampled:
            logs.event("lessons", {"label": "ham", "source": "sample", "count": sampled})


def _source_of(vote: Vote) -> str:
    if vote.rank == Rank.PERSON:
        return "admin" if vote.account == ADMIN else "move"
    return vote.rank.name.lower()


def _describe(vote: Vote) -> dict[str, Any]:
    return {"label": vote.label, "source": _source_of(vote), "account": vote.account}


def _correction(vote: Vote, stamp: str) -> Correction | None:
    if vote.rank != Rank.PERSON or not stamp or (stamp == "spam") == (vote.label == "spam"):
        return None
    return "missed_spam" if vote.label == "spam" else "rescued_ham"
