"""A mail's parts, sorted into its body, its attachments, and notes on what was not read."""

import base64
import re
from urllib.parse import unquote

from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import File
from ..documents import formats, pictures
from ..documents.formats import Attachment, Document, ParsedMail
from ..documents.kinds import kind_of
from ..truncation import shortened
from . import body, headers, history, mime, reports, wrappers
from .mime import Part

MAX_HEADER_CHARS = 900
MAX_SENDER_NAME_CHARS = 200
MAX_ATTACHMENTS = 50  # that are read
MAX_LISTED = 100
MAX_KEPT_BYTES = 20_000_000  # of one mail's attachments
MAX_WRAPPERS = 10
MAX_PIXEL_PX = 16  # a side of a spacer or tracking pixel
MAX_LOGO_PX = 200  # the shorter side of a logo, or the width that it is shown at
MAX_BANNER_PX = 800
MAX_LOGO_BYTES = 30_000  # if its size in pixels is not known

_CAMERA_NAME = re.compile(r"(img|pxl|dsc\w?)[_-]?\d|photo|screen ?shot|bildschirmfoto", re.IGNORECASE)


class _Parts:
    def __init__(self, mail: Part, unwrap: bool) -> None:
        self.shown: list[Part] = []
        self.alternatives: list[Part] = []
        self.files: list[Part] = []
        self.notes: list[str] = []
        self._wrappers_left = MAX_WRAPPERS if unwrap else 0
        self._add(mail, shown=True)

    def _add(self, part: Part, shown: bool) -> None:
        if part.kind == "multipart/encrypted":
            self.notes.append(formats.unreadable(tr(wrappers.ENCRYPTED)))
        if part.cut_off:
            self.notes.append(tr("[the mail has no proper end, so its last part may be cut off]"))
        if children := part.parts:
            texts = [child for child in children if child.kind in body.KINDS[:2] or child.parts]
            # Of alternatives, a mail program shows only one: the last, but HTML before plain text.
            best = ([text for text in texts if text.kind != "text/plain"] or texts or children)[-1]
            for child in children:
                self._add(child, shown and (child is best or part.kind != "multipart/alternative"))
            if re.search("(?im)^content-type:", rest := part.epilogue or ""):  # a boundary was used twice
                self.shown.append(mime.made("multipart/mixed", rest.encode(errors="surrogateescape")))
        elif wrappers.wraps(part) and self._wrappers_left:
            self._unwrap(part, shown)
        elif part.kind.startswith("multipart/") or (
            part.kind in body.KINDS and not part.name and not part.attached
        ):
            (self.shown if shown else self.alternatives).append(part)
        else:
            self.files.append(part)
            if part.kind in reports.KINDS:
                self.notes += reports.notes(part.content())

    def _unwrap(self, part: Part, shown: bool) -> None:
        self._wrappers_left -= 1
        try:
            inside, notes = wrappers.unwrapped(part)
        except Refusal as refusal:
            name = formats.file_name(part.name or part.kind)
            self.notes.append(tr("[{name} was not read: {cause}]", name=name, cause=refusal))
            self.files.append(part)
            return
        self.notes += notes
        for child in inside:
            child.unwrapped = True
            self._add(child, shown)


def _is_decoration(part: Part, widths: dict[str, int | None]) -> bool:
    """Whether it is a logo or the like. Phones put photos into the text in just the same way."""
    if not part.kind.startswith("image/") or part.attached:
        return False
    content, id = part.content(), part.header("Content-ID").strip("<>")
    embedded = bool(id) or "Content-Location" in part
    try:
        short, long = sorted(pictures.size(content))
    except Refusal:
        return embedded and len(content) <= MAX_LOGO_BYTES and not _CAMERA_NAME.match(part.name)
    if long <= MAX_PIXEL_PX:
        return True
    if not embedded or _CAMERA_NAME.match(part.name):
        return False
    width = widths.get(f"cid:{id}")
    return (width is not None and width <= MAX_LOGO_PX) or (short <= MAX_LOGO_PX and long <= MAX_BANNER_PX)


def _file(part: Part) -> File:
    """Its type keeps a text's charset, but not UTF-8: that is tried anyway, and often wrongly declared."""
    is_mail = part.kind in mime.MAILS
    name = formats.file_name(part.name) or ("forwarded.eml" if is_mail else "unnamed")
    file = File(
        name=name,
        content_type=mime.MAILS[0] if is_mail else formats.file_name(part.kind),
        content=part.content(),
    )
    if part.charset not in (None, "utf-8", "utf8", "us-ascii") and kind_of(file) in ("text", "html", "xml"):
        file.content_type += f"; charset={part.charset}"
    return file


def _attachments(parts: list[Part], depth: int, wanted: bool) -> list[Attachment]:
    found: list[Attachment] = []
    room, text_room = MAX_KEPT_BYTES, formats.MAX_DOCUMENT_CHARS
    for file in map(_file, parts[:MAX_LISTED]):
        if len(found) >= MAX_ATTACHMENTS or not wanted:
            cause = (
                tr("only a mail's first {most} attachments are read", most=MAX_ATTACHMENTS)
                if len(found) >= MAX_ATTACHMENTS
                else tr("too large or too complex")
            )
            read: Document = {"name": file.name, "text": formats.unreadable(cause), "whole": False}
            kept = b""
        else:
            read = formats.document(file, depth=depth, limit=max(text_room, formats.MAX_TEXT_CHARS))
            kept = file.content if len(file.content) <= room else b""
        room, text_room = room - len(kept), text_room - len(read["text"])
        found.append({**read, "content_type": file.content_type, "content": base64.b64encode(kept).decode()})
    return found


def _header(mail: Part, name: str) -> str:
    return shortened(mail.header(name), MAX_HEADER_CHARS)


def _joined(texts: list[str], notes: list[str]) -> str:
    return "\n".join(filter(None, [formats.tidy("\n\n".join(filter(None, texts))), *notes]))


def _read(mail: Part, depth: int, attachments: bool) -> ParsedMail:
    parts = _Parts(mail, unwrap=attachments)
    texts, links, shown_pictures = body.read(parts.shown, parts.alternatives)
    widths = {unquote(source): width for source, width in shown_pictures}
    files = [part for part in parts.files if not _is_decoration(part, widths)]
    unread = len(parts.files) - len(files)
    unread += sum(  # those that are pasted or lie on the web, and may hold the message
        not texts or source.startswith("data:image/") or (width or 0) > MAX_LOGO_PX
        for source, width in widths.items()
        if not source.startswith("cid:")
    )
    notes = [*list(dict.fromkeys(parts.notes))[:MAX_LISTED], *links.notes()]
    if unread:
        notes.append(tr("[pictures in the text that were not read: {pictures}]", pictures=unread))
    if len(files) > MAX_LISTED:
        notes.append(tr("[attachments that are not listed: {n}]", n=len(files) - MAX_LISTED))
    subject = _header(mail, "Subject")
    name = headers.display_name(mail.get("From", ""))
    return {
        "sender_name": shortened(name, MAX_SENDER_NAME_CHARS),
        "subject": subject,
        "body": _joined(texts, notes),
        "new_text": _joined(history.new_texts(texts, subject, "In-Reply-To" in mail), notes),
        "links": links.listed(),
        "attachments": _attachments(files, depth, attachments),
    }


def read(content: bytes, attachments: bool) -> ParsedMail:
    return _read(mime.parsed(content), 0, attachments)


def as_text(content: bytes, depth: int) -> str:
    """A mail inside another, or sent as a file."""
    if depth >= formats.MAX_DEPTH:
        raise Refusal(tr("mails are nested too deeply"))
    inner = _read(mail := mime.parsed(content), depth + 1, attachments=True)
    names = ["From", "To", *(["Cc"] if "Cc" in mail else []), "Date", "Subject"]
    head = "".join(f"{name}: {_header(mail, name)}\n" for name in names)
    files = "".join(
        f"\n\n{tr('Attachment {name}:', name=file['name'])}\n{file['text']}" for file in inner["attachments"]
    )
    return f"{head}\n{inner['body']}{files}"
