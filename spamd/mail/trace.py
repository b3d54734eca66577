"""Our Received line: the client and the envelope sender, written where they can be read again from any mailbox."""

import re
import time

# Matches the value of our line, or the whole line; use `search`. `received_line` lets no client's text look like it.
OURS = re.compile(rb"\sby [^\s()]+ \(spamd\)\s+with ")

MAX_NAME_CHARS = 255  # of a host name or a path (RFC 5321)

_UNSAFE = re.compile(r"[^!#-'*-:=?-Z^-~]")  # all but printable ASCII, and what delimits things in a Received line
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

_CLIENT = re.compile(rb"[\[(@](?:ipv6:)?(?:::ffff:)?(\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{0,4}:[0-9a-f:]{2,40})[\])]")
_HOP = re.compile(rb"from (\S*+)(.*?) by (?:\S+ (?:\([^()]*\) )?with (lmtp|pop3|imap))?")
# The start of an address, in lower case, that no client from the internet has.
_PRIVATE = re.compile(
    rb"(?:0|10|127|169\.254|172\.(?:1[6-9]|2\d|3[01])|192\.168|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
    rb"|::1?$|f[cd]..:|fe[89ab].:"
)


def outside_client(value: bytes) -> bytes:
    """The address in a Received line's value, if the line says that the message came in from the internet."""
    hop = _HOP.match(b" ".join(value[:1000].lower().split()))
    if hop is None or hop[3]:  # delivery to a mailbox, or collection from one
        return b""
    # What the server saw comes before what the client said, which may be an address too.
    client = _CLIENT.search(hop[2].partition(b"helo=")[0]) or _CLIENT.search(hop[1])
    return b"" if client is None or _PRIVATE.match(client[1]) else client[1]


def _safe(text: str) -> str:
    return _UNSAFE.sub("?", text[:MAX_NAME_CHARS])


def received_line(
    *,
    helo: str,
    client: str,
    reverse_name: str,
    by: str,
    protocol: str,
    id: str,
    sender: str,
    when: float,
    recipient: str = "",
) -> bytes:
    """The header with its CRLF. `client` is an IP address; it and `reverse_name` are empty if unknown."""
    note = f" for <{_safe(recipient)}>" if recipient else ""
    helo = f"[{_safe(helo[1:-1])}]" if helo.startswith("[") and helo.endswith("]") else _safe(helo)
    address = _safe(client.removeprefix("IPv6:"))
    literal = f"[IPv6:{address}]" if ":" in address else f"[{address}]" if address else ""
    peer = f"{_safe(reverse_name)} {literal}".strip() or "unknown"
    year, month, day, hour, minute, second, weekday = time.gmtime(when)[:7]
    return (
        f"Received: from {helo or 'unknown'} ({peer})\r\n"
        f"\tby {_safe(by) or 'localhost'} (spamd) with {_safe(protocol)} id {_safe(id)}\r\n"
        f"\t(envelope-from <{_safe(sender)}>){note};\r\n"
        f"\t{_DAYS[weekday]}, {day} {_MONTHS[month - 1]} {year} {hour:02}:{minute:02}:{second:02} +0000\r\n"
    ).encode()
