"""The `[redis]` and `[learning]` sections."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from spamd.config.values import Address, SecretFile, Size, setting


class RedisUrl(str):
    """A URL as redis-py takes it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        scheme, separator, rest = text.partition("://")
        url = cls(scheme.lower() + separator + rest)
        try:
            parts = urlsplit(url)
            on_tcp = parts.hostname and parts.port != 0 and (parts.path.strip("/") or "0").isdigit()
            valid = parts.path if parts.scheme == "unix" else parts.scheme in ("redis", "rediss") and on_tcp
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("not a Redis URL; write redis://host:port/0, rediss://host:port/0 or unix:///path")
        return url

    def public(self) -> str:
        """Without the password, for messages."""
        parts = urlsplit(self)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass(frozen=True, kw_only=True)
class Redis:
    """Where the model is kept."""

    url: RedisUrl | None = setting(
        "`redis://`, `rediss://` (TLS) or `unix://`. Left out, spamd runs its own server in the state folder.",
        None,
        example="redis://127.0.0.1:6379/0",
    )
    user: str | None = setting("The ACL user.", None, example="spamd")
    password_file: SecretFile | None = setting(
        "A file with the password, or `credential:NAME` for a systemd credential.", None, example="credential:redis"
    )
    ca_file: Path | None = setting(
        "For `rediss://`: the CA to verify the server with, in place of the system's.", None, example="/etc/ssl/ca.pem"
    )
    cert_file: Path | None = setting(
        "For `rediss://`: a client certificate and its key, in one PEM file.", None, example="/etc/ssl/spamd.pem"
    )
    sentinels: tuple[Address, ...] = setting(
        "Sentinels to ask for the master. The host in `url` is then the master's name: `redis://mymaster/0`.", ()
    )
    sentinel_password_file: SecretFile | None = setting(
        "The Sentinels' own password, if they ask for one.", None, example="credential:sentinel"
    )

    def __post_init__(self) -> None:
        if not self.url and (self.sentinels or self.user or self.password_file):
            raise ValueError("sentinels, user and password_file need a url; set it, or remove them")
        if (self.ca_file or self.cert_file) and not (self.url or "").startswith("rediss:"):
            raise ValueError("ca_file and cert_file need TLS; write the url as rediss://host:port/0")


@dataclass(frozen=True, kw_only=True)
class Learning:
    """The ledger of lessons, and what the relay learns by itself."""

    ledger_size: Size = setting(
        "The most that the lessons of each class may take in Redis. Old lessons make room for new ones.",
        Size.parse("32 MB"),
        least=1 << 20,
    )
    ham_sample_per_hour: int = setting(
        "The most messages an hour that a node learns as ham by itself, from mail that scores well. 0 turns it off.",
        600,
        least=0,
    )
    ham_sample_interval: float = setting("Seconds between batches of those lessons.", 300.0, least=0.1)
