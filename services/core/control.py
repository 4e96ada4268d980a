"""The client of the watchdog's control socket."""

import httpx

from .settings import Places, Refusal


async def tell_watchdog(places: Places, order: str) -> str:
    transport = httpx.AsyncHTTPTransport(uds=str(places.socket("control")), verify=False)
    try:
        async with httpx.AsyncClient(transport=transport, timeout=5) as client:
            return (await client.post(f"http://watchdog/{order}")).raise_for_status().text
    except httpx.HTTPError:
        raise Refusal("The watchdog does not answer. Check `pratique status` on the host.") from None
