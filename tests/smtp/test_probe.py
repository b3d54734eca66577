import pytest

from spamd.config.load import Sources, load
from spamd.smtp import probe
from tests.smtp.door import FRONT
from tests.support.next_hop import DROP, HANG, XCLIENT


@pytest.fixture
def troubles(make_spamd, hop):
    def examine(**smtp):
        found = probe.examine(load(Sources(make_spamd(smtp={"next_hop": hop.url} | smtp).config)))
        assert b"DATA" not in hop.commands
        return "\n".join(f"{each.level}: {each}" for each in found if each.level != "ok" and each.part == "next hop")

    return examine


def test_a_next_hop_that_is_away_silent_or_refusing_is_named(troubles, hop):
    assert not troubles()
    for fault, words in ((HANG, "took too long"), ("554 5.7.1 Not you", "refused our connection (554 5.7.1 Not you)")):
        hop.script["CONNECT"] = fault
        assert troubles(next_hop_timeout=1).startswith(f"failure: the next hop {hop.url} {words}")
    hop.script = {"MAIL": "452 4.3.1 Insufficient system storage"}
    assert troubles().startswith(f"failure: the next hop {hop.url} puts off all mail (452 4.3.1")
    hop.stop()
    assert "can't be reached (Connection refused); start it" in troubles()


def test_in_front_the_next_hop_must_take_xclient_and_refuse_unknown_recipients(troubles, hop):
    assert "failure" in troubles(**FRONT) and "smtpd_authorized_xclient_hosts" in troubles(**FRONT)
    hop.offers.append(XCLIENT)
    assert troubles(**FRONT).startswith("failure: the next hop accepts an unknown recipient at example.org")
    for reply in ("450 4.2.0 Greylisted", "554 5.7.1 Relay access denied"):
        hop.script["RCPT"] = reply
        assert troubles(**FRONT).startswith("warning")
    hop.script["RCPT"] = "550 5.1.1 Unknown"
    assert not troubles(**FRONT)


def test_a_postfix_listener_that_would_bounce_is_warned_of(troubles, hop):
    hop.script["CONNECT"], hop.offers = "220 mx.example.org ESMTP Postfix", ["SIZE 10240000"]
    assert "XFORWARD" in troubles() and "message_size_limit=0" in troubles()


def test_a_maildir_is_examined_without_being_made(troubles, tmp_path):
    assert not troubles(next_hop=f"maildir://{tmp_path}/new/Maildir")
    assert not (tmp_path / "new").exists()
    (tmp_path / "new").touch()
    assert "can't be written (Not a directory)" in troubles(next_hop=f"maildir://{tmp_path}/new/Maildir")


def test_only_doctor_tries_the_login(troubles, make_spamd, hop, tmp_path):
    (tmp_path / "password").write_text("wrong")
    login = {"next_hop": hop.url, "next_hop_user": "relay", "next_hop_password_file": tmp_path / "password"}
    hop.offers, hop.script["AUTH"] = ["AUTH PLAIN"], "535 5.7.8 Wrong"
    assert [found.level for found in probe.check(load(Sources(make_spamd(smtp=login).config)))] == ["ok"]
    assert "refused our login (535 5.7.8 Wrong)" in troubles(**login)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_next_hop_is_examined_over_tls(troubles, hop, certificates, security):
    hop.tls, hop.implicit_tls = certificates.server, security == "tls"
    assert "can't be verified" in troubles(next_hop_security=security)
    settings = {"next_hop_security": security, "next_hop_ca_file": certificates.ca_file}
    assert not troubles(**settings)
    hop.script["MAIL"] = DROP
    assert "closed the connection" in troubles(**settings)
