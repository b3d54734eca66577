"""What `doctor` says of each IMAP block: whether every login works, and which folders would be read."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from spamd.config import Config
from spamd.config.imap import Imap
from spamd.errors import SpamdError
from spamd.health import Finding
from spamd.imap.folders import Role, missing, readable, roles_of
from spamd.imap.login import Logins
from spamd.imap.roster import Account, accounts_of
from spamd.imap.trouble import CONNECTION_ERRORS, Trouble, trouble_of

AT_ONCE = 4  # connections, beside those of a daemon that is running

_WORDS = {"junk": "Junk is", "trash": "Trash is", "spam reports": "spam reports in", "ham reports": "ham reports in"}


class _Seen(NamedTuple):
    roles: dict[str, Role]
    absent: set[str]  # the configured folders that it lacks


def examine(config: Config) -> list[Finding]:
    findings: list[Finding] = []
    for block in config.imap:
        try:
            findings += _examine(block, [peer for peer in config.imap if peer.address == block.address])
        except SpamdError as error:
            findings.append(Finding.of_error("imap", error))
    return findings


def _examine(block: Imap, peers: list[Imap]) -> Iterator[Finding]:
    accounts, logins = accounts_of(block), Logins(block)
    if not accounts:
        yield Finding("imap", "warning", f"{block.accounts_file} names no account", "write one login a line")
    configured = (*block.junk_folders, *block.trash_folders, *block.ignored_folders, *block.report_folders)
    unreachable: list[Trouble] = []

    def look(account: Account) -> _Seen | Trouble:
        if unreachable:  # each would wait out the timeout
            return unreachable[0]
        try:
            with logins.open(account.login) as session:
                listed = session.folders()
            return _Seen(roles_of(listed, session.namespaces, account, peers), set(missing(configured, listed)))
        except (SpamdError, *CONNECTION_ERRORS) as error:
            if (trouble := trouble_of(error, block)).kind == "unreachable":
                unreachable.append(trouble)
            return trouble

    with ThreadPoolExecutor(min(AT_ONCE, block.max_connections)) as threads:
        results = list(zip(accounts, threads.map(look, accounts), strict=True))
    alike: defaultdict[Finding, list[str]] = defaultdict(list)
    for account, result in results:
        alike[_finding(account, result)].append(account.name)
    for finding, names in alike.items():
        who = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        yield Finding("imap", finding.level, f"{who}: {finding.text}", finding.fix)
    absent = [result.absent for _, result in results if isinstance(result, _Seen)]
    for name in sorted(set.intersection(*absent)) if absent else ():
        fix = "create it, or correct its name, with / between the levels"
        yield Finding("imap", "warning", f"{block.user} on {block.address} sees no folder {name}", fix)


def _finding(account: Account, result: _Seen | Trouble) -> Finding:
    if isinstance(result, Trouble):
        return Finding.of_error("imap", result)
    text = f"logged in to {account.block.address}"
    for role, words in _WORDS.items():
        if names := sorted(readable(name) for name, found in result.roles.items() if found == role):
            text += f", {words} {' and '.join(names[:3])}"
    if "junk" in result.roles.values() or account.block.reads_only_reports or account.reads == "shared":
        return Finding("imap", "ok", text)
    return Finding("imap", "warning", f"{text}, but there is no Junk folder", "create one, or name it in junk_folders")
