"""What a session needs of a next hop, be it a server or a Maildir. Neither raises: trouble is a 4xx reply."""

import logging
from collections.abc import Iterable
from typing import Protocol, get_args

from prometheus_client import Counter

from spamd.smtp.client import Cause, HopTrouble
from spamd.smtp.envelope import Party
from spamd.smtp.origin import Origin
from spamd.smtp.reply import Reply

ALL_EXTENSIONS = ("8BITMIME", "SMTPUTF8", "DSN")

ERRORS = Counter("spamd_next_hop_errors", "Failures to reach, or to finish talking to, the next hop.", ["cause"])
_errors = {cause: ERRORS.labels(cause) for cause in get_args(Cause)}  # each is 0 from the start, for `increase`
DEFERRALS = Counter("spamd_envelope_deferrals", "Senders and recipients that got a 4xx for the next hop's sake.")

log = logging.getLogger(__name__)


class Transaction(Protocol):
    """One message, from MAIL to its last reply."""

    async def propose(self, parties: list[Party], data_follows: bool) -> list[Reply]:
        """A reply for each: the sender first, in the first call, and then recipients."""

    async def deliver(self, blocks: Iterable[bytes], is_spam: bool) -> Reply:
        """A 2xx means that the next hop has taken on the message, for every recipient that it accepted."""

    def close(self) -> None: ...


class Hop(Protocol):
    extensions: tuple[str, ...]  # which of ALL_EXTENSIONS a client may count on
    size_limit: int  # 0 if it states none
    takes_one_recipient: bool

    async def learn_extensions(self) -> None: ...
    def begin(self, origin: Origin, is_forwarded: bool) -> Transaction: ...
    def part_with(self, origin: Origin) -> None:
        """That client has left."""

    def close(self) -> None:
        """Transactions that are under way still finish."""


def reported(trouble: HopTrouble) -> Reply:
    """Counts and logs it, and gives what to tell the client."""
    _errors[trouble.cause].inc()
    log.warning("%s", trouble)
    return trouble.reply
