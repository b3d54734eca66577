import mmap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.reader import read
from tests.fuzz.checks import TARGETS, WORDS
from tests.support.hostile import HOSTILE, SECRET


@pytest.mark.parametrize("name", HOSTILE)
@pytest.mark.parametrize("size", [300_000, 8_000_000])
def test_padding_does_not_blind_the_reader(name, size):
    raw = HOSTILE[name](size)
    with mmap.mmap(-1, len(raw)) as mapped:
        mapped.write(raw)
        message = read(mapped)
    assert SECRET.decode() in message.text


@pytest.mark.parametrize(
    ("name", "signal"),
    [
        ("nested messages", "parts nested too deeply"),
        ("empty parts", "too many parts"),
        ("false delimiters", "too much to search"),
        ("a file of dashes", "too much to search"),
        ("many headers", "header too long"),
        ("one long line", "too much text"),
        ("unclosed tags", "too much markup"),
    ],
)
def test_what_is_past_a_limit_gives_a_signal(name, signal):
    assert signal in read(HOSTILE[name](10_000_000)).signals


@pytest.mark.parametrize("target", TARGETS)
@given(st.lists(st.sampled_from(WORDS) | st.binary(max_size=3), max_size=40).map(b"".join))
def test_any_bytes_can_be_read(target, data):
    TARGETS[target](data)
