"""A message is the same on the wire and in any mailbox, whatever servers and other filters did to it."""

import pytest

from spamd.mail.digest import digest
from spamd.mail.reader import ARRIVING, FETCH_BYTES, LISTED_BYTES, read
from spamd.mail.stamp import stamp
from spamd.mail.trace import received_line
from tests.support.mime import TOP, attachment, multipart, page, part


def our_line(client):
    return received_line(
        helo="a.example", client=client, reverse_name="", by="mx", protocol="ESMTP", id="1", sender="a@b", when=0
    )


OURS = our_line("192.0.2.7")
STATUS = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=7.3 required=5.0 verdict=spam\r\nX-Spam-Level: *******\r\n"
OUTSIDE = b"Received: from spammer (spammer.example [203.0.113.9])\r\n\tby mx.example.org (Postfix) with ESMTP id 2\r\n"
LATER = (
    b"Return-Path: <a@b>\r\nDelivered-To: bob@example.org\r\n"
    b"Received: from mx.example.org ([198.51.100.1])\r\n\tby store.example.org with LMTP id 3\r\n"
    b"Received: from mx (localhost [127.0.0.1])\r\n\tby mx.example.org (Postfix) with ESMTP id 4\r\n"
)
DROPPED = b"Return-Path: <c@d>\r\nBcc: e@f\r\nResent-Bcc: g@h\r\nContent-Length: 5\r\n"
NOTE = multipart(
    "alternative", part("two\r\nlines"), page("<a\r\nhref='http://a/'>two\r\nlines</a>", "quoted-printable")
)
BODIES = {
    "plain": b"\r\nFrom here\r\na NUL \0, caf\xe9\r\n",
    "no blank line": b"just text\r\n",
    "long": part("a few words\r\n" * 2000),
    "nearly long": part("a few words\r\n" * 640),
    "long lines": b"X-Long: " + b"words " * 400 + b"\r\n" + page("<a href='http://a/b'>words</a> " * 99 + "\r\n end"),
    "alternative": NOTE,
    "files": multipart("mixed", NOTE, attachment(b"a" * (2 << 20), "a.pdf"), attachment(b"b", "b.pdf")),
    "attached log": multipart("mixed", NOTE, attachment(b"a line\r\n" * 300_000, "a.log", "text/plain")),
    "a file at the limit": multipart(
        "mixed", attachment(b"a" * (LISTED_BYTES * 57 // 78 + 2000), "a"), attachment(b"b", "b")
    ),
}


def split_as_postfix_does(raw):
    lines = []
    for line in raw.split(b"\r\n"):
        while len(line) > 998:
            lines.append(line[:998])
            line = b" " + line[998:]
        lines.append(line)
    return b"\r\n".join(lines)


def delivered(raw, tag=""):
    head, offset = stamp(raw, OURS + STATUS, tag)
    return LATER + head + raw[offset:]


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    "store",
    [
        lambda raw: raw,
        lambda raw: split_as_postfix_does(raw).replace(DROPPED, b"").replace(b"Subject :", b"Subject:"),
        lambda raw: raw.replace(b"\0", b"\x80"),
        lambda raw: raw.replace(b"\r\n", b"\n"),
        lambda raw: split_as_postfix_does(raw).replace(b"\r\n", b"\n"),
        lambda raw: raw[:FETCH_BYTES],
        lambda raw: (
            b"From a@b Mon Jan  4 10:00:00 2027\r\n" + raw.replace(b"\r\nTo:", b"\r\nStatus: RO\r\nX-UID: 7\r\nTo:")
        ),
    ],
    ids=["as it is", "Postfix", "Dovecot", "LF", "split, LF", "fetched in part", "mbox"],
)
def test_the_mailbox_copy_equals_what_the_relay_saw(body, store):
    wire = b"X-Spam-Flag: NO\r\n" + DROPPED + TOP.replace(b"Subject:", b"Subject :") + BODIES[body]
    copy = store(delivered(wire))
    assert read(copy) == read(wire, OURS)._replace(stamp="spam")
    assert digest(copy) == digest(wire)


def test_exims_envelope_headers_change_nothing():
    raw = OUTSIDE + TOP + NOTE
    scanned = b"From a@b Mon Jan  4 10:00:00 2027\nX-Envelope-From: <a@b>\nX-Envelope-To: c@d\n" + raw.replace(
        b"\r", b""
    )
    assert (read(scanned, ARRIVING), digest(scanned)) == (read(raw), digest(raw))


def test_the_digest_survives_a_split_line_an_escaped_from_and_a_tag():
    raw = TOP + b"\r\nFrom here " + b"a" * 2000
    changed = raw.replace(b"From here", b">From here").replace(b"a" * 1000, b"a" * 1000 + b"\r\n ")
    assert digest(delivered(changed, "[SPAM]")) == digest(raw)


def test_the_digest_tells_apart_messages_with_one_id():
    raw = TOP + b"\r\none"
    others = [raw.replace(old, b"two") for old in (b"one", b"plans", b"Ann", b"1@")]
    assert len({digest(each) for each in (raw, *others)}) == 5


def test_the_digest_is_as_stored_models_have_it():
    assert (
        digest(TOP + b"Date: Mon, 4 Jan 2027 10:00:00 +0000\r\n\r\nSee you at noon.\r\n").hex()
        == "353f29d3051269c5a349fb183a66309b"
    )
    assert (
        digest(b"Subject: =?utf-8?q?=5BSPAM=5D_caf=C3=A9?=\n\n" + b"a word\n" * 50_000).hex()
        == "debf8d063ed96569f875a89ff5b5a8bb"
    )


@pytest.mark.parametrize(
    "name",
    [
        "X-Spam",
        "X-Spam-Report",
        "X-Spamd-Result",
        "X-Rspamd-Queue-Id",
        "X-Virus-Scanned",
        "X-Amavis-Alert",
        "X-Bogosity",
        "X-DSPAM-Result",
        "X-CRM114-Status",
        "X-Example-MailScanner-SpamCheck",
        "X-Mozilla-Status",
        "X-Gmail-Labels",
    ],
)
def test_other_filters_headers_are_dropped(name):
    assert read(TOP + name.encode() + b": Yes,\r\n really\r\n" + NOTE) == read(TOP + NOTE)


@pytest.mark.parametrize(
    "tag",
    ["[SPAM]", "[Spam?]", "***SPAM***", "*** SPAM ***", "*****SPAM*****", "{Spam?}", "[SPAM 7.3]", "[Junk]", "(!)"],
)
def test_a_subject_tag_is_dropped_wherever_a_reply_has_moved_it(tag):
    assert read(f"Subject: {tag} Re: {tag} plans\r\n\r\n".encode(), own_tag="(!)").subject == "Re: plans"


def test_a_subject_about_spam_is_left_alone():
    assert read(b"Subject: [SpamAssassin] spam, again\r\n\r\n").subject == "[SpamAssassin] spam, again"


def test_a_forged_line_of_ours_cannot_cut_off_the_real_route():
    raw = OUTSIDE + our_line("198.51.100.25") + TOP + NOTE
    for message in (read(raw), read(raw, ARRIVING), read(raw, OURS), read(delivered(raw))):
        assert any(b"203.0.113.9" in value for _, value in message.headers)


def test_a_forged_status_is_no_stamp_on_the_wire_or_below_ours():
    forged = STATUS.replace(b"verdict=spam", b"verdict=ham")
    assert read(OURS + forged + TOP + NOTE, ARRIVING).stamp == ""
    assert read(delivered(OURS + forged + TOP + NOTE)).stamp == "spam"


def test_our_line_stands_below_a_next_hop_that_was_told_our_client():
    raw = delivered(TOP + NOTE)
    assert read(raw.replace(b"127.0.0.1", b"192.0.2.7")) == read(raw)


def test_a_status_that_exim_added_last_is_our_stamp_and_spamassassins_is_not():
    assert read(OUTSIDE + TOP + STATUS + NOTE).stamp == "spam"
    assert read(b"X-Spam-Status: Yes, score=7.3 required=5.0 tests=BAYES_99\r\n" + TOP + NOTE).stamp == ""


def wrapped(original):
    return (
        b"Received: from localhost by mx.example.org\r\n\twith SpamAssassin (version 4.0.0);\r\n"
        + TOP.replace(b"plans", b"*****SPAM***** plans")
        + b"X-Spam-Flag: YES\r\n"
        + multipart(
            "mixed",
            part("Our software thinks that this is spam."),
            part(original, "message/rfc822; x-spam-type=original", more="Content-Disposition: attachment\r\n"),
        )
    )


@pytest.mark.parametrize("body", ["plain", "alternative", "files"])
def test_report_safe_is_unwrapped_in_a_mailbox(body):
    original = OUTSIDE + TOP + BODIES[body]
    stored = LATER + wrapped(original)
    for copy in (stored, stored[:FETCH_BYTES]):
        assert (read(copy), digest(copy)) == (read(original), digest(original))


def test_a_senders_wrapper_cannot_hide_its_cover():
    raw = wrapped(TOP + b"\r\nminutes of the meeting")
    for message in (read(raw, OURS), read(raw, ARRIVING), read(OUTSIDE + raw), read(our_line("127.0.0.1") + raw)):
        assert message.text.startswith("Our software")
    assert read(delivered(raw)) == read(raw, OURS)._replace(stamp="spam")
