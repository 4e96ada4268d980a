"""Answers the tools that read mail."""

from collections.abc import Mapping
from contextlib import ExitStack
from zoneinfo import ZoneInfo

from ....core.messages import Answer, File
from ...report import Report
from .. import survey
from ..backends.sessions import Login
from ..config import MailAccount
from ..declaration import MailArrived, MailCount, MailFolders, MailRecent, MailSearch, MailThread
from ..proof.keys import LOOKUP_S
from . import for_rules
from .mailboxes import ANYONES, Mailboxes
from .reading import Reader
from .searching import Search
from .threads import thread

Query = MailSearch | MailThread | MailFolders | MailArrived | MailRecent


def answer(
    query: Query,
    logins: Mapping[str, Login],
    accounts: Mapping[str, MailAccount],
    zone: ZoneInfo,
    report: Report,
) -> tuple[Answer, list[File]]:
    """From the accounts of `logins`. It uses the DKIM keys that are stored, and looks up none."""
    mailboxes = Mailboxes(accounts, zone, report)
    with ExitStack() as sessions:

        def reader(name: str) -> Reader:
            patience_s = survey.PASS_S + LOOKUP_S + 1 if name in survey.running else 0
            return Reader(sessions.enter_context(logins[name].session()), patience_s, mailboxes.own.values())

        readers = mailboxes.readers = mailboxes.each(logins, reader)
        match query:
            case MailFolders():
                listed = mailboxes.each(readers, lambda name: readers[name].session.folders.all)
                paths = dict.fromkeys(folder.path for folders in listed.values() for folder in folders)
                return Answer(value=list(paths), label=ANYONES), []
            case MailThread():
                return thread(mailboxes, query.m.place)
            case MailArrived():
                return for_rules.arrived(mailboxes, query)
            case MailRecent():
                return mailboxes.despite_failures(lambda: for_rules.recent(mailboxes, query)), []
            case MailCount():
                return mailboxes.despite_failures(lambda: Search(mailboxes, query).count()), []
        return mailboxes.despite_failures(lambda: Search(mailboxes, query).mails())
