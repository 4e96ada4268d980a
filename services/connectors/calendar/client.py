"""Carries out one calendar tool. `child` runs this module as a process."""

import resource
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import format_tb

from ...core.config.boot import Boot
from ...core.errors import OutcomeUnknown, Refusal
from ...core.language import speaking, tr
from ...core.messages import NOTHING, Answer, Perform, Result
from ...core.settings import Settings
from ...core.storage.places import Places
from ...core.tools import Tool
from ...core.tools.registry import TOOLS
from . import accounts, queries
from .declaration import (
    Calendar,
    CalendarAct,
    CalendarAdd,
    CalendarAnswer,
    CalendarChange,
    CalendarDelete,
    CalendarEvents,
    CalendarFree,
    CalendarInvite,
    CalendarMoveBack,
)
from .session import Session

MAX_MEMORY_BYTES = 1 << 30
MAX_CPU_S = 120


def _delete(call: CalendarDelete, sessions: dict[str, Session]) -> None:
    refs = {(ref.account, ref.path if call.whole_series else ref.id): ref for ref in call.e}
    for done, ref in enumerate(refs.values()):
        try:
            sessions[ref.account].delete(ref, call.whole_series)
        except Refusal as refusal:
            if not done:
                raise
            raise OutcomeUnknown(
                tr(
                    "I deleted {done} of {all}, and stopped at the next. {why}",
                    done=done,
                    all=len(refs),
                    why=refusal,
                )
            ) from None


def _act(call: Tool, session: Session) -> Answer:
    match call:
        case CalendarAdd() | CalendarInvite():
            return session.add(call)
        case CalendarChange():
            return session.change(call)
        case CalendarMoveBack():
            return session.move_back(call)
        case CalendarAnswer():
            session.answer(call)
            return NOTHING
    raise Refusal(tr("No connector has this tool."))


def result_of(call: Tool, boot: Boot, owner: int, *, automatic: bool = False) -> Result:
    """Of no run or step. May raise a Refusal."""
    result = Result(run="", step="", answer=NOTHING)
    if isinstance(call, CalendarEvents | CalendarFree):
        result.answer = queries.read(call, boot, owner, result.notes)
        return result
    if not isinstance(call, CalendarAct):
        raise Refusal(tr("No connector has this tool."))
    with ExitStack() as stack:
        sessions = {
            name: Session(
                stack.enter_context(accounts.opened(boot, name, owner, result.notes)), automatic=automatic
            )
            for name in call.accounts(boot.settings.section(Calendar), owner)
        }
        if isinstance(call, CalendarDelete):
            _delete(call, sessions)
        else:
            [session] = sessions.values()
            result.answer = _act(call, session)
            result.undo, result.changed = session.undo, session.changed
    return result


def answered(call: Tool, settings: Settings, secrets: dict[str, str], owner: int = 0) -> Result:
    """For accounts with passwords, which need nothing else of a `Boot`."""
    with TemporaryDirectory() as folder:
        places = Places(Path(folder), Path(folder))
        boot = Boot(name="", places=places, settings=settings, secrets=secrets, redis_password="", started=0)
        return result_of(call, boot, owner)


def carry_out(call: Tool, settings: Settings, secrets: dict[str, str]) -> Answer:
    return answered(call, settings, secrets).answer


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))
    warnings.simplefilter("ignore")  # parsers quote their input, and so may an exception's text
    sys.excepthook = lambda kind, _, trace: print(*format_tb(trace), kind.__name__, file=sys.stderr)
    boot, order = Boot.model_validate_json(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
    message = Perform.model_validate_json(order)
    result = Result(run=message.run, step=message.step)
    try:
        call = TOOLS[message.tool].model_validate(message.args)
        with speaking(message.language):
            result = result_of(call, boot, message.owner, automatic=message.author.automatic)
    except Refusal as refusal:
        result.error, result.outcome_unknown = str(refusal), isinstance(refusal, OutcomeUnknown)
    sys.stdout.buffer.write(result.model_dump_json().encode())


if __name__ == "__main__":
    main()
