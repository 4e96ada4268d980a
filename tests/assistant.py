"""The orchestrator, the gate, the cards and the mail and calendar connectors in one process, with no socket.

The planner and the reader are scripted, and the mailbox and the calendar lie in memory.
"""

import asyncio
import sqlite3
from collections import deque
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from memory_mailbox import Mailbox
from pratique.backchannel import readers, wording
from pratique.backchannel.cards import Cards
from pratique.connectors import dispatch
from pratique.connectors.calendar import client as calendar
from pratique.connectors.calendar import dav
from pratique.connectors.mail import imap_login, smtp
from pratique.core import messages as m
from pratique.core import rules as rule_messages
from pratique.core.config.boot import Boot
from pratique.core.errors import Refusal
from pratique.core.labels import Label
from pratique.core.llm.failures import Unreadable
from pratique.core.settings import Settings
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.core.storage.vault import new_key
from pratique.core.tools import TOOLS
from pratique.orchestrator import clock, intake, planner
from pratique.orchestrator.dependencies import Dependencies
from pratique.orchestrator.requests import Requests
from pratique.orchestrator.rules import managing
from pratique.orchestrator.rules.starting import start_due
from pratique.workers.documents import formats

from bench.week.imap import Connection

ME, SERVER = "me@home.example", "mx.home.example"
ALICE, BOB, EVE = "alice@a.example", "bob@b.example", "eve@e.example"
CONFIG = {
    "timezone": ZoneInfo("Europe/Berlin"),
    "telegram": {"owners": [1]},
    "mail": {"address": ME, "imap_url": "imaps://x", "smtp_url": "smtps://x", "authserv_id": SERVER},
    "calendar": {"url": "https://me@x"},
    "policy": {"acts_per_hour": 1000},
}
MIGRATED = []  # the first assistant's stores while they were empty. Migrating takes longer than most tests


def letter(sender, body="Hello.", subject="Hello", *, authentic=True, kind="text/plain", to=ME):
    proof = f"{SERVER}; dmarc={'pass' if authentic else 'fail'} header.from={sender.partition('@')[2]}"
    head = f"Authentication-Results: {proof}\nFrom: {sender}\nTo: {to}\nSubject: {subject}\n"
    return f"{head}Content-Type: {kind}\n\n{body}\n".replace("\n", "\r\n").encode()


class Calendar(dict):
    """Resources by path."""

    addresses = calendars = ()

    def between(self, start, end):
        return self

    def create(self, name, content):
        self[f"/{name}"] = content

    def get(self, path):
        return self["/" + path.lstrip("/")], "etag"

    def replace(self, path, content, etag):
        self["/" + path.lstrip("/")] = content

    def delete(self, path, etag):
        del self["/" + path.lstrip("/")]

    def schedules(self):
        return False


class Assistant:
    def __init__(self, home, monkeypatch, **config):
        self.mailbox, self.calendar, self.owner = Mailbox(), Calendar(), 1
        self.inbox, self.sent = self.mailbox.lists["INBOX"], []
        self.replies, self.prompts, self.script, self.messages = [], [], [], []
        self.reader, self.jobs = (lambda instruction, data: data), {}
        self.delays, self.delayed, self.outcomes = (lambda message: False), [], []
        self.queue, self._tasks, self.watches = deque(), deque(), []
        monkeypatch.setattr(imap_login, "_anew", lambda *_: Connection(self.mailbox))
        monkeypatch.setattr(imap_login, "_again", lambda _: None)
        monkeypatch.setattr(imap_login, "_kept", {})
        monkeypatch.setattr(dav, "opened", lambda *_: nullcontext(self.calendar))
        monkeypatch.setattr(smtp, "send", self._smtp)
        monkeypatch.setattr(planner, "ask", self._planner)
        secrets = {"mail_password": "", "calendar_password": "", "vault_key": new_key()}
        blank = {"name": "", "redis_password": "", "started": 0}
        self.boot = Boot(
            places=Places(home, home), settings=Settings(**CONFIG | config), secrets=secrets, **blank
        )
        self.stores = Store(":memory:"), Store(":memory:")
        for migrated, store in zip(MIGRATED, self.stores, strict=False):
            migrated.backup(store._db)
        self.cards = Cards(self.stores[1], self.boot, self._send)
        self.restart()
        for store in () if MIGRATED else self.stores:
            MIGRATED.append(sqlite3.connect(":memory:", check_same_thread=False))
            store._db.backup(MIGRATED[-1])

    def restart(self):
        self.deps = Dependencies(self.stores[0], self.boot, self._send, self._tasks.append)
        self.deps.progress.watch = lambda run: None
        self.requests = Requests(self.deps, None)
        end = self.deps.end

        def note_the_end(run, outcome="finished"):
            self.outcomes.append(outcome)
            end(run, outcome)

        self.deps.end = note_the_end

    def close(self):
        for store in self.stores:
            store.close()

    def _send(self, receiver, message, order_key=None):
        self.messages.append((receiver, message))
        self.queue.append((receiver, type(message).model_validate_json(message.model_dump_json())))

    async def _smtp(self, message, recipients, *_):
        self.sent.append(message)

    async def _planner(self, model, prompt, *_):
        self.prompts.append(prompt)
        return planner.Code(self.script.pop(0), "") if self.script else "Fine."

    def _connect(self, message):
        call, step = TOOLS[message.tool].model_validate(message.args), self._step(message)
        try:
            if call.needs == "calendar":  # its connector would start a process
                return calendar.result_of(call, self.boot, message.owner).model_copy(update=step)
            return asyncio.run(dispatch.carry_out(message, self.boot))
        except Refusal as refusal:
            unknown = {"outcome_unknown": True} if type(refusal).__name__ == "OutcomeUnknown" else {}
            return m.Result(**step, error=str(refusal), **unknown)

    def work(self, job):
        try:
            match job:
                case m.Question():
                    value = {"value": self.reader(job.instruction, job.data)}
                case m.Parse():
                    value = [
                        formats.document(f) if f.name else formats.parse_mail(f.content) for f in job.files
                    ]
                case _:
                    value = self.jobs[job.tool](job)
        except Refusal as refusal:
            return m.Output(**self._step(job), error=str(refusal), unreadable=isinstance(refusal, Unreadable))
        return m.Output(**self._step(job), value=value)

    @staticmethod
    def _step(message):
        return {"run": message.run, "step": message.step}

    def _deliver(self, receiver, message):
        match receiver, message:
            case _ if self.delays(message):
                self.delayed.append((receiver, message))
            case _, m.Reply():
                self.replies.append(message)
            case _, m.Act():
                self.cards.judge(message)
            case "backchannel", m.Cancel():
                self.cards.cancel(message)
            case _, m.ModelUse():
                self.cards.audit.add(message.owner, wording.audit_line(message))
            case _, m.KnownSenders():
                self.deps.known.on_granted(message)
            case _, rule_messages.Rules():
                self.cards.standing.rules.on_rules(message)
            case _, rule_messages.Watches():
                self.watches = message.watches
            case _, rule_messages.MailArrived():
                self.deps.triggers.on_mail(message)
            case _, rule_messages.WebhookCalled():
                self.deps.triggers.on_webhook(message)
            case _, m.Undo():
                self.deps.undo.on_tap(message)
            case _, m.RuleTap():
                managing.on_tap(self.deps, message)
            case _, m.Verdict():
                self.requests.runs.on_verdict(message)
            case _, m.Read() | m.Perform():
                self._send("orchestrator", self._connect(message))
            case _, m.Result():
                self.requests.runs.on_result(message)
            case _, m.Question() | m.Parse() | m.Job():
                self.requests.on_output(self.work(message))

    def settle(self):
        """Gives the cards that wait."""
        while self.queue or self._tasks or self._start_rules():
            if self._tasks:
                asyncio.run(self._tasks.popleft())
            elif self.queue:
                self._deliver(*self.queue.popleft())
        return self.cards.pending("true")

    def _start_rules(self):
        """As the clock does."""
        if wanted := self.deps.rescheduled.is_set():
            self.deps.rescheduled.clear()
            start_due(self.deps, self.requests.runs, self.owner, datetime.now(UTC))
            self.deps.triggers.announce(self.owner)
        return wanted

    def catch_up(self):
        """Delivers what was delayed."""
        self.queue += self.delayed
        self.delays, self.delayed = (lambda message: False), []
        return self.settle()

    def write(self, *plans, words="Do it.", forward=None, **more):
        self.script += plans
        if forward:
            writer = frozenset({"attachment:1"})
            file = m.File(name="forward", content_type="text/plain", content=forward.encode())
            label = Label(writer, writer, frozenset({"an attachment"}))
            more["attachments"] = [m.Attached(origin="forwarded message", file=file, label=label)]
        self.requests.on_request(m.Request(owner=self.owner, words=words, **more))

    def run(self, *plans, **more):
        self.write(*plans, **more)
        return self.settle()

    def command(self, name, **more):
        self.requests.on_command(m.Command(owner=self.owner, name=name, **more))
        return self.settle()

    def tap(self, button):
        [card] = self.cards.pending("true")
        self.cards.tap(self.owner, card.token, button)
        return self.settle()

    def grant(self, address, *sources):
        self.cards.readers.grant(self.owner, frozenset({f"mail:{address}"}), frozenset(sources))

    @property
    def said(self):
        return self.replies[-1].text

    def label(self, expression, before=""):
        """The label of what a plan says."""
        count = len(self.replies)
        assert not self.run(f"{before}say({expression})") and len(self.replies) > count
        assert self.outcomes[-1] == "finished", self.said
        return self.replies[-1].label


def rules(cards):
    """The names of those that ask on the one card that waits."""
    [card] = cards
    return [reason.partition(":")[0] for reason in card.reasons.splitlines()]


def text(card):
    offer = readers.offer(card.act, card.reasons)
    return wording.card(card.act, card.reasons, grant=readers.worded(*offer) if offer else "").text


class Clock:
    """A clock that a test sets. Times are in the configured zone."""

    def __init__(self, assistant, monkeypatch):
        self.assistant, self.zone = assistant, CONFIG["timezone"]
        monkeypatch.setattr(intake, "datetime", self)

    def now(self, zone):
        return self.moment.astimezone(zone)

    def at(self, text):
        return datetime.fromisoformat(text).replace(tzinfo=self.zone).astimezone(UTC)

    def set(self, text):
        self.moment = self.at(text)
        return self

    def move(self, zone):
        boot, self.zone = self.assistant.boot, zone
        self.assistant.boot = boot.model_copy(
            update={"settings": boot.settings.model_copy(update={"timezone": zone})}
        )
        self.assistant.restart()

    def until(self, text):
        heard = []
        self.assistant.replies.clear()
        while self.moment < self.at(text):
            sleep = clock.tick(self.assistant.deps, self.assistant.requests.runs, self.moment)
            self.assistant.settle()
            heard += [f"{self.now(self.zone):%d %H:%M} {reply.text}" for reply in self.assistant.replies]
            self.assistant.replies.clear()
            self.moment += timedelta(seconds=sleep)
        return heard
