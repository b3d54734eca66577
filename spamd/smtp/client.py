"""Our SMTP and LMTP client: one connection to the next hop, from its greeting to QUIT.

Whatever keeps a connection from being ready for MAIL is a `HopTrouble`, whose reply is always a 4xx: a refusal at that
stage is about us and not about a message. Later, a lost or babbling next hop is a `Broken`.
"""

import asyncio
import base64
import hashlib
import os
import socket
import ssl
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal

from spamd.config import Config
from spamd.config.smtp import NextHop
from spamd.errors import SpamdError
from spamd.smtp import tls
from spamd.smtp.data import stuffed
from spamd.smtp.origin import Origin
from spamd.smtp.reply import USUAL_REPLIES, Reply, as_text
from spamd.smtp.wire import Broken, TimedOut, Wire

Cause = Literal["connect", "timeout", "lost", "greeting", "tls", "auth", "xclient", "loop", "maildir"]

CONNECT_TIMEOUT = 15.0  # seconds
MAX_REPLY_LINES = 100
PIPELINE_DEPTH = 100  # commands in one write: few enough for their replies to fit in the kernel's buffers
UNAVAILABLE = Reply(451, "4.4.1 The next mail server is not available; try again later")  # the cause is for the log


class HopTrouble(SpamdError):
    def __init__(self, cause: Cause, message: str, reply: Reply = UNAVAILABLE) -> None:
        super().__init__(message)
        self.cause, self.reply = cause, reply


def own_name(config: Config) -> str:
    return config.smtp.hostname or socket.gethostname()


def banner(config: Config) -> str:
    """Our greeting. It has a mark by which this daemon knows itself, under whatever address it is reached."""
    mark = hashlib.sha256(os.fsencode(f"{socket.gethostname()} {config.smtp.listen} {config.state_dir}"))
    return f"{own_name(config)} ESMTP spamd ({mark.hexdigest()[:8]})"


@lru_cache(USUAL_REPLIES)
def _read_line(line: bytes) -> tuple[Reply, bool]:
    """One line of a reply, and whether it is the last."""
    line = line.rstrip(b"\r\n")
    code, separator = line[:3], line[3:4]
    if not (code.isdigit() and b"200" <= code < b"600" and len(code) == 3 and separator in b" -"):
        raise Broken(f"does not speak SMTP ({as_text(line[:60])!r})")
    return Reply(int(code), as_text(line[4:500])), separator != b"-"


class Connection:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.greeting = ""
        self.offers: dict[str, list[str]] = {}  # its extensions, and their arguments, in upper case
        self.speaks_for: Origin | None = None  # after XCLIENT, it is that client's alone
        self.is_in_data = False
        self.transactions = 0

    async def reply(self) -> Reply:
        reply, is_last = _read_line(await self.wire.line())
        if is_last:
            return reply
        texts = [reply.text]
        while not is_last:
            if len(texts) == MAX_REPLY_LINES:
                raise Broken("sent an endless reply")
            reply, is_last = _read_line(await self.wire.line())
            texts.append(reply.text)
        return Reply(reply.code, "\n".join(texts))

    async def ask(self, command: bytes) -> Reply:
        self.wire.write(command)
        return await self.reply()

    async def ask_all(self, commands: list[bytes]) -> list[Reply]:
        """A reply for each, unless a 421 ends it early."""
        replies = []
        depth = PIPELINE_DEPTH if "PIPELINING" in self.offers else 1
        for at, command in enumerate(commands):
            if not at % depth:
                self.wire.write(b"".join(commands[at : at + depth]))
            reply = await self.reply()
            if reply.code < 400 and reply.code // 100 != (3 if command == b"DATA\r\n" else 2):
                raise Broken(f"answered {as_text(command[:4])} with {reply}")
            self.is_in_data = reply.code // 100 == 3
            replies.append(reply)
            if reply.code == 421:
                break
        return replies

    async def send(self, blocks: Iterable[bytes], renewal: float) -> Reply:
        """The message, after a 354. Only an answer to its last dot can be a success.

        Each block that is taken renews the deadline by `renewal` seconds, if that is not 0.
        """
        wire, loop, held = self.wire, asyncio.get_running_loop(), b""
        for block in stuffed(blocks):
            if held:  # one block late, so that a small message and its last dot are one write
                wire.write(held)
                await asyncio.sleep(0)  # other clients get their turn, however fast the next hop is
                try:
                    await wire.drain()
                except Broken:
                    if not wire.peek_line():
                        raise
                if renewal:
                    wire.set_deadline(loop.time() + renewal)
            if not wire.is_quiet:
                if (early := await self.reply()).code < 400:
                    raise Broken(f"answered {early} before the message had ended")
                return early
            held = block
        reply = await self.ask(held + b".\r\n")
        if reply.code // 100 == 3:
            raise Broken(f"answered the message with {reply}")
        self.is_in_data = False
        self.transactions += 1
        return reply

    def close(self) -> None:
        """An unfinished message is thereby withdrawn."""
        if not self.is_in_data:
            self.wire.write(b"QUIT\r\n")
        self.wire.close()


class Dialer:
    """Makes connections that are ready for MAIL. Raises UsageError if a file that it needs won't do."""

    def __init__(self, config: Config, hop: NextHop) -> None:
        self.hop = hop
        self._settings = settings = config.smtp
        self._name, self._banner = own_name(config), banner(config)
        self._tls = tls.client_context(settings)
        self._password = settings.next_hop_password_file.read() if settings.next_hop_password_file else ""

    async def dial(self, deadline: float, origin: Origin | None) -> Connection:
        """With no origin it only looks: it neither logs in, which a smart host may count, nor sends XCLIENT."""
        connection = Connection(await self._connect(deadline))
        try:
            connection.wire.set_deadline(deadline)
            await self._prepare(connection, origin)
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError):
                raise self.trouble(error) from None
            raise
        return connection

    def trouble(self, error: OSError) -> HopTrouble:
        """What a failure on an open connection means."""
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = f"has a certificate that can't be verified ({error.verify_message})"
            return self._fault("tls", problem, "name its authority in smtp.next_hop_ca_file, and it by its right name")
        if isinstance(error, ssl.SSLError):
            return self._fault("tls", f"failed at TLS ({error.reason})", "check smtp.next_hop_security")
        problem = str(error) if isinstance(error, Broken) else "closed the connection"
        return self._fault("timeout" if isinstance(error, TimedOut) else "lost", problem, "see its log")

    async def _connect(self, deadline: float) -> Wire:
        loop, place = asyncio.get_running_loop(), self.hop.place
        context = self._tls if self._settings.next_hop_security == "tls" else None
        try:
            async with asyncio.timeout_at(min(deadline, loop.time() + CONNECT_TIMEOUT)):
                if isinstance(place, Path):
                    _, wire = await loop.create_unix_connection(lambda: Wire(loop), str(place))
                else:
                    _, wire = await loop.create_connection(lambda: Wire(loop), *place, ssl=context)
        except ssl.SSLError as error:
            raise self.trouble(error) from None
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            why = os.strerror(number) if number > 0 else str(error) or "no answer"
            raise self._fault("connect", f"can't be reached ({why})", "start it, or correct smtp.next_hop") from None
        wire.is_tls = context is not None
        return wire

    async def _prepare(self, connection: Connection, origin: Origin | None) -> None:
        greeting = await connection.reply()
        self._expect(220, greeting, "greeting", "our connection")
        if greeting.text == self._banner:
            raise self._fault("loop", "is this relay itself", "name the server after spamd in smtp.next_hop")
        connection.greeting = greeting.text
        await self._hello(connection, self._name)
        if self._tls and not connection.wire.is_tls and not isinstance(self.hop.place, Path):
            if "STARTTLS" not in connection.offers:
                fix = 'turn it on there, or on a network that you trust set smtp.next_hop_security = "none"'
                raise self._fault("tls", "does not offer STARTTLS", fix)
            self._expect(220, await connection.ask(b"STARTTLS\r\n"), "tls", "STARTTLS")
            await connection.wire.start_tls(self._tls, self.hop.place.host)
            await self._hello(connection, self._name)
        if self._settings.next_hop_user and origin:
            await self._log_in(connection, self._settings.next_hop_user)
        if self._settings.position == "front":
            await self._introduce(connection, origin)

    async def _hello(self, connection: Connection, name: str) -> None:
        reply = await connection.ask(f"{'LHLO' if self.hop.is_lmtp else 'EHLO'} {name}\r\n".encode())
        offers = [line.replace("=", " ").split() for line in reply.text.upper().split("\n")[1:]]
        if reply.code >= 500 and not self.hop.is_lmtp:
            reply, offers = await connection.ask(f"HELO {name}\r\n".encode()), []
        fix = "check that the scheme in smtp.next_hop is the one that it speaks, and smtp.hostname"
        self._expect(250, reply, "greeting", "our greeting", fix)
        connection.offers = {words[0]: words[1:] for words in offers if words}

    async def _log_in(self, connection: Connection, user: str) -> None:
        def encoded(*words: str) -> bytes:
            return base64.b64encode("\0".join(words).encode()) + b"\r\n"

        mechanisms = connection.offers.get("AUTH", [])
        if "PLAIN" in mechanisms:
            reply = await connection.ask(b"AUTH PLAIN " + encoded("", user, self._password))
        elif "LOGIN" in mechanisms:
            reply = await connection.ask(b"AUTH LOGIN\r\n")
            for word in (user, self._password):
                reply = await connection.ask(encoded(word)) if reply.code == 334 else reply
        else:
            raise self._fault("auth", "offers neither AUTH PLAIN nor LOGIN", "check smtp.next_hop_security")
        if reply.code != 235:
            raise self._fault("auth", f"refused our login ({reply})", "check smtp.next_hop_user and its password")

    async def _introduce(self, connection: Connection, origin: Origin | None) -> None:
        """Makes the next hop judge the client, and not us."""
        offered = connection.offers.get("XCLIENT", [])
        fix = (
            "add our address to its smtpd_authorized_xclient_hosts, "
            "or if it treats that address as a stranger's, set smtp.next_hop_trusts_us = false"
        )
        if "ADDR" not in offered:
            if self._settings.next_hop_trusts_us:
                raise self._fault("xclient", "does not offer XCLIENT, so it would take strangers' mail for ours", fix)
        elif origin:
            for command in origin.commands("XCLIENT", offered):
                self._expect(220, await connection.ask(command), "xclient", "XCLIENT", fix)
            connection.speaks_for = origin
            await self._hello(connection, origin.helo or self._name)

    def _expect(self, code: int, reply: Reply, cause: Cause, what: str, fix: str = "see its log") -> None:
        if reply.code != code:
            trouble = self._fault(cause, f"refused {what} ({reply})", fix)
            trouble.reply = reply if reply.code // 100 == 4 else UNAVAILABLE
            raise trouble

    def _fault(self, cause: Cause, problem: str, fix: str) -> HopTrouble:
        return HopTrouble(cause, f"the next hop {self.hop} {problem}; {fix}")
