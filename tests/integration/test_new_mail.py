"""What every back end must do for rules on new mail, and then what only one of them has."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import mail_account
import mail_boxes
import pytest
from calendar_backends import BACKENDS as CALENDARS
from graph import odata
from imap_relay import Relay
from mail_account import ANN, BOB, mail, refs, subjects
from mail_backends import Imap, Microsoft, parsed
from mail_boxes import unproven
from mail_watching import Watching
from pratique.connectors import dispatch
from pratique.connectors.mail import imap_login, survey
from pratique.connectors.mail.arrivals import clocks, progress, watchers
from pratique.connectors.mail.arrivals.start import watch_mail
from pratique.connectors.mail.backends.graph import delta
from pratique.connectors.mail.backends.imap import watching as imap_watching
from pratique.connectors.watching.store import WatchStore
from pratique.core.messages import Author, Perform
from pratique.core.rules import MailTrigger, Watch, Watches
from pratique.core.storage.store import Store
from pratique.launcher.backup import archive
from pratique.launcher.demo.stage import ADDRESS
from signing import signed

other_servers, servers, box = mail_account.other_servers, mail_boxes.servers, mail_boxes.box
EVE = "eve@evil.example"


def by_owner(subject):
    return unproven(mail(subject, ADDRESS, To=ANN))


@pytest.fixture
def dovecot(tmp_path, other_servers, servers):
    with Imap(tmp_path, other_servers, servers["Dovecot"]) as backend:
        yield backend


@pytest.fixture
def microsoft(tmp_path, other_servers):
    with Microsoft(tmp_path, other_servers, None) as backend:
        yield backend


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def come(box, *mails, folder="INBOX", age_s=0):
    box.put(folder, *mails, arrived=ago(age_s))


def read(box, args):
    return subjects(box("arrived", **args))


def fired(box, watching):
    return sorted((*read(box, one.mail), *one.rules) for one in watching.look())


def watched(box, age_s=60):
    (watching := Watching(box.boot)).add("all", time.time() - age_s)
    return watching


def test_each_new_mail_fires_its_rules_once_wherever_it_was_filed(box):
    box.create("Bills")
    come(box, "Before", age_s=600)
    come(box, "Junk from before", folder="Junk", age_s=300)
    watching = watched(box)
    watching.add("bob", time.time() - 60, sender=BOB.upper())
    come(box, "One", mail("Two", BOB))
    for folder in ("Bills", "Archive", "Junk", "Trash"):
        come(box, f"In {folder}", folder=folder)
    come(box, by_owner("Sent"), folder="Sent")
    box.put("Drafts", by_owner("Draft"), flags=["draft"], arrived=ago(0))
    expected = [("In Archive", "all"), ("In Bills", "all"), ("One", "all"), ("Two", "all", "bob")]
    assert fired(box, watching) == expected
    watching.restart()
    assert not watching.look() and not box.everything("read")
    box("mark", m=box.refs(), read=True)
    archived = box("archive", m=box.refs())
    assert not watching.look()
    box.undo(archived)
    assert not watching.look()
    box("move", m=box.refs(folder="Junk"), folder="Inbox")
    assert fired(box, watching) == [("In Junk", "all")]


def test_a_copied_id_hides_no_mail_and_equal_deliveries_each_fire(box):
    watching, same, second = watched(box), {"Message-ID": "<same@a.example>"}, ago(5)
    box.put("INBOX", mail("Forged", EVE, **same), arrived=second)
    assert fired(box, watching) == [("Forged", "all")]
    box.put("INBOX", real := mail("Real", **same), real, arrived=second)
    first = watching.look()
    box.put("INBOX", real, arrived=second)
    assert len({one.mail["key"] for one in first + watching.look()}) == 3
    box("archive", m=box.refs())
    come(box, real)
    assert fired(box, watching) == [("Real", "all")]


def test_a_rule_that_is_heard_of_late_gets_the_mail_that_others_have_had(box):
    watching = watched(box, 600)
    come(box, "Early", age_s=300)
    come(box, "Late")
    assert len(watching.look()) == 2
    watching.add("second", time.time() - 60)
    assert fired(box, watching) == [("Late", "second")] and not watching.look()


def test_the_mail_is_read_as_a_search_gives_it_until_it_is_gone(box, other_servers):
    watching = watched(box)
    come(box, signed(unproven(mail("Signed")), other_servers.names, selector=f"s{id(box)}"))
    [one] = watching.look()
    arrived, searched = box("arrived", **one.mail), box("search")
    assert (arrived.answer.value, arrived.answer.items) == (searched.answer.value, searched.answer.items)
    assert arrived.answer.items[0].writers == {f"mail:{ANN}"} and arrived.files == searched.files
    assert refs(arrived)[0]["authenticated"] == "yes" and "automatic" not in refs(arrived)[0]
    box("archive", m=refs(arrived))
    elsewhere = one.mail | {"place": one.mail["place"].replace('"validity":"', '"validity":"9')}
    assert (
        read(box, one.mail) == read(box, elsewhere) == read(box, elsewhere | {"message_id": ""}) == ["Signed"]
    )
    seconds, _, twins = one.mail["key"].split()
    assert read(box, one.mail | {"key": f"{seconds} another {twins}"}) == []
    box("trash", m=refs(box("arrived", **one.mail)))
    assert read(box, one.mail) == []


def test_recent_gives_the_last_received_mails_that_fit(box):
    box.put("INBOX", "Bill 1", mail("Bill 2", f"jo{ANN}"), "Other")
    box.put("Archive", "Bill 3")
    box.put("Junk", "Bill 4")
    box.put("Sent", by_owner("Bill 5"))
    box.put("INBOX", "Bill 6")

    def recent(**filter):
        return [read(box, args)[0][-1] for args in box("recent", subject="bill", **filter).answer.value]

    assert (recent(), recent(sender=ANN), recent(limit=2)) == (list("6321"), list("631"), list("63"))


@pytest.mark.parametrize("subject", ["Re: Offer", "AW:offer"])
def test_a_filter_for_a_reply_takes_it_in_any_language(box, subject):
    box.put(
        "INBOX",
        "Offer 1",
        "Re: Offer 2",
        "AW: Offer 3",
        "[Ext] SV: AW: Offer 4",
        "Re: Lunch 5",
        "Fare: Offer 6",
    )
    found = box("recent", subject=subject).answer.value
    assert [read(box, args)[0][-1] for args in found] == list("432")


def test_what_a_rule_sends_is_marked_and_its_draft_is_not(box):
    box.put("INBOX", "Question")
    [ref], rule = box.refs(), Author(automatic=True)
    box.call("mail.draft", {"to": [BOB], "subject": "Draft", "body": "x"}, author=rule)
    [draft] = [each.raw for each in box.stored() if each.folder == "Drafts"]
    box.call("mail.reply", {"m": ref, "body": "x"}, author=rule)
    box.call("mail.forward", {"m": ref, "to": [BOB]}, author=rule)
    box.call("mail.send_draft", {"m": box.refs(folder="Drafts")[0]}, author=rule)
    box.call("mail.send", {"to": [BOB], "subject": "Hi", "body": "x"}, author=rule)
    box.call("mail.send", {"to": [BOB], "subject": "Hi", "body": "x"})
    sent = [parsed(raw) for _, raw in box.sent]
    assert [one["Auto-Submitted"] for one in sent] == ["auto-replied", *["auto-generated"] * 3, None]
    assert ["X-Auto-Response-Suppress" in one for one in sent] == [True] * 4 + [False]
    assert b"auto-" not in draft.lower()
    watching = watched(box)
    come(box, box.sent[3][1], box.sent[4][1])
    [one] = watching.look()
    assert "Auto-Submitted" not in parsed((result := box("arrived", **one.mail)).files[0].content)
    assert refs(result)[0]["automatic"] == "own"


@pytest.mark.parametrize("host_ahead_s", [-1800, 1800])
def test_the_hosts_clock_may_be_wrong(box, monkeypatch, host_ahead_s):
    host = SimpleNamespace(time=lambda: time.time() + host_ahead_s, monotonic=time.monotonic)
    for module in (clocks, progress, imap_watching):
        monkeypatch.setattr(module, "time", host)
    come(box, "Before", age_s=30)
    (watching := Watching(box.boot)).add("all", host.time() - 10)
    assert not watching.look()
    come(box, "After")
    assert fired(box, watching) == [("After", "all")]
    come(box, "Later")
    if box.config.get("login") != "google":  # which does not show its clock
        watching.add("while down", host.time() - 15)
        assert fired(box, watching) == [("After", "while down"), ("Later", "all", "while down")]


def test_a_new_uidvalidity_repeats_and_loses_nothing(dovecot):
    watching = watched(dovecot)
    come(dovecot, "Seen", "Seen too")
    before, behind = watching.look(), dovecot.account.front
    come(dovecot, "Unseen")
    home = behind.folder / "mail" / behind.user
    for file in home.glob("dovecot*"):
        file.unlink()
    (home / "dovecot-uidlist").write_text("3 V12345 N7\n")
    (home / "dovecot-uidlist").chmod(0o666)
    [one] = watching.look()
    assert '"validity":"12345"' in one.mail["place"] and read(dovecot, one.mail) == ["Unseen"]
    assert [read(dovecot, each.mail) for each in before] == [["Seen"], ["Seen too"]]


def test_a_restored_store_or_a_new_account_has_nothing_to_catch_up_on(dovecot):
    watching = watched(dovecot)
    assert not watching.look()
    come(dovecot, "Since the backup", age_s=20)
    (dovecot.boot.places.state("connectors") / watchers.NOT_RESTORED).unlink()
    watching.restart()
    assert not watching.look()
    come(dovecot, "New")
    assert fired(dovecot, watching) == [("New", "all")]


def test_a_failure_to_store_a_mail_sends_nothing_and_loses_nothing(dovecot):
    watching = watched(dovecot)
    come(dovecot, "One")
    watching.send, send = (lambda *_: 1 / 0), watching.send
    watching.restart()
    with pytest.raises(ZeroDivisionError):
        watching.look()
    watching.send = send
    watching.restart()
    assert fired(dovecot, watching) == [("One", "all")]


class Unreadable(Relay):
    uid = "2"

    def carry_out(self, session, command):
        if (
            command.name == "FETCH"
            and self.uid in command.args[0].split(",")
            and command.has("BODY.PEEK[HEADER]")
        ):
            return command.answer("NO [SERVERBUG] Internal error")
        return session.ask(command)


def test_a_mail_that_the_server_will_not_give_holds_up_no_other_and_is_told_of(dovecot, monkeypatch):
    monkeypatch.setattr(watchers, "TELL_AFTER_S", 0)
    with Unreadable(dovecot.account.front) as relay:
        dovecot.config["imap_url"] = relay.url
        watching = watched(dovecot)
        come(dovecot, "One", "Two", "Three")
        *mails, news = watching.look()
        assert [read(dovecot, one.mail) for one in mails] == [["One"], ["Three"]]
        assert "failed to watch" in news.text and news.rules == ["all"] and not watching.look()
        relay.uid = ""
        late, news = watching.look()
        assert (
            read(dovecot, late.mail) == ["Two"] and news.text == f"I can watch the mail of {ADDRESS} again."
        )


def test_old_mail_costs_a_look_nothing(dovecot):
    with Relay(dovecot.account.front) as relay:
        dovecot.config["imap_url"] = relay.url
        come(dovecot, *["Old"] * 30, age_s=200 * 86_400)
        watching = watched(dovecot)
        assert not watching.look() and not [line for line in relay.heard if "FETCH" in line]
        come(dovecot, "New")
        assert len(watching.look()) == 1
        assert {line.split()[3] for line in relay.heard if "FETCH" in line} == {"31"}


def test_a_delta_is_followed_through_pages_changes_expiry_and_its_limit(microsoft, monkeypatch):
    watching, graph = watched(microsoft), microsoft.graph
    assert not watching.look()
    come(microsoft, *"abcdefg")
    assert len(watching.look()) == 7 > 2 * graph.page_size
    marked, flagged, deleted, *_ = microsoft.box.held("inbox")
    marked.change(isRead=True)
    flagged.change(flag={"flagStatus": "flagged"})
    microsoft.box.messages.remove(deleted)
    graph.calls.clear()
    assert not watching.look() and not [call for call in graph.calls if "$value" in call]
    graph.cursors.clear()
    monkeypatch.setattr(odata, "MAX_FILTERED_DELTA", 2)
    monkeypatch.setattr(delta, "MAX_FILTERED", 2)
    come(microsoft, *"xyz")
    assert fired(microsoft, watching) == [(name, "all") for name in "xyz"]


@asynccontextmanager
async def serving(boot):
    """As the connectors service does, with threads."""
    store, heard = Store(":memory:"), asyncio.Queue()
    post = SimpleNamespace(send=lambda _receiver, message, _key: heard.put_nowait(message))
    watch_mail(SimpleNamespace(boot=boot, store=store, post=post), watches := WatchStore(store))
    assert not survey.relieved
    watches.replace(
        Watches(owner=1, language="en", watches=[Watch(rule="all", since=time.time(), trigger=MailTrigger())])
    )
    try:
        yield lambda: asyncio.wait_for(heard.get(), 5)
    finally:
        watches.replace(Watches(owner=1, watches=[]))
        await asyncio.sleep(0.1)
        survey.running.clear()


class Forgetful(Relay):
    """Like a router that has forgotten some connections: they stay open, and nothing gets through."""

    forgotten = ()

    def answer(self, session, command):
        return [] if session in self.forgotten else super().answer(session, command)


@pytest.mark.parametrize("without", [(), ("IDLE",)])
def test_it_waits_for_mail_and_outlives_a_dead_connection(dovecot, monkeypatch, without):
    monkeypatch.setattr(imap_watching, "POLL_S", 0.2 if without else 60)
    monkeypatch.setattr(imap_login, "TIMEOUT_S", 1)
    monkeypatch.setattr(watchers, "FIRST_PAUSE_S", 0.1)

    async def scenario(relay):
        async with serving(dovecot.boot) as hear:
            come(dovecot, "First")
            heard = [await hear()]
            await asyncio.sleep(0.3)
            come(dovecot, "While it waits")
            heard.append(await hear())
            assert len(relay.sessions) == 1
            relay.forgotten = list(relay.sessions)
            come(dovecot, "Unheard")
            return [*heard, await hear()]

    with Forgetful(dovecot.account.front, without=without) as relay:
        dovecot.config["imap_url"] = relay.url
        heard = asyncio.run(scenario(relay))
        assert [read(dovecot, one.mail)[0] for one in heard] == ["First", "While it waits", "Unheard"]
        assert any(line.endswith("IDLE\r\n") for line in relay.heard) != bool(without)


def test_a_rule_whose_owner_has_no_account_is_told_so(dovecot):
    settings = type(dovecot.boot.settings).model_validate({"telegram": {"owners": [1]}})

    async def scenario():
        async with serving(dovecot.boot.model_copy(update={"settings": settings})) as hear:
            return await hear()

    assert "no mail account" in (news := asyncio.run(scenario())).text and news.rules == ["all"]


def test_a_rules_invitation_is_marked(tmp_path, other_servers, dav):
    with next(iter(CALENDARS.values()))(tmp_path, other_servers, dav) as calendar:
        args = {"to": [BOB], "title": "Lunch", "start": "2027-03-24T09:00", "end": "2027-03-24T10:00"}
        act = Perform(run="r", step="s", tool="calendar.invite", args=args, author=Author(automatic=True))
        asyncio.run(dispatch.carry_out(act, calendar.connector().boot))
        [sent] = calendar.mailed
    assert parsed(sent.content)["Auto-Submitted"] == "auto-generated"


def test_a_mail_that_is_filed_beside_its_copy_does_not_fire_again(dovecot):
    watching, client = watched(dovecot), dovecot.account.client
    come(dovecot, "One")
    client.select("INBOX")
    client.copy("1", "Archive")
    assert fired(dovecot, watching) == [("One", "all")]
    dovecot("archive", m=dovecot.refs())
    assert dovecot.everything() == {"Archive": ["One", "One"]} and not watching.look()


def test_a_backup_lacks_the_file_that_marks_a_store_as_not_restored(dovecot):
    watched(dovecot)
    (folder := dovecot.boot.places.state("connectors")).joinpath("other").touch()
    assert (folder / watchers.NOT_RESTORED).exists()
    assert [path.name for path in archive._copy_plain(folder, None)] == ["other"]
