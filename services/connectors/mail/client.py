"""Carries out the mail tools, in the accounts that the owner may use."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from ...core.config.accounts import FIRST, usable
from ...core.config.boot import Boot
from ...core.errors import Interrupted, Refusal
from ...core.labels import PUBLIC
from ...core.language import tr
from ...core.messages import NOTHING, Answer, File
from ...core.tools import Tool
from ..report import Report
from . import compose
from .acts import filing, marking, sending
from .backends import sessions
from .backends.sessions import Login
from .config import MailAccount, Mailbox
from .declaration import (
    MailArchive,
    MailArrived,
    MailDraft,
    MailForward,
    MailMark,
    MailMove,
    MailReply,
    MailRestore,
    MailSearch,
    MailSend,
    MailSendDraft,
    MailThread,
    MailTrash,
    MailUnmark,
)
from .finding import queries
from .refs import Place

Change = MailArchive | MailTrash | MailMove | MailRestore | MailMark | MailUnmark
Writing = MailSend | MailReply | MailForward | MailDraft | MailSendDraft

FIRST_PAUSE_S, RETRY_S = 0.5, 60  # for an act that nobody is there to ask for again


async def post(message: bytes, recipients: list[str], account: MailAccount, password: str) -> None:
    await sending.post(Login(FIRST, account, password), message, recipients, Report())


async def post_from(boot: Boot, account: str, message: bytes, recipients: list[str]) -> list[str]:
    """For another connector. Gives the notes for the owner."""
    await sending.post(sessions.login(boot, account), message, recipients, report := Report())
    return report.notes


def _change(call: Change, mailbox: Mailbox, logins: Mapping[str, Login], report: Report) -> None:
    mails = (
        call.moved
        if isinstance(call, MailRestore)
        else call.marked
        if isinstance(call, MailUnmark)
        else call.m
    )
    accounts = {mailbox.allowed(report.owner, mail.place.account) for mail in mails}
    with ExitStack() as stack:
        opened = {name: stack.enter_context(logins[name].session()) for name in accounts}
        match call:
            case MailRestore():
                filing.restore(opened, call.moved, report)
            case MailMark():
                marking.mark(opened, call, report)
            case MailUnmark():
                marking.unmark(opened, call.marked, report)
            case _:
                filing.move(opened, call, report)


async def _write(call: Writing, files: list[File], writer: sending.Writer) -> bytes:
    match call:
        case MailDraft():
            return await asyncio.to_thread(writer.draft, call, files)
        case MailForward():
            return await writer.forward(call)
        case MailSendDraft():
            return await writer.send_draft(call)
    return await writer.send(call, files)


def _read_by(call: queries.Query, mailbox: Mailbox, owner: int) -> list[str]:
    if isinstance(call, MailThread):
        return [mailbox.allowed(owner, call.m.place.account)]
    if isinstance(call, MailArrived):
        return [mailbox.allowed(owner, Place.model_validate_json(call.place).account)]
    wanted = call.account if isinstance(call, MailSearch) else ""
    chosen = mailbox.chosen(owner, wanted)  # it refuses an owner who has none
    return [chosen] if wanted else list(usable(mailbox.all, owner))


async def carry_out(
    call: Tool, files: list[File], boot: Boot, report: Report | None = None
) -> tuple[Answer, list[File]]:
    report, pause_s, end = report or Report(), FIRST_PAUSE_S, time.monotonic() + RETRY_S
    while report.author.automatic and time.monotonic() + pause_s < end:
        with suppress(Interrupted):
            return await _carry_out(call, files, boot, report)
        report.notes.clear()
        await asyncio.sleep(pause_s)
        pause_s *= 2
    return await _carry_out(call, files, boot, report)


async def _carry_out(call: Tool, files: list[File], boot: Boot, report: Report) -> tuple[Answer, list[File]]:
    mailbox = boot.settings.section(Mailbox)
    logins = {name: sessions.login(boot, name) for name in usable(mailbox.all, report.owner)}
    if isinstance(call, queries.Query):
        own = usable(mailbox.all, report.owner)
        read = {name: logins[name] for name in _read_by(call, mailbox, report.owner)}
        return await asyncio.to_thread(queries.answer, call, read, own, boot.settings.timezone, report)
    if isinstance(call, Change):
        await asyncio.to_thread(_change, call, mailbox, logins, report)
        return NOTHING, []
    if not isinstance(call, Writing):
        raise Refusal(tr("No connector has this tool."))
    writer = sending.Writer(logins[call.sent_from(mailbox, report.owner)], logins, report)
    return Answer(label=PUBLIC, stamps=[compose.stamp(await _write(call, files, writer))]), []
