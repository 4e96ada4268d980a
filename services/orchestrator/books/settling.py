"""Links statements' rows to the bills that they pay. The owner is told of each link, and of each doubt."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from ...core.labels import UNVERIFIED, Label, mailbox, who
from ...core.language import tr, tr_n
from ..records.collection import Collection, RecordContext, StoredRecord
from ..wording.cutting import cut
from . import entries, matching
from .matching import Fit, Item

NEAR_DAYS = 400
OTHER = "other"
MAX_NAME_CHARS = 60

Pair = tuple[Item, Item]  # a bill, and a payment


def _span(days: Iterable[str]) -> tuple[str, str]:
    ordinals = [date.fromisoformat(day).toordinal() for day in days]
    low, high = max(min(ordinals) - NEAR_DAYS, 1), min(max(ordinals) + NEAR_DAYS, date.max.toordinal())
    return str(date.fromordinal(low)), f"{date.fromordinal(high)}\x01"


def near(collection: Collection, days: Iterable[str]) -> list[StoredRecord]:
    """All that could be matched with a record of one of these days."""
    return collection.between(*_span(days))


def named(entry: StoredRecord) -> str:
    """A bill comes with who mailed it, since its seller's name is theirs to choose."""
    data = entry.data
    head = f"{data['date']} {data['amount']} {data['currency']} {cut(data['payee'], MAX_NAME_CHARS)}"
    line = f"{head}, {cut(data['note'], MAX_NAME_CHARS)}" if data["note"] else head
    senders = frozenset(one for one in entry.label.writers if one.startswith((mailbox(""), UNVERIFIED)))
    if data["from_bank"] or not senders:
        return line
    return tr("{bill} (from {sender})", bill=line, sender=who(senders))


def _link(collection: Collection, bill: StoredRecord, payment: StoredRecord, chosen: Label) -> None:
    """What the owner dictated stays as it is. That it is paid is read from the payment, under its label."""
    label = bill.label | payment.label | chosen
    collection.save(replace(payment, data=payment.data | {"pays": bill.id}, label=label))
    if not bill.label.trusted:
        has_none = bill.data["category"] == OTHER and not payment.data.get("income")
        category = (payment if has_none else bill).data["category"]
        collection.save(replace(bill, data=bill.data | {"category": category}, label=label))


def _doubt(bill: Item, payment: Item, *, taken: bool) -> str:
    if taken:
        return tr("one of the two is settled already")
    if payment.currency != bill.currency:
        return tr("the currencies differ")
    if payment.amount not in (bill.amount, bill.due):
        return tr("the amounts differ")
    if (fit := matching.fit(bill, payment)) is Fit.WEAK:
        return tr("the payee differs")
    if matching.other_account(bill, payment):
        return tr("the money went to another IBAN than the invoice's")
    if fit is Fit.SURE:
        return tr("others fit as well")
    if (days := payment.day - bill.day) not in matching.QUOTING_DAYS:
        return tr("it was paid long before the bill's date")
    if matching.quoted(bill, payment):
        return tr("the payee differs")
    return tr("it was paid before the bill's date") if days < 0 else tr("it quotes no number of this bill")


def _split(records: Iterable[StoredRecord]) -> tuple[list[Item], list[Item]]:
    """Bills, and payments."""
    bills, payments = list[Item](), list[Item]()
    for entry in records:
        (payments if entry.data["from_bank"] else bills).append(entries.item(entry.data, entry.id))
    return bills, payments


def match(context: RecordContext, new: list[StoredRecord]) -> None:
    """Links a pair only if each of the two fits nothing else for sure."""
    if not new:
        return
    collection, fresh = context.collection("expense"), {entry.id for entry in new}
    span, other_sides = _span(entry.key for entry in new), {not entry.data["from_bank"] for entry in new}
    if not any(collection.has_any("from_bank", side, *span) for side in other_sides):
        return
    pool = {entry.id: entry for entry in collection.between(*span)}
    bills, payments = _split(pool.values())
    new_bills, new_payments = ([one for one in some if one.id in fresh] for some in (bills, payments))
    fitting = [*matching.pairs(new_bills, payments), *matching.pairs(bills, new_payments)]
    found = {(bill, payment): fit for bill, payment, fit in fitting}
    found = {(b, p): fit for (b, p), fit in found.items() if pool[p.id].data.get("pays") != b.id}
    if not found:
        return
    linked = [entry for entry in pool.values() if entries.settles(collection, entry)]
    taken = {id for entry in linked for id in (entry.id, entry.data["pays"])}
    taken |= {payment.id for payment in payments if payment.has_receipt}
    rivals = [
        *matching.pairs({bill for bill, _ in found}, payments),
        *matching.pairs(bills, {payment for _, payment in found}),
    ]
    sure = {(b, p) for b, p, fit in rivals if fit is Fit.SURE and not {b.id, p.id} & taken}
    claims = Counter(one for pair in sure for one in pair)
    made = [pair for pair in found if pair in sure and all(claims[one] == 1 for one in pair)]
    compared = collection.label([pool[one.id] for bill, payment, _ in rivals for one in (bill, payment)])
    for bill, payment in made:
        _link(collection, pool[bill.id], pool[payment.id], entries.kept(context.label))
        taken |= {bill.id, payment.id}
    done = fresh & {one.id for pair in made for one in pair}

    def worth_telling(bill: Item, payment: Item) -> bool:
        """Not each month, if all of a seller's bills have the same amount and reference."""
        if not {bill.id, payment.id} & taken:
            return True
        return not {bill.id, payment.id} & done and payment.day >= bill.day and matching.quoted(bill, payment)

    doubts = [pair for pair in found if worth_telling(*pair)]
    _tell(context, pool, made, doubts, taken, entries.kept(context.label) | compared)


def _tell(
    context: RecordContext,
    pool: dict[str, StoredRecord],
    made: list[Pair],
    doubts: list[Pair],
    taken: set[str],
    label: Label,
) -> None:
    def worded(bill: Item, payment: Item) -> str:
        return "\n    ↳ ".join([f"• {named(pool[bill.id])}", tr("bank: {row}", row=named(pool[payment.id]))])

    lines = []
    if made:
        lines += [
            tr_n(
                "I matched {n} payment to its bill, so the two count once:",
                "I matched {n} payments to their bills, so each pair counts once:",
                len(made),
            ),
            *(worded(*pair) for pair in made),
            "",
        ]
    if doubts:
        lines += [
            tr("⚠ These may belong together, and then count twice. Tell me if a bill was paid on that day:"),
            *(f"{worded(b, p)} ({_doubt(b, p, taken=bool({b.id, p.id} & taken))})" for b, p in doubts),
        ]
    if lines:
        context.notify("\n".join(lines).strip(), label)


def paid_on(context: RecordContext, bill: StoredRecord, day: date) -> None:
    """The owner has named the day. Its one row that could be for this bill is linked to it."""
    collection, its = context.collection("expense"), entries.item(bill.data)
    rows = [e for e in collection.under(str(day)) if e.data["from_bank"] and "receipt" not in e.data]
    items = [(e, entries.item(e.data)) for e in rows if not entries.settles(collection, e)]
    earlier = entries.payments_by_bill(collection).get(bill.id, [])
    found = [entry for entry, row in items if matching.may_pay(its, row)] or [
        entry
        for entry, row in items
        if not earlier and (row.amount, row.currency) == (its.amount, its.currency)
    ]
    if len({entry.data["origin"] for entry in found}) == 1:
        _link(collection, bill, found[0], entries.kept(context.label))
        text = tr("{bill} is paid by {row}, so the two count once.", bill=named(bill), row=named(found[0]))
        if (paid := entries.sums([*earlier, found[0]])) != {its.currency: its.amount}:
            text += "\n" + tr(
                "⚠ The bank has paid {paid} for it, and the books have {booked}.",
                paid=", ".join(f"{amount} {currency}" for currency, amount in paid.items()),
                booked=f"{its.amount} {its.currency}",
            )
    elif found:
        text = tr(
            "{bill} is marked as paid. Several payments of that day fit, and all still count. "
            "Have me delete the one that paid it.",
            bill=named(bill),
        )
    else:
        text = tr("{bill} is marked as paid on {day}.", bill=named(bill), day=day)
    context.notify(text, context.label | collection.label([bill, *rows, *earlier]))


def after_deleting(context: RecordContext, deleted: list[StoredRecord]) -> None:
    """A deleted bill may have held another's payment, or have left it in doubt."""
    if not (bills := _split(deleted)[0]):
        return
    collection, ids = context.collection("expense"), {bill.id for bill in bills}
    rows = [e for e in collection.between() if e.data["from_bank"] and not entries.settles(collection, e)]
    if freed := [row for row in rows if row.data.get("pays") in ids]:
        heading = tr("These payments had settled what is now deleted, so they count by themselves again:")
        context.notify("\n• ".join([heading, *map(named, freed)]), context.label | collection.label(freed))
    fitting = {payment.id for _, payment, _ in matching.pairs(bills, _split(rows)[1])}
    match(context, [row for row in rows if row.id in fitting or row.data.get("pays") in ids])
