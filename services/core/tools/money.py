"""Invoices, bank statements, expenses and charts."""

import datetime as dt
import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from .base import Attachment, Day, EntryRef, FileRef, Kind, Line, Record, Ref, Text, Tool, Words

MAX_ROWS = 20_000  # as many as a statement may have
MAX_RATES = 20  # of one invoice
UNKNOWN_RATE = "?"

Amount = Annotated[Decimal, Field(max_digits=18, decimal_places=4)]
Currency = Annotated[str, Field(pattern=r"^([A-Za-z]{3})?$"), AfterValidator(str.upper)]  # "": the owner's
Category = Annotated[Line, AfterValidator(str.lower)]
OneFile = Annotated[list[FileRef], Field(max_length=1)]


def _rate(given: Any) -> str:
    """The same for 19, "19 %" and "19.00"."""
    number = str(given).replace(",", ".").strip(" %")
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,9})?|\?", number):
        raise ValueError("a rate must be a percentage, such as 19")
    return number if number == UNKNOWN_RATE else f"{Decimal(number).normalize():f}"


Rate = Annotated[str, BeforeValidator(_rate)]
Tax = Annotated[dict[Rate, Amount], Field(max_length=MAX_RATES)] | Amount


class Invoice(Record):
    kind: Literal["invoice", "credit_note", "correction"]
    number: str
    seller: str
    date: dt.date | None
    currency: str
    total: Decimal
    due: Decimal
    iban: str | None
    net: Decimal | None = None
    tax: dict[str, Decimal] = {}  # VAT, by its rate in percent
    due_date: dt.date | None = None
    reference: str = ""  # to be quoted with the payment
    ref: dict[str, str] = {}


class InvoiceRef(Ref):
    """As it was read. No plan can change that."""

    record = "Invoice"
    kind: str
    number: str = ""
    seller: str = ""
    date: dt.date | None = None
    currency: str
    total: Decimal
    due: Decimal
    iban: str = ""
    reference: str = ""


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
    batch: str = ""  # if it is part of a batch of money out: the digest of that as one row
    batch_amount: Amount | None = None


class Expense(Record):
    date: dt.date
    amount: Decimal
    currency: str
    payee: str
    category: str
    note: str
    tax: Decimal | None = None
    receipt: Attachment | None = None
    due_date: dt.date | None = None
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
    """A refund is negative. Defaults: today, the owner's currency. It warns of a budget overrun itself.
    A file that `read_invoice` has read brings its tax and due date."""

    store = "expense"
    returns = Expense
    amount: Amount
    payee: Line
    category: Category = ""
    date: Day | None = None
    currency: Currency = ""
    note: Line = ""
    tax: Tax | None = None
    receipt: OneFile = []

    def discloses(self) -> tuple[str, ...]:
        return ("receipt",) if self.receipt else ()


class ExpenseImport(Tool, name="expense.add_rows", kind=Kind.KEEP):
    """Book a statement, and match it to invoices. `categories` is by payee. Gives the new expenses."""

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
    only: Literal["unpaid", "no_receipt", "income"] | None = None


class ExpenseTotals(Tool, name="expense.totals", kind=Kind.READ):
    """One for each name and currency. `budget` is for one month. "vat": input tax by rate."""

    returns = list[Total]
    by: Literal["category", "month", "payee", "all", "vat"] = "category"
    since: Day | None = None
    before: Day | None = None


class ExpenseChange(Tool, name="expense.change", kind=Kind.COMMIT):
    store = "expense"
    entry: Expenses
    category: Category = ""
    amount: Amount | None = None
    payee: Line = ""
    date: Day | None = None
    tax: Amount | None = None
    receipt: OneFile = []
    paid: Day | None = None

    def undoable(self) -> bool:
        return True

    def discloses(self) -> tuple[str, ...]:
        return ("receipt",) if self.receipt else ()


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


class ExpensePack(Tool, name="expense.pack", kind=Kind.READ):
    """Receipts and a spreadsheet, zipped."""

    service = "workers"
    returns = Attachment
    since: Day
    before: Day

    @model_validator(mode="after")
    def _has_a_day(self) -> Self:
        if self.before <= self.since:
            raise ValueError("`before` must be later than `since`")
        return self


class PaymentCode(Tool, name="payment_code", kind=Kind.READ):
    """A bank QR code to `say`."""

    service = "workers"
    returns = Attachment
    invoice: InvoiceRef


class PaymentCheck(Tool, name="expense.check_account", kind=Kind.READ):
    """The arguments of `expense.approve_account`, if a payment code needs that."""

    internal = True
    returns = dict[str, Any] | None
    invoice: InvoiceRef


class PaymentApprove(Tool, name="expense.approve_account", kind=Kind.KEEP):
    """The owner vouches that this account is this seller's."""

    internal = always_ask = True
    payee: str
    iban: str
    amount: str
    reference: str
    why: list[Literal["new", "changed", "unproven"]]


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

    @model_validator(mode="after")
    def _names_no_file(self) -> Self:
        """A worker could name any file's id, and the receipt would not have that file's label."""
        if any(part.receipt for part in self.add) or any(part.receipt for part in self.change):
            raise ValueError("the agent has no receipts")
        return self

    def undoable(self) -> bool:
        return not self.delete and all(budget.monthly for budget in self.budgets)


class Chart(Tool, name="chart", kind=Kind.READ):
    """A bar chart of numbers by name, as a picture."""

    service = "workers"
    returns = Attachment
    title: Line
    values: Annotated[dict[Line, Annotated[Decimal, Field(gt=-(10**18), lt=10**18)]], Field(max_length=60)]
