"""What an invoice states, and how to find that in UBL and CII. `read` runs only in the confined child."""

import datetime as dt
import re
from decimal import Decimal
from typing import Annotated, Any, Literal
from xml.etree.ElementTree import Element

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from ...core.errors import Refusal, problems
from ...core.language import tr
from ..documents.xml_tree import every, first, parsed
from ..truncation import shortened

Sum = Annotated[Decimal, Field(gt=-(10**14), lt=10**14)]
Name = Annotated[str, AfterValidator(lambda text: shortened(" ".join(text.split()), 200))]
Accounts = Annotated[list[Name], Field(max_length=50)]

# Document types of UNTDID 1001
KINDS = dict.fromkeys(
    ["81", "83", "261", "262", "296", "308", "381", "396", "420", "458", "532"], "credit_note"
)
KINDS |= {"384": "correction"}
# Direct debits, in UNTDID 4461. If one names no account as the payer's, it may be misfiled as the payee's.
DEBITS = ("49", "59")


class Taxed(BaseModel):
    rate: Annotated[Decimal, Field(ge=0, lt=1000)] | None = Field(None, description="in percent")
    net: Sum | None = None
    tax: Sum
    vat: bool = Field(True, description="false for any tax but VAT or GST, such as insurance tax")


class Stated(BaseModel):
    """An invoice's own figures. Leave out what it does not state; calculate nothing."""

    kind: Literal["invoice", "credit_note", "correction"] = "invoice"
    number: Name = ""
    seller: Name
    date: dt.date | None = Field(None, description="of issue")
    due_date: dt.date | None = Field(None, description="the last day to pay")
    reference: Name = Field("", description="what the payer is asked to quote with the payment")
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] | None = Field(None, description="ISO 4217")
    lines: list[Sum] = Field([], description="each line's amount, as in the lines' total")
    line_total: Sum | None = Field(None, description="the lines' total")
    allowances: Sum | None = Field(None, description="discounts taken off the lines' total")
    charges: Sum | None = Field(None, description="shipping and fees added to the lines' total")
    net: Sum | None = Field(None, description="the total before tax")
    tax: Sum | None = Field(None, description="all tax")
    taxes: list[Taxed] = Field([], description="the tax at each rate")
    total: Sum = Field(description="the total with tax")
    prepaid: Sum | None = Field(None, description="paid already, such as all of a till's receipt")
    rounding: Sum | None = None
    due: Sum | None = Field(None, description="left to pay")
    ibans: Accounts = Field([], description="the seller's or payee's IBANs; never a creditor ID")
    buyer_ibans: Accounts = Field([], description="the buyer's IBANs, such as one that is debited")
    faulty: SkipJsonSchema[list[Literal["due_date", "taxes"]]] = []  # in an e-invoice, and so left out


def _day(text: str | None) -> str | None:
    """UBL's may carry a time zone, and CII's has no dashes."""
    found = re.match(r"(\d{4})-?(\d\d)-?(\d\d)", text or "")
    return "-".join(found.groups()) if found else text


def _tax(element: Element, path: str, currency: str | None) -> str | None:
    """The total may be given again in the currency of the seller's books."""
    found = [tax for tax in element.iterfind(path) if tax.get("currencyID", currency) == currency]
    return first(found[0], ".") if len(found) == 1 else None


def _taxed(element: Element, *, tax: str, net: str, rate: str, kind: str = "") -> dict[str, Any]:
    """`rate` has the paths of several versions."""
    vat = not kind or first(element, kind) in (None, "VAT", "GST")
    its_rate = first(element, *rate.split())
    return {"rate": its_rate, "net": first(element, net), "tax": first(element, tax) or "0", "vat": vat}


def _ubl(root: Element) -> dict[str, Any]:
    def total(name: str) -> str | None:
        return first(root, f"LegalMonetaryTotal/{name}Amount")

    seller, payable = "AccountingSupplierParty/Party", root.find("LegalMonetaryTotal/PayableAmount")
    currency = first(root, "DocumentCurrencyCode") or (None if payable is None else payable.get("currencyID"))
    return {
        "kind": "credit_note"
        if root.tag == "CreditNote"
        else KINDS.get(first(root, "InvoiceTypeCode") or ""),
        "number": first(root, "ID"),
        "seller": first(root, f"{seller}/PartyLegalEntity/RegistrationName", f"{seller}/PartyName/Name"),
        "date": _day(first(root, "IssueDate")),
        "currency": currency,
        "lines": every(root, f"{root.tag}Line/LineExtensionAmount"),
        "line_total": total("LineExtension"),
        "allowances": total("AllowanceTotal"),
        "charges": total("ChargeTotal"),
        "net": total("TaxExclusive"),
        "tax": _tax(root, "TaxTotal/TaxAmount", currency),
        "taxes": [
            _taxed(part, tax="TaxAmount", net="TaxableAmount", rate="TaxCategory/Percent Percent")
            for part in root.iterfind("TaxTotal/TaxSubtotal")
            if _tax(part, "TaxAmount", currency)
        ],
        "due_date": _day(
            first(root, "DueDate", "PaymentMeans/PaymentDueDate", "PaymentTerms/PaymentDueDate")
        ),
        "reference": first(root, "PaymentMeans/PaymentID"),
        "total": total("TaxInclusive") or (None if total("Prepaid") else total("Payable")),
        "prepaid": total("Prepaid") or "0",
        "rounding": total("PayableRounding"),
        "due": total("Payable"),
        "ibans": every(root, "PaymentMeans/PayeeFinancialAccount/ID"),
        "buyer_ibans": every(root, "PaymentMeans//PayerFinancialAccount/ID")
        or every(root, *(f"PaymentMeans[PaymentMeansCode='{n}']/PayeeFinancialAccount/ID" for n in DEBITS)),
    }


def _cii(root: Element) -> dict[str, Any]:
    """ZUGFeRD 1 has the same leaves as CII, under branches with older names."""
    sums = (
        "*/*/SpecifiedTradeSettlementHeaderMonetarySummation"
        if root.tag == "CrossIndustryInvoice"
        else "*/*/SpecifiedTradeSettlementMonetarySummation"
    )
    head = "ExchangedDocument" if root.tag == "CrossIndustryInvoice" else "HeaderExchangedDocument"
    means, currency = "*/*/SpecifiedTradeSettlementPaymentMeans", first(root, "*/*/InvoiceCurrencyCode")

    def total(name: str) -> str | None:
        return first(root, f"{sums}/{name}Amount")

    # The EXTENDED profile has lines that only sum up or explain other lines.
    lines = [
        line
        for line in root.iterfind("*/IncludedSupplyChainTradeLineItem")
        if first(line, "*/LineStatusReasonCode") not in ("GROUP", "INFORMATION")
    ]
    return {
        "kind": KINDS.get(first(root, f"{head}/TypeCode") or ""),
        "number": first(root, f"{head}/ID"),
        "seller": first(root, "*/*/SellerTradeParty/Name"),
        "date": _day(first(root, f"{head}/IssueDateTime/*", f"{head}/IssueDateTime")),
        "currency": currency,
        "lines": [amount for line in lines for amount in every(line, "*/*/LineTotalAmount")],
        "line_total": total("LineTotal"),
        "allowances": total("AllowanceTotal"),
        "charges": total("ChargeTotal"),
        "net": total("TaxBasisTotal"),
        "tax": _tax(root, f"{sums}/TaxTotalAmount", currency),
        "taxes": [
            _taxed(
                part,
                tax="CalculatedAmount",
                net="BasisAmount",
                rate="RateApplicablePercent ApplicablePercent",
                kind="TypeCode",
            )
            for part in root.iterfind("*/*/ApplicableTradeTax")
        ],
        "due_date": _day(max(every(root, "*/*/SpecifiedTradePaymentTerms/DueDateDateTime/*"), default=None)),
        "reference": first(root, "*/*/PaymentReference"),
        "total": total("GrandTotal"),
        # The MINIMUM profile has neither a line total nor a place for what was prepaid.
        "prepaid": total("TotalPrepaid") or (total("LineTotal") and "0"),
        "rounding": total("Rounding"),
        "due": total("DuePayable"),
        "ibans": every(root, f"{means}/PayeePartyCreditorFinancialAccount/IBANID"),
        "buyer_ibans": every(root, f"{means}/PayerPartyDebtorFinancialAccount/IBANID")
        or every(root, *(f"{means}[TypeCode='{n}']/*/IBANID" for n in DEBITS)),
    }


def _validated(fields: dict[str, Any]) -> Stated:
    """A fault in what only the books need does not make the invoice unreadable."""
    try:
        return Stated.model_validate(fields)
    except ValidationError as error:
        faulty = sorted({str(problem["loc"][0]) for problem in error.errors()} & {"due_date", "taxes"})
    rest = {name: value for name, value in fields.items() if name not in faulty}
    return Stated.model_validate(rest | {"faulty": faulty})


def read(content: bytes) -> Stated | None:
    """None if the XML follows another standard."""
    outer = parsed(content)
    for root in (outer, *(outer if outer.tag == "StandardBusinessDocument" else ())):  # Peppol's envelope
        if root.tag in ("Invoice", "CreditNote") and root.find("AccountingSupplierParty") is not None:
            fields = _ubl(root)
        elif root.tag in ("CrossIndustryInvoice", "CrossIndustryDocument"):
            fields = _cii(root)
        else:
            continue
        try:
            return _validated({name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            raise Refusal(
                tr(
                    "the e-invoice is faulty ({problems}); ask the seller for another",
                    problems=problems(error),
                )
            ) from None
    return None
