"""aiosmtpd's server on a `Wire`: its command loop and its simple verbs, made cheap and kept within limits.

Whatever goes wrong in a command is a 451 and a fresh start. A client that is too slow, or only talks, gets a 421.
"""

import asyncio
import logging
from collections import defaultdict
from typing import Any, ClassVar

from aiosmtpd.smtp import SMTP, Session

from spamd.smtp.reply import LOCAL_TROUBLE, Refused, Reply, as_text, encoded
from spamd.smtp.setup import Setup
from spamd.smtp.wire import MAX_LINE_BYTES, Broken, LineTooLong, TimedOut, Wire

SPARE_COMMANDS = 200  # between two messages, beyond one for each recipient
CLOSING_PATIENCE = 60.0  # seconds for a message under way when we stop; the parent waits 85
VERBS = ("HELO", "EHLO", "STARTTLS", "XFORWARD", "MAIL", "RCPT", "DATA", "RSET", "NOOP", "VRFY", "EXPN", "HELP", "QUIT")

_METHODS = [(verb, f"smtp_{verb}") for verb in VERBS]
_CLOSING = Reply(421, "4.3.2 Shutting down; try again shortly")
_STATUS = {"500": "5.5.2", "501": "5.5.4", "502": "5.5.1", "503": "5.5.1"}  # aiosmtpd's replies have none

log = logging.getLogger(__name__)
logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd's, where any client could cause a warning


class Dialogue(SMTP):
    # SMTP.__init__ inspects its own class anew for each connection, which costs more than relaying a message. So it is
    # not called, and what its command loop reads is set here.
    command_size_limit = MAX_LINE_BYTES
    command_size_limits: ClassVar[dict[str, int]] = defaultdict(lambda: MAX_LINE_BYTES)  # type: ignore[misc]
    enable_SMTPUTF8 = _tls_handshake_okay = True
    require_starttls = _enforce_call_limit = _auth_required = False
    _proxy_timeout = None
    _last_moment: float
    _handle_hooks: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]

    def __init__(self, wire: Wire, setup: Setup) -> None:
        self.wire, self.setup = wire, setup
        self.loop = asyncio.get_running_loop()
        self.hostname, _, self.__ident__ = setup.banner.partition(" ")
        self.session = Session(self.loop)
        self.transport = self._reader = self._writer = self  # type: ignore[assignment]
        self._smtp_methods = {verb: getattr(self, method) for verb, method in _METHODS}
        self._replies: list[bytes] = []
        self._is_closing = False
        self.start_afresh()

    @property
    def is_in_transaction(self) -> bool:
        raise NotImplementedError

    async def run(self) -> None:
        try:
            await self._handle_client()
        except TimedOut:
            self.answer(_CLOSING if self._is_closing else Reply(421, "4.4.2 That took too long"))
        except LineTooLong:
            self.answer(self.setup.refusal(Reply(500, "5.5.2 The line is too long")))
        except Broken:
            pass
        finally:
            self.close()
            self._set_rset_state()
            self.flush()
            self.wire.close()
            self.__dict__.clear()  # it refers to itself, and would otherwise wait for the garbage collector

    def wind_up(self) -> None:
        """Ends it now if it is idle, or else after the message that is under way."""
        self._is_closing = True
        self._last_moment = min(self._last_moment, self.loop.time() + CLOSING_PATIENCE)
        self.wire.set_deadline(self._last_moment if self.is_in_transaction else self.loop.time())

    def start_afresh(self) -> None:
        """Gives the client its time and its commands for one more message."""
        self._last_moment = self.loop.time() + self.setup.settings.message_timeout
        self.commands_left = self.setup.settings.max_recipients + SPARE_COMMANDS

    def expect_more(self) -> None:
        """Call it before each wait for the client. Replies to pipelined commands go out together."""
        self.flush()
        now = self.loop.time()
        if now > self._last_moment:
            raise TimedOut
        self.wire.set_deadline(min(now + self.setup.settings.idle_timeout, self._last_moment))

    def answer(self, reply: Reply) -> None:
        self._replies.append(encoded(reply))
        if reply.code == 421:
            self.close()

    def say(self, reply: bytes) -> None:
        self._replies.append(reply)

    def flush(self) -> None:
        if self._replies:
            self.wire.write(b"".join(self._replies))
            self._replies.clear()

    # What follows is what aiosmtpd calls on its reader, its writer, its transport and itself.

    async def readuntil(self) -> bytes:
        wire = self.wire
        self.commands_left -= 1
        if self.commands_left < 0:
            self.answer(Reply(421, "4.7.0 Too many commands without a message"))
            raise Broken
        if self._is_closing and not self.is_in_transaction:
            raise TimedOut
        if line := wire.peek_line():
            wire.skip(line)
            return line
        self.expect_more()
        if wire.is_congested:
            await wire.drain()
        return await wire.line()

    def close(self) -> None:
        self.transport = None  # which ends the command loop

    async def push(self, status: str) -> None:  # type: ignore[override]
        if (code := status[:3]) == "220":
            self.say(f"{status}\r\n".encode())
        else:
            text = as_text(status[4:200].encode(errors="replace"))
            self.answer(Reply(int(code), f"{_STATUS[code]} {text}" if code in _STATUS and text[1:2] != "." else text))

    async def handle_exception(self, error: Exception) -> str:
        if isinstance(error, Refused):
            return str(self.setup.refusal(error.reply))
        log.error("an SMTP command failed", exc_info=error)
        self._set_rset_state()
        return str(LOCAL_TROUBLE)

    def _set_rset_state(self) -> None:
        raise NotImplementedError

    def _reset_timeout(self, duration: float | None = None) -> None:
        pass  # the wire keeps the time

    async def smtp_QUIT(self, arg: str) -> None:
        self.say(b"221 2.0.0 Bye\r\n")
        self.close()

    async def smtp_VRFY(self, arg: str) -> None:
        self.answer(Reply(252, "2.0.0 Send the mail, and see"))

    async def smtp_HELP(self, arg: str) -> None:
        self.answer(Reply(214, "2.0.0 See RFC 5321"))
