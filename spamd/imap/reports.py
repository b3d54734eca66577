"""Which messages a message in a report folder reports: itself, or those attached to it. No I/O."""

import re

from spamd.mail import fields, reader

_is_forward = re.compile(r"\W*(?:fwd?|wg|tr|rv|enc|vs|vb|vl|pd|i|doorst|转发|轉寄|転送|пересл)\s*[:：]", re.I).match


def reported_in(raw: bytes, was_mailed: bool) -> list[bytes]:
    """`was_mailed`: it is in the inbox of a report mailbox, and not in a folder that people drag mail to."""
    message = reader.read(raw)
    content_type = dict(fields.split(raw, 0, len(raw))[0]).get(b"content-type", b"")
    if b"delivery-status" in content_type.lower():  # a bounce holds what was sent in the user's name
        return [raw]
    # Mail that came from outside and was dragged here is the report itself, whatever its sender attached.
    is_by_a_user = was_mailed or not message.stamp
    if (is_by_a_user or _is_forward(message.subject)) and (attached := reader.attached_messages(raw)):
        return attached
    # Forwarded inline, it has the user's own name and route in place of the sender's.
    return [] if is_by_a_user and _is_forward(message.subject) else [raw]
