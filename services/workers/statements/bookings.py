"""What the reader of each format gives. Runs only in the confined child."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from ...core.language import tr, tr_later
from .. import currencies

MAX_FIELD_CHARS = 1000
TOO_LONG = tr_later("it has more than {most:,} rows; export a shorter period")
BAD_ENTRY = tr_later("entry {number} lacks a valid date, amount or direction; export it again")
SECURITIES = tr_later("its trades in securities, and the income from them, are left out")
FEE = "Fee"  # a row's note, and so part of its identity: never translated
NO_REFERENCE = re.compile(r"not ?provided|no[nt]ref|n/?a|[\W0]*", re.IGNORECASE)
_CREDITOR = re.compile(r"\bRF\d\d(?: ?[A-Z\d]{4}){0,5}(?: ?[A-Z\d]{1,3})?\b", re.IGNORECASE)
_BELGIAN = re.compile(r"[+*]{3}\d{3}/\d{4}/\d{5}[+*]{3}")
_END_TO_END = re.compile(r"\b(?:EREF[+:]|End-to-End-Ref\.?:) ?(\S{1,35}?)(?=\s|$|[A-Z]{4}\+)")


class Booking(NamedTuple):
    date: dt.date
    amount: Decimal
    currency: str
    payee: str
    note: str
    reference: str = ""
    iban: str = ""  # the other party's
    account: str = ""  # the owner's, where the format names it
    structured: bool = False  # the payer gave the reference in the place of a note
    batch: "Booking | None" = None  # the money out that this is a part of


Reading = Iterator[Booking | str]  # a text is a warning for the owner


def iban(text: str) -> str:
    """Nothing for an account's number in any other form."""
    from stdnum import iban

    valid = len(text) < 50 and text[:2].isalpha() and iban.is_valid(text, check_country=False)
    return str(iban.compact(text)) if valid else ""


def _quoted(note: str) -> str:
    """A creditor reference in free text. Its check digits tell where it ends."""
    from stdnum import iso11649

    for found in _CREDITOR.findall(note[:2000]):
        groups = found.upper().split()
        for end in range(len(groups), 0, -1):
            if iso11649.is_valid(candidate := "".join(groups[:end])):
                return candidate
    return belgian[0] if (belgian := _BELGIAN.search(note)) else ""


def reference(note: str, creditors: Iterable[str] = (), end_to_end: Iterable[str] = ()) -> str:
    """The creditor's reference, from its own field or the note. Failing that, the payer's."""
    for found in (creditors, [_quoted(note)], end_to_end, _END_TO_END.findall(note)[:1]):
        if given := [text for text in found if not NO_REFERENCE.fullmatch(text)]:
            return " ".join(dict.fromkeys(_quoted(text) or text for text in given))
    return ""


def checked(moved: Decimal, total: Decimal, currency: str) -> Iterator[str]:
    """Warns unless the rows' total is what the file itself says that the balance has moved by."""
    if moved != total:
        yield tr(
            "its rows add up to {total} {currency}, but its balance changes by {moved} {currency}",
            total=currencies.written(total, currency),
            moved=currencies.written(moved, currency),
            currency=currency,
        )
