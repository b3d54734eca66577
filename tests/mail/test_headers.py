import email.header
import email.utils

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail import fields, headers, trace
from spamd.mail.reader import read


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"=?utf-8?q?caf=C3?= =?UTF-8?Q?=A9_au_lait?=", "café au lait"),
        (b"=?utf-8?b?5Y+R5w==?=\t=?utf-8?b?pag=?=", "发票"),
        (b"a =?iso-8859-1?q?=E9?= =?koi8-r?b?8A?= b", "a éП b"),
        (b"=?utf-8*en?q?hi?=there", "hithere"),
        (b"=?x-unknown?q?hi?=", "hi"),
        (b"=?utf-8?q?unclosed", "=?utf-8?q?unclosed"),
        ("無料".encode("iso2022_jp"), "無料"),
        (b"caf\xe9 noir", "café noir"),
    ],
)
def test_encoded_words_are_decoded(value, text):
    assert headers.decoded(value) == text


@given(st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=200))
def test_what_the_standard_library_encodes_is_decoded(text):
    assert headers.decoded(email.header.Header(text, "utf-8").encode().encode()) == text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b"ann@example.net", [("", "ann@example.net")]),
        (
            b'"Lee, Ann" <ann@example.net>, bob@example.org (Bob)',
            [("Lee, Ann", "ann@example.net"), ("Bob", "bob@example.org")],
        ),
        (b'"a \\"<bank@example.com>" <ann@example.net>', [('a "<bank@example.com>', "ann@example.net")]),
        (b"=?utf-8?q?Lee,_Ann?= <ann@example.net>", [("Lee, Ann", "ann@example.net")]),
        (b"team: ann@example.net, <@relay:bob@example.org>;", [("", "ann@example.net"), ("", "bob@example.org")]),
        (b"undisclosed-recipients:;", []),
    ],
)
def test_addresses(value, expected):
    assert headers.addresses(value) == expected


@pytest.mark.parametrize(
    "parameters",
    [
        b"filename*=utf-8''f%C3%BCr%3D.pdf",
        b"FILENAME*1*=%BCr=; filename*0*=UTF-8'de'f%C3;\r\n filename*2=\".pdf\"",
        b'filename="=?iso-8859-1?q?f=FCr=3D.pdf?="; filename=other',
    ],
)
def test_a_file_name_is_decoded(parameters):
    assert read(b"Content-Disposition: attachment; " + parameters + b"\r\n\r\n").parts[0].filename == "für=.pdf"


def test_fields_are_unfolded_stripped_and_named_in_lower_case():
    raw = b"Subject : a\r\n\tb \r\nX-Empty:\nTO:c\rd\r\n\r\nbody"
    assert fields.split(raw, 0, len(raw)) == ([(b"subject", b"a\tb"), (b"x-empty", b""), (b"to", b"c d")], len(raw) - 4)


@given(st.lists(st.sampled_from([b"\n", b"\r", b"a", b"\r\n"])).map(b"".join))
def test_the_search_in_huge_headers_finds_the_same_blank_line(window):
    found = fields._BLANK_LINE.search(window)
    assert fields._blank_line(window) == (found.start() if found else -1)


def test_a_huge_header_hides_neither_the_subject_nor_the_type():
    padding = b"X-Pad: " + b"a" * 70 + b"\r\n"
    message = read(padding * 20_000 + b"Subject: cheap\r\n pills\r\nContent-Type: text/html\r\n\r\n<b>now</b>")
    assert (message.subject, message.text, message.signals) == ("cheap pills", "now", {"header too long"})


@given(st.text(max_size=30), st.text(max_size=30), st.text(max_size=30))
def test_no_client_can_break_or_imitate_our_received_line(helo, name, sender):
    line = trace.received_line(
        helo=helo, client="192.0.2.7", reverse_name=name, by="mx", protocol="ESMTP", id="1", sender=sender, when=86400
    )
    ((found, value),), _ = fields.split(line, 0, len(line))
    assert found == b"received"
    assert len(trace.OURS.findall(value)) == 1
    assert email.utils.parsedate_to_datetime(value.decode().rpartition(";")[2]).timestamp() == 86400
    assert trace.outside_client(value) == b"192.0.2.7"
