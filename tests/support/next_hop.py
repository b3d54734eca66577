"""A next hop that keeps what it is sent, and fails at any step on request. It shares no code with the relay."""

import socket
import socketserver
import threading
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

from tests.support.system import free_port

USUAL_OFFERS = ("PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES")
XFORWARD = "XFORWARD NAME ADDR PROTO HELO SOURCE PORT IDENT"
XCLIENT = "XCLIENT NAME ADDR PROTO HELO PORT LOGIN"
DROP, HANG = "drop the connection", "never answer"


@dataclass
class Delivery:
    connection: int = 0
    told: dict = field(default_factory=dict)  # the attributes of XFORWARD and XCLIENT
    mail: bytes = b""  # the whole command, as each of `rcpts`
    rcpts: list = field(default_factory=list)
    data: bytes = b""
    size: int = 0
    is_tls: bool = False


class NextHop:
    """`with NextHop() as hop:`, then give `hop.url` to the relay and read `hop.messages` or `hop.deliveries`.

    `hop.script[step]` is a reply, DROP, HANG, or a function of the command (of the message, for "END") that gives one
    of these or None. The steps are "CONNECT", each verb, and "END" for the last dot.
    """

    def __init__(self, offers=USUAL_OFFERS, tls=None, implicit_tls=False, host="127.0.0.1"):
        self.offers, self.tls, self.implicit_tls = list(offers), tls, implicit_tls
        self.host, self.port = host, free_port()
        self.url = f"smtp://[{host}]:{self.port}" if ":" in host else f"smtp://{host}:{self.port}"
        self.script, self.deliveries, self.commands, self.open = {}, [], [], set()
        self.connections = 0
        self.keeps_data = True
        self.processes = nullcontext()
        self._server = None

    def limit_processes(self, number):
        """As in Postfix, further connections get no greeting until one of these has ended."""
        self.processes = threading.Semaphore(number)

    @property
    def messages(self):
        return [delivery.data for delivery in self.deliveries]

    def start(self):
        class Server(socketserver.ThreadingTCPServer):
            address_family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            allow_reuse_address = daemon_threads = True
            request_queue_size = 4096

        self._server = Server((self.host, self.port), lambda sock, *_: _Conversation(self, sock).run())
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def hang_up(self):
        """On every open connection, without a word."""
        for conversation in list(self.open):
            with suppress(OSError):
                conversation.sock.shutdown(socket.SHUT_RDWR)

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        self.hang_up()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class _Conversation:
    def __init__(self, hop, sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        hop.connections += 1
        self.hop, self.sock, self.lines = hop, sock, sock.makefile("rb")
        self.number, self.client, self.is_tls = hop.connections, {}, False
        self.reset()

    def reset(self):
        self.delivery = Delivery(self.number, dict(self.client), is_tls=self.is_tls)

    def run(self):
        self.hop.open.add(self)
        with self.hop.processes, suppress(OSError):
            if self.hop.implicit_tls:
                self.start_tls()
            self.answer("CONNECT", b"", "220 hop.example.org ESMTP")
            for line in iter(lambda: self.lines.readline(), b""):
                self.hop.commands.append(command := line.removesuffix(b"\r\n"))
                self.obey(command.partition(b" ")[0].upper().decode(errors="replace"), command)
        self.hop.open.discard(self)
        self.lines.close()
        self.sock.close()

    def answer(self, step, subject, usual, if_accepted=lambda: None):
        scripted = self.hop.script.get(step)
        reply = (scripted(subject) if callable(scripted) else scripted) or usual
        if reply == HANG:
            self.lines.read()
        if reply in (DROP, HANG):
            raise ConnectionResetError
        if is_accepted := reply[0] == usual[0]:
            if_accepted()
        self.sock.sendall(reply.encode() + b"\r\n")
        if reply.startswith(("421", "221")):
            raise ConnectionResetError
        return is_accepted

    def obey(self, verb, command):
        delivery = self.delivery
        if verb in ("EHLO", "LHLO"):
            offers = ["hop.example.org", *self.hop.offers, *["STARTTLS"] * bool(self.tls_is_offered)]
            lines = [f"250-{offer}" for offer in offers[:-1]]
            self.answer(verb, command, "\r\n".join([*lines, f"250 {offers[-1]}"]), self.reset)
        elif verb == "STARTTLS" and self.tls_is_offered:
            if self.answer(verb, command, "220 2.0.0 Go ahead"):
                self.start_tls()
        elif verb in ("XFORWARD", "XCLIENT"):
            told = dict(pair.split("=", 1) for pair in command.decode().split()[1:])
            kept, usual = (self.client, "220 hop.example.org") if verb == "XCLIENT" else (delivery.told, "250 2.0.0 Ok")
            self.answer(verb, command, usual, lambda: kept.update(told))
        elif verb == "MAIL" and not delivery.mail:
            self.answer(verb, command, "250 2.1.0 Sender ok", lambda: setattr(delivery, "mail", command))
        elif verb == "RCPT" and delivery.mail:
            self.answer(verb, command, "250 2.1.5 Recipient ok", lambda: delivery.rcpts.append(command))
        elif verb == "DATA" and delivery.rcpts:
            if self.answer(verb, command, "354 Go on"):
                self.receive(delivery)
        elif verb in ("HELO", "RSET"):
            self.answer(verb, command, "250 2.0.0 Ok", self.reset)
        else:
            usual = {"QUIT": "221 2.0.0 Bye", "NOOP": "250 2.0.0 Ok", "AUTH": "235 2.7.0 Welcome"}
            self.answer(verb, command, usual.get(verb, "503 5.5.1 Not now"))

    def receive(self, delivery):
        """As the most careless server does, it takes a bare LF for a line end."""
        lines = []
        while (line := self.lines.readline()) not in (b".\r\n", b".\n"):
            if not line:
                raise ConnectionResetError
            delivery.size += len(line)
            if self.hop.keeps_data:
                lines.append(line.removeprefix(b"."))
        delivery.data = b"".join(lines)
        self.reset()
        self.answer("END", delivery.data, "250 2.0.0 Queued", lambda: self.hop.deliveries.append(delivery))

    @property
    def tls_is_offered(self):
        return self.hop.tls and not self.is_tls

    def start_tls(self):
        self.lines.close()
        self.sock = self.hop.tls.wrap_socket(self.sock, server_side=True)
        self.lines, self.is_tls = self.sock.makefile("rb"), True
        self.reset()
