"""Reminders every few days or weeks, and on a month's nth weekday. It is Monday, 1 June 2026, in Berlin."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from assistant import rules
from pratique.backchannel.preview import views
from pratique.core.messages import Undo
from pratique.core.tools.schedules import CronSchedule
from pratique.orchestrator import clock, undo

FORTNIGHTLY = "at=datetime(2026, 6, 5, 9), every_days=14"


def due(assistant):
    [entry] = assistant.deps.collection(1, "reminder").between()
    return datetime.fromisoformat(entry.key).astimezone(assistant.boot.settings.timezone)


def turns(assistant, n=3):
    """Fires the one reminder whenever it is due, and gives those times."""
    times = []
    for _ in range(n):
        assistant.replies.clear()
        clock.tick(assistant.deps, assistant.requests.runs, moment := due(assistant))
        assistant.settle()
        assert [reply.text.splitlines()[0] for reply in assistant.replies] == ["⏰ Up"]
        times.append(f"{moment:%m-%d %H:%M}")
    return times


@pytest.mark.parametrize("call", ["reminder.add('Up', {})", "routine.create('Up', 'say(1)', {})"])
@pytest.mark.parametrize(
    ("when", "days", "time"),
    [
        (FORTNIGHTLY, "06-05 06-19 07-03", "09:00"),
        ("cron='0 9 * * 5', every_days=14", "06-05 06-19 07-03", "09:00"),
        ("every_days=10", "06-11 06-21 07-01", "08:00"),
        ("in_minutes=90, every_days=3", "06-01 06-04 06-07", "09:30"),
        ("at=datetime(2026, 5, 29, 9), every_days=14", "06-12 06-26 07-10", "09:00"),
        ("at=date(2026, 6, 30), every_days=2", "06-30 07-02 07-04", "00:00"),
        ("at=datetime(2026, 10, 16, 9), every_days=14", "10-16 10-30 11-13", "09:00"),
        ("at=datetime(2026, 10, 18, 2, 30), every_days=7", "10-18 10-25 11-01", "02:30"),
        ("cron='0 9 * * 1#1'", "06-01 07-06 08-03", "09:00"),
        ("cron='0 9 * * 2#3'", "06-16 07-21 08-18", "09:00"),
        ("cron='0 9 * * 5L'", "06-26 07-31 08-28", "09:00"),
        ("cron='0 9 1-7 * 1'", "06-01 07-06 08-03", "09:00"),
        ("cron='0 9 15-21 * tue'", "06-16 07-21 08-18", "09:00"),
        ("cron='0 9 1-7 * *'", "06-01 06-02 06-03", "09:00"),
    ],
)
def test_it_fires_on_these_days(assistant, wound, call, when, days, time):
    assert not assistant.run(call.format(when))
    assert turns(assistant) == [f"{day} {time}" for day in days.split()]


def test_a_time_that_one_night_lacks_moves_only_that_turn(assistant, wound):
    assistant.run("reminder.add('Up', at=datetime(2027, 3, 21, 2, 30), every_days=7)")
    assert turns(assistant) == ["03-21 02:30", "03-28 03:00", "04-04 02:30"]


def test_missed_turns_fire_once_and_do_not_shift_the_rest(assistant, wound):
    assistant.run(f"reminder.add('Up', {FORTNIGHTLY})")
    heard = wound.set("2026-07-08 12:00").until("2026-07-08 12:05")
    assert heard == ["08 12:00 ⏰ Up (late: it was due Fri 2026-06-05 09:00)"]
    assert turns(assistant, 2) == ["07-17 09:00", "07-31 09:00"]


def test_it_goes_on_from_its_start_after_the_clock_was_a_year_ahead(assistant, wound):
    assistant.run(f"reminder.add('Up', {FORTNIGHTLY})")
    assert len(wound.set("2027-06-01 08:01").until("2027-06-01 08:02")) == 1
    assert wound.set("2026-06-01 08:02").until("2026-06-01 08:03") == []
    assert turns(assistant, 2) == ["06-05 09:00", "06-19 09:00"]


@pytest.mark.parametrize("back_to", ["2026-06-05 08:58", "2001-01-01 00:00"])
def test_a_clock_that_is_set_back_repeats_no_turn(assistant, wound, back_to):
    assistant.run(f"routine.create('Up', 'say(1)', {FORTNIGHTLY})")
    assert turns(assistant, 1) == ["06-05 09:00"]
    clock.tick(assistant.deps, assistant.requests.runs, wound.at(back_to))
    assert wound.set("2026-06-05 09:00").until("2026-06-05 09:05") == []
    assert turns(assistant, 1) == ["06-19 09:00"]


def test_it_keeps_its_days_and_its_time_of_day_in_a_new_zone(assistant, wound):
    assistant.run(f"reminder.add('Up', {FORTNIGHTLY})")
    assert wound.set("2026-06-05 09:00").until("2026-06-05 09:02") == ["05 09:00 ⏰ Up"]
    wound.move(ZoneInfo("America/New_York"))
    assert wound.until("2026-06-05 09:05") == []
    assert turns(assistant, 2) == ["06-19 09:00", "07-03 09:00"]


def test_undo_brings_it_back_at_its_next_turn(assistant, wound, monkeypatch):
    assistant.run(f"routine.create('Up', 'say(1)', {FORTNIGHTLY})\nreminder.cancel(reminder.list())")
    [receipt] = [reply for reply in assistant.replies if reply.undo]
    monkeypatch.setattr(undo, "datetime", wound.set("2026-06-06"))
    assistant.deps.undo.on_tap(Undo(owner=1, token=receipt.undo))
    assistant.settle()
    assert turns(assistant, 2) == ["06-19 09:00", "07-03 09:00"]


@pytest.mark.parametrize(
    ("days", "words"), [(1, "every day"), (10, "every 10 days"), (7, "every week"), (14, "every 2 weeks")]
)
def test_each_list_says_how_it_repeats(assistant, wound, days, words):
    assistant.run(f"reminder.add('Up', datetime(2026, 6, 5, 9), every_days={days})\nshow(reminder.list())")
    assert f"1. Fri 2026-06-05 09:00 · Up · {words}" in [reply.text for reply in assistant.replies]
    assistant.command("reminders")
    assert assistant.said == f"Reminders\n• Fri 2026-06-05 09:00 Up (repeats: {words})"
    assistant.run("say(str([r.every_days for r in reminder.list() if r.cron]))")
    assert assistant.said == f"[{days}]"


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("5 9 * * *", "every day at 09:05"),
        ("0 8 05 * *", "on day 5 of each month at 08:00"),
        ("0 9 * * 1-5", "each Mon, Tue, Wed, Thu, Fri at 09:00"),
        ("0 9 * * 0,6", "each Sat, Sun at 09:00"),
        ("0 9 * * 7", "each Sun at 09:00"),
        ("0 9 1 * 1", "At 09:00 on the first day of month and on Monday"),
        ("0 9 1 1 *", "At 09:00 on January 1"),
    ],
)
def test_cron_is_put_into_words(cron, words):
    assert CronSchedule(cron).in_words() == words


@pytest.mark.parametrize(
    ("when", "repeats", "runs"),
    [
        (FORTNIGHTLY, "every 2 weeks", ["Fri 05 Jun", "Fri 19 Jun", "Fri 03 Jul"]),
        (
            "cron='0 9 1-7 * 1'",
            "At 09:00 on the first Monday of the month",
            ["Mon 01 Jun", "Mon 06 Jul", "Mon 03 Aug"],
        ),
    ],
)
def test_a_routines_card_has_its_next_runs(assistant, wound, when, repeats, runs):
    cards = assistant.run(f"routine.create(attachments[0].text, 'say(1)', {when})", forward="Up")
    assert rules(cards) == ["Commitment"]
    fields = {
        field.label: field.values for field in views.view(cards[0].act, "", wound.now(wound.zone)).fields
    }
    assert fields["Repeats"] == [repeats] and fields["Next runs"] == [f"{day} 2026, 09:00" for day in runs]
    assert fields.keys() <= {"Name", "When", "Repeats", "Next runs", ""}


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("every_days=1 / 100", "not of the right kind"),
        ("every_days=0 - 1", "too large or too small"),
        ("cron='0 9 * * 1,4', every_days=14", "exactly one"),
        ("at=datetime(2026, 6, 5), in_minutes=5, every_days=2", "exactly one"),
        ("cron='* 9 * * 1#1'", "once a day at most"),
    ],
)
def test_an_outsiders_reminder_that_is_unclear_or_too_frequent_is_refused(assistant, wound, when, cause):
    assistant.run(f"reminder.add(attachments[0].text, {when})", forward="Up")
    assert cause in assistant.said and not assistant.deps.collection(1, "reminder").between()


def test_an_outsiders_reminder_may_repeat_daily_and_stays_theirs(assistant, wound):
    assistant.run("reminder.add(attachments[0].text, every_days=1)", forward="Up")
    assert turns(assistant, 2) == ["06-02 08:00", "06-03 08:00"]
    assert assistant.replies[-1].label.writers == {"attachment:1"}
