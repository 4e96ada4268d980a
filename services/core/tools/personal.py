"""An owner's todos, memory, contacts, profile, reminders and routines."""

import datetime as dt
from typing import Annotated

from pydantic import Field

from .base import Day, Kind, Line, Record, Ref, Tool


class TodoRef(Ref):
    record = "Todo"
    id: str
    text: str


class Todo(Record):
    text: str
    due: dt.date | None
    done: bool
    ref: dict[str, str]


class Memory(Record):
    text: str


class TodoAdd(Tool, name="todo.add", kind=Kind.KEEP):
    """Add a todo, unless the same one is already open."""

    text: Annotated[Line, Field(min_length=1)]
    due: Day | None = None


class TodoList(Tool, name="todo.list", kind=Kind.READ):
    """The open todos, or the finished ones, oldest first. `own` keeps only those that the owner dictated."""

    returns = list[Todo]
    done: bool = False
    own: bool = False


class TodoDone(Tool, name="todo.done", kind=Kind.COMMIT):
    """Mark a todo as finished, or a list of them at once."""

    todo: Annotated[list[TodoRef], Field(max_length=200)]


class TodoUndo(Tool, name="todo.undo", kind=Kind.COMMIT):
    """Take back what the last request that dealt with todos added or finished. Gives the number changed."""

    returns = int


class MemorySave(Tool, name="memory.save", kind=Kind.KEEP):
    """Remember a fact for later conversations."""

    text: Annotated[Line, Field(min_length=1)]


class MemorySearch(Tool, name="memory.search", kind=Kind.READ):
    """Remembered facts that contain a word of `query`, best first. `own` keeps only those that the owner
    dictated."""

    returns = list[Memory]
    query: Line = ""
    own: bool = False
