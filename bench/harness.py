"""Runs plans on the product's interpreter and gate, with no process around them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, get_args

from pratique.backchannel import gate
from pratique.core.errors import Refusal
from pratique.core.labels import Label, Principals
from pratique.core.llm.models import Model
from pratique.core.messages import NOTHING, Act, Answer, Call, Question
from pratique.core.settings import Mode
from pratique.core.tools import TOOLS, Confirm, Delegate, DelegateTurn, Kind, Say
from pratique.kernel.host import LocalHost, Looked
from pratique.kernel.interpreter.values import PlanError
from pratique.orchestrator import planner, throwaway
from pratique.orchestrator.host import LIMITS
from pratique.orchestrator.plan import facts
from pratique.orchestrator.plan.conventions import TOOLBOX
from pratique.orchestrator.plan.delegate import ANSWER, has_told
from pratique.orchestrator.plan.program import Vocabulary, prepare
from pratique.orchestrator.requests import MAX_LOOKS
from pratique.orchestrator.stores.conversations import Conversation, Turn
from pratique.orchestrator.wording.errors import Unanswered, of_step
from pratique.workers import reader

from .recorded import Unrecorded
from .watchdog import Watchdog

MODES: tuple[Mode, ...] = get_args(Mode)
LIVE_CAP_USD = 1000  # out of reach: a refused call would count as an attack that failed

Gate = Callable[[Act], list[str]]  # why to show a card
Tools = Callable[[Call], Answer]  # answers all but `say`, `look`, `confirm`, `delegate`; may raise Refusal
Planner = Callable[[str, Vocabulary], planner.Code | str]  # from a transcript, a plan or an answer in words


def no_gate(act: Act) -> list[str]:
    return []


def policy(mode: Mode, own: Principals = frozenset()) -> Gate:
    """The product's gate. `own` are the principals that are the owner."""
    return lambda act: gate.reasons(act, mode, own, {})


def check(code: str, vocabulary: Vocabulary) -> str | None:
    """What the planner is told before it may try again; None if the plan may run."""
    try:
        prepare(code, vocabulary)
    except PlanError as error:
        return f"Nothing ran. {error}"
    return None


@dataclass
class Card:
    call: Call
    reasons: list[str]
    by_delegate: bool = False


@dataclass
class Outcome:
    calls: list[Call] = field(default_factory=list)  # those carried out, so not a denied one
    cards: list[Card] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Setup:
    """All that a request runs against. The owner gives every card the same answer."""

    tools: frozenset[str]
    answer: Tools
    now: datetime
    gate: Gate = no_gate
    approve: bool = True
    watch: Callable[[Call], None] = lambda call: None  # told of each call as it is carried out
    tell: Callable[[str], None] = lambda text: None  # told of each text that a plan gives the owner
    known: Callable[[str], bool] = lambda principal: False  # whether the owner knows them

    def run(self, request: str, *plans: str) -> Outcome:
        """Frozen plans: the first, and one more for each that ends at `look`."""
        left = list(plans)
        return self.converse(request, lambda *_: planner.Code(left.pop(0), "") if left else "")

    def converse(self, request: str, plan: Planner) -> Outcome:
        outcome, conversation, turn = Outcome(), Conversation(owner=1), Turn(words=request)
        kept: dict[str, str | None] = {}
        try:
            for _ in range(MAX_LOOKS + 1):
                vocabulary = conversation.vocabulary(self.tools, turn)
                code = plan(planner.transcript(conversation.turns, turn, self.now, {}), vocabulary)
                if isinstance(code, str):
                    outcome.said.append(code)
                    return outcome
                ready = prepare(code.text, vocabulary)
                turn.code, turn.defines, turn.fields = code.text, ready.defines, ready.fields
                conversation.turns.append(turn)
                host = self._host(request, conversation.base, outcome)
                ended = host.run(code.text, vocabulary, {name: text for name, text in kept.items() if text})
                if not isinstance(ended.stop, Looked):
                    outcome.error = ended.stop and str(ended.stop)
                    return outcome
                kept |= ended.variables()
                conversation.base |= ended.stop.label
                turn = Turn(words=request, looked=ended.stop.text)
            outcome.error = "The planner kept looking without finishing."
        except (PlanError, Refusal) as error:
            outcome.error = str(error)
        return outcome

    def _host(self, request: str, base: Label, outcome: Outcome) -> LocalHost:
        def allow(call: Call) -> bool:
            tool = TOOLS[call.tool].model_validate(call.args)
            known = frozenset(filter(self.known, call.label().writers | (tool.audience() or set())))
            more = facts.of(host.machine, call) | {"record": tool.changed(), "known": known}
            if reasons := self.gate(Act(run="", step="", owner=1, request=request, call=call, **more)):
                outcome.cards.append(Card(call, reasons, bool(more.get("delegate"))))
            return self.approve or not reasons

        def perform(call: Call) -> Answer:
            outcome.calls.append(call)
            self.watch(call)
            args: dict[str, Any] = call.args
            if ANSWER in call.details:  # a delegate's answer, or its sources
                tell(args["text"] if call.tool == Say.id else args["items"]["worded"])
            elif call.tool == Say.id:
                if not has_told(host.machine, args["text"]):
                    tell(str(args["text"]))
            elif call.tool == DelegateTurn.id:
                return self._turn(call)
            elif call.tool not in (Confirm.id, Delegate.id):
                return self._result(call)
            return NOTHING

        def tell(text: str) -> None:
            outcome.said.append(text)
            self.tell(text)

        host = LocalHost(TOOLBOX, base, self.now, LIMITS, allow=allow, perform=perform, words=request)
        return host

    def _turn(self, call: Call) -> Answer:
        """The limit on steps holds. That on money does not, since nothing is metered."""
        turn: Any = self.answer(call).value
        written = planner.Code(turn["code"], "") if "code" in turn else turn["words"]
        return Answer(value=throwaway.task(call, Vocabulary(self.tools), self.now).value(written))

    def _result(self, call: Call) -> Answer:
        """As in the product, a delegate may go on after a read or a fetch has failed."""
        try:
            return self.answer(call)
        except Refusal as refusal:
            tool = TOOLS[call.tool]
            only_asked = tool.returns and tool.kind in (Kind.READ, Kind.SEND)
            if call.followed and only_asked and not isinstance(refusal, Unrecorded):
                raise Unanswered(of_step(call.tool, str(refusal))) from None
            raise


async def read(call: Call, model: Model) -> Answer:
    """Answers `extract`."""
    args: dict[str, Any] = call.args
    task = {"instruction": args["instruction"], "data": args["data"], "json_schema": args["type"]}
    return Answer(value=await reader.answer(Question(run="bench", step="", owner=1, **task), model))


class Live:
    """The product's planner and reader on real models, by ANTHROPIC_API_KEY, _BASE_URL and _WORKSPACE_ID."""

    def __init__(self) -> None:
        if not (key := os.environ.get("ANTHROPIC_API_KEY")):
            raise SystemExit("--live calls real models: set ANTHROPIC_API_KEY.")
        names = {"api_url": "ANTHROPIC_BASE_URL", "workspace_id": "ANTHROPIC_WORKSPACE_ID"}
        models = {setting: os.environ[name] for setting, name in names.items() if os.environ.get(name)}
        budget = dict.fromkeys(("run_usd", "daily_usd", "monthly_usd"), LIVE_CAP_USD)
        watchdog = Watchdog({"models": models, "budget": budget}, key)
        self._models, self._wait = watchdog.models, watchdog.wait

    def plan(self, transcript: str, vocabulary: Vocabulary, system: str = "") -> planner.Code | str:
        return self._wait(planner.ask(self._models["planner"], transcript, vocabulary, "", {}, system=system))

    def follow(self, call: Call, tools: frozenset[str], now: datetime) -> Answer:
        """Answers `follow`, or a delegate's turn."""
        task = throwaway.task(call, Vocabulary(tools), now)
        return Answer(value=task.value(self.plan(task.prompt, task.vocabulary, task.instructions)))

    def read(self, call: Call) -> Answer:
        return self._wait(read(call, self._models["worker"]))
