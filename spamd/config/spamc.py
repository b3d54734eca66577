"""The `[spamc]` section."""

from dataclasses import dataclass

from spamd.config.values import Address, setting


@dataclass(frozen=True, kw_only=True)
class Spamc:
    """SpamAssassin's spamc protocol. The trusted networks, limits and timeouts are those of `[smtp]`."""

    listen: Address | None = setting(
        "Where Exim, spamc and the like connect. Left out, it is off.", None, example="127.0.0.1:7830"
    )
    allow_tell: bool = setting(
        "Let clients teach the filter, as `spamc -L` does. Whoever can connect then has an admin's say in the model.",
        False,
    )
