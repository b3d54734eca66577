"""What the IMAP learner keeps in Redis: each account's state, watcher and memory. Any failure is a StoreError."""

import json
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import redis

from spamd.health import Finding
from spamd.store.connection import PREFIX, Connection

# waiting: not looked at yet; syncing: its first sync is under way; watching: it holds a connection; polling: it is
# looked at in turn; refused: the login failed; unreachable: the server is; failing: any other trouble;
# stopped: no daemon watches it
State = Literal["waiting", "syncing", "watching", "polling", "refused", "unreachable", "failing", "stopped"]

TERM = 15  # seconds of silence after which a daemon's accounts go to another
KEPT_FOR = 90 * 86400  # what is left of an account that nobody watches any more

_STATES = PREFIX + "imap:states"  # account -> its state
_WATCHERS = PREFIX + "imap:watchers"  # account -> the daemon that watches it
_ALIVE = PREFIX + "imap:alive:"  # + daemon; expires
_MEMORY = PREFIX + "imap:memory:"  # + account; a hash that only its watcher understands
_FORGOTTEN = PREFIX + "imap:forgotten"  # name -> when


@dataclass(frozen=True, slots=True)
class AccountState:
    name: str  # the login, as `forget --account` takes it
    server: str  # host:port
    state: State = "waiting"
    detail: str = ""  # for a bad state "cause; fix", else a remark or nothing. May quote the server.
    last_lesson: float | None = None  # seconds since the epoch
    last_label: str = ""  # of that lesson
    lessons: int = 0  # that changed the model, ever
    synced: int = 0  # messages of the first sync that are done,
    to_sync: int = 0  # out of these
    checked: float | None = None  # when its folders were last looked at

    @property
    def key(self) -> str:
        return f"{self.server}/{self.name}"

    def __str__(self) -> str:
        progress = f" {self.synced} of {self.to_sync}" if self.state == "syncing" else ""
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.last_lesson or 0))
        lesson = f"last lesson {self.last_label} at {when}" if self.last_lesson else "no lesson yet"
        return f"{self.name}: {self.state}{progress}, {lesson}" + (f" ({self.detail})" if self.detail else "")


def accounts(connection: Connection) -> list[AccountState]:
    """Every account of every daemon, by name."""
    with connection.use() as client:
        rows, watchers = client.pipeline().hgetall(_STATES).hgetall(_WATCHERS).execute()
        alive = _alive(client, watchers)
    found = (
        _decode(row) if watchers.get(key) in alive else replace(_decode(row), state="stopped", detail="")
        for key, row in rows.items()
    )
    return sorted(found, key=lambda account: (account.name, account.server))


def _decode(row: bytes) -> AccountState:
    return AccountState(**json.loads(row))


def _alive(client: Any, watchers: dict[bytes, bytes]) -> set[bytes]:
    return {daemon for daemon in set(watchers.values()) if client.exists(_ALIVE + daemon.decode())}


def claim(connection: Connection, daemon: str, keys: Collection[str]) -> set[str] | None:
    """Which of these accounts the daemon may watch for another TERM; None if it raced another, and should ask again.

    Accounts that it no longer asks for, and those that a dead daemon left behind, are struck off.
    """
    me, wanted = daemon.encode(), {key.encode() for key in keys}
    with connection.use() as client, client.pipeline() as writes, suppress(redis.WatchError):
        client.set(_ALIVE + daemon, 1, ex=TERM)
        writes.watch(_WATCHERS)
        watchers = writes.hgetall(_WATCHERS)
        others = _alive(writes, watchers) - {me}
        mine = {key for key in wanted if watchers.get(key) not in others}
        writes.multi()
        if new := {key: me for key in mine if watchers.get(key) != me}:
            writes.hset(_WATCHERS, mapping=new)
        if gone := [key for key, watcher in watchers.items() if key not in wanted and watcher not in others]:
            writes.hdel(_WATCHERS, *gone).hdel(_STATES, *gone)
        writes.execute()
        return {key.decode() for key in mine}
    return None


def resign(connection: Connection, daemon: str) -> None:
    """Another daemon may take over at once."""
    with connection.use() as client:
        client.delete(_ALIVE + daemon)


def last_states(connection: Connection, keys: Collection[str]) -> dict[str, AccountState]:
    with connection.use() as client:
        rows = client.hmget(_STATES, list(keys)) if keys else []
    return {key: _decode(row) for key, row in zip(keys, rows, strict=True) if row}


def publish(connection: Connection, states: Collection[AccountState]) -> int:
    """Returns how many accounts have a state now."""
    with connection.use() as client, client.pipeline() as writes:
        if states:
            writes.hset(_STATES, mapping={state.key: json.dumps(asdict(state)) for state in states})
            writes.expire(_STATES, KEPT_FOR)
        return int(writes.hlen(_STATES).execute()[-1])


def recall(connection: Connection, key: str) -> dict[bytes, bytes]:
    with connection.use() as client:
        return dict(client.hgetall(_MEMORY + key))


def remember(connection: Connection, key: str, changed: Mapping[bytes, bytes], gone: Collection[bytes]) -> None:
    """All of it or nothing."""
    with connection.use() as client, client.pipeline() as writes:
        if gone:
            writes.hdel(_MEMORY + key, *gone)
        if changed:
            writes.hset(_MEMORY + key, mapping=changed)
        writes.expire(_MEMORY + key, KEPT_FOR).execute()


def note_forgotten(connection: Connection, name: str) -> None:
    """From now on, the mail that the account already has teaches only when its user moves it."""
    with connection.use() as client:
        client.hset(_FORGOTTEN, name, time.time())


def forgotten_at(connection: Connection, name: str) -> float:
    """0 if never."""
    with connection.use() as client:
        return float(client.hget(_FORGOTTEN, name) or 0)


def findings(accounts: list[AccountState]) -> list[Finding]:
    """One finding for each kind of trouble on each server, or one that all is well; none without accounts."""
    troubled: dict[tuple[str, str], list[AccountState]] = {}
    for account in accounts:
        if account.state in ("refused", "unreachable", "failing", "stopped"):
            troubled.setdefault((account.server, account.state), []).append(account)
    if accounts and not troubled:
        return [Finding("imap", "ok", f"IMAP: learning from {len(accounts)} account{'s' * (len(accounts) > 1)}")]
    return [_trouble(group) for group in troubled.values()]


def _trouble(group: list[AccountState]) -> Finding:
    first = group[0]
    who = first.name + (f" and {len(group) - 1} more" if len(group) > 1 else "")
    if first.state == "stopped":
        return Finding("imap", "warning", f"no daemon watches the IMAP account {who}", "start `spamd serve`")
    cause, _, fix = first.detail.rpartition("; ")
    return Finding("imap", "failure", f"IMAP account {who}: {cause or fix}", fix if cause else "")
