"""The last runs of each rule and routine, silent ones too, and what its model calls have cost each day."""

import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ...core.labels import LABEL, PUBLIC, Label, from_vault
from ...core.storage.store import Store
from .conversations import Outcome
from .journal import Journal, Run

KEPT_RUNS = 5
DAYS = 30
MIGRATIONS = [
    """CREATE TABLE rule_runs (n INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT UNIQUE, rule TEXT, at REAL,
                               outcome TEXT, about TEXT, label TEXT);
       CREATE INDEX rule_runs_by_rule ON rule_runs (rule, n);
       CREATE TABLE rule_costs (rule TEXT, day TEXT, usd REAL, at REAL, PRIMARY KEY (rule, day))"""
]


class LastRun(NamedTuple):
    at: float
    outcome: Outcome
    about: str
    label: Label


class RuleLog:
    def __init__(self, store: Store, journal: Journal, zone: ZoneInfo) -> None:
        store.migrate("rule_log", MIGRATIONS)
        store.expire("rule_costs", (DAYS + 1) * 86_400)
        store.expire("rule_runs", DAYS * 86_400, "rule NOT IN (SELECT id FROM entries)")
        self._store, self._journal, self._zone = store, journal, zone

    def _today(self) -> date:
        return datetime.fromtimestamp(time.time(), self._zone).date()

    def ended(self, run: Run, outcome: Outcome) -> None:
        if not run.routine or run.on_trial:
            return
        about, label = ("", PUBLIC) if from_vault(run.about_label) else (run.about, run.about_label)
        row = (run.id, run.routine, run.now.timestamp(), outcome, about, LABEL.dump_json(label).decode())
        self._store.run("REPLACE INTO rule_runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)
        old = "SELECT n FROM rule_runs WHERE rule = ? ORDER BY n DESC LIMIT -1 OFFSET ?"
        self._store.run(f"DELETE FROM rule_runs WHERE n IN ({old})", run.routine, KEPT_RUNS)

    def spent(self, run: str, usd: float) -> None:
        """A job's output may come after its run has ended."""
        if not usd:
            return
        ended = self._store.one("SELECT rule FROM rule_runs WHERE run = ?", run)
        active = None if ended else self._journal.run(run)
        if rule := ended["rule"] if ended else active and not active.on_trial and active.routine:
            self._store.run(
                "INSERT INTO rule_costs VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET usd = usd + ?3",
                *(rule, self._today().isoformat(), usd, time.time()),
            )

    def erase(self, owner: int, holds: Callable[[str], bool]) -> None:
        """What runs were about. Of a removed rule the owner is not known, and nobody is shown its runs."""
        sql = "SELECT n, about FROM rule_runs WHERE rule NOT IN (SELECT id FROM entries WHERE owner != ?)"
        for n, about in self._store.all(sql, owner):
            if holds(about):
                self._store.run("UPDATE rule_runs SET about = '' WHERE n = ?", n)

    def last(self, rule: str) -> list[LastRun]:
        """Newest first."""
        sql = "SELECT at, outcome, about, label FROM rule_runs WHERE rule = ? ORDER BY n DESC"
        rows = self._store.all(sql, rule)
        return [LastRun(at, outcome, about, LABEL.validate_json(label)) for at, outcome, about, label in rows]

    def cost(self, rule: str, days: int) -> float:
        """Today is one of the days."""
        before = (self._today() - timedelta(days=days)).isoformat()
        sql = "SELECT total(usd) FROM rule_costs WHERE rule = ? AND day > ?"
        return float(self._store.all(sql, rule, before)[0][0])
