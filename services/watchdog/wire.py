"""The one way out for a provider's SDK. Each request is booked by the bytes that really leave."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import httpx2

from ..core.config.models import ANTHROPIC, Choice, Price
from ..core.llm.neutral import Jpeg
from ..core.llm.prices import Tokens
from . import costs
from .breaker import NoAnswer
from .ledger import Caller, Ledger

CONNECT_S = 15
TIMEOUT_S = 240
LOCAL_TIMEOUT_S = 900
SLOW_TOKENS_PER_S = 35  # Anthropic's SDK reckons with this
PROBE_TIMEOUT_S = 30
PROBE_TOKENS = 200  # one word, and ample room for its framing; with no tools, there is no hidden prompt
PROBE_BYTES = 32_000  # a network path can pass small requests and drop large ones
OF_THE_CONNECTION = ("host", "connection", "content-length", "accept-encoding")  # headers
SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Exchange:
    """One request and its fate. The error is kept here, because each SDK wraps it in its own way."""

    caller: Caller
    guard: Callable[[], None]  # raises if the request must not leave after all
    pictures: list[Jpeg]
    probe: bool = False
    sent: bool = False
    error: Exception | None = None
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)  # empty unless the answer is a JSON object
    used: Tokens | None = None
    usd: float = 0  # what stays booked for it


_exchange: ContextVar[Exchange] = ContextVar("exchange")


@contextmanager
def making(exchange: Exchange) -> Iterator[None]:
    token = _exchange.set(exchange)
    try:
        yield
    finally:
        _exchange.reset(token)


def answer_timeout_s(max_tokens: int) -> float:
    """Generous, because an answer that times out may be billed all the same."""
    return max(TIMEOUT_S, max_tokens / SLOW_TOKENS_PER_S)


def _mended(value: Any) -> Any:
    """JSON can spell half a surrogate pair, which no service could encode or store."""
    return json.loads(SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _fields(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := _mended(json.loads(body.decode(errors="replace"))), dict):
            return fields
    return {}


def _failed_midway(fields: dict[str, Any]) -> bool:
    """OpenRouter sends 200 once a model has started. If that then fails, no one says what it cost."""
    match fields:
        case {"error": {"code": int(code)}} if not fields.get("usage"):
            return code in (408, 429) or code >= 500
    return False


class Wire(httpx2.AsyncBaseTransport):
    def __init__(
        self, choice: Choice, prices: Mapping[str, Price], ledger: Ledger, session: aiohttp.ClientSession
    ) -> None:
        self._choice, self._prices, self._ledger, self._session = choice, prices, ledger, session

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = _exchange.get()  # so nothing leaves that no caller asked for
        try:
            await self._booked(request, exchange)
        except Exception as error:
            exchange.error = error
            raise
        return httpx2.Response(exchange.status, json=exchange.fields)

    async def _booked(self, request: httpx2.Request, exchange: Exchange) -> None:
        choice, body = self._choice, await request.aread()
        tokens_out = costs.output_cap(choice, json.loads(body))
        tokens_in = costs.input_bound(choice, body, exchange.pictures)
        timeout_s = LOCAL_TIMEOUT_S if choice.local else answer_timeout_s(tokens_out)
        if exchange.probe:  # blanks outside a string are no tokens
            body, tokens_in, timeout_s = body.ljust(PROBE_BYTES), PROBE_TOKENS, PROBE_TIMEOUT_S
        worst = costs.worst(choice, self._prices, tokens_in, tokens_out)
        async with self._ledger.booking(exchange.caller, choice.id, worst, exchange.guard) as booking:
            try:
                await self._post(request, body, timeout_s, exchange)
                self._settle(booking, exchange)
            finally:
                if not exchange.sent:
                    self._ledger.release(booking)
                exchange.usd += self._ledger.cost(booking)

    def _settle(self, booking: str, exchange: Exchange) -> None:
        if exchange.status != 200:
            self._ledger.release(booking)
            return
        with suppress(KeyError, ValueError, TypeError, AttributeError):  # then the worst case stands
            exchange.used = costs.used(self._choice, exchange.fields)
            billed = costs.billed(self._choice, exchange.fields)
            self._ledger.settle(booking, self._choice, exchange.used, billed)

    async def _post(self, request: httpx2.Request, body: bytes, timeout_s: float, exchange: Exchange) -> None:
        headers = {name: value for name, value in request.headers.items() if name not in OF_THE_CONNECTION}
        timeout, exchange.sent = aiohttp.ClientTimeout(total=timeout_s, connect=CONNECT_S), True
        try:
            async with self._session.post(
                str(request.url), data=body, headers=headers, allow_redirects=False, timeout=timeout
            ) as response:
                exchange.fields = _fields(await response.read())
                exchange.status = 200 if response.status < 300 else response.status  # as an SDK reads it
                exchange.headers = response.headers
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            exchange.sent = False
            raise NoAnswer(sent=False) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NoAnswer(sent=True, timed_out=isinstance(error, TimeoutError)) from None
        if not self._is_the_providers(exchange.status, exchange.fields):
            raise NoAnswer(sent=True)

    def _is_the_providers(self, status: int, fields: dict[str, Any]) -> bool:
        """A gateway that fails on the way back answers too, but cannot tell whether the call was billed."""
        if status == 200:
            return bool(fields) and not _failed_midway(fields)
        if status < 500:
            return True
        if self._choice.provider.api == ANTHROPIC:
            return fields.get("type") == "error"
        return isinstance(fields.get("error"), dict)
