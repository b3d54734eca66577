"""The filter as the doors of one worker see it: scan a message, record what became of it, pass on a lesson."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Protocol, get_args

from spamd import logs, metrics
from spamd.bayes import lesson
from spamd.bayes.lesson import ADMIN, Outcome, Rank, Report, Vote
from spamd.config import Config
from spamd.errors import StoreError
from spamd.filter.history import Recorder
from spamd.filter.sample import HamSample
from spamd.filter.scanner import Arrival, NotLearnable, Scanner
from spamd.filter.verdict import Action, Label, Passage, Verdict
from spamd.mail.digest import digest
from spamd.mail.message import Raw
from spamd.mail.reader import read
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror

LOGGED_RECIPIENTS = 20  # a line stays short enough to be written whole beside other workers' lines
LARGEST_TO_WAIT = 128 << 10  # bytes; a larger message gains nothing by company
MOST_TOGETHER = 32

_Job = tuple[Arrival, Callable[[Verdict], None]]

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
        self._waiting: list[_Job] = []
        self._scan_seconds = metrics.STAGE_SECONDS.labels("scan")
        self._counters = {
            (label, action): metrics.MESSAGES.labels(label, action)
            for label in get_args(Label)
            for action in get_args(Action)
        }

    def reload(self, config: Config) -> None:
        self._scanner.reload(config)

    def scan(self, arrival: Arrival, then: Callable[[Verdict], None]) -> None:
        """Calls `then`, which must not raise, by the event loop's next turn.

        Small messages that end in the same turn are scanned together, so the busier a worker, the less each costs.
        """
        if len(arrival.raw) > LARGEST_TO_WAIT:
            return self._scan_all([(arrival, then)])
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._scan_waiting)
        return self._waiting.append((arrival, then))

    def _scan_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for start in range(0, len(waiting), MOST_TOGETHER):
            self._scan_all(waiting[start : start + MOST_TOGETHER])

    def _scan_all(self, jobs: Sequence[_Job]) -> None:
        started = time.perf_counter()
        verdicts = self._scanner.scan_all([arrival for arrival, _ in jobs])
        seconds = (time.perf_counter() - started) / len(jobs)
        for (_, then), verdict in zip(jobs, verdicts, strict=True):
            self._scan_seconds.observe(seconds)
            then(verdict)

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
