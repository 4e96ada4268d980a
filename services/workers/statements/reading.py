"""`read_statement`: a bank's export to transactions, with no model. Runs only in the confined child."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

from ...core import spending
from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import File
from ...core.tools import MAX_ROWS
from .. import currencies
from ..documents import archives
from ..documents.kinds import WORKBOOKS, charset_of, decoded, kind_of, readable_kind
from ..truncation import shortened
from . import camt, ofx, overlaps, qif, swift, tabular
from .bookings import MAX_FIELD_CHARS, TOO_LONG, Booking, Reading

HEAD_BYTES = 4000
MAX_WARNINGS = 10
# An archive often holds one statement in several formats. The first of these that it has is read.
FORMATS = ("camt", "mt940", "ofx", "table", "qif")

T = TypeVar("T")


def _format(file: File) -> str | None:
    """By the content, since banks end these files' names in anything."""
    if (kind := kind_of(file)) in WORKBOOKS:
        return "table"
    if kind not in ("text", "xml", "unknown"):
        return None
    # The signs of each format are ASCII, which this leaves of any encoding.
    head = re.sub(rb"[\0\x80-\xff]", b"", file.content[:HEAD_BYTES]).decode()
    for name, start in (("ofx", ofx.START), ("qif", qif.START)):
        if start.search(head):
            return name
    if head.lstrip().startswith("<") and "BkToCstmr" in head:
        return "camt"
    if swift.START.search(head):
        return "mt940"
    return {"text": "table", "xml": "other xml"}.get(kind)


def _entries(file: File, order: str | None, home: str, positive: str | None) -> Reading:
    match _format(file):
        case "camt" | "other xml":
            return camt.entries(file.content, home)
        case "mt940":
            return swift.entries(decoded(file.content, charset_of(file)), home)
        case "ofx":
            text = decoded(file.content, ofx.charset(file.content) or charset_of(file))
            return ofx.entries(text, home, positive)
        case "qif":
            return qif.entries(decoded(file.content, charset_of(file)), order, home, positive)
        case "table":
            return tabular.entries(file, order, home, positive)
    raise Refusal(
        tr("it is not CSV, a workbook, CAMT, MT940, OFX or QIF; export it from the bank in one of these")
    )


def _apart(reading: Iterable[T | str], room: int) -> tuple[list[T], list[str]]:
    """Its entries, and its warnings."""
    entries: list[T] = []
    warnings: list[str] = []
    for item in reading:
        if isinstance(item, str):
            warnings.append(item)
        elif len(entries) < room:
            entries.append(item)
        else:
            raise Refusal(tr(TOO_LONG, most=MAX_ROWS))
    return entries, warnings


def _archive(archive: File, order: str | None, home: str, positive: str | None) -> Reading:
    members = [(file, _format(file)) for file in archives.members(archive)]
    best = next((name for name in FORMATS if any(found == name for _, found in members)), None)
    if not best:
        raise Refusal(tr("the archive holds no statement in CSV, a workbook, CAMT, MT940, OFX or QIF"))
    files = [file for file, found in members if found == best]
    if len(files) > 1 and best in ("table", "qif"):  # nothing tells an overlap from a second account
        raise Refusal(tr("the archive holds several tables; send them one at a time"))
    if others := [file.name for file, found in members if found != best]:
        yield tr("these files in it are left out: {names}", names=shortened(", ".join(others), 300))
    read: list[list[Any]] = []  # CAMT's postings, or else bookings
    room = 3 * MAX_ROWS  # each entry may be in a report, a notice and a statement
    for file in files:
        name = shortened(file.name, 100)
        try:
            reading = (
                camt.read(file.content, home) if best == "camt" else _entries(file, order, home, positive)
            )
            entries, warnings = _apart(reading, room)
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from None
        read.append(entries)
        room -= len(entries)
        yield from (f"{name}: {warning}" for warning in warnings)
    if best == "camt":
        rows, warnings = _apart(overlaps.camt_once(read), MAX_ROWS)
        yield from warnings
    else:
        rows = list(overlaps.once(read, lambda row: row))
    yield from sorted(rows, key=lambda row: row.date)


@lru_cache(1)  # a batch's rows follow each other, and its texts may be long
def _as_one(batch: Booking) -> dict[str, str]:
    whole = _row(batch)
    booked = {"amount": whole["amount"].lstrip("-"), "note": whole.get("booked_note", whole["note"])}
    return {"batch": spending.digest(whole | booked), "batch_amount": whole["amount"]}


def _row(entry: Booking) -> dict[str, str]:
    texts = {"payee": entry.payee, "note": entry.note, "reference": entry.reference}
    row = {
        "date": entry.date.isoformat(),
        "amount": currencies.written(entry.amount, entry.currency),
        "currency": entry.currency,
        **{name: shortened(" ".join(text.split()), MAX_FIELD_CHARS) for name, text in texts.items()},
        "iban": entry.iban,
    }
    if entry.structured and not row["note"]:
        # The note is part of a booked row's identity, and an earlier release booked this one without.
        row |= {"note": row["reference"], "booked_note": ""}
    if entry.batch:  # an earlier release booked it as one row
        row |= _as_one(entry.batch)
    return row


def read(file: File, order: str | None, home: str, positive: str | None = None) -> list[dict[str, str]]:
    """The rows, and then each warning as {"warning": text}.

    `order` and `positive` are what the owner said of dates and signs. `home` is their currency."""
    how = _archive if readable_kind(file) == "zip" else _entries
    entries, warnings = _apart(how(file, order, home, positive), MAX_ROWS)
    if len(warnings) > MAX_WARNINGS:
        more = len(warnings) - MAX_WARNINGS + 1
        warnings[MAX_WARNINGS - 1 :] = [tr("and {count} more warnings", count=more)]
    return [*map(_row, entries), *({"warning": warning} for warning in warnings)]
