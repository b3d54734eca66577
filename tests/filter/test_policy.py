from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.bayes.adaptive import to_score
from spamd.config import Config
from spamd.config.features import Features
from spamd.config.policy import Policy
from spamd.config.smtp import Smtp
from spamd.config.values import Network
from spamd.filter.policy import Rules
from spamd.filter.verdict import Envelope
from spamd.mail.reader import read
from tests.support.samples import gtube

PLAIN = b"From: News <news@mail.example.com>\r\nSubject: hello\r\n\r\nhello\r\n"
ENVELOPE = Envelope("192.0.2.7", "bounce@example.net", ("user@example.org",))


def verdict(score, raw=PLAIN, envelope=ENVELOPE, ready=True, authserv_ids=(), **policy):
    smtp = Smtp(position="before-queue" if policy.get("reject") else "after-queue")
    config = Config(state_dir=Path(), smtp=smtp, policy=Policy(**policy), features=Features(authserv_ids=authserv_ids))
    parts = None if score is None else np.array([score / to_score(1.0)])
    return Rules(config).verdict(read(raw), None, envelope, parts, ready)


@pytest.mark.parametrize(
    ("score", "label"), [(-3, "ham"), (0, "ham"), (0.01, "unsure"), (4.99, "unsure"), (5.01, "spam")]
)
def test_thresholds(score, label):
    assert verdict(score).label == label


@given(st.floats(-200, 200), st.booleans())
def test_the_numbers_and_the_word_yes_always_agree_with_the_verdict(score, ready):
    result = verdict(score, ready=ready)
    is_spam = result.label == "spam"
    assert (result.score >= result.required) == is_spam
    assert (b"yes" in result.headers().lower()) == is_spam
    assert ready or not is_spam


def test_the_headers_are_spamassassins():
    assert verdict(7.3).headers() == (
        b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=7.3 required=5.0 verdict=spam\r\nX-Spam-Level: *******\r\n"
    )
    assert verdict(None).headers().startswith(b"X-Spam-Status: No, score=0.0 required=5.0 verdict=unscanned\r\n")


def test_only_the_worst_spam_is_rejected_and_only_on_request():
    assert not verdict(90).reject
    assert not verdict(19, reject=True, reject_score=20).reject
    assert verdict(21, reject=True, reject_score=20).reject
    assert not verdict(90, ready=False, reject=True).reject


@pytest.mark.parametrize(
    "recipient",
    ["postmaster", "PostMaster@example.org", '"abuse"@example.org', "sales+x@example.org", "a@b.example.com"],
)
def test_some_recipients_are_never_refused(recipient):
    envelope = ENVELOPE._replace(recipients=("user@example.org", recipient))
    result = verdict(90, gtube(), envelope, reject=True, never_reject=("Sales@example.org", "@example.com"))
    assert (result.label, result.reject) == ("spam", False)


@pytest.mark.parametrize("score", [None, -50])
def test_gtube_is_spam_whatever_the_model_and_the_lists_say(score):
    result = verdict(score, gtube(), ready=False, reject=True, allow_networks=(Network.parse("192.0.2.0/24"),))
    assert (result.label, result.reject, result.rule) == ("spam", True, "gtube")


@pytest.mark.parametrize(
    ("entry", "label"),
    [
        ("example.com", "spam"),
        ("NEWS@mail.example.com", "spam"),
        ("example.net", "spam"),
        ("ample.com", "ham"),
        ("other@example.net", "ham"),
    ],
)
def test_block_lists_match_whole_addresses_and_domains(entry, label):
    assert verdict(-9, block_senders=(entry,)).label == label


def test_networks_are_blocked_and_allowed_and_allowing_wins():
    near, wide = (Network.parse("192.0.2.7"),), (Network.parse("192.0.0.0/16"),)
    assert verdict(-9, block_networks=wide).label == "spam"
    assert verdict(30, block_networks=wide, allow_networks=near).label == "ham"
    assert verdict(30, envelope=Envelope(), allow_networks=near).label == "spam"


@pytest.mark.parametrize(
    ("results", "label"),
    [
        (b"", "spam"),
        (b"Authentication-Results: mx.example.org; dmarc=pass header.from=mail.example.com\r\n", "ham"),
        (b"Authentication-Results: mx.example.org; dmarc=fail header.from=mail.example.com\r\n", "spam"),
        (b"Authentication-Results: mx.example.org; dkim=pass header.d=offers.example\r\n", "spam"),
        (b"Authentication-Results: forged.example; dmarc=pass header.from=mail.example.com\r\n", "spam"),
    ],
)
def test_an_allowed_domain_needs_a_trusted_verifiers_word(results, label):
    assert verdict(30, results + PLAIN, authserv_ids=("mx.example.org",), allow_domains=("example.com",)).label == label
