"""Which mails count as received, which fit a rule, and how one is known again in another folder."""

import json
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from ....core.rules import MailTrigger
from ....core.tools import ADDRESS
from .. import compose, headers, provenance
from ..backends.base import Head
from ..finding import automatic
from ..folders import INBOX, Folder, Folders
from ..refs import MESSAGE_ID, Place

# Not the whole header block, which Exchange writes anew each time. The first are the receiving server's.
NAMING = (
    *("received", "return-path", "delivered-to", "authentication-results", "dkim-signature"),
    *("from", "sender", "reply-to", "to", "cc", "date", "subject", "message-id"),
)
REPLY = re.compile(r"\b(re|aw|antw|sv|vs|res|odp|r|ответ|回复|答复) ?[:：] ?", re.IGNORECASE)


def receiving(folders: Folders) -> list[Folder]:
    """The inbox, and then the owner's folders that mail is filed in."""
    own = tuple(f"{folder.path}/" for folder in folders.all if folder.is_a("Sent", "Drafts", "Outbox"))
    return [f for f in folders.everywhere() if not (f.foreign or f"{f.path}/".startswith(own))]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).split())


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\s,\"<>()]+", text))


@dataclass
class Arrival:
    folder: Folder
    place: Place  # with its account
    head: Head

    @property
    def arrived(self) -> int:
        return int(self.head.arrived.timestamp())

    @cached_property
    def _fields(self) -> headers.Fields:
        return headers.fields(self.head.content)

    def _first(self, name: str) -> str:
        return self._fields.get(name, [""])[0]

    @cached_property
    def _sender(self) -> str:
        return next(iter(provenance.claimed(self._fields.get("from", []))), "")

    @cached_property
    def _shown(self) -> tuple[str, str]:
        """From and Subject."""
        return _folded(headers.decoded(self._first("from"))), _folded(headers.decoded(self._first("subject")))

    @cached_property
    def digest(self) -> str:
        named = [[value.split() for value in self._fields.get(name, [])] for name in NAMING]
        return sha256(json.dumps([self.place.account, named]).encode()).hexdigest()[:32]

    @property
    def identity(self) -> str:
        """Mails that share it are *twins*. Only their order in a folder tells them apart."""
        return f"{self.arrived} {self.digest}"

    @property
    def is_auto_reply(self) -> bool:
        return automatic.is_reply(self._fields)

    def arguments(self, twins_before: int) -> dict[str, str]:
        """Of `mail.arrived`."""
        id = self._first("message-id")
        return {
            "key": f"{self.identity} {twins_before}",
            "place": self.place.model_dump_json(),
            "message_id": id if MESSAGE_ID.fullmatch(id) else "",
        }

    def _was_received(self, own: Collection[str]) -> bool:
        if "draft" in self.head.flags:
            return False
        if self._sender in own:  # outside the inbox, it is the copy of a mail that went out
            ours = (
                f".{compose.OUR_ID}@" in self._first("message-id")
                or self._first("user-agent").lower() == compose.OUR_ID
            )
            by_a_rule = ours and automatic.words(self._fields, "auto-submitted") - {"no"}
            return self.folder == INBOX and not by_a_rule
        # All Mail also has what the owner sent under an alias.
        return not self.folder.holds_all or bool(
            self._fields.keys() & {"delivered-to", "authentication-results"}
        )

    def _is_from(self, sender: str) -> bool:
        if ADDRESS.fullmatch(sender):
            return sender.lower() == self._sender
        shown, sought = self._shown[0], _folded(sender)
        return sought in shown or set() < _words(sought) <= _words(shown)  # as in "Lindqvist, Greta"

    def _is_about(self, sought: str) -> bool:
        """Mail programs translate `Re:`, so a filter that begins with it takes any of its forms."""
        subject = self._shown[1]
        if not (asked := REPLY.match(sought)):
            return sought in subject
        return bool(REPLY.search(subject)) and sought[asked.end() :] in subject

    def fits(self, trigger: MailTrigger, own: Collection[str]) -> bool:
        """`own`: the addresses of the rule's owner."""
        return (
            self._was_received(own)
            and self._is_from(trigger.sender)
            and self._is_about(_folded(trigger.subject))
        )
