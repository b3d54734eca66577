"""The files of config/ that a site's mail servers need, with its ports in them."""

import re

from spamd.config import Config
from spamd.config.values import Address
from spamd.deploy import shipped

POSTFIX = "postfix.sh"
SIEVE, DOVECOT = "spam-to-junk.sieve", "99-spamd.conf"
EXIM_MAIN, EXIM_ACL, PROCMAIL = "exim-main.conf", "exim-data-acl.conf", "procmailrc"

_HERE = ("127.0.0.1", "localhost")  # where the snippets look for spamd, and where Postfix listens for it
_EVERYWHERE = ("0.0.0.0", "::")


def snippets(config: Config) -> dict[str, str]:
    """By file name. One that can't be right for these addresses is left out."""
    files = {name: _read(f"dovecot/{name}", {}) for name in (SIEVE, DOVECOT)}
    if script := _postfix(config):
        files[POSTFIX] = script
    if (door := config.spamc.listen) and door.host in _HERE + _EVERYWHERE:
        sources = {EXIM_MAIN: "exim/main.conf", EXIM_ACL: "exim/data-acl.conf", PROCMAIL: "procmail/procmailrc"}
        files |= {name: _read(source, {"7830": door.port}) for name, source in sources.items()}
    return files


def _postfix(config: Config) -> str | None:
    smtp, hop = config.smtp, config.smtp.next_hop
    if not hop or (smtp.position != "front" and smtp.listen.host not in _HERE + _EVERYWHERE):
        return None
    if hop.is_lmtp and smtp.position == "after-queue":
        return _read("postfix/lmtp.sh", {"10025": smtp.listen.port})
    # The script opens the next hop's port as a listener that checks nothing, which port 25 must never be.
    if hop.scheme == "smtp" and isinstance(hop.place, Address) and hop.place.host in _HERE and hop.place.port != 25:
        return _read(f"postfix/{smtp.position}.sh", {"10025": smtp.listen.port, "10026": hop.place.port})
    return None


def _read(name: str, ports: dict[str, int]) -> str:
    text = shipped(f"config/{name}").read_text()
    return re.sub(r"\b[0-9]+\b", lambda number: str(ports.get(number[0], number[0])), text)
