"""Bytes to `Message`. Any bytes will do: what is broken or past a limit is read as far as it goes, with a signal."""

import re

from spamd.mail import charsets, fields, headers, mime, provenance, transfer
from spamd.mail.message import Message, Raw

FETCH_BYTES = 1 << 20


def read(raw: Raw, received: bytes = b"") -> Message:
    header, body = fields.split(raw, fields.header_start(raw), len(raw))
    stamp = ""
    if received:
        header = fields.split(received, 0, len(received))[0] + header
    elif (at := provenance.our_line(header)) is not None:
        header = header[at:]
        stamp = provenance.our_verdict(header)
    walk = mime.Walk(raw)
    todo = [walk.entity(header, body, len(raw))]
    text = markup = ""
    for e in todo:
        todo += e.children
        if e.part.content_type.startswith("text/"):
            data = transfer.undo(raw[e.start : min(e.end, e.start + 200000)], e.part.encoding)
            piece = charsets.decode(transfer.as_stored(data), e.part.charset)
            if e.part.content_type == "text/html":
                markup = "".join(re.findall("<[^<>]*>", piece[:2000]))
                piece = re.sub("<[^<>]*>", " ", piece)
            text += piece
    if "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X" in text:
        walk.signals.add("gtube")
    subject = provenance.untagged(headers.decoded(dict(header).get(b"subject", b""), walk.parts[-1].charset))
    links = tuple((url, "") for url in re.findall(r"https?://[^\s<>\"]+", text)[:200])
    kept = tuple(provenance.by_sender(header))
    return Message(kept, subject, tuple(walk.parts), text[:8000], "", links, markup, frozenset(walk.signals), stamp)


def attached_messages(raw: Raw) -> list[bytes]:
    root = mime.Walk(raw).entity(*fields.split(raw, fields.header_start(raw), len(raw)), len(raw))
    return [raw[e.start : e.end] for e in root.children if e.part.content_type in mime.MESSAGE_TYPES]
