"""Makes messages from the kinds of mail in `mail.toml`."""

import re
import tomllib
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from spamd.bayes.lesson import Label

DOMAIN = "example.org"
SPAM_SHARE = 0.3
_MAIL = tomllib.loads(Path(__file__).with_name("mail.toml").read_text(encoding="utf-8"))


class Sample(NamedTuple):
    label: Label
    sender: str
    recipient: str
    message_id: str
    raw: bytes


def sample(chance: Random, *, known_only: bool = False) -> Sample:
    label: Label = "spam" if chance.random() < SPAM_SHARE else "ham"
    kinds = [kind for kind in _MAIL["kind"] if kind["label"] == label and (kind.get("known") or not known_only)]
    (kind,) = chance.choices(kinds, [2 if kind.get("known") else 1 for kind in kinds])
    author = _filled(kind["from"], chance)
    sender, recipient = parseaddr(author)[1], f"{chance.choice(_MAIL['recipients'])}@{DOMAIN}"
    host, date = sender.partition("@")[2], formatdate(localtime=True)
    address = _filled("{192.0.2|198.51.100|203.0.113}.1##", chance)
    message_id = f"<{chance.getrandbits(64):016x}@{host}>"
    message = EmailMessage(SMTP)
    message["Received"] = f"from mail.{host} (mail.{host} [{address}]) by mx.{DOMAIN} with ESMTP; {date}"
    message["From"], message["To"], message["Subject"] = author, recipient, _filled(kind["subject"], chance)
    message["Date"], message["Message-ID"] = date, message_id
    message.set_content(_text(kind, chance), "html" if kind.get("html") else "plain")
    return Sample(label, sender, recipient, message_id, bytes(message))


def _text(kind: dict[str, Any], chance: Random) -> str:
    own = kind["text"].splitlines()
    lines = chance.sample(own, chance.randint(1, len(own))) + chance.sample(_MAIL["filler"].splitlines(), 2)
    return _filled("".join(f"<p>{line}</p>\n" if kind.get("html") else f"{line}\n" for line in lines), chance)


def _filled(template: str, chance: Random) -> str:
    chosen = re.sub(r"\{(.*?)\}", lambda match: chance.choice(match[1].split("|")), template)
    return re.sub("#", lambda _: str(chance.randint(1, 9)), chosen)
