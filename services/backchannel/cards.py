"""Acts and their cards. A card is decided once, by its own owner, before it expires."""

import secrets
import time
from collections.abc import Callable
from typing import Literal

from pydantic import ValidationError

from ..core.labels import mailbox
from ..core.messages import Act, Cancel, Message, Perform, Verdict
from ..core.settings import Settings
from ..core.store import Store
from ..core.tools import TOOLS
from . import gate

APPROVAL_TTL_S = 24 * 3600
MIGRATIONS = [
    """CREATE TABLE acts (token TEXT PRIMARY KEY, run TEXT, step TEXT, owner INTEGER, at REAL, outcome TEXT,
                          message_id INTEGER, reasons TEXT, act TEXT, UNIQUE (run, step));
       CREATE INDEX acts_by_time ON acts (owner, at);
       CREATE INDEX acts_by_outcome ON acts (outcome)"""
]

Outcome = Literal["allowed", "held", "approved", "denied", "expired", "refused"]


class Cards:
    def __init__(self, store: Store, settings: Settings, send: Callable[[str, Message], None]) -> None:
        store.migrate("cards", MIGRATIONS)
        self._store, self._settings, self._send = store, settings, send
        # With several owners, the shared mailbox is not any one owner's.
        alone = settings.mail and len(settings.telegram.owners) == 1
        self._own = frozenset({mailbox(settings.mail.address)} if settings.mail and alone else ())

    def judge(self, act: Act) -> None:
        if self._store.one("SELECT 1 FROM acts WHERE run = ? AND step = ?", act.run, act.step):
            return
        if problem := self._problem(act):
            self.refuse(act, problem)
            return
        reasons = gate.reasons(act, self._settings.policy.mode, self._own)
        token = secrets.token_urlsafe(16)
        self._store.run(
            "INSERT INTO acts VALUES (?, ?, ?, ?, ?, 'held', NULL, ?, ?)",
            *(token, act.run, act.step, act.owner, time.time(), "\n".join(reasons), act.model_dump_json()),
        )
        self._decide(token, "held" if reasons else "allowed")

    def refuse(self, act: Act, reason: str = "The gate could not judge it.") -> None:
        self._send("orchestrator", Verdict(run=act.run, step=act.step, outcome="refused", reasons=[reason]))

    def _problem(self, act: Act) -> str | None:
        try:
            TOOLS[act.call.tool].model_validate(act.call.args)
        except (KeyError, ValidationError):
            return "It is not a valid call."
        if act.owner not in self._settings.telegram.owners:
            return "It is not an owner's request."
        limit = self._settings.policy.acts_per_hour
        [(recent,)] = self._store.all(
            "SELECT count(*) FROM acts WHERE owner = ? AND at > ?", act.owner, time.time() - 3600
        )
        if recent >= limit:
            return f"The limit of {limit} acts an hour is reached. Wait, or raise policy.acts_per_hour."
        return None

    def tap(self, owner: int, token: str, approve: bool) -> str:
        """Gives what became of the card."""
        self.expire()
        row = self._store.one("SELECT outcome FROM acts WHERE token = ? AND owner = ?", token, owner)
        if row is None:
            return "unknown"
        if row["outcome"] != "held":
            return str(row["outcome"])
        self._decide(token, outcome := "approved" if approve else "denied")
        return outcome

    def expire(self) -> None:
        oldest = time.time() - APPROVAL_TTL_S
        for row in self._store.all("SELECT token FROM acts WHERE outcome = 'held' AND at < ?", oldest):
            self._decide(row["token"], "expired")

    def cancel(self, message: Cancel) -> None:
        self._store.run(
            "UPDATE acts SET outcome = 'cancelled', act = NULL WHERE run = ? AND outcome = 'held'",
            message.run,
        )

    def unshown(self) -> list[tuple[str, Act, str]]:
        rows = self._store.all("SELECT * FROM acts WHERE outcome = 'held' AND message_id IS NULL ORDER BY at")
        return [(row["token"], Act.model_validate_json(row["act"]), row["reasons"]) for row in rows]

    def shown(self, token: str, message_id: int) -> None:
        self._store.run("UPDATE acts SET message_id = ? WHERE token = ?", message_id, token)

    def _decide(self, token: str, outcome: Outcome) -> None:
        with self._store.transaction():
            [(stored, reasons)] = self._store.all("SELECT act, reasons FROM acts WHERE token = ?", token)
            act = Act.model_validate_json(stored)
            kept = stored if outcome == "held" else None
            self._store.run("UPDATE acts SET outcome = ?, act = ? WHERE token = ?", outcome, kept, token)
            verdict = Verdict(run=act.run, step=act.step, outcome=outcome, reasons=reasons.splitlines())
            self._send("orchestrator", verdict)
            if outcome in ("allowed", "approved") and TOOLS[act.call.tool].service == "connectors":
                perform = Perform(run=act.run, step=act.step, tool=act.call.tool, args=act.call.args)
                self._send("connectors", perform)
