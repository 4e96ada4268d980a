"""A flood of triggered jobs, through the real workers and the real watchdog."""

import asyncio
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from aiohttp import web
from pratique.core.llm import models
from pratique.core.llm.metering import metering
from pratique.core.messages import Job, Question
from pratique.core.packing import pack
from pratique.core.storage.switches import Switches
from pratique.workers import __main__ as workers
from watchdog_rig import SCHEMA, Rig, dropped, error, in_a_loop, sound, tool_call, until

CAP = 1.0


@pytest.fixture
def rig(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("pratique.watchdog.breaker.RETRY_WINDOW_S", 0)
    monkeypatch.setattr(workers.confinement, "require", lambda waived: None)
    monkeypatch.setattr(models, "RESTART_PAUSES_S", ())
    return Rig(tmp_path_factory.mktemp("w"))


async def dear(_http, _body):
    fields = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": "tool_use"}
    usage = {"input_tokens": 2000, "output_tokens": 6000}
    return web.json_response(fields | {"content": [tool_call("answer", value="read")], "usage": usage})


async def started(rig, **budget):
    """Gives a function that has the workers do a job."""
    await rig.start({"daily_usd": CAP} | budget)
    rig.answer, handlers, outputs = dear, {}, {}
    post = SimpleNamespace(
        on=lambda kind, handle, *_: handlers.update({kind: handle}),
        send=lambda _, output: outputs.update({output.run: output}),
    )
    with patch.object(workers, "model", lambda _, role: rig.models[role]):  # the rig closes these
        await workers.start(SimpleNamespace(boot=rig.boot, post=post))

    async def do(run, triggered, job=None):
        about = {"run": str(run), "step": "s", "owner": 1, "secrecy": "public", "triggered": triggered}
        job = Job(**about, **job) if job else Question(**about, instruction="?", data="d", json_schema=SCHEMA)
        await handlers[type(job)](job)
        return outputs[job.run]

    return do


def halted(rig):
    return Switches(rig.boot.places).halted


@pytest.mark.parametrize("cap", [{}, {"daily_usd": 100, "monthly_usd": CAP}])
@in_a_loop
async def test_a_flood_stops_at_its_share_and_the_owner_goes_on(rig, cap):
    do = await started(rig, **cap)
    outputs = await asyncio.gather(*(do(n, True) for n in range(40)))
    refused = [output for output in outputs if output.error]
    assert CAP / 4 < rig.spent <= CAP / 2 and sum(o.usd for o in outputs) == pytest.approx(rig.spent)
    assert refused and all(o.later and "is kept for you" in o.error and not o.usd for o in refused)
    assert not halted(rig) and not rig.alerts and (await do("mine", False)).value == {"value": "read"}
    computed = await do("code", True, {"tool": "compute", "args": {"task": "?", "data": pack({}, 100)}})
    assert computed.later and "is kept for you" in computed.error


@in_a_loop
async def test_control_the_same_flood_without_a_share_silences_the_owner(rig):
    do = await started(rig)
    await asyncio.gather(*(do(n, False) for n in range(40)))
    assert halted(rig) and "daily cap" in (mine := await do("mine", False)).error and mine.later


@in_a_loop
async def test_rules_leave_the_end_of_a_cap_that_the_owner_has_mostly_spent(rig):
    do = await started(rig)
    while rig.spent < 0.6 * CAP:
        await do("mine", False)
    await asyncio.gather(*(do(n, True) for n in range(20)))
    assert rig.spent <= 0.8 * CAP and not (await do("more", False)).error and not halted(rig)


@in_a_loop
async def test_the_owner_does_not_queue_behind_a_flood_that_hangs(rig):
    do = await started(rig, daily_usd=5)
    rig.released.clear()
    flood = asyncio.gather(*(do(n, True) for n in range(12)))
    await until(lambda: len(rig.calls) == 4)
    mine = asyncio.create_task(do("mine", False))
    await until(lambda: len(rig.calls) == 5)
    assert rig.arrivals == 5
    rig.released.set()
    assert not (await mine).error and not any(output.error for output in await flood)


@pytest.mark.parametrize("triggered", [True, False])
@in_a_loop
async def test_only_the_owners_lost_answers_pause_the_owners_calls(rig, triggered):
    do = await started(rig, daily_usd=5)
    rig.answer = lambda http, body: (dropped if "tools" in body else sound)(http, body)
    lost = [await do(n, triggered) for n in range(2)]
    assert all(o.later for o in lost) and sum(o.usd for o in lost) == pytest.approx(rig.spent)
    rig.answer = sound
    assert ("keep getting lost" in ((await do("mine", False)).error or "")) != triggered


@pytest.mark.parametrize(
    ("budget", "status", "later"),
    [({"run_usd": 0.001}, 0, False), ({"rules_share": 0.001}, 0, False), ({}, 413, False), ({}, 429, True)],
)
@in_a_loop
async def test_a_job_is_for_later_only_if_its_cause_passes(rig, budget, status, later):
    async def failing(_http, _body):
        return error(status, "error", "No.")

    do = await started(rig, **budget)
    rig.answer = failing
    output = await do(1, True)
    assert output.error and output.later == later and not halted(rig)


@in_a_loop
async def test_a_pause_and_an_absent_watchdog_pass(rig):
    do = await started(rig)
    rig.boot.places.socket("worker").unlink()
    assert "could not be reached" in (output := await do(1, True)).error and output.later
    Switches(rig.boot.places).pause()
    with metering() as meter:
        assert await rig.plan() == meter.held_up


@in_a_loop
async def test_a_caller_learns_what_the_planner_cost(rig):
    await rig.start()
    with metering() as outer, metering() as inner:
        await rig.plan()
    assert outer.usd == inner.usd == rig.spent > 0
