"""SpamAssassin's `report_safe`, which files spam as an attachment to its own report."""

from spamd.mail import headers, mime, provenance, trace
from spamd.mail.message import Field, Raw

_MARK = b"x-spam-type=original"
_REPORT_BYTES = 64 << 10  # a report has about 3 KB


def original(raw: Raw, header: list[Field], body: int) -> tuple[int, int] | None:
    """Where the original lies, if the message has a wrapper's form: a plain report, and then the marked attachment."""
    if not headers.value_of(header, b"content-type").startswith(b"multipart/mixed"):
        return None
    if (mark := raw.find(_MARK, body, body + _REPORT_BYTES)) < 0:
        return None
    parts = mime.Walk(raw, set(), is_shallow=True).entity(header, body, len(raw)).children
    if len(parts) == 2 and parts[0].part.content_type == "text/plain" and parts[0].end < mark < parts[1].start:
        return parts[1].start, parts[1].end
    return None


def is_sites_own(header: list[Field]) -> bool:
    """Any sender can write a wrapper, but his comes from outside or passes through us."""
    is_ours = (trace.OURS.search(value) for name, value in header if name == b"received")
    return not provenance.outside_clients(header) and not any(is_ours)
