"""The relay inside a running `spamd serve`: real mail, memory, crowds and signals."""

import re
import resource
import signal
import smtplib
import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
import trustme

from tests.smtp.door import MAIL, RCPT, Client, unstamped, with_crlf
from tests.support.next_hop import NextHop
from tests.support.samples import ham
from tests.support.system import read_index, wait_for


def worker_of(spamd):
    return next(child for child in psutil.Process(spamd.process.pid).children() if "worker" in str(child.cmdline()))


def send_all(spamd, messages):
    """On 8 connections. Each message's number is its recipient."""

    def send(share):
        with closing(Client(spamd.port)) as client:
            for number in range(share, len(messages), 8):
                assert client.send(messages[number], (MAIL, f"RCPT TO:<{number}@example.org>")).startswith("250")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(8)))


def relayed(spamd, hop, messages):
    """Checks that each arrives once, unchanged, with the verdict that `scan` gives the copy. Returns the verdicts."""
    send_all(spamd, messages)
    copies = [each.data for each in sorted(hop.deliveries, key=lambda each: int(re.search(rb"\d+", each.rcpts[0])[0]))]
    for message, copy in zip(messages, copies, strict=True):
        header, blank, body = re.sub(rb"\r(?!\n)", b" ", message).partition(b"\r\n\r\n")
        expected = re.sub(rb"(?im)^X-Spam-.*\n(?:[ \t].*\n)*", b"", header + blank) + body
        assert unstamped(copy) == (b"\r\n" + expected if message[:1] in b" \t" else expected)
    stamps = [re.search(rb"score=(\S+) required=\S+ verdict=(\w+)", copy) for copy in copies]
    verdicts = [stamp[2].decode() for stamp in stamps]
    scanned = sorted(spamd.scan(spamd.write("copies", copies)), key=lambda line: line["path"])
    assert [(line["verdict"], line["score"]) for line in scanned] == [(s[2].decode(), float(s[1])) for s in stamps]
    for verdict, number in Counter(verdicts).items():
        assert spamd.metric("spamd_messages_total", verdict=verdict, action="delivered") == number
    assert spamd.metric("spamd_messages_total") == len(messages)
    return verdicts


@pytest.fixture
def spamd(make_spamd, hop):
    return make_spamd(smtp={"next_hop": hop.url}, learning={"ham_sample_per_hour": 0})


@pytest.mark.corpora
def test_a_third_of_a_corpus_is_relayed_and_judged_by_the_rest(spamd, hop, corpus, tmp_path):
    index = read_index(corpus("spamassassin"))
    lessons = [f"{label} {path}\n" for number, (label, path) in enumerate(index) if number % 3 != 2]
    (tmp_path / "index").write_text("".join(lessons))
    spamd.run("train", "--index", tmp_path / "index")
    verdicts = relayed(spamd.start(), hop, [with_crlf(path.read_bytes()) for _, path in index[2::3]])
    labels = [label for label, _ in index[2::3]]
    flagged = Counter(label for label, verdict in zip(labels, verdicts, strict=True) if verdict == "spam")
    print(f"flagged {dict(flagged)} of {dict(Counter(labels))}")
    assert flagged["ham"] <= 0.003 * labels.count("ham")
    assert flagged["spam"] >= 0.88 * labels.count("spam")


@pytest.mark.corpora
def test_every_mime_sample_is_scanned_and_relayed(spamd, hop, corpus):
    messages = [with_crlf(path.read_bytes()) for path in sorted(corpus("mime-samples").rglob("*.eml"))]
    verdicts = relayed(spamd.train().start(), hop, messages)
    assert len(verdicts) > 100 and "unscanned" not in verdicts


def test_twenty_large_messages_at_once_keep_a_worker_small(spamd, hop):
    hop.keeps_data = False
    worker, block = worker_of(spamd.train().start()), (b"A" * 998 + b"\r\n") * 1049
    worker.rlimit(resource.RLIMIT_DATA, (worker.memory_info().data + (100 << 20),) * 2)
    opening = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: image/png\r\n\r\n"
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(Client(spamd.port))) for _ in range(20)]
        for client in clients:
            client.codes(MAIL, RCPT, "DATA")
        for piece in (opening, *[block] * 50, b"--b--\r\n.\r\n"):
            for client in clients:
                client.write(piece)
        assert [client.reply()[:3] for client in clients] == ["250"] * 20
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]) >> 10
    print(f"the worker's peak: {peak} MB")
    assert peak < 200
    assert [delivery.size > 50 << 20 for delivery in hop.deliveries] == [True] * 20
    assert "unscanned" not in spamd.log()


def test_small_mail_passes_a_thousand_idle_and_trickling_clients_and_a_next_hop_with_few_processes(spamd, hop):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    hop.limit_processes(100)
    spamd.start()
    with ExitStack() as stack:
        crowd = [stack.enter_context(closing(Client(spamd.port))) for _ in range(1000)]
        for client in crowd[:300]:
            client.write(b"MAIL FR")
        for client in crowd[500:]:
            client.write(MAIL, RCPT, "DATA", "Subject: slow", "")
        for number in range(5):
            send_all(spamd, [ham(number)])
            for client in crowd[500:]:
                client.write("a little more")
        assert len(hop.messages) == 5
        assert spamd.metric("spamd_connections", door="smtp") >= 1000
        crowd[-1].write(".")
        assert [crowd[-1].reply()[:3] for _ in range(4)] == ["250", "250", "354", "250"]


def test_with_no_room_for_the_spool_the_answer_is_452(spamd, hop):
    worker_of(spamd.start()).rlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    with closing(Client(spamd.port)) as client:
        assert client.send(ham() * 10_000).startswith("452 4.3.1")
        assert client.send(ham()).startswith("250")
    assert spamd.metric("spamd_messages_total", action="deferred") == 1 == len(hop.messages)


def test_sighup_reloads_the_certificate_and_keeps_the_old_one_if_the_new_is_broken(spamd, certificates):
    def is_signed_by(context):
        with closing(Client(spamd.port)) as client, suppress(ssl.SSLCertVerificationError):
            client.say("STARTTLS")
            client.start_tls(context)
            return True

    spamd.configure(smtp={"certificate_file": certificates.pem})
    spamd.start()
    certificates.pem.write_text("half written")
    spamd.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "old configuration is kept" in spamd.log())
    assert is_signed_by(certificates.client)
    authority, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificates.pem)
    spamd.process.send_signal(signal.SIGHUP)
    wait_for(lambda: is_signed_by(trusting))


def test_recipients_that_the_next_hop_puts_off_are_counted(make_spamd):
    with NextHop() as hop, make_spamd(smtp={"next_hop": hop.url}) as spamd:
        for reply in ("451 4.3.0 Lookup failure", "550 5.1.1 Unknown"):
            hop.script["RCPT"] = reply
            with pytest.raises(smtplib.SMTPRecipientsRefused):
                spamd.send(ham())
            assert spamd.metric("spamd_envelope_deferrals_total") == 1
