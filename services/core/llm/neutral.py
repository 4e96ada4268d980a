"""What a caller may send to the watchdog, and what it gets back. It is the same for every provider.

An allow-list: providers and pydantic-ai have many more fields, which fetch URLs, run hosted tools or cost
extra. None of those can be written here. Nor can a caller name a model: its socket decides that.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

ROUTE = "/call"
SENT_TO = "x-sent-to"  # a header of every reply: the models that the call was sent to, as a JSON list
COST = "x-usd"  # and another: what the call cost, with all its tries
TRIGGERED = "x-triggered"  # a header of a call that comes out of the rules' share
Marks = dict[Literal["thought_signature", "format", "index", "type"], str | int | None]  # to be sent back


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Text(Strict):
    kind: Literal["text"] = "text"
    text: str


class Jpeg(Strict):
    kind: Literal["jpeg"] = "jpeg"
    base64: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]*={0,2}$")]


class ToolResult(Strict):
    kind: Literal["tool_result"] = "tool_result"
    tool: str
    call_id: str
    text: str
    failed: bool = False


class Thinking(Strict):
    kind: Literal["thinking"] = "thinking"
    text: str
    id: str | None = None
    signature: str | None = None
    marks: Marks = Field(default_factory=dict)


class ToolCall(Strict):
    kind: Literal["tool_call"] = "tool_call"
    tool: str
    call_id: str
    arguments: str  # JSON, if the model got it right
    marks: Marks = Field(default_factory=dict)


class UserTurn(Strict):
    role: Literal["user"] = "user"
    parts: list[Annotated[Text | Jpeg | ToolResult, Field(discriminator="kind")]]


class ModelTurn(Strict):
    role: Literal["model"] = "model"
    parts: list[Annotated[Text | Thinking | ToolCall, Field(discriminator="kind")]]
    by: str = ""  # the model, as the config names it. No other can use its thinking

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))


class Tool(Strict):
    """One that the caller runs, or whose arguments are the answer."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    about: str = ""
    parameters: dict[str, JsonValue]


class Call(Strict):
    instructions: str = ""
    turns: Annotated[list[Annotated[UserTurn | ModelTurn, Field(discriminator="role")]], Field(min_length=1)]
    tools: list[Tool] = Field(default_factory=list)
    or_words: bool = True  # otherwise it must call a tool
    max_tokens: Annotated[int, Field(ge=1, le=32_000)]  # of the answer. The watchdog adds room for thinking

    @property
    def pictures(self) -> list[Jpeg]:
        return [part for turn in self.turns for part in turn.parts if isinstance(part, Jpeg)]


class Failure(Strict):
    message: str  # for the owner
    unreadable: bool = False  # the cause is in what the model was given
    later: bool = False  # the cause will pass, as a pause or an outage does
