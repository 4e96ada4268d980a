"""The watchdog's control socket, from the caller's side."""

import httpx
from pydantic import BaseModel, Field

from .settings import Places, Refusal


class Health(BaseModel):
    """What the launcher sees. It leaves this for the watchdog every few seconds."""

    down: list[str] = Field(default_factory=list)
    queues: dict[str, int] = Field(default_factory=dict)

    @classmethod
    def read(cls, places: Places) -> "Health":
        return cls.model_validate_json(places.health.read_bytes()) if places.health.exists() else cls()

    def __str__(self) -> str:
        waiting = ", ".join(f"{edge} {length}" for edge, length in self.queues.items() if length)
        services = f"Not answering: {', '.join(self.down)}" if self.down else "All services answer"
        return f"{services}\nQueues: {waiting or 'empty'}"


class Report(BaseModel):
    text: str = ""
    days: dict[str, float] = Field(default_factory=dict)
    health: Health = Health()


async def tell_watchdog(places: Places, order: str, argument: str = "") -> Report:
    transport = httpx.AsyncHTTPTransport(uds=str(places.socket("control")), verify=False)
    try:
        async with httpx.AsyncClient(transport=transport, timeout=5) as client:
            response = await client.post(f"http://watchdog/{order}", content=argument)
            return Report.model_validate_json(response.raise_for_status().content)
    except httpx.HTTPError:
        raise Refusal("The watchdog does not answer. Check `pratique status` on the host.") from None
