"""One connection, to a client or to the next hop: lines and blocks in, bytes out, and a deadline on every wait.

It takes the place of asyncio's streams, which cost a timer and several calls for each line. Whatever ends it early is
a `Broken`. What the peer sent before it closed its side can still be read, and answered.
"""

import asyncio
import math
import ssl
from collections.abc import Callable
from typing import cast

MAX_LINE_BYTES = 4096  # RFC 5321 asks for 512, and its extensions for about 1,200 more
MOST_UNREAD_BYTES = 64 << 10  # beyond this the kernel holds the rest, and slows the peer down
HANDSHAKE_TIMEOUT = 60.0  # seconds
LINGER = 5.0  # seconds for a peer to take our last words


class Broken(ConnectionResetError):
    """The connection is of no more use. aiosmtpd's command loop ends on a ConnectionResetError."""


class TimedOut(Broken):
    pass


class LineTooLong(Broken):
    pass


class Wire(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, loop: asyncio.AbstractEventLoop, on_connection: Callable[["Wire"], None] | None = None) -> None:
        self._loop, self._on_connection = loop, on_connection
        self._input, self._at = b"", 0
        self._waiter: asyncio.Future[None] | None = None
        self._deadline = self._timer_due = math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._is_late = self._is_paused = self._has_ended = False
        self.is_congested = self.is_tls = False

    @property
    def is_quiet(self) -> bool:
        """Open, with nothing unread."""
        return not self._has_ended and self._at == len(self._input)

    def set_deadline(self, when: float) -> None:
        """For all waits from now on. Putting it off is cheap: the one timer looks at it again when it fires."""
        self._deadline, self._is_late = when, False
        if when < self._timer_due:
            self._set_timer()

    def peek_line(self) -> bytes:
        """The next line if it has arrived whole, else nothing."""
        return self._input[self._at : self._input.find(b"\n", self._at, self._at + MAX_LINE_BYTES) + 1]

    def skip(self, line: bytes) -> None:
        self._at += len(line)

    async def line(self) -> bytes:
        while not (end := self._input.find(b"\n", self._at, self._at + MAX_LINE_BYTES) + 1):
            if len(self._input) - self._at >= MAX_LINE_BYTES:
                raise LineTooLong("sent too long a line")
            await self._change()
        line, self._at = self._input[self._at : end], end
        return line

    async def block(self) -> bytes:
        """All that has arrived, and at least one byte."""
        while self._at == len(self._input):
            await self._change()
        block, self._input, self._at = self._input[self._at :], b"", 0
        return block

    def put_back(self, data: bytes) -> None:
        self._input, self._at = data + self._input[self._at :], 0

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    async def drain(self) -> None:
        """Waits until the peer has taken most of what was written."""
        while self.is_congested:
            await self._change(reading=False)

    async def start_tls(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """As the client if `server_name` is given. Raises OSError."""
        if self._has_ended:
            raise Broken("closed the connection")
        self._input, self._at, self.is_tls = b"", 0, True  # what came in clear must not pass for protected
        self._resume()
        transport = await self._loop.start_tls(
            self.transport,
            self,
            context,
            server_side=server_name is None,
            server_hostname=server_name,
            ssl_handshake_timeout=max(0.1, min(HANDSHAKE_TIMEOUT, self._deadline - self._loop.time())),
        )
        if transport is None:
            raise Broken("closed the connection")
        self.transport = transport

    def close(self) -> None:
        """Sends what is written, if the peer takes it soon."""
        if not self.transport.is_closing():
            if self.transport.get_write_buffer_size():
                self._loop.call_later(LINGER, self.transport.abort)
            self.transport.close()
        self._end()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if self._on_connection:
            self._on_connection(self)

    def data_received(self, data: bytes) -> None:
        self._input, self._at = self._input[self._at :] + data, 0
        if len(self._input) > MOST_UNREAD_BYTES and not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        self._has_ended = True
        self._wake()
        return not self.is_tls  # keep our side open for the replies; TLS has no half-close

    def connection_lost(self, exc: Exception | None) -> None:
        self._end()

    def pause_writing(self) -> None:
        self.is_congested = True

    def resume_writing(self) -> None:
        self.is_congested = False
        self._wake()

    def _change(self, reading: bool = True) -> asyncio.Future[None]:
        if self._has_ended and (reading or self.transport.is_closing()):
            raise Broken("closed the connection")
        if self._is_late:
            raise TimedOut("took too long")
        if reading and self._is_paused:
            self._resume()
        self._waiter = waiter = self._loop.create_future()
        return waiter

    def _wake(self) -> None:
        if (waiter := self._waiter) is not None:
            self._waiter = None
            if not waiter.cancelled():
                waiter.set_result(None)

    def _resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self.transport.resume_reading()

    def _end(self) -> None:
        self._has_ended, self._timer_due = True, -math.inf
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._wake()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self._deadline
        self._timer = self._loop.call_at(self._deadline, self._check_deadline)

    def _check_deadline(self) -> None:
        if self._deadline > self._timer_due:
            self._set_timer()
        else:
            self._is_late, self._timer, self._timer_due = True, None, math.inf
            self._wake()
