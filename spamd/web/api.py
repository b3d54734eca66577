"""The JSON that the page asks for. Trouble with Redis is part of the overview, and a 503 for the rest."""

import asyncio
import socket
import time
from collections.abc import Callable
from typing import Any, TypeVar

from aiohttp import web

from spamd import __version__
from spamd.bayes.lesson import READY_LESSONS
from spamd.config import Config
from spamd.errors import StoreError
from spamd.filter.scanner import Scanner
from spamd.health import Finding
from spamd.logs import printable
from spamd.store import history, imap_state
from spamd.store.connection import Connection
from spamd.web import headline, messages
from spamd.web.charts import figures

OVERVIEW_PATIENCE = 3.0  # seconds; with Redis frozen, the page must still say so
SEARCH_PATIENCE = 15.0
MOST_ACCOUNTS = 100  # of a thousand accounts, those in trouble and those that taught last are what matters
_CALM_STATES = ("waiting", "syncing", "watching", "polling")

T = TypeVar("T")


class Api:
    def __init__(
        self, config: Config, connection: Connection, findings: Callable[[], list[Finding]], scanner: Scanner
    ) -> None:
        self._config, self._connection, self._findings, self._scanner = config, connection, findings, scanner
        self._charts = {span: history.ChartReader(connection, span) for span in history.SPANS.values()}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/overview", self._overview),
            web.get("/api/messages", self._messages),
            web.get("/api/messages/{id}", self._message),
        ]

    async def _overview(self, request: web.Request) -> web.Response:
        if not (span := history.SPANS.get(request.query.get("span", "hour"))):
            raise web.HTTPBadRequest(text=f"span is one of {', '.join(history.SPANS)}\n")
        now, stored, lately = time.time(), None, None
        try:
            stored, lately = await _off_loop(lambda: self._stored(span, now), OVERVIEW_PATIENCE)
        except web.HTTPServiceUnavailable as error:
            trouble = [Finding("redis", "warning", str(error.text).strip())]
        findings = self._findings()
        if lately is not None:
            findings = findings + headline.traffic_findings(lately)
        elif all(finding.level == "ok" for finding in findings if finding.part == "redis"):  # the monitor will follow
            findings = [finding for finding in findings if finding.part != "redis"] + trouble
        policy = self._scanner.policy
        return _json(
            {
                "now": now,
                "node": socket.gethostname(),
                "version": __version__,
                "listen": str(self._config.smtp.listen),
                "domain": (*self._config.smtp.domains, "example.org")[0],
                "headline": headline.headline(findings, quiet=lately is None or not lately.any())._asdict(),
                "findings": [
                    {"part": found.part, "level": found.level, "text": found.text, "fix": found.fix}
                    for found in headline.worst_first(findings)
                ],
                "thresholds": {"unsure": policy.unsure_score, "spam": policy.spam_score}
                | ({"reject": policy.reject_score} if policy.reject else {}),
                "model": self._model(),
                "stored": stored,
            }
        )

    def _stored(self, span: history.Span, now: float) -> tuple[dict[str, Any], history.Tally]:
        charts = {each: self._charts[each].read(now) for each in {span, headline.MINUTES}}
        accounts = imap_state.accounts(self._connection)
        accounts.sort(key=lambda account: (account.state in _CALM_STATES, -(account.last_lesson or 0)))
        names = ("name", "server", "state", "detail", "last_lesson", "last_label", "lessons", "synced", "to_sync")
        stored = {
            "chart": figures(charts[span], span),
            "account_count": len(accounts),
            "accounts": [{name: getattr(account, name) for name in names} for account in accounts[:MOST_ACCOUNTS]],
        }
        return stored, charts[headline.MINUTES].tallies[-headline.LATELY :].sum(axis=0)

    def _model(self) -> dict[str, Any] | None:
        if not (model := self._scanner.mirror.snapshot):
            return None
        facts = {name: getattr(model.summary, name) for name in ("ready", "lessons", "size", "last_lesson")}
        return facts | {"needed": READY_LESSONS}

    async def _messages(self, request: web.Request) -> web.Response:
        try:
            search = messages.Search.of(request.query)
        except ValueError as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        settings = self._config.history
        found = await _off_loop(lambda: messages.find(self._connection, settings, search), SEARCH_PATIENCE)
        return _json(found | {"enabled": settings.enabled, "days": settings.days})

    async def _message(self, request: web.Request) -> web.Response:
        arguments = self._connection, self._config.history, self._scanner.extractor, request.match_info["id"]
        if not (found := await _off_loop(lambda: messages.open_one(*arguments), SEARCH_PATIENCE)):
            raise web.HTTPNotFound(text="This message is not in the history, or no longer; the log has its line.\n")
        return _json(found)


async def _off_loop(read: Callable[[], T], patience: float) -> T:
    try:
        return await asyncio.wait_for(asyncio.to_thread(read), patience)
    except TimeoutError:
        raise web.HTTPServiceUnavailable(text="Redis is slow to answer\n") from None
    except StoreError:
        raise web.HTTPServiceUnavailable(text="Redis can't be read\n") from None


def _json(value: dict[str, Any]) -> web.Response:
    return web.json_response(_visible(value))


def _visible(value: Any) -> Any:
    """With the characters escaped that would hide text or reorder it on the page, such as a right-to-left override."""
    if isinstance(value, str):
        return value if value.isprintable() else printable(" ".join(value.split()))
    if isinstance(value, dict):
        return {key: item if key == "chart" else _visible(item) for key, item in value.items()}  # it is all numbers
    return [_visible(item) for item in value] if isinstance(value, list | tuple) else value
