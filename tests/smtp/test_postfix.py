"""Each position on real Postfix and Dovecot, set up by the files in config/."""

import base64
import re
import smtplib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import dkim
import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.smtp.door import MAIL, RCPT, Client, with_crlf
from tests.support.dovecot import Dovecot
from tests.support.next_hop import NextHop
from tests.support.postfix import SCRIPTS, STRANGER, Postfix
from tests.support.product import Spamd
from tests.support.samples import gtube, ham, spam
from tests.support.system import free_port, read_index, wait_for

SIZE_LIMIT = 2_000_000
USERS = ("alice", "bob", "user")


def start_dovecot(stack):
    files = SCRIPTS.with_name("dovecot")
    settings = (files / "99-spamd.conf").read_text().replace("/etc/dovecot/", "$FOLDER/sieve/")
    dovecot = Dovecot(USERS, folders={}, settings=settings)
    (dovecot.folder / "sieve/spam-to-junk.sieve").write_text((files / "spam-to-junk.sieve").read_text())
    return stack.enter_context(dovecot)


@pytest.fixture(scope="module", params=["after-queue", "before-queue", "front", "lmtp"])
def running(request, tmp_path_factory):
    position = request.param
    with ExitStack() as stack:
        dovecot, outside = start_dovecot(stack), stack.enter_context(NextHop())
        postfix = Postfix(
            delivery=f"lmtp:inet:127.0.0.1:{dovecot.lmtp_port}",
            outside=f"smtp:[127.0.0.1]:{outside.port}",
            message_size_limit=SIZE_LIMIT,
            virtual_alias_maps="inline:{ {team@example.org = alice@example.org bob@example.org out@example.com} }",
            lmtp_line_length_limit=0,
        )
        smtp = {"position": position, "next_hop": f"smtp://127.0.0.1:{postfix.return_port}", "domains": ["example.org"]}
        if position == "lmtp":
            smtp = {"next_hop": f"lmtp+unix://{dovecot.lmtp_socket}"}
        can_reject = position in ("before-queue", "front")
        policy = {"reject": can_reject, "reject_score": 999}  # GTUBE alone
        spamd = Spamd(tmp_path_factory.mktemp(position), smtp=smtp, policy=policy)
        stack.enter_context(postfix.wire(position, spamd.port).wire(position, spamd.port))
        stack.enter_context(spamd.train())
        port = spamd.port if position == "front" else postfix.port
        yield SimpleNamespace(**locals())


class Site:
    """What is running, with empty mailboxes."""

    def __init__(self, running):
        self.__dict__.update(vars(running))
        self.outside.deliveries.clear()
        for path in self.dovecot.folder.glob("mail/**/new/*"):
            path.unlink()

    def client(self):
        return closing(Client(self.port, source=STRANGER))

    def send(self, message, envelope=(MAIL, RCPT)):
        with self.client() as client:
            return client.send(message, envelope)

    def stored(self, folder="", user="user"):
        """Once Postfix's queue is empty. Dovecot keeps bare line feeds on disk."""
        wait_for(lambda: not self.postfix.queued() and not self.postfix.queued(), 240, "Postfix's queue")
        files = (self.dovecot.folder / "mail" / user / "Maildir" / folder).glob("new/*")
        return [path.read_bytes().replace(b"\n", b"\r\n") for path in files]


@pytest.fixture
def site(running):
    return Site(running)


def test_good_mail_reaches_the_inbox_and_the_sieve_rule_files_spam_in_junk(site):
    for message in (ham(100), b"X-Spam-Flag: NO\r\n" + spam(100), b"X-Spam-Flag: YES\r\n" + ham(101)):
        assert site.send(message).startswith("250")
    (junk,) = site.stored(".Junk")
    assert junk.endswith(spam(100)) and junk.count(b"X-Spam-Flag") == 1
    assert sorted(copy[-200:] for copy in site.stored()) == sorted(ham(number)[-200:] for number in (100, 101))
    assert re.search(rb"from client.example.net \(\[127.0.0.2\]\)\s+by \S+ \(spamd\)", junk)


def test_the_worst_spam_is_refused_before_the_queue_and_only_tagged_after_it(site):
    assert site.send(gtube())[:9] == ("550 5.7.1" if site.can_reject else "250 2.0.0")
    assert len(site.stored(".Junk")) == (not site.can_reject)
    assert not site.outside.messages


def test_a_dkim_signature_still_verifies(site):
    key = rsa.generate_private_key(65537, 2048)
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption())
    public = base64.b64encode(key.public_key().public_bytes(pem.Encoding.DER, pem.PublicFormat.SubjectPublicKeyInfo))
    message = spam(100) + ".a dot, 8 bits: é \r\n".encode() + b"a" * 5000 + b"\r\n"
    site.send(dkim.sign(message, b"s", b"offers.example", private, canonicalize=(b"simple", b"simple")) + message)
    (copy,) = site.stored(".Junk") + site.stored()
    assert b"X-Spam-Status" in copy
    assert dkim.verify(copy, dnsfunc=lambda *_, **__: b"v=DKIM1; p=" + public)


def test_mail_that_a_user_submits_leaves_untouched(site):
    with smtplib.SMTP("127.0.0.1", site.postfix.submission_port, "laptop.example.org", 60) as client:
        client.sendmail("user@example.org", ["friend@example.com"], gtube())
    (copy,) = wait_for(lambda: site.outside.messages)
    assert b"spamd" not in copy and b"X-Spam" not in copy


def test_a_message_just_under_the_size_limit_is_delivered(site):
    """The largest that an unfiltered port of the same Postfix takes; one line more is refused there."""
    lines = [b"a" * 98 + b"\r\n"] * ((SIZE_LIMIT - len(ham())) // 100)
    while True:
        with closing(Client(site.postfix.submission_port, source=STRANGER)) as client:
            message = ham() + b"".join(lines)
            if client.send(message, (MAIL, "RCPT TO:<bob@example.org>")).startswith("250"):
                break
        del lines[-1]
    message = ham() + b"".join(lines[1:])  # the filter's name is in the queue file too
    assert site.send(message).startswith("250")
    assert [copy.endswith(message) for copy in site.stored() + site.stored(".Junk")] == [True]
    assert not site.outside.messages


def test_a_strangers_from_is_not_rewritten_as_local(site):
    site.send(b"From: Bank Support\r\nSubject: a\r\n\r\ntext\r\n")
    (copy,) = site.stored() + site.stored(".Junk")
    assert b"\nFrom: Bank Support\r\n" in copy


def test_what_postfix_changes_on_receipt_changes_no_lesson(site):
    dropped = (
        b"Return-Path: <a@example.net>\r\nBcc: b@example.net\r\nResent-Bcc: c@example.net\r\nContent-Length: 9\r\n"
    )
    message = dropped + spam(200).replace(b"Subject:", b"Subject :")
    site.send(message)
    (copy,) = site.stored(".Junk")
    assert b"Bcc" not in copy and b"(envelope-from <sender@example.net>)" in copy
    site.spamd.run("train", "--spam", "-", stdin=message)
    assert site.spamd.run("forget", "-", stdin=copy).stdout.startswith("1 forgotten")


def test_an_alias_is_expanded_once_and_each_member_gets_one_copy(site):
    site.send(ham(100), (MAIL, RCPT, "RCPT TO:<team@example.org>"))
    assert [[copy.count(b"X-Spam-Status") for copy in site.stored(user=user)] for user in USERS] == [[1]] * 3
    assert [each.rcpts[0].split()[1] for each in site.outside.deliveries] == [b"TO:<out@example.com>"]


def test_a_delivery_notice_is_sent_as_asked(site):
    site.send(ham(100), (f"{MAIL} ENVID=Order7", f"{RCPT} NOTIFY=SUCCESS ORCPT=rfc822;Old@example.org"))
    (notice,) = wait_for(lambda: site.outside.messages)
    assert b"Original-Envelope-Id: Order7" in notice and b"Old@example.org" in notice
    assert len(site.stored()) == 1


def test_strangers_cannot_relay_or_write_to_unknown_users_and_doctor_is_content(site):
    with site.client() as client:
        recipients = ("a@example.com", "a%example.com@example.org", "nobody@example.org")
        assert client.codes(MAIL, *(f"RCPT TO:<{each}>" for each in recipients)) == [250, 554, 554, 550]
    site.postfix.run("postconf", "-n")  # which warns of any setting that no service uses
    assert not re.search(r"(?m)^(warning|FAILED) +next hop", site.spamd.run("doctor").stdout)


def test_while_spamd_is_down_mail_waits(site):
    site.spamd.stop()
    try:
        reply = site.send(ham(100))
    except ConnectionRefusedError:
        reply = "no answer"
    if not site.can_reject:
        wait_for(lambda: "status=deferred" in site.postfix.log())
    site.spamd.start()
    assert reply.startswith({"front": "no answer", "before-queue": "451"}.get(site.position, "250"))
    site.postfix.flush()
    assert len(site.stored()) == (not site.can_reject)


@pytest.mark.corpora
def test_the_mime_samples_and_a_thousand_real_messages_arrive(site, corpus):
    paths = [*corpus("mime-samples").rglob("*.eml"), *(path for _, path in read_index(corpus("spamassassin"))[::6])]
    messages = [with_crlf(path.read_bytes()) for path in paths]

    def send(share):
        with site.client() as client:
            return {client.send(message)[:3] for message in messages[share::4]}

    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(send, range(4))) == {"250"}
    inbox, junk = site.stored(), site.stored(".Junk")
    assert len(inbox) + len(junk) == len(messages) > 1100
    assert all(b"verdict=spam" in copy for copy in junk)
    assert all(re.search(rb"verdict=(ham|unsure)", copy) for copy in inbox)
    assert not site.outside.messages


@pytest.mark.parametrize("position", ["after-queue", "before-queue"])
def test_the_way_back_skips_the_sites_milters_and_restrictions_and_the_filter_goes_behind_postscreen(position):
    refusals = {f"smtpd_{stage}_restrictions": "reject" for stage in ("client", "helo", "sender", "recipient", "data")}
    postfix = Postfix(smtpd_milters=f"inet:127.0.0.1:{free_port()}", milter_default_action="reject", **refusals)
    services = ("smtp/inet=smtp inet n - n - 1 postscreen", "smtpd/pass=smtpd pass - - n - - smtpd")
    postfix.run("postconf", "-M", *services)
    options = postfix.wire(position, free_port()).run("postconf", "-P")
    assert re.search(r"smtpd/pass/\w+_filter = \S", options) and "smtp/inet" not in options
    with postfix, closing(Client(postfix.return_port)) as client:
        assert client.send().startswith("250")
