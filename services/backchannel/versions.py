"""Which acts are versions of one message, so that two taps never send two of them.

Two acts of different runs are, if they answer the same mail, or write to the same people on the same subject.
Each of a rule's acts has a cause of its own, so for those that are no replies a subject proves nothing.
"""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from hashlib import sha256
from typing import Any

from ..core.messages import Act
from ..core.storage.store import Store
from ..core.tools.registry import TOOLS

REMEMBER_S = 7 * 86_400  # a run can wait for several cards in turn
MIGRATIONS = [
    """CREATE TABLE versions (key TEXT, owner INTEGER, run TEXT, step TEXT, asked_at REAL, followed INTEGER,
                              steered INTEGER, outcome TEXT, at REAL);
       CREATE INDEX versions_by_key ON versions (key);
       CREATE INDEX versions_by_step ON versions (run, step)"""
]
# The argument that says what a message is about, besides its destination.
SUBJECTS = {
    "mail.send": "subject",
    "mail.reply": "m",
    "mail.forward": "m",
    "mail.send_draft": "m",
    "calendar.invite": "title",
    "github.comment": "issue",
    "sms.send": "to",
}
PREFIXES = re.compile(r"^((re|fwd?|aw|wg|tr|rv) ?: ?)+")
SAME_MAIL = "mail "


@dataclass(frozen=True)
class Version:
    run: str
    step: str  # of the act that has the card
    asked_at: float  # 0 for a routine's
    followed: bool
    steered: bool  # an outsider had a say in whom it goes to, in its subject, or in whether it goes
    outcome: str = "held"
    at: float = 0  # of that outcome

    @classmethod
    def of(cls, act: Act) -> "Version":
        call = act.call
        aim = call.label(*TOOLS[call.tool].destination, SUBJECTS.get(call.tool, ""))
        return cls(act.run, act.step, act.asked_at, call.followed, not aim.trusted)

    def replaces(self, other: "Version") -> bool:
        """Only an owner's newer request does, and no outsider can aim it at what the owner spelled out."""
        return self.asked_at > other.asked_at and not self.followed and (other.steered or not self.steered)


def _keys(act: Act) -> set[str]:
    """Digests, since a subject may be a secret."""

    def key(*parts: object) -> str:
        return sha256(json.dumps(parts).encode()).hexdigest()

    if act.call.tool not in SUBJECTS:
        return set()
    tool: Any = act.call.validated(TOOLS[act.call.tool])
    about, kind = getattr(tool, SUBJECTS[tool.id]), tool.id.partition(".")[0]
    same_mail = set[str]()
    if tool.id in ("mail.forward", "mail.send_draft"):
        place = tool.m.place.model_dump(exclude={"writers"})
        same_mail = {key(tool.id, person.lower(), place) for person in tool.to}
    if act.rule and not tool.replies:
        return same_mail
    if kind == "github":
        return {key(kind, about.thread.name.lower())}
    subject = PREFIXES.sub("", " ".join(getattr(about, "subject", about).casefold().split()))
    to = [tool.m.reply_to] if tool.replies else tool.to if isinstance(tool.to, list) else [tool.to]
    keys = {key(kind, person.lower(), subject) for person in to} | {
        key(kind, sorted(tool.audience()), subject)
    }
    if tool.replies and tool.m.message_id:  # with the address, because anyone can copy a mail's id
        keys.add(SAME_MAIL + key(tool.m.reply_to.lower(), tool.m.message_id))
    return keys | same_mail


class Versions:
    """Those that wait on a card, or were let through."""

    def __init__(self, store: Store) -> None:
        store.migrate("versions", MIGRATIONS)
        store.expire("versions", REMEMBER_S)
        self._store = store

    def add(self, acts: Sequence[Act]) -> None:
        """The acts of one card. The first is the one that its run has submitted."""
        for act in acts:
            for key in _keys(act):
                run, _, *facts, _ = astuple(Version.of(act))
                row = (key, act.owner, run, acts[0].step, *facts, time.time())
                self._store.run("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def settle(self, act: Act, outcome: str) -> None:
        if outcome in ("allowed", "approved"):
            sql = "UPDATE versions SET outcome = ?, at = ? WHERE run = ? AND step = ?"
            self._store.run(sql, outcome, time.time(), act.run, act.step)
        else:
            self._store.run("DELETE FROM versions WHERE run = ? AND step = ?", act.run, act.step)

    def others(self, act: Act) -> list[Version]:
        """A routine may well write to the same people on the same subject each time, so among routines
        only answers to the same mail count."""
        sql = "SELECT * FROM versions WHERE key = ? AND owner = ? AND run != ?"
        found = (
            Version(*row[2:])
            for key in sorted(_keys(act))
            for row in self._store.all(sql, key, act.owner, act.run)
            if act.asked_at or row["asked_at"] or key.startswith(SAME_MAIL)
        )
        return list(dict.fromkeys(found))

    def outdated(self, act: Act) -> bool:
        """Whether a newer request has already put another version in its place."""
        past = (other for other in self.others(act) if other.asked_at <= time.time())  # clocks get set back
        return bool(act.asked_at) and any(other.replaces(Version.of(act)) for other in past)

    def too_late(self, act: Act) -> bool:
        """Whether another version was approved while this one was being written."""
        approvals = (other.at for other in self.others(act) if other.outcome == "approved")
        return bool(act.asked_at) and any(act.asked_at <= at <= time.time() for at in approvals)
