"""Whether a table's rows agree with the balances that it gives. Runs only in the confined child."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from ...core.language import tr
from ..documents.tables import Row
from . import bookings, notation
from .headings import BALANCE, key
from .layouts import Table

OPENING = re.compile(
    "opening|starting|beginning|previous|brought|anfangs|^begin|alter|ini[cz]ial|initial|ancien"
)
CLOSING = re.compile("closing|ending|final|carried|^end|schluss|eind|neuer|nouveau")


def _number(cell: str, point: str | None) -> Decimal | None:
    try:
        value = notation.value(written := notation.written(cell, ""), point)
    except notation.Unclear:
        return None
    return -abs(value) if written and written.mark < 0 else value


def running(table: Table, rows: list[Row], point: str | None) -> list[Decimal]:
    """The balance beside each row, or nothing unless each has one."""
    found = [_number(next(iter(table.cells(row, "balance")), ""), point) for row in rows]
    return [] if None in found else [balance for balance in found if balance is not None]


def gaps(amounts: list[Decimal], balances: list[Decimal]) -> int:
    """How many rows start from a balance at which no row ended, beside the first.

    So the rows may be in any order, and a card's balance may count the debt."""
    after = Counter(balances)
    starts = (
        Counter(balance - way * amount for balance, amount in zip(balances, amounts, strict=True))
        for way in (1, -1)
    )
    return max(min((before - after).total() for before in starts) - 1, 0)


def _labelled(table: Table, label: re.Pattern[str], point: str | None) -> list[Decimal]:
    """The amounts of rows such as "Opening balance"."""
    return [
        number
        for row in (*table.titles, *table.rows)
        if any(label.search(key(cell)) and BALANCE.fullmatch(key(cell)) for cell in row.cells)
        for number in {_number(cell, point) for cell in row.cells if not notation.days(cell)}
        if number is not None
    ]


def check(
    table: Table, rows: list[Row], moves: list[Decimal], currencies: list[str], point: str | None
) -> Iterator[str]:
    """`moves` are the rows' amounts, less their fees."""
    accounts = defaultdict(list)
    for currency, *line in zip(currencies, rows, moves, running(table, rows, point), strict=False):
        accounts[currency].append(line)
    for lines in accounts.values():
        listed, amounts, balances = map(list, zip(*lines, strict=True))
        # With more gaps, the column is something else, such as the balance at the end of each day.
        if 0 < 2 * gaps(amounts, balances) < len(lines):
            steps = zip(pairwise(balances), pairwise(amounts), listed[1:], strict=True)
            odd = (row for (a, b), moved, row in steps if abs(b - a) not in map(abs, moved))
            yield tr(
                "its balance does not follow from its rows near {place}, so one may be missing or wrong",
                place=next(odd, listed[0]).place,
            )
            return
    match _labelled(table, OPENING, point), _labelled(table, CLOSING, point), len(set(currencies)):
        case [opening], [closing], 1 if opening - closing != (
            total := sum(moves, Decimal())
        ):  # a card's debt
            yield from bookings.checked(closing - opening, total, currencies[0])
