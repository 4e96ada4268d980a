"""Answers a plan's tool calls from the journal, and starts those that are new."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from ..core import tools
from ..core.labels import PUBLIC, Label, who
from ..core.messages import NOTHING, Act, Answer, Call, Message, Question, Read, Reply
from ..core.settings import Refusal
from .conversations import CHOICES, Conversations
from .journal import Journal, Run, Step
from .plan.limits import MAX_MODEL_CALLS, MAX_TOOL_CALLS, LimitError
from .plan.machine import Waiting
from .plan.values import PlanError
from .records import Records

MAX_SAYS = 30
MAX_EXTRACTS_IN_FLIGHT = 24  # so that `/stop` stops the spending, and other runs get a turn
LIMITS = (
    (MAX_TOOL_CALLS, "tool calls", tools.TOOLS),
    (MAX_MODEL_CALLS, "model calls", ("extract", "follow")),
    (3, "calls of `follow`", ("follow",)),
    (MAX_SAYS, "messages", ("say", "show")),
)


@dataclass
class Parts:
    journal: Journal
    conversations: Conversations
    records: Records
    send: Callable[[str, Message, int | None], None]
    follow: Callable[[Run, str, str], None]  # has a plan written for a step, from a text

    def tell(self, owner: int, text: str, label: Label = PUBLIC) -> None:
        self.send("chat", Reply(owner=owner, text=text.encode(errors="replace").decode(), label=label), owner)


class Looked(Exception):
    def __init__(self, text: str, label: Label) -> None:
        self.text, self.label = text, label


class Replay:
    def __init__(self, parts: Parts, run: Run) -> None:
        self._parts, self._run = parts, run
        self._steps = {step.key: step for step in parts.journal.steps(run)}
        self._position = 0
        self.said: list[tuple[str, Label]] = []

    def __call__(self, call: Call) -> Answer:
        args: dict[str, Any] = call.args
        if call.tool == tools.Look.id:
            raise Looked(args["value"], call.label())
        if call.tool == tools.Say.id:
            self.said.append((args["text"], call.label()))
        # Labels inside a shown list are sets, whose order differs between processes.
        content = args["items"]["text"] if call.tool == tools.Show.id else args
        digest = sha256(json.dumps([call.tool, content], sort_keys=True).encode()).hexdigest()
        if call.tool == tools.Extract.id:
            key = digest  # not its position, so that it can be started ahead of its turn
        else:
            key = str(self._position)
            self._position += 1
        if not (step := self._steps.get(key)):
            step = self._steps[key] = self._start(Step(key=key, tool=call.tool, digest=digest), call)
            self._parts.journal.record(self._run, step)
        if step.digest != digest:
            raise PlanError("The plan went differently when it resumed, perhaps after an upgrade. Ask again.")
        if step.expects:
            raise Waiting
        if step.answer is None:
            raise PlanError(step.error)
        return step.answer

    def _start(self, step: Step, call: Call) -> Step:
        for most, what, names in LIMITS:
            if call.tool in names and sum(other.tool in names for other in self._steps.values()) >= most:
                raise LimitError(f"The plan needs more than {most} {what}. Ask for less at once.")
        flying = sum(other.expects == "workers" for other in self._steps.values())
        if call.tool == tools.Extract.id and flying >= MAX_EXTRACTS_IN_FLIGHT:
            raise Waiting
        tool = tools.TOOLS[call.tool]
        step.act = call if tool.gated() or tool.kind is not tools.Kind.READ else None
        audience = tool.model_validate(call.args).audience() if tool.destination else None
        step.title = f"{call.tool} to {who(audience)}" if audience else call.tool
        try:
            self._dispatch(step, call)
        except Refusal as refusal:
            step.expects, step.error = None, str(refusal)
        return step

    def _dispatch(self, step: Step, call: Call) -> None:
        parts, run, tool = self._parts, self._run, tools.TOOLS[call.tool]
        args: dict[str, Any] = call.args
        if tool.gated():
            step.expects = "connectors" if tool.service == "connectors" else "backchannel"
            record = parts.records.writers(run.owner, call)
            act = Act(
                run=run.id,
                step=step.key,
                owner=run.owner,
                request=run.turn.words,
                reason=run.reason,
                call=call,
                record=record,
            )
            parts.send("backchannel", act, run.owner)
        elif tool.service == "connectors":
            step.expects = "connectors"
            parts.send("connectors", Read(run=run.id, step=step.key, tool=call.tool, args=args), None)
        elif tool is tools.Extract:
            step.expects = "workers"
            task = {"instruction": args["instruction"], "data": args["data"], "json_schema": args["type"]}
            parts.send("workers", Question(run=run.id, step=step.key, owner=run.owner, **task), None)
        elif tool is tools.Follow:
            step.expects, step.act = "planner", call
            parts.follow(run, step.key, args["text"])
        elif tool is tools.Say:
            parts.tell(run.owner, args["text"], call.label())
            step.answer = NOTHING
        elif tool is tools.Show:
            parts.tell(run.owner, args["items"]["text"], call.label())
            parts.conversations.keep(run.conversation, run.n, {CHOICES: json.dumps(args["items"]["choices"])})
            step.answer = NOTHING
        elif tool is tools.Pick:
            choices = json.loads(run.variables.get(CHOICES, "[]"))
            if not 1 <= args["number"] <= len(choices):
                raise Refusal("The last list that I showed has no item with that number.")
            step.answer = Answer(value=choices[args["number"] - 1], label=PUBLIC)  # its labels are inside
        else:
            step.answer = parts.records.carry_out(run.owner, run.id, call)
