"""What the IMAP learner keeps in Redis: each account's state, lease and memory. Any failure is a StoreError."""

import json
import time
from dataclasses import dataclass
from typing import Literal

from spamd.health import Finding
from spamd.store.connection import PREFIX, Connection

# waiting: not looked at yet; syncing: its first sync is under way; watching: it holds a connection; polling: it is
# looked at in turn; refused: the login failed; unreachable: the server is; failing: any other trouble;
# stopped: no daemon watches it
State = Literal["waiting", "syncing", "watching", "polling", "refused", "unreachable", "failing", "stopped"]

_STATES = PREFIX + "imap:states"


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

    def __str__(self) -> str:
        progress = f" {self.synced} of {self.to_sync}" if self.state == "syncing" else ""
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.last_lesson or 0))
        lesson = f"last lesson {self.last_label} at {when}" if self.last_lesson else "no lesson yet"
        return f"{self.name}: {self.state}{progress}, {lesson}" + (f" ({self.detail})" if self.detail else "")


def accounts(connection: Connection) -> list[AccountState]:
    """Every account of every daemon, by name."""
    with connection.use() as client:
        rows = client.hvals(_STATES)
    return sorted((AccountState(**json.loads(row)) for row in rows), key=lambda account: (account.name, account.server))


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
