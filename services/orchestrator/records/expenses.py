"""The tools for expenses, which `books` keeps by day, and monthly budgets."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from ...core import spending, tools
from ...core.labels import Label
from ...core.language import tr
from ...core.messages import NOTHING, Answer
from ..books import booking, questions, settling
from ..books import entries as books
from .collection import RecordContext, StoredRecord


def budgets(context: RecordContext) -> tuple[spending.Budgets, Label]:
    entries = context.collection("budget").between()
    amounts = {(e.data["category"], e.data["currency"]): Decimal(e.data["monthly"]) for e in entries}
    return amounts, context.collection("budget").label(entries)


def _spent(entries: list[StoredRecord], category: str, currency: str) -> Decimal:
    rows = (entry.data for entry in entries if category in (spending.ALL, entry.data["category"]))
    return sum((Decimal(row["amount"]) for row in rows if row["currency"] == currency), Decimal())


def _warn(context: RecordContext, added: list[StoredRecord]) -> None:
    """Warns of each budget that these expenses took past its limit this month."""
    first = context.today.replace(day=1)
    recent = [entry for entry in added if entry.key[:7] == f"{first:%Y-%m}"]
    limits, label = budgets(context)
    collection, month = context.collection("expense"), None
    for (name, currency), limit in limits.items():
        if (more := _spent(recent, name, currency)) > 0:
            month = month or books.within(collection, first, (first + timedelta(31)).replace(day=1))
            if (spent := _spent(month, name, currency)) - more <= limit < spent:
                text = tr(
                    "⚠ Over budget ({name}): {spent} of {limit} {currency} this month.",
                    name=name,
                    spent=spent,
                    limit=limit,
                    currency=currency,
                )
                context.notify(text, label | collection.label(month))


def _add(context: RecordContext, tool: tools.ExpenseAdd) -> Answer:
    entry, new = booking.add(context, tool)
    _warn(context, [entry] if new else [])
    label = context.collection("expense").label([entry], own=context.label.trusted)
    return Answer(value=books.with_receipt(entry), label=label | books.receipt_label(entry))


def _set_budget(context: RecordContext, tool: tools.SetBudget) -> None:
    """In place, so that Undo can tell whether it was set again."""
    data = tool.model_dump(mode="json") | {"currency": tool.currency or context.settings.currency}
    collection, key = context.collection("budget"), "{currency} {category}".format_map(data)
    old, data["changed_by"] = collection.under(key), context.run.id
    if not tool.monthly:
        collection.remove(old)
    elif old:
        collection.save(replace(old[0], data=data, label=collection.kept(books.kept(context.label))))
    else:
        collection.add(key, data, books.kept(context.label))


def carry_out(context: RecordContext, tool: tools.Tool) -> Answer:
    collection = context.collection("expense")
    match tool:
        case tools.ExpenseAdd():
            return _add(context, tool)
        case tools.ExpenseImport():
            _warn(context, added := booking.add_rows(context, tool))
            return books.answer(collection, added)
        case tools.ExpenseList():
            return questions.listed(context, tool)
        case tools.ExpenseTotals(by="vat"):
            return questions.input_vat(context, tool)
        case tools.ExpenseTotals(since=since, before=before):
            entries, (limits, label) = books.within(collection, since, before), budgets(context)
            totals = spending.totals(map(questions.typed, entries), tool.by, limits)
            return Answer(
                value=[t.model_dump(mode="json") for t in totals], label=label | collection.label(entries)
            )
        case tools.ExpenseChange():
            booking.change(context, tool)
        case tools.ExpenseDelete(entry=refs):
            collection.remove(deleted := collection.find(refs))
            settling.after_deleting(context, deleted)
        case tools.SetBudget():
            _set_budget(context, tool)
        case tools.BudgetChanges():
            for part in (*tool.budgets, *tool.change, tools.ExpenseDelete(entry=tool.delete), *tool.add):
                carry_out(context, part)
    return NOTHING
