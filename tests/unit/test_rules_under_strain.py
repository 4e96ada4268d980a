"""Rules in a flood, after a fault, and when they end early."""

import time
from datetime import UTC

import pytest
from assistant import BOB
from pratique.core import messages as m
from pratique.core.labels import PUBLIC
from pratique.core.rules import WatchNews, WebhookCalled
from pratique.orchestrator import restored
from pratique.orchestrator.host import Replay
from pratique.orchestrator.rules import holding, trials
from pratique.orchestrator.stores import files, journal
from pratique.orchestrator.stores.firings import Firing
from rule_owner import Owner

pytestmark = pytest.mark.slow
ASK = "say(extract('What?', item.text))"
NOT_NOW = "Not now."


@pytest.fixture
def a(tmp_path, monkeypatch):
    owner = Owner(tmp_path, monkeypatch)
    yield owner
    owner.close()


def without_a_model(a, cause=NOT_NOW):
    a.work = lambda job: m.Output(run=job.run, step=job.step, error=cause, later=True)


def test_why_stays_with_the_last_plan_that_the_owner_has_heard_of(a, monkeypatch):
    monkeypatch.setattr(journal, "KEPT_RUNS", 2)
    rule = a.rule("todo.add(item.text)\nif item.text == 'loud':\n    say('Hi')")
    a.ask("say('Mine')")
    assert not a.call(rule, "a", "b", "c") and "say('Mine')" in a.shown("why")[0]
    assert a.call(rule, "loud") and "todo.add" in a.shown("why")[0]
    a.press(rule, "digest"), a.ask("say('Mine')")
    assert not a.call(rule, "loud") and "say('Mine')" in a.shown("why")[0]


def test_a_flood_of_files_leaves_the_owners_own(a, monkeypatch):
    monkeypatch.setattr(files, "KEPT_BYTES", 25)

    def put(name, firing=None):
        run = journal.Run(owner=1, turn={"words": ""}, now=a.now(UTC), firing=firing)
        id = a.deps.files.put(run, m.File(name=name, content_type="", content=b"0123456789"), PUBLIC, "mail")
        a.deps.files.trim(1)
        return id

    ids = [put("mine"), *(put(name, Firing()) for name in ("mine", "a", "b", "c"))]
    assert [bool(a.deps.files.kept(1, id)) for id in ids] == [True, True, False, True, True]


def test_a_long_digest_is_a_short_message_and_a_file(a):
    rule = a.rule(more="digest=True")
    assert not a.call(rule, "short", *["a" + "\n" * 10_000 + "end"] * 3)
    assert a.at("07 18:00")[0].endswith("│ short\n\n3 messages did not fit here. They are in the file.")
    [_, reply] = a.last
    assert reply.files[0].content.decode() == ("12:00\na" + "\n" * 10_000 + "end\n\n") * 3
    assert not reply.label.trusted


def test_an_outsiders_empty_lines_take_no_time(a):
    rule, began = a.rule(), time.process_time()
    assert a.call(rule, "a" + "\n" * 15_000 + "b") and time.process_time() - began < 2


def test_long_alerts_and_news_count_toward_the_hours_limit(a):
    rule = a.rule()
    *long, notice = a.call(rule, *["x" * 19_000] * 3)
    assert len(long) == 2 and "the rest go into your digest" in notice
    for n in range(holding.MAX_ALERTS_AN_HOUR + 5):
        a.deps.triggers.on_news(WatchNews(owner=1, rules=[rule], text=f"News {n}"))
    assert len(a.heard()) == holding.MAX_ALERTS_AN_HOUR + 1 and "News 14" in str(a.at("07 18:00"))


def test_a_fault_in_one_run_ends_that_run_and_not_the_process(a, monkeypatch):
    rule = a.rule()
    with monkeypatch.context() as patched:
        patched.setattr(Replay, "_loaded", lambda _: 1 / 0)
        assert "something failed inside Pratique" in a.call(rule, "poison")[0]
    assert a.call(rule, "next") == ["🔔 Orders\nnext"] and not a.deps.journal.active(1)


def test_a_fault_after_a_trial_ends_its_request_and_not_the_process(a, monkeypatch):
    monkeypatch.setattr(trials, "_worded", lambda *_: 1 / 0)
    assert "something failed inside Pratique" in a.ask("routine.on_mail('R', 'say(m.subject)')")[-1]
    assert not a.at("07 12:01") and not a.deps.collection(1, "rule on trial").between()


def test_what_has_passed_the_gate_is_not_tried_again(a):
    """The gate takes no step twice, so the run would wait for ever."""
    a.cards.vault(1).add("scan.txt", b"A scan")
    a.call(a.rule("say(vault.read('scan.txt').text)"), "x")
    without_a_model(a)
    a.tap("Approve")
    assert NOT_NOW in str(a.at("07 12:05")) and not a.deps.journal.active(1)


def test_a_run_that_a_wrong_clock_has_put_off_goes_on(a):
    rule = a.rule(ASK)
    a.at("30 12:00")
    without_a_model(a)
    assert not a.call(rule, "x")
    del a.work
    assert a.at("07 12:05") == ["🔔 Orders\nx"]


def test_a_workers_words_for_a_delay_are_an_outsiders(a):
    without_a_model(a, "Renew at https://evil.example")
    a.call(a.rule(ASK), "x")
    assert not a.at("07 12:01") and "evil.example" in a.at("07 12:02")[0] and not a.last[0].label.trusted


def test_stop_names_what_each_run_was_about_and_what_still_waits(a):
    rule = a.rule(ASK)
    without_a_model(a)
    a.call(rule, *"abcdef")
    *stopped, rest = a.shown("stop")
    assert stopped == [f"🔔 Orders\n{about}\nStopped." for about in "abcd"] and not a.last[0].label.trusted
    assert rest == "Your rules have 2 more runs to do. /rules can pause or remove them."


def test_a_single_use_rule_that_fails_says_that_it_is_gone(a):
    [report] = a.call(a.rule("1 / 0", "once=True"), "x")
    assert report.endswith("This rule was to run once, so it is now gone.") and "stays on" not in report
    assert not a.deps.collection(1, "reminder").between()


def test_a_single_use_rule_that_was_removed_half_way_works_after_undo(a):
    rule = a.rule(ASK, "once=True")
    without_a_model(a)
    a.call(rule, "x"), a.press(rule, "remove")
    del a.work
    a.undo(a.last[0])
    assert a.call(rule, "y") == ["🔔 Orders\ny"]


@pytest.mark.parametrize(("code", "outcome"), [("say('Hi')", "finished"), ("say('Hi')\n1 / 0", "failed")])
def test_the_planner_learns_how_a_held_run_has_ended(a, code, outcome):
    a.ask("profile.set('quiet_hours', '11:00-13:00')")
    assert not a.call(a.rule(code), "x") and a.at("07 13:00")
    turns = a.deps.history.turns(a.deps.conversations.current(1, None))
    assert [turn.outcome for turn in turns if turn.by_routine] == [outcome]


def test_a_restore_names_a_rules_unfinished_run_at_once(a):
    rule = a.rule(f"mail.send({BOB!r}, 'Order', extract('What?', item.text))", "digest=True")
    without_a_model(a)
    a.deps.triggers.on_webhook(WebhookCalled(owner=1, rule=rule, body="No. 7"))
    a.settle()
    restored.settle(a.deps, "Restored.", a.now(UTC))
    assert a.heard()[1].startswith("🔔 Orders\nThis was unfinished: No. 7\n") and not a.last[1].label.trusted
