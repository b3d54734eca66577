"""The load generator. A client is `async (message) -> None`, and fails unless the server took the message."""

import asyncio
import random
import re
import time

import uvloop

CONNECTIONS = 8
_ENVELOPE = [b"MAIL FROM:<sender@example.net>\r\n", b"RCPT TO:<user@example.org>\r\n", b"DATA\r\n"]
_XFORWARD = [
    b"XFORWARD NAME=client.example.net ADDR=192.0.2.7 PORT=40000 HELO=client.example.net PROTO=ESMTP SOURCE=REMOTE\r\n"
]


class Mail:
    """A message, made ready beforehand so that sending it costs little."""

    def __init__(self, raw):
        self.raw = re.sub(rb"\r?\n", b"\r\n", raw.removesuffix(b"\n") + b"\n")
        self.data = re.sub(rb"(?m)^\.", b"..", self.raw) + b".\r\n"


class Smtp:
    """Keeps its connections, unless `once`: then it speaks as Postfix's smtpd_proxy_filter does."""

    def __init__(self, port, *, pipelined=True, once=False):
        self._port, self._once, self._idle = port, once, []
        self._steps = [_ENVELOPE] if pipelined and not once else [[command] for command in _XFORWARD * once + _ENVELOPE]

    async def __call__(self, mail):
        if self._idle:
            line = self._idle.pop()
        else:
            line = await asyncio.open_connection("127.0.0.1", self._port)
            await _exchange(line, [b""])
            await _exchange(line, [b"EHLO client.example.net\r\n"])
        for commands in [*self._steps, [mail.data]]:
            await _exchange(line, commands)
        self._idle.append(line)
        if self._once:
            await self.close()

    async def close(self):
        while self._idle:
            line = self._idle.pop()
            await _exchange(line, [b"QUIT\r\n"])
            line[1].close()


async def _exchange(line, commands):
    reader, writer = line
    writer.writelines(commands)
    for _ in commands:
        while (reply := await reader.readline())[3:4] == b"-":
            pass
        assert reply[:1] in (b"2", b"3"), reply


class _OneRequest:
    """One connection for each message, as the clients of rspamd and spamd make."""

    def __init__(self, port):
        self._port = port

    async def __call__(self, mail):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        writer.writelines([self.head % len(mail.raw), mail.raw])
        reply = await reader.read()
        writer.close()
        assert reply.startswith(self.success), reply

    async def close(self):
        pass


class RspamdScan(_OneRequest):
    head, success = b"POST /checkv2 HTTP/1.0\r\nContent-Length: %d\r\n\r\n", b"HTTP/1.1 200"


class SpamcCheck(_OneRequest):
    head, success = b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n", b"SPAMD/1.1 0"


def flood(client, messages, connections=CONNECTIONS):
    """Sends them as fast as they are taken, and returns the messages a second."""

    async def run():
        async def sender(rest):
            for mail in rest:
                await client(mail)

        rest = iter(messages)
        await asyncio.gather(*(sender(rest) for _ in range(connections)))
        await client.close()

    started = time.perf_counter()
    uvloop.run(run())
    return len(messages) / (time.perf_counter() - started)


def delays(client, messages, rate):
    """Sends them at random times, `rate` a second whether or not the server keeps up. Returns each one's seconds."""

    async def timed(mail):
        started = time.perf_counter()
        await client(mail)
        return time.perf_counter() - started

    async def run():
        chance, due, sending = random.Random(0), time.perf_counter(), []
        for mail in messages:
            due += chance.expovariate(rate)
            await asyncio.sleep(max(0, due - time.perf_counter()))
            sending.append(asyncio.create_task(timed(mail)))
        seconds = await asyncio.gather(*sending)
        await client.close()
        return seconds

    return uvloop.run(run())
