"""From sorted mail on disk to what a trial needs of each message, in the order of an index or by date."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from spamd.bayes.lesson import Label
from spamd.buckets import Buckets
from spamd.config import Config
from spamd.errors import SpamdError
from spamd.features import Extractor
from spamd.filter.policy import Rules
from spamd.filter.verdict import Envelope, Verdict
from spamd.mail.digest import digest
from spamd.mail.message import Message
from spamd.mail.reader import read


class Reading(NamedTuple):
    """All that is kept of a message."""

    digest: bytes
    buckets: Buckets
    ruling: Verdict | None  # where a rule of the policy decides, whatever the model says
    arrival: float | None  # seconds since the epoch, if asked for and known


Example = tuple[Label, Reading | None]  # None for a message that could not be read


class Reader:
    def __init__(self, config: Config, repeats: bool, dated: bool) -> None:
        """With `repeats`, the buckets are one field that holds each feature as often as it occurs."""
        self._extractor, self._rules = Extractor(config.features), Rules(config)
        self._tag, self._repeats, self._dated = config.policy.subject_tag, repeats, dated

    def __call__(self, raw: bytes) -> Reading:
        try:
            message = read(raw, own_tag=self._tag)
            if self._repeats:
                buckets = Buckets(indices := self._extractor.occurrences(message), (len(indices),))
            else:
                buckets = self._extractor.buckets(message)
        except Exception as error:
            raise SpamdError(f"it could not be read ({error!r})") from error
        verdict = self._rules.verdict(message, buckets, Envelope(), None, False)
        ruling = verdict._replace(message=None, buckets=None) if verdict.rule else None
        return Reading(digest(raw), buckets, ruling, arrival(message) if self._dated else None)


def arrival(message: Message) -> float | None:
    """By the last server's clock where there is one, since the sender's Date is often false in spam."""
    stamps = [value.rpartition(b";")[2] for name, value in message.headers if name == b"received"]
    for stamp in [*stamps, *(value for name, value in message.headers if name == b"date")]:
        try:
            if parts := parsedate_tz(stamp.decode("latin-1")):
                return mktime_tz(parts)
        except (ValueError, OverflowError):
            continue
    return None


def by_date(examples: Iterable[Example]) -> Iterator[Example]:
    """Oldest first. Mail with no date is spread evenly among the rest, in the order given. They wait on disk."""
    dated: list[tuple[float, bytes, int]] = []  # the digest breaks a tie, so that the label does not
    undated: dict[Label, list[int]] = {"ham": [], "spam": []}
    with tempfile.TemporaryFile() as file:
        for label, reading in examples:
            if reading and reading.arrival is not None:
                dated.append((reading.arrival, reading.digest, file.tell()))
            else:
                undated[label].append(file.tell())
            pickle.dump((label, reading), file)
        queues = [[offset for _, _, offset in sorted(dated)], *undated.values()]
        places = sorted(((at + 0.5) / len(queue), offset) for queue in queues for at, offset in enumerate(queue))
        for _, offset in places:
            file.seek(offset)
            yield pickle.load(file)
