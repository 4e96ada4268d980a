"""`read_invoice`: an e-invoice is read in code and any other by the model. Both get the same checks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from pydantic import BaseModel, Field, JsonValue
from stdnum import iban
from stdnum.eu import at_02

from ...core.language import tr
from ...core.llm.failures import Unreadable
from ...core.llm.models import Model
from ...core.messages import Job
from ...core.tools import MAX_RATES, UNKNOWN_RATE
from .. import currencies, reader
from .einvoices import Stated, Taxed
from .sources import Source

TASK = (
    "Give the figures of this invoice, receipt or credit note, as printed. Write amounts with a decimal "
    "point and no grouping. Give null if it is none of these, such as an offer or a bank statement."
)
IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")
# Words before an IBAN which say that it is the buyer's, in the languages of `headings`
YOURS = re.compile(
    r"ihre[ms]? (bank|giro)?konto|ihre (iban|bankverbindung)|\bkäufer|zahlungspflicht|abbuch|abgebucht"
    r"|your (bank )?account|your iban|debited|buyer\S* (iban|account)|votre compte|prélev|su cuenta"
    r"|cuenta de cargo|uw rekening|afgeschreven|(suo|vostro) conto|addebit",
    re.IGNORECASE,
)
NEAR_CHARS = 80


class Reading(BaseModel):
    value: Stated | None = Field(description="null if it is not an invoice")


def _compact(text: str) -> str:
    return re.sub(r"[\W_]", "", text).upper()


def _called_yours(account: str, text: str) -> bool:
    """Whether each mention of it follows such words. The model's word alone is not enough."""
    mentions = re.finditer(r"[\W_]{0,3}".join(account), text, re.IGNORECASE)
    before = [
        " ".join(text[max(found.start() - NEAR_CHARS, 0) : found.start()].split()) for found in mentions
    ]
    return bool(before) and all(map(YOURS.search, before))


def _due(stated: Stated) -> Decimal:
    return stated.total - (stated.prepaid or 0) + (stated.rounding or 0) if stated.due is None else stated.due


def _accounts(stated: Stated, source: Source) -> tuple[list[str], list[str]]:
    """The seller's IBANs, and warnings about them."""
    if stated.kind == "credit_note" or min(stated.total, _due(stated)) < 0:
        return [], []  # the seller pays, so the payee's account is the buyer's
    accounts, warnings, printed = [], [], _compact(source.text)
    buyers = {_compact(account).removeprefix("IBAN") for account in stated.buyer_ibans}
    for account in dict.fromkeys(_compact(account).removeprefix("IBAN") for account in stated.ibans):
        valid = iban.is_valid(account, check_country=False)
        creditor_id = not valid and (account[4:7] == "ZZZ" or at_02.is_valid(account))
        if not IBAN.fullmatch(account) or creditor_id or account in buyers:
            continue
        if not source.stated and _called_yours(account, source.text):
            warnings.append(
                tr(
                    "The IBAN {account} seems to be yours and not the seller's, so I left it out.",
                    account=account,
                )
            )
            continue
        if not source.stated and account not in printed:
            if not source.jpegs:
                warnings.append(
                    tr("The reader gave an IBAN that is not in the invoice's text, so I left it out.")
                )
                continue
            warnings.append(
                tr(
                    "The IBAN {account} was read from a picture. Compare it with the original.",
                    account=account,
                )
            )
        if not valid:
            warnings.append(
                tr(
                    "The IBAN {account} is not valid: its checksum or length is wrong. Ask the seller.",
                    account=account,
                )
            )
        accounts.append(account)
    if accounts and source.stated and "IBAN" in printed and accounts[0] not in printed:
        warnings.append(
            tr(
                "The IBAN {account} is in the PDF's data, but not on its pages. Ask the seller.",
                account=accounts[0],
            )
        )
    return accounts, warnings


def _sums(s: Stated, currency: str) -> Iterator[str]:
    """A warning for each sum that is wrong, if its parts are stated."""
    zero = Decimal(0)
    rounding = s.rounding or zero
    # Each: what is added up, what it may come to, and the figure that the invoice gives for it.
    checks: list[tuple[str, list[Decimal], Decimal | None]] = []
    adjustment = abs(s.charges or zero) - abs(s.allowances or zero)
    if s.total < 0:  # a correction may negate them
        adjustment = (s.charges or zero) - (s.allowances or zero)
    if s.lines:
        checks.append((tr("The lines"), [sum(s.lines, zero)], s.line_total))
    if s.net is not None and (s.lines or s.line_total is not None):
        lines = (sum(s.lines, zero) if s.line_total is None else s.line_total) + adjustment
        # A receipt's lines include tax.
        checks.append((tr("The lines with charges and discounts"), [lines, lines - (s.tax or zero)], s.net))
    if s.net is not None and s.tax is not None:
        # Older UBL rounds before the total, and EN 16931 after it.
        checks.append((tr("Net and tax"), [s.net + s.tax, s.net + s.tax + rounding], s.total))
    if s.taxes:
        checks.append((tr("The tax at each rate"), [sum((part.tax for part in s.taxes), zero)], s.tax))
    if s.prepaid is not None or (s.due is not None and abs(s.due) > abs(s.total)):
        left = s.total - (s.prepaid or zero)
        checks.append((tr("The total less what is paid"), [left + rounding, left], s.due))
    for what, results, stated in checks:
        if stated is not None and stated not in results:
            result, said = (currencies.written(amount, currency) for amount in (results[0], stated))
            yield tr(
                "{what}: I get {result} {currency}, but the invoice says {said}.",
                what=what,
                result=result,
                currency=currency,
                said=said,
            )


def _completed(stated: Stated) -> Stated:
    """With the sums that follow from the rates, so that these are checked against the total too."""
    tax, net, nets = stated.tax, stated.net, [part.net for part in stated.taxes if part.net is not None]
    if tax is None and stated.taxes:
        tax = sum((part.tax for part in stated.taxes), Decimal())
    if net is None and nets and len(nets) == len(stated.taxes):
        net = sum(nets, Decimal())
    return stated.model_copy(update={"tax": tax, "net": net})


def _by_rate(stated: Stated, currency: str) -> tuple[dict[str, JsonValue], dict[str, JsonValue]]:
    """The VAT, and what it is charged on."""
    parts = stated.taxes or (
        [] if stated.tax is None else [Taxed(rate=None, net=stated.net, tax=stated.tax, vat=True)]
    )
    taxes, nets = defaultdict[str, Decimal](Decimal), defaultdict[str, Decimal](Decimal)
    for part in (part for part in parts if part.vat):
        rate = UNKNOWN_RATE if part.rate is None else f"{round(part.rate, 4).normalize():f}"
        rate = rate if rate in taxes or len(taxes) < MAX_RATES - 1 else UNKNOWN_RATE
        taxes[rate] += part.tax
        if part.net is not None:
            nets[rate] += part.net

    def written(amounts: dict[str, Decimal]) -> dict[str, JsonValue]:
        return {rate: currencies.written(round(amount, 4), currency) for rate, amount in amounts.items()}

    return written(taxes), written(nets)


def _checked(stated: Stated, source: Source, home: str) -> JsonValue:
    stated, currency = _completed(stated), stated.currency or home
    taxes, nets = _by_rate(stated, currency)
    net = stated.total - stated.tax if stated.net is None and stated.tax is not None else stated.net
    accounts, warnings = _accounts(stated, source)
    if not stated.currency:
        warnings.append(tr("It names no currency, so I took {home}.", home=home))
    if "due_date" in stated.faulty:
        warnings.append(tr("Its due date is faulty, so I left it out."))
    if "taxes" in stated.faulty:
        warnings.append(tr("Its tax by rate is faulty, so I took only the sum."))
    as_stated = {"kind", "number", "seller", "date", "due_date", "reference"}
    invoice = stated.model_dump(mode="json", include=as_stated) | {
        "net": None if net is None else currencies.written(net, currency),
        "tax": taxes,
        "currency": currency,
        "total": currencies.written(stated.total, currency),
        "due": currencies.written(_due(stated), currency),
        "iban": accounts[0] if accounts else None,
    }
    return {
        "invoice": invoice,
        "ibans": [*accounts],
        "nets": nets,
        "warnings": [*source.warnings, *warnings, *_sums(stated, currency)],
    }


async def read(sources: list[Source], job: Job, model: Model, home: str) -> JsonValue:
    """The first invoice among `sources`. `home` is the owner's currency."""
    for source in sources:
        stated = source.stated
        if not stated and source.text:
            reading = await reader.ask(
                model, job, TASK, source.text, {"jpegs": source.jpegs, "left_out": 0}, Reading
            )
            stated = reading.value
        if stated:
            return _checked(stated, source, home)
    raise Unreadable(" ".join([tr("That file is not an invoice or a receipt."), *sources[-1].warnings]))
