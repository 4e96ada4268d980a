"""Expenses, keyed by day, and monthly budgets."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from pydantic import JsonValue

from ...core import spending, tools
from ...core.labels import Label
from ...core.messages import NOTHING, Answer
from .shelves import LAST_KEY, Entry, Shelf, Visit

OTHER = "other"
REPEATED = "I did not add what was already booked with the same day, amount, payee and note."


def line(entry: Entry) -> str:
    return "{date} {amount} {currency} {payee} ({category})".format_map(entry.data)


def view(entry: Entry) -> JsonValue:
    return entry.record(line(entry))


def _typed(entry: Entry) -> tools.Expense:
    return tools.Expense.model_validate(entry.data | {"ref": {}})


def within(shelf: Shelf, since: date | None, before: date | None, *, own: bool = False) -> list[Entry]:
    return shelf.between(str(since or ""), str(before or LAST_KEY), own=own)


def budgets(visit: Visit) -> tuple[spending.Budgets, Label]:
    entries = visit.shelf("budget").between()
    amounts = {(e.data["category"], e.data["currency"]): Decimal(e.data["monthly"]) for e in entries}
    return amounts, visit.shelf("budget").label(entries)


def _kept(shelf: Shelf, label: Label) -> Label:
    """A standing reader of expenses may read one wherever it came from, unless something could have been
    smuggled into it."""
    plain = label.readable_by(label.writers) and not label.from_vault
    return shelf.kept(replace(label, sources=frozenset()) if plain else label)


def _book(visit: Visit, rows: list[tuple[dict[str, Any], int | None]]) -> list[tuple[Entry, bool]]:
    """Gives each row's entry, and whether it is new. What the owner dictates always is. A row from outside
    is not if it was booked before: its `nth` twin or, without a count, one that another run added."""
    shelf, booked = visit.shelf("expense"), []
    twins: dict[tuple[Any, ...], list[Entry]] = defaultdict(list)

    def like(data: dict[str, Any]) -> list[Entry]:
        return twins[data["date"], Decimal(data["amount"]), data["currency"], data["payee"], data["note"]]

    if not visit.label.trusted:
        shelf.reach()
        for entry in (entry for day in {row["date"] for row, _ in rows} for entry in shelf.under(day)):
            if entry.data["outside"]:
                like(entry.data).append(entry)
    for row, nth in rows:
        old = like(row)[nth - 1 :] if nth else [e for e in like(row) if e.data["run"] != visit.run.id]
        data = row | {"outside": not visit.label.trusted, "run": visit.run.id}
        booked.append(
            (old[0], False) if old else (shelf.add(row["date"], data, _kept(shelf, visit.label)), True)
        )
    _warn(visit, [entry for entry, new in booked if new])
    if not all(new for _, new in booked):
        visit.notify(REPEATED, visit.label)
    return booked


def _warn(visit: Visit, added: list[Entry]) -> None:
    """Of each budget that these took past its limit this month."""
    first = visit.run.now.astimezone(visit.settings.timezone).date().replace(day=1)
    limits, label = budgets(visit)
    if not (limits and added):
        return
    shelf, new = visit.shelf("expense"), {entry.id for entry in added}
    month = within(shelf, first, (first + timedelta(31)).replace(day=1))

    def over(entries: list[Entry]) -> dict[tuple[str, str], tools.Total]:
        typed = list(map(_typed, entries))
        totals = (total for by in ("category", "all") for total in spending.totals(typed, by, limits))
        return {(t.name, t.currency): t for t in totals if t.budget and t.spent > t.budget}

    before = over([entry for entry in month if entry.id not in new])
    for total in (total for key, total in over(month).items() if key not in before):
        text = f"⚠ Over budget ({total.name}): {total.spent} of {total.budget} {total.currency} this month."
        visit.notify(text, label | shelf.label(month))


def _add(visit: Visit, tool: tools.ExpenseAdd) -> Answer:
    defaults = {"category": OTHER, "currency": visit.settings.currency}
    defaults["date"] = str(visit.run.now.astimezone(visit.settings.timezone).date())
    row = {name: value or defaults.get(name, "") for name, value in tool.model_dump(mode="json").items()}
    [(entry, _)] = _book(visit, [(row, None)])
    return Answer(value=view(entry), label=visit.shelf("expense").label([entry], own=visit.label.trusted))


def _import(visit: Visit, tool: tools.ExpenseImport) -> Answer:
    categories = {payee.casefold(): category for payee, category in tool.categories.items()}
    rows: list[tuple[dict[str, Any], int | None]] = []
    for row in tool.rows:
        if row.amount < 0:
            data = row.model_dump(mode="json", exclude={"nth"}) | {"amount": str(-row.amount)}
            rows.append((data | {"category": categories.get(row.payee.casefold()) or OTHER}, row.nth))
    # Two exports that overlap may come in one list.
    distinct = {(tuple(data.values()), nth): (data, nth) for data, nth in rows}
    added = [entry for entry, new in _book(visit, list(distinct.values())) if new]
    return visit.shelf("expense").answer(added, view)


def carry_out(visit: Visit, tool: tools.Tool) -> Answer:
    shelf = visit.shelf("expense")
    match tool:
        case tools.ExpenseAdd():
            return _add(visit, tool)
        case tools.ExpenseImport():
            return _import(visit, tool)
        case tools.ExpenseList(since=since, before=before, own=own):
            entries = within(shelf, since, before, own=own)
            found = [entry for entry in entries if spending.matches(_typed(entry), tool)]
            return shelf.answer(found, view, shelf.label(entries, own=own))
        case tools.ExpenseTotals(since=since, before=before):
            entries, (limits, label) = within(shelf, since, before), budgets(visit)
            totals = spending.totals(map(_typed, entries), tool.by, limits)
            return Answer(
                value=[t.model_dump(mode="json") for t in totals], label=label | shelf.label(entries)
            )
        case tools.ExpenseChange(entry=refs):
            changes = {name: v for name, v in tool.model_dump(mode="json", exclude={"entry"}).items() if v}
            for entry in shelf.find(refs):
                data = entry.data | changes
                shelf.save(Entry(entry.id, data["date"], data, entry.label | _kept(shelf, visit.label)))
        case tools.ExpenseDelete(entry=refs):
            shelf.remove(shelf.find(refs))
        case tools.SetBudget():
            data = tool.model_dump(mode="json") | {"currency": tool.currency or visit.settings.currency}
            shelf, key = visit.shelf("budget"), "{currency} {category}".format_map(data)
            shelf.remove(shelf.under(key))
            if tool.monthly:
                shelf.add(key, data, _kept(shelf, visit.label))
        case tools.BudgetChanges():
            for part in (*tool.budgets, *tool.change, tools.ExpenseDelete(entry=tool.delete), *tool.add):
                carry_out(visit, part)
    return NOTHING
