"""What services say to each other about rules. docs/rules.md describes them.

The gate notes a rule's trigger when it lets the rule through. The orchestrator says which rules are on, the
backchannel has the connectors watch for those, and the connectors tell the orchestrator what has happened.
"""

from typing import Annotated, Literal
from zlib import crc32

from pydantic import Field, JsonValue

from .messages import Data, File, Message


class MailTrigger(Data):
    kind: Literal["mail"] = "mail"
    sender: str = ""  # a whole address must equal the mail's. Other text is sought in its name and address
    subject: str = ""


class PageTrigger(Data):
    kind: Literal["page"] = "page"
    url: str
    every_minutes: int


class WebhookTrigger(Data):
    kind: Literal["webhook"] = "webhook"
    secret: str = ""  # the backchannel makes it, and the orchestrator never sees it


Trigger = Annotated[MailTrigger | PageTrigger | WebhookTrigger, Field(discriminator="kind")]


class Rules(Message):
    """All of an owner's rules."""

    owner: int
    on: dict[str, float]  # by id, since when: it was made, resumed or put back then
    off: list[str]  # paused, or started by the clock


class Watch(Data):
    rule: str
    since: float  # what happened before does not count
    trigger: Trigger


class Watches(Message):
    """All that the connectors are to watch for an owner."""

    owner: int
    watches: list[Watch]


class MailArrived(Message):
    """Sent once for each new mail that fits some of an owner's rules."""

    owner: int
    rules: list[str]
    mail: dict[str, JsonValue]  # the arguments of `mail.arrived`
    auto_reply: bool = False  # such as a note of absence


class PageFetched(Message):
    """The first time, and then whenever its bytes have changed."""

    owner: int
    rule: str
    since: float  # the watch's
    page: File


READ_PAGE = "read_watched_page"  # the job for the workers that gives a PageRead
MAX_ENTRIES, MAX_ENTRY_CHARS, MAX_PAGE_CHARS = 5000, 20_000, 500_000
MAX_TITLE_CHARS, MAX_URL_CHARS = 500, 2000


class FeedEntry(Data):
    title: Annotated[str, Field(max_length=MAX_TITLE_CHARS)]
    url: Annotated[str, Field(max_length=MAX_URL_CHARS, pattern=r"^(?i:https?://.+)?$")]
    text: Annotated[str, Field(max_length=MAX_ENTRY_CHARS)]
    # It is not new if one of these was seen before.
    keys: Annotated[list[Annotated[str, Field(max_length=16)]], Field(min_length=1, max_length=3)]


class PageRead(Data):
    """A feed's entries, oldest first, or else a page's title and visible text."""

    entries: Annotated[list[FeedEntry], Field(max_length=MAX_ENTRIES)] | None = None
    title: Annotated[str, Field(max_length=MAX_TITLE_CHARS)] = ""
    text: Annotated[str, Field(max_length=MAX_PAGE_CHARS)] = ""


def lane(rule: str) -> int:
    """The key under which messages about one rule keep their order."""
    return crc32(rule.encode())


class WebhookCalled(Message):
    owner: int
    rule: str
    body: str


class WatchNews(Message):
    """For the owner, in code's own words: a watch has stopped working, works again, or had to skip things."""

    owner: int
    rules: list[str]
    text: str
