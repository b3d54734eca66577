"""Who may come in at a door: `trusted_networks`, and the limits on connections in all and from one client."""

import ipaddress
import logging
import time
from functools import lru_cache, partial
from typing import Literal

from prometheus_client import Counter

from spamd import metrics
from spamd.config.smtp import Smtp
from spamd.config.values import in_networks

Refusal = Literal["untrusted", "full", "client_limit"]

REMEMBERED_CLIENTS = 1024  # parsing an address costs as much as the rest of a greeting
COMPLAINT_INTERVAL = 10.0  # seconds between log lines, so that a flood of connections is no flood of them

TURNED_AWAY = Counter("spamd_connections_refused", "Connections that were turned away.", ["door", "reason"])

_ADVICE: dict[Refusal, str] = {
    "untrusted": "it is not in smtp.trusted_networks",
    "full": "smtp.max_connections are open",
    "client_limit": "it has smtp.max_client_connections open",
}

log = logging.getLogger(__name__)


class Admission:
    """One door's count of its clients. Each `enter` that returns None needs one `leave`."""

    def __init__(self, door: str, settings: Smtp) -> None:
        self._door = door
        self._gauge = metrics.CONNECTIONS.labels(door)
        self._open = 0
        self._by_client: dict[str, int] = {}
        self._quiet_until = 0.0
        self.reload(settings)

    def reload(self, settings: Smtp) -> None:
        self._settings = settings
        self.trusts = lru_cache(REMEMBERED_CLIENTS)(partial(in_networks, networks=settings.trusted_networks))

    def enter(self, host: str, strangers_welcome: bool = False) -> Refusal | None:
        client = _client_of(host)
        its_open = self._by_client.get(client, 0)
        if not self.trusts(host):
            if not strangers_welcome:
                return self._refuse(host, "untrusted")
            if its_open >= self._settings.max_client_connections:
                return self._refuse(host, "client_limit")
        if self._open >= self._settings.max_connections:
            return self._refuse(host, "full")
        self._by_client[client] = its_open + 1
        self._open += 1
        self._gauge.set(self._open)
        return None

    def leave(self, host: str) -> None:
        client = _client_of(host)
        if its_open := self._by_client.pop(client) - 1:
            self._by_client[client] = its_open
        self._open -= 1
        self._gauge.set(self._open)

    def _refuse(self, host: str, reason: Refusal) -> Refusal:
        TURNED_AWAY.labels(self._door, reason).inc()
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + COMPLAINT_INTERVAL
            log.warning("the %s client %s was turned away: %s", self._door, host, _ADVICE[reason])
        return reason


def host_of(peer: tuple[str, ...] | None) -> str:
    """The IP address in a socket's peer name, as IPv4 where it is mapped. Empty if the peer has gone already."""
    host = peer[0].partition("%")[0] if peer else ""
    return host.removeprefix("::ffff:") if "." in host else host


def _client_of(host: str) -> str:
    """Whoever has one IPv6 address has its whole /64."""
    return ipaddress.IPv6Address(host).packed[:8].hex() if ":" in host else host
