"""The mailbox."""

import datetime as dt
import re
from typing import Annotated, Any

from pydantic import Field

from ..labels import Principals, mailbox
from .base import Address, Addresses, Attachment, Day, Kind, Line, Record, Ref, Text, Tool

MESSAGE_ID = re.compile(r"^(<[!-;=?-~]{1,250}>)?\Z")


class MailRef(Ref):
    record = "Mail"
    reply_to: Address
    message_id: Annotated[str, Field(pattern=MESSAGE_ID)]
    subject: Line


class Mail(Record):
    sender: str
    to: list[str]
    cc: list[str]
    date: dt.datetime
    unread: bool
    subject: str
    body: str
    attachments: list[Attachment]
    ref: dict[str, str]


class MailSearch(Tool, name="mail.search", kind=Kind.READ):
    """Find mail, newest first, and leave it unread. `text`, `subject` and `sender` match a part of the
    field. Give a full address as `sender` when you have one."""

    service = "connectors"
    needs = "mail"
    returns = list[Mail]
    text: Line | None = None
    sender: Line | None = None
    subject: Line | None = None
    unread: bool | None = None
    since: Day | None = None
    before: Day | None = None
    folder: Line = "INBOX"
    limit: Annotated[int, Field(ge=1, le=100)] = 20


class MailSend(Tool, name="mail.send", kind=Kind.SEND):
    """Send a plain-text mail."""

    service = "connectors"
    needs = "mail"
    destination = ("to", "cc")
    to: Annotated[Addresses, Field(min_length=1)]
    subject: Line
    body: Text
    cc: Addresses = []

    def audience(self) -> Principals:
        return frozenset(map(mailbox, self.to + self.cc))


class MailReply(Tool, name="mail.reply", kind=Kind.SEND):
    """Answer the sender of a mail."""

    service = "connectors"
    needs = "mail"
    destination = ("m",)
    replies = True
    m: MailRef
    body: Text

    def audience(self) -> Principals:
        return frozenset({mailbox(self.m.reply_to)})

    def content(self) -> dict[str, Any]:
        return {"m": self.m.subject, "body": self.body}


class MailDraft(Tool, name="mail.draft", kind=Kind.KEEP):
    """Save a mail in the owner's Drafts folder, unsent."""

    service = "connectors"
    needs = "mail"
    to: Addresses
    subject: Line
    body: Text
