"""`document`: Markdown as a PDF or a Word file. Runs only in the confined child."""

import base64

from . import layout, markdown, pdf_document, word_document

WRITERS = {"pdf": pdf_document.pdf, "docx": word_document.docx}
TYPES = {
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


def made(ending: str, source: str, currency: str) -> tuple[str, str]:
    """All the text that it shows, and the file in Base64. The owner's currency chooses the paper."""
    blocks = markdown.blocks(source)
    text = markdown.text_of(blocks)
    content = WRITERS[ending](blocks, layout.page_for(currency), layout.language(text))
    return text, base64.b64encode(content).decode()
