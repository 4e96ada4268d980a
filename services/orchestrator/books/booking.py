"""Adds expenses and statements' rows to the books, each once, and changes them."""

import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from typing import Any

from ...core import spending, tools
from ...core.labels import from_vault
from ...core.language import tr, tr_later
from ..records.collection import RecordContext, StoredRecord
from . import entries, matching, receipts, settling
from .matching import Fit
from .settling import OTHER, named

INCOME = "income"
REPEATED = tr_later("I did not add what was already booked with the same day, amount, payee and note.")


def _origin(context: RecordContext, data: dict[str, Any]) -> str:
    """What the owner dictates has none, and is always new."""
    amount = Decimal(data["amount"]) * (-1 if data.get("income") else 1)
    return "" if context.label.trusted else spending.digest(data | {"amount": str(amount)})


def _mark(context: RecordContext) -> None:
    """An outsider chose the day, so also the spans that do not hold it."""
    if not context.label.trusted:
        context.collection("expense").mark_for_good()


def _booked_before(context: RecordContext, data: dict[str, Any]) -> StoredRecord | None:
    """Equal expenses of one run that have no note are taken for different purchases."""
    collection, new = context.collection("expense"), entries.item(data)
    for old in collection.from_origin(data["origin"]) if data["origin"] else ():
        again = data["note"] or old.data["run"] != context.run.id
        its = replace(entries.item(old.data), amount=new.amount)  # the owner may have changed that
        if again and not old.data["from_bank"] and not matching.at_odds(new, its):
            context.notify(tr(REPEATED), context.label)
            return old
    return None


def _like(context: RecordContext, data: dict[str, Any]) -> list[tuple[StoredRecord, Fit]]:
    """The records that are, or may be, of the same bill."""
    new, pool = entries.item(data), settling.near(context.collection("expense"), [data["date"]])
    bills = (e for e in pool if not e.data["from_bank"] or "receipt" in e.data)
    return [(e, fit) for e in bills if (fit := matching.same_bill(new, entries.item(e.data))) is not Fit.NO]


def _copy_of(context: RecordContext, data: dict[str, Any]) -> StoredRecord | None:
    """The same invoice by another way, such as a photo. Warns of those that may be."""
    if not data["origin"] or not (data["note"] or "receipt" in data):
        return None
    if not (found := _like(context, data)):
        return None
    label = context.label | context.collection("expense").label([entry for entry, _ in found])
    this = named(StoredRecord("", "", data, context.label))
    if same := next((entry for entry, fit in found if fit is Fit.SURE), None):
        context.notify(tr("I did not add {new}: it is booked as {old}.", new=this, old=named(same)), label)
        return same
    heading = tr("⚠ I booked {new}. It may be a copy or a forgery of one of these, and all count:", new=this)
    context.notify("\n• ".join([heading, *(named(entry) for entry, _ in found)]), label)
    return None


def _complete(context: RecordContext, old: StoredRecord, data: dict[str, Any]) -> StoredRecord:
    """Gives it the receipt that it lacks. But no outsider's invoice changes what the owner dictated, or
    replaces a receipt."""
    collection = context.collection("expense")
    if "receipt" not in data:
        return old
    if "receipt" in old.data:
        facts = (entries.tax, entries.asks_for_payment, lambda its: entries.item(its).ibans)
        if not any(fact(data) and not fact(old.data) for fact in facts):
            return old
        text = tr(
            "⚠ The receipt of {expense} lacks the VAT, IBAN or amount due that this one has. "
            "Tell me if I should keep this one instead.",
            expense=named(old),
        )
    elif old.data["origin"]:
        more = {name: data[name] for name in ("receipt", "taxes", "invoice") if data.get(name)}
        collection.save(
            old := replace(old, data=old.data | more, label=old.label | entries.kept(context.label))
        )
        text = tr("{expense} had no receipt, so I kept this one with it.", expense=named(old))
    else:
        text = tr("{expense} has no receipt. Tell me if I should add this one.", expense=named(old))
    context.notify(text, context.label | collection.label([old]))
    return old


def _warn_of_earlier(context: RecordContext, entry: StoredRecord) -> None:
    """Of an invoice whose total includes something that may be booked too."""
    read, amount = entry.data.get("invoice"), Decimal(entry.data["amount"])
    if not read or amount <= 0:
        return
    if read["kind"] == "correction":
        text = tr(
            "⚠ {bill} corrects an earlier invoice. If that is booked too, both count.", bill=named(entry)
        )
    elif (due := Decimal(read["due"])) > 0 and amount - due >= 1:  # less is rounding
        text = tr(
            "⚠ Of {bill}, {amount} {currency} was paid before. If that is booked too, it counts twice.",
            bill=named(entry),
            amount=amount - due,
            currency=entry.data["currency"],
        )
    else:
        return
    context.notify(text, context.label | entry.label)


def _warn_if_own(context: RecordContext, entry: StoredRecord) -> None:
    """Billing programs mail the seller a copy, whose VAT would count as input VAT."""
    if "invoice" not in entry.data:
        return
    collection = context.collection("profile")
    about = (its.data["value"] for field in ("name", "work", "signature") for its in collection.under(field))
    names = [matching.words(part) for text in about for part in re.split(r"[\n,;|·]", text)]
    if (seller := matching.words(entry.data["payee"])) and seller in names:
        text = tr(
            "⚠ The seller of {bill} has your name. If you issued it, it is no expense: have me delete it.",
            bill=named(entry),
        )
        context.notify(text, context.label | entry.label | collection.label())


def add(context: RecordContext, tool: tools.ExpenseAdd) -> tuple[StoredRecord, bool]:
    """Gives the entry, and whether it is new."""
    data = tool.model_dump(mode="json", include=set(entries.COLUMNS))
    read, label = receipts.reading(context, tool.receipt, data)
    context = replace(context, label=context.label | entries.kept(label))
    collection = context.collection("expense")
    data["category"] = tool.category or OTHER
    data["currency"] = tool.currency or read.get("currency") or context.settings.currency
    data["date"] = data["date"] or read.get("date") or str(context.today)
    if read:
        data["invoice"] = read
        if read["kind"] == "credit_note":  # which states its total as a positive amount
            data["amount"] = str(-abs(tool.amount))
    data |= {"origin": _origin(context, data), "run": context.run.id, "from_bank": False}
    data |= receipts.taxes(context, tool.tax, data) | receipts.kept(context, tool.receipt)
    _mark(context)
    if old := _booked_before(context, data) or _copy_of(context, data):
        return _complete(context, old, data), False
    entry = collection.add(data["date"], data, entries.kept(context.label))
    if from_vault(context.label):  # so `read_invoice` has kept nothing of it
        text = tr(
            "⚠ I booked {bill} from a confidential file. Check its sign and currency.", bill=named(entry)
        )
        context.notify(text, context.label | entry.label)
    _warn_of_earlier(context, entry)
    _warn_if_own(context, entry)
    settling.match(context, [entry])
    return collection.get(entry.id) or entry, True


def _warn_of_twins(
    context: RecordContext, new: list[tuple[StoredRecord, tools.RowRef]], seen: set[str]
) -> None:
    """Formats word a payment differently. `seen` has the origins of all of this statement's rows."""
    collection, others = context.collection("expense"), defaultdict[object, list[StoredRecord]](list)
    for day in {entry.key for entry, _ in new}:
        for old in collection.under(day):
            if old.data["from_bank"] and old.data["origin"] not in seen:
                others[day, old.data["currency"], -entries.item(old.data).amount].append(old)
    lines, compared = [], []
    for entry, row in new:
        key = entry.key, row.currency
        if twins := others.get((*key, row.amount)) or others.get((*key, row.batch_amount)):
            lines.append(named(entry))
            compared.append(twins[0])
    if lines:
        heading = tr(
            "⚠ An earlier statement had rows with the day and amount of these. "
            "If it was this one in another format, they count twice. I can delete them:"
        )
        context.notify("\n• ".join([heading, *lines]), context.label | collection.label(compared))


def add_rows(context: RecordContext, tool: tools.ExpenseImport) -> list[StoredRecord]:
    """Gives the new expenses: not money in, and no row that settles a bill. A row is not new if it was
    booked `nth` times before, or as part of its whole batch."""
    collection, new, seen, repeated = context.collection("expense"), [], set(), False
    categories = {payee.casefold(): category for payee, category in tool.categories.items()}
    _mark(context)
    for row in (row for row in tool.rows if row.amount):
        data = row.model_dump(mode="json", exclude={"nth", "batch", "batch_amount"})
        data |= {"amount": str(abs(row.amount))}
        data |= {"category": INCOME, "income": True} if row.amount > 0 else {}
        data.setdefault("category", categories.get(row.payee.casefold()) or OTHER)
        data |= {"origin": _origin(context, data), "run": context.run.id, "from_bank": True}
        seen.add(data["origin"])
        times, whole = (
            sum(twin.data["from_bank"] for twin in collection.from_origin(origin)) if origin else 0
            for origin in (data["origin"], row.batch)
        )
        if times >= row.nth or whole:
            repeated = True
        else:
            new.append((collection.add(data["date"], data, entries.kept(context.label)), row))
    _warn_of_twins(context, new, seen)
    added = [entry for entry, _ in new]
    if repeated:
        context.notify(tr(REPEATED), context.label)
    settling.match(context, added)
    now = collection.find(tools.EntryRef(id=entry.id, text="") for entry in added)
    return [entry for entry in now if not entry.data.get("income") and "pays" not in entry.data]


def _warn_if_booked(context: RecordContext, entry: StoredRecord) -> None:
    """Of a receipt that was just added. Its VAT would count twice too."""
    if others := [other for other, _ in _like(context, entry.data) if other.id != entry.id]:
        heading = tr(
            "⚠ The receipt of {expense} may also be booked as these, and all count:", expense=named(entry)
        )
        label = context.label | context.collection("expense").label([entry, *others])
        context.notify("\n• ".join([heading, *map(named, others)]), label)


def change(context: RecordContext, tool: tools.ExpenseChange) -> None:
    collection, unsettled = context.collection("expense"), []
    given = tool.model_dump(mode="json", exclude={"entry", "tax", "receipt"})
    for ref in {ref.id: ref for ref in tool.entry}.values():
        if not (entry := collection.get(ref.id)):
            continue
        data = entry.data | {name: value for name, value in given.items() if value}
        data |= {"changed_by": context.run.id} | receipts.kept(context, tool.receipt)
        label = entry.label | entries.kept(context.label)
        if tool.receipt:
            read, its = receipts.reading(context, tool.receipt, data)
            data, label = data | ({"invoice": read} if read else {}), label | entries.kept(its)
            data |= {"taxes": {}} if read.get("tax") else {}  # so that this invoice's are taken
        if tool.receipt or tool.tax is not None or tool.amount is not None:
            data |= receipts.taxes(replace(context, label=context.label | label), tool.tax, data)
            if (
                (tax := entries.tax(data))
                and tool.amount is not None
                and tool.tax is None
                and not tool.receipt
            ):
                text = tr("⚠ For {payee}, the VAT is still {tax}.", payee=data["payee"], tax=tax)
                context.notify(text, context.label | collection.label([entry]))
        collection.save(entry := replace(entry, key=data["date"], data=data, label=label))
        if tool.receipt:
            _warn_if_booked(context, entry)
        if entry.data["from_bank"]:
            continue
        if tool.paid:
            settling.paid_on(context, entry, tool.paid)
        elif tool.receipt or tool.amount or tool.date or tool.payee:
            unsettled.append(entry)
    settling.match(context, unsettled)
