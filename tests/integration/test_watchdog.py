"""The watchdog between the services' real model client and an Anthropic that fails, in one process."""

import asyncio
import re

import pytest
from aiohttp import web
from pratique.core.errors import Refusal
from pratique.core.messages import Job
from pratique.core.packing import pack
from pratique.watchdog import breaker, wire
from pratique.workers import compute
from watchdog_rig import (
    Rig,
    dropped,
    error,
    gateway_timeout,
    in_a_loop,
    in_turn,
    message,
    only_probes_pass,
    only_small_requests_pass,
    sound,
    tool_call,
    until,
    words,
)
from workspaces import workspace_error

WORKSPACE = "wrkspc_01Mine"


@pytest.fixture
def rig(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(breaker, "RETRY_WINDOW_S", 0)
    return Rig(tmp_path_factory.mktemp("w"))


@pytest.mark.parametrize("outage", [dropped, gateway_timeout, only_small_requests_pass])
@in_a_loop
async def test_a_long_outage_loses_one_call_and_afterwards_the_owner_just_goes_on(rig, outage):
    await rig.start()
    rig.answer = outage
    for _ in range(100):
        assert "cannot get an answer from Anthropic" in await rig.plan()
    assert len(rig.calls) == 1 and len(rig.received) == 100
    assert rig.worst(rig.calls) < rig.spent < rig.worst(rig.calls) + 0.15  # the lost probes stay booked too
    rig.answer = sound
    assert await rig.plan() == "fine" and rig.alerts == []


@in_a_loop
async def test_a_blip_passes_unnoticed(rig, monkeypatch):
    monkeypatch.setattr(breaker, "RETRY_WINDOW_S", 15)
    await rig.start()
    rig.answer = dropped
    asked = asyncio.create_task(rig.plan())
    await until(lambda: len(rig.received) == 2)
    rig.answer = sound
    assert await asked == "fine" and len(rig.calls) == 2


@in_a_loop
async def test_a_call_that_timed_out_stays_booked_and_is_not_made_again(rig, monkeypatch):
    monkeypatch.setattr(breaker, "RETRY_WINDOW_S", 15)
    monkeypatch.setattr(wire, "answer_timeout_s", lambda _: 0.5)
    await rig.start()
    rig.released.clear()
    assert "cannot get an answer" in await rig.plan()
    assert len(rig.received) == 1 and rig.spent == pytest.approx(rig.worst(rig.calls), abs=1e-5)


@in_a_loop
async def test_while_no_connection_opens_nothing_is_booked(rig):
    await rig.start()
    await next(iter(rig.upstream.sites)).stop()
    for _ in range(3):
        assert "cannot get an answer" in await rig.plan()
    assert rig.spent == 0


@pytest.mark.parametrize("daily_usd", [5, 2])  # the second is as if $3 of the day's $5 were spent
@in_a_loop
async def test_an_outage_that_hits_loops_of_24_extracts_leaves_half_of_the_cap(rig, daily_usd):
    await rig.start({"daily_usd": daily_usd})
    rig.answer = dropped
    rig.released.clear()
    loops = [*rig.reads(24, "a"), *rig.reads(24, "b")]
    await until(lambda: rig.arrivals == 48 and len(rig.calls) >= 4 * daily_usd)
    rig.released.set()
    told = await asyncio.gather(*loops) + await asyncio.gather(*rig.reads(24, "c"))
    assert all("cannot get an answer" in text for text in told)
    assert rig.worst(rig.calls) <= daily_usd / 2 and rig.worst(rig.calls) <= rig.spent < daily_usd * 0.52
    rig.answer = sound
    assert await rig.plan() == "fine" and await asyncio.gather(*rig.reads(24, "d")) == ["read"] * 24
    assert rig.alerts == []


@in_a_loop
async def test_readers_that_hang_do_not_hold_up_the_planner(rig):
    async def readers_hang(http, body):
        if body["tools"][0]["name"] == "answer":
            await hung.wait()
        return await sound(http, body)

    await rig.start({"daily_usd": 2})
    rig.answer, hung, loop = readers_hang, asyncio.Event(), rig.reads(24)
    await until(lambda: rig.arrivals == 24)
    assert await rig.plan() == "fine" and len(rig.calls) < 24
    hung.set()
    assert await asyncio.gather(*loop) == ["read"] * 24


@in_a_loop
async def test_where_probes_pass_and_calls_are_lost_the_pauses_grow(rig, monkeypatch):
    await rig.start()
    rig.answer, now = only_probes_pass, 0
    monkeypatch.setattr(breaker, "monotonic", lambda: now)
    told = []
    for now in range(0, 6 * 3600, 300):  # noqa: B007  (the breaker reads it)
        told.append(await rig.plan())
    assert "keep getting lost" in told[1] and "in 60 minutes" in told[11]
    assert len(rig.calls) == 11 and rig.worst(rig.calls) <= rig.spent < 4
    rig.answer, now = sound, now + 3600
    assert await rig.plan() == "fine" and rig.alerts == []


@in_a_loop
async def test_a_cap_that_lost_calls_have_filled_says_so(rig):
    await rig.start({"daily_usd": 0.4})
    rig.answer = dropped
    await rig.plan()
    rig.answer = sound
    assert f"includes ${rig.worst(rig.calls):.2f} for calls that got no answer" in await rig.plan()
    assert len(rig.calls) == 1


@in_a_loop
async def test_a_call_whose_caller_has_hung_up_is_not_sent_and_one_already_sent_is_settled(rig):
    await rig.start({"run_usd": 0.25})  # room for two at a time
    rig.released.clear()
    stopped = rig.reads(10)
    await until(lambda: rig.arrivals == 10 and len(rig.calls) == 2)
    patient = asyncio.create_task(rig.read())
    for task in stopped:
        task.cancel()
    await asyncio.wait(stopped)
    await until(lambda: rig.arrivals == 11)
    await asyncio.sleep(0.1)
    rig.released.set()
    assert await patient == "read"
    await until(lambda: not rig.store.one("SELECT 1 FROM calls WHERE tokens IS NULL"))
    assert len(rig.calls) == rig.store.one("SELECT count(*) FROM calls")[0] == 3 and 0 < rig.spent < 0.001


@pytest.mark.parametrize(("header", "sent"), [("false", 1), ("true", 7)])
@in_a_loop
async def test_anthropic_decides_whether_a_rate_limit_is_tried_again(rig, header, sent):
    await rig.start()
    rig.answer = in_turn(
        *(error(429, "rate_limit_error", "No.", **{"x-should-retry": header}) for _ in range(7))
    )
    assert "error 429" in await rig.plan()
    assert len(rig.received) == sent and rig.spent == 0


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ({}, "not tied to a workspace.*models.workspace_id"),
        ({"workspace_id": "wrkspc_01Other"}, "use the workspace wrkspc_01Other.*models.workspace_id"),
        ({"workspace_id": WORKSPACE}, "^fine$"),
    ],
)
@in_a_loop
async def test_a_key_without_a_workspace_works_once_the_config_names_one(rig, config, told):
    async def answer(http, body):
        if fault := workspace_error(http.headers, WORKSPACE):
            return web.json_response(fault[1], status=fault[0])
        return await sound(http, body)

    await rig.start(**config)
    rig.answer = answer
    assert re.search(told, await rig.plan()) and len(rig.received) == 1


@in_a_loop
async def test_a_workspaces_spend_limit_is_not_taken_for_a_wrong_workspace(rig):
    await rig.start()
    text = "You have reached your specified workspace API usage limits."
    rig.answer = in_turn(error(400, "invalid_request_error", text))
    assert "spend limit" in await rig.plan()


@in_a_loop
async def test_half_a_surrogate_pair_is_replaced_wherever_it_stands_and_the_call_is_settled(rig):
    await rig.start()
    odd, mended = "a\ud83d 😀 \ude00 \\ud83d", "a\ufffd 😀 \ufffd \\ud83d"
    thinking = {"type": "thinking", "thinking": odd, "signature": "s"}
    rig.answer = in_turn(
        message(words(odd)),
        message(thinking, tool_call("answer", **{odd: [odd]})),
        message(tool_call("answer", value=odd)),
    )
    assert [await rig.plan(), await rig.read()] == [mended, mended]
    thought, call = rig.calls[-1]["messages"][1]["content"]
    assert (thought["thinking"], call["input"]) == (mended, {mended: [mended]}) and rig.spent < 0.001


@pytest.mark.parametrize(("stop", "told"), [("max_tokens", "cut off"), ("refusal", "declined")])
@in_a_loop
async def test_an_agent_runs_no_code_from_an_answer_that_was_cut_off_or_refused(rig, stop, told):
    await rig.start()
    rig.answer = in_turn(*(message(tool_call("run_code", code="1"), stop=s) for s in ("tool_use", stop)))
    job = Job(run="r", step="s", owner=1, tool="compute", args={"task": "?", "data": pack({}, 100)})
    assert await compute.solve(job, rig.models["worker"], rig.boot) == 1
    with pytest.raises(Refusal, match=told):
        await compute.solve(job, rig.models["worker"], rig.boot)
