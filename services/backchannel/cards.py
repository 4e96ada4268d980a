"""Acts and their cards. A card is decided once, by its own owner, before it expires."""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Literal

from ..core.config.boot import Boot
from ..core.errors import Refusal
from ..core.labels import VAULT, Label, SourceKind, from_vault
from ..core.language import english, speaking, tr, tr_later
from ..core.messages import Act, Answer, Cancel, File, Message, Opened, Perform, Verdict
from ..core.runtime import metrics
from ..core.storage.audit import Audit
from ..core.storage.store import Store
from ..core.storage.switches import Switches
from ..core.storage.vault import Vault, VaultEntry
from ..core.tools import VaultRead
from ..core.tools.registry import TOOLS
from . import batches, edits, readers, wording
from .admission import Admission, tally_of, valid_tool
from .reasons import stored_rules, worded
from .standing import Grant, Standing
from .versions import Version, Versions

APPROVAL_TTL_S = 24 * 3600
REMEMBER_S = 30 * 86_400
MIGRATIONS = [
    """CREATE TABLE acts (token TEXT PRIMARY KEY, run TEXT, step TEXT, owner INTEGER, at REAL, outcome TEXT,
                          message_id INTEGER, reasons TEXT, act TEXT, UNIQUE (run, step));
       CREATE INDEX acts_by_time ON acts (owner, at);
       CREATE INDEX acts_by_outcome ON acts (outcome)""",
    "ALTER TABLE acts ADD file TEXT",
    """ALTER TABLE acts ADD tally TEXT DEFAULT 'act';
       ALTER TABLE acts ADD language TEXT;
       ALTER TABLE acts ADD texts TEXT;
       ALTER TABLE acts ADD notice TEXT;
       CREATE INDEX acts_with_notice ON acts (notice) WHERE notice NOT NULL""",
]
# In a button's data, so never translated.
APPROVE, DENY, ALWAYS = "Approve", "Deny", "Always"
WHILE_PAUSED = "waiting, because Pratique is paused"
CHANGED = tr_later("Its tool was changed or removed while the card waited. Ask again.")
UNJUDGED = tr_later("The gate could not judge it.")
TOO_LATE = tr_later(
    "You approved another version after you asked for this one, so I did not send a second."
    " Ask again if you want both."
)
REPLACED = tr_later("Another version took its place.")

Outcome = Literal["allowed", "held", "approved", "denied", "expired", "cancelled", "replaced"]
# What the bot has yet to do about a card that it has shown: close its buttons, say that another version
# has replaced it, waits beside it or has passed it, or show it again.
Notice = Literal["closed", "replaced", "rival", "passed", "again"]


@dataclass
class Pending:
    token: str
    act: Act  # its `upcoming` are the other acts on the card
    reasons: str
    file: VaultEntry | None  # the vault file as it was when the card was made
    texts: dict[int, str] = field(default_factory=dict)  # the owner's own, by place in `acts`

    @property
    def acts(self) -> list[Act]:
        """What an approval would do."""
        return [edits.edited(act, self.texts.get(n)) for n, act in enumerate([self.act, *self.act.upcoming])]


@dataclass
class Shown:
    token: str
    owner: int
    message_id: int
    outcome: str
    notice: Notice
    language: str


def fingerprint(grant: Grant) -> str:
    """Goes into the Always button, so that it grants only what was said beside it."""
    return sha256(grant.sentence.encode(errors="replace")).hexdigest()[:16]


class Cards:
    def __init__(self, store: Store, boot: Boot, send: Callable[[str, Message], None]) -> None:
        store.migrate("cards", MIGRATIONS)
        store.expire("acts", REMEMBER_S, "outcome != 'held'")
        self._store, self._boot, self._send = store, boot, send
        self._admission = Admission(store, boot, self.vault)
        self.link = ""  # opens the control bot
        self.standing = Standing(store, boot, send)
        self.readers = self.standing.readers
        self.prompts, self._versions = edits.Prompts(store), Versions(store)
        self._approvals, self._announced = batches.Approvals(store, APPROVAL_TTL_S), batches.Announced()
        self.audit, self._switches = Audit(boot.places), Switches(boot.places)
        metrics.CARDS.set_function(
            lambda: store.all("SELECT count(*) FROM acts WHERE outcome = 'held'")[0][0]
        )
        for card in self.pending("true"):
            # After an upgrade, or a change to an MCP server's tools.
            if not all(map(valid_tool, [card.act, *card.act.upcoming])):
                self.withdraw(card, CHANGED)
        for card in self.pending("language IS NULL"):  # an earlier release made it
            with store.transaction():
                [[at]] = store.all("UPDATE acts SET language = '' WHERE token = ? RETURNING at", card.token)
                self._versions.add([card.act.model_copy(update={"asked_at": at})])

    def vault(self, owner: int) -> Vault:
        return Vault(self._boot.places, owner, self._boot.secrets["vault_key"])

    def judge(self, act: Act) -> None:
        if self._store.one("SELECT 1 FROM acts WHERE run = ? AND step = ?", act.run, act.step):
            return
        with speaking(act.language), self._store.transaction():
            if obstacle := self._admission.obstacle(act):
                with english():
                    logged = self._admission.obstacle(act)
                later = obstacle == self._admission.obstacle_for_now(act)
                self._refuse(act, obstacle, in_english=logged or obstacle, later=later)
            elif self._versions.outdated(act):
                self._decide(self._add(act, [], "", {}), "replaced")
            elif self._versions.too_late(act):
                self.refuse(act, TOO_LATE)
            elif approval := self._approvals.take(act):  # only now: it may be older than another version
                texts = {} if approval.text is None else {0: approval.text}
                self._decide(self._add(act, [], self.reasons(act), texts), "approved")
            else:
                reasons = self.reasons(act)
                upcoming = self._announced.after(act, asks=bool(reasons))
                card = self._add(act, self._like_acts(act, upcoming) if reasons else [], reasons, {})
                self._versions.add(card.acts)
                self._meet_rivals(card, "rival" if reasons else "passed")
                self._decide(card, "held" if reasons else "allowed")

    def reasons(self, act: Act) -> str:
        return "\n".join(worded(reason) for reason in self.standing.judge(act))

    def _add(self, act: Act, upcoming: list[Act], reasons: str, texts: dict[int, str]) -> Pending:
        tool, act = valid_tool(act), act.model_copy(update={"upcoming": upcoming})
        file = self.vault(act.owner).find(tool.name) if isinstance(tool, VaultRead) else None
        card = Pending(secrets.token_urlsafe(16), act, reasons, file, texts)
        self._store.run(
            "INSERT INTO acts VALUES (?, ?, ?, ?, ?, 'held', NULL, ?, ?, ?, ?, ?, NULL, NULL)",
            *(card.token, act.run, act.step, act.owner, time.time(), reasons, act.model_dump_json()),
            *(file.model_dump_json() if file else None, tally_of(tool, by_rule=bool(act.rule)), act.language),
        )
        return card

    def _like_acts(self, first: Act, upcoming: list[Act]) -> list[Act]:
        """Those that share its card. A vault file always has a card to itself."""
        found: list[Act] = []
        for act in [] if first.call.tool == VaultRead.id else upcoming:
            alike = (act.run, act.owner, act.call.tool) == (first.run, first.owner, first.call.tool)
            valid = alike and valid_tool(act)
            if not valid or self._versions.outdated(act) or self._versions.too_late(act):
                break  # the run will end there
            if self.standing.judge(act):
                found.append(act.model_copy(update={"upcoming": []}))
        return found[: batches.MAX_ACTS - 1]

    def _meet_rivals(self, card: Pending, notice: Notice | None) -> None:
        """Withdraws the waiting versions that this card replaces, and leaves a notice on any others.
        Without a notice, it withdraws them all."""
        for act in card.acts:
            for other in self._versions.others(act):
                for rival in self.pending("run = ? AND step = ?", other.run, other.step):
                    if notice and not Version.of(act).replaces(other):
                        self._notify(rival.token, notice)
                    else:
                        self._decide(rival, "replaced")

    def refuse(self, act: Act, reason: str = UNJUDGED) -> None:
        with speaking(act.language):
            self._refuse(act, tr(reason), in_english=reason)

    def _refuse(self, act: Act, reason: str, in_english: str, *, later: bool = False) -> None:
        metrics.ACTS.labels("refused").inc()
        self.audit.add(act.owner, f"refused {wording.request_id(act)} {act.call.tool[:40]}: {in_english}")
        verdict = Verdict(run=act.run, step=act.step, outcome="refused", reasons=[reason], later=later)
        self._send("orchestrator", verdict)

    def withdraw(self, card: Pending, reason: str) -> None:
        with self._store.transaction():
            if self.pending("token = ?", card.token):  # it may have been replaced while it was being shown
                self._close(card, "cancelled")
                self.refuse(card.act, reason)

    def pending(self, where: str, *args: object) -> list[Pending]:
        sql = f"SELECT token, act, reasons, file, texts FROM acts WHERE outcome = 'held' AND {where}"
        return [
            Pending(
                token,
                Act.model_validate_json(act),
                reasons,
                VaultEntry.model_validate_json(file) if file else None,
                dict(json.loads(texts or "[]")),
            )
            for token, act, reasons, file, texts in self._store.all(f"{sql} ORDER BY at", *args)
        ]

    def waiting(self, owner: int, token: str) -> Pending | None:
        self.expire()
        return next(iter(self.pending("token = ? AND owner = ?", token, owner)), None)

    def outcome(self, owner: int, token: str) -> str:
        row = self._store.one("SELECT outcome FROM acts WHERE token = ? AND owner = ?", token, owner)
        return str(row["outcome"]) if row else "unknown"

    def offer(self, card: Pending) -> Grant | None:
        """What Always would grant. On a card for several acts, that must be the same for each."""
        first, *others = map(self.standing.offer, card.acts)
        return first if all(other == first for other in others) else None

    def tap(self, owner: int, token: str, button: str, seen: str | None = None) -> str:
        """Applies the owner's tap, and returns the card's outcome.

        `seen` is the fingerprint in an Always button. That of an earlier release has an empty one.
        """
        if card := self.waiting(owner, token):
            if button == DENY:
                self._decide(card, "denied")
            elif self._switches.paused:
                return WHILE_PAUSED
            elif button == APPROVE:
                self._decide(card, "approved")
            elif button == ALWAYS:
                self._always(card, seen)
        return self.outcome(owner, token)

    def _always(self, card: Pending, seen: str | None) -> None:
        owner = card.act.owner
        if seen == "" and (reader := readers.offer(card.act, card.reasons)):
            self._decide(card, "approved")
            self.readers.grant(owner, *reader)
            with english():
                self.audit.add(owner, f"granted: {readers.worded(*reader)}")
            return
        with speaking(card.act.language):
            if (grant := self.offer(card)) and seen in (None, fingerprint(grant)):
                self._decide(card, "approved")
                self._notify(card.token, "closed")  # the button may have been on another message
                self.standing.grant(owner, grant)
                with english():
                    self.audit.add(owner, f"granted: {grant.sentence}")

    def edit(self, card: Pending, member: int, text: str) -> Pending:
        """Gives the card with the owner's text. Its token is new, so no old button can send anything."""
        act = card.act
        new = Pending(secrets.token_urlsafe(16), act, card.reasons, card.file, card.texts | {member: text})
        self._log(new.acts[member], "edited", "")
        with self._store.transaction():
            [[message_id]] = self._store.all("SELECT message_id FROM acts WHERE token = ?", card.token)
            self._store.run(
                "UPDATE acts SET token = ?, texts = ?, message_id = NULL, notice = NULL WHERE token = ?",
                *(new.token, json.dumps(list(new.texts.items())), card.token),
            )
            self._store.run(
                "INSERT INTO acts (token, owner, at, outcome, message_id, tally, language, notice)"
                " VALUES (?, ?, ?, 'edited', ?, '', ?, 'closed')",
                *(card.token, act.owner, time.time(), message_id, act.language),
            )
        return new

    def expire(self) -> None:
        for card in self.pending("abs(at - ?) > ?", time.time(), APPROVAL_TTL_S):
            self._decide(card, "expired")

    def cancel(self, message: Cancel) -> None:
        self._approvals.drop(message.run)
        self._announced.drop(message.run)
        for card in self.pending("run = ?", message.run):
            self._decide(card, "cancelled")

    def shown(self, token: str, message_id: int | None) -> None:
        self._store.run("UPDATE acts SET message_id = ? WHERE token = ?", message_id, token)

    def show_again(self, owner: int) -> bool:
        """Returns whether any card waits."""
        self.expire()
        sql = "UPDATE acts SET notice = iif(message_id, 'again', NULL) WHERE owner = ? AND outcome = 'held'"
        return bool(self._store.run(sql, owner))

    def _notify(self, token: str, notice: Notice) -> None:
        self._store.run("UPDATE acts SET notice = ? WHERE token = ?", notice, token)

    def notices(self) -> list[Shown]:
        return [
            Shown(*row)
            for row in self._store.all(
                "SELECT token, owner, message_id, outcome, notice, ifnull(language, '') FROM acts"
                " WHERE notice NOT NULL AND message_id NOT NULL"
            )
        ]

    def noticed(self, card: Shown) -> None:
        self._store.run(
            "UPDATE acts SET notice = NULL WHERE token = ? AND notice = ?", card.token, card.notice
        )

    def _close(self, card: Pending, outcome: Outcome) -> None:
        # The buttons of a card that was tapped are closed with the answer to that tap.
        notice = {"replaced": "replaced", "expired": "closed", "cancelled": "closed"}.get(outcome)
        self._store.run(
            "UPDATE acts SET outcome = ?, notice = ?, act = NULL, reasons = NULL, texts = NULL"
            " WHERE token = ?",
            *(outcome, notice, card.token),
        )
        self._versions.settle(card.act, outcome)

    def _log(self, act: Act, event: str, reasons: str, file: VaultEntry | None = None) -> None:
        """The log gets the rules' names and a digest of the call, because either could quote the vault."""
        rules = ", ".join(stored_rules(reasons)) or "no rule asked"
        digest = sha256(act.call.model_dump_json(include={"tool", "args"}).encode()).hexdigest()[:16]
        with english():
            what = f"{wording.title(act)} {file.name}" if file else wording.title(act)
        destination = TOOLS[act.call.tool].destination
        what = act.call.tool if destination and from_vault(act.call.label(*destination)) else what
        self.audit.add(act.owner, f"{event} {wording.request_id(act)} {what} ({rules}; call {digest})")

    def _decide(self, card: Pending, outcome: Outcome) -> None:
        act, *others = card.acts
        self._log(act, outcome, card.reasons, card.file)
        for other in [] if outcome == "approved" else others:  # each approved one is logged in its turn
            self._log(other, outcome, self.reasons(other))
        metrics.ACTS.labels(outcome).inc()
        with speaking(act.language), self._store.transaction():
            if outcome != "held":
                self._close(card, outcome)
            if outcome in ("allowed", "approved"):
                self.standing.rules.let_through(act, asked=outcome == "approved")
                for rule in self.standing.rules.granted_by(act):
                    self.audit.add(act.owner, f"granted {rule.audit_line}")
            if outcome == "approved":
                self._meet_rivals(card, None)
                for n, upcoming in enumerate(card.act.upcoming, 1):
                    self._approvals.add(upcoming, card.texts.get(n))
            if outcome != "cancelled":
                verdict = Verdict(
                    run=act.run,
                    step=act.step,
                    outcome=outcome,
                    reasons=[tr(REPLACED)] if outcome == "replaced" else card.reasons.splitlines(),
                    link=self.link if outcome == "held" else "",
                    edited=outcome == "approved" and 0 in card.texts,
                )
                self._send("orchestrator", verdict)
            if outcome == "approved" and card.file:
                self._send("orchestrator", self._opened(act, card.file))
            elif outcome in ("allowed", "approved") and TOOLS[act.call.tool].service == "connectors":
                call = act.call.model_dump(include={"tool", "args"})
                call |= {"owner": act.owner, "author": act.author}
                self._send("connectors", Perform(run=act.run, step=act.step, files=act.files, **call))

    def _opened(self, act: Act, entry: VaultEntry) -> Opened:
        try:
            file = File(name=entry.name, content_type="", content=self.vault(act.owner).read(entry.id))
        except Refusal as refusal:
            return Opened(run=act.run, step=act.step, error=str(refusal))
        label = Label(frozenset({VAULT}), frozenset(), frozenset({SourceKind.VAULT_FILE.named(entry.name)}))
        return Opened(run=act.run, step=act.step, answer=Answer(label=label), files=[file])
