"""The building blocks of the configuration: `setting`, and the kinds of value that are parsed from text.

A class with a `parse` class method can be the type of a setting. It, and any `__post_init__` of a section, raise
ValueError with the cause and the fix; the loader adds the file and the key.
"""

import dataclasses
import io
import ipaddress
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Self

from spamd.errors import UsageError


def setting(doc: str, default: Any = dataclasses.MISSING, *, least: float | None = None, example: Any = None) -> Any:
    """One key. `doc` goes into the reference; `example` is shown where the default is "not set"."""
    return dataclasses.field(default=default, metadata={"doc": doc, "least": least, "example": example})


class Address(NamedTuple):
    """A TCP address, written `host:port` or `[IPv6]:port`."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", text)
        if not match or int(match[3]) > 65535:
            raise ValueError(f"{text!r} is not an address; write host:port, as in 127.0.0.1:10025 or [::1]:10025")
        return cls((match[1] or match[2]).lower(), int(match[3]))

    def from_here(self) -> Self:
        """Where to connect to on this machine, for a listener on this address."""
        return self._replace(host="127.0.0.1") if self.host in ("0.0.0.0", "::") else self

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Network(NamedTuple):
    """An IP network in CIDR form, or one address."""

    range: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls(ipaddress.ip_network(text))
        except ValueError as error:
            raise ValueError(f"{error}; write a network, as in 192.0.2.0/24 or 2001:db8::/32") from None

    def __str__(self) -> str:
        return str(self.range)


def in_networks(host: str, networks: tuple[Network, ...]) -> bool:
    """Whether `host` is an IP address in one of the networks. An IPv4-mapped address counts as the IPv4 one."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in network.range for network in networks)


_UNITS = {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10, "B": 1}


class Size(int):
    """A number of bytes, written plainly or with a unit: `150 MB`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]+) *(?:([KMG])I?)?B?", text.upper())
        if not match:
            raise ValueError(f'{text!r} is not a size; write bytes, or a number and KB, MB or GB, as in "150 MB"')
        return cls(int(match[1]) * _UNITS[(match[2] or "") + "B"])

    def __str__(self) -> str:
        unit = next(unit for unit, size in _UNITS.items() if self % size == 0)
        return f"{self // _UNITS[unit]} {unit}"


def read_bytes(path: Path) -> bytes:
    """A file that a person named."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; check the path, and that this user may read it") from None


def read_text(path: Path) -> str:
    """A file that a person wrote, with any BOM and line ending."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None


class SecretFile(NamedTuple):
    """A file that holds a password or a token; `credential:NAME` is a systemd credential. Read at each use."""

    path: Path

    @classmethod
    def parse(cls, text: str) -> Self:
        if name := text.partition("credential:")[2]:
            folder = os.environ.get("CREDENTIALS_DIRECTORY")  # outside the unit, the file that the unit loads is read
            return cls(Path(folder, name) if folder else Path("/etc/credstore", f"spamd-relay.{name}"))
        return cls(Path(text).expanduser())

    def read(self) -> str:
        return read_text(self.path).strip("\n")

    def __str__(self) -> str:
        return str(self.path)
