"""Carries a planned run to its end: goes on with it, or replays it, as answers arrive."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..core import messages, tools
from ..core.errors import Refusal
from ..core.labels import PRIVATE, PUBLIC, Label, from_vault, join
from ..core.language import current, speaking, tr, tr_later
from ..core.messages import NOTHING, Answer, Call, Cancel, Output, Result, Verdict
from ..core.tools.registry import TOOLS
from ..kernel.host import Looked, Pass
from ..kernel.interpreter import codec
from ..kernel.interpreter.limits import MAX_REPLAYED_STEPS, MAX_STEPS
from ..kernel.interpreter.machine import Machine, Waiting
from ..kernel.interpreter.values import PlanError, Value
from . import failures, jobs, reports
from .dependencies import NOTICE, Dependencies
from .host import Follow, Replay
from .pauses import without_gc
from .plan.dry_pass import DryPass
from .plan.trigger import ARRIVED
from .reports import Rest
from .stores.conversations import Outcome
from .stores.journal import UNANSWERED, Run, Step, Summary
from .wording import errors

ENDINGS = {
    "denied": tr_later("You denied it, so I stopped."),
    "expired": tr_later("The approval expired, so I stopped."),
}
BROKEN = tr_later("I had to stop: something failed inside Pratique. Its logs say where.")
FIRST_DELAY_S, LONGEST_DELAY_S = 5, 900
MAX_REREADS = 8  # of the mail that has set a rule off: for about 20 minutes
MAX_CRASHES = 3


def _for_whom(act: Summary) -> str:
    """A newer version of a reply may be a new mail."""
    return act.to or act.tool


def _may_wait(run: Run, times: float = float("inf")) -> bool:
    return bool(run.firing) and not run.on_trial and run.delays < times


class Runs:
    def __init__(self, deps: Dependencies, follow: Follow, on_look: Callable[[Run, Looked], None]) -> None:
        self._deps, self._journal, self._follow, self._on_look = deps, deps.journal, follow, on_look

    def advance(self, run: Run, *, settled: bool = False) -> None:
        """`settled`: the run will not go on soon, so leave its variables for the next request."""
        if run.due:
            return
        self._deps.pauses.begin(run, partial(self._pass_in, run.turn.language or current(), run, settled))

    def take_up(self, run: Run) -> None:
        """A rule's run that is due. The try is stored first, so that one which crashes the process ends."""
        store = self._deps.store
        with store.transaction(durable=False):
            run.restarts += 1
            self._journal.save(run)
        with store.transaction():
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
        failures.note_delay(self._deps, run, cause)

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
            self._deps.end(run, "finished")
            self._on_look(run, stop)
            return
        steps = self._after_receipt(run)
        if stop is None:
            self._finish(run, steps)
            return
        if run.on_trial or any(step.outcome == UNANSWERED for step in steps):
            reason = errors.explain(stop, run.turn.code, m).text
            failures.note_stop(self._deps, run, reason, m.seen | m.control)
            self._deps.end(run, "declined")
            return
        label, rest = m.seen | m.control, self._rest(run, steps)  # an error's text may quote anything
        verdict = next((step.outcome for step in steps if step.outcome in reports.STOPPED_BY_THE_GATE), "")
        if verdict == "replaced":
            self._yield_to_newer(run, steps, rest)
        elif verdict in ENDINGS:
            outcome: Outcome = "declined" if verdict == "denied" else "failed"
            self._report_failure(run, tr(ENDINGS[verdict]), steps, rest, label, outcome)
        else:
            why = errors.explain(stop, run.turn.code, m)
            if why.technical and not from_vault(label):
                run.error, run.error_label = why.technical, label
            reason = why.text if why.is_an_answer else tr("I had to stop. {reason}", reason=why.text)
            self._report_failure(run, reason.strip(), steps, rest, label, "failed")

    def _after_receipt(self, run: Run) -> list[Step]:
        """The run's steps. Its receipt goes first, so that a report can leave out what that has told."""
        if self._deps.undo.receipt(run):
            self._journal.record(run, Step(key=reports.RECEIPT, tool=NOTICE))
        return self._journal.steps(run)

    def _finish(self, run: Run, steps: list[Step]) -> None:
        if run.routine or any(step.tool in ("say", "show", "speak") for step in steps):
            # The plan does not know of an edit, and may have quoted its own text.
            lines = list(dict.fromkeys([*reports.by_delegates(steps), *reports.edited(steps)]))
        else:
            lines = reports.done(steps) or ([] if reports.has_receipt(steps) else [tr("Nothing to do.")])
        if lines:
            self._deps.tell(run, "\n".join(lines), reports.label(steps))
        if run.firing and (sent := reports.sent_unasked(steps)):
            text, label = f"{run.about}\n{sent}".strip(), reports.label(steps) | run.about_label
            self._deps.tell(run, text, label, in_digest=True)
        failures.note_success(self._deps, run, steps)
        self._deps.end(run, "finished")

    def _rest(self, run: Run, steps: list[Step]) -> Rest:
        """What the run would have gone on to do, if it is an act that it has got no further than."""
        if run.state != "running" or not any(step.act and not step.answer for step in steps):
            return Rest()
        later: list[Step] = []

        def found(_: Machine, step: Step, call: Call) -> None:
            step.describe(call)
            later.append(step)

        with without_gc():
            whole = DryPass(self._deps, run, steps, found).to_the_end()
        more = not whole or any(step.tool == tools.Show.id for step in later)
        return Rest([step.summary() for step in later if step.act], reports.label(later), more)

    def _yield_to_newer(self, run: Run, steps: list[Step], rest: Rest) -> None:
        left = [*(step.summary() for step in reports.not_done(steps)), *rest.acts]
        taken_over = Counter[str]()
        for newer in self._journal.since(run):
            its = [a for s in self._journal.steps(newer) if s.act for a in (s, *(s.upcoming or ()))]
            acts = Counter(_for_whom(act if isinstance(act, Summary) else act.summary()) for act in its)
            if taken_over := acts & Counter(map(_for_whom, left)):
                break
        undone = []
        for act in left if taken_over else left[1:]:  # by the gate's word, it has taken over at least one
            taken_over[_for_whom(act)] -= 1
            if taken_over[_for_whom(act)] < 0:
                undone.append(act)
        if report := reports.replaced(steps, undone, rest.more):
            self._deps.tell(run, report, reports.label(steps) | rest.label)
        self._deps.end(run, "declined")

    def stop(self, run: Run, reason: str) -> None:
        """At the owner's wish."""
        steps = self._after_receipt(run)
        rest = self._rest(run, steps)
        label = reports.label(steps) | rest.label
        self._deps.send("backchannel", Cancel(run=run.id), run.owner)
        self._deps.tell(run, reports.stopped(reason, steps, rest), label, hold="never")
        self._deps.end(run, "declined")

    def fail(self, run: Run, reason: str) -> None:
        """Makes no dry pass, since the plan may be what broke the run."""
        self._deps.send("backchannel", Cancel(run=run.id), run.owner)
        with speaking(run.turn.language):
            self._report_failure(run, reason, self._after_receipt(run), Rest(), PUBLIC, "failed")

    def _report_failure(
        self, run: Run, reason: str, steps: list[Step], rest: Rest, label: Label, outcome: Outcome
    ) -> None:
        """An answer to a tap, and an act that may have been done, are always told."""
        report, label = reports.stopped(reason, steps, rest), label | reports.label(steps) | rest.label
        always = any(reports.needs_checking(step) or step.outcome == "denied" for step in steps)
        failures.tell(self._deps, run, steps, report, label, always=always)
        self._deps.end(run, outcome)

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
            case run, step if output.error and output.later and _may_wait(run):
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
            self._deps.tell(run, reports.waiting(step, self._after_receipt(run), link), PRIVATE, hold="never")
            self._deps.waits(run, link)
            self.advance(run, settled=True)
        elif step.outcome in reports.STOPPED_BY_THE_GATE:
            self.settle(run, step, None, " ".join(step.reasons) if step.outcome == "refused" else "")
        elif step.tool == tools.Confirm.id:
            self.settle(run, step, NOTHING)
        elif step.is_a(lambda tool: tool.service == "orchestrator"):
            self._attempt(run, step, lambda: self._deps.keep(run, act))
