"""The relay with the real filter but no model, on a thread of the test's process; and a client that hides nothing."""

import asyncio
import re
import socket
import threading

import uvloop

from spamd.config.load import Sources, load
from spamd.filter.desk import Desk
from spamd.smtp.relay import Relay
from spamd.store.connection import Connection
from tests.support.product import Spamd
from tests.support.samples import ham

MAIL, RCPT = "MAIL FROM:<sender@example.net>", "RCPT TO:<user@example.org>"
FRONT = {"position": "front", "domains": ["example.org"], "trusted_networks": []}
BEFORE_QUEUE = {"position": "before-queue"}

_OURS = re.compile(rb"Received: from .*\r\n\tby \S+ \(spamd\).*\r\n(?:\t.*\r\n)+(?:X-Spam-.*\r\n){2,3}")


def unstamped(message):
    """What is left without our headers, which must be there."""
    rest, found = _OURS.subn(b"", message, 1)
    assert found, message[:500]
    return rest


def on_the_wire(message):
    return (b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\n"


class Client:
    def __init__(self, port, host="127.0.0.1", source=None, greet=True):
        self.sock = socket.create_connection((host, port), 60, source and (source, 0))
        self.lines = self.sock.makefile("rb")
        self.greeting = self.reply()
        self.offers = self.say("EHLO client.example.net") if greet else ""

    def reply(self):
        """All its lines; nothing if the connection has ended."""
        lines = [self.lines.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self.lines.readline())
        return b"".join(lines).decode().strip()

    def write(self, *commands):
        self.sock.sendall(b"".join(c if isinstance(c, bytes) else f"{c}\r\n".encode() for c in commands))

    def say(self, command):
        self.write(command)
        return self.reply()

    def codes(self, *commands, pipelined=True):
        if not pipelined:
            return [int(self.say(command)[:3]) for command in commands]
        self.write(*commands)
        return [int(self.reply()[:3]) for _ in commands]

    def send(self, message=None, envelope=(MAIL, RCPT), pipelined=True):
        """The first refusal, or else the answer to the message."""
        commands = [*envelope, "DATA"]
        if pipelined:
            self.write(*commands)
        for command in commands:
            if (reply := self.reply() if pipelined else self.say(command))[:1] not in ("2", "3"):
                return reply
        return self.say(on_the_wire(ham() if message is None else message))

    def start_tls(self, context):
        self.lines.close()
        self.sock = context.wrap_socket(self.sock, server_hostname="127.0.0.1")
        self.lines = self.sock.makefile("rb")

    def close(self):
        self.lines.close()
        self.sock.close()


class Door:
    def __init__(self, folder, **sections):
        self.site = Spamd(folder, **sections)
        self.site.state.mkdir()
        self.passages, self._clients = [], []
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self._start())

    async def _start(self):
        config = load(Sources(self.site.config))
        self.desk = Desk(config, Connection.to(config), teacher=None)
        self.desk.record = lambda passage, _: self.passages.append(passage)
        self.relay, (self.host, self.port) = Relay(config, self.desk), config.smtp.listen
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        await self.relay.start(socket.create_server(config.smtp.listen, family=family))

    def begin(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def call(self, coroutine):
        return self.begin(coroutine).result(60)

    def reload(self, **sections):
        async def reload():
            self.relay.reload(load(Sources(self.site.config)))

        self.site.configure(**sections)
        self.call(reload())

    def client(self, **options):
        self._clients.append(Client(self.port, self.host, **options))
        return self._clients[-1]

    def send(self, *arguments, **options):
        return self.client().send(*arguments, **options)

    def stop(self):
        for client in self._clients:
            client.close()
        self.call(self.relay.drain())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def with_crlf(raw):
    """A file's message as a client sends it."""
    return re.sub(rb"\r?\n", b"\r\n", raw.removesuffix(b"\n") + b"\n")
