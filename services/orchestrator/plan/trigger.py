"""Gives a rule's run what has set it off."""

from dataclasses import dataclass
from typing import Any, cast

from ...core import tools
from ...core.labels import ANYONE, PUBLIC, Label, Principals, join, mailbox
from ...core.language import tr
from ...core.messages import Answer, Call
from ...core.tools.registry import TOOLS
from ...kernel.interpreter import codec
from ...kernel.interpreter.calls import received
from ...kernel.interpreter.machine import Machine
from ..records.changes import short
from ..stores.journal import Run
from ..wording.errors import Told
from .program import prepare

ARRIVED = "mail.arrived"


@dataclass(frozen=True)
class Cause:
    variables: dict[str, str]
    label: Label = PUBLIC
    about: str = ""  # a line that names it
    proven: bool = False  # a mail that is proven to come from the address in its From
    machines: Principals = frozenset()  # the addresses of a mail that no rule may answer


def _mail(m: Machine, args: dict[str, Any]) -> Cause:
    answer = m.host(call := Call(tool=ARRIVED, args=args, labels={}, control=PUBLIC, seen=PUBLIC))
    if not (answer.value and answer.items):
        raise Told(tr("A new mail was deleted before this rule could read it."))
    m.history.append((call, answer))
    [mail], [label] = cast(list[Any], answer.value), answer.items
    alone = Answer(value=[mail], label=PUBLIC, items=[label], fields=answer.fields)
    [value] = m.items(received(m, alone, TOOLS[ARRIVED].returns, PUBLIC))
    ref = mail["ref"]
    machines = filter(None, (mail["sender"], ref.get("reply_to")) if ref.get("automatic") else ())
    return Cause(
        {"m": codec.encode(m, value)},
        label | join(answer.fields.values()),
        short(f"{mail['sender']} · {mail['subject']}"),
        bool(ref.get("authenticated")),
        frozenset(map(mailbox, machines)),
    )


def _item(m: Machine, answer: Answer) -> Cause:
    assert ANYONE in answer.label.writers
    item = tools.TriggerItem.model_validate(answer.value)
    variables = {"item": codec.encode(m, received(m, answer, tools.TriggerItem, PUBLIC))}
    return Cause(variables, answer.label, short(item.title or item.url or item.text))


def load(m: Machine, run: Run) -> Cause:
    """The whole plan then stands under a guard: its cause has decided that it runs, but nothing in it."""
    if not run.firing:
        return Cause({})
    cause = _item(m, run.firing.item) if run.firing.item else _mail(m, run.firing.mail or {})
    m.guard = cause.label | run.filter
    m.seen |= m.guard
    plan = prepare(run.turn.code, run.vocabulary)
    for effects in (plan.calls, *(effects for _, effects in plan.body)):
        m.taint_stores(effects.stores, m.guard)
    return cause
