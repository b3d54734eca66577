import base64
import quopri

import pytest

from spamd.features.folding import fold
from spamd.features.negation import mark_negation

CHINESE, JAPANESE, KOREAN = "本公司代开发票。", "無料でお試しください。", "무료 대출 상담입니다."
PITCH = "Buy cheap pills today, my friend. They work!"
GOOD_WORDS = " ".join(f"agenda{number}" for number in range(300))


@pytest.mark.parametrize(
    ("text", "charset", "word"),
    [
        (CHINESE, "gb2312", "发票"),
        (CHINESE, "gbk", "发票"),
        ("免費試用。", "big5", "免費"),
        (JAPANESE, "iso-2022-jp", "無料"),
        (JAPANESE, "shift_jis", "無料"),
        (JAPANESE, "euc-jp", "無料"),
        (KOREAN, "euc-kr", "대출"),
    ],
)
def test_cjk_gives_the_same_words_in_every_encoding(features, mail, text, charset, word):
    encoded = f"=?{charset}?B?{base64.b64encode(text.encode(charset)).decode()}?="
    found, expected = features(mail(text, subject=encoded, charset=charset)), features(mail(text, subject=text))
    for field in ("subject", "body", "ending", "style"):
        assert found[field] == expected[field]
    assert word in found["body"] & found["subject"]
    assert f"charset {charset}" in found["shape"]


@pytest.mark.parametrize(
    ("written", "disguise"),
    [
        ("vi\u200bag\u200dra", "invisible characters"),
        ("vi\u00adagra", "invisible characters"),
        ("v\u2060i\ufeffa\U000e0041gra", "invisible characters"),
        ("v\u0336i\u0336a\u0336g\u0336r\u0336a\u0336", "combining marks"),
        ("vi\u0301\u0302\u0303\u0304agra", "combining marks"),
        ("ｖｉａｇｒａ", "fancy letters"),
        ("𝐯𝐢𝐚𝐠𝐫𝐚", "fancy letters"),
        ("𝓿𝓲𝓪𝓰𝓻𝓪", "fancy letters"),
        ("ᴠɪᴀɢʀᴀ", "fancy letters"),
        ("ⓥⓘⓐⓖⓡⓐ", "fancy letters"),
        ("viаgra", "look-alike letters"),
        ("VΙAGRA", "look-alike letters"),
    ],
)
def test_a_disguised_word_is_the_plain_word_and_a_signal(features, mail, written, disguise):
    found = features(mail(f"Buy {written} now.", subject=written))
    assert {"viagra", "buy viagra"} <= found["body"]
    assert f"[disguised by {disguise}]" in found["style"]
    assert {"viagra", f"[subject: disguised by {disguise}]"} <= found["subject"]


def test_a_word_split_by_a_comment_is_the_plain_word_and_a_signal(features, mail):
    assert {"viagra", "[word split by a comment]"} <= features(mail("<p>vi<!-- x -->agra</p>", kind="html"))["all"]


@pytest.mark.parametrize(
    "text",
    [
        "Привет, как дела? Сор и роса, а у нас Windows.",
        "Καλημέρα, το νέο iPhone και ο ήλιος.",
        "Tiếng Việt rất đẹp",
        "Größe, café, İstanbul, 1º",
        "नमस्ते दुनिया",
        "สวัสดีครับ",
    ],
)
def test_honest_text_is_left_alone(text):
    assert fold(text).text == text
    assert not [signal for signal in fold(text).signals if "disguised" in signal]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("cafe\u0301", "café"),
        ("o\ufb03ce", "office"),
        ("か\u3099", "が"),
        ("\u1112\u1161\u11ab", "한"),
        ("ｶﾀｶﾅ", "カタカナ"),
        ("می\u200cخواهم", "میخواهم"),
    ],
)
def test_other_spellings_of_the_same_letters_are_no_disguise(written, plain):
    assert fold(written) == fold(plain)


def test_the_script_is_a_signal(features, mail):
    assert {"привет мир", "[script cyrillic]"} <= features(mail("Привет, мир"))["all"]


def test_transfer_encoding_and_line_endings_change_no_word(features, mail):
    text = "Grüße aus Köln, liebe Freunde.\nBis bald!\n" * 60
    plain = mail(text.replace("\n", "\r\n"))
    for raw in (
        plain.replace(b"\r\n", b"\n"),
        mail(base64.encodebytes(text.encode()).decode(), "Content-Transfer-Encoding: base64"),
        mail(quopri.encodestring(text.encode()).decode(), "Content-Transfer-Encoding: quoted-printable"),
    ):
        for field in ("body", "ending", "style"):
            assert features(raw)[field] == features(plain)[field]


def test_hidden_words_are_not_the_body(features, mail):
    found = features(mail(f'<div style="display:none">agenda minutes</div><p>{PITCH}</p>', kind="html"))
    assert "hidden: agenda" in found["aside"]
    assert "agenda" not in found["body"] | found["ending"]


@pytest.mark.parametrize(
    "padded", [f"{GOOD_WORDS}\n\n{PITCH}", f"{PITCH}\n{GOOD_WORDS}", f"{GOOD_WORDS}\n\n{PITCH} {GOOD_WORDS}"]
)
def test_a_list_of_good_words_is_set_aside(features, mail, padded):
    found, bare = features(mail(padded)), features(mail(PITCH))
    assert (found["body"], found["ending"]) == (bare["body"], bare["ending"])
    assert {"listed: agenda0", "[a long run of words without punctuation]"} <= found["all"]


@pytest.mark.parametrize("text", [GOOD_WORDS, f"Hello,\n\n{GOOD_WORDS}\n\nAnn"])
def test_a_text_that_is_all_but_one_list_is_read_as_it_is(features, mail, text):
    assert {"agenda0", "agenda299"} <= features(mail(text))["all"]


@pytest.mark.parametrize("filler", [" ", "\n", " \t\n", "\u200b", "\u00a0\u200c", "-", "Good morning. "])
@pytest.mark.parametrize("size", [3000, 100_000])
def test_filler_at_one_end_does_not_hide_the_text(features, mail, filler, size):
    padding = filler * (size // len(filler))
    for text in (f"Hi. {padding} {PITCH}", f"{PITCH} {padding} Bye."):
        assert "cheap pills" in features(mail(text))["all"]


def test_white_space_at_both_ends_does_not_hide_the_text(features, mail):
    assert "cheap pills" in features(mail(f"Hi. {' ' * 3000} {PITCH} {' ' * 3000} Bye."))["body"]


def test_shouting(features, mail):
    signals = {"[all-caps subject]", "[text mostly in capitals]", "[a row of exclamation marks]"}
    assert signals <= features(mail(PITCH.upper() + "!!", subject="WIN $100 NOW"))["all"]
    assert not signals & features(mail(PITCH, subject="Re: the FAQ"))["all"]
    assert not signals & features(mail(CHINESE, subject=CHINESE))["all"]


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("Didn't like this movie, but I", "Didn't NOT_like NOT_this NOT_movie, but I"),
        ("It’s NOT free. Never mind", "It’s NOT NOT_free. Never NOT_mind"),
        ("won’t re-open it", "won’t NOT_re-open NOT_it"),
        ("nothing knots notes", "nothing knots notes"),
    ],
)
def test_negation_reaches_to_the_next_punctuation(text, marked):
    assert mark_negation(text) == marked


def test_negation_is_a_switch(features, mail):
    raw = mail("This is not free, sorry.")
    assert "free" in features(raw)["body"]
    assert features(raw, negation=True)["body"] & {"free", "not_free", "sorry"} == {"not_free", "sorry"}
