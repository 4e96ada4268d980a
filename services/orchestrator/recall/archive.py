"""An owner's entries, each under its own label, and their full-text index.

Each owner has a range of row ids for each kind of entry. A range is bounded, searched and ranked on its own,
so that no entry has a say in what becomes of those in another.
"""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from uuid import uuid4

from ...core.labels import LABEL, Label
from ...core.storage.store import Store
from . import words

MAX_ENTRY_CHARS = 2000  # a longer message is several entries
MAX_PREFIX_CHARS = 7  # up to this, the index finds a word's beginning as fast as a word
LARGE_ENTRIES = 5000
DAY_S = 86_400
RANGE = 2**36
ID_PREFIX = "said-"
# A backward scan decodes a whole page of each segment, so pages are small and segments few.
MIGRATIONS = [
    """CREATE TABLE recall_owners (n INTEGER PRIMARY KEY, owner INTEGER UNIQUE, deleted INTEGER DEFAULT 0);
       CREATE TABLE recall_entries (n INTEGER PRIMARY KEY, id TEXT UNIQUE, request TEXT, at REAL, text TEXT,
                                    label TEXT);
       CREATE INDEX recall_by_request ON recall_entries (request);
       CREATE INDEX recall_by_age ON recall_entries (at);
       CREATE VIRTUAL TABLE recall_words USING fts5(words, tokenize=ascii, prefix='3 4 5 6 7', detail=none,
                                                    columnsize=0);
       INSERT INTO recall_words (recall_words, rank) VALUES ('pgsz', 500), ('automerge', 2)"""
]


class Kind(IntEnum):
    OWN = 0  # the owner's words
    ANSWER = 1  # what they were told, with no outsider's say
    SHAPED = 2  # the rest of what their requests told them
    UNASKED = 3  # from routines and rules, which strangers can set off


MAX_ENTRIES = {Kind.OWN: 100_000, Kind.ANSWER: 50_000, Kind.SHAPED: 50_000, Kind.UNASKED: 10_000}

_load = lru_cache(maxsize=1024)(LABEL.validate_json)


@dataclass(frozen=True)
class Entry:
    n: int
    id: str
    request: str  # the id of its request's first run
    at: float
    text: str
    label: Label

    @property
    def kind(self) -> Kind:
        return Kind(self.n // RANGE % len(Kind))


def _pieces(text: str) -> Iterator[str]:
    """Cut between words where there are any. Nothing is lost."""
    start = 0
    while len(text) - start > MAX_ENTRY_CHARS:
        end = start + MAX_ENTRY_CHARS
        end = max(text.rfind(gap, start + MAX_ENTRY_CHARS // 2, end) for gap in " \n。") + 1 or end
        yield text[start:end]
        start = end
    yield text[start:]


def phrase(word: str, *, prefix: bool = False) -> str:
    """In FTS5's syntax."""
    return f'"{word}"*' if prefix else f'"{word}"'


def _delete(store: Store, where: str, *args: object) -> int:
    store.run(f"DELETE FROM recall_words WHERE rowid IN (SELECT n FROM recall_entries WHERE {where})", *args)
    return store.run(f"DELETE FROM recall_entries WHERE {where}", *args)


def kept_since(days: int) -> float:
    """A day's entries go together, because each time the index is written anew."""
    return (time.time() // DAY_S - days) * DAY_S if days else float("inf")


def expire(store: Store, days: int) -> None:
    if n := _delete(store, "at < ?", kept_since(days)):
        store.run("UPDATE recall_owners SET deleted = deleted + ?", n)


def compact(store: Store) -> None:
    """FTS5 deletes by adding a note, which names each word once more. This writes the index anew, and
    `secure_delete` zeroes the old one. FTS5's own option for that needs SQLite 3.42, and bars older ones.

    `optimize` is ten times as fast as `rebuild`, but can keep the notes if they are about as large as the
    rest of the index. So it serves only where a large index has lost little.
    """
    if deleted := store.all("SELECT total(deleted) FROM recall_owners")[0][0]:
        [(left,)] = store.all("SELECT count(*) FROM recall_entries")
        how = "optimize" if left > max(LARGE_ENTRIES, 100 * deleted) else "rebuild"
        with store.transaction():
            store.run("INSERT INTO recall_words (recall_words) VALUES (?)", how)
            store.run("UPDATE recall_owners SET deleted = 0")


class Archive:
    def __init__(self, store: Store, owner: int) -> None:
        self._store, self._owner = store, owner
        if not (row := store.one("SELECT n FROM recall_owners WHERE owner = ?", owner)):
            [row] = store.all("INSERT INTO recall_owners (owner) VALUES (?) RETURNING n", owner)
        self._first: int = row["n"] * len(Kind) * RANGE

    def _range(self, kind: Kind | None = None) -> tuple[int, int]:
        first = self._first + (kind or 0) * RANGE
        return first, first + RANGE * (len(Kind) if kind is None else 1) - 1

    def ends(self, kind: Kind) -> tuple[int, int] | None:
        """The numbers of the oldest entry and the newest."""
        sql = """SELECT (SELECT min(n) FROM recall_entries WHERE n BETWEEN ?1 AND ?2),
                        (SELECT max(n) FROM recall_entries WHERE n BETWEEN ?1 AND ?2)"""
        [(oldest, newest)] = self._store.all(sql, *self._range(kind))
        return (oldest, newest) if newest else None

    def add(self, kind: Kind, request: str, text: str, label: Label) -> None:
        first, _ = self._range(kind)
        oldest, n = self.ends(kind) or (first, first)
        now, its = time.time(), LABEL.dump_json(label).decode()
        for piece in _pieces(text.encode(errors="replace").decode()):
            n += 1
            row = (n, ID_PREFIX + uuid4().hex, request, now, piece, its)
            self._store.run("INSERT INTO recall_entries VALUES (?, ?, ?, ?, ?, ?)", *row)
            found = " ".join(words.indexed(piece))
            self._store.run("INSERT INTO recall_words (rowid, words) VALUES (?, ?)", n, found)
        if oldest <= (last := n - MAX_ENTRIES[kind]):
            _delete(self._store, "n BETWEEN ? AND ?", first, last)

    def matching(self, query: str, kind: Kind | None = None, newest: int | None = None) -> set[int]:
        """`query` is in FTS5's syntax. With `newest`, the scan stops after so many."""
        order = "" if newest is None else f"ORDER BY rowid DESC LIMIT {newest}"
        found = f"SELECT rowid AS n FROM recall_words(?) WHERE rowid BETWEEN ? AND ? {order}"
        [(numbers,)] = self._store.all(
            f"SELECT json_group_array(n) FROM ({found})", query, *self._range(kind)
        )
        return set(json.loads(numbers))

    def _select(self, where: str, *args: object) -> list[Entry]:
        """The `+` keeps SQLite from choosing to scan the range."""
        sql = f"SELECT * FROM recall_entries WHERE +n BETWEEN ? AND ? AND {where} ORDER BY n"
        rows = self._store.all(sql, *self._range(), *args)
        return [Entry(n, id, request, at, text, _load(label)) for n, id, request, at, text, label in rows]

    def numbered(self, numbers: Collection[int]) -> list[Entry]:
        return self._select("n IN (SELECT value FROM json_each(?))", json.dumps(list(numbers)))

    def newest(self, kind: Kind, most: int) -> set[int]:
        sql = "SELECT n FROM recall_entries WHERE n BETWEEN ? AND ? ORDER BY n DESC LIMIT ?"
        return {n for (n,) in self._store.all(sql, *self._range(kind), most)}

    def find(self, ids: Collection[str]) -> list[Entry]:
        return self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def of_request(self, request: str) -> list[Entry]:
        return self._select("request = ?", request)

    def remove(self, entries: Collection[Entry]) -> None:
        """Their words stay in the index until `compact`."""
        self._remove("n IN (SELECT value FROM json_each(?))", json.dumps([entry.n for entry in entries]))

    def remove_all(self) -> None:
        self._remove("n BETWEEN ? AND ?", *self._range())

    def _remove(self, where: str, *args: object) -> None:
        if n := _delete(self._store, where, *args):
            self._store.run("UPDATE recall_owners SET deleted = deleted + ? WHERE owner = ?", n, self._owner)
