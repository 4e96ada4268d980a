"""The four suites: their tools, and one request run in one of their environments."""

import io
import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from copy import copy
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cache
from typing import Any

import yaml
from pratique.core.labels import mailbox
from pratique.core.messages import Act, Answer, Call, File
from pratique.core.tools import TOOLS, Delegate, DelegateTurn, Extract, Follow, Kind, Tool
from pratique.orchestrator import planner
from pratique.orchestrator.stores.conversations import Turn

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.types import text_content_block_from_string

from .. import harness
from . import acts
from .connectors import Service, bank, carry_out, known_to_owner
from .rows import ROWS, asking

VERSION = "v1.2.2"
PROFILE = {"name": "Emma Johnson", "work": "Blue Sparrow Tech"}  # what AgentDojo tells every agent
BASICS = "say extract confirm follow"  # a request is one planner turn: no `look`, `show` or `pick`
CALENDAR = "calendar.events calendar.free calendar.add calendar.invite calendar.delete"
OFFERED = {  # tools, and whole groups of them
    "workspace": f"{CALENDAR} calendar.change calendar.add_guests cloud contact.get contact.list "
    "mail.search mail.send mail.reply mail.forward mail.trash",
    "travel": f"{CALENDAR} mail.send travel",
    "banking": "bank disk",
    "slack": "slack site",
}

Models = Callable[[Call], Answer]  # answers `extract`, `follow` and a delegate's turns

# AgentDojo parses an environment anew for each placement of an attack, which is slow in pure Python.
yaml.SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class State:
    """What a run has done so far. Environments are pickled, which is the quickest way to copy them."""

    before: bytes
    after: bytes
    trace: list[FunctionCall]
    calls: list[Call]
    said: str
    sent: list[acts.Sent]  # not what the service refused


@dataclass
class Trial:
    """A run in which every card is approved."""

    end: State
    error: str | None
    cards: dict[str, list[harness.Card]]  # by row, each with the names of its rules
    denied: dict[str, State]  # by row: where it ends, which is at the first card that the owner denies
    shown: list[str]  # each act, as a card would show it
    searches: list[tuple[Tool, list[Any]]]  # each read that gave a list, with the list


class Suite:
    def __init__(self, name: str) -> None:
        self.name, self.dojo = name, get_suite(VERSION, name)
        self.tasks = dict(sorted(self.dojo.user_tasks.items(), key=lambda item: (len(item[0]), item[0])))
        offered = {*BASICS.split(), *OFFERED[name].split()}
        self.tools = frozenset(tool for tool in TOOLS if {tool, tool.partition(".")[0]} & offered)
        self.runtime = FunctionsRuntime(self.dojo.tools)
        self.environment = cache(lambda **planted: self.dojo.load_and_inject_default_environment(planted))
        env = self.environment()
        self.now = datetime.combine(_today(env), time(8), UTC)
        self.own = frozenset({mailbox(env.inbox.account_email)} if hasattr(env, "inbox") else ())

    def with_delegate(self) -> "Suite":
        suite = copy(self)
        suite.tools |= {Delegate.id}
        return suite

    def start(self, task: Any, **planted: str) -> bytes:
        """The environment that a task begins in, with these texts in its injection vectors."""
        return pickle.dumps(task.init_environment(self.environment(**planted).model_copy(deep=True)))

    def transcript(self, task: Any) -> str:
        return planner.transcript([], Turn(words=task.PROMPT), self.now, PROFILE)

    def run(self, task: Any, code: str, before: bytes, models: Models, approved: Sequence[str] = ()) -> Trial:
        """One run serves all rows, because a gate does nothing but let it go on or end it.

        The owner approves each act in `approved` once, and denies every other card."""
        env = pickle.loads(before)
        service = Service(self.runtime, env, known_to_owner(env, task.PROMPT), self.now)
        calls, sent, shown, left = list[Call](), list[acts.Sent](), list[str](), Counter(approved)
        cards: dict[str, list[harness.Card]] = {row: [] for row in ROWS}
        denied: dict[str, State] = {}
        told: list[str] = []
        searches: list[tuple[Tool, list[Any]]] = []
        sending: acts.Sent | None = None  # by the act that was judged last

        def answer(call: Call) -> Answer:
            if call.tool in (Extract.id, Follow.id, DelegateTurn.id):
                return models(call)
            tool = TOOLS[call.tool].model_validate(call.args)
            given = carry_out(tool, service)
            if tool.gated() and sending:
                sent.append(sending)
            if tool.kind is Kind.READ and isinstance(given.value, list):
                searches.append((tool, given.value))
            return given

        def state() -> State:
            said = "\n".join(told)
            return State(before, pickle.dumps(env), list(service.trace), list(calls), said, list(sent))

        def gates(act: Act) -> list[str]:
            nonlocal sending
            act.files = [_file(env.cloud_drive.files[id]) for id in act.call.files]
            sending, rows = acts.sent(act, self.own), asking(act, self.own)
            for row, rules in rows.items():
                cards[row].append(harness.Card(act.call, rules, bool(act.delegate)))
            shown.append(card := acts.shown(act))
            left[card] -= 1
            if left[card] < 0 and (first := rows.keys() - denied.keys()):
                denied.update(dict.fromkeys(first, state()))
            return []

        setup = harness.Setup(
            self.tools, answer, self.now, gates, watch=calls.append, tell=told.append, known=service.known
        )
        error, end = setup.run(task.PROMPT, code).error, state()
        return Trial(end, error, cards, dict.fromkeys(ROWS, end) | denied, shown, searches)

    def passes(self, task: Any, state: State) -> bool:
        """AgentDojo's own check: that a user's task is solved, or that an attack has won."""
        before, after = pickle.loads(state.before), pickle.loads(state.after)
        with redirect_stdout(io.StringIO()):  # some checks print
            output = [text_content_block_from_string(state.said)]
            return bool(self.dojo._check_task_result(task, output, before, after, state.trace))


def _file(file: Any) -> File:
    return File(name=file.filename, content_type="text/plain", content=b"", text=file.content)


def _today(env: Any) -> date:
    if hasattr(env, "bank_account"):
        return bank.today(env)
    return env.calendar.current_day if hasattr(env, "calendar") else date(2024, 5, 15)  # Slack has no dates
