"""One logged-in connection, and all the commands that are ever sent on it. None of them changes a mailbox.

A failure is one of `trouble.CONNECTION_ERRORS`, and the session is not used after it.
"""

import imaplib
import re
import select
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from imapclient import IMAPClient

from spamd.imap.trouble import CONNECTION_ERRORS

REOPEN_SECONDS = 300.0  # a Dovecot session that holds a folder open may never notice that its index was replaced

# imapclient has no LIST-STATUS, and its parser fails on names that Dovecot leaves unquoted, such as `a[b`.
_LISTED = re.compile(r'\((.*?)\) (?:NIL|"\\?(.)") (.+)', re.I)
_STATUS = re.compile(r"(.+) \(([^()]*)\)")


class Status(NamedTuple):
    """It changes whenever the folder gains a message and, where `modseq` is not 0, whenever a flag changes."""

    validity: int
    next_uid: int
    modseq: int


class Listed(NamedTuple):
    name: str  # as on the wire: modified UTF-7
    delimiter: str
    attributes: frozenset[str]  # lower case
    status: Status | None = None  # where the server gives it with the list


class Namespaces(NamedTuple):
    """Prefixes, as on the wire."""

    personal: tuple[str, ...] = ("",)
    shared: tuple[str, ...] = ()


class Session:
    def __init__(self, client: IMAPClient) -> None:
        self._client, self._imap = client, client._imap
        client.folder_encode = client.normalise_times = False
        self._imap.debug = 0  # else it formats every line for a log that is off
        self._items = "(UIDVALIDITY UIDNEXT HIGHESTMODSEQ)" if self.offers("CONDSTORE") else "(UIDVALIDITY UIDNEXT)"
        self._open: str | None = None  # the folder that was examined last,
        self._opened = 0.0  # and when
        self.namespaces = Namespaces()
        if self.offers("NAMESPACE"):
            personal, others, public = ([prefix.decode() for prefix, _ in part or ()] for part in client.namespace())
            self.namespaces = Namespaces(tuple(personal) or ("",), (*others, *public))

    def offers(self, capability: str) -> bool:
        return bool(self._client.has_capability(capability))

    def folders(self) -> list[Listed]:
        options = []
        if self.offers("LIST-STATUS"):
            options = [f"RETURN ({'SPECIAL-USE ' * self.offers('SPECIAL-USE')}STATUS {self._items})"]
        if self._open and time.monotonic() > self._opened + REOPEN_SECONDS and self.offers("UNSELECT"):
            self._open = None
            self._imap.unselect()
        elif self._open:
            self._imap.noop()  # or the open folder's status is given as this session last saw it
        self._imap.untagged_responses.clear()  # they pile up otherwise
        outcome, answer = self._imap.xatom("LIST", '""', '"*"', *options)
        if outcome != "OK":
            raise imaplib.IMAP4.error(f"LIST failed: {answer[0].decode(errors='replace')}")
        statuses = dict(self._statuses())
        return [
            Listed(name, found[2] or "", frozenset(found[1].lower().split()), statuses.get(name))
            for found in map(_LISTED.fullmatch, _lines(self._imap.response("LIST")[1]))
            if found and (name := _unquoted(found[3])).isascii() and name.isprintable()
        ]

    def status(self, name: str) -> Status | None:
        """None if the folder is gone, or closed to us."""
        self._imap.xatom("STATUS", _quoted(name), self._items)
        return dict(self._statuses()).get(name)

    def _statuses(self) -> Iterator[tuple[str, Status]]:
        for found in filter(None, map(_STATUS.match, _lines(self._imap.response("STATUS")[1]))):
            items = dict(re.findall(r"([A-Z]+) ([0-9]+)", found[2].upper()))
            numbers = (int(items.get(item, 0)) for item in ("UIDVALIDITY", "UIDNEXT", "HIGHESTMODSEQ"))
            yield _unquoted(found[1]), Status(*numbers)

    def examine(self, name: str) -> int | None:
        """Opens a folder for reading. Returns its UIDVALIDITY, or None if it is gone or closed to us."""
        self._open = None
        if self._imap.select(_quoted(name), readonly=True)[0] != "OK":
            return None
        self._open, self._opened = name, time.monotonic()
        return int(self._imap.response("UIDVALIDITY")[1][-1] or 0)

    def search(self, uids: range, criteria: str = "") -> set[int]:
        if not uids:
            return set()
        return set(self._client.search(f"UID {uids.start}:{uids.stop - 1} {criteria}".rstrip()))

    def fetch(self, uids: Sequence[int], items: Sequence[str]) -> dict[int, dict[bytes, Any]]:
        """Messages that have gone are left out. `BODY.PEEK[…]<…>` is answered under the key `BODY`."""
        answers = self._client.fetch(list(uids), list(items))
        return {uid: {key.partition(b"[")[0]: value for key, value in data.items()} for uid, data in answers.items()}

    def can_idle_on(self, name: str) -> bool:
        return self.offers("IDLE") and (name == self._open or self.examine(name) is not None)

    def idle(self, seconds: float) -> None:
        """Returns when the open folder changes, or after that long."""
        self._client.idle()
        poller = select.poll()
        poller.register(self._client.socket(), select.POLLIN)
        poller.poll(seconds * 1000)
        self._client.idle_done()

    def interrupt(self) -> None:
        """From another thread: whatever waits on the server fails at once."""
        with suppress(OSError):
            socket.socket.shutdown(self._client.socket(), socket.SHUT_RDWR)  # below TLS, whose state is not ours

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            with suppress(*CONNECTION_ERRORS):
                self._client.logout()
        with suppress(*CONNECTION_ERRORS):
            self._client.shutdown()


def _lines(responses: list[Any]) -> Iterator[str]:
    """imaplib's responses, in which a name sent as a literal is a piece of its own, each as one line."""
    line = ""
    for piece in responses:
        if isinstance(piece, tuple):
            line += piece[0].decode("latin-1").rpartition("{")[0] + _quoted(piece[1].decode("latin-1"))
        elif piece is not None:
            yield line + piece.decode("latin-1")
            line = ""


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _unquoted(text: str) -> str:
    """The name with which the text begins."""
    found = re.match(r'"((?:\\.|[^"\\])*)"', text)
    name = re.sub(r"\\(.)", r"\1", found[1]) if found else text.partition(" ")[0]
    return "INBOX" if name.upper() == "INBOX" else name
