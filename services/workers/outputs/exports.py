"""Expenses as a spreadsheet in which no text can act as a formula. Runs only in the confined child."""

import csv
import datetime as dt
import io
import re
import zipfile
from collections import Counter
from decimal import Decimal
from typing import Any

from ...core.tools import UNKNOWN_RATE
from .. import currencies

MAX_ROWS = 50_000
MAX_RATES = 12  # that get columns of their own. The rarer ones share a pair
TEXTS = ("payee", "category", "note")
WIDTHS = {"date": 12, "amount": 14, "currency": 10, "payee": 36, "category": 20, "note": 60}
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Where a cell may begin. Excel splits at semicolons in many countries, whatever the file uses.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]{0,50}[=+\-@＝＋－＠])")
_ESCAPE = re.compile(
    "_(?=x[0-9A-Fa-f]{4}_)"
)  # Excel would show _x002E_ as a dot, which the gate has not seen


Row = dict[str, Any]


def text(row: Row, name: str) -> str:
    return _ILLEGAL.sub("\ufffd", row.get(name) or "")


def day(text: str) -> dt.date:
    return dt.date.fromisoformat(text)


def _rates(rows: list[Row]) -> list[str]:
    counts = Counter(rate for row in rows for rate in row.get("taxes", ()))
    rates = sorted((rate for rate, _ in counts.most_common(MAX_RATES) if rate != UNKNOWN_RATE), key=Decimal)
    return [*reversed(rates), *([UNKNOWN_RATE] if len(rates) < len(counts) else [])]


def _tax_headings(rates: list[str]) -> list[str]:
    return ["net", "tax", *(f"{name} {rate}%" for rate in rates for name in ("net", "tax"))]


def _tax_cells(row: Row, rates: list[str]) -> list[str]:
    """Empty where nothing is known. The net of a rate is the invoice's own, or all of it if there is one."""
    taxes = {rate: Decimal(tax) for rate, tax in row.get("taxes", {}).items()}
    net = Decimal(row["amount"]) - (total := sum(taxes.values(), Decimal()))
    nets = {rate: Decimal(its) for rate, its in row.get("nets", {}).items()}
    if nets.keys() != taxes.keys() or abs(stated := sum(nets.values(), Decimal())) != abs(net):
        nets = dict.fromkeys(taxes, net) if len(taxes) == 1 else {}
    elif stated != net:  # a credit note's are positive
        nets = {rate: -its for rate, its in nets.items()}
    cells: list[Decimal | None] = [net, total] if taxes else [None, None]
    for column in rates:
        for amounts in (nets, taxes):
            found = [
                its for rate, its in amounts.items() if column == (rate if rate in rates else UNKNOWN_RATE)
            ]
            cells.append(sum(found, Decimal()) if found else None)
    return ["" if cell is None else currencies.written(cell, row["currency"]) for cell in cells]


def as_csv(rows: list[Row]) -> bytes:
    writer, rates = csv.writer(file := io.StringIO()), _rates(rows)
    writer.writerow([*WIDTHS, *_tax_headings(rates)])
    for row in rows:
        amount = currencies.written(Decimal(row["amount"]), row["currency"])
        texts = (_FORMULA.sub(r"\1'", text(row, name).strip()) for name in ("currency", *TEXTS))
        writer.writerow([day(row["date"]), amount, *texts, *_tax_cells(row, rates)])
    return file.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for Windows-1252


def saved(book: Any) -> bytes:
    """`book.save` puts each sheet in a temporary file, and a child can write none."""
    from openpyxl.worksheet._writer import WorksheetWriter
    from openpyxl.writer.excel import ExcelWriter

    file = io.BytesIO()
    archive = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED)

    class InMemory(ExcelWriter):  # type: ignore[misc]
        def write_worksheet(self, sheet: Any) -> None:
            writer = WorksheetWriter(sheet, io.BytesIO())
            writer.write()
            sheet._rels = writer._rels  # its hyperlinks
            archive.writestr(sheet.path[1:], writer.read())
            self.manifest.append(sheet)

    InMemory(book, archive).save()
    return file.getvalue()


def number(sheet: Any, line: int, column: int, written: str) -> None:
    decimals = "0" * len(written.partition(".")[2])
    sheet.cell(line, column, Decimal(written)).number_format = f"#,##0.{decimals}".rstrip(".")


def fill(sheet: Any, rows: list[Row]) -> None:
    rates, sheet.freeze_panes = _rates(rows), "A2"
    for column, (name, width) in enumerate((WIDTHS | dict.fromkeys(_tax_headings(rates), 12)).items(), 1):
        sheet.column_dimensions[sheet.cell(1, column, name).column_letter].width = width
    for line, row in enumerate(rows, 2):
        sheet.cell(line, 1, day(row["date"]))
        amount = currencies.written(Decimal(row["amount"]), row["currency"])
        for column, written in [(2, amount), *enumerate(_tax_cells(row, rates), len(WIDTHS) + 1)]:
            if written:
                number(sheet, line, column, written)
        for column, name in enumerate(("currency", *TEXTS), 3):
            if value := text(row, name):
                cell = sheet.cell(line, column, _ESCAPE.sub("_x005F_", value))
                cell.data_type, cell.number_format = "s", "@"  # it stays text when it is edited, too


def as_xlsx(rows: list[Row]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "Expenses"
    fill(book.active, rows)
    return saved(book)
