"""Carries a planned run to its end: replays it whenever an answer arrives."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..core import messages, tools
from ..core.labels import PUBLIC, join
from ..core.messages import NOTHING, Answer, Cancel, Output, Parse, Result, Verdict
from ..core.settings import Settings
from . import reports
from .host import Looked, Parts, Replay
from .journal import Run, Step
from .plan import codec
from .plan.limits import MAX_REPLAYED_STEPS, MAX_STEPS
from .plan.loops import PENDING
from .plan.machine import Machine, Waiting
from .plan.program import Execution, prepare
from .plan.values import PlanError, Value

ENDINGS = {
    "denied": "You denied it, so I stopped.",
    "expired": "The approval expired, so I stopped.",
    "refused": "I had to stop.",
}
BROKEN = "I had to stop: something failed inside Pratique. Its logs say where."


def _merged(heads: Any, parsed: Any) -> list[Any]:
    """Mails, from the connector's part and the worker's. The worker cannot overwrite the connector's."""
    return [
        text | head | {"ref": head["ref"] | {"subject": text["subject"]}}
        for head, text in zip(heads, parsed, strict=True)
    ]


class Runs:
    def __init__(self, parts: Parts, settings: Settings, on_look: Callable[[Run, Looked], None]) -> None:
        self._parts, self._journal, self._zone, self._on_look = (
            parts,
            parts.journal,
            settings.timezone,
            on_look,
        )

    def advance(self, run: Run, *, settled: bool = False) -> None:
        """`settled`: the run will not go on soon, so leave its variables for the next request."""
        replay = Replay(self._parts, run)

        def note_stores() -> None:
            for store, label in m.stores.items():
                if store != "said" and label.writers - PENDING.writers:
                    self._parts.records.reached(run.owner, store)

        def host(call: messages.Call) -> Answer:
            note_stores()
            return replay(call)

        def keep(finished: bool) -> None:
            values = execution.variables(finished=finished) if execution else {}
            if replay.said:
                text, label = "\n".join(text for text, _ in replay.said), join(its for _, its in replay.said)
                with suppress(PlanError):
                    values["said"] = codec.encode(m, Value(text, label | m.stores.get("said", PUBLIC)))
            self._parts.conversations.keep(run.conversation, run.n, values)

        m = Machine(host, run.base, run.now.astimezone(self._zone))
        m.may_look_ahead = not settled
        execution = None
        try:
            plan = prepare(run.turn.code, run.vocabulary)
            execution = Execution(plan, m, {k: v for k, v in run.variables.items() if k in plan.mentions})
            execution.run()
        except Waiting:
            if self._journal.spend(run, MAX_STEPS - m.steps) > MAX_REPLAYED_STEPS:
                self.stop(run, f"The plan took more than {MAX_REPLAYED_STEPS:,} steps in all.")
            elif settled:
                keep(finished=False)
        except Looked as looked:
            keep(finished=False)
            self._journal.end(run)
            self._on_look(run, looked)
        except PlanError as error:
            keep(finished=False)
            steps = self._journal.steps(run)
            ending = next(
                (ENDINGS[step.outcome] for step in steps if step.outcome in ENDINGS), "I had to stop."
            )
            self._parts.tell(run.owner, reports.stopped(f"{ending} {error}".strip(), steps), m.seen | m.pc)
            self._journal.end(run)
        else:
            keep(finished=True)
            steps = self._journal.steps(run)
            if not any(step.tool in ("say", "show") for step in steps):
                done = reports.done(steps)
                self._parts.tell(
                    run.owner, f"Done: {done}." if done else "Nothing to do.", reports.label(steps)
                )
            self._journal.end(run)
        note_stores()

    def stop(self, run: Run, reason: str) -> None:
        steps = self._journal.steps(run)
        self._parts.send("backchannel", Cancel(run=run.id), run.owner)
        self._parts.tell(run.owner, reports.stopped(reason, steps), reports.label(steps))
        self._journal.end(run)

    def give_up(self, message: messages.Step) -> None:
        if (run := self._journal.run(message.run)) and run.state != "ended":
            self.stop(run, BROKEN)

    def _find(self, message: messages.Step) -> tuple[Run, Step] | None:
        run = self._journal.run(message.run)
        step = self._journal.step(run, message.step) if run else None
        return (run, step) if run and step else None

    def settle(self, run: Run, step: Step, answer: Answer | None, error: str | None = None) -> None:
        step.expects, step.answer, step.error = None, answer if error is None else None, error
        self._journal.record(run, step)
        if run.state == "running":
            self.advance(run)
        elif step.act and tools.TOOLS[step.tool].kind is not tools.Kind.READ and error is None:
            self._parts.tell(run.owner, f"Too late to stop: {step.title} was done.", step.act.label())

    def on_result(self, result: Result) -> None:
        sender = "backchannel" if isinstance(result, messages.Opened) else "connectors"
        match self._find(result):
            case run, step if step.expects == sender and result.files and run.state == "running":
                step.expects, step.answer = "workers", result.answer
                self._journal.record(run, step)
                self._parts.send(
                    "workers", Parse(run=run.id, step=step.key, owner=run.owner, files=result.files), None
                )
            case run, step if step.expects == sender and not result.files:
                self.settle(run, step, result.answer, result.error)

    def on_output(self, output: Output) -> None:
        match self._find(output):
            case run, step if step.expects == "workers":
                value = output.value
                if step.tool == tools.VaultRead.id and isinstance(value, list):
                    [value] = value
                elif step.answer and output.error is None:
                    value = _merged(step.answer.value, value)
                answer = (step.answer or Answer()).model_copy(update={"value": value})
                self.settle(run, step, answer, output.error)

    def on_verdict(self, verdict: Verdict) -> None:
        match self._find(verdict):
            case run, step if step.act and step.outcome in ("", "held"):
                step.outcome, step.reasons = verdict.outcome, verdict.reasons
                self._journal.record(run, step)
                if run.state == "running" and step.expects:
                    self._obey(run, step, step.act)

    def _obey(self, run: Run, step: Step, act: messages.Call) -> None:
        if step.outcome == "held":
            self._parts.tell(run.owner, "Waiting for your approval.", PUBLIC)
            self.advance(run, settled=True)
        elif step.outcome in ENDINGS:
            self.settle(run, step, None, " ".join(step.reasons) if step.outcome == "refused" else "")
        elif tools.TOOLS[step.tool].service == "orchestrator":
            confirming = step.tool == tools.Confirm.id
            self.settle(
                run, step, NOTHING if confirming else self._parts.records.carry_out(run.owner, run.id, act)
            )
