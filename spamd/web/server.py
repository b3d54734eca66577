"""The HTTP server, on a thread of its own. It answers GET and HEAD only."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from spamd import metrics
from spamd.config import Config
from spamd.filter.scanner import Scanner
from spamd.health import Finding, mail_can_flow
from spamd.store.connection import Connection
from spamd.web import guard
from spamd.web.api import Api
from spamd.web.headline import is_starting, worst_first

STATIC = Path(__file__).with_name("static")
MOST_CONNECTIONS = 256  # a browser opens six
STOP_PATIENCE = 1.0  # seconds for requests in flight


class WebServer:
    def __init__(
        self, config: Config, connection: Connection, findings: Callable[[], list[Finding]], scanner: Scanner
    ) -> None:
        """Raises UsageError if the password can't be read."""
        self._findings = findings
        app = web.Application(middlewares=[guard.Guard(config.web).admit])
        app.on_response_prepare.append(guard.add_headers)
        app.add_routes(Api(config, connection, findings, scanner).routes())
        app.router.add_get("/", self._page)
        app.router.add_static("/static", STATIC)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/readyz", self._readyz)
        logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=STOP_PATIENCE)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)

    def start(self, sock: socket.socket) -> None:
        self._loop.run_until_complete(self._runner.setup())
        self._listener = self._loop.run_until_complete(self._loop.create_server(self._accept, sock=sock))
        self._thread.start()

    def _accept(self) -> asyncio.Protocol:
        """The oldest connection makes room, so that idle ones use up no files of the parent's, and lock nobody out."""
        assert self._runner.server
        for oldest in [each for each in self._runner.server.connections if each.transport][:-MOST_CONNECTIONS]:
            oldest.force_close()
        return self._runner.server()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._listener.close)
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _page(self, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(body=metrics.exposition(), content_type="text/plain; version=0.0.4", charset="utf-8")

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        """It needs no password, so it names the part and no more."""
        findings = self._findings()
        if is_starting(findings):
            return web.Response(text="not ready: starting\n", status=503)
        if not mail_can_flow(findings):
            return web.Response(text=f"not ready: {worst_first(findings)[0].part}\n", status=503)
        return web.Response(text="ok\n")


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, which any client could fill the log with."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
