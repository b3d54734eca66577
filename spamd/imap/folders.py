"""What each of an account's folders is for. No I/O."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from imapclient import imap_utf7

from spamd.config.imap import Imap
from spamd.imap.roster import Account
from spamd.imap.session import Listed, Namespaces
from spamd.mailboxes import folder_role

# aside: mail that is taken there from Junk is good, but being kept there says nothing.
Role = Literal["junk", "ordinary", "aside", "spam reports", "ham reports", "trash", "unread"]
NEVER_OPENED = ("trash", "unread")
Path = tuple[str, ...]  # the levels of a name, decoded and without letter case

_BY_SPECIAL_USE: dict[str, Role] = {"\\junk": "junk", "\\trash": "trash", "\\sent": "aside", "\\drafts": "aside"}
_BY_NAME: dict[str | None, Role] = {"junk": "junk", "trash": "trash", "sent": "aside", "drafts": "aside"}
_NOT_A_PLACE = {"\\noselect", "\\nonexistent", "\\all", "\\flagged", "\\important"}  # the last three are views
_ABOVE_THE_TOP = {"inbox", "[gmail]", "[google mail]"}
_ALSO_FOR_NEWSLETTERS = {"bulk", "bulk mail", "reclame"}  # Junk only where the server marks no other folder so
# "Learn spam", "Old junk", Dovecot's lazy_expunge and virtual plugins: mail that turns up there was not rescued.
_is_doubtful = re.compile(
    r"^(?!.*\b(?:not?|non|kein|pas|ham)(?:\b|spam|junk)).*(?:spam|junk)|expunged|^virtual$"
).search


def roles_of(listed: list[Listed], namespaces: Namespaces, account: Account, peers: Iterable[Imap]) -> dict[str, Role]:
    """By the folders' names on the wire. `peers` are all the blocks for the same server."""
    block = account.block
    marked: dict[Path, Role] = {
        _path(folder.name, folder.delimiter): role
        for folder in listed
        for use, role in _BY_SPECIAL_USE.items()
        if use in folder.attributes
    }
    spam_reports, reports = _paths(block.spam_report_folders), _paths(block.report_folders)
    all_reports = _paths(name for peer in peers for name in peer.report_folders)
    ignored, trash, junk = map(_paths, (block.ignored_folders, block.trash_folders, block.junk_folders))

    def role_of(folder: Listed) -> Role:
        path = _path(folder.name, folder.delimiter)
        spellings = {path, path[1:]} if path[0] == "inbox" else {path}  # "Spam" names "INBOX.Spam" too
        lineage = {spelling[:depth] for spelling in spellings for depth in range(1, len(spelling) + 1)}
        prefix = max(filter(folder.name.startswith, namespaces.personal + namespaces.shared), key=len, default="")
        is_shared = folder.name != "INBOX" and prefix in namespaces.shared and prefix not in namespaces.personal
        if folder.attributes & _NOT_A_PLACE:
            return "unread"
        if spellings & reports:
            if account.reads == ("personal" if is_shared else "shared"):
                return "unread"
            return "spam reports" if spellings & spam_reports else "ham reports"
        if block.reads_only_reports or account.reads == "shared" or lineage & ignored:
            return "unread"
        if lineage & (trash | junk):
            return "trash" if lineage & trash else "junk"
        if is_shared:
            is_plain = not spellings & all_reports and _by_name(path, is_own=False) in ("ordinary", "aside")
            return "aside" if is_plain else "unread"
        if uses := lineage & marked.keys():
            return marked[min(uses, key=len)]
        if prefix and prefix != namespaces.personal[0]:  # a further personal namespace: views, expunged mail
            return "ordinary" if "\\archive" in folder.attributes or path[0].startswith("archiv") else "unread"
        below = _path(folder.name.removeprefix(prefix), folder.delimiter)
        below = below[1:] if below[0] in _ABOVE_THE_TOP else below
        if below and below[0] in _ALSO_FOR_NEWSLETTERS and "junk" in marked.values():
            return "unread"
        return _by_name(below, is_own=True)

    return {folder.name: role_of(folder) for folder in listed}


def _by_name(path: Path, is_own: bool) -> Role:
    """A usual name makes a Junk folder only at the top: `Projects/Spam` may be anything."""
    roles = [_BY_NAME.get(folder_role(level)) for level in path]
    if is_own and roles and roles[0] in ("junk", "trash"):
        return roles[0]
    if "junk" in roles or "trash" in roles or any(_is_doubtful(level.replace("_", " ")) for level in path):
        return "unread"
    return "aside" if "aside" in roles else "ordinary"


def readable(name: str) -> str:
    with suppress(ValueError):
        return str(imap_utf7.decode(name.encode()))
    return name


def missing(names: Iterable[str], listed: list[Listed]) -> list[str]:
    """Those of the configured names that no folder has."""
    paths = {_path(folder.name, folder.delimiter) for folder in listed}
    return [name for name in names if not {_levels(name, "/"), ("inbox", *_levels(name, "/"))} & paths]


def _path(name: str, delimiter: str) -> Path:
    return _levels(readable(name), delimiter)


def _paths(names: Iterable[str]) -> set[Path]:
    return {_levels(name, "/") for name in names}


def _levels(name: str, delimiter: str) -> Path:
    name = unicodedata.normalize("NFC", name).casefold()
    return tuple(level.strip() for level in name.strip(delimiter).split(delimiter or "\0"))
