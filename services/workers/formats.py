"""Mail, HTML and PDF to text."""

import codecs
import io
import mimetypes
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import TypedDict, cast

import webencodings
from inscriptis import get_text
from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError

MAX_TEXT_CHARS = 100_000
MAX_ATTACHMENTS = 50
MAX_DEPTH = 5
TEXT_TYPES = ("text/", "application/json", "application/xml")


class Document(TypedDict):
    name: str
    text: str


class Letter(TypedDict):
    subject: str
    body: str
    attachments: list[Document]


def unreadable(cause: str) -> str:
    return f"[unreadable: {cause}]"


def _tidy(text: str) -> str:
    text = "\n".join(text.encode(errors="replace").decode().splitlines())
    cut = f"\n[cut after {MAX_TEXT_CHARS} characters]" if len(text) > MAX_TEXT_CHARS else ""
    return text[:MAX_TEXT_CHARS].strip() + cut


def _decoded(content: bytes, charset: str | None) -> str:
    """Mail declares its charset, and a stray byte must not hide the rest. A file has none: it is UTF-8."""
    if charset:
        encoding = webencodings.lookup(charset) if charset != "us-ascii" else None
        return str(webencodings.decode(content, encoding or webencodings.UTF8)[0])
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return unreadable("it is not UTF-8; save it as UTF-8")


def _pdf(content: bytes) -> str:
    text = ""
    try:
        for page in PdfReader(io.BytesIO(content)).pages:
            if len(text := f"{text}\n{page.extract_text()}") > MAX_TEXT_CHARS:
                break
    except FileNotDecryptedError:
        return unreadable("the PDF needs a password")
    except Exception:  # a damaged file can make pypdf raise anything
        return unreadable("the PDF is damaged")
    return text if text.strip() else unreadable("the PDF has no text; it may be a scan")


def document(
    name: str, content_type: str, content: bytes, charset: str | None = None, depth: int = 0
) -> Document:
    if content_type in ("", "application/octet-stream"):
        content_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    if content_type == "application/pdf":
        text = _pdf(content)
    elif content_type == "message/rfc822":
        text = _quoted(_message(content), depth)
    elif not content_type.startswith(TEXT_TYPES):
        text = unreadable(f"I cannot read {content_type[:80]} files")
    else:
        text = _decoded(content, charset)
        text = get_text(text) if content_type == "text/html" else text
    return {"name": _tidy(name[:255]), "text": _tidy(text)}


def _message(content: bytes) -> EmailMessage:
    return message_from_bytes(content.removeprefix(codecs.BOM_UTF8), policy=policy.default)


def _header(message: EmailMessage, name: str) -> str:
    try:
        return _tidy(str(message.get(name, ""))[:900])
    except Exception:  # the standard library's header parser fails in many ways on malformed headers
        return unreadable("a malformed header")


def _quoted(message: EmailMessage, depth: int) -> str:
    """A mail inside another, or sent as a file."""
    if depth >= MAX_DEPTH:
        return unreadable("mails are nested too deeply")
    inner = _letter(message, depth + 1, attachments=True)
    head = "".join(f"{name}: {_header(message, name)}\n" for name in ("From", "To", "Date", "Subject"))
    files = "".join(f"\n\nAttachment {file['name']}:\n{file['text']}" for file in inner["attachments"])
    return f"{head}\n{inner['body']}{files}"


def _leaves(part: EmailMessage, shown: bool = True) -> Iterator[tuple[EmailMessage, bool]]:
    """Each leaf, and whether a mail program would show it: of alternatives, it shows only the last."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part, shown
        return
    parts = cast(list[EmailMessage], part.get_payload())
    texts = [p for p in parts if p.get_content_type() in ("text/plain", "text/html") or p.is_multipart()]
    for child in parts:
        superseded = part.get_content_subtype() == "alternative" and child is not (texts or parts)[-1]
        yield from _leaves(child, shown and not superseded)


def _letter(message: EmailMessage, depth: int, attachments: bool) -> Letter:
    bodies: dict[bool, list[str]] = {True: [], False: []}
    files: list[Document] = []
    for part, shown in _leaves(message):
        kind, name = part.get_content_type(), part.get_filename() or ""
        content = cast(bytes | None, part.get_payload(decode=True)) or b""
        inline = not name and not part.is_attachment()
        if inline and kind in ("text/plain", "text/html", "text/enriched"):
            bodies[shown].append(document("", kind, content, part.get_content_charset("utf-8"))["text"])
        elif kind.startswith("multipart/") or (kind.startswith("image/") and not part.is_attachment()):
            continue  # an empty container, or a picture in the text
        elif not attachments or len(files) >= MAX_ATTACHMENTS:
            files.append({"name": _tidy(name[:255]), "text": unreadable("too large or too complex")})
        elif kind == "message/rfc822" and part.is_multipart():
            text = _quoted(cast(EmailMessage, part.get_payload(0)), depth)
            files.append({"name": _tidy(name[:255]) or "forwarded.eml", "text": _tidy(text)})
        else:
            files.append(document(name or "unnamed", kind, content, part.get_content_charset("utf-8"), depth))
    body = "\n\n".join(filter(None, bodies[True])) or "\n\n".join(filter(None, bodies[False]))
    return {
        "subject": _header(message, "Subject"),
        "body": _tidy(body),
        "attachments": files[: 2 * MAX_ATTACHMENTS],
    }


def letter(content: bytes, attachments: bool = True) -> Letter:
    return _letter(_message(content), 0, attachments)
