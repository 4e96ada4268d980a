"""A PDF's text, its scanned pages and the files embedded in it. For a child only."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.settings import Refusal

MAX_PAGES = 2000
MAX_EMBEDDED = 20
STAMP_CHARS = 80  # a scanner or a fax may add this much real text to a page
HYPHEN = "\ufffe"  # as pdfium gives one that ends a line
SCAN = "[page {} is a scan]"


@contextmanager
def opened(content: bytes) -> Iterator[Any]:
    import pypdfium2 as pdfium

    try:
        with pdfium.PdfDocument(content) as pdf:
            if len(pdf) > MAX_PAGES:
                raise Refusal(f"the PDF has more than {MAX_PAGES} pages; send the ones that matter")
            yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Refusal("the PDF needs a password; send a copy without one") from None
        raise Refusal("the PDF is damaged; download or export it again") from None


def pages(pdf: Any) -> Iterator[tuple[Any, str, bool]]:
    """Each page, its text, and whether it is a scan: one that shows something, but has next to no text."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    for page in pdf:
        text = page.get_textpage().get_text_range().replace(HYPHEN, "-").strip()
        shown = page.get_objects([FPDF_PAGEOBJ_IMAGE] if text else None)
        yield page, text, len(text) <= STAMP_CHARS and any(shown)
        page.close()


def text(content: bytes, limit: int) -> str:
    """Up to the page that passes `limit`."""
    parts, size = [], 0
    with opened(content) as pdf:
        for number, (_, words, scan) in enumerate(pages(pdf), 1):
            parts.append(f"{SCAN.format(number)}\n{words}".strip() if scan else words)
            if (size := size + len(words)) > limit:
                break
    if not any(parts):
        raise Refusal("the PDF's pages are blank; export it again")
    return "\n\n".join(parts)


def embedded_xml(content: bytes) -> list[bytes]:
    with opened(content) as pdf:
        files = map(pdf.get_attachment, range(min(pdf.count_attachments(), MAX_EMBEDDED)))
        return [bytes(file.get_data()) for file in files if file.get_name().lower().endswith(".xml")]
