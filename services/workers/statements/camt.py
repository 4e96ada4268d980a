"""The booked entries of ISO 20022 statements (CAMT.052, .053 and .054). Runs only in the confined child."""

import datetime as dt
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import count
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ...core.errors import Refusal
from ...core.language import tr
from ...moved import keep_old_names
from .. import currencies
from ..documents.xml_tree import every, first, parsed
from . import bookings
from .bookings import Booking as Booking

# The most complete comes first: the day's statement, a report during the day, a notice of some entries.
STATEMENT, REPORT, NOTICE = MESSAGES = ("BkToCstmrStmt", "BkToCstmrAcctRpt", "BkToCstmrDbtCdtNtfctn")
AMOUNT = re.compile(r"\d{1,14}(\.\d{0,4}0?)?|\.\d{1,4}")
SIGNS = {"CRDT": 1, "DBIT": -1}


class Posting(NamedTuple):
    message: str
    id: str  # the bank's, or nothing
    whole: Booking
    rows: list[Booking]  # a batch's payments, or else just the whole


def _signed(element: Element, way: str | None, *paths: str) -> Decimal | None:
    amount = first(element, *paths) or ""
    return Decimal(amount) * SIGNS[way] if way in SIGNS and AMOUNT.fullmatch(amount) else None


def _described(row: Booking, entry: Element, payments: list[Element], *remarks: str | None) -> Booking:
    """`remarks` stand in for a missing note."""

    def texts(*paths: str) -> list[str]:
        return [text for payment in payments for text in every(payment, *paths)]

    # In a reversal, the parties keep the roles that they had in the payment.
    out = row.amount < 0 or (not row.amount and first(entry, "CdtDbtInd") == "DBIT")
    side = "Cdtr" if out != (first(entry, "RvslInd") in ("true", "1")) else "Dbtr"
    # The ultimate party is the shop, where the other is its payment provider. A batch has several.
    names = (first(p, f"RltdPties/Ultmt{side}//Nm", f"RltdPties/{side}//Nm") for p in payments)
    payee = ", ".join(dict.fromkeys(filter(None, names)))
    note = " ".join(texts("RmtInf/Ustrd")) or next(filter(None, remarks), "")
    structured = texts("RmtInf/Strd/CdtrRefInf/Ref") or texts("RmtInf/Strd/RfrdDocInf/Nb")
    accounts = set(texts(f"RltdPties/{side}Acct/Id/IBAN"))
    return row._replace(
        payee=payee or note,
        note=note if payee else "",
        reference=bookings.reference(note, structured, texts("Refs/EndToEndId")),
        iban=bookings.iban(accounts.pop()) if len(accounts) == 1 else "",
        structured=bool(structured),
    )


def _batch(whole: Booking, entry: Element, payments: list[Element]) -> list[Booking]:
    """Its payments and its charges, if they add up to the entry."""
    rows, way, remark = [], first(entry, "CdtDbtInd"), first(entry, "AddtlNtryInf")
    for payment in payments:
        paths = ("Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/InstdAmt/Amt")
        amount = _signed(
            payment, first(payment, "CdtDbtInd") or way, *(f"{p}[@Ccy='{whole.currency}']" for p in paths)
        )
        if amount is None:
            return [whole]
        row = whole._replace(amount=amount)
        rows.append(_described(row, entry, [payment], first(payment, "AddtlTxInf"), remark))
    if not (rest := whole.amount - sum(row.amount for row in rows)):
        return rows
    for path in ("Chrgs/TtlChrgsAndTaxAmt", "Chrgs//Amt", "*/TxDtls/Chrgs//Amt"):
        if sum(map(Decimal, filter(AMOUNT.fullmatch, every(entry, path)))) == -rest:
            fee = Booking(whole.date, rest, whole.currency, remark or bookings.FEE, bookings.FEE)
            return [*rows, fee]
    return [whole]


def _entry(message: str, account: str, entry: Element, number: int, home: str) -> Posting:
    amount = _signed(entry, first(entry, "CdtDbtInd"), "Amt")
    try:
        day = dt.date.fromisoformat((first(entry, "BookgDt/*", "ValDt/*") or "")[:10])
    except ValueError:
        day = None
    if not day or amount is None:
        raise Refusal(tr(bookings.BAD_ENTRY, number=number))
    currency = currencies.code(entry.findall("Amt")[0].get("Ccy", ""), home) or home
    payments, remark = entry.findall("*/TxDtls"), first(entry, "AddtlNtryInf", "*/TxDtls/AddtlTxInf")
    whole = _described(Booking(day, amount, currency, "", "", account=account), entry, payments, remark)
    rows = _batch(whole, entry, payments) if len(payments) > 1 else [whole]
    if len(rows) > 1 and amount < 0:
        rows = [row._replace(batch=whole) for row in rows]
    return Posting(message, first(entry, "AcctSvcrRef") or "", whole, rows)


def _balance(statement: Element, *codes: str) -> Decimal | None:
    found = {first(balance, "Tp/CdOrPrtry/Cd", "Tp/Cd"): balance for balance in statement.iterfind("Bal")}
    balance = next((found[code] for code in codes if code in found), None)
    return None if balance is None else _signed(balance, first(balance, "CdtDbtInd"), "Amt")


def read(content: bytes, home: str) -> Iterator[Posting | str]:
    root, numbers = parsed(content), count(1)
    messages = [element for element in root.iter() if element.tag in MESSAGES]  # an envelope may hold them
    if not messages:
        raise Refusal(tr("the XML is not a CAMT statement; export it from the bank as CAMT.053 or CSV"))
    for message, statement in ((found.tag, part) for found in messages for part in found):
        account = first(statement, "Acct/Id/IBAN", "Acct/Id/Othr/Id") or ""
        booked = [
            _entry(message, account, entry, number, home)
            for entry, number in zip(statement.iterfind("Ntry"), numbers, strict=False)
            if first(entry, "Sts/Cd", "Sts") not in ("PDNG", "INFO", "FUTR")
        ]
        yield from booked
        opening, closing = _balance(statement, "OPBD", "PRCD"), _balance(statement, "CLBD")
        if opening is not None and closing is not None:
            total = sum((entry.whole.amount for entry in booked), Decimal())
            currency = currencies.code(statement.findall("Bal/Amt")[0].get("Ccy", ""), home) or home
            yield from bookings.checked(closing - opening, total, currency)


def entries(content: bytes, home: str) -> bookings.Reading:
    for entry in read(content, home):
        yield from [entry] if isinstance(entry, str) else entry.rows


keep_old_names(__name__)
