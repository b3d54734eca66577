"""The hash function is part of the stored format: if a golden value changes, every saved model is void."""

from itertools import groupby, pairwise
from zlib import crc32

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamd.buckets import FIRST_SIGNAL_BUCKET, LEXICON_BUCKETS, TABLE_SIZE
from spamd.features import FIELDS, alphabet
from spamd.features.hashing import find_words
from spamd.features.lexicon import SHIPPED, Lexicon
from spamd.features.sheet import MOST_PAGES, Sheet

LEXICON = Lexicon(SHIPPED)
TEXTS = st.lists(st.text(st.sampled_from("ab Z9_!$.,\néЖİ中文😀") | st.characters(), max_size=30), max_size=5)


def plain_words(text):
    words, text = [], text.replace("İ", "I").encode(errors="replace").decode().lower()
    kinds = (alphabet.traits_of(alphabet.codes_of(text)) & (alphabet.IN_WORD | alphabet.ALONE)).tolist()
    for kind, run in groupby(zip(kinds, text, strict=True), lambda pair: pair[0]):
        characters = [character for _, character in run]
        words += ["".join(characters)] if kind == alphabet.IN_WORD else characters if kind else []
    return words


def plain_hash(word):
    return sum(ord(character) * 0x9E3779B97F4A7C15**n for n, character in enumerate(word, 1)) % 2**64


def plain_bucket(number, salt):
    mixed = (number * 0xFF51AFD7ED558CCD % 2**64 >> 32) ^ salt
    return LEXICON_BUCKETS + (mixed * (FIRST_SIGNAL_BUCKET - LEXICON_BUCKETS) >> 32)


def test_golden_buckets():
    sheet = Sheet(LEXICON)
    sheet.words("body", "Million dollars! 发票")
    sheet.phrases()
    sheet.words("headers", "Привет", b"x-mailer")
    sheet.grams("subject", b"Free!", 4)
    sheet.fact("route", "network 192.0.2.0/24")
    sheet.signal("subject", "all-caps subject")
    assert (TABLE_SIZE, LEXICON_BUCKETS, FIRST_SIGNAL_BUCKET) == (1_048_576, 4096, 1_015_808)
    assert dict(zip(sheet.describe(), sheet.buckets().indices.tolist(), strict=True)) == {
        '"ree!"': 387754,
        '"Free"': 521482,
        "[all-caps subject]": 1015825,
        "!": 159725,
        "million dollars": 161881,
        "发票": 300214,
        "! 发": 554405,
        "dollars!": 746762,
        "发": 792675,
        "票": 820016,
        "million": 852232,
        "dollars": 872956,
        "lexicon: million dollars": 2010,
        "network 192.0.2.0/24": 364959,
        "x-mailer: привет": 323648,
    }


@given(TEXTS)
def test_words_equal_their_plain_twin(texts):
    words, expected = find_words(texts), [plain_words(text) for text in texts]
    flat = [word for each in expected for word in each]
    assert words.spelled()[0] == flat
    assert words.hashes.tolist() == [plain_hash(word) for word in flat]
    assert np.diff(words.edges).tolist() == [len(each) for each in expected]


@given(TEXTS, st.binary(max_size=12))
def test_buckets_equal_their_plain_twin(texts, data):
    sheet, salt, expected = Sheet(LEXICON), crc32(b"linksx"), []
    for text in texts:
        sheet.words("links", text, b"x")
        hashes = [plain_hash(word) for word in plain_words(text)]
        pairs = [first * 0xD6E8FEB86659FD93 + second for first, second in pairwise(hashes)]
        expected += [plain_bucket(number, salt) for number in hashes + pairs]
    sheet.grams("links", data, 6)
    grams = [int.from_bytes(data[at : at + 6], "little") for at in range(len(data) - 5)]
    expected += [plain_bucket(gram, crc32(b"links6")) for gram in grams]
    buckets = sheet.buckets()
    assert buckets.indices.tolist() == sorted(set(expected))
    assert buckets.sizes == tuple(len(set(expected)) * (field == "links") for field in FIELDS)
    assert sorted(sheet.occurrences().tolist()) == sorted(expected)
    assert len(sheet.describe()) == len(buckets.indices)


def test_similar_words_collide_no_more_than_chance():
    sheet, count = Sheet(LEXICON), 50_000
    sheet.words("body", " ".join(f"w{number}" for number in range(count)))
    room, made = FIRST_SIGNAL_BUCKET - LEXICON_BUCKETS, 2 * count - 1
    assert len(sheet.buckets().indices) > 0.99 * room * (1 - (1 - 1 / room) ** made)


@given(
    st.lists(
        st.lists(st.sampled_from(["", "million", "dollars", "million dollars!", "发票 x"]), max_size=3),
        min_size=1,
        max_size=MOST_PAGES,
    )
)
def test_pages_hashed_together_equal_each_alone(pages):
    def fill(sheet, texts):
        for text in texts:
            sheet.words("body", text)
            sheet.grams("style", text.encode(), 4)
        sheet.phrases()
        for text in texts[1:]:
            sheet.words("headers", text, b"x")
            sheet.fact("route", text)
            sheet.signal("shape", "a signal")
        return sheet

    together = fill(Sheet(LEXICON), pages[0])
    for texts in pages[1:]:
        together.turn_page()
        fill(together, texts)
    for texts, buckets in zip(pages, together.pages(), strict=True):
        alone = fill(Sheet(LEXICON), texts).buckets()
        assert (buckets.indices.tolist(), buckets.sizes) == (alone.indices.tolist(), alone.sizes)
