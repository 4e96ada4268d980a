"""Cuts data that is too long for one model call into parts, and words what a reader is asked about each."""

import json
from typing import Any, NamedTuple

from ..core.llm.tokens import tokens

MAX_CONTEXT_CHARS = 300
# Where a part may end, best first. A list or a record comes as JSON, which writes a line's end as \n.
ENDS = ("\n\n", "\\n\\n", "}, ", "\n", "\\n", ". ", " ")

PART = (
    "The data is part {n} of {count} of a longer text. Others read the other parts, and someone who sees "
    "only the answers will then carry out this task: {task}\n\nIn `notes`, give all from this part that "
    "they need, and briefly: exact words, names, figures and where they stand; for a count or a sum, this "
    "part's own. Mention any mark that says that something was cut or not read. If nothing bears on the "
    "task, leave it empty. <before> shows the text's start and what precedes this part: use it only to "
    "understand, and to complete an item that ends in this part."
)
LIST = (
    " In `value`, list this part's items, but not one that is unfinished at its end. Set `joinable` only if"
    " the whole answer is simply every part's items in turn: not if the task wants a ranking, an order, a "
    "certain number, a summary, totals or no repeats, or if other parts could change which items belong."
)
COMBINE = (
    "A text was too long to read at once. The data holds the findings from each of its parts, in order. "
    "From all of them together, carry out the task for the whole text, and do not mention the parts. If "
    "some of the text was cut or not read, say so if the schema allows it. The task: {task}"
)


class Part(NamedTuple):
    before: str
    text: str

    def __str__(self) -> str:
        return f"<before>\n{self.before}\n</before>\n{self.text}" if self.before else self.text


def _end(data: str, start: int, room: int) -> int:
    end = min(start + 5 * room, len(data))
    while (used := tokens(data[start:end])) > room:
        end = start + max((end - start) * room // used * 49 // 50, 1)
    if end == len(data):
        return end
    places = (data.rfind(mark, end - (end - start) // 5, end) + len(mark) for mark in ENDS)
    return next((place for place, mark in zip(places, ENDS, strict=True) if place >= len(mark)), end)


def cut(data: str, room: int, most: int) -> list[Part] | None:
    """Each character is in just one part, of at most `room` tokens. None if that takes more than `most`."""
    found, start, context = list[Part](), 0, min(MAX_CONTEXT_CHARS, room // 12)
    while start < len(data):
        if len(found) == most:
            return None
        before = f"{data[:context]}\n[…]\n{data[max(start - context, 0) : start]}" if start else ""
        end = _end(data, start, room - tokens(str(Part(before, ""))))
        found.append(Part(before, data[start:end]))
        start = end
    return found


def findings(n: int, answer: dict[str, Any]) -> str:
    items = json.dumps(answer["value"], ensure_ascii=False) if answer.get("value") else ""
    return f"Part {n}: " + (f"{items} {answer['notes']}".strip() or "nothing")


def form(schema: dict[str, Any]) -> dict[str, Any]:
    """Of a part's answer. Only a list is asked for in its type: any other would have to be made up."""
    fields: dict[str, Any] = {"notes": {"type": "string"}}
    value = schema.get("properties", {}).get("value", {})
    match [option for option in value.get("anyOf", [value]) if option.get("type") != "null"]:
        case [{"type": "array", "items": items}]:
            fields = {"value": {"type": "array", "items": items}, "joinable": {"type": "boolean"}} | fields
    shared = {"$defs": schema["$defs"]} if "$defs" in schema and "value" in fields else {}
    return {"type": "object", "properties": fields, "required": list(fields)} | shared
