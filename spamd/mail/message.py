"""A message, as far as it was read."""

import mmap
from typing import NamedTuple

Raw = bytes | mmap.mmap  # a large message is mapped from its spool file
Field = tuple[bytes, bytes]  # a header's lower-case name, and its value: unfolded and stripped, but not decoded

# Of a longer text, this many characters of its opening and as many of its end are kept: good words may pad either.
TEXT_EDGE = 4000
MAX_LINKS = 40  # a newsletter's further ones are more of the same


class Part(NamedTuple):
    """One MIME part, container or leaf."""

    content_type: str  # lower case: "text/plain"
    charset: str  # as labelled, lower case; "" if not
    encoding: str  # Content-Transfer-Encoding, lower case; "" if none
    filename: str  # decoded; "" if none


class Message(NamedTuple):
    """Holds no reference to the raw bytes, and pickles."""

    # Top first; without what a filter or a mail store wrote, or what came after us. If the message passed through
    # spamd, our own Received line is the first.
    headers: tuple[Field, ...]
    subject: str  # decoded, without any filter's tag
    parts: tuple[Part, ...]
    text: str  # what a reader sees: all of it, or its opening, a line break and its end. White space may come in runs
    hidden: str  # what a reader does not: hidden HTML, a text alternative that says something else
    links: tuple[tuple[str, str], ...]  # (target, the text shown for it or ""); also the first remote images
    markup: str  # the first distinct HTML start tags
    signals: frozenset[str]  # what reading noticed: "too many parts", "word split by a comment", "gtube"
    stamp: str  # the verdict in our own X-Spam-Status, just below our Received line; "" if there is none
