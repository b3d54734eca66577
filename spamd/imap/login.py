"""Connecting and logging in, and holding back after a refusal. No secret leaves here in an error."""

import imaplib
import os
import shlex
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, nullcontext
from typing import NamedTuple

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from spamd.config.imap import Imap
from spamd.config.values import read_text
from spamd.errors import UsageError
from spamd.imap.session import Session
from spamd.imap.trouble import Trouble, quoted

TIMEOUT = 20.0  # seconds of silence. A busy Dovecot speaks every 15, and a frozen server is to be named within 30.
# A refused login waits this long, and twice as long each time: under fail2ban's five in ten minutes.
FIRST_PAUSE, LONGEST_PAUSE = 300.0, 3600.0
SUSPECT_AFTER = 3  # refusals in a row, from which the block's secret is blamed and not the accounts


class _Refusal(NamedTuple):
    trouble: Trouble
    times: int
    until: float


class Logins:
    """Opens the accounts of one block. A refused secret is tried again rarely, and a changed one at once."""

    def __init__(self, block: Imap) -> None:
        self._block = block
        self._stored = ""
        self._refusals: dict[str | None, _Refusal] = {}  # by login; None stands for all of them
        self._in_a_row = 0
        self._is_proven = False
        self._one_at_a_time = threading.Lock()
        self._tls: tuple[str | None, ssl.SSLContext] | None = None

    def open(self, login: str) -> Session:
        """Raises Trouble, UsageError or one of the CONNECTION_ERRORS."""
        file = self._block.password_file or self._block.token_file
        if (stored := file.read() if file else "") != self._stored:
            self._stored, self._refusals, self._in_a_row, self._is_proven = stored, {}, 0, False
        self._hold_back(login)
        secret = stored if file else self._run_token_command(login)
        if not secret or "\n" in secret:
            raise UsageError(f"{file or 'token_command'} gives no single line; put the secret alone on one line")
        with ExitStack() as on_failure:
            client = self._connect(on_failure)
            with nullcontext() if self._is_proven else self._one_at_a_time:
                self._hold_back(login)
                self._log_in(client, login, secret)
            session = Session(client)
            on_failure.pop_all()
        return session

    def _hold_back(self, login: str) -> None:
        for refusal in (self._refusals.get(login), self._refusals.get(None)):
            if refusal and time.monotonic() < refusal.until:
                raise refusal.trouble.with_traceback(None)

    def _connect(self, on_failure: ExitStack) -> IMAPClient:
        security, (host, port) = self._block.security, self._block.address
        context = None if security == "none" else self._tls_context()
        client = IMAPClient(host, port, ssl=security == "tls", ssl_context=context, timeout=TIMEOUT)
        on_failure.push(client)
        if security == "starttls":
            if not client.has_capability("STARTTLS"):
                raise Trouble("failing", f"{host} offers no STARTTLS", 'turn it on there, or set security to "tls"')
            client.starttls(context)
        return client

    def _tls_context(self) -> ssl.SSLContext:
        """Loading the system's CAs costs more than a login, so it is done once."""
        file = self._block.ca_file
        authorities = read_text(file) if file else None
        if not self._tls or self._tls[0] != authorities:
            try:
                self._tls = authorities, ssl.create_default_context(cafile=file)
            except ssl.SSLError:
                raise UsageError(f"{file}: no certificate in it; give ca_file the CA's, in PEM form") from None
        return self._tls[1]

    def _run_token_command(self, login: str) -> str:
        try:
            command, environment = shlex.split(self._block.token_command or ""), os.environ | {"IMAP_ACCOUNT": login}
            done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=TIMEOUT)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            cause = getattr(error, "strerror", type(error).__name__)
            raise UsageError(f"token_command did not run to its end ({cause}); try it by hand") from None
        if done.returncode:
            raise UsageError(f"token_command ended with exit code {done.returncode}; try it by hand")
        return done.stdout.strip()

    def _log_in(self, client: IMAPClient, login: str, secret: str) -> None:
        block = self._block
        try:
            if not block.password_file:
                client.oauth2_login(login, secret.strip())
            elif block.is_master:
                client.plain_login(block.user, secret, login)
            elif client.has_capability("AUTH=PLAIN"):  # LOGIN can't carry a password beyond ASCII
                client.plain_login(login, secret)
            else:
                client.login(login, secret)
        except LoginError as error:
            answer = quoted(str(error).replace(secret, "***"))
            if isinstance(error.__context__, imaplib.IMAP4.abort) or "[UNAVAILABLE]" in answer:
                raise imaplib.IMAP4.error(answer) from None  # the secret is not at fault
            raise self._refused(login, answer) from None
        self._in_a_row, self._is_proven = 0, True
        for key in (login, None):
            self._refusals.pop(key, None)

    def _refused(self, login: str, answer: str) -> Trouble:
        block = self._block
        if block.is_master and "[AUTHORIZATIONFAILED]" in answer:  # the master user's password was right
            fix = "correct the account's name, or take it off the list"
        else:
            fix = f"check the user, and {block.password_file or block.token_file or 'what token_command prints'}"
            self._in_a_row, self._is_proven = self._in_a_row + 1, False
        trouble = Trouble("refused", f"the IMAP server {block.address} refused the login ({answer})", fix)
        for key in (login, None) if self._in_a_row >= SUSPECT_AFTER else (login,):
            times = self._refusals[key].times if key in self._refusals else 0
            pause = min(FIRST_PAUSE * 2 ** min(times, 10), LONGEST_PAUSE)
            self._refusals[key] = _Refusal(trouble, times + 1, time.monotonic() + pause)
        return trouble
