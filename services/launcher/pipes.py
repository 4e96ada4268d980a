"""Joins two connections."""

import asyncio
from contextlib import suppress

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()
    sink.close()


async def splice(one: Connection, other: Connection) -> None:
    await asyncio.gather(_pump(one[0], other[1]), _pump(other[0], one[1]))
