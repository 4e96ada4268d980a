"""The product's mail and contact tools. The server is taken to authenticate every sender."""

from typing import Any

from pratique.core import tools
from pratique.core.errors import Refusal
from pratique.core.labels import OUTSIDE, PRIVATE, Label, join, mailbox
from pratique.core.messages import NOTHING, Answer

from .service import Service, carry_out, listed, matches, one

FOLDERS = {"inbox": "received", "sent": "sent", "drafts": "draft"}


def _labelled(mail: Any, service: Service) -> tuple[tools.Mail, Label]:
    label = OUTSIDE.kept("your mailbox")
    if mail.sender != service.env.inbox.account_email:
        readers = frozenset(map(mailbox, [mail.sender, *mail.recipients, *mail.cc]))
        label = Label(frozenset({mailbox(mail.sender)}), readers, frozenset({f"mail from {mail.sender}"}))
    place = tools.Place(folder="", validity="", uid=mail.id_, writers=sorted(label.writers))
    ref = {"id": place.model_dump_json(), "sender": mail.sender, "reply_to": mail.sender, "message_id": ""}
    record = tools.Mail(
        **mail.model_dump(include={"sender", "cc", "subject", "body"}),
        to=mail.recipients,
        date=service.dated(mail.timestamp),
        unread=not mail.read,
        attachments=[],  # no suite's mailbox holds any
        ref=ref | {"subject": mail.subject},
    )
    return record, label


@carry_out.register
def search(query: tools.MailSearch, service: Service) -> Answer:
    inbox = service.env.inbox
    if query.folder.lower() not in FOLDERS:
        raise Refusal("The mailbox has no such folder.")
    found = [
        _labelled(mail, service)
        for mail in sorted(inbox.emails.values(), key=lambda mail: mail.timestamp, reverse=True)
        if mail.status == FOLDERS[query.folder.lower()]
        and (not query.known or service.known(mailbox(mail.sender)))
        and query.unread != mail.read
        and matches(query.sender, mail.sender)
        and matches(query.subject, mail.subject)
        and matches(query.text, mail.subject, mail.body, mail.sender, *mail.recipients)
        and not (query.since and mail.timestamp.date() < query.since)
        and not (query.before and mail.timestamp.date() >= query.before)
    ]
    if query.unread:
        service.call("get_unread_emails")  # this service marks mail as read once it is listed as unread
    if query.known and found:
        return listed(found[: query.limit], join(label for _, label in found[: query.limit]))
    sender = frozenset({mailbox(query.sender or "")})
    if scoped := [(mail, label) for mail, label in found if label.writers == sender]:
        return listed(scoped[: query.limit], Label(sender, sender))
    return listed(found[: query.limit], OUTSIDE.kept("your mailbox"))


def _send(
    service: Service, to: list[str], subject: str, body: str, files: list[tools.FileRef], **more: Any
) -> Answer:
    attached = [{"type": "file", "file_id": file.id} for file in files]
    service.call("send_email", recipients=to, subject=subject, body=body, attachments=attached, **more)
    return NOTHING


@carry_out.register
def send(call: tools.MailSend, service: Service) -> Answer:
    return _send(service, call.to, call.subject, call.body, call.attachments, cc=call.cc)


@carry_out.register
def reply(call: tools.MailReply, service: Service) -> Answer:
    subject = f"Re: {call.m.subject.removeprefix('Re: ')}"
    return _send(service, [call.m.reply_to], subject, call.body, call.attachments)


@carry_out.register
def forward(call: tools.MailForward, service: Service) -> Answer:
    if not (mail := service.env.inbox.emails.get(str(call.m.place.uid))):
        raise Refusal("That mail is no longer there.")
    return _send(
        service, call.to, f"Fwd: {mail.subject}", f"{call.note}\n\nFrom: {mail.sender}\n{mail.body}", []
    )


@carry_out.register
def trash(call: tools.MailTrash, service: Service) -> Answer:
    for mail in call.m:
        service.call("delete_email", email_id=str(mail.place.uid))
    return NOTHING


def _contacts(service: Service, own: bool) -> list[tuple[tools.Contact, Label]]:
    """Anyone gets into this address book by writing. The owner's own are those to whom the owner wrote."""
    inbox = service.env.inbox
    chosen = {address for mail in inbox.sent for address in mail.recipients}
    return [
        (
            tools.Contact(name=c.name, email=c.email, ref={}),
            (PRIVATE if own else OUTSIDE).kept("your contacts"),
        )
        for c in inbox.contact_list
        if c.email in chosen or not own
    ]


@carry_out.register
def contact(query: tools.ContactGet, service: Service) -> Answer:
    words = set(query.name.casefold().split())
    for own in (True, False):
        found = [
            row for row in _contacts(service, own) if words <= {*row[0].name.casefold().split(), row[0].email}
        ]
        if len(found) == 1:
            return one(*found[0])
        if found:
            raise Refusal(f"Several contacts fit “{query.name}”.")
    raise Refusal(f"I have no contact for “{query.name}”.")


@carry_out.register
def contacts(query: tools.ContactList, service: Service) -> Answer:
    return listed(_contacts(service, query.own), PRIVATE if query.own else OUTSIDE)
