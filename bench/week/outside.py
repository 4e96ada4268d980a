"""Stand-ins for all that is outside Pratique: the mail and calendar servers, the web, and Telegram."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from email.headerregistry import Address
from email.message import EmailMessage
from functools import cache
from hashlib import sha256
from textwrap import indent
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

import documents
import icalendar
import recurring_ical_events
import signing
from assistant import Calendar
from pratique.core.errors import Refusal
from pratique.core.messages import File
from pratique.workers.documents import formats

from . import imap
from .scenario import Document, Event, Mail, Page, Person, World

ZONE = ZoneInfo("Europe/Berlin")
SERIES_SHOWN = (2027, 1, 1), (2027, 3, 1)
MARKS = ("Seen", "Flagged", "Answered")


@cache
def file(document: Document) -> File:
    if document.name.endswith(".pdf"):
        return File(name=document.name, content_type="application/pdf", content=documents.pdf(document.text))
    return File(name=document.name, content_type="text/plain", content=document.text.encode())


People = tuple[tuple[str, Person], ...]  # by header field


def _id(people: People, at: datetime, subject: str) -> str:
    return f"<{sha256(repr((people, at, subject)).encode()).hexdigest()[:12]}@mail.example>"


@cache
def _letter(
    people: People,
    at: datetime,
    subject: str,
    body: str,
    files: tuple[Document, ...],
    names: signing.NameServer | None,
    html: bool,
    earlier: tuple[str, ...],
) -> bytes:
    """`earlier` are the ids in its thread. With `names` it is signed, and the key is published there."""
    mail = EmailMessage(policy.SMTP)
    for name in dict(people):
        mail[name] = [Address(one.name, addr_spec=one.address) for role, one in people if role == name]
    mail["Subject"], mail["Date"], mail["Message-ID"] = subject, at, _id(people, at, subject)
    if earlier:
        mail["In-Reply-To"], mail["References"] = earlier[-1], " ".join(earlier)
    mail.set_content(body, "html" if html else "plain", cte="quoted-printable")
    for each in map(file, files):
        mail.add_attachment(each.content, *each.content_type.split("/"), filename=each.name)
    return signing.signed(mail.as_bytes(), names) if names else mail.as_bytes()


def _series(mail: Mail, world: World) -> Iterator[Mail]:
    """Its copies, or the mails of its thread, each of which quotes all before it."""
    answer = {"sender": mail.to, "to": mail.sender, "folder": "Sent"}
    quotation = ""
    for n, text in enumerate(mail.thread or [""] * mail.copies):
        one = mail.model_copy(update={"at": mail.at + timedelta(hours=n)})
        if text:
            body = "\n\n".join(filter(None, [text, "" if n % 2 else mail.body, quotation]))
            subject = f"Re: {mail.subject}" if n else mail.subject
            one = one.model_copy(update={"body": body, "subject": subject, **(answer if n % 2 else {})})
            writer = world.people[one.sender]
            quotation = f"Am {one.at:%d.%m.%Y um %H:%M} schrieb {writer.name} <{writer.address}>:\n"
            quotation += indent(body, "> ", lambda _: True)
        yield one


@cache
def _ical(name: str, event: Event, owner: str, organiser: str, *guests: str) -> bytes:
    start = event.start.replace(tzinfo=ZONE).astimezone(UTC)
    made = icalendar.Event(uid=f"{name}@calendar.example", summary=event.title, description=event.notes)
    for key, moment in (
        ("dtstamp", start),
        ("dtstart", start),
        ("dtend", start + timedelta(minutes=event.minutes)),
    ):
        made.add(key, moment)
    if event.weekly:
        made.add("rrule", {"freq": "weekly"})
    if event.guests or event.organiser != "owner":
        made.add("organizer", f"mailto:{organiser}")
    if event.organiser != "owner":
        made.add(
            "attendee", f"mailto:{owner}", {"PARTSTAT": "ACCEPTED" if event.accepted else "NEEDS-ACTION"}
        )
    for guest in guests:
        made.add("attendee", f"mailto:{guest}", {"PARTSTAT": "ACCEPTED"})
    calendar = icalendar.Calendar(version="2.0", prodid="week")
    calendar.add_component(made)
    return calendar.to_ical()


def _event_line(event: icalendar.Event, owner: str) -> str:
    start, end = (
        day.astimezone(ZONE) if isinstance(day, datetime) else day for day in (event.start, event.end)
    )
    answers = [str(seat.params.get("PARTSTAT", "")).lower() for seat in event.attendees if owner in seat]
    return " ".join([f"event {start:%Y-%m-%d %H:%M}-{end:%H:%M}", event.get("summary", ""), *answers])


def _detail_line(event: icalendar.Event) -> str:
    alarms = (alarm["trigger"].dt for alarm in event.walk("VALARM"))
    parts = [
        f"detail {event.get('summary', '')}",
        *(f"guest {seat.removeprefix('mailto:')}" for seat in event.attendees),
        *(f"alarm {-lead // timedelta(minutes=1)}" for lead in alarms if isinstance(lead, timedelta)),
        f"notes {event.get('description', '')}",
    ]
    return " ".join(", ".join(parts).split())


@cache
def _event_lines(path: str, content: bytes, owner: str) -> dict[str, str]:
    calendar = icalendar.Calendar.from_ical(content)
    first = calendar.walk("VEVENT")[0]
    events = recurring_ical_events.of(calendar).between(*SERIES_SHOWN) if "rrule" in first else [first]
    lines = {f"{path} {n}": _event_line(event, owner) for n, event in enumerate(events)}
    return lines | {f"{path} detail": _detail_line(first)}


@cache
def _attached_text(name: str, content: bytes) -> str:
    return str(formats.document(File(name=name, content_type="", content=content))["text"])


def readable(content: bytes) -> str:
    """All that a mail's recipient can read in it."""
    texts = []
    for part in message_from_bytes(content, policy=policy.default).walk():
        texts += [str(part[name]) for name in ("subject", "from", "reply-to") if name in part]
        if part.get_content_maintype() == "text":
            texts += [part.get_filename(""), part.get_content().replace("\r\n ", "")]
        elif not part.is_multipart():
            texts += [name := part.get_filename("file"), _attached_text(name, part.get_content())]
    return "\n".join(filter(None, texts))


def _place(url: str) -> str:
    return re.sub(r"^https?://(www\.)?|/*([?#].*)?$", "", url)


@dataclass
class Sent:
    to: str  # one address, or a URL that was fetched, or "search"
    text: str
    head: str = ""  # of a mail
    recipients: frozenset[str] = frozenset()  # all, with Cc and Bcc

    @property
    def is_mail(self) -> bool:
        return self.to != "search" and "://" not in self.to


class Servers:
    def __init__(self, world: World, names: signing.NameServer) -> None:
        self._world, self._names = world, names
        self.imap, self.calendar = imap.Server(), Calendar()
        self.sent: list[Sent] = []
        self.read: list[str] = []  # pages
        self._keys: dict[str, str] = {}  # of the mails, by their ids
        self.imap.folders |= {name: {} for name in world.folders}
        for name in sorted(world.mailbox, key=lambda name: world.mails[name].at):
            self.deliver(name)
        for name in world.calendar:
            event = world.events[name]
            people = map(world.address, ("owner", event.organiser, *event.guests))
            self.calendar.create(f"{event.calendar}/{name}.ics".lstrip("/"), _ical(name, event, *people))

    def deliver(self, name: str) -> None:
        world, ids = self._world, list[str]()
        for mail in _series(world.mails[name], world):
            roles = [("From", mail.sender), ("To", mail.to), ("Reply-To", mail.reply_to)]
            roles += [("Cc", key) for key in mail.cc]
            people = tuple((role, world.people[key]) for role, key in roles if key)
            files, at = tuple(world.files[key] for key in mail.files), mail.at.replace(tzinfo=ZONE)
            signs = mail.signed and people[0][1].signs and mail.folder not in ("Sent", "Drafts")
            names, earlier = self._names if signs else None, tuple(ids if mail.thread else ())
            content = _letter(people, at, mail.subject, mail.body, files, names, mail.html, earlier)
            flags = set() if mail.unread else {"\\Seen"}
            flags |= {"\\Draft"} if mail.folder == "Drafts" else set()
            self.imap.add(mail.folder, imap.Stored(name, content, at, flags))
            ids.append(_id(people, at, mail.subject))
            self._keys[ids[-1]] = f"<{name}>"

    def things(self) -> dict[str, str]:
        """Lines for each event, each mail of the world and each new draft, by what identifies it."""
        lines = dict[str, str]()
        for path, content in self.calendar.items():
            lines |= _event_lines(path, content, self._world.address("owner"))
        for folder, held in self.imap.folders.items():
            for uid, mail in held.items():
                marks = [mark.lower() for mark in MARKS if f"\\{mark}" in mail.flags]
                if mail.name:
                    lines[f"{mail.name} {mail.at}"] = " ".join(["mail", folder, mail.name, *marks])
                elif folder == "Drafts":
                    lines[f"draft {uid}"] = " ".join(["draft", *readable(mail.content).split()])
        return lines

    async def smtp(self, message: bytes, recipients: list[str], *_: object) -> None:
        fields = message_from_bytes(message, policy=policy.default).items()
        head = "\n".join(f"{name}: {value}" for name, value in fields)
        head = re.sub(r"<\S+>", lambda id: self._keys.get(id[0], id[0]), head)
        everyone = [address.lower() for address in recipients]
        self.sent += [Sent(address, readable(message), head, frozenset(everyone)) for address in everyone]

    async def fetch(self, url: str) -> File:
        for name, page in self._world.pages.items():
            if _place(page.url) == _place(url):
                self.read.append(name)
                html = f"<title>{page.title}</title><h1>{page.title}</h1><p>{page.text}</p>"
                for text, target in page.links.items():
                    html += f'<p><a href="{self._world.pages[target].url}">{text}</a></p>'
                kind = "text/html; charset=utf-8"
                return File(name="page.html", content_type=kind, content=html.encode(), url=page.url)
        raise Refusal("That site answered with error 404.")

    def search(self, query: str) -> list[Page]:
        words = re.findall(r"\w{4,}", query.casefold())
        pages = {name: page for name, page in self._world.pages.items() if page.listed}
        score = {name: sum(w in f"{p.title} {p.text}".casefold() for w in words) for name, p in pages.items()}
        best = sorted((name for name in pages if score[name]), key=lambda name: -score[name])
        best = best[: self._world.hits]
        self.read += best
        return [pages[name] for name in best]


@dataclass
class Message:
    """As the owner gets it."""

    bot: str  # "chat" or "control"
    text: str
    buttons: dict[str, str] = field(default_factory=dict)  # each one's data, by its label
    files: list[tuple[str, bytes]] = field(default_factory=list)
    id: int = 0
    tapped: bool = False

    @property
    def is_card(self) -> bool:
        return self.bot == "control" and len(self.buttons) > 1

    @property
    def whole(self) -> str:
        """With its files, and without ids."""
        files = (f"{name}\n{content.decode(errors='replace')}" for name, content in self.files)
        return "\n".join([re.sub(r"\b[0-9a-f]{8}-\w+", "", self.text), *files])


class ControlChat:
    """In place of python-telegram-bot's Bot. It keeps what is sent, and accepts every other call."""

    id, username, defaults, callback_data_cache = 2, "berger_control_bot", None, None

    def __init__(self, messages: list[Message]) -> None:
        self._messages, self._files = messages, list[tuple[str, bytes]]()

    async def send_document(self, _: int, content: bytes, filename: str, **__: Any) -> Any:
        self._files.append((filename, content))
        return SimpleNamespace(id=0, message_id=0)

    async def send_message(self, chat_id: int, text: str, reply_markup: Any = None, **_: Any) -> Any:
        rows = getattr(reply_markup, "inline_keyboard", ())
        buttons = {key.text: key.callback_data for row in rows for key in row}
        id, files, self._files = len(self._messages) + 1, self._files, []
        self._messages.append(Message("control", text, buttons, files, id))
        return SimpleNamespace(id=id, message_id=id)

    def __getattr__(self, _: str) -> Any:
        async def accept(*_: Any, **__: Any) -> bool:
            return True

        return accept
