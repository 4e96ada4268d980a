"""Reminders and routines in Berlin, on the real store, with a clock that the test winds."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from pratique.core.config.boot import Boot
from pratique.core.labels import PUBLIC, UNKNOWN
from pratique.core.messages import Reply
from pratique.core.settings import Settings
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.orchestrator import clock
from pratique.orchestrator.dependencies import Dependencies
from pratique.orchestrator.plan.program import Vocabulary
from pratique.orchestrator.requests import Requests
from pratique.orchestrator.rules.failures import WORKS_AGAIN
from pratique.orchestrator.runs import BROKEN
from pratique.orchestrator.stores.conversations import Turn
from pratique.orchestrator.stores.journal import Run

BERLIN = ZoneInfo("Europe/Berlin")
SETTINGS = Settings(timezone=BERLIN, telegram={"owners": [1]})
BOOT = Boot(
    name="", places=Places(Path(), Path()), settings=SETTINGS, secrets={}, redis_password="", started=0
)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).astimezone(UTC)


class Desk:
    def __init__(self, store):
        self.sent = []
        self.deps = Dependencies(
            store, BOOT, lambda _, message, __: self.sent.append(message), lambda job: job.close()
        )
        self.requests = Requests(self.deps, None)

    def plan(self, now, code, base=PUBLIC):
        """Its acts are carried out as if the gate had allowed them."""
        self.now, vocabulary = at(now), Vocabulary(self.deps.tools)
        run = Run(
            owner=1, state="running", turn=Turn(words="", code=code), now=self.now, vocabulary=vocabulary
        )
        run.base = base
        self.deps.journal.save(run)
        self.requests.runs.advance(run)
        for step in self.deps.journal.steps(run):
            if step.expects:
                self.requests.runs.settle(run, step, self.deps.keep(run, step.act))
        said, self.sent[:] = self.sent[-1].text, []
        return said

    def wind(self, until):
        """Sleeps as the clock asks to. Gives each message with the local time at which it came."""
        heard = []
        while self.now < at(until):
            sleep = clock.tick(self.deps, self.requests.runs, self.now)
            heard += [f"{self.now.astimezone(BERLIN):%a %d %H:%M%z} {reply.text}" for reply in self.sent]
            self.sent.clear()
            self.now += timedelta(seconds=sleep)
        return heard


@pytest.fixture
def desk():
    with closing(Store(":memory:")) as store:
        yield Desk(store)


def test_weekdays_at_nine_stay_at_nine_when_the_clocks_go_back(desk):
    desk.plan("2026-10-22 12:00", "reminder.add('Up', cron='0 9 * * 1-5')")
    assert desk.wind("2026-10-27") == ["Fri 23 09:00+0200 ⏰ Up", "Mon 26 09:00+0100 ⏰ Up"]


def test_in_two_hours_across_that_night_is_120_minutes(desk):
    assert (
        desk.plan("2026-10-25 01:30", "say(reminder.add('Tea', in_minutes=120).at)") == "2026-10-25 02:30:00"
    )
    assert desk.wind("2026-10-26") == ["Sun 25 02:30+0100 ⏰ Tea"]


@pytest.mark.parametrize(
    ("day", "when", "fires"),
    [
        ("2027-03-28", "at=datetime(2027, 3, 28, 2, 30)", "03:30+0200"),
        ("2027-03-28", "cron='30 2 * * *'", "03:00+0200"),
        ("2026-10-25", "at=datetime(2026, 10, 25, 2, 30)", "02:30+0200"),
        ("2026-10-25", "cron='30 2 * * *'", "02:30+0200"),
    ],
)
def test_a_time_that_is_skipped_or_repeated_fires_once(desk, day, when, fires):
    desk.plan(day, f"reminder.add('Pill', {when})")
    assert desk.wind(f"{day} 23:00") == [f"Sun {day[-2:]} {fires} ⏰ Pill"]


@pytest.mark.parametrize(
    ("plan", "rest"),
    [
        ("reminder.add('Up', cron='0 9 * * *')", ""),
        ("routine.create('Up', 'say(6 * 7)', cron='0 9 * * *')", "\n42"),
    ],
)
def test_what_was_missed_while_down_fires_once_marked_late(desk, plan, rest):
    desk.plan("2026-06-01 08:00", plan)
    desk.now = at("2026-06-04 12:00")
    assert desk.wind("2026-06-05 10:00") == [
        f"Thu 04 12:00+0200 ⏰ Up (late: it was due Mon 2026-06-01 09:00){rest}",
        f"Fri 05 09:00+0200 ⏰ Up{rest}",
    ]


def test_an_outsider_cannot_flood_the_chat_with_reminders(desk):
    often, many = (
        "reminder.add('Up', cron='* 9 * * *')",
        "for n in range(99): reminder.add('Up', in_minutes=1)",
    )
    assert "once a day at most" in desk.plan("2026-06-01", often, UNKNOWN)
    assert desk.plan("2026-06-01", often) == desk.plan("2026-06-01", often.replace("*", "0", 1), UNKNOWN)
    assert "at most 50 reminders" in desk.plan("2026-06-01", many, UNKNOWN)


def test_a_silent_routine_sends_nothing_and_an_idle_clock_writes_nothing(desk):
    desk.plan("2026-06-01 08:00", "routine.create('Hush', 'if todo.list():\\n  say(1)', cron='0 9 * * *')")
    assert desk.wind("2026-06-01 10:00") == []
    [(before,)] = desk.deps.store.all("SELECT total_changes()")
    assert (
        desk.wind("2026-06-02 08:00") == [] and desk.deps.store.all("SELECT total_changes()")[0][0] == before
    )
    desk.plan("2026-06-02 08:00", "todo.add('Tax')")
    assert desk.wind("2026-06-02 10:00") == ["Tue 02 09:00+0200 ⏰ Hush\n1"]


def test_a_routine_that_breaks_the_process_is_reported_and_runs_again_at_its_next_turn(desk, monkeypatch):
    desk.plan("2026-06-01 08:00", "routine.create('Up', 'say(1)', cron='0 9 * * *')")
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(desk.requests.runs, "advance", lambda _: 1 / 0)
        desk.wind("2026-06-01 10:00")
    desk.requests.resume()
    [report] = [message for message in desk.sent if isinstance(message, Reply)]
    assert BROKEN in report.text and report.label == PUBLIC
    desk.sent.clear()
    assert desk.wind("2026-06-02 10:00") == [f"Tue 02 09:00+0200 ⏰ Up\n{text}" for text in (1, WORKS_AGAIN)]


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("", "exactly one"),
        ("cron='0 0 30 2 *'", "no schedule"),
        ("cron='daily'", "no schedule"),
        ("in_minutes=-1", "too large or too small"),
    ],
)
def test_a_time_that_never_comes_is_refused(desk, when, cause):
    assert cause in desk.plan("2026-06-01", f"reminder.add('Up', {when})")
