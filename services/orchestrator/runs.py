"""Carries a planned run to its end: goes on with it, or replays it, as answers arrive."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ..core import messages, tools
from ..core.errors import Refusal
from ..core.labels import OUTSIDE, PRIVATE, PUBLIC, join
from ..core.language import current, speaking, tr, tr_later
from ..core.messages import NOTHING, Answer, Call, Output, Result, Verdict
from ..core.tools.registry import TOOLS
from ..kernel.host import Looked, Pass
from ..kernel.interpreter import codec
from ..kernel.interpreter.limits import MAX_REPLAYED_STEPS, MAX_STEPS
from ..kernel.interpreter.machine import Machine, Waiting
from ..kernel.interpreter.values import PlanError, Value
from ..moved import keep_old_names
from . import endings, jobs, reports
from .dependencies import Dependencies
from .host import Follow, Replay
from .pauses import without_gc
from .plan.trigger import ARRIVED
from .rules import failures
from .stores.journal import LONGEST_DELAY_S, Run, Step
from .wording import errors

BROKEN = tr_later("I had to stop: something failed inside Pratique. Its logs say where.")
FIRST_DELAY_S = 5
MAX_REREADS = 8  # of the mail that has set a rule off: for about 20 minutes
MAX_CRASHES = 3

log = logging.getLogger(__name__)


def _may_wait(run: Run, times: float = float("inf")) -> bool:
    return bool(run.firing) and not run.on_trial and run.delays < times


def _was_gated(step: Step) -> bool:
    """Then it is done, and only its result was still to be read. The gate takes no step twice."""
    return step.is_a(lambda tool: tool.gated())


class Runs:
    def __init__(self, deps: Dependencies, follow: Follow, on_look: Callable[[Run, Looked], None]) -> None:
        self._deps, self._journal, self._follow, self._on_look = deps, deps.journal, follow, on_look

    def advance(self, run: Run, *, settled: bool = False) -> None:
        """`settled`: the run will not go on soon, so leave its variables for the next request."""
        if run.due:
            return
        self._deps.pauses.begin(run, partial(self._pass_in, run.turn.language or current(), run, settled))

    @contextmanager
    def contained(self, run: str) -> Iterator[None]:
        """A transaction in which a fault ends one run. In a background job, it would end the process."""
        try:
            with self._deps.store.transaction():
                yield
        except (sqlite3.Error, OSError):  # a full disk, which is not that run's fault
            raise
        except Exception:
            log.exception("a run failed")
            with self._deps.store.transaction():
                self.give_up(messages.Step(run=run, step=""))

    def take_up(self, run: Run) -> None:
        """A rule's run that is due. The try is stored first, so that one which crashes the process ends."""
        with self._deps.store.transaction(durable=False):
            run.restarts += 1
            self._journal.save(run)
        with self.contained(run.id):
            crashes, run.restarts, run.due = run.restarts - 1, 0, 0
            self._journal.save(run)
            if crashes >= MAX_CRASHES:
                self.fail(run, tr(BROKEN))
            else:
                self.advance(run)

    def _delay(self, run: Run, step: Step, cause: str) -> None:
        """Nothing came of a rule's step, for a cause that passes. So it is tried again later."""
        self._journal.forget(run, step)
        self._deps.pauses.drop(run)
        if not run.due:
            run.due = time.time() + min(FIRST_DELAY_S * 2 ** min(run.delays, 10), LONGEST_DELAY_S)
            run.delays += 1
            self._journal.save(run)
            self._deps.rescheduled.set()
        label = PRIVATE | OUTSIDE if step.expects == "workers" else PRIVATE  # a file can take its parser over
        failures.note_delay(self._deps, run, cause, label)

    def settle_or_wait(self, run: Run, step: Step, answer: Answer, error: str | None, *, later: bool) -> None:
        """`later`: the error's cause will pass."""
        if error and later and run.state == "running" and _may_wait(run):
            self._delay(run, step, error)
        else:
            self.settle(run, step, answer, error)

    def _pass_in(self, language: str, run: Run, settled: bool) -> None:
        with speaking(language):  # a greenlet does not inherit it
            self._pass(run, settled)

    def _pass(self, run: Run, settled: bool) -> None:
        host = Replay(self._deps, run, self._follow, settled=settled)
        if gone := [name for name in run.vocabulary.tools if name in run.turn.code and name not in TOOLS]:
            ended = Pass(errors.Told(errors.not_set_up(gone)), None)
        else:
            with without_gc():
                ended = host.run(run.turn.code, run.vocabulary, run.variables)
        if isinstance(ended.stop, Waiting):
            if self._journal.spend(run, MAX_STEPS - host.machine.steps) > MAX_REPLAYED_STEPS:
                self.fail(run, tr(errors.TOO_MUCH))
            elif settled:
                self._keep_variables(run, host, ended)
        else:
            self._keep_variables(run, host, ended)
            self._end(run, ended.stop, host.machine)
        host.save_taint()

    def _keep_variables(self, run: Run, host: Replay, ended: Pass) -> None:
        values, m = ended.variables(), host.machine
        if host.said:
            text, label = "\n".join(text for text, _ in host.said), join(its for _, its in host.said)
            with suppress(PlanError):
                values["said"] = codec.encode(m, Value(text, label | m.stores.get("said", PUBLIC)))
        self._deps.conversations.keep(run.conversation, run.n, values)

    def _end(self, run: Run, stop: Looked | PlanError | None, m: Machine) -> None:
        if isinstance(stop, Looked):
            if lines := reports.by_delegates(steps := endings.after_receipt(self._deps, run)):
                self._deps.tell(run, "\n".join(lines), reports.label(steps))
            self._deps.end(run, "finished")
            self._on_look(run, stop)
        elif stop is None:
            endings.finish(self._deps, run)
        else:
            endings.on_error(self._deps, run, stop, m)

    def stop(self, run: Run, reason: str) -> None:
        endings.stop(self._deps, run, reason)

    def fail(self, run: Run, reason: str) -> None:
        endings.fail(self._deps, run, reason)

    def give_up(self, message: messages.Step) -> None:
        if (run := self._journal.run(message.run)) and run.state != "ended":
            with speaking(run.turn.language):
                self.fail(run, tr(BROKEN))

    def _find(self, message: messages.Step) -> tuple[Run, Step] | None:
        run = self._journal.run(message.run)
        step = self._journal.step(run, message.step) if run else None
        return (run, step) if run and step else None

    def settle(self, run: Run, step: Step, answer: Answer | None, error: str | None = None) -> None:
        step.expects, step.answer, step.error = None, answer if error is None else None, error
        self._journal.record(run, step)
        if run.state == "running":
            if self._deps.pauses.resume(run, step):
                return
            jobs.start_postponed(self._deps, run)
            # A loop's answers are taken together: a replay for each would take time by their number squared.
            one_of_many = step.is_a(lambda tool: tool.concurrent) and self._journal.jobs_in_flight(run)
            if error is not None or not one_of_many:
                self.advance(run)
        elif step.act and not step.is_a(lambda tool: tool.kind is tools.Kind.READ):
            with speaking(run.turn.language):
                self._deps.tell(run, reports.after_the_end(step, error), step.act.label())

    def on_result(self, result: Result) -> None:
        if self._deps.undo.answers(result):
            return
        sender = "backchannel" if isinstance(result, messages.Opened) else "connectors"
        if not (found := self._find(result)) or found[1].expects != sender:
            return
        run, step = found
        if run.state == "running" and step.tool == tools.RoutineTry.id:
            self._deps.trials.on_result(run, step, result)
            return
        reread = step.tool == ARRIVED or (result.later and not step.act)
        if run.state == "running" and reread and result.error and _may_wait(run, MAX_REREADS):
            self._delay(run, step, result.error)
            return
        step.outcome_unknown, step.undoable = result.outcome_unknown, bool(result.changed)
        for note in result.notes if run.state == "running" else ():
            if step.act or not run.routine or self._deps.told.is_news(run.routine, note):
                self._deps.record_context(run).notify(note, PRIVATE)  # it tells of the owner's accounts
        self._deps.known.on_result(run, step, result)
        self._deps.undo.on_result(run, step, result)
        if not step.act:
            result.answer = self._deps.written.labelled(run.owner, result.answer)
        else:
            for stamp in filter(None, result.answer.stamps):
                self._deps.written.stamped(run.owner, run.id, step.key, step.act.label(), stamp)
        if step.act and step.is_a(lambda tool: tool.aloud):
            if result.files and run.state == "running":
                self._deps.tell(run, "", step.act.label(), files=result.files)
            self.settle(run, step, result.answer, result.error)
        elif not result.files:
            self.settle(run, step, result.answer, result.error)
        elif run.state == "running":
            jobs.parse(self._deps, run, step, result)
            self._journal.record(run, step)

    def on_output(self, output: Output) -> None:
        if found := self._find(output):
            found[1].usd = output.usd
        match found:
            case run, step if step.expects != "workers" or run.state != "running":
                pass
            case run, step if output.error and output.later and _may_wait(run) and not _was_gated(step):
                self._delay(run, step, output.error)
            case run, step if output.error and output.unreadable and step.excerpt is not None:
                step.skipped = output.error
                self.settle(run, step, NOTHING)
            case run, step if output.error is not None:
                self.settle(run, step, None, output.error)
            case run, step:
                label = step.answer or Answer()
                self._attempt(
                    run,
                    step,
                    lambda: label.model_copy(update={"value": jobs.value(self._deps, run, step, output)}),
                )

    def _attempt(self, run: Run, step: Step, make: Callable[[], Answer]) -> None:
        try:
            answer, error = make(), None
        except Refusal as refusal:
            answer, error = None, str(refusal)
        self.settle(run, step, answer, error)

    def on_verdict(self, verdict: Verdict) -> None:
        if self._deps.undo.answers(verdict):
            return
        match self._find(verdict):
            case run, step if verdict.later and step.expects and run.state == "running" and _may_wait(run):
                self._deps.written.forget(run, step)
                self._delay(run, step, " ".join(verdict.reasons))
            case run, step if step.act and step.outcome in ("", "held"):
                step.outcome, step.reasons, step.edited = verdict.outcome, verdict.reasons, verdict.edited
                self._journal.record(run, step)
                if step.outcome in reports.STOPPED_BY_THE_GATE:
                    self._deps.written.forget(run, step)
                if run.state == "running" and step.expects:
                    self._deps.progress.watch(run)
                    with speaking(run.turn.language):
                        self._obey(run, step, step.act, verdict.link)

    def _obey(self, run: Run, step: Step, act: Call, link: str) -> None:
        if step.outcome == "held":
            # It holds no outsider's text, but may name a contact's address.
            text = reports.waiting(step, endings.after_receipt(self._deps, run), link)
            self._deps.tell(run, text, PRIVATE, hold="never")
            self._deps.waits(run, link)
            self.advance(run, settled=True)
        elif step.outcome in reports.STOPPED_BY_THE_GATE:
            self.settle(run, step, None, " ".join(step.reasons) if step.outcome == "refused" else "")
        elif step.tool == tools.Confirm.id:
            self.settle(run, step, NOTHING)
        elif step.is_a(lambda tool: tool.service == "orchestrator"):
            self._attempt(run, step, lambda: self._deps.keep(run, act))


keep_old_names(__name__)
