"""The cells of xlsx, ods and xls files, as they are stored."""

import datetime as dt
import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from xml.etree.ElementTree import Element

from ....core.errors import Refusal
from ....core.language import tr, tr_later
from .. import archives
from . import marks, microsoft, open_document
from .package import Package, number

MAX_COLUMNS = 16_384  # as in Excel
UNCALCULATED = tr_later("[a formula with no stored value]")
# Libraries that write formulas store no value, or store 0 and ask for the workbook to be calculated.
NO_VALUE = re.compile(rb"<(?:\w+:)?f\b[^<]*+(?:</(?:\w+:)?f>\s*)?+(?!<(?:\w+:)?v>[^<])")
FORMULA = re.compile(rb"<(?:\w+:)?f\b")
# The record of a shape, chart, text box or picture, of which xlrd tells nothing.
XLS_DRAWING = re.compile(rb"\x5d\0..\x15\0\x12\0[\x02\x03\x05\x06\x08\x1e]\0", re.DOTALL)
# xlwt stores an empty text for each formula. It alone writes the author's record with no length in it.
XLWT = re.compile(rb"\x5c\0\x70\0[ -~]{2}")
XLS_EMPTY_FORMULA = re.compile(rb"\x06\0..(....)..\x03\0{5}\xff\xff", re.DOTALL)  # with its row and column
DURATION = re.compile(r"\[(h+|m+|s+)]", re.IGNORECASE)  # in a number format
STALE = re.compile(rb'fullCalcOnLoad="(1|true)"')

Cell = tuple[object, str]  # its value and its number format
Line = tuple[str, int, list[Cell]]  # the sheet, the row's number and its cells
EMPTY: Cell = None, ""


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (Refusal, ModuleNotFoundError):
        raise
    except Exception:  # a damaged file can make a library raise anything
        raise Refusal(tr("the workbook is damaged; save it again as xlsx")) from None


def _named(sheet: str, hidden: bool) -> str:
    return tr("{name} (hidden)", name=sheet) if hidden else sheet


def _xlsx_rows(content: bytes, *, formulas: bool) -> Iterator[tuple[str, int, Any]]:
    from openpyxl import load_workbook

    for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=not formulas).worksheets:
        sheet.reset_dimensions()  # some programs declare too few rows
        name = _named(sheet.title, sheet.sheet_state != "visible")
        for line, cells in enumerate(sheet.iter_rows(), 1):
            yield name, line, cells


def _xlsx(content: bytes, uncalculated: Cell) -> Iterator[Line]:
    package = Package(content)
    stale = any(STALE.search(package.content(name)) for name in package.names("xl/workbook"))
    sign = FORMULA if stale else NO_VALUE
    # A second pass tells which cells hold formulas. Most files can do without.
    doubtful = any(sign.search(package.content(name)) for name in package.names("xl/worksheets/"))
    sources = _xlsx_rows(content, formulas=True)
    for sheet, line, cells in _xlsx_rows(content, formulas=False):
        found = [EMPTY if cell.value is None else (cell.value, cell.number_format) for cell in cells]
        for column, source in enumerate(next(sources)[2] if doubtful else ()):
            cell = cells[column]
            # A formula that gives an empty text is of the type "str".
            lacks = cell.data_type != "str" if cell.value is None else stale and cell.value == 0
            if lacks and source.data_type == "f":
                found[column] = uncalculated
        yield sheet, line, found


def _xls_book(content: bytes) -> Any:
    import xlrd

    try:
        return xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Refusal(tr(archives.PASSWORD)) from None
        raise


def _xls_cell(book: Any, cell: Any) -> Cell:
    import xlrd

    style = book.format_map.get(book.xf_list[cell.xf_index].format_key) if cell.ctype else None
    format = (style and style.format_str) or ""
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER:
            return cell.value, format
        case xlrd.XL_CELL_DATE if DURATION.search(format):
            return dt.timedelta(seconds=round(cell.value * 86_400)), ""
        case xlrd.XL_CELL_DATE:
            with suppress(OverflowError):
                moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
                return moment.time() if 0 <= cell.value < 1 else moment, ""
        case xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value), ""
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#N/A"), ""
    return cell.value, ""


def _xls(content: bytes, uncalculated: Cell) -> Iterator[Line]:
    from xlrd import XL_CELL_TEXT

    places = XLS_EMPTY_FORMULA.findall(content) if XLWT.search(content) else []
    lacking = {struct.unpack("<HH", place) for place in places}  # on some sheet
    for sheet in (book := _xls_book(content)).sheets():
        name = _named(sheet.name, bool(sheet.visibility))
        for row in range(sheet.nrows):
            cells = [
                uncalculated
                if (row, column) in lacking and (cell.ctype, cell.value) == (XL_CELL_TEXT, "")
                else _xls_cell(book, cell)
                for column, cell in enumerate(sheet.row(row))
            ]
            yield name, row + 1, cells


def _ods_cell(document: open_document.Document, cell: Element, uncalculated: Cell) -> Cell:
    shown = "".join(document.text(child) for child in cell if child.tag == "p").strip()
    match cell.get("value-type"):
        case "float" | "percentage" | "currency" if (
            not shown.startswith(("#", "Err:")) and "value" in cell.attrib
        ):
            # A plain number's format may show a currency too.
            beside = re.fullmatch(r"[-(]?([^\d]*)\d[\d\s.,'’]*([^\d%]*?)[-)]?", shown)
            unit = cell.get("currency") or (beside and (beside[1] + beside[2]).strip(" \u00a0-"))
            value = float(cell.attrib["value"])
            scaled = sum(map(str.isdigit, shown)) < len(f"{abs(value):.0f}")  # as in 1,500k
            return value, f'0.00 "{unit}"' if unit and (cell.get("currency") or not scaled) else ""
        case "date":
            return dt.datetime.fromisoformat(cell.attrib["date-value"]).replace(tzinfo=None), ""
        case "boolean":
            return cell.get("boolean-value") == "true", ""
        case None if cell.get("formula") and not len(cell):
            return uncalculated
    return shown or cell.get("string-value") or None, ""


def _rows_in(group: Element) -> Iterator[Element]:
    for child in group:
        if child.tag == "table-row":
            yield child
        elif child.tag.endswith(("rows", "row-group")):
            yield from _rows_in(child)


def _ods_rows(document: open_document.Document) -> Iterator[tuple[str, int, int, Element]]:
    """Each with its sheet, its number and how often it repeats."""
    for sheet in document.root.iterfind("body/spreadsheet/table"):
        name, line = _named(sheet.get("name", ""), document.setting(sheet, "display") == "false"), 1
        for row in _rows_in(sheet):
            yield name, line, (times := number(row.get("number-rows-repeated"), 1)), row
            line += times


def _ods(content: bytes, uncalculated: Cell) -> Iterator[Line]:
    package = open_document.opened(content)
    document = open_document.Document(package, package.content("content.xml"))
    for sheet, first, times, row in _ods_rows(document):
        cells: list[Cell] = []
        column = 0
        for cell in row:  # empty ones repeat up to the sheet's edge
            start, column = column, min(column + number(cell.get("number-columns-repeated"), 1), MAX_COLUMNS)
            if (found := _ods_cell(document, cell, uncalculated)) != EMPTY:
                cells += [EMPTY] * (start - len(cells)) + [found] * (column - start)
        for line in range(first, first + times) if cells else ():
            yield sheet, line, cells


def lines(kind: str, content: bytes, marked: bool) -> Iterator[Line]:
    """Unless `marked`, a formula with no stored value is empty."""
    with _damage():
        read = {"xlsx": _xlsx, "ods": _ods, "xls": _xls}[kind]
        yield from read(content, (tr(UNCALCULATED), "") if marked else EMPTY)


def _beside_ods_cells(content: bytes) -> Iterator[str]:
    package = open_document.opened(content)
    if not re.search(rb":annotation\b|<draw:", source := package.content("content.xml")):
        return
    document = open_document.Document(package, source)
    for sheet in document.root.iterfind("body/spreadsheet/table"):
        name = sheet.get("name", "")[: marks.MAX_REPEATED_CHARS]
        yield from (f"{name}: {marks.one_line(document.text(shape))}" for shape in sheet.iterfind("shapes/*"))
    for name, line, _, row in _ods_rows(document):
        column = 0
        for cell in row:
            if text := marks.one_line(" ".join(document.text(child) for child in cell if child.tag != "p")):
                yield f"{_place(name, line, column)}: {text}"
            column += number(cell.get("number-columns-repeated"), 1)


def _place(sheet: str, line: int, column: int) -> str:
    from xlrd import colname

    return f"{sheet[: marks.MAX_REPEATED_CHARS]} {colname(column)}{line}"


def beside_cells(kind: str, content: bytes) -> list[str]:
    """Comments, text boxes, pictures and charts."""
    with _damage():
        if kind != "xls":
            return microsoft.beside_cells(content) if kind == "xlsx" else list(_beside_ods_cells(content))
        lines = [
            f"{_place(sheet.name, row + 1, column)}: {marks.comment(note.author, note.text)}"
            for sheet in _xls_book(content).sheets()
            for (row, column), note in sheet.cell_note_map.items()
        ]
        if XLS_DRAWING.search(content):
            lines.append(tr("[pictures, charts or text boxes, which were not read]"))
        return lines
