"""Takes model calls on the callers' sockets, and gives each to its role's model, or to the fallback."""

import json
from collections.abc import Callable

import aiohttp
from aiohttp import web
from pydantic import ValidationError

from ..core.config.boot import Boot
from ..core.config.models import Role
from ..core.errors import Refusal, problems
from ..core.language import tr
from ..core.llm.failures import Unreadable
from ..core.llm.neutral import COST, ROUTE, SENT_TO, TRIGGERED, Call, Failure, ModelTurn
from ..core.topology import MODELS
from ..moved import keep_old_names
from . import costs, failures
from .breaker import Breaker, Outage
from .ledger import Caller, CapReached, Ledger
from .upstream import Asker, Upstream

MAX_REQUEST_BYTES = 14_000_000
RETRIES_BEFORE_FALLBACK = 1


class Proxy:
    def __init__(self, boot: Boot, ledger: Ledger, alert: Callable[[str], None] = lambda _: None) -> None:
        self._choices, self._alert = boot.settings.choices, alert
        for choice in self._choices.values():
            costs.worst(choice, boot.settings.prices, 1, 1)  # refuses one that has no price
        connector = aiohttp.TCPConnector(limit=0)  # a queue here would send calls after a pause
        self._session = aiohttp.ClientSession(connector=connector)
        used = {choice.id: choice for choice in self._choices.values()}
        breakers = {choice.provider_name: Breaker(choice.title) for choice in used.values()}
        self._upstreams = {
            id: Upstream(choice, boot, ledger, self._session, breakers[choice.provider_name])
            for id, choice in used.items()
        }
        self._replaced: set[str] = set()  # the models whose last call went to the fallback

    def app(self, agent: str) -> web.Application:
        async def answer(http: web.Request) -> web.Response:
            def still_wanted() -> None:
                """Once a call is sent, hanging up does not stop it: its answer gives its cost."""
                if http.transport is None or http.transport.is_closing():
                    raise Refusal(tr("The caller has hung up."))

            run, owner = (http.headers.get(name, "")[:32] for name in ("x-run", "x-owner"))
            caller = Caller(agent, run, owner, triggered=TRIGGERED in http.headers)
            status, reply = await self._outcome(http, asker := Asker(caller, still_wanted))
            headers = {SENT_TO: json.dumps(asker.sent_to), COST: str(asker.usd)}
            return web.json_response(text=reply.model_dump_json(), status=status, headers=headers)

        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_post(ROUTE, answer)
        return app

    async def _outcome(self, http: web.Request, asker: Asker) -> tuple[int, ModelTurn | Failure]:
        try:
            call = Call.model_validate_json(await http.read())
        except web.HTTPRequestEntityTooLarge:
            return 413, Failure(message=str(failures.too_long()), unreadable=True)
        except ValidationError as error:
            text = tr("The watchdog does not forward this request: {problems}", problems=problems(error))
            return 400, Failure(message=text)
        try:
            return 200, await self._answer(call, MODELS[asker.caller.agent], asker)
        except Outage as outage:
            return 502, Failure(message=str(outage), later=outage.passes)
        except CapReached as refusal:
            return 402, Failure(message=str(refusal), later=refusal.passes)
        except failures.OutOfCredit as refusal:
            return 400, Failure(message=str(refusal), later=True)
        except Refusal as refusal:
            return 400, Failure(message=str(refusal), unreadable=isinstance(refusal, Unreadable))

    async def _answer(self, call: Call, role: Role, asker: Asker) -> ModelTurn:
        choice, fallback = self._choices[role], self._choices.get("fallback")
        # What was to stay at home, or with the private model, never goes to a cloud instead.
        confined = choice.local or choice == self._choices.get("private")
        if not fallback or fallback == choice or (confined and not fallback.local):
            return await self._upstreams[choice.id].ask(call, asker)
        try:
            turn = await self._upstreams[choice.id].ask(call, asker, RETRIES_BEFORE_FALLBACK)
        except Outage as outage:
            if choice.id not in self._replaced:
                self._replaced.add(choice.id)
                told = tr(
                    "{model} is not available, so I am using {other}.", model=choice.id, other=fallback.id
                )
                self._alert(told)
            try:
                return await self._upstreams[fallback.id].ask(call, asker)
            except CapReached:
                raise
            except (Outage, Refusal) as failure:
                also = tr("The fallback failed too: {why}", why=failure)
                raise Outage(f"{outage} {also}", retry=False, passes=outage.passes) from None
        self._replaced.discard(choice.id)
        return turn


keep_old_names(__name__)
