"""Rules on new mail, from the mailbox to the card."""

import time
from datetime import UTC, datetime

import pytest
from assistant import ALICE, BOB, EVE, ME, Assistant, letter, rules
from mail_watching import Watching
from pratique.backchannel import wording
from pratique.connectors.mail import headers
from pratique.connectors.mail.arrivals.mails import Arrival
from pratique.connectors.mail.backends.base import Head
from pratique.connectors.mail.finding import automatic, mailboxes
from pratique.connectors.mail.folders import INBOX
from pratique.connectors.mail.refs import Place
from pratique.core import messages as m
from pratique.core.rules import MailTrigger, Watches
from pratique.orchestrator import restored
from pratique.orchestrator.host import NOT_ANSWERED

slow = pytest.mark.slow
THANK = "mail.reply(m, 'Thanks.')"


@pytest.fixture
def a(tmp_path, monkeypatch):
    assistant = Assistant(tmp_path, monkeypatch)
    assistant.watching = Watching(assistant.boot, assistant._send)
    yield assistant
    assistant.close()


def make(a, code, more="", name="Rule"):
    return a.run(f"routine.on_mail({name!r}, {code!r}{', ' if more else ''}{more})")


def look(a):
    a.watching.watches.replace(Watches(owner=1, watches=a.watches))
    a.watching.look()


def come(a, *mails):
    a.replies.clear()
    for mail in mails:
        a.mailbox.deliver(mail)
    look(a)
    return a.settle()


def said(a):
    return [reply.text for reply in a.replies]


@pytest.mark.parametrize(
    ("head", "filter", "fits"),
    [
        ("From: Ann <ANN@a.example>", {"sender": "ann@A.example"}, True),
        ("From: joann@a.example", {"sender": "ann@a.example"}, False),
        ('From: "ann@a.example" <eve@e.example>', {"sender": "ann@a.example"}, False),
        ("From: ann@a.example", {"sender": "@a.example"}, True),
        ("From: =?iso-8859-1?q?Eva_M=FCller?= <e@a.example>", {"sender": "MÜLLER"}, True),
        ('From: "Berg, Anna" <a@a.example>', {"sender": "Anna Berg"}, True),
        ("From: Annabel Rosenberg <a@a.example>", {"sender": "Anna Berg"}, False),
        ("Subject: =?utf-8?q?Gru=CC=88=C3=9Fe?=", {"subject": "GRÜSSE"}, True),
        ("Subject: Your\r\n Rechnung für Mai", {"subject": "your rechnung für"}, True),
        ("Subject: =?bogus?b?@@?= \0", {"subject": "invoice"}, False),
        ("From: a@a.example\r\nSubject: Lunch", {"sender": "a.example", "subject": "invoice"}, False),
        ("not a header", {}, True),
        (f"From: {ME}\r\nUser-Agent: Pratique\r\nAuto-Submitted: auto-generated", {}, False),
        (f"From: {ME}\r\nAuto-Submitted: auto-generated", {}, True),
        (f"From: {BOB}\r\nUser-Agent: Pratique\r\nAuto-Submitted: auto-generated", {}, True),
    ],
)
def test_the_filter(head, filter, fits):
    head = Head(1, f"{head}\r\n\r\n".encode(), 1, datetime.now(UTC), frozenset())
    mail = Arrival(INBOX, Place(folder="INBOX", validity="1", uid=1, writers=[]), head)
    assert mail.fits(MailTrigger(**filter), [ME]) == fits and mail.arguments(0)["key"]


@pytest.mark.parametrize(
    ("sender", "head", "kind"),
    [
        (ALICE, f"Return-Path: <{ALICE}>\nAuto-Submitted: no (a person)\nPrecedence: first-class", ""),
        ("bruno.reply@a.example", "X-Auto-Response-Suppress: DR, RN", ""),
        (ALICE, "X-Loopia-Auth: user\nX-Loop-Detect: 1", ""),
        (ALICE, f"X-Loop: {ALICE}", "automatic"),
        (ALICE, "Return-Path: <>", "bounce"),
        ("mailer-daemon@a.example", "Auto-Submitted: auto-replied", "bounce"),
        (ALICE, "Content-Type: Multipart/Report; report-type=delivery-status", "bounce"),
        (ALICE, "List-Unsubscribe: <https://a.example>", "list"),
        (ALICE, "Precedence: list", "list"),
        ("dev-request@a.example", "", "list"),
        (ALICE, "Return-Path: <>\nAuto-Submitted: Auto-Replied (vacation)", "automatic"),
        (ALICE, "Precedence: bulk", "automatic"),
        (ALICE, "X-Auto-Response-Suppress: DR, OOF", "automatic"),
        (ALICE, "X-Autoreply: yes", "automatic"),
        ("shop-no_reply@a.example", "", "automatic"),
        (ME, "", "own"),
    ],
)
def test_what_no_rule_answers(sender, head, kind):
    assert automatic.kind(headers.fields(f"{head}\n\n".encode()), sender, sender, [ME]) == kind


@slow
def test_a_run_sees_its_mail_under_that_mails_label_alone(a):
    assert not make(a, "say(m.body)", "subject='hello'")
    assert not come(
        a, letter(ALICE, "Hers."), letter(EVE, "Forged.", authentic=False), letter(BOB, subject="No")
    )
    hers, forged = a.replies
    assert (hers.text.strip(), hers.label.writers) == ("🔔 Rule\nHers.", {f"mail:{ALICE}"}) and len(
        a.prompts
    ) == 1
    assert [writer.startswith(f"unverified:{EVE}") for writer in forged.label.writers] == [True]


@slow
def test_a_reply_needs_no_card_unless_it_has_others_mail_in_it(a):
    assert rules(
        make(a, f"{THANK}\nif m.subject == 'More':\n  mail.reply(m, mail.search(sender={BOB!r})[0].body)")
    )
    a.tap("Approve")
    assert not come(a, letter(BOB, "A secret.")) and a.sent[0].startswith(b"Auto-Submitted: auto-replied")
    assert "Secrecy" in rules(come(a, letter(EVE, subject="More"))) and len(a.sent) == 2


@slow
def test_a_sender_who_is_not_proven_makes_every_message_ask(a):
    make(a, f"mail.forward(m, {BOB!r})", f"sender={ALICE!r}, may_send_to=[{BOB!r}]")
    a.tap("Approve")
    assert not come(a, letter(ALICE)) and len(a.sent) == 1
    assert (
        not come(a, b"List-Id: <a.example>\r\n" + letter(ALICE)) and len(a.sent) == 2
    )  # a relay, but proven
    [card] = come(a, letter(ALICE, authentic=False))
    assert rules([card])[0] == "Terms" and len(a.sent) == 2


@slow
@pytest.mark.parametrize("answer", [THANK, "mail.send(m.sender, 'Hi', 'Thanks.')"])
def test_no_rule_answers_a_machine(a, answer):
    make(a, answer)
    a.tap("Approve")
    signs = (b"Auto-Submitted: auto-replied", b"Return-Path: <>", b"List-Id: <a.example>")
    assert not come(a, *(sign + b"\r\n" + letter(ALICE) for sign in signs), letter(ME)) and not a.sent
    assert not come(a, letter(ALICE)) and len(a.sent) == 1


@slow
def test_the_digest_names_what_was_sent_before_a_machine_went_unanswered(a):
    make(a, f"mail.forward(m, {BOB!r})\n{THANK}\nmail.archive([m])", f"may_send_to={BOB!r}")
    a.tap("Approve")
    assert not come(a, b"Precedence: bulk\r\n" + letter(ALICE)) and len(a.sent) == 1
    a.deps.holding.release(1, datetime.fromtimestamp(time.time() + 86_400, UTC))
    assert not a.settle() and NOT_ANSWERED in a.said and BOB in a.said and "Not done: the rest" in a.said


@slow
@pytest.mark.parametrize(
    "call", ["mail.reply(m, 'Hi')", f"mail.forward(m, {BOB!r})", "mail.draft(reply_to=m, body='Hi')"]
)
def test_details_show_nothing_of_what_only_rules_need(a, call):
    a.inbox.append(b"Precedence: bulk\r\n" + letter(ALICE))
    a.run(f"m = mail.search()[0]\n{call}")
    [act] = [message for _, message in a.messages if isinstance(message, m.Act)]
    shown = wording.exact_call(act.call)
    assert ALICE in shown and "authenticated" not in shown and "automatic" not in shown


@slow
def test_two_rules_get_a_mail_that_one_of_them_files(a):
    make(a, "mail.archive(m)", name="File")
    make(a, "say(m.subject)", name="Tell")
    assert not come(a, letter(ALICE)) and "🔔 Tell\nHello" in said(a) and a.inbox == [None]
    [arrived] = [message for _, message in a.messages if type(message).__name__ == "MailArrived"]
    a.run("mail.move(mail.search(folder='Archive'), 'Inbox')")
    assert len(arrived.rules) == 2 and a.inbox[1] and not come(a) and not a.replies


@slow
def test_a_mail_that_is_too_large_or_broken_is_given_and_one_that_is_gone_is_told_of(a, monkeypatch):
    monkeypatch.setattr(mailboxes, "MAX_MAIL_BYTES", 1000)
    make(a, "say(m.subject)")
    come(
        a,
        letter(ALICE, "x" * 2000, "Large"),
        letter(BOB, "--\xff", "Broken", kind="multipart/mixed; boundary"),
    )
    assert said(a) == ["🔔 Rule\nLarge", "🔔 Rule\nBroken"]
    a.mailbox.deliver(letter(ALICE))
    look(a)
    a.inbox[-1] = None
    assert not a.settle() and "was deleted before" in a.said


@slow
def test_the_trial_says_what_it_would_have_done_and_does_none_of_it(a):
    a.inbox += [
        letter(ALICE, "Pay 10.", "Invoice 1"),
        letter(EVE, subject="Lunch"),
        b"Precedence: bulk\r\n" + letter(BOB, "Pay 20.", "Invoice 2"),
        letter(EVE, "Nothing due.", "Invoice 3"),
    ]
    code = (
        "if 'Pay' in m.body:\n  todo.add(m.subject)\n  say('Due: ' + extract('How much?', m.body))\n"
        f"  mail.forward(m, 'books@tax.example')\n  {THANK}\n  mail.move(m, 'Archive')"
    )
    assert rules(make(a, code, "subject='invoice', may_send_to=['books@tax.example']")) == ["Rule"]
    assert not (a.sent or a.watches or a.deps.collection(1, "todo").between()) and all(a.inbox)
    assert a.replies[0].text.splitlines() == [
        "I tried “Rule” on the last 3 mails that fit. This is what it would have done:",
        "",
        f"• {EVE} · Invoice 3",
        "    ↳ nothing",
        "",
        f"• {BOB} · Invoice 2",
        "    ↳ a new todo: Invoice 2",
        "    ↳ to you: “Due: Pay 20.”",
        "    ↳ forwarding a mail to books@tax.example",
        f"    ↳ it stops: {NOT_ANSWERED}",
        "",
        f"• {ALICE} · Invoice 1",
        "    ↳ a new todo: Invoice 1",
        "    ↳ to you: “Due: Pay 10.”",
        "    ↳ forwarding a mail to books@tax.example",
        f"    ↳ a reply to {ALICE}: Thanks.",
        "    ↳ moving a mail: Archive",
    ]
    assert {"anyone", f"mail:{ALICE}", f"mail:{BOB}"} <= a.replies[0].label.writers
    assert not a.replies[0].label.readable_by(frozenset({f"mail:{ALICE}"}))
    assert not a.tap("Approve") and not come(a) and not a.replies  # past mail does not set it off


@slow
def test_a_trial_takes_twenty_mails_and_says_what_they_share_once(a):
    make(a, "say(1)", name="First")
    assert said(a)[0] == "No past mail fits “First”, so I had nothing to try it on."
    a.inbox += [letter(ALICE, subject=f"Hi {n}") for n in range(25)]
    make(a, "mail.mark(m, read=True)\nfollow(m.body)")
    assert said(a)[2].splitlines()[2:] == [
        *(f"• {ALICE} · Hi {n}" for n in range(24, 4, -1)),
        "    ↳ marking a mail: as read",
        "    ↳ following the instructions in a text: Hello.",
        "    ↳ it stops: The rest needs the real act, so I could not try it.",
    ]
    assert a.mailbox.flags() == [[]] * 25


@slow
def test_a_restore_drops_what_waits_and_lets_the_rule_begin_anew(a):
    make(a, "say(m.subject)")
    make(a, "say(m.body)", "once=True", name="Once")
    a.mailbox.deliver(letter(ALICE))
    look(a)
    a._deliver(*a.queue.pop())
    a.replies.clear()
    restored.settle(a.deps, "Restored.", later := datetime.fromtimestamp(time.time() + 60, UTC))
    a.restart()
    a.deps.rescheduled.set()
    assert not a.settle() and [watch.since for watch in a.watches] == [later.timestamp()]
    assert sorted(said(a)[1:]) == [
        "🔔 Once\nI dropped 1 run that was waiting then. It may have been done since.",
        "🔔 Rule\nThis rule starts anew, and leaves out what has happened since the backup. "
        "I dropped 1 run that was waiting then. It may have been done since.",
    ]


@slow
@pytest.mark.parametrize(
    ("code", "request_", "left"),
    [
        (f"mail.forward(m, {BOB!r})", f"mail.forward(mail.search(limit=1)[0], {BOB!r})", 2),
        (f"mail.send({BOB!r}, 'Invoice', m.body)", f"mail.send({BOB!r}, 'Re: Invoice', 'More to come.')", 3),
        (THANK, "mail.reply(mail.search(limit=1)[0], 'All three came.')", 0),
    ],
)
def test_a_request_withdraws_only_those_cards_of_a_rule_that_it_takes_over(a, code, request_, left):
    make(a, code, f"may_send_to=[{BOB!r}], per_day=1")
    a.tap("Approve")
    assert len(come(a, *(letter(ALICE, f"Number {n}", "Invoice") for n in range(4)))) == 3
    assert sum(bool(card.act.rule) for card in a.run(request_)) == left
