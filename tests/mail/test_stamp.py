import base64
import re

import dkim
import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail import stamp as stamping
from spamd.mail.fields import FULLY_READ_BYTES, MAX_HEADER_BYTES
from spamd.mail.reader import read

OURS = b"X-Spam-Status: Yes\r\n"
BODY = b"\r\nX-Spam-Flag: in the body\r\n"


def stamped(raw, tag=""):
    head, offset = stamping.stamp(raw, OURS, tag)
    return head + raw[offset:]


def header_of(raw):
    return re.split(rb"\n\r?\n", raw, maxsplit=1)[0]


@pytest.mark.parametrize(
    "forged",
    [
        b"X-Spam-Flag: NO\r\n",
        b"x-sPAM-status : No\r\n",
        b"X-Spam-Status: No,\r\n\tscore=-100\r\n \r\n more\r\nX-Spam-Level:\r\n",
        b"\rX-Spam-Flag: NO\r\n",
    ],
)
@pytest.mark.parametrize("place", range(3))
def test_a_forged_header_is_removed_and_nothing_else(forged, place):
    lines = [b"From: a@b\r\n", b"X-Spammer: x-spam-flag\r\n x-spam-flag: folded\r\n"]
    assert stamped(b"".join([*lines[:place], forged, *lines[place:], BODY])) == b"".join([OURS, *lines, BODY])


@pytest.mark.parametrize(("break_", "left"), [(b"\n", b"\n"), (b"\r", b"\r\n")])
def test_a_forged_header_after_a_bare_line_break_is_removed(break_, left):
    raw = b"To: a\r\nSubject: b" + break_ + b"X-Spam-Flag: NO\r\nCc: c\r\n" + BODY
    assert stamped(raw) == OURS + b"To: a\r\nSubject: b" + left + b"Cc: c\r\n" + BODY


def test_our_headers_take_the_line_ending_and_stand_below_a_from_line():
    assert stamped(b"From a@b Mon\nTo: c\n\nd\n") == b"From a@b Mon\nX-Spam-Status: Yes\nTo: c\n\nd\n"


def test_a_message_that_begins_with_white_space_cannot_continue_our_header():
    assert stamped(b" verdict=ham\r\n" + BODY) == OURS + b"\r\n verdict=ham\r\n" + BODY


_PIECES = [b"X-Spam-Flag: NO", b"x-spam-", b"To: a", b"From a", b"text", b" ", b"\t", b"\r\n", b"\r\n", b"\n", b"\r"]


@given(st.lists(st.sampled_from(_PIECES), max_size=14).map(b"".join))
def test_no_forged_header_survives_and_mail_without_one_is_unchanged(raw):
    result = stamped(raw).replace(OURS, b"\0\n", 1).replace(OURS[:-2] + b"\n", b"\0\n", 1)
    assert not re.search(rb"[\r\n]x-spam-", header_of(result), re.I)
    if b"x-spam-" not in raw.lower() and not re.search(rb"\0\n\r?\n[ \t]", result):
        assert result.replace(b"\0\n", b"") == raw


@pytest.mark.parametrize("size", [*range(FULLY_READ_BYTES - 16, FULLY_READ_BYTES), 10 << 20])
def test_a_forged_header_is_removed_however_deep_it_lies(size):
    padding = b"X-Pad: " + b"a" * size + b"\r\n"
    assert stamped(padding + b"X-Spam-Flag: NO\r\nTo: a\r\n" + BODY) == OURS + padding + b"To: a\r\n" + BODY


@pytest.mark.parametrize(
    ("piece", "count"),
    [
        (b"X-Spam-Flag: NO\r\nTo: a\r\n", stamping.MAX_FORGED + 10),
        (b" folded\r\n", stamping.MAX_FORGED_BYTES // 8),
        (b"X-Pad: a\r\n", MAX_HEADER_BYTES // 9),
    ],
)
def test_past_the_limits_the_header_is_ended_and_no_other_byte_is_lost(piece, count):
    raw = b"To: a\r\nX-Spam-Level:\r\n" + piece * count + b"X-Spam-Flag: NO\r\n" + BODY
    result = stamped(raw)
    assert header_of(result).lower().count(b"x-spam-") == 1
    assert result.endswith(piece + b"X-Spam-Flag: NO\r\n" + BODY)
    assert result.count(b"To: a") == raw.count(b"To: a")


@pytest.mark.parametrize(
    ("header", "tag", "subject"),
    [
        (b"SUBJECT:plans\r\n", "<bad>", "<bad> plans"),
        (b"Subject: Re: <bad> plans\r\n", "<bad>", "Re: <bad> plans"),
        (b"Subject:\r\n =?utf-8?q?=3Cbad=3E_plans?=\r\n", "<bad>", "<bad> plans"),
        (b"Subject: =?utf-8?q?caf=C3=A9?=\r\n", "<спам>", "<спам> café"),
        (b"Subject:\r\n =?utf-8?q?caf=C3=A9?=\r\n", "<спам>", "<спам> café"),
        (b"To: a\r\n", "<bad>", "<bad>"),
    ],
)
def test_the_subject_is_tagged_once(header, tag, subject):
    result = stamped(header + b"\r\nSubject: in the body", tag)
    assert read(result).subject == subject
    assert result.isascii()
    assert result.endswith(b"\r\n\r\nSubject: in the body")


def test_a_dkim_signature_still_verifies():
    key = rsa.generate_private_key(65537, 1024)
    private = key.private_bytes(s.Encoding.PEM, s.PrivateFormat.TraditionalOpenSSL, s.NoEncryption())
    record = b"p=" + base64.b64encode(
        key.public_key().public_bytes(s.Encoding.DER, s.PublicFormat.SubjectPublicKeyInfo)
    )
    raw = b"From: a@example.net\r\nX-Spam-Flag: NO\r\nSubject:  odd \r\n\tspacing \r\n\r\ntext  \r\n"
    signed = dkim.sign(raw, b"s", b"example.net", private, canonicalize=(b"simple", b"simple")) + raw
    assert dkim.verify(stamped(signed), dnsfunc=lambda *_, **__: record)
