"""The `[policy]` section."""

import re
from dataclasses import dataclass

from spamd.config.values import Network, setting


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a score leads to. Scores are on SpamAssassin's scale, and 0 is an even chance."""

    unsure_score: float = setting("Above this score, mail is `unsure`: delivered as usual, but not trusted.", 0.0)
    spam_score: float = setting("From this score up, mail is marked as spam.", 5.0, least=0.1)
    reject: bool = setting("Refuse the worst spam with `550`. Needs a position other than `after-queue`.", False)
    reject_score: float = setting("From this score up, mail is refused where `reject` is on.", 10.0)
    never_reject: tuple[str, ...] = setting(
        "Recipients, as addresses or domains, whose mail is tagged but never refused; `postmaster` and `abuse` always.",
        (),
    )
    block_senders: tuple[str, ...] = setting(
        "Addresses or domains whose mail is always spam, by envelope sender or From. A domain covers its subdomains.",
        (),
    )
    block_networks: tuple[Network, ...] = setting("Client networks whose mail is always spam.", ())
    allow_networks: tuple[Network, ...] = setting("Client networks whose mail is never spam.", ())
    allow_domains: tuple[str, ...] = setting(
        "Sender domains whose mail is never spam, once a verifier in `features.authserv_ids` has vouched for From.", ()
    )
    subject_tag: str = setting("Put before the subject of spam. It breaks DKIM signatures.", "", example="[SPAM]")

    def __post_init__(self) -> None:
        if self.unsure_score >= self.spam_score:
            raise ValueError(f"unsure_score must be below spam_score ({self.spam_score})")
        if round(self.spam_score, 1) != self.spam_score:
            raise ValueError("spam_score must have one decimal at most, as the headers do")
        if self.reject and self.reject_score < self.spam_score:
            raise ValueError(f"reject_score must be at least spam_score ({self.spam_score})")
        if not (self.subject_tag.isascii() and self.subject_tag.isprintable()):
            raise ValueError("subject_tag must be printable ASCII, as in [SPAM]")
        for key in ("never_reject", "block_senders", "allow_domains"):
            mailbox = "" if key == "allow_domains" else r"[^\s@*<>,]*"
            for entry in getattr(self, key):
                if not re.fullmatch(rf"(?:{mailbox}@)?[\w-]+(?:\.[\w-]+)*", entry):
                    kinds = "an address or a domain" if mailbox else "a domain"
                    raise ValueError(f"{key} holds {entry!r}; write {kinds}, as in example.org, with no wildcard")
