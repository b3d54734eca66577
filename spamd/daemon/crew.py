"""The parent's hold on its workers: it starts them, replaces one that dies or hangs, and waits for them at the end."""

import logging
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from prometheus_client import Counter, Gauge, multiprocess

from spamd.config import Config
from spamd.daemon.channel import answer
from spamd.filter.teacher import Teacher
from spamd.health import Finding

SILENCE_LIMIT = 60.0  # seconds without a heartbeat, after which a worker is taken to hang
STALLED_AFTER = 10.0  # seconds without one, after which it no longer counts as serving
RETRY_INTERVAL = 1.0  # between starts of a worker that dies before it serves
DRAIN_LIMIT = 85.0  # seconds for mail in flight at the end; the unit waits longer

WORKERS = Gauge("spamd_workers", "Relay processes that are serving.", multiprocess_mode="livemax")
RESTARTS = Counter("spamd_worker_restarts", "Relay processes that died and were replaced.")

log = logging.getLogger(__name__)


class _Member:
    def __init__(self, config: Config, listeners: dict[str, socket.socket], teacher: Teacher) -> None:
        self.orders, their_orders = multiprocessing.Pipe()
        lessons, their_lessons = multiprocessing.Pipe()
        descriptors = {door: listener.fileno() for door, listener in listeners.items()}
        with their_orders, their_lessons:
            pipes = [their_orders.fileno(), their_lessons.fileno()]
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "spamd.daemon.worker", *map(str, pipes)],
                stdin=subprocess.DEVNULL,
                pass_fds=[*pipes, *descriptors.values()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the very code that this process runs
            )
        self.has_served = False
        self.heard_at = time.monotonic()
        self.send((config, descriptors))
        threading.Thread(target=answer, args=(lessons, teacher), name="lessons", daemon=True).start()

    def send(self, order: object) -> None:
        with suppress(OSError):  # it has died, which `tend` will find
            self.orders.send(order)

    def listen(self) -> float:
        """Seconds since its last heartbeat."""
        with suppress(OSError, EOFError):
            while self.orders.poll():
                self.orders.recv_bytes()
                self.has_served, self.heard_at = True, time.monotonic()
        return time.monotonic() - self.heard_at


class Crew:
    """While no worker serves, clients wait in the listening socket's queue, which the parent keeps open."""

    def __init__(self, config: Config, listeners: dict[str, socket.socket], teacher: Teacher) -> None:
        self._config, self._listeners, self._teacher = config, listeners, teacher
        self._members: list[_Member] = []
        self._not_before = 0.0
        self.serving = 0
        self.failed_to_start = False

    def tend(self) -> None:
        serving = 0
        for member in list(self._members):
            silence = member.listen()
            if (code := member.process.poll()) is not None:
                self._bury(member, code)
            elif silence > SILENCE_LIMIT:
                log.error("worker %d hangs, and is killed", member.process.pid)
                member.process.kill()
            else:
                serving += member.has_served and silence < STALLED_AFTER
        self.serving = serving
        WORKERS.set(serving)
        try:
            while len(self._members) < self._config.smtp.workers and time.monotonic() >= self._not_before:
                self._members.append(_Member(self._config, self._listeners, self._teacher))
        except OSError as error:
            log.error("a worker could not be started: %s", error)
            self._hold_back()

    def finding(self) -> Finding:
        wanted = self._config.smtp.workers
        text = f"{self.serving} of {wanted} relay workers {'is' if self.serving == 1 else 'are'} running"
        if self.serving == wanted:
            return Finding("relay", "ok", text)
        return Finding("relay", "warning" if self.serving else "failure", text, "see the log for why they stop")

    def reload(self, config: Config) -> None:
        self._config = config
        for member in self._members:
            member.send(config)

    def stop(self) -> None:
        for listener in self._listeners.values():
            listener.close()
        for member in self._members:
            member.orders.close()
        deadline = time.monotonic() + DRAIN_LIMIT
        for member in self._members:
            try:
                member.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                member.process.kill()  # its clients got no 250, so they send again
                member.process.wait()

    def _bury(self, member: _Member, code: int) -> None:
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        log.error("worker %d ended with %s, and is replaced", member.process.pid, cause)
        self._members.remove(member)
        member.orders.close()
        multiprocess.mark_process_dead(member.process.pid)  # type: ignore[no-untyped-call]
        RESTARTS.inc()
        if not member.has_served:
            self._hold_back()

    def _hold_back(self) -> None:
        self.failed_to_start = True
        self._not_before = time.monotonic() + RETRY_INTERVAL
