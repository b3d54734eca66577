"""What a client sees, and what reaches the next hop, when nothing fails."""

import re
import socket

import pytest

from tests.smtp.door import BEFORE_QUEUE, FRONT, MAIL, RCPT, on_the_wire, unstamped
from tests.support.next_hop import XCLIENT, XFORWARD, NextHop
from tests.support.samples import gtube, ham
from tests.support.system import free_port, wait_for

BODIES = {
    "dots": b".\r\n..\r\n.a\r\n",
    "any byte": bytes(byte for byte in range(256) if byte not in b"\r\n") + b"\r\n",
    "a line of 5,000": b"a" * 5000 + b"\r\n",
    "a line of 500,000": b"a" * 500_000 + b"\r\n",
    "spooled, with dots everywhere": (b".\r\n" + b"." * 40 + b"\r\n") * 100_000,
}
FORWARD = "XFORWARD NAME=mail.example.net ADDR=192.0.2.7 HELO=a+2Bb PROTO=ESMTP SOURCE=REMOTE"


@pytest.mark.parametrize("pipelined", [True, False])
@pytest.mark.parametrize("body", BODIES)
def test_a_message_arrives_unchanged_below_our_headers(door, hop, body, pipelined):
    assert door.send(ham() + BODIES[body], pipelined=pipelined) == "250 2.0.0 Queued"
    assert list(map(unstamped, hop.messages)) == [ham() + BODIES[body]]
    (passage,) = door.passages
    assert (passage.action, passage.size) == ("delivered", len(ham() + BODIES[body]))
    assert f"id {passage.id}".encode() in hop.messages[0]


@pytest.mark.parametrize("message", [b"", b"\r\n", b"no header\r\n", b"Subject: no body\r\n"])
def test_the_barest_messages_are_relayed(door, hop, message):
    assert door.send(message).startswith("250")
    assert unstamped(hop.messages[0]) == message


def test_a_message_that_begins_with_white_space_does_not_continue_our_header(door, hop):
    door.send(b" yes\r\nSubject: a\r\n\r\ntext\r\n")
    assert unstamped(hop.messages[0]).startswith(b"\r\n yes")


@pytest.mark.parametrize(
    "forged",
    [b"X-Spam-Flag: NO\r\n", b"x-sPaM-status: No\r\n", b"X-Spam-Status:\r\n No,\r\n\tx\r\n", b"X-Spam-Flag: NO\n"],
)
@pytest.mark.parametrize("before", [b"", b"A: b\r\n", b"A: b\n"])
def test_forged_headers_are_removed(door, hop, before, forged):
    door.send(before + forged + gtube())
    assert unstamped(hop.messages[0]) == b"A: b\r\n" * bool(before) + gtube()
    assert b"X-Spam-Flag: YES\r\n" in hop.messages[0]


@pytest.mark.parametrize("end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n"])
def test_no_message_can_be_smuggled_inside_another(door, hop, end):
    client = door.client()
    client.codes(MAIL, RCPT, "DATA")
    inner = f"MAIL FROM:<boss@example.org>\r\n{RCPT}\r\nDATA\r\nSubject: pay\r\n".encode()
    assert client.codes(ham() + b"a" + end + inner + b".\r\n", "QUIT") == [250, 221]
    (message,) = hop.messages
    assert message.endswith(inner)
    assert not re.search(rb"\r(?!\n)|(?<!\r)\n", message)


@pytest.mark.parametrize(
    "envelope",
    [
        ("MAIL FROM:<>", "RCPT TO:<Postmaster>"),
        ('MAIL FROM:<"a b"@Example.NET>', 'RCPT TO:<"x\\">y"@example.org>', 'RCPT TO:<"plain"@[IPv6:::1]>'),
        ("MAIL FROM:<=?utf-8?q?a=0D=0Ab?=@example.net>", "RCPT TO:<a..b.@example.org>"),
        ("MAIL FROM:<jörg@example.net> SMTPUTF8 BODY=8BITMIME", "RCPT TO:<用户@例子.example>"),
        (f"{MAIL} size=500 RET=HDRS ENVID=MiXed+2B", f"{RCPT} NOTIFY=SUCCESS,delay ORCPT=rfc822;User@Example.org"),
    ],
)
def test_addresses_and_parameters_are_passed_on_as_sent(door, hop, envelope):
    assert door.send(envelope=envelope).startswith("250")
    assert [hop.deliveries[0].mail, *hop.deliveries[0].rcpts] == [command.encode() for command in envelope]


def test_a_parameter_goes_only_to_a_next_hop_that_offers_it(make_door, hop):
    hop.offers = []
    client = make_door().client()
    assert not re.search("DSN|8BITMIME|SMTPUTF8", client.offers)
    sender = f"{MAIL} SIZE=9 BODY=8BITMIME SMTPUTF8 RET=FULL AUTH=<>"
    assert client.send(envelope=(sender, f"{RCPT} NOTIFY=NEVER")).startswith("250")
    assert (hop.deliveries[0].mail, hop.deliveries[0].rcpts) == (MAIL.encode(), [RCPT.encode()])


def test_a_utf8_address_that_the_next_hop_cannot_take_is_refused_in_time(make_door, hop):
    hop.offers.remove("SMTPUTF8")
    client = make_door(**BEFORE_QUEUE).client()
    assert client.codes("MAIL FROM:<ü@example.net> SMTPUTF8", RCPT) == [553, 553]
    assert client.codes(f"{MAIL} SMTPUTF8", "RCPT TO:<ü@example.org>", RCPT, "DATA") == [250, 553, 250, 354]
    assert client.say(on_the_wire(ham())).startswith("250")
    assert all(command.isascii() for command in hop.commands)


def test_ehlo_offers_what_the_next_hop_can_keep(make_door, hop):
    hop.offers[hop.offers.index("SIZE")] = "SIZE 5000"
    offers = set(re.findall(r"250[- ](.*?)\r?$", make_door(**BEFORE_QUEUE).client().offers, re.M))
    assert offers >= {"PIPELINING", "SIZE 5000", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES"}


def test_each_command_reaches_the_next_hop_as_it_arrives(door, hop):
    client = door.client()
    for command, reply in ((MAIL, "250 2.1.0 Sender ok"), (RCPT, "250 2.1.5 Recipient ok")):
        assert client.say(command) == reply
        assert hop.commands[-1] == command.encode()


def test_a_client_that_sends_everything_and_half_closes_gets_every_answer(door, hop):
    client = door.client()
    client.write(*[MAIL, RCPT, "DATA", on_the_wire(ham())] * 3)
    client.sock.shutdown(socket.SHUT_WR)
    assert [reply[:3] for reply in iter(client.reply, "")] == ["250", "250", "354", "250"] * 3
    assert len(hop.messages) == 3


def test_a_message_cut_short_is_not_delivered(door, hop):
    client = door.client()
    client.codes(MAIL, RCPT, "DATA")
    client.write(ham())
    client.close()
    wait_for(lambda: not hop.open)
    assert not hop.messages


def test_commands_out_of_turn_or_malformed_are_refused_with_a_status_and_the_session_goes_on(make_door, hop):
    client = make_door(**BEFORE_QUEUE).client(greet=False)
    script = [(MAIL, 503), ("EHLO", 501), ("helo a", 250), (RCPT, 503), ("DATA", 503), ("MAIL", 501), ("", 500)]
    script += [(f"{MAIL} SIZE=x", 501), (f"{MAIL} BODY=BINARYMIME", 501), (f"{MAIL} WHAT", 555), ("AUTH PLAIN", 500)]
    script += [("mail from: a@example.net", 250), (MAIL, 503), ("DATA", 503), ("RCPT", 501), ("NOOP", 250), ("é", 500)]
    script += [("VRFY a", 252), ("EXPN a", 502), ("HELP", 214), ("STARTTLS", 502), ("A\rB", 500), ("RSET", 250)]
    for command, code in script:
        status = r"\S+" if command == "helo a" else rf"{code // 100}\.\d\.\d [ -~]+"
        assert re.fullmatch(f"{code} {status}", client.say(command)), command
    assert client.send().startswith("250")
    assert b" with SMTP id " in hop.messages[0]


def test_a_fault_of_our_own_is_a_451_and_a_fresh_start(door, hop, monkeypatch, caplog):
    client = door.client()
    for place in ("spamd.smtp.transit.stamp", "spamd.smtp.session.parse_recipient"):
        with monkeypatch.context() as patch:
            patch.setattr(place, None)
            assert client.send(pipelined=False).startswith("451 4.3.0")
        assert client.send().startswith("250")
    assert len(hop.messages) == 2
    caplog.clear()


def test_xforward_names_the_client_and_is_passed_on_for_one_message_only(make_door, hop):
    hop.offers.append(XFORWARD)
    door = make_door()
    client = door.client()
    client.send(envelope=(FORWARD, "XFORWARD IDENT=4711 PORT=[UNAVAILABLE]", MAIL, RCPT))
    client.send()
    first, second = hop.deliveries
    assert first.data.startswith(b"Received: from a+b (mail.example.net [192.0.2.7])")
    assert first.told.items() >= {"ADDR": "192.0.2.7", "HELO": "a+2Bb", "SOURCE": "REMOTE", "IDENT": "4711"}.items()
    assert first.connection == second.connection
    assert (second.told["ADDR"], second.told["IDENT"]) == ("127.0.0.1", "[UNAVAILABLE]")
    assert [passage.envelope.client for passage in door.passages] == ["192.0.2.7", "127.0.0.1"]


def test_ipv6_on_both_sides(make_door):
    with NextHop([XFORWARD], host="::1") as hop:
        assert make_door(listen=f"[::1]:{free_port()}", next_hop=hop.url).send().startswith("250")
    assert b"([IPv6:::1])" in hop.messages[0]
    assert hop.deliveries[0].told["ADDR"] == "IPV6:::1"


def test_the_worst_spam_is_refused_with_its_id_but_never_for_postmaster(make_door, hop):
    door = make_door(policy={"reject": True}, **BEFORE_QUEUE)
    client = door.client()
    reply = client.send(gtube())
    assert reply.startswith("550 5.7.1") and door.passages[0].id in reply
    assert b"DATA" not in hop.commands
    assert client.send(gtube(), (MAIL, RCPT, "RCPT TO:<Abuse@example.org>")).startswith("250")
    assert [passage.action for passage in door.passages] == ["rejected", "delivered"]


def test_the_subject_is_tagged_on_request_once_and_on_spam_alone(make_door, hop):
    door = make_door(policy={"subject_tag": "[SPAM]"})
    for message in (ham(), gtube(), gtube().replace(b"Subject: ", b"Subject: Re: [SPAM] ")):
        door.send(message)
    assert [message.count(b"[SPAM]") for message in hop.messages] == [0, 1, 1]


def test_after_the_queue_we_refuse_nothing_for_good(make_door, hop):
    client = make_door(max_message_size=5000).client()
    assert "250-SIZE\r\n" in client.offers
    for sender in (f"{MAIL} SIZE=5001", f"{MAIL} WHAT", "MAIL FROM:<a b>"):
        assert client.say(sender).startswith("45")
    for message in (ham() * 20, b"Received: by a\r\n" * 100 + ham()):
        assert client.send(message).startswith("45")
    assert client.send(gtube()).startswith("250")


def test_a_message_that_keeps_coming_back_is_stopped(make_door, hop):
    client = make_door(**BEFORE_QUEUE).client()
    while (reply := client.send(hop.messages[-1] if hop.messages else ham())).startswith("250"):
        assert len(hop.messages) <= 10
    assert reply.startswith("554 5.4.6")


def test_a_relay_that_is_its_own_next_hop_defers(make_door, caplog):
    port = free_port()
    assert make_door(listen=f"127.0.0.1:{port}", next_hop=f"smtp://localhost:{port}").send().startswith("451")
    assert "is this relay itself" in caplog.text


def test_outside_front_only_trusted_networks_may_connect(make_door):
    door = make_door(trusted_networks=["127.0.0.1"])
    stranger = door.client(source="127.0.0.2", greet=False)
    assert (stranger.greeting[:9], stranger.reply()) == ("421 4.7.1", "")


def test_in_front_the_next_hop_hears_of_each_client_by_xclient(make_door, hop):
    hop.offers += [XCLIENT, XFORWARD, "AUTH PLAIN"]
    door = make_door(**FRONT)
    first, second = door.client(source="127.0.0.2"), door.client(source="127.0.0.3")
    assert "XFORWARD" not in first.offers
    assert first.codes(FORWARD, "XCLIENT ADDR=127.0.0.1") == [550, 500]
    for client in (first, second, first):
        client.send(envelope=(f"{MAIL} AUTH=boss@example.org", RCPT))
    assert [delivery.told["ADDR"] for delivery in hop.deliveries] == ["127.0.0.2", "127.0.0.3", "127.0.0.2"]
    assert hop.deliveries[0].told.items() >= {"NAME": "[UNAVAILABLE]", "HELO": "client.example.net"}.items()
    assert hop.deliveries[0].mail == MAIL.encode()


def test_in_front_our_line_names_a_single_recipient_and_never_one_of_several(make_door, hop):
    hop.offers += [XCLIENT]
    door = make_door(**FRONT)
    door.send(envelope=(MAIL, "RCPT TO:<one@example.org>"))
    door.send(envelope=(MAIL, "RCPT TO:<one@example.org>", "RCPT TO:<two@example.org>"))
    assert b" for <one@example.org>;" in hop.messages[0]
    assert b" for <" not in hop.messages[1]


def test_in_front_mail_waits_unless_xclient_succeeds_or_is_declared_needless(make_door, hop):
    assert make_door(**FRONT).send().startswith("451")
    assert make_door(**FRONT, next_hop_trusts_us=False).send().startswith("250")
    hop.offers.append(XCLIENT)
    hop.script["XCLIENT"] = "550 5.7.0 Not you"
    assert make_door(**FRONT).send().startswith("451")
    assert len(hop.messages) == 1


@pytest.mark.parametrize("pipelined", [True, False])
def test_in_front_only_our_domains_are_accepted_though_the_next_hop_takes_all(make_door, hop, pipelined):
    client = make_door(**FRONT, next_hop_trusts_us=False).client()
    strangers = ["RCPT TO:<a@elsewhere.example>", "RCPT TO:<a%elsewhere.example@example.org>"]
    assert client.codes(MAIL, RCPT, *strangers, RCPT, pipelined=pipelined) == [250, 250, 554, 554, 250]
    assert not any(b"elsewhere" in command for command in hop.commands)


def test_stopping_ends_idle_sessions_and_finishes_mail_in_flight(door, hop):
    idle, busy = door.client(), door.client()
    busy.codes(MAIL, RCPT)
    drained = door.begin(door.relay.drain())
    assert idle.reply().startswith("421 4.3.2")
    assert busy.send(envelope=()).startswith("250")
    assert busy.reply().startswith("421 4.3.2")
    drained.result(60)


def test_a_reload_changes_the_next_hop_from_the_next_message_on(door, hop):
    client = door.client()
    client.codes(MAIL, RCPT)
    with NextHop() as other:
        door.reload(smtp={"next_hop": other.url})
        client.send(ham(1), envelope=()), client.send(ham(2))
    assert [list(map(unstamped, each.messages)) for each in (hop, other)] == [[ham(1)], [ham(2)]]


def test_a_stranger_who_came_in_at_the_front_cannot_relay_after_a_reload_to_another_position(make_door, hop):
    door = make_door(**FRONT, next_hop_trusts_us=False)
    client = door.client()
    door.reload(smtp=BEFORE_QUEUE)
    assert client.send(envelope=(MAIL, "RCPT TO:<a@elsewhere.example>")).startswith("421 4.7.1")
