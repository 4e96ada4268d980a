"""What goes to the workers for a step, and what is made of their output."""

import base64
import json
from collections import Counter
from typing import Any

from pydantic import BaseModel, JsonValue

from ..core import tools
from ..core.errors import Refusal
from ..core.labels import PUBLIC, Label, join
from ..core.language import tr
from ..core.messages import NOTHING, Answer, Call, File, Job, Output, Parse, Question, Result, Work
from ..core.privacy import secrecy
from ..core.tools.registry import TOOLS
from .dependencies import Dependencies
from .records import expenses, invoices
from .records.collection import RecordContext
from .stores.journal import POSTPONED, Run, Step
from .wording.errors import not_set_up
from .wording.models import excerpt

MAX_AGENT_ROWS = 20_000
MAX_JOBS_IN_FLIGHT = 24  # of one run, so that others get a turn
COLUMNS = [name for name in tools.Expense.model_fields if name != "ref"]


class InvoiceRead(BaseModel):
    invoice: tools.Invoice
    ibans: list[str]
    warnings: list[str]


class Proposal(BaseModel):
    answer: str
    changes: tools.BudgetChanges


def _books(context: RecordContext, tool: tools.Tool) -> tuple[dict[str, Any], Label]:
    """The owner's rows that a job needs, as further arguments."""
    collection = context.collection("expense")
    match tool:
        case tools.ExpenseExport(since=since, before=before):
            entries = expenses.within(collection, since, before)
            rows = [{name: entry.data[name] for name in COLUMNS} for entry in entries]
            return {"format": tool.format, "rows": rows}, collection.label(entries)
        case tools.Budget():
            entries, (limits, label) = collection.between(), expenses.budgets(context)
            return {
                "rows": list(map(expenses.view, entries[-MAX_AGENT_ROWS:])),
                "left_out": max(len(entries) - MAX_AGENT_ROWS, 0),
                "budgets": [[*key, str(amount)] for key, amount in limits.items()],
            }, label | collection.label(entries)
    return {}, PUBLIC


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
        about["files"] = deps.files.get(run.owner, call.files, opaque_only=extracts)
    except Refusal as too_many:
        if step.excerpt is None:
            raise
        step.expects, step.answer, step.asked, step.skipped = None, NOTHING, call.label(), str(too_many)
        return
    more, label = _books(deps.record_context(run), TOOLS[call.tool].model_validate(args))
    step.expects, step.answer = "workers", Answer(label=label)
    step.asked, step.files = call.label() | label, call.files
    about["untrusted"] = not step.asked.trusted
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
        booked = row | {"note": note}
        seen[like := tuple(booked[name] for name in expenses.IDENTITY)] += 1
        made.append(row | {"ref": booked | {"nth": str(seen[like])}})
    return made


def _proposal(context: RecordContext, proposal: Proposal) -> JsonValue:
    """A card describes each row as it is stored, not as the agent says that it is."""
    changes = proposal.changes
    for ref in (*changes.delete, *(ref for change in changes.change for ref in change.entry)):
        if not (found := context.collection("expense").find([ref])):
            raise Refusal(tr("The budget agent wanted to change an expense that is not there. Ask again."))
        ref.text = expenses.line(found[0])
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
        read = InvoiceRead.model_validate(given)
        if not run.on_trial:
            context = deps.record_context(run, step.asked)
            invoices.note(context, read.invoice, read.ibans, read.warnings, step.files[0])
        return read.invoice.model_dump(mode="json")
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
