"""Format versions, cards and the ledger."""

import asyncio
import json
import time
from contextlib import closing
from decimal import Decimal

import pytest
from pratique.backchannel import cards
from pratique.core.labels import PUBLIC, UNKNOWN
from pratique.core.messages import Act, Call, Perform
from pratique.core.settings import Refusal, Settings
from pratique.core.store import Store
from pratique.launcher import home
from pratique.watchdog.ledger import CapReached, Ledger
from pratique.watchdog.requests import ModelRequest, Tokens
from pydantic import ValidationError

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


def judged(store, settings, *labels, to="bob@b.example"):
    sent = []
    desk = cards.Cards(store, settings, lambda _, message: sent.append(message))
    for n, label in enumerate(labels):
        args = {"to": [to], "subject": "s", "body": "b"}
        call = Call(
            tool="mail.send", args=args, labels=dict.fromkeys(args, label), control=PUBLIC, seen=label
        )
        desk.judge(Act(run=str(settings.telegram.owners), step=str(n), owner=1, request="", call=call))
    return desk, sent


def outcomes(sent):
    return ["perform" if isinstance(message, Perform) else message.outcome for message in sent]


def test_a_card_expires_and_a_late_tap_does_nothing(store, monkeypatch):
    desk, sent = judged(store, settings(), UNKNOWN)
    [(token, _, _)] = desk.unshown()
    later = time.time() + cards.APPROVAL_TTL_S + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert desk.tap(1, token, True) == "expired" and outcomes(sent) == ["held", "expired"]


def test_acts_are_rate_limited_whether_or_not_they_ask(store):
    _, sent = judged(store, settings(policy={"acts_per_hour": 2}), PUBLIC, UNKNOWN, PUBLIC)
    assert outcomes(sent) == ["allowed", "perform", "held", "refused"]


def test_the_configured_mode_reaches_the_gate(store):
    assert outcomes(judged(store, settings(policy={"mode": "always"}), PUBLIC)[1]) == ["held"]


def test_a_shared_mailbox_is_not_the_owner(store):
    assert outcomes(judged(store, settings([1]), UNKNOWN, to="me@x.example")[1]) == ["allowed", "perform"]
    assert outcomes(judged(store, settings([1, 2]), UNKNOWN, to="me@x.example")[1]) == ["held"]


def test_concurrent_calls_cannot_overrun_the_cap(store):
    ledger, model = Ledger(store, settings(budget={"daily_usd": 1})), "claude-sonnet-5-5"
    tokens = Tokens(input_tokens=10_000, output_tokens=1000)
    cost = tokens.cost(model)

    async def call():
        async with ledger.booking("worker", model, 4 * cost) as booking:
            await asyncio.sleep(0)
            assert ledger.spent_today() <= 1
            ledger.settle(booking, model, tokens)

    async def many():
        return await asyncio.gather(*(call() for _ in range(100)), return_exceptions=True)

    assert {type(result) for result in asyncio.run(many())} == {type(None), CapReached}
    assert 1 - 4 * cost < ledger.spent_today() <= Decimal(1)


REQUEST = {"model": "claude-sonnet-5-5", "max_tokens": 10, "messages": [{"role": "user", "content": "x"}]}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://x.example"}}


@pytest.mark.parametrize(
    "extra",
    [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"mcp_servers": []},
        {"speed": "fast"},
        {"stream": True},
        {"max_tokens": 10**6},
        {"messages": [{"role": "user", "content": [IMAGE]}]},
        {
            "messages": [
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [IMAGE]}]}
            ]
        },
    ],
)
def test_the_watchdog_forwards_no_request_that_could_reach_out_or_overspend(extra):
    assert json.loads(ModelRequest.model_validate_json(json.dumps(REQUEST)).body()) == REQUEST
    with pytest.raises(ValidationError):
        ModelRequest.model_validate_json(json.dumps(REQUEST | extra))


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
