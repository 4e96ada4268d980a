"""What goes to the workers for a step, and what is made of their output."""

import base64
import json
from collections import Counter
from typing import Any

from pydantic import BaseModel, JsonValue

from ..core import spending, tools
from ..core.errors import Refusal
from ..core.labels import PUBLIC, Label, join
from ..core.language import tr
from ..core.messages import NOTHING, Answer, Call, File, Job, Output, Parse, Question, Result, Work
from ..core.privacy import secrecy
from ..core.tools.registry import TOOLS
from .books import accounts, entries, pack
from .dependencies import Dependencies
from .records import expenses, invoices
from .records.collection import RecordContext
from .stores.journal import POSTPONED, Run, Step
from .wording.errors import not_set_up
from .wording.models import excerpt

MAX_AGENT_ROWS = 20_000
MAX_UNASKED_CHARS = 400_000  # for `extract` in a loop or a rule, where one stranger's file could use up a cap
MAX_JOBS_IN_FLIGHT = 24  # of one run, so that others get a turn
# Other machines get none of these: the owner takes them for the work of code, whoever wrote the invoices.
NEVER_LENT = (tools.ExpensePack.id, tools.PaymentCode.id)


class Proposal(BaseModel):
    answer: str
    changes: tools.BudgetChanges


def _books(context: RecordContext, tool: tools.Tool) -> tuple[dict[str, Any], Answer]:
    """The owner's rows that a job needs, as further arguments. The answer has their label."""
    collection = context.collection("expense")
    match tool:
        case tools.ExpenseExport(since=since, before=before):
            found = entries.within(collection, since, before)
            rows = list(map(pack.row, found))
            return {"format": tool.format, "rows": rows}, Answer(label=collection.label(found))
        case tools.ExpensePack():
            sheets, planned, label = pack.plan(context, tool)
            return sheets, Answer(value=planned, label=label)
        case tools.PaymentCode():
            words = accounts.in_words(transfer := accounts.transfer(tool.invoice))
            return {"transfer": transfer, "words": words}, Answer(value=words, label=PUBLIC)
        case tools.Budget():
            found, (limits, label) = entries.within(collection), expenses.budgets(context)
            return {
                "rows": list(map(entries.view, found[-MAX_AGENT_ROWS:])),
                "left_out": max(len(found) - MAX_AGENT_ROWS, 0),
                "budgets": [[*key, str(amount)] for key, amount in limits.items()],
            }, Answer(label=label | collection.label(found))
    return {}, NOTHING


def _send(deps: Dependencies, run: Run, job: Work, label: Label) -> None:
    """`label` covers all that a model could learn from the job, and so chooses that model."""
    job.secrecy, job.triggered = secrecy(label), bool(run.firing) and not run.on_trial
    deps.model_uses.job_sent(job.run, job.step, job.owner, label)
    deps.send("workers", job, None)


def start(deps: Dependencies, run: Run, step: Step, call: Call) -> None:
    if TOOLS[call.tool].concurrent and deps.journal.jobs_in_flight(run) >= MAX_JOBS_IN_FLIGHT:
        step.expects, step.postponed, step.asked = POSTPONED, call, call.label()
        return
    args: dict[str, Any] = call.args
    about: dict[str, Any] = {"run": run.id, "step": step.key, "owner": run.owner}
    extracts = call.tool == tools.Extract.id
    step.excerpt = excerpt(args["data"]) if extracts and args.get("or_none") else None
    try:
        if extracts and (step.excerpt is not None or run.firing) and len(args["data"]) > MAX_UNASKED_CHARS:
            raise Refusal(tr("That is too long to read in passing. Ask me about it by itself."))
        about["files"] = deps.files.get(run.owner, call.files, opaque_only=extracts)
    except Refusal as too_many:
        if step.excerpt is None:
            raise
        step.expects, step.answer, step.asked, step.skipped = None, NOTHING, call.label(), str(too_many)
        return
    if not extracts and len(about["files"]) > len(call.files):
        raise Refusal(tr("That file comes in parts, so it can only be sent."))
    more, step.answer = _books(deps.record_context(run), TOOLS[call.tool].model_validate(args))
    step.expects, label = "workers", step.answer.label
    step.asked, step.files = call.label() | label, call.files
    about["untrusted"] = not step.asked.trusted and call.tool not in NEVER_LENT
    if extracts:
        task = {"instruction": args["instruction"], "data": args["data"], "json_schema": args["type"]}
        _send(deps, run, Question(**about, **task), step.label | label)
    else:
        _send(deps, run, Job(**about, tool=call.tool, args=args | more), step.label | label)


def start_postponed(deps: Dependencies, run: Run) -> None:
    while deps.journal.jobs_in_flight(run) < MAX_JOBS_IN_FLIGHT and (
        step := deps.journal.next_postponed(run)
    ):
        assert step.postponed
        call, step.postponed = step.postponed, None
        try:
            start(deps, run, step, call)
        except Refusal as refusal:
            step.expects, step.answer, step.error = None, None, str(refusal)
        deps.journal.record(run, step)


def parse(deps: Dependencies, run: Run, step: Step, result: Result) -> None:
    """Mails, pages and files still have to be turned into text."""
    step.expects, step.answer = "workers", result.answer
    if step.is_a(lambda tool: tool.returns is tools.Attachment):
        step.files = [deps.files.put(run, file, result.answer.label) for file in result.files]
        deps.files.trim(run.owner)
    chosen_by = step.label | result.answer.label | join(result.answer.fields.values())
    send_to_parse(deps, run, step.key, result.files, result.answer.items or [result.answer.label], chosen_by)


def send_to_parse(
    deps: Dependencies, run: Run, step: str, files: list[File], labels: list[Label], chosen_by: Label = PUBLIC
) -> None:
    """`chosen_by` is the label of whatever decided which files these are."""
    untrusted = not any(label.trusted for label in labels)
    job = Parse(run=run.id, step=step, owner=run.owner, files=files, untrusted=untrusted)
    _send(deps, run, job, join(labels) | chosen_by)


def attachment(deps: Dependencies, id: str, parsed: Any) -> JsonValue:
    if parsed.get("whole"):
        deps.files.describe(id, parsed["text"])
    ref = {"id": id, "name": parsed["name"]}
    if links := [{"text": str(link["text"]), "url": str(link["url"])} for link in parsed.get("links", ())]:
        ref["links"] = json.dumps(links)
    return {"name": parsed["name"], "text": parsed["text"], "ref": dict(ref)}


def _mail(deps: Dependencies, run: Run, head: Any, parsed: Any) -> JsonValue:
    """From the connector's part and the worker's. The worker cannot overwrite the connector's."""
    origin, attachments = f"{head['sender']} {head['date']} {head['ref'].get('message_id')}", []
    for part in parsed["attachments"]:
        file = File(
            name=part["name"], content_type=part["content_type"], content=base64.b64decode(part["content"])
        )
        attachments.append(
            attachment(deps, (file.content and deps.files.put(run, file, PUBLIC, origin)) or "", part)
        )
    mail: JsonValue = (
        parsed | head | {"ref": head["ref"] | {"subject": parsed["subject"]}, "attachments": attachments}
    )
    return mail


def _with_text(head: Any, parsed: Any) -> Any:
    """An item keeps a text of its own, such as a snippet, if its file gives none."""
    failed = "error" in parsed or not parsed["text"]
    return head if failed and head.get("text") else head | {"text": parsed["text"]}


def _rows(rows: Any) -> JsonValue:
    seen: Counter[tuple[str, ...]] = Counter()
    made: list[JsonValue] = []
    for row in rows:
        row = {"reference": "", "iban": ""} | row
        note = row.pop("booked_note", row["note"])  # without a reference that only stands in for one
        batch = {name: row.pop(name) for name in ("batch", "batch_amount") if name in row}
        booked = row | {"note": note} | batch
        seen[like := tuple(booked[name] for name in spending.IDENTITY)] += 1
        made.append(row | {"ref": booked | {"nth": str(seen[like])}})
    return made


def _proposal(context: RecordContext, proposal: Proposal) -> JsonValue:
    """A card describes each row as it is stored, not as the agent says that it is."""
    changes = proposal.changes
    for ref in (*changes.delete, *(ref for change in changes.change for ref in change.entry)):
        if not (found := context.collection("expense").find([ref])):
            raise Refusal(tr("The budget agent wanted to change an expense that is not there. Ask again."))
        ref.text = entries.line(found[0])
    return [proposal.answer, changes.model_dump(mode="json", exclude_defaults=True)]


def value(deps: Dependencies, run: Run, step: Step, output: Output) -> JsonValue:
    """Raises an error of any common kind if a worker gives what it should not."""
    given: Any = output.value
    if (tool := TOOLS.get(step.tool)) is None:
        raise Refusal(not_set_up([step.tool]))
    heads: Any = step.answer and step.answer.value
    if tool.returns is tools.Attachment and tool.service != "workers":
        return attachment(deps, step.files[0], given[0])
    if tool.raw_mails:
        mails = [_mail(deps, run, *pair) for pair in zip(heads, given, strict=True)]
        deps.files.trim(run.owner)
        return mails
    if tool.service == "connectors":  # a list, whose first items each came with a file
        return [_with_text(head, given[n]) if n < len(given) else head for n, head in enumerate(heads)]
    if tool is tools.Extract and given is None:  # it would pass for a skip, of which the owner is not told
        raise Refusal(tr("I could not make out what I needed from that. Ask again."))
    if tool is tools.ReadInvoice and isinstance(given, str):  # why it gives None
        deps.record_context(run).notify(given, step.asked)
        return None
    if tool is tools.ReadInvoice:
        read = invoices.Reading.model_validate(given)
        if not run.on_trial:
            invoices.note(deps.record_context(run, step.asked), read, step.files[0])
        invoice = read.invoice.model_dump(mode="json")
        return invoice | {
            "ref": {name: invoice[name] for name in tools.InvoiceRef.model_fields if invoice[name]}
        }
    if tool is tools.ExpensePack and output.file:
        id = deps.files.put_parts(
            run, pack.parts(deps.files, run.owner, heads, output.file.content), step.asked
        )
        deps.files.trim(run.owner)
        return attachment(deps, id, heads)
    if tool is tools.PaymentCode:
        deps.record_context(run).notify(tr("The payment code says:\n{words}", words=heads), step.asked)
    if tool is tools.ReadStatement:
        if warnings := [row["warning"] for row in given if "warning" in row]:
            text = "\n• ".join([tr("⚠ I read that statement, but:"), *warnings])
            deps.record_context(run).notify(text, step.asked)
        return _rows(row for row in given if "warning" not in row)
    if tool is tools.Budget:
        return _proposal(deps.record_context(run), Proposal.model_validate(given))
    if tool.returns is tools.Attachment and (file := output.file):
        id = deps.files.put(run, file, step.asked)
        deps.files.trim(run.owner)
        return attachment(deps, id, {"name": file.name, "text": (file.text or "")[: tools.MAX_TEXT_CHARS]})
    return output.value
