"""The guards and the plain endpoints, on a server whose Redis is away."""

import http.client
import json
import socket
from base64 import b64encode
from contextlib import ExitStack

import pytest

from spamd.config import Config
from spamd.config.values import Address, SecretFile
from spamd.config.web import Web
from spamd.errors import UsageError
from spamd.filter.scanner import Scanner
from spamd.health import Finding
from spamd.store.connection import Connection
from spamd.store.mirror import Mirror
from spamd.web.server import MOST_CONNECTIONS, WebServer

RELAY = Finding("relay", "ok", "1 of 1 relay workers is running")
PRIVATE_PATHS = ("/", "/static/dom.js", "/metrics", "/api/overview", "/api/messages", "/api/messages/0", "/healthz/../")


class Door:
    def __init__(self, folder, **settings):
        config, self.findings = Config(state_dir=folder, web=Web(**settings)), [RELAY]
        connection = Connection.to(config)
        self.server = WebServer(config, connection, lambda: self.findings, Scanner(config, Mirror(connection)))
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.address = listener.getsockname()
        self.server.start(listener)

    def ask(self, path, method="GET", **headers):
        client = http.client.HTTPConnection(*self.address, timeout=30)
        client.request(method, path, headers=headers)
        response = client.getresponse()
        response.text = response.read().decode()
        client.close()
        return response


@pytest.fixture
def make_door(tmp_path):
    with ExitStack() as doors:

        def make(**settings):
            door = Door(tmp_path, **settings)
            doors.callback(door.server.stop)
            return door

        yield make


def basic(credentials):
    return "Basic " + b64encode(credentials.encode()).decode()


def test_only_our_own_names_are_answered(make_door):
    door = make_door(hosts=("Spamd.Example.org",))
    for host in (
        "localhost:1",
        "LOCALHOST.",
        "[::1]:11380",
        "192.0.2.1",
        "spamd.example.org:443",
        socket.gethostname(),
    ):
        assert door.ask("/", Host=host).status == 200, host
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "other.example@localhost", ""):
        assert {door.ask(path, Host=host).status for path in PRIVATE_PATHS} <= {400, 421}, host
    assert "web.hosts" in door.ask("/", Host="other.example").text
    assert door.ask("/readyz", Host="balancer.example").status == 200


def test_a_password_guards_all_but_the_health_checks(make_door, tmp_path):
    file = tmp_path / "password"
    file.write_bytes("\ufeffsés:ame \r\n\r\n".encode())
    door = make_door(password_file=SecretFile(file))
    for given in ("", basic("any:"), basic("any:sés"), basic("sés:ame"), "Basic é", "Basic a", "Bearer sés:ame"):
        assert {door.ask(path, Authorization=given).status for path in PRIVATE_PATHS} == {401}, given
    assert door.ask("/", Authorization=basic("any:sés:ame")).status == 200
    assert door.ask("/healthz").status == door.ask("/readyz").status == 200
    file.write_text("\n")
    assert door.ask("/", Authorization=basic("any:")).status == 401
    with pytest.raises(UsageError, match="is empty"):
        make_door(password_file=SecretFile(file))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "mx.example.org"])
def test_listening_beyond_loopback_needs_a_password(host):
    with pytest.raises(ValueError, match=r"set web\.password_file"):
        Web(listen=Address(host, 11380))


def test_it_only_reads_and_every_answer_has_the_policy(make_door):
    door = make_door()
    for method in ("POST", "PUT", "DELETE"):
        assert {door.ask(path, method).status for path in PRIVATE_PATHS[:-1]} == {405}
    for path in ("/", "/static/icon.svg", "/api/overview", "/missing"):
        policy = door.ask(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert {door.ask(path).status for path in ("/static/../server.py", "/static/%2e%2e/server.py", "/static/")} <= {
        403,
        404,
    }


@pytest.mark.parametrize(
    "query", ["overview?span=year", "messages?limit=0", "messages?limit=²", "messages?kind=x", "messages?q=" + "a+" * 9]
)
def test_a_bad_query_gets_one_line(make_door, query):
    response = make_door().ask("/api/" + query.replace("²", "%C2%B2"))
    assert (response.status, response.text.count("\n")) == (400, 1)


def test_readyz_fails_only_when_mail_cannot_flow(make_door):
    door = make_door()
    door.findings = [RELAY, *(Finding(part, "failure", "it is down") for part in ("redis", "imap", "model"))]
    assert door.ask("/readyz").status == 200
    door.findings.append(Finding("next hop", "failure", "192.0.2.1 is down"))
    assert (door.ask("/readyz").status, door.ask("/readyz").text) == (503, "not ready: next hop\n")
    door.findings = []
    assert (door.ask("/readyz").status, door.ask("/healthz").status) == (503, 200)


def test_the_page_names_redis_before_the_monitor_does(make_door):
    door = make_door()
    door.findings.append(Finding("redis", "ok", "Redis answers"))
    overview = json.loads(door.ask("/api/overview").text)
    assert (overview["stored"], overview["headline"]["text"]) == (None, "Mail can flow, but Redis can't be read.")
    assert door.ask("/api/messages").status == 503


def test_idle_connections_make_room(make_door):
    door = make_door()
    with ExitStack() as idle:
        first, *_ = (
            idle.enter_context(socket.create_connection(door.address, 30)) for _ in range(MOST_CONNECTIONS + 9)
        )
        assert door.ask("/healthz").status == door.ask("/healthz").status == 200
        assert first.recv(1) == b""
