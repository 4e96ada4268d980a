"""A PDF's text, its scanned pages and the files embedded in it. Runs only in the confined child."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from ...core.errors import Refusal
from ...core.language import tr, tr_later

MAX_PAGES = 2000
MAX_EMBEDDED = 20
MAX_OBJECTS = 200  # of a page, searched for a picture that fills it. A drawing can have millions
CAPTION_CHARS = 80  # with no more text, a page with any picture is a scan
STAMP_CHARS = 1000  # a fax, a court or a signing service may add this much text to a scanned page
HYPHEN = "\ufffe"  # as pdfium gives one that ends a line
SCAN = tr_later("[page {page} is a scan]")
PICTURE = tr_later("[page {page} is mostly a picture, which was not read]")
XFA = tr_later("[the PDF is an XFA form, so some of what was filled in may be missing; print it to a PDF]")
EMBEDDED = tr_later("[embedded files that are not part of this text: {n}]")


@contextmanager
def opened(content: bytes) -> Iterator[Any]:
    import pypdfium2 as pdfium

    try:
        with pdfium.PdfDocument(content) as pdf:
            if len(pdf) > MAX_PAGES:
                raise Refusal(
                    tr("the PDF has more than {most} pages; send the ones that matter", most=MAX_PAGES)
                )
            pdf.init_forms()
            yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Refusal(tr("the PDF needs a password; send a copy without one")) from None
        raise Refusal(tr("the PDF is damaged; download or export it again")) from None


def _objects(page: Any, kind: int) -> list[Any]:
    return [found for found in islice(page.get_objects(), MAX_OBJECTS) if found.type == kind]


def _area(found: Any) -> float:
    """On the page. A tool that stamps a page often wraps what was there in a form, and scales that."""
    left, bottom, right, top = found.get_bounds()
    area: float = (right - left) * (top - bottom)
    while (found := found.container) is not None:
        matrix = found.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return area


def _is_mostly_picture(page: Any) -> bool:
    """Some scanners store a page in strips."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    width, height = page.get_size()
    return bool(2 * sum(map(_area, _objects(page, FPDF_PAGEOBJ_IMAGE))) > width * height)


def _is_scan(page: Any, text: str) -> bool:
    """It shows something and has next to no text, or it is a picture with a stamp."""
    from pypdfium2 import raw

    if len(text) <= CAPTION_CHARS:
        return any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE] if text else None))
    if len(text) > STAMP_CHARS or not _is_mostly_picture(page):
        return False
    modes = map(raw.FPDFTextObj_GetTextRenderMode, _objects(page, raw.FPDF_PAGEOBJ_TEXT))
    return raw.FPDF_TEXTRENDERMODE_INVISIBLE not in modes  # which is how a scanner stores what it has read


def pages(pdf: Any) -> Iterator[tuple[Any, str, bool]]:
    """Each page, its text, and whether it is a scan."""
    for page in pdf:
        text = page.get_textpage().get_text_range().replace(HYPHEN, "-").strip()
        yield page, text, _is_scan(page, text)
        page.close()


def text(content: bytes, limit: int) -> str:
    """The PDF's text, up to the page that passes `limit`."""
    from pypdfium2 import raw

    from . import pdf_notes

    parts, size = [], 0
    with opened(content) as pdf:
        for number, (page, words, scan) in enumerate(pages(pdf), 1):
            lines = [tr(SCAN, page=number), words] if scan else [words]
            if not scan and _is_mostly_picture(page):
                lines.append(tr(PICTURE, page=number))
            parts.append("\n".join(filter(None, [*lines, *pdf_notes.of(page)])))
            if (size := size + len(parts[-1])) > limit:
                break
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            parts.append(tr(XFA))
        if any(parts) and (count := pdf.count_attachments()):
            parts.append(tr(EMBEDDED, n=count))
    if not any(parts):
        raise Refusal(tr("the PDF's pages are blank; export it again"))
    return "\n\n".join(parts)


def embedded_xml(content: bytes) -> tuple[list[bytes], int]:
    """The embedded XML files, and the number of embedded files that were not searched."""
    with opened(content) as pdf:
        count = pdf.count_attachments()
        files = map(pdf.get_attachment, range(min(count, MAX_EMBEDDED)))
        found = [bytes(file.get_data()) for file in files if file.get_name().lower().endswith(".xml")]
    return found, max(count - MAX_EMBEDDED, 0)
