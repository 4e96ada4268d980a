"""A rule that the clock does not start. It is kept among the reminders, as one that is never due."""

import time
from typing import Any

from pydantic import JsonValue, TypeAdapter

from ...core import tools
from ...core.errors import Refusal
from ...core.labels import LABEL
from ...core.language import tr
from ...core.messages import NOTHING, Answer, Call
from ...core.rules import Trigger
from ...core.tools.names import starts
from .collection import RecordContext, StoredRecord

NEVER = "9000-01-01T00:00:00+00:00"
MAX_RULES = 50
TRIGGER: TypeAdapter[Trigger] = TypeAdapter(Trigger)


def trigger(entry: StoredRecord) -> Trigger | None:
    return TRIGGER.validate_python(entry.data["trigger"]) if "trigger" in entry.data else None


def described(entry: StoredRecord) -> str:
    """What starts it. Empty for the clock."""
    found = trigger(entry)
    return starts(found) if found else ""


def is_on(entry: StoredRecord) -> bool:
    return not (entry.data.get("paused") or entry.data.get("spent"))


def plan_of(context: RecordContext, call: Call, tool: tools.SavedPlan) -> dict[str, JsonValue]:
    """What the entry of any routine holds.

    Its plan runs under the label that it was written under: keeping it makes its literals no secret. Whom
    it may write to is the gate's matter, and a filter only decides whether it runs.
    """
    own = [name for name in call.args if name not in ("may_send_to", "per_day", *tool.filters)]
    data: dict[str, Any] = {
        "text": tool.name,
        "code": tool.code,
        "request": context.run.turn.words,
        "topic": context.run.topic,
        "base": LABEL.dump_python(call.label(*own), mode="json"),
        "terms": tool.has_terms(),
    }
    if found := tool.trigger():
        given = dict(tool)
        data |= {"trigger": found.model_dump(), "once": given["once"], "digest": given["digest"], "cron": ""}
        data |= {"since": time.time(), "filter": LABEL.dump_python(call.label(*tool.filters), mode="json")}
    return data


def add(context: RecordContext, call: Call, tool: tools.SavedPlan) -> Answer:
    collection, data = context.collection("reminder"), plan_of(context, call, tool)
    others = collection.under(NEVER)
    if len(others) >= MAX_RULES:
        raise Refusal(tr("You have {most} rules. Remove some with /rules first.", most=MAX_RULES))
    if any(
        (other.data["trigger"], other.data["code"]) == (data["trigger"], data["code"]) for other in others
    ):
        context.notify(
            tr("You already had a rule just like this one. Both will run: /rules removes one."), context.label
        )
    if not context.label.trusted:
        collection.mark_for_good()
    collection.save(StoredRecord(tool.identity(context.run.id), NEVER, data, collection.kept(context.label)))
    return NOTHING
