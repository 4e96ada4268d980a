"""The tools that read or make a file. Whatever parses or draws runs in a child."""

import base64
from collections.abc import Callable
from typing import Any, cast

from pydantic import JsonValue

from ..core.errors import Refusal
from ..core.language import tr, tr_later
from ..core.llm.failures import Unreadable
from ..core.llm.models import Model
from ..core.messages import File, Job
from ..core.rules import READ_PAGE
from ..core.settings import Settings
from ..core.tools import Document
from .documents import formats
from .documents.kinds import XLSX, readable_kind
from .invoices import reading
from .invoices import sources as invoice_sources
from .invoices.sources import Source
from .isolation.child import isolated, isolated_bytes
from .outputs import books, charts, documents, exports, payment_codes
from .statements import reading as statements

EXPORTS = {"csv": (exports.as_csv, "text/csv"), "xlsx": (exports.as_xlsx, XLSX)}
NO_INVOICE = tr_later("That invoice could not be read: {cause}.")
NO_STATEMENT = tr_later("That statement could not be read: {cause}.")
NO_CALENDAR = tr_later("That calendar could not be read: {cause}.")
NO_FILE = tr_later("That file could not be read: {cause}.")


async def _read(unreadable: str, how: Callable[..., object], file: File, *args: object) -> Any:
    try:
        readable_kind(file)  # spares a child, and the copying of a file that is too large
        return await isolated(how, file, *args)
    except Refusal as refusal:
        raise Unreadable(tr(unreadable, cause=refusal)) from None


async def _invoice(file: File, job: Job, model: Model, currency: str) -> JsonValue:
    try:
        sources = [Source.model_validate(s) for s in await _read(NO_INVOICE, invoice_sources.sources, file)]
        return await reading.read(sources, job, model, currency)
    except Unreadable as refusal:
        if not job.args.get("or_none"):
            raise
        return tr("I skipped {name}. {cause}", name=file.name, cause=refusal)


async def _make(name: str, content_type: str, text: str, how: Callable[..., bytes], *args: object) -> File:
    try:
        content = await isolated_bytes(how, *args)
    except Refusal as refusal:
        raise Refusal(tr("{name} could not be made: {cause}.", name=name, cause=refusal)) from None
    return File(name=name, content_type=content_type, content=content, text=text)


async def _chart(title: str, values: dict[str, str]) -> File:
    text = "\n".join([title, *(f"{label}: {value}" for label, value in values.items())])
    return await _make("chart.png", "image/png", text, charts.png, title, values)


async def _export(format: str, rows: list[dict[str, str]]) -> File:
    if len(rows) > exports.MAX_ROWS:
        raise Refusal(
            tr("An export can have {most:,} rows at most. Choose a shorter period.", most=exports.MAX_ROWS)
        )
    how, content_type = EXPORTS[format]
    text = "\n".join(filter(None, (exports.text(row, name) for row in rows for name in exports.TEXTS)))
    return await _make(f"expenses.{format}", content_type, text, how, rows)


async def _document(asked: Document, currency: str) -> File:
    ending = asked.name.lower().rpartition(".")[2]
    try:
        text, content = await isolated(documents.made, ending, asked.text, currency)
    except Refusal as refusal:
        raise Refusal(tr("{name} could not be made: {cause}.", name=asked.name, cause=refusal)) from None
    return File(
        name=asked.name, content_type=documents.TYPES[ending], content=base64.b64decode(content), text=text
    )


def _watched(file: File, url: str) -> object:
    from .documents import watched  # only the child loads its parsers

    return watched.read(file, url)


async def carry_out(job: Job, model: Model, settings: Settings) -> tuple[JsonValue, File | None]:
    """The tool's value, and the file that it made."""
    args = cast(dict[str, Any], job.args)
    match job.tool, job.files:
        case "read_invoice", [file, *_]:
            return await _invoice(file, job, model, settings.currency), None
        case "read_statement", [file, *_]:
            how = args.get("order"), settings.currency, args.get("positive")
            return await _read(NO_STATEMENT, statements.read, file, *how), None
        case "read_events", [file, *_]:
            return await _read(NO_CALENDAR, formats.events, file, settings.timezone), None
        case tool, [file] if tool == READ_PAGE:
            return await isolated(_watched, file, args["url"]), None
        case "document", _:
            return None, await _document(Document.model_validate(args), settings.currency)
        case "chart", _:
            return None, await _chart(args["title"], args["values"])
        case "expense.pack", _:
            return None, await _make("books.xlsx", XLSX, "", books.as_xlsx, args["sheets"])
        case "payment_code", _:
            drawn = payment_codes.png, args["transfer"], args["words"]
            return None, await _make("payment.png", "image/png", args["words"], *drawn)
        case "expense.export", _ if args["format"] in EXPORTS:
            return None, await _export(args["format"], args["rows"])
    raise Refusal(
        tr("No worker can carry out {tool} on what it was given. Send the file again.", tool=job.tool)
    )


async def data(file: File) -> JsonValue:
    """A file as generated code gets it: a table's rows, or else its text."""
    return cast(JsonValue, await _read(NO_FILE, formats.data, file))
