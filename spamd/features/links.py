"""Where a message's links lead, and whether they say so."""

import re

from spamd.features.domains import is_within, named_site, site_of
from spamd.features.sheet import Sheet
from spamd.mail.message import Message

_CHECKED_LINKS = 30  # for signals; a newsletter's further ones are more of the same
_CHECKED_CHARACTERS = 500
_READ_LINKS = 8  # different ones, as words
_LINK_CHARACTERS = 80  # what follows is mostly a tracking number

_AUTHORITY = re.compile(r"(?i)https?:[/\\]*+((?:[^/\\?#@]*+@)*+)(\[[^]/]*\]|[^/\\?#:]*)(:\d)?")
_ADDRESS = re.compile(r"\[.*|(?:0x[0-9a-f]+|\d+)(?:\.(?:0x[0-9a-f]+|\d+))*\.?")


def read_links(message: Message, senders_site: str, sheet: Sheet) -> None:
    if not message.links:
        return
    checked = [(target[:_CHECKED_CHARACTERS], shown) for target, shown in message.links[:_CHECKED_LINKS]]
    openings = dict.fromkeys([target[:_LINK_CHARACTERS] for target, _ in checked])
    sheet.words("links", " ".join(list(openings)[:_READ_LINKS]))
    for user, host, port in {found.groups() for target, _ in checked if (found := _AUTHORITY.match(target))}:
        host = host.lower()
        if _ADDRESS.fullmatch(host):
            sheet.signal("links", "link to a raw address")
        elif "xn--" in host or not host.isascii():
            sheet.signal("links", "link to a punycode name")
        elif senders_site and is_within(host, senders_site):
            sheet.signal("links", "link to From's domain")
        if user or "%" in host:
            sheet.signal("links", "link with a disguised host")
        if port:
            sheet.signal("links", "link with a port")
    if any(_misleads(target, shown) for target, shown in checked if "." in shown):
        sheet.signal("links", "link text names another domain than its target")


def _misleads(target: str, shown: str) -> bool:
    named, found = named_site(shown), _AUTHORITY.match(target)
    return bool(named and found and named != site_of(found[2].lower()))
