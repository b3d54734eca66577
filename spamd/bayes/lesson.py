"""The values that the ledger takes, keeps and answers with."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.buckets import Buckets

Label = Literal["ham", "spam"]
LABELS: tuple[Label, Label] = ("ham", "spam")  # in the order of the columns of the counts
READY_LESSONS = 25  # of each class

ADMIN = ""  # the account of `train` and TELL, and of the relay's own sample; it is under no cap


class Rank(IntEnum):
    """How far a report is believed. A lower rank never overrides a higher. The numbers are stored."""

    SAMPLE = 1  # the relay's own sample of mail that scored well
    KEPT = 2  # mail that a user read and kept
    PERSON = 3  # a move, or `train`


class Vote(NamedTuple):
    """One account's latest word on one message."""

    account: str
    label: Label
    rank: Rank
    time: float  # seconds since the epoch


class Report(NamedTuple):
    """A request to learn."""

    digest: bytes
    buckets: Buckets
    vote: Vote


# learned: a new row; corrected: its label changed; known: it had that label; overruled: other votes stand against it
Outcome = Literal["learned", "corrected", "known", "overruled"]


Amounts = NDArray[np.uint16]
WEIGHTLESS: Amounts = np.empty(0, np.uint16)

_ROW_BYTES = 250  # a row's text with one vote, and its two entries in Redis's hashes
_VOTE_BYTES = 60


@dataclass(slots=True, eq=False)
class Lesson:
    """A row of the ledger. These fields are all that is stored."""

    digest: bytes
    buckets: Buckets
    votes: tuple[Vote, ...]
    label: Label  # what the votes come to
    amounts: Amounts = field(default_factory=lambda: WEIGHTLESS)  # what it adds to the label's count of each bucket
    margin: float | None = None  # the log-odds that the other lessons gave its label; None if they needed no lesson

    @property
    def size(self) -> int:
        """Roughly the bytes that it takes in Redis."""
        return 3 * len(self.buckets.indices) + self.amounts.nbytes + _ROW_BYTES + _VOTE_BYTES * (len(self.votes) - 1)
