"""Format versions, cards and the ledger."""

import asyncio
import os
import resource
import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pratique.backchannel import cards, readers
from pratique.core.config.boot import Boot
from pratique.core.errors import Refusal
from pratique.core.labels import PRIVATE, PUBLIC, UNKNOWN
from pratique.core.llm.prices import Tokens
from pratique.core.messages import Act, Call, Perform
from pratique.core.settings import Settings
from pratique.core.storage.audit import Audit
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.core.storage.switches import Switches
from pratique.launcher import home
from pratique.watchdog.ledger import Caller, CapReached, Ledger

MAIL = {"address": "me@x.example", "imap_url": "imaps://x.example", "smtp_url": "smtps://x.example"}


@pytest.fixture
def store():
    with closing(Store(":memory:")) as store:
        yield store


def settings(owners=(1,), **more):
    return Settings(telegram={"owners": owners}, mail=MAIL, **more)


def test_a_store_migrates_forward_whole_or_not_at_all_and_refuses_a_newer_format(store):
    first, second = "CREATE TABLE t (a); INSERT INTO t VALUES (1)", "ALTER TABLE t ADD b DEFAULT 2"
    store.migrate("things", [first])
    with pytest.raises(Exception, match="syntax"):
        store.migrate("things", [first, second + "; nonsense"])
    store.migrate("things", [first, second])
    assert [tuple(row) for row in store.all("SELECT * FROM t")] == [(1, 2)]
    with pytest.raises(Refusal, match="newer Pratique"):
        store.migrate("things", [first])


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


PLACES = Places(Path("home"), Path("run"))


def judged(store, settings, *labels, to="bob@b.example"):
    sent = []
    boot = Boot(
        name="backchannel", places=PLACES, settings=settings, secrets={}, redis_password="", started=0
    )
    desk = cards.Cards(store, boot, lambda _, message: sent.append(message))
    for n, label in enumerate(labels):
        args = {"to": [to], "subject": "s", "body": "b"}
        labelled = dict.fromkeys(args, label)
        call = Call(tool="mail.send", args=args, labels=labelled, control=PUBLIC, seen=label)
        desk.judge(Act(run=str(settings.telegram.owners), step=str(n), owner=1, request="", call=call))
    return desk, sent


def outcomes(sent):
    return ["perform" if isinstance(message, Perform) else message.outcome for message in sent]


def test_a_card_expires_and_a_late_tap_does_nothing(store, monkeypatch):
    desk, sent = judged(store, settings(), UNKNOWN)
    token = desk.pending("1")[0].token
    later = time.time() + cards.APPROVAL_TTL_S + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert desk.tap(1, token, "Approve") == "expired" and outcomes(sent) == ["held", "expired"]


def test_acts_are_rate_limited_whether_or_not_they_ask(store):
    _, sent = judged(store, settings(policy={"acts_per_hour": 2}), PUBLIC, UNKNOWN, PUBLIC)
    assert outcomes(sent) == ["allowed", "perform", "held", "refused"]


def test_the_configured_mode_reaches_the_gate(store):
    assert outcomes(judged(store, settings(policy={"mode": "always"}), PUBLIC)[1]) == ["held"]


def test_a_shared_mailbox_is_not_the_owner(store):
    assert outcomes(judged(store, settings([1]), UNKNOWN, to="me@x.example")[1]) == ["allowed", "perform"]
    assert outcomes(judged(store, settings([1, 2]), UNKNOWN, to="me@x.example")[1]) == ["held"]


def test_a_card_that_offers_no_standing_reader_cannot_be_made_to_grant_one(store):
    desk, sent = judged(store, settings(), UNKNOWN)
    assert desk.tap(1, desk.pending("1")[0].token, "Always") == "held"
    assert (outcomes(sent), desk.readers.of(1)) == (["held"], {})


@pytest.mark.parametrize(
    ("source", "offered"),
    [("your todos", True), ("the vault file a", False), ("mail from " + "x" * 300, False)],
)
def test_a_standing_reader_is_not_offered_the_vault_or_what_the_card_would_cut(source, offered):
    args = {"to": ["bob@b.example"], "subject": "s", "body": "b"}
    labels = dict.fromkeys(args, PRIVATE.kept(source))
    call = Call(tool="mail.send", args=args, labels=labels, control=PUBLIC, seen=PUBLIC)
    assert (
        bool(readers.offer(Act(run="r", step="s", owner=1, request="", call=call), "Secrecy: x")) is offered
    )


@pytest.mark.parametrize(
    "tamper", [lambda lines: lines[1:], lambda lines: [lines[0].replace("one", "1"), *lines[1:]]]
)
def test_the_audit_log_shows_a_changed_or_removed_entry(tamper):
    log, path = Audit(PLACES), PLACES.state("backchannel") / "audit.jsonl"
    for event in ("one", "two\nlines" + "😀" * 5000, "three"):
        log.add(1, event)
    assert [entry.split()[2] for entry in log.entries()] == ["one", "two", "three"]
    path.write_text("".join(tamper(path.read_text().splitlines(keepends=True))))
    with pytest.raises(Refusal, match="altered"):
        list(log.entries())


def ledger(store, **budget):
    alerts, prices = [], {"m": {"input": 1, "output": 1}}
    return Ledger(store, settings(budget=budget, prices=prices), Switches(PLACES), alerts.append), alerts


def spend(ledger, cents, run="", cached=0):
    async def call():
        async with ledger.booking(Caller("planner", run, "1"), "m", Decimal(cents) / 100) as booking:
            ledger.settle(
                booking,
                "m",
                Tokens(input_tokens=cents * 10_000, output_tokens=0, cache_read_input_tokens=cached),
            )

    asyncio.run(call())


@pytest.mark.parametrize("period", ["daily", "monthly"])
def test_a_cap_warns_once_at_80_percent_then_trips_and_stays_tripped(store, period):
    book, alerts = ledger(store, **{f"{period}_usd": 1})
    for cents in (70, 10, 5):
        spend(book, cents)
    assert alerts == [f"$0.80 of the {period} cap of $1.00 is spent."]
    for cents in (20, 1):  # the second would fit
        with pytest.raises(CapReached, match=f"{period} cap"):
            spend(book, cents)
    assert len(alerts) == 2 and "/restart" in alerts[1]
    Switches(PLACES).resume("", settings())
    spend(book, 1)


def test_the_cap_for_a_run_stops_that_run_alone(store):
    book, alerts = ledger(store, run_usd=0.5)
    spend(book, 40, "a")
    with pytest.raises(CapReached, match="request cap"):
        spend(book, 40, "a")
    spend(book, 40, "b")
    assert alerts == [] and "a: $0.400, 1 call, 400,000 tokens in" in book.breakdown()


def test_a_raised_cap_holds_for_that_day_only():
    switches, today = Switches(PLACES), datetime.now(UTC).date()
    switches.resume("$10", settings())
    assert [switches.daily_usd(day, 5) for day in (today, today + timedelta(1))] == [10, 5]
    for amount in ("ten", "nan", "-1", "7,50"):
        with pytest.raises(Refusal):
            switches.resume(amount, settings())


def test_a_collapse_of_the_cache_raises_one_alert(store):
    book, alerts = ledger(store)
    for cached in [100] * 20 + [0] * 7:
        spend(book, 1, cached=cached)
    assert alerts == []
    for _ in range(5):
        spend(book, 1)
    assert len(alerts) == 1 and "cache" in alerts[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timezone = 'Mars/Olympus'", "timezone"),
        ("[mail]\naddress = 'a@b.example'\nimap_url = 'imap://b.example'", "loopback only"),
        ("[mail]\naddress = 'a@b.example'\nimap_url = 'imaps://a:pw@b.example'", "must not hold a password"),
        ("[policy]\nmode = 'never'", "'flow', 'conjunction', 'taint' or 'always'"),
        ("[budget", "cannot be read"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, text, message):
    (tmp_path / "config.toml").write_text(f"\ufeff{text}\r\n[telegram]\r\nowners = [1]")
    with pytest.raises(Refusal, match=message):
        home.settings(tmp_path)


def test_a_line_that_a_full_disk_cuts_short_is_taken_out_of_the_audit_log(tmp_path, monkeypatch):
    audit, write = Audit(Places(tmp_path, tmp_path)), os.write
    audit.add(1, "first")
    with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
        full.setattr(os, "write", lambda fd, line: write(fd, line[:10]))
        audit.add(1, "cut")
    audit.add(1, "next")
    assert [entry.split()[-1] for entry in audit.entries()] == ["first", "next"]


def test_what_is_stored_after_a_failed_commit_is_on_disk(tmp_path):
    with closing(Store(tmp_path / "db")) as store, closing(Store(tmp_path / "db")) as other:
        store.migrate("notes", ["CREATE TABLE notes (text)"])
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        try:
            with pytest.raises(sqlite3.OperationalError), store.transaction():
                store.run("INSERT INTO notes VALUES ('failed')")
                resource.setrlimit(resource.RLIMIT_FSIZE, (1, usual[1]))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        with store.transaction():
            store.run("INSERT INTO notes VALUES ('kept')")
        assert [text for (text,) in other.all("SELECT text FROM notes")] == ["kept"]


def test_the_ledgers_running_totals_follow_bookings_releases_and_another_writer(store, tmp_path):
    with closing(Store(tmp_path / "costs.db")) as own, closing(Store(tmp_path / "costs.db")) as other:
        book, _ = ledger(own)

        async def unsettled(*, released):
            async with book.booking(Caller("planner"), "m", Decimal("0.5")) as booking:
                if released:
                    book.release(booking)

        spend(book, 10)
        asyncio.run(unsettled(released=True))
        asyncio.run(unsettled(released=False))
        assert [spent for _, spent, _ in book.periods()] == [0.6, 0.6]
        other.run("UPDATE calls SET at = 0 WHERE tokens IS NULL")
        assert [spent for _, spent, _ in book.periods()] == [0.1, 0.1]


@pytest.mark.slow
def test_a_transaction_that_reads_first_waits_for_another_writer(tmp_path):
    """As the connectors' loop must, for the threads that read mail."""
    path = tmp_path / "state.db"
    with closing(Store(path)) as store, closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.execute("INSERT INTO formats VALUES ('other', 1)")
        (commit := threading.Timer(0.2, other.commit)).start()
        try:
            with store.transaction():
                [[before]] = store.all("SELECT count(*) FROM formats")
                store.run("INSERT INTO formats VALUES ('ours', 1)")
        finally:
            commit.join()
        assert before == 1
