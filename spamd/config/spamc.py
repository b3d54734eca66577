"""The `[spamc]` section."""

from dataclasses import dataclass

from spamd.config.values import Address, setting


@dataclass(frozen=True, kw_only=True)
class Spamc:
    """SpamAssassin's spamc protocol."""

    listen: Address | None = setting("Where it listens. Left out, it is off.", None, example="127.0.0.1:7830")
    allow_tell: bool = setting("Let clients teach the filter with TELL.", False)
