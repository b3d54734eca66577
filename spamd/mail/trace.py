"""Our Received line: the client and the envelope sender, written where they can be read again from any mailbox."""

import re
import time

# Matches the value of our line, or the whole line; use `search`. `received_line` lets no client's text look like it.
OURS = re.compile(rb"\sby [^\s()]+ \(spamd\)\s+with ")

MAX_NAME_CHARS = 255  # of a host name or a path (RFC 5321)

_UNSAFE = re.compile(r"[^!#-'*-:=?-Z^-~]")  # all but printable ASCII, and what delimits things in a Received line
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def _safe(text: str) -> str:
    return _UNSAFE.sub("?", text[:MAX_NAME_CHARS])


def received_line(
    *, helo: str, client: str, reverse_name: str, by: str, protocol: str, id: str, sender: str, when: float
) -> bytes:
    """The header with its CRLF. `client` is an IP address; it and `reverse_name` are empty if unknown."""
    helo = f"[{_safe(helo[1:-1])}]" if helo.startswith("[") and helo.endswith("]") else _safe(helo)
    address = _safe(client.removeprefix("IPv6:"))
    literal = f"[IPv6:{address}]" if ":" in address else f"[{address}]" if address else ""
    peer = f"{_safe(reverse_name)} {literal}".strip() or "unknown"
    year, month, day, hour, minute, second, weekday = time.gmtime(when)[:7]
    return (
        f"Received: from {helo or 'unknown'} ({peer})\r\n"
        f"\tby {_safe(by) or 'localhost'} (spamd) with {_safe(protocol)} id {_safe(id)}\r\n"
        f"\t(envelope-from <{_safe(sender)}>);\r\n"
        f"\t{_DAYS[weekday]}, {day} {_MONTHS[month - 1]} {year} {hour:02}:{minute:02}:{second:02} +0000\r\n"
    ).encode()
