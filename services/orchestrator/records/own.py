"""Lists with `own=True`, which leave out what outsiders shaped, and say so."""

import re
from collections.abc import Callable
from dataclasses import replace

from ...core.language import tr_n
from .collection import Collection, RecordContext, StoredRecord

# If this is wrong about a plan, a `look` is refused or a list is shorter. Each label is right either way.
LOOKS = re.compile(r"\blook\s*\(")


def is_news(context: RecordContext, name: str, text: str) -> bool:
    """A routine would say the same on every run, so it says only what is new."""
    routines = context.collection("reminder")
    if not (routine := routines.get(context.run.routine)):
        return True
    told = routine.data.get("left_out", {})
    if told.get(name) == text:
        return False
    routines.save(replace(routine, data=routine.data | {"left_out": told | {name: text}}))
    return True


def only(
    context: RecordContext,
    collection: Collection,
    entries: list[StoredRecord],
    wanted: Callable[[StoredRecord], object] = bool,
) -> list[StoredRecord]:
    """Those that the owner dictated. The owner is told how many of the others were `wanted`.

    Where an outsider has chosen among them, which are left is not trusted. They come with that label,
    unless the plan is going to `look`, which takes only what is trusted.
    """
    looks = LOOKS.search(context.run.turn.code)
    labels = collection.labels(entries) if looks else [entry.label for entry in entries]
    pairs = list(zip(entries, labels, strict=True))
    if n := sum(1 for entry, label in pairs if not label.trusted and wanted(entry)):
        text = tr_n(
            "I left out {n} entry that someone else had a say in.",
            "I left out {n} entries that someone else had a say in.",
            n,
        )
        if is_news(context, collection.name, text):
            context.notify(text, context.label | collection.label(entries))
    return [entry for entry, label in pairs if label.trusted]
