"""Files to text, each in a child of its own."""

import asyncio
from contextlib import suppress
from typing import Any

from pydantic import JsonValue
from pydantic_ai.models import Model

from ..core.messages import File, Parse
from ..core.settings import Refusal
from . import formats
from .child import FAILED, isolated


async def _document(file: File) -> Any:
    try:
        return await isolated(formats.document, file.name, file.content_type, file.content)
    except Refusal as refusal:
        return {"name": file.name, "text": formats.unreadable(str(refusal))}


async def _letter(file: File) -> Any:
    for attachments in (True, False):
        with suppress(Refusal):
            parsed = await isolated(formats.letter, file.content, attachments)
            if file.content_type == "text/rfc822-headers":
                parsed |= {"body": formats.unreadable("the mail is too large"), "attachments": []}
            return parsed
    return {"subject": "", "body": formats.unreadable(FAILED), "attachments": []}


async def parse(job: Parse, model: Model) -> list[JsonValue]:
    """A file with a name gives an attachment's fields. One without is a mail, and gives a mail's."""
    return list(
        await asyncio.gather(*(_document(file) if file.name else _letter(file) for file in job.files))
    )
