"""What was typed into or onto a PDF's page: form fields and notes. Runs only in the confined child."""

import ctypes
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from ...core.language import tr
from .office import marks

MAX_NOTES = 1000  # of a page
MAX_LABEL_CHARS = 60
UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
SILENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
EMPHASIS = (raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_UNDERLINE, raw.FPDF_ANNOT_SQUIGGLY)
BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


def _string(function: Any, *args: object) -> str:
    """pdfium first tells the size, and then fills a buffer."""
    buffer = ctypes.create_string_buffer(size := max(function(*args, None, 0), 2))
    function(*args, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return marks.one_line(buffer.raw[:-2].decode("utf-16-le", "replace"))


def _entry(note: Any, key: bytes) -> str:
    return _string(raw.FPDFAnnot_GetStringValue, note, key)


def _box(note: Any) -> tuple[float, float, float, float]:
    raw.FPDFAnnot_GetRect(note, box := raw.FS_RECTF())
    return box.left, box.bottom, box.right, box.top


def _value(form: Any, note: Any, kind: int) -> str:
    if kind in BOXES:
        if not raw.FPDFAnnot_IsChecked(form, note):
            return marks.BOXES[False]
        choice = _string(raw.FPDFAnnot_GetFormFieldExportValue, form, note)
        return marks.BOXES[True] + ("" if kind == raw.FPDF_FORMFIELD_CHECKBOX else f" {choice}")
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return tr("a signature, which was not checked") if raw.FPDFAnnot_HasKey(note, b"V") else ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, note) if kind in CHOICES else 0)
    chosen = (n for n in options if raw.FPDFAnnot_IsOptionSelected(form, note, n))
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, note, n) for n in chosen)
    return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, note)


def _field(form: Any, note: Any, words: Any) -> str:
    """Its name is often one such as Text1, so the words before it on its line are given too."""
    if form and (kind := raw.FPDFAnnot_GetFormFieldType(form, note)) >= 0:
        name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, note)
        name, value = name or _string(raw.FPDFAnnot_GetFormFieldName, form, note), _value(form, note, kind)
    else:  # merging PDFs often loses the list of fields
        name, value = _entry(note, b"T"), _entry(note, b"V")
        if not value and raw.FPDFAnnot_HasKey(note, b"Parent"):
            return tr("[a form field, which was not read]")
    if not value:
        return ""
    left, bottom, right, top = _box(note)
    if value.startswith(tuple(marks.BOXES.values())):
        after = marks.one_line(words.get_text_bounded(left=right, bottom=bottom, top=top))[:MAX_LABEL_CHARS]
        if after:
            return tr('[field {name}, before "{label}": {value}]', name=name, label=after, value=value)
    if before := marks.one_line(words.get_text_bounded(bottom=bottom, right=left, top=top))[
        -MAX_LABEL_CHARS:
    ]:
        return tr('[field {name}, after "{label}": {value}]', name=name, label=before, value=value)
    return tr("[field {name}: {value}]", name=name, value=value)


def _note(form: Any, note: Any, words: Any) -> str:
    kind = raw.FPDFAnnot_GetSubtype(note)
    if kind in SILENT or raw.FPDFAnnot_GetFlags(note) & UNSEEN:
        return ""
    if kind == raw.FPDF_ANNOT_WIDGET:
        return _field(form, note, words)
    text = _entry(note, b"Contents")
    said = text and marks.comment(_entry(note, b"T"), text)
    if kind == raw.FPDF_ANNOT_STRIKEOUT:
        return marks.marked(marks.STRUCK, marks.one_line(words.get_text_bounded(*_box(note)))) + said
    if text and kind == raw.FPDF_ANNOT_FREETEXT:
        return tr("[typed on the page: {text}]", text=text)
    return said or ("" if kind in EMPHASIS else tr("[a stamp, drawing or note, which was not read]"))


def of(page: Any) -> Iterator[str]:
    if not (count := raw.FPDFPage_GetAnnotCount(page)):
        return
    words = page.get_textpage()
    for index in range(min(count, MAX_NOTES)):
        yield _note(page.formenv and page.formenv.raw, note := raw.FPDFPage_GetAnnot(page, index), words)
        raw.FPDFPage_CloseAnnot(note)
    if count > MAX_NOTES:
        yield tr("[fields, notes or links that were not read: {n}]", n=count - MAX_NOTES)
