"""What the sender wrote, apart from what filters, mail stores and later servers added to it."""

import re

from spamd.mail.message import Field
from spamd.mail.trace import OURS

_ADDED = frozenset(
    b"""
    return-path bcc resent-bcc content-length lines status x-status x-keywords x-uid x-uidl x-imap x-imapbase
    delivered-to x-delivered-to x-original-to envelope-to delivery-date x-mailbox-line x-account-key
    x-gmail-labels x-gm-thrid x-sieve x-sieve-redirected-from x-evolution x-evolution-source
    x-spam x-bogosity x-policy x-scanned-by x-antivirus x-antivirus-status x-quarantine-id x-junkmail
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
_VERDICT = re.compile(rb"\bverdict=(ham|unsure|spam|unscanned)\b")
_TAG_WORDS = r"(?:(?:possible|probable|probably|suspected|likely)[ _-])?(?:spam|junk)(?:[ :?]{1,3}[0-9.]{0,6})?"
_TAG = re.compile(rf"[\[{{(*](?:\*{{0,8}} ?{_TAG_WORDS} ?(?:\*{{1,9}}[\]}})]?|[\]}})])):?\s*", re.I)


def by_sender(fields: list[Field]) -> list[Field]:
    """Without the headers that filters and mail stores write, and those that Postfix drops."""
    return [f for f in fields if f[0] not in _ADDED and not (f[0] >= b"x-" and f[0].startswith(_ADDED_PREFIXES))]


def our_line(fields: list[Field]) -> int | None:
    """The place of the topmost Received line of ours. One below the sender's own headers is forged."""
    for at, (name, value) in enumerate(fields):
        if name == b"received":
            if b"(spamd)" in value and OURS.search(value):
                return at
        elif name in _SENDERS_OWN:
            break
    return None


def our_verdict(fields: list[Field]) -> str:
    """The verdict in the headers that we write below our Received line, which is `fields[0]`."""
    for name, value in fields[1:4]:
        if name == b"x-spam-status" and (verdict := _VERDICT.search(value)):
            return verdict[1].decode()
        if not name.startswith(b"x-spam-"):
            break
    return ""


def untagged(subject: str, own_tag: str = "") -> str:
    """Without any `[SPAM]` or its like, wherever replies have moved it."""
    if own_tag:
        subject = subject.replace(own_tag, "")
    return " ".join(_TAG.sub("", subject).split())
