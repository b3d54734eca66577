"""Which accounts a block names. A file that is wrong is a UsageError that names the line, and never quotes it."""

import re
from dataclasses import dataclass
from typing import Literal

from spamd.config.imap import Imap
from spamd.config.values import read_text
from spamd.errors import UsageError

# What lists, tables and password files have between their values, and a login does not.
_is_login = re.compile(r'[^\s,;:"<>|]+').fullmatch


@dataclass(frozen=True, slots=True)
class Account:
    block: Imap
    login: str
    # Every account of a master user sees a shared report folder. It is read once, under the master user's own name.
    reads: Literal["all", "personal", "shared"] = "all"

    @property
    def name(self) -> str:
        """What its votes are cast under."""
        return (self.block.user if self.reads == "shared" else self.login).lower()

    @property
    def key(self) -> str:
        return f"{self.block.address}/{self.name}"


def accounts_of(block: Imap) -> list[Account]:
    if not block.is_master:
        return [Account(block, block.user)]
    logins = {login.lower(): login for login in (*map(str.strip, block.accounts), *_in_file(block))}
    accounts = [Account(block, login, "personal") for login in logins.values()]
    if accounts and block.report_folders and block.user.lower() not in logins:
        accounts.insert(0, Account(block, accounts[0].login, "shared"))
    return accounts


def _in_file(block: Imap) -> list[str]:
    if not block.accounts_file:
        return []
    if not (text := read_text(block.accounts_file)).strip():  # as a failed export leaves it
        raise UsageError(f"{block.accounts_file} is empty; write one login a line, or only a # comment for none")
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in text.split("\n")]
    for number, line in enumerate(lines, 1):
        if line and not (_is_login(line) and line.isprintable()):
            raise UsageError(
                f"{block.accounts_file}:{number}: not a login; write one a line, with no quotes and nothing beside it"
            )
    return list(filter(None, lines))
