"""Expenses, keyed by day, and monthly budgets."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from hashlib import sha256
from typing import Any

from pydantic import JsonValue

from ...core import spending, tools
from ...core.labels import Label, from_vault
from ...core.language import tr, tr_later
from ...core.messages import NOTHING, Answer
from . import own
from .collection import LAST_KEY, Collection, RecordContext, StoredRecord

OTHER = "other"
IDENTITY = ("amount", "date", "currency", "payee", "note")  # of an outside row. Stored digests depend on it
REPEATED = tr_later("I did not add what was already booked with the same day, amount, payee and note.")


def line(entry: StoredRecord) -> str:
    return "{date} {amount} {currency} {payee} ({category})".format_map(entry.data)


def view(entry: StoredRecord) -> JsonValue:
    return entry.record(line(entry))


def _typed(entry: StoredRecord) -> tools.Expense:
    return tools.Expense.model_validate(entry.data | {"ref": {}})


def within(collection: Collection, since: date | None, before: date | None) -> list[StoredRecord]:
    return collection.between(str(since or ""), str(before or LAST_KEY))


def budgets(context: RecordContext) -> tuple[spending.Budgets, Label]:
    entries = context.collection("budget").between()
    amounts = {(e.data["category"], e.data["currency"]): Decimal(e.data["monthly"]) for e in entries}
    return amounts, context.collection("budget").label(entries)


def _kept(label: Label) -> Label:
    """A standing reader of expenses may read one wherever it came from, unless something could have been
    smuggled into it."""
    plain = label.readable_by(label.writers) and not from_vault(label)
    return replace(label, sources=frozenset()) if plain else label


def _book(
    context: RecordContext, rows: list[tuple[dict[str, Any], int | None]]
) -> list[tuple[StoredRecord, bool]]:
    """Returns each row's entry, and whether it is new. What the owner dictates always is. A row from outside
    is not if it was booked before: `nth` times or, without a count, at all. But equal rows of one run that
    have no note are taken for different purchases."""
    collection, booked = context.collection("expense"), []
    if not context.label.trusted:
        collection.mark_for_good()  # an outsider chose the day, so also the spans that do not hold it
    for row, nth in rows:
        facts = [Decimal(row["amount"]).normalize(), *(row[n] for n in IDENTITY[1:])]
        origin = "" if context.label.trusted else sha256(repr(facts).encode()).hexdigest()
        twins = collection.from_origin(origin) if origin else []
        old = (
            twins[nth - 1 :] if nth else [e for e in twins if row["note"] or e.data["run"] != context.run.id]
        )
        data = row | {"origin": origin, "run": context.run.id, "from_bank": bool(nth)}
        booked.append(
            (old[0], False) if old else (collection.add(row["date"], data, _kept(context.label)), True)
        )
    _warn(context, [entry for entry, new in booked if new])
    if not all(new for _, new in booked):
        context.notify(tr(REPEATED), context.label)
    return booked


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
            month = month or within(collection, first, (first + timedelta(31)).replace(day=1))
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
    defaults = {"category": OTHER, "currency": context.settings.currency, "date": str(context.today)}
    row = {name: value or defaults.get(name, "") for name, value in tool.model_dump(mode="json").items()}
    [(entry, _)] = _book(context, [(row, None)])
    return Answer(
        value=view(entry), label=context.collection("expense").label([entry], own=context.label.trusted)
    )


def _warn_of_payments(context: RecordContext, rows: list[StoredRecord]) -> None:
    """Warns of rows that have the amount of an invoice that is booked, and quote its number."""
    collection, invoices = context.collection("expense"), defaultdict(list)
    for entry in (entries := collection.between() if rows else []):
        if entry.data["note"] and not entry.data["from_bank"]:
            invoices[Decimal(entry.data["amount"])].append(entry.data["note"].casefold())
    twice = [
        line(row)
        for row in rows
        if any(note in row.data["note"].casefold() for note in invoices[Decimal(row.data["amount"])])
    ]
    if twice:
        heading = tr(
            "⚠ These seem to pay invoices that are booked too, and so count twice. I can delete them:"
        )
        context.notify("\n• ".join([heading, *twice]), collection.label(entries))


def _import(context: RecordContext, tool: tools.ExpenseImport) -> Answer:
    categories = {payee.casefold(): category for payee, category in tool.categories.items()}
    rows: list[tuple[dict[str, Any], int | None]] = []
    for row in tool.rows:
        if row.amount < 0:
            data = row.model_dump(mode="json", exclude={"nth"}) | {"amount": str(-row.amount)}
            rows.append((data | {"category": categories.get(row.payee.casefold()) or OTHER}, row.nth))
    added = [entry for entry, new in _book(context, rows) if new]
    _warn_of_payments(context, added)
    return context.collection("expense").answer(added, view)


def _list(context: RecordContext, tool: tools.ExpenseList) -> Answer:
    def matches(entry: StoredRecord) -> bool:
        return spending.matches(_typed(entry), tool)

    collection = context.collection("expense")
    entries = within(collection, tool.since, tool.before)
    if tool.own:
        entries = own.only(context, collection, entries, matches)
    return collection.answer(list(filter(matches, entries)), view, collection.label(entries, own=tool.own))


def _set_budget(context: RecordContext, tool: tools.SetBudget) -> None:
    """In place, so that Undo can tell whether it was set again."""
    data = tool.model_dump(mode="json") | {"currency": tool.currency or context.settings.currency}
    collection, key = context.collection("budget"), "{currency} {category}".format_map(data)
    old, data["changed_by"] = collection.under(key), context.run.id
    if not tool.monthly:
        collection.remove(old)
    elif old:
        collection.save(replace(old[0], data=data, label=collection.kept(_kept(context.label))))
    else:
        collection.add(key, data, _kept(context.label))


def carry_out(context: RecordContext, tool: tools.Tool) -> Answer:
    collection = context.collection("expense")
    match tool:
        case tools.ExpenseAdd():
            return _add(context, tool)
        case tools.ExpenseImport():
            return _import(context, tool)
        case tools.ExpenseList():
            return _list(context, tool)
        case tools.ExpenseTotals(since=since, before=before):
            entries, (limits, label) = within(collection, since, before), budgets(context)
            totals = spending.totals(map(_typed, entries), tool.by, limits)
            return Answer(
                value=[t.model_dump(mode="json") for t in totals], label=label | collection.label(entries)
            )
        case tools.ExpenseChange(entry=refs):
            changes = {name: v for name, v in tool.model_dump(mode="json", exclude={"entry"}).items() if v}
            for entry in collection.find(refs):
                data = entry.data | changes | {"changed_by": context.run.id}
                label = entry.label | _kept(context.label)
                collection.save(replace(entry, key=data["date"], data=data, label=label))
        case tools.ExpenseDelete(entry=refs):
            collection.remove(collection.find(refs))
        case tools.SetBudget():
            _set_budget(context, tool)
        case tools.BudgetChanges():
            for part in (*tool.budgets, *tool.change, tools.ExpenseDelete(entry=tool.delete), *tool.add):
                carry_out(context, part)
    return NOTHING
