"""The terms of the rules that the gate has let through, and how many messages each has sent."""

import secrets
import time
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from ...core.config.boot import Boot
from ...core.messages import Act, Message
from ...core.rules import Rules, Watch, Watches, WebhookTrigger
from ...core.storage.store import Store
from ...core.tools import SavedPlan
from ...core.tools.registry import TOOLS
from .terms import Terms, messages_in, terms_of

KEPT_S = 8 * 86_400  # once its rule is gone. Undo can bring that back for seven days
MIGRATIONS = [
    """CREATE TABLE rules (n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, owner INTEGER, terms TEXT,
                           revoked INTEGER DEFAULT 0, listed INTEGER DEFAULT 0, at REAL, UNIQUE (owner, id));
       CREATE TABLE rule_sends (owner INTEGER, rule TEXT, at REAL);
       CREATE INDEX rule_sends_by_rule ON rule_sends (rule, at)"""
]


class StoredTerms(NamedTuple):
    n: int
    id: str
    terms: Terms
    revoked: bool
    listed: bool  # the orchestrator says that the rule is there

    @property
    def may_send(self) -> bool:
        return self.terms.writes and not self.revoked

    @property
    def audit_line(self) -> str:
        to = ", ".join(sorted(self.terms.granted)) or "no reader"
        return f"rule {self.n} ({to}; {self.terms.per_day} a day; code {self.terms.digest[:16]})"


class RuleGrants:
    def __init__(self, store: Store, boot: Boot, send: Callable[[str, Message], None]) -> None:
        store.migrate("rules", MIGRATIONS)
        store.expire("rules", KEPT_S, "NOT listed")
        store.expire("rule_sends", 2 * 86_400)
        self._store, self._settings, self._send = store, boot.settings, send

    def let_through(self, act: Act, *, asked: bool) -> None:
        """Notes an act that the gate or, if `asked`, the owner has allowed."""
        if act.rule and not asked:
            for _ in range(messages_in(act)):
                self._store.run(
                    "INSERT INTO rule_sends VALUES (?, ?, ?)", act.owner, act.rule.id, time.time()
                )
        tool = act.call.validated(TOOLS[act.call.tool])
        if isinstance(tool, SavedPlan) and (terms := terms_of(act.call, self._settings)):
            if isinstance(terms.trigger, WebhookTrigger):
                terms.trigger.secret = secrets.token_urlsafe(32)
            self._store.run(
                "INSERT OR IGNORE INTO rules (id, owner, terms, revoked, at) VALUES (?, ?, ?, ?, ?)",
                *(tool.identity(act.run), act.owner, terms.model_dump_json(), terms.writes and not asked),
                time.time(),
            )

    def terms(self, owner: int, rule: str) -> Terms | None:
        row = self._store.one(
            "SELECT terms FROM rules WHERE owner = ? AND id = ? AND NOT revoked", owner, rule
        )
        return Terms.model_validate_json(row["terms"]) if row else None

    def stored(self, owner: int) -> list[StoredTerms]:
        sql = "SELECT n, id, terms, revoked, listed FROM rules WHERE owner = ? ORDER BY n"
        return [
            StoredTerms(n, id, Terms.model_validate_json(terms), revoked, listed)
            for n, id, terms, revoked, listed in self._store.all(sql, owner)
        ]

    def name_behind(self, act: Act) -> str:
        """Of the rule that has made the act, as the gate noted it. Empty unless that rule's code has."""
        made_by = (act.rule.id, act.rule.digest) if act.rule else None
        stored = self.stored(act.owner) if made_by else []
        return next((rule.terms.name for rule in stored if (rule.id, rule.terms.digest) == made_by), "")

    def granted_by(self, act: Act) -> list[StoredTerms]:
        """The approval to send, if letting this act through has stored one."""
        tool = act.call.validated(TOOLS[act.call.tool])
        if not isinstance(tool, SavedPlan):
            return []
        id, its = tool.identity(act.run), self.stored(act.owner)
        return [rule for rule in its if rule.id == id and rule.may_send]

    def revoke(self, rule: StoredTerms) -> None:
        self._store.run("UPDATE rules SET revoked = 1 WHERE n = ?", rule.n)

    def sent_today(self, owner: int, rule: str) -> int:
        """With no card, since midnight on the owner's clock."""
        today = datetime.fromtimestamp(time.time(), self._settings.timezone)
        midnight = today.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        sql = "SELECT count(*) FROM rule_sends WHERE owner = ? AND rule = ? AND at >= ?"
        return int(self._store.all(sql, owner, rule, midnight)[0][0])

    def on_rules(self, rules: Rules) -> None:
        """The orchestrator can only choose among the triggers that have passed the gate."""
        watches, there = list[Watch](), {*rules.on, *rules.off}
        for row in self._store.all("SELECT * FROM rules WHERE owner = ? ORDER BY n", rules.owner):
            if row["listed"] != (row["id"] in there):
                sql = "UPDATE rules SET listed = NOT listed, at = ? WHERE n = ?"
                self._store.run(sql, time.time(), row["n"])
            if row["id"] in rules.on and (trigger := Terms.model_validate_json(row["terms"]).trigger):
                watches.append(Watch(rule=row["id"], since=rules.on[row["id"]], trigger=trigger))
        self._send("connectors", Watches(owner=rules.owner, watches=watches))
