"""Undoable acts, with what it takes to reverse each. Those that one message counts are one receipt."""

import time
from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field, JsonValue

from ...core.labels import PUBLIC, Label
from ...core.messages import Reversal
from ...core.storage.store import Store
from .journal import Run

UNDO_S = 7 * 86_400
MIGRATIONS = [
    """CREATE TABLE receipts (token TEXT PRIMARY KEY, owner INTEGER, run TEXT, at REAL, state TEXT,
                              data TEXT);
       CREATE INDEX receipts_by_run ON receipts (run);
       CREATE TABLE undoable (n INTEGER PRIMARY KEY AUTOINCREMENT, receipt TEXT, data TEXT);
       CREATE INDEX undoable_by_receipt ON undoable (receipt)"""
]

# "open": the owner has not been told yet, so the run's further acts join it.
# "held": it waits for the digest, and the receipts of its rule's further runs join it.
State = Literal["open", "held", "told", "undoing", "undone"]


class Undoable(BaseModel):
    """An act that was done: to the owner's records, or at a connector."""

    tool: str
    label: Label
    changes: JsonValue = None  # of records, each before and after
    run: str = ""  # if empty, the receipt's
    step: str = ""
    changed: int = 0
    manner: str = ""  # such as the folder that mail was moved to
    names: list[str] = Field(default_factory=list)  # of what a connector changed
    reversal: Reversal | None = None


class Tally(BaseModel):
    """How far an Undo has got."""

    topic: int | None = None
    attempt: str = ""  # the gate takes no step twice
    doing: int = 0  # the number of the act that is being reversed
    restored: int = 0
    left: int = 0
    unknown: int = 0
    details: list[str] = Field(default_factory=list)  # what was left, or why
    label: Label = PUBLIC


@dataclass
class Receipt:
    token: str
    owner: int
    run: str  # or the rule, if it has been held
    state: State
    tally: Tally


def set_up(store: Store) -> None:
    store.migrate("undoable", MIGRATIONS)
    store.expire("receipts", UNDO_S, "state != 'held'")
    orphans = "DELETE FROM undoable WHERE receipt NOT IN (SELECT token FROM receipts)"
    store.cleanups.append(lambda: store.run(orphans))


class UndoLog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def _receipts(self, where: str, *args: object) -> list[Receipt]:
        sql = f"SELECT token, owner, run, state, data FROM receipts WHERE {where}"
        return [
            Receipt(token, owner, run, state, Tally.model_validate_json(data))
            for token, owner, run, state, data in self._store.all(sql, *args)
        ]

    def receipt(self, token: str) -> Receipt | None:
        return next(
            iter(self._receipts("token = ? AND (at > ? OR state = 'held')", token, time.time() - UNDO_S)),
            None,
        )

    def untold(self, run: Run) -> Receipt | None:
        return next(iter(self._receipts("run = ? AND state = 'open'", run.id)), None)

    def held(self, rule: str) -> Receipt | None:
        return next(iter(self._receipts("run = ? AND state = 'held'", rule)), None)

    def merge(self, receipt: Receipt, into: Receipt) -> None:
        self._store.run("UPDATE undoable SET receipt = ? WHERE receipt = ?", into.token, receipt.token)
        self._store.run("DELETE FROM receipts WHERE token = ?", receipt.token)
        # These are the marks that `forget_marks` takes back.
        self._store.run(
            "UPDATE OR REPLACE marks SET receipt = ? WHERE receipt = ?", into.token, receipt.token
        )

    def being_undone(self) -> list[Receipt]:
        return self._receipts("state = 'undoing'")

    def save(self, receipt: Receipt) -> None:
        """Its seven days begin anew: when it is sent, and while it is being undone."""
        row = (receipt.token, receipt.owner, receipt.run, time.time(), receipt.state)
        self._store.run(
            "REPLACE INTO receipts VALUES (?, ?, ?, ?, ?, ?)", *row, receipt.tally.model_dump_json()
        )

    def add(self, run: Run, act: Undoable) -> str:
        """Returns the token of the receipt that it will be on."""
        act.run = run.id
        if not (receipt := self.untold(run)):
            self.save(receipt := Receipt(uuid4().hex, run.owner, run.id, "open", Tally()))
        self._store.run("INSERT INTO undoable VALUES (NULL, ?, ?)", receipt.token, act.model_dump_json())
        return receipt.token

    def acts(self, receipt: Receipt) -> dict[int, Undoable]:
        """Those that are not reversed yet, by number, oldest first."""
        rows = self._store.all("SELECT n, data FROM undoable WHERE receipt = ? ORDER BY n", receipt.token)
        return {n: Undoable.model_validate_json(data) for n, data in rows}

    def reversed_by(self, tool: str) -> list[Undoable]:
        """Every owner's acts that a call of this tool would still take back."""
        sql = "SELECT data FROM undoable WHERE json_extract(data, '$.reversal.tool') = ?"
        return [Undoable.model_validate_json(data) for (data,) in self._store.all(sql, tool)]

    def newest(self, receipt: Receipt, before: float) -> tuple[int, Undoable] | None:
        sql = "SELECT n, data FROM undoable WHERE receipt = ? AND n < ? ORDER BY n DESC LIMIT 1"
        row = self._store.one(sql, receipt.token, before)
        return (row["n"], Undoable.model_validate_json(row["data"])) if row else None

    def remove(self, n: int) -> None:
        self._store.run("DELETE FROM undoable WHERE n = ?", n)
