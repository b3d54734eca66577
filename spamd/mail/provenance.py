"""What the sender wrote, apart from what filters, mail stores and later servers added to it."""

import re
from functools import lru_cache

from spamd.mail import trace
from spamd.mail.message import Field

_ADDED = frozenset(
    b"""
    return-path bcc resent-bcc content-length lines status x-status x-keywords x-uid x-uidl x-imap x-imapbase
    delivered-to x-delivered-to x-original-to envelope-to delivery-date x-mailbox-line x-account-key
    x-gmail-labels x-gm-thrid x-sieve x-sieve-redirected-from x-evolution x-evolution-source
    x-bogosity x-policy x-scanned-by x-antivirus x-antivirus-status x-quarantine-id
    x-greylist x-rcpt-to x-sender-reputation
    """.split()
)
_ADDED_PREFIXES = tuple(
    b"""
    x-spam x-rspam x-virus x-amavis x-mozilla- x-envelope- x-dspam x-crm114 x-clamav x-mailscanner x-barracuda
    x-proofpoint x-forefront-antispam x-microsoft-antispam x-ms-exchange-organization- x-sa-exim x-assp x-pmx
    x-ironport-anti x-getmail x-fetchmail x-antispam x-junk x-hammie x-pyzor x-razor x-dcc x-kmail-
    """.split()
)
_SENDERS_OWN = frozenset((b"from", b"to", b"subject", b"content-type", b"content-transfer-encoding"))
_OUR_STATUS = re.compile(rb"(?:Yes|No),\s+score=\S+\s+required=\S+\s+verdict=(ham|unsure|spam|unscanned)")
_TAG_WORDS = r"(?:(?:possible|probable|probably|suspected|likely)[ _-])?(?:spam|junk)(?:[ :?]{1,3}[0-9.]{0,6})?"
_TAG = re.compile(rf"[\[{{(*](?i:\*{{0,8}} ?{_TAG_WORDS} ?(?:\*{{1,9}}[\]}})]?|[\]}})])):?\s*")


def by_sender(fields: list[Field]) -> tuple[Field, ...]:
    """Without the headers that filters and mail stores write, and those that Postfix drops."""
    return tuple([f for f in fields if f[0] not in _ADDED and not (f[0] >= b"x-" and _is_a_filters(f[0][:60]))])


@lru_cache(maxsize=1024)
def _is_a_filters(name: bytes) -> bool:
    return name.startswith(_ADDED_PREFIXES) or b"-mailscanner" in name  # which follows the site's own name


def our_line(fields: list[Field]) -> int | None:
    """The place of the topmost Received line of ours, unless it is forged.

    It is forged if it stands below the sender's own headers, or if the message came from outside after it. A next hop
    that was told our client by XCLIENT names that same client again.
    """
    for at, (name, value) in enumerate(fields):
        if name == b"received":
            if b"(spamd)" in value and trace.OURS.search(value):
                return None if outside_clients(fields[:at]) - {trace.outside_client(value)} else at
        elif name in _SENDERS_OWN:
            break
    return None


def outside_clients(fields: list[Field]) -> set[bytes]:
    return {trace.outside_client(value) for name, value in fields if name == b"received"} - {b""}


def our_verdict(fields: list[Field]) -> str:
    """The verdict in the last status that has our form. Exim adds it below any that the sender wrote."""
    for name, value in reversed(fields):
        if name == b"x-spam-status" and (status := _OUR_STATUS.fullmatch(value)):
            return status[1].decode()
    return ""


def untagged(subject: str, own_tag: str = "") -> str:
    """Without any `[SPAM]` or its like, wherever replies have moved it."""
    return " ".join(_TAG.sub("", subject.replace(own_tag, "") if own_tag else subject).split())
