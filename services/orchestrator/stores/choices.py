"""The last list that an owner asked for in each topic, and their routines'. `pick` takes from one."""

import json
import re
import time
from collections.abc import Callable
from uuid import uuid4

from ...core.errors import Refusal
from ...core.inert import stripped
from ...core.labels import ANYONE, PUBLIC, Label, from_vault
from ...core.language import tr, tr_later
from ...core.messages import Answer
from ...core.storage.store import Store
from ...kernel.interpreter import codec
from .conversations import IDLE_S, MAIN_CHAT, MAX_CONVERSATIONS
from .journal import Run

MIGRATIONS = [
    """CREATE TABLE choices (owner INTEGER PRIMARY KEY, id TEXT, at REAL, imitated INTEGER, items TEXT);
       INSERT INTO choices SELECT owner, '', at, 0, value FROM variables
           JOIN conversations ON id = conversation WHERE name = '#choices' AND value IS NOT NULL;
       DELETE FROM variables WHERE name = '#choices'""",
    """ALTER TABLE choices RENAME TO old_choices;
       CREATE TABLE choices (owner INTEGER, id TEXT, at REAL, imitated INTEGER, items TEXT,
                             routine TEXT, sudden INTEGER, PRIMARY KEY (owner, routine));
       INSERT INTO choices SELECT *, '', 0 FROM old_choices;
       DROP TABLE old_choices""",
    """ALTER TABLE choices RENAME TO old_choices;
       CREATE TABLE choices (owner INTEGER, id TEXT, at REAL, imitated INTEGER, items TEXT, routine TEXT,
                             sudden INTEGER, topic INTEGER, PRIMARY KEY (owner, topic, routine));
       INSERT INTO choices SELECT *, 0 FROM old_choices;
       DROP TABLE old_choices""",
]
MAX_ROUTINE_LISTS = 3  # for each topic
IN_MIND_S = 3600  # for this long, the owner may still be answering a list
NOTICED_S = 60  # after this long, they have seen a newer one that came unasked
CHOICES = "#choices"  # among a run's variables; no plan can name it
NUMBERED_LINE = re.compile(
    r"""^ (?: [^\w\n] | _ )* (?: [^\W\d]{1,6} \W{1,3} )?             # a bullet, or a word such as "No."
        (?: \d{1,3} (?: [.):_\]] (?!\d) | \ ?[-–·]\  | \W?\u20e3 )   # not a count, an amount or a date
          | [①-⓿❶-➓] )""",
    re.MULTILINE | re.VERBOSE,
)
CHOSEN_BY_ANYONE = Label(frozenset({ANYONE}), None)
UNSURE = tr_later("I am not sure which list you mean, so I picked nothing from it. Ask me to show it again.")


def any_from_vault(items: list[str]) -> bool:
    return any(from_vault(label) for item in items for label in codec.labels_in(item))


class Choices:
    def __init__(self, store: Store) -> None:
        store.migrate("choices", MIGRATIONS)
        store.expire("choices", IDLE_S)
        self._store = store

    def save(self, owner: int, items: list[str] | None, routine: str = "", topic: int | None = None) -> str:
        """Returns the list's id. `items` are in `codec`'s form, or None if nothing may be picked from it.
        Nothing from the vault outlasts its run."""
        kept = None if items is None or any_from_vault(items) else json.dumps(items)
        now, topic = time.time(), topic or MAIN_CHAT
        recent = "SELECT 1 FROM choices WHERE owner = ? AND topic = ? AND at > ?"
        sudden = bool(routine and self._store.one(recent, owner, topic, now - IN_MIND_S))
        row = (owner, id := uuid4().hex, now, kept, routine, sudden)
        self._store.run("REPLACE INTO choices VALUES (?, ?, ?, 0, ?, ?, ?, ?)", *row, topic)
        self._keep_newest(MAX_ROUTINE_LISTS, "owner = ? AND topic = ? AND routine != ''", owner, topic)
        self._keep_newest(MAX_CONVERSATIONS, "owner = ? AND routine = ''", owner)
        return id

    def _keep_newest(self, most: int, where: str, *args: object) -> None:
        older = f"SELECT rowid FROM choices WHERE {where} ORDER BY at DESC LIMIT -1 OFFSET ?"
        self._store.run(f"DELETE FROM choices WHERE rowid IN ({older})", *args, most)

    def forget(self, owner: int, topic: int | None = None) -> None:
        self._store.run("DELETE FROM choices WHERE owner = ? AND topic = ?", owner, topic or MAIN_CHAT)

    def erase(self, owner: int, in_items: Callable[[str], bool]) -> None:
        sql = "SELECT rowid, items FROM choices WHERE owner = ? AND items IS NOT NULL"
        for rowid, items in self._store.all(sql, owner):
            if in_items(items):
                self._store.run("DELETE FROM choices WHERE rowid = ?", rowid)

    def latest(self, owner: int, topic: int | None = None) -> str:
        sql = "SELECT id FROM choices WHERE owner = ? AND topic = ? ORDER BY at DESC"
        row = self._store.one(sql, owner, topic or MAIN_CHAT)
        return str(row["id"]) if row else ""

    def note_message(self, owner: int, text: str, label: Label, topic: int | None = None) -> None:
        """An outsider's numbered lines can pass for a list, and so choose the number that the owner gives."""
        if not label.trusted and NUMBERED_LINE.search(stripped(text)):
            # What is sent to a deleted topic comes in the main chat.
            sql = "UPDATE choices SET imitated = 1 WHERE owner = ? AND topic IN (?, ?)"
            self._store.run(sql, owner, topic, MAIN_CHAT)

    def offer(self, run: Run) -> None:
        """Returns the run the list, unless its request was written with another in view. An outsider can time
        a routine's list to come while the owner is answering an earlier one, and so choose the item."""
        sql = "SELECT * FROM choices WHERE owner = ? AND id = ? AND items IS NOT NULL"
        for row in self._store.all(sql, run.owner, run.list_in_view):
            unnoticed = row["sudden"] and run.now.timestamp() - row["at"] < NOTICED_S
            strayed = row["topic"] != (run.topic or MAIN_CHAT)  # so what came after it here is not known
            run.variables[CHOICES] = row["items"]
            run.list_imitated = bool(row["imitated"] or unnoticed or strayed)


def pick(run: Run, number: int) -> Answer:
    """The item's own labels are inside its value."""
    if CHOICES not in run.variables:
        raise Refusal(tr(UNSURE))
    items = json.loads(run.variables[CHOICES])
    if not 1 <= number <= len(items):
        raise Refusal(tr("The last list that I showed has no item with that number."))
    return Answer(value=items[number - 1], label=CHOSEN_BY_ANYONE if run.list_imitated else PUBLIC)
