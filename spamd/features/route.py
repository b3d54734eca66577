"""The path that a message took, from the first hop outside the site back to its origin.

Hops inside the site say nothing about a message, and differ between old mailboxes and relayed mail.
"""

import re
from collections.abc import Sequence
from datetime import date
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

from spamd.config.values import Network, in_networks
from spamd.features.domains import site_of
from spamd.features.sheet import Sheet

_MOST_HOPS = 6  # read one by one; more are only counted
_MOST_INNER_HOPS = 20
_HOP_BYTES = 500

_ADDRESS = re.compile(r"[\[(@](?:ipv6:)?([0-9a-f.:]{3,45})[\])]")
_CLAIMED = re.compile(r"[ (][eh][eh]lo[ =]([^ )]*)")  # as Exim and qmail quote the greeting
_PRIVATE = re.compile(
    r"(?:0|10|127|169\.254|172\.(?:1[6-9]|2\d|3[01])|192\.168|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
    r"|::1?$|f[cd]..:|fe[89ab].:"
)
_DATE = re.compile(rb"(\d\d?) +([A-Za-z]{3}) +(\d{4}) +(\d\d?):(\d\d)(?::\d\d)? *(?:([+-]\d\d)(\d\d))?")
_MONTHS = {name: number for number, name in enumerate(b"jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}


class Hop(NamedTuple):
    address: str  # of the client; "" if the line names none
    helo: str
    reverse_name: str
    client: str  # all that the line says of the client
    server: str  # and the rest, but for the time
    line: bytes


def parse_hop(line: bytes) -> Hop:
    text = " ".join(line[:_HOP_BYTES].decode("latin-1").lower().split())
    text = text.rpartition(";")[0] or text
    if not text.startswith("from "):
        return Hop("", "", "", "", text, line)
    name, _, rest = text[5:].partition(" ")
    seen, _, server = f" {rest}".partition(" by ")
    client = name + seen
    if "lo" in seen and (claimed := _CLAIMED.search(seen)):
        helo, reverse_name, seen = claimed[1], name, seen.replace(claimed[0], "")
    else:
        helo, reverse_name = name, seen[2:].partition("[")[0].rpartition("@")[2].strip() if "[" in seen else ""
    # What the server saw comes before what the client said, which may be an address too.
    found = _ADDRESS.search(seen) or _ADDRESS.search(name)
    if "." not in reverse_name or "[" in reverse_name:
        reverse_name = ""
    return Hop(_plain_address(found[1]) if found else "", helo, reverse_name.rstrip("."), client, server, line)


def _plain_address(text: str) -> str:
    text = text.removeprefix("::ffff:")
    family = AF_INET6 if ":" in text else AF_INET
    try:
        return inet_ntop(family, inet_pton(family, text))
    except OSError:
        return ""


def networks_of(address: str) -> tuple[str, str]:
    """The provider's network and the local one: /16 and /24, or /32 and /48."""
    if ":" in address:
        packed = inet_pton(AF_INET6, address)
        wide, narrow = (inet_ntop(AF_INET6, packed[:size].ljust(16, b"\0")) for size in (4, 6))
        return f"{wide}/32", f"{narrow}/48"
    first, second, third, _ = address.split(".")
    return f"{first}.{second}.0.0/16", f"{first}.{second}.{third}.0/24"


def is_outside(hop: Hop, site: Sequence[Network]) -> bool:
    if not hop.address or _PRIVATE.match(hop.address) or "(fetchmail" in hop.server:
        return False
    return not (site and in_networks(hop.address, tuple(site)))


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
