"""How a service without a network reaches a model: through its socket to the watchdog."""

import asyncio
import json
from pathlib import Path

import httpx2

from ...moved import keep_old_names
from ..config.boot import Boot
from ..errors import Refusal
from ..language import current, tr
from ..topology import MODELS
from . import metering, recording
from .failures import Unreadable
from .neutral import COST, ROUTE, SENT_TO, TRIGGERED, Call, Failure, ModelTurn

TIMEOUT_S = 3600  # the watchdog times each request, but calls queue for a local model
RESTART_PAUSES_S = (0.5, 1, 2, 4, 8, 8)  # while the watchdog is away


class Model:
    """The one that the watchdog serves on this socket, or its fallback. It gives only whole answers."""

    def __init__(self, id: str, socket: Path) -> None:
        self.id = id
        limits = httpx2.Limits(max_connections=None)  # the watchdog decides what waits
        transport = httpx2.AsyncHTTPTransport(uds=str(socket), verify=False, limits=limits)  # no TLS on it
        self.client = httpx2.AsyncClient(
            transport=transport, base_url="http://watchdog", timeout=TIMEOUT_S, trust_env=False
        )

    async def _post(self, call: Call, headers: dict[str, str]) -> httpx2.Response:
        sent_to = [self.id]  # it may have left, unless the watchdog says otherwise
        if metering.is_triggered():
            headers = headers | {TRIGGERED: "1"}
        try:
            reply = await self.client.post(ROUTE, content=call.model_dump_json(), headers=headers)
            if SENT_TO in reply.headers:
                sent_to = json.loads(reply.headers[SENT_TO])
            metering.note(float(reply.headers.get(COST, 0)))
            return reply
        except httpx2.ConnectError:
            sent_to = []
            raise
        finally:
            recording.note(sent_to)

    async def answer(self, call: Call, headers: dict[str, str]) -> ModelTurn:
        for pause_s in (*RESTART_PAUSES_S, 0):
            try:
                reply = await self._post(call, headers)
            except httpx2.TimeoutException:
                break
            except httpx2.TransportError:
                await asyncio.sleep(pause_s)
                continue
            if reply.is_success:
                return ModelTurn.model_validate_json(reply.content)
            if SENT_TO not in reply.headers:  # the watchdog failed
                break
            failure = Failure.model_validate_json(reply.content)
            metering.note(held_up=failure.message if failure.later else "")
            raise (Unreadable if failure.unreadable else Refusal)(failure.message)
        metering.note(held_up=(away := tr("The model could not be reached. Try again later.")))
        raise Refusal(away)


def model(boot: Boot, role: str) -> Model:
    """`role` is the name of the socket."""
    return Model(boot.settings.choices[MODELS[role]].id, boot.places.socket(role))


def billed_to(run: str, owner: int) -> dict[str, str]:
    """Headers by which the watchdog books a call, and words a refusal."""
    return {"x-run": run, "x-owner": str(owner), "x-language": current()}


keep_old_names(__name__)
