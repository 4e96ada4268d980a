"""What an act will do, as the thing itself. An argument that has no form of its own here is still shown."""

import datetime as dt
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ...core.language import tr, tr_later, tr_n
from ...core.messages import Act
from ...core.tools.registry import TOOLS
from ...core.tools.schedules import requested
from ..rules.terms import Terms
from ..wording import shown_arguments
from . import events, mails, rules
from .fields import Field, moment, people
from .marked import quoted

QUESTIONS: dict[str, Callable[[int], str]] = {
    **mails.QUESTIONS,
    **events.QUESTIONS,
    "sms.send": lambda n: tr_n("Send this text message?", "Send these {n} text messages?", n),
    "speak": lambda n: tr_n("Have this read aloud?", "Have these {n} texts read aloud?", n),
    "github.comment": lambda n: tr_n("Post this comment?", "Post these {n} comments?", n),
    "github.label": lambda n: tr_n("Label this issue?", "Label these {n} issues?", n),
    "web.fetch": lambda n: tr_n("Open this link?", "Open these {n} links?", n),
    "web.search": lambda n: tr_n("Search the web for this?", "Make these {n} web searches?", n),
    "confirm": lambda n: tr_n("Is this right?", "Are these {n} right?", n),
    "vault.read": lambda _: tr("Open this file from your vault?"),
    "drive.open": lambda n: tr_n("Open this confidential file?", "Open these {n} confidential files?", n),
    "routine.create": lambda n: tr_n("Set up this routine?", "Set up these {n} routines?", n),
    **dict.fromkeys(
        ("routine.on_mail", "routine.on_page", "routine.on_webhook"),
        lambda n: tr_n("Set up this rule?", "Set up these {n} rules?", n),
    ),
    "reminder.cancel": lambda n: tr_n("Cancel this reminder?", "Cancel these {n} reminders?", n),
    "todo.done": lambda n: tr_n("Tick off this todo?", "Tick off these {n} todos?", n),
    "todo.undo": lambda _: tr("Take back these changes to your todos?"),
    "memory.forget": lambda n: tr_n("Forget this for good?", "Forget these {n} facts for good?", n),
    "contact.forget": lambda n: tr_n("Delete this contact?", "Delete these {n} contacts?", n),
    "expense.change": lambda n: tr_n("Change this expense?", "Change these {n} expenses?", n),
    "expense.delete": lambda n: tr_n("Delete this expense?", "Delete these {n} expenses?", n),
    "expense.set_budget": lambda n: tr_n("Set this budget?", "Set these {n} budgets?", n),
    "expense.approve_account": lambda _: tr("Make a payment code for this account?"),
    "budget.changes": lambda _: tr("Make these changes to your expenses?"),
}
LABELS = {
    "to": tr_later("To"),
    "cc": tr_later("Cc"),
    "subject": tr_later("Subject"),
    "attachments": tr_later("Files"),
    "file": tr_later("File"),
    "title": tr_later("Title"),
    "name": tr_later("Name"),
    "start": tr_later("Start"),
    "end": tr_later("End"),
    "at": tr_later("When"),
    "in_minutes": tr_later("Minutes from now"),
    "all_day": tr_later("All day"),
    "repeat": tr_later("Repeats"),
    "whole_series": tr_later("Whole series"),
    "accept": tr_later("Accept"),
    "location": tr_later("Place"),
    "labels": tr_later("Labels"),
    "read": tr_later("Results to open"),
    "amount": tr_later("Amount"),
    "currency": tr_later("Currency"),
    "payee": tr_later("Payee"),
    "category": tr_later("Category"),
    "date": tr_later("Date"),
    "note": tr_later("Note"),
    "iban": tr_later("IBAN"),
    "reference": tr_later("Reference"),
    "tax": tr_later("VAT"),
    "receipt": tr_later("Receipt"),
    "paid": tr_later("Paid on"),
    "monthly": tr_later("Each month"),
    "add": tr_later("Add"),
    "change": tr_later("Change"),
    "delete": tr_later("Delete"),
    "budgets": tr_later("Budgets"),
    "remove": tr_later("Remove"),
    "reopen": tr_later("Reopen"),
}
RECORDS = ("m", "e", "entry", "todo", "moved")  # the arguments that hold what a call is about
TEXTS = ("body", "note", "text", "notes", "code", "value", "url", "query")  # each needs no label
SELF_EVIDENT = ("text", "name", "title", "sender", "subject", "entry")  # of a record's fields


@dataclass
class View:
    fields: list[Field] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # in the card's own words


def question(acts: Sequence[Act]) -> str:
    tool = acts[0].call.tool
    if tool not in QUESTIONS:
        return tr_n("Allow {tool}?", "Allow {tool}, {n} times?", len(acts), tool=quoted(tool))
    lists = (next((act.call.args[name] for name in RECORDS if name in act.call.args), None) for act in acts)
    return QUESTIONS[tool](sum(len(records) if isinstance(records, list) else 1 for records in lists))


def _label(name: str) -> str:
    return tr(LABELS[name]) if name in LABELS else name.replace("_", " ")


def _plain(value: Any, hidden: Collection[str] = ()) -> str:
    match value:
        case bool():
            return tr("yes") if value else tr("no")
        case list():
            return ", ".join(_plain(part, hidden) for part in value)
        case dict():
            parts = {key: _plain(part, hidden) for key, part in value.items() if key not in hidden}
            if not hidden:  # no record: its keys are a plan's to choose
                return " · ".join(f"{key}: {part}" for key, part in parts.items())
            return " · ".join(
                part if key in SELF_EVIDENT else f"{_label(key)}: {part}"
                for key, part in parts.items()
                if part
            )
    return str(value)


def _special(
    act: Act, args: dict[str, Any], notes: list[str], file: str, now: dt.datetime
) -> Iterator[Field]:
    """Takes from `args` those that it shows."""
    tool: Any = act.call.validated(TOOLS[act.call.tool])
    match act.call.tool.split("."):
        case ["mail", _]:
            yield from mails.fields(act, args, notes)
        case ["calendar", _]:
            yield from events.fields(act, args)
        case ["sms", _]:
            yield people(tr("To"), [args.pop("to")], act)
        case ["github", _]:
            text, thread = args.pop("issue")["text"], tool.issue.thread
            yield Field(tr("Issue"), [text if thread.name in text else f"{thread.name} · {text}"])
            if thread.open_to_all:
                notes.append(tr("Anyone can read this issue."))
        case ["expense", "approve_account"]:
            del args["why"]  # the card's last sentences say that
        case ["vault", _]:
            name = args.pop("name")
            yield Field(tr("File"), [file or name])
        case ["drive", _]:
            yield Field(tr("File"), [args.pop("file")["name"]])
        case ["routine", "create"]:
            yield Field(tr("Name"), [args.pop("name")])
            if args.pop("at", None):
                yield Field(tr("When"), [moment(tool.at)])
            args.pop("cron", None)
            args.pop("every_days", None)
            if repeats := requested(now, tool.at, tool.in_minutes, tool.cron, tool.every_days):
                yield Field(tr("Repeats"), [repeats.in_words()])
                yield Field(tr("Next runs"), list(map(moment, islice(repeats.after(now), 3))), "list")
        case ["routine", _]:
            yield Field(tr("Name"), [args.pop("name")])


def view(act: Act, file: str, now: dt.datetime, terms: Terms | None = None) -> View:
    """`file` describes the vault file that the act would open, and `terms` the rule that it would make."""
    shown, tool, notes = shown_arguments(act.call), TOOLS[act.call.tool], list[str]()
    args = {name: value for name, (value, _) in shown.items()}
    ours = act.call.tool in QUESTIONS  # then an empty argument means nothing, and each name is known
    fields = list(_special(act, args, notes, file, now)) if ours else []
    if terms:  # they say all that its other arguments do
        fields += rules.fields(terms, act.call.label("code"), notes, once=bool(args.get("once")))
        args = {name: value for name, value in args.items() if name == "in_minutes"}
    for name, value in args.items():
        hidden = ("id",) if ours else shown[name][1]
        values = [_plain(part, hidden) for part in (value if isinstance(value, list) else [value])]
        if not ours:
            values = [value or '""' for value in values] or ["[]"]
            form: Any = "list" if len(values) > 1 else "text" if "\n" in values[0] else "row"
            fields.append(Field(name, values, form))
        elif name in RECORDS:
            fields.append(Field("", values, "list"))
        elif name in TEXTS:
            fields.append(Field("", values, "text"))
        elif value is not None:
            records = isinstance(value, list) and name not in ("attachments", "labels")
            fields.append(Field(_label(name), values, "list" if records else "row"))
    if tool.also_sends and not ours:
        fields.append(Field(tr("Sent too, and not shown here"), [tool.also_sends]))
    for one in fields:
        one.values = list(filter(None, one.values))
    texts_last = sorted(fields, key=lambda one: one.form in ("text", "excerpt"))
    return View([one for one in texts_last if one.values], notes)
