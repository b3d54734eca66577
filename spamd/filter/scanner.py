"""From a message's bytes to its verdict, the reasons for it, or a report to learn from."""

import logging
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.adaptive import contributions, to_score
from spamd.bayes.lesson import Report, Vote
from spamd.buckets import Buckets
from spamd.config import Config
from spamd.errors import SpamdError
from spamd.features import FIELDS, Extractor
from spamd.filter.policy import Rules
from spamd.filter.verdict import Envelope, Verdict
from spamd.mail.digest import digest
from spamd.mail.message import Message, Raw
from spamd.mail.reader import read
from spamd.store.mirror import Mirror

MOST_CLUES = 15  # as many as a person will read
NO_ENVELOPE = Envelope()

log = logging.getLogger(__name__)


class NotLearnable(SpamdError):
    """This message teaches nothing, now or later."""


class Arrival(NamedTuple):
    raw: Raw
    envelope: Envelope = NO_ENVELOPE
    received: bytes = b""  # read as if it stood on top


class Clue(NamedTuple):
    field: str
    text: str
    score: float


class Explanation(NamedTuple):
    shares: dict[str, float]  # by field, and "policy" for what a rule added; they add up to the verdict's score
    clues: list[Clue]  # strongest first


class Scanner:
    def __init__(self, config: Config, mirror: Mirror) -> None:
        self.mirror = mirror
        self.reload(config)

    def reload(self, config: Config) -> None:
        """Raises UsageError, and changes nothing, if a file that the configuration names is wrong."""
        self.extractor = Extractor(config.features)
        self.policy = config.policy
        self._rules = Rules(config)

    def scan(self, raw: Raw, envelope: Envelope = NO_ENVELOPE, received: bytes = b"") -> Verdict:
        """Never raises: a message that can't be scored is `unscanned`."""
        return self.scan_all([Arrival(raw, envelope, received)])[0]

    def scan_all(self, arrivals: Sequence[Arrival]) -> list[Verdict]:
        """As `scan` of each. One stage is done for all before the next, which keeps it in the processor's caches."""
        try:
            messages = [read(raw, received, self.policy.subject_tag) for raw, _, received in arrivals]
            buckets = self.extractor.buckets_of_all(messages)
            return list(map(self.judge, messages, buckets, [arrival.envelope for arrival in arrivals]))
        except Exception:
            if len(arrivals) > 1:
                return [self.scan(*arrival) for arrival in arrivals]
            log.exception("a message could not be scored, and passes as unscanned")
            return [self._rules.unscanned]

    def judge(self, message: Message, buckets: Buckets, envelope: Envelope = NO_ENVELOPE) -> Verdict:
        if (model := self.mirror.snapshot) is None:
            return self._rules.verdict(message, buckets, envelope, None, False)
        return self._rules.verdict(message, buckets, envelope, contributions(model.counts, buckets), model.ready)

    def report(self, raw: Raw, vote: Vote) -> Report:
        """Raises NotLearnable."""
        try:
            message = read(raw, own_tag=self.policy.subject_tag)
            report = Report(digest(raw), self.extractor.buckets(message), vote)
        except Exception as error:
            raise NotLearnable(f"it could not be read ({error!r})") from error
        if "gtube" in message.signals:
            raise NotLearnable("it holds the GTUBE test string, which is never learned")
        return report

    def explain(self, verdict: Verdict) -> Explanation:
        """Costs several scans; `shares` alone is cheap."""
        if verdict.contributions is None or verdict.message is None or verdict.buckets is None:
            return Explanation(shares(verdict), [])
        scores, fields = verdict.contributions * to_score(1.0), _fields_of(verdict.buckets)
        texts = self.extractor.describe(verdict.message)
        strongest = np.argsort(-np.abs(scores), kind="stable")[:MOST_CLUES].tolist()
        clues = [Clue(FIELDS[fields[at]], texts[at], round(float(scores[at]), 3)) for at in strongest if scores[at]]
        return Explanation(shares(verdict), clues)


def _fields_of(buckets: Buckets) -> NDArray[np.intp]:
    return np.arange(len(FIELDS)).repeat(buckets.sizes)


def shares(verdict: Verdict) -> dict[str, float]:
    """Each field's part of the score."""
    by_field = {}
    if verdict.contributions is not None and verdict.buckets is not None:
        sums = np.bincount(_fields_of(verdict.buckets), verdict.contributions, len(FIELDS)) * to_score(1.0)
        by_field = dict(compress(zip(FIELDS, sums.tolist(), strict=True), verdict.buckets.sizes))
    return shares_of(by_field, verdict.score, verdict.rule)


def shares_of(by_field: dict[str, float], score: float, rule: str) -> dict[str, float]:
    """The shares, largest first, rounded so that they add up to the score that was shown."""
    rounded = {name: round(share, 2) + 0.0 for name, share in sorted(by_field.items(), key=lambda pair: -abs(pair[1]))}
    if rest := round(score - sum(rounded.values()), 2):
        taker = "policy" if not rounded or (rule and abs(rest) > 0.1) else next(iter(rounded))
        rounded[taker] = round(rounded.get(taker, 0.0) + rest, 2)
    return rounded
