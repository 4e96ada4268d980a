"""The acts on one account's calendars, and the mails about them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from icalendar import Calendar, Component

from ...core import events
from ...core.errors import OutcomeUnknown, Refusal
from ...core.labels import PUBLIC
from ...core.language import tr, tr_later
from ...core.messages import NOTHING, Answer, Reversal, Stamp
from ...core.tools import ADDRESS
from ..mail import client as mail
from ..mail import compose
from . import calendars, dav, edits, notices
from .accounts import Opened
from .declaration import (
    CalendarAdd,
    CalendarAnswer,
    CalendarChange,
    CalendarInvite,
    CalendarMoveBack,
    EventRef,
)
from .series import TEXTS, Series

NO_MAILBOX = tr_later("Others would have to be told by mail, so I did nothing. Add [mail] to config.toml.")
CHOSEN = tr_later(
    "You have several calendars, and I used the first one. `pratique doctor` names it; calendar.name chooses."
)
TOO_VARIED = tr_later(
    "That series has too much text to check before it goes to guests. Change it in your calendar app."
)
UNSEEN = tr_later(
    "The calendar's server would send a new guest that event's files, or more of its notes than I can check. "
    "Add the guest in your calendar app."
)
NOT_SILENT = tr_later(
    "Google would show its organiser that you declined, so I did not delete that event. I can decline it."
)


def _holds_more(part: Component) -> bool:
    """Than its ref does."""
    cut = any(events.text(part, name).endswith(events.CUT) for name in TEXTS)
    return cut or "ATTACH" in part


def _stamped(series: Series, was: Stamp) -> Answer:
    return Answer(label=PUBLIC, stamps=[series.stamp.model_copy(update={"was": was.digest})])


class Session:
    def __init__(self, opened: Opened, *, automatic: bool = False) -> None:
        """`automatic`: a rule or a routine acts, and its mail says so."""
        self._automatic = automatic
        self._opened, self._collection, self._owner = opened, opened.collection, opened.owner
        self._calendars, self._organiser = opened.collection.calendars, opened.organiser
        self._google = opened.account.login == "google"
        self.undo: Reversal | None = None
        self.changed = 0

    def add(self, call: CalendarAdd | CalendarInvite) -> Answer:
        calendar = edits.new(call, self._owner.zone, self._organiser)
        [event] = calendar.walk("VEVENT")
        if self._google:  # it would add this, and the event would read back as changed
            event.add("STATUS", "CONFIRMED")
        to = self._new_guests(call.to) if isinstance(call, CalendarInvite) else []
        tell = self._notice("Invitation", call.title, [event], calendar, to)
        name, content = f"{event['UID']}.ics", calendar.to_ical()
        series = Series(name, content, self._owner)
        made = series.first() if isinstance(call, CalendarAdd) else None
        if stored := self._collection.create(name, content):  # the server chose its name, and its form
            series = Series(*stored, self._owner)
            made = made and series.first()
        if len(calendars.candidates(self._calendars)) > 1:
            self._opened.notes.append(self._opened.account.with_its_keys(tr(CHOSEN)))
        tell()
        return Answer(value=made, label=PUBLIC, stamps=[series.stamp])  # it holds only what the call gave

    def change(self, call: CalendarChange) -> Answer:
        sends_rest = call.whole_series and call.sends()
        also = [*(["details", "ours"] if call.invite else []), *(["rest"] if sends_rest else [])]
        series, event, etag = self._open(call.e, *also)
        if sends_rest and series.texts is None:
            raise Refusal(tr(TOO_VARIED))
        if call.invite and not self._organiser:
            raise Refusal(tr(NO_MAILBOX))
        sent = series.parts if call.whole_series else [event]
        if call.invite and self._owner.server_mails and any(map(_holds_more, sent)):
            raise Refusal(tr(UNSEEN))
        was, (start, end) = series.stamp, events.span(event, self._owner.zone)
        all_day = events.all_day(event)
        parts = edits.change(series, event, call, self._organiser)
        tells = self._news(call, parts, series.calendar)
        content = series.calendar.to_ical()
        changed = Series(series.path, content, self._owner, shared=series.shared)
        answer, undo = _stamped(changed, was), None
        if call.undoable():
            back = CalendarMoveBack(e=changed.saved(event)["ref"], start=start, end=end, all_day=all_day)
            undo = Reversal(tool=back.id, args=back.given_arguments())
        if stored := self._collection.replace(series.path, content, etag):
            answer = _stamped(Series(series.path, stored, self._owner), was)
        self.undo, self.changed = undo, 1 if undo else 0
        for tell in tells:
            tell()
        return answer

    def _new_guests(self, guests: list[str]) -> list[str]:
        """Those whom the server does not invite."""
        return [] if self._owner.server_mails else list({guest.lower(): guest for guest in guests}.values())

    def _news(
        self, call: CalendarChange, parts: list[Component], source: Calendar
    ) -> list[Callable[[], None]]:
        """Each guest hears only of the parts that they are invited to."""
        parts = sorted(parts, key=lambda part: "RECURRENCE-ID" in part)
        new = self._new_guests(call.invite)
        untold = set(self._untold(parts)) - set(map(str.lower, new)) if call.moves() or call.writes() else ()
        seated = [set(map(events.person, self._owner.others(part))) for part in parts]
        groups = defaultdict[tuple[int, ...], list[str]](list)
        for guest in sorted(untold):
            groups[tuple(n for n, people in enumerate(seated) if guest in people)].append(guest)
        mails = [("Changed", [parts[n] for n in which], to) for which, to in groups.items()]
        mails.append(("Invitation", parts, new))
        return [
            self._notice(heading, events.text(its[0], "SUMMARY"), its, source, to)
            for heading, its, to in mails
        ]

    def move_back(self, call: CalendarMoveBack) -> Answer:
        """Changes nothing if the event gives another ref by now, as it does once it has guests."""
        try:
            series, event, etag = self._open(call.e)
        except dav.Changed:
            return NOTHING
        was = series.stamp
        edits.move_back(series, event, call)
        content = series.calendar.to_ical()
        answer = _stamped(Series(series.path, content, self._owner), was)
        if stored := self._collection.replace(series.path, content, etag):
            answer = _stamped(Series(series.path, stored, self._owner), was)
        self.changed = 1
        return answer

    def answer(self, call: CalendarAnswer) -> None:
        series, event, etag = self._open(call.e)
        parts = edits.answer(series, event, call)
        heading = "Accepted" if call.accept else "Declined"
        tell = self._notice(heading, call.e.title, parts, series.calendar, self._untold(parts))
        self._collection.replace(series.path, series.calendar.to_ical(), etag)
        tell()

    def delete(self, ref: EventRef, whole: bool) -> None:
        series, event, etag = self._open(ref)
        if self._google and any(
            self._owner.seats(one) and not self._owner.organises(one) for one in series.parts
        ):
            raise Refusal(tr(NOT_SILENT))
        if whole := whole or not series.repeats:
            event.pop("RECURRENCE-ID", None)
        else:
            edits.exclude(series, event)
        edits.revise(event, self._owner)
        # Someone else's event goes in silence: spam gets no sign of life.
        own = [part for part in (series.parts if whole else [event]) if self._owner.organises(part)]
        tell = self._notice("Cancelled", ref.title, [event], series.calendar, self._untold(own))
        if whole or not series.calendar.walk("VEVENT"):
            self._collection.delete(series.path, etag)
        else:
            self._collection.replace(series.path, series.calendar.to_ical(), etag)
        tell()

    def _open(self, ref: EventRef, *also: str) -> tuple[Series, Component, str]:
        home = calendars.holding(self._calendars, ref.path)
        if home and not home.writable:
            raise Refusal(tr("That event is in a calendar that you can only read."))
        content, etag = self._collection.get(ref.path)
        series = Series(ref.path, content, self._owner, shared=self._opened.is_shared(ref.path))
        if (event := series.find(ref, *also)) is None:
            raise dav.Changed(tr(dav.CHANGED))
        if series.odd:  # writing it back would lose what could not be read
            raise Refusal(tr("A part of that series is malformed. Change it in your calendar app."))
        return series, event, etag

    def _untold(self, parts: list[Component]) -> list[str]:
        """Whom the server does not tell. They are all in the ref's `told`, which the gate has seen."""
        if self._owner.server_mails:  # whatever SCHEDULE-AGENT says. But Google's CalDAV mails no answer
            parts = [part for part in parts if self._google and not self._owner.organises(part)]
            people = {events.person(other) for part in parts for other in self._owner.others(part)}
            return sorted(filter(ADDRESS.fullmatch, people))
        others = [other for part in parts for other in self._owner.others(part)]
        mailers = {"CLIENT"} if others and self._collection.schedules() else {"CLIENT", "SERVER"}
        ours = [one for one in others if str(one.params.get("SCHEDULE-AGENT", "SERVER")).upper() in mailers]
        return sorted(filter(ADDRESS.fullmatch, set(map(events.person, ours))))

    def _notice(
        self, heading: str, title: str, parts: list[Component], source: Calendar, to: list[str]
    ) -> Callable[[], None]:
        """Writes the mail now, and gives what sends it, so that little can fail once the event is saved."""
        if not to:
            return lambda: None
        boot, name = self._opened.boot, self._opened.mail
        if name is None:
            raise Refusal(tr(NO_MAILBOX))
        sender = boot.settings.mail.all[name].address
        message = notices.message(heading, title, parts, source, self._owner, sender, to)
        if self._automatic:
            message = compose.automatic(message)

        def tell() -> None:
            try:
                self._opened.notes += asyncio.run(mail.post_from(boot, name, message, to))
            except Refusal as refusal:
                raise OutcomeUnknown(
                    tr("Your calendar is changed, but the mail about it failed. {why}", why=refusal)
                ) from None

        return tell
