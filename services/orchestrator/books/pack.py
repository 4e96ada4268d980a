"""A period's books for an accountant. A worker writes the spreadsheet. The receipts stay here, unparsed."""

import io
import re
import unicodedata
import zipfile
from collections import Counter
from datetime import date, timedelta
from typing import Any

from ...core import tools
from ...core.errors import Refusal
from ...core.labels import Label, join
from ...core.language import tr, tr_n
from ...core.messages import File
from ...core.tools import file_parts
from ..records.collection import RecordContext, StoredRecord
from ..stores import files
from . import entries

PART_BYTES = files.MAX_RECEIPT_BYTES  # with the spreadsheet, that fits into a mail's 18 MB
MAX_BYTES = 60_000_000  # all parts travel in one message between services
MAX_NAME_CHARS = 40
ZIP_ENTRY_BYTES = 400
SHEET = "books.xlsx"
# With any other ending, a double click might run the file.
ENDINGS = {"pdf", "xml", "jpg", "jpeg", "png", "webp", "gif", "tif", "tiff", "bmp", "avif", "heic", "heif"}
ENDINGS |= {"txt", "csv", "eml", "docx", "xlsx", "odt", "ods", "zip"}


def row(entry: StoredRecord) -> dict[str, Any]:
    """For a spreadsheet."""
    more = {"taxes": entry.data.get("taxes", {}), "nets": entry.data.get("invoice", {}).get("nets", {})}
    return {name: entry.data[name] for name in entries.COLUMNS} | more


def _file_name(entry: StoredRecord, used: Counter[str]) -> str:
    """Only letters, digits and dashes, and unique on a disk that ignores case."""
    seller = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", entry.data["payee"])))
    stem = f"{entry.key}_{seller[:MAX_NAME_CHARS]}"
    used[stem.casefold()] += 1
    stem += f"_{n}" if (n := used[stem.casefold()]) > 1 else ""
    ending = entry.data["receipt"]["name"].rpartition(".")[2].lower()
    return f"receipts/{stem}.{ending if ending in ENDINGS else 'bin'}"


def _name(since: date, before: date) -> str:
    last = before - timedelta(1)
    whole_month = since == last.replace(day=1) and before.day == 1
    return f"books-{since:%Y-%m}.zip" if whole_month else f"books-{since}-to-{last}.zip"


def plan(context: RecordContext, tool: tools.ExpensePack) -> tuple[dict[str, Any], dict[str, Any], Label]:
    """The spreadsheet's rows for a worker, what `parts` needs, and the label of both."""
    collection, payments = (it := context.collection("expense")), entries.payments_by_bill(it)
    spent, income = (entries.within(collection, tool.since, tool.before, income=one) for one in (False, True))

    def days_paid(entry: StoredRecord) -> list[str]:
        return [entries.paid_on(entry, payments), *(payment.key for payment in payments.get(entry.id, ()))]

    # A bill that came late would otherwise be in no pack, and nor would its payment.
    others = [*entries.within(collection, None, tool.since), *entries.within(collection, tool.before)]
    paid = [e for e in others if any(str(tool.since) <= day < str(tool.before) for day in days_paid(e))]
    sheets = {"expenses": spent, "income": income, "paid": paid}
    rows, used = {name: list[dict[str, Any]]() for name in sheets}, Counter[str]()
    parts, room, total = list[dict[str, str]]([{}]), PART_BYTES, 0
    for sheet, entry in ((sheet, entry) for sheet, found in sheets.items() for entry in found):
        rows[sheet].append(its := row(entry) | {"paid": entries.paid_on(entry, payments)})
        if len(sums := entries.sums(payments.get(entry.id, ()))) == 1:
            [(its["paid currency"], amount)] = sums.items()
            its["paid amount"] = str(amount)
        if receipt := entry.data.get("receipt"):
            size = files.size(context.store, context.run.owner, receipt["id"]) + ZIP_ENTRY_BYTES
            if size > room and parts[-1]:
                parts, room = [*parts, {}], PART_BYTES
            room, total = room - size, total + size
            its |= {"receipt": _file_name(entry, used), "part": len(parts)}
            parts[-1][its["receipt"]] = receipt["id"]
    if total > MAX_BYTES:
        raise Refusal(
            tr("A pack can hold {mb} MB of receipts. Choose a shorter period.", mb=MAX_BYTES // 10**6)
        )
    without = sum("receipt" not in entry.data for entry in spent)
    text = tr_n(
        "{n} expense, {without} with no receipt.",
        "{n} expenses, {without} with no receipt.",
        len(spent),
        without=without,
    )
    shown = [*spent, *income, *paid]
    label = entries.label_with_payments(collection, shown, payments) | join(map(entries.receipt_label, shown))
    return {"sheets": rows}, {"name": _name(tool.since, tool.before), "text": text, "parts": parts}, label


def parts(store: files.Files, owner: int, planned: dict[str, Any], sheet: bytes) -> list[File]:
    """Each is a whole zip, and the first has the spreadsheet. They have no text for the gate to read."""
    made = []
    for n, receipts in enumerate(planned["parts"], 1):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            if n == 1:
                archive.writestr(SHEET, sheet)
            for name, id in receipts.items():
                archive.writestr(name, store.get(owner, [id])[0].content)
        name = file_parts.name(planned["name"], n, len(planned["parts"]))
        made.append(File(name=name, content_type="application/zip", content=content.getvalue()))
    return made
