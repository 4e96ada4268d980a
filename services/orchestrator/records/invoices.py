"""The invoices that an owner's plans have read, to notice a duplicate or a changed account."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from pydantic import BaseModel

from ...core.labels import from_vault, join
from ...core.language import tr
from ...core.tools import Invoice, Rate
from ..books.matching import LEGAL_FORMS, compact
from .collection import RecordContext, StoredRecord


class Reading(BaseModel):
    """What a worker gives."""

    invoice: Invoice
    ibans: list[str]
    warnings: list[str]
    nets: dict[Rate, Decimal] = {}


def _seller(name: str) -> str:
    """The same for `ACME G.m.b.H.` and `Acme GmbH`."""
    words = re.findall(r"[^\W_]+", name.casefold().replace(".", ""))
    return "".join(word for word in words if word not in LEGAL_FORMS) or "".join(words)


def numbered(context: RecordContext, seller: str, number: str) -> list[StoredRecord]:
    found = context.collection("invoice").under(_seller(seller)) if compact(number) else []
    return [entry for entry in found if entry.data["number"] == compact(number) and "read" in entry.data]


def _warnings(
    invoice: Invoice, ibans: list[str], seen: list[StoredRecord], vouched: list[str]
) -> Iterator[str]:
    for old in seen:
        if (old.data["kind"], old.data["number"]) == (invoice.kind, compact(invoice.number) or None):
            yield tr(
                "It may be a duplicate: I read one with this seller and number on {day}.", day=old.data["day"]
            )
            break
    if invoice.iban in vouched:  # a contact holds only one of a seller's accounts
        return
    # Every earlier invoice must agree: a forgery may have been read first, or twice.
    for known in filter(None, [vouched, *(old.data["ibans"] for old in seen)]):
        if strange := [iban for iban in ibans if iban not in known]:
            yield tr(
                "The IBAN has changed from {old} to {new}, and either could be forged. Ask the seller, on a "
                "number that you already have. Then have me save the right one in their contact.",
                old=known[0],
                new=strange[0],
            )
            return


def note(context: RecordContext, reading: Reading, file: str) -> None:
    """Tells the owner the worker's warnings, and those that earlier invoices give rise to."""
    invoice, ibans, warnings = reading.invoice, reading.ibans, reading.warnings
    collection, seller = context.collection("invoice"), _seller(invoice.seller)
    entries = collection.under(seller) if seller else collection.from_origin(file)
    files = [entry.data["file"] for entry in entries]
    earlier = entries[: files.index(file)] if file in files else entries
    contacts = [
        c for c in context.collection("contact").between(own=True) if seller == _seller(c.data["name"])
    ]
    vouched = [compact(contact.data["iban"]) for contact in contacts if "iban" in contact.data]
    if found := [*warnings, *_warnings(invoice, ibans, earlier, vouched)]:
        heading = tr("⚠ Invoice {number} from {seller}:", number=invoice.number, seller=invoice.seller)
        text = "\n• ".join([heading, *found])
        context.notify(text, context.label | join(entry.label for entry in (*earlier, *contacts)))
    if from_vault(context.label):
        return
    # An expense finds these by its receipt, so that a plan need not pass each of them.
    read = invoice.model_dump(mode="json", exclude={"ref", "iban", "seller"})
    read |= reading.model_dump(mode="json", include={"ibans", "nets"})
    data: dict[str, object] = {
        "kind": invoice.kind,
        "number": compact(invoice.number),
        "ibans": ibans,
        "file": file,
    }
    data |= {"day": str(context.today), "origin": file, "read": read}
    if file not in files:
        collection.add(seller, data, context.label)
    elif (old := entries[files.index(file)]).data.get("read") != read:
        again = old.data | {"origin": file, "read": read}
        collection.save(replace(old, data=again, label=old.label | context.label))
