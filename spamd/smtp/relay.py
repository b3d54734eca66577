"""The SMTP door of one worker: it admits clients, gives each a session, and winds them up at the end."""

import asyncio
import logging
import socket

from spamd.admission import Admission, Refusal, host_of
from spamd.config import Config
from spamd.filter.desk import Desk
from spamd.smtp.origin import Origin
from spamd.smtp.reply import UNTRUSTED, Reply, encoded
from spamd.smtp.session import Session
from spamd.smtp.setup import Setup
from spamd.smtp.wire import Wire

# Never a 5xx: a slip in trusted_networks must not bounce a queue.
_TURNED_AWAY: dict[Refusal, Reply] = {
    "untrusted": UNTRUSTED,
    "full": Reply(421, "4.3.2 Too many connections; try again shortly"),
    "client_limit": Reply(421, "4.7.0 Too many connections from this client; try again shortly"),
}

log = logging.getLogger(__name__)


class Relay:
    """Made on the running event loop. Raises UsageError if a file that the configuration names won't do."""

    def __init__(self, config: Config, desk: Desk) -> None:
        self._desk, self._loop = desk, asyncio.get_running_loop()
        self._setup = Setup(config)
        self._admission = Admission("smtp", config.smtp)
        self._sessions: dict[Session, asyncio.Task[None]] = {}
        self._learning: asyncio.Task[None] | None = None
        self._is_draining = False

    async def start(self, sock: socket.socket) -> None:
        await self._setup.hop.learn_extensions()
        self._server = await self._loop.create_server(
            lambda: Wire(self._loop, self._admit), sock=sock, backlog=socket.SOMAXCONN
        )

    def reload(self, config: Config) -> None:
        """Each session follows from its next message on."""
        old, self._setup = self._setup, Setup(config)
        old.hop.close()
        self._admission.reload(config.smtp)
        self._learning = self._loop.create_task(self._setup.hop.learn_extensions())

    async def drain(self) -> None:
        self._server.close()
        self._is_draining = True
        for session in self._sessions:
            session.wind_up()
        while self._sessions:
            await asyncio.wait(self._sessions.values())
        if self._learning:
            await self._learning
        self._setup.hop.close()

    def _current(self) -> Setup:
        return self._setup

    def _admit(self, wire: Wire) -> None:
        peer = wire.transport.get_extra_info("peername")
        host = host_of(peer)
        if not host:
            wire.close()
        elif refusal := self._admission.enter(host, strangers_welcome=self._setup.is_front):
            wire.write(encoded(_TURNED_AWAY[refusal]))
            wire.close()
        else:
            origin = Origin(addr=host, port=str(peer[1]), source="REMOTE")
            session = Session(wire, self._current, self._desk, self._admission, origin)
            self._sessions[session] = self._loop.create_task(self._attend(session, host))
            if self._is_draining:
                session.wind_up()

    async def _attend(self, session: Session, host: str) -> None:
        try:
            await session.run()
        except Exception:
            log.exception("the session of %s failed", host)
        finally:
            del self._sessions[session]
            self._admission.leave(host)
