"""The relay's own sample of good mail, which keeps the model fair where users report spam and never confirm ham."""

import time
from collections import deque

from spamd.bayes.ledger import wants_as_sample
from spamd.bayes.lesson import ADMIN, Rank, Report, Vote
from spamd.config import Config
from spamd.filter.verdict import Passage
from spamd.mail.digest import digest
from spamd.mail.message import Raw

LARGEST_BATCH = 2000  # bounds a worker's memory, whatever the settings


class HamSample:
    """One worker's share. The event loop offers messages, and a background thread takes the batches."""

    def __init__(self, config: Config) -> None:
        self._interval = config.learning.ham_sample_interval
        self._quota = config.learning.ham_sample_per_hour * self._interval / 3600 / config.smtp.workers
        self._allowance = min(self._quota, LARGEST_BATCH)
        self._due = time.monotonic() + self._interval
        self._reports: deque[Report] = deque()

    def offer(self, passage: Passage, raw: Raw) -> None:
        verdict = passage.verdict
        if self._allowance < 1 or verdict.label != "ham" or verdict.rule or verdict.buckets is None:
            return  # "not ready" is a rule too
        if passage.action in ("delivered", "answered") and wants_as_sample(verdict.log_odds):
            self._allowance -= 1
            self._reports.append(Report(digest(raw), verdict.buckets, Vote(ADMIN, "ham", Rank.SAMPLE, time.time())))

    def take_if_due(self) -> list[Report]:
        if time.monotonic() < self._due:
            return []
        self._due = time.monotonic() + self._interval
        self._allowance = min(self._allowance % 1 + self._quota, LARGEST_BATCH)  # only a part of one is carried over
        return [self._reports.popleft() for _ in range(len(self._reports))]
