"""What has set a rule off, from when it is heard of until its run has ended."""

from pydantic import BaseModel, JsonValue

from ...core.messages import Answer
from ...core.storage.store import Store

MIGRATIONS = [
    """CREATE TABLE firings (n INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER, rule TEXT, mail TEXT,
                             files INTEGER, run TEXT, held INTEGER DEFAULT 0, data TEXT, UNIQUE (rule, mail));
       CREATE INDEX firings_by_rule ON firings (rule, run, n);
       CREATE INDEX firings_by_mail ON firings (mail);
       CREATE INDEX firings_by_run ON firings (run)"""
]


class Firing(BaseModel):
    """It has one of the two."""

    mail: dict[str, JsonValue] | None = None  # the arguments of `mail.arrived`
    item: Answer | None = None  # a TriggerItem, with its label


class Firings:
    def __init__(self, store: Store) -> None:
        store.migrate("firings", MIGRATIONS)
        self._store = store

    def add(self, owner: int, rule: str, firing: Firing, *, files: bool = False) -> None:
        """`files`: the rule may move its mail, which would take that away from under other rules."""
        self._store.run(
            "INSERT OR IGNORE INTO firings (owner, rule, mail, files, data) VALUES (?, ?, ?, ?, ?)",
            *(owner, rule, firing.mail and str(firing.mail["key"]), files, firing.model_dump_json()),
        )

    def rules(self, owner: int) -> list[str]:
        """Those that have any."""
        return [
            rule for (rule,) in self._store.all("SELECT DISTINCT rule FROM firings WHERE owner = ?", owner)
        ]

    def waiting(self, rule: str) -> int:
        return int(self._store.all("SELECT count(*) FROM firings WHERE rule = ? AND run IS NULL", rule)[0][0])

    def begun(self, rule: str) -> tuple[int, int]:
        """How many runs are at work, and how many wait for a tap."""
        sql = "SELECT held FROM firings WHERE rule = ? AND run NOT NULL"
        held = [held for (held,) in self._store.all(sql, rule)]
        return held.count(0), held.count(1)

    def next(self, rule: str) -> tuple[int, Firing] | None:
        """The oldest that can begin. A rule that files a mail has it after the others."""
        row = self._store.one(
            "SELECT n, data FROM firings f WHERE rule = ? AND run IS NULL AND NOT (files AND EXISTS"
            " (SELECT 1 FROM firings o WHERE o.mail = f.mail AND (o.files, o.n) < (f.files, f.n)))"
            " ORDER BY n LIMIT 1",
            rule,
        )
        return (row["n"], Firing.model_validate_json(row["data"])) if row else None

    def begin(self, n: int, run: str) -> None:
        self._store.run("UPDATE firings SET run = ?, data = NULL WHERE n = ?", run, n)

    def hold(self, run: str) -> None:
        self._store.run("UPDATE firings SET held = 1 WHERE run = ?", run)

    def end(self, run: str) -> None:
        self._store.run("DELETE FROM firings WHERE run = ?", run)

    def drop(self, rule: str) -> int:
        """Those that have not begun. Returns their number."""
        return self._store.run("DELETE FROM firings WHERE rule = ? AND run IS NULL", rule)
