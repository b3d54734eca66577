"""Bytes to `Message`. Any bytes will do: what is broken or past a limit is read as far as it goes, with a signal."""

from spamd.mail import fields, headers, mime, provenance, text, transfer, wrapper
from spamd.mail.body import Body
from spamd.mail.message import MAX_LINKS, Message, Raw

# So much of a message gives the same Message as all of it, unless text that a reader is shown lies beyond.
FETCH_BYTES = 1 << 20
# For that, parts that start further into the body are not listed. The difference is room for headers and for CRs.
LISTED_BYTES = 768 << 10
ARRIVING = b"\r\n"  # as `received`, for mail on its way in to which we add no Received line


def read(raw: Raw, received: bytes = b"", own_tag: str = "") -> Message:
    """`received` is our Received line for a message on the wire, where nothing in `raw` is ours or a filter's.

    `own_tag` is the site's subject tag, which is removed like the usual ones.
    """
    signals: set[str] = set()
    header, start = fields.split(raw, fields.header_start(raw), len(raw), signals)
    end, stamp = len(raw), ""
    if received:
        header = fields.split(received, 0, len(received))[0] + header
    else:
        if (place := wrapper.original(raw, header, start)) and wrapper.is_sites_own(header):
            (header, start), end = fields.split(raw, *place, signals), place[1]
        ours = provenance.our_line(header)
        header = header[ours:]
        stamp = provenance.our_verdict(header if ours is None else header[:3])
    walk = mime.Walk(raw, signals)
    root = walk.entity(header, start, end)
    listed = _listed_end(raw, start, walk.entities)
    body = Body(walk, listed)
    shown = text.edges(body.shown(root))
    parts = tuple([entity.part for entity in walk.entities if entity.start < listed])
    subject = headers.value_of(header, b"subject")
    charset = "" if subject.isascii() else next((part.charset for part in parts if part.charset), "")
    title = provenance.untagged(headers.decoded(subject, charset), own_tag)
    text.note_gtube(title, signals)
    return Message(
        provenance.by_sender(header),
        title,
        parts,
        shown,
        text.edges("\n".join(body.hidden)),
        tuple(body.links[:MAX_LINKS]),
        body.markup(),
        frozenset(signals),
        stamp,
    )


def _listed_end(raw: Raw, start: int, entities: list[mime.Entity]) -> int:
    """Where the first part starts that is not listed: the same part with CRLF as with LF."""
    counted, returns = start, 0
    for entity in entities:
        if entity.start - start >= LISTED_BYTES:
            if entity.start - start < FETCH_BYTES:
                counted, returns = entity.start, returns + raw[counted : entity.start].count(b"\r")
            if entity.start - start - returns >= LISTED_BYTES:
                return entity.start
    return len(raw) + 1


def attached_messages(raw: Raw) -> list[bytes]:
    """The messages that were forwarded as attachments, without those that they hold in turn."""
    walk = mime.Walk(raw, set())
    walk.entity(*fields.split(raw, fields.header_start(raw), len(raw), walk.signals), len(raw))
    found, covered = [], 0
    for part, start, end, _, _ in walk.entities:
        is_message = part.content_type in mime.MESSAGE_TYPES or part.filename.lower().endswith(".eml")
        if is_message and start >= covered and (content := transfer.undo(raw[start:end], part.encoding)).strip():
            found.append(content)
            covered = end
    return found
