"""The `[[imap]]` blocks."""

from dataclasses import dataclass

from spamd.config.values import setting


@dataclass(frozen=True, kw_only=True)
class Imap:
    """A server whose folders are learned from."""

    host: str = setting("The IMAP server.", example="127.0.0.1")
