"""Files and mail to text. Runs only in the confined child, except `unreadable`, `failed` and `tidy`."""

import re
from typing import NotRequired, TypedDict
from zoneinfo import ZoneInfo

from ...core.errors import Refusal
from ...core.language import tr, tr_later
from ...core.messages import File
from ...moved import keep_old_names
from ..truncation import shortened
from . import archives, contact_cards, pdfs, pictures, plain_text, tables
from .kinds import WORKBOOKS, charset_of, decoded, is_table, readable_kind

MAX_TEXT_CHARS = 100_000  # of a mail's body. A document keeps this much however many others come with it
MAX_DOCUMENT_CHARS = 2_000_000  # about 700 pages
MAX_NAME_CHARS = 255
MAX_DEPTH = 5
MAX_DATA_BYTES = 5_000_000
PICTURE = tr_later("[a picture]")


class Document(TypedDict):
    name: str
    text: str
    whole: bool  # a recipient sees just `text`, so the gate may judge the file by it
    error: NotRequired[str]  # why it could not be read
    links: NotRequired[list[dict[str, str]]]  # of a fetched page


class Attachment(Document):
    content_type: str
    content: str  # in base64; empty if it was not kept


class Link(TypedDict):
    text: str
    url: str


class ParsedMail(TypedDict):
    sender_name: str
    subject: str
    body: str
    new_text: str  # the body without quoted history
    links: list[Link]
    attachments: list[Attachment]


def unreadable(cause: str) -> str:
    return tr("[unreadable: {cause}]", cause=cause)


def file_name(name: str) -> str:
    return tidy(shortened(name, MAX_NAME_CHARS, ending=20))  # its ending tells its kind


def failed(file: File, refusal: Refusal) -> Document:
    cause = tidy(str(refusal))
    return {"name": file_name(file.name), "text": unreadable(cause), "whole": False, "error": cause}


def tidy(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    cut = "\n" + tr("[cut after {most} characters]", most=limit) if len(text) > limit else ""
    return "\n".join(text[:limit].encode(errors="replace").decode().splitlines()).strip() + cut


def _shown(cell: str) -> str:
    return (
        f"{cell} {cell.currency}".rstrip() if isinstance(cell, tables.Number) and cell.number_format else cell
    )


def _sheets(file: File, kind: str, limit: int) -> str:
    from .office import workbooks

    lines, size, sheet = [], 0, None
    for row in tables.rows(file, marked=True):
        if row.sheet != sheet:
            lines.append("\n" + tr("Sheet {name}:", name=(sheet := row.sheet)))
        lines.append("\t".join(map(_shown, row.cells)).rstrip())
        if (size := size + len(lines[-1])) > limit:
            return "\n".join(lines)
    return "\n".join([*lines, *workbooks.beside_cells(kind, file.content)])


def _office(file: File, kind: str) -> str:
    from .office import microsoft, open_document

    read = {"docx": microsoft.docx, "pptx": microsoft.pptx, "odt": open_document.text}[kind]
    return re.sub(r"\n{3,}", "\n\n", read(file.content))


def _archive(file: File, limit: int, depth: int) -> str:
    if depth >= MAX_DEPTH:
        raise Refusal(tr("mails are nested too deeply"))
    texts, size = [], 0
    for member in list(archives.members(file)):  # so that its limits refuse it before any is parsed
        try:
            text = text_of(member, limit - size, depth=depth + 1).strip()
        except Refusal as refusal:
            text = unreadable(str(refusal))
        texts.append(f"{tr('File {name}:', name=file_name(member.name))}\n{text}")
        if (size := size + len(texts[-1])) > limit:
            break
    return "\n\n".join(texts)


def text_of(file: File, limit: int = MAX_TEXT_CHARS, charset: str | None = None, depth: int = 0) -> str:
    """It may stop once it is past `limit`."""
    charset = charset or charset_of(file)
    match kind := readable_kind(file):
        case "pdf":
            return pdfs.text(file.content, limit)
        case "picture":
            pictures.size(file.content)  # refuses one that no model could be shown
            return tr(PICTURE)
        case _ if kind in WORKBOOKS:
            return _sheets(file, kind, limit)
        case "docx" | "pptx" | "odt":
            return _office(file, kind)
        case "zip":
            return _archive(file, limit, depth)
        case "mail":
            from ..mails import reading

            return reading.as_text(file.content, depth)
        case "html":
            from . import html_text

            return html_text.of(decoded(file.content, charset), limit)
    text = decoded(file.content, charset)
    return contact_cards.text(text) if re.match(r"(?i)\s*BEGIN:VCARD\s", text) else text


def document(
    file: File, charset: str | None = None, depth: int = 0, limit: int = MAX_DOCUMENT_CHARS
) -> Document:
    try:
        text = text_of(file, limit, charset, depth)
    except Refusal as refusal:
        return failed(file, refusal)
    whole = len(text) <= MAX_TEXT_CHARS and text == plain_text.of(file)
    read: Document = {"name": file_name(file.name), "text": tidy(text, limit), "whole": whole}
    if file.url and readable_kind(file) == "html":
        from . import page_links

        read["links"] = page_links.of(decoded(file.content, charset or charset_of(file)), file.url)
    return read


def data(file: File) -> str | list[list[str]]:
    """A table's rows or a text, for code. It is never cut: code would compute a wrong result from a part."""
    rows = tables.table(file) if is_table(file) else None
    text = text_of(file, MAX_DATA_BYTES) if rows is None else "".join(map("".join, rows))
    if readable_kind(file) == "picture":
        raise Refusal(tr("it is a picture, which code cannot read; ask about its text instead"))
    if len(content := text.encode(errors="replace")) > MAX_DATA_BYTES:
        raise Refusal(tr("it holds more than {mb} MB of text; send a part of it", mb=MAX_DATA_BYTES // 10**6))
    return content.decode() if rows is None else rows


def events(file: File, zone: ZoneInfo) -> object:
    from ...core.events import read

    charset = charset_of(file)
    return read(decoded(file.content, charset).encode() if charset else file.content, zone)


def parse_mail(content: bytes, attachments: bool = True) -> ParsedMail:
    from ..mails import reading

    return reading.read(content, attachments)


keep_old_names(__name__)
