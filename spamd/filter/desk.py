"""The filter as the doors of one worker see it: scan a message, record what became of it, pass on a lesson."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Protocol, get_args

from spamd import logs, metrics
from spamd.bayes import lesson
from spamd.bayes.lesson import ADMIN, Outcome, Rank, Report, Vote
from spamd.config import Config
from spamd.errors import StoreError
from spamd.filter.history import Recorder
from spamd.filter.sample import HamSample
from spamd.filter.scanner import NO_ENVELOPE, Explanation, NotLearnable, Scanner
from spamd.filter.verdict import Action, Envelope, Label, Passage, Verdict
from spamd.mail.digest import digest
from spamd.mail.message import Raw
from spamd.mail.reader import read
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror

LOGGED_RECIPIENTS = 20  # a line stays short enough to be written whole beside other workers' lines

log = logging.getLogger(__name__)


class Learns(Protocol):
    """The Teacher, or the line to the process that has it."""

    def learn(self, reports: Sequence[Report], stamps: Sequence[str] = ()) -> list[Outcome]: ...
    def forget(self, digests: Collection[bytes]) -> int: ...


class Desk:
    def __init__(self, config: Config, connection: Connection, teacher: Learns) -> None:
        self.mirror = Mirror(connection)
        self._teacher = teacher
        self._scanner = Scanner(config, self.mirror)
        self.recorder = Recorder(config, connection, self._scanner)
        self._sample = HamSample(config)
        self._scan_seconds = metrics.STAGE_SECONDS.labels("scan")
        self._counters = {
            (label, action): metrics.MESSAGES.labels(label, action)
            for label in get_args(Label)
            for action in get_args(Action)
        }

    def reload(self, config: Config) -> None:
        self._scanner.reload(config)

    def scan(self, raw: Raw, envelope: Envelope = NO_ENVELOPE, received: bytes = b"") -> Verdict:
        started = time.perf_counter()
        verdict = self._scanner.scan(raw, envelope, received)
        self._scan_seconds.observe(time.perf_counter() - started)
        return verdict

    def explain(self, verdict: Verdict) -> Explanation:
        return self._scanner.explain(verdict)

    def record(self, passage: Passage, raw: Raw) -> None:
        """Once for each message, when its fate is known. Never raises."""
        try:
            verdict, envelope = passage.verdict, passage.envelope
            self._counters[verdict.label, passage.action].inc()
            if verdict.label != "unscanned":
                metrics.SCORE.observe(verdict.score)
            more = len(envelope.recipients) - LOGGED_RECIPIENTS
            fields = {
                "id": passage.id,
                "client": envelope.client,
                "from": f"<{envelope.sender}>",
                "to": f"<{'>,<'.join(envelope.recipients[:LOGGED_RECIPIENTS])}>{f',+{more}' if more > 0 else ''}",
                "size": passage.size,
                "verdict": verdict.label,
                "score": verdict.score,
                "action": passage.action,
                "reply": passage.reply,
                "ms": round(passage.seconds * 1000, 1),
            }
            logs.event("message", fields | {"rule": verdict.rule} if verdict.rule else fields)
            self.recorder.add(passage)
            self._sample.offer(passage, raw)
        except Exception:
            log.exception("message %s could not be recorded", passage.id)

    async def tell(self, raw: Raw, label: lesson.Label | None) -> bool:
        """Learns the message, or forgets it on None, and says whether that changed anything. Raises StoreError."""
        if label is None:
            return await asyncio.to_thread(self._teacher.forget, [digest(raw)]) > 0
        try:
            report = self._scanner.report(raw, Vote(ADMIN, label, Rank.PERSON, time.time()))
        except NotLearnable:
            return False
        (outcome,) = await asyncio.to_thread(self._teacher.learn, [report], [read(raw).stamp])
        return outcome in ("learned", "corrected")

    def send_sample(self) -> None:
        """Blocks, so it is for a background thread."""
        if reports := self._sample.take_if_due():
            with suppress(StoreError):  # there will be other samples, and the parent reports Redis's state
                self._teacher.learn(reports)
