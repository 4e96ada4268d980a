"""Invoices, bank statements, expenses and charts."""

import datetime as dt
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from .base import Attachment, Day, EntryRef, FileRef, Kind, Line, Record, Ref, Text, Tool, Words

MAX_ROWS = 20_000  # as many as a statement may have

Amount = Annotated[Decimal, Field(max_digits=18, decimal_places=4)]
Currency = Annotated[str, Field(pattern=r"^([A-Za-z]{3})?$"), AfterValidator(str.upper)]  # "": the owner's
Category = Annotated[Line, AfterValidator(str.lower)]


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
    reference: str = ""
    iban: str = ""  # the other party's
    ref: dict[str, str]


class RowRef(Ref):
    record = "Row"
    date: dt.date
    amount: Amount
    currency: Currency
    payee: Line
    note: Line
    reference: Line = ""
    iban: Line = ""
    nth: int  # of the rows in its file that are just like it


class Expense(Record):
    date: dt.date
    amount: Decimal
    currency: str
    payee: str
    category: str
    note: str
    ref: dict[str, str]


class ExpenseRef(EntryRef):
    record = "Expense"


Expenses = Annotated[list[ExpenseRef], Field(max_length=MAX_ROWS)]


class Total(Record):
    name: str
    currency: str
    spent: Decimal
    budget: Decimal | None


class ReadInvoice(Tool, name="read_invoice", kind=Kind.READ):
    """Or a receipt. `total` is gross, `due` is left to pay. It warns the owner itself of anything odd.
    Any other file ends the plan, unless `or_none`: set that in a loop."""

    service = "workers"
    returns = Invoice | None
    concurrent = True
    file: FileRef
    or_none: bool = False


class ReadStatement(Tool, name="read_statement", kind=Kind.READ):
    """A bank's export; money out is negative. Give the options only if the owner names them."""

    service = "workers"
    returns = list[Row]
    file: FileRef
    order: Literal["dmy", "mdy"] | None = None
    positive: Literal["in", "out"] | None = None


class ExpenseAdd(Tool, name="expense.add", kind=Kind.KEEP):
    """A refund is negative. Defaults: today, the owner's currency. It warns of a budget overrun itself."""

    store = "expense"
    returns = Expense
    amount: Amount
    payee: Line
    category: Category = ""
    date: Day | None = None
    currency: Currency = ""
    note: Line = ""


class ExpenseImport(Tool, name="expense.add_rows", kind=Kind.KEEP):
    """Book a statement's money out. `categories` is by payee. Gives those that are new."""

    store = "expense"
    returns = list[Expense]
    rows: Annotated[list[RowRef], Field(max_length=MAX_ROWS)]
    categories: dict[Line, Category] = {}


class ExpenseList(Tool, name="expense.list", kind=Kind.READ):
    """Oldest first."""

    returns = list[Expense]
    since: Day | None = None
    before: Day | None = None
    category: Category = ""
    text: Line = ""
    own: bool = False


class ExpenseTotals(Tool, name="expense.totals", kind=Kind.READ):
    """One for each name and currency. `budget` is for one month."""

    returns = list[Total]
    by: Literal["category", "month", "payee", "all"] = "category"
    since: Day | None = None
    before: Day | None = None


class ExpenseChange(Tool, name="expense.change", kind=Kind.COMMIT):
    store = "expense"
    entry: Expenses
    category: Category = ""
    amount: Amount | None = None
    payee: Line = ""
    date: Day | None = None

    def undoable(self) -> bool:
        return True


class ExpenseDelete(Tool, name="expense.delete", kind=Kind.COMMIT):
    store = "expense"
    entry: Expenses


class SetBudget(Tool, name="expense.set_budget", kind=Kind.COMMIT):
    """For a category, or "all". 0 removes it."""

    store = "expense"
    category: Annotated[Words, AfterValidator(str.lower)]
    monthly: Annotated[Amount, Field(ge=0)]
    currency: Currency = ""


class ExpenseExport(Tool, name="expense.export", kind=Kind.READ):
    service = "workers"
    returns = Attachment
    format: Literal["csv", "xlsx"] = "xlsx"
    since: Day | None = None
    before: Day | None = None


class Budget(Tool, name="budget", kind=Kind.READ):
    """An agent for open questions about expenses, and changes that take judgement. Gives its answer."""

    service = "workers"
    store = "expense"
    returns = str
    task: Text


class BudgetChanges(Tool, name="budget.changes", kind=Kind.COMMIT):
    """What the budget agent proposes."""

    internal = True
    store = "expense"
    add: Annotated[list[ExpenseAdd], Field(max_length=200)] = []
    change: Annotated[list[ExpenseChange], Field(max_length=200)] = []
    delete: Expenses = []
    budgets: Annotated[list[SetBudget], Field(max_length=200)] = []

    def undoable(self) -> bool:
        return not self.delete and all(budget.monthly for budget in self.budgets)


class Chart(Tool, name="chart", kind=Kind.READ):
    """A bar chart of numbers by name, as a picture."""

    service = "workers"
    returns = Attachment
    title: Line
    values: Annotated[dict[Line, Annotated[Decimal, Field(gt=-(10**18), lt=10**18)]], Field(max_length=60)]
