"""The records that a delegate's tools have given it. Code numbers them, and lists those that it cites."""

import re
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from ...core.labels import PUBLIC
from ...core.language import tr, tr_later
from ...core.messages import Answer, Call
from ...core.tools import Attachment, Kind
from ...core.tools.registry import TOOLS
from ...kernel.interpreter.calls import received
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.values import Record, Value
from ..wording.cutting import cut
from .lists import line

KINDS = {
    "Mail": tr_later("Mail: {source}"),
    "Event": tr_later("Event: {source}"),
    "Hit": tr_later("Page: {source}"),
    "Attachment": tr_later("File: {source}"),
    "DriveFile": tr_later("In Drive: {source}"),
    "Issue": tr_later("Issue: {source}"),
    "Todo": tr_later("Todo: {source}"),
    "Memory": tr_later("Memory: {source}"),
    "Contact": tr_later("Contact: {source}"),
    "Expense": tr_later("Expense: {source}"),
}
MADE = tr_later("Made just now: {source}")
SHOWN = {"Mail": ("date", "sender", "subject"), "Hit": ("url", "title"), "DriveFile": ("name",)}
SHOWN |= {"Issue": ("url", "title")}
CITATION = re.compile(r"\[(\d{1,4}(?:\s*[,;]\s*\d{1,4})*)\]")
RENUMBERED = re.compile(r" ?\[(?:\d{1,3}|\?)\]")
MAX_UNCITED = 10  # listed, where the answer cites none
MAX_LISTED = 100
MAX_LINE_CHARS = 200


@dataclass
class Source:
    number: int  # for the delegate. The owner's list counts anew
    value: Value
    line: str
    form: str  # with `{source}`


class Sources:
    def __init__(self, m: Machine) -> None:
        self._m, self._by_key, self._told = m, dict[str, Source](), 0

    def _add(self, value: Value, url: str = "", key: str = "", form: str = "") -> None:
        """What is read again, or in full, keeps its number."""
        record = self._m.plain(value)[0]
        if type(record) is not Record or record.name not in KINDS:
            return
        text = url or line(record, SHOWN.get(record.name, ()))
        key = key or url or record.fields.get("url") or (record.ref or {}).get("id") or text
        number = self._by_key[key].number if key in self._by_key else len(self._by_key) + 1
        short = cut(text, MAX_LINE_CHARS)
        self._by_key[key] = Source(number, value, short, form or KINDS["Hit" if url else record.name])

    def add_given(self, value: Value) -> None:
        plain = self._m.plain(value)[0]
        for item in self._m.listed(value) if type(plain) in (list, tuple) else [value]:
            self._add(item)

    def add_answer(self, call: Call, answer: Answer) -> None:
        """A list's items keep their own labels, as when they are shown: the owner will pick among them.
        What a site gives may echo what it was asked."""
        tool, args = TOOLS[call.tool], dict[str, Any](call.args)
        listed = get_origin(tool.returns) is list
        kind = get_args(tool.returns)[0] if listed else tool.returns
        if getattr(kind, "__name__", "") not in KINDS or answer.value is None:
            return
        asked = PUBLIC if answer.items and not tool.gated() else call.label()
        values: Any = answer.value if listed else [answer.value]
        file = args["file"]["id"] if call.tool == "drive.read" else ""
        made = tool.kind is Kind.KEEP or (tool.service == "workers" and kind is Attachment)
        for n, raw in enumerate(values):
            one = Answer(
                value=raw, label=answer.items[n] if answer.items else answer.label, fields=answer.fields
            )
            value = received(self._m, one, kind, asked)
            self._add(value, str(args.get(tool.link, "")), file, MADE if made else "")

    def news(self) -> list[str]:
        """For the delegate: those that it has not been told of."""
        new, self._told = list(self._by_key.values())[self._told :], len(self._by_key)
        return [f"[{source.number}] {source.form.format(source=source.line)}" for source in new]

    def cited(self, answer: str) -> tuple[str, list[Source], int]:
        """The answer with the list's numbers, that list, and how many sources it should have had besides."""
        known, order = {source.number: source for source in self._by_key.values()}, dict[int, int]()

        def renumbered(citation: re.Match[str]) -> str:
            numbers = [int(number) for number in re.findall(r"\d+", citation[1])]
            if any(number > MAX_LISTED * 10 for number in numbers):  # such as a year
                return citation[0]
            found = (n for n in numbers if n in known and (n in order or len(order) < MAX_LISTED))
            return "".join(f"[{order.setdefault(n, len(order) + 1)}]" for n in found) or "[?]"

        text = CITATION.sub(renumbered, answer)
        if order:
            return text, [known[number] for number in order], 0
        return text, list(known.values())[-MAX_UNCITED:], max(len(known) - MAX_UNCITED, 0)


def uncited(answer: str) -> str:
    """For the plan. The numbers would mean nothing in a mail, and other sources to the next delegate."""
    return RENUMBERED.sub("", answer)


def worded(sources: list[Source], left_out: int) -> str:
    lines = [f"{n}. {tr(source.form, source=source.line)}" for n, source in enumerate(sources, 1)]
    more = [tr("I also read {n} more.", n=left_out)] if left_out else []
    return "\n".join([tr("Sources:"), *lines, *more])
