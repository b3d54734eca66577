"""A next hop that refuses, stalls, babbles or dies."""

import pytest
from prometheus_client import REGISTRY

from tests.smtp.door import MAIL, RCPT, on_the_wire, unstamped
from tests.support.next_hop import DROP, HANG, XFORWARD
from tests.support.samples import ham
from tests.support.system import wait_for

STEPS = ["MAIL", "RCPT", "DATA", "END"]
LARGE = ham() + (b"a" * 998 + b"\r\n") * 20_000

either_way = pytest.mark.parametrize("pipelined", [True, False])


@either_way
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("reply", ["421 4.3.2 Bye", "450 4.2.0 Later", "554-5.7.1 Never\r\n554 5.7.1 Ever"])
def test_the_next_hops_refusal_reaches_the_client(door, hop, step, reply, pipelined):
    door.send(ham(1))  # so that a kept connection is tried
    hop.script[step] = reply
    assert door.send(pipelined=pipelined) == reply
    hop.script.clear()
    assert door.send(ham(2)).startswith("250")
    assert list(map(unstamped, hop.messages)) == [ham(1), ham(2)]
    if step in ("DATA", "END") and reply[:3] != "421":
        assert door.passages[1].action == ("deferred" if reply[0] == "4" else "refused")


@either_way
@pytest.mark.parametrize("step", ["CONNECT", "EHLO", *STEPS])
@pytest.mark.parametrize("fault", [DROP, "what?", "600 Odd", "9" * 5000, "450-a\r\n" * 200], ids=lambda f: f[:5])
def test_a_lost_or_babbling_next_hop_is_a_451(door, hop, step, fault, pipelined):
    hop.script[step] = fault
    assert door.send(pipelined=pipelined).startswith("451 4.4.1")


@pytest.mark.parametrize("step", ["CONNECT", "EHLO", *STEPS])
def test_a_silent_next_hop_is_a_451_in_time(make_door, hop, step):
    door = make_door(next_hop_timeout=0.3)
    hop.script[step] = HANG
    before = REGISTRY.get_sample_value("spamd_next_hop_errors_total", {"cause": "timeout"})
    assert door.send().startswith("451")
    assert REGISTRY.get_sample_value("spamd_next_hop_errors_total", {"cause": "timeout"}) == before + 1


@pytest.mark.parametrize(
    ("step", "reply", "expected"),
    [
        ("CONNECT", "421 4.3.2 Busy", "421 4.3.2 Busy"),
        ("CONNECT", "554 5.7.1 Not you", "451 4.4.1"),
        ("EHLO", "450 Later", "450 4.0.0 Later"),
        ("EHLO", "502 What?", "250"),
        ("MAIL", "530 5.7.0 Log in first", "451 4.7.0"),
        ("MAIL", "354 Go on", "451"),
        ("DATA", "250 Done", "451"),
        ("END", "354 More", "451"),
        ("END", "550 a\x1b\rb", "550 5.0.0 a??b"),
        ("XFORWARD", "501 5.5.4 Bad", "250"),
    ],
)
def test_odd_replies(door, hop, step, reply, expected):
    hop.offers.append(XFORWARD)
    hop.script[step] = reply
    assert door.send().startswith(expected)
    assert bool(hop.messages) == (expected == "250")


@either_way
def test_a_deferred_sender_or_recipient_leads_to_no_5xx(door, hop, pipelined):
    for step, codes in (("MAIL", [450, 450, 450]), ("RCPT", [250, 450, 450])):
        hop.script = {step: "450 4.2.0 Later"}
        assert door.client().codes(MAIL, RCPT, "DATA", pipelined=pipelined) == codes


@pytest.mark.parametrize("offers", [[], ["PIPELINING"]])
def test_each_recipient_gets_its_own_answer(make_door, hop, offers):
    hop.offers, hop.script["RCPT"] = offers, lambda command: "550 5.1.1 Unknown" if b"7@" in command else None
    door, numbers = make_door(), range(250)
    client = door.client()
    codes = client.codes(MAIL, *(f"RCPT TO:<{number}@example.org>" for number in numbers), "DATA")
    assert codes == [250, *(550 if number % 10 == 7 else 250 for number in numbers), 354]
    client.say(on_the_wire(ham()))
    assert len(hop.deliveries[0].rcpts) == len(door.passages[0].envelope.recipients) == 225


@pytest.mark.parametrize("done", range(4))
def test_a_next_hop_that_is_killed_at_any_step_is_a_451(door, hop, done):
    client, steps = door.client(), [MAIL, RCPT, "DATA", on_the_wire(ham())]
    client.codes(*steps[:done], pipelined=False)
    hop.stop()
    assert next(reply for reply in map(client.say, steps[done:]) if reply[0] != "3").startswith("451")
    hop.start()
    client.say("RSET")
    assert client.send().startswith("250")
    assert len(hop.messages) == 1


@pytest.mark.parametrize("last_words", [b"", b"250 2.0.0 Too soon\r\n", b"552 5.3.4 Enough\r\n"])
def test_only_an_answer_to_the_last_dot_is_a_success(door, hop, monkeypatch, last_words):
    def receive(conversation, _):
        conversation.lines.read(100_000)
        conversation.sock.sendall(last_words)
        if last_words:
            conversation.lines.read()
        raise ConnectionResetError

    monkeypatch.setattr("tests.support.next_hop._Conversation.receive", receive)
    assert door.send(LARGE)[:3] == ("552" if last_words[:1] == b"5" else "451")


def test_a_connection_is_used_again_and_closed_when_idle(door, hop):
    for _ in range(3):
        door.send()
    assert len({delivery.connection for delivery in hop.deliveries}) < 3
    wait_for(lambda: not hop.open)
    assert hop.commands[-1] == b"QUIT"


@pytest.mark.parametrize("how", ["closed", DROP, "421 4.4.2 Idle too long"])
def test_a_stale_connection_costs_no_mail(door, hop, how):
    door.send()
    if how == "closed":
        hop.hang_up()
    else:
        hop.script["MAIL"] = lambda _: hop.script.clear() or how
    assert door.send().startswith("250")
    assert len(hop.messages) == 2


def test_an_unfinished_transaction_leaks_nothing_to_the_next_client(door, hop):
    hop.offers.append(XFORWARD)
    door.client().codes("XFORWARD ADDR=192.0.2.7 IDENT=first", MAIL, "RCPT TO:<first@example.org>", "RSET")
    door.send()
    assert "first" not in str(hop.deliveries) and "192.0.2.7" not in str(hop.deliveries)


@either_way
def test_a_slow_client_does_not_hold_the_next_hop_and_its_envelope_is_said_again(door, hop, monkeypatch, pipelined):
    monkeypatch.setattr("spamd.smtp.server_hop.PATIENCE_SWEEPS", 1)
    hop.offers.append(XFORWARD)
    hop.script["RCPT"] = lambda command: "550 5.1.1 Unknown" if b"nobody" in command else None
    client = door.client()
    client.codes("XFORWARD ADDR=192.0.2.7", MAIL, "RCPT TO:<nobody@example.org>", RCPT, "DATA", pipelined=pipelined)
    wait_for(lambda: not hop.open)
    assert client.say(on_the_wire(ham())).startswith("250")
    assert [(each.told["ADDR"], each.rcpts) for each in hop.deliveries] == [("192.0.2.7", [RCPT.encode()])]


def test_a_recipient_that_is_refused_the_second_time_defers_the_whole_message(door, hop):
    client = door.client()
    client.codes(MAIL, RCPT, "RCPT TO:<gone@example.org>", "DATA")
    hop.script["RCPT"] = lambda command: "550 5.1.1 Unknown" if b"gone" in command else None
    hop.hang_up()
    assert client.say(on_the_wire(ham())).startswith("451")
    assert not hop.messages
