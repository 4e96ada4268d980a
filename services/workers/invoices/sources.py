"""The parts of a file that may be an invoice, best first. Runs only in the confined child."""

import base64
from collections.abc import Iterator

from pydantic import BaseModel

from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import File
from ..documents import formats, pdfs, pictures
from ..documents.kinds import kind_of, readable_kind
from . import einvoices
from .einvoices import Stated

MAX_READINGS = 4  # model calls for one mail: attachments, and its body last
LIKELY = ("pdf", "xml", "picture")


class Source(BaseModel):
    stated: Stated | None = None  # if it is an e-invoice
    text: str = ""  # as a person would see it
    jpegs: list[str] = []
    warnings: list[str] = []


def _structured(file: File) -> Source:
    source = Source()
    match readable_kind(file):
        case "zip":  # it may hold several, and the model would give just one
            raise Refusal(tr("it is an archive; send the invoices in it one by one"))
        case "xml":
            source.stated = einvoices.read(file.content)
        case "pdf":
            embedded, left_out = pdfs.embedded_xml(file.content)
            if left_out:
                source.warnings.append(
                    tr("Only the first {most} files inside the PDF were searched.", most=pdfs.MAX_EMBEDDED)
                )
            for content in embedded:
                try:
                    source.stated = source.stated or einvoices.read(content)
                except Refusal as refusal:
                    source.warnings.append(
                        tr("An XML file inside the PDF was not used: {cause}.", cause=refusal)
                    )
            if source.stated:
                source.text = formats.document(file)["text"]
    return source


def _for_model(file: File, source: Source) -> Source:
    text, shown = formats.text_of(file), pictures.of(file)
    if shown["left_out"] or len(text) > formats.MAX_TEXT_CHARS:
        source.warnings.append(tr("It is too long to read to the end, so check the total."))
    source.text, source.jpegs = formats.tidy(text), shown["jpegs"]
    return source


def _inside(mail: File, depth: int = 0) -> Iterator[File]:
    """Its attachments, those of forwarded mails too, and its body as a file without a name."""
    parsed = formats.parse_mail(mail.content)
    for found in parsed["attachments"]:
        content = base64.b64decode(found["content"])
        file = File(name=found["name"], content_type=found["content_type"], content=content)
        yield from (
            _inside(file, depth + 1) if kind_of(file) == "mail" and depth < formats.MAX_DEPTH else [file]
        )
    yield File(
        name="", content_type="text/plain", content=f"{parsed['subject']}\n\n{parsed['body']}".encode()
    )


def _in_mail(mail: File) -> list[Source]:
    files, skipped, found = list(_inside(mail)), [], []
    for file in sorted((file for file in files if file.name), key=lambda file: kind_of(file) not in LIKELY):
        try:
            found.append((file, _structured(file)))
        except Refusal as refusal:
            if kind_of(file) != "unknown":
                skipped.append(
                    tr("The attachment {name} was not read: {cause}.", name=file.name, cause=refusal)
                )
    sources = [source for _, source in found if source.stated]
    if len({source.stated.number for source in sources if source.stated}) > 1:
        skipped.append(tr("The mail holds several invoices. This is the first; send the others one by one."))
    if not sources:
        for file, source in found[: MAX_READINGS - 1]:
            try:
                sources.append(_for_model(file, source))
            except Refusal as refusal:
                skipped.append(
                    tr("The attachment {name} was not read: {cause}.", name=file.name, cause=refusal)
                )
        if len(found) > 1:
            skipped.append(
                tr("The mail has several attachments. This is the first invoice that I found in it.")
            )
        bodies = b"\n\n".join(file.content for file in files if not file.name)
        sources.append(Source(text=formats.tidy(bodies.decode())))
    for source in sources:
        source.warnings += skipped
    return sources


def sources(file: File) -> list[object]:
    if readable_kind(file) == "mail":
        found = _in_mail(file)
    else:
        source = _structured(file)
        found = [source if source.stated else _for_model(file, source)]
    return [source.model_dump(mode="json") for source in found]
