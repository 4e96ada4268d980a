"""iCalendar to the fields of `tools.Event`, in the owner's zone.

Call it only in a one-shot child: a repeat rule or a time zone's definition can take any time.
"""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar, Component
from icalendar.timezone import tzp

from .settings import Refusal
from .tools import ADDRESS, MAX_NOTES_CHARS

MAX_EVENTS = 3000
MAX_LINE_CHARS = 500
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, OSError)


def parse(content: bytes) -> list[Calendar]:
    content = re.sub(rb"\r?\n[ \t]", b"", content)  # before decoding: a fold may split a character
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal("it is not UTF-8; save it as UTF-8") from None
    lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
    lines = [line.strip().upper() if re.match(r"(?i)\s*(BEGIN|END):", line) else line for line in lines]
    if "BEGIN:VCALENDAR" not in lines:
        raise Refusal("it is not an iCalendar (.ics) file")
    if "END:VCALENDAR" not in lines:
        raise Refusal("it is cut off before END:VCALENDAR")
    # Exporters put notes before and after the calendar.
    lines = lines[lines.index("BEGIN:VCALENDAR") : len(lines) - lines[::-1].index("END:VCALENDAR")]
    # This empties the library's cache of zones, or one event could redefine a zone for all the others.
    tzp.use_zoneinfo()
    try:
        calendars = Calendar.from_ical("\r\n".join([*lines, ""]).encode(), multiple=True)
    except MALFORMED:
        calendars = []
    if not calendars:
        raise Refusal("it is not valid iCalendar")
    return calendars


def values(event: Component, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def text(event: Component, name: str) -> str:
    whole = "\n".join(map(str, values(event, name))).strip()
    return whole[:MAX_NOTES_CHARS] if name == "DESCRIPTION" else " ".join(whole.split())[:MAX_LINE_CHARS]


def person(value: Any) -> str:
    """An organiser's or attendee's mail address, or else whatever stands for them."""
    return unquote(str(value)).strip().lower().removeprefix("mailto:")


def cancelled(event: Component) -> bool:
    return text(event, "STATUS").upper() == "CANCELLED"


def repeats(event: Component) -> bool:
    return any(name in event for name in ("RRULE", "RDATE", "RECURRENCE-ID"))


def check(event: Component) -> None:
    """The library skips what it cannot read, and takes a time in an unknown zone for a local one."""
    if "DTSTART" not in event:
        raise Refusal("it has no start")
    for name in ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID"):
        if any(broken == name for broken, _ in event.errors):
            raise Refusal(f"its {name} is malformed")
    for name in ("DTSTART", "DTEND"):
        for value in values(event, name):
            if "TZID" in value.params and isinstance(value.dt, datetime) and not value.dt.tzinfo:
                raise Refusal(f"its {name} is in a time zone that is neither known nor defined")


def local(value: date, zone: ZoneInfo, floating: tzinfo | None = None) -> datetime:
    if not isinstance(value, datetime):
        return datetime.combine(value, time())
    # By way of UTC, so that a time in the hour that a clock skips becomes one that exists.
    instant = value.replace(tzinfo=value.tzinfo or floating or zone).astimezone(UTC)
    return instant.astimezone(zone).replace(tzinfo=None)


def fields(
    event: Component, zone: ZoneInfo, *, recurring: bool, floating: tzinfo | None = None
) -> dict[str, Any]:
    """`floating` is the zone of times that name none, if that is not the owner's."""
    first = event["DTSTART"].dt
    length = event["DURATION"].dt if "DURATION" in event else timedelta()
    last = event["DTEND"].dt if "DTEND" in event else first + length
    all_day = not isinstance(first, datetime)
    start, end = local(first, zone, floating), local(last, zone, floating)
    return {
        "title": text(event, "SUMMARY"),
        "start": start.isoformat(),
        "end": max(end, start + timedelta(days=all_day)).isoformat(),
        "all_day": all_day,
        "recurring": recurring,
        "location": text(event, "LOCATION"),
        "notes": text(event, "DESCRIPTION"),
        "attendees": [name for name in map(person, values(event, "ATTENDEE")) if ADDRESS.fullmatch(name)],
        "ref": {},
    }


def _first(event: Component, calendar: Calendar, zone: ZoneInfo) -> dict[str, Any]:
    check(event)
    recurring, named = repeats(event), text(calendar, "X-WR-TIMEZONE")
    if "EXDATE" in event:  # the start itself may be left out
        event = next(recurring_ical_events.of(event).all(), event)
    found = fields(event, zone, recurring=recurring, floating=tzp.timezone(named) if named else None)
    if cancelled(event) or text(calendar, "METHOD").upper() == "CANCEL":
        found["title"] = f"[cancelled] {found['title']}"
    return found


def read(content: bytes, zone: ZoneInfo) -> list[dict[str, Any]]:
    """Each event's first occurrence, in the file's order."""
    if len(re.findall(rb"(?i)BEGIN:VEVENT", content)) > MAX_EVENTS:
        raise Refusal(f"it has more than {MAX_EVENTS:,} events")
    found: list[dict[str, Any]] = []
    for calendar in parse(content):
        for event in calendar.walk("VEVENT"):
            try:
                found.append(_first(event, calendar, zone))
            except (Refusal, *MALFORMED) as error:
                cause = error if isinstance(error, Refusal) else "its times are malformed"
                raise Refusal(f"event {len(found) + 1} cannot be read: {cause}") from None
    return found
