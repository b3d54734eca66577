"""The path that a message took, from the first hop outside the site back to its origin.

Hops inside the site say nothing about a message, and differ between old mailboxes and relayed mail.
"""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache, lru_cache
from socket import AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

from spamd.config.values import Network, in_networks
from spamd.features.domains import site_of
from spamd.features.sheet import Sheet
from spamd.mail import trace
from spamd.mail.message import Field

MOST_HOPS = 6  # are read
_MOST_LINES = 30  # are searched for them; mail servers take so many for a loop
_HOP_BYTES = 1200  # a line with the longest names and a note on TLS
_READ_CHARACTERS = 200  # of each line, as words
_NAME_CHARACTERS = 80
_KEPT_CLIENTS = 2048  # most mail comes through the same few hosts

_CLAIMED = re.compile(r"[ (][eh][eh]lo[ =]([^ )]*)")  # as Exim and qmail quote the greeting
_RECIPIENT = re.compile(rb"for\s+<?([^\s<>;@]{1,64}@[^\s<>;]{1,80})")
_NUMBERED = re.compile(r"\d[-.x_]\d+[-.x_]\d|\d{6}")
_DATE = re.compile(rb"(\d\d?) +([A-Za-z]{3}) +(\d{4}) +(\d\d?):(\d\d)(?::\d\d)? *(?:([+-]\d\d)(\d\d))?")
_MONTHS = {name: number for number, name in enumerate(b"jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}
_DELAY_MINUTES = (-1440, -20, 20, 1440)
_DELAYS = tuple(f"dated {when} it arrived" for when in ("days after", "after", "when", "before", "days before"))


class Client(NamedTuple):
    """What one Received line says of the host that handed the message over, in lower case."""

    said: str  # the line, up to the id that it gives the message
    names: str = ""  # of the client alone, as we would have put them
    address: str = ""  # "" unless it is a public one
    reverse_name: str = ""
    is_site_mate: bool = False  # its reverse name is of the receiving server's own domain
    facts: tuple[str, ...] = ()
    signals: tuple[tuple[str, ...], ...] = ((), ())  # as the client that entered the site, and as an earlier one


class Route(NamedTuple):
    hops: list[tuple[Client, bytes]]  # each with its line; from the one that entered the site, back in time
    place: int  # of that one's line among the headers; the site itself wrote what is above it
    sender: str  # of the envelope, if the message reached spamd from outside


def route_of(headers: Sequence[Field], site: tuple[Network, ...]) -> Route:
    hops: list[tuple[Client, bytes]] = []
    place, sender, is_settled = 0, "", False
    for at in [at for at, (name, _) in enumerate(headers) if name == b"received"][:_MOST_LINES]:
        line = headers[at][1][:_HOP_BYTES]
        client = _client_of(line.partition(b" id ")[0].partition(b";")[0])
        if not is_settled and client.address and not (site and in_networks(client.address, site)):
            is_settled = bool(hops) and not _is_inside(*hops[0], client)
            if not is_settled:
                hops, place = [], at
                if at == 0 and b"(spamd)" in line:
                    sender = headers[0][1].partition(b"(envelope-from <")[2].partition(b">")[0].decode("latin-1")
        elif not hops:
            continue
        hops.append((client, line))
        if is_settled and len(hops) >= MOST_HOPS:
            break
    return Route(hops[:MOST_HOPS], place, sender)


def _is_inside(client: Client, line: bytes, earlier: Client) -> bool:
    """Whether what seemed the entry lay between two of the site's servers, or was our copy of the earlier hop."""
    return client.is_site_mate or (client.address == earlier.address and b"(spamd)" in line)


@lru_cache(maxsize=_KEPT_CLIENTS)
def _client_of(line: bytes) -> Client:
    text = " ".join(line.decode("latin-1").lower().split())
    if not (address := trace.outside_client(line).decode()):
        return Client(text[:_READ_CHARACTERS])
    helo, _, rest = text[5:].partition(" ")
    seen, _, server = f" {rest}".partition(" by ")
    if "lo" in seen and (claimed := _CLAIMED.search(seen)):
        helo, name = claimed[1], helo
    elif "(exim " in server:  # it quotes the greeting only where that is not the reverse name
        name = helo
    else:
        name = seen[2:].partition("[")[0].rpartition("@")[2].strip() if "[" in seen else ""
    name = name.rstrip(".") if "." in name and "[" not in name else ""
    is_site_mate = site_of(name) == site_of(server.partition(" ")[0]) != ""
    facts = tuple([f"network {network}" for network in networks_of(address)])
    names = f"from {helo[:_NAME_CHARACTERS]} {name[-_NAME_CHARACTERS:]} {address}"
    return Client(text[:_READ_CHARACTERS], names, address, name, is_site_mate, facts, _signals(*_traits(helo, name)))


@cache
def _signals(*traits: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(f"{who} client {trait}" for trait in traits) for who in ("the", "an earlier"))


def _traits(helo: str, reverse_name: str) -> Iterator[str]:
    if not reverse_name:
        yield "has no reverse name"
    elif helo == reverse_name:
        yield "greets with its reverse name"
    elif site_of(helo) != site_of(reverse_name):
        yield "greets with another domain than its own"
    if helo.endswith(("]", *"0123456789")) and ("." in helo or ":" in helo):
        yield "greets with an address"
    elif "." not in helo:
        yield "greets without a domain"
    if _NUMBERED.search(reverse_name):
        yield "has a numbered name, as home lines do"


def read_route(route: Route, written: bytes, sheet: Sheet) -> None:
    """`written` is the Date header."""
    sheet.signal("shape", f"hops from outside: {len(route.hops)}")
    if not route.hops:
        return
    for number, (client, line) in enumerate(route.hops):
        recipient = recipient_of(line).decode("latin-1")
        # How the site's own server words its line says nothing about the sender.
        sheet.words("route", f"{client.said if number else client.names} {recipient}")
        if recipient:
            sheet.words("who", recipient, b"for")
        for fact in client.facts:
            sheet.fact("route", fact)
        for signal in client.signals[number > 0]:
            sheet.signal("shape", signal)
    if (arrived := minutes_of(route.hops[0][1])) and (sent := minutes_of(written)):
        sheet.signal("shape", _DELAYS[bisect(_DELAY_MINUTES, arrived - sent)])
    elif arrived:
        sheet.signal("shape", "no valid date")


def recipient_of(line: bytes) -> bytes:
    """The envelope's recipient, which servers note where there is only one."""
    found = _RECIPIENT.search(line)
    return found[1] if found else b""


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
    found = _DATE.search(text.rpartition(b";")[2][:100])
    if not found:
        return None
    day, month, year, hour, minute, zone_hours, zone_minutes = found.groups(b"0")
    try:
        days = date(int(year), _MONTHS[month.lower()], int(day)).toordinal()
    except (KeyError, ValueError):
        return None
    zone = int(zone_hours) * 60 + int(zone_hours[:1] + zone_minutes)
    return days * 1440 + int(hour) * 60 + int(minute) - zone
