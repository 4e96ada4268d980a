"""Writing mail. Whatever text goes into a header stays text."""

import re
from dataclasses import dataclass, field
from email.header import Header
from email.message import Message
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import formataddr, formatdate, make_msgid
from hashlib import sha256
from uuid import uuid4

from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import Author, File, Stamp
from . import headers
from .acts import quoting
from .declaration import MailDraft, MailForward, MailReply, MailSend
from .refs import MailRef

MAX_ATTACHED_BYTES = 18_000_000  # 25 MB once encoded, which is where most servers stop
MAX_NAME_BYTES = 250
MEDIA_TYPE = re.compile(r"(?!multipart/|message/)[a-z]{1,20}/[a-z0-9.+-]{1,100}")  # those two ban base64
CHARSET = re.compile(r";\s*charset=([\w:.-]{1,40})", re.ASCII)
UNFIT_FOR_SMTP = re.compile(rb"\0|\r(?!\n)|(?<!\r)\n|^[^\r\n]{999}", re.MULTILINE)
ID_HEADER = re.compile(rb"^Message-ID:\s{0,9}(<[!-~]{1,900}>)", re.IGNORECASE | re.MULTILINE)
OUR_ID = "pratique"  # in the Message-ID of each mail that Pratique writes
NOBODY = Author()
# A mail program keeps its own notes in a draft's header block. The others are written anew.
DRAFT_ONLY = r"date|user-agent|fcc|x-(mozilla|account-key|identity-key|apple|uniform-type|universally)[\w-]*"


@dataclass
class Heading:
    to: list[str]
    subject: str
    cc: list[str] = field(default_factory=list)
    bcc: list[str] = field(default_factory=list)
    answered: MailRef | None = None

    @property
    def answers(self) -> str:
        return self.answered.message_id if self.answered else ""

    @property
    def recipients(self) -> list[str]:
        return list(dict.fromkeys(self.to + self.cc + self.bcc))


def message_id(message: bytes) -> str:
    found = ID_HEADER.search(message, 0, max(message.find(b"\r\n\r\n"), 0))
    return found[1].decode() if found else ""


def stamp(message: bytes, *, from_owner: bool = True) -> Stamp:
    id = message_id(message)
    return Stamp(id=f"mail {id}", digest=sha256(message).hexdigest(), ours=from_owner and f".{OUR_ID}@" in id)


def _text(body: str) -> Message:
    return MIMEText(body, "plain", "utf-8")


def _file(name: str, file: File) -> Message:
    part = MIMEApplication(file.content)
    if MEDIA_TYPE.fullmatch(kind := file.content_type.partition(";")[0].strip().lower()):
        part.replace_header("Content-Type", kind)
    # Not where the gate has judged the file by its text: under a charset, it could show another.
    if file.text is None and (charset := CHARSET.search(file.content_type)):
        part.set_param("charset", charset[1])
    name = "".join(char if char.isprintable() and char not in "/\\" else "_" for char in name)
    name = name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore") or "file"
    plain = re.fullmatch(r"[\w .()-]+", name, re.ASCII)
    part.add_header("Content-Disposition", "attachment", filename=name if plain else ("utf-8", "", name))
    return part


def _prefixed(prefix: str, subject: str) -> str:
    return subject if subject.lower().startswith(prefix.lower()) else f"{prefix} {subject}"


def _is_plain(text: str) -> bool:
    """Not if it is ASCII that looks encoded, or the recipient would read what the gate did not."""
    return text.isascii() and text.isprintable() and "=?" not in text and len(text) < 900


def _from(name: str, address: str) -> str:
    if _is_plain(name):
        return formataddr((name, address))
    return f"{Header(name, 'utf-8', header_name='From').encode()} <{address}>"


def _sealed(message: Message, sender: str, heading: Heading, name: str = "") -> bytes:
    message["From"] = _from(name, sender)
    for header, addresses in (("To", heading.to), ("Cc", heading.cc), ("Bcc", heading.bcc)):
        if addresses:
            message[header] = ",\n ".join(addresses)
    subject = heading.subject
    message["Subject"] = (
        subject if _is_plain(subject) else Header(subject, "utf-8", header_name="Subject").encode()
    )
    if heading.answers:
        message["In-Reply-To"] = heading.answers
    if heading.answered and (ids := f"{heading.answered.references} {heading.answers}".split()):
        message["References"] = "\n ".join(dict.fromkeys(ids))
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(OUR_ID, domain=sender.partition("@")[2])
    message["User-Agent"] = OUR_ID.title()  # some servers replace the Message-ID
    return message.as_bytes(policy=compat32.clone(linesep="\r\n", max_line_length=0))


def _without(message: bytes, names: str) -> bytes:
    """Takes the fields whose names fit a pattern out of the header block."""
    end = found.start() + 1 if (found := re.search(rb"\n\r?\n", message)) else len(message)
    return re.sub(rf"(?im)^({names}):.*\n([ \t].*\n)*".encode(), b"", message[:end]) + message[end:]


def without_bcc(message: bytes) -> bytes:
    return _without(message, "bcc")


def automatic(message: bytes, *, answers: bool = False) -> bytes:
    """Marked so that no program answers it (RFC 3834). Exchange heeds only the second field."""
    kind = b"auto-replied" if answers else b"auto-generated"
    marks = b"Auto-Submitted: %b\r\nX-Auto-Response-Suppress: OOF, AutoReply\r\n" % kind
    return marks + _without(message, "auto-submitted|x-auto-response-suppress")


def heading(call: MailSend | MailReply | MailDraft) -> Heading:
    match call:
        case MailSend():
            return Heading(call.to, call.subject, call.cc, call.bcc)
        case MailReply(m=mail):
            cc = mail.others() if call.all else []
            return Heading(mail.addressees(), _prefixed("Re:", mail.subject), cc, answered=mail)
        case MailDraft(reply_to=[mail]):
            subject = call.subject or _prefixed("Re:", mail.subject)
            return Heading(call.to or mail.addressees(), subject, call.cc, answered=mail)
    return Heading(call.to, call.subject, call.cc)


def compose(
    call: MailSend | MailReply | MailDraft, files: list[File], sender: str, author: Author = NOBODY
) -> tuple[bytes, list[str]]:
    """The message and its recipients."""
    if len(files) != len(call.attachments):
        raise Refusal(tr("An attachment is missing, so I did nothing. Send me the file again."))
    if sum(len(file.content) for file in files) > MAX_ATTACHED_BYTES:
        raise Refusal(
            tr("A mail can carry {mb} MB of files. Attach fewer at once.", mb=MAX_ATTACHED_BYTES // 10**6)
        )
    its, text = heading(call), author.signed(call.body)
    if its.answered and (quotation := quoting.quotation(its.answered, its.recipients, sender)):
        text = f"{text.rstrip()}\n\n{quotation}\n"
    named = zip(call.attachments, files, strict=True)  # by the names that the gate saw
    parts = [_text(text), *(_file(ref.name, file) for ref, file in named)]
    message = MIMEMultipart(_subparts=parts) if files else parts[0]
    return _sealed(message, sender, its, author.name), its.recipients


def finished(draft: bytes, recipients: list[str], sender: str) -> bytes:
    """A draft as it goes out. Its body is never parsed."""
    head = draft.partition(b"\r\n\r\n")[0] + b"\r\n\r\n"
    if UNFIT_FOR_SMTP.search(draft) or headers.recipients(head, sender.lower()) != recipients:
        raise Refusal(tr("I cannot send that draft as it is. Send it from your mail program."))
    new = f"Date: {formatdate()}\r\nUser-Agent: {OUR_ID.title()}\r\n"
    if not message_id(draft):
        new += f"Message-ID: {make_msgid(OUR_ID, domain=sender.partition('@')[2])}\r\n"
    return new.encode() + _without(draft, DRAFT_ONLY)


def forward(call: MailForward, original: bytes, sender: str, author: Author = NOBODY) -> bytes:
    """The original goes in byte for byte, and is never parsed. Only its Bcc stays behind."""
    mark, original = uuid4().hex, without_bcc(original)
    if UNFIT_FOR_SMTP.search(original):
        part = _file("forwarded.eml", File(name="", content_type="", content=original))
    else:
        part = Message()
        part["Content-Type"] = "message/rfc822"
        part["Content-Disposition"] = 'inline; filename="forwarded.eml"'
        part["Content-Transfer-Encoding"] = "7bit" if original.isascii() else "8bit"
        part.set_payload(mark)
    if call.m.sender:
        credit = tr("Forwarded mail from {sender}, attached unchanged.", sender=call.m.sender)
    else:
        credit = tr("Forwarded mail from an unknown sender, attached unchanged.")
    text = f"{author.signed(call.note)}\n\n{credit}".strip()
    message = MIMEMultipart(boundary=uuid4().hex, _subparts=[_text(text), part])
    sealed = _sealed(message, sender, Heading(call.to, _prefixed("Fwd:", call.m.subject)), author.name)
    return sealed.replace(mark.encode(), original)


def invitation(subject: str, body: str, method: str, event: bytes, sender: str, to: list[str]) -> bytes:
    """An iMIP message (RFC 6047)."""
    part = MIMEText(event.decode(), "calendar", "utf-8")
    part.set_param("method", method)
    return _sealed(MIMEMultipart("alternative", _subparts=[_text(body), part]), sender, Heading(to, subject))
