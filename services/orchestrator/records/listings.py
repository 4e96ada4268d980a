"""What /todos, /reminders and /memory show. No model takes part."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from ...core.labels import Label, join, who
from ...core.language import tr, tr_later, tr_n
from ..rules.hours import QUIET_HOURS, Hours
from . import contacts, reminders, rules, todos
from .collection import Collection, StoredRecord

MAX_LINES = 200  # of each kind
EMPTY = {
    "todos": tr_later("You have no todos."),
    "reminders": tr_later("You have no reminders."),
    "memory": tr_later("I remember nothing yet."),
}
PROFILE_FIELDS = {
    "name": tr_later("name: {value}"),
    "language": tr_later("language: {value}"),
    "tone": tr_later("tone: {value}"),
    "place": tr_later("place: {value}"),
    "work": tr_later("work: {value}"),
    "signature": tr_later("signature: {value}"),
    "booking_link": tr_later("booking link: {value}"),
    "quiet_hours": tr_later("quiet hours: {value}"),
    "digest_time": tr_later("daily digest: {value}"),
}


def _todo(entry: StoredRecord) -> str:
    text: str = entry.data["text"]
    return tr("{text} (due {due})", text=text, due=entry.data["due"]) if entry.data["due"] else text


def _profile(entry: StoredRecord) -> str:
    value = entry.data["value"]
    value = Hours(quiet_hours=value).quiet_in_words() if entry.key == QUIET_HOURS else value
    return tr(PROFILE_FIELDS[entry.key], value=value.replace("\n", "\n  "))


def _noting_pause(line: str, entry: StoredRecord) -> str:
    return tr("{text} (paused)", text=line) if entry.data.get("paused") else line


def _rule(entry: StoredRecord) -> str:
    return _noting_pause(f"{entry.data['text']}: {rules.described(entry)}", entry)


def _with_writers(line: str, label: Label) -> str:
    return line if label.trusted else tr("{entry} (from {who})", entry=line, who=who(label.writers))


def listing(name: str, collection: Callable[[str], Collection], zone: ZoneInfo) -> tuple[str, Label]:
    def reminder(entry: StoredRecord) -> str:
        text = entry.data["text"]
        if "code" in entry.data:
            text = tr("routine: {name}", name=text)
        if repeats := reminders.schedule(entry):
            text = tr("{text} (repeats: {cron})", text=text, cron=repeats.in_words())
        return _noting_pause(f"{reminders.when(entry, zone)} {text}", entry)

    sections: dict[str, tuple[list[StoredRecord], Callable[[StoredRecord], str]]]
    if name == "todos":
        sections = {tr("Todos"): (collection("todo").under(todos.OPEN), _todo)}
    elif name == "reminders":
        sections = {
            tr("Reminders"): (collection("reminder").between(high=rules.NEVER), reminder),
            tr("Rules (more in /rules)"): (collection("reminder").between(low=rules.NEVER), _rule),
        }
    else:
        sections = {
            tr("Profile"): (collection("profile").between(), _profile),
            tr("Memory"): (collection("memory").between(), lambda entry: entry.data["text"]),
            tr("Contacts"): (collection("contact").between(), contacts.line),
        }
    parts = []
    for heading, (entries, line) in sections.items():
        lines = [f"• {_with_writers(line(entry), entry.label)}" for entry in entries[:MAX_LINES]]
        if len(entries) > MAX_LINES:
            lines.append(tr_n("and {n} more", "and {n} more", len(entries) - MAX_LINES))
        if lines:
            parts.append("\n".join([heading, *lines]))
    label = join(entry.label for entries, _ in sections.values() for entry in entries)
    return "\n\n".join(parts) or tr(EMPTY[name]), label
