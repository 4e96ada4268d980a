"""A port for webhooks, which strangers can reach. Import it only where one is set up: it loads uvicorn."""

import asyncio
import logging
import os
import socket
from typing import Any

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..errors import Refusal

MAX_CONNECTIONS = 128
CONNECTION_S = 10


class TooLarge(Exception):
    pass


async def read_body(request: Request, max_bytes: int) -> bytes:
    if int(request.headers.get("Content-Length", 0)) > max_bytes:
        raise TooLarge
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise TooLarge
    return bytes(body)


def listen(host: str, port: int, keys: str) -> socket.socket:
    """`keys` are those of the config that name them."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refusal(
            f"The webhook cannot listen on port {port} of {host} ({os.strerror(error.errno or 0)}). "
            f"Change {keys} in config.toml."
        ) from None


class Brief(H11Protocol):
    """A connection for one request. uvicorn alone would wait for a slow client for ever.

    When there are too many, the oldest goes: to refuse the newest would let idle ones lock callers out.
    """

    def connection_made(self, transport: Any) -> None:
        self._deadline = self.loop.call_later(CONNECTION_S, transport.abort)
        others = [it for it in self.connections if isinstance(it, Brief) and not it.transport.is_closing()]
        if len(others) >= MAX_CONNECTIONS:
            min(others, key=lambda other: other._deadline.when()).transport.abort()
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)


async def serve(app: ASGIApp, listener: socket.socket, http: type[asyncio.Protocol] = H11Protocol) -> None:
    """Requests are not logged: a path may hold a secret, and anyone could fill the log."""
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    config = uvicorn.Config(
        app, http=http, ws="none", lifespan="off", log_config=None, access_log=False, server_header=False
    )
    server = uvicorn.Server(config)
    try:
        await server.serve([listener])
    finally:
        if server.started:
            await server.shutdown([listener])
