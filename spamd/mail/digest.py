"""What makes two copies the same message. It is part of the stored format: a change orphans every lesson."""

import hashlib

from spamd.mail import fields, headers, provenance, wrapper
from spamd.mail.message import Raw

_BODY_BYTES = 32 << 10  # with the sender, the date and the id, so much tells messages apart
_IGNORED = b" \t\r\n\0\x80>"  # what servers and mailboxes add or change: line ends and folds, NUL, the > of ">From"


def digest(raw: Raw) -> bytes:
    """16 bytes, the same on the wire, in any mailbox, in a filter's wrapper, and from the first `FETCH_BYTES`."""
    end = len(raw)
    header, body = fields.split(raw, fields.header_start(raw), end)
    if place := wrapper.original(raw, header, body):
        (header, body), end = fields.split(raw, *place), place[1]
    subject = provenance.untagged(headers.decoded(headers.value_of(header, b"subject"))).encode()
    pieces = [headers.value_of(header, name) for name in (b"from", b"date", b"message-id")]
    pieces += subject, raw[body : min(end, body + 8 * _BODY_BYTES)]
    return hashlib.sha256(b"\n".join(p.translate(None, _IGNORED)[:_BODY_BYTES] for p in pieces)).digest()[:16]
