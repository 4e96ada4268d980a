"""An owner's todos and memory. Each entry keeps the label that it came with."""

from dataclasses import replace
from uuid import uuid4

from pydantic import JsonValue, TypeAdapter

from ..core import tools
from ..core.labels import OUTSIDE, PRIVATE, Label, Principals, join
from ..core.messages import NOTHING, Answer, Call
from ..core.store import Store

MAX_MEMORIES_FOUND = 20
MIGRATIONS = [
    """CREATE TABLE todos (n INTEGER PRIMARY KEY, id TEXT UNIQUE, owner INTEGER, text TEXT, due TEXT,
                           label TEXT, added_by TEXT, done_by TEXT);
       CREATE INDEX todos_by_owner ON todos (owner, text);
       CREATE TABLE todo_runs (n INTEGER PRIMARY KEY, owner INTEGER, run TEXT);
       CREATE TABLE reached (owner INTEGER, store TEXT, PRIMARY KEY (owner, store));
       CREATE TABLE memories (n INTEGER PRIMARY KEY, owner INTEGER, text TEXT, label TEXT);
       CREATE INDEX memories_by_owner ON memories (owner)"""
]
TODOS, MEMORY = "your todos", "your memory"

_LABEL = TypeAdapter(Label)
_load = _LABEL.validate_json


def _dump(label: Label) -> str:
    return _LABEL.dump_json(label).decode()


class Records:
    def __init__(self, store: Store) -> None:
        store.migrate("records", MIGRATIONS)
        self._store = store

    def may_change_todos(self, owner: int, run: str) -> None:
        """Noted from the plan's text: whether it really changed any may be an outsider's doing."""
        self._store.run("INSERT INTO todo_runs (owner, run) VALUES (?, ?)", owner, run)

    def reached(self, owner: int, store: str) -> None:
        """An outsider had a say in whether to change the store, so even what is absent may be their doing."""
        self._store.run("INSERT OR IGNORE INTO reached VALUES (?, ?)", owner, store)

    def _membership(self, owner: int, store: str, own: bool = False) -> Label:
        reached = not own and self._store.one(
            "SELECT 1 FROM reached WHERE owner = ? AND store = ?", owner, store
        )
        return (OUTSIDE if reached else PRIVATE).kept(TODOS if store == "todo" else MEMORY)

    def writers(self, owner: int, call: Call) -> Principals:
        """Of the records that a call changes, if they all have the same."""
        tool = tools.TOOLS[call.tool].model_validate(call.args)
        labels = (
            [self._todo_label(owner, todo.id) for todo in tool.todo]
            if isinstance(tool, tools.TodoDone)
            else []
        )
        writers = {label.writers if label else frozenset() for label in labels}
        return writers.pop() if len(writers) == 1 else frozenset()

    def _todo_label(self, owner: int, id: str) -> Label | None:
        row = self._store.one("SELECT label FROM todos WHERE owner = ? AND id = ?", owner, id)
        return _load(row["label"]) if row else None

    def carry_out(self, owner: int, run: str, call: Call) -> Answer:
        match tools.TOOLS[call.tool].model_validate(call.args):
            case tools.TodoAdd(text=text, due=due):
                self._add(owner, run, text, due.isoformat() if due else None, call.label().kept(TODOS))
            case tools.TodoList(done=done, own=own):
                return self._list(owner, done, own)
            case tools.TodoDone(todo=todos):
                for todo in todos:
                    self._finish(owner, run, todo.id, call.label())
            case tools.TodoUndo():
                return self._undo(owner, run)
            case tools.MemorySave(text=text):
                row = (owner, text, _dump(call.label().kept(MEMORY)))
                self._store.run("INSERT INTO memories (owner, text, label) VALUES (?, ?, ?)", *row)
            case tools.MemorySearch(query=query, own=own):
                return self._recall(owner, query.casefold().split(), own)
        return NOTHING

    def _add(self, owner: int, run: str, text: str, due: str | None, label: Label) -> None:
        sql = "SELECT label FROM todos WHERE owner = ? AND text = ? AND due IS ? AND done_by IS NULL"
        twins = [_load(row["label"]) for row in self._store.all(sql, owner, text, due)]
        # Only a twin with the same label counts, or an outsider's todo could keep out the owner's.
        if label not in twins:
            row = (uuid4().hex, owner, text, due, _dump(label), run)
            self._store.run("INSERT INTO todos VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", *row)

    def _finish(self, owner: int, run: str, id: str, cause: Label) -> None:
        if label := self._todo_label(owner, id):
            # The gate has seen to the writers; that it is done may still tell of private data.
            label = replace(label | cause, writers=label.writers)
            sql = "UPDATE todos SET done_by = ?, label = ? WHERE id = ? AND done_by IS NULL"
            self._store.run(sql, run, _dump(label), id)

    def _list(self, owner: int, done: bool, own: bool) -> Answer:
        rows = self._store.all(
            "SELECT * FROM todos WHERE owner = ? AND (done_by NOT NULL) = ? ORDER BY n", owner, done
        )
        found = [(row, label) for row in rows if (label := _load(row["label"])).trusted or not own]
        todos: list[JsonValue] = [
            {
                "text": row["text"],
                "due": row["due"],
                "done": done,
                "ref": {"id": row["id"], "text": row["text"]},
            }
            for row, _ in found
        ]
        return Answer(
            value=todos, label=self._membership(owner, "todo", own), items=[label for _, label in found]
        )

    def _undo(self, owner: int, run: str) -> Answer:
        last = self._store.one(
            "SELECT * FROM todo_runs WHERE owner = ? AND run != ? ORDER BY n DESC LIMIT 1", owner, run
        )
        target = last["run"] if last else ""
        self._store.run("DELETE FROM todo_runs WHERE run = ?", target)
        rows = self._store.all(
            "DELETE FROM todos WHERE owner = ? AND added_by = ? RETURNING label", owner, target
        )
        rows += self._store.all(
            "UPDATE todos SET done_by = NULL WHERE owner = ? AND done_by = ? RETURNING label", owner, target
        )
        return Answer(
            value=len(rows), label=self._membership(owner, "todo") | join(_load(row["label"]) for row in rows)
        )

    def _recall(self, owner: int, words: list[str], own: bool) -> Answer:
        rows = self._store.all("SELECT text, label FROM memories WHERE owner = ? ORDER BY n DESC", owner)
        entries = [(row["text"], label) for row in rows if (label := _load(row["label"])).trusted or not own]
        scored = [(sum(word in text.casefold() for word in words), text, label) for text, label in entries]
        best = sorted((entry for entry in scored if entry[0] or not words), key=lambda entry: -entry[0])
        found = best[:MAX_MEMORIES_FOUND]
        return Answer(
            value=[{"text": text} for _, text, _ in found],
            label=self._membership(owner, "memory", own)
            | join(label for _, label in entries),  # any of them could have matched
            items=[label for _, _, label in found],
        )
