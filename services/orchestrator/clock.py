"""Fires reminders, and starts routines and rules. Between them it sleeps."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ..core.language import speaking, tr, tr_later
from ..core.messages import Addressed
from .dependencies import Dependencies
from .records import reminders
from .records.collection import StoredRecord
from .rules.saved_runs import run_of
from .rules.starting import start_due
from .runs import Runs
from .stores.journal import Run

LATE_S = 120
LONGEST_SLEEP_S = 60  # the machine may be suspended, or its clock be set
FIRED_LATE = "reminders fired late"  # a collection, kept in case it was the clock that was ahead
FIRED_LATE_KEPT = timedelta(days=7)
NEW_ZONE = tr_later(
    "The time zone is now {zone}. What you set for a certain day and time keeps that time; see /reminders."
)


def _fire(deps: Dependencies, owner: int, entry: StoredRecord, now: datetime) -> Run | None:
    """Sends a reminder, or returns a routine's run, which has yet to begin."""
    data, zone = entry.data, deps.settings.timezone
    reminders.advance(deps.collection(owner, "reminder"), entry, now, zone)
    late = now - datetime.fromisoformat(entry.key) > timedelta(seconds=LATE_S)
    heading = f"⏰ {data['text']}"
    if late:
        heading = tr("{heading} (late: it was due {when})", heading=heading, when=reminders.when(entry, zone))
    if "code" not in data:
        deps.tell(Addressed(owner=owner, topic=data["topic"]), heading, entry.label)
        if late and not reminders.schedule(entry):
            deps.collection(owner, FIRED_LATE).save(replace(entry, data=data | {"fired": reminders.key(now)}))
    elif data.get("paused"):
        if not reminders.schedule(entry):
            text = tr("This routine was paused when its time came, so it did not run. It is now gone.")
            deps.tell(Addressed(owner=owner, topic=data["topic"]), f"⏰ {data['text']}\n{text}", entry.label)
    elif not any(run.routine == entry.id for run in deps.journal.active(owner)):  # it may wait for a tap
        run = run_of(owner, entry, deps.tools, now)
        run.heading = heading
        deps.journal.save(run)
        return run
    return None


def _realign(deps: Dependencies, owner: int, now: datetime) -> None:
    collection, late, zone = (
        deps.collection(owner, "reminder"),
        deps.collection(owner, FIRED_LATE),
        deps.settings.timezone,
    )
    for entry in late.between(low=reminders.key(now)):  # its time has not come after all
        late.remove([entry])
        collection.save(entry)
    entries = collection.between()
    for entry in entries:
        if (moved := reminders.realigned(entry, now, zone)) != entry:
            collection.save(moved)
    once = (entry for entry in entries if not reminders.schedule(entry))
    if any(entry.data.get("zone", zone.key) != zone.key for entry in once):
        deps.tell(Addressed(owner=owner), tr(NEW_ZONE, zone=zone.key))


def _tick_for(deps: Dependencies, runs: Runs, owner: int, now: datetime, *, unsure: bool) -> float:
    sleep = float(LONGEST_SLEEP_S)
    if unsure:
        with deps.store.transaction():
            _realign(deps, owner, now)
    collection, late = deps.collection(owner, "reminder"), deps.collection(owner, FIRED_LATE)
    late.remove(e for e in late.between() if e.data["fired"] < reminders.key(now - FIRED_LATE_KEPT))
    for entry in collection.between(high=reminders.key(now + timedelta(seconds=LONGEST_SLEEP_S + 1))):
        if (turn := reminders.corrected_key(entry, now, deps.settings.timezone)) != entry.key:
            collection.save(entry := replace(entry, key=turn))
        if (wait := (datetime.fromisoformat(entry.key) - now).total_seconds()) <= 0:
            with deps.store.transaction():
                run = _fire(deps, owner, entry, now)
            if run:  # a second transaction, so that a routine that crashes the process does so once
                with deps.store.transaction():
                    runs.advance(run)
        sleep = min(sleep, max(wait, 0))
    delay = start_due(deps, runs, owner, now)
    with deps.store.transaction():
        deps.triggers.announce(owner)
        deps.holding.release(owner, now)
    return sleep if delay is None else min(sleep, delay)


def tick(deps: Dependencies, runs: Runs, now: datetime) -> float:
    """Fires what is due, and returns the seconds until the next one."""
    sleep = float(LONGEST_SLEEP_S)
    unsure = deps.last_tick is None or now < deps.last_tick  # after a start, or a clock that was set back
    deps.last_tick = now
    for owner in deps.settings.telegram.owners:
        with speaking(deps.languages.of(owner)):
            sleep = min(sleep, _tick_for(deps, runs, owner, now, unsure=unsure))
    return sleep


async def keep_time(deps: Dependencies, runs: Runs) -> None:
    while True:
        deps.rescheduled.clear()
        sleep = tick(deps, runs, datetime.now(UTC))
        await asyncio.sleep(0)  # a tick may ask for the next, and messages must get in between
        with suppress(TimeoutError):
            await asyncio.wait_for(deps.rescheduled.wait(), sleep)
