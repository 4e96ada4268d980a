"""OFX 1 and 2, and QFX, of a bank account or a card. Runs only in the confined child.

Version 1 is SGML, in which a value has no end tag, and banks leave `&` unescaped in both. So this reads the
tags in their order, and builds no tree.
"""

import datetime as dt
import html
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, pairwise

from ...core.errors import Refusal
from ...core.language import tr
from ...core.tools import MAX_ROWS
from .. import currencies
from ..documents.xml_tree import MAX_TAGS
from . import bookings, notation
from .bookings import Booking

START = re.compile(r"\A\s*(?:OFXHEADER|<)(?s:.{0,2000}?)(?<=<)OFX[\s>]", re.IGNORECASE)
_CHARSET = re.compile(rb"CHARSET:\s*([\w-]+)|<\?xml[^>]*encoding=[\"']([\w-]+)")
_TAG = re.compile(r"<!\[CDATA\[(.*?)(?:]]>|\Z)|<!--.*?(?:-->|\Z)|<(/?[a-z][\w.]*)\s*/?>", re.I | re.DOTALL)
_ENTITY = re.compile(r"&#?\w{1,8};")
_STATEMENTS = ("STMTRS", "CCSTMTRS", "INVSTMTRS")

Fields = dict[str, str]


def charset(content: bytes) -> str | None:
    """The one that it declares. Banks write the Western ones whatever they use, so those tell nothing."""
    found = _CHARSET.search(content[:500])
    label = (found[1] or found[2]).decode().lower() if found else ""
    if re.search("1252|8859-1$|ascii|none|utf|unicode|^$", label):
        return None
    return f"cp{label}" if label.isdigit() else label


def _tags(text: str) -> Iterator[tuple[str, str]]:
    """Each tag, and the text that follows it."""
    name = ""
    pieces: list[str] = []
    for tag, following in pairwise(chain(_TAG.finditer(text), [None])):
        assert tag
        if tag[2]:
            yield name, "".join(pieces).strip()
            name, pieces = tag[2].upper(), []
        plain = text[tag.end() : following.start() if following else None]
        pieces += [tag[1] or "", _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)]
    yield name, ""


def _statements(text: str) -> list[tuple[Fields, list[Fields]]]:
    """Each one's own fields, and those of its transactions."""
    if text.count("<") > MAX_TAGS:
        raise Refusal(tr("the XML has more than {most:,} tags; send a smaller file", most=MAX_TAGS))
    if not re.search("</OFX>", text[-2000:], re.IGNORECASE):
        raise Refusal(tr("it is cut off; download or export it again"))
    statements: list[tuple[Fields, list[Fields]]] = []
    fields: Fields = {}
    for name, value in _tags(text):
        if name in _STATEMENTS:
            statements.append((fields := {}, []))
        elif statements and name == "STMTTRN":
            statements[-1][1].append(fields := {})
        elif statements and name in ("/STMTTRN", "/BANKTRANLIST"):
            fields = statements[-1][0]
        elif not fields.get(name):
            fields[name] = value
    if not statements:
        raise Refusal(tr("it holds no statement of an account or a card; export it again"))
    if sum(len(rows) for _, rows in statements) > MAX_ROWS:
        raise Refusal(tr(bookings.TOO_LONG, most=MAX_ROWS))
    return statements


def _booking(head: Fields, row: Fields, number: int, home: str) -> Booking:
    written = row.get("TRNAMT", "")
    try:
        day = dt.date.fromisoformat((row.get("DTPOSTED") or row.get("DTUSER", "")).replace("-", "")[:8])
        # The format has no mark for thousands.
        amount = notation.value(notation.written(written, home), "," if "," in written else ".")
    except (ValueError, notation.Unclear):
        raise Refusal(tr(bookings.BAD_ENTRY, number=number)) from None
    # With ORIGCURRENCY in the place of CURRENCY, the amount is already converted.
    named = ("CURRENCY" in row and row.get("CURSYM")) or head.get("CURDEF") or home
    if not (currency := currencies.code(named, home)):
        raise Refusal(tr('"{cell}" is not a currency; write its three-letter code', cell=named[:40]))
    texts = (row.get("EXTDNAME") or row.get("NAME"), row.get("MEMO"))
    payee, *notes = dict.fromkeys(filter(None, texts)) or [row.get("TRNTYPE", "")]
    reference = bookings.reference(row.get("MEMO", ""), end_to_end=[row.get("REFNUM", "")])
    iban = bookings.iban(row.get("ACCTID", ""))
    return Booking(day, amount, currency, payee, " ".join(notes), reference, iban, head.get("ACCTID", ""))


def _signs(types: list[str], amounts: list[Decimal], positive: str | None) -> list[int]:
    """The amount's sign is meant to decide. Some banks write none, and some cards reverse it."""
    debits = [amount for kind, amount in zip(types, amounts, strict=True) if kind == "DEBIT" and amount]
    credits = [amount for kind, amount in zip(types, amounts, strict=True) if kind == "CREDIT" and amount]
    if debits and min(amounts) >= 0:
        outs = (
            "DEBIT",
            "CHECK",
            "PAYMENT",
            "CASH",
            "DIRECTDEBIT",
            "REPEATPMT",
            "FEE",
            "SRVCHG",
            "POS",
            "ATM",
        )
        return [-1 if kind in outs else 1 for kind in types]
    if not positive and debits and credits and min(debits) > 0 > max(credits):
        positive = "out"
    return [-1 if positive == "out" else 1] * len(amounts)


def entries(text: str, home: str, positive: str | None) -> bookings.Reading:
    for head, rows in _statements(text):
        corrected = {row.get("CORRECTFITID") for row in rows} - {None, ""}
        kept = [
            (row.get("TRNTYPE", "").upper(), _booking(head, row, number, home))
            for number, row in enumerate(rows, 1)
            if row.get("CORRECTACTION") != "DELETE"
            and (row.get("CORRECTFITID") or row.get("FITID") not in corrected)
        ]
        signs = _signs([kind for kind, _ in kept], [booking.amount for _, booking in kept], positive)
        for (_, booking), sign in zip(kept, signs, strict=True):
            yield booking._replace(amount=booking.amount * sign)
        if corrected - {row.get("FITID") for row in rows if not row.get("CORRECTFITID")}:
            yield tr("it corrects rows of an earlier statement, which stay as they were booked")
        if "INVTRAN" in head or "INVPOS" in head:
            yield tr(bookings.SECURITIES)
