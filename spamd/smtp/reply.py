"""An SMTP reply, ours or the next hop's."""

import re
from functools import lru_cache
from typing import NamedTuple

USUAL_REPLIES = 64  # a server says the same few things over and over, so each is read and written once

_has_status = re.compile(r"[245]\.[0-9]{1,3}\.[0-9]{1,3}(?: |$)").match


class Reply(NamedTuple):
    code: int
    text: str  # printable ASCII; a line feed between lines

    def deferred(self) -> "Reply":
        """The same words, asking the client to try again."""
        text = "4" + self.text[1:] if _has_status(self.text) else self.text
        return Reply(452 if self.code == 552 else 451, text) if self.code >= 500 else self

    def __str__(self) -> str:
        return f"{self.code} {self.text}".replace("\n", " ")


class Refused(Exception):
    """A command is refused, by us and not by the next hop."""

    def __init__(self, code: int, text: str) -> None:
        self.reply = Reply(code, text)


@lru_cache(USUAL_REPLIES)
def encoded(reply: Reply) -> bytes:
    """For a client. We offer ENHANCEDSTATUSCODES, so a line that came without one gets the plainest."""
    code, text = reply
    if "\n" not in text and _has_status(text):
        return f"{code} {text}\r\n".encode()
    return multiline(code, [line if _has_status(line) else f"{code // 100}.0.0 {line}" for line in text.split("\n")])


def multiline(code: int, lines: list[str]) -> bytes:
    return "".join([f"{code}-{line}\r\n" for line in lines[:-1]] + [f"{code} {lines[-1]}\r\n"]).encode()


_UNPRINTABLE = bytes(byte if 32 <= byte < 127 else 63 for byte in range(256))


def as_text(line: bytes) -> str:
    """A peer's words, fit to go into a reply or a log line."""
    return line.translate(_UNPRINTABLE).decode()


OK = Reply(250, "2.0.0 Ok")
LOCAL_TROUBLE = Reply(451, "4.3.0 Local trouble; try again later")
NO_ROOM = Reply(452, "4.3.1 Out of storage; try again later")
TOO_LARGE = Reply(552, "5.3.4 The message is too large")
UNTRUSTED = Reply(421, "4.7.1 This client may not connect")
