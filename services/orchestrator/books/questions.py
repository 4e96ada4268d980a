"""What is unpaid, what has no receipt, what came in, and how much input VAT there is."""

from collections import defaultdict
from decimal import Decimal

from ...core import spending, tools
from ...core.language import tr, tr_n
from ...core.messages import Answer
from ..records import own
from ..records.collection import RecordContext, StoredRecord
from . import entries, matching
from .settling import named


def typed(entry: StoredRecord) -> tools.Expense:
    return tools.Expense.model_validate(entries.view(entry))


def _tell_of_credit(
    context: RecordContext, unpaid: list[StoredRecord], payments: dict[str, list[StoredRecord]]
) -> None:
    """Anyone can send a credit note, so none takes a bill off the list."""

    def seller(entry: StoredRecord) -> tuple[str, ...]:
        return tuple(matching.words(entry.data["payee"]))

    collection, sellers = context.collection("expense"), set(map(seller, unpaid))
    notes = [
        entry
        for entry in collection.between()
        if entry.data.get("invoice", {}).get("kind") == "credit_note"
        and not entries.paid_on(entry, payments)
        and seller(entry) in sellers
    ]
    if notes:
        heading = tr("These credit notes are not refunded. They may cancel or lower an unpaid invoice:")
        label = context.label | entries.label_with_payments(collection, [*unpaid, *notes], payments)
        context.notify("\n• ".join([heading, *map(named, notes)]), label)


def listed(context: RecordContext, tool: tools.ExpenseList) -> Answer:
    collection = context.collection("expense")
    payments = entries.payments_by_bill(collection) if tool.only == "unpaid" else {}

    def matches(entry: StoredRecord) -> bool:
        if tool.only == "unpaid" and (
            entries.paid_on(entry, payments) or not entries.asks_for_payment(entry.data)
        ):
            return False
        if tool.only == "no_receipt" and "receipt" in entry.data:
            return False
        return spending.matches(typed(entry), tool)

    found = entries.within(collection, tool.since, tool.before, income=tool.only == "income")
    if tool.own:
        found = own.only(context, collection, found, matches)
    among = collection.label(found, own=tool.own)
    if payments:
        among |= entries.label_with_payments(collection, found, payments)
    found = list(filter(matches, found))
    if tool.only == "unpaid" and found:
        _tell_of_credit(context, found, payments)
    return entries.answer(collection, found, among)


def input_vat(context: RecordContext, tool: tools.ExpenseTotals) -> Answer:
    """By each invoice's date, whenever it is paid."""
    collection, sums = context.collection("expense"), defaultdict[tuple[str, str], Decimal](Decimal)
    found = entries.within(collection, tool.since, tool.before)
    for entry in found:
        for rate, tax in entries.taxes(entry.data).items():
            sums[f"{rate}%", entry.data["currency"]] += tax
    if n := sum(not entry.data.get("taxes") for entry in found):
        text = tr_n(
            "{n} expense of that period has no VAT on record, so it adds none.",
            "{n} expenses of that period have no VAT on record, so they add none.",
            n,
        )
        context.notify(text, context.label | collection.label(found))
    largest_first = sorted(sums.items(), key=lambda pair: -pair[1])
    totals = [
        tools.Total(name=name, currency=unit, spent=tax, budget=None) for (name, unit), tax in largest_first
    ]
    return Answer(value=[total.model_dump(mode="json") for total in totals], label=collection.label(found))
