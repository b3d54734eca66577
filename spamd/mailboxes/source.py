"""One message on disk, and the wrappings that it comes in."""

import os
import re
import zlib
from typing import NamedTuple

from spamd.errors import SpamdError

MAX_MESSAGE_BYTES = 256 << 20  # above what any server accepts
TOO_LARGE = f"over {MAX_MESSAGE_BYTES >> 20} MB, so not one message; an mbox starts with a `From ` line"
GZIP = b"\x1f\x8b"

_BOM = b"\xef\xbb\xbf"
_EMLX_LENGTH = re.compile(rb"([0-9]{1,10}) *\r?\n")
_DBOX_LENGTH = re.compile(rb"2 M1e C[0-9a-f]{1,16}\n\x01\x02N {10}([0-9A-Fa-f]{16})\n")
_HEADER = re.compile(rb"From |[!-9;-~]{1,100}[ \t]*:")
_BINARY = re.compile(rb"[\0-\x08\x10-\x1a]")
_SNIFFED_BYTES = 512


class Unreadable(SpamdError):
    """This one file or message cannot be read as mail."""


class Source(NamedTuple):
    """A message by name. One that has a file to itself is not read until it is asked for."""

    name: str  # the path as given; for one of several messages in a file, with ":" and its number from 1
    content: bytes | None = None  # None: it is the file `name`
    problem: str = ""  # why it cannot be read, if that is known already

    def read(self) -> bytes:
        if self.problem:
            raise Unreadable(f"{self.name}: {self.problem}")
        content = without_lead(self._unwrapped(self._from_file() if self.content is None else self.content))
        if not content:
            raise Unreadable(f"{self.name}: empty, so not a message")
        if _BINARY.search(content, 0, _SNIFFED_BYTES) and not _has_header(content):
            raise Unreadable(f"{self.name}: binary data, not a message; save mail as .eml or mbox")
        return content if b"\n" in content else content.replace(b"\r", b"\n")

    def _from_file(self) -> bytes:
        try:
            with open(self.name, "rb", buffering=0) as file:  # noqa: PTH123  (Path costs as much as the reading)
                if os.fstat(file.fileno()).st_size > MAX_MESSAGE_BYTES:
                    raise Unreadable(f"{self.name}: {TOO_LARGE}")
                return file.readall()
        except OSError as error:
            raise Unreadable(f"{self.name}: {error.strerror}") from None

    def _unwrapped(self, content: bytes) -> bytes:
        if self.name.endswith(".emlx") and (length := _EMLX_LENGTH.match(content)):  # Apple's flags follow the message
            content = content[length.end() : length.end() + int(length[1])]
        elif length := _DBOX_LENGTH.match(content):
            if os.path.basename(self.name).startswith("m."):  # noqa: PTH119
                raise Unreadable(f"{self.name}: an mdbox file, which mixes folders and deleted mail; learn over IMAP")
            content = content[length.end() : length.end() + int(length[1], 16)]
        if content.startswith(GZIP):  # as Dovecot compresses each message
            unpacker = zlib.decompressobj(wbits=31)
            try:
                content = unpacker.decompress(content, MAX_MESSAGE_BYTES + 1)
            except zlib.error as error:
                raise Unreadable(f"{self.name}: damaged gzip data ({error})") from None
            if not unpacker.eof and len(content) <= MAX_MESSAGE_BYTES:
                raise Unreadable(f"{self.name}: damaged gzip data (it ends too soon)")
        if len(content) > MAX_MESSAGE_BYTES:
            raise Unreadable(f"{self.name}: {TOO_LARGE}")
        return content


def _has_header(content: bytes) -> bool:
    return bool(_HEADER.match(content))


def without_lead(content: bytes) -> bytes:
    """Without the BOM, or the blank lines above the first header, that an editor or a paste leaves."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content.decode("utf-16", "replace").encode()
    content = content.removeprefix(_BOM)
    stripped = content.lstrip()
    return stripped if not stripped or _has_header(stripped) else content
