"""Who a message claims to be from and for, and where those claims disagree."""

from spamd.features.domains import domain_of, is_within, named_site, site_of
from spamd.features.route import Route, recipient_of
from spamd.features.sheet import Sheet
from spamd.mail.headers import addresses

_MOST_BYTES = 600  # of one header


def read_senders(first: dict[bytes, bytes], route: Route, sheet: Sheet) -> str:
    """`first` holds the first header of each name. Returns the site of From, or ""."""
    display, author = _mailbox(first.get(b"from", b""))
    if "@" not in author:
        sheet.signal("shape", "From has no address")
        return ""
    site = site_of(domain_of(author))
    if not display:
        sheet.signal("shape", "From has no display name")
    elif "." in display and named_site(display) not in ("", site):
        sheet.signal("shape", "From's display name names another domain")
    if b"reply-to" in first and (reply_to := _mailbox(first[b"reply-to"])[1]) != author:
        is_near = site_of(domain_of(reply_to)) == site
        sheet.signal("shape", f"Reply-To is another {'address' if is_near else 'domain'} than From")
    if route.sender and site_of(domain_of(route.sender)) != site:
        sheet.signal("shape", "the envelope sender is another domain than From")
    if author.encode() in (to := first.get(b"to", b"")[:_MOST_BYTES]).lower() and author in _addresses(to):
        sheet.signal("shape", "From is also in To")
    if is_within(domain_of(first.get(b"message-id", b"").decode("latin-1").rstrip(">")), site):
        sheet.signal("shape", "Message-ID is of From's domain")
    if route.hops:
        came = any(is_within(client.reverse_name, site) for client, _ in route.hops)
        sheet.signal("shape", f"{'a' if came else 'no'} hop is of From's domain")
    return site


def read_recipients(first: dict[bytes, bytes], route: Route, sheet: Sheet) -> None:
    shown = (first.get(b"to", b"") + first.get(b"cc", b"")).lower()
    if shown:
        sheet.signal("who", f"{1 << shown.count(b'@').bit_length() >> 1} or more recipients shown")
    if route.hops and (recipient := recipient_of(route.hops[0][1])):
        sheet.signal("who", f"the recipient is {'in' if recipient.lower() in shown else 'not in'} To or Cc")


def _addresses(value: bytes) -> list[str]:
    return [address.lower() for _, address in addresses(value)]


def _mailbox(value: bytes) -> tuple[str, str]:
    found = addresses(value[:_MOST_BYTES])
    return (found[0][0], found[0][1].lower()) if found else ("", "")
