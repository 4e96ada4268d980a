"""An owner's records: one table, in which each record keeps the label that it was written with.

In the SQL, `shelf` is a collection's name. Three tables say what outsiders have had a say in:

- `influenced`: whether a collection changes, even if it did not. This passes.
- `reached`: a change that the labels of the remaining records do not show. This stays.
- `marks`: the same for an undoable change, and which records it chose. Undo takes these back.
"""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, lru_cache
from typing import Any, Literal
from uuid import uuid4

from pydantic import JsonValue, TypeAdapter

from ...core.labels import LABEL, OUTSIDE, PRIVATE, Label, Principals, join
from ...core.messages import Answer
from ...core.settings import Settings
from ...core.storage.store import Store
from ...core.tools import EntryRef
from ...moved import keep_old_names
from ..stores.conversations import IDLE_S
from ..stores.journal import Run

MIGRATIONS = [
    """CREATE TABLE entries (n INTEGER PRIMARY KEY, id TEXT UNIQUE, owner INTEGER, shelf TEXT, key TEXT,
                             data TEXT, label TEXT);
       CREATE INDEX entries_by_key ON entries (shelf, owner, key);
       CREATE INDEX entries_by_origin ON entries (shelf, owner, json_extract(data, '$.origin'));
       CREATE TABLE reached (owner INTEGER, shelf TEXT, PRIMARY KEY (owner, shelf))""",
    """ALTER TABLE entries ADD COLUMN era INTEGER DEFAULT 0;
       CREATE TABLE influenced (owner INTEGER, shelf TEXT, at REAL, PRIMARY KEY (owner, shelf));
       CREATE TABLE marks (n INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER, shelf TEXT, receipt TEXT,
                           covers TEXT, label TEXT, UNIQUE (owner, shelf, receipt, covers, label))""",
]
PLACES = {name: f"your {name}s" for name in ("todo", "contact", "reminder", "expense", "invoice")}
PLACES |= {"memory": "your memory", "budget": PLACES["expense"]}
LAST_KEY = "\U0010ffff"

# What takes a mark's label: every list, the records that were there, or those of them that outsiders shaped.
Covers = Literal["lists", "records", "shaped records"]

_load = lru_cache(maxsize=1024)(LABEL.validate_json)


@dataclass
class StoredRecord:
    id: str
    key: str
    data: dict[str, Any]
    label: Label
    era: int | None = field(default=None, compare=False)  # the last mark that is older than it

    def record(self, text: str) -> dict[str, JsonValue]:
        """The record as a plan gets it. `text` is what a card shows for it."""
        return self.data | {"ref": {"id": self.id, "text": text}}


@dataclass
class Change:
    """To one record. None where there is no record."""

    collection: str
    before: StoredRecord | None
    after: StoredRecord | None

    @property
    def record(self) -> StoredRecord:
        record = self.after or self.before
        assert record
        return record

    @property
    def leaves_a_list(self) -> bool:
        return self.before is not None and (self.after is None or self.after.key != self.before.key)


CHANGES = TypeAdapter(list[Change], config={"defer_build": True})


def forget_influence(store: Store, owner: int, before: float = float("inf")) -> None:
    """A mark's time may be a minute behind."""
    store.run("DELETE FROM influenced WHERE owner = ? AND at + 60 < ?", owner, before)


def forget_marks(store: Store, receipt: str) -> None:
    """Once all of a receipt's changes are taken back, the records tell nothing of who chose them."""
    store.run("DELETE FROM marks WHERE receipt = ?", receipt)


@dataclass
class Collection:
    """One owner's records of one kind, such as their todos. `own` keeps only those that they dictated."""

    store: Store
    owner: int
    name: str
    changes: list[Change] | None = None  # if given, each write is noted here

    def _select(self, where: str, *args: object) -> list[StoredRecord]:
        sql = f"SELECT id, key, data, label, era FROM entries WHERE shelf = ? AND owner = ? AND {where}"
        rows = self.store.all(sql, self.name, self.owner, *args)
        return [StoredRecord(id, key, json.loads(data), _load(its), era) for id, key, data, its, era in rows]

    def between(self, low: str = "", high: str = LAST_KEY, *, own: bool = False) -> list[StoredRecord]:
        """The records whose key is at least `low` and less than `high`: by key, and then oldest first."""
        found = self._select("key >= ? AND key < ? ORDER BY key, n", low, high)
        return [entry for entry in found if entry.label.trusted or not own]

    def has_any(self, name: str, value: bool, low: str, high: str) -> bool:
        """Whether a record between these keys has this value in its data."""
        where = "key >= ? AND key < ? AND json_extract(data, ?) = ? LIMIT 1"
        return bool(self._select(where, low, high, f"$.{name}", value))

    def under(self, key: str, *, own: bool = False) -> list[StoredRecord]:
        return self.between(key, key + "\x01", own=own)

    def from_origin(self, digest: str) -> list[StoredRecord]:
        """The records that were made from the same outside row, however they have been changed since."""
        return self._select("json_extract(data, '$.origin') = ? ORDER BY n", digest)

    def get(self, id: str) -> StoredRecord | None:
        return next(iter(self._select("id = ?", id)), None)

    def find(self, refs: Iterable[EntryRef]) -> list[StoredRecord]:
        """The records that `refs` name and that still exist."""
        return [entry for id in dict.fromkeys(ref.id for ref in refs) if (entry := self.get(id))]

    def add(self, key: str, data: dict[str, Any], label: Label) -> StoredRecord:
        self.save(entry := StoredRecord(uuid4().hex, key, data, self.kept(label)))
        return entry

    def save(self, entry: StoredRecord) -> None:
        if self.changes is not None:
            self.changes.append(Change(self.name, self.get(entry.id), entry))
        self.store.run(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, coalesce(?, (SELECT max(n) FROM marks), 0))"
            " ON CONFLICT DO UPDATE SET key = excluded.key, data = excluded.data, label = excluded.label",
            *(entry.id, self.owner, self.name, entry.key, json.dumps(entry.data)),
            *(LABEL.dump_json(entry.label).decode(), entry.era),
        )

    def remove(self, entries: Iterable[StoredRecord]) -> None:
        for entry in entries:
            if self.changes is not None:
                self.changes.append(Change(self.name, entry, None))
            self.store.run("DELETE FROM entries WHERE id = ?", entry.id)

    def kept(self, label: Label) -> Label:
        return label.kept(PLACES.get(self.name, self.name))

    def mark_tainted(self) -> None:
        """An outsider has a say in whether it changes. For a while, even a record's absence is untrusted."""
        now = time.time()
        self.store.run(  # not on each of a plan's calls, which would each wait for the disk
            "INSERT INTO influenced VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET at = ?3 WHERE at < ?3 - 60",
            *(self.owner, self.name, now),
        )

    def mark_for_good(self) -> None:
        """An outsider had a say in a change that was made, and a list may hold no record that shows it."""
        self.store.run("INSERT OR IGNORE INTO reached VALUES (?, ?)", self.owner, self.name)

    def mark(self, receipt: str, covers: Covers, label: Label) -> None:
        """For good, unless that receipt is undone."""
        row = (self.owner, self.name, receipt, covers, LABEL.dump_json(label).decode())
        self.store.run("REPLACE INTO marks VALUES (NULL, ?, ?, ?, ?, ?)", *row)

    def label_spared(self, change: Label) -> None:
        """Adds a change's label to all of its writer's records. An outsider may change their own with no
        card. If they chose with private data in view, then the records left unchanged can encode it."""
        if change.sole_writer and not change.readable_by(change.writers):
            for entry in self.between():
                if entry.label.writers == change.writers:
                    self.save(StoredRecord(entry.id, entry.key, entry.data, entry.label | change))

    def labels(self, entries: Iterable[StoredRecord]) -> list[Label]:
        """Each one's own label, and that of each choice that could have fallen on it instead of another."""
        sql = "SELECT n, covers, label FROM marks WHERE owner = ? AND shelf = ? AND covers != 'lists'"
        marks = self.store.all(sql, self.owner, self.name)

        @cache
        def chosen(era: int | None, writers: Principals) -> Label:
            later = (mark for mark in marks if era is not None and mark["n"] > era)
            choices = (_load(mark["label"]) for mark in later if writers or mark["covers"] == "records")
            # A choice has the writers of all the records that it was made among.
            return join(choice for choice in choices if writers <= choice.writers)

        return [entry.label | chosen(entry.era, entry.label.writers) for entry in entries]

    def _marked(self) -> bool:
        sql = """SELECT 1 FROM reached WHERE owner = ?1 AND shelf = ?2
                 UNION ALL SELECT 1 FROM influenced WHERE owner = ?1 AND shelf = ?2 AND at > ?3
                 UNION ALL SELECT 1 FROM marks WHERE owner = ?1 AND shelf = ?2 AND covers = 'lists' LIMIT 1"""
        return bool(self.store.one(sql, self.owner, self.name, time.time() - IDLE_S))

    def label(self, entries: Iterable[StoredRecord] = (), *, own: bool = False) -> Label:
        """The label of these records, joined with that of the collection: of which records exist."""
        return self.kept(OUTSIDE if not own and self._marked() else PRIVATE) | join(self.labels(entries))

    def answer(
        self, found: list[StoredRecord], view: Callable[[StoredRecord], JsonValue], among: Label | None = None
    ) -> Answer:
        """`among` is the label of all that could have been found."""
        return Answer(value=list(map(view, found)), label=among or self.label(), items=self.labels(found))


@dataclass
class RecordContext:
    """One tool call's access to its owner's collections."""

    store: Store
    settings: Settings
    run: Run
    label: Label  # the call's
    notify: Callable[[str, Label], None]  # tells the owner, whatever the plan says
    changes: list[Change] | None = None  # if given, each write is noted here

    @property
    def today(self) -> date:
        return self.run.now.astimezone(self.settings.timezone).date()

    def collection(self, name: str) -> Collection:
        return Collection(self.store, self.run.owner, name, self.changes)


keep_old_names(__name__)
