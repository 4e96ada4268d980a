"""Reminders and routines. An entry's key is the moment, in UTC, at which it is next due."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import uuid4
from zoneinfo import ZoneInfo

from pydantic import JsonValue

from ...core import tools
from ...core.errors import Refusal
from ...core.language import dated, tr, tr_later
from ...core.messages import NOTHING, Answer, Call
from ...core.tools.schedules import CronSchedule, Interval, Schedule, as_meant, requested
from ...moved import keep_old_names
from . import own, rules
from .collection import Collection, RecordContext, StoredRecord

MAX_REMINDERS = 500
ONE_START = re.compile(r"\d+ \d+ \* \* (\*|\d|[A-Za-z]{3})")  # a time of day, and perhaps a weekday
ONE_TIME = tr_later("I need exactly one time for that: a date, a delay or a schedule.")


def key(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds")


def schedule(entry: StoredRecord) -> Schedule | None:
    """None if it happens once."""
    if "every_days" in entry.data:
        return Interval(entry.data["every_days"], datetime.fromisoformat(entry.data["start"]))
    return CronSchedule(entry.data["cron"]) if entry.data["cron"] else None


def following(repeats: Schedule | str | None, after: datetime, zone: ZoneInfo) -> datetime | None:
    """A text is cron's five fields."""
    repeats = CronSchedule(repeats) if isinstance(repeats, str) else repeats
    return next(repeats.after(after.astimezone(zone)), None) if repeats else None


def _first(
    tool: tools.ReminderAdd | tools.RoutineCreate, repeats: Schedule | None, now: datetime, zone: ZoneInfo
) -> datetime:
    several_starts = tool.every_days and tool.cron and not ONE_START.fullmatch(tool.cron)
    if several_starts or sum(map(bool, (tool.at, tool.in_minutes, tool.cron))) > 1:
        raise Refusal(tr(ONE_TIME))
    if tool.in_minutes:
        return now.astimezone(UTC) + timedelta(minutes=tool.in_minutes)
    if repeats:
        return following(repeats, now, zone) or now
    if not tool.at:
        raise Refusal(tr(ONE_TIME))
    for fold in (0, 1):
        if (moment := tool.at.replace(tzinfo=zone, fold=fold)).timestamp() >= now.timestamp():
            return moment
    raise Refusal(tr("{at:%A %Y-%m-%d %H:%M} has already passed.", at=tool.at))


def when(entry: StoredRecord, zone: ZoneInfo) -> str:
    return rules.described(entry) or dated(
        datetime.fromisoformat(entry.key).astimezone(zone), "%a %Y-%m-%d %H:%M"
    )


def _view(zone: ZoneInfo, entry: StoredRecord) -> JsonValue:
    record = entry.record(f"{entry.data['text']} ({when(entry, zone)})")
    return record | {
        "at": entry.key,
        "cron": str(schedule(entry) or rules.described(entry)),
        "routine": "code" in entry.data,
    }


def advance(collection: Collection, entry: StoredRecord, now: datetime, zone: ZoneInfo) -> None:
    """Moves it to its first occurrence after `now`, however many it has missed. With none, removes it."""
    if moment := following(schedule(entry), now, zone):
        # An occurrence that fired days late may have been fired by a wrong clock, and be yet to come.
        last = {"last": entry.key} if entry.key > key(now - timedelta(days=1)) else {}
        collection.save(replace(entry, key=key(moment), data=entry.data | last))
    else:
        collection.remove([entry])


def corrected_key(entry: StoredRecord, now: datetime, zone: ZoneInfo) -> str:
    """Its key, unless a clock that was behind put that before its last occurrence: then the next one."""
    last = entry.data.get("last", "")
    turn = (
        following(schedule(entry), datetime.fromisoformat(last), zone)
        if entry.key < last <= key(now)
        else None
    )
    return key(turn) if turn else entry.key


def realigned(entry: StoredRecord, now: datetime, zone: ZoneInfo) -> StoredRecord:
    """The entry after a change of zone, or a clock that was set back. It keeps its local time of day."""
    repeats = schedule(entry)
    if not (repeats or "zone" in entry.data):  # "in 2 hours"
        return entry
    old_zone = ZoneInfo(entry.data.get("zone", zone.key))

    def moved(moment: str) -> datetime:
        return datetime.fromisoformat(moment).astimezone(old_zone).replace(tzinfo=zone)

    due, data = key(moved(entry.key)), entry.data | {"zone": zone.key}
    if "last" in data:
        data["last"] = key(moved(data["last"]))
    if repeats and (turn := following(repeats, now, zone)):
        # As in cron, a fixed time of day is not repeated, and what runs every few minutes does not pause.
        had = timedelta(days=1) if repeats.has_fixed_times else timedelta()
        if key(turn) <= data.get("last", "") <= key(turn + had):
            turn = following(repeats, datetime.fromisoformat(data["last"]), zone) or turn
        due = min(due, key(turn))
    return replace(entry, key=due, data=data)


def resumed(entry: StoredRecord, now: datetime, zone: ZoneInfo) -> StoredRecord | None:
    """One that was cancelled, to be put back. A routine must not act on a time that passed meanwhile."""
    if "trigger" in entry.data:
        return replace(entry, data=entry.data | {"since": now.timestamp()})
    entry = realigned(entry, now, zone)
    if entry.key >= key(now):
        return entry
    if repeats := schedule(entry):
        moment = following(repeats, now, zone)
        return replace(entry, key=key(moment)) if moment else None
    return None if "code" in entry.data else entry


def _add(
    context: RecordContext, tool: tools.ReminderAdd | tools.RoutineCreate, id: str, data: dict[str, JsonValue]
) -> Answer:
    collection, run, zone = context.collection("reminder"), context.run, context.settings.timezone
    if len(collection.between()) >= MAX_REMINDERS:
        raise Refusal(tr("You have {most} reminders and routines. Cancel some first.", most=MAX_REMINDERS))
    data |= {"cron": as_meant(tool.cron), "topic": run.topic}
    repeats = requested(run.now.astimezone(zone), tool.at, tool.in_minutes, tool.cron, tool.every_days)
    if isinstance(repeats, Interval):
        data |= {"every_days": repeats.days, "start": repeats.start.isoformat(timespec="minutes")}
    if repeats:
        data["last"] = key(run.now)  # it has no occurrence before this
    if repeats or not tool.in_minutes:
        data["zone"] = zone.key
    if not context.label.trusted:
        if "code" not in data and not all(map(str.isdigit, tool.cron.split()[:2])):
            raise Refusal(
                tr("A reminder that came from outside may repeat once a day at most. Dictate it yourself.")
            )
        collection.mark_for_good()  # once it has fired it is gone, at a time that an outsider may choose
    entry = StoredRecord(id, key(_first(tool, repeats, run.now, zone)), data, collection.kept(context.label))
    collection.save(entry)
    return Answer(value=_view(zone, entry), label=entry.label)


def add_routine(context: RecordContext, call: Call, tool: tools.RoutineCreate) -> Answer:
    return _add(context, tool, tool.identity(context.run.id), rules.plan_of(context, call, tool))


def carry_out(context: RecordContext, tool: tools.Tool) -> Answer:
    collection, view = context.collection("reminder"), partial(_view, context.settings.timezone)
    match tool:
        case tools.ReminderAdd():
            return _add(context, tool, uuid4().hex, {"text": tool.text})
        case tools.ReminderList():
            found = own.only(context, collection, collection.between()) if tool.own else collection.between()
            return collection.answer(found, view, collection.label(own=tool.own))
        case tools.ReminderCancel(entry=refs):
            collection.remove(collection.find(refs))
    return NOTHING


keep_old_names(__name__)
