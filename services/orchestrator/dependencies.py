"""What every part of the orchestrator works with: its stores, settings and messaging."""

import asyncio
import time
from datetime import datetime
from hashlib import sha256
from typing import Any

from ..core.config.boot import Boot
from ..core.labels import OUTSIDE, PUBLIC, Label, join
from ..core.language import current, speaking, tr
from ..core.llm.stopping import Stopper
from ..core.messages import Addressed, Answer, Call, Cancel, Reply
from ..core.runtime import metrics
from ..core.storage.languages import LastLanguages
from ..core.storage.store import Store
from ..core.tools import MemoryForget, Say
from ..core.tools.registry import TOOLS
from ..moved import keep_old_names
from . import records
from .known import Known
from .pauses import Pauses
from .progress import ProgressReporter, Send, Spawn
from .recall import forgetting
from .recall.keeping import Keeper
from .records.collection import MIGRATIONS, Collection, RecordContext
from .rules.holding import Hold, Holding
from .rules.pages import Pages
from .rules.trials import Trials
from .rules.triggers import Triggers
from .stores.choices import Choices
from .stores.conversations import Conversations, Outcome
from .stores.files import Files
from .stores.firings import Firings
from .stores.history import History
from .stores.journal import Journal, Run, Step
from .stores.model_uses import ModelUses
from .stores.rule_log import RuleLog
from .stores.told import Told
from .stores.written import WrittenLabels
from .undo import Receipts
from .wording import models

NOTICE = "notice"


class Dependencies:
    def __init__(self, store: Store, boot: Boot, send: Send, spawn: Spawn) -> None:
        store.migrate("records", MIGRATIONS)
        self.store, self.settings, self.skills = store, boot.settings, boot.skills
        self.send, self.spawn = send, spawn
        self.journal, self.conversations, self.files = Journal(store), Conversations(store), Files(store)
        self.choices, self.written, self.told = Choices(store), WrittenLabels(store), Told(store)
        self.history = History(store, self.journal, self.conversations)
        self.keeper = Keeper(store, boot.settings)
        self.model_uses = ModelUses(store, self.journal, boot.settings, send)
        self.languages = LastLanguages(store, boot.settings.telegram.owners)
        self.progress = ProgressReporter(self.journal, send, spawn)
        self.stopper, self.pauses = Stopper(), Pauses()
        self.last_tick: datetime | None = None
        self.rescheduled = asyncio.Event()
        self.tools = boot.settings.tools
        self.known, self.undo = Known(self), Receipts(self)
        self.firings, self.triggers, self.trials = Firings(store), Triggers(self), Trials(self)
        self.holding, self.rule_log = Holding(self), RuleLog(store, self.journal, boot.settings.timezone)
        self.pages = Pages(self)

    def collection(self, owner: int, name: str) -> Collection:
        return Collection(self.store, owner, name)

    def record_context(self, run: Run, label: Label = PUBLIC) -> RecordContext:
        def notify(text: str, label: Label) -> None:
            if not self.journal.step(run, key := sha256(text.encode(errors="replace")).hexdigest()):
                self.journal.record(run, Step(key=key, tool=NOTICE))  # once in a run is enough
                self.tell(run, text, label, kept=False)

        return RecordContext(self.store, self.settings, run, label, notify)

    def keep(self, run: Run, call: Call) -> Answer:
        """Carry out a call on the owner's records."""
        if TOOLS[call.tool].store == "reminder":
            self.rescheduled.set()
        if call.tool == MemoryForget.id:
            forgetting.recalled(self, run, call)
        return records.carry_out(self.record_context(run, call.label()), call)

    def tell(
        self,
        to: Run | Addressed,
        text: str,
        label: Label = PUBLIC,
        *,
        hold: Hold = "usual",
        kept: bool = True,
        seen: Label = OUTSIDE,
        **more: Any,
    ) -> None:
        """`more` are further fields of the Reply, or the `choices` of a run's list, which can be picked from
        once it is sent. `kept`: `recall` may find it. `seen` is the label of all that the run has read."""
        text = text.encode(errors="replace").decode()
        if isinstance(to, Run) and to.maybe_forged:
            text = f"{tr('⚠ This mail may be forged: its sender is not proven.')}\n{text}"
        if not isinstance(to, Run):
            self._reply(to, text, label, **more)
        elif to.on_trial:
            self.trials.would_say(to, text, label)
        elif not self.holding.takes(to, text, label, hold, **more):
            if kept:
                self.keeper.told(to, text, label, seen)
            self._reply_for(to, text, label, **more)

    def _reply_for(
        self, run: Run, text: str, label: Label, choices: list[str] | None = None, **more: Any
    ) -> None:
        """Notes for `pick`, the planner and `/why` that the owner has got it."""
        list_id = "" if choices is None else self.choices.save(run.owner, choices, run.routine, run.topic)
        if run.routine:
            label |= run.base
            self.history.routine_wrote(run, text, label, showed=bool(list_id))
            text = f"{run.heading}\n{text}".encode(errors="replace").decode()
        self.told.add(run.id, label)
        if run.state == "ended":  # of an act that was on its way at the end
            self.history.note(run, None)
        self._reply(run, text, label, list_id=list_id, silent=self.holding.silences(run), **more)

    def _reply(self, to: Run | Addressed, text: str, label: Label, **more: Any) -> None:
        if not more.get("list_id"):
            self.choices.note_message(to.owner, text, label, to.topic)
        with speaking(current() or self.languages.of(to.owner)):
            self.send("chat", Reply(owner=to.owner, topic=to.topic, text=text, label=label, **more), to.owner)

    def show(self, run: Run, call: Call) -> bool:
        """Carry out a call of `show`. False if there was no need to tell the owner."""
        shown: Any = call.args["items"]
        text = shown["worded"]
        if not shown["choices"] and (run.routine or Say.id in (s.tool for s in self.journal.steps(run))):
            return False
        if shown["cut"]:
            text += "\n\n" + tr("A long line is cut off at the “…”. Ask me for all of it.")
        self.tell(run, text, call.label(), seen=call.seen, choices=shown["choices"])
        return True

    def _tell_skipped(self, run: Run) -> None:
        if steps := self.journal.skipped(run):
            with speaking(run.turn.language or current()):
                self.tell(run, models.skipped(steps), join(step.asked | step.label for step in steps))
        for step in steps:
            self.journal.record(run, step.model_copy(update={"skipped": ""}))

    def waits(self, run: Run, link: str = "") -> None:
        """One of its acts is held for the owner. `link` leads to the card."""
        self._tell_skipped(run)
        self.model_uses.audit(run.id)
        self.known.tell_left_out(run)
        self.undo.receipt(run)
        self.history.note(run, "waiting", link)
        if run.firing:
            self.firings.hold(run.id)
            self.rescheduled.set()

    def end(self, run: Run, outcome: Outcome = "finished") -> None:
        self._tell_skipped(run)
        self.known.tell_left_out(run)
        self.undo.receipt(run)
        self.history.note(run, outcome)
        self.rule_log.ended(run, outcome)
        self.holding.ended(run, outcome)
        if not run.routine:
            metrics.REQUEST_SECONDS.observe(time.time() - run.now.timestamp())
        if run.state == "parsing" or self.journal.jobs_in_flight(run):
            self.send("workers", Cancel(run=run.id), None)
        if run.on_trial:
            self.trials.note(run, "")
        if run.firing:
            self.triggers.ended(run)
        self.stopper.stop(run.id)
        self.pauses.drop(run)
        forgetting.ended(self, run)
        self.journal.end(run)
        self.model_uses.audit(run.id)
        self.files.release(run)
        self.progress.clear(run)


keep_old_names(__name__)
