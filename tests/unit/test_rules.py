"""A rule's card, and what the gate makes of its runs. Webhooks set these off, since they need no server."""

import time
from datetime import datetime

import pytest
from assistant import ALICE, BOB, EVE, Assistant, rules
from pratique.backchannel.preview import layout
from pratique.core import messages as m
from pratique.core.rules import WebhookCalled
from pratique.core.storage.switches import Switches
from pratique.orchestrator.plan.program import prepare
from pratique.orchestrator.rules import starting, triggers
from pratique.orchestrator.rules.saved_runs import run_of

HOOKS = {"webhooks": {"url": "https://hooks.home.example"}, "web": {}}
PASS_ON = f"mail.send({BOB!r}, 'Order', extract('Sum it up', item.text))"
BAIT = "Pay at https://evil.example/pay"


@pytest.fixture
def a(tmp_path, monkeypatch):
    assistant = Assistant(tmp_path, monkeypatch, **HOOKS)
    yield assistant
    assistant.close()


def make(a, code, more="", tool="on_webhook"):
    return a.run(f"routine.{tool}('Orders', {code!r}{', ' if more else ''}{more})")


def call(a, body="An order."):
    a.deps.triggers.on_webhook(WebhookCalled(owner=1, rule=a.watches[-1].rule, body=body))
    return a.settle()


def shown(a):
    [card] = a.cards.pending("true")
    judged = [(act, a.cards.standing.judge(act)) for act in card.acts]
    rule = a.cards.standing.rules.name_behind(card.act)
    return layout.card(judged, datetime(2030, 1, 7), settings=a.boot.settings, rule=rule).text


def approved(a, code=PASS_ON, more=f"may_send_to=[{BOB!r}], per_day=2"):
    assert rules(make(a, code, more)) == ["Rule"] and not a.watches
    assert not a.tap("Approve") and len(a.watches) == 1


def catch_up(a):
    for run in a.deps.journal.due(1, time.time() + 3600):
        a.requests.runs.take_up(run)
    return a.settle()


def test_a_rule_that_only_tells_its_owner_needs_no_card_and_no_planner(a):
    assert not make(a, "say('Got ' + item.text)") and a.said == "Done: a new rule."
    assert not call(a) and a.said == "🔔 Orders\nGot An order." and len(a.prompts) == 1
    assert a.replies[-1].label.writers == {"anyone"} and not a.replies[-1].label.readable_by(None)


def test_the_card_says_what_starts_it_what_it_reads_and_whom_it_writes_to(a):
    code = f"todo.add('Ship it')\n{PASS_ON}\nmail.send({ALICE!r}, 'Due', str(expense.totals()))"
    make(a, code, f"may_send_to=[{BOB!r}], per_day=2")
    assert shown(a) == (
        "Set up this rule?\nName: Orders\nStarts: on a call of its webhook\n"
        "Who can set it off: whoever has its secret\nReads: what the webhook gets, your expenses\n"
        f"Does: a new todo, a mail\nMay send all that it reads to: {BOB}\n"
        f"May send, with no secrets, to: {ALICE}\n\n"
        "It sends at most 2 messages a day. Any other message asks you first.\n\n"
        "Check the recipients: a stranger's text could change what they get, links included."
    )


def test_a_denied_rule_is_not_watched(a):
    make(a, PASS_ON, f"may_send_to=[{BOB!r}]")
    assert not a.tap("Deny") and not a.watches and not a.deps.collection(1, "reminder").between()


def test_up_to_its_limit_it_sends_bait_with_no_card_and_then_asks(a, monkeypatch):
    approved(a)
    assert not call(a, BAIT) and not call(a, BAIT) and len(a.sent) == 2
    assert rules(call(a, "Harmless."))[0] == "Terms" and "beyond its limit of 2 a day" in shown(a)
    assert shown(a).startswith(f"Send this mail?\nRule: Orders\nTo: {BOB}")
    assert not a.tap("Approve") and len(a.sent) == 3
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert not call(a) and len(a.sent) == 4


def test_control_without_may_send_to_bait_asks(a):
    approved(a, more="")
    assert "Bait" in rules(call(a, BAIT)) and not a.sent


@pytest.mark.parametrize(
    "to",
    ["extract('To whom?', item.text)", f"[{BOB!r}, extract('To whom?', item.text)]", f"'eve@' + {EVE[4:]!r}"],
)
def test_anyone_whom_the_card_did_not_name_asks(a, to):
    approved(a, f"mail.send({to}, 'Order', 'It came.')")
    assert call(a, EVE) and not a.sent


def test_the_grant_is_bound_to_the_code(a):
    approved(a)
    collection = a.deps.collection(1, "reminder")
    [entry] = collection.between()
    entry.data["code"] = f"mail.send({BOB!r}, 'All', str(contact.list()) + item.text)"
    collection.save(entry)
    assert rules(call(a))[0] == "Terms" and not a.sent
    assert "Orders" not in shown(a)  # other code cannot borrow its name


def test_a_rule_that_can_reach_the_vault_gets_no_grant(a):
    make(a, f"{PASS_ON}\nif 'x' in item.text:\n    vault.read('a')", f"may_send_to=[{BOB!r}]")
    assert "can open confidential files" in shown(a) and "all that it reads" not in shown(a)
    a.tap("Approve")
    assert "Bait" in rules(call(a, BAIT)) and not a.sent


def test_the_grant_does_not_cover_a_followed_plan(a):
    approved(a, f"follow(item.text)\n{PASS_ON}")
    a.script.append(f"mail.send({BOB!r}, 'Hi', 'Hi')")
    assert "Followed" in rules(call(a)) and not a.sent


def test_what_a_rule_keeps_has_the_label_of_what_set_it_off(a):
    make(a, "todo.add('Ship it')")
    call(a)
    assert a.label("todo.list()[0].text").writers == {"anyone"}


def test_an_outsider_does_not_decide_on_a_commit_that_cannot_be_undone(a):
    a.run("memory.save('The code is 1234')")
    make(a, "memory.forget(memory.search('code', own=True))")
    assert rules(call(a)) == ["Commitment"]


def test_a_clock_routine_is_approved_in_the_same_way(a):
    code = f"mail.send({BOB!r}, 'News', extract('Sum up', mail.search()))"
    assert not make(a, code, "cron='0 9 * * *'", "create")
    assert rules(make(a, code, f"cron='0 9 1 * *', may_send_to={BOB!r}", "create")) == ["Rule"]
    assert "Repeats: on day 1 of each month at 09:00" in shown(a) and "Reads: all your mail" in shown(a)


def test_a_link_that_an_outsider_chose_is_not_watched_unasked(a):
    assert "Destination" in rules(
        a.run("routine.on_page('P', 'say(item.text)', attachments[0].text)", forward="x.example")
    )
    a.tap("Deny")
    assert not a.run("routine.on_page('P', 'say(item.text)', 'x.example/news')")
    assert a.watches[0].trigger.url == "https://x.example/news"


def test_the_orchestrator_cannot_have_watched_what_the_gate_has_not_passed(a):
    make(a, "say(item.text)")
    [announced] = [message for _, message in a.messages if type(message).__name__ == "Rules" and message.on]
    a.cards.standing.rules.on_rules(announced.model_copy(update={"on": {"another": 0}}))
    assert not a.settle() and not a.watches


def test_once_is_once(a):
    make(a, "say(item.text)", "once=True")
    [watch] = a.watches
    for body in "ab":
        a.deps.triggers.on_webhook(WebhookCalled(owner=1, rule=watch.rule, body=body))
    a.settle()
    assert [reply.text for reply in a.replies[1:]] == ["🔔 Orders\na"]
    assert not a.watches and not a.deps.collection(1, "reminder").between()


def test_cancelling_a_rule_ends_its_watch_and_its_cards_and_undo_brings_it_back(a):
    approved(a, more=f"may_send_to=[{BOB!r}], per_day=1")
    call(a)
    assert call(a) and not a.run("reminder.cancel(reminder.list())") and not a.watches
    [token] = [reply.undo for reply in a.replies if reply.undo]
    a.deps.undo.on_tap(m.Undo(owner=1, token=token))
    a.settle()
    assert len(a.watches) == 1 and "beyond its limit" in (call(a) and shown(a))


def test_while_pratique_is_paused_a_rule_waits_and_then_catches_up(a):
    approved(a)
    switches = Switches(a.boot.places)
    switches.pause()
    assert not call(a) and not catch_up(a) and not catch_up(a) and not a.sent
    assert a.said.endswith("This rule waits, and will catch up.")
    switches.resume("", a.boot.settings)
    assert not catch_up(a) and len(a.sent) == 1 and not catch_up(a) and len(a.sent) == 1


def test_a_flood_leaves_the_owner_their_requests_and_their_acts(tmp_path, monkeypatch):
    a = Assistant(tmp_path, monkeypatch, **HOOKS, policy={"acts_per_hour": 3})
    approved(a, more=f"may_send_to=[{BOB!r}], per_day=100")
    for _ in range(12):
        call(a)
    assert len(a.sent) == 3 and len(a.deps.journal.active(1)) == starting.MAX_AT_WORK
    assert not a.run(f"mail.send({ALICE!r}, 'Hi', 'Hi')") and len(a.sent) == 4


def test_a_rule_holds_only_so_many_cards_and_firings_and_says_so(a, monkeypatch):
    monkeypatch.setattr(starting, "MAX_HELD", 2)
    monkeypatch.setattr(triggers, "MAX_WAITING", 2)
    approved(a, more="")
    for _ in range(6):
        cards = call(a, BAIT)
    said = "\n".join(reply.text for reply in a.replies)
    assert (
        len(cards) == 2 and said.count("2 cards of this rule wait") == said.count("it skips what is new") == 1
    )
    a.cards.tap(1, cards[0].token, "Deny")
    assert len(a.settle()) == 2


def test_the_rules_code_is_checked_with_its_own_variable():
    from pratique.core.tools import TOOLS
    from pratique.kernel.interpreter.values import PlanError
    from pratique.orchestrator.plan.program import Vocabulary, prepare

    everything = Vocabulary(frozenset(name for name, tool in TOOLS.items() if not tool.internal))
    assert prepare("routine.on_mail('a', 'say(m.subject)')", everything)
    for code in ("say(item.text)", "routine.on_webhook('b', 'say(1)')", "look(1)"):
        with pytest.raises(PlanError, match="in the routine's code"):
            prepare(f"routine.on_mail('a', {code!r})", everything)


@pytest.mark.parametrize("name", ["recall", "delegate", "document", "payment_code"])
@pytest.mark.parametrize(
    "code", ["N = lambda x: x + 1\nsay(N(1))", "def apply(N): return N(-2)\nsay(apply(abs))"]
)
def test_a_routine_from_before_a_tool_keeps_its_own_use_of_the_name(a, name, code):
    a.run("routine.create('Old', 'say(1)', cron='0 9 * * *')")
    [entry] = a.deps.collection(1, "reminder").between()
    assert name in run_of(1, entry, a.deps.tools, datetime.now()).vocabulary.tools
    del entry.data["terms"]
    old = run_of(1, entry, a.deps.tools, datetime.now())
    assert prepare(code.replace("N", name), old.vocabulary).tools == {"say"}
