"""One model at its provider. It takes a neutral call, and gives a whole answer or the reason why not."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from pydantic_ai import ModelMessage, ModelResponse, ToolDefinition
from pydantic_ai.direct import model_request
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings

from ..core.config.boot import Boot
from ..core.config.models import Choice
from ..core.errors import Refusal
from ..core.language import tr
from ..core.llm import converting
from ..core.llm.failures import Unreadable
from ..core.llm.neutral import Call, ModelTurn, Text, Thinking, UserTurn
from . import failures, providers, small_models, wire
from .breaker import Breaker, Guard, NoAnswer, Outage
from .ledger import Caller, Ledger

RETRIES = 6
LOCAL_CALLS_AT_ONCE = 2  # the others wait here, where their time does not run and a stopped one can leave
TRIGGERED_AT_ONCE = 4  # so a flood uses up little of a provider's rate limit. A local model takes one
TRIGGERED_RETRIES = 1  # a rule tries again by itself, and more slowly
MIN_ANSWER_TOKENS = 256
PROBE = Call(turns=[UserTurn(parts=[Text(text="Hi")])], max_tokens=1)
# An error that the provider sent is an answer too, as the breaker sees it.
Outcome = ModelResponse | Exception


@dataclass
class Asker:
    caller: Caller
    still_wanted: Callable[[], None]  # raises if not
    sent_to: list[str] = field(default_factory=list)
    usd: float = 0


def _parameters(call: Call, schema: dict[str, Any] | None) -> ModelRequestParameters:
    parts = [InstructionPart(call.instructions)] if call.instructions else []
    if schema:
        form = OutputObjectDefinition(small_models.for_grammar(schema), name="answer", strict=False)
        return ModelRequestParameters(instruction_parts=parts, output_mode="native", output_object=form)
    tools = [
        ToolDefinition(
            name=it.name, description=it.about, parameters_json_schema=it.parameters, kind="output"
        )
        for it in call.tools
    ]
    return ModelRequestParameters(
        instruction_parts=parts,
        output_mode="tool" if tools else "text",
        output_tools=tools,
        allow_text_output=call.or_words or not tools,
    )


class Upstream:
    def __init__(
        self, choice: Choice, boot: Boot, ledger: Ledger, session: aiohttp.ClientSession, breaker: Breaker
    ) -> None:
        self.choice, self._settings, self._breaker = choice, boot.settings, breaker
        transport = wire.Wire(choice, boot.settings.prices, ledger, session)
        key = boot.secrets[choice.secret] if choice.secret else "none"
        self._model = providers.connected(choice, boot.settings, key, transport)
        self._turns = asyncio.Semaphore(LOCAL_CALLS_AT_ONCE)
        self._triggered_turns = asyncio.Semaphore(1 if choice.local else TRIGGERED_AT_ONCE)
        self._triggered_breaker = Breaker(choice.title)  # what an outsider sends must not open the owner's

    async def ask(self, call: Call, asker: Asker, retries: int = RETRIES) -> ModelTurn:
        if not asker.caller.triggered:
            return await self._ask(call, asker, retries, self._breaker)
        async with self._triggered_turns:
            return await self._ask(call, asker, min(retries, TRIGGERED_RETRIES), self._triggered_breaker)

    async def _ask(self, call: Call, asker: Asker, retries: int, breaker: Breaker) -> ModelTurn:
        by_schema = bool(call.tools) and not providers.takes_tools(self._model, self.choice)
        sent = small_models.without_tools(call) if by_schema else call
        settings = self._fitted(sent, asker.caller.agent)
        flat = self.choice.hosted_by == "openai"
        parameters = _parameters(sent, small_models.schema(call, flat=flat) if by_schema else None)

        async def send(guard: Guard) -> Outcome:
            return await self._request(sent, settings, parameters, asker, guard)

        async def probe() -> Outcome:
            """Asks for one token. A free request would show that the provider is reached, but no model."""
            return await self._request(
                PROBE, {"max_tokens": 1}, ModelRequestParameters(), asker, lambda: None
            )

        for tries in range(retries + 1):
            try:
                outcome = await (self._at_home(send) if self.choice.local else breaker.call(send, probe))
                if isinstance(outcome, Exception):
                    raise outcome
                answer = outcome
                break
            except Outage as outage:
                if not outage.retry or tries == retries:
                    raise
                await asyncio.sleep(outage.after_s if outage.after_s > 0 else failures.pause_s(tries))
        context = self.choice.provider.context_tokens
        if context and answer.usage.input_tokens + answer.usage.output_tokens >= context:
            raise self._too_long()  # the estimate was low, and the server may have cut the prompt
        failures.require_whole(answer, self.choice)
        try:
            turn = converting.model_turn(answer, self.choice.id)
        except (TypeError, ValueError):  # such as a picture
            raise failures.unusable(self.choice) from None
        return small_models.with_tools(call, turn) if by_schema else turn

    def _fitted(self, call: Call, agent: str) -> ModelSettings:
        """Refuses what the model cannot take. Some servers would drop it in silence."""
        choice = self.choice
        if call.pictures and not choice.provider.pictures:
            raise Unreadable(
                tr(
                    "The model {model} is not set up to see pictures. If it can, set pictures = true under "
                    "[providers.{name}] in config.toml.",
                    model=choice.id,
                    name=choice.provider_name,
                )
            )
        settings = providers.model_settings(self._model, choice, self._settings, agent, call.max_tokens)
        if context := choice.provider.context_tokens:
            if (room := context - small_models.prompt_tokens(call)) < min(MIN_ANSWER_TOKENS, call.max_tokens):
                raise self._too_long()
            settings["max_tokens"] = min(settings["max_tokens"], room)
        return settings

    def _too_long(self) -> Unreadable:
        return Unreadable(
            tr(
                "That is more than the {tokens:,} tokens that {model} can read at once. Ask for less, or "
                "give it a longer context, on its server and as context_tokens in config.toml.",
                tokens=self.choice.provider.context_tokens,
                model=self.choice.id,
            )
        )

    async def _at_home(self, send: Callable[[Guard], Awaitable[Outcome]]) -> Outcome:
        """It needs no breaker, since a lost answer costs nothing."""
        try:
            async with self._turns:
                return await send(lambda: None)
        except NoAnswer as failure:
            if failure.timed_out:
                text = tr(
                    "The local model {model} took too long. Ask for less at once.", model=self.choice.id
                )
            else:
                text = tr(
                    "The local model {model} does not answer. Check that its server runs, at {url}",
                    model=self.choice.id,
                    url=self.choice.provider.url,
                )
            raise Outage(text, retry=False, passes=not failure.timed_out) from None

    def _message(self, turn: UserTurn | ModelTurn) -> ModelMessage:
        if isinstance(turn, UserTurn):
            return converting.request(turn)
        if turn.by == self.choice.id:
            return converting.response(turn, self.choice.name, self._model.system)
        others = ModelTurn(parts=[part for part in turn.parts if not isinstance(part, Thinking)])
        return converting.response(others, "another", "another")

    async def _request(
        self, call: Call, settings: ModelSettings, offer: ModelRequestParameters, asker: Asker, guard: Guard
    ) -> Outcome:
        def may_leave() -> None:
            asker.still_wanted()
            guard()

        exchange = wire.Exchange(asker.caller, may_leave, call.pictures, probe=call is PROBE)
        try:
            with wire.making(exchange):
                return await model_request(
                    self._model,
                    list(map(self._message, call.turns)),
                    model_settings=settings,
                    model_request_parameters=offer,
                )
        except Exception as error:
            if exchange.error:
                raise exchange.error from None
            if not exchange.status:
                raise Refusal(tr("{model} cannot be asked in that form.", model=self.choice.id)) from error
            return failures.explained(error, exchange, self.choice, self._settings.models)
        finally:
            asker.usd += exchange.usd
            if exchange.sent and not exchange.probe and self.choice.id not in asker.sent_to:
                asker.sent_to.append(self.choice.id)
