"""The files of config/ that a site's mail servers need, with its ports in them."""

import re

from spamd.config import Config
from spamd.config.values import Address
from spamd.deploy import shipped
from spamd.deploy.site import Site

POSTFIX = "postfix.sh"
SIEVE, DOVECOT = "spam-to-junk.sieve", "99-spamd.conf"
MASTER = "09-spamd-master.conf"
EXIM_MAIN, EXIM_ACL, PROCMAIL = "exim-main.conf", "exim-data-acl.conf", "procmailrc"

_HERE = ("127.0.0.1", "localhost")  # where the snippets look for spamd, and where Postfix listens for it


def snippets(site: Site) -> dict[str, str]:
    """By file name. One that can't be right for these addresses is left out."""
    config = site.config
    files = {name: _read(f"dovecot/{name}", {}) for name in (SIEVE, DOVECOT)}
    if site.sieve_before:
        files[DOVECOT] = files[DOVECOT].replace("  sieve_before = ", f"  {site.sieve_before} = ")
    if any(block.accounts_file for block in config.imap):
        files[MASTER] = _read(f"dovecot/{MASTER}", {})
    if script := _postfix(config):
        files[POSTFIX] = script
    if (door := config.spamc.listen) and door.from_here().host in _HERE:
        sources = {EXIM_MAIN: "exim/main.conf", EXIM_ACL: "exim/data-acl.conf", PROCMAIL: "procmail/procmailrc"}
        files |= {name: _read(source, {"7830": door.port}) for name, source in sources.items()}
    return files


def _postfix(config: Config) -> str | None:
    smtp, hop = config.smtp, config.smtp.next_hop
    if not hop or (smtp.position != "front" and smtp.listen.from_here().host not in _HERE):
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
