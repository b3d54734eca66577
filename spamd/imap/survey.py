"""One reading of the folders that changed: it moves the cursors on, and leaves tasks for what is to be learned."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from imapclient.datetime_util import format_criteria_date

from spamd.bayes.lesson import LABELS, READY_LESSONS, Label, Rank
from spamd.config.imap import Imap
from spamd.config.values import Network
from spamd.imap.evidence import Circumstances, Conclusion, Past, Sighting, conclude, is_in_two_places, read_header
from spamd.imap.fetcher import Fetcher
from spamd.imap.folders import Role
from spamd.imap.memory import MOST_JUNKED, Cursor, Memory, Task
from spamd.imap.session import Session, Status

WINDOW = 10_000  # only a folder's latest UIDs are looked at, so that no cost grows with a mailbox
MOST_KEPT = 500  # lessons from one look, as when a user marks years of mail as read
HEADER_BYTES = 32 << 10  # several times a long header of today
COPY_SECONDS = 1.0  # that a client may take from its COPY to deleting the original
REPORT_LABELS: dict[Role, Label] = {"spam reports": "spam", "ham reports": "ham"}

_HEADER_ITEMS = ("FLAGS", "INTERNALDATE", "RFC822.SIZE", f"BODY.PEEK[HEADER]<0.{HEADER_BYTES}>")

Folders = dict[str, tuple[Role, Status]]  # those that are read


def search_interval(block: Imap, status: Status) -> float:
    """Seconds until a folder is searched though its status is the same: mail ages, and some servers hide flags."""
    if not status.modseq:
        return block.poll_interval
    return min(3600.0, max(block.poll_interval, block.kept_days * 86400 / 4)) if block.kept_days else 3600.0


@dataclass
class Survey:
    """It changes `memory` alone, which is to be saved if `run` returns, and dropped if not."""

    session: Session
    fetcher: Fetcher
    memory: Memory
    block: Imap
    site: tuple[Network, ...]
    share: int  # of a first sync, in messages of each class
    forgotten_at: float

    def __post_init__(self) -> None:
        self._now = time.time()
        self._is_first = self.memory.to_sync is None
        self._news: dict[str, dict[str, set[int]]] = {}  # folder -> what is new -> UIDs
        self._fresh: set[str] = set()  # folders that are read for the first time

    def run(self, folders: Folders) -> list[str]:
        """Returns the folders that would not open."""
        self._follow_renames(folders)
        closed = [name for name, (role, status) in folders.items() if not self._search(name, role, status)]
        if self._is_first:
            self._take_read_mail_of_a_new_mailbox()
            self._narrow("kept", 2 * self.share)  # some will prove to be local or tagged
            self._narrow("arrived", self.share if self.block.sieve_files_spam or self.memory.junked else 0)
        tasks = self._most_recent(list(self._conclusions(list(self._sightings()))))
        self._plan(tasks)
        if self._is_first:
            self.memory.to_sync = len(tasks)
        return closed

    def _follow_renames(self, folders: Folders) -> None:
        """A renamed folder keeps its UIDVALIDITY, and nothing in it has moved."""
        cursors = self.memory.cursors
        gone = {name: cursors.pop(name) for name in cursors.keys() - folders.keys()}
        for name, (_, status) in folders.items():
            if name in cursors and cursors[name].status.validity != status.validity:
                gone[name] = cursors.pop(name)
        for name, (_, status) in folders.items():
            for old, cursor in gone.items() if name not in cursors else ():
                if cursor.status.validity == status.validity and cursor.status.next_uid <= status.next_uid:
                    cursors[name] = gone.pop(old)
                    break

    def _search(self, name: str, role: Role, status: Status) -> bool:
        old = self.memory.cursors.get(name)
        if old and old.role != role and role not in ("ordinary", "aside"):
            old = None
        is_due = old and role == "ordinary" and self._now >= old.searched + search_interval(self.block, status)
        if old and (old.role, old.status) == (role, status) and not is_due:
            return True
        window = self._window(status)
        if window and self.session.examine(name) != status.validity:
            return False
        arrived = self.session.search(range(max(window.start, old.status.next_uid if old else 1), window.stop))
        news = self._news[name] = {"arrived": arrived}
        cursor = self.memory.cursors[name] = Cursor(role, status, self._now, tasks=old.tasks if old else [])
        if not old:
            self._fresh.add(name)
        if role == "ordinary":
            cursor.marked = self.session.search(window, "KEYWORD $Junk")
            cursor.answered = self.session.search(window, "ANSWERED")
            cursor.kept = cursor.answered | self.session.search(window, f"OR FLAGGED ({self._read_and_aged()})")
            before = old if old and old.role == role else Cursor(role, status)
            news |= {"marked": cursor.marked - before.marked, "unmarked": before.marked - cursor.marked}
            news |= {"answered": cursor.answered - before.answered, "kept": cursor.kept - before.kept}
            news["unmarked"] = {uid for uid in news["unmarked"] if uid in window}
            cursor.kept |= {uid for uid in before.kept if uid in window}
        return True

    def _window(self, status: Status) -> range:
        return range(max(1, status.next_uid - max(WINDOW, 2 * self.share)), status.next_uid)

    def _read_and_aged(self) -> str:
        seconds = int(self.block.kept_days * 86400)
        if not seconds:
            return "SEEN"
        if self.session.offers("WITHIN"):
            return f"SEEN OLDER {seconds}"
        return f"SEEN BEFORE {format_criteria_date(date.today() - timedelta(self.block.kept_days)).decode()}"

    def _take_read_mail_of_a_new_mailbox(self) -> None:
        """Much read mail and hardly any that is old: the mailbox was just moved here, which reset its dates."""
        ordinary = {name: self.memory.cursors[name] for name, news in self._news.items() if "kept" in news}
        if sum(len(cursor.kept) for cursor in ordinary.values()) >= READY_LESSONS:
            return
        read = {
            name: self.session.search(self._window(cursor.status), "SEEN")
            for name, cursor in ordinary.items()
            if self._news[name]["arrived"] and self.session.examine(name) == cursor.status.validity
        }
        if sum(map(len, read.values())) >= READY_LESSONS:
            for name, uids in read.items():
                self._news[name]["kept"] |= uids
                ordinary[name].kept |= uids

    def _narrow(self, kind: str, most: int) -> None:
        """Keeps the most recent of this kind of news over all folders, before any header is fetched."""
        groups = []
        for name, news in self._news.items():
            role = self.memory.cursors[name].role
            if role in ("ordinary", "aside"):
                groups.append((name, news.get(kind, set())))
            elif kind == "arrived":
                news[kind] = set(sorted(news[kind])[-max(MOST_JUNKED, self.share) :])
        if sum(len(uids) for _, uids in groups) > most:
            dated = sorted(
                (_arrival(data), uid, name)
                for name, uids in groups
                for uid, data in self._fetch(name, sorted(uids, reverse=True)[:most], ("INTERNALDATE",), 1000)
            )
            chosen = {(name, uid) for _, uid, name in dated[::-1][:most]}
            for name, uids in groups:
                uids -= {uid for uid in uids if (name, uid) not in chosen}
        if kind == "kept":
            for name, uids in groups:
                self._news[name].get("answered", set()).intersection_update(uids)

    def _fetch(
        self, name: str, uids: Iterable[int], items: tuple[str, ...], at_once: int
    ) -> Iterator[tuple[int, dict[bytes, Any]]]:
        return self.fetcher.fetch(self.session, name, self.memory.cursors[name].status.validity, uids, items, at_once)

    def _sightings(self) -> Iterator[Sighting]:
        for name, news in self._news.items():
            role = self.memory.cursors[name].role
            for uid, data in self._fetch(name, set().union(*news.values()), _HEADER_ITEMS, 100):
                if isinstance(data.get(b"BODY"), bytes):
                    header = read_header(data[b"BODY"], data.get(b"RFC822.SIZE") or 0, self.site)
                    kinds = frozenset(kind for kind, uids in news.items() if uid in uids)
                    yield Sighting(name, role, uid, _arrival(data), _flags(data), header, kinds, name in self._fresh)

    def _conclusions(self, sightings: list[Sighting]) -> Iterator[Conclusion]:
        messages: defaultdict[bytes, list[Sighting]] = defaultdict(list)
        for sighting in sightings:
            if sighting.role not in REPORT_LABELS:
                messages[sighting.header.identity].append(sighting)
            elif not sighting.is_deleted:
                report = Conclusion(sighting, REPORT_LABELS[sighting.role], Rank.PERSON)
                if not self._was_forgotten(report, None):
                    yield report
        if unsettled := [identity for identity, copies in messages.items() if is_in_two_places(copies)]:
            time.sleep(COPY_SECONDS)
            for identity in unsettled:
                messages[identity] = [self._again(copy) for copy in messages[identity]]
        circumstances = Circumstances(self.block.sieve_files_spam, self._is_first)
        for identity, copies in messages.items():
            past, is_in_junk = self.memory.junked.get(identity), any(copy.role == "junk" for copy in copies)
            conclusion = conclude(copies, past, circumstances)
            if conclusion and conclusion.label == "ham" and (past or is_in_junk or copies[0].header.stamp == "spam"):
                self.memory.note(identity, Past.RESCUED)
            elif is_in_junk:
                self.memory.note(identity, Past.JUNKED)
            if conclusion and not self._was_forgotten(conclusion, past):
                yield conclusion

    def _again(self, copy: Sighting) -> Sighting:
        found = dict(self._fetch(copy.folder, [copy.uid], ("FLAGS",), 1))
        return replace(copy, flags=_flags(found[copy.uid]) if found else frozenset(["\\deleted"]))

    def _most_recent(self, conclusions: list[Conclusion]) -> list[Conclusion]:
        conclusions.sort(key=lambda each: (each.rank, each.sighting.arrival, each.sighting.uid), reverse=True)
        if self._is_first:
            by_label = ([each for each in conclusions if each.label == label] for label in LABELS)
            return [each for group in by_label for each in group[: self.share]]
        return conclusions[: sum(each.rank == Rank.PERSON for each in conclusions) + MOST_KEPT]

    def _was_forgotten(self, conclusion: Conclusion, past: Past | None) -> bool:
        is_where_it_was = past == (Past.JUNKED if conclusion.label == "spam" else Past.RESCUED)
        is_an_act = conclusion.rank == Rank.PERSON and not conclusion.sighting.was_there and not is_where_it_was
        return conclusion.sighting.arrival <= self.forgotten_at and not is_an_act

    def _plan(self, conclusions: list[Conclusion]) -> None:
        superseded = {each.sighting.header.identity for each in conclusions if each.rank == Rank.PERSON}
        for cursor in self.memory.cursors.values():
            cursor.tasks = [task for task in cursor.tasks if task.identity not in superseded]
        for copy, label, rank in conclusions:
            identity, stamp = copy.header.identity, copy.header.stamp
            task = Task(copy.uid, identity, label, rank.value, self._now, copy.arrival, stamp, self._is_first)
            self.memory.cursors[copy.folder].tasks.append(task)


def _arrival(data: dict[bytes, Any]) -> float:
    return data[b"INTERNALDATE"].timestamp() if data.get(b"INTERNALDATE") else 0.0


def _flags(data: dict[bytes, Any]) -> frozenset[str]:
    # A keyword that is all digits comes as a number.
    return frozenset(flag.decode("latin-1").lower() for flag in data.get(b"FLAGS", ()) if isinstance(flag, bytes))
