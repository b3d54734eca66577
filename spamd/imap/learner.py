"""Decides which accounts this daemon watches, and publishes their states. Nothing that fails here reaches the relay."""

import hashlib
import logging
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import get_args

from spamd.config import Config
from spamd.config.imap import Imap
from spamd.errors import StoreError, UsageError
from spamd.filter.teacher import Teacher
from spamd.imap import instruments
from spamd.imap.login import Logins
from spamd.imap.pool import Pool
from spamd.imap.roster import Account, accounts_of
from spamd.imap.watcher import School, Watcher
from spamd.store import imap_state
from spamd.store.connection import Connection
from spamd.store.imap_state import AccountState

PUBLISH_SECONDS = 0.25
CLAIM_SECONDS = 2.0  # between renewals of the claim, and readings of the accounts files
STOP_SECONDS = 5.0  # for a batch that is being learned

log = logging.getLogger(__name__)


class Learner:
    def __init__(self, config: Config, connection: Connection, teacher: Teacher) -> None:
        self._school, self._connection = School(config, connection, teacher), connection
        # The same after a restart, which so need not wait for its own claim to lapse.
        self._daemon = hashlib.sha256(repr((socket.gethostname(), config.state_dir)).encode()).hexdigest()[:16]
        self._logins = {block: Logins(block) for block in config.imap}
        self._pools = {
            address: Pool(min(block.max_connections for block in config.imap if block.address == address))
            for address in {block.address for block in config.imap}
        }
        self._rosters: dict[Imap, list[Account]] = {block: [] for block in config.imap}
        self._watchers: dict[str, Watcher] = {}
        self._bad_files: dict[str, AccountState] = {}  # shown under the master user's name
        self._published: dict[str, AccountState] = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, name="imap", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._done.set()
        self._thread.join(2 * STOP_SECONDS)

    def _run(self) -> None:
        claim_due = 0.0
        while not self._done.is_set():
            try:
                if time.monotonic() >= claim_due:
                    claim_due = time.monotonic() + CLAIM_SECONDS
                    self._claim()
                self._publish()
            except StoreError:  # the monitor tells of it
                self._published = {}
            except Exception:
                log.exception("the IMAP accounts could not be looked after")
                self._done.wait(CLAIM_SECONDS)
            self._done.wait(PUBLISH_SECONDS)
        deadline = time.monotonic() + STOP_SECONDS
        for pool in self._pools.values():
            pool.stop(deadline)
        with suppress(StoreError):
            self._publish()
            imap_state.resign(self._connection, self._daemon)

    def _read_rosters(self) -> tuple[dict[str, Account], dict[str, AccountState]]:
        """A file that is wrong leaves its accounts as they were."""
        bad_files = []
        for block in self._rosters:
            try:
                self._rosters[block] = accounts_of(block)
            except UsageError as error:
                bad_files.append(AccountState(block.user.lower(), str(block.address), "failing", str(error)))
        accounts: dict[str, Account] = {}
        for block in sorted(self._rosters, key=lambda block: block.is_master):  # a block of its own comes first
            for account in self._rosters[block]:
                accounts.setdefault(account.key, account)
        return accounts, {state.key: state for state in bad_files}

    def _claim(self) -> None:
        accounts, bad_files = self._read_rosters()
        mine = imap_state.claim(self._connection, self._daemon, accounts.keys() | bad_files.keys())
        if mine is None:
            return
        self._bad_files = {key: state for key, state in bad_files.items() if key in mine}
        accounts = {key: account for key, account in accounts.items() if key in mine}
        if list(accounts.values()) == [watcher.account for watcher in self._watchers.values()]:
            return
        kept = {key: watcher for key, watcher in self._watchers.items() if watcher.account == accounts.get(key)}
        before = imap_state.last_states(self._connection, accounts.keys() - kept.keys())
        self._watchers = {key: kept.get(key) or self._watch(each, before.get(key)) for key, each in accounts.items()}
        for address, pool in self._pools.items():
            pool.assign([watcher for watcher in self._watchers.values() if watcher.account.block.address == address])

    def _watch(self, account: Account, before: AccountState | None) -> Watcher:
        state = replace(before or AccountState(account.name, str(account.block.address)), state="waiting", detail="")
        return Watcher(account, self._logins[account.block], self._school, state)

    def _publish(self) -> None:
        states = {key: watcher.state for key, watcher in self._watchers.items()} | self._bad_files
        changed = [state for key, state in states.items() if state is not self._published.get(key)]
        if not changed and len(states) == len(self._published):
            return
        counts = Counter(state.state for state in states.values())
        for name in set(get_args(imap_state.State)) - {"stopped"}:
            instruments.ACCOUNTS.labels(name).set(counts[name])
        instruments.LAST_LESSON.set(max((state.last_lesson or 0 for state in states.values()), default=0))
        stored = imap_state.publish(self._connection, changed)
        self._published = states if stored >= len(states) else {}  # fewer: Redis has lost them
