"""The `[web]` and `[history]` sections."""

import re
from dataclasses import dataclass

from spamd.config.values import Address, SecretFile, Size, is_loopback, setting


@dataclass(frozen=True, kw_only=True)
class Web:
    """The dashboard, `/metrics`, `/healthz` and `/readyz`."""

    listen: Address = setting(
        "Where the dashboard listens. Beyond loopback it needs `password_file`.", Address("127.0.0.1", 11380)
    )
    password_file: SecretFile | None = setting(
        "A file with the password for the dashboard and `/metrics` (HTTP Basic, any user name), "
        "or `credential:NAME` for a systemd credential.",
        None,
        example="credential:web",
    )
    hosts: tuple[str, ...] = setting(
        "Host names that the dashboard answers to, besides `localhost`, this machine's name and IP addresses.", ()
    )

    def __post_init__(self) -> None:
        if not (self.password_file or is_loopback(self.listen.host)):
            raise ValueError(
                f"listening on {self.listen} would show mail addresses to the network; "
                "set web.password_file, or listen on 127.0.0.1"
            )
        for host in self.hosts:
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", host):
                raise ValueError(f"hosts holds {host!r}; write a name with no scheme or port, as in spamd.example.org")


@dataclass(frozen=True, kw_only=True)
class History:
    """The recent messages that the dashboard lists. The charts don't depend on it."""

    enabled: bool = setting("Keep a history of recent messages. Turning it off also deletes what was kept.", True)
    days: float = setting("How long a message stays in it, at most.", 7.0, least=0.00001)
    size: Size = setting(
        "The most that it may take in Redis. The oldest messages make room.", Size.parse("8 MB"), least=1 << 18
    )

    @property
    def lifetime(self) -> float:
        """In seconds."""
        return min(self.days, 36500) * 86400  # Redis refuses an expiry beyond its clock
