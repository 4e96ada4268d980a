"""What a record of the books holds, and which records count.

Each has a date, an amount, a currency, a payee, a category and a note. A statement's row is `from_bank`.
The other keys came later, so any of them may be missing:

- `taxes`: the VAT by rate. `invoice`: what `read_invoice` found. `receipt`: a file's id, name and label.
- `paid`: the day on which the owner says that it was paid.
- Of a row: `iban`, `reference`, `income` if it is money in, and `pays`, the id of the bill that it settles.

A row that settles a bill stays stored, and counts again if that bill is deleted.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from pydantic import JsonValue

from ...core.labels import LABEL, PUBLIC, Label, from_vault
from ...core.language import tr
from ...core.messages import Answer
from ..records.collection import LAST_KEY, Collection, StoredRecord
from .matching import Item, compact

COLUMNS = ("date", "amount", "currency", "payee", "category", "note")


def line(entry: StoredRecord) -> str:
    return "{date} {amount} {currency} {payee} ({category})".format_map(entry.data)


def taxes(data: dict[str, Any]) -> dict[str, Decimal]:
    return {rate: Decimal(amount) for rate, amount in data.get("taxes", {}).items()}


def tax(data: dict[str, Any]) -> Decimal | None:
    return sum(found.values(), Decimal()) if (found := taxes(data)) else None


def view(entry: StoredRecord) -> dict[str, JsonValue]:
    """As an Expense, less its receipt, which has a label of its own."""
    return {name: entry.data[name] for name in COLUMNS} | {
        "tax": None if (total := tax(entry.data)) is None else str(total),
        "due_date": entry.data.get("invoice", {}).get("due_date"),
        "ref": {"id": entry.id, "text": line(entry)},
    }


def with_receipt(entry: StoredRecord) -> JsonValue:
    if not (receipt := entry.data.get("receipt")):
        return view(entry)
    ref = {"id": receipt["id"], "name": receipt["name"]}
    text = tr("[A receipt. Its text is not kept: read it as an invoice.]")
    return view(entry) | {"receipt": {"name": receipt["name"], "text": text, "ref": ref}}


def receipt_label(entry: StoredRecord) -> Label:
    return LABEL.validate_python(entry.data["receipt"]["label"]) if "receipt" in entry.data else PUBLIC


def answer(collection: Collection, found: list[StoredRecord], among: Label | None = None) -> Answer:
    """`among` is the label of all that could have been found."""
    items = [label | receipt_label(e) for e, label in zip(found, collection.labels(found), strict=True)]
    return Answer(value=list(map(with_receipt, found)), label=among or collection.label(), items=items)


def settles(collection: Collection, entry: StoredRecord) -> bool:
    return "pays" in entry.data and collection.get(entry.data["pays"]) is not None


def within(
    collection: Collection, since: date | None = None, before: date | None = None, *, income: bool = False
) -> list[StoredRecord]:
    """The expenses that count, or else the money in that refunds none."""
    found = collection.between(str(since or ""), str(before or LAST_KEY))
    return [e for e in found if e.data.get("income", False) == income and not settles(collection, e)]


def payments_by_bill(collection: Collection) -> dict[str, list[StoredRecord]]:
    found = defaultdict(list)
    for entry in collection.between():
        if "pays" in entry.data:
            found[entry.data["pays"]].append(entry)
    return found


def paid_on(entry: StoredRecord, payments: dict[str, list[StoredRecord]]) -> str:
    """The day of its last payment, if any is known."""
    if entry.data["from_bank"]:
        return entry.key
    return max((payment.key for payment in payments.get(entry.id, ())), default=entry.data.get("paid", ""))


def sums(payments: Iterable[StoredRecord]) -> dict[str, Decimal]:
    """By currency. Money in is negative."""
    found = defaultdict[str, Decimal](Decimal)
    for payment in payments:
        found[payment.data["currency"]] += item(payment.data).amount
    return found


def asks_for_payment(data: dict[str, Any]) -> bool:
    """A till's receipt has neither an account nor a due date."""
    invoice = data.get("invoice")
    owed = invoice and Decimal(data["amount"]) > 0 and Decimal(invoice["due"]) > 0
    return bool(owed and invoice and (invoice["ibans"] or invoice["due_date"]))


def label_with_payments(
    collection: Collection, found: Iterable[StoredRecord], payments: dict[str, list[StoredRecord]]
) -> Label:
    return collection.label([one for entry in found for one in (entry, *payments.get(entry.id, ()))])


def item(data: dict[str, Any], id: str = "") -> Item:
    invoice, amount = data.get("invoice", {}), Decimal(data["amount"])
    is_row = data["from_bank"] and "receipt" not in data
    number = compact(invoice.get("number", ""))
    return Item(
        id=id,
        day=date.fromisoformat(data["date"]).toordinal(),
        amount=-amount if data.get("income") else amount,
        currency=data["currency"],
        party=data["payee"],
        ibans=frozenset(filter(None, [compact(data.get("iban", "")), *invoice.get("ibans", ())])),
        text=f"{data['note']} {data.get('reference', '')}" if data["from_bank"] else "",
        number=invoice.get("number") or ("" if is_row else data["note"]),
        reference=invoice.get("reference", ""),
        due=min(abs(Decimal(invoice["due"])), abs(amount)).copy_sign(amount) if invoice else None,
        tax=tax(data),
        has_receipt="receipt" in data,
        paid=date.fromisoformat(data["paid"]).toordinal() if data.get("paid") else None,
        invoice=(number, invoice["date"], invoice["total"]) if number else (),
        origin=data.get("origin", ""),
    )


def kept(label: Label) -> Label:
    """A standing reader of expenses may read one wherever it came from, unless something could have been
    smuggled into it."""
    plain = label.readable_by(label.writers) and not from_vault(label)
    return replace(label, sources=frozenset()) if plain else label
