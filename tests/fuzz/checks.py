"""What must hold for any bytes at all. The fuzzer and the property tests share it."""

import re

from spamd.mail.digest import digest
from spamd.mail.headers import addresses
from spamd.mail.message import MAX_LINKS, TEXT_EDGE
from spamd.mail.reader import attached_messages, read
from spamd.mail.stamp import stamp

WORDS = [
    *rb"""multipart/mixed; multipart/alternative; multipart/digest; message/rfc822 text/html; text/plain; boundary=b
    charset= utf-8 utf-7 utf-16 iso-2022-jp gb2312 hz-gb-2312 base64 quoted-printable attachment; filename*0*= name=
    x-spam-type=original =?utf-8?b? =?utf-7?q? ?= =C3 %C3 '' " ' ( ) < > , ; : = @ [SPAM] +2AA- [192.0.2.1] (spamd)
    <a href=" <img src=" <p <div <td <tr <table <font </a> </p> </div> <style> </style> <script> <!-- --> </ <! style="
    class= id= hidden color= bgcolor= display:none font-size: font: color: background: opacity: height: overflow:hidden
    rgb( rgba( #fff 0 1px .5em % { } @media /* */ &# &#x &amp; &nbsp; d800 http:// www.""".split(),
    *(b"\n%s: " % name for name in b"Content-Type Content-Transfer-Encoding Content-Disposition Subject From".split()),
    *(b"\nReceived: from ", b" by ", b" with ", b"\nX-Spam-Flag: ", b"From ", b"\n--b\n", b"\n--b--\n"),
    *(b"\n", b"\n\n", b"\r\n", b"\r", b" ", b"\0", b"\x1b$B", b"\xff"),
]


def check_read(raw):
    message = read(raw)
    assert max(len(message.text), len(message.hidden)) <= 2 * TEXT_EDGE + 1
    assert len(message.links) <= MAX_LINKS
    texts = [message.subject, message.text, message.hidden, message.markup]
    "".join(texts + [text for each in message.links + message.parts for text in each]).encode()  # no lone surrogate
    return message


def check_message(raw):
    for _, value in check_read(raw).headers:
        addresses(value)
    attached_messages(raw)
    assert len(digest(raw)) == 16
    head, offset = stamp(raw, b"Ours: yes\r\n", "[SPAM]")
    header = re.split(rb"\n\r?\n", head + raw[offset:], maxsplit=1)[0]
    assert not re.search(rb"[\r\n]x-spam-", header, re.I)


def check_page(html):
    check_read(b"Content-Type: text/html; charset=utf-8\r\n\r\n" + html)


TARGETS = {"mime": check_message, "html": check_page}
