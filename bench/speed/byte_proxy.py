"""The least that an asyncio proxy can do: `python -m bench.speed.byte_proxy PORT NEXT_PORT` copies bytes both ways."""

import asyncio
import sys

import uvloop


async def copy(reader, writer):
    while data := await reader.read(1 << 18):
        writer.write(data)
        await writer.drain()
    writer.close()


async def serve(port, next_port):
    async def join(reader, writer):
        next_reader, next_writer = await asyncio.open_connection("127.0.0.1", next_port)
        await asyncio.gather(copy(reader, next_writer), copy(next_reader, writer))

    await (await asyncio.start_server(join, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*map(int, sys.argv[1:])))
