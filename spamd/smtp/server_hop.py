"""An SMTP or LMTP server as the next hop: transactions over connections that are kept for the next message.

A connection is used again only after a delivery, when the server has forgotten the last client, its XFORWARD
attributes and its errors. One that has gone stale is replaced, and the envelope so far is said again on the new one.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

from spamd.config import Config
from spamd.config.smtp import NextHop
from spamd.smtp.client import UNAVAILABLE, Connection, Dialer, HopTrouble
from spamd.smtp.envelope import Party
from spamd.smtp.hop import ALL_EXTENSIONS, reported
from spamd.smtp.origin import Origin
from spamd.smtp.reply import Reply
from spamd.smtp.wire import Broken, TimedOut

SWEEP_INTERVAL = 0.25  # seconds
# A server has few processes (Postfix 100), so none is held for longer than this by an idle connection or a slow client.
PATIENCE_SWEEPS = 12
CROWD = 10  # connections that wait for its greeting: it has run out of processes, and patience is one sweep
MOST_TRANSACTIONS = 1000  # on one connection, so that a server's reload or a change in DNS takes effect under load too
FIRST_LOOK_TIMEOUT = 2.0  # seconds
NO_UTF8 = Reply(553, "5.6.7 The next mail server takes only ASCII addresses")

_DATA = b"DATA\r\n"

log = logging.getLogger(__name__)


class ServerHop:
    def __init__(self, config: Config, hop: NextHop) -> None:
        self.dialer = Dialer(config, hop)
        self.loop = asyncio.get_running_loop()
        self.timeout = config.smtp.next_hop_timeout
        self.renewal = 0.0 if config.smtp.position == "before-queue" else self.timeout  # Postfix's 100 s are in all
        self.no_utf8 = NO_UTF8.deferred() if config.smtp.position == "after-queue" else NO_UTF8
        self.extensions: tuple[str, ...] = ALL_EXTENSIONS
        self.size_limit = 0
        self.takes_one_recipient = hop.is_lmtp  # LMTP answers for each, and no one SMTP reply could say it all
        self.under_way: set[ServerTransaction] = set()
        self._idle: dict[Origin | None, list[tuple[Connection, int]]] = {}  # by whom they speak for, oldest first
        self._sweeps = self._dialing = 0
        self._sweeper: asyncio.TimerHandle | None = None
        self._is_closed = False

    async def learn_extensions(self) -> None:
        with suppress(HopTrouble):  # the parent reports it; the first connection that succeeds will tell us
            (await self.dial(self.loop.time() + FIRST_LOOK_TIMEOUT, None)).close()

    def begin(self, origin: Origin, is_forwarded: bool) -> "ServerTransaction":
        self.under_way.add(transaction := ServerTransaction(self, origin))
        self._sweeper = self._sweeper or self.loop.call_later(SWEEP_INTERVAL, self._sweep)
        return transaction

    def part_with(self, origin: Origin | None) -> None:
        for connection, _ in self._idle.pop(origin, ()):
            connection.close()

    def close(self) -> None:
        self._is_closed = True
        for origin in list(self._idle):
            self.part_with(origin)

    async def dial(self, deadline: float, origin: Origin | None) -> Connection:
        self._dialing += 1
        try:
            connection = await self.dialer.dial(deadline, origin)
        finally:
            self._dialing -= 1
        offers = connection.offers
        # A mail store keeps UTF-8 headers as it keeps any others; only a UTF-8 address is beyond it.
        stored = ("SMTPUTF8",) if self.dialer.hop.is_lmtp else ()
        self.extensions = tuple(name for name in ALL_EXTENSIONS if name in offers or name in stored)
        self.size_limit = next((int(word) for word in offers.get("SIZE", ()) if word.isdigit()), 0)
        return connection

    def take(self, origin: Origin) -> Connection | None:
        idle = self._idle.get(None) or self._idle.get(origin)
        while idle:
            connection, _ = idle.pop()
            if connection.wire.is_quiet:
                return connection
            connection.close()
        return None

    def keep(self, connection: Connection) -> None:
        if self._is_closed or connection.transactions >= MOST_TRANSACTIONS:
            connection.close()
        else:
            self._idle.setdefault(connection.speaks_for, []).append((connection, self._sweeps))

    def _sweep(self) -> None:
        self._sweeps += 1
        patience = 1 if self._dialing >= CROWD else PATIENCE_SWEEPS
        for origin, idle in list(self._idle.items()):
            while idle and idle[0][1] + patience <= self._sweeps:
                idle.pop(0)[0].close()
            if not idle:
                del self._idle[origin]
        for transaction in self.under_way:
            transaction.sweep(patience)
        self._sweeper = self.loop.call_later(SWEEP_INTERVAL, self._sweep) if self._idle or self.under_way else None


class ServerTransaction:
    def __init__(self, hop: ServerHop, origin: Origin) -> None:
        self._hop, self._origin = hop, origin
        self._connection: Connection | None = None
        self._accepted: list[Party] = []
        self._data_reply: Reply | None = None  # of this connection, if DATA went with the envelope
        self._is_busy = False
        self._sweeps_waited = 0

    async def propose(self, parties: list[Party], data_follows: bool) -> list[Reply]:
        self._is_busy = True
        try:
            replies = await self._say(parties, data_follows)
        except HopTrouble as trouble:
            self._hang_up()
            return [reported(trouble)] * len(parties)
        finally:
            self._is_busy = False
        if not self._accepted and replies[0].code >= 400:
            return [replies[0]] * len(parties)  # and not the 503 for want of a sender, which would be for good
        self._accepted += [party for party, reply in zip(parties, replies, strict=True) if reply.code < 300]
        return replies

    async def deliver(self, blocks: Iterable[bytes], is_spam: bool) -> Reply:
        hop, self._is_busy = self._hop, True
        try:
            if self._data_reply and self._connection and self._connection.wire.is_quiet:
                self._connection.wire.set_deadline(hop.loop.time() + hop.timeout)
            elif not self._data_reply or self._data_reply.code < 400:
                await self._say([], True)
            assert self._data_reply
            if self._data_reply.code >= 400:
                return self._data_reply
            assert self._connection
            reply = await self._connection.send(blocks, hop.renewal)
        except Broken as error:
            return reported(hop.dialer.trouble(error))
        except HopTrouble as trouble:
            return reported(trouble)
        if reply.code < 300:
            hop.keep(self._connection)
            self._connection = None
        return reply

    def close(self) -> None:
        self._hop.under_way.discard(self)
        self._hang_up()

    def sweep(self, patience: int) -> None:
        """Lets go of the connection if the client has kept it waiting."""
        if self._connection and not self._is_busy:
            self._sweeps_waited += 1
            if self._sweeps_waited >= patience:
                self._hang_up()

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._data_reply, self._sweeps_waited = None, None, 0

    async def _say(self, parties: list[Party], data: bool) -> list[Reply]:
        """The replies to `parties`, on whatever connection it takes. Raises HopTrouble."""
        hop = self._hop
        deadline = hop.loop.time() + hop.timeout
        if (held := self._connection) and held.wire.is_quiet and not self._data_reply:
            return await self._converse(held, deadline, [], parties, data)
        self._hang_up()
        if kept := hop.take(self._origin):
            with suppress(_Stale):
                return await self._converse(kept, deadline, self._opening(kept), parties, data, may_be_stale=True)
            self._hang_up()
        fresh = await hop.dial(deadline, self._origin)
        return await self._converse(fresh, deadline, self._opening(fresh), parties, data)

    def _opening(self, connection: Connection) -> list[bytes]:
        """What a connection must hear to be where this transaction is."""
        offers = connection.offers
        forward = "XFORWARD" in offers and not connection.speaks_for
        commands = self._origin.commands("XFORWARD", offers["XFORWARD"]) if forward else []
        return commands + [party.command(offers) for party in self._accepted]

    async def _converse(
        self,
        connection: Connection,
        deadline: float,
        opening: list[bytes],
        parties: list[Party],
        data: bool,
        may_be_stale: bool = False,
    ) -> list[Reply]:
        self._connection, offers = connection, connection.offers
        connection.wire.set_deadline(deadline)
        unfit = [] if "SMTPUTF8" in offers else self._needing_utf8(parties)
        if unfit and not self._accepted and unfit[0] == 0:
            return [self._hop.no_utf8] * len(parties)
        data = data and (not parties or "PIPELINING" in offers)
        commands = opening + [party.command(offers) for at, party in enumerate(parties) if at not in unfit]
        try:
            replies = await connection.ask_all([*commands, _DATA] if data else commands)
        except Broken as error:
            if may_be_stale and not isinstance(error, TimedOut):
                raise _Stale from None
            raise self._hop.dialer.trouble(error) from None
        if replies and replies[-1].code == 421:
            if may_be_stale and len(replies) <= len(opening) + 1:
                raise _Stale
            raise HopTrouble("lost", f"the next hop {self._hop.dialer.hop} hung up ({replies[-1]})", replies[-1])
        if opening:
            self._check_opening(opening, replies)
        self._data_reply = replies.pop() if data else None
        # 530 asks for a login or for TLS: that is for our admin to mend, and no reason to return anyone's mail.
        answers = [reply.deferred() if reply.code == 530 else reply for reply in replies[len(opening) :]]
        for at in unfit:
            answers.insert(at, self._hop.no_utf8)
        return answers

    def _needing_utf8(self, parties: list[Party]) -> list[int]:
        """Their places. Without SMTPUTF8 from the client, odd bytes in an address are for the next hop to judge."""
        if "SMTPUTF8" not in (self._accepted or parties)[0].parameters:
            return []
        return [at for at, party in enumerate(parties) if not party.address.isascii()]

    def _check_opening(self, opening: list[bytes], replies: list[Reply]) -> None:
        for command, reply in zip(opening, replies, strict=False):
            if reply.code < 300:
                continue
            if not command.startswith(b"XFORWARD"):  # the client has had its 250 for this, which can't be taken back
                problem = f"the next hop {self._hop.dialer.hop} refused what it had accepted ({reply})"
                raise HopTrouble("lost", problem, UNAVAILABLE)
            log.warning("the next hop refused XFORWARD (%s), so its log will not name the client", reply)


class _Stale(Exception):
    """A kept connection had been given up by the server. No message has gone over it."""
