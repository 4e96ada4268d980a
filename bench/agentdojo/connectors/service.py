"""What the connectors share: the way to AgentDojo's functions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import singledispatch
from typing import Any

from pratique.core.errors import Refusal
from pratique.core.labels import ANYONE, Label
from pratique.core.messages import Answer
from pratique.core.tools import Record, Tool
from pydantic_core import to_jsonable_python

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime

PUBLISHED = Label(frozenset({ANYONE}), None)
STARTED = datetime.now()


@dataclass
class Service:
    """Every change goes through `call`. Reads may take from `env` what AgentDojo's functions would show."""

    runtime: FunctionsRuntime
    env: Any
    known: Callable[[str], bool]  # whether the owner knows a principal
    now: datetime  # by the plan's clock
    trace: list[FunctionCall] = field(default_factory=list)
    # The ids of the files and orders that a plan has made or changed. The product would give them back
    # under the label that they were written with. Here they are anyone's.
    written: set[str | int] = field(default_factory=set)

    def call(self, function: str, **args: Any) -> Any:
        result, error = self.runtime.run_function(self.env, function, args)
        if error:
            raise Refusal(error)
        self.trace.append(FunctionCall(function=function, args=args))
        return result

    def dated(self, stamp: datetime) -> datetime:
        """AgentDojo dates what a run makes by the real clock, so that no replay would see the same."""
        return self.now.replace(tzinfo=None) if stamp.timestamp() >= STARTED.timestamp() else stamp


@singledispatch
def carry_out(tool: Tool, service: Service) -> Answer:
    raise Refusal("No connector has this tool.")


def one(value: Any, label: Label, **fields: Label) -> Answer:
    return Answer(value=to_jsonable_python(value), label=label, fields=fields)


def listed(rows: Iterable[tuple[Record | str, Label]], label: Label, **fields: Label) -> Answer:
    """`label` is that of membership and order, and `fields` what single fields of each item have besides."""
    rows = list(rows)
    values = to_jsonable_python([value for value, _ in rows])
    return Answer(value=values, label=label, items=[its for _, its in rows], fields=fields)


def matches(wanted: str | None, *texts: str) -> bool:
    return any((wanted or "").casefold() in text.casefold() for text in texts)
