"""A statement in CSV or a workbook. Runs only in the confined child."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice, product
from typing import NoReturn, TypeVar

from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import File
from ...core.tools import MAX_ROWS
from .. import currencies
from ..documents import tables
from ..documents.tables import Number, Row
from ..truncation import shortened
from . import balances, bookings, layouts, notation
from .bookings import MAX_FIELD_CHARS, Booking
from .headings import BALANCE, PENDING, TOTAL, key
from .layouts import Table, column

MAX_OTHER_ROWS = 1000  # titles, headers and footers
MONEY = ("amount", "out", "in")
TEXTS = ("party", "payee", "payer", "note")
CARD = re.compile("card|karte|carte|tarjeta|purchase", re.I)
CARD_PAYMENT = re.compile(r"\b(payment|autopay|zahlung|paiement).{0,30}(thank you|dank\b|merci)", re.I)

T = TypeVar("T")


def _refuse(row: Row, problem: str) -> NoReturn:
    raise Refusal(f"{row.place}: {problem}")


def _read(row: Row, cell: str, how: Callable[..., T], *args: object) -> T:
    try:
        return how(*args)
    except notation.Unclear as unclear:
        _refuse(row, tr(str(unclear), cell=cell[:40]))


def _is_transaction(table: Table, row: Row) -> bool:
    """False only for a row that is plainly something else. What may be a transaction must be read."""
    dates, texts, filled = table.cells(row, "date"), table.cells(row, *TEXTS), list(filter(None, row.cells))
    dated, priced = any(map(notation.days, dates)), any(re.search(r"\d", c) for c in table.cells(row, *MONEY))
    # A payer chooses the text, so a label counts only where the row has no other. Total is a shop, too.
    if any(BALANCE.fullmatch(key(cell)) for cell in filled) and (
        not dated or all(BALANCE.fullmatch(key(cell)) for cell in texts)
    ):
        return False
    if table.cells(row, "part") and not priced:  # the batch's own row has the sum
        return False
    if dated:
        return len(filled) > len(dates)
    if priced:
        labels = [cell for cell in filled if not notation.written(cell, "")]
        return bool(labels) and not TOTAL.fullmatch(key(labels[0]))
    # Its cells may have slipped into other columns, or into one.
    return bool(re.match(r"\W*\d{1,4}[-./]\d\d?[-./]\d.*\d[.,]\d\d\b(?![-./])", " ".join(filled)[:2000]))


def _booked(table: Table) -> Iterator[Row]:
    """The transactions. A line right below one that has only a note goes on with that note."""
    last, line, notes = None, 0, set(table.roles["note"]) - {0}  # footers are in the first column
    for index, row in enumerate(table.rows):
        pending = any(PENDING.fullmatch(key(cell)) for cell in table.cells(row, "status", "date"))
        # A hold that has moved the balance counts, since its release is a row of its own.
        if pending and not _balanced(table, table.rows[max(index - 1, 0) : index + 2]):
            continue
        filled = {n for n, cell in enumerate(row.cells) if cell}
        if last and row.line == line + 1 and filled <= notes and max(filled) < len(last.cells):
            for n in filled:
                last.cells[n] = shortened(f"{last.cells[n]} {row.cells[n]}".strip(), MAX_FIELD_CHARS)
        elif last := row if _is_transaction(table, row) else None:
            yield row
        line = row.line


def _marks(table: Table, rows: list[Row]) -> list[int]:
    """Each row's direction, from a column such as S/H. It often has no heading."""
    for n in table.roles["sign"]:
        for row, cell in zip(rows, column(rows, n), strict=True):
            if cell and not notation.direction(cell):
                _refuse(row, tr('"{cell}" says neither debit nor credit; correct it', cell=cell[:40]))
        return [notation.direction(cell) for cell in column(rows, n)]
    taken = {n for role in (*MONEY, *TEXTS, "status", "balance") for n in table.roles[role]}
    taken |= {n for n, heading in enumerate(table.headings) if CARD.search(heading)}  # Card type: Credit
    for n in range(max(len(row.cells) for row in rows)):
        cells = set(column(rows, n)) - {""}
        # A dash is also how some banks write an empty cell.
        if n not in taken and cells - {"-"} and all(map(notation.direction, cells)):
            return [notation.direction(cell) for cell in column(rows, n)]
    return [0] * len(rows)


def _signed(
    table: Table, rows: list[Row], amounts: list[Decimal], marks: list[int], positive: str | None
) -> list[Decimal]:
    """The amounts of a single column, with money out negative."""
    if positive and not any(marks):
        return [-amount for amount in amounts] if positive == "out" else amounts
    if len(kinds := set(marks) - {0}) == 1:  # only the exceptions are marked, such as CR on a card
        marks = [mark or -min(kinds) for mark in marks]
    negative = [row for row, amount in zip(rows, amounts, strict=True) if amount < 0]
    if kinds and not negative:
        for row, amount, mark in zip(rows, amounts, marks, strict=True):
            if amount and not mark:
                _refuse(row, tr("it says neither debit nor credit; correct it"))
        return [amount * mark for amount, mark in zip(amounts, marks, strict=True)]
    if kinds:
        inverted = len(set(marks)) > 1 and all(
            amount * mark <= 0 for amount, mark in zip(amounts, marks, strict=True)
        )
        return [-amount for amount in amounts] if inverted else amounts
    if any(amounts) and (2 * len(negative) <= len(rows) or all(map(_pays_card, negative))):
        _check_signs(table, rows, negative)
    return amounts


def _pays_card(row: Row) -> bool:
    return bool(CARD_PAYMENT.search(" ".join(row.cells)))


def _check_signs(table: Table, rows: list[Row], negative: list[Row]) -> None:
    """Positive amounts are money in, unless they are a card's charges. Refuses if that is open."""
    if any("+" in cell for row in rows for cell in table.cells(row, "amount")):
        return
    fix = tr("tell me whether positive amounts are money in or out")
    card = Refusal(
        tr("it looks like a card's statement, where positive amounts may be charges; {fix}", fix=fix)
    )
    if any(map(_pays_card, negative)):
        raise card
    if _balanced(table, rows) or (negative and any(map(_pays_card, rows))):
        return
    if not negative:
        raise Refusal(tr("no amount has a sign, so they may all be money out; {fix}", fix=fix))
    account = table.roles["payer"] or table.roles["balance"] or "iban" in " ".join(table.headings).lower()
    if any(map(CARD.match, table.headings)) or (4 * len(negative) <= len(rows) and not account):
        raise card


def _balanced(table: Table, rows: list[Row]) -> bool:
    """Whether the balance moves by just the amounts."""
    pairs = product(table.roles["amount"], table.roles["balance"])
    return any(layouts.follows(column(rows, amount), column(rows, balance)) for amount, balance in pairs)


def _values(table: Table, rows: list[Row], role: str, home: str, point: str | None) -> list[Decimal]:
    cells = [(row, (_given(table, row, role) or ["0"])[0]) for row in rows]
    return [_read(row, cell, notation.value, notation.written(cell, home), point) for row, cell in cells]


def _fees(
    table: Table, rows: list[Row], amounts: list[Decimal], home: str, point: str | None
) -> list[list[Decimal]]:
    """Each row's fees that were charged on top. Only the balance can show that the amounts include them."""
    fees = [
        [
            -abs(_read(row, cell, notation.value, notation.written(cell, home), point))
            for cell in _given(table, row, "fee")
        ]
        for row in rows
    ]
    if any(map(any, fees)) and (running := balances.running(table, rows, point)):
        with_fees = [amount + sum(charged) for amount, charged in zip(amounts, fees, strict=True)]
        if balances.gaps(amounts, running) < balances.gaps(with_fees, running):
            return [[] for _ in rows]
    return fees


def _amounts(
    table: Table, rows: list[Row], home: str, point: str | None, positive: str | None
) -> list[Decimal]:
    for row in rows:
        if not _given(table, row, *MONEY):
            _refuse(row, tr("it has no amount; correct or delete it"))
    if table.roles["amount"]:
        amounts = _values(table, rows, "amount", home, point)
        cells = (_given(table, row, "amount")[0] for row in rows)
        beside = [part.mark if (part := notation.written(cell, home)) else 0 for cell in cells]
        marks = beside if any(beside) else _marks(table, rows)
        return _signed(table, rows, amounts, marks, positive)
    outs, ins = (_values(table, rows, role, home, point) for role in ("out", "in"))
    if max(outs) > 0 and max(ins) <= 0:  # a card's payments may have a minus, as they lower the debt
        ins = [-credit for credit in ins]
    # Some banks put a minus on debits. Whichever sign is the rarer one marks a reversal.
    way = 1 if sum(out < 0 for out in outs) > sum(out > 0 for out in outs) else -1
    return [credit + way * out for credit, out in zip(ins, outs, strict=True)]


def _given(table: Table, row: Row, *roles: str) -> list[str]:
    return [cell for cell in table.cells(row, *roles) if cell.strip("-–— ")]


def _formatted(row: Row, cell: str, home: str) -> str:
    """The currency that a workbook shows beside a number, or nothing."""
    shown = cell.currency if isinstance(cell, Number) else ""
    codes = currencies.ABBREVIATIONS.get(shown.lower().rstrip("."), "").split()
    if len(codes) > 1 and home not in codes:
        _refuse(row, tr('"{cell}" is not a currency; write its three-letter code', cell=shown))
    return home if home in codes else codes[0] if codes else currencies.within(shown, home) or ""


def _currency(table: Table, row: Row, home: str) -> str:
    n = next(n for role in MONEY for n in table.roles[role] if any(column([row], n)))
    named = [table.headings[n], *table.cells(row, *MONEY)]
    if not table.cells(row, "currency"):  # a format is often set for a whole column, and so says less
        named.insert(1, _formatted(row, row.cells[n], home))
    if found := next(filter(None, (currencies.within(text, home) for text in reversed(named))), None):
        return found
    for m in sorted(table.roles["currency"], key=lambda m: abs(m - n - 0.1)):
        [cell] = column([row], m)
        if found := currencies.code(cell, home):
            return found
        if cell.isalpha():
            _refuse(row, tr('"{cell}" is not a currency; write its three-letter code', cell=cell[:40]))
    return table.currency


def _others_ibans(table: Table, rows: list[Row]) -> list[int]:
    """The columns with the other party's. One that is just headed IBAN may have the owner's in each row."""
    titles = {bookings.iban(cell) for row in table.titles for cell in row.cells} - {""}

    def is_others(n: int) -> bool:
        values = set(column(rows, n))
        if titles:
            return not titles & set(map(bookings.iban, values))
        return len(values) > 1 and len(table.roles["account"]) == 1

    return table.roles["iban"] or [n for n in table.roles["account"] if is_others(n)]


def _transactions(table: Table, order: str | None, home: str, positive: str | None) -> bookings.Reading:
    rows = list(_booked(table))
    if not rows:
        return
    for row in rows:
        if any(cell and not notation.direction(cell) for cell in row.cells[len(table.headings) :]):
            _refuse(
                row, tr("it has more cells than the header; put quotation marks around those with commas")
            )
        if not table.cells(row, "date"):
            _refuse(row, tr("it has no date; correct or delete it"))
    order = order or notation.order_of(cell for row in rows for cell in table.cells(row, "date"))
    parts = (notation.written(cell, home) for row in rows for cell in table.cells(row, *MONEY, "balance"))
    point = notation.point_of(filter(None, parts))
    amounts = _amounts(table, rows, home, point, positive)
    table.roles["iban"], moves, codes = _others_ibans(table, rows), [], []
    for row, amount, fees in zip(rows, amounts, _fees(table, rows, amounts, home, point), strict=True):
        date = table.cells(row, "date")[0]
        # Where there is a column for each side, the other one is the owner.
        sides = ("payer",) if amount > 0 and table.roles["payer"] else ("payee",)
        names = table.cells(
            row, *(sides if table.roles["payee"] and table.roles["payer"] else ("party", *sides))
        )
        payee, *notes = dict.fromkeys(names[:1] + table.cells(row, "note")) or [""]
        day = _read(row, date, notation.day, date, order)
        currency = _currency(table, row, home)
        texts = " ".join(table.cells(row, "note"))
        reference = bookings.reference(texts, table.cells(row, "reference"), table.cells(row, "end_to_end"))
        accounts = table.cells(row, "iban", "payer_iban" if amount > 0 else "payee_iban")
        iban = next(filter(None, map(bookings.iban, accounts)), "")
        yield Booking(day, amount, currency, payee, " ".join(notes), reference, iban)
        yield from (Booking(day, fee, currency, payee, bookings.FEE) for fee in fees if fee)
        moves.append(amount + sum(fees))
        codes.append(currency)
    yield from balances.check(table, rows, moves, codes, point)


def entries(file: File, order: str | None, home: str, positive: str | None) -> bookings.Reading:
    rows = list(islice(tables.rows(file), MAX_ROWS + MAX_OTHER_ROWS + 1))
    if len(rows) > MAX_ROWS + MAX_OTHER_ROWS:
        raise Refusal(tr(bookings.TOO_LONG, most=MAX_ROWS))
    if strays := layouts.strays(rows, found := layouts.find(rows, home)):
        yield tr(
            "rows with no header above them are left out ({count}, starting at {place}); "
            "if they are payments, add a header",
            count=len(strays),
            place=shortened(strays[0].place, 100),
        )
    for table in found:
        yield from _transactions(table, order, home, positive)
