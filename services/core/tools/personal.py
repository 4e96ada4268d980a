"""An owner's todos, memory, contacts, profile, reminders and routines."""

import datetime as dt
from typing import Annotated, Literal

from pydantic import Field

from .base import Address, Day, EntryRef, Kind, Line, Moment, Recipients, Record, Text, Tool, Words
from .rules import PerDay, SavedPlan
from .schedules import Cron

MAX_PROFILE_CHARS = 100
MAX_CHARS_OF_FIELD = {"signature": 600, "booking_link": 300}

Minutes = Annotated[float, Field(gt=0, le=10_000_000)]
Days = Annotated[int, Field(ge=0, le=10_000)]


class TodoRef(EntryRef):
    record = "Todo"


class MemoryRef(EntryRef):
    record = "Memory"


class ContactRef(EntryRef):
    record = "Contact"


class ReminderRef(EntryRef):
    record = "Reminder"


class Todo(Record):
    text: str
    due: dt.date | None
    done: bool
    ref: dict[str, str]


class Memory(Record):
    text: str
    day: dt.date | None = None
    who: Literal["owner", "assistant", ""] = ""  # said it; empty for a fact
    ref: dict[str, str]


class Contact(Record):
    name: str
    email: str = ""
    other_emails: list[str] = []
    phone: str = ""
    iban: str = ""
    note: str = ""
    ref: dict[str, str]


class Reminder(Record):
    text: str
    at: dt.datetime
    cron: str  # or an interval in words, so that it is empty only for what happens once
    every_days: int = 0
    routine: bool
    ref: dict[str, str]


class TodoAdd(Tool, name="todo.add", kind=Kind.KEEP):
    """Unless the same one is already open."""

    store = "todo"
    text: Words
    due: Day | None = None


class TodoList(Tool, name="todo.list", kind=Kind.READ):
    """Oldest first. Here and below, set `own` only to `look`: it leaves out what came from mail or files."""

    returns = list[Todo]
    done: bool = False
    own: bool = False


class TodoDone(Tool, name="todo.done", kind=Kind.COMMIT):
    """Call it in a `for` over the list, on each that fits."""

    store = "todo"
    todo: Annotated[list[TodoRef], Field(max_length=200)]

    def undoable(self) -> bool:
        return True


class TodoUndo(Tool, name="todo.undo", kind=Kind.COMMIT):
    """Take back what the last request that dealt with todos added or finished. Gives the number changed."""

    store = "todo"
    returns = int


class MemorySave(Tool, name="memory.save", kind=Kind.KEEP):
    """Remember a fact for later conversations."""

    store = "memory"
    text: Words


class MemorySearch(Tool, name="memory.search", kind=Kind.READ):
    """Facts that contain any word of `query`, best first. To forget one, take `[0]`."""

    returns = list[Memory]
    query: Line = ""
    own: bool = False


class Recall(Tool, name="recall", kind=Kind.READ):
    """Facts, then past messages, with any word of `query`, best first.
    Forget only those that hold every word."""

    returns = list[Memory]
    in_follow = False
    query: Line
    own: bool = False


class MemoryForget(Tool, name="memory.forget", kind=Kind.COMMIT):
    store = "memory"
    entry: Annotated[list[MemoryRef], Field(max_length=1000)]


class ContactSave(Tool, name="contact.save", kind=Kind.KEEP):
    """Add one. To update one, give its exact `name`, from `contact.get`. A new `email` keeps the old too."""

    store = "contact"
    name: Words
    email: Address | Literal[""] = ""
    phone: Line = ""
    iban: Line = ""
    note: Line = ""
    add_email: Address | Literal[""] = ""
    drop_email: Address | Literal[""] = ""


class ContactGet(Tool, name="contact.get", kind=Kind.READ):
    """By name, address or whole `note`, such as "accountant". Unless just one fits, it ends the plan."""

    returns = Contact
    name: Words


class ContactList(Tool, name="contact.list", kind=Kind.READ):
    returns = list[Contact]
    own: bool = False


class ContactForget(Tool, name="contact.forget", kind=Kind.COMMIT):
    store = "contact"
    entry: Annotated[list[ContactRef], Field(max_length=1000)]


class ProfileSet(Tool, name="profile.set", kind=Kind.KEEP):
    """What you will see with every request. "" clears it. A signature keeps its line breaks.
    For rules' alerts: quiet_hours "22:00-07:00" or "22:00-07:00, Sun", digest_time "18:00"."""

    in_follow = in_routine = False
    field: Literal[
        "name", "language", "tone", "place", "work", "signature", "booking_link", "quiet_hours", "digest_time"
    ]
    value: Text


class ReminderAdd(Tool, name="reminder.add", kind=Kind.KEEP):
    """Give one of the three. Use `in_minutes` for "in 2 hours": clocks may change meanwhile.
    `every_days` repeats from `at`. Cron's weekday 1#1 is a month's first Monday, 5L its last Friday."""

    store = "reminder"
    returns = Reminder
    text: Words
    at: Moment | None = None
    in_minutes: Minutes | None = None
    cron: Cron = ""
    every_days: Days = 0


class RoutineCreate(SavedPlan, Tool, name="routine.create", kind=Kind.COMMIT):
    """Run `code`, a plan in a plain string literal, on schedule. It has no variables of yours, so call
    `contact.get` in it too. It stays silent unless it calls `say`."""

    store = "reminder"
    returns = Reminder
    in_follow = in_routine = False
    at: Moment | None = None
    in_minutes: Minutes | None = None
    cron: Cron = ""
    every_days: Days = 0
    may_send_to: Recipients = []
    per_day: PerDay = 5


class ReminderList(Tool, name="reminder.list", kind=Kind.READ):
    """With routines and rules, next first."""

    returns = list[Reminder]
    own: bool = False


class ReminderCancel(Tool, name="reminder.cancel", kind=Kind.COMMIT):
    store = "reminder"
    entry: Annotated[list[ReminderRef], Field(max_length=1000)]

    def undoable(self) -> bool:
        return True
