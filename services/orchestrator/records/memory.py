"""Remembered facts, and the profile that the planner sees."""

from ...core import tools
from ...core.messages import NOTHING, Answer
from .shelves import Shelf, Visit


def profile(shelf: Shelf) -> dict[str, str]:
    return {entry.key: entry.data["value"] for entry in shelf.between(own=True)}


def _search(shelf: Shelf, query: str, own: bool) -> Answer:
    """It gives every match: with a limit, a tainted entry could push out a clean one."""
    words, entries = query.casefold().split(), shelf.between(own=own)[::-1]
    score = {entry.id: sum(word in entry.key for word in words) for entry in entries}
    found = sorted((entry for entry in entries if score[entry.id] or not words), key=lambda e: -score[e.id])
    return shelf.answer(found, lambda entry: entry.record(entry.data["text"]), shelf.label(entries, own=own))


def carry_out(visit: Visit, tool: tools.Tool) -> Answer:
    shelf = visit.shelf("memory")
    match tool:
        case tools.MemorySave(text=text):
            if shelf.kept(visit.label) not in (twin.label for twin in shelf.under(text.casefold())):
                shelf.add(text.casefold(), {"text": text}, visit.label)
        case tools.MemorySearch(query=query, own=own):
            return _search(shelf, query, own)
        case tools.MemoryForget(entry=refs):
            shelf.remove(found := shelf.find(refs))
            if found:  # a search matches loosely, so the owner should see what went
                text = "\n• ".join(["I forgot:", *(entry.data["text"] for entry in found)])
                visit.notify(text, shelf.label(found, own=True))
        case tools.ProfileSet(field=field, value=value):
            shelf = visit.shelf("profile")
            shelf.remove(shelf.under(field))
            if value:
                shelf.add(field, {"value": value}, visit.label)
    return NOTHING
