"""The `[[imap]]` blocks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spamd.config.values import Address, SecretFile, is_loopback, setting


@dataclass(frozen=True, kw_only=True)
class Imap:
    """A server whose folders are learned from: one login, or a master user and its accounts. It is only read."""

    host: str = setting("The IMAP server.", example="127.0.0.1")
    port: int | None = setting("By default 993 for `tls`, else 143.", None, least=1, example=993)
    security: Literal["tls", "starttls", "none"] = setting(
        "With `tls` and `starttls` the certificate is verified. `none` is for loopback only.", "tls"
    )
    ca_file: Path | None = setting(
        "The CA to verify the server with, in place of the system's.", None, example="/etc/ssl/ca.pem"
    )
    user: str = setting("The login. With `accounts` or `accounts_file`, the master user.", example="alice")
    password_file: SecretFile | None = setting(
        "A file with the password, or `credential:NAME` for a systemd credential.", None, example="credential:imap"
    )
    token_file: SecretFile | None = setting(
        "In place of a password: a file with an XOAUTH2 access token, read at each login.",
        None,
        example="/run/spamd-relay/token",
    )
    token_command: str | None = setting(
        "In place of a password: a command that prints an XOAUTH2 access token. It is run at each login, with no "
        "shell, and with the account in `$IMAP_ACCOUNT`.",
        None,
        example="/usr/local/bin/imap-token",
    )
    accounts: tuple[str, ...] = setting("The accounts that the master user opens.", ())
    accounts_file: Path | None = setting(
        "A file of more such accounts, one login a line; `#` starts a comment. Reread when it changes.",
        None,
        example="/etc/spamd-relay/accounts",
    )
    junk_folders: tuple[str, ...] = setting(
        "Junk folders, beside those that the server marks as such or that have a usual name. "
        "In all folder settings, `/` separates the levels.",
        (),
    )
    trash_folders: tuple[str, ...] = setting("Trash folders, likewise.", ())
    ignored_folders: tuple[str, ...] = setting("Folders that are never read, with their subfolders.", ())
    spam_report_folders: tuple[str, ...] = setting(
        "Folders, shared or not, where people put spam or forward it as an attachment. "
        "For a report mailbox, name `INBOX`.",
        (),
    )
    ham_report_folders: tuple[str, ...] = setting("Folders where people put good mail, likewise.", ())
    reports_only: bool = setting(
        "Read the report folders and nothing else. Naming `INBOX` as a report folder implies it.", False
    )
    sieve_files_spam: bool = setting(
        "Declares that a site-wide Sieve rule files all tagged mail in Junk, "
        "so that tagged mail found elsewhere was rescued by its user.",
        False,
    )
    kept_days: float = setting("Days after its arrival from which mail that was read counts as ham.", 3.0, least=0)
    first_sync_messages: int = setting(
        "The most messages of each class, the most recent, that are learned when an account is first seen. "
        "Each of many accounts gives fewer.",
        2000,
        least=0,
    )
    max_connections: int = setting(
        "The most connections to this server; the lowest value among its blocks holds for all of them. "
        "With more accounts than this, they are polled in turn.",
        10,
        least=1,
    )
    poll_interval: float = setting("Seconds between looks at an account that holds no connection.", 30.0, least=0.1)

    def __post_init__(self) -> None:
        if not self.host or not self.user:
            raise ValueError("host and user can't be empty; name the server and the login")
        if ":" in self.host and self.host.count(":") < 2:
            raise ValueError(f"host {self.host!r} is not a host name; write the name alone, and the port as port")
        if self.address.port > 65535:
            raise ValueError(f"port {self.port} is too large; IMAP is usually on 993 (tls) or 143 (starttls)")
        if self.security == "none" and not is_loopback(self.host):
            raise ValueError(
                f'security = "none" would send the password to {self.host} in the clear; use "tls" or "starttls"'
            )
        if self.security == "none" and self.ca_file:
            raise ValueError('ca_file needs TLS; set security to "tls" or "starttls", or remove it')
        if sum(map(bool, (self.password_file, self.token_file, self.token_command))) != 1:
            raise ValueError(f"{self.user} needs one of password_file, token_file and token_command; set just one")
        if not all(name.strip() and name.isprintable() for name in (self.user, *self.accounts)):
            raise ValueError("a login in user or accounts is empty, or has a control character; correct it")
        if self.reports_only and not self.report_folders:
            raise ValueError("reports_only leaves nothing to read; name spam_report_folders or ham_report_folders")
        spam, ham = (
            {name.casefold() for name in names} for names in (self.spam_report_folders, self.ham_report_folders)
        )
        if spam & ham:
            raise ValueError(f"{min(spam & ham)!r} is in spam_report_folders and ham_report_folders; remove one")

    @property
    def address(self) -> Address:
        return Address(self.host.lower(), self.port or (993 if self.security == "tls" else 143))

    @property
    def is_master(self) -> bool:
        return bool(self.accounts or self.accounts_file)

    @property
    def report_folders(self) -> tuple[str, ...]:
        return self.spam_report_folders + self.ham_report_folders

    @property
    def reads_only_reports(self) -> bool:
        return self.reports_only or "inbox" in map(str.casefold, self.report_folders)
