"""Remembered facts, and the profile that the planner sees."""

import re
from collections.abc import Callable

from ...core import tools
from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import NOTHING, Answer
from ..recall import words
from ..recall.archive import Archive
from ..rules import hours
from . import own
from .collection import Collection, RecordContext, StoredRecord

KEPT_WHOLE = ("signature", "booking_link")  # these go into mails just as they are


def _printable(line: str) -> str:
    return "".join(filter(str.isprintable, " ".join(line.split())))


def _plain(text: str) -> str:
    """One line, with nothing that could pass for a part of the prompt."""
    return _printable(re.sub(r"(?m)^\s*#+|[-=*_~`#]{2,}|[<>]", " ", text))


def _for_prompt(value: str) -> str:
    """What is not plain becomes a string literal on one line, which a plan can copy."""
    return value if value == _plain(value) else repr(value).replace("<", r"\x3c").replace(">", r"\x3e")


def profile(collection: Collection) -> dict[str, str]:
    return {entry.key: _for_prompt(entry.data["value"]) for entry in collection.between(own=True)}


def _set_profile(context: RecordContext, field: str, given: str) -> None:
    if field in hours.FIELDS:
        given = hours.normal(field, given)
    value = "\n".join(map(_printable, given.splitlines())).strip() if field in KEPT_WHOLE else _plain(given)
    if len(value) > (most := tools.MAX_CHARS_OF_FIELD.get(field, tools.MAX_PROFILE_CHARS)):
        raise Refusal(
            tr(
                "That has {length} characters, and your profile has room for {most} there. Shorten it.",
                length=len(value),
                most=most,
            )
        )
    collection = context.collection("profile")
    collection.remove(collection.under(field))
    if value:
        collection.add(field, {"value": value}, context.label)


def ranked(context: RecordContext, fits: Callable[[StoredRecord], float], *, only_own: bool) -> Answer:
    """It gives every match: with a limit, a tainted entry could push out a clean one."""
    collection = context.collection("memory")
    entries = collection.between()[::-1]
    score = {entry.id: fits(entry) for entry in entries}
    if only_own:
        entries = own.only(context, collection, entries, lambda entry: score[entry.id])
    found = sorted((entry for entry in entries if score[entry.id]), key=lambda e: -score[e.id])
    return collection.answer(
        found, lambda entry: entry.record(entry.data["text"]), collection.label(entries, own=only_own)
    )


def _search(context: RecordContext, tool: tools.MemorySearch) -> Answer:
    score = words.scorer(tool.query)
    return ranked(context, lambda entry: score(entry.key) if tool.query else 1, only_own=tool.own)


def _forget_requests(context: RecordContext, facts: list[StoredRecord]) -> None:
    """Or `recall` would still find "Remember that …". Not for an outsider's fact, which needs no card."""
    archive = Archive(context.store, context.run.owner)
    for fact in facts:
        if fact.label.trusted and "request" in fact.data:
            archive.remove(archive.of_request(fact.data["request"]))


def carry_out(context: RecordContext, tool: tools.Tool) -> Answer:
    collection = context.collection("memory")
    match tool:
        case tools.MemorySave(text=text):
            if collection.kept(context.label) not in (
                twin.label for twin in collection.under(text.casefold())
            ):
                collection.add(text.casefold(), {"text": text, "request": context.run.request}, context.label)
        case tools.MemorySearch():
            return _search(context, tool)
        case tools.MemoryForget(entry=refs):
            collection.remove(found := collection.find(refs))
            _forget_requests(context, found)
            if found:  # a search matches loosely, so the owner should see what went
                text = "\n• ".join([tr("I forgot:"), *(entry.data["text"] for entry in found)])
                context.notify(text, collection.label(found, own=True))
        case tools.ProfileSet(field=field, value=value):
            _set_profile(context, field, value)
    return NOTHING
