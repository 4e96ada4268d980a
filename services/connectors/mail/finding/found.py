"""A mail that was found, and what a plan gets of it before a worker has parsed it."""

from collections.abc import Mapping
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from pydantic import JsonValue

from ....core.labels import mailbox
from ....core.messages import File
from .. import correspondents, headers, relays
from ..backends.base import Head, Hit
from ..config import MailAccount
from ..provenance import Envelope
from ..refs import MESSAGE_ID
from . import automatic


def is_draft(hit: Hit, head: Head) -> bool:
    return "draft" in head.flags or hit.folder.is_a("Drafts")


@dataclass
class Found:
    account: str
    hit: Hit
    head: Head
    envelope: Envelope
    checked: bool = False  # its signatures were

    @property
    def id(self) -> str:
        more = {"account": self.account, "writers": sorted(self.envelope.label.writers)}
        return self.hit.place.model_copy(update=more).model_dump_json()

    @property
    def proven_writer(self) -> bool:
        """Not a relay, through which anyone can write."""
        return self.envelope.label.writers == {mailbox(self.envelope.sender)}

    @property
    def file(self) -> File:
        if self.head.whole is None:
            return File(name="", content_type="text/rfc822-headers", content=self.head.content)
        return File(name="", content_type="message/rfc822", content=self.head.whole)

    def fields(self, accounts: Mapping[str, MailAccount], zone: ZoneInfo) -> JsonValue:
        """`accounts` are all that the owner may use."""
        own = {name: account.address.lower() for name, account in accounts.items()}
        # Anyone can write a To, and must not get a reply into an account that other people read.
        alike = {
            name: own[name] for name, its in accounts.items() if its.owner == accounts[self.account].owner
        }
        mail, date = self.envelope, self.head.arrived.astimezone(zone).replace(tzinfo=None).isoformat()
        draft = is_draft(self.hit, self.head)
        ref = {
            "id": self.id,
            "sender": mail.sender,
            "place": self.id,
            "written_by": mail.sender,
            "date": date,
        }
        ref["message_id"] = mail.message_id if MESSAGE_ID.fullmatch(mail.message_id) else ""
        ref["references"] = " ".join(headers.ancestors(fields := headers.fields(self.head.content)))
        if mail.authenticated:
            ref["authenticated"] = "yes"
        if kind := automatic.kind(fields, mail.sender, mail.reply_to, own.values()):
            ref["automatic"] = kind
        ref |= self._draft_addressing(own[self.account]) if draft else self._reply_addressing(own)
        if self.hit.folder.foreign:
            ref["shared"] = "yes"
        if account := self._written_to(alike):
            ref["account"] = account
        return {
            "sender": mail.sender,
            "draft": draft,
            "to": list(mail.to),
            "cc": list(mail.cc),
            "date": date,
            "unread": "read" not in self.head.flags,
            "ref": dict(ref),
        }

    def _written_to(self, own: Mapping[str, str]) -> str:
        """The account that it lies in, unless it names only another, which has passed it on."""
        named = (self.envelope.sender, *self.envelope.to, *self.envelope.cc)
        if own[self.account] in named:
            return self.account
        return next((name for name, address in own.items() if address in named[1:]), self.account)

    def _draft_addressing(self, own_address: str) -> dict[str, str]:
        ours = "draft" in self.head.flags and self.hit.folder.is_a("Drafts")  # no delivery sets that flag
        addressed = headers.recipients(self.head.content, own_address) if ours else []
        return {"reply_to": self.envelope.reply_to, "recipients": ", ".join(addressed)}

    def _reply_addressing(self, own: Mapping[str, str]) -> dict[str, str]:
        mail, own_address = self.envelope, own[self.account]
        sent_to = [one for one in mail.to if one != own_address] if mail.sender == own_address else []
        to = list(dict.fromkeys(sent_to)) or [mail.reply_to]
        others = [one for one in dict.fromkeys([*mail.to, *mail.cc]) if one not in (*own.values(), *to)]
        ref = {"reply_to": to[0]}
        ref |= {name: ", ".join(its) for name, its in (("also_to", to[1:]), ("also_sent_to", others)) if its}
        in_sent = bool(sent_to) and self.hit.folder.is_a("Sent")
        by_hand = in_sent and correspondents.by_hand(headers.fields(self.head.content), own_address)
        if self.proven_writer or by_hand:
            ref["proven"] = "yes"
        if mail.answered_for:
            ref["on_behalf_of"] = mail.sender
        if not mail.authenticated and relays.diverted(mail.sender, mail.reply_to):
            ref["claims_to_be"] = mail.sender
        return ref
