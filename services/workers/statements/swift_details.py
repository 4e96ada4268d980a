"""Field 86 of an MT940 entry, which each country's banks fill in their own way."""

import re
from collections import defaultdict
from typing import NamedTuple

from . import bookings

LINE_CHARS, SUBFIELD_CHARS = 65, 27  # a text that fills one goes on in the next, even within a word
_SEPA = re.compile(r"(EREF|KREF|MREF|CRED|SVWZ|ABWA|ABWE|MTLG|(?:DEBT|COAM|OAMT|PURP|IBAN|BIC)(?=\+))[+:]")
_DUTCH = re.compile(
    r"/(TRTP|IBAN|BBAN|BIC|NAME|REMI|EREF|MARF|CSID|CNTP|BENM|ORDP|ADDR|PREF|RTRN|PURP|ULT[CDB]|ISDT|ACCW|ID"
    r"|CDTRREFTP|CDTRREF|ISSR|OCMT|CHGS|EXCH|SVCL|NRTX|TRCD|SWOC)(?=/)"
)
_LABELLED = re.compile(
    r"\b(IBAN|Rek|BIC|Naam|Omschrijving|Kenmerk|Betalingskenm\.|Machtiging|Incassant): ?", re.I
)


class Details(NamedTuple):
    payee: str
    note: str
    reference: str
    iban: str


def _joined(pieces: list[str], full: int) -> str:
    return "".join(piece if len(piece) >= full else f"{piece} " for piece in pieces).strip()


def _keyed(keys: re.Pattern[str], text: str) -> defaultdict[str, str]:
    """What follows each key. What comes before the first is under ""."""
    pieces, found = ["", *keys.split(text)], defaultdict[str, str](str)
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        found[key.upper()] = f"{found[key.upper()]} {value}".strip()
    return found


def _german(text: str, separator: str) -> Details:
    """As in 166?00GUTSCHRIFT?20EREF+7?21SVWZ+Rent?31DE02...?32Ann. Some neighbours use another separator."""
    _, *pieces = re.split(re.escape(separator) + r"(\d\d)", text)
    subfields = list(zip(pieces[::2], pieces[1::2], strict=True))

    def joined(numbers: str) -> str:
        return _joined([text for number, text in subfields if re.fullmatch(numbers, number)], SUBFIELD_CHARS)

    sepa = _keyed(_SEPA, joined("2.|6[0-5]"))
    note = " ".join(filter(None, (sepa[""], sepa["SVWZ"], sepa["MTLG"])))  # the last says why it came back
    return Details(
        sepa["ABWA"] or sepa["ABWE"] or joined("3[23]") or joined("00"),  # the shop behind a provider
        note,
        bookings.reference(note, end_to_end=[re.split(" (?:IBAN|BIC):", sepa["EREF"])[0]]),
        bookings.iban(joined("31")) or bookings.iban(joined("38")) or bookings.iban(sepa["IBAN"]),
    )


def _dutch(text: str) -> Details:
    """As in /EREF/7//CNTP/NL91.../ABNANL2A/Ann///REMI/USTD//Rent/, or with /IBAN/ and /NAME/."""
    raw = _keyed(_DUTCH, text)
    tags = defaultdict(str, {key: value.strip("/ ") for key, value in raw.items()})
    account, _, name, *_ = [*raw["CNTP"][1:].split("/"), "", ""]
    kind, note = re.findall(r"(USTD/+|STRD/+(?:CUR|ISO)/+|)(.*)", tags["REMI"])[0]
    structured = [note if kind.startswith("STRD") else tags["CDTRREF"]]
    return Details(
        tags["NAME"] or name,
        note or tags["CDTRREF"] or ("" if tags["NAME"] or name else text),
        bookings.reference(note, structured, [tags["EREF"]]),
        bookings.iban(tags["IBAN"] or account or tags["ACCW"].partition(",")[0]),
    )


def read(field: str, extra: str) -> Details:
    """`extra` is the entry's own second line."""
    unwrapped = field.replace("\n", "")
    if found := re.match(r"(?:\w{3,4})?([?~>^<])[0-3]\d", unwrapped):
        return _german(unwrapped, found[1])
    if _DUTCH.match(unwrapped):
        return _dutch(unwrapped)
    text = _joined(field.split("\n"), LINE_CHARS)
    if (labelled := _keyed(_LABELLED, text))["NAAM"]:
        note = labelled["OMSCHRIJVING"] or labelled[""]
        reference = bookings.reference(note, [labelled["BETALINGSKENM."]], [labelled["KENMERK"]])
        return Details(
            labelled["NAAM"], note, reference, bookings.iban(labelled["IBAN"] or labelled["REK"].strip("/"))
        )
    account, _, rest = text.partition(" ")
    iban = bookings.iban(account)
    return Details(rest if iban else text, extra, bookings.reference(f"{text} {extra}"), iban)
