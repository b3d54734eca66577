"""The parent process: the embedded Redis, the Teacher, IMAP and the dashboard, and the supervision of the workers."""

import dataclasses
import logging
import queue
import signal
import socket
import time
from contextlib import ExitStack, suppress
from typing import Any

from spamd import __version__, logs
from spamd.config import Config
from spamd.config.load import Sources
from spamd.daemon.crew import Crew
from spamd.daemon.monitor import Monitor
from spamd.daemon.notify import Notifier
from spamd.daemon.start import address_of, load_for_serving
from spamd.errors import SpamdError, StoreError
from spamd.filter.scanner import Scanner
from spamd.filter.teacher import Teacher
from spamd.health import Finding
from spamd.smtp import probe
from spamd.store.connection import Connection
from spamd.store.embedded import EmbeddedServer
from spamd.store.mirror import Mirror
from spamd.store.program import find_program
from spamd.web.server import WebServer

TICK = 0.25  # seconds between looks at the workers
NEED_RESTART = (
    *("state_dir", "redis", "learning", "web", "history", "imap"),
    *("smtp.listen", "smtp.workers", "spamc.listen"),
)

log = logging.getLogger(__name__)


class Parent:
    def __init__(self, sources: Sources, config: Config, sockets: dict[str, socket.socket]) -> None:
        probe.validate(config)
        self._sources, self._config, self._sockets = sources, config, sockets
        self._notifier = Notifier()
        self._server = None if config.redis.url else EmbeddedServer(config.state_dir)
        self._connection = Connection.to(config)
        self._scanner = Scanner(config, Mirror(self._connection))
        self._teacher = Teacher(config, self._connection, self._scanner)
        self._crew = Crew(config, {door: sockets[door] for door in sockets.keys() - {"web"}}, self._teacher)
        self._monitor = Monitor(config, self._connection, self._scanner.mirror, self._server)
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._signals.put(number))
        with ExitStack() as parts:  # stopped last to first, so that the workers' last mail finds everything running
            self._start(parts)
            self._greet()
            while (received := self._next_signal()) not in (signal.SIGTERM, signal.SIGINT):
                if received == signal.SIGHUP:
                    self._reload()
                self._crew.tend()
                self._monitor.note("relay", [self._crew.finding()])
                self._notifier.alive()
            self._notifier.stopping()
            log.info("stopping, once the mail in flight is done")

    def _start(self, parts: ExitStack) -> None:
        config = self._config
        if self._server:
            find_program()
            parts.callback(self._server.leave)
            with suppress(StoreError):  # mail must flow all the same; the monitor says why, and keeps trying
                self._server.ensure_running()
        web = WebServer(config, self._connection, self._monitor.findings, self._scanner)
        web.start(self._sockets["web"])
        parts.callback(web.stop)
        parts.callback(self._monitor.stop)
        if config.imap:
            from spamd.imap.learner import Learner

            learner = Learner(config, self._connection, self._teacher)
            learner.start()
            parts.callback(learner.stop)
        parts.callback(self._crew.stop)
        self._crew.tend()
        self._monitor.start()
        while self._crew.serving < config.smtp.workers:
            if self._crew.failed_to_start:
                raise SpamdError("a relay worker did not start; the line above says why")
            time.sleep(0.01)
            self._crew.tend()
        self._monitor.note("relay", [self._crew.finding()])

    def _next_signal(self) -> int | None:
        with suppress(queue.Empty):
            return self._signals.get(timeout=TICK)
        return None

    def _greet(self) -> None:
        config, smtp = self._config, address_of(self._sockets["smtp"])
        lines = [f"spamd {__version__} is listening on {smtp} (SMTP, {config.smtp.position})"]
        if config.smtp.next_hop:
            lines.append(f"mail goes to {config.smtp.next_hop}")
        else:
            lines.append(
                f"no next hop is set, so mail goes to the Maildir {config.state_dir}/Maildir, spam to its .Junk"
            )
        if "spamc" in self._sockets:
            lines.append(f"spamc clients connect to {address_of(self._sockets['spamc'])}")
        lines += [str(finding) for finding in self._monitor.findings() if finding.part == "model"]
        lines.append(f"the dashboard is at http://{address_of(self._sockets['web']).from_here()}/")
        domain = config.smtp.domains[0] if config.smtp.domains else "example.org"
        lines.append(f"try it: swaks --server {smtp.from_here()} --to postmaster@{domain}")
        self._notifier.ready(f"listening on {smtp}")
        logs.announce(lines)

    def _reload(self) -> None:
        self._notifier.reloading()
        try:
            config = load_for_serving(self._sources)
            waiting = [key for key in NEED_RESTART if _get(config, key) != _get(self._config, key)]
            for key in waiting:
                config = _with(config, key, _get(self._config, key))
            probe.validate(config)
            self._scanner.reload(config)
        except (SpamdError, ValueError) as error:
            found = Finding("configuration", "warning", f"the old configuration is kept: {error}", "then reload again")
        else:
            self._config = self._monitor.config = config
            logs.set_up(config.log.format, config.log.level)
            self._crew.reload(config)
            log.info("the configuration is reloaded")
            found = Finding("configuration", "warning", f"changes to {', '.join(waiting)} are waiting", "restart spamd")
            found = found if waiting else Finding("configuration", "ok", "the configuration is valid")
        self._monitor.note("configuration", [])  # so that the same fault is logged at each reload
        self._monitor.note("configuration", [found])
        self._notifier.ready(f"listening on {address_of(self._sockets['smtp'])}")


def _get(section: Any, key: str) -> Any:
    name, _, rest = key.partition(".")
    return _get(getattr(section, name), rest) if rest else getattr(section, name)


def _with(section: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    return dataclasses.replace(section, **{name: _with(getattr(section, name), rest, value) if rest else value})
