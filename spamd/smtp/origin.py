"""Who a message came from: as we saw it or as XFORWARD told us, and as XFORWARD or XCLIENT tells the next hop."""

import asyncio
import re
import socket
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from spamd.config.values import is_loopback
from spamd.smtp.reply import Refused

UNKNOWN, UNKNOWN_FOR_NOW = "[UNAVAILABLE]", "[TEMPUNAVAIL]"
MAX_VALUE_CHARS = 255  # Postfix refuses more
MAX_COMMAND_CHARS = 510
LOOKUP_TIMEOUT = 5.0  # seconds; mail must not wait long on a client's broken DNS

_ESCAPED = re.compile(r"\+([0-9A-Fa-f]{2})")
_TO_ESCAPE = re.compile(r"[+=]")
_UNSAFE = re.compile(r"[^!-~]")
_HOST_NAME = re.compile(r"(?:[\w-]{1,63}\.)+[A-Za-z][\w-]{0,62}", re.A)  # not an address, which would confirm itself
_lookups = ThreadPoolExecutor(16, "dns")  # its own, so that slow DNS holds up nothing else


class Origin(NamedTuple):
    """The fields are XFORWARD's attributes. They hold printable ASCII, and are empty where unknown."""

    name: str = ""
    addr: str = ""  # an IPv6 address has no prefix here
    port: str = ""
    proto: str = ""
    helo: str = ""
    ident: str = ""
    source: str = ""
    reverse_name: str = ""  # XCLIENT's alone: unlike `name`, it need not lead back to the address

    def with_forwarded(self, argument: str) -> "Origin":
        """Updated by the argument of one XFORWARD command. Raises Refused."""
        told = {}
        for pair in argument.split() or [""]:
            name, equals, value = pair.partition("=")
            if not equals or (name := name.lower()) not in _FORWARDED:
                raise Refused(501, "5.5.4 Syntax: XFORWARD attribute=value ...")
            value = clean(_ESCAPED.sub(lambda code: chr(int(code[1], 16)), value) if "+" in value else value)
            if name == "addr" and value[:5].upper() == "IPV6:":
                value = value[5:]
            told[name] = "" if value.upper() in (UNKNOWN, UNKNOWN_FOR_NOW) else value
        return self._replace(**told)

    def commands(self, verb: str, offered: Container[str]) -> list[bytes]:
        """XFORWARD or XCLIENT, with every attribute that is offered, so that none is left at our own value.

        The address goes last: once XCLIENT has changed it, a server no longer lets us say more.
        """
        address = f"IPV6:{self.addr}" if ":" in self.addr else self.addr
        values = {"HELO": self.helo, "PROTO": self.proto, "IDENT": self.ident, "SOURCE": self.source}
        if verb == "XCLIENT":
            values["PROTO"] = "SMTP" if self.proto == "SMTP" else "ESMTP"  # it knows no others
        lines = []
        place = {"NAME": self.name, "REVERSE_NAME": self.reverse_name or self.name, "PORT": self.port, "ADDR": address}
        for group in (values, place):
            if line := "".join([f" {name}={_xtext(value)}" for name, value in group.items() if name in offered]):
                lines.append(line)
        if len(lines) == 2 and len(verb) + len(lines[0]) + len(lines[1]) <= MAX_COMMAND_CHARS:
            lines = ["".join(lines)]
        return [f"{verb}{line}\r\n".encode() for line in lines]


_FORWARDED = Origin._fields[:-1]
ATTRIBUTES = " ".join(_FORWARDED).upper()


def clean(value: str) -> str:
    is_clean = value.isascii() and value.isprintable() and " " not in value
    return (value if is_clean else _UNSAFE.sub("?", value))[:MAX_VALUE_CHARS]


def _xtext(value: str) -> str:
    if "+" in value or "=" in value:
        return _TO_ESCAPE.sub(lambda found: f"+{ord(found[0]):02X}", value[: MAX_VALUE_CHARS // 3])
    return value or UNKNOWN


async def with_names(origin: Origin) -> Origin:
    """With what DNS says of its address, for the next hop's rules and for our features."""
    if is_loopback(origin.addr):
        return origin
    try:
        async with asyncio.timeout(LOOKUP_TIMEOUT):
            reverse_name, name = await asyncio.get_running_loop().run_in_executor(_lookups, _look_up, origin.addr)
    except TimeoutError:
        reverse_name = name = UNKNOWN_FOR_NOW
    return origin._replace(name=name, reverse_name=reverse_name)


def _look_up(address: str) -> tuple[str, str]:
    """Its reverse name, and the same again if that leads back to it."""
    name = ""
    try:
        name = socket.getnameinfo((address, 0), socket.NI_NAMEREQD)[0]
        if not _HOST_NAME.fullmatch(name):
            return "", ""
        return name, name if any(found[4][0] == address for found in socket.getaddrinfo(name, 0)) else ""
    except (OSError, UnicodeError) as error:
        missing = UNKNOWN_FOR_NOW if getattr(error, "errno", None) == socket.EAI_AGAIN else ""
        return name or missing, missing
