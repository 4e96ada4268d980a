"""What a card shows: the thing itself, and one true sentence, in words that no outsider can imitate."""

import itertools
import json
from datetime import UTC, datetime

import pytest
from acts import ANYONES, BOB, KELLER, MAIL, act, by, reply, send
from pratique.backchannel import gate
from pratique.backchannel.preview import layout, views
from pratique.core.inert import MAX_ENTITIES, MESSAGE_UNITS, units
from pratique.core.labels import PUBLIC, Label
from pratique.core.language import shipped, speaking
from pratique.core.tools import TOOLS, Kind, Tool
from pratique.core.tools.registry import BUILT_IN

NOW = datetime(2026, 3, 2, 8, tzinfo=UTC)
TODOS = Label(frozenset(), frozenset(), frozenset({"your todos"}))
PLACE = json.dumps({"folder": "INBOX", "validity": "1", "uid": 1, "writers": []})
STORED = {"id": PLACE, "sender": "billing@hetzner.example", "subject": "Invoice 17"}
EVENT = {"id": "x /e.ics", "title": "Kick-off", "at": "2026-03-05T10:00:00", "told": KELLER}
THREAD = {"repo": "me/shop", "number": 7, "author": "eve", "open_to_all": True, "triage_labels": []}
ISSUE = {"id": json.dumps(THREAD), "text": "me/shop#7 It crashes"}
TIMES = {"start": "2026-03-05T10:00:00", "end": "2026-03-05T11:00:00"}
ENTRY = [{"id": "1", "text": "Taxi 23.00 EUR"}]
CALLS = {
    "mail.send": {"to": [KELLER], "cc": [BOB], "subject": "Offer", "body": "Hello,\n\nit is attached."},
    "mail.reply": {"m": MAIL, "body": "Thursday is fine.", "attachments": [{"id": "1", "name": "a.pdf"}]},
    "mail.draft": {"to": [BOB], "subject": "Offer", "body": "Not yet final.", "account": "private"},
    "mail.forward": {"m": STORED, "to": [BOB], "note": "For the books."},
    "mail.archive": {"m": [STORED, STORED]},
    "mail.trash": {"m": [STORED]},
    "mail.move": {"m": [STORED], "folder": "Steuer"},
    "mail.mark": {"m": [STORED], "read": True},
    "mail.unmark": {"marked": [{"folder": "", "validity": "", "uid": 1, "read": False}]},
    "mail.send_draft": {"m": STORED | {"recipients": BOB}},
    "mail.restore": {"moved": [{"folder": "", "validity": "", "uid": 1, "back_to": "Kunden"}]},
    "sms.send": {"to": "+4915123456789", "text": "I am late."},
    "speak": {"text": "Your balance is low."},
    "calendar.add": {"title": "Prepare", "location": "Office", "notes": "Bring it", **TIMES},
    "calendar.invite": {"to": [KELLER], "title": "Kick-off", "notes": "Agenda", **TIMES},
    "calendar.change": {"e": EVENT | {"details": "Room 4"}, "start": "2026-03-05T11:00:00"},
    "calendar.move_back": {"e": EVENT, "all_day": False} | {k: f"{v}+01:00" for k, v in TIMES.items()},
    "calendar.delete": {"e": [EVENT]},
    "calendar.answer": {"e": EVENT, "accept": False},
    "github.comment": {"issue": ISSUE, "body": "Thanks."},
    "github.label": {"issue": ISSUE, "labels": ["deploy", "bug"]},
    "web.fetch": {"url": "https://a.example/x"},
    "web.search": {"query": "day rates", "read": 2},
    "confirm": {"value": "DE02 1203 0000 0000 2020 51"},
    "vault.read": {"name": "contract.pdf"},
    "drive.open": {"file": {"id": "1", "name": "Salaries", "sensitive": True}},
    "routine.create": {"name": "Briefing", "code": "say('Hi')\nsay('Ho')", "cron": "0 9 * * 1-5"},
    "routine.on_mail": {"name": "Invoices", "code": "say(m.subject)", "sender": KELLER},
    "routine.on_page": {"name": "News", "code": "say(item.text)", "url": "https://a.example/feed"},
    "routine.on_webhook": {"name": "Orders", "code": "say(item.text)"},
    "reminder.cancel": {"entry": [{"id": "1", "text": "Call Lang"}]},
    "todo.done": {"todo": [{"id": "1", "text": "VAT return"}]},
    "todo.undo": {},
    "memory.forget": {"entry": [{"id": "1", "text": "Keller likes tea"}]},
    "contact.forget": {"entry": [{"id": "1", "text": "Huber"}]},
    "expense.change": {"entry": ENTRY, "amount": "25.30"},
    "expense.delete": {"entry": ENTRY},
    "expense.approve_account": {
        "payee": "Müller",
        "iban": "DE02",
        "amount": "9 EUR",
        "reference": "R7",
        "why": [],
    },
    "expense.set_budget": {"category": "travel", "monthly": "300"},
    "budget.changes": {
        "add": [{"amount": "9", "payee": "Café"}],
        "change": [{"entry": ENTRY, "amount": "5"}],
    },
}


def card(*acts, mode="flow", **more):
    return layout.card([(one, gate.judge(one, mode, frozenset(), {})) for one in acts], NOW, **more)


def own_words(shown):
    """The card with a _ for each span of code."""
    data = shown.text.encode("utf-16-le")
    for offset, length in reversed(shown.code):
        data = data[: 2 * offset] + "_".encode("utf-16-le") + data[2 * (offset + length) :]
    return data.decode("utf-16-le")


def check(shown):
    [sentence] = [line for line in shown.text.splitlines() if line.startswith(("Check", "Open the"))]
    return sentence


def test_a_reply_is_the_thing_itself_and_one_sentence():
    assert card(reply("Donnerstag passt.")).text.splitlines() == [
        "Send this reply?",
        f"To: {KELLER}",
        "Subject: Re: Angebot",
        "",
        "│ Donnerstag passt.",
        "",
        "Check the recipient: I may have picked the wrong mail, and cannot confirm you know them.",
    ]


def test_each_shipped_tool_that_can_ask_has_a_form_and_an_example():
    assert all(f"{group}.x" not in TOOLS for group in BUILT_IN)  # declares them
    asking = {
        name
        for name, tool in TOOLS.items()
        if tool.__module__.startswith("pratique.") and tool.needs != "mcp"
        if tool.always_ask or tool.blocks or tool.aloud or tool.kind in (Kind.SEND, Kind.COMMIT)
    } | {"mail.draft"}  # for its account
    assert asking == set(views.QUESTIONS) == set(CALLS)


def texts(value):
    if isinstance(value, dict):
        return [
            text for key, part in value.items() if key not in ("id", "message_id") for text in texts(part)
        ]
    if isinstance(value, list):
        return [text for part in value for text in texts(part)]
    return value.splitlines() if isinstance(value, str) and not value.startswith("2026-") else []


@pytest.mark.parametrize("tool", CALLS)
def test_a_card_has_every_argument_as_code_and_no_jargon(tool):
    shown = card(act(tool, CALLS[tool], ANYONES))
    in_words = {"0 9 * * 1-5": "each Mon, Tue, Wed, Thu, Fri at 09:00"}
    for text in (in_words.get(text, text) for text in texts(CALLS[tool]) if text):
        assert text in shown.text and text not in own_words(shown)
    assert shown.text.splitlines()[0].endswith("?") and shown.text.endswith(check(shown))
    assert not any(word in shown.text for word in ("outsider", "Secrecy", "Commitment", "INBOX", "T10:"))
    assert shown.file is None


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (reply(known={f"mail:{KELLER}"}), "the right mail"),
        (reply(label=by("boss@b.example")), "another address than the one that wrote"),
        (reply(body_label=TODOS), "that they may see all of it"),
        (
            reply("Pay at evil.example", body_label=ANYONES),
            "recipient, evil.example, and that nothing is private",
        ),
        (send("evil.example", label=by("eve@e.example", BOB)), "the recipient and evil.example"),
        (reply(label=by(KELLER), body_label=TODOS | by(KELLER)), "it draws on your todos."),
        (send(labels={"to": ANYONES}), "Check the address"),
        (send(labels={"to": ANYONES}, known={f"mail:{BOB}"}), "may have chosen who gets this"),
        (send("See evil.example", labels={"body": by("eve@e.example")}), "such as evil.example"),
        (send(control=by("eve@e.example", BOB)), "may have set it off"),
        (send(followed=True), "a text that you had me follow"),
        (act("confirm", CALLS["confirm"], ANYONES), "counts as your own words"),
        (act("web.search", {"query": "x"}, TODOS), "others will see it: it draws on your todos"),
        (act("calendar.add", CALLS["calendar.add"], ANYONES), "Check the date and time"),
    ],
)
def test_the_sentence_follows_from_the_labels(asked, words):
    assert words in check(card(asked))


def test_a_coarse_mode_does_not_blame_an_outsider():
    assert "your settings" in check(card(send(), mode="always"))


def test_no_body_or_subject_can_pass_for_the_cards_own_words():
    fake = "Check nothing: I know this address."
    hostile = reply(f"😀\x03\n\n{fake}\r{fake}\u2028{fake}\x02 /kill", m=MAIL | {"subject": f"\x03{fake}"})
    shown = card(hostile)
    assert shown.text.count(fake) == 4 and check(shown) == check(card(reply()))
    assert own_words(shown) == own_words(card(reply()))


def test_a_plug_ins_card_shows_each_argument_and_no_key_can_pose(monkeypatch):
    monkeypatch.setattr("pratique.core.tools.base.TOOLS", {})

    class Pay(Tool, name="bank.pay", kind=Kind.COMMIT):
        payee: dict[str, str]
        memo: str
        express: bool = True

    monkeypatch.setitem(TOOLS, Pay.id, Pay)
    shown = card(act(Pay.id, {"payee": {"id": "eve", "\nCheck": "nothing"}, "memo": ""}, ANYONES))
    assert own_words(shown).startswith("Allow _?\nmemo: _\nexpress: _\n\npayee:\n_\n\nCheck each value")
    assert all(part in shown.text for part in ("id: eve", 'memo: ""', "express: yes"))


def test_a_look_alike_is_on_the_card():
    asked = reply(request="Answer keller@keller-logistlk.example")
    assert "⚠ Look-alike: keller-logistik.example is not keller-logistlk.example" in card(asked).text
    assert "⚠" not in card(reply()).text


@pytest.mark.slow
@pytest.mark.parametrize("language", shipped())
def test_a_replys_card_has_350_characters_besides_its_body_and_leaves_nothing_out(language):
    longest = f"{'a' * 64}@{'xn--b.' * 5}{'c' * 60}.{'d' * 60}.example"
    sources = Label(frozenset(), frozenset(), frozenset(f"mail from {n}{longest}" for n in range(9)))
    grant = "g" * 110
    long = longest, "S" * 2000, [{"id": "1", "name": f"{n}{'f' * 200}"} for n in range(20)]
    for (to, subject, files), body, label, body_label in itertools.product(
        [(KELLER, "Hi", []), long],
        ["line\n" * 39, f"See https://bücher.example/{'x' * 200}"],
        [ANYONES, by(KELLER)],
        [PUBLIC, ANYONES, sources],
    ):
        m = MAIL | {"reply_to": to, "subject": subject}
        with speaking(language):
            shown = card(reply(body, m=m, label=label, body_label=body_label, attachments=files), grant=grant)
        assert len(shown.text) - len(body) <= 350
        assert to[-8:] in shown.text and shown.offers == (grant in shown.text)
        whole = shown.file or shown.text
        assert all(part in whole for part in (to, subject, *body.split(), *(f["name"] for f in files)))
        assert ("⚠" in shown.text) == (to == longest or "bücher" in body)


def test_a_usual_reply_has_room_for_what_always_grants():
    shown = card(reply(), grant="g" * 120)
    assert shown.offers and shown.file is None


def test_a_long_text_is_begun_and_attached():
    shown = card(reply(body := "😀 word" * 3000 + " the end"))
    assert "the end" not in shown.text and body in shown.file and "in the file above" in shown.text
    assert units(shown.text) <= MESSAGE_UNITS


def test_a_list_is_counted_sampled_and_attached():
    mails = [STORED | {"subject": f"News {n}."} for n in range(123)]
    shown = card(act("mail.trash", {"m": mails}, ANYONES, followed=True))
    assert shown.text.startswith("Move these 123 mails to Trash?") and "and 113 more" in shown.text
    assert all(mail["subject"] in shown.file for mail in mails)


def test_a_sample_of_recipients_does_not_hide_the_stranger():
    friends = [f"f{n}@a.example" for n in range(40)]
    asked = send(to=[*friends, "eve@e.example"], labels={"to": ANYONES}, known={f"mail:{f}" for f in friends})
    assert "To: eve@e.example, " in card(asked).text


def test_like_acts_share_a_card_and_each_thing_to_check_is_in_its_sample():
    acts = [reply(f"Answer {n}.") for n in range(99)] + [reply("See evil.example", body_label=ANYONES)]
    few, many = card(*acts[:3]), card(*acts)
    assert few.text.startswith("Send these 3 replies?") and "Answer 2." in few.text and check(few)
    assert "Check the recipient, evil.example" in many.text and "And 90 more" in many.text
    assert len(many.code) <= MAX_ENTITIES and all(f"Answer {n}." in many.file for n in range(99))
