"""One client's SMTP session: who it is, and each envelope, which goes to the next hop as it arrives."""

from collections.abc import Callable

from spamd.admission import Admission
from spamd.filter.desk import Desk
from spamd.filter.verdict import Envelope
from spamd.smtp.dialogue import Dialogue
from spamd.smtp.envelope import Party, is_ours, parse_recipient, parse_sender
from spamd.smtp.hop import DEFERRALS, Transaction
from spamd.smtp.origin import Origin, clean, with_names
from spamd.smtp.reply import OK, TOO_LARGE, UNTRUSTED, Refused, Reply
from spamd.smtp.setup import Setup
from spamd.smtp.transit import Transit
from spamd.smtp.wire import Broken, Wire

MOST_AHEAD = 100  # pipelined recipients that are taken in one go
_TOO_MANY = Reply(452, "4.5.3 Too many recipients; send the rest in another message")
_NOT_OURS = Reply(554, "5.7.1 Relay access denied")


class Session(Dialogue):
    def __init__(
        self, wire: Wire, current: Callable[[], Setup], desk: Desk, admission: Admission, peer: Origin
    ) -> None:
        super().__init__(wire, current())
        self._current, self._desk, self._admission = current, desk, admission
        self._peer = self._origin = peer
        self._is_looked_up = False
        self._forwarded: Origin | None = None
        self._transaction: Transaction | None = None
        self._accepted: list[Party] = []  # the sender, then the recipients
        self._setback: Reply | None = None  # the last 4xx, which stands in for the 503s that follow from it

    @property
    def is_in_transaction(self) -> bool:
        return bool(self._transaction or self._forwarded)

    @property
    def _is_trusted(self) -> bool:
        return self._admission.trusts(self._peer.addr)

    def _set_rset_state(self) -> None:
        if self._transaction:
            self._transaction.close()
        self._transaction = self._forwarded = self._setback = None
        self._accepted = []
        if self.transport is None:
            self.setup.hop.part_with(self._origin)

    async def smtp_HELO(self, hostname: str) -> None:
        if self._greet(hostname, "SMTP"):
            self.say(f"250 {self.hostname}\r\n".encode())

    async def smtp_EHLO(self, hostname: str) -> None:
        if self._greet(hostname, "ESMTP"):
            self.say(self.setup.offers(self._is_trusted, self.wire.is_tls))

    def _greet(self, hostname: str | None, protocol: str) -> bool:
        if not hostname:
            self.answer(Reply(501, "5.5.4 Syntax: EHLO hostname"))
            return False
        self._set_rset_state()
        self._peer = self._peer._replace(proto=protocol, helo=clean(hostname))
        return True

    async def smtp_STARTTLS(self, arg: str) -> None:
        context = self._current().tls
        if not context or self.wire.is_tls or arg:
            return self.answer(Reply(503 if self.wire.is_tls else 501 if context else 502, "5.5.1 No TLS to start"))
        self._set_rset_state()
        self._peer = self._peer._replace(helo="")
        self.answer(Reply(220, "2.0.0 Ready to start TLS"))
        self.expect_more()
        try:
            return await self.wire.start_tls(context)
        except OSError:
            raise Broken from None

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if not self._is_trusted:
            self.answer(Reply(550, "5.7.0 XFORWARD is not for this client"))
        elif self._transaction:
            self.answer(Reply(503, "5.5.1 A message is under way"))
        else:
            self._forwarded = (self._forwarded or Origin()).with_forwarded(arg or "")
            self.answer(OK)

    async def smtp_MAIL(self, arg: str | None) -> None:
        if not self._peer.helo or self._transaction:
            return self.answer(Reply(503, "5.5.1 A message is under way" if self._transaction else "5.5.1 EHLO first"))
        setup = self.setup = self._current()
        if not (setup.is_front or self._is_trusted):  # since a reload
            return self.answer(UNTRUSTED)
        try:
            sender = parse_sender(arg or "")
            if sender.size > setup.settings.max_message_size:
                raise Refused(*TOO_LARGE)
        except Refused as refused:
            return self._tell(setup.refusal(refused.reply))
        if not self._is_trusted:
            sender.parameters.pop("AUTH", None)  # the next hop might believe it, coming from us
        if setup.is_front and not (self._is_looked_up or self._forwarded):
            self._peer, self._is_looked_up = await with_names(self._peer), True
        self._origin, self._setback = self._forwarded or self._peer, None
        self._transaction = transaction = setup.hop.begin(self._origin, self._forwarded is not None)
        await self._propose(transaction, sender)
        if not self._accepted:
            transaction.close()
            self._transaction = None
        return None

    async def smtp_RCPT(self, arg: str | None) -> None:
        if not self._transaction:
            return self.answer(self._setback or Reply(503, "5.5.1 MAIL first"))
        try:
            recipient = self._recipient(arg or "", len(self._accepted) - 1)
        except Refused as refused:
            return self._tell(self.setup.refusal(refused.reply))
        return await self._propose(self._transaction, recipient)

    def _recipient(self, argument: str, others: int) -> Party:
        setup, recipient = self.setup, parse_recipient(argument)
        if setup.is_front and not is_ours(recipient.address, setup.domains):
            raise Refused(*_NOT_OURS)
        if others >= (1 if setup.hop.takes_one_recipient else setup.settings.max_recipients):
            raise Refused(*_TOO_MANY)
        return recipient

    async def _propose(self, transaction: Transaction, first: Party) -> None:
        """Passes it on, together with the recipients that the client has pipelined behind it."""
        wire, parties = self.wire, [first]
        while (line := wire.peek_line())[:5].upper() == b"RCPT " and len(parties) < MOST_AHEAD:
            try:
                argument = line[5:].strip().decode(errors="surrogateescape")
                parties.append(self._recipient(argument, len(self._accepted) + len(parties) - 1))
            except Refused:
                break  # the command loop comes to it next
            wire.skip(line)
            self.commands_left -= 1
        # Where spam may be refused DATA waits for the verdict, since only hanging up can take it back.
        data_follows = line.upper() == b"DATA\r\n" and not self.setup.config.policy.reject
        for party, reply in zip(parties, await transaction.propose(parties, data_follows), strict=True):
            if reply.code < 300:
                self._accepted.append(party)
            elif reply.code < 500:
                DEFERRALS.inc()  # no message may follow, and then nothing else counts it
            if self.transport:
                self._tell(reply)

    def _tell(self, reply: Reply) -> None:
        if reply.code // 100 == 4:
            self._setback = reply
        self.answer(reply)

    async def smtp_DATA(self, arg: str) -> None:
        if not self._transaction or len(self._accepted) < 2:
            return self.answer(self._setback or Reply(503, "5.5.1 No recipient was accepted"))
        if arg:
            return self.answer(Reply(501, "5.5.4 Syntax: DATA"))
        self.say(b"354 End with <CR><LF>.<CR><LF>\r\n")
        sender, *recipients = [party.readable for party in self._accepted]
        envelope = Envelope(self._origin.addr, sender, tuple(recipients))
        transit = Transit(self.setup, self._desk, self._origin, envelope)
        try:
            rest = None
            while rest is None:
                self.expect_more()
                rest = transit.feed(await self.wire.block())
            self.wire.put_back(rest)
            reply = await transit.finish(self._transaction, self._protocol())
        finally:
            transit.close()
        self._set_rset_state()
        self.start_afresh()
        return self.answer(reply)

    def _protocol(self) -> str:
        """As RFC 3848 and RFC 6531 name it."""
        if self._forwarded and self._forwarded.proto:
            return self._forwarded.proto
        protocol = "UTF8SMTP" if "SMTPUTF8" in self._accepted[0].parameters else self._peer.proto
        return protocol + "S" if self.wire.is_tls and protocol != "SMTP" else protocol
