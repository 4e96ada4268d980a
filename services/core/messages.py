"""What services say to each other. `topology` says who may send which."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from ..kernel.calls import NOTHING as NOTHING
from ..kernel.calls import Answer as Answer
from ..kernel.calls import Call as Call
from ..kernel.calls import Data as Data
from ..kernel.calls import Details as Details
from ..kernel.calls import Stamp as Stamp
from .labels import Label, Principals


class File(Data):
    name: str
    content_type: str
    content: bytes
    text: str | None = None  # all that it says, for the gate; None if that is not known
    url: Annotated[str, Field(exclude_if=lambda url: not url)] = ""  # of a page, after any redirects


class Message(Data):
    version: Literal[1] = 1
    language: Annotated[str, Field(pattern=r"^[A-Za-z-]{0,20}$")] = ""  # of the owner whom it concerns


class Receipt(Message):
    """The messages that this envelope names are dealt with: stop sending them."""


# A voice note is the owner's own speech, so it becomes their words. Any other sound is a file.
Origin = Literal["file", "photo", "voice note", "forwarded message", "quotation", "message replied to"]


class Attached(Data):
    origin: Origin
    file: File
    label: Label


class Addressed(Message):
    """From or to an owner's chat."""

    owner: int
    topic: int | None = None


class Request(Addressed):
    words: str
    attachments: list[Attached] = Field(default_factory=list)
    list_id: str | None = None  # of the list that it replies to, or else the last one above it; "": none


class Command(Addressed):
    name: Literal["new", "stop", "why", "todos", "reminders", "rules", "memory", "forget"]
    words: str = ""  # what the owner typed after it


class Undo(Addressed):
    """The owner has tapped a receipt's button."""

    token: str


RuleAction = Literal["pause", "resume", "digest", "alerts", "remove"]


class RuleButtons(Data):
    rule: str
    actions: list[RuleAction]


class RuleTap(Addressed):
    """The owner has tapped one of those."""

    rule: str
    action: RuleAction


class Reply(Addressed):
    text: str  # may be empty if there are files
    label: Label
    files: list[File] = Field(default_factory=list)
    markup: bool = False  # a model chose the wording, so **bold** and `code` are meant as such
    list_id: str = ""  # if it is a list to pick from
    undo: str = ""  # if it is a receipt, the token for its Undo button
    buttons: RuleButtons | None = None
    silent: bool = False  # it makes no sound


class Progress(Addressed):
    """Comes every few seconds while a run is at work. Empty text: it has ended, or waits for the owner."""

    run: str
    seconds: int = 0
    text: str = ""


class Step(Message):
    """A message about one step of a run's journal."""

    run: str
    step: str


Secrecy = Literal["public", "private", "vault"]


class Work(Step):
    """For the workers."""

    owner: int
    untrusted: bool = False  # an outsider has a say in all of its output anyway, so another machine may do it
    secrecy: Secrecy = "vault"  # of its input, which chooses the model. An earlier release named none
    triggered: bool = False  # an outsider may have set its run off, so it has only a share of the cap


class Question(Work):
    instruction: str
    data: str
    json_schema: dict[str, JsonValue]
    files: list[File] = Field(default_factory=list)  # the attachments in `data`, in case they are pictures


class Parse(Work):
    files: list[File]


class Job(Work):
    """A call of any other tool that workers carry out."""

    tool: str
    args: dict[str, JsonValue]
    files: list[File] = Field(default_factory=list)


class Output(Step):
    """A worker's result. It has no label: a worker never asserts one."""

    value: JsonValue = None
    file: File | None = None  # one that it made
    error: str | None = None
    unreadable: bool = False  # the error is due to this input, so a plan may skip it
    later: bool = False  # the error is due to a cap, a pause or an outage, so the same job may work later
    models: list[str] = Field(default_factory=list)  # those that it was sent to
    usd: Annotated[float, Field(ge=0, le=1e6)] = 0  # what its model calls cost


class Read(Step):
    tool: str
    args: dict[str, JsonValue]
    owner: int = 0  # an account may be one owner's alone
    known: list[str] = Field(default_factory=list)  # mail addresses of people whom the owner knows
    # The mails that were moved or marked on an outsider's say, as their Undo holds them.
    filed: list[dict[str, JsonValue]] = Field(default_factory=list)
    marked: list[dict[str, JsonValue]] = Field(default_factory=list)
    dropped: list[str] = Field(default_factory=list)  # addresses that a mail in Sent no longer makes known
    aliases: dict[str, list[str]] = Field(default_factory=dict)  # a contact's addresses, by argument


class Author(Data):
    """The owner in whose name a mail is written. Name and signature are their own words, and public."""

    owner: int = 0
    name: str = ""
    signature: str = ""
    address: str = ""  # that it is sent from, for the card, if they have several
    run: str = ""
    asked: bool = False  # the owner has just asked for it: it is no routine's, and no followed text's
    steered: bool = True  # an outsider had a say in whom it goes to, or in its subject
    automatic: bool = False  # a rule or a repeating routine wrote it, so no program should answer it

    def signed(self, text: str) -> str:
        """Unless the plan has put the signature in already: at the end, or on lines of its own."""
        words = r"\s+".join(map(re.escape, self.signature.split()))
        if not words or re.search(rf"^[ \t]*{words}[ \t\r]*$|(?<!\S){words}\Z", text.rstrip(), re.MULTILINE):
            return text
        return f"{text.rstrip()}\n\n{self.signature}".lstrip("\n")


class Perform(Step):
    tool: str
    args: dict[str, JsonValue]
    files: list[File] = Field(default_factory=list)
    owner: int = 0
    author: Author = Author()


class Reversal(Data):
    """The call of an internal tool that takes an act back."""

    tool: str
    args: dict[str, JsonValue]


class Result(Step):
    answer: Answer = NOTHING
    files: list[File] = Field(default_factory=list)  # one for each item, for a worker to parse
    error: str | None = None
    outcome_unknown: bool = False  # with an error: all or a part of the act may have been done
    later: bool = False  # with an error: its cause may soon pass
    notes: list[str] = Field(default_factory=list)  # for the owner, in code's own words
    known: Principals = frozenset()  # those whom the connector found that the owner knows
    left_out: list[str] = Field(default_factory=list)  # the ids in the refs of the hits that `known` left out
    undo: Reversal | None = None
    changed: int = 0  # how many records an undoable act changed


class Opened(Result):
    """A vault file."""


class ByRule(Data):
    """The rule whose run has made an act."""

    id: str
    digest: str  # of the code that runs
    proven: bool = False  # a mail set it off that is proven to come from the address in its From
    quiet: bool = False  # it is in the owner's quiet hours, so a card makes no sound


class ByDelegate(Data):
    """What the gate must know of a delegate's act."""

    to: Principals  # whom the main planner has named, unless an outsider had a say in that
    found_link: bool  # its link is a search's hit, or stands whole in a public page that the run has read


class Act(Step):
    owner: int
    request: str  # the owner's own words
    reason: str = ""  # the planner's
    call: Call
    files: list[File] = Field(default_factory=list)
    passed_on: list[File] = Field(default_factory=list)  # for the card: those inside a mail that it forwards
    record: Principals = frozenset()  # the writers of the record that a commit changes
    asked_at: float = 0  # when the request was made
    upcoming: list["Act"] = Field(default_factory=list)  # like acts that the run will submit after this one
    known: Principals = frozenset()  # those of its audience and its writers whom the owner knows
    senders: list[str] = Field(default_factory=list)  # of the mails in it, those who are proven but unknown
    confirmed: bool = False  # the owner has just confirmed its destination on a card
    repeated: bool = False  # the run has called this tool with this destination before
    link_from: Principals = frozenset()  # whose messages have its link in them, word for word
    author: Author = Author()
    rule: ByRule | None = None
    delegate: ByDelegate | None = None


class Verdict(Step):
    outcome: Literal["allowed", "held", "approved", "denied", "expired", "refused", "replaced"]
    reasons: list[str]
    link: str = ""  # to the card, if the act is held
    edited: bool = False  # the owner approved it with a text of their own
    later: bool = False  # it was refused for a pause or an hourly limit, so the same act may pass later


class KnownSenders(Message):
    """All the mail addresses that an owner has let count as known."""

    owner: int
    addresses: list[str]


class ModelUse(Message):
    """For the audit log: all that one model was sent in a run, as its planner or else as a reader."""

    run: str
    owner: int
    provider: str
    model: str
    planned: bool
    label: Label


class Cancel(Message):
    run: str


class Alert(Message):
    text: str


MAX_FRAMES = 30
MAX_CHANGES = 20
MAX_SUMMARY_CHARS = 600


class Fault(Message):
    """An exception, without its text or any value. See `faults`."""

    kind: Annotated[str, Field(max_length=100)]
    frames: Annotated[list[tuple[str, int]], Field(max_length=MAX_FRAMES)]  # paths in the package, and lines


def _plain(path: str) -> str:
    if any(part.lower().rstrip(".") in ("", ".git") for part in path.split("/")):
        raise ValueError("must be relative to the repository, with no . or .. or .git in it")
    return path


FilePath = Annotated[str, Field(pattern=r"^[A-Za-z0-9_./-]{1,200}$"), AfterValidator(_plain)]
FileText = Annotated[str, Field(max_length=200_000)]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
JobId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Change(Data):
    """A plain file's whole text; None where there is no file. A link or a mode cannot be put this way."""

    before: FileText | None
    after: FileText | None


Changes = Annotated[dict[FilePath, Change], Field(max_length=MAX_CHANGES)]


class Patch(Data):
    base: Commit
    changes: Changes
    summary: Annotated[str, Field(max_length=MAX_SUMMARY_CHARS)]  # the model's


class Heal(Message):
    job: JobId
    owner: int
    problem: str


class Healed(Message):
    job: JobId
    patch: Patch | None = None
    error: Annotated[str, Field(max_length=2000)] = ""
