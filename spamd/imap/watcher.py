"""Looks after one account. Whatever goes wrong becomes its state, and a time at which to try again."""

import logging
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from spamd.config import Config
from spamd.errors import SpamdError
from spamd.filter.teacher import Teacher
from spamd.imap import instruments, lessons
from spamd.imap.fetcher import Fetcher
from spamd.imap.folders import NEVER_OPENED, Role, readable, roles_of
from spamd.imap.login import Logins
from spamd.imap.memory import Memory
from spamd.imap.roster import Account
from spamd.imap.session import Listed, Session
from spamd.imap.survey import Folders, Survey, search_interval
from spamd.imap.trouble import CONNECTION_ERRORS, trouble_of
from spamd.store import imap_state
from spamd.store.connection import Connection
from spamd.store.imap_state import AccountState, State
from spamd.store.model import summary

# IDLE watches one folder, so the others are asked about this often. It also renews the IDLE.
LOOK_SECONDS = 2.0
FOLDERS_A_SECOND = 5  # where each takes a command of its own
LONGEST_BACKOFF = 15.0  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class School:
    """What all watchers share."""

    config: Config
    connection: Connection
    teacher: Teacher


class Watcher:
    """`visit` runs in one thread at a time; the attributes may be read and set from any."""

    def __init__(self, account: Account, logins: Logins, school: School, state: AccountState) -> None:
        self.account, self.state = account, state
        self.holds = False  # whether it keeps its connection
        self.share = 0  # of a first sync, in messages of each class
        self.due = 0.0  # of the next visit, by the monotonic clock
        self._logins, self._school = logins, school
        self._fetcher = Fetcher(account.name)
        self._dismissed = threading.Event()
        self._session: Session | None = None
        self._failures = 0
        self._roles: tuple[int, dict[str, Role]] = (0, {})  # with the hash of the list that they were found for
        # While the folders and the model hash to this, and until then, a look needs nothing else.
        self._settled, self._settled_until = 0, 0.0

    def dismiss(self) -> None:
        self._dismissed.set()
        if session := self._session:
            session.interrupt()

    def visit(self) -> None:
        """One connection's worth: a single look, or as many as it may hold the connection for."""
        interval, began = self.account.block.poll_interval, time.monotonic()
        try:
            summary(self._school.connection)  # while Redis is away, the server is spared the logins
            with self._logins.open(self.account.login) as session, instruments.CONNECTIONS.track_inprogress():
                self._session = session
                while not self._dismissed.is_set():
                    checked, folders = time.time(), self._folders(session)
                    if not (has_more := self._look(session, folders)):
                        self._note(state=self._usual_state(), checked=checked)
                    self._failures = 0
                    if not self.holds:
                        self.due = time.monotonic() if has_more else began + interval
                        break
                    if not has_more:
                        self._wait(session, folders)
        except Exception as error:
            if not self._dismissed.is_set():
                self._fail(error)
        finally:
            self._session = None

    def _fail(self, error: Exception) -> None:
        trouble, block = trouble_of(error, self.account.block), self.account.block
        is_new = (self.state.state, self.state.detail) != (trouble.kind, str(trouble))
        if is_new and not isinstance(error, (SpamdError, *CONNECTION_ERRORS)):
            log.exception("the IMAP account %s could not be read", self.account.name)
        if is_new and trouble.kind == "refused":
            log.warning("IMAP account %s: %s", self.account.name, trouble)
        if is_new or trouble.kind != "refused":  # a login that is held back is no new error
            instruments.ERRORS.labels(trouble.kind).inc()
        # Servers end sessions for many reasons; one that lets us straight back in is not in trouble.
        was_hung_up_on = self._session and trouble.kind == "unreachable" and not isinstance(error, TimeoutError)
        if self._failures or not was_hung_up_on:
            self._note(state=trouble.kind, detail=str(trouble))
        longest = LONGEST_BACKOFF if self.holds else max(block.poll_interval, 1.0)
        self.due = time.monotonic() + min(0.25 * 2 ** min(self._failures, 20), longest)
        self._failures += 1
        self._settled = 0

    def _note(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def _folders(self, session: Session) -> Folders:
        listed = session.folders()
        roles = self._roles_of(listed, session)
        found = (
            (folder.name, folder.status or session.status(folder.name))
            for folder in listed
            if roles[folder.name] not in NEVER_OPENED
        )
        return {name: (roles[name], status) for name, status in found if status}

    def _roles_of(self, listed: list[Listed], session: Session) -> dict[str, Role]:
        if (key := hash((session.namespaces, *(folder[:3] for folder in listed)))) != self._roles[0]:
            peers = [block for block in self._school.config.imap if block.address == self.account.block.address]
            self._roles = key, roles_of(listed, session.namespaces, self.account, peers)
        return self._roles[1]

    def _look(self, session: Session, folders: Folders) -> bool:
        """Whether tasks are left."""
        model = summary(self._school.connection).id
        if hash((model, *folders.items())) != self._settled or time.time() >= self._settled_until:
            self._settled = 0
            if self._catch_up(session, folders, model):
                return True
            self._fetcher.reset()
            self._settled = hash((model, *folders.items()))
        return False

    def _catch_up(self, session: Session, folders: Folders, model: str) -> bool:
        block, connection = self.account.block, self._school.connection
        memory = Memory(connection, self.account.key)
        if memory.model and memory.model != model:  # restored or lost, and our lessons with it
            memory.start_over()
        if memory.to_sync is None:
            self._note(state="syncing", detail="", synced=0, to_sync=0)
        forgotten_at = imap_state.forgotten_at(connection, self.account.name)
        site = self._school.config.features.site_networks
        closed = Survey(session, self._fetcher, memory, block, site, self.share, forgotten_at).run(folders)
        memory.save()
        if memory.tasks():
            self._note_progress(memory)
            self._teach(session, memory)
            self._note_progress(memory)
        self._note(detail=f"can't open {', '.join(map(readable, closed[:5]))}" if closed else "")
        searches = (
            cursor.searched + search_interval(block, cursor.status)
            for cursor in memory.cursors.values()
            if cursor.role == "ordinary"
        )
        self._settled_until = min([*searches, time.time() + (block.poll_interval if closed else 3600)])
        return bool(memory.tasks())

    def _note_progress(self, memory: Memory) -> None:
        left, to_sync = sum(task.of_first_sync for _, task in memory.tasks()), memory.to_sync or 0
        self._note(state="syncing" if left else self._usual_state(), synced=to_sync - left, to_sync=to_sync)

    def _usual_state(self) -> State:
        return "watching" if self.holds else "polling"

    def _teach(self, session: Session, memory: Memory) -> None:
        connection, teacher, name = self._school.connection, self._school.teacher, self.account.name
        batch = lessons.next_batch(memory)
        found = lessons.reports_for(batch, session, self._fetcher, memory, teacher, name)
        forgotten_at = imap_state.forgotten_at(connection, name)
        if found := [(task, report) for task, report in found if task.decided > forgotten_at]:
            # Old mail in Junk is no correction of today's verdicts.
            stamps = ["" if task.of_first_sync else task.stamp for task, _ in found]
            outcomes = teacher.learn([report for _, report in found], stamps)
            results = zip(found, outcomes, strict=True)
            if labels := [task.label for (task, _), outcome in results if outcome in ("learned", "corrected")]:
                self._note(last_lesson=time.time(), last_label=labels[-1], lessons=self.state.lessons + len(labels))
            memory.model = memory.model or summary(connection).id
        done = set(batch)
        for folder, cursor in memory.cursors.items():
            cursor.tasks = [task for task in cursor.tasks if (folder, task) not in done and task.decided > forgotten_at]
        memory.save()

    def _wait(self, session: Session, folders: Folders) -> None:
        seconds = LOOK_SECONDS if session.offers("LIST-STATUS") else max(LOOK_SECONDS, len(folders) / FOLDERS_A_SECOND)
        # Most moves begin or end in the inbox. And unless it is held open, Dovecot reads through a Maildir's inbox for
        # each status. Where looks are rare, Junk is what must not wait.
        telling = ["INBOX"] if "INBOX" in folders and seconds == LOOK_SECONDS else []
        telling += [name for name, (role, _) in folders.items() if role in ("junk", "spam reports")]
        seconds = min(seconds, self.account.block.poll_interval)
        if telling and session.can_idle_on(telling[0]):
            session.idle(seconds)
        else:
            self._dismissed.wait(seconds)
