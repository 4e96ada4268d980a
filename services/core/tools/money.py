"""Invoices, bank statements, expenses and charts."""

import datetime as dt
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from .base import Attachment, FileRef, Kind, Line, Record, Tool

Amount = Annotated[Decimal, Field(max_digits=18, decimal_places=4)]


class Invoice(Record):
    kind: Literal["invoice", "credit_note", "correction"]
    number: str
    seller: str
    date: dt.date | None
    currency: str
    total: Decimal
    due: Decimal
    iban: str | None


class Row(Record):
    date: dt.date
    amount: Decimal
    currency: str
    payee: str
    note: str
    ref: dict[str, str]


class ReadInvoice(Tool, name="read_invoice", kind=Kind.READ):
    """Read an invoice or receipt. `total` is gross, `due` is left to pay. It warns the owner itself."""

    service = "workers"
    returns = Invoice
    file: FileRef


class ReadStatement(Tool, name="read_statement", kind=Kind.READ):
    """The rows of a bank's export; money out is negative. Give `order` only if the owner names it."""

    service = "workers"
    returns = list[Row]
    file: FileRef
    order: Literal["dmy", "mdy"] | None = None


class Chart(Tool, name="chart", kind=Kind.READ):
    """A bar chart, as a picture."""

    service = "workers"
    returns = Attachment
    title: Line
    values: Annotated[dict[Line, Amount], Field(max_length=60)]
