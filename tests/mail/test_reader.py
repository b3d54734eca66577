import base64
import pickle

import pytest

from spamd.mail.message import TEXT_EDGE, Part
from spamd.mail.reader import attached_messages, read
from tests.support.mime import TOP, attachment, multipart, page, part
from tests.support.samples import GTUBE_LINE

ENCODINGS = ["8bit", "base64", "quoted-printable"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("text", "label", "codec"),
    [
        ("代开发票 朱镕基", "GB2312", "gbk"),
        ("代开发票", "gbk", "gbk"),
        ("免費發票", "Big5", "big5"),
        ("無料の出会い", "ISO-2022-JP", "iso2022_jp"),
        ("無料の出会い①", "Shift_JIS", "cp932"),
        ("無料の出会い", "x-sjis", "cp932"),
        ("무료 대출", "EUC-KR", "euc_kr"),
        ("무료 대출", "ks_c_5601-1987", "cp949"),
        ("Привет мир", "koi8-r", "koi8_r"),
        ("“café”", "iso-8859-1", "cp1252"),
        ("café", "us-ascii", "utf-8"),
        ("café au lait", "", "cp1252"),
        ("free café", "utf-7", "utf-7"),
        ("無料 café", '"UTF-8"', "utf-8"),
    ],
)
def test_the_text_is_the_same_in_every_charset_and_encoding(text, label, codec, encoding):
    for kind in ("plain", "html"):
        assert read(TOP + part(text.encode(codec), f"text/{kind}; charset={label}", encoding)).text == text


def test_utf16_survives_base64():
    assert (
        read(TOP + part("free\r\ncafé".encode("utf-16"), "text/plain; charset=utf-16", "base64")).text == "free\ncafé"
    )


def test_an_unknown_charset_is_read_and_signalled():
    message = read(TOP + part("café", "text/plain; charset=rot13"))
    assert (message.text, message.signals) == ("café", {"unknown charset"})


@pytest.mark.parametrize("body", [b"ZnJlZSBwaWxscw", b"ZnJl*ZSBw\r\n aWxscw==\r\n", b"ZnJlZQ==\r\nIHBpbGxz"])
def test_broken_base64_is_read_as_clients_read_it(body):
    assert read(TOP + b"Content-Transfer-Encoding: BASE64\r\n\r\n" + body).text == "free pills"


def test_a_raw_subject_is_read_in_the_charset_of_the_body():
    assert read("Subject: 发票\r\n".encode("gbk") + part(b"", "text/plain; charset=gb2312")).subject == "发票"


def test_three_words_and_a_link():
    message = read(TOP + b"\r\nlook at this (HTTP://example.com/a?b=c), www.example.net.")
    assert message.links == (("HTTP://example.com/a?b=c", ""), ("www.example.net", ""))


def test_only_a_pdf_gives_its_type_and_name():
    message = read(TOP + multipart("mixed", attachment(b"%PDF", "=?utf-8?q?Rechnung_f=C3=BCr_Sie.pdf?=")))
    assert message.parts[1:] == (Part("application/pdf", "", "base64", "Rechnung für Sie.pdf"),)
    assert (message.text, message.subject) == ("", "plans")


@pytest.mark.parametrize("order", [1, -1])
def test_html_is_preferred_and_an_unrelated_alternative_is_hidden(order):
    parts = [part("minutes of the budget meeting"), page("<b>cheap pills</b>")]
    message = read(TOP + multipart("alternative", *parts[::order]))
    assert (message.text, message.hidden) == ("cheap pills", "minutes of the budget meeting")
    assert message.signals == {"unrelated text alternative"}


def test_an_honest_alternative_counts_once():
    plain = part("*Minutes* of the BUDGET meeting <https://example.org/minutes>")
    message = read(
        TOP + multipart("alternative", plain, multipart("related", page("<b>Minutes</b> of the Budget meeting")))
    )
    assert (message.text, message.hidden, message.signals) == ("Minutes of the Budget meeting", "", set())


def test_an_empty_html_alternative_leaves_the_plain_text():
    assert read(TOP + multipart("alternative", part("cheap pills"), page(""))).text == "cheap pills"


def test_inline_parts_forwarded_mail_and_attached_pages_are_all_text():
    forwarded = part(b"From a@b Mon Jan  4 10:00:00 2027\r\n" + TOP + b"\r\ntwo", "message/rfc822")
    message = read(TOP + multipart("mixed", part("one"), forwarded, attachment("<p>three", "a.html", "text/html")))
    assert message.text == "one\ntwo\nthree"


def test_the_preamble_and_a_longer_boundary_are_no_parts():
    body = b"preamble\r\n--b\r\n\r\none\r\n--bb\r\ntwo\r\n--b \r\n\r\nthree\r\n--b--\r\nepilogue"
    assert read(TOP + b"Content-Type: multipart/mixed; boundary=b\r\n\r\n" + body).text == "one\n--bb\ntwo\nthree"


@pytest.mark.parametrize("parameter", [b"", b"; boundary=missing"])
def test_a_multipart_without_parts_is_read_as_text(parameter):
    message = read(TOP + b"Content-Type: multipart/mixed" + parameter + b"\r\n\r\ncheap pills")
    assert (message.text, message.signals) == ("cheap pills", {"multipart without parts"})


def test_a_line_that_is_no_header_begins_the_text():
    assert read(TOP + b"cheap pills\r\nX-A: b\r\n\r\nnow").text == "cheap pills\nX-A: b\n\nnow"


@pytest.mark.parametrize("raw", [b"", b"\r\n", b"Subject: a", b":", b"From x\n", b"\0\xff"])
def test_next_to_nothing_is_a_message(raw):
    assert pickle.loads(pickle.dumps(read(raw))).parts == (Part("text/plain", "", "", ""),)


@pytest.mark.parametrize("make", [part, page])
@pytest.mark.parametrize("count", [3000, 400_000])
def test_a_long_text_gives_its_opening_and_its_end(make, count):
    text = read(TOP + make("opening " + "filler " * count + "end")).text
    assert text.startswith("opening filler")
    assert text.endswith("filler end")
    assert TEXT_EDGE < len(text) <= 2 * TEXT_EDGE + 1


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("make", "padding"),
    [
        (part, " \r\n\t" * 50_000),
        (part, "\u00a0\u200b\u3000" * 20_000),
        (page, "&nbsp;" * 50_000),
        (page, "&nbsp;&zwnj;" * 2000),
        (page, "<br>" * 4000),
        (page, f"<!-- {'word ' * 50_000} -->"),
        (page, f"<style>{'p {margin:0} ' * 20_000}</style>"),
        (page, f"<div hidden>{'word ' * 50_000}</div>"),
        (page, f"<img src='data:{'a' * 300_000}'>"),
    ],
    ids=lambda value: ascii(value[:12]) if isinstance(value, str) else value.__name__,
)
def test_padding_on_both_sides_takes_no_room_in_the_text(make, padding, encoding):
    text = read(TOP + make(f"{padding} cheap pills {padding}", encoding=encoding)).text
    assert "cheap pills" in text
    assert len(text) < 100


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("make", [part, page])
@pytest.mark.parametrize(("before", "after"), [(0, 0), (5000, 5000), (100_000, 100_000), (200_000, 0)])
def test_gtube_is_found_wherever_it_stands(make, encoding, before, after):
    text = b"some words\r\n" * before + b"and " * 10 + GTUBE_LINE + b"\r\nsome words" * after
    assert "gtube" in read(TOP + make(text, encoding=encoding)).signals


@pytest.mark.parametrize(
    "raw",
    [
        b"Subject: " + GTUBE_LINE + b"\r\n\r\n",
        TOP + multipart("alternative", part(GTUBE_LINE), page("other words")),
        TOP + multipart("mixed", attachment(bytes(2 << 20), "a.pdf"), part(GTUBE_LINE)),
        TOP
        + multipart("mixed", part("see the file"), attachment(b"words " * 9000 + GTUBE_LINE, "a.txt", "text/plain")),
        TOP + page(b"<div hidden>" + GTUBE_LINE),
        TOP + page(GTUBE_LINE.replace(b"*", b"&#42;<b>")),
    ],
    ids=["subject", "alternative", "after a file", "attached text", "hidden", "entities"],
)
def test_gtube_is_found_in_any_text(raw):
    assert "gtube" in read(raw).signals


def test_part_of_gtube_is_not_gtube():
    assert not read(TOP + part(GTUBE_LINE[:-1])).signals


def test_attached_messages_are_the_outermost_and_exactly_as_attached():
    first = TOP + multipart("mixed", part(TOP + b"\r\ninner", "message/rfc822"))
    second, third = TOP + b"\r\nsecond\r\n", TOP + b"\r\nthird"
    cover = multipart(
        "mixed",
        multipart("alternative", part("please block"), page("please block")),
        part(first, "message/rfc822"),
        multipart("mixed", part(second, "message/rfc822", "base64")),
        attachment(third, "Third.EML", "application/octet-stream"),
        attachment(b"%PDF", "a.pdf"),
    )
    assert attached_messages(TOP + cover) == [first, second, third]
    assert attached_messages(TOP + part(base64.b64encode(second))) == []
