"""`base.Server`, over an IMAP connection."""

import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, datetime
from threading import Event
from typing import Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from imap_tools import BaseMailBox
from imap_tools.errors import MailboxAppendError, MailboxFolderSelectError

from .....core.errors import OutcomeUnknown, Refusal
from .....core.language import tr, tr_later
from ... import compose
from ...config import MailAccount
from ...declaration import MailSearch
from ...folders import INBOX, Folder, Folders, Role
from ...refs import Place
from ..base import GONE, MAX_MAIL_BYTES, Aliases, Flag, Head, Thread
from . import commands, listing, moving, threads, watching
from .commands import BROKEN, NotUnderstood, refuses
from .matching import Matcher, day
from .searching import Matches

FLAGS: dict[Flag, str] = {
    "read": "\\Seen",
    "flagged": "\\Flagged",
    "answered": "\\Answered",
    "draft": "\\Draft",
}
APPENDUID = re.compile(rb"\[APPENDUID (\d+) (\d+)]")
FILE_THEIR_OWN = ("smtp.gmail.com", "smtp.office365.com", "smtp-mail.outlook.com")  # their copy of sent mail
OWN_COPY_S = 5  # how long that may take
NOT_MARKED = tr_later("The mail server refused to mark a mail. The folder may be read-only.")


def _places(folder: Folder, validity: str, uids: list[int]) -> list[Place]:
    return [Place(folder=folder.name, validity=validity, uid=uid, writers=[]) for uid in uids]


class ImapServer:
    def __init__(self, box: BaseMailBox, account: MailAccount) -> None:
        self._box, self.account = box, account
        self._opened: dict[Folder, watching.State] = {}  # how each was at the last call of `news`

    @refuses
    def check(self) -> None:
        """Lists the folders, searches the inbox by a word and a date, and fetches a header block."""
        self.folders()
        validity = commands.select(self._box, INBOX.name)
        Matcher(self._box, MailSearch(subject="test", since=date.today()), ZoneInfo("UTC"), {}).uids("ALL")
        if last := _places(INBOX, validity, commands.search(self._box, "UID *")):
            self.heads(last)

    @refuses
    def folders(self) -> Folders:
        return listing.folders(self._box)

    @refuses
    def make(self, role: Role) -> Folder:
        return listing.make(self._box, role)

    @refuses
    def others_may(self, right: Literal["r", "i"], folder: Folder) -> bool:
        return listing.others_may(right, folder, self._box)

    def matches(self, query: MailSearch, zone: ZoneInfo, aliases: Aliases, folders: list[Folder]) -> Matches:
        return Matches(self._box, Matcher(self._box, query, zone, aliases), folders, self.account)

    @refuses
    def thread(self, place: Place, folders: list[Folder]) -> Thread:
        start = next(
            (f for f in self.folders().all if f.name == place.folder), Folder(place.folder, place.folder)
        )
        self._revisit([place])
        return threads.thread(self._box, place.uid, start, place.validity, folders)

    def _open(self, places: list[Place], *, readonly: bool = True) -> bool:
        """Whether their folder is there, and their UIDs still mean what they did."""
        try:
            validity = commands.select(self._box, places[0].folder, readonly=readonly)
        except MailboxFolderSelectError:
            return False
        return bool(validity) and all(place.validity == validity for place in places)

    def _still_there(self, places: list[Place], *, readonly: bool = True) -> list[Place]:
        if not self._open(places, readonly=readonly):
            return []
        uids = set(commands.search(self._box, f"UNDELETED UID {commands.named(p.uid for p in places)}"))
        return [place for place in places if place.uid in uids]

    def _revisit(self, places: list[Place], *, readonly: bool = True) -> None:
        if self._still_there(places, readonly=readonly) != places:
            raise Refusal(tr(GONE))

    @refuses
    def present(self, places: list[Place]) -> list[Place]:
        return self._still_there(places)

    @refuses
    def renumbered(self, place: Place) -> bool:
        """Whether its folder has a new UIDVALIDITY."""
        return commands.select(self._box, place.folder) != place.validity

    def _wholes(self, uids: list[int]) -> dict[int, bytes]:
        mails = commands.fetch(self._box, uids, f"BODY.PEEK[]<0.{MAX_MAIL_BYTES + 1}>")
        return {mail.uid: mail.content for mail in mails}

    @refuses
    def heads(self, places: list[Place], *, only: Collection[str] = (), whole_below: int = 0) -> list[Head]:
        if not self._open(places):
            return []
        part = f"HEADER.FIELDS ({' '.join(only).upper()})" if only else "HEADER"
        items = f"FLAGS INTERNALDATE RFC822.SIZE BODY.PEEK[{part}]"
        mails = list(commands.fetch(self._box, [place.uid for place in places], items))
        wholes = self._wholes([mail.uid for mail in mails if mail.size < whole_below])
        return [
            Head(
                m.uid,
                m.content,
                m.size,
                m.arrived,
                frozenset(f for f in FLAGS if m.has(FLAGS[f])),
                wholes.get(m.uid),
            )
            for m in mails
        ]

    @refuses
    def wholes(self, places: list[Place]) -> dict[int, bytes]:
        return self._wholes([place.uid for place in places]) if self._open(places) else {}

    @refuses
    def latest(self, folder: Folder, most: int) -> list[Place]:
        validity, windows = commands.select(self._box, folder.name), commands.windows(self._box)
        uids = commands.search(self._box, f"{windows[0]} UNDELETED UNDRAFT") if windows else []
        return _places(folder, validity, uids[-most:])

    @refuses
    def arrivals(self, folder: Folder, since: date, last_seen: Callable[[str], int]) -> list[Place]:
        validity = commands.select(self._box, folder.name)
        return _places(folder, validity, commands.above(self._box, last_seen(validity), day("SINCE", since)))

    @refuses
    def news(self, folder: Folder, since: datetime, cursor: str) -> tuple[list[Place], str]:
        state = self._opened[folder] = watching.state(self._box, folder.name)
        uids, cursor = watching.news(self._box, state, since, cursor)
        return _places(folder, state[0], uids), cursor

    @refuses
    def wait(self, wanted: Event) -> None:
        watching.wait(self._box, self._opened.get(INBOX), wanted)

    @refuses
    def came_at(self, folder: Folder, arrived: int, message_id: str) -> list[Place]:
        validity = commands.select(self._box, folder.name)
        return _places(folder, validity, watching.came_at(self._box, arrived, message_id))

    @refuses
    def clock(self) -> float | None:
        return watching.clock(self._box)

    @refuses
    def move(self, places: list[Place], target: str) -> dict[int, Place]:
        uids = sorted({place.uid for place in places})
        return moving.move(self._box, uids, target, lambda: self._revisit(places, readonly=False))

    @refuses
    def set_flag(self, places: list[Place], flag: Flag, on: bool) -> None:
        try:
            uids = commands.named(place.uid for place in self._still_there(places, readonly=False))
        except self._box.client.readonly:
            raise Refusal(tr(NOT_MARKED)) from None
        try:
            done = (
                not uids
                or self._box.client.uid("STORE", uids, f"{'+' if on else '-'}FLAGS", f"({FLAGS[flag]})")[0]
                == "OK"
            )
        except BROKEN:
            raise OutcomeUnknown(
                tr("The mail server failed halfway. Some of the mails may be marked.")
            ) from None
        if not done:
            raise Refusal(tr(NOT_MARKED))

    @refuses
    def delete(self, places: list[Place]) -> None:
        uids = [place.uid for place in self._still_there(places, readonly=False)]
        if uids and not moving.delete(self._box, uids):
            raise Refusal(tr(moving.NOT_MOVED))

    def _find(self, message: bytes, folder: Folder) -> Place | None:
        """The last mail there that has the same Message-ID."""
        validity = commands.select(self._box, folder.name)
        return next(
            reversed(_places(folder, validity, commands.with_id(self._box, compose.message_id(message)))),
            None,
        )

    @refuses
    def append(self, message: bytes, role: Role) -> Place | None:
        folder = self.folders().with_role(role) or self.make(role)
        flags = [FLAGS["read"], *([FLAGS["draft"]] if role == "Drafts" else [])]
        try:
            _, [said, *_] = self._box.append(message, folder.name, flag_set=flags)
        except MailboxAppendError:
            raise Refusal(tr("The mail server refused to save the mail. The mailbox may be full.")) from None
        except BROKEN:
            raise OutcomeUnknown(tr("The mail server broke off. The mail may or may not be saved.")) from None
        if found := APPENDUID.search(said or b""):
            return _places(folder, found[1].decode(), [int(found[2])])[0]
        with suppress(*BROKEN):  # it is saved all the same
            return self._find(message, folder)
        return None

    def save_draft(self, message: bytes) -> Place | None:
        return self.append(message, "Drafts")

    def _is_filed(self, message: bytes, sent: Folder) -> bool:
        expected = commands.is_gmail(self._box) or urlsplit(self.account.smtp_url).hostname in FILE_THEIR_OWN
        deadline = time.monotonic() + (OWN_COPY_S if expected else 0)
        with suppress(NotUnderstood):
            while not (found := self._find(message, sent)) and time.monotonic() < deadline:
                time.sleep(0.25)
            return bool(found)
        return False

    @refuses
    def keep_copy(self, message: bytes) -> None:
        if not ((sent := self.folders().with_role("Sent")) and self._is_filed(message, sent)):
            self.append(message, "Sent")
