"""What the planner remembers of each topic's conversation, and the variables that its plans left."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from ...core.labels import PUBLIC, Label, Source, from_vault
from ...core.messages import Origin
from ...core.storage.store import Store
from ...kernel.interpreter import codec
from ..plan.program import Vocabulary

MAX_TURNS = 12
MAX_CONVERSATIONS = 50  # for each owner, those that were used last
MAIN_CHAT = 0  # in a column `topic`
IDLE_S = 8 * 3600
KEPT_S = 86_400
MIGRATIONS = [
    """CREATE TABLE conversations (owner INTEGER PRIMARY KEY, id TEXT UNIQUE, at REAL, data TEXT);
       CREATE TABLE variables (conversation TEXT, name TEXT, run INTEGER, value TEXT,
                               PRIMARY KEY (conversation, name))""",
    """ALTER TABLE conversations RENAME TO old_conversations;
       CREATE TABLE conversations (owner INTEGER, id TEXT UNIQUE, at REAL, data TEXT, topic INTEGER,
                                   PRIMARY KEY (owner, topic));
       INSERT INTO conversations SELECT *, 0 FROM old_conversations;
       DROP TABLE old_conversations""",
]

Outcome = Literal["finished", "waiting", "declined", "failed"]


class CallState(BaseModel):
    """Of a place in a plan's code that acts."""

    line: int
    tool: str
    state: Literal["not done", "done", "perhaps done", "partly done"] = "not done"
    rounds: int = 0  # how many were done, of a loop that the planner alone laid out


class Turn(BaseModel):
    """Only the owner's words, the planner's own, and the few fixed words of `history`. Even which variables
    have a value could tell more."""

    words: str
    language: str = ""
    attachments: list[Origin] = Field(default_factory=list)
    looked: str | None = None
    answer: str = ""
    code: str = ""
    defines: frozenset[str] = frozenset()
    fields: frozenset[str] = frozenset()
    run: str = ""
    at: float = 0
    outcome: Outcome | None = None  # None: an earlier release kept none
    calls: list[CallState] = Field(default_factory=list)
    card: str = ""  # the link to the one that it waits for
    sent_to: bool = False  # it stopped in a loop of sends, and left that variable
    by_routine: bool = False
    name: str = ""  # the routine's
    showed: bool = False  # the routine showed a list


class Conversation(BaseModel):
    owner: int
    topic: int | None = None
    began: float = 0
    id: str = Field(default_factory=lambda: uuid4().hex)
    turns: list[Turn] = Field(default_factory=list)
    base: Label = PUBLIC  # of all that `look` has shown the planner, and so of whatever it writes

    def vocabulary(self, tools: frozenset[str], *coming: Turn) -> Vocabulary:
        turns = [*self.turns, *coming]
        names = {name for turn in turns for name in turn.defines}
        names |= {"attachments" for turn in turns if turn.attachments} | {
            "said" for turn in turns if turn.code and not turn.by_routine
        }
        return Vocabulary(tools, frozenset(names), frozenset(name for turn in turns for name in turn.fields))


class Conversations:
    def __init__(self, store: Store) -> None:
        store.migrate("conversations", MIGRATIONS)
        store.expire("conversations", KEPT_S)
        orphans = "DELETE FROM variables WHERE conversation NOT IN (SELECT id FROM conversations)"
        store.cleanups.append(lambda: store.run(orphans))
        self._store = store

    def _select(self, where: str, *args: object) -> list[Conversation]:
        rows = self._store.all(f"SELECT data FROM conversations WHERE {where}", *args)
        return [Conversation.model_validate_json(data) for (data,) in rows]

    def _delete(self, where: str, *args: object) -> None:
        for (id,) in self._store.all(f"SELECT id FROM conversations WHERE {where}", *args):
            self._store.run("DELETE FROM variables WHERE conversation = ?", id)
            self._store.run("DELETE FROM conversations WHERE id = ?", id)

    def current(self, owner: int, topic: int | None = None) -> Conversation:
        found = self._select(
            "owner = ? AND topic = ? AND at > ?", owner, topic or MAIN_CHAT, time.time() - IDLE_S
        )
        return found[0] if found else self.begin(owner, topic)

    def begin(self, owner: int, topic: int | None = None) -> Conversation:
        self._delete("owner = ? AND topic = ?", owner, topic or MAIN_CHAT)
        self._delete("owner = ? ORDER BY at DESC LIMIT -1 OFFSET ?", owner, MAX_CONVERSATIONS - 1)
        self._save(conversation := Conversation(owner=owner, topic=topic, began=time.time()))
        return conversation

    def drop(self, owner: int) -> None:
        """Those of all topics."""
        self._delete("owner = ?", owner)

    def going_on(self, owner: int) -> list[Conversation]:
        return [its for its in self._select("owner = ? AND at > ?", owner, time.time() - IDLE_S) if its.turns]

    def erase(
        self, owner: int, in_turn: Callable[[Turn], bool], in_value: Callable[[str], bool]
    ) -> list[int | None]:
        """The turns and values that hold something, and gives the topics that lost a turn. `base` stays,
        since the other turns may draw on it."""
        topics = []
        for conversation in self._select("owner = ?", owner):
            gone = [turn for turn in conversation.turns if in_turn(turn)]
            if gone:
                conversation.turns = [turn for turn in conversation.turns if turn not in gone]
                self._update(conversation)
                topics.append(conversation.topic)
            theirs = Conversation(owner=owner, turns=gone).vocabulary(frozenset()).names
            for name, value in self.values(conversation.id, self._names(conversation.id)).items():
                if name in theirs or in_value(value):
                    self._clear(conversation.id, name)
        return topics

    def erase_values(self, id: str, run: int, source: Source) -> None:
        """Those that a run has left, and that draw on a source."""
        sql = "SELECT name, value FROM variables WHERE conversation = ? AND run = ? AND value IS NOT NULL"
        for name, value in self._store.all(sql, id, run):
            if any(source in label.sources for label in codec.labels_in(value)):
                self._clear(id, name)

    def _names(self, id: str) -> list[str]:
        return [name for (name,) in self._store.all("SELECT name FROM variables WHERE conversation = ?", id)]

    def _clear(self, id: str, name: str) -> None:
        self._store.run("UPDATE variables SET value = NULL WHERE conversation = ? AND name = ?", id, name)

    def _update(self, conversation: Conversation) -> None:
        """It stays as idle as it was."""
        sql = "UPDATE conversations SET data = ? WHERE id = ?"
        self._store.run(sql, conversation.model_dump_json(), conversation.id)

    def _save(self, conversation: Conversation) -> None:
        row = (conversation.owner, conversation.id, time.time(), conversation.model_dump_json())
        self._store.run(
            "REPLACE INTO conversations VALUES (?, ?, ?, ?, ?)", *row, conversation.topic or MAIN_CHAT
        )

    def _live(self, id: str) -> bool:
        return bool(self._store.one("SELECT 1 FROM conversations WHERE id = ?", id))

    def _stored(self, id: str) -> Conversation | None:
        return next(iter(self._select("id = ?", id)), None)

    def turn(self, id: str, run: str) -> Turn | None:
        stored = self._stored(id)
        return next((turn for turn in stored.turns if turn.run == run), None) if stored else None

    def revise(self, id: str, turn: Turn) -> None:
        if stored := self._stored(id):
            stored.turns = [turn if old.run == turn.run else old for old in stored.turns]
            self._update(stored)

    def add(self, conversation: Conversation, turn: Turn) -> None:
        """Earlier turns are read anew: their runs may have ended while the planner was at work."""
        if not (stored := self._stored(conversation.id)):
            return
        turn.at = max([time.time(), *(old.at for old in stored.turns)])  # the clock may have been set back
        conversation.turns = [*stored.turns, turn][-MAX_TURNS:]
        self._save(conversation)
        known = conversation.vocabulary(frozenset()).names
        for name in self._names(conversation.id):
            if name not in known:
                self._store.run(
                    "DELETE FROM variables WHERE conversation = ? AND name = ?", conversation.id, name
                )

    def values(self, id: str, names: Iterable[str]) -> dict[str, str]:
        sql = "SELECT name, value FROM variables WHERE conversation = ? AND name = ? AND value IS NOT NULL"
        return {row["name"]: row["value"] for name in names for row in self._store.all(sql, id, name)}

    def keep(self, id: str, run: int, values: Mapping[str, str | None]) -> None:
        """A run that waited long does not overwrite what a newer one left."""
        for name, value in values.items() if self._live(id) else ():
            if value and any(from_vault(label) for label in codec.labels_in(value)):
                value = None  # nothing from the vault outlasts its run
            self._store.run(
                "INSERT INTO variables VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET run = excluded.run, value = excluded.value WHERE excluded.run >= run",
                *(id, name, run, value),
            )
