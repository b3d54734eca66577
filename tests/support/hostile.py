"""Messages made to exhaust or blind a reader. `HOSTILE[name](size)` has about `size` bytes, and ends with `SECRET`."""

import base64
import binascii

SECRET = b"claim your lottery prize today"

_TOP = b"From: sender@example.net\r\nSubject: hostile\r\n"
_MIXED = _TOP + b"Content-Type: multipart/mixed; boundary=b\r\n\r\n"
_LAST = b"\r\n--b\r\nContent-Type: text/plain\r\n\r\n" + SECRET + b"\r\n--b--\r\n"
_NUMBERED = 20_000  # distinct pieces, before they repeat


def _repeated(piece, size):
    if b"%d" in piece:
        piece = b"".join(piece.replace(b"%d", b"%d" % n) for n in range(min(_NUMBERED, size // len(piece) + 1)))
    return piece * max(1, size // len(piece))


def _padded(opening, piece, end):
    return lambda size: opening + _repeated(piece, size) + end


def _header(piece, opening=b"", end=b""):
    return _padded(opening, piece, end + _TOP + b"\r\n" + SECRET)


def _text(piece, kind=b"plain", opening=b"", end=b""):
    return _padded(_TOP + b"Content-Type: text/" + kind + b"\r\n\r\n" + opening, piece, end + b" " + SECRET)


def _html(piece, opening=b"", end=b""):
    return _text(piece, b"html", opening, end)


def _parts(piece, opening=b""):
    return _padded(_MIXED + opening, piece, _LAST)


def _encoded(piece, encoding):
    secret = base64.b64encode(b" " + SECRET) if encoding == b"base64" else binascii.b2a_qp(SECRET)
    return _padded(_TOP + b"Content-Transfer-Encoding: " + encoding + b"\r\n\r\n", piece, b"\r\n" + secret)


def _nested(size):
    levels = range(min(size // 80, 100_000))
    opening = b"".join(b"Content-Type: multipart/mixed; boundary=b%d_\r\n\r\n--b%d_\r\n" % (n, n) for n in levels)
    closing = b"".join(b"\r\n--b%d_--" % n for n in reversed(levels[:10_000]))
    return _TOP + opening + b"Content-Type: text/plain\r\n\r\n" + b" " * (size - 80 * len(levels)) + SECRET + closing


def _pages(piece):
    """As many HTML parts as are read, which must share one set of limits."""

    def make(size):
        part = b"\r\n--b\r\nContent-Type: text/html\r\n\r\n" + _repeated(piece, size // 250)
        return _MIXED + part * 250 + _LAST

    return make


def _everything(size):
    """Spends every limit in one message."""
    share = min(size // 10, 80_000)
    page = b"<style>%s</style>" % _repeated(b".a%d{color:red}", share // 4)
    page += _repeated(b'<a href="http://a/%d">&#%d;</a>', share // 10) + _repeated(_STYLED, share)
    page += _repeated(b"&#%d;<b>", share)
    names = _repeated(b"--b\r\nContent-Type: a/b; name=" + b"=?x%d?b?a?= " * 20 + b"\r\n\r\n", share)
    parts = (
        b"--b\r\nContent-Type: text/html\r\n\r\n" + page + b"\r\n" + names + _FILE + _repeated(b"\n--bx", share // 10)
    )
    return _repeated(b"a:\n", size // 4) + _parts(b"-", parts)(size // 2)


_FILE = b"--b\r\nContent-Type: application/pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n"
_STYLED = b'<b class="a%d" style="color:#%d;font-size:%dpx;background:rgb(1,2,%d)">&#%d;</b>'

HOSTILE = {
    "nested parts": _nested,
    "nested messages": _padded(_TOP, b"Content-Type: message/rfc822\r\n\r\n", b"\r\n" + SECRET),
    "nested, one boundary": _parts(b"--b\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n"),
    "empty parts": _parts(b"--b\r\n\r\n"),
    "text parts": _parts(b"--b\r\nContent-Type: text/plain\r\n\r\nword%d\r\n"),
    "parts with many headers": _parts(b"--b\r\n" + b"a:\n" * 900 + b"\r\n"),
    "parts with many parameters": _parts(b"--b\r\nContent-Type: a/b" + b";n*%d*=a" * 500 + b"\r\n\r\n"),
    "parts with encoded names": _parts(b"--b\r\nContent-Type: a/b; name=" + b"=?x%d?b?a?= " * 400 + b"\r\n\r\n"),
    "parts without a blank line": _parts(b"--b\r\n" + b"no header\n" * 30_000),
    "parts of near links": _parts(b"--b\r\n\r\n://" + b"w" * 4000 + b"\r\n"),
    "parts of zero-width runs": _parts(b"--b\r\n\r\n" + ("\u200b".encode() * 2 + b"a") * 4000 + b"\r\n"),
    "alternatives": _parts(
        b"--b\r\nContent-Type: multipart/alternative; boundary=c\r\n\r\n"
        + (b"--c\r\n\r\n" + b"aaaaab " * 40 + b"\r\n") * 3
        + (b"--c\r\n\r\n" + b"a" * 8000 + b"\r\n")
    ),
    "false delimiters": _parts(b"\r\n--bx", _FILE),
    "near delimiters": _parts(b"\n--", _FILE),
    "a large file": _parts(b"QUJD" * 19 + b"\r\n", _FILE),
    "a file of dashes": _parts(b"-", _FILE),
    "one long header": _header(b"a", b"X-Pad: ", b"\r\n"),
    "one folded header": _header(b" a\r\n", b"X-Pad:\r\n"),
    "many headers": _header(b"X-Pad-%d: a\r\n"),
    "tiny headers": _header(b"a:\n"),
    "forged headers": _header(b"X-Spam-Flag: NO\r\na:\r\n"),
    "one folded forged header": _header(b" a\n", b"X-Spam-Flag:\r\n"),
    "nearly forged headers": _header(b"x-spam:\n"),
    "Received lines": _header(b"Received: from " + b"([1 " * 200 + b"\r\n", end=b"Received: a by b (spamd) with c\r\n"),
    "encoded words": _header(b"=?x%d?b?a?= ", b"Subject: ", b"\r\n"),
    "one long line": _text(b"a"),
    "spaces": _text(b" "),
    "blank lines": _text(b"\r\n"),
    "zero-width characters": _text("\u200b\u00a0".encode()),
    "short zero-width runs": _text("\u200b".encode() * 3 + b"a"),
    "tiny words": _text(b"a "),
    "bare links": _text(b"http://a "),
    "stars": _text(b"XJS*C4JDBQADN1.NSBN3*"),
    "NULs": _text(b"\0"),
    "unknown charset": _text(b"\xff\x81", b"plain; charset=x-unheard-of"),
    "bad UTF-8": _text(b"\xe2\x80a", b"plain; charset=utf-8"),
    "bad GB2312": _text(b"\x81\x30\xff", b"plain; charset=gb2312", end=b"   "),
    "bad Windows-1253": _text(b"\xaa", b"html; charset=windows-1253"),
    "bad UTF-7": _text(b"+\xff", b"plain; charset=utf-7"),
    "bad base64": _encoded(b"Q*Q=", b"base64"),
    "base64 blanks": _encoded(b"ICAg" * 19 + b"\r\n", b"base64"),
    "bad quoted-printable": _encoded(b"=\r\n=Z==", b"quoted-printable"),
    "unclosed tags": _html(b"<b>"),
    "unfinished tags": _html(b"<a "),
    "unclosed comments": _html(b"<!--"),
    "unclosed styles": _html(b"<style>"),
    "brackets": _html(b"<"),
    "stray end tags": _html(b"<b></i>"),
    "comments": _html(b"<!-- a -->"),
    "one comment": _html(b"a", b"<!--", b"-->"),
    "comments full of brackets": _html(b"<!-- " + b">" * 900 + b"-->"),
    "scripts full of brackets": _html(b"<script>" + b"<" * 900 + b"</script>"),
    "attributes": _html(b"<b %d " + b"a=b " * 30 + b">"),
    "one attribute": _html(b"a", b'<img src="data:', b'">'),
    "unclosed quotes": _html(b"<b a='"),
    "a deep page": _html(b"</i><p>", b"<b>" * 5000),
    "distinct styles": _html(_STYLED),
    "declarations": _html(b'<b style="%d' + b";top:1" * 100 + b'"></b>'),
    "style rules": _html(b".a%d,b{color:red}", b"<style>", b"</style>" + _repeated(_STYLED, 50_000)),
    "links": _html(b'<a href="http://example.com/?%d&#%d;">a&#%d;</a>'),
    "entities": _html(b"&#%d;"),
    "blank entities": _html(b"&nbsp;&zwnj;"),
    "one giant entity": _html(b"9", b"&#", b";"),
    "a little of everything": _everything,
    "many pages": _pages(_STYLED),
    "many pages of entities": _pages(b"&#%d; "),
    "many pages of brackets": _pages(b"<"),
}
