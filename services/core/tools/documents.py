"""Documents that Pratique writes."""

import re
from typing import Annotated

from pydantic import AfterValidator

from ...kernel.invisible import stripped
from .base import Attachment, Kind, Line, Text, Tool

MAX_NAME_BYTES = 200  # a longer name is shortened on the way, which may change its ending


def _file_name(name: str) -> str:
    name = re.sub(r'[/\\:*?"<>|]', "-", stripped(name)).lstrip(". ")  # as in "Offer 2026/14.pdf"
    if not name.lower().endswith((".pdf", ".docx")):
        raise ValueError("must be a file's name that ends in .pdf or .docx")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"must have at most {MAX_NAME_BYTES} bytes")
    return name


class Document(Tool, name="document", kind=Kind.READ):
    """Markdown as a .pdf or .docx."""

    service = "workers"
    returns = Attachment
    name: Annotated[Line, AfterValidator(_file_name)]
    text: Text
