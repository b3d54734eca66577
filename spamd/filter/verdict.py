"""What a door gives the filter, and what it gets back."""

import random
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import Buckets
from spamd.mail.message import Message

Label = Literal["ham", "unsure", "spam", "unscanned"]
Action = Literal["delivered", "rejected", "deferred", "refused", "answered"]
MOST_STARS = 50  # as SpamAssassin


class Envelope(NamedTuple):
    """Who handed a message over, and for whom. Addresses are without angle brackets."""

    client: str = ""  # the IP address; from XFORWARD where a trusted peer sent one
    sender: str = ""
    recipients: tuple[str, ...] = ()


class Verdict(NamedTuple):
    label: Label
    score: float  # on SpamAssassin's scale, to one decimal; at or above `required` exactly when the label is "spam"
    required: float
    reject: bool = False  # the policy wants it refused, for these recipients
    rule: str = ""  # what overruled the model, if anything: "gtube", "blocked", "allowed", "not ready"
    log_odds: float = 0.0  # the model's own word
    message: Message | None = None  # None when unscanned
    buckets: Buckets | None = None
    contributions: NDArray[np.floating] | None = None  # each bucket's part of `log_odds`; None without a model

    @property
    def status(self) -> str:
        """The value of `X-Spam-Status`."""
        answer = "Yes" if self.label == "spam" else "No"
        return f"{answer}, score={self.score:.1f} required={self.required:.1f} verdict={self.label}"

    def headers(self) -> bytes:
        """Our `X-Spam-*` headers, with CRLF."""
        flag = "X-Spam-Flag: YES\r\n" if self.label == "spam" else ""
        stars = "*" * min(int(self.score), MOST_STARS)
        return f"{flag}X-Spam-Status: {self.status}\r\nX-Spam-Level: {stars}\r\n".encode()


def new_id() -> str:
    """What one passage is known by, in the log, the headers, the reply and the dashboard."""
    return f"{random.getrandbits(64):016x}"


@dataclass(frozen=True, slots=True)
class Passage:
    """One message's way through a door, once its client has been answered."""

    id: str
    door: Literal["smtp", "spamc"]
    envelope: Envelope
    verdict: Verdict
    action: Action  # rejected: by our policy; deferred: a 4xx; refused: the next hop's 5xx; answered: to spamc
    reply: str  # the next hop's, or ours
    size: int
    seconds: float  # from the end of the message to the reply
