"""The door on the wire: what Debian's spamc can't send, and the limits."""

import random
import signal
import socket
import zlib

import psutil
import pytest

from tests.support.samples import gtube, ham, spam
from tests.support.system import accepts, wait_for


def connect(spamd, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", spamd.spamc_port), 60, (source, 0))


def request(verb, message, *headers, length=True):
    lines = [f"{verb} SPAMC/1.5", *headers, *[f"Content-length: {len(message)}"] * length, "", ""]
    return "\r\n".join(lines).encode() + message


def reply_on(line):
    with line, line.makefile("rb") as replies:
        return replies.read()


def ask(spamd, data, half_close=True):
    line = connect(spamd)
    line.sendall(data)
    if half_close:
        line.shutdown(socket.SHUT_WR)
    return reply_on(line)


def open_connections(spamd):
    return spamd.metric("spamd_connections", door="spamc")


def test_a_client_may_leave_out_the_length_or_the_half_close(ready):
    expected = ask(ready, request("PROCESS", spam(100)))
    assert b"Spam: True ; " in expected
    assert ask(ready, request("PROCESS", spam(100)), half_close=False) == expected
    assert ask(ready, request("PROCESS", spam(100), length=False)) == expected
    assert ask(ready, request("PROCESS", spam(100)) + b"\r\n") == expected


def test_a_request_may_arrive_byte_by_byte(ready):
    line = connect(ready)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in request("CHECK", gtube()):
        line.send(bytes([byte]))
    assert reply_on(line) == b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 1000.0 / 5.0\r\n\r\n"


@pytest.mark.parametrize("length", [True, False])
@pytest.mark.parametrize(
    "message",
    [b"", spam(100), spam(100).ljust(1 << 19), spam(100) + random.Random(0).randbytes(3 << 20), ham(1) * 20_000],
    ids=["empty", "small", "whole blocks", "random", "repetitive"],
)
def test_compression_changes_nothing(ready, message, length):
    plain = ask(ready, request("PROCESS", message))
    assert plain.endswith(message) and plain.startswith(b"SPAMD/1.1 0 EX_OK")
    assert ask(ready, request("PROCESS", zlib.compress(message), "Compress: zlib", length=length)) == plain


def test_skip_and_an_old_ping(ready):
    assert ask(ready, b"SKIP SPAMC/1.5\r\n\r\n") == b""
    assert ask(ready, b"PING SPAMC/1.2\r\n", half_close=False) == b"SPAMD/1.5 0 PONG\r\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"GET / HTTP/1.0\r\n\r\n", b"76 EX_PROTOCOL not a spamc request"),
        (b"CHECK SPAMC/1.5\r\nUser: ann\r\n", b"76 EX_PROTOCOL the request has no blank line"),
        (request("CHECK", spam(1))[:-1], b"76 EX_PROTOCOL the message was cut short"),
        (request("CHECK", zlib.compress(spam(1))[:-9], "Compress: zlib"), b"76 EX_PROTOCOL the message was cut short"),
        (request("CHECK", spam(1), "Compress: zlib"), b"65 EX_DATAERR the message is not zlib"),
        (request("CHECK", zlib.compress(b"a") + b"b", "Compress: zlib"), b"65 EX_DATAERR the message is not zlib"),
        (request("TELL", spam(1), "Set: local"), b"76 EX_PROTOCOL Set needs Message-class"),
    ],
    ids=range(7),
)
def test_a_bad_request_gets_one_line(ready, data, cause):
    (line,) = ask(ready, data).splitlines()
    assert line.startswith(b"SPAMD/1.0 " + cause)


def test_each_message_is_counted_once_and_each_connection_is_let_go(make_door):
    spamd = make_door()
    for data in (request("CHECK", gtube()), request("REPORT", gtube()), b"PING SPAMC/1.5\r\n\r\n", b"", b"bad\n"):
        ask(spamd, data)
    with connect(spamd) as line:  # leaves without reading its reply
        line.sendall(request("PROCESS", gtube() + b"filler\r\n" * 2_000_000))
        line.recv(1)
    wait_for(lambda: open_connections(spamd) == 0)
    assert spamd.metric("spamd_messages_total") == 3
    assert spamd.metric("spamd_messages_total", verdict="spam", action="answered") == 3
    assert "error" not in spamd.log().lower()


def test_a_message_over_the_limit_is_refused_however_it_is_sent(make_door):
    spamd, message = make_door(smtp={"max_message_size": "2 MB"}), b"a" * (20 << 20)
    for data in (
        request("CHECK", message),
        request("CHECK", message, length=False),
        request("CHECK", zlib.compress(message), "Compress: zlib"),
    ):
        assert ask(spamd, data).startswith(b"SPAMD/1.0 65 EX_DATAERR the message is over 2 MB")
    assert b"EX_OK" in ask(spamd, request("CHECK", message[: 2 << 20]))


def test_large_replies_that_nobody_reads_yet_stay_on_disk(ready):
    message = ham(1) + b"filler line of text\r\n" * 1_000_000
    (worker,) = [p for p in psutil.Process(ready.process.pid).children() if "spamd.daemon.worker" in p.cmdline()]
    before, lines = worker.memory_info().rss, [connect(ready) for _ in range(6)]
    for line in lines:
        line.sendall(request("PROCESS", message))
        line.recv(1)
    assert worker.memory_info().rss - before < 2 * len(message)
    assert all(reply_on(line).endswith(message) for line in lines)


def test_strangers_are_refused_even_in_front_and_a_reload_lets_them_in(make_door):
    spamd = make_door(smtp={"position": "front", "domains": ["example.org"], "trusted_networks": ["127.0.0.1"]})
    assert reply_on(connect(spamd, "127.0.0.2")).startswith(b"SPAMD/1.0 77 EX_NOPERM")
    spamd.configure(smtp={"trusted_networks": ["127.0.0.2"]})
    spamd.process.send_signal(signal.SIGHUP)

    def is_let_in():
        line = connect(spamd, "127.0.0.2")
        line.shutdown(socket.SHUT_WR)
        return reply_on(line) == b""

    wait_for(is_let_in)


def test_connections_are_limited_in_number(make_door):
    spamd = make_door(smtp={"max_connections": 1})
    with connect(spamd):
        wait_for(lambda: open_connections(spamd) == 1)
        assert reply_on(connect(spamd)).startswith(b"SPAMD/1.0 75 EX_TEMPFAIL")


@pytest.mark.parametrize("limit", ["idle_timeout", "message_timeout"])
def test_a_client_that_takes_too_long_is_let_go(make_door, limit):
    assert ask(make_door(smtp={limit: 0.2}), request("CHECK", ham(1))[:-1], half_close=False) == b""


def test_an_allow_list_of_the_sites_own_network_does_not_cover_all_mail(make_door):
    spamd = make_door(policy={"allow_networks": ["127.0.0.0/8"], "block_senders": ["offers.example"]})
    assert b"Spam: True" in ask(spamd, request("CHECK", spam(1)))


def test_a_request_in_flight_is_answered_after_sigterm(make_door):
    spamd, data = make_door(), request("CHECK", gtube())
    line = connect(spamd)
    line.sendall(data[:-1])
    wait_for(lambda: open_connections(spamd) == 1)
    spamd.process.terminate()
    wait_for(lambda: not accepts(spamd.spamc_port))
    line.sendall(data[-1:])
    assert b"Spam: True" in reply_on(line)
    assert spamd.process.wait(60) == 0
