"""The arguments of MAIL and RCPT: read, checked, and written again for the next hop. An address stays as it was sent.

A fault in one is a `Refused`.
"""

import re
import unicodedata
from collections.abc import Container
from typing import NamedTuple

from spamd.smtp.reply import Refused

_QUOTED = r'"(?:[^"\\\x00-\x1f\x7f]|\\[ -~])*+"'
_ADDRESS = rf'(?:[^"<>\\\x00-\x20\x7f]++|{_QUOTED}|\\[ -~])'
# As most servers do, it allows a space after the colon, and an address without its brackets.
_ARGUMENT = re.compile(rf"((?i:FROM|TO)): *+(?:<({_ADDRESS}*+)>|({_ADDRESS}++))((?: ++[^\x00-\x20\x7f]++)*+)", re.A)
_PLAIN_MAILBOX = re.compile(rf'[^"(),:;\[\]\\]+|{_QUOTED}')
_ROUTING = re.compile(r"[@%!]|=\?")  # the last begins an encoded word, which some servers decode

# Each parameter, and the extension that a next hop must offer to be sent it.
_EXTENSIONS = {
    "FROM": {"SIZE": "SIZE", "BODY": "8BITMIME", "SMTPUTF8": "SMTPUTF8", "RET": "DSN", "ENVID": "DSN", "AUTH": "AUTH"},
    "TO": {"NOTIFY": "DSN", "ORCPT": "DSN"},
}
_is_valid = re.compile(
    r"SIZE=[0-9]{1,20}|BODY=(?:7BIT|8BITMIME)|SMTPUTF8|(?:RET|ENVID|AUTH|NOTIFY|ORCPT)=.+", re.I | re.A
).fullmatch


class Party(NamedTuple):
    """The sender, or one recipient."""

    verb: str  # "MAIL FROM" or "RCPT TO"
    address: str  # without brackets; bytes that are not UTF-8 are surrogates
    parameters: dict[str, tuple[str, str]]  # by upper-case name: its extension, and all of it as it was sent

    def command(self, offered: Container[str]) -> bytes:
        line = f"{self.verb}:<{self.address}>"
        for extension, parameter in self.parameters.values():
            if extension in offered:
                line += " " + parameter
        return line.encode(errors="surrogateescape") + b"\r\n"

    @property
    def size(self) -> int:
        """As declared; 0 if it was not."""
        return int(self.parameters["SIZE"][1][5:]) if "SIZE" in self.parameters else 0

    @property
    def readable(self) -> str:
        return self.address.encode(errors="surrogateescape").decode(errors="replace")


def parse_sender(argument: str) -> Party:
    return _parse("MAIL FROM", "FROM", argument)


def parse_recipient(argument: str) -> Party:
    recipient = _parse("RCPT TO", "TO", argument)
    if not recipient.address:
        raise Refused(501, "5.1.3 A recipient can't be empty")
    return recipient


def _parse(verb: str, keyword: str, argument: str) -> Party:
    match = _ARGUMENT.fullmatch(argument)
    if not match or match[1].upper() != keyword:
        raise Refused(501, f"5.5.4 Syntax: {verb}:<address>")
    parameters = {}
    for parameter in filter(None, match[4].split(" ")):
        name = parameter.partition("=")[0].upper()
        if (extension := _EXTENSIONS[keyword].get(name)) is None:
            raise Refused(555, "5.5.4 Unknown parameter")
        if name in parameters or not _is_valid(parameter):
            raise Refused(501, f"5.5.4 Bad {name} parameter")
        parameters[name] = extension, parameter
    return Party(verb, match[2] or match[3] or "", parameters)


def is_ours(address: str, domains: Container[str]) -> bool:
    """Whether it is at one of the domains, with nothing in it that a server might take as a route to another."""
    mailbox, at, domain = address.rpartition("@")
    if not at:
        return address.lower() == "postmaster"  # RFC 5321: it needs no domain
    mailbox = unicodedata.normalize("NFKC", mailbox)
    is_plain = _PLAIN_MAILBOX.fullmatch(mailbox) and not _ROUTING.search(mailbox.replace("\\", ""))
    return bool(is_plain) and domain.lower() in domains
