"""Searching and reading the mailbox, and saving drafts and sent mail."""

import imaplib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from typing import Literal
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from imap_tools import AND, BaseMailBox, MailBox, MailBoxUnencrypted
from imap_tools.errors import ImapToolsError, MailboxFolderSelectError, MailboxLoginError
from pydantic import JsonValue

from ..core.labels import OUTSIDE, Label, join, mailbox
from ..core.messages import Answer, File
from ..core.settings import Mailbox, Refusal
from ..core.tools import ADDRESS, MESSAGE_ID, MailSearch
from .provenance import Envelope, envelope

TIMEOUT_S = 60
MAX_MAIL_BYTES = 25_000_000
MAX_SEARCH_BYTES = 60_000_000
BATCH = 100


@dataclass
class Found:
    uid: int
    facts: str  # the server's words: flags, size, time of arrival
    head: bytes
    envelope: Envelope

    def fact(self, pattern: str) -> str:
        found = re.search(pattern, self.facts)
        return found[1] if found else ""

    def fields(self, zone: ZoneInfo) -> JsonValue:
        mail, arrival = self.envelope, self.fact(r'INTERNALDATE "([^"]+)"')
        arrived = parsedate_to_datetime(arrival.replace("-", " ", 2)) if arrival else datetime.now(UTC)
        return {
            "sender": mail.sender,
            "to": list(mail.to),
            "cc": list(mail.cc),
            "date": arrived.astimezone(zone).replace(tzinfo=None).isoformat(),
            "unread": "\\Seen" not in self.facts,
            "ref": {
                "reply_to": mail.reply_to,
                "message_id": mail.message_id if MESSAGE_ID.fullmatch(mail.message_id) else "",
            },
        }


@contextmanager
def _session(account: Mailbox, password: str) -> Iterator[BaseMailBox]:
    url = urlsplit(account.imap_url)
    user, host = unquote(url.username or account.address), url.hostname or ""
    try:
        if url.scheme == "imaps":
            box: BaseMailBox = MailBox(
                host, url.port or 993, TIMEOUT_S, ssl_context=ssl.create_default_context()
            )
        else:
            box = MailBoxUnencrypted(host, url.port or 143, TIMEOUT_S)
        with box:
            login = box.login if (user + password).isascii() else box.login_utf8
            yield login(user, password, initial_folder=None)
    except MailboxLoginError:
        raise Refusal(
            "The mail server refused the login. Check mail.imap_url and the mail password."
        ) from None
    except MailboxFolderSelectError:
        raise Refusal("The mailbox has no such folder.") from None
    except (OSError, imaplib.IMAP4.error, ImapToolsError) as error:
        raise Refusal(
            f"The mailbox failed ({type(error).__name__}). Check mail.imap_url, or try later."
        ) from None


def _folder(box: BaseMailBox, name: str) -> str | None:
    """Servers name their Sent, Drafts or Junk folder as they like, and mark it with a flag."""
    folders = box.folder.list() if name.upper() != "INBOX" else []
    flagged = [folder for folder in folders if f"\\{name.title()}" in folder.flags]
    return next((f.name for f in flagged + [f for f in folders if f.name.lower() == name.lower()]), None)


def _matching(box: BaseMailBox, query: MailSearch) -> list[int]:
    seen = None if query.unread is None else not query.unread
    since: date | None = query.since
    facts = AND(deleted=False, seen=seen, date_gte=since, date_lt=query.before)
    uids = set(box.uids(facts))
    for key, text in (("FROM", query.sender), ("SUBJECT", query.subject), ("TEXT", query.text)):
        if text and uids:
            box.client.literal = text.encode()  # type: ignore[assignment]  # a literal stays text
            uids &= set(box.uids(key, "US-ASCII" if text.isascii() else "UTF-8"))
    return sorted(map(int, uids), reverse=True)


def _fetch(box: BaseMailBox, uids: list[int], items: str) -> dict[int, tuple[str, bytes]]:
    if not uids:
        return {}
    status, parts = box.client.uid("FETCH", ",".join(map(str, uids)), f"(UID {items})")
    if status != "OK":
        raise imaplib.IMAP4.error(status)
    fetched = {}
    for part, after in zip(parts, [*parts[1:], b""], strict=True):
        if isinstance(part, tuple):  # a server may put any of the facts after the content
            facts = (part[0] + (after if isinstance(after, bytes) else b"")).decode(errors="replace")
            if uid := re.search(r"\bUID (\d+)", facts):
                fetched[int(uid[1])] = (facts, part[1])
    return fetched


def _heads(box: BaseMailBox, uids: list[int], account: Mailbox, folder: str) -> Iterator[Found]:
    for start in range(0, len(uids), BATCH):
        heads = _fetch(box, uids[start : start + BATCH], "FLAGS INTERNALDATE RFC822.SIZE BODY.PEEK[HEADER]")
        for uid, (facts, head) in sorted(heads.items(), reverse=True):
            yield Found(uid, facts, head, envelope(head, f"{folder}/{uid}", account))


def _select(box: BaseMailBox, query: MailSearch, account: Mailbox) -> tuple[list[Found], Label]:
    """The mails, and the label of the list: whoever could have got into it."""
    uids, sender = _matching(box, query), (query.sender or "").lower()
    if account.authserv_id and ADDRESS.fullmatch(sender):
        heads = _heads(box, uids, account, query.folder)
        theirs = (
            found for found in heads if found.envelope.authenticated and found.envelope.sender == sender
        )
        if scoped := [found for _, found in zip(range(query.limit), theirs, strict=False)]:
            only = frozenset({mailbox(sender)})
            return scoped, Label(only, only) | join(found.envelope.label for found in scoped)
    mailbox_label = OUTSIDE.kept("your mailbox")
    return list(_heads(box, uids[: query.limit], account, query.folder)), mailbox_label


def search(query: MailSearch, account: Mailbox, password: str, zone: ZoneInfo) -> tuple[Answer, list[File]]:
    with _session(account, password) as box:
        box.folder.set(_folder(box, query.folder) or query.folder, readonly=True)
        mails, label = _select(box, query, account)
        room, wanted = MAX_SEARCH_BYTES, []
        for size, uid in sorted((int(mail.fact(r"RFC822.SIZE (\d+)") or 0), mail.uid) for mail in mails):
            if size <= min(room, MAX_MAIL_BYTES):
                room -= size
                wanted.append(uid)
        whole = _fetch(box, wanted, "BODY.PEEK[]")
    files = [
        File(name="", content_type="message/rfc822", content=whole[mail.uid][1])
        if mail.uid in whole
        else File(name="", content_type="text/rfc822-headers", content=mail.head)
        for mail in mails
    ]
    labels = [mail.envelope.label for mail in mails]
    return Answer(value=[mail.fields(zone) for mail in mails], label=label, items=labels), files


def save(message: bytes, role: Literal["Drafts", "Sent"], account: Mailbox, password: str) -> None:
    with _session(account, password) as box:
        if not (name := _folder(box, role)):
            box.folder.create(name := role)
        box.append(message, name, flag_set=["\\Seen", *(["\\Draft"] if role == "Drafts" else [])])
