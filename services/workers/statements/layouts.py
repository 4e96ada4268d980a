"""Where a statement's tables are, and which column holds what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from ...core.errors import Refusal
from ...core.language import tr, tr_later
from .. import currencies
from ..documents.tables import Row
from . import headings, notation

MAX_COLUMNS = 200
MAX_TITLE_ROWS = 20  # between two accounts
# In a title: "Currency: USD", "Amounts in USD", "Savings (USD)", "Account 123 USD" or "USD account"
TITLE_CURRENCY = re.compile(
    r"(?:(?i:currency|w(?:ä|ae)hrung|devise|monnaie|divisa|moneda|valuta|munt(?:soort)?)|\b[ie]n\b)\W{1,3}([A-Z]{3})\b"
    r"|[\d(]\W{0,3}([A-Z]{3})\)?$|\b([A-Z]{3})[ -](?i:account|konto|rekening)"
)
NO_HEADINGS = tr_later(
    "I cannot tell its columns apart; if it is a bank's export, head them Date, Amount (or "
    "Debit and Credit) and Payee"
)


@dataclass
class Table:
    headings: list[str]
    roles: dict[str, list[int]]
    titles: list[Row] = field(default_factory=list)  # what stands above it
    rows: list[Row] = field(default_factory=list)
    currency: str = ""  # of the rows that name none

    def cells(self, row: Row, *roles: str) -> list[str]:
        """What a row has in the columns of these roles, best first."""
        columns = dict.fromkeys(column for role in roles for column in self.roles[role])
        return [row.cells[n] for n in columns if n < len(row.cells) and row.cells[n]]


def column(rows: list[Row], n: int) -> list[str]:
    return [row.cells[n] if n < len(row.cells) else "" for row in rows]


def follows(amounts: list[str], balances: list[str]) -> bool:
    """Whether one column is the running balance of another, in the ways that banks list one."""
    parts = [notation.written(cell, "") for cell in amounts + balances]
    point = notation.point_of(filter(None, parts))
    try:
        values = [notation.value(part, point) for part in parts]
    except notation.Unclear:
        return False
    moves, steps = values[: len(amounts)], [b - a for a, b in pairwise(values[len(amounts) :])]
    return bool(steps) and (steps in (moves[1:], moves[:-1]) or [-step for step in steps] == moves[:-1])


def _header(row: Row) -> Table | None:
    if any(cell[:1].isdigit() and (notation.days(cell) or notation.written(cell, "")) for cell in row.cells):
        return None
    roles = headings.roles(row.cells)
    if roles["out"] and roles["in"]:  # these say more than an amount, which may have no sign
        roles["amount"] = []
    elif roles["amount"]:
        roles["out"] = roles["in"] = []
    if any(headings.key(row.cells[n]).startswith("net") for n in roles["amount"]):
        roles["fee"] = []  # it is taken off already
    for role in ("amount", "out", "in", "sign", "party", "payee", "payer"):
        del roles[role][1:]
    if roles["note"] and not (roles["amount"] or roles["out"] or roles["in"]):  # a column for each currency
        roles["amount"] = [n for n, cell in enumerate(row.cells) if cell.rstrip("$") in currencies.DECIMALS]
    found = roles["date"] and (roles["amount"] or roles["out"] or roles["in"])
    return Table(row.cells, roles) if found else None


def _named(titles: list[Row], home: str) -> str:
    """The one currency that they give: alone in a cell or with a balance, or else in words."""
    cells = [cell for row in titles for cell in row.cells]
    amounts = {part.currency for cell in cells if (part := notation.written(cell, home))}
    in_words = {"".join(found) for cell in cells for found in TITLE_CURRENCY.findall(cell)}
    for names in ({*cells, *amounts}, in_words):
        # ALL is a filter's setting far more often than Albania's lek.
        if len(codes := names & currencies.DECIMALS.keys() - {"ALL"}) == 1:
            return str(codes.pop())
    return ""


def _next_currency(table: Table, home: str) -> str:
    """Of what follows it. The next account's title stands after its last transaction."""
    notes = set(table.roles["note"]) - {0}
    for row in reversed(table.rows[-MAX_TITLE_ROWS:]):
        if any(map(notation.days, table.cells(row, "date"))):
            break
        goes_on = {n for n, cell in enumerate(row.cells) if cell} <= notes
        if not goes_on and (found := _named([row], home)):
            return found
    return table.currency


def _headed(rows: list[Row], home: str) -> Iterator[Table]:
    """A file may hold several accounts, each with a header, or repeat its header on each page."""
    table: Table | None = None
    titles: list[Row] = []
    for row in rows:
        if not (header := _header(row)):
            (table.rows if table else titles).append(row)
            continue
        header.currency = _next_currency(table, home) if table else _named(titles, home) or home
        if table and header.currency != table.currency:
            titles = []  # they were another account's
        elif table and header.headings == table.headings:
            continue
        table, header.titles = header, titles
        yield table


def _headless(rows: list[Row], home: str) -> Table:
    """Finds the roles by content, if just one column can be the amount or the money out, and has signs."""
    dated = [row for row in rows if any(map(notation.days, row.cells))]
    columns = {n: column(dated, n) for n in range(max((len(row.cells) for row in dated), default=0))}
    dates = [n for n, cells in columns.items() if all(map(notation.days, cells))]
    money = [
        n
        for n, cells in columns.items()
        if n not in dates
        and any(re.search(r"\d[.,]\d|^-\d", cell) and notation.written(cell, "") for cell in cells)
    ]
    roles = headings.roles([]) | {"date": dates}
    if len(money) == 2 and all(bool(a) != bool(b) for a, b in zip(*(columns[n] for n in money), strict=True)):
        outs = [n for n in money if all("-" in cell for cell in filter(None, columns[n]))]
        roles |= {"out": outs, "in": [n for n in money if n not in outs]}
    elif len(money) == 2:
        roles["amount"] = [a for a, b in (money, money[::-1]) if follows(columns[a], columns[b])]
    else:
        roles["amount"] = money
    signed = roles["amount"] + roles["out"]
    if not dates or len(signed) != 1 or not any(re.search("[-−(]", cell) for cell in columns[signed[0]]):
        raise Refusal(tr(NO_HEADINGS))
    letters = {n: len(set("".join(filter(str.isalpha, "".join(cells))))) for n, cells in columns.items()}
    texts = sorted((n for n in columns if letters[n] and n not in dates + money), key=lambda n: -letters[n])
    codes = [n for n in texts if all(cell in currencies.DECIMALS for cell in columns[n])]
    roles |= {"currency": codes, "note": [n for n in texts if n not in codes]}
    # Headings in another language may still name the currency.
    above = rows[: rows.index(dated[0])]
    unknown = above[-1].cells if above and len(above[-1].cells) > signed[0] else []
    return Table(
        (unknown + [""] * len(columns))[: len(columns)], roles, above, rows, _named(above, home) or home
    )


def find(rows: list[Row], home: str) -> list[Table]:
    if not rows:
        raise Refusal(tr("it is empty; download or export it again"))
    if any(any(row.cells[MAX_COLUMNS:]) for row in rows):
        raise Refusal(
            tr("it has more than {most} columns; delete those that are not needed", most=MAX_COLUMNS)
        )
    sheets = [list(sheet) for _, sheet in groupby(rows, lambda row: row.sheet)]
    return [table for sheet in sheets for table in _headed(sheet, home)] or [_headless(rows, home)]


def strays(rows: list[Row], tables: list[Table]) -> list[Row]:
    """Those that look like transactions and are in no table: above the header, or on a sheet with none."""
    read = {(row.sheet, row.line) for table in tables for row in table.rows}
    sheets = {row.sheet: table for table in reversed(tables) for row in table.titles + table.rows[:1]}

    def is_stray(row: Row) -> bool:
        table = sheets.get(row.sheet)
        dates = table.cells(row, "date") if table else row.cells
        sums = table.cells(row, "amount", "out", "in") if table else row.cells
        return (
            any(map(notation.days, dates))
            and any(notation.written(cell, "") and not notation.days(cell) for cell in sums)
            and not headings.roles(row.cells)["balance"]
        )

    return [row for row in rows if (row.sheet, row.line) not in read and is_stray(row)]
