"""Offline play: a SOCKS5 proxy that connects the browser to the build and to nothing else.

Intercepting requests would miss WebSockets and some workers. Every connection passes a proxy.
"""

import asyncio
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from runtally.drivers.builds import BuildOrigins

_NO_SIGN_IN = b"\x05\x00"
_GRANTED = b"\x05\x00\x00\x01" + bytes(6)


@asynccontextmanager
async def offline_switches(build: BuildOrigins) -> AsyncIterator[list[str]]:
    """Runs the proxy, and gives the switches that make Chromium use it."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: StreamReader, writer: StreamWriter) -> None:
        task = asyncio.create_task(_relay(build, reader, writer))
        connections.add(task)
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    direct = [address.partition("://")[2] for address in build.addresses()]
    try:
        yield [
            f"--proxy-server=socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}",
            f"--proxy-bypass-list={';'.join(['<-loopback>', *direct])}",
            "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        ]
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _relay(build: BuildOrigins, reader: StreamReader, writer: StreamWriter) -> None:
    try:
        with suppress(OSError, EOFError):
            host, port = await _destination(reader, writer)
            if build.listens_at(host, port):
                far_reader, far_writer = await asyncio.open_connection(host, port)
                writer.write(_GRANTED)
                await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
    finally:
        writer.close()


async def _destination(reader: StreamReader, writer: StreamWriter) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_SIGN_IN)
    *_, length = await reader.readexactly(5)  # Chromium always sends the host as a name
    address = await reader.readexactly(length + 2)
    return address[:-2].decode("latin-1").strip("[]"), int.from_bytes(address[-2:])


async def _pipe(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
