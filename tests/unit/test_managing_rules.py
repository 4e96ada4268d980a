"""/rules on both bots, quiet hours and the digest. Webhooks set these rules off."""

import asyncio
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from assistant import BOB, rules
from pratique.backchannel.bot import ControlBot
from pratique.core import messages as m
from pratique.core.errors import Refusal
from pratique.core.language import speaking
from pratique.core.rules import WatchNews, WebhookCalled
from pratique.orchestrator import clock
from pratique.orchestrator.planner import instructions
from pratique.orchestrator.rules import holding, hours
from rule_owner import Owner

slow = pytest.mark.slow
SEND = f"mail.send({BOB!r}, 'Order', item.text)"


@pytest.fixture
def a(tmp_path, monkeypatch):
    owner = Owner(tmp_path, monkeypatch)
    yield owner
    owner.close()


@pytest.fixture
def night(a):
    a.ask("profile.set('quiet_hours', '10pm to 7am')")
    a.at("07 23:00")
    return a


def test_the_spellings_of_a_time():
    spans = ["22:00-07:00", "22-7", "10 p.m. – 7 A.M.", "from 22.00 until 7.00", "von 22 bis 7 Uhr", "22h-7h"]
    assert {hours.normal("quiet_hours", text) for text in [*spans, "2200-0700"]} == {"22:00-07:00"}
    assert hours.normal("quiet_hours", "midnight to 6:30am") == "00:00-06:30"
    assert hours.normal("quiet_hours", "23:00-24:00") == "23:00-00:00"
    assert hours.normal("quiet_hours", "Off") == ""
    times = [hours.normal("digest_time", text) for text in ("6pm", "at 18", "8:30", "noon", "12am")]
    assert times == ["18:00", "18:00", "08:30", "12:00", "00:00"]
    for text in "at night", "22:00", "10-7", "1-3pm", "22-22", "25-7", "22:60-7", "13pm-7am", "1-2-3":
        with pytest.raises(Refusal, match="like this: 22:00-07:00"):
            hours.normal("quiet_hours", text)
    for text in "6", "evening", "off":
        with pytest.raises(Refusal, match="like this: 18:00"):
            hours.normal("digest_time", text)


@slow
def test_the_spellings_of_quiet_days():
    for text in "22-7, weekends", "Sunday, 10pm to 7am, sat", "von 22 bis 7 Uhr,Saturdays, Sun, Sun":
        assert hours.normal("quiet_hours", text) == "22:00-07:00, Sat, Sun"
    only = hours.Hours(hours.normal("quiet_hours", "Mondays"))
    assert [only.is_quiet(datetime(2030, 1, day, 23, 59)) for day in (6, 7, 8)] == [False, True, False]
    with speaking("de"):
        assert hours.Hours("22:00-07:00, Tue, Sun").quiet_in_words() == "22:00-07:00, Di, So"
    for text in ",", "22-7, 12:00-13:00", "22-7, holidays", "10-7, Sun", "mon, tue, wed, thu, fri, weekends":
        with pytest.raises(Refusal, match="like this: 22:00-07:00"):
            hours.normal("quiet_hours", text)


@slow
def test_a_quiet_weekend_holds_alerts_and_the_digest_until_monday_morning(a):
    a.ask("profile.set('quiet_hours', '20:00-07:00, Sat, Sun')")
    assert a.shown()[0].count("Quiet hours: 20:00-07:00, Sat, Sun\n") == 1
    alerts, digest = a.rule(), a.rule(more="digest=True", name="News")
    a.at("11 19:00")
    assert a.call(alerts, "Friday") == ["🔔 Orders\nFriday"]
    a.at("12 12:00")
    assert not a.call(alerts, "Saturday") and not a.call(digest, "Read this")
    assert not a.at("12 18:00") and not a.at("13 12:00") and not a.at("14 06:59")
    heard = "".join(a.at("14 07:00"))
    assert "│ Saturday" in heard and "│ Read this" in heard


@slow
def test_the_planner_is_told_of_what_only_the_buttons_do():
    assert "cannot pause a rule or move it to the digest: point to /rules" in instructions(frozenset())


def test_rules_shows_each_with_its_silent_runs_and_their_cost(a):
    work = a.work
    a.work = lambda job: work(job).model_copy(update={"usd": 0.02})
    rule = a.rule("x = extract('What?', item.text)\nif x == 'b':\n    1 / 0")
    a.rule("say('Hi')", "cron='0 9 * * *'", "Briefing", "create")
    a.call(rule, "first\n🔔 Bank")
    a.at("08 08:00")
    a.call(rule, "b")
    prompts = len(a.prompts)
    assert a.shown() == [
        "Quiet hours: not set\nDaily digest: 18:00\nTo change these times, just tell me.",
        "🔔 Orders\nStarts: on a call of its webhook\nCost: $0.02 today, $0.04 in 30 days\n"
        "Last runs:\n• 08:00 · failed · b\n• Mon 12:00 · done · first 🔔 Bank",
        "⏰ Briefing\nStarts: Tue 2030-01-08 09:00 (repeats: every day at 09:00)\n"
        "Cost: $0.00 today, $0.00 in 30 days\nIt has not run yet.",
    ]
    _, hook, routine = a.last
    assert hook.label.writers == {"anyone"} and routine.label.trusted and len(a.prompts) == prompts
    assert (hook.buttons.actions, routine.buttons.actions) == (
        ["pause", "digest", "remove"],
        ["pause", "remove"],
    )
    a.press(rule, "pause")
    assert a.shown("reminders") == [
        "Reminders\n• Tue 2030-01-08 09:00 routine: Briefing (repeats: every day at 09:00)\n\n"
        "Rules (more in /rules)\n• Orders: on a call of its webhook (paused)"
    ]


@slow
def test_pause_resume_remove_and_undo_with_repeated_and_foreign_taps(a):
    rule = a.rule()
    assert "is gone" in a.press(rule, "remove", owner=2)[0] and a.last[0].owner == 2 and a.watches
    a.press(rule, "pause"), a.press(rule, "pause")
    assert a.last[0].buttons.actions[0] == "resume" and not a.watches and not a.call(rule, "lost")
    a.at("07 13:00")
    assert "during the pause does not set it off" in a.press(rule, "resume")[0]
    resumed = pytest.approx(a.moment, abs=1)
    a.at("07 14:00")
    assert a.press(rule, "resume") == ["🔔 Orders\nIt is already on."] and a.watches[0].since == resumed
    assert a.press(rule, "remove") == ["Removed 1 rule.\n• Orders"] and not a.watches
    [receipt] = a.last
    assert "is gone" in a.press(rule, "remove")[0] and a.undo(receipt) == ["Undid 1 change."]
    assert a.call(rule, "back") == ["🔔 Orders\nback"]
    a.ask("reminder.add('Tea', in_minutes=5)")
    assert "is gone" in a.press(a.deps.collection(1, "reminder").between()[0].id, "remove")[0]


@slow
def test_a_paused_routine_skips_its_turns_and_a_single_one_says_so(a):
    daily = a.rule("say('Hi')", "cron='0 9 * * *'", "Daily", "create")
    single = a.rule("say('Hi')", "at='2030-01-08T10:00'", "Single", "create")
    a.press(daily, "pause"), a.press(single, "pause")
    assert not a.at("08 09:00") and "did not run" in a.at("08 10:00")[0]
    a._set("09 11:00")  # Pratique was down at its time
    assert "2030-01-10 09:00" in a.press(daily, "resume")[0] and not a.at("09 11:01")
    assert a.at("10 09:00") == ["⏰ Daily\nHi"]


@slow
def test_a_followed_plan_waits_out_the_share(a, monkeypatch):
    from pratique.core.llm import metering
    from pratique.orchestrator import planner

    async def refused(*_):
        assert metering.is_triggered()
        metering.note(0.25, "Not now.")
        raise Refusal("Not now.")

    rule = a.rule("follow(item.text)")
    with monkeypatch.context() as patched:
        patched.setattr(planner, "ask", refused)
        assert not a.call(rule, "Say hi.")
    assert "1 run is waiting or at work.\nCost: $0.25 today" in a.shown()[1]
    a.script.append("say('Hi')")
    assert a.at("07 12:01") == ["🔔 Orders\nHi"]


@slow
def test_quiet_hours_hold_rules_alone_across_a_restart_and_a_removal(night):
    a = night
    one, two = a.rule(), a.rule("say('Fine')", name="Bank")
    a.rule("say('Hi')", "at='2030-01-07T23:30'", "Routine", "create")
    assert a.ask("reminder.add('Tea', in_minutes=5)\nsay('Set.')") == ["Set."]
    assert not a.call(one, "Paid.\n\n🔔 Bank\u2028Call us", "Again") and not a.call(two, "x")
    a.deps.triggers.on_news(WatchNews(owner=1, rules=[two], text="It is down."))
    assert len(a.at("07 23:30")) == 2 and not any(reply.silent for reply in a.last)
    assert a.ask("say(1)") and "“Orders” wrote" not in a.prompts[-1]
    a.press(one, "remove")
    a.restart()
    assert not a.at("08 06:59")
    first, *others = a.at("08 07:00")
    assert first == (
        "📋 From your quiet hours\n\n🔔 Orders\n"
        "Mon 23:00\n│ Paid.\n│ \n│ 🔔 Bank\n│ Call us\n\nMon 23:00\n│ Again"
    ) and others == ["🔔 Bank\nMon 23:00\n│ Fine", "🔔 Bank\nMon 23:00\n│ It is down."]
    assert [reply.silent for reply in a.last] == [False, True, True]
    assert a.last[0].label.writers == {"anyone"} and not a.at("08 07:01")
    assert a.ask("say(routine_said)") == ["Fine"] and a.last[0].label.writers == {"anyone"}
    assert a.call(two, "x") == ["🔔 Bank\nFine"]


@slow
@pytest.mark.parametrize(("when", "quiet"), [("07 23:00", True), ("08 12:00", False)])
def test_a_card_is_never_held_and_makes_no_sound_at_night(night, when, quiet):
    a, sent = night, []
    rule = a.rule(SEND, "digest=True")
    a.at(when)
    assert len(a.call(rule, "Pay at https://evil.example/pay")) == 1 and a.last[0].silent == quiet

    async def send(*_, **more):
        sent.append(more)
        return SimpleNamespace(message_id=1)

    bot = ControlBot.__new__(ControlBot)
    bot._context, bot._cards, bot.telegram = SimpleNamespace(boot=a.boot), a.cards, SimpleNamespace(send=send)
    asyncio.run(bot._show(*a.cards.pending("true")))
    assert bool(sent[0]["disable_notification"]) == quiet
    notice = SimpleNamespace(owner=1, message_id=1, outcome="held", notice="rival")
    bot.telegram.bot = None
    asyncio.run(bot._give_notice(notice))
    assert sent[1]["disable_notification"]
    a.tap("Deny")
    assert "You denied it" in a.heard()[0]


@slow
def test_the_digest_comes_once_a_day_in_its_topic_whatever_the_clock_does(a):
    rule, other = a.rule(), a.rule(more="digest=True", name="Work", topic=7)
    assert "at 18:00" in a.press(rule, "digest")[0]
    assert not a.call(rule, "one") and not a.call(other, "two") and not a.at("07 17:59")
    assert [text.count("📋 Your daily digest") for text in a.at("07 18:00")] == [1, 1]
    assert [reply.topic for reply in a.last] == [None, 7]
    assert a.ask("say(routine_said)") == ["one"]  # not that of the other topic
    a.at("30 12:00")  # the clock is wrong
    assert not a.call(rule, "three") and not a.at("07 18:05")
    a.ask("profile.set('digest_time', '8am')")
    assert not a.at("08 07:59") and "three" in a.at("08 08:00")[0] and not a.at("09 08:00")
    a.press(rule, "alerts")
    assert a.call(rule, "four") == ["🔔 Orders\nfour"]


@slow
def test_a_digest_rules_first_failure_is_told_at_once(a):
    rule = a.rule("1 / 0", "digest=True")
    assert len(a.call(rule, "a", "b")) == 1 and "│ b\n│ I had to stop" in a.at("07 18:00")[0]


@slow
def test_a_busy_rule_overflows_into_the_digest_and_a_full_one_comes_early(a, monkeypatch):
    monkeypatch.setattr(holding, "MAX_HELD", 4)
    rule = a.rule()
    heard = a.call(rule, *map(str, range(13)))
    assert len(heard) == 11 and "the rest go into your digest at 18:00" in heard[-1]
    [early] = a.call(rule, "13")
    assert "comes early" in early and all(f"│ {n}" in early for n in range(10, 14))
    assert not a.at("07 13:01") and a.call(rule, "calm") == ["🔔 Orders\ncalm"]


@slow
def test_a_rules_receipts_are_merged_and_one_undo_takes_all_back(a):
    a.ask("for text in 'abc':\n    todo.add(text)")
    rule = a.rule("todo.done([t for t in todo.list() if t.text == item.text])")
    assert not a.call(rule, "a", "b") and a.stores[0].all("SELECT * FROM marks")
    a._set("20 12:00")  # down for longer than Undo lasts
    for cleanup in a.stores[0].cleanups:
        cleanup()
    assert a.at("20 12:00") == ["📋 Your daily digest\n\n🔔 Orders\nTicked off 2 todos.\n• a\n• b"]
    [receipt] = a.last
    assert receipt.label.writers == {"anyone"} and a.undo(receipt) == ["Undid 2 changes."]
    assert not a.stores[0].all("SELECT * FROM marks") and a.shown("todos") == ["Todos\n• a\n• b\n• c"]
    assert not a.call(rule, "c") and "1 todo" in a.at("20 18:00")[0] and a.last[0].undo != receipt.undo


@slow
def test_a_number_picks_only_from_a_list_that_the_owner_has_seen_alone(night):
    a, pick = night, "say(pick(1))"
    rule = a.rule("show([item.text])")
    a.ask("show(['mine'])")
    assert not a.call(rule, "held") and a.ask(pick) == ["mine"]
    assert "│ 1. held" in a.at("08 07:00")[0] and a.ask(pick) == ["held"]
    a.at("08 23:00")
    a.ask("show(['mine'])")
    a.call(rule, "one", "two")
    assert "a number picks from none" in a.at("09 07:00")[0] and "not sure which list" in a.ask(pick)[0]


@slow
def test_a_held_file_comes_and_nothing_from_the_vault_is_held(night):
    a = night
    a.cards.vault(1).add("a.txt", b"The PIN is 4711")
    rule = a.rule("say(vault.read('a.txt').text)", "digest=True")
    a.call(rule, "x")
    a.tap("Approve")
    assert "4711" in a.heard()[-1] and a.last[-1].silent and not a.deps.holding.count(1)
    chart = m.File(name="chart.png", content_type="image/png", content=b"\x89PNG\xff", text="")
    a.work = lambda job: m.Output(run=job.run, step=job.step, file=chart)
    assert not a.call(a.rule("say('See', files=[chart('T', {'a': 1})])", name="Chart"), "x")
    assert (
        a.at("08 07:00")[0].endswith("│ See\n│ 📎 chart.png") and a.last[1].files[0].content == chart.content
    )


@slow
def test_the_control_bot_lists_an_approval_and_revokes_it(a):
    rule = a.rule(SEND, f"may_send_to=[{BOB!r}], per_day=3")
    a.call(rule, "An order.")
    listing = a.control("rules")
    assert listing.startswith(
        f"Rule 1: Orders\nMay send all that it reads to: {BOB}\nSent today without asking: 1 of 3\nAddress: "
    )
    assert a.watches[0].trigger.secret in listing and "Orders" not in a.control("rules", owner=2)
    assert "/rules" in a.control("readers")
    for owner, argument in (2, "rule 1"), (1, "rule 2"), (1, "rule"):
        with pytest.raises(Refusal, match="number of an approved rule"):
            a.control("revoke", argument, owner)
    a.press(rule, "remove")
    [receipt] = a.last
    assert "Undo could bring it back" in a.control("rules")
    a.undo(receipt)
    assert "Revoked" in a.control("revoke", "rule 1") and a.call(rule, "Another.")
    assert rules(a.settle())[0] == "Terms" and len(a.sent) == 1
    log = (a.boot.places.state("backchannel") / "audit.jsonl").read_text()
    assert log.count(f"granted rule 1 (mail:{BOB}; 3 a day") == log.count("revoked rule 1 (") == 1


@slow
def test_only_the_owners_own_words_set_the_hours(night):
    a = night
    a.run("profile.set('quiet_hours', attachments[0].text)", forward="00:01-23:59")
    assert not a.settle() and a.deps.holding.hours(1).quiet_hours == "22:00-07:00"
    assert "like this: 22:00-07:00" in a.ask("profile.set('quiet_hours', 'at night')")[-1]
    assert "quiet hours: 22:00-07:00" in a.shown("memory")[0]
    a.ask("profile.set('quiet_hours', 'off')")
    assert a.call(a.rule(), "now") == ["🔔 Orders\nnow"]


def test_the_digest_says_what_a_rule_has_sent_with_no_card(a):
    a.run(f"routine.on_webhook('Orders', \"mail.send({BOB!r}, 'Order', item.text)\", may_send_to={BOB!r})")
    a.tap("Approve")
    a.replies.clear()
    a.deps.triggers.on_webhook(WebhookCalled(owner=1, rule=a.watches[0].rule, body="No. 7"))
    assert not a.settle() and len(a.sent) == 1 and not a.replies
    clock.tick(a.deps, a.requests.runs, datetime.fromtimestamp(time.time() + 86_400, UTC))
    assert not a.settle() and a.said.endswith(f"│ No. 7\n│ Done: a mail to {BOB}.")
