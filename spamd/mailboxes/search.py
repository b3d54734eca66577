"""From the paths that a user names to the messages in them, in a fixed order."""

import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import Literal, cast

from spamd.errors import UsageError
from spamd.mailboxes import mbox
from spamd.mailboxes.folders import folder_role, roles_on_disk
from spamd.mailboxes.source import GZIP, MAX_MESSAGE_BYTES, Source, without_lead

_OPENING_BYTES = 4096
_NOT_HAM = {"junk", "trash"}

# What Dovecot, Courier, Cyrus, Thunderbird, Apple Mail and file managers keep beside the mail.
_NOT_MAIL = re.compile(
    r"(?:dovecot[.-]|courier|cyrus\.).*|subscriptions|maildirfolder|maildirsize|table_of_contents|Thumbs\.db"
    r"|desktop\.ini|\.DS_Store|\._.*|\.dovecot.*|\.subscriptions|\.mh_sequences|\.uidvalidity|\.mbsyncstate.*"
    r"|filterlog\.html|junklog\.html|Envelope Index.*"
    r"|.*\.(?:msf|dat|json|plist|sqlite|sqlite-wal|sqlite-shm|emlxpart|sieve|svbin|lock)",
    re.S,
)
_NOT_MAIL_FOLDERS = re.compile(r"\.imap|\.git|\.notmuch|courierimap.*|sieve|MailData|.*\.mozmsgs", re.S)
_ONE_MESSAGE = re.compile(r".*(?:\.emlx?|:2,[A-Za-z]*)", re.S | re.I)  # so it need not be opened to be listed

_HEADER_END = re.compile(rb"\n\r?\n")
_MOZILLA_STATUS = re.compile(rb"^X-Mozilla-Status: ([0-9A-Fa-f]{4})\r?$", re.M)
_MOZILLA_EXPUNGED = 0x0008
_GMAIL_LABELS = re.compile(rb"^X-Gmail-Labels:(.*(?:\n[ \t].*)*)", re.M)


def find(paths: Sequence[str], label: str | None = None) -> Iterator[Source]:
    """The messages in files, folders and `-`. With the label "ham", not those filed as junk or trash below a path."""
    for path in paths:
        if path != "-":
            try:
                Path(path).stat()
            except OSError as error:
                raise UsageError(f"{path}: {error.strerror}; check the path, and that this user may read it") from None
    return itertools.chain.from_iterable(_in_path(path, label == "ham") for path in paths)


def is_junk_folder(path: str) -> bool:
    """By its name. One message from such a folder is not."""
    folder = Path(os.path.normpath(Path(path).absolute()))
    name = (folder.parent if folder.name in ("cur", "new") else folder).name
    return "junk" in roles_on_disk(name) and not _ONE_MESSAGE.fullmatch(name)


def _in_path(path: str, only_ham: bool) -> Iterator[Source]:
    if path == "-":
        return _in_stream(path, cast(BufferedIOBase, sys.stdin.buffer), only_ham)
    if os.path.isdir(path):  # noqa: PTH112
        return _in_folder(path, only_ham, set())
    return _in_file(path, only_ham)


def _in_folder(path: str, only_ham: bool, seen: set[tuple[int, int]]) -> Iterator[Source]:
    try:
        status = Path(path).stat()
        entries = sorted(os.scandir(path), key=lambda entry: entry.name)
    except OSError as error:
        yield Source(path, problem=str(error.strerror))
        return
    if (status.st_dev, status.st_ino) in seen:  # by a symbolic link
        return
    seen.add((status.st_dev, status.st_ino))
    names = {entry.name for entry in entries}
    # In a Maildir, tmp/ holds unfinished deliveries. Apple Mail keeps attachments apart from their messages.
    skipped = {"tmp" if names & {"cur", "new"} else "", "Attachments" if "Messages" in names else ""}
    is_maildir = Path(path).name in ("cur", "new")  # where a file is named for a host, not for a folder
    for entry in entries:
        name = entry.name
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            if not (name in skipped or _NOT_MAIL_FOLDERS.fullmatch(name) or (only_ham and _is_not_ham(name))):
                yield from _in_folder(entry.path, only_ham, seen)
        elif _ONE_MESSAGE.fullmatch(name) and not name.startswith("._"):
            if not (only_ham and "T" in name.partition(":2,")[2]):  # a Maildir's flag for deleted mail
                yield Source(entry.path)
        elif _NOT_MAIL.fullmatch(name) or (only_ham and not is_maildir and _is_not_ham(name)):
            continue
        elif not os.path.isfile(entry):  # noqa: PTH113
            yield Source(entry.path, problem="not a regular file")
        elif names.isdisjoint((name + ".msf", ".imap")) or entry.stat().st_size:  # else it is an empty mbox folder
            yield from _in_file(entry.path, only_ham)


def _is_not_ham(name: str) -> bool:
    return not _NOT_HAM.isdisjoint(roles_on_disk(name))


def _in_file(path: str, only_ham: bool) -> Iterator[Source]:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            opening = file.peek(_OPENING_BYTES)
            if file.seekable() and not opening.startswith(GZIP) and not mbox.is_mbox(without_lead(opening)):
                yield Source(path)
            else:
                yield from _in_stream(path, file, only_ham)
    except OSError as error:
        yield Source(path, problem=str(error.strerror))


def _in_stream(name: str, stream: BufferedIOBase, only_ham: bool) -> Iterator[Source]:
    opening = stream.read(_OPENING_BYTES)
    if not opening.startswith(GZIP):
        yield from _in_content(name, opening, stream, only_ham)
        return
    import gzip

    try:
        with gzip.GzipFile(fileobj=_Rewound(opening, stream), mode="rb") as unpacked:  # type: ignore[call-overload]
            yield from _in_content(name, unpacked.read(_OPENING_BYTES), unpacked, only_ham)
    except (OSError, EOFError, zlib.error) as error:
        yield Source(name, problem=f"damaged gzip data ({error})")


class _Rewound:
    """A stream with its opening put back, which a pipe cannot do by seeking."""

    def __init__(self, opening: bytes, stream: BufferedIOBase) -> None:
        self._opening, self._stream = opening, stream

    def read(self, size: int) -> bytes:
        taken, self._opening = self._opening[:size], self._opening[size:]
        return taken + self._stream.read(size - len(taken))


def _in_content(name: str, opening: bytes, stream: BufferedIOBase, only_ham: bool) -> Iterator[Source]:
    if not mbox.is_mbox(without_lead(opening)):
        yield Source(name, opening + stream.read(MAX_MESSAGE_BYTES))
        return
    messages = mbox.messages(without_lead(opening), stream)
    leading = list(itertools.islice(messages, 2))
    is_single = len(leading) == 1
    # The label says nothing new in a file that was named for it.
    only_ham = only_ham and not _is_not_ham(Path(name).name)
    for number, content in enumerate(itertools.chain(leading, messages), 1):
        if not _is_discarded(content, only_ham):
            yield Source(name if is_single else f"{name}:{number}", content)


def _is_discarded(content: bytes, only_ham: bool) -> bool:
    """Whether it is a server's own record, deleted in Thunderbird, or kept by Gmail in a folder that is not ham."""
    blank = _HEADER_END.search(content)
    header = content[: blank.start() + 1] if blank else content
    if b"\nX-IMAP: " in header and b"FOLDER INTERNAL DATA" in header:
        return True
    status = b"X-Mozilla-Status: " in header and _MOZILLA_STATUS.search(header)
    if status and int(status[1], 16) & _MOZILLA_EXPUNGED:
        return True
    labels = only_ham and b"X-Gmail-Labels:" in header and _GMAIL_LABELS.search(header)
    if not labels:
        return False
    import email.policy

    text = str(email.policy.default.header_factory("labels", " ".join(labels[1].decode(errors="replace").split())))
    return any(folder_role(label) in _NOT_HAM for label in text.split(","))


def read_index(path: str | Path) -> list[tuple[Literal["ham", "spam"], Source]]:
    """A TREC index: one `spam PATH` or `ham PATH` a line, with paths relative to the index."""
    try:
        text = without_lead(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(
            f"{path}: {error.strerror}; name an index: a file of `spam PATH` or `ham PATH` lines"
        ) from None
    folder = os.path.dirname(path)  # noqa: PTH120
    entries: list[tuple[Literal["ham", "spam"], Source]] = []
    for number, line in enumerate(text.splitlines(), 1):
        words = os.fsdecode(line).strip().split(None, 1)
        if not words or words[0].startswith("#"):
            continue
        label = words[0].lower()
        if len(words) < 2 or label not in ("ham", "spam") or "\0" in words[1]:
            raise UsageError(f"{path}:{number}: expected `spam PATH` or `ham PATH`, not {' '.join(words)[:60]!r}")
        name = words[1].removeprefix('"').removesuffix('"')
        name = name if "/" in name else name.replace("\\", "/")  # as Windows writes a path
        entries.append(("ham" if label == "ham" else "spam", Source(os.path.join(folder, name))))  # noqa: PTH118
    if not entries:
        raise UsageError(f"{path}: lists no messages; write one `spam PATH` or `ham PATH` a line")
    return entries
