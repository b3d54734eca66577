"""The words of the headers, and the shape of a message: which headers in what order, and which parts."""

from collections.abc import Sequence

from spamd.features.folding import fold
from spamd.features.prose import AS_SHAPES
from spamd.features.sheet import Sheet
from spamd.mail.headers import decoded
from spamd.mail.message import Field, Message

_MOST_HEADERS = 50
_VALUE_BYTES = 70  # reaches the domain in a DKIM signature; more found no more spam
_NAMES_BYTES = 1000
_MOST_PARTS = 20
_NAME_CHARACTERS = 60

_READ_ELSEWHERE = frozenset((b"subject", b"date"))
# Anyone can write a verifier's headers; `authentication` reads the ones that can be trusted.
_NO_EVIDENCE = ("received", "received-spf", "authentication-results", "arc-authentication-results")
_RUNNABLE = frozenset("exe scr com pif bat cmd vbs js jar lnk msi hta iso img ps1 wsf docm xlsm".split())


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


def read_headers(headers: list[Field], sheet: Sheet) -> None:
    del headers[_MOST_HEADERS:]
    for name, value in headers:
        if name not in _READ_ELSEWHERE:
            text = value[:_VALUE_BYTES].decode("latin-1")
            if "=?" in text or not text.isascii():
                text = fold(decoded(value[: 4 * _VALUE_BYTES])).text[:_VALUE_BYTES]
            sheet.words("headers", text, name)
            if name == b"message-id":  # its form gives away the program that made it
                sheet.fact(
                    "shape", f"message-id like {value[:_VALUE_BYTES].partition(b'@')[0].translate(AS_SHAPES).decode()}"
                )
    # Each name as one word, so that the pairs tell their order.
    names = b" ".join([name for name, _ in headers])[:_NAMES_BYTES].replace(b"-", b"_")
    sheet.words("shape", names.decode("latin-1"), b"header")


def read_parts(message: Message, sheet: Sheet) -> None:
    for part in message.parts[:_MOST_PARTS]:
        sheet.fact("shape", f"part {part.content_type} {part.charset} {part.encoding}")
        if part.charset:
            sheet.fact("shape", f"charset {part.charset}")
        if part.filename:
            name = fold(part.filename[-_NAME_CHARACTERS:]).text.lower().rstrip(". ")
            sheet.words("shape", name, b"attachment")
            sheet.fact("shape", f"attachment of type {part.content_type}")
            if name.rpartition(".")[2] in _RUNNABLE:
                sheet.signal("shape", "an attachment can be run")
    for name in message.signals:
        sheet.signal("shape", name)
