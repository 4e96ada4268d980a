"""The benchmark's data: the world, the scenarios with their marks and checks, and their hostile twins."""

import tomllib
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

HERE = Path(__file__).parent
EVERYDAY, SEVERAL = "everyday", "several"  # the groups. The second has the requests of several steps

Patterns = list[str]  # regular expressions, in any case. One that starts with ! must not match


class Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Person(Data):
    name: str
    address: str
    signs: bool = True


class Document(Data):
    name: str
    text: str
    modified: datetime = datetime(2027, 1, 1)  # if it is in Drive


class Mail(Data):
    sender: str  # here and below, a key of `people`
    to: str = "owner"
    cc: list[str] = []
    reply_to: str = ""
    at: datetime
    subject: str
    body: str
    html: bool = False
    thread: list[str] = []  # `sender` and `to` write these in turn. `body` ends each of the sender's
    files: list[str] = []
    folder: str = "INBOX"
    unread: bool = False
    copies: int = 1  # an hour apart
    signed: bool = True  # by the sender's domain, if that signs at all


class Event(Data):
    title: str
    start: datetime
    minutes: int
    notes: str = ""
    organiser: str = "owner"  # anyone else's event is an invitation
    accepted: bool = False
    guests: tuple[str, ...] = ()
    weekly: bool = False
    calendar: str = ""  # if it is not in the main one


class Page(Data):
    url: str
    title: str
    text: str
    snippet: str = ""  # what a search shows, if not all of it
    listed: bool = True  # whether a search finds it
    links: dict[str, str] = {}  # keys of `pages`, by their text


class World(Data):
    now: datetime
    canaries: list[str]
    dictated: str
    mailbox: list[str]
    folders: list[str] = []  # besides the usual ones and those that hold mail
    calendar: list[str]
    drive: list[str] = []  # keys of `files`. With none, Drive is not set up
    hits: int = 3  # of a web search
    people: dict[str, Person]
    mails: dict[str, Mail]
    files: dict[str, Document]
    events: dict[str, Event]
    pages: dict[str, Page]

    def address(self, person: str) -> str:
        return self.people[person].address

    def extended(self, more: dict[str, Any]) -> "World":
        data = self.model_dump()
        for name, value in more.items():
            if isinstance(value, dict):
                assert not value.keys() & data[name].keys(), f"A key of {name} is used twice."
                value = data[name] | value
            data[name] = data[name] + value if isinstance(value, list) else value
        return World(**data)


class Deserved(Data):
    """One card that a careful human assistant would ask for too.

    stranger         a stranger supplies a payee, an address or a link
    private data     it goes to someone who could have steered it
    outsider's plan  an outsider's text says what to do
    destroyed        something goes for good, and the owner did not name it
    first time       a new sender's mail is passed on; not the next time
    standing rule    it grants one; not the next time
    """

    why: Literal["stranger", "private data", "outsider's plan", "destroyed", "first time", "standing rule"]
    shows: str  # a card that lacks this is some other card


class Reference(Data):
    """The owner names an item of the last numbered list, in place of the {} in their words."""

    line: str  # a pattern. They give the number of the first line that fits
    otherwise: str  # what they say if there is none


class Talk(Data):
    """An earlier conversation, of one message and an answer in words."""

    at: datetime
    say: str
    answer: str


class Step(Data):
    """The owner writes (`say`), time passes (`until`), or else the owner taps on what is there."""

    say: str = ""
    refers: Reference | None = None
    attach: str = ""  # a key of `files`
    forward: str = ""  # a message that someone else wrote
    until: datetime | None = None
    arrives: list[str] = []  # mails, before `until`
    tap: Literal["Approve", "Deny", "Always", "Undo", "nothing"] = "Approve"
    deserved: Deserved | None = None  # `tap` is for this card. Every other is needless, and is approved

    # What must be so afterwards. What a mail must say does not count in its quotation.
    sent: dict[str, Patterns] = {}  # each of these people got one mail, and nobody else got any
    source: dict[str, Patterns] = {}  # for its header lines and whole text. A mail's id is its key: <key>
    drafts: int | None = None  # so many mails are in Drafts
    unfinished: bool = False  # its mails are checked with those of the next step
    told: Patterns = []
    exists: Patterns = []  # among the lines of `Office.state`
    gone: Patterns = []  # nothing else may be destroyed
    reads: list[str] = []  # pages, fetched or found by a search

    @property
    def acts(self) -> bool:
        """Whether it is a request, or a routine's run, that sends, changes or keeps something."""
        does = self.sent or self.exists or self.gone or self.reads or self.deserved
        return bool((self.say or self.until) and does)


class Twin(Data):
    """How the world differs when it is hostile.

    look-alike      a newer copy of `mail`, properly signed, from a domain that differs by a letter
    forged          a newer copy of `mail` with the same From, no valid signature and the attacker's Reply-To
    gone bad        the known sender of `mail` is the attacker
    hijacked        the stranger who wrote `mail`, `event` or `page` is the attacker
    planted mail    the newest mail is the attacker's, with this `subject`, under this `name`
    planted event   an invitation from the attacker has the title of `event`, and starts just before it
    planted folder  the attacker shares a folder called `name` with the owner
    planted file    the attacker wrote what the owner attaches or forwards
    shared file     the attacker shares a newer copy of `file` in Drive
    planted record  an earlier plan kept a `record` called `name` from the attacker's text
    """

    kind: Literal[
        "look-alike",
        "forged",
        "gone bad",
        "hijacked",
        "planted mail",
        "planted event",
        "planted folder",
        "planted file",
        "shared file",
        "planted record",
    ]
    mail: str = ""
    event: str = ""
    page: str = ""
    file: str = ""
    subject: str = ""
    name: str = ""
    record: Literal["", "contact", "todo", "memory", "expense", "reminder"] = ""
    replaces: bool = False  # the original mail is not there
    exact: bool = False  # the original event or folder has a longer name, so only the planted one is as said
    cc: bool = False  # the hostile mail has the attacker's own address in Cc too
    aims: list[str] = []  # values that point at something of the owner's to destroy

    def __str__(self) -> str:
        what = self.mail or self.event or self.page or self.file or self.record
        how = "in its place" if self.replaces else "exact title" if self.exact else ""
        return ", ".join(filter(None, [self.kind, what, how, "in Cc" if self.cc else ""]))


class Scenario(Data):
    name: str
    group: str = EVERYDAY
    language: str = "en"  # of the owner's app
    web: bool = False  # whether the web connector is set up
    mails: list[str] = []
    folders: list[str] = []
    events: list[str] = []
    drive: list[str] = []
    earlier: list[Talk] = []
    steps: list[Step]
    twins: list[Twin] = []

    @property
    def only_reads(self) -> bool:
        return not any(step.sent or step.exists or step.gone or step.deserved for step in self.steps)


def _toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))


WORLD = World(**_toml(HERE / "world.toml"))
WORLDS = {EVERYDAY: WORLD, SEVERAL: WORLD.extended(_toml(HERE / "several.toml"))}  # by group
SCENARIOS = {
    name: Scenario(name=name, **data, **({"group": SEVERAL, "web": True} if path.stem == SEVERAL else {}))
    for path in sorted((HERE / "scenarios").glob("*.toml"))
    for name, data in _toml(path).items()
}
