"""The way to Redis: embedded, by URL, or through Sentinel. Every failure becomes a StoreError that names the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from spamd.config import Config
from spamd.config.store import Redis
from spamd.errors import StoreError, UsageError
from spamd.store.embedded import EmbeddedServer

PREFIX = "spamd:"  # of every key
TIMEOUT = 5.0  # seconds for one step; a frozen Redis holds up background threads this long, and never mail
SENTINEL_TIMEOUT = 1.0  # the next Sentinel is asked after this


class Connection:
    """Safe to share between threads. Making one talks to no server."""

    def __init__(self, client: redis.Redis, name: str, revival: str = "start it, or correct redis.url") -> None:
        self._client, self._revival = client, revival
        self.name = name  # for messages; holds no password

    @classmethod
    def to(cls, config: Config) -> "Connection":
        options: dict[str, Any] = {
            "socket_timeout": TIMEOUT,
            "socket_connect_timeout": TIMEOUT,
            "protocol": 2,
            "retry": Retry(NoBackoff(), 1, (redis.ConnectionError,)),  # once, for a connection that went stale
        }
        if not config.redis.url:
            path = EmbeddedServer(config.state_dir).socket_path
            client = redis.Redis(unix_socket_path=str(path), **options)
            return cls(client, f"the embedded Redis in {config.state_dir}", "try again, and see its redis/log")
        return cls(_client(config.redis, config.redis.url, options), f"Redis at {config.redis.url.public()}")

    @contextmanager
    def use(self) -> Iterator[Any]:
        """The redis-py client, whose replies are bytes."""
        try:
            yield self._client
        except (redis.RedisError, OSError) as error:
            raise StoreError(f"{self.name} {_diagnosis(error, self._revival)}") from error

    def close(self) -> None:
        self._client.connection_pool.disconnect()


@contextmanager
def connect(config: Config) -> Iterator[Connection]:
    """For a command: the embedded server, if that is the one, runs for as long as this is open."""
    connection = Connection.to(config)
    server = None if config.redis.url else EmbeddedServer(config.state_dir)
    try:
        if server:
            server.ensure_running()
        yield connection
    finally:
        connection.close()
        if server:
            server.leave()


def _client(section: Redis, url: str, options: dict[str, Any]) -> Any:
    given = {
        "username": section.user,
        "password": section.password_file and section.password_file.read(),
        "ssl_ca_certs": section.ca_file and str(section.ca_file),
        "ssl_certfile": section.cert_file and str(section.cert_file),
    }
    options |= {key: value for key, value in given.items() if value}
    try:
        if not section.sentinels:
            client: redis.Redis = redis.Redis.from_url(url, **options)
            client.connection_pool.make_connection()  # finds unknown options in the URL
            return client
        parts = parse_url(url)  # type: ignore[no-untyped-call]
    except (TypeError, ValueError) as error:
        raise UsageError(f"redis.url: {error}; correct the options after its '?'") from None
    options |= {key: parts[key] for key in ("db", "username", "password") if key in parts}
    options["ssl"] = url.startswith("rediss:")
    towards_sentinels = {key: value for key, value in options.items() if key.startswith(("ssl", "protocol", "retry"))}
    towards_sentinels |= {
        "socket_timeout": SENTINEL_TIMEOUT,
        "socket_connect_timeout": SENTINEL_TIMEOUT,
        "password": section.sentinel_password_file and section.sentinel_password_file.read(),
    }
    master = urlsplit(url).netloc.rpartition("@")[2].partition(":")[0]  # `hostname` would lose its letter case
    sentinel: Any = redis.Sentinel(section.sentinels, sentinel_kwargs=towards_sentinels)
    return sentinel.master_for(master, **options)


def _diagnosis(error: Exception, revival: str) -> str:
    cause = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, redis.sentinel.MasterNotFoundError):
        return "has no master that the Sentinels name; check redis.sentinels, and the master's name in redis.url"
    if isinstance(error, redis.AuthenticationError):
        return "refused the login; check redis.user and redis.password_file"
    if isinstance(error, redis.exceptions.NoPermissionError):
        return f"refused a command; give the ACL user ~{PREFIX}* +@all -@dangerous +info"
    if isinstance(error, redis.ReadOnlyError):
        return "is read-only; point redis.url at the master"
    if isinstance(error, redis.OutOfMemoryError):
        return "is full; raise its maxmemory, or lower learning.ledger_size"
    if isinstance(error, redis.BusyLoadingError):
        return "is still loading its data; try again in a moment"
    if isinstance(error, redis.ResponseError):
        return f"refused a command ({cause[:200]}); see its log"
    return f"is unreachable ({cause}); {revival}"
