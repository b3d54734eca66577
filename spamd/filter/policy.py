"""From the model's score to a verdict: thresholds, block and allow lists, and who is never refused."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.adaptive import to_score
from spamd.buckets import Buckets
from spamd.config import Config
from spamd.config.policy import Policy
from spamd.config.values import in_networks
from spamd.features import authenticated_domain
from spamd.filter.verdict import Envelope, Label, Verdict
from spamd.mail.headers import addresses, first
from spamd.mail.message import Message

ALWAYS_ACCEPTED = ("postmaster", "abuse")  # RFC 5321 and RFC 2142: the way to complain must stay open
GTUBE_SCORE = 1000.0  # as SpamAssassin
LISTED_SCORE = 100.0  # as SpamAssassin's block and welcome lists


def label_of(score: float, ready: bool, policy: Policy) -> Label:
    if ready and score >= policy.spam_score:
        return "spam"
    return "unsure" if score > policy.unsure_score else "ham"


class _Names:
    """A list of addresses and domains. A domain covers its subdomains, and letter case never matters."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = frozenset(entry.lower().removeprefix("@") for entry in entries)
        self._most_labels = max((entry.count(".") + 1 for entry in self._entries), default=0)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __contains__(self, address: str) -> bool:
        mailbox, domain = _split(address)
        labels = domain.rsplit(".", self._most_labels)
        domains = (".".join(labels[start:]) for start in range(len(labels)))
        return not self._entries.isdisjoint((f"{mailbox}@{domain}", f"{mailbox.partition('+')[0]}@{domain}", *domains))


def _split(address: str) -> tuple[str, str]:
    mailbox, at, domain = address.lower().rpartition("@")
    return (mailbox.strip('"'), domain.rstrip(".")) if at else (domain, "")


class Rules:
    """The admin's policy, ready to apply. An allow list beats a block list, since losing good mail is the worse."""

    def __init__(self, config: Config) -> None:
        self._policy = policy = config.policy
        self._authserv_ids = config.features.authserv_ids
        self._blocked, self._allowed = _Names(policy.block_senders), _Names(policy.allow_domains)
        self._never_refused = _Names(policy.never_reject)
        self.unscanned = Verdict("unscanned", 0.0, policy.spam_score)

    def verdict(
        self, message: Message, buckets: Buckets, envelope: Envelope, parts: NDArray[np.floating] | None, ready: bool
    ) -> Verdict:
        """`parts` add up to the model's log-odds, and are None where there is no model to ask."""
        log_odds = 0.0 if parts is None else float(parts.sum())
        policy = self._policy
        rule = self._rule(message, envelope)
        label: Label
        if rule == "allowed":
            label, score = "ham", -LISTED_SCORE
        elif rule:
            label, score = "spam", max(GTUBE_SCORE if rule == "gtube" else LISTED_SCORE, policy.spam_score)
        elif parts is None:
            return self.unscanned
        else:
            score = to_score(log_odds)
            label, rule = label_of(score, ready, policy), "" if ready else "not ready"
        # Clients such as Exim compare the two numbers, so only spam may show a score that reaches `required`.
        score = round(score if label == "spam" else min(score, policy.spam_score - 0.1), 1) + 0.0  # never -0.0
        reject = (
            policy.reject
            and label == "spam"
            and (score >= policy.reject_score or bool(rule))
            and not any(map(self._is_never_refused, envelope.recipients))
        )
        return Verdict(label, score, policy.spam_score, reject, rule, log_odds, message, buckets, parts)

    def _rule(self, message: Message, envelope: Envelope) -> str:
        policy = self._policy
        if "gtube" in message.signals:
            return "gtube"
        if policy.allow_networks and in_networks(envelope.client, policy.allow_networks):
            return "allowed"
        if self._allowed and f"@{authenticated_domain(message, self._authserv_ids)}" in self._allowed:
            return "allowed"
        if policy.block_networks and in_networks(envelope.client, policy.block_networks):
            return "blocked"
        if self._blocked:
            senders = [envelope.sender, *(address for _, address in addresses(first(message, b"from")))]
            if any(sender in self._blocked for sender in senders):
                return "blocked"
        return ""

    def _is_never_refused(self, recipient: str) -> bool:
        return _split(recipient)[0].partition("+")[0] in ALWAYS_ACCEPTED or recipient in self._never_refused
