"""What a call holds of a mail that it acts on. Plans can neither read nor build any of it."""

import datetime as dt
import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from ...core.tools.base import ADDRESS, Address, Line, Ref, Text

ID = r"<[!-;=?-~]{1,250}>"
MESSAGE_ID = re.compile(rf"^({ID})?\Z")
MAX_RECIPIENTS = 100  # of a reply to all, or of a draft


# An account's name. The first account's is empty, and is left out, as it was before there were several.
InAccount = Annotated[str, Field(exclude_if=lambda name: not name)]


class Place(BaseModel):
    """Where a mail lies on the server, and who wrote it. The connector packs it into a ref's `id`."""

    folder: str
    validity: str
    uid: int
    writers: list[str]
    account: InAccount = ""


def _place(id: str) -> str:
    return Place.model_validate_json(id).model_dump_json()


def _listed(text: str) -> list[str]:
    addresses = text.split(", ") if text else []
    if len(addresses) > MAX_RECIPIENTS or not all(map(ADDRESS.fullmatch, addresses)):
        raise ValueError(f"that mail has more than {MAX_RECIPIENTS} recipients, or one that is no address")
    return addresses


class MailRef(Ref):
    record = "Mail"
    reply_to: Address
    message_id: Annotated[str, Field(pattern=MESSAGE_ID)]
    subject: Line
    on_behalf_of: str = ""  # its proven sender, if that has signed for a department to take its replies
    claims_to_be: str = ""  # its unproven sender, if replies go to somebody else
    also_to: str = ""  # of a mail that the owner sent: the rest of its To, whom any reply goes to as well
    also_sent_to: str = ""  # its other recipients
    automatic: str = ""  # why no rule may answer it: it is a "bounce", from a "list", "automatic" or "own"
    account: str = ""  # the one that it was written to, from which a reply leaves
    references: Annotated[str, Field(pattern=rf"^({ID}( |$))*$")] = ""
    place: Annotated[str, AfterValidator(_place)] = ""
    # For the quotation. A mail that an earlier release found has none of these.
    written_by: str = ""
    date: dt.datetime | None = None
    proven: bool = False  # that its sender wrote it
    quote: Text = ""

    def addressees(self) -> list[str]:
        return [self.reply_to, *_listed(self.also_to)]

    def quotable_to(self, recipients: list[str]) -> bool:
        """Whether it is proven that they have had all of its text."""
        return self.proven and {*map(str.lower, recipients)} <= {*self.addressees()}

    def others(self) -> list[str]:
        return _listed(self.also_sent_to)


class _Changed(BaseModel):
    folder: str
    validity: str
    uid: int
    account: InAccount = ""

    @property
    def place(self) -> Place:
        return Place(
            folder=self.folder, validity=self.validity, uid=self.uid, writers=[], account=self.account
        )


class Moved(_Changed):
    """Where a mail was put, and the folder that it came from."""

    back_to: str


class Marked(_Changed):
    """A mail, and the flags to give it."""

    read: bool | None = None
    flagged: bool | None = None


class StoredMail(Ref):
    """A mail as a thing to move or pass on. It needs no reply address."""

    record = "Mail"
    id: Annotated[str, AfterValidator(_place)]
    sender: str
    shared: bool = False  # it lies in somebody else's folder, so they see what becomes of it
    subject: Annotated[str, AfterValidator(lambda text: " ".join(text.split())[:2000])]

    @property
    def place(self) -> Place:
        return Place.model_validate_json(self.id)


class DraftRef(StoredMail):
    recipients: str = ""  # only a draft of the owner's has them

    @property
    def addresses(self) -> list[str]:
        return _listed(self.recipients)


StoredMails = Annotated[list[StoredMail], Field(max_length=200)]
