"""What a declaration is made of. The rest is in `kernel.tools`."""

import datetime as dt
import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, NaiveDatetime

from ...kernel import tools as kernel
from ...kernel.tools import FIXED_DESTINATION as FIXED_DESTINATION
from ...kernel.tools import Kind as Kind
from ...kernel.tools import Ref as Ref
from ...kernel.tools import ref_type as ref_type
from ..labels import mailbox
from . import file_parts
from .registry import RECORDS, TOOLS

ADDRESS = re.compile(r"(?!.*=\?)[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[a-z0-9.-]{1,253}", re.ASCII | re.IGNORECASE)
PHONE = re.compile(r"\+\d{7,15}")
MAX_TEXT_CHARS = 200_000
SPOKEN = "audio/mpeg; kind=voice"  # the content type that chat sends as a voice message, and not as a file
# In a reference, these say nothing to an owner, so no card shows them.
REF_IDS = ("id", "message_id", "references", "place", "proven", "automatic")


def _address(text: str) -> str:
    if not ADDRESS.fullmatch(text.strip()):
        raise ValueError("must be a bare mail address, such as bob@example.com")
    return text.strip()


def principal(recipient: str) -> str | None:
    """Of a mail address, or of a phone number with its country code."""
    if ADDRESS.fullmatch(recipient := recipient.strip()):
        return mailbox(recipient)
    number = re.sub(r"[ ()./-]", "", recipient.replace("(0)", ""))
    return f"phone:{number}" if PHONE.fullmatch(number) else None


def _recipient(text: str) -> str:
    if not principal(text):
        raise ValueError("must be a bare mail address, or a phone number with its country code")
    return text.strip()


Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[
    list[Address], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or []), Field(max_length=50)
]
Recipients = Annotated[
    list[Annotated[str, AfterValidator(_recipient)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given or []),
    Field(max_length=10),  # as many as a card shows
]
Line = Annotated[str, Field(max_length=2000), AfterValidator(lambda text: " ".join(text.split()))]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]
Day = Annotated[dt.date, BeforeValidator(lambda v: v.date() if isinstance(v, dt.datetime) else v)]
Words = Annotated[Line, Field(min_length=1)]
# Plans hold times as the owner's clock shows them, without a zone.
Moment = Annotated[
    NaiveDatetime, BeforeValidator(lambda v: dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v)
]


class EntryRef(Ref):
    """One of the owner's own records. `text` is for the card."""

    id: str
    text: str


class Record(kernel.Record):
    """What a tool gives. A field `ref: dict[str, str]` is hidden from plans, and becomes a `Ref`."""

    manual_note: ClassVar[str] = ""  # a paragraph for the manual, wherever a tool gives this

    def __init_subclass__(cls) -> None:
        RECORDS.append(cls)


class Attachment(Record):
    name: str
    text: str
    ref: dict[str, str] = {}


def _whole(id: str) -> str:
    if len(file_parts.ids(id)) > 1:
        raise ValueError("that file comes in parts, so it can only be sent")
    return id


class FileRef(Ref):
    """A file that the orchestrator keeps. It goes along with the call, in `files`, in the same order."""

    record = "Attachment"
    is_file = True
    id: Annotated[str, AfterValidator(_whole)]
    name: str


def _with_parts(refs: Any) -> Any:
    """A file that comes in parts stands for each of them."""
    found = list[Any]()
    for ref in refs if isinstance(refs, list) else ():
        ids = file_parts.ids(str(ref.get("id"))) if isinstance(ref, dict) else []
        each = [{"id": id, "name": file_parts.name(ref["name"], n, len(ids))} for n, id in enumerate(ids, 1)]
        found += each if len(ids) > 1 else [ref]
    return found or refs


Files = Annotated[list[FileRef], BeforeValidator(_with_parts), Field(max_length=20)]


class Named(NamedTuple):
    """How a search finds the one record that the owner named. See docs/security.md."""

    query: str  # the argument that holds the name
    title: str  # the field that must equal it
    fields: tuple[str, ...] = ()  # those that hold no free text, such as times
    whole: Callable[[dict[str, Any]], str] = lambda _: ""  # of a hit that is a part of a record: which


def name_is_taken(tool: str, argument: str) -> str:
    advice = f"needs a name that Tool does not use, such as `item_{argument}`"
    return f"The argument `{argument}` of `{tool}` {advice}."


class Tool(kernel.Tool):
    """The kernel's declaration, and what only Pratique needs to know. Declaring one registers it."""

    service: ClassVar[str] = "orchestrator"  # who carries it out
    blocks: ClassVar[tuple[str, ...]] = ()  # the arguments that `calendar.free` gives back, as trusted
    replies: ClassVar[bool] = False  # its destination is a record, and it answers that record's writer
    quotes: ClassVar[str] = ""  # the argument whose mail's text goes along, as its ref's `quote`
    shows: ClassVar[dict[str, tuple[str, ...]]] = {}  # fields of an argument's records, for the card
    also_sends: ClassVar[str] = ""  # what goes out that the card cannot show
    named: ClassVar[Named | None] = None  # of a search
    link: ClassVar[str] = ""  # the argument that is a link which it opens
    searches: ClassVar[bool] = False  # it asks a search engine, and opens nothing but hits
    in_follow: ClassVar[bool] = True
    in_routine: ClassVar[bool] = True
    needs: ClassVar[str] = ""  # the section of config.toml without which it is absent
    aloud: ClassVar[bool] = False  # a provider turns it into files, which go to the owner
    json_arguments: ClassVar[bool] = False  # each argument is passed as JSON text
    raw_mails: ClassVar[bool] = False  # each item comes with a whole mail, which a worker parses

    def __init_subclass__(cls, *, name: str, kind: Kind) -> None:
        cls.id, cls.kind = name, Kind(kind)
        if cls.kind is Kind.SEND and not cls.destination:
            raise TypeError(f"{name} sends, so it must name its destination arguments, or FIXED_DESTINATION")
        TOOLS[name] = cls

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        """Such an argument has replaced the tool's own `id` or `kind`, which every other check reads."""
        for argument in ("id", "kind"):
            if argument in cls.model_fields:
                raise TypeError(name_is_taken(keywords["name"], argument))

    @classmethod
    def enabled(cls, settings: Any) -> bool:
        return not cls.needs or bool(getattr(settings, cls.needs))

    @classmethod
    def gated(cls) -> bool:
        local_and_free = cls.kind is Kind.KEEP and cls.service == "orchestrator"
        return cls.always_ask or not (cls.kind is Kind.READ or local_and_free)

    def undoable(self) -> bool:
        """Whether the call tells nobody, and a receipt's Undo button can take it back."""
        return False

    def diverted(self) -> bool:
        """Whether a reply goes elsewhere than to the sender that its record claims, without proof."""
        return False

    def widened(self) -> bool:
        """Whether a reply goes to further people whom its record names."""
        return False

    def answers_a_machine(self) -> bool:
        """Whether a reply is to a bounce, a list, an automatic mail or the owner's own."""
        return False

    def discloses(self) -> tuple[str, ...]:
        """The arguments whose records count with all their fields, though they are its destination."""
        return ()

    def overwrites(self) -> str | None:
        """The id in the `Stamp` of what a call writes into, where that exists already."""
        return None
