"""Sums over expenses, for plans and the budget agent alike. Currencies are never mixed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from hashlib import sha256

from .tools import Expense, ExpenseList, Total

ALL = "all"  # the category of a budget for everything

Budgets = Mapping[tuple[str, str], Decimal]  # a month's, by category and currency
IDENTITY = ("amount", "date", "currency", "payee", "note")  # of an outside row. Stored digests depend on it


def digest(row: Mapping[str, str]) -> str:
    """What a row is known by once it is booked. Money out is positive."""
    facts = [Decimal(row["amount"]).normalize(), *(row[name] for name in IDENTITY[1:])]
    return sha256(repr(facts).encode()).hexdigest()


def matches(expense: Expense, query: ExpenseList) -> bool:
    return (
        (query.since is None or query.since <= expense.date)
        and (query.before is None or expense.date < query.before)
        and query.category in ("", ALL, expense.category)
        and query.text.casefold() in f"{expense.payee} {expense.note}".casefold()
    )


def totals(expenses: Iterable[Expense], by: str, budgets: Budgets) -> list[Total]:
    """Months in order, and anything else largest first. A category with a budget is there even if unused."""
    sums: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for expense in expenses:
        name = f"{expense.date:%Y-%m}" if by == "month" else ALL if by == ALL else getattr(expense, by)
        sums[name, expense.currency] += expense.amount
    for name, currency in budgets:
        if by == (ALL if name == ALL else "category"):
            sums[name, currency] += 0
    found = [
        Total(
            name=name,
            currency=currency,
            spent=spent,
            budget=None if by == "payee" else budgets.get((name if by == "category" else ALL, currency)),
        )
        for (name, currency), spent in sorted(sums.items())
    ]
    return found if by == "month" else sorted(found, key=lambda total: -total.spent)
