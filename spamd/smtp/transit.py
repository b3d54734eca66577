"""One message from its first byte to its last reply: spooled, scanned, stamped, delivered and recorded."""

import asyncio
import logging
import time
from collections.abc import Iterator

from spamd import metrics
from spamd.filter.desk import Desk
from spamd.filter.scanner import Arrival
from spamd.filter.verdict import Action, Envelope, Passage, Verdict, new_id
from spamd.mail.fields import FULLY_READ_BYTES, header_end
from spamd.mail.message import Raw
from spamd.mail.stamp import stamp
from spamd.mail.trace import received_line
from spamd.smtp.data import DataReader
from spamd.smtp.hop import Transaction
from spamd.smtp.origin import UNKNOWN_FOR_NOW, Origin
from spamd.smtp.reply import LOCAL_TROUBLE, NO_ROOM, TOO_LARGE, Reply
from spamd.smtp.setup import Setup
from spamd.spool import Spool

MOST_HOPS = 100  # RFC 5321's figure for a loop
MOST_OWN_HOPS = 10  # forwarding can bring a message back here, but not this often; Postfix would bounce at 50 in all
LOOP = Reply(554, "5.4.6 The message is going round in a loop")

_ACTIONS: dict[int, Action] = {2: "delivered", 4: "deferred", 5: "refused"}
_receive_seconds = metrics.STAGE_SECONDS.labels("receive")
_deliver_seconds = metrics.STAGE_SECONDS.labels("deliver")

log = logging.getLogger(__name__)


class Transit:
    """`feed` it until that returns what follows the message, then `finish` it. Always `close` it."""

    def __init__(self, setup: Setup, desk: Desk, origin: Origin, envelope: Envelope) -> None:
        self._setup, self._desk, self._origin, self._envelope = setup, desk, origin, envelope
        self._id = new_id()
        self._reader, self._spool = DataReader(), Spool(setup.config.state_dir)
        self._size = 0
        self._refusal: Reply | None = None  # once there is one, the rest is read and dropped
        self._started = time.perf_counter()

    def feed(self, block: bytes) -> bytes | None:
        data = self._reader.feed(block)
        self._size += len(data)
        if self._size > self._setup.settings.max_message_size:
            self._give_up(self._setup.refusal(TOO_LARGE))
        elif not self._refusal:
            try:
                self._spool.write(data)
            except OSError as error:
                folder = self._setup.config.state_dir / "spool"
                log.error("message %s can't be kept in %s (%s); make room there", self._id, folder, error.strerror)
                self._give_up(NO_ROOM)
        return self._reader.rest

    async def finish(self, transaction: Transaction, protocol: str) -> Reply:
        setup, envelope, ended = self._setup, self._envelope, time.perf_counter()
        _receive_seconds.observe(ended - self._started)
        verdict, raw, reply = None, self._spool.raw(), self._refusal
        try:
            if not reply:
                received = self._received_line(protocol)
                scanned: asyncio.Future[Verdict] = asyncio.Future()
                self._desk.scan(Arrival(raw, envelope, received), scanned.set_result)
                verdict = await scanned
                is_spam = verdict.label == "spam"
                head, offset = stamp(raw, received + verdict.headers(), setup.config.policy.subject_tag * is_spam)
                self._spool.release_pages()
                if not (reply := self._objection(verdict, raw)):
                    started = time.perf_counter()
                    reply = await transaction.deliver(self._blocks(head, offset), is_spam)
                    _deliver_seconds.observe(time.perf_counter() - started)
                else:
                    self._refusal = reply
        except Exception:
            log.exception("message %s could not be passed on", self._id)
            reply = LOCAL_TROUBLE
        action = "rejected" if self._refusal and reply.code >= 500 else _ACTIONS[reply.code // 100]
        verdict = verdict or Verdict("unscanned", 0.0, setup.config.policy.spam_score)
        seconds = time.perf_counter() - ended
        self._desk.record(Passage(self._id, "smtp", envelope, verdict, action, str(reply), self._size, seconds), raw)
        return reply

    def close(self) -> None:
        self._spool.close()

    def _received_line(self, protocol: str) -> bytes:
        """Behind Postfix, its line names the recipient. One of several is never named, since that would tell a Bcc."""
        origin, recipients = self._origin, self._envelope.recipients
        return received_line(
            helo=origin.helo,
            client=origin.addr,
            reverse_name="" if origin.name == UNKNOWN_FOR_NOW else origin.name,
            by=self._setup.name,
            protocol=protocol,
            id=self._id,
            sender=self._envelope.sender,
            when=time.time(),
            recipient=recipients[0] if self._setup.is_front and len(recipients) == 1 else "",
        )

    def _give_up(self, reply: Reply) -> None:
        self._refusal = reply
        self._spool.close()

    def _objection(self, verdict: Verdict, raw: Raw) -> Reply | None:
        if verdict.reject:
            return Reply(550, f"5.7.1 The message was refused as spam (id {self._id})")
        return self._setup.refusal(LOOP) if _is_looping(raw, self._setup.name) else None

    def _blocks(self, head: bytes, offset: int) -> Iterator[bytes]:
        blocks = self._spool.blocks(offset)
        yield head + next(blocks, b"")
        yield from blocks


def _is_looping(raw: Raw, own_name: str) -> bool:
    header = b"\n" + raw[: header_end(raw, 0, min(len(raw), FULLY_READ_BYTES))]
    hops = header.count(b"\nReceived:")
    return hops >= MOST_HOPS or (
        hops >= MOST_OWN_HOPS and header.count(f"by {own_name} (spamd)".encode()) >= MOST_OWN_HOPS
    )
