"""Forwards model calls to Anthropic, with the key added and the cost booked."""

from contextlib import suppress

import aiohttp
from aiohttp import web
from pydantic import BaseModel, ValidationError

from ..core.settings import Boot, Refusal, problems
from ..core.topology import MODELS
from .ledger import Caller, CapReached, Ledger
from .requests import ModelRequest, Tokens

MAX_REQUEST_BYTES = 14_000_000
TIMEOUT_S = 240
SLOW_TOKENS_PER_S = 35  # the SDK reckons with this


class Billed(BaseModel):
    usage: Tokens


def refuse(status: int, reason: str) -> web.Response:
    return web.json_response(
        {"type": "error", "error": {"type": "watchdog", "message": reason}}, status=status
    )


def patience_s(max_tokens: int) -> float:
    """An answer that is given up on is paid for, and asked for again."""
    return max(TIMEOUT_S, max_tokens / SLOW_TOKENS_PER_S)


class Proxy:
    def __init__(self, boot: Boot, ledger: Ledger) -> None:
        self._models, self._ledger, self._prices = boot.settings.models, ledger, boot.settings.prices
        self._session = aiohttp.ClientSession(
            headers={
                "x-api-key": boot.secrets["anthropic_key"],
                "anthropic-version": "2023-06-01",
                "content-type": "application/json",
            },
            connector=aiohttp.TCPConnector(limit=0),  # a queue here would send calls after a pause
        )

    def app(self, caller: str) -> web.Application:
        async def messages(http: web.Request) -> web.Response:
            try:
                request = ModelRequest.model_validate_json(await http.read())
                if request.model != getattr(self._models, MODELS[caller]):
                    raise Refusal(f"The {caller} may only use its configured model.")
                payer = Caller(caller, *(http.headers.get(name, "")[:32] for name in ("x-run", "x-owner")))
                async with self._ledger.booking(
                    payer, request.model, request.worst_cost(self._prices)
                ) as booking:
                    return await self._forward(request, booking)
            except ValidationError as error:
                return refuse(400, f"The watchdog does not forward this request: {problems(error)}")
            except CapReached as refusal:
                return refuse(402, str(refusal))
            except Refusal as refusal:
                return refuse(400, str(refusal))

        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_post("/v1/messages", messages)
        return app

    async def _forward(self, request: ModelRequest, booking: str) -> web.Response:
        url = f"{self._models.api_url}/v1/messages"
        timeout = aiohttp.ClientTimeout(total=patience_s(request.max_tokens), connect=15)
        try:
            async with self._session.post(
                url, data=request.body(), allow_redirects=False, timeout=timeout
            ) as response:
                body = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                self._ledger.release(booking)  # it never left
            return refuse(502, "Anthropic could not be reached, or did not answer in time. Try again later.")
        if response.status == 200:
            with suppress(ValidationError):
                self._ledger.settle(booking, request.model, Billed.model_validate_json(body).usage)
        else:
            self._ledger.release(booking)
        headers = {name: response.headers[name] for name in ("retry-after",) if name in response.headers}
        return web.Response(
            status=response.status, body=body, content_type="application/json", headers=headers
        )
