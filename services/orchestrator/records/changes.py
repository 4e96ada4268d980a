"""Describes a change to a record, and takes it back."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from ...core.language import tr
from ..books import entries as books
from ..wording.cutting import cut
from . import reminders
from .collection import Change, Collection, StoredRecord

MAX_NAME_CHARS = 80


def short(text: str) -> str:
    """On one line, so that an outsider's text cannot pass for a line of the receipt."""
    return cut(" ".join(text.split()), MAX_NAME_CHARS)


def _line(collection: str, entry: StoredRecord) -> str:
    if collection == "expense":
        line = books.line(entry)
    elif collection == "budget":
        line = "{category}: {monthly} {currency}".format_map(entry.data)
    else:
        line = entry.data["text"]
    return short(line)


def name(change: Change) -> str:
    return _line(change.collection, change.record)


def described(change: Change) -> str:
    old, new = _line(change.collection, change.before or change.record), name(change)
    return new if old == new else tr("{new} (was: {old})", new=new, old=old)


def why_left(change: Change) -> str:
    if change.after is None:
        return tr("{name}: its time has passed", name=name(change))
    return tr("{name}: changed since", name=name(change))


def _content(entry: StoredRecord | None) -> object:
    return entry and (entry.key, entry.data)


def take_back(collection: Collection, change: Change, now: datetime, zone: ZoneInfo) -> bool:
    """False, and does nothing, if the record is no longer as the change left it."""
    old, current = change.before, collection.get(change.record.id)
    if _content(current) != _content(change.after):
        return False
    if old is None:
        collection.remove([change.record])
        return True
    if current and current.label != change.record.label:  # it has taken a label since, which must stay
        old = replace(old, label=old.label | current.label)
    if old.data.get("spent"):  # a rule that runs once. Its removal has ended that run
        old = replace(old, data=old.data | {"spent": False})
    if restored := reminders.resumed(old, now, zone) if collection.name == "reminder" else old:
        collection.save(restored)
    return restored is not None
