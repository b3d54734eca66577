"""What a message in a folder says about itself, and what that teaches. No I/O."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from spamd.bayes.lesson import Label, Rank
from spamd.config.values import Network, in_networks
from spamd.imap.folders import Role
from spamd.mail import fields, reader, trace

IDENTITY_BYTES = 8
JUNK_KEYWORD = "$junk"

_NAMING = (b"received", b"message-id", b"date", b"from", b"subject")
# By a client that logged in (RFC 3848), or through Postfix's or Exim's `sendmail`.
_is_submission = re.compile(rb"\swith\s+(?:(?:e|utf8)smtps?a|local)\s|\sfrom userid \d", re.I).search
_is_delivery = re.compile(rb"\swith\s+lmtp", re.I).search


class Past(IntEnum):
    """What was last known of a message that has had to do with Junk. The numbers are stored."""

    JUNKED = 1
    RESCUED = 2


class Header(NamedTuple):
    # Of one delivery: a move keeps it, and the same message sent again has other Received lines. So a sender can't
    # make a second copy in the inbox look like the rescue of the first.
    identity: bytes
    stamp: str  # our verdict; "" if it has none
    flagged_by_another: bool  # by the filter that the site had before
    submitted: bool  # it says that it began at this site
    stayed_inside: bool  # it has hops, and none from outside


def read_header(header: bytes, size: int, site: tuple[Network, ...]) -> Header:
    found = fields.split(header, 0, len(header))[0]
    names = b"".join(b"".join(value.split()) for name, value in found if name in _NAMING)
    identity = hashlib.blake2b(b"%d %s" % (size - len(header), names), digest_size=IDENTITY_BYTES).digest()
    stamp = reader.read(header).stamp
    flagged = not stamp and any(name == b"x-spam-flag" and value.upper() == b"YES" for name, value in found)
    has_hops = False
    for hop in (value for name, value in found if name == b"received" and not _is_delivery(value)):
        if _is_submission(hop):
            return Header(identity, stamp, flagged, True, False)
        if (client := trace.outside_client(hop)) and not in_networks(client.decode(), site):
            return Header(identity, stamp, flagged, False, False)
        has_hops = True
    return Header(identity, stamp, flagged, False, has_hops)


@dataclass(frozen=True, slots=True)
class Sighting:
    """A message about which something is new."""

    folder: str
    role: Role
    uid: int
    arrival: float
    flags: frozenset[str]  # lower case
    header: Header
    # What is new: any of "arrived" (in this folder), "marked" and "unmarked" (with $Junk), "answered" and "kept".
    news: frozenset[str]
    was_there: bool  # the folder is read for the first time, so nobody was seen to put it there

    @property
    def is_deleted(self) -> bool:
        return "\\deleted" in self.flags


class Conclusion(NamedTuple):
    sighting: Sighting  # the copy to learn from
    label: Label
    rank: Rank


@dataclass(frozen=True, slots=True)
class Circumstances:
    sieve_files_spam: bool
    is_first_sync: bool


def is_in_two_places(copies: Sequence[Sighting]) -> bool:
    """New in Junk and new outside it: perhaps a client is between its COPY and its deleting."""
    arrived = [copy for copy in copies if "arrived" in copy.news and not copy.is_deleted and not copy.was_there]
    return len({copy.role == "junk" for copy in arrived}) == 2


def conclude(copies: Sequence[Sighting], past: Past | None, circumstances: Circumstances) -> Conclusion | None:
    """What the copies of one message teach."""
    tagged = copies[0].header.stamp == "spam"
    in_junk = sorted((copy for copy in copies if copy.role == "junk"), key=lambda copy: copy.is_deleted)
    outside = [copy for copy in copies if copy.role != "junk" and not copy.is_deleted]
    arrived = [copy for copy in outside if "arrived" in copy.news]

    def as_spam(copy: Sighting) -> Conclusion | None:
        # Our own verdict is no lesson, unless the user has put the message back, which takes a rescue back.
        return None if tagged and past != Past.RESCUED else Conclusion(copy, "spam", Rank.PERSON)

    if in_junk and not (in_junk[0].is_deleted and arrived):
        return as_spam(in_junk[0])
    # A client that is not the one that set $Junk leaves it on when it moves the message out.
    if arrived and (in_junk or past):
        return Conclusion(arrived[0], "ham", Rank.PERSON)
    ordinary = [copy for copy in outside if copy.role == "ordinary"]
    for copy in ordinary:
        if JUNK_KEYWORD in copy.flags:
            return as_spam(copy) if "marked" in copy.news else None
    for copy in ordinary:
        if tagged:
            if "answered" in copy.news or ("arrived" in copy.news and circumstances.sieve_files_spam):
                return Conclusion(copy, "ham", Rank.PERSON)
        elif "unmarked" in copy.news:
            return Conclusion(copy, "ham", Rank.PERSON)
        elif "kept" in copy.news and not past and _speaks_for_ham(copy, circumstances):
            return Conclusion(copy, "ham", Rank.KEPT)
    return None


def _speaks_for_ham(copy: Sighting, circumstances: Circumstances) -> bool:
    header = copy.header
    # Mail from outside passes the relay. Old mail has no stamp either way, and an earlier site's hops.
    is_local = header.submitted or (header.stayed_inside and not header.stamp and not circumstances.is_first_sync)
    # Thunderbird sets `Junk` by itself: too weak for a lesson, but enough to doubt the message.
    return not (is_local or header.flagged_by_another or copy.flags & {"junk", "\\draft"})
