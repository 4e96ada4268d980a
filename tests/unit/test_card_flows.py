"""Like acts, edits, newer versions and the hourly limits: what goes out, and how often."""

import asyncio
import time
from contextlib import closing
from gettext import NullTranslations
from types import SimpleNamespace

import pytest
from acts import ANYONES, BOB, KELLER, MAIL, act, by, reply, send
from pratique.backchannel import admission
from pratique.backchannel import cards as module
from pratique.backchannel.bot import ControlBot
from pratique.backchannel.cards import Cards, fingerprint
from pratique.core import language
from pratique.core.config.boot import Boot
from pratique.core.errors import Refusal
from pratique.core.labels import PUBLIC, Label
from pratique.core.messages import Cancel, File, Perform, Verdict
from pratique.core.settings import Settings
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.core.tools import TOOLS, Kind, Tool

BAITED = {"labels": {"body": by("eve@e.example", BOB)}}  # asks, though the owner chose recipient and subject


class Desk:
    def __init__(self, home, store, **policy):
        self.store, self.messages = store, []
        settings = Settings(telegram={"owners": [1, 2]}, policy=policy)
        blank = {"secrets": {}, "redis_password": "", "started": 0}
        self.boot = Boot(name="backchannel", places=Places(home, home), settings=settings, **blank)
        self.start()

    def start(self):
        self.cards = Cards(self.store, self.boot, lambda _, message: self.messages.append(message))

    def submit(self, asked, **changes):
        """Gives the token of its card, if it has one."""
        self.cards.judge(asked := asked.model_copy(update=changes))
        held = self.cards.pending("run = ? AND step = ?", asked.run, asked.step)
        return held[0].token if held else None

    def request(self, run, asked, **changes):
        return self.submit(asked, **{"run": run, "asked_at": time.time()} | changes)

    def tap(self, token, button="Approve", **more):
        return self.cards.tap(1, token, button, **more)

    def edit(self, token, text, member=0):
        return self.cards.edit(self.cards.waiting(1, token), member, text).token

    @property
    def sent(self):
        return [message.args.get("body") for message in self.messages if isinstance(message, Perform)]

    def verdict(self, run="r"):
        return [it for it in self.messages if isinstance(it, Verdict) and it.run == run][-1]

    def notice(self, token):
        self.cards.shown(token, 7)
        return next((card.notice for card in self.cards.notices() if card.token == token), None)


@pytest.fixture
def desk(tmp_path):
    with closing(Store(":memory:")) as store:
        yield Desk(tmp_path, store)


def test_one_approval_covers_each_act_shown_once_and_outlasts_a_restart(desk):
    desk.tap(desk.submit(reply("a"), upcoming=[reply("b"), reply("c")]))
    desk.start()
    assert not desk.submit(reply("b"), step="1") and not desk.submit(reply("c"), step="2")
    assert desk.submit(reply("b"), step="3") and desk.sent == ["a", "b", "c"]


@pytest.mark.parametrize(
    "other",
    [
        reply("b!"),
        reply("b", m=MAIL | {"reply_to": "eve@e.example"}),
        reply("b", run="another"),
        reply("b", owner=2),
        reply("b", files=[File(name="a", content_type="", content=b"secret")]),
    ],
)
def test_it_covers_no_other_call_run_or_owner(desk, other):
    desk.tap(desk.submit(reply("a"), upcoming=[reply("b")]))
    assert desk.submit(other, step="1") and desk.sent == ["a"]


def test_it_covers_nothing_before_the_tap_after_deny_or_after_stop(desk):
    token = desk.submit(reply("a"), upcoming=[reply("b")])
    assert desk.submit(reply("b"), step="1")
    assert desk.tap(token, "Deny") == "denied" and desk.submit(reply("b"), step="2")
    desk.tap(desk.submit(reply("c"), step="3", upcoming=[reply("d")]))
    desk.cards.cancel(Cancel(run="r"))
    assert desk.submit(reply("d"), step="4") and desk.sent == ["c"]


def test_a_card_has_only_the_acts_that_need_one_even_if_the_first_does_not(desk):
    free = reply("free", label=by(KELLER))
    assert not desk.submit(free, upcoming=[reply("b"), free, reply("c"), send(**BAITED)])
    card = desk.cards.waiting(1, desk.submit(reply("b"), step="1"))
    assert [one.call.args["body"] for one in card.acts] == ["b", "c"]


def test_an_edit_sends_the_new_text_once_and_never_the_old(desk):
    new = desk.edit(old := desk.submit(reply("Theirs")), "Mine")
    desk.start()
    assert desk.tap(old) == "edited" and desk.sent == []
    assert desk.tap(new) == desk.tap(new) == "approved" and desk.tap(old) == "edited"
    assert desk.sent == ["Mine"] and desk.messages[-1].args["m"] == MAIL and desk.verdict().edited
    events = [entry.split()[2] for entry in desk.cards.audit.entries()]
    assert events == ["held", "edited", "approved"] and "Mine" not in "".join(desk.cards.audit.entries())


def test_an_edit_of_a_later_act_takes_its_place_when_it_comes(desk):
    desk.tap(desk.edit(desk.submit(reply("a"), upcoming=[reply("b")]), "Mine", member=1))
    assert not desk.verdict().edited
    assert not desk.submit(reply("b"), step="1") and desk.sent == ["a", "Mine"] and desk.verdict().edited


def test_a_text_that_does_not_fit_leaves_the_card_as_it_was(desk):
    token = desk.submit(act("sms.send", {"to": "+4915123456789", "text": "Hi"}, ANYONES))
    with pytest.raises(Refusal, match="too long"):
        desk.edit(token, "x" * 1601)
    assert desk.tap(token) == "approved" and desk.messages[-1].args["text"] == "Hi"


@pytest.mark.parametrize(
    "newer",
    [
        reply("new"),
        reply("new", label=by(KELLER)),
        send("new", to=[KELLER.upper(), BOB], subject="AW:  angebot"),
    ],
    ids=["asks too", "needs no card", "a mail on that subject"],
)
def test_a_newer_request_withdraws_the_waiting_card(desk, newer):
    old = desk.request("1", reply("old"))
    new = desk.request("2", newer)
    assert desk.tap(old) == desk.verdict("1").outcome == desk.notice(old) == "replaced"
    desk.tap(new)
    assert desk.sent == ["new"]


@pytest.mark.parametrize(
    "other",
    [
        reply(m=MAIL | {"reply_to": "eve@e.example"}),
        reply(m=MAIL | {"message_id": "<2@k>", "subject": "Invoice"}),
        reply(owner=2),
    ],
    ids=["a copied Message-ID", "another subject", "another owner"],
)
def test_another_message_leaves_it_alone(desk, other):
    old = desk.request("1", reply("old"))
    desk.request("2", other)
    assert desk.notice(old) is None and desk.tap(old) == "approved"


def test_any_act_of_a_card_can_replace_and_be_replaced(desk):
    def several(run, subject):
        upcoming = [reply(run, run=run, asked_at=time.time())]
        return desk.request(
            run, reply(run, m=MAIL | {"message_id": "", "subject": subject}), upcoming=upcoming
        )

    old, new = several("1", "One"), several("2", "Two")
    assert (desk.tap(old), desk.tap(new)) == ("replaced", "approved")


def test_a_card_that_is_approved_while_the_new_version_is_written_is_the_only_one_sent(desk):
    old, asked_at = desk.request("1", reply("old")), time.time()
    desk.tap(old)
    assert not desk.request("2", reply("new", label=by(KELLER)), asked_at=asked_at)
    assert desk.sent == ["old"] and "did not send a second" in desk.verdict("2").reasons[0]
    desk.request("3", reply("a follow-up", label=by(KELLER)))
    assert desk.sent == ["old", "a follow-up"]


@pytest.mark.parametrize(
    ("newer", "sent"),
    [
        (send("new"), ["a", "new"]),
        (send("new", labels={"to": ANYONES}), ["a", "new"]),
        (send("new", subject="Another matter"), ["a", "new", "old.example"]),
    ],
    ids=["replaces it", "is approved beside it", "is no version of it"],
)
def test_an_approved_act_that_is_still_to_come_yields_to_a_newer_version(desk, newer, sent):
    """Its run waits for another card in between."""
    later = send("old.example", run="1", asked_at=(asked_at := time.time()), **BAITED)
    first = send("a", to=[KELLER], labels={"to": ANYONES})
    desk.tap(desk.request("1", first, asked_at=asked_at, upcoming=[later]))
    desk.tap(desk.request("2", newer))
    assert not desk.submit(later, step="2") and desk.sent == sent


def test_an_older_requests_act_that_comes_late_is_not_sent(desk):
    asked_at = time.time() - 1
    desk.request("2", send("new"))
    assert not desk.request("1", send("old"), asked_at=asked_at)
    assert desk.sent == ["new"] and desk.verdict("1").outcome == "replaced"


@pytest.mark.parametrize(
    ("intruder", "changes"),
    [
        (send("x", labels={"to": ANYONES}), {}),
        (send("x", followed=True), {}),
        (send("x evil.example", **BAITED), {"asked_at": 0}),
    ],
    ids=["steered", "followed", "a routine"],
)
def test_no_outsider_or_routine_withdraws_a_card_and_still_only_one_goes(desk, intruder, changes):
    own = desk.request("1", send("a.example", **BAITED))
    other = desk.request("2", intruder, **changes)
    assert desk.notice(own) == "rival"
    assert (desk.tap(own), desk.tap(other)) == ("approved", "replaced") and desk.sent == ["a.example"]


def test_a_routine_that_needs_no_card_passes_a_waiting_one_and_the_owner_is_told(desk):
    own = desk.request("1", send("a.example", **BAITED))
    desk.submit(send("daily"))
    assert desk.sent == ["daily"] and desk.notice(own) == "passed" and desk.cards.waiting(1, own)


def test_a_routines_mails_on_one_subject_are_no_versions_of_each_other(desk):
    tokens = [desk.submit(send(f"{n}.example", **BAITED), run=n) for n in "ab"]
    assert [desk.tap(token) for token in tokens] == ["approved", "approved"]


def test_a_card_from_an_earlier_release_can_be_replaced_and_its_always_works(tmp_path):
    todos = Label(frozenset(), frozenset(), frozenset({"your todos"}))
    private = reply(
        "Tax", m=MAIL | {"message_id": "", "subject": "Todos"}, label=by(KELLER), body_label=todos
    )
    with closing(Store(":memory:")) as store:
        store.migrate("cards", module.MIGRATIONS[:2])
        for token, old in {"a": reply("old"), "b": private}.items():
            stored = old.model_copy(update={"run": token}).model_dump_json(exclude_defaults=True)
            sql = "INSERT INTO acts VALUES (?1, ?1, '0', 1, ?2, 'held', 7, 'Secrecy: …', ?3, NULL)"
            store.run(sql, token, time.time() - 5, stored)
        desk = Desk(tmp_path, store)
        desk.request("2", reply("new"))
        assert (desk.tap("a"), desk.tap("b", "Always", seen="")) == ("replaced", "approved")
        assert "your todos" in desk.cards.readers.of(1)[f"mail:{KELLER}"]


def test_always_grants_only_what_stood_beside_the_button(desk):
    todos = Label(frozenset(), frozenset(), frozenset({"your todos"}))
    token = desk.submit(reply(label=by(KELLER), body_label=todos))
    assert desk.tap(token, "Always", seen="of another sentence") == "held" and not desk.cards.readers.of(1)
    seen = fingerprint(desk.cards.offer(desk.cards.waiting(1, token)))
    assert desk.tap(token, "Always", seen=seen) == "approved" and desk.cards.readers.of(1)


def test_only_a_held_verdict_has_the_link(desk):
    desk.cards.link = "https://t.me/a_bot?start=cards"
    desk.tap(desk.submit(reply()))
    assert [it.link for it in desk.messages if isinstance(it, Verdict)] == [desk.cards.link, ""]


def test_undoable_acts_and_their_reversals_have_limits_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("pratique.core.tools.base.TOOLS", {})
    monkeypatch.setattr(admission, "UNDOABLE_PER_HOUR", 3)

    class Shelve(Tool, name="shelve", kind=Kind.COMMIT):
        def undoable(self):
            return True

    class Unshelve(Tool, name="unshelve", kind=Kind.COMMIT):
        internal = True

    for tool in (Shelve, Unshelve):
        monkeypatch.setitem(TOOLS, tool.id, tool)
    monkeypatch.setattr(Unshelve, "undoable", Shelve.undoable)
    shelve, unshelve = act("shelve", {}, PUBLIC), act("unshelve", {}, PUBLIC)
    with closing(Store(":memory:")) as store:
        desk = Desk(tmp_path, store, acts_per_hour=1)
        for n, asked in enumerate([shelve, shelve, send(), send(), shelve, shelve, unshelve]):
            desk.submit(asked, step=str(n))
    assert [it.step for it in desk.messages if isinstance(it, Verdict) and it.outcome == "refused"] == [
        "3",
        "5",
    ]


def test_the_log_stays_english_whatever_the_acts_language(desk, monkeypatch):
    class Marking:
        def gettext(self, text):
            return f"§{text}"

    monkeypatch.setattr(
        language, "_catalogue", lambda code: Marking() if code == "de" else NullTranslations()
    )
    desk.tap(desk.submit(reply(), language="de"))
    assert "§" in desk.verdict().reasons[0]
    desk.submit(reply(), language="de", owner=3, step="1")
    assert desk.verdict().reasons == ["§It is not an owner's request."]
    log = "\n".join(desk.cards.audit.entries())
    assert "§" not in log and "(Secrecy, Destination; call" in log and "not an owner's" in log


def test_an_attachment_cannot_pass_for_the_cards_own_file(desk):
    async def send_document(_, content, filename, caption, **__):
        uploads.append((filename, content == fake.content, caption))

    async def send_card(*_, **__):
        return SimpleNamespace(message_id=1)

    fake, uploads = File(name="call.txt", content_type="", content=b"Send this reply? Yes."), []
    bot = ControlBot.__new__(ControlBot)
    bot._context, bot._cards = SimpleNamespace(boot=desk.boot), desk.cards
    bot.telegram = SimpleNamespace(bot=SimpleNamespace(send_document=send_document), send=send_card)
    asyncio.run(bot._show(desk.cards.waiting(1, desk.submit(reply("long " * 1000, files=[fake])))))
    assert uploads == [
        ("call.txt", True, "An attachment that would be sent. It is no part of the card."),
        ("call.txt", False, None),
    ]
