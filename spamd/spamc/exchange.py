"""One spamc connection: one request in, one reply out.

It is a plain protocol with no task and no timer, since every message pays for a new one. Whatever goes wrong, the
client gets a one-line refusal or a closed connection, and keeps its own copy of the message.
"""

import asyncio
import logging
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from spamd.admission import Admission, host_of
from spamd.bayes.lesson import Label
from spamd.config import Config
from spamd.errors import StoreError
from spamd.filter.desk import Desk
from spamd.filter.scanner import Arrival
from spamd.filter.verdict import Passage, Verdict, new_id
from spamd.mail.message import Raw
from spamd.mail.reader import ARRIVING
from spamd.spamc import replies
from spamd.spamc.request import Code, Refusal, Request, envelope_of, lesson_of, parse
from spamd.spool import BLOCK_BYTES, Spool

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Shared:
    """What the exchanges of one door have in common."""

    config: Config
    desk: Desk
    admission: Admission
    exchanges: set["Exchange"]


class Exchange(asyncio.Protocol):
    _transport: asyncio.Transport
    _request: Request | None = None
    _head = b""
    _received = 0  # bytes of the message, as it is sent
    _inflater: Any = None
    _is_listening = True  # until the request is whole or refused; what comes after that is thrown away
    _is_refused = _has_ended = _is_congested = False
    _unsent: Iterator[bytes] | None = None

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._spool = Spool(shared.config.state_dir)
        self.opened_at = self.active_at = time.monotonic()

    def abort(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._host = host_of(transport.get_extra_info("peername"))
        if not self._host:
            self.abort()
        elif reason := self._shared.admission.enter(self._host):
            untrusted = Refusal(Code.EX_NOPERM, "this client is not in smtp.trusted_networks")
            busy = Refusal(Code.EX_TEMPFAIL, "too many connections; try again shortly")
            self._send((untrusted if reason == "untrusted" else busy).reply())
        else:
            self._shared.exchanges.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_listening, self._unsent = False, None
        self._spool.close()
        if self in self._shared.exchanges:
            self._shared.exchanges.remove(self)
            self._shared.admission.leave(self._host)

    def data_received(self, data: bytes) -> None:
        self.active_at = time.monotonic()
        if not self._is_listening:
            return
        try:
            if not (request := self._request):
                self._head += data
                if not (parsed := parse(self._head)):
                    return
                request, start = parsed
                self._request, data, self._head = request, self._head[start:], b""
                if request.verb in ("PING", "SKIP"):
                    self._send(replies.PONG if request.verb == "PING" else b"")
                    return
                self._accept(request)
        except Refusal as refusal:
            self._refuse(refusal)
            return
        if request.length is not None:
            data = data[: request.length - self._received]
        self._received += len(data)
        self._take(request, data)

    def eof_received(self) -> bool:
        """Clients close their side after the request, so ours stays open until the reply is out."""
        self._has_ended = True
        if self._is_listening and self._request:
            self._take(self._request, b"")
        elif self._is_listening and self._head:
            self._refuse(Refusal(Code.EX_PROTOCOL, "the request has no blank line after its head"))
        elif self._is_listening or self._is_refused:
            return False
        return True

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested, self.active_at = False, time.monotonic()
        asyncio.get_running_loop().call_soon(self._pump)

    def _accept(self, request: Request) -> None:
        self._check_size(request.length or 0)
        if request.verb == "TELL" and not self._shared.config.spamc.allow_tell:
            raise Refusal(Code.EX_NOPERM, "TELL is off; set spamc.allow_tell = true")
        if request.compressed:
            self._inflater = zlib.decompressobj()

    def _check_size(self, size: int) -> None:
        if size > (most := self._shared.config.smtp.max_message_size):
            raise Refusal(Code.EX_DATAERR, f"the message is over {most}; raise smtp.max_message_size")

    def _take(self, request: Request, data: bytes) -> None:
        """Keeps more of the message, and answers once it is whole."""
        if not self._is_listening:
            return
        try:
            if self._keep(data):
                # A few bytes can unpack to very many, so other clients get a turn between blocks.
                self._transport.pause_reading()
                asyncio.get_running_loop().call_soon(self._take, request, self._inflater.unconsumed_tail)
            elif self._received == request.length or self._has_ended:
                self._answer(request)
            elif self._inflater:
                self._transport.resume_reading()
        except Refusal as refusal:
            self._refuse(refusal)

    def _keep(self, data: bytes) -> bool:
        """Says whether there is more to unpack."""
        try:
            if self._inflater:
                data = self._inflater.decompress(data, BLOCK_BYTES)
                if self._inflater.unused_data:
                    raise zlib.error
            self._check_size(self._spool.size + len(data))
            self._spool.write(data)
        except zlib.error:
            raise Refusal(Code.EX_DATAERR, "the message is not zlib data; send it without Compress") from None
        except OSError as error:
            raise Refusal(Code.EX_TEMPFAIL, f"the message could not be spooled ({error.strerror})") from None
        return bool(self._inflater) and len(data) == BLOCK_BYTES and not self._inflater.eof

    def _answer(self, request: Request) -> None:
        self._is_listening = False
        if self._received < (request.length or 0) or (self._inflater and not self._inflater.eof):
            raise Refusal(Code.EX_PROTOCOL, "the message was cut short")
        if request.verb == "TELL":
            self._telling = asyncio.get_running_loop().create_task(self._tell(self._spool.raw(), lesson_of(request)))
            return
        arrival = Arrival(raw := self._spool.raw(), envelope_of(raw), ARRIVING)
        self._shared.desk.scan(arrival, partial(self._reply, request, arrival, time.perf_counter()))

    def _reply(self, request: Request, arrival: Arrival, started: float, verdict: Verdict) -> None:
        shared, id, (raw, envelope, _) = self._shared, new_id(), arrival
        try:
            self._send(*replies.to_scan(request, raw, verdict, id, shared.config.policy.subject_tag))
        except Exception:
            log.exception("message %s could not be answered", id)
            self.abort()
            return
        seconds = time.perf_counter() - started
        shared.desk.record(Passage(id, "spamc", envelope, verdict, "answered", request.verb, len(raw), seconds), raw)
        self._spool.release_pages()

    async def _tell(self, raw: Raw, label: Label | None) -> None:
        try:
            self._send(replies.to_tell(label, await self._shared.desk.tell(raw, label)))
        except StoreError as error:
            log.warning("a spamc client's lesson failed: %s", error)
            self._refuse(Refusal(Code.EX_TEMPFAIL, "the lesson could not be stored; try again later"))

    def _send(self, opening: bytes, rest: range = range(0)) -> None:
        """The whole reply: `opening`, then those bytes of the message."""
        self._is_listening = False
        if self._transport.is_closing():
            return
        if len(rest) <= BLOCK_BYTES:
            self._transport.write(opening + self._spool.raw()[rest.start : rest.stop])
            self._transport.close()
        else:
            self._transport.write(opening)
            self._unsent = self._blocks(rest)
            self._pump()

    def _blocks(self, rest: range) -> Iterator[bytes]:
        for at, block in zip(rest[::BLOCK_BYTES], self._spool.blocks(rest.start), strict=False):
            yield block[: rest.stop - at]

    def _pump(self) -> None:
        while self._unsent and not self._is_congested and not self._transport.is_closing():
            if block := next(self._unsent, b""):
                self._transport.write(block)
            else:
                self._transport.close()

    def _refuse(self, refusal: Refusal) -> None:
        """A client reads only once it has written all, and closing on unread bytes would destroy the reply."""
        log.warning("the spamc client %s was refused: %s", self._host, refusal)
        self._is_listening, self._is_refused = False, True
        self._spool.close()
        if self._has_ended:
            self._send(refusal.reply())
        elif not self._transport.is_closing():
            self._transport.write(refusal.reply())
            self._transport.write_eof()
            self._transport.resume_reading()
