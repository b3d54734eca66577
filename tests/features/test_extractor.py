import json
from email.message import EmailMessage

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.buckets import FIRST_SIGNAL_BUCKET, TABLE_SIZE
from spamd.config.features import Features
from spamd.features import FIELDS, Extractor
from spamd.mail.message import Message, Part
from spamd.mail.reader import read

EXTRACTOR = Extractor(Features(authserv_ids=("mx",)))
MOST_FEATURES = 16_000
FROM = "From: Ann <ann@example.net>"


def is_wordless(description):
    """Whether this is a named signal, which holds no text of the message. Only those are in square brackets."""
    return description.startswith("[")


def check(message):
    """What holds for the features of any message."""
    (indices, sizes), texts = EXTRACTOR.buckets(message), EXTRACTOR.describe(message)
    assert len(sizes) == len(FIELDS)
    assert sum(sizes) == len(indices) == len(texts) < MOST_FEATURES
    assert indices.dtype == np.uint32
    assert indices.max() < TABLE_SIZE
    for field in np.split(indices, np.cumsum(sizes)):
        assert (field[1:] > field[:-1]).all()
    for bucket, text in zip(indices.tolist(), texts, strict=True):
        assert is_wordless(text) == (bucket >= FIRST_SIGNAL_BUCKET)
        assert not is_wordless(text) or EXTRACTOR.signal_names[bucket] == text
    json.dumps(texts, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    ("headers", "signal"),
    [
        ([FROM, "Reply-To: ann@elsewhere.example"], "Reply-To is another domain than From"),
        ([FROM, "Reply-To: help@lists.example.net"], "Reply-To is another address than From"),
        (['From: "help@bank.example" <ann@example.net>'], "From's display name names another domain"),
        (["From: =?utf-8?q?Bank=2Ecom?= <ann@example.net>"], "From's display name names another domain"),
        (["From: ann@example.net"], "From has no display name"),
        (["From: Bank Support"], "From has no address"),
        ([FROM, "To: ANN@example.net"], "From is also in To"),
        ([FROM, "Message-ID: <1@mail.example.net>"], "Message-ID is of From's domain"),
    ],
)
def test_what_senders_claim(features, mail, headers, signal):
    honest = ['From: "A.Smith at Example.net" <ann@example.net>', "Reply-To: Ann@example.net", "To: joann@example.net"]
    assert f"[{signal}]" in features(mail("Hello.", *headers))["all"]
    assert f"[{signal}]" not in features(mail("Hello.", *honest, "Message-ID: <1@notexample.net>"))["all"]


@pytest.mark.parametrize(
    ("target", "shown", "signals"),
    [
        ("https://www.bank.co.uk/a", "Bank.co.uk/a or www.bank.co.uk", set()),
        ("https://files.example/a", "report.pdf", set()),
        ("https://notexample.net/", "here", set()),
        ("https://news.example.net/", "here", {"link to From's domain"}),
        ("https://evil.co.uk/", "https://bank.co.uk/", {"link text names another domain than its target"}),
        ("http://198.51.100.7/a", "here", {"link to a raw address"}),
        ("http://0xC6336407/", "here", {"link to a raw address"}),
        ("http://[2001:db8::1]:8080/", "here", {"link to a raw address", "link with a port"}),
        ("https://xn--bnk-6cd.example/", "here", {"link to a punycode name"}),
        ("https://bаnk.example/", "here", {"link to a punycode name"}),
        ("https://example.net@evil.example/", "here", {"link with a disguised host"}),
        (f"https://example.net{'.a' * 60}@evil.example/", "here", {"link with a disguised host"}),
    ],
)
def test_links(features, mail, target, shown, signals):
    found = features(mail(f'<a href="{target}">{shown}</a>', FROM, kind="html"))["links"]
    assert {text[1:-1] for text in found if is_wordless(text)} == signals


def test_a_message_that_is_only_an_attachment_has_its_type_and_name(features):
    message = EmailMessage()
    message.add_attachment(b"MZ", "application", "octet-stream", filename="Rechnung März.pdf.EXE")
    assert {
        "attachment: märz",
        "attachment: pdf exe",
        "attachment of type application/octet-stream",
        "[an attachment can be run]",
    } <= features(message.as_bytes())["shape"]


def test_headers_count_by_their_words_names_and_order(features, mail):
    found = features(mail("Hello.", "From: =?iso-8859-1?q?J=F6rg?= <j@example.net>", "X-Mailer: Blast 5"))
    assert {"from: jörg", "x-mailer: blast 5", "header: from x_mailer"} <= found["all"]


@pytest.mark.parametrize("ignored", [("X-Old-Score", "x-old-flag"), (" X-OLD-* ",), ("X-Old-Score:", "X-Old-Flag:")])
def test_ignored_headers_leave_no_trace(features, mail, ignored):
    tagged, bare = mail("Hello.", "X-Old-Score: 9", FROM, "X-OLD-FLAG: bad"), mail("Hello.", FROM)
    assert features(tagged) != features(bare)
    assert features(tagged, ignore_headers=ignored) == features(bare)


@pytest.mark.parametrize("name", ["*", "", "X-Old Score", "X-*-Score", "X-A,X-B", "X-Größe"])
def test_an_ignored_name_that_could_match_nothing_or_all_is_refused(name):
    with pytest.raises(ValueError, match="is not a header name"):
        Features(ignore_headers=(name,))


def test_many_headers_do_not_hide_the_sender(features, mail):
    assert "from: ann" in features(mail("Hello.", *[f"X-{number}: x" for number in range(200)], FROM))["who"]


def test_a_signature_counts_by_its_signer(features, mail):
    found = features(mail("Hello.", "DKIM-Signature: v=1; bh=abcd=;\r\n\td=example.net; b=Zm9v"))["headers"]
    assert {text for text in found if text.startswith("dkim")} == {
        f"dkim-signature: {words}" for words in ("example", "net", "example net")
    }


def test_other_filters_and_mail_stores_leave_no_trace(features, mail):
    added = ["X-Spam: Yes", "X-Spamd-Result: x", "X-Rspamd-Server: a", "X-Virus-Scanned: b", "X-Amavis-Alert: c"]
    added += ["Status: RO", "Return-Path: <a@b.example>", "X-Envelope-From: a@b.example", "Content-Length: 6"]
    assert features(mail("Hello.", FROM, *added, subject="[SPAM] Hi")) == features(mail("Hello.", FROM))


PIECES = "from |by |for <|a@b.c|[|]|(|)|;| id |helo=|1.2.3.4|ipv6:|1::2:|"
PIECES += 'http://|mx; spf=pass|.|"|<|>|=?|é|\u0301|\u200b|中| '
TEXT = st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=3), max_size=14).map("".join)
NAMES = st.sampled_from(b"received received from reply-to date message-id authentication-results [x".split())
HEADERS = st.lists(st.tuples(NAMES, TEXT.map(str.encode) | TEXT.map(lambda t: f"from {t} ([1.2.3.4]) by {t}".encode())))
PARTS, LINKS = (
    st.lists(st.builds(Part, TEXT, TEXT, TEXT, TEXT), max_size=2),
    st.lists(st.tuples(TEXT, TEXT), max_size=3),
)


@given(HEADERS, TEXT, PARTS, TEXT, TEXT, LINKS, TEXT)
def test_any_message_has_sound_features(headers, subject, parts, text, hidden, links, markup):
    check(Message(tuple(headers), subject, tuple(parts), text, hidden, tuple(links), markup, frozenset(), ""))


def test_an_empty_message_has_sound_features():
    check(read(b""))


def test_a_huge_message_has_a_bounded_number_of_features():
    text = "".join(chr(0x4E00 + number % 20_000) for number in range(8000))
    line = b"from a (b [1.2.3.4]) by " + text.encode()
    headers = [(b"received", line)] * 500 + [(b"x-%d" % number, text.encode()) for number in range(500)]
    parts = [Part(text, text, text, text[at:]) for at in range(500)]
    links = [(f"http://{number}{text}", text) for number in range(200)]
    check(Message(tuple(headers), text, tuple(parts), text, text, tuple(links), text, frozenset(), ""))


@pytest.mark.corpora
def test_real_mail_has_sound_features_whatever_its_line_endings(corpus):
    paths = sorted(corpus("mime-samples").rglob("*.eml")) + sorted(corpus("spamassassin").rglob("*.eml"))[::10]
    assert len(paths) > 700
    for path in paths:
        lines = path.read_bytes().replace(b"\r\n", b"\n")
        check(message := read(lines))
        if b"\0" not in lines:  # in UTF-16, the byte of LF may be half of any character
            assert EXTRACTOR.describe(read(lines.replace(b"\n", b"\r\n"))) == EXTRACTOR.describe(message), path


def test_the_command_prints_each_fields_features(mail, make_spamd):
    spamd = make_spamd(policy={"subject_tag": "{Unwanted}"})
    raw = mail("A million dollars, 发票", FROM, subject="{Unwanted} URGENT")
    printed = json.loads(spamd.run("features", "-", stdin=raw).stdout)
    assert tuple(printed) == FIELDS
    assert {"urgent", "[all-caps subject]"} <= set(printed["subject"])
    assert {"million dollars", "发票"} <= set(printed["body"])


def test_the_command_refuses_several_messages(mail, make_spamd):
    spamd = make_spamd()
    folder = spamd.write("two", [mail("One.", FROM), mail("Two.", FROM)])
    assert "holds several messages" in spamd.run("features", folder, exit_code=2).stderr
