"""What an expense takes from its invoice: the tax, the file, and what matching needs."""

from decimal import Decimal
from typing import Any

from ...core import tools
from ...core.labels import LABEL, PUBLIC, Label, from_vault
from ...core.language import tr
from ..records import invoices
from ..records.collection import RecordContext, StoredRecord
from ..stores import files
from . import entries


def reading(
    context: RecordContext, receipt: list[tools.FileRef], data: dict[str, Any]
) -> tuple[dict[str, Any], Label]:
    """What `read_invoice` found, if it is for this amount. With no file, it must be by the call's own
    writers, or a stranger could have sent the same seller and number first."""
    found: list[StoredRecord]
    if receipt:
        found = context.collection("invoice").from_origin(receipt[0].id)
    else:
        found = invoices.numbered(context, data["payee"], data["note"])
        found = [entry for entry in found if entry.label.writers <= context.label.writers]
    for entry in reversed(found):
        read = entry.data["read"]
        fits = abs(Decimal(data["amount"])) in (abs(Decimal(read["total"])), abs(Decimal(read["due"])))
        if fits and data["currency"] in ("", read["currency"]):
            return read, entry.label
    return {}, PUBLIC


def taxes(context: RecordContext, given: tools.Tax | None, data: dict[str, Any]) -> dict[str, Any]:
    """The key `taxes`, with the amount's sign. The invoice supplies what the plan has left out."""
    amount, read = Decimal(data["amount"]), data.get("invoice", {})
    whole = read and abs(Decimal(read["total"])) == abs(amount)
    stated = {rate: Decimal(tax) for rate, tax in read["tax"].items()} if whole else {}
    if isinstance(given, Decimal):
        given = stated if stated and abs(sum(stated.values())) == abs(given) else {tools.UNKNOWN_RATE: given}
    by_rate = given or entries.taxes(data) or stated
    total = sum(by_rate.values(), Decimal())
    if abs(total) > abs(amount):
        text = tr(
            "⚠ I kept no tax for {payee}: {tax} is more than the amount.", payee=data["payee"], tax=total
        )
        context.notify(text, context.label | context.collection("expense").label())
        return {"taxes": {}}
    sign = -1 if total * amount < 0 else 1
    return {"taxes": {rate: str(sign * tax + 0) for rate, tax in by_rate.items()}}


def kept(context: RecordContext, receipt: list[tools.FileRef]) -> dict[str, Any]:
    """The key `receipt`, or nothing and a word to the owner. The file has the whole call's label."""
    if not receipt:
        return {}
    [file], label = receipt, context.label
    if from_vault(label):
        cause = tr("it draws on a confidential file, and the books are not encrypted")
    else:
        cause = files.pin(context.store, context.run.owner, file.id)
    if cause:
        text = tr("⚠ I did not keep {name} as a receipt: {cause}.", name=file.name, cause=cause)
        context.notify(text, context.collection("expense").kept(label))
        return {}
    its = LABEL.dump_python(context.collection("expense").kept(label), mode="json")
    return {"receipt": {"id": file.id, "name": file.name, "label": its}}
