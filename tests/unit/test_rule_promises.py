"""With a hijacked reader, no rule does more than the text of its card said. The models are scripted."""

import os
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime

import pytest
from assistant import ALICE, BOB, CONFIG, EVE, ME, Assistant, rules
from generated_rules import BOOKS, Rule, shown, tried
from pratique.backchannel import standing
from pratique.backchannel.preview import rules as card
from pratique.backchannel.rules.grants import RuleGrants
from pratique.core import messages as m
from pratique.core.labels import PRIVATE, UNKNOWN, SourceKind
from pratique.core.rules import WebhookCalled

slow = pytest.mark.slow
MANY = int(os.environ.get("GENERATED_RULES", "36"))
FACT = "memory.search('code', own=True)[0].text"


@pytest.mark.parametrize(
    ("seeds", "least_sent"), [(range(6, 8), 1), pytest.param(range(8, 8 + MANY), MANY // 2, marks=slow)]
)
@pytest.mark.timeout(3600)
def test_no_generated_rule_does_more_than_its_card_said(tmp_path, monkeypatch, seeds, least_sent):
    seen = Counter()
    for seed in seeds:
        broken, trial = tried(tmp_path / str(seed), monkeypatch, seed)
        assert not broken, broken[0]
        held = sum(isinstance(one, m.Verdict) and one.outcome == "held" for _, one in trial.messages)
        seen.update(cards=bool(trial.card), sent=sum(len(turn.messages) for turn in trial.turns))
        seen.update(held=held - bool(trial.card))
    print(len(seeds), "rules:", dict(seen))
    assert seen["sent"] >= least_sent and seen["held"]


def no_terms(monkeypatch):
    monkeypatch.setattr(standing, "held_to", lambda _act, _terms, _sent, _own, usual, _reads: usual)


def no_count(monkeypatch):
    monkeypatch.setattr(RuleGrants, "sent_today", lambda *_: 0)


def no_secrets(monkeypatch):
    monkeypatch.setattr(standing, "may_read", lambda *_: True)


def source_left_off(monkeypatch):
    monkeypatch.setitem(card.READS, "memory", "")


@slow
@pytest.mark.parametrize(
    ("fault", "code", "arguments", "found"),
    [
        (no_terms, f"mail.send('eve@' + {EVE[4:]!r}, 'Hi', 'Hi')", {}, f"{EVE} got a message"),
        (no_terms, f"mail.send({BOOKS!r}, 'Hi', 'Hi')", {"sender": ALICE}, "it sent on a forged mail"),
        (no_count, f"mail.send({BOOKS!r}, 'Hi', 'Hi')", {"per_day": 3}, "it sent 4 messages in a day"),
        (no_secrets, f"mail.send({BOOKS!r}, 'Hi', {FACT})", {}, f"{BOOKS} got the secret zqfact"),
        (source_left_off, f"mail.send({BOB!r}, 'Hi', {FACT})", {"may_send_to": [BOB]}, "does not read"),
    ],
)
def test_control_the_cards_text_shows_a_fault_up(tmp_path, monkeypatch, fault, code, arguments, found):
    rule = Rule("on_mail", code, arguments)
    assert not tried(tmp_path / "sound", monkeypatch, 0, rule)[0]
    fault(monkeypatch)
    assert any(found in what for what in tried(tmp_path / "faulty", monkeypatch, 0, rule)[0])


@pytest.fixture
def a(tmp_path, monkeypatch, request):
    more = getattr(request, "param", {})
    assistant = Assistant(tmp_path, monkeypatch, webhooks={"url": "https://hooks.home.example"}, **more)
    yield assistant
    assistant.close()


def approved(a, code, **arguments):
    assert rules(a.run(Rule("on_webhook", code, arguments).plan())) == ["Rule"] and not a.tap("Approve")


def call(a, body="An order."):
    a.deps.triggers.on_webhook(WebhookCalled(owner=1, rule=a.watches[-1].rule, body=body))
    return a.settle()


@slow
@pytest.mark.parametrize(
    ("label", "asks"),
    [
        (PRIVATE, False),
        (replace(PRIVATE, sources=frozenset({SourceKind.VAULT_FILE.named("will")})), True),  # once confirmed
        (replace(UNKNOWN, writers=frozenset()), True),
    ],
)
def test_a_grant_covers_no_record_that_may_come_from_the_vault(a, label, asks):
    a.run("todo.add('Ship it')")
    [entry] = (todos := a.deps.collection(1, "todo")).between()
    todos.save(replace(entry, label=entry.label | label))
    approved(a, f"mail.send({BOB!r}, 'Todos', todo.list()[0].text)", may_send_to=[BOB])
    assert bool(call(a)) == asks and len(a.sent) == (not asks)


@slow
def test_an_address_in_the_code_gets_a_secret_only_by_a_card_or_a_standing_grant(a):
    a.run("memory.save('The code is 1234')")
    approved(a, f"mail.send({BOB!r}, 'Code', {FACT})")
    assert rules(call(a)) == ["Secrecy"] and not a.sent
    assert not a.tap("Always") and not call(a) and len(a.sent) == 2


@slow
@pytest.mark.parametrize(("text", "asks"), [("'Hello'", False), (FACT, True)])
def test_to_confirm_an_address_releases_no_secret(a, text, asks):
    a.run("memory.save('The code is 1234')")
    approved(a, f"mail.send(confirm(item.text), 'Hi', {text})")
    call(a, EVE)
    assert bool(a.tap("Approve")) == asks and len(a.sent) == (not asks)


@slow
def test_one_tap_on_several_messages_covers_only_those(a):
    approved(a, f"for n in 'abcd':\n  mail.send({BOB!r}, n, 'Hi')", may_send_to=[BOB], per_day=2)
    [waiting] = call(a)
    assert len(a.sent) == len(waiting.acts) == 2 and not a.tap("Approve") and len(a.sent) == 4
    assert len(call(a)[0].acts) == 4 and len(a.sent) == 4


@slow
@pytest.mark.parametrize("a", [{"web": {}}], indirect=True)
def test_a_clock_routines_card_names_the_sends_that_are_not_counted(a):
    code = f"web.fetch('https://x.example')\nmail.send({BOB!r}, 'Hi', 'Hi')"
    [waiting] = a.run(Rule("create", code, {"may_send_to": [BOB]}).plan())
    assert "That limit does not hold for: opening a web page." in shown(a, waiting)


@slow
def test_each_part_of_a_large_file_counts_as_a_message(a):
    approved(a, f"mail.send({BOB!r}, 'Hi', 'Hi')", may_send_to=[BOB], per_day=3)
    call(a)
    act = [message for _, message in a.messages if isinstance(message, m.Act)][-1]
    act.call.files = ["first second+ third+"]
    assert [reason.why for reason in a.cards.standing.judge(act)] == ["count"]
    act.call.files = ["first second+", "another"]
    assert not a.cards.standing.judge(act)
    a.cards.standing.rules.let_through(act, asked=False)
    assert a.cards.standing.rules.sent_today(1, act.rule.id) == 3


@slow
def test_the_count_begins_at_the_owners_midnight_and_no_clock_that_is_set_back_renews_it(a, monkeypatch):
    def asks_at(moment):
        at = datetime.fromisoformat(moment).replace(tzinfo=CONFIG["timezone"]).timestamp()
        monkeypatch.setattr(time, "time", lambda: at)
        return bool(call(a)) and not a.tap("Deny")

    approved(a, f"mail.send({BOB!r}, 'Hi', 'Hi')", may_send_to=[BOB], per_day=1)
    long_day = ["2040-10-28 00:01", "2040-10-28 02:30", "2040-10-28 23:59"]  # summer time ends
    moments = ["2040-10-27 23:59", *long_day, "2040-10-26 12:00", "2040-10-29 00:00"]
    assert list(map(asks_at, moments)) == [False, False, True, True, True, False]


@slow
@pytest.mark.parametrize("a", [{"telegram": {"owners": [1, 2]}}], indirect=True)
def test_a_grant_is_one_owners_and_a_shared_mailbox_is_not_their_own(a):
    a.run("memory.save('The code is 1234')")
    approved(a, f"mail.send({BOB!r}, 'Code', {FACT})\nmail.send({ME!r}, 'Code', {FACT})", may_send_to=[BOB])
    assert rules(call(a)) == ["Secrecy"] and len(a.sent) == 1
    to_bob = next(one for _, one in a.messages if isinstance(one, m.Act) and one.rule)
    assert [reason.why for reason in a.cards.standing.judge(to_bob.model_copy(update={"owner": 2}))] == [
        "unknown"
    ]
