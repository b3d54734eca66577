"""What is remembered of an account between looks: how far each folder was read, and what is still to be learned.

A cursor and the tasks that it passed are saved in one transaction, and a task is struck off only once it is learned.
Learning twice changes nothing, so a crash neither loses a lesson nor doubles one.
"""

import struct
import zlib
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, Self

import msgpack

from spamd.bayes.lesson import Label
from spamd.imap.evidence import IDENTITY_BYTES, Past
from spamd.imap.folders import Role
from spamd.imap.session import Status
from spamd.store import imap_state
from spamd.store.connection import Connection

MOST_JUNKED = 4000  # of an account's messages that were in Junk, the latest are known again: 36 KB

_FOLDER = b"folder:"
_JUNKED = struct.Struct(f"{IDENTITY_BYTES}sB")


class Task(NamedTuple):
    """A message to fetch and learn."""

    uid: int
    identity: bytes
    label: Label
    rank: int
    decided: float  # the time of the vote
    arrival: float
    stamp: str
    of_first_sync: bool


@dataclass(slots=True)
class Cursor:
    role: Role
    status: Status  # when it was last read
    searched: float = 0.0  # when that was
    # The recent messages that have been dealt with as such.
    marked: set[int] = field(default_factory=set)
    answered: set[int] = field(default_factory=set)
    kept: set[int] = field(default_factory=set)
    tasks: list[Task] = field(default_factory=list)

    def encode(self) -> bytes:
        steps = [[b - a for a, b in pairwise([0, *sorted(uids)])] for uids in (self.marked, self.answered, self.kept)]
        return zlib.compress(msgpack.packb([self.role, self.status, self.searched, steps, self.tasks]), 1)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        role, status, searched, steps, tasks = msgpack.unpackb(zlib.decompress(data))
        marked, answered, kept = (set(accumulate(each)) for each in steps)
        return cls(role, Status(*status), searched, marked, answered, kept, [Task(*task) for task in tasks])


class Memory:
    """A working copy; `save` writes what has changed."""

    def __init__(self, connection: Connection, key: str) -> None:
        self._connection, self._key = connection, key
        self._stored = stored = imap_state.recall(connection, key)
        head: dict[str, Any] = msgpack.unpackb(stored[b"head"]) if stored else {}
        self.model: str = head.get("model", "")  # the id of the one that was taught; "" if none was
        self.to_sync: int | None = head.get("to_sync")  # the size of the first sync; None before it is planned
        self.cursors = {
            name.removeprefix(_FOLDER).decode(): Cursor.decode(data)
            for name, data in stored.items()
            if name.startswith(_FOLDER)
        }
        self.junked: dict[bytes, Past] = dict(_JUNKED.iter_unpack(stored.get(b"junked", b"")))  # the latest last

    def note(self, identity: bytes, past: Past) -> None:
        self.junked.pop(identity, None)
        self.junked[identity] = past

    def start_over(self) -> None:
        """What was in Junk stays known, so that rescues are found again."""
        self.model, self.to_sync, self.cursors = "", None, {}

    def tasks(self) -> list[tuple[str, Task]]:
        return [(folder, task) for folder, cursor in self.cursors.items() for task in cursor.tasks]

    def save(self) -> None:
        now = {_FOLDER + name.encode(): cursor.encode() for name, cursor in self.cursors.items()}
        now[b"head"] = msgpack.packb({"model": self.model, "to_sync": self.to_sync})
        now[b"junked"] = b"".join(starmap(_JUNKED.pack, self.junked.items()))[-MOST_JUNKED * _JUNKED.size :]
        changed = {name: data for name, data in now.items() if name == b"head" or data != self._stored.get(name)}
        imap_state.remember(self._connection, self._key, changed, self._stored.keys() - now.keys())
        self._stored = now
