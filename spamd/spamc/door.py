"""The spamc door of one worker: it listens, lets go of slow clients, and waits for the last one at the end."""

import asyncio
import socket
import time

from spamd.admission import Admission
from spamd.config import Config
from spamd.filter.desk import Desk
from spamd.spamc.exchange import Exchange, Shared

SWEEP_INTERVAL = 1.0  # seconds between looks at every client's deadline, which is cheaper than a timer for each
DRAIN_PATIENCE = 5.0  # seconds for which a silent client may hold up the end


class SpamcDoor:
    """Made on the running event loop."""

    def __init__(self, config: Config, desk: Desk) -> None:
        self._shared = Shared(config, desk, Admission("spamc", config.smtp), set())
        self._loop = asyncio.get_running_loop()

    async def start(self, sock: socket.socket) -> None:
        shared = self._shared
        self._server = await self._loop.create_server(lambda: Exchange(shared), sock=sock, backlog=socket.SOMAXCONN)
        self._sweeper = self._loop.create_task(self._keep_sweeping())

    def reload(self, config: Config) -> None:
        self._shared.config = config
        self._shared.admission.reload(config.smtp)

    async def drain(self) -> None:
        self._server.close()
        self._sweeper.cancel()
        while True:
            await asyncio.sleep(0.02)  # first, since a client may be accepted and not yet counted
            if not self._shared.exchanges:
                return
            self._sweep(DRAIN_PATIENCE)

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_INTERVAL)
            self._sweep(self._shared.config.smtp.idle_timeout)

    def _sweep(self, idle_timeout: float) -> None:
        now, total = time.monotonic(), self._shared.config.smtp.message_timeout
        for exchange in list(self._shared.exchanges):
            if now - exchange.active_at > idle_timeout or now - exchange.opened_at > total:
                exchange.abort()
