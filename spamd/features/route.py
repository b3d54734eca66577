"""The path that a message took, from the first hop outside the site back to its origin.

Hops inside the site say nothing about a message, and differ between old mailboxes and relayed mail.
"""

import re
from collections.abc import Sequence
from datetime import date
from socket import AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

from spamd.config.values import Network, in_networks
from spamd.features.domains import site_of
from spamd.features.sheet import Sheet
from spamd.mail import trace
from spamd.mail.message import Field

MOST_HOPS = 6  # are read
_MOST_LINES = 30  # are searched for them; mail servers take so many for a loop
_HOP_BYTES = 400
_PART_CHARACTERS = 90

_CLAIMED = re.compile(r"[ (][eh][eh]lo[ =]([^ )]*)")  # as Exim and qmail quote the greeting
_NUMBERED = re.compile(r"\d[-.x_]\d+[-.x_]\d|\d{6}")
_DATE = re.compile(rb"(\d\d?) +([A-Za-z]{3}) +(\d{4}) +(\d\d?):(\d\d)(?::\d\d)? *(?:([+-]\d\d)(\d\d))?")
_MONTHS = {name: number for number, name in enumerate(b"jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}
_DELAYS = (
    (-1440, "dated days after it arrived"),
    (-20, "dated hours after it arrived"),
    (20, "dated when it arrived"),
    (1440, "dated hours before it arrived"),
)


class Hop(NamedTuple):
    """One Received line, in lower case."""

    address: str  # of the client; "" unless it is a public one
    helo: str
    reverse_name: str
    server: str  # what follows "by", but for the time


class Route(NamedTuple):
    hops: list[Hop]  # from the one that entered the site, back in time
    place: int = 0  # of that one's line among the headers; the site itself wrote what is above it
    sender: str = ""  # of the envelope, if the message reached spamd from outside


def parse_hop(line: bytes) -> Hop:
    text = " ".join(line[:_HOP_BYTES].decode("latin-1").lower().split())
    text = text.rpartition(";")[0] or text
    if not text.startswith("from "):
        return Hop("", "", "", text.removeprefix("by "))
    helo, _, rest = text[5:].partition(" ")
    seen, _, server = f" {rest}".partition(" by ")
    if "lo" in seen and (claimed := _CLAIMED.search(seen)):
        helo, name = claimed[1], helo
    else:
        name = seen[2:].partition("[")[0].rpartition("@")[2].strip() if "[" in seen else ""
    name = name.rstrip(".") if "." in name and "[" not in name else ""
    return Hop(trace.outside_client(line).decode(), helo, name, server)


def route_of(headers: Sequence[Field], site: tuple[Network, ...]) -> Route:
    hops: list[Hop] = []
    place, sender, is_open = 0, "", True
    for at in [at for at, (name, _) in enumerate(headers) if name == b"received"][:_MOST_LINES]:
        line = headers[at][1]
        if not hops and (b"[127.0.0.1]" in line.partition(b"by ")[0].partition(b"(")[2]):
            continue  # the commonest inner hop, found cheaply
        hop = parse_hop(line)
        is_outside = hop.address and not (site and in_networks(hop.address, site))
        if hops and not (is_outside and is_open and _follows_entry(hop, hops)):
            hops.append(hop)
            is_open = is_open and not is_outside
            if len(hops) == MOST_HOPS:
                break
        elif is_outside:
            hops, place = [hop], at
            if at == 0 and trace.OURS.search(line):
                sender = line.partition(b"(envelope-from <")[2].partition(b">")[0].decode("latin-1")
    return Route(hops, place, sender)


def _follows_entry(hop: Hop, hops: list[Hop]) -> bool:
    """Whether what seemed the entry into the site was our copy of this hop, or lay between two of its servers."""
    entry = hops[0]
    is_copy = len(hops) == 1 and hop.address == entry.address and "(spamd)" in entry.server
    return is_copy or site_of(entry.reverse_name) == site_of(entry.server.partition(" ")[0]) != ""


def read_route(route: Route, headers: Sequence[Field], written: bytes, sheet: Sheet) -> None:
    """`written` is the Date header."""
    sheet.signal("shape", f"hops from outside: {len(route.hops)}")
    for number, hop in enumerate(route.hops):
        client = f"{hop.helo[:_PART_CHARACTERS]} {hop.reverse_name[-_PART_CHARACTERS:]} {hop.address}"
        # How the site's own server words its line says nothing about the sender.
        server = hop.server[:_PART_CHARACTERS] if number else hop.server.partition(" for ")[2][:_PART_CHARACTERS]
        sheet.words("route", f"{client} {server}")
        if hop.address:
            for network in networks_of(hop.address):
                sheet.fact("route", f"network {network}")
            _read_names(hop, "an earlier client" if number else "client", sheet)
    if route.hops and (arrived := minutes_of(headers[route.place][1])):
        sent = minutes_of(written)
        delays = (name for most, name in _DELAYS if sent and arrived - sent <= most)
        sheet.signal("shape", next(delays, "dated days before it arrived" if sent else "no valid date"))


def _read_names(hop: Hop, who: str, sheet: Sheet) -> None:
    if not hop.reverse_name:
        sheet.signal("shape", f"{who} has no reverse name")
    elif hop.helo == hop.reverse_name:
        sheet.signal("shape", f"{who} greets with its reverse name")
    elif site_of(hop.helo) != site_of(hop.reverse_name):
        sheet.signal("shape", f"{who} greets with another domain than its own")
    if "." not in hop.helo:
        sheet.signal("shape", f"{who} greets without a domain")
    elif hop.helo[-1] in "0123456789]":
        sheet.signal("shape", f"{who} greets with an address")
    if _NUMBERED.search(hop.reverse_name):
        sheet.signal("shape", f"{who} has a numbered name, as home lines do")


def networks_of(address: str) -> tuple[str, ...]:
    """The provider's network and the local one: /16 and /24, or /32 and /48."""
    if ":" not in address:
        first, second, third, _ = address.split(".")
        return f"{first}.{second}.0.0/16", f"{first}.{second}.{third}.0/24"
    try:
        packed = inet_pton(AF_INET6, address)
    except OSError:
        return ()
    return tuple(f"{inet_ntop(AF_INET6, packed[:size] + bytes(16 - size))}/{8 * size}" for size in (4, 6))


def minutes_of(text: bytes) -> int | None:
    found = _DATE.search(text[-60:])
    if not found:
        return None
    day, month, year, hour, minute, zone_hours, zone_minutes = found.groups(b"0")
    try:
        days = date(int(year), _MONTHS[month.lower()], int(day)).toordinal()
    except (KeyError, ValueError):
        return None
    zone = int(zone_hours) * 60 + int(zone_hours[:1] + zone_minutes)
    return days * 1440 + int(hour) * 60 + int(minute) - zone
