from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.smtp.data import stuffed
from tests.smtp.plain_data import check, in_blocks


def test_every_short_stream_is_read_alike_at_every_split():
    for letters in product([b"\r", b"\n", b".", b"a", b"\r\n"], repeat=5):
        stream = b"".join(letters) + b"\r\n.\r\nQ"
        check([bytes([byte]) for byte in stream])
        for cut in range(len(stream)):
            check([stream[:cut], stream[cut:]])


@given(st.lists(st.lists(st.sampled_from([b"\r", b"\n", b".", b"\r\n", b"\0", b"text"])).map(b"".join)))
def test_any_blocks_are_read_as_the_plain_twin_reads_them(blocks):
    check(blocks)
    check([*blocks, b"\r\n.\r\n"])


@pytest.mark.parametrize("end", [b"\n.\n", b"\r.\r", b"\n.\r\n", b"\r\n.\n", b"\r\n.\r", b"\r.\r\n", b"\r\n\0.\r\n"])
def test_only_crlf_dot_crlf_ends_a_message(end):
    assert in_blocks([b"text" + end + b"MAIL FROM:<boss@example.org>\r\n"]) is None


def test_dots_are_unstuffed_and_bare_line_ends_mended():
    assert in_blocks([b"..a\r\nb\nc\rd\r\n.\r\nQUIT"]) == ([b".a\r\nb\r\nc d\r\n"], b"QUIT")


def test_a_dot_is_stuffed_wherever_the_blocks_are_cut():
    assert b"".join(stuffed([b".a\r\n", b"", b".\r", b"\n.b", b".\r\n"])) == b"..a\r\n..\r\n..b.\r\n"
