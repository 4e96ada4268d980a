"""Todos. Each notes the run that added it and the one that finished it, so that a run can be undone."""

from dataclasses import replace

from pydantic import JsonValue

from ...core import tools
from ...core.labels import PUBLIC
from ...core.messages import NOTHING, Answer
from .shelves import Entry, Visit

OPEN, DONE = "open", "done"
UNDOABLE_RUNS = 20


def _view(entry: Entry) -> JsonValue:
    return entry.record(entry.data["text"]) | {"done": entry.key == DONE}


def may_change(visit: Visit) -> None:
    """Noted from the plan's text: whether it really changed any may be an outsider's doing."""
    runs = visit.shelf("todo runs")
    runs.add("", {"run": visit.run.id}, PUBLIC)
    runs.remove(runs.between()[:-UNDOABLE_RUNS])


def _undo(visit: Visit) -> Answer:
    shelf, runs = visit.shelf("todo"), visit.shelf("todo runs")
    last = [entry for entry in runs.between() if entry.data["run"] != visit.run.id][-1:]
    runs.remove(last)
    target = last[0].data["run"] if last else ""
    changed = [todo for todo in shelf.between() if target in (todo.data["added_by"], todo.data["done_by"])]
    for todo in changed:
        if todo.data["added_by"] == target:
            shelf.remove([todo])
        else:
            shelf.save(replace(todo, key=OPEN, data=todo.data | {"done_by": None}))
    return Answer(value=len(changed), label=shelf.label(changed))


def carry_out(visit: Visit, tool: tools.Tool) -> Answer:
    shelf = visit.shelf("todo")
    match tool:
        case tools.TodoAdd():
            data, label = tool.model_dump(mode="json"), shelf.kept(visit.label)
            # Only a twin with the same label counts, or an outsider's todo could keep out the owner's.
            if not any(data.items() <= t.data.items() and t.label == label for t in shelf.under(OPEN)):
                shelf.add(OPEN, data | {"added_by": visit.run.id, "done_by": None}, label)
        case tools.TodoList(done=done, own=own):
            return shelf.answer(shelf.under(DONE if done else OPEN, own=own), _view, shelf.label(own=own))
        case tools.TodoDone(todo=refs):
            for todo in shelf.find(refs):
                if todo.key == OPEN:
                    # The gate has seen to the writers; that it is done may still tell of private data.
                    label = replace(todo.label | visit.label, writers=todo.label.writers)
                    shelf.save(Entry(todo.id, DONE, todo.data | {"done_by": visit.run.id}, label))
        case tools.TodoUndo():
            return _undo(visit)
    return NOTHING
