"""Quicken's QIF: a field a line, named by its first letter. Runs only in the confined child."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...core.errors import Refusal
from ...core.language import tr
from ...core.tools import MAX_ROWS
from . import bookings, notation
from .bookings import Booking

START = re.compile(r"\A(?:[#^].*+\n|\s)*+!(?:type:|account|option:|clear:)", re.IGNORECASE)
# These hold no money's movements: lists of accounts, categories, prices and the like.
_LISTS = re.compile("account|type:(cat|class|tag|memori[sz]ed|prices|security|payee|budget|invitem|template)")
_SECURITIES = re.compile("type:(invst|port)")


class Record(NamedTuple):
    section: str
    line: int
    fields: dict[str, str]


def _records(text: str) -> Iterator[Record]:
    section, record = "", None
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text.rstrip("\x1a"))), 1):
        if line.startswith(("!", "^")):
            if record:
                yield record
            record = None
            if line.lower().startswith(("!type", "!account")):
                section = line[1:].lower().replace(" ", "")
        elif line and (section or not line.startswith("#")):
            record = record or Record(section, number, {})
            if line[0] == "D" and {"D", "S"} <= record.fields.keys():  # a split's own date
                continue
            if line[0] in "DT" and line[0] in record.fields and not _LISTS.match(section):
                problem = tr("two transactions have no ^ between them; export it again")
                raise Refusal(f"{tr('line {line}', line=number)}: {problem}")
            record.fields[line[0]] = f"{record.fields.get(line[0], '')[:2000]} {line[1:].strip()}".strip()
    if record:
        yield record


def _date(fields: dict[str, str]) -> str:
    """Quicken pads with spaces, and puts an apostrophe before a year from 2000 on: 3/ 4' 6."""
    text = re.sub("/ +", "/", fields.get("D", ""))
    return re.sub(r"' ?(\d+)$", lambda year: f"/{year[1]:0>2}", text)


def _opens(fields: dict[str, str]) -> bool:
    """An opening balance is written as a transfer from the account itself."""
    return fields.get("P", "").lower() == "opening balance" and fields.get("L", "[").startswith("[")


def entries(text: str, order: str | None, home: str, positive: str | None) -> bookings.Reading:
    records, securities = [], False
    for record in _records(text):
        if _SECURITIES.match(record.section):
            securities = True
        elif not _LISTS.match(record.section):
            records.append(record)
        if len(records) > MAX_ROWS:
            raise Refusal(tr(bookings.TOO_LONG, most=MAX_ROWS))
    order = order or notation.order_of(_date(record.fields) for record in records)
    records = [record for record in records if not _opens(record.fields)]
    amounts = [record.fields.get("T") or record.fields.get("U", "") for record in records]
    point = notation.point_of(filter(None, (notation.written(amount, home) for amount in amounts)))
    for (_, line, fields), written in zip(records, amounts, strict=True):
        try:
            day = notation.day(cell := _date(fields), order)
            amount = notation.value(part := notation.written(cell := written, home), point)
        except notation.Unclear as unclear:
            raise Refusal(f"{tr('line {line}', line=line)}: {tr(str(unclear), cell=cell[:40])}") from None
        texts = list(dict.fromkeys(filter(None, (fields.get("P"), fields.get("M") or fields.get("E")))))
        payee, *notes = texts or [fields.get("L", "")]
        currency = (part and part.currency) or home
        signed = -amount if positive == "out" else amount
        yield Booking(day, signed, currency, payee, " ".join(notes), bookings.reference(" ".join(texts)))
    if securities:
        yield tr(bookings.SECURITIES)
