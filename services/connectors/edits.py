"""Making and changing events, and the notices that tell others of it (iTIP, RFC 5546). No I/O."""

from copy import copy
from datetime import UTC, date, datetime, timedelta
from typing import Any
from urllib.parse import quote
from uuid import uuid4
from zoneinfo import ZoneInfo

from icalendar import Calendar, Component, Event, vCalAddress, vDDDLists, vDDDTypes

from ..core import events
from ..core.events import values
from ..core.settings import Refusal
from ..core.tools import CalendarAdd, CalendarChange, CalendarInvite
from .agenda import Owner, Series

BACKWARDS = "An event cannot end before it starts."
ZONE_YEARS = 20  # of clock changes, written out for programs that do not know the zone by its name


def _set(event: Component, name: str, value: object) -> None:
    event.pop(name, None)
    if isinstance(value, str):  # iCalendar has no way to write other control characters
        value = "".join(c for c in "\n".join(value.splitlines()) if c in "\n\t" or " " <= c != "\x7f")
    if value != "":
        event.add(name, value)


def _calendar(*parts: Component) -> Calendar:
    calendar = Calendar(VERSION="2.0", PRODID="-//Pratique//EN")
    calendar.subcomponents += parts
    return calendar


def _address(address: str, params: dict[str, str]) -> vCalAddress:
    return vCalAddress(f"mailto:{quote(address, safe='@+')}", params=params)


def _days(start: datetime, end: datetime) -> tuple[date, date]:
    """The whole days that a span touches, and at least one."""
    return start.date(), max(start, end - timedelta(microseconds=1)).date() + timedelta(days=1)


def new(call: CalendarAdd | CalendarInvite, zone: ZoneInfo, organiser: str = "") -> Calendar:
    if call.end < call.start:
        raise Refusal(BACKWARDS)
    calendar = _calendar(event := Event())
    all_day, repeat = (call.all_day, call.repeat) if isinstance(call, CalendarAdd) else (False, "")
    # A series is written in the owner's zone, so that it keeps its hour when the clocks change.
    times = [t.replace(tzinfo=zone).astimezone(zone if repeat else UTC) for t in (call.start, call.end)]
    start, end = _days(call.start, call.end) if all_day else times
    facts = {"UID": str(uuid4()), "DTSTAMP": datetime.now(UTC), "SEQUENCE": 0, "DTSTART": start, "DTEND": end}
    words = {"SUMMARY": call.title, "LOCATION": call.location, "DESCRIPTION": call.notes}
    for name, value in (facts | words).items():
        _set(event, name, value)
    if repeat:
        event.add("RRULE", {"FREQ": repeat.upper()})
        first = date(call.start.year - 1, 1, 1)
        calendar.add_missing_timezones(first, first.replace(year=first.year + ZONE_YEARS))
    if isinstance(call, CalendarInvite):
        event.add("ORGANIZER", _address(organiser, {}))
        for address in dict.fromkeys(call.to):
            # SCHEDULE-AGENT keeps a server that schedules from sending a second invitation.
            params = {"PARTSTAT": "NEEDS-ACTION", "RSVP": "TRUE", "SCHEDULE-AGENT": "CLIENT"}
            event.add("ATTENDEE", _address(address, params))
    return calendar


def _like(model: Any, value: date, zone: ZoneInfo) -> Any:
    """`value` as a property of the same form as `model`: a date, a floating time, or one in its zone."""
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or zone)
        if not isinstance(model.dt, datetime):
            value = value.date()
        else:
            value = value.astimezone(model.dt.tzinfo or zone).replace(tzinfo=model.dt.tzinfo)
    made = vDDDTypes(value)
    if isinstance(value, datetime):
        made.params = copy(model.params)
    return made


def _detach(series: Series, event: Component) -> Component | None:
    """Takes an occurrence's own part, if any, out of the series. Gives the part that holds the rule."""
    zone, master = series.owner.zone, None
    for part in series.parts:
        if "RECURRENCE-ID" not in part:
            master = part
        elif events.local(part["RECURRENCE-ID"].dt, zone) == events.local(event["RECURRENCE-ID"].dt, zone):
            if "RANGE" in part["RECURRENCE-ID"].params:
                raise Refusal("All later occurrences follow this one. Change it in your calendar app.")
            series.calendar.subcomponents.remove(part)
    if master:
        event["RECURRENCE-ID"] = _like(master["DTSTART"], event["RECURRENCE-ID"].dt, zone)
    return master


def revise(event: Component, owner: Owner) -> None:
    _set(event, "DTSTAMP", datetime.now(UTC))
    if owner.organises(event):
        _set(event, "SEQUENCE", int(event.get("SEQUENCE", 0)) + 1)


def change(series: Series, event: Component, call: CalendarChange) -> Component:
    """Gives the part that now stands for the occurrence."""
    zone, model = series.owner.zone, event["DTSTART"]
    if not series.owner.organises(event):
        raise Refusal("Only its organiser can change that event. I can decline it, or delete your copy.")
    was = events.fields(event, zone, recurring=False)
    old_start, old_end = (datetime.fromisoformat(was[name]) for name in ("start", "end"))
    start = call.start or old_start
    end = call.end or start + (old_end - old_start)
    if end < start:
        raise Refusal(BACKWARDS)
    if series.repeats:
        _detach(series, event)
        series.calendar.add_component(event)
    else:
        event = series.parts[0]
    first, last = (start, end)
    if was["all_day"] and start.time() == end.time() == datetime.min.time():
        first, last = (datetime.combine(day, start.time()) for day in _days(start, end))
    elif was["all_day"] and not call.end:
        raise Refusal("That event lasts all day. To give it a time, say when it ends too.")
    elif was["all_day"] or series.repeats:  # an occurrence's zone may go by a name that the file lacks
        model = vDDDTypes(datetime.now(UTC))
    event.pop("DURATION", None)
    event["DTSTART"], event["DTEND"] = _like(model, first, zone), _like(model, last, zone)
    for name, value in (("SUMMARY", call.title), ("LOCATION", call.location)):
        if value:
            _set(event, name, value)
    if (start, end) != (old_start, old_end):  # who accepted one time has not accepted another
        for other in series.owner.others(event):
            other.params["PARTSTAT"] = "NEEDS-ACTION"
    revise(event, series.owner)
    return event


def exclude(series: Series, event: Component) -> None:
    """Removes one occurrence from a series."""
    if master := _detach(series, event):
        gone = vDDDLists([event["RECURRENCE-ID"].dt])
        gone.params = copy(event["RECURRENCE-ID"].params)
        master.add("EXDATE", gone)
        revise(master, series.owner)


def answer(series: Series, accept: bool) -> list[Component]:
    """Gives the parts that invite the owner."""
    owner = series.owner
    if not (parts := [part for part in series.parts if owner.seats(part) and not owner.organises(part)]):
        raise Refusal("That event is not an invitation to you.")
    for part in parts:
        for seat in owner.seats(part):
            seat.params["PARTSTAT"] = "ACCEPTED" if accept else "DECLINED"
            seat.params.pop("RSVP", None)
    return parts


def notice(method: str, parts: list[Component], source: Calendar, owner: Owner, title: str) -> bytes:
    """Built from a list of properties, so that alarms and other programs' private ones stay at home."""
    calendar = _calendar(*source.walk("VTIMEZONE"))
    calendar.add("METHOD", method)
    for part in parts:
        calendar.add_component(event := Event())
        for name in ("UID", "SEQUENCE", "RECURRENCE-ID", "DTSTART", "DTEND", "DURATION"):
            if name in part:
                event[name] = part[name]
        event.add("DTSTAMP", datetime.now(UTC))
        _set(event, "SUMMARY", title)
        for name in ("LOCATION", "DESCRIPTION") if method == "REQUEST" else ():
            _set(event, name, events.text(part, name))
        _set(event, "STATUS", "CANCELLED" if method == "CANCEL" else "")
        seats = owner.seats(part) if method == "REPLY" else values(part, "ATTENDEE")
        for name, people in (("ORGANIZER", values(part, "ORGANIZER")), ("ATTENDEE", seats)):
            for one in people:
                params = {key: one.params[key] for key in ("PARTSTAT", "RSVP", "ROLE") if key in one.params}
                event.add(name, vCalAddress(str(one), params=params))
    calendar.add_missing_timezones()
    return bytes(calendar.to_ical())
