import re
import time
from itertools import count

import pytest

from tests.smtp.door import BEFORE_QUEUE, FRONT, MAIL, RCPT
from tests.support.samples import ham
from tests.support.system import wait_for


def test_a_message_at_the_size_limit_passes_and_one_byte_more_does_not(make_door, hop):
    door = make_door(max_message_size=len(ham()), **BEFORE_QUEUE)
    client = door.client()
    assert client.say(f"{MAIL} SIZE={len(ham()) + 1}").startswith("552 5.3.4")
    for message in (b"a" + ham(), b"a" * 5_000_000 + b"\r\n"):
        assert client.send(message).startswith("552 5.3.4")
    assert client.send(ham()).startswith("250")
    assert [passage.action for passage in door.passages] == ["rejected", "rejected", "delivered"]
    assert len(hop.messages) == 1


def test_a_spool_that_cannot_be_written_is_a_452_and_small_mail_still_flows(door, hop):
    (door.site.state / "spool").touch()
    client = door.client()
    assert client.send(ham() * 10_000).startswith("452 4.3.1")
    assert client.send().startswith("250")
    assert len(hop.messages) == 1


@pytest.mark.parametrize("pipelined", [True, False])
def test_recipients_past_the_limit_are_asked_to_come_again(make_door, pipelined):
    client = make_door(max_recipients=2).client()
    assert client.codes(MAIL, RCPT, RCPT, RCPT, "DATA", pipelined=pipelined) == [250, 250, 250, 452, 354]


def test_connections_are_limited_in_all_and_for_each_stranger(make_door):
    door = make_door(**FRONT | {"trusted_networks": ["127.0.0.1"]}, max_connections=6, max_client_connections=2)
    sources = ["127.0.0.2"] * 3 + ["127.0.0.1"] * 5
    clients = [door.client(source=source, greet=False) for source in sources]
    assert [int(client.greeting[:3]) for client in clients] == [220, 220, 421, 220, 220, 220, 220, 421]
    clients[0].close()
    wait_for(lambda: door.client(source="127.0.0.2", greet=False).greeting.startswith("220"))


@pytest.mark.parametrize("commands", [[], [b"MAIL FR"], [MAIL], [MAIL, RCPT, "DATA", b"Subject: a"]])
def test_an_idle_client_is_sent_away(make_door, hop, commands):
    client = make_door(idle_timeout=0.3).client(greet=False)
    client.write("EHLO a", *commands)
    assert list(iter(client.reply, ""))[-1].startswith("421 4.4.2")
    assert not hop.messages


def test_a_message_that_keeps_coming_is_not_idle_but_has_a_limit_in_all(make_door, hop):
    started = time.monotonic()
    client = make_door(idle_timeout=2, message_timeout=4).client()
    client.codes(MAIL, RCPT, "DATA")
    client.sock.settimeout(0.1)
    for lines in count():
        client.write("more")
        try:
            reply = client.sock.recv(100)
            break
        except TimeoutError:
            assert lines < 100
    assert reply.startswith(b"421 4.4.2") and time.monotonic() - started > 3.9
    assert not hop.messages


def test_a_client_that_only_talks_is_sent_away(make_door):
    client = make_door(max_recipients=1).client()
    client.write(*["NOOP"] * 1000)
    assert re.fullmatch("(250){200}421", "".join(reply[:3] for reply in iter(client.reply, "")))


def test_a_long_command_passes_and_an_endless_one_ends_the_session(make_door):
    client = make_door(**BEFORE_QUEUE).client()
    assert client.codes(MAIL, f"{RCPT} ORCPT=rfc822;{'a' * 2000}", b"a" * 10_000) == [250, 250, 500]
    assert not client.reply()
