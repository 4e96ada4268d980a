"""What the mail tools need of a server. Labels, limits and Undo are above this, and the same for all.

A server speaks of mails as IMAP does. A mail has a number in its folder, its UID, which no other mail there
ever has while the folder's `validity` stays the same. A move gives it a new one, and so does moving it back.

Each method blocks. It raises Refusal if it has surely changed nothing, and otherwise OutcomeUnknown. No
error quotes a mail, a folder's name or the server's own words.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from threading import Event
from typing import Literal, Protocol
from zoneinfo import ZoneInfo

from ....core.language import tr_later
from ..declaration import MailSearch
from ..folders import Folder, Folders, Role
from ..refs import Place

BATCH = 100  # of mails that a caller asks for at once
POLL_S = 10  # where a server does not tell of new mail
MAX_MAIL_BYTES = 25_000_000
GONE = tr_later("A mail is no longer where I found it, so I did nothing. Ask me to look for it again.")

Flag = Literal["read", "flagged", "answered", "draft"]
Aliases = dict[str, list[str]]  # a contact's addresses, by the argument that names them


@dataclass(frozen=True, order=True)
class Hit:
    arrived: float
    precedence: int  # of its folder, where two mails came at once, or one is in both
    uid: int
    folder: Folder = field(compare=False)
    validity: str = field(compare=False)

    @property
    def place(self) -> Place:
        return Place(folder=self.folder.name, validity=self.validity, uid=self.uid, writers=[])


@dataclass
class Head:
    uid: int
    content: bytes  # the header block, exactly as the whole mail begins, unless `only` some were asked for
    size: int
    arrived: datetime  # with a zone. A move keeps it
    flags: frozenset[Flag]
    whole: bytes | None = None


@dataclass
class Thread:
    hits: list[Hit]  # in any order, with the mail that was asked about, and no other draft
    cut: bool = False  # there may be more
    unopened: int = 0  # folders that could not be searched


class Matches(Protocol):
    """The mails in some folders that fit a query. Its `folder`, `everywhere`, `limit` and `known` are not
    for the server. Memory must not grow with their number."""

    rough: bool  # it may miss mails or give too many, for letters outside ASCII
    only_whole_words: bool  # it may miss mails in which the text is a part of a word
    cut: bool  # the server has stopped counting, so there are more than `newest` says

    @property
    def unopened(self) -> int:
        """How many of several folders could not be searched."""

    def newest(self, most: int) -> tuple[list[Hit], int]:
        """Newest first, and the number of all. A mail may come again as one of All Mail."""

    def count(self, senders: Collection[str]) -> int:
        """If there are `senders`, only of mail from exactly those addresses."""

    def among(self, folder: Folder, uids: list[int]) -> list[Hit] | None:
        """Those of these mails that fit, in any folder. None if that cannot be told."""


class Server(Protocol):
    """One account's, for one call. The `places` of a method are never empty, and share their folder."""

    def folders(self) -> Folders:
        """The inbox is `folders.INBOX`, and one with a role has IMAP's flag for it, such as `\\sent`."""

    def make(self, role: Role) -> Folder: ...

    def others_may(self, right: Literal["r", "i"], folder: Folder) -> bool:
        """Read it, or insert mail into it."""

    def matches(self, query: MailSearch, zone: ZoneInfo, aliases: Aliases, folders: list[Folder]) -> Matches:
        """Text matches in part and in any case, a name word by word, and a day in `zone`."""

    def thread(self, place: Place, folders: list[Folder]) -> Thread: ...

    def present(self, places: list[Place]) -> list[Place]:
        """Those that still stand for the same mail, in that folder."""

    def heads(self, places: list[Place], *, only: Collection[str] = (), whole_below: int = 0) -> list[Head]:
        """In the same order, without those that are gone. With `only`, other fields may be left out. A mail
        of fewer than `whole_below` bytes may come whole. It marks none as read."""

    def wholes(self, places: list[Place]) -> dict[int, bytes]:
        """By UID, without those that are gone. One that is too large ends a byte after MAX_MAIL_BYTES."""

    def latest(self, folder: Folder, most: int) -> list[Place]:
        """The last mails to come into it, oldest first, without drafts."""

    def arrivals(self, folder: Folder, since: date, last_seen: Callable[[str], int]) -> list[Place]:
        """Those that came since that day and have a higher UID than `last_seen(validity)`, by UID."""

    def news(self, folder: Folder, since: datetime, cursor: str) -> tuple[list[Place], str]:
        """By UID, at least those that are dated from `since` on and came into it after the call that gave
        `cursor`; and a new cursor. An empty or outdated one stands for the beginning."""

    def wait(self, wanted: Event) -> None:
        """Until the inbox may have news, or `wanted` is set, and for less than a minute."""

    def came_at(self, folder: Folder, arrived: int, message_id: str) -> list[Place]:
        """Those that are dated in that second, by UID. It may leave out those with another Message-ID."""

    def clock(self) -> float | None:
        """The time by which it dates mail, if it shows that."""

    def move(self, places: list[Place], target: str) -> dict[int, Place]:
        """Gives the new places by the old UIDs, as far as they are known."""

    def set_flag(self, places: list[Place], flag: Flag, on: bool) -> None: ...

    def delete(self, places: list[Place]) -> None:
        """For good. Only a draft that has been sent is."""

    def save_draft(self, message: bytes) -> Place | None:
        """In Drafts, with its Bcc. Gives its place, if that is known."""

    def keep_copy(self, message: bytes) -> None:
        """Of a mail that has just gone out: afterwards, Sent has it exactly once."""
