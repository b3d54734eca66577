"""A message, as far as it was read."""

import mmap
from dataclasses import dataclass

Raw = bytes | mmap.mmap  # a large message is mapped from its spool file


@dataclass(frozen=True, slots=True)
class Part:
    """One MIME part, container or leaf."""

    content_type: str  # lower case: "text/plain"
    charset: str  # as labelled, lower case; "" if not
    encoding: str  # Content-Transfer-Encoding, lower case; "" if none
    filename: str  # decoded; "" if none


@dataclass(frozen=True, slots=True)
class Message:
    """Holds no reference to the raw bytes, and pickles."""

    # (lower-case name, value as sent), top first; without what a filter or a mail store wrote, or what came after us.
    # If the message passed through spamd, our own Received line is the first.
    headers: tuple[tuple[bytes, bytes], ...]
    subject: str  # decoded, without any filter's tag
    parts: tuple[Part, ...]
    text: str  # what a reader sees
    hidden: str  # what a reader does not: hidden HTML, a text alternative that says something else
    links: tuple[tuple[str, str], ...]  # (target, the text shown for it or "")
    markup: str  # the opening HTML tags
    signals: frozenset[str]  # what reading noticed: "too many parts", "word split by a comment", "gtube"
    stamp: str  # the verdict in our own X-Spam-Status above our Received line; "" if there is none
