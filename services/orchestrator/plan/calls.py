"""Tool calls: labelled values go out as JSON, and answers come back as labelled values."""

import json
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError, create_model

from ...core import tools
from ...core.labels import PUBLIC, Label, join
from ...core.messages import Answer, Call
from ...core.settings import problems
from . import codec
from .limits import CALL_STEPS, LimitError
from .loops import PENDING
from .machine import STORES, Machine, Waiting
from .values import NONE, PlanError, Record, Value, holds

MAX_DATA_CHARS = 400_000  # for one `extract`
MAX_SAID_CHARS = 40_000
MAX_SHOWN_ITEMS = 100
TEXT_ANSWER = create_model("Answer", value=(str, ...))

adapter = cache(TypeAdapter)


def _text(plain: Any, limit: int) -> str:
    def keyed(value: Any) -> Any:
        value = value.fields if type(value) is Record else value
        if isinstance(value, dict):
            return {str(key): keyed(item) for key, item in value.items()}
        return list(map(keyed, value)) if isinstance(value, list | tuple | set) else value

    nested = isinstance(plain, list | tuple | dict | set | Record)
    text = json.dumps(keyed(plain), ensure_ascii=False, default=str) if nested else str(plain)
    if len(text) > limit:
        raise LimitError(
            f"The plan passed on a text of more than {limit:,} characters. Ask for less at once."
        )
    return text.encode(errors="replace").decode()


def _numbered(m: Machine, source: Value) -> dict[str, Any]:
    """The items keep their own labels, and the variable's, but lose the list's: the owner will choose."""
    items = (
        [item.under(source.label) for item in m.items(source)] if holds(source, list) else m.listed(source)
    )
    if len(items) > MAX_SHOWN_ITEMS:
        raise LimitError(f"A list to choose from may have at most {MAX_SHOWN_ITEMS} items.")
    lines = []
    for number, item in enumerate(items, 1):
        plain = m.plain(item)[0]
        fields = plain.fields if type(plain) is Record else {"": plain}
        wanted = {"Mail": ("sender", "subject"), "Todo": ("text", "due"), "Attachment": ("name",)}
        parts = [fields.get(name) for name in wanted.get(getattr(plain, "name", ""), fields)]
        line = " ".join(" · ".join(str(part) for part in parts if part is not None).split())
        lines.append(f"{number}. {line[:300]}{'…' * (len(line) > 300)}")
    text = _text("\n".join(lines) or "There is nothing to choose from.", MAX_SAID_CHARS)
    return {"text": text, "choices": [codec.encode(m, item.under(m.pc)) for item in items]}


def _argument(m: Machine, tool: type[tools.Tool], name: str, value: Value) -> tuple[Any, Label]:
    kind = tool.model_fields[name].annotation
    if ref := tools.ref_type(kind):
        records = m.listed(value) if kind is not ref and type(value.raw) is not Record else [value]
        if not all(type(r.raw) is Record and r.raw.name == ref.record and r.raw.ref for r in records):
            raise PlanError(f"{tool.id} needs a {ref.record} that a tool gave.")
        refs = [record.raw.ref for record in records]
        return refs[0] if kind is ref else refs, value.shape | join(record.label for record in records)
    plain, label = m.plain(value)
    if tool is tools.Show:
        return _numbered(m, value), label
    if kind is Any:
        return _text(plain, MAX_DATA_CHARS if tool is tools.Extract else MAX_SAID_CHARS), label
    return plain, label


def call_tool(
    m: Machine, tool: type[tools.Tool], given: dict[str, Value], schema: type[BaseModel] | None
) -> Value:
    m.spend(20 * CALL_STEPS)
    args, labels = {}, {}
    for name, value in given.items():
        args[name], labels[name] = _argument(m, tool, name, value)
    whole = join(labels.values()) | m.pc
    if m.ahead and (tool is not tools.Extract or PENDING.writers <= whole.writers):
        raise Waiting
    if tool is tools.Look and not whole.trusted:
        raise PlanError("`look` was refused: an outsider shaped that value, or the decision to look at it.")
    schema = schema or TEXT_ANSWER
    if tool is tools.Extract:
        args["type"], labels["type"] = _json_schema(schema), PUBLIC
    try:
        args = tool.model_validate(args).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise PlanError(f"{tool.id} got a wrong argument: {problems(error)}.") from None
    call = Call(tool=tool.id, args=args, labels=labels, control=m.pc, seen=m.seen, followed=not m.follow)
    answer = m.host(call)
    match tool:
        case tools.Extract:
            try:
                return m.wrap(dict(schema.model_validate(answer.value))["value"], whole)
            except ValidationError:
                raise PlanError("The reader's answer was not of the type asked for.") from None
        case tools.Confirm:
            return Value(args["value"], replace(whole, writers=frozenset()))
        case tools.Pick:
            return codec.decode(m, str(answer.value)).under(whole)
        case tools.Follow if m.follow:
            entry, m.pc = m.pc, whole
            m.taint_stores(STORES[tool.id], whole)
            m.follow(str(answer.value))
            m.pc = entry
            return NONE
    return received(m, answer, tool.returns, whole)


@lru_cache(maxsize=256)
def _json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()


def received(m: Machine, answer: Answer, kind: Any, query: Label) -> Value:
    """`query` is the label of the call that this answers."""
    result = adapter(kind).validate_python(answer.value)
    label = answer.label | join(answer.items or ())
    m.seen |= label
    if answer.items is None:
        return m.wrap(result, label | query)
    items = [m.wrap(item, its) for item, its in zip(result, answer.items, strict=True)]
    # An outsider who shaped the query chose which items come, so each round of a loop tells of the rest.
    return (m.box(items, order=label) if query.trusted else m.box(items, label)).under(query)
