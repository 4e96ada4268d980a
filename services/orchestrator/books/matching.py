"""Whether a statement's row pays a bill, and whether two bills are one. Pure functions."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import cached_property

LEGAL_FORMS = {"gmbh", "mbh", "ag", "kg", "ug", "ohg", "gbr", "se", "ev", "ek", "co", "ltd", "limited", "inc"}
LEGAL_FORMS |= {"llc", "llp", "plc", "corp", "sa", "sas", "sarl", "srl", "spa", "sl", "bv", "nv", "oy", "ab"}
# The days from a bill's date to its payment's
QUOTING_DAYS = range(-31, 367)  # if the payment quotes it
TRANSFER_DAYS = range(-1, 61)
CARD_DAYS = range(-1, 8)
DOUBT_DAYS = range(-14, 61)
MIN_WORD_CHARS = 3
MAX_QUOTED_WORDS = 9  # a creditor reference is printed in groups of four


class Fit(Enum):
    NO = 0
    WEAK = 1  # only the amount and the week agree, as when a shop is paid through PayPal
    MAYBE = 2
    SURE = 3


def compact(text: str) -> str:
    return re.sub(r"[\W_]", "", text).upper()


def words(name: str) -> list[str]:
    """The same for `Müller G.m.b.H.`, `MUELLER` and `Muller`, since banks write names in ASCII."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace(".", ""))
    plain = re.sub("(?<=[aou])e", "", "".join(char for char in letters if not unicodedata.combining(char)))
    found = re.findall(r"[^\W_]+", plain)
    return [word for word in found if word not in LEGAL_FORMS] or found


@dataclass(frozen=True, eq=False)
class Item:
    """A bill or a payment. A credit note's amount is negative, and so is that of money in."""

    id: str
    day: int  # as an ordinal
    amount: Decimal
    currency: str
    party: str
    ibans: frozenset[str] = frozenset()
    text: str = ""  # a payment's note and reference
    number: str = ""  # this and the rest are a bill's
    reference: str = ""
    due: Decimal | None = None
    tax: Decimal | None = None
    has_receipt: bool = False
    paid: int | None = None  # the day that the owner has named
    invoice: tuple[str, ...] = ()  # its number, date and total as they were read, if it has a number
    origin: str = ""  # a digest of its day, amount, party and note

    @cached_property
    def name(self) -> list[str]:
        """The words that tell its party from others."""
        found = words(self.party)
        return [word for word in found if len(word) >= MIN_WORD_CHARS and word != "the"] or found

    @cached_property
    def quotable(self) -> set[str]:
        return {text for text in map(compact, (self.number, self.reference)) if re.search(r"\d", text)}

    @cached_property
    def quotes(self) -> set[str]:
        """Each run of whole words and numbers, so `RE 7` quotes RE-7, and `RE-71` does not."""
        parts = re.findall(r"\d+|[^\W\d_]+", self.text.upper())
        lengths = range(1, MAX_QUOTED_WORDS + 1)
        return {"".join(parts[start : start + n]) for start in range(len(parts)) for n in lengths}


def _alike(one: Item, other: Item) -> bool:
    """One's name begins with a word of the other's, as in `REWE Markt` and `DANKE, IHR REWE`."""
    return bool({*one.name[:1]} & {*other.name} or {*other.name[:1]} & {*one.name})


def other_account(one: Item, other: Item) -> bool:
    return bool(one.ibans and other.ibans and not one.ibans & other.ibans)


def quoted(bill: Item, payment: Item) -> bool:
    """A reference may be a contract's. So an earlier payment with only that may be for another bill."""
    early = payment.day - bill.day < TRANSFER_DAYS.start
    texts = bill.quotable & {compact(bill.number)} if early else bill.quotable
    return bool(texts) and not texts.isdisjoint(payment.quotes)


def fit(bill: Item, payment: Item) -> Fit:
    """Anyone can put a number and an amount on an invoice, so those two are never enough."""
    days = payment.day - bill.day
    if abs(days) >= QUOTING_DAYS.stop or bill.amount * payment.amount <= 0:
        return Fit.NO
    same_account = bool(bill.ibans & payment.ibans)
    same_party = same_account or _alike(bill, payment)
    converted = bill.currency != payment.currency
    if converted or payment.amount not in (bill.amount, bill.due):
        telling = any(len(text) >= MIN_WORD_CHARS for text in bill.quotable)
        named = same_party and telling and days in QUOTING_DAYS and quoted(bill, payment)
        return Fit.MAYBE if named or (converted and same_party and days in DOUBT_DAYS) else Fit.NO
    if quoted(bill, payment) or (bill.origin and bill.origin == payment.origin):
        sure = same_party and days in QUOTING_DAYS and not other_account(bill, payment)
        return Fit.SURE if sure else Fit.MAYBE
    if not (same_party and days in DOUBT_DAYS) and not (same_account and days > 0):
        if days in CARD_DAYS or (bill.paid and payment.day - bill.paid in CARD_DAYS):
            return Fit.MAYBE if same_party else Fit.WEAK
        return Fit.NO
    if bill.ibans and (re.search(r"\d", payment.text) or other_account(bill, payment)):
        return Fit.MAYBE  # it may be for another of that seller's invoices
    sure = (same_account and days in TRANSFER_DAYS) or (bill.has_receipt and days in CARD_DAYS)
    return Fit.SURE if sure else Fit.MAYBE


def may_pay(bill: Item, payment: Item) -> bool:
    return fit(bill, payment) in (Fit.MAYBE, Fit.SURE)


def pairs(bills: Iterable[Item], payments: Iterable[Item]) -> Iterator[tuple[Item, Item, Fit]]:
    """Those that fit at all. It compares only those that share an amount, an account or a word."""
    index, currencies = defaultdict[object, list[Item]](list), set[str]()
    for payment in payments:
        currencies.add(payment.currency)
        for key in {payment.amount, *payment.ibans, *payment.name}:
            index[key].append(payment)
    for bill in bills:
        any_amount = bill.quotable or currencies - {bill.currency}
        keys = [bill.amount, bill.due, *([*sorted(bill.ibans), *bill.name[:1]] if any_amount else [])]
        for payment in dict.fromkeys(payment for key in keys for payment in index.get(key, ())):
            if (how := fit(bill, payment)) is not Fit.NO:
                yield bill, payment, how


def at_odds(new: Item, old: Item) -> bool:
    """Then one may be forged or misread, and `old` must not stand in for `new`. A forger may list the true
    IBAN after their own."""
    taxes = {new.tax, old.tax} - {None}
    return new.amount != old.amount or len(taxes) > 1 or bool(new.ibans and old.ibans - new.ibans)


def same_bill(one: Item, other: Item) -> Fit:
    """`other` is the one that is booked."""
    if one.currency != other.currency or one.amount * other.amount <= 0:
        return Fit.NO
    if not _alike(one, other):  # a brand and its company, or a row that has the invoice as its receipt
        return Fit.MAYBE if one.invoice and one.invoice == other.invoice else Fit.NO
    if one.quotable and compact(one.number) == compact(other.number) != "":
        if abs(one.day - other.day) <= 1:
            return Fit.MAYBE if at_odds(one, other) else Fit.SURE
        return Fit.MAYBE if one.has_receipt or other.has_receipt else Fit.NO  # a note may recur each month
    # A reader may have missed or misread a number.
    return Fit.MAYBE if (one.day, one.amount) == (other.day, other.amount) and one.has_receipt else Fit.NO
