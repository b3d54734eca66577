"""The words of the headers, and the shape of a message: which headers in what order, and which parts."""

import re
from collections.abc import Sequence

from spamd.features.folding import fold
from spamd.features.prose import AS_SHAPES
from spamd.features.sheet import Sheet
from spamd.mail.headers import decoded
from spamd.mail.message import Field, Message

_MOST_HEADERS = 50
_VALUE_CHARACTERS = 60  # reading further caught no more spam
_ADDRESS_CHARACTERS = 80
_SIGNATURE_BYTES = 1000
_NAMES_BYTES = 1000
_MOST_PARTS = 20
_NAME_CHARACTERS = 60

_WHO = (b"from", b"to", b"cc", b"reply-to", b"sender")
# Their values are read elsewhere, or repeat List-Id: a list must not outvote the author of a message.
_OF_LISTS = (b"list-help", b"list-post", b"list-subscribe", b"list-archive", b"list-owner", b"x-beenthere")
_NAME_ONLY = frozenset((b"subject", b"date", b"errors-to", *_WHO, *_OF_LISTS))
_SIGNATURES = frozenset((b"dkim-signature", b"arc-seal", b"arc-message-signature", b"x-google-dkim-signature"))
_SIGNER = re.compile(rb"(?:^|;)\s*+d=([\w.-]{1,80})")
# Anyone can write a verifier's headers; `authentication` reads the ones that can be trusted.
_NO_EVIDENCE = ("received", "received-spf", "authentication-results", "arc-authentication-results")
_RUNNABLE = re.compile(r"\.(?:exe|scr|com|pif|bat|cmd|vbs|js|jar|lnk|msi|hta|iso|img|ps1|wsf|docm|xlsm)$")


class HeaderFilter:
    """Leaves out the headers that are no evidence. A name in `ignored` may end in `*`."""

    def __init__(self, ignored: Sequence[str]) -> None:
        names = [name.strip().rstrip(":").lower().encode() for name in (*_NO_EVIDENCE, *ignored)]
        self._names = frozenset(names)
        self._prefixes = tuple(name[:-1] for name in names if name.endswith(b"*"))

    def evidence(self, headers: Sequence[Field], entry: int) -> list[Field]:
        """`entry` is the place of the line with which the message entered the site."""
        if any(name == b"from" for name, _ in headers[:entry]):  # then it was written inside, or the line is forged
            entry = 0
        kept = [field for field in headers[entry:] if field[0] not in self._names]
        return [field for field in kept if not field[0].startswith(self._prefixes)] if self._prefixes else kept


def read_headers(headers: list[Field], first: dict[bytes, bytes], sheet: Sheet) -> None:
    """`first` holds the first header of each name, however far down."""
    for name in _WHO:
        if name in first:
            sheet.words("who", _opening(first[name], _ADDRESS_CHARACTERS), name)
    headers = headers[:_MOST_HEADERS]
    for name, value in headers:
        if name in _SIGNATURES:
            if signer := _SIGNER.search(value, 0, _SIGNATURE_BYTES):
                sheet.words("headers", signer[1].decode(), name)
        elif name not in _NAME_ONLY:
            sheet.words("headers", _opening(value, _VALUE_CHARACTERS), name)
            if name == b"message-id":  # its form gives away the program that made it
                form = value[:_ADDRESS_CHARACTERS].partition(b"@")[0].translate(AS_SHAPES)
                sheet.fact("shape", f"message-id like {form.decode()}")
    # Each name as one word, so that the pairs tell their order.
    names = b" ".join([name for name, _ in headers])[:_NAMES_BYTES].replace(b"-", b"_")
    sheet.words("shape", names.decode("latin-1"), b"header")


def _opening(value: bytes, characters: int) -> str:
    text = value[:characters].decode("latin-1")
    if "=?" in text or not text.isascii():
        return fold(decoded(value[: 4 * characters])).text[:characters]
    return text


def read_parts(message: Message, sheet: Sheet) -> None:
    for part in message.parts[:_MOST_PARTS]:
        sheet.fact("shape", f"part {part.content_type} {part.charset} {part.encoding}")
        if part.charset:
            sheet.fact("shape", f"charset {part.charset}")
        if part.filename:
            name = fold(part.filename[-_NAME_CHARACTERS:]).text.lower().rstrip(". ")
            sheet.words("shape", name, b"attachment")
            sheet.fact("shape", f"attachment of type {part.content_type}")
            if _RUNNABLE.search(name):
                sheet.signal("shape", "an attachment can be run")
    for name in message.signals:
        sheet.signal("shape", name)
