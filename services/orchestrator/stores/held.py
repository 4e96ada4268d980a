"""Messages that wait for the end of quiet hours or for the digest, and when each rule last alerted."""

import time
from collections.abc import Callable

from pydantic import Field

from ...core.labels import Label
from ...core.messages import Data, File
from ...core.storage.store import Store
from .conversations import Outcome
from .journal import Run

HOUR_S = 3600
MIGRATIONS = [
    """CREATE TABLE held (n INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER, for_digest INTEGER, at REAL,
                          bytes INTEGER, data TEXT);
       CREATE INDEX held_by_owner ON held (owner, for_digest, at, bytes);
       CREATE TABLE rule_alerts (rule TEXT, at REAL);
       CREATE INDEX rule_alerts_by_rule ON rule_alerts (rule)""",
    """ALTER TABLE held ADD run TEXT;
       ALTER TABLE held ADD outcome TEXT DEFAULT 'waiting';
       CREATE INDEX held_by_run ON held (run)""",
]


class Held(Data):
    """It has all that it takes to be sent, since its rule and its run may be gone by then."""

    text: str = ""
    label: Label
    topic: int | None
    rule: str = ""
    heading: str = ""
    written: float = 0
    files: list[File] = Field(default_factory=list)
    markup: bool = False
    choices: list[str] | None = None  # if it is a list
    receipt: str = ""  # the token of one that is worded when it is sent
    writer: Run | None = None  # as much of its run as the planner's history needs
    outcome: Outcome = "waiting"  # of that run, by the time that it is taken


class HeldMessages:
    def __init__(self, store: Store) -> None:
        store.migrate("held", MIGRATIONS)
        store.expire("rule_alerts", HOUR_S)
        self._store = store

    def add(self, owner: int, held: Held, *, for_digest: bool) -> None:
        held.written = time.time()
        data = held.model_dump_json()
        row = (owner, for_digest, held.written, len(data.encode()), data, held.writer and held.writer.id)
        self._store.run("INSERT INTO held VALUES (NULL, ?, ?, ?, ?, ?, ?, 'waiting')", *row)

    def note_outcome(self, run: str, outcome: Outcome) -> None:
        self._store.run("UPDATE held SET outcome = ? WHERE run = ?", outcome, run)

    def size(self, owner: int) -> tuple[int, float]:
        """How many there are, and their bytes."""
        [(count, size)] = self._store.all("SELECT count(*), total(bytes) FROM held WHERE owner = ?", owner)
        return count, size

    def oldest(self, owner: int, now: float, *, for_digest: bool) -> float | None:
        """When it came. One that a wrong clock dated ahead counts from now, and does not wait until then."""
        which = "owner = ?1 AND for_digest = ?2"
        self._store.run(f"UPDATE held SET at = ?3 WHERE {which} AND at > ?3", owner, for_digest, now)
        at: float | None = self._store.all(f"SELECT min(at) FROM held WHERE {which}", owner, for_digest)[0][0]
        return at

    def take(self, owner: int, *, digest: bool) -> list[Held]:
        """Those of the quiet hours, and with `digest` the others too. Oldest first."""
        sql = "DELETE FROM held WHERE owner = ? AND for_digest <= ? RETURNING n, data, outcome"
        rows = sorted(map(tuple, self._store.all(sql, owner, digest)))
        return [Held.model_validate_json(data).model_copy(update={"outcome": its}) for _, data, its in rows]

    def erase(self, owner: int, holds: Callable[[str], bool]) -> int:
        """Returns how many went. A receipt stays, for its Undo button."""
        rows = self._store.all("SELECT n, data FROM held WHERE owner = ?", owner)
        gone = (
            n for n, data in rows if not (its := Held.model_validate_json(data)).receipt and holds(its.text)
        )
        return sum(self._store.run("DELETE FROM held WHERE n = ?", n) for n in gone)

    def may_alert(self, rule: str, most: int, messages: int) -> bool:
        """Counts an alert of so many messages, unless the rule has had `most` in the last hour."""
        sql = "SELECT count(*) FROM rule_alerts WHERE rule = ? AND abs(at - ?) < ?"
        if may := self._store.all(sql, rule, time.time(), HOUR_S)[0][0] < most:
            for _ in range(min(messages, most)):
                self._store.run("INSERT INTO rule_alerts VALUES (?, ?)", rule, time.time())
        return bool(may)
