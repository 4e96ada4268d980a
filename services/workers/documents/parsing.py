"""Files to text, each in a confined child process of its own."""

import asyncio
import base64
import re
from contextlib import suppress
from itertools import count
from typing import Any

from pydantic import BaseModel, JsonValue

from ...core.config.boot import Boot
from ...core.errors import Refusal
from ...core.language import tr
from ...core.llm.models import Model
from ...core.messages import File, Parse
from .. import reader, voice
from ..isolation.child import FAILED, isolated
from . import formats, pictures, plain_text
from .kinds import kind_of

MAX_HEAD_BYTES = 1_000_000
TRIGGERED_CHARS = 300_000  # of documents that an outsider's mail can have a rule's model read
MARK_CHARS = 200  # a text that is marked as cut already is not cut again for that
MAX_TRANSCRIPT_TOKENS = 16_000  # ten full pages
TRANSCRIBE = (
    "Transcribe all the text in the pictures exactly, in its own language, with a table's rows on one line "
    "each. Then say in a sentence or two what the pictures show."
)


class Transcript(BaseModel):
    value: str


def _verified(read: Any, file: File) -> Any:
    """Checks `whole` again: a compromised child could claim it for any file, and so avoid a card."""
    text = plain_text.of(file)
    whole = (
        text is not None
        and len(text) <= formats.MAX_TEXT_CHARS
        and (read["name"], read["text"]) == (file.name, formats.tidy(text))
    )
    return read | {"whole": whole}


def _attachment(read: Any) -> Any:
    if not read["whole"]:
        return read
    content = base64.b64decode(read["content"])
    return _verified(read, File(name=read["name"], content_type=read["content_type"], content=content))


async def _document(file: File, job: Parse, model: Model) -> Any:
    try:
        read = await isolated(formats.document, file)
    except Refusal as refusal:
        return formats.failed(file, refusal)
    if read["whole"]:
        return _verified(read, file)
    if kind_of(file) not in pictures.KINDS or "error" in read:
        return read
    try:
        shown = await isolated(pictures.of, file)
        if not shown["jpegs"]:
            return read
        seen = await reader.ask(model, job, TRANSCRIBE, file.name, shown, Transcript, MAX_TRANSCRIPT_TOKENS)
        more = seen.value
        if shown["left_out"]:
            more += "\n" + tr(
                "[{n} more scanned pages were not read; send them separately]", n=shown["left_out"]
            )
    except Refusal as refusal:
        more, read["error"] = formats.unreadable(str(refusal)), str(refusal)
    return read | {
        "text": f"{read['text'].removeprefix(tr(formats.PICTURE))}\n\n{formats.tidy(more)}".strip()
    }


async def _sound(file: File, boot: Boot) -> Any:
    try:
        return {"name": file.name, "text": formats.tidy(await voice.transcribe(file, boot))}
    except Refusal as refusal:
        return formats.failed(file, refusal)


async def _mail(file: File) -> Any:
    cause = tr("the mail is too large")
    if file.content_type != "text/rfc822-headers":
        for attachments in (True, False):
            with suppress(Refusal):
                parsed = await isolated(formats.parse_mail, file.content, attachments)
                return parsed | {"attachments": list(map(_attachment, parsed["attachments"]))}
        cause = tr(FAILED)
    named = {"sender_name": "", "subject": ""}
    with suppress(Refusal):
        head = re.split(rb"\n\r?\n", file.content[:MAX_HEAD_BYTES], maxsplit=1)[0]
        named = await isolated(formats.parse_mail, head, False)
    mark = formats.unreadable(cause)
    return named | {"body": mark, "new_text": mark, "links": [], "attachments": []}


def _share(documents: list[Any], room: int) -> None:
    """Cuts the longest until all fit, but none below what a mail's body may have. A plan holds them all."""
    for left, read in zip(count(len(documents), -1), sorted(documents, key=lambda read: len(read["text"]))):
        share = max(room // left, formats.MAX_TEXT_CHARS)
        if len(read["text"]) > share + MARK_CHARS:
            mark = tr(
                "[cut after {most} characters, as too much came at once; send this file by itself]",
                most=share,
            )
            read["text"] = f"{read['text'][:share]}\n{mark}"
        room -= len(read["text"])


async def parse(job: Parse, model: Model, boot: Boot) -> list[JsonValue]:
    """A file with a name gives an attachment's fields. One without is a mail, and gives a mail's."""

    async def read(file: File) -> Any:
        if not file.name:
            return await _mail(file)
        sound = file.content_type.startswith("audio/")
        return await (_sound(file, boot) if sound else _document(file, job, model))

    found = list(await asyncio.gather(*map(read, job.files)))
    documents = [document for one in found for document in one.get("attachments", [one])]
    _share(documents, TRIGGERED_CHARS if job.triggered else formats.MAX_DOCUMENT_CHARS)
    return found
