"""Messages of a given shape, built from bytes."""

import base64
import binascii

TOP = b"From: Ann <ann@example.net>\r\nTo: bob@example.org\r\nSubject: plans\r\nMessage-ID: <1@example.net>\r\n"


def part(content, kind="text/plain; charset=utf-8", encoding="8bit", more=""):
    content = content.encode() if isinstance(content, str) else content
    if encoding == "base64":
        content = base64.encodebytes(content).replace(b"\n", b"\r\n")
    elif encoding == "quoted-printable":
        content = binascii.b2a_qp(content).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return f"Content-Type: {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n{more}\r\n".encode() + content


def page(html, encoding="8bit"):
    return part(html, "text/html; charset=utf-8", encoding)


def attachment(content, name, kind="application/pdf"):
    return part(content, kind, "base64", f'Content-Disposition: attachment; filename="{name}"\r\n')


def multipart(kind, *parts):
    boundary = b"=_%08x" % binascii.crc32(b"".join(parts))
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary, each) for each in parts) + b"--%s--\r\n" % boundary
    return b'Content-Type: multipart/%s;\r\n boundary="%s"\r\n\r\n%s' % (kind.encode(), boundary, body)
