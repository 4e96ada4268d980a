"""What a card says. The arguments stand last, each line marked, so that none can pose as the card's text."""

from dataclasses import dataclass

from pydantic import JsonValue

from ..core.inert import MESSAGE_UNITS, Span, escaped, units
from ..core.labels import who
from ..core.messages import Act
from ..core.tools import TOOLS

REQUEST_CHARS = 300
REASONS_CHARS = 1200


@dataclass
class Card:
    text: str
    code: list[Span]  # the parts that outsiders may have shaped
    file: str | None  # the arguments, where they do not fit


def _lines(name: str, value: JsonValue) -> list[str]:
    if isinstance(value, dict):
        return [line for key, part in value.items() for line in _lines(key, part)]
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return ["\n│ ".join(escaped(f"{name}: {text}").split("\n"))] if text else []


def _short(text: str, chars: int) -> str:
    text = escaped(text)
    return text if len(text) <= chars else text[:chars] + "…"


def card(act: Act, reasons: str) -> Card:
    tool = TOOLS[act.call.tool].model_validate(act.call.args)
    audience = tool.audience()
    to = f" to {'everyone' if audience is None else who(audience)}" if tool.destination else ""
    arguments = "\n".join(line for name, value in act.call.args.items() for line in _lines(name, value))
    sections = [
        ("Allow ", _short(tool.name + to, REQUEST_CHARS)),
        ("?\n\nWhy I ask\n", _short(reasons, REASONS_CHARS)),
        ("\n\nYour request\n", _short(" ".join(act.request.split()), REQUEST_CHARS) or "(no words)"),
        ("\n\nThe exact call\n", arguments or "(no arguments)"),
    ]
    fits = sum(units(heading + body) for heading, body in sections) <= MESSAGE_UNITS
    if not fits:
        sections[-1] = (sections[-1][0], "Too long to show here: it is in the file above, whole.")
    text, code = "", []
    for heading, body in sections:
        code.append((units(text + heading), units(body)))
        text += heading + body
    return Card(text, code, None if fits else arguments)
