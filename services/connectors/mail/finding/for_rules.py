"""The mail that has set a rule off, and the past mails that a new rule is tried on."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ....core.language import tr
from ....core.messages import Answer, File
from ....core.rules import MailTrigger
from ..arrivals.mails import REPLY, Arrival, receiving
from ..backends.base import Hit
from ..declaration import MailArrived, MailRecent, MailSearch
from ..folders import INBOX, Folder, NoSuchFolder
from ..refs import Place
from .found import Found
from .mailboxes import ANYONES, Mailboxes
from .reading import Reader

MAX_SIFTED = 1000  # of the mails that the server finds for a filter


def _arrival(mail: Found) -> Arrival:
    return Arrival(mail.hit.folder, mail.hit.place.model_copy(update={"account": mail.account}), mail.head)


def _find(reader: Reader, call: MailArrived) -> Found | None:
    session, (arrived, digest, twins_before) = reader.session, call.key.split()

    def among(folder: Folder, places: list[Place]) -> list[Found]:
        hits = [Hit(int(arrived), 0, place.uid, folder, place.validity) for place in places]
        return [mail for mail in reader.heads(hits, to_read=True) if _arrival(mail).digest == digest]

    place = session.moves.latest(Place.model_validate_json(call.place))
    folders = [INBOX] if place.folder == INBOX.name else receiving(session.folders)
    for folder in folders:
        if folder.name == place.folder and (found := among(folder, session.server.present([place]))):
            return found[0]
    for folder in receiving(session.folders):
        try:
            if found := among(folder, session.server.came_at(folder, int(arrived), call.message_id)):
                return found[min(int(twins_before), len(found) - 1)]
        except NoSuchFolder:  # it is listed, but the server will not open it
            if folder.name == place.folder:
                raise
    return None


def arrived(mailboxes: Mailboxes, call: MailArrived) -> tuple[Answer, list[File]]:
    [reader] = mailboxes.readers.values()
    mailboxes.read(mails := [mail] if (mail := _find(reader, call)) else [])
    return mailboxes.answer(mails, ANYONES)


def _each_once(mails: Iterator[Arrival]) -> Iterator[dict[str, str]]:
    twins, given = Counter[tuple[str, str]](), set[str]()
    for mail in mails:
        arguments = mail.arguments(twins[mail.identity, mail.folder.name])
        twins[mail.identity, mail.folder.name] += 1
        if arguments["key"] not in given:
            given.add(arguments["key"])
            yield arguments


def recent(mailboxes: Mailboxes, call: MailRecent) -> Answer:
    """The server's search only narrows down what the rule's own filter is put to."""
    words = call.subject[asked.end() :] if (asked := REPLY.match(call.subject)) else call.subject
    query = MailSearch(sender=call.sender or None, subject=words or None)
    trigger = MailTrigger(sender=call.sender, subject=call.subject)

    def newest(name: str) -> list[Hit]:
        session = mailboxes.readers[name].session
        matches = session.server.matches(query, mailboxes.zone, {}, receiving(session.folders))
        hits, _ = matches.newest(MAX_SIFTED)
        mailboxes.note_unopened(matches.unopened)
        return hits

    found = mailboxes.each(mailboxes.readers, newest)
    hits = heapq.nlargest(MAX_SIFTED, ((hit, name) for name, its in found.items() for hit in its))
    mails = map(_arrival, mailboxes.heads(hits, call.limit))
    fitting = (mail for mail in mails if mail.fits(trigger, mailboxes.own.values()))
    given = list(islice(_each_once(fitting), call.limit))
    if len(hits) == MAX_SIFTED and len(given) < call.limit:
        mailboxes.report.notes.append(
            tr("I looked only at the newest {n} mails that might fit.", n=MAX_SIFTED)
        )
    return Answer(value=[dict(one) for one in given], label=ANYONES)
