"""Writing in one account's name, with all that a mail program does before and after.

Nothing that follows a send can make it count as failed. The owner is told what did not work.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from ....core.errors import OutcomeUnknown, Refusal
from ....core.language import tr, tr_later
from ....core.messages import Author, File
from ....core.tools import file_parts
from ...report import Report
from .. import compose, correspondents
from ..backends.base import GONE, MAX_MAIL_BYTES
from ..backends.sessions import Login, Session
from ..compose import Heading
from ..declaration import MailDraft, MailForward, MailReply, MailSend, MailSendDraft
from ..refs import Place
from .drafts import Drafts

NO_COPY = tr_later("The mail went out, but its copy in Sent may be missing. {cause}")
NOT_ANSWERED = tr_later("The reply went out, but I could not mark the mail as answered.")
EARLIER_DRAFT_STAYS = tr_later("I could not remove the earlier draft, so it is still in Drafts.")
DRAFT_STAYS = tr_later("The mail went out, but its draft is still in Drafts.")


def whole(login: Login, place: Place, *, follow_moves: bool) -> bytes:
    with login.session() as session:
        session.insist_on([place := session.moves.latest(place) if follow_moves else place])
        found = session.server.wholes([place])
    if not found:
        raise Refusal(tr(GONE))
    if len(found[place.uid]) > MAX_MAIL_BYTES:
        raise Refusal(
            tr("The mail has more than {mb} MB, so I cannot forward it.", mb=MAX_MAIL_BYTES // 10**6)
        )
    return found[place.uid]


def _afterwards(login: Login, report: Report, failure: str, step: Callable[[Session], object]) -> None:
    try:
        with login.session() as session:
            step(session)
    except Refusal as refusal:
        report.notes.append(tr(failure, cause=refusal))


async def post(login: Login, message: bytes, recipients: list[str], report: Report) -> None:
    await login.send(message, recipients)
    await asyncio.to_thread(_afterwards, login, report, NO_COPY, lambda its: its.server.keep_copy(message))


class Writer:
    def __init__(self, login: Login, others: Mapping[str, Login], report: Report) -> None:
        """`others` are all that the owner may use: a mail that it answers may lie in any of them."""
        self._login, self._others, self._report = login, others, report
        self._address = login.account.address

    def _author(self) -> Author:
        if not (name := self._login.account.name):
            with suppress(Refusal), self._login.session() as session:  # a mail can go out while IMAP is down
                name = correspondents.own_name(session)
        return self._report.author.model_copy(update={"name": name or self._report.author.name})

    def _discard_earlier_draft(self, heading: Heading) -> None:
        author = self._report.author
        with closing(self._login.open_store()) as store:
            earlier = Drafts(store, author).replaced_by(heading)

        def discard(session: Session) -> None:
            if Drafts(session.store, author).discard_one(session, earlier):
                self._report.notes.append(tr("The earlier draft is now in Trash."))

        if earlier:
            _afterwards(self._login, self._report, EARLIER_DRAFT_STAYS, discard)

    def _tidy_up(self, call: MailSend | MailReply) -> None:
        place = (
            Place.model_validate_json(call.m.place) if isinstance(call, MailReply) and call.m.place else None
        )
        if place and place.account in self._others:

            def mark(session: Session) -> None:
                if here := session.server.present([session.moves.latest(place)]):
                    session.server.set_flag(here, "answered", True)

            _afterwards(self._others[place.account], self._report, NOT_ANSWERED, mark)
        self._discard_earlier_draft(compose.heading(call))

    async def _post(self, message: bytes, recipients: list[str], *, answers: bool = False) -> bytes:
        """Gives it as it went out."""
        if self._report.author.automatic:
            message = await asyncio.to_thread(compose.automatic, message, answers=answers)
        await post(self._login, message, recipients, self._report)
        return message

    def draft(self, call: MailDraft, files: list[File]) -> bytes:
        """It blocks."""
        message, _ = compose.compose(call, files, self._address, self._author())
        with self._login.session() as session:
            if place := session.server.save_draft(message):
                Drafts(session.store, self._report.author).note(compose.heading(call), place)
        self._discard_earlier_draft(compose.heading(call))
        return message

    def _composed(self, call: MailSend | MailReply, files: list[File]) -> list[tuple[bytes, list[str]]]:
        """One mail, or one for each part of a file that comes in parts."""
        author, spans = self._author(), file_parts.mails([ref.id for ref in call.attachments])
        if len(spans) == 1:
            return [compose.compose(call, files, self._address, author)]
        mails = []
        for n, span in enumerate(spans, 1):
            its = call.model_copy(update={"attachments": call.attachments[span]})
            if isinstance(its, MailSend):
                its.subject = tr("{subject} ({n} of {count})", subject=its.subject, n=n, count=len(spans))
            mails.append(compose.compose(its, files[span], self._address, author))
        return mails

    async def send(self, call: MailSend | MailReply, files: list[File]) -> bytes:
        """Gives the last mail."""
        mails = await asyncio.to_thread(self._composed, call, files)
        for sent, (message, to) in enumerate(mails):
            try:
                message = await self._post(message, to, answers=isinstance(call, MailReply))
            except Refusal as refusal:
                if not sent:
                    raise
                done = tr("Mails sent so far: {n} of {count}.", n=sent, count=len(mails))
                raise OutcomeUnknown(f"{done} {refusal}") from None
        await asyncio.to_thread(self._tidy_up, call)
        return message

    async def forward(self, call: MailForward) -> bytes:
        original = await asyncio.to_thread(whole, self._login, call.m.place, follow_moves=True)
        message = await asyncio.to_thread(
            lambda: compose.forward(call, original, self._address, self._author())
        )
        return await self._post(message, call.to)

    async def send_draft(self, call: MailSendDraft) -> bytes:
        """Only from where it was found: a draft that has moved since was discarded or replaced."""
        login, report, place = self._login, self._report, call.m.place
        draft = await asyncio.to_thread(whole, login, place, follow_moves=False)
        message = await asyncio.to_thread(compose.finished, draft, call.to, self._address)
        message = await self._post(message, call.to)
        await asyncio.to_thread(
            _afterwards, login, report, DRAFT_STAYS, lambda its: its.server.delete([place])
        )
        return message
