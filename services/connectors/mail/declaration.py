"""The mailbox."""

import datetime as dt
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...core.labels import Principals, mailbox
from ...core.language import tr_later
from ...core.plugins.connector import Connector
from ...core.tools.base import (
    Addresses,
    Attachment,
    Day,
    Files,
    Kind,
    Line,
    Record,
    Text,
    Tool,
    Words,
)
from ...moved import keep_old_names
from .config import Mailbox as Mailbox
from .refs import DraftRef, MailRef, Marked, Moved, StoredMail, StoredMails


class Link(Record):
    text: str
    url: str


class Mail(Record):
    sender: str
    sender_name: str = ""
    to: list[str]
    cc: list[str]
    date: dt.datetime
    unread: bool
    draft: bool = False
    subject: str
    body: str
    new_text: str = ""
    links: list[Link] = []
    attachments: list[Attachment]
    ref: dict[str, str]


class MailSearch(Tool, name="mail.search", kind=Kind.READ):
    """Newest first; leaves it unread. Text matches in part, in any case; `sender` and `to` are an address or
    a name. `limit` is at most 100. `known` keeps only mail that is proven to be from people the owner knows.
    To answer or pass on one mail, write `mail.search(..., known=True, limit=1) or mail.search(..., limit=1)`.
    Unless it is about new mail, search `everywhere`: all folders but Trash and Junk, so Sent too."""

    returns: ClassVar[Any] = list[Mail]
    raw_mails = True
    text: Line | None = None
    sender: Line | None = None
    subject: Line | None = None
    unread: bool | None = None
    since: Day | None = None
    before: Day | None = None
    folder: Line = "INBOX"
    limit: Annotated[int, Field(ge=1, le=100)] = 20
    known: bool = False
    to: Line | None = None
    everywhere: bool = False
    flagged: bool | None = None
    account: Line = ""


class MailCount(MailSearch, name="mail.count", kind=Kind.READ):
    """All of them, whatever `limit`."""

    returns = int
    raw_mails = False


class MailThread(Tool, name="mail.thread", kind=Kind.READ):
    """Oldest first, with the owner's own. A mail's `new_text` has no quoted history."""

    returns = list[Mail]
    raw_mails = True
    m: StoredMail


class MailArrived(Tool, name="mail.arrived", kind=Kind.READ):
    """The mail that has set a rule off, wherever it lies by now. Nothing if it is gone."""

    internal = raw_mails = True
    returns = list[Mail]
    key: str  # the same for this mail in any folder, and across a change of UIDVALIDITY
    place: str  # where it was, as in a ref's `id`
    message_id: str = ""


class MailRecent(Tool, name="mail.recent", kind=Kind.READ):
    """The arguments of `mail.arrived` for the last mails that a rule with this filter would have run on."""

    internal = True
    returns = list[dict[str, str]]
    sender: Line = ""
    subject: Line = ""
    limit: Annotated[int, Field(ge=1, le=100)] = 20


class MailFolders(Tool, name="mail.folders", kind=Kind.READ):
    returns = list[str]


class MailSend(Tool, name="mail.send", kind=Kind.SEND):
    """Plain text. Code adds the profile's signature, to replies too: then write no closing."""

    destination = ("to", "cc", "bcc")
    to: Annotated[Addresses, Field(min_length=1)]
    subject: Line
    body: Text
    cc: Addresses = []
    attachments: Files = []
    bcc: Addresses = []
    account: Line = ""

    def sent_from(self, mail: Mailbox, owner: int) -> str:
        """The account's name."""
        return mail.chosen(owner, self.account)

    def audience(self) -> Principals:
        return frozenset(map(mailbox, self.to + self.cc + self.bcc))

    def content(self) -> dict[str, Any]:
        return {"subject": self.subject, "body": self.body}


class MailReply(Tool, name="mail.reply", kind=Kind.SEND):
    """Answer the sender, or `all`. It quotes `m`."""

    destination = ("m", "all")
    replies = True
    quotes = "m"
    m: MailRef
    body: Text
    attachments: Files = []
    all: bool = False

    @model_validator(mode="after")
    def _reaches_them_all(self) -> Self:
        self.audience()
        return self

    def audience(self) -> Principals:
        return frozenset(map(mailbox, [*self.m.addressees(), *(self.m.others() if self.all else ())]))

    def sent_from(self, mail: Mailbox, owner: int) -> str:
        return mail.allowed(owner, self.m.account)

    def widened(self) -> bool:
        return len(self.audience()) > 1

    def addressee(self) -> str | None:
        return mailbox(self.m.on_behalf_of) if self.m.on_behalf_of and not self.widened() else None

    def diverted(self) -> bool:
        return bool(self.m.claims_to_be)

    def answers_a_machine(self) -> bool:
        return bool(self.m.automatic)

    def mail_writers(self) -> Principals:
        """Who wrote the mail in it, if its label agrees."""
        return frozenset({mailbox(self.m.on_behalf_of or self.m.reply_to)})

    def content(self) -> dict[str, Any]:
        """Not the quotation: the connector takes all bait out of one that goes to anyone but its writer."""
        return {"m": self.m.subject, "body": self.body}


class MailForward(Tool, name="mail.forward", kind=Kind.SEND):
    """Pass on a whole mail, with its files."""

    destination = ("to",)
    shows = {"m": ("date", "to", "cc", "attachments", "body")}
    also_sends = tr_later(
        "that mail's headers and layout, any pictures in its text, and any second version of its text"
    )
    m: StoredMail
    to: Annotated[Addresses, Field(min_length=1)]
    note: Text = ""

    def sent_from(self, mail: Mailbox, owner: int) -> str:
        return mail.allowed(owner, self.m.place.account)

    def audience(self) -> Principals:
        return frozenset(map(mailbox, self.to))

    def mail_writers(self) -> Principals:
        return frozenset(self.m.place.writers)

    def content(self) -> dict[str, Any]:
        """The original goes unchanged and under its sender's name, so it is not bait."""
        return {"note": self.note}


class MailDraft(Tool, name="mail.draft", kind=Kind.KEEP):
    """Save to Drafts, unsent. A reply needs no `to` or `subject`. A later draft, `mail.send` or `mail.reply`
    with the same recipient and subject replaces it."""

    quotes = "reply_to"
    to: Addresses = []
    subject: Line = ""
    body: Text = ""
    attachments: Files = []
    reply_to: Annotated[list[MailRef], Field(max_length=1)] = []
    cc: Addresses = []
    account: Line = ""

    def sent_from(self, mail: Mailbox, owner: int) -> str:
        if self.reply_to and not self.account:
            return mail.allowed(owner, self.reply_to[0].account)
        return mail.chosen(owner, self.account)


class MailSendDraft(Tool, name="mail.send_draft", kind=Kind.SEND):
    """One that the owner wrote, found in Drafts."""

    destination = ("m",)
    always_ask = True  # the mail is its own content, and no rule judges that
    shows = {"m": ("to", "cc", "attachments", "body")}
    m: DraftRef

    @model_validator(mode="after")
    def _is_addressed(self) -> Self:
        if not self.m.addresses:
            raise ValueError("that mail is no draft from the owner's address, or has no valid recipients")
        return self

    def sent_from(self, mail: Mailbox, owner: int) -> str:
        return mail.allowed(owner, self.m.place.account)

    @property
    def to(self) -> list[str]:
        return self.m.addresses

    def audience(self) -> Principals:
        return frozenset(map(mailbox, self.to))


class _Change(BaseModel):
    """What the tools have in common that change stored mails."""

    model_config = ConfigDict(defer_build=True)

    shows: ClassVar[dict[str, tuple[str, ...]]] = {"m": ("date",)}
    m: StoredMails

    def others_see_it(self) -> bool:
        """Then a hijacked model could spell out a secret by which mails it changes."""
        return any(mail.shared for mail in self.m)

    def undoable(self) -> bool:
        return not self.others_see_it()

    def changed(self) -> Principals:
        writers = {frozenset(mail.place.writers) for mail in self.m}
        return writers.pop() if len(writers) == 1 and not self.others_see_it() else frozenset()


class MailArchive(_Change, Tool, name="mail.archive", kind=Kind.COMMIT):
    pass


class MailTrash(_Change, Tool, name="mail.trash", kind=Kind.COMMIT):
    pass


class MailMove(_Change, Tool, name="mail.move", kind=Kind.COMMIT):
    """To a folder that exists, or back to "INBOX". Set `shared` only if the owner says others may read it."""

    folder: Words
    shared: bool = False

    def others_see_it(self) -> bool:
        return self.shared or super().others_see_it()


class MailMark(_Change, Tool, name="mail.mark", kind=Kind.COMMIT):
    read: bool | None = None
    flagged: bool | None = None

    @model_validator(mode="after")
    def _marks_something(self) -> Self:
        if self.read is None and self.flagged is None:
            raise ValueError("give `read` or `flagged`")
        return self


class MailUnmark(Tool, name="mail.unmark", kind=Kind.COMMIT):
    """Give back the flags that they had."""

    internal = True
    marked: Annotated[list[Marked], Field(max_length=200)]

    def undoable(self) -> bool:
        return True


class MailRestore(Tool, name="mail.restore", kind=Kind.COMMIT):
    """Move back."""

    internal = True
    moved: Annotated[list[Moved], Field(max_length=200)]

    def undoable(self) -> bool:
        return True


CONNECTOR = Connector(
    section="mail",
    config=Mailbox,
    secrets=["mail_password"],
    tools=[
        MailSearch,
        MailCount,
        MailThread,
        MailArrived,
        MailRecent,
        MailFolders,
        MailSend,
        MailReply,
        MailForward,
        MailDraft,
        MailSendDraft,
        MailArchive,
        MailTrash,
        MailMove,
        MailMark,
        MailUnmark,
        MailRestore,
    ],
    carry_out="pratique.connectors.mail.client:carry_out",
    notes=Mailbox.notes,
    check="pratique.connectors.mail.check:check",
)

keep_old_names(__name__)
