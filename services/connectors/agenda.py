"""What a calendar's resources mean: the occurrences in a span, who is party to them, and the gaps."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from hashlib import sha256
from typing import Any
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar, Component

from ..core import events
from ..core.events import person, text, values
from ..core.settings import Refusal
from ..core.tools import ADDRESS, CalendarEvents, CalendarFree, EventRef

MAX_OCCURRENCES = 750  # of one series in one answer: daily, over the longest span
EVENT_CPU_S = 2.0
HASTY_CPU_S = 0.1  # once an event has used up its time, so that many such cannot use up the call's
GRID = timedelta(minutes=15)
UNREADABLE = "an event is malformed, or repeats too often"

Fields = dict[str, Any]


class Overrun(BaseException):
    """Not an Exception, so that no parser can swallow it."""


@contextmanager
def _within(cpu_s: float) -> Iterator[None]:
    def overrun(*_: object) -> None:
        raise Overrun

    signal.signal(signal.SIGVTALRM, overrun)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@dataclass
class Owner:
    zone: ZoneInfo
    addresses: frozenset[str]

    def organises(self, event: Component) -> bool:
        return all(person(organiser) in self.addresses for organiser in values(event, "ORGANIZER"))

    def seats(self, event: Component) -> list[Any]:
        return [attendee for attendee in values(event, "ATTENDEE") if person(attendee) in self.addresses]

    def others(self, event: Component) -> list[Any]:
        """Who hears of a change: the attendees of the owner's meeting, or the organiser of another's."""
        if "ORGANIZER" not in event:
            return []
        people = values(event, "ATTENDEE" if self.organises(event) else "ORGANIZER")
        return [other for other in people if person(other) not in self.addresses]

    def busy(self, event: Component) -> bool:
        accepted = any(str(seat.params.get("PARTSTAT")).upper() == "ACCEPTED" for seat in self.seats(event))
        blocks = text(event, "TRANSP").upper() != "TRANSPARENT" and not events.cancelled(event)
        return blocks and (accepted or self.organises(event))


class Series:
    """One resource: an event, or a repeating one with its exceptions."""

    def __init__(self, path: str, content: bytes, owner: Owner) -> None:
        self.path, self.owner = path, owner
        self.calendar: Calendar = events.parse(content)[0]
        self.parts = self.calendar.walk("VEVENT")
        self.repeats = any(map(events.repeats, self.parts))
        # Of all parts, because a server that schedules may tell any of them.
        people = {person(other) for part in self.parts for other in owner.others(part)}
        self._told = sorted({name if ADDRESS.fullmatch(name) else "someone unknown" for name in people})

    def between(self, start: datetime, end: datetime) -> list[Component]:
        for part in self.parts:
            events.check(part)
        span = (moment.replace(tzinfo=self.owner.zone) for moment in (start, end))
        found = recurring_ical_events.of(self.calendar).between(*span)
        if len(found) > MAX_OCCURRENCES:
            raise Refusal(UNREADABLE)
        return [event for event in found if not events.cancelled(event)]

    def fields(self, event: Component) -> Fields:
        found = events.fields(event, self.owner.zone, recurring=self.repeats)
        # Not the ETag: that also changes with every other occurrence, and with every attendee's answer.
        digest = sha256(json.dumps([found, str(event["RECURRENCE-ID"].dt)]).encode()).hexdigest()[:16]
        ref = {"id": f"{digest} {self.path}", "title": found["title"], "at": found["start"]}
        if self._told:
            ref["told"] = ", ".join(self._told)
            details = f"{found['location']}\n{found['notes']}".strip()
            ref |= {"details": details} if details and self.owner.organises(event) else {}
        return found | {"ref": ref}

    def find(self, ref: EventRef) -> Component | None:
        """The occurrence, if it is still as the gate saw it."""
        near = self.between(ref.at - timedelta(hours=2), ref.at + timedelta(hours=2))
        return next((event for event in near if EventRef(**self.fields(event)["ref"]) == ref), None)


def path_of(ref: EventRef) -> str:
    return ref.id.partition(" ")[2]


def _each(
    resources: dict[str, bytes], owner: Owner, read: Callable[[Series], list[Fields]]
) -> tuple[list[Fields], int]:
    """What `read` gives for all resources, by time, and how many could not be read."""
    found, unreadable, cpu_s = list[Fields](), 0, EVENT_CPU_S
    for path, content in resources.items():
        try:
            with _within(cpu_s):
                found += read(Series(path, content, owner))
        except Overrun:
            unreadable, cpu_s = unreadable + 1, HASTY_CPU_S
        except Exception:  # the parsers raise all kinds on an outsider's text
            unreadable += 1
        if len(found) > events.MAX_EVENTS:
            raise Refusal(f"Those days have more than {events.MAX_EVENTS:,} events. Ask for fewer days.")
    return sorted(found, key=lambda event: (event["start"], event["end"], event["title"])), unreadable


def listed(query: CalendarEvents, resources: dict[str, bytes], owner: Owner) -> list[Fields]:
    def read(series: Series) -> list[Fields]:
        return [
            event
            for event in map(series.fields, series.between(query.start, query.end))
            if query.text.casefold()
            in "\n".join([event["title"], event["location"], event["notes"], *event["attendees"]]).casefold()
        ]

    found, unreadable = _each(resources, owner, read)
    if unreadable:  # last, and without a ref, so that no plan acts on it by mistake
        note = Component(SUMMARY=f"[{unreadable} more unreadable: {UNREADABLE}]")
        note.add("DTSTART", query.start.date())
        found.append(events.fields(note, owner.zone, recurring=False))
    return found


def _floor(moment: datetime) -> datetime:
    return moment - (moment - datetime.min) % GRID


def _ceiling(moment: datetime) -> datetime:
    return moment + (datetime.min - moment) % GRID


def free(query: CalendarFree, resources: dict[str, bytes], owner: Owner) -> list[Fields]:
    def read(series: Series) -> list[Fields]:
        if not any(map(owner.busy, series.parts)):  # a stranger's rule is not even expanded
            return []
        found = filter(owner.busy, series.between(query.start, query.end))
        return [events.fields(event, owner.zone, recurring=False) for event in found]

    taken, unreadable = _each(resources, owner, read)
    if unreadable:
        raise Refusal(f"I cannot tell when you are free: in those days {UNREADABLE}. Mend or delete it.")
    busy = [(datetime.fromisoformat(e["start"]), datetime.fromisoformat(e["end"])) for e in taken]
    slots = []
    for days in range((query.end.date() - query.start.date()).days + 1):
        day = datetime.combine(query.start.date() + timedelta(days), time())
        if day.weekday() >= 5 and not query.weekends:
            continue
        cursor = max(query.start, day + timedelta(hours=query.from_hour))
        close = min(query.end, day + timedelta(hours=query.to_hour))
        for start, end in [*((s, e) for s, e in busy if s < close and e > max(s, cursor)), (close, close)]:
            if _floor(start) - _ceiling(cursor) >= timedelta(minutes=query.minutes):
                slots.append({"start": _ceiling(cursor).isoformat(), "end": _floor(start).isoformat()})
            cursor = max(cursor, end)
    return slots
