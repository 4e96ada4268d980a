"""The calendar."""

import datetime as dt

from .base import FileRef, Kind, Record, Tool


class Event(Record):
    title: str
    start: dt.datetime
    end: dt.datetime
    all_day: bool
    recurring: bool
    location: str
    notes: str
    attendees: list[str]
    ref: dict[str, str]


class ReadEvents(Tool, name="read_events", kind=Kind.READ):
    """The events in an .ics file."""

    service = "workers"
    returns = list[Event]
    file: FileRef
