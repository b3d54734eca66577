"""The `[web]` and `[history]` sections."""

from dataclasses import dataclass

from spamd.config.values import Address, setting


@dataclass(frozen=True, kw_only=True)
class Web:
    """The dashboard, `/metrics`, `/healthz` and `/readyz`."""

    listen: Address = setting("Where the dashboard listens.", Address("127.0.0.1", 11380))


@dataclass(frozen=True, kw_only=True)
class History:
    """The recent messages that the dashboard lists."""

    enabled: bool = setting("Keep a history of recent messages.", True)
