"""Which IBAN is known to be a seller's, and what a payment code may say.

Only a dictated contact or the owner's tap makes one known. An invoice does not, and nor does a statement:
whoever draws a direct debit chooses the name beside their IBAN.
"""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from ...core import tools
from ...core.errors import Refusal
from ...core.labels import ANYONE, MAIL_SEARCH, UPLOADED, VAULT, Label, SourceKind, from_vault, mailbox
from ...core.language import tr
from ...core.messages import NOTHING, Answer, Call
from ..records.collection import RecordContext, StoredRecord
from . import entries, matching, settling

ACCOUNTS = "seller's account"  # a collection, by the seller's name
# EPC069-12's limits. Its 331 bytes leave this many for the name and the text together.
MAX_NAME_CHARS, MAX_TEXT_CHARS, MAX_FREE_BYTES = 70, 140, 255
MAX_AMOUNT = Decimal("999999999.99")


def _key(seller: str) -> str:
    return "".join(matching.words(seller))


def _contacts(context: RecordContext, seller: str) -> list[StoredRecord]:
    own = context.collection("contact").between(own=True)
    return [one for one in own if "iban" in one.data and _key(one.data["name"]) == _key(seller) != ""]


def _ibans(contacts: Iterable[StoredRecord]) -> list[str]:
    return sorted(matching.compact(contact.data["iban"]) for contact in contacts)


def _unproven(label: Label) -> bool:
    """A search makes anyone a writer of its hits, but a stranger's hit names its sender too."""
    named = label.writers - {ANYONE}
    ours = (SourceKind.MAIL, SourceKind.OWN_STORE, SourceKind.CONTACT)
    elsewhere = [s for s in label.sources - {MAIL_SEARCH, "an attachment"} if SourceKind.of(s) not in ours]
    if ANYONE in label.writers and (elsewhere or not named):
        return True
    return not all(writer.startswith((mailbox(""), UPLOADED, VAULT)) for writer in named)


def _one_line(text: str) -> str:
    """The code's fields are lines. Nothing invisible stays either."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def transfer(invoice: tools.InvoiceRef) -> dict[str, Any]:
    """What its code holds. Refuses if there can be none."""
    from stdnum import iban, iso11649

    name = _one_line(invoice.seller)[:MAX_NAME_CHARS].strip()
    text = _one_line(invoice.reference or invoice.number) or tr("Invoice")
    if invoice.kind == "credit_note" or invoice.due <= 0:
        cause = tr("nothing is due")
    elif invoice.currency != "EUR":
        cause = tr("such a code can only hold euros")
    elif not re.fullmatch("[A-Z0-9]+", invoice.iban) or not iban.is_valid(invoice.iban, check_country=False):
        cause = tr("it has no valid IBAN of the seller's")
    elif invoice.due > MAX_AMOUNT or invoice.due != round(invoice.due, 2):
        cause = tr("no bank takes that amount")
    elif not name:
        cause = tr("it names no seller")
    elif len(text) > MAX_TEXT_CHARS or len(f"{name}{text}".encode()) > MAX_FREE_BYTES:
        cause = tr("its reference is too long")
    else:
        structured = text.isascii() and iso11649.is_valid(text)
        reference = iso11649.compact(text) if structured else text
        fields = {"payee": name, "iban": iban.format(invoice.iban), "amount": f"{invoice.due:.2f}"}
        return fields | {"reference": reference, "structured": structured}
    raise Refusal(tr("I cannot make a payment code for that invoice: {cause}.", cause=cause))


def in_words(transfer: dict[str, Any]) -> str:
    return tr("Payee: {payee}\nIBAN: {iban}\nAmount: {amount} EUR\nReference: {reference}", **transfer)


def _warn_if_paid(context: RecordContext, invoice: tools.InvoiceRef) -> None:
    collection, day = context.collection("expense"), invoice.date or context.today
    data = {"date": str(day), "amount": str(invoice.total), "currency": invoice.currency, "from_bank": False}
    read = {"ibans": [invoice.iban], "reference": invoice.reference, "due": str(invoice.due)}
    bill = entries.item(data | {"payee": invoice.seller, "note": invoice.number, "invoice": read})
    pool, found = settling.near(collection, [str(day)]), []
    booked = {
        entry.id
        for entry in pool
        if not entry.data["from_bank"]
        and matching.same_bill(bill, entries.item(entry.data)) is matching.Fit.SURE
    }
    for entry in pool:
        if entry.id in booked and (paid := entry.data.get("paid")):
            found.append((entry, tr("marked as paid on {day}", day=paid)))
        elif entry.data["from_bank"]:
            row = entries.item(entry.data)
            open_to_it = matching.quoted(bill, row) or not entries.settles(collection, entry)
            if entry.data.get("pays") in booked or (open_to_it and matching.may_pay(bill, row)):
                found.append((entry, settling.named(entry)))
    if found:
        heading = tr("⚠ This invoice seems to be paid already, in full or in part:")
        label = context.label | collection.label([entry for entry, _ in found])
        context.notify("\n• ".join([heading, *(line for _, line in found)]), label)


def check(context: RecordContext, call: Call) -> Answer:
    """The arguments of the card that must come first, or nothing."""
    invoice = tools.PaymentCheck.model_validate(call.args).invoice
    fields, contacts = transfer(invoice), _contacts(context, invoice.seller)
    _warn_if_paid(context, invoice)
    noted = context.collection(ACCOUNTS).under(_key(invoice.seller))
    known = {*_ibans(contacts), *(e.data["iban"] for e in noted if e.data["beside"] == _ibans(contacts))}
    why = [] if invoice.iban in known else ["changed" if known else "new"]
    why += ["unproven"] if _unproven(call.labels["invoice"]) else []
    card = {"payee": invoice.seller, "iban": fields["iban"], "amount": f"{fields['amount']} EUR"}
    card |= {"reference": fields["reference"], "why": why}
    label = context.collection("expense").kept(context.label)
    for entry in (*contacts, *noted):
        label |= entry.label
    return Answer(value=card if why else None, label=label)


def approved(context: RecordContext, tool: tools.Tool) -> Answer:
    """It counts while the seller's contacts have the IBANs `beside`. So saving one there revokes the rest."""
    assert isinstance(tool, tools.PaymentApprove)
    collection, key = context.collection(ACCOUNTS), _key(tool.payee)
    data = {"iban": matching.compact(tool.iban), "beside": _ibans(_contacts(context, tool.payee))}
    if key and not from_vault(context.label) and data not in (entry.data for entry in collection.under(key)):
        collection.add(key, data, context.collection("expense").kept(entries.kept(context.label)))
    return NOTHING
