"""Real Dovecot as the next hop."""

import pytest

from tests.smtp.door import MAIL, RCPT, on_the_wire
from tests.support.dovecot import Dovecot
from tests.support.samples import ham

QUOTA = """
mail_plugins = quota
protocol lmtp {
  mail_plugins = $mail_plugins quota
}
plugin {
  quota = count
  quota_vsizes = yes
  quota_rule = *:storage=50K
}
"""


@pytest.fixture
def dovecot():
    with Dovecot(settings=QUOTA) as server:
        yield server


@pytest.mark.parametrize("pipelined", [True, False])
def test_one_recipient_a_transaction_and_452_for_more(make_door, dovecot, pipelined):
    client = make_door(next_hop=f"lmtp://127.0.0.1:{dovecot.lmtp_port}").client()
    recipients = [f"RCPT TO:<{user}@example.org>" for user in ("nobody", "alice", "bob")]
    assert client.codes(MAIL, *recipients, "DATA", pipelined=pipelined) == [250, 550, 250, 452, 354]
    assert client.say(on_the_wire(ham())).startswith("250")
    assert client.send(ham() * 200, (MAIL, recipients[2])).startswith("552 5.2.2")
    assert client.send(ham(1), (MAIL, recipients[2])).startswith("250")
    for user, message in (("alice", ham()), ("bob", ham(1))):
        assert [copy.endswith(message) for copy in dovecot.messages(user).values()] == [True]


def test_parameters_that_dovecot_would_refuse_are_kept_from_it(make_door, dovecot):
    client = make_door(next_hop=f"lmtp+unix://{dovecot.lmtp_socket}").client()
    assert "DSN" not in client.offers
    message = "X-Note: é\r\n".encode() + ham()
    envelope = (f"{MAIL} SMTPUTF8 BODY=8BITMIME SIZE=900 RET=HDRS", f"{RCPT} NOTIFY=NEVER ORCPT=rfc822;a@example.org")
    assert client.send(message, envelope).startswith("250")
    assert [copy.endswith(message) for copy in dovecot.messages("user").values()] == [True]


def test_the_wrong_protocol_is_a_451_with_advice(make_door, dovecot, caplog):
    assert make_door(next_hop=f"smtp://127.0.0.1:{dovecot.lmtp_port}").send().startswith("451")
    assert "check that the scheme in smtp.next_hop" in caplog.text
