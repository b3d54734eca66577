"""Records each message for the dashboard, at a small part of what scanning it cost, and explains it when asked."""

import math
import threading
import time
from collections.abc import Sequence
from itertools import chain

import numpy as np

from spamd.bayes.adaptive import to_score
from spamd.buckets import FIRST_SIGNAL_BUCKET
from spamd.config import Config
from spamd.features import FIELDS, Extractor
from spamd.filter.scanner import MOST_CLUES, Clue, Explanation, Scanner, shares_of
from spamd.filter.verdict import Passage, Verdict
from spamd.store import history
from spamd.store.connection import Connection
from spamd.store.recent import Evidence, RecentWriter, Row

BATCH = 32  # messages condensed at once: numpy's cost is by the call, and the event loop is held for half a millisecond
MOST_RECIPIENTS = 100  # Postfix hands over 50 at a time
LONGEST_TEXT = 200  # of a subject or a reply
WEAKEST_SIGNAL = 0.05  # in points; less does not show in a score

Signals = list[tuple[int, str, float]]


class Recorder:
    """The event loop adds, and a background thread flushes."""

    def __init__(self, config: Config, connection: Connection, scanner: Scanner) -> None:
        self._scanner, self._keeps_rows = scanner, config.history.enabled
        self._lock = threading.Lock()  # never held while Redis is asked
        self._passages: list[tuple[Passage, float]] = []
        self._tally = np.zeros(history.TALLY_LENGTH, np.int64)
        self._tallies = history.TallyWriter(connection)
        self._recent = RecentWriter(connection, config.history, FIELDS)

    def add(self, passage: Passage) -> None:
        with self._lock:
            self._passages.append((passage, time.time()))
            if len(self._passages) >= BATCH:
                self._condense()

    def flush(self) -> None:
        """Raises StoreError, and then keeps what it has, within bounds, for the next time."""
        with self._lock:
            if self._passages:
                self._condense()
            tally, self._tally = self._tally, np.zeros_like(self._tally)
        now = time.time()
        if tally.any():
            self._tallies.add(tally, now)
        self._recent.write(now)  # first, since it also bounds what waits
        self._tallies.write(now)

    def _condense(self) -> None:
        batch, self._passages = self._passages, []
        columns = zip(*[(p.verdict.label, p.action, p.verdict.score, p.seconds) for p, _ in batch], strict=True)
        self._tally += history.tally_of(*columns)
        if not self._keeps_rows:
            return
        reasons = _wordless_reasons([passage.verdict for passage, _ in batch], self._scanner.extractor)
        rows = [_row(passage, moment, *reason) for (passage, moment), reason in zip(batch, reasons, strict=True)]
        self._recent.add_rows(rows)
        for passage, moment in batch:
            if passage.verdict.label == "spam" and (evidence := _evidence(passage)):
                self._recent.add_evidence(evidence, moment)


def _row(passage: Passage, moment: float, shares: bytes, signals: Signals) -> Row:
    verdict, (client, sender, recipients) = passage.verdict, passage.envelope[:3]
    subject = verdict.message.subject[:LONGEST_TEXT] if verdict.label == "spam" and verdict.message else None
    return Row(
        passage.id, moment, passage.door, client, sender, recipients[:MOST_RECIPIENTS], len(recipients),
        verdict.label, verdict.score, verdict.required, verdict.rule,
        passage.action, passage.reply[:LONGEST_TEXT], passage.size, passage.seconds, subject, shares, signals,
    )  # fmt: skip


def _wordless_reasons(verdicts: Sequence[Verdict], extractor: Extractor) -> list[tuple[bytes, Signals]]:
    """For each verdict, its fields' shares and its named signals: what may be kept of any mail."""
    reasons: list[tuple[bytes, Signals]] = [(b"", [])] * len(verdicts)
    scored = [
        (at, v.buckets, v.contributions) for at, v in enumerate(verdicts) if v.buckets and v.contributions is not None
    ]
    if not scored:
        return reasons
    places, buckets, contributions = zip(*scored, strict=True)
    sizes = np.fromiter(chain.from_iterable([each.sizes for each in buckets]), np.intp)
    ends, parts = sizes.cumsum(), np.concatenate([*contributions, np.zeros(1, contributions[0].dtype)])
    sums = np.where(sizes, np.add.reduceat(parts, ends - sizes) * to_score(1.0), math.nan)
    for at, shares in zip(places, sums.astype("<f4").reshape(-1, len(FIELDS)), strict=True):
        reasons[at] = shares.tobytes(), []

    indices = np.concatenate([each.indices for each in buckets])
    named = (indices >= FIRST_SIGNAL_BUCKET).nonzero()[0]
    named = named[np.abs(parts[named]) * to_score(1.0) >= WEAKEST_SIGNAL]
    owners, fields = np.divmod(ends.searchsorted(named, "right"), len(FIELDS))
    names, scores = extractor.signal_names, parts[named] * to_score(1.0)
    for owner, field, bucket, score in zip(
        *(a.tolist() for a in (owners, fields, indices[named], scores)), strict=True
    ):
        if bucket in names:
            reasons[places[owner]][1].append((field, names[bucket], score))
    return reasons


def _evidence(passage: Passage) -> Evidence | None:
    verdict = passage.verdict
    if verdict.contributions is None or verdict.buckets is None or verdict.message is None:
        return None
    parts, (indices, sizes) = verdict.contributions, verdict.buckets[:2]
    at = np.abs(parts).argpartition(-MOST_CLUES)[-MOST_CLUES:] if len(parts) > MOST_CLUES else np.arange(len(parts))
    return Evidence(passage.id, sizes, at.tolist(), indices[at].tolist(), parts[at].tolist(), verdict.message)


def explain(row: Row, fields: Sequence[str], evidence: Evidence | None, extractor: Extractor) -> Explanation:
    """As the model saw the message when it came. Without evidence, the clues are the wordless ones."""
    shares = zip(fields, np.frombuffer(row.shares, "<f4").tolist(), strict=False)
    by_field = {field: share for field, share in shares if not math.isnan(share)}
    clues = [Clue(fields[field], name, score) for field, name, score in row.signals]
    if evidence:  # a bucket is looked up, since settings that have changed may have moved it or taken it away
        buckets = extractor.buckets(evidence.message)
        features = zip(np.repeat(FIELDS, buckets.sizes).tolist(), buckets.indices.tolist(), strict=True)
        texts = dict(zip(features, extractor.describe(evidence.message), strict=True))
        kept = zip(np.repeat(fields, evidence.sizes)[list(evidence.places)].tolist(), evidence.buckets, strict=True)
        clues = [
            Clue(feature[0], texts[feature], to_score(part))
            for feature, part in zip(kept, evidence.contributions, strict=True)
            if part and feature in texts
        ]
    clues.sort(key=lambda clue: -abs(clue.score))
    rounded = [clue._replace(score=round(clue.score, 3)) for clue in clues[:MOST_CLUES]]
    return Explanation(shares_of(by_field, row.score, row.rule), rounded)
