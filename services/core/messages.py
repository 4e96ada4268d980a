"""What services say to each other. `topology` says who may send which."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from .labels import PUBLIC, UNKNOWN, Label, Principals, join


class Data(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")


class File(Data):
    name: str
    content_type: str
    content: bytes


class Call(Data):
    """A tool call, with where each part of it came from."""

    tool: str
    args: dict[str, JsonValue]
    labels: dict[str, Label]  # by argument
    control: Label  # of the control flow that led here
    seen: Label  # of everything that the run has read; only the coarser policy modes use it
    followed: bool = False  # made by a plan that `follow` wrote

    def label(self, *names: str) -> Label:
        """The join of some arguments, or of all, and the control flow. An unlabelled one is unknown."""
        return join(self.labels.get(name, UNKNOWN) for name in names or self.args if name in self.args) | (
            self.control
        )


class Answer(Data):
    """What a tool gave. For a list, `label` covers membership and order, and `items` each item."""

    value: JsonValue = None
    label: Label = UNKNOWN
    items: list[Label] | None = None


NOTHING = Answer(label=PUBLIC)


class Message(Data):
    version: Literal[1] = 1


class Receipt(Message):
    """The message with this envelope's id is dealt with: stop sending it."""


Origin = Literal["file", "forwarded message", "quotation", "message replied to"]


class Attached(Data):
    origin: Origin
    file: File
    label: Label


class Request(Message):
    owner: int
    words: str
    attachments: list[Attached] = Field(default_factory=list)


class Command(Message):
    owner: int
    name: Literal["new", "stop", "why"]


class Reply(Message):
    owner: int
    text: str
    label: Label


class Step(Message):
    """A message about one step of a run's journal."""

    run: str
    step: str


class Question(Step):
    owner: int
    instruction: str
    data: str
    json_schema: dict[str, JsonValue]


class Parse(Step):
    files: list[File]


class Output(Step):
    """A worker's result. It has no label: a worker never asserts one."""

    value: JsonValue = None
    error: str | None = None


class Read(Step):
    tool: str
    args: dict[str, JsonValue]


class Perform(Step):
    tool: str
    args: dict[str, JsonValue]


class Result(Step):
    answer: Answer = NOTHING
    files: list[File] = Field(default_factory=list)  # one for each item, for a worker to parse
    error: str | None = None


class Opened(Result):
    """A vault file."""


class Act(Step):
    owner: int
    request: str  # the owner's own words
    reason: str = ""  # the planner's
    call: Call
    record: Principals = frozenset()  # the writers of the record that a commit changes


class Verdict(Step):
    outcome: Literal["allowed", "held", "approved", "denied", "expired", "refused"]
    reasons: list[str]


class Cancel(Message):
    run: str


class Alert(Message):
    text: str
