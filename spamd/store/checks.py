"""What state Redis is in, and whether it is set up to keep a model."""

import time
from contextlib import suppress
from typing import Any, Literal

import redis

from spamd.errors import StoreError
from spamd.health import Finding
from spamd.store.connection import PREFIX, Connection
from spamd.store.format import COUNTS_BYTES
from spamd.store.mirror import Mirror

State = Literal["ok", "unreachable", "empty", "older", "full", "read_only"]
OLDER_NOTICE = 3600.0  # seconds for which a step back is reported: long enough to reach whoever is on call
_PROBE = PREFIX + "probe"


def state_of(connection: Connection, mirror: Mirror) -> tuple[State, Finding]:
    """Refreshes the mirror, and tries a write."""
    try:
        mirror.refresh()
        with connection.use() as client:
            client.set(_PROBE, 1, ex=60)
            memory = _info(client, "memory")
    except StoreError as error:
        states: dict[type, State] = {redis.ReadOnlyError: "read_only", redis.OutOfMemoryError: "full"}
        return states.get(type(error.__cause__), "unreachable"), Finding.of_error("redis", error)
    if mirror.vanished:
        text = f"{connection.name} came back empty: mail is scored from memory, and nothing is learned"
        return "empty", Finding("redis", "failure", text, "run `spamd restore FILE` or `spamd train` before a restart")
    if 0 < memory.get("maxmemory", 0) < memory.get("used_memory", 0) + COUNTS_BYTES:
        text = f"{connection.name} is full: the table of counts no longer fits under its maxmemory"
        return "full", Finding("redis", "failure", text, "raise its maxmemory, or lower learning.ledger_size")
    if mirror.went_back_at and time.time() < mirror.went_back_at + OLDER_NOTICE:
        text = f"{connection.name} came back with an older model, so recent lessons are lost"
        return "older", Finding("redis", "warning", text, "check its persistence, or restore a newer backup")
    return "ok", Finding("redis", "ok", f"{connection.name} answers and takes writes")


def examine_settings(connection: Connection) -> list[Finding]:
    with connection.use() as client:
        persistence, memory = _info(client, "persistence"), _info(client, "memory")
    if not persistence:
        return [Finding("redis", "warning", "Redis does not show its settings to this user", "give the user +info")]
    found = []
    if persistence.get("aof_enabled"):
        found.append(Finding("redis", "ok", "Redis writes every change to disk"))
    else:
        text = "Redis has no append-only persistence, so a crash loses recent lessons or all of them"
        found.append(Finding("redis", "warning", text, "set `appendonly yes` in redis.conf"))
    if (policy := str(memory.get("maxmemory_policy"))).startswith("allkeys"):
        text = f"Redis's eviction policy is {policy}, which may throw the model away"
        found.append(Finding("redis", "failure", text, "set `maxmemory-policy noeviction` in redis.conf"))
    else:
        found.append(Finding("redis", "ok", "Redis's eviction policy never drops the model"))
    return found


def _info(client: Any, section: str) -> dict[str, Any]:
    with suppress(redis.ResponseError):  # an ACL may withhold it
        return dict(client.info(section))
    return {}
