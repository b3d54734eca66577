"""The configuration: one typed model, which yields the validation, the reference and the example."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from spamd.config.features import Features
from spamd.config.imap import Imap
from spamd.config.policy import Policy
from spamd.config.smtp import Smtp
from spamd.config.spamc import Spamc
from spamd.config.store import Learning, Redis
from spamd.config.values import setting
from spamd.config.web import History, Web


@dataclass(frozen=True, kw_only=True)
class Log:
    """What `serve` writes to standard error."""

    format: Literal["text", "json"] = setting(
        "`text` suits people and the journal; `json` is one object a line.", "text"
    )
    level: Literal["debug", "info", "warning", "error"] = setting("`info` has one line for each message.", "info")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Everything that an admin can set."""

    state_dir: Path = setting(
        "Where the embedded Redis and large messages in flight are kept. "
        "By default `$STATE_DIRECTORY`, else the installed service's folder, "
        "else `spamd-relay` in the user's XDG state folder.",
        example="/var/lib/spamd-relay",
    )
    smtp: Smtp = field(default_factory=Smtp)
    policy: Policy = field(default_factory=Policy)
    features: Features = field(default_factory=Features)
    learning: Learning = field(default_factory=Learning)
    redis: Redis = field(default_factory=Redis)
    web: Web = field(default_factory=Web)
    history: History = field(default_factory=History)
    spamc: Spamc = field(default_factory=Spamc)
    log: Log = field(default_factory=Log)
    imap: tuple[Imap, ...] = ()

    def __post_init__(self) -> None:
        after_queue = self.smtp.position == "after-queue"
        if self.policy.reject and after_queue:
            raise ValueError(
                "policy.reject would bounce queued spam to forged senders; "
                'set smtp.position to "before-queue" or "front", or turn it off'
            )
        if self.features.authserv_ids and not after_queue:
            raise ValueError(
                "features.authserv_ids is for the after-queue position, since elsewhere a sender can forge "
                "Authentication-Results; remove it"
            )
        if self.policy.allow_domains and not self.features.authserv_ids:
            raise ValueError(
                "policy.allow_domains needs proof of the sender, since From can be forged; "
                "name your DKIM or DMARC verifier in features.authserv_ids"
            )
