import base64
import datetime
import ssl

import pytest
import trustme

from spamd.config.load import Sources, load
from spamd.errors import UsageError
from spamd.smtp import probe, tls
from tests.smtp.door import MAIL, RCPT, unstamped
from tests.support.next_hop import DROP, NextHop
from tests.support.samples import ham

LARGE = ham() + (b"a" * 998 + b"\r\n") * 5000


def secured(door, context):
    client = door.client()
    assert client.say("STARTTLS").startswith("220")
    client.start_tls(context)
    return client


def test_starttls_is_offered_and_starts_the_session_afresh(make_door, hop, certificates):
    door = make_door(certificate_file=certificates.pem)
    assert "STARTTLS" in door.client().offers
    client = secured(door, certificates.client)
    assert client.say(MAIL).startswith("503")
    assert "STARTTLS" not in client.say("EHLO client.example.net")
    assert client.send(LARGE).startswith("250")
    assert client.codes("STARTTLS", "QUIT") == [503, 221]
    assert b" with ESMTPS id " in hop.messages[0] and unstamped(hop.messages[0]) == LARGE


def test_commands_sent_in_clear_behind_starttls_are_dropped(make_door, certificates):
    client = make_door(certificate_file=certificates.pem).client()
    client.write("STARTTLS", "EHLO a", MAIL)
    client.reply()
    client.start_tls(certificates.client)
    assert client.say(RCPT).startswith("503")


def test_a_failed_handshake_ends_only_that_session(make_door, certificates):
    door = make_door(certificate_file=certificates.pem)
    with pytest.raises(ssl.SSLError):
        secured(door, ssl.create_default_context())
    for junk in (b"", b"not TLS at all\r\n"):
        client = door.client()
        client.write("STARTTLS")
        client.reply(), client.write(junk), client.close()
    assert door.send().startswith("250")


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_next_hop_is_verified(make_door, certificates, security, caplog):
    with NextHop(tls=certificates.server, implicit_tls=security == "tls") as hop:
        settings = {"next_hop": hop.url, "next_hop_security": security}
        assert make_door(**settings).send().startswith("451")
        settings["next_hop_ca_file"] = certificates.ca_file
        assert make_door(**settings | {"next_hop": f"smtp://localhost:{hop.port}"}).send().startswith("451")
        assert make_door(**settings).send(LARGE).startswith("250")
    assert caplog.text.count("a certificate that can't be verified") == 2
    assert [(delivery.is_tls, unstamped(delivery.data)) for delivery in hop.deliveries] == [(True, LARGE)]


def test_mail_never_falls_back_to_clear_text(make_door, hop, certificates):
    door = make_door(next_hop_security="starttls")
    assert door.send().startswith("451")
    hop.tls, hop.script["STARTTLS"] = certificates.server, "554 5.7.0 No"
    assert door.send().startswith("451")
    assert MAIL.encode() not in hop.commands


def test_by_default_tls_is_required_beyond_this_machine(make_spamd):
    def context(host):
        return tls.client_context(load(Sources(make_spamd(smtp={"next_hop": f"smtp://{host}"}).config)).smtp)

    assert context("127.0.0.1") is None
    assert context("mx.example.org").verify_mode == ssl.CERT_REQUIRED


@pytest.mark.parametrize("mechanism", ["PLAIN", "LOGIN"])
def test_a_smart_host_gets_our_login_and_a_wrong_one_defers(make_door, certificates, tmp_path, mechanism, caplog):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    user, password, both = (base64.b64encode(text).decode() for text in (b"relay", b"s3cret", b"\0relay\0s3cret"))
    with NextHop([f"AUTH CRAM-MD5 {mechanism}"], certificates.server) as hop:
        door = make_door(
            next_hop=hop.url,
            next_hop_security="starttls",
            next_hop_ca_file=certificates.ca_file,
            next_hop_user="relay",
            next_hop_password_file=tmp_path / "password",
        )
        hop.script = {"AUTH": "535 5.7.8 Wrong"}
        assert door.send().startswith("451")
        hop.script = {
            "AUTH": lambda line: {f"AUTH PLAIN {both}": "235 Ok", "AUTH LOGIN": "334 "}.get(line.decode(), "535 No"),
            user.upper(): "334 ",
            password.upper(): "235 Ok",
        }
        assert door.send().startswith("250")
    assert "refused our login" in caplog.text and "s3cret" not in caplog.text and password not in caplog.text


def test_a_certificate_that_will_not_do_is_one_clear_error(make_spamd, certificates, tmp_path):
    trustme.CA().private_key_pem.write_to_path(tmp_path / "other.key")
    for settings, words in (
        ({"certificate_file": tmp_path / "none"}, "No such file"),
        ({"certificate_file": certificates.ca_file}, "no PEM certificate and key"),
        ({"certificate_file": certificates.pem, "key_file": tmp_path / "other.key"}, "is not the key of"),
        ({"next_hop": "smtp://mx.example.org", "next_hop_ca_file": tmp_path / "other.key"}, "no PEM certificate"),
    ):
        with pytest.raises(UsageError, match=words):
            probe.validate(load(Sources(make_spamd(smtp=settings).config)))


@pytest.mark.parametrize(("days", "level"), [(60, "ok"), (5, "warning"), (-1, "failure")])
def test_a_certificates_end_is_seen_coming(make_spamd, certificates, days, level):
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days)
    issued = certificates.authority.issue_cert("127.0.0.1", not_after=end)
    issued.private_key_and_cert_chain_pem.write_to_path(certificates.pem)
    found = probe.check(load(Sources(make_spamd(smtp={"certificate_file": certificates.pem}).config)))[-1]
    assert (found.part, found.level) == ("certificate", level)
    assert f"{end:%Y-%m-%d}" in found.text


@pytest.mark.parametrize("step", ["MAIL", "END"])
def test_a_connection_that_is_lost_under_tls_is_a_451(make_door, hop, certificates, step):
    hop.tls, hop.script[step] = certificates.server, DROP
    door = make_door(next_hop_security="starttls", next_hop_ca_file=certificates.ca_file)
    assert door.send(LARGE).startswith("451 4.4.1")
