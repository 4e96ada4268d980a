"""The spreadsheet of a pack. Runs only in the confined child."""

from decimal import Decimal
from typing import Any

from ...core.language import tr
from .. import currencies
from . import exports


def _receipts(sheet: Any, rows: list[exports.Row], *, wanted: bool) -> None:
    """Adds the columns that say when and with what each row was paid, and where its receipt is."""
    first, in_parts = sheet.max_column + 1, any(row.get("part", 1) > 1 for row in rows)
    names = ["paid", "paid amount", "paid currency", "receipt", *(["part"] if in_parts else [])]
    for column, name in enumerate(names, first):
        sheet.column_dimensions[sheet.cell(1, column, name).column_letter].width = (
            50 if name == "receipt" else 14
        )
    for line, row in enumerate(rows, 2):
        if row["paid"]:
            sheet.cell(line, first, exports.day(row["paid"]))
        if "paid amount" in row:
            exports.number(
                sheet, line, first + 1, currencies.written(Decimal(row["paid amount"]), row["paid currency"])
            )
            sheet.cell(line, first + 2, row["paid currency"])
        if path := row.get("receipt"):
            cell = sheet.cell(line, first + 3, path)
            cell.hyperlink, cell.style = path, "Hyperlink"  # it has nothing that needs escaping
            if in_parts:
                sheet.cell(line, first + 4, row["part"])
        elif wanted:
            sheet.cell(line, first + 3, tr("no receipt"))


def as_xlsx(sheets: dict[str, list[exports.Row]]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.active)
    for name, title in {"expenses": "Expenses", "income": "Money in", "paid": "Paid in this period"}.items():
        if sheets[name] or name != "paid":
            exports.fill(sheet := book.create_sheet(title), sheets[name])
            _receipts(sheet, sheets[name], wanted=name != "income")
    return exports.saved(book)
