"""The HTTP server, on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Callable

from aiohttp import web

from spamd import health, metrics
from spamd.config import Config
from spamd.filter.scanner import Scanner
from spamd.store.connection import Connection


class WebServer:
    def __init__(
        self, config: Config, connection: Connection, findings: Callable[[], list[health.Finding]], scanner: Scanner
    ) -> None:
        self._findings = findings
        app = web.Application()
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/readyz", self._readyz)
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    def start(self, sock: socket.socket) -> None:
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, sock).start())
        threading.Thread(target=self._loop.run_forever, name="web", daemon=True).start()

    def stop(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=metrics.exposition(), headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        ready = health.mail_can_flow(self._findings())
        return web.Response(text="ok\n" if ready else "not ready\n", status=200 if ready else 503)
