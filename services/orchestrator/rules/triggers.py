"""Tells the backchannel which rules are on, and queues what sets them off."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core import tools
from ...core.labels import OUTSIDE, PUBLIC, Label
from ...core.language import speaking, tr
from ...core.messages import Addressed, Answer
from ...core.rules import MailArrived, Rules, WatchNews, WebhookCalled
from ...core.tools.reach import tools_in
from ..records import rules
from ..records.collection import StoredRecord
from ..stores.firings import Firing
from ..stores.journal import Run

if TYPE_CHECKING:
    from ..dependencies import Dependencies

MAX_WAITING = 5000  # for one rule
HAS_HAD_RULES = "has had rules"  # a collection of one record. Without it, there is nothing to announce
FILING = {"mail.move", "mail.archive", "mail.trash"}
WEBHOOK = OUTSIDE | Label(frozenset(), None, frozenset({"a webhook"}))


class Triggers:
    def __init__(self, deps: "Dependencies") -> None:
        self._deps = deps
        self._announced: dict[int, Rules] = {}

    def announce(self, owner: int) -> None:
        """If anything has changed, and once after each start."""
        entries = [e for e in self._deps.collection(owner, "reminder").between() if e.data.get("terms")]
        on = {e.id: e.data["since"] for e in entries if "trigger" in e.data and rules.is_on(e)}
        now = Rules(owner=owner, on=on, off=sorted(entry.id for entry in entries if entry.id not in on))
        marks = self._deps.collection(owner, HAS_HAD_RULES)
        if entries and not marks.between():
            marks.add("", {}, PUBLIC)
        if now != self._announced.get(owner) and marks.between():
            self._deps.send("backchannel", now, owner)
            self._announced[owner] = now

    def entry(self, owner: int, rule: str) -> StoredRecord | None:
        """None unless it is on."""
        entry = self._deps.collection(owner, "reminder").get(rule)
        return entry if entry and "trigger" in entry.data and rules.is_on(entry) else None

    def names_address(self, run: Run) -> bool:
        """Whether the run's rule waits for mail from one whole address."""
        entry = self._deps.collection(run.owner, "reminder").get(run.routine)
        return bool(entry and tools.ADDRESS.fullmatch(entry.data.get("trigger", {}).get("sender", "")))

    def tell(self, owner: int, entries: list[StoredRecord], text: str, label: Label = PUBLIC) -> None:
        """About rules, and not from one of their runs."""
        for entry in entries:
            label |= entry.label
        names = ", ".join(entry.data["text"] for entry in entries)
        to = Addressed(owner=owner, topic=entries[0].data["topic"])
        if not self._deps.holding.takes_news(to, f"🔔 {names}", text, label):
            self._deps.tell(to, f"🔔 {names}\n{text}", label)

    def tell_once(self, owner: int, entry: StoredRecord, text: str) -> None:
        if self._deps.told.is_news(entry.id, text):
            self.tell(owner, [entry], text)

    def fire(self, owner: int, rule: str, firings: Iterable[Firing]) -> None:
        deps = self._deps
        if not (entry := self.entry(owner, rule)):
            return
        files = not FILING.isdisjoint(tools_in(entry.data["code"]))
        for firing in firings:
            if deps.firings.waiting(rule) >= MAX_WAITING:
                self._too_many(owner, entry)
                break
            deps.firings.add(owner, rule, firing, files=files)
            if entry.data["once"]:
                entry.data["spent"] = True
                deps.collection(owner, "reminder").save(entry)
                break
        deps.rescheduled.set()

    def fire_items(self, owner: int, rule: str, items: Iterable[tools.TriggerItem], label: Label) -> None:
        self.fire(owner, rule, (Firing(item=Answer(value=item.model_dump(), label=label)) for item in items))

    def _too_many(self, owner: int, entry: StoredRecord) -> None:
        with speaking(self._deps.languages.of(owner)):
            text = tr(
                "{most} runs of this rule are waiting. Until they are fewer, it skips what is new.",
                most=MAX_WAITING,
            )
            self.tell_once(owner, entry, text)

    def on_mail(self, arrived: MailArrived) -> None:
        for rule in arrived.rules:
            if arrived.auto_reply and (entry := self.entry(arrived.owner, rule)) and entry.data["once"]:
                self._keeps_waiting(arrived.owner, entry)
            else:
                self.fire(arrived.owner, rule, [Firing(mail=arrived.mail)])

    def _keeps_waiting(self, owner: int, entry: StoredRecord) -> None:
        """A note of absence would use the rule up before the answer that it waits for."""
        with speaking(self._deps.languages.of(owner)):
            text = tr("An automatic reply came, such as a note of absence. I keep waiting.")
            self.tell_once(owner, entry, text)

    def on_webhook(self, called: WebhookCalled) -> None:
        self.fire_items(
            called.owner, called.rule, [tools.TriggerItem(title="", url="", text=called.body)], WEBHOOK
        )

    def on_news(self, news: WatchNews) -> None:
        """It tells of the owner's accounts, and a site may have had a say in which news it is."""
        if entries := [entry for rule in news.rules if (entry := self.entry(news.owner, rule))]:
            self.tell(news.owner, entries, news.text)

    def ended(self, run: Run) -> None:
        deps, collection = self._deps, self._deps.collection(run.owner, "reminder")
        deps.firings.end(run.id)
        if (entry := collection.get(run.routine)) and entry.data.get("spent"):
            collection.remove([entry])
            collection.mark_for_good()  # an outsider chose when it left the list
        deps.rescheduled.set()
