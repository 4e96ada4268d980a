"""An owner with rules on webhooks, and a clock that the test sets."""

import asyncio
import time
from datetime import UTC, datetime

from assistant import CONFIG, Assistant
from pratique.backchannel.commands import Commands
from pratique.core import messages as m
from pratique.core.rules import WebhookCalled
from pratique.orchestrator import clock, intake
from pratique.orchestrator.rules.starting import start_due

SAY = "say(item.text)"


class Owner(Assistant):
    """It is Monday, 7 January 2030, on a clock that the test sets."""

    def __init__(self, home, monkeypatch):
        config = {"webhooks": {"url": "https://hooks.home.example"}, "telegram": {"owners": [1, 2]}}
        self._set("07 12:00")
        monkeypatch.setattr(time, "time", self._time)
        monkeypatch.setattr(intake, "datetime", self)
        super().__init__(home, monkeypatch, **config)

    def _set(self, when):
        self.moment = datetime.fromisoformat(f"2030-01-{when}").replace(tzinfo=CONFIG["timezone"]).timestamp()

    def _time(self):
        self.moment += 1e-5
        return self.moment

    def now(self, zone):
        return datetime.fromtimestamp(self.moment, zone)

    def _start_rules(self):
        if wanted := self.deps.rescheduled.is_set():
            self.deps.rescheduled.clear()
            start_due(self.deps, self.requests.runs, 1, self.now(UTC))
            self.deps.triggers.announce(1)
        return wanted

    def heard(self):
        self.settle()
        self.last, self.replies = self.replies, []
        return [reply.text for reply in self.last]

    def at(self, when):
        self._set(when)
        clock.tick(self.deps, self.requests.runs, self.now(UTC))
        return self.heard()

    def rule(self, code=SAY, more="", name="Orders", tool="on_webhook", **request):
        if self.run(f"routine.{tool}({name!r}, {code!r}, {more})", **request):
            self.tap("Approve")
        self.heard()
        return next(e.id for e in self.deps.collection(1, "reminder").between() if e.data["text"] == name)

    def call(self, rule, *bodies):
        for body in bodies:
            self.deps.triggers.on_webhook(WebhookCalled(owner=1, rule=rule, body=body))
            self.settle()
        return self.heard()

    def press(self, rule, action, owner=1):
        self._send("orchestrator", m.RuleTap(owner=owner, rule=rule, action=action))
        return self.heard()

    def undo(self, reply):
        self._send("orchestrator", m.Undo(owner=1, token=reply.undo))
        return self.heard()

    def ask(self, plan):
        self.run(plan)
        return self.heard()

    def shown(self, name="rules"):
        self.command(name)
        return self.heard()

    def control(self, name, argument="", owner=1):
        return asyncio.run(Commands(self.boot, None, self.cards, None)._answer(owner, name, argument))
