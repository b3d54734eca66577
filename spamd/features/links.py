"""Where a message's links lead, and whether they say so."""

import re

from spamd.features.domains import named_site, site_of
from spamd.features.sheet import Sheet
from spamd.mail.message import Message

_READ_LINKS = 8  # different ones, as words
_LINK_CHARACTERS = 80  # what follows is mostly a tracking number

_AUTHORITY = re.compile(r"(?i)https?:[/\\]*+(?:([^/\\?#]*)@)?(\[[^]/]*\]|[^/\\?#:]*)(:\d)?")
_ADDRESS = re.compile(r"\[.*|(?:0x[0-9a-f]+|\d+)(?:\.(?:0x[0-9a-f]+|\d+))*\.?")


def read_links(message: Message, senders_site: str, sheet: Sheet) -> None:
    if not message.links:
        return
    targets = dict.fromkeys([target[:_LINK_CHARACTERS] for target, _ in message.links])
    sheet.words("links", " ".join(list(targets)[:_READ_LINKS]))
    authorities = {found.groups() for found in map(_AUTHORITY.match, targets) if found}
    for user, host, port in authorities:
        host = host.lower()
        if _ADDRESS.fullmatch(host):
            sheet.signal("links", "link to a raw address")
        elif "xn--" in host or not host.isascii():
            sheet.signal("links", "link to a punycode name")
        elif senders_site and host.endswith(senders_site):
            sheet.signal("links", "link to From's domain")
        if user or "%" in host:
            sheet.signal("links", "link with a disguised host")
        if port:
            sheet.signal("links", "link with a port")
    if any(_misleads(target, shown) for target, shown in message.links if "." in shown):
        sheet.signal("links", "link text names another domain than its target")


def _misleads(target: str, shown: str) -> bool:
    named, found = named_site(shown), _AUTHORITY.match(target)
    return bool(named and found and named != site_of(found[2].lower()))
