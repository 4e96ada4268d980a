"""Runs each calendar call in a process of its own.

Outsiders write repeat rules and time zones, which can take any time and memory, and a thread cannot be
stopped. It also keeps the calendar's libraries out of the idle service.
"""

import asyncio
import sys
from contextlib import suppress

from ...core.config.boot import Boot
from ...core.errors import OutcomeUnknown, Refusal
from ...core.language import current, tr
from ...core.messages import Answer, Author, File, Perform, Result
from ...core.tools import Kind, Tool
from ..report import Report

TIMEOUT_S = 1800  # a slow line may take long. The child limits silence and its own CPU time

_slots = asyncio.Semaphore(2)


async def carry_out(
    call: Tool, files: list[File], boot: Boot, report: Report | None = None
) -> tuple[Answer, list[File]]:
    args = call.model_dump(mode="json", exclude_unset=True)
    message = Perform(
        run="", step="", tool=call.id, args=args, owner=report.owner if report else 0, language=current()
    )
    if report and report.author.automatic:
        message.author = Author(automatic=True)
    result = await _in_child(
        f"{boot.model_dump_json()}\n{message.model_dump_json(exclude_unset=True)}".encode()
    )
    if result is None and call.kind is Kind.READ:
        raise Refusal(tr("Reading the calendar failed, or took too long. Ask for fewer days, or try later."))
    if result is None:
        raise OutcomeUnknown(
            tr("The calendar failed in the middle. This may or may not have happened: look there.")
        )
    if result.error is not None:
        raise OutcomeUnknown(result.error) if result.outcome_unknown else Refusal(result.error)
    if report:
        report.undo, report.changed, report.notes = result.undo, result.changed, result.notes
    return result.answer, []


async def _in_child(order: bytes) -> Result | None:
    """None if it died or took too long. The order goes on standard input, because arguments show in /proc."""
    async with _slots:
        pipe, command = asyncio.subprocess.PIPE, (sys.executable, "-m", f"{__package__}.client")
        child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
        try:
            with suppress(TimeoutError, ValueError):
                output, _ = await asyncio.wait_for(child.communicate(order), TIMEOUT_S)
                return Result.model_validate_json(output)
        finally:
            if child.returncode is None:
                child.kill()
                await child.wait()
    return None
