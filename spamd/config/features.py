"""The `[features]` section."""

import re
from dataclasses import dataclass
from pathlib import Path

from spamd.config.values import Network, setting


@dataclass(frozen=True, kw_only=True)
class Features:
    """What is read from a message."""

    lexicon_file: Path | None = setting(
        "Your own spam phrases, one a line, used beside the shipped ones.", None, example="/etc/spamd-relay/lexicon.txt"
    )
    ignore_headers: tuple[str, ...] = setting(
        "More headers that are no evidence, such as those of an earlier filter. A name may end in `*`.", ()
    )
    site_networks: tuple[Network, ...] = setting(
        "Public networks of your own mail servers. The route starts at the first hop from outside them.", ()
    )
    authserv_ids: tuple[str, ...] = setting(
        "The ids of your own verifiers, whose `Authentication-Results` are believed. After-queue only.", ()
    )
    negation: bool = setting(
        'Whether words after an English negation count apart: "not free" is then no "free".', False
    )

    def __post_init__(self) -> None:
        for name in self.ignore_headers:
            if not re.fullmatch(r"[\w.-]+[*:]?", name.strip(), re.ASCII):
                raise ValueError(
                    f'ignore_headers: {name!r} is not a header name; write each apart, as in ["X-Score", "X-Old-*"]'
                )
