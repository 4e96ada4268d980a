"""For a model without tools, or with a short context. Its callers need not know."""

import json
from typing import Any
from uuid import uuid4

from ..core.llm.neutral import Call, Jpeg, ModelTurn, Text, Thinking, ToolCall, ToolResult, UserTurn
from ..core.llm.tokens import PICTURE_TOKENS, tokens

WORDS = "words"  # the key of an answer that calls no tool
ONE = "To call `{}`, reply with its arguments as one JSON object, and with nothing else. Its form:"
SEVERAL = "Reply with one JSON object, and with nothing else. Its one key is the tool that you call:"
NOTED = ("format", "pattern", "minimum", "maximum", "description")
TURN_TOKENS = 8
MAX_REPEATS = 1000  # llama.cpp compiles no grammar with 2,000


def _is_a_form(call: Call) -> bool:
    return len(call.tools) == 1 and not call.or_words


def schema(call: Call, *, flat: bool = False) -> dict[str, Any]:
    """Of an answer that stands for a call of one of the tools. OpenAI takes no `anyOf` at the top."""
    if _is_a_form(call):
        return dict(call.tools[0].parameters)
    values: dict[str, Any] = {tool.name: dict(tool.parameters) for tool in call.tools}
    shared = {name: its for value in values.values() for name, its in value.pop("$defs", {}).items()}
    values |= {WORDS: {"type": "string"}} if call.or_words else {}
    options = [
        {"type": "object", "properties": {name: value}, "required": [name], "additionalProperties": False}
        for name, value in values.items()
    ]
    top = (
        {"type": "object", "properties": values, "additionalProperties": False}
        if flat
        else {"anyOf": options}
    )
    return top | ({"$defs": shared} if shared else {})


def for_grammar(part: Any) -> Any:
    """A schema without what crashes Ollama, which compiles it to a grammar. The caller checks all of it."""
    if isinstance(part, list):
        return list(map(for_grammar, part))
    if not isinstance(part, dict):
        return part
    kept = {}
    for key, value in part.items():
        match key, value:
            case "pattern", str():
                kept[key] = value.replace(r"\d", "[0-9]")
            case "maxLength" | "maxItems", int() if value > MAX_REPEATS:
                pass
            case _:
                kept[key] = for_grammar(value)
    return kept


def _outline(part: Any, defs: dict[str, Any] | None = None) -> str:
    """The look of an answer. Shown the schema itself, a small model tries to copy that."""
    if not isinstance(part, dict):
        return "any"
    defs = part.get("$defs", {}) if defs is None else defs
    match part:
        case {"$ref": str(ref)}:
            name = ref.rpartition("/")[2]
            text = _outline(defs.get(name), defs | {name: None})  # it may refer to itself
        case {"anyOf": list(kinds)} | {"oneOf": list(kinds)}:
            text = " | ".join(_outline(kind, defs) for kind in kinds)
        case {"enum": list(values)}:
            text = " | ".join(json.dumps(value, ensure_ascii=False) for value in values)
        case {"const": value}:
            text = json.dumps(value, ensure_ascii=False)
        case {"properties": dict(fields)}:
            text = "{" + ", ".join(f'"{name}": {_outline(its, defs)}' for name, its in fields.items()) + "}"
        case {"items": kind}:
            text = f"[{_outline(kind, defs)}, ...]"
        case _:
            text = str(part.get("type", "any"))
    notes = [f"{key}: {part[key]}".removeprefix("description: ") for key in NOTED if key in part]
    return f"{text} ({'; '.join(notes)})" if notes else text


def _manual(call: Call) -> str:
    """A server holds the answer to the schema, but does not show it to the model."""
    if _is_a_form(call):
        return f"{ONE.format(call.tools[0].name)} {_outline(schema(call))}"
    lines = [f"- {it.name}: {it.about} {_outline(it.parameters)}" for it in call.tools]
    words = [f"- {WORDS}: A string. Your answer in words, if you call no tool."] if call.or_words else []
    return "\n".join([SEVERAL, *lines, *words])


def _as_text(call: Call, turn: UserTurn | ModelTurn) -> UserTurn | ModelTurn:
    parts: list[Any] = []
    for part in turn.parts:
        match part:
            case ToolCall(tool=tool, arguments=arguments):
                parts.append(Text(text=arguments if _is_a_form(call) else f'{{"{tool}": {arguments}}}'))
            case ToolResult():
                parts.append(Text(text=f"`{part.tool}` {'failed' if part.failed else 'gave'}: {part.text}"))
            case Text() | Jpeg():
                parts.append(part)
    return turn.model_copy(update={"parts": parts})


def without_tools(call: Call) -> Call:
    instructions = f"{call.instructions}\n\n{_manual(call)}".lstrip()
    turns = [_as_text(call, turn) for turn in call.turns]
    return Call(instructions=instructions, turns=turns, max_tokens=call.max_tokens)


def with_tools(call: Call, turn: ModelTurn) -> ModelTurn:
    """What the model would have answered if it had tools. An answer that does not fit stays text."""
    try:
        found = json.loads(turn.text)
        json.dumps(found, ensure_ascii=False).encode()  # half a surrogate pair
    except (ValueError, RecursionError):
        return turn
    if _is_a_form(call):
        found = {call.tools[0].name: found}
    match list(found.items()) if isinstance(found, dict) else []:
        case [(name, str(words))] if name == WORDS:
            return ModelTurn(parts=[Text(text=words)], by=turn.by)
        case [(name, dict(arguments))]:
            made = ToolCall(
                tool=name, call_id=uuid4().hex, arguments=json.dumps(arguments, ensure_ascii=False)
            )
            return ModelTurn(parts=[made], by=turn.by)
    return turn


def prompt_tokens(call: Call) -> int:
    """An estimate, on the high side for prose and tables."""
    texts = [call.instructions, *(tool.model_dump_json() for tool in call.tools)]
    for part in (part for turn in call.turns for part in turn.parts):
        if isinstance(part, Text | Thinking | ToolResult | ToolCall):
            texts.append(part.arguments if isinstance(part, ToolCall) else part.text)
    framing = TURN_TOKENS * len(texts) + PICTURE_TOKENS * len(call.pictures)
    return framing + sum(map(tokens, texts))
