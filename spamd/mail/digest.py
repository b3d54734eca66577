"""What makes two copies the same message. It is part of the stored format: a change orphans every lesson."""

import hashlib

from spamd.mail import fields, headers, provenance
from spamd.mail.message import Raw

_BODY_BYTES = 32 << 10
_IGNORED = b" \t\r\n\0\x80>"


def digest(raw: Raw) -> bytes:
    header, body = fields.split(raw, fields.header_start(raw), len(raw))
    named = dict(reversed(header))
    subject = provenance.untagged(headers.decoded(named.get(b"subject", b""))).encode()
    pieces = [named.get(name, b"") for name in (b"from", b"date", b"message-id")]
    pieces += subject, raw[body : body + 8 * _BODY_BYTES]
    return hashlib.sha256(b"\n".join(p.translate(None, _IGNORED)[:_BODY_BYTES] for p in pieces)).digest()[:16]
