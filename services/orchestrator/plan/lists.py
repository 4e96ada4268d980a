"""A list that is shown: its lines, and the labels of the item that the owner picks."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from ...core import tools
from ...core.labels import PUBLIC, Label
from ...core.language import dated, english, tr, tr_later
from ...core.messages import Answer, Call
from ...kernel.interpreter import codec
from ...kernel.interpreter.arguments import as_text
from ...kernel.interpreter.limits import LimitError
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.values import PlanError, Record, Value, holds
from ...kernel.tools import Tool
from ..wording import cutting
from .usual import Usual

MAX_SHOWN_ITEMS = 100
MAX_LINE_CHARS = 300
MAX_NOTE_CHARS = 800
NEVER_YEAR = 8999  # a rule is a reminder that is never due
SHOWN = {"Mail": ("sender", "subject"), "Todo": ("text", "due"), "Attachment": ("name",)}
SHOWN |= {"Event": ("start", "title"), "Reminder": ("at", "text", "cron"), "Memory": ("day", "who", "text")}
SHOWN |= {"Expense": ("date", "amount", "currency", "payee", "category", "note")}
SHOWN |= {"Invoice": ("kind", "number", "seller", "date", "currency", "total", "due", "iban")}
SPEAKERS = {"owner": tr_later("You said"), "assistant": tr_later("I said")}
OPENED = {
    "Mail": (("date", "sender", "subject"), "body"),
    "Event": (("start", "title", "location"), "notes"),
    "Attachment": (("name",), "text"),
    "Hit": (("title", "url"), "text"),
    "Issue": (("title", "url"), "body"),
}


def _is_ours(plain: Any, names: Sequence[str]) -> bool:
    """A record that a tool gave, with these fields. A plan's own class may have the same name."""
    if type(plain) is not Record:
        return False
    return (plain.ref is not None or plain.name == "Hit") and plain.fields.keys() >= {*names}


def line(plain: Any, shown: Sequence[str] = ()) -> str:
    """One line, whatever the value holds, so that it cannot add an item to the list."""
    fields = plain.fields if type(plain) is Record else {"": plain}
    names = shown or SHOWN.get(getattr(plain, "name", ""), ())
    kind = plain.name if _is_ours(plain, names) else ""
    if kind == "Memory" and fields["who"] in SPEAKERS:
        fields = fields | {"who": tr(SPEAKERS[fields["who"]])}
    parts = [fields[name] for name in (names if kind and names else fields)]
    if type(plain) is Record and plain.name == "Contact":
        parts = [", ".join(map(str, part)) if type(part) is list else part for part in parts]
    if kind == "Reminder" and fields["at"].year >= NEVER_YEAR:
        parts = parts[1:]
    parts = [dated(part, "%a %Y-%m-%d %H:%M") if type(part) is datetime else part for part in parts]
    return " ".join(" · ".join(str(part) for part in parts if part not in (None, "")).split())


def spelled_out(record: Record) -> Any:
    """One that a tool gave and that has a long text: a line, and then that text. Any other as it is."""
    heading, text = OPENED.get(record.name, ((), ""))
    if not (text and _is_ours(record, [*heading, text])):
        return record
    return f"{line(record, heading)}\n\n{record.fields[text]}".strip()


def _notes(m: Machine, given: Value | None, count: int) -> list[str]:
    notes = m.plain(given)[0] if given else None
    if notes is None or notes == []:
        return [""] * count
    if type(notes) not in (list, tuple) or len(notes) != count:  # or a note would stand beside another item
        raise PlanError(tr("The plan did not give one note for each item of its list. Ask again."))
    return [line(note) for note in notes]


def _text(items: list[Any], notes: list[str]) -> tuple[str, bool]:
    """And whether any of it is cut."""
    lines, cut = [], False
    for number, (text, note) in enumerate(zip(map(line, items), notes, strict=True), 1):
        lines.append(f"{number}. {cutting.cut(text, MAX_LINE_CHARS)}")
        if note:
            lines.append(tools.Show.note_mark + cutting.cut(note, MAX_NOTE_CHARS))
        cut |= len(text) > MAX_LINE_CHARS or len(note) > MAX_NOTE_CHARS
    text = "\n".join(lines) or tr("There is nothing to choose from.")
    return as_text(text, tools.Show.max_argument_chars), cut


def numbered(m: Machine, source: Value, given_notes: Value | None) -> dict[str, Any]:
    """The items keep their own labels, and the variable's, but lose the list's: the owner will choose.
    They never take a note's."""
    items = (
        [item.under(source.label) for item in m.items(source)] if holds(source, list) else m.listed(source)
    )
    if len(items) > MAX_SHOWN_ITEMS:
        raise LimitError(tr("A list to choose from may have at most {most} items.", most=MAX_SHOWN_ITEMS))
    plain, notes = [m.plain(item)[0] for item in items], _notes(m, given_notes, len(items))
    with english():  # a replay compares this one, so it must not depend on a catalogue
        text, cut = _text(plain, notes)
    # A guard could choose between two lists, so its label stays. That of `if mails:` is the list's own.
    control = m.pc if source.shape | m.guard == source.shape else m.control
    choices = [codec.encode(m, item.under(control)) for item in items]
    return {"text": text, "worded": _text(plain, notes)[0], "cut": cut, "choices": choices}


class Show(Usual, of=tools.Show):
    def argument(self, m: Machine, name: str, value: Value, plain: Any, files: list[str]) -> Any:
        return None  # `call` makes one text of both

    def call(self, m: Machine, valid: Tool, labels: dict[str, Label], given: dict[str, Value]) -> Call:
        call = super().call(m, valid, labels, given)
        call.args["items"] = numbered(m, given["items"], given.get("notes"))
        return call


class Pick(Usual, of=tools.Pick):
    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        """The number is the owner's, though they wrote "the second" and the planner has had a look since."""
        chosen = PUBLIC if label == m.looked else label
        return codec.decode(m, str(answer.value)).under(chosen | answer.label)
