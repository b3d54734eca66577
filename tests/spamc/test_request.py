from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.filter.verdict import Envelope
from spamd.spamc.request import MAX_HEAD_BYTES, Refusal, envelope_of, lesson_of, parse

HEAD = b"REPORT SPAMC/1.2\r\nUser: ann\r\nContent-length: 5\r\nCompress: zlib\r\n\r\n"


@pytest.mark.parametrize("head", [HEAD, HEAD.replace(b"\r", b""), HEAD.replace(b"length: 5", b"Length:  5 ")])
def test_a_request_is_parsed_once_its_head_is_whole(head):
    assert all(parse(head[:cut]) is None for cut in range(len(head)))
    request, start = parse(head + b"hello")
    assert (request[:4], start) == (("REPORT", (1, 2), 5, True), len(head))


@pytest.mark.parametrize("length", [b"-1", b"", b"1e3", b"\xb2", b"9" * 5000])
def test_a_length_that_is_no_number_is_refused(length):
    with pytest.raises(Refusal, match="Content-length"):
        parse(b"CHECK SPAMC/1.5\r\nContent-length: %s\r\n\r\n" % length)


def test_an_endless_head_is_refused():
    with pytest.raises(Refusal, match="too long"):
        parse(b"CHECK SPAMC/1.5\r\n" + b"a" * MAX_HEAD_BYTES)


@given(st.lists(st.sampled_from([*HEAD.splitlines(True), b"TELL SPAMC/1.5\n", b"Set: local\n", b":"]) | st.binary()))
def test_any_bytes_are_a_request_or_a_one_line_refusal(pieces):
    data = b"".join(pieces)
    envelope_of(data)
    try:
        if parsed := parse(data):
            assert parsed[1] <= len(data)
            with suppress(Refusal):
                assert lesson_of(parsed[0]) in ("ham", "spam", None)
    except Refusal as refusal:
        assert refusal.reply().count(b"\n") == 1


@pytest.mark.parametrize(
    ("top", "envelope"),
    [
        (b"From MAILER-DAEMON now\nX-Envelope-From: <a@b>\nX-Envelope-To: c@d, e@f\n", ("a@b", ("c@d", "e@f"))),
        (b"Return-Path: <>\r\nX-Original-To: c@d\r\n", ("", ("c@d",))),
        (b"Received: by us\nReturn-Path: <forged@b>\n", ("", ())),
    ],
)
def test_the_envelope_is_read_from_the_top_of_the_message_only(top, envelope):
    assert envelope_of(top + b"Subject: hello\n\n") == Envelope("", *envelope)
