"""The watchdog in front of an Anthropic that answers as a test says."""

import asyncio
import functools
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web
from in_process_watchdog import watchdog
from pratique.core.errors import Refusal
from pratique.core.messages import Question
from pratique.orchestrator import planner
from pratique.orchestrator.plan.program import Vocabulary
from pratique.watchdog import costs
from pratique.workers import reader

SCHEMA = {"type": "object", "properties": {"value": {"type": "string"}}, "required": ["value"]}


def words(text):
    return {"type": "text", "text": text}


def tool_call(name, **arguments):
    return {"type": "tool_use", "id": "one", "name": name, "input": arguments}


def message(*blocks, stop="end_turn"):
    fields = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": stop}
    return web.json_response(fields | {"content": blocks, "usage": {"input_tokens": 8, "output_tokens": 1}})


def error(status, kind, text, **headers):
    body = {"type": "error", "error": {"type": kind, "message": text}}
    return web.json_response(body, status=status, headers={"retry-after": "0.01"} | headers)


async def sound(_http, body):
    if body.get("tools", [{}])[0].get("name") == "answer":
        return message(tool_call("answer", value="read"))
    return message(words("fine"))


async def dropped(http, _body):
    http.transport.abort()
    return web.Response()


async def gateway_timeout(_http, _body):
    return web.Response(status=504, text="<html>Gateway Time-out</html>")


async def only_probes_pass(http, body):
    return await (dropped if "tools" in body else sound)(http, body)


async def only_small_requests_pass(http, body):
    return await (dropped if http.content_length > 1500 else sound)(http, body)


def in_turn(*responses):
    left = list(responses)

    async def answer(_http, _body):
        return left.pop(0)

    return answer


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


@dataclass
class Rig:
    """With the default caps. `answer` plays Anthropic, once `released` is set."""

    folder: Path
    stack: AsyncExitStack = field(default_factory=AsyncExitStack)
    received: list = field(default_factory=list)
    raw: dict = field(default_factory=dict)
    arrivals: int = 0  # at the watchdog

    async def _serve(self, app, site, *where):
        await (runner := web.AppRunner(app, shutdown_timeout=0.1)).setup()
        self.stack.push_async_callback(runner.cleanup)
        await site(runner, *where).start()
        return runner

    async def _anthropic(self, http):
        self.received.append(body := await http.json())
        self.raw[id(body)] = await http.read()
        await self.released.wait()
        return await self.answer(http, body)

    async def start(self, budget=None, **config):
        self.answer, self.released = sound, asyncio.Event()
        self.released.set()
        (app := web.Application()).router.add_post("/v1/messages", self._anthropic)
        self.upstream = await self._serve(app, web.TCPSite, "127.0.0.1", 0)
        config["api_url"] = f"http://127.0.0.1:{self.upstream.addresses[0][1]}"

        @web.middleware
        async def count(http, handler):
            self.arrivals += 1
            return await handler(http)

        config = {"telegram": {"owners": [1]}, "models": config, "budget": budget or {}}
        vars(self).update(vars(await self.stack.enter_async_context(watchdog(self.folder, config, count))))

    async def plan(self):
        """The planner's answer, or what the owner would be told."""
        try:
            return await planner.ask(self.models["planner"], "Hi.", Vocabulary(frozenset({"say"})), "", {})
        except Refusal as refusal:
            return str(refusal)

    async def read(self, run="r"):
        question = Question(run=run, step="s", owner=1, instruction="?", data="d", json_schema=SCHEMA)
        try:
            return (await reader.answer(question, self.models["worker"]))["value"]
        except Refusal as refusal:
            return str(refusal)

    def reads(self, count, run="r"):
        return [asyncio.create_task(self.read(run)) for _ in range(count)]

    @property
    def calls(self):
        """Those that reached Anthropic, but for probes."""
        return [body for body in self.received if "tools" in body]

    @property
    def spent(self):
        return self.ledger.periods()[0][1]

    def worst(self, bodies):
        def one(body):
            [model] = [it for it in self.boot.settings.choices.values() if it.name == body["model"]]
            return costs.worst(
                model, {}, costs.input_bound(model, self.raw[id(body)], []), body["max_tokens"]
            )

        return float(sum(map(one, bodies)))


def in_a_loop(test):
    @functools.wraps(test)
    def run(rig, **more):
        async def main():
            async with rig.stack, asyncio.timeout(60):
                await test(rig, **more)

        asyncio.run(main())

    return run
