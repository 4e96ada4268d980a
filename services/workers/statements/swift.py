"""SWIFT's MT940 and MT942. Runs only in the confined child.

The library reads one field at a time. Given a whole file, it merges entries that have no type code.
"""

import datetime as dt
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ...core.errors import Refusal
from ...core.language import tr
from ...core.tools import MAX_ROWS
from . import bookings, swift_details
from .bookings import Booking

START = re.compile(r"(?:^|[\r\n]|@@):(?:6[02][FM]?:[CD]\d{6}|61:\d{6}|34F:[A-Z]{3})")
MAX_FIELD_CHARS = 10_000  # the standard allows 390
# Only known tags start a field, since a note's next line may begin with the rest of a time, as in ":12:".
_FIELD = re.compile(r"^:\n?(20|21|25P?|28[CD]?|13D|34F|6[02][FM]?|6[145]|86|90[CD]|NS):", re.MULTILINE)
_END = re.compile(r"^(?:-(?:XXX)?[\x03 ]*$|-?}|\{\d:).*", re.MULTILINE | re.DOTALL)  # of a message

Fields = list[tuple[str, str]]


def _statements(text: str) -> Iterator[Fields]:
    line_end = r"\r\n?|\{4:|\x01|(?=:20:)(?<=})" + ("|@@" if "@@:" in text else "")
    _, *pieces = _FIELD.split(re.sub(line_end, "\n", text))
    fields: Fields = []
    for tag, value in zip(pieces[::2], pieces[1::2], strict=True):
        if tag == "20" and fields:
            yield fields
            fields = []
        fields.append((tag, _END.sub("", value).strip("\n\x03\x1a")))
    yield fields


def _parsed(tag: str, value: str) -> Any:
    """Raises ValueError if it is malformed."""
    from mt940 import Options, models, tags

    reader = models.Transactions(tags={61: tags.StatementGLS()}, options=Options.all())
    value = re.sub(r"^(\w+)\.(?=\d)", r"\1,", value.strip())  # the library would stop at a decimal point
    try:
        reader.parse(f":{tag}:{value[:MAX_FIELD_CHARS]}")
    except (RuntimeError, ArithmeticError) as error:
        raise ValueError from error
    return reader.transactions[0].data if tag == "61" else next(iter(reader.data.values()))


def _booking(entry: str, details: str, currency: str, account: str) -> Booking:
    line, *more = entry.split("\n")
    data = _parsed("61", "\n".join([line, " ".join(more)]))
    if not data["id"] and re.match(r"[\d.,]", data["customer_reference"]):  # the rest of its amount
        raise ValueError
    day = data.get("entry_date") or data["date"]
    extra, own = (data["extra_details"] or "").strip(), data["customer_reference"].strip()
    payee, note, reference, iban = swift_details.read(details[:MAX_FIELD_CHARS], extra)
    if named := re.fullmatch(r"P?\d{7,10} {5,}(.+)", own):  # Rabobank's older form
        payee, note = named[1], f"{payee} {note}"
    return Booking(
        dt.date(day.year - 100 if day.year >= 2070 else day.year, day.month, day.day),
        data["amount"].amount,
        currency,
        payee or note or ("" if bookings.NO_REFERENCE.fullmatch(own) else own),
        note if payee else "",
        reference or bookings.reference(own),
        iban or bookings.iban(extra) or bookings.iban(own),
        account,
    )


def _amount(tag: str, value: str) -> Decimal | None:
    """Of a balance or a sum."""
    if not re.search("[A-Z]{3}", value):  # the library would take three digits for the currency
        return None
    try:
        amount = _parsed(tag, value).amount
    except ValueError:
        return None
    return amount if isinstance(amount, Decimal) else Decimal(amount.amount)


def _currency(fields: Fields, home: str) -> str:
    named = (
        re.match(r"[CD]?\d*([A-Z]{3})[CD ]?\d", value)
        for tag, value in fields
        if tag[:2] in ("60", "62", "34")
    )
    return next((found[1] for found in named if found), home)


def entries(text: str, home: str) -> bookings.Reading:
    if text.count("\n:61:") > MAX_ROWS:
        raise Refusal(tr(bookings.TOO_LONG, most=MAX_ROWS))
    number = 0
    for fields in _statements(text):
        currency, account, total = _currency(fields, home), "", Decimal()
        opening, sums = None, []
        for n, (tag, value) in enumerate(fields):
            if tag.startswith("25"):
                account = value.strip()
            elif tag == "61":
                number, end = number + 1, n + 1
                while end < len(fields) and fields[end][0] in ("86", "NS"):
                    end += 1
                details = "\n".join(text for _, text in fields[n + 1 : end])
                try:
                    booking = _booking(value, details, currency, account)
                except ValueError:
                    raise Refusal(tr(bookings.BAD_ENTRY, number=number)) from None
                total += booking.amount
                yield booking
            elif tag.startswith("60"):
                opening, total = _amount(tag, value), Decimal()
                currency = _currency([(tag, value)], currency)
            elif tag.startswith("62"):
                if opening is not None and (closing := _amount(tag, value)) is not None:
                    yield from bookings.checked(closing - opening, total, currency)
                opening = None
            elif tag.startswith("90"):
                sums.append(_amount(tag, value) or Decimal())
        if opening is not None:
            yield tr("it has no closing balance, so it may be cut off")
        if len(sums) == 2:
            yield from bookings.checked(sum(sums, Decimal()), total, currency)
