"""Keeps an eye on Redis, the model, IMAP and the next hop, for the dashboard, `/readyz`, the metrics and the log."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from prometheus_client import Gauge

from spamd import __version__
from spamd.config import Config
from spamd.errors import StoreError
from spamd.health import Finding, Part
from spamd.smtp import probe
from spamd.store import checks, imap_state
from spamd.store.connection import Connection
from spamd.store.embedded import EmbeddedServer
from spamd.store.mirror import Mirror

STORE_INTERVAL = 1.0  # seconds
NEXT_HOP_INTERVAL = 10.0  # each look is a connection, and a line in the next hop's log


def _gauge(name: str, text: str, *labels: str) -> Gauge:
    return Gauge(f"spamd_{name}", text, labels, multiprocess_mode="livemax")


log = logging.getLogger(__name__)


class Monitor:
    """Each check has its own thread, so that one that hangs delays no other."""

    def __init__(self, config: Config, connection: Connection, mirror: Mirror, server: EmbeddedServer | None) -> None:
        self.config = config
        self._connection, self._mirror, self._server = connection, mirror, server
        self._found: dict[str, list[Finding]] = {"relay": [], "next hop": [], "store": [], "configuration": []}
        self._done, self._lock = threading.Event(), threading.Lock()
        self._healthy = _gauge("part_healthy", "1 unless this part has a failure.", "part")
        self._redis_state = _gauge("redis_state", "1 for the state that Redis is in.", "state")
        self._ready = _gauge("model_ready", "1 once the model may mark spam.")
        self._lessons = _gauge("model_lessons", "Rows of the ledger.", "label")
        self._size = _gauge("model_size_bytes", "What the model takes in Redis, roughly.")
        _gauge("build_info", "The version that is running.", "version").labels(__version__).set(1)

    def findings(self) -> list[Finding]:
        return [finding for group in self._found.values() for finding in group]

    def note(self, group: str, findings: list[Finding]) -> None:
        """Replaces what is known of one group, and logs what changed."""
        with self._lock:
            before, self._found[group] = self._found[group], findings
            if findings == before:
                return
            levels = {(finding.part, finding.level) for finding in before}
            for found in findings:
                if found.level == "failure" or (found.level == "warning" and found.part != "model"):
                    if found not in before:
                        log.log(logging.ERROR if found.level == "failure" else logging.WARNING, "%s", found)
                elif before and (found.part, found.level) not in levels:
                    log.info("%s", found)
            failing = {finding.part for finding in self.findings() if finding.level == "failure"}
            for part in get_args(Part):
                self._healthy.labels(part.replace(" ", "_")).set(part not in failing)

    def start(self) -> None:
        """Returns once each check has been made."""
        plan = {"store": (self._check_store, STORE_INTERVAL), "next hop": (self._check_next_hop, NEXT_HOP_INTERVAL)}
        checked = threading.Semaphore(0)
        for group, (check, interval) in plan.items():
            thread = threading.Thread(target=self._repeat, args=(group, check, interval, checked), daemon=True)
            thread.start()
        for _ in plan:
            checked.acquire()

    def stop(self) -> None:
        with self._lock:  # not in the middle of reviving Redis
            self._done.set()

    def _repeat(
        self, group: str, check: Callable[[], list[Finding]], interval: float, checked: threading.Semaphore
    ) -> None:
        while not self._done.is_set():
            try:
                self.note(group, check())
            except Exception:
                log.exception("the check of the %s failed", group)
            checked.release()
            troubled = any(finding.level == "failure" for finding in self._found[group])
            self._done.wait(min(interval, 2.0) if troubled else interval)  # recovery should show at once

    def _check_next_hop(self) -> list[Finding]:
        return probe.check(self.config)

    def _check_store(self) -> list[Finding]:
        state: checks.State
        try:
            with self._lock:
                if self._server and not self._done.is_set() and self._server.revive():
                    log.warning("the embedded Redis had stopped, and was started again")
            state, finding = checks.state_of(self._connection, self._mirror)
        except StoreError as error:
            state, finding = "unreachable", Finding.of_error("redis", error)
        for each in get_args(checks.State):
            self._redis_state.labels(each).set(each == state)
        found = [finding]
        if model := self._mirror.snapshot:
            found.append(model.summary.finding())
            self._ready.set(model.ready)
            self._size.set(model.summary.size)
            for label, count in model.summary.lessons.items():
                self._lessons.labels(label).set(count)
        else:
            found.append(Finding("model", "failure", "mail passes unscanned, with no model", "bring Redis back"))
        if self.config.imap and state != "unreachable":
            with suppress(StoreError):
                found += imap_state.findings(imap_state.accounts(self._connection))
        return found
