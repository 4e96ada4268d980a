"""IMAP's commands for one folder: opening it, searching it, and fetching from it."""

import imaplib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import wraps
from itertools import pairwise
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from imap_tools import BaseMailBox
from imap_tools.errors import ImapToolsError, MailboxFolderSelectError

from .....core.errors import Interrupted, Refusal
from .....core.language import tr
from ...config import MailAccount
from ...folders import NO_SUCH_FOLDER, NoSuchFolder

BATCH = 100  # of mails or header blocks in one answer
MAX_NAMED_UIDS = 500  # in one command: servers limit its length
WINDOW = 10_000  # of mails in one search, so that no answer grows with the folder
BROKEN = (OSError, imaplib.IMAP4.error, ImapToolsError)


class NotUnderstood(imaplib.IMAP4.error):
    """The server has turned a command down, and goes on."""


@contextmanager
def refusing() -> Iterator[None]:
    """Words a failure for the owner. Around a change, catch BROKEN first: its outcome is unknown."""
    try:
        yield
    except MailboxFolderSelectError:
        raise NoSuchFolder(tr(NO_SUCH_FOLDER)) from None
    except NotUnderstood:
        raise Refusal(tr("The mail server accepts the login, but refused a search or a fetch.")) from None
    except BROKEN as error:
        raise Interrupted(
            tr("The mailbox failed ({kind}). Check mail.imap_url, or try later.", kind=type(error).__name__)
        ) from None


class OfAccount(Protocol):
    account: MailAccount


Own = TypeVar("Own", bound=OfAccount)
Args = ParamSpec("Args")
Made = TypeVar("Made")


def refuses(method: Callable[Concatenate[Own, Args], Made]) -> Callable[Concatenate[Own, Args], Made]:
    """`refusing`, for a method that works in one account."""

    @wraps(method)
    def worded(self: Own, /, *args: Args.args, **more: Args.kwargs) -> Made:
        with self.account.naming_its_keys(), refusing():
            return method(self, *args, **more)

    return worded


@dataclass
class Fetched:
    uid: int
    facts: str  # the server's words: flags, size, time of arrival
    content: bytes

    def fact(self, pattern: str) -> str:
        found = re.search(pattern, self.facts)
        return found[1] if found else ""

    def has(self, flag: str) -> bool:
        return flag.lower() in self.fact(r"\bFLAGS \(([^)]*)\)").lower().split()

    @property
    def size(self) -> int:
        return int(self.fact(r"RFC822.SIZE (\d+)") or 0)

    @property
    def arrived(self) -> datetime:
        """A move keeps it."""
        arrival = self.fact(r'INTERNALDATE "([^"]+)"').replace(" -0000", " +0000")
        return parsedate_to_datetime(arrival.replace("-", " ", 2)) if arrival else datetime.now(UTC)


def offers(box: BaseMailBox, capability: str) -> bool:
    return capability in box.client.capabilities


def is_gmail(box: BaseMailBox) -> bool:
    return offers(box, "X-GM-EXT-1")


def select(box: BaseMailBox, folder: str, *, readonly: bool = True) -> str:
    """Gives the folder's UIDVALIDITY. Once that changes, an old UID may stand for another mail."""
    box.folder.set(folder, readonly=readonly)
    return (box.client.response("UIDVALIDITY")[1][-1] or b"").decode()


def named(uids: Iterable[int]) -> str:
    return ",".join(map(str, uids))


def is_quotable(text: str) -> bool:
    return text.isascii() and text.isprintable()


def quoted(text: str) -> str:
    if not is_quotable(text):
        raise ValueError("only printable ASCII stays text between quotes")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def any_of(keys: list[str]) -> str:
    """In halves, because servers limit the depth."""
    half = len(keys) // 2
    return f"OR {any_of(keys[:half])} {any_of(keys[half:])}" if half else keys[0]


def search(box: BaseMailBox, criteria: str, last_word: str = "") -> list[int]:
    """The UIDs, in order. `last_word` may be any text. Only it needs a CHARSET, which Yahoo refuses."""
    if last_word:
        box.client.literal, criteria = last_word.encode(), f"CHARSET UTF-8 {criteria}"  # type: ignore[assignment]
    try:
        status, lines = box.client.uid("SEARCH", criteria)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error:
        status, lines = "BAD", []
    if status != "OK":
        raise NotUnderstood(status)
    return sorted(int(word) for line in lines if line for word in line.split() if word.isdigit())


def with_id(box: BaseMailBox, message_id: str) -> list[int]:
    return search(box, f"UNDELETED HEADER Message-ID {quoted(message_id)}") if message_id else []


def windows(box: BaseMailBox) -> list[str]:
    """Search keys that divide the folder which has just been opened, from its end to its start."""
    count = int(box.client.response("EXISTS")[1][-1] or 0)
    if count <= WINDOW:
        return ["ALL"] if count else []
    ends = search(box, named(range(count - WINDOW, 0, -WINDOW)))  # as UIDs, which no deletion shifts
    spans = [f"UID {last + 1}:{end}" for last, end in pairwise([0, *ends])]
    return [f"UID {max(ends, default=0) + 1}:*", *reversed(spans)]


def above(box: BaseMailBox, uid: int, criteria: str = "") -> list[int]:
    """The UIDs after this one, in order. A server lists the last one even if it is lower."""
    return [found for found in search(box, f"UID {uid + 1}:* {criteria}".strip()) if found > uid]


def fetch(box: BaseMailBox, uids: list[int], items: str) -> Iterator[Fetched]:
    """In the order of `uids`, a batch at a time, without those that are gone."""
    has_content = "BODY" in items
    size = BATCH if has_content else MAX_NAMED_UIDS
    for start in range(0, len(uids), size):
        batch = uids[start : start + size]
        status, parts = box.client.uid("FETCH", named(batch), f"(UID {items})")
        if status != "OK":
            raise NotUnderstood(status)
        fetched: dict[int, Fetched] = {}
        for part, after in zip(parts, [*parts[1:], b""], strict=True):
            if isinstance(part, tuple):  # a server may put any of the facts after the content
                words, content = part[0] + (after if isinstance(after, bytes) else b""), part[1]
            elif part and not has_content:
                words, content = part, b""
            else:
                continue
            if uid := re.search(r"\bUID (\d+)", facts := words.decode(errors="replace")):
                one = fetched.setdefault(int(uid[1]), Fetched(int(uid[1]), "", content))
                one.facts += facts  # it may report a change of flags in a line of its own
        yield from (fetched[uid] for uid in batch if uid in fetched)
