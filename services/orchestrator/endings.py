"""The ways in which a run ends, and what its owner is told of each."""

from collections import Counter

from ..core import tools
from ..core.labels import PUBLIC, Label, from_vault
from ..core.language import speaking, tr, tr_later
from ..core.messages import Call, Cancel
from ..kernel.interpreter.machine import Machine
from ..kernel.interpreter.values import PlanError
from . import reports
from .dependencies import NOTICE, Dependencies
from .pauses import without_gc
from .plan.dry_pass import DryPass
from .reports import Rest
from .rules import failures
from .stores.conversations import Outcome
from .stores.journal import UNANSWERED, Run, Step, Summary
from .wording import errors

ENDINGS = {
    "denied": tr_later("You denied it, so I stopped."),
    "expired": tr_later("The approval expired, so I stopped."),
}


def after_receipt(deps: Dependencies, run: Run) -> list[Step]:
    """The run's steps. Its receipt goes first, so that a report can leave out what that has told."""
    if deps.undo.receipt(run):
        deps.journal.record(run, Step(key=reports.RECEIPT, tool=NOTICE))
    return deps.journal.steps(run)


def finish(deps: Dependencies, run: Run) -> None:
    """Its plan has run to the end."""
    steps = after_receipt(deps, run)
    if run.routine or any(step.tool in ("say", "show", "speak") for step in steps):
        # The plan does not know of an edit, and may have quoted its own text.
        lines = list(dict.fromkeys([*reports.by_delegates(steps), *reports.edited(steps)]))
    else:
        lines = reports.done(steps) or ([] if reports.has_receipt(steps) else [tr("Nothing to do.")])
    if lines:
        deps.tell(run, "\n".join(lines), reports.label(steps))
    if run.firing and (sent := reports.sent_unasked(steps)):
        text, label = f"{run.about}\n{sent}".strip(), reports.label(steps) | run.about_label
        deps.tell(run, text, label, hold="digest")
    failures.note_success(deps, run, steps)
    deps.end(run, "finished")


def on_error(deps: Dependencies, run: Run, error: PlanError, m: Machine) -> None:
    """Its plan has failed, or one of its calls has."""
    steps, label = after_receipt(deps, run), m.seen | m.control  # an error's text may quote anything
    if run.on_trial or any(step.outcome == UNANSWERED for step in steps):
        reason = errors.explain(error, run.turn.code, m).text
        report = reason if run.on_trial else reports.stopped(reason, steps, Rest())
        failures.note_stop(deps, run, report, label | reports.label(steps))
        deps.end(run, "declined")
        return
    rest = _rest(deps, run, steps)
    verdict = next((step.outcome for step in steps if step.outcome in reports.STOPPED_BY_THE_GATE), "")
    if verdict == "replaced":
        _yield_to_newer(deps, run, steps, rest)
    elif verdict in ENDINGS:
        outcome: Outcome = "declined" if verdict == "denied" else "failed"
        _report_failure(deps, run, tr(ENDINGS[verdict]), steps, rest, label, outcome)
    else:
        why = errors.explain(error, run.turn.code, m)
        if why.technical and not from_vault(label):
            run.error, run.error_label = why.technical, label
        reason = why.text if why.is_an_answer else tr("I had to stop. {reason}", reason=why.text)
        _report_failure(deps, run, reason.strip(), steps, rest, label, "failed")


def stop(deps: Dependencies, run: Run, reason: str) -> None:
    """At the owner's wish."""
    steps = after_receipt(deps, run)
    rest = _rest(deps, run, steps)
    report = failures.worded(deps, run, reports.stopped(reason, steps, rest))
    deps.send("backchannel", Cancel(run=run.id), run.owner)
    deps.tell(run, report, reports.label(steps) | rest.label | run.about_label, hold="never")
    deps.end(run, "declined")


def fail(deps: Dependencies, run: Run, reason: str) -> None:
    """Makes no dry pass, since the plan may be what broke the run."""
    deps.send("backchannel", Cancel(run=run.id), run.owner)
    with speaking(run.turn.language):
        _report_failure(deps, run, reason, after_receipt(deps, run), Rest(), PUBLIC, "failed")


def _report_failure(
    deps: Dependencies, run: Run, reason: str, steps: list[Step], rest: Rest, label: Label, outcome: Outcome
) -> None:
    """An answer to a tap, and an act that may have been done, are always told."""
    report, label = reports.stopped(reason, steps, rest), label | reports.label(steps) | rest.label
    always = any(reports.needs_checking(step) or step.outcome == "denied" for step in steps)
    failures.tell(deps, run, steps, report, label, always=always)
    deps.end(run, outcome)


def _rest(deps: Dependencies, run: Run, steps: list[Step]) -> Rest:
    """What the run would have gone on to do, if it is an act that it has got no further than."""
    if run.state != "running" or not any(step.act and not step.answer for step in steps):
        return Rest()
    later: list[Step] = []

    def found(_: Machine, step: Step, call: Call) -> None:
        step.describe(call)
        later.append(step)

    with without_gc():
        whole = DryPass(deps, run, steps, found).to_the_end()
    more = not whole or any(step.tool == tools.Show.id for step in later)
    return Rest([step.summary() for step in later if step.act], reports.label(later), more)


def _for_whom(act: Summary) -> str:
    """A newer version of a reply may be a new mail."""
    return act.to or act.tool


def _yield_to_newer(deps: Dependencies, run: Run, steps: list[Step], rest: Rest) -> None:
    left = [*(step.summary() for step in reports.not_done(steps)), *rest.acts]
    taken_over = Counter[str]()
    for newer in deps.journal.since(run):
        its = [a for s in deps.journal.steps(newer) if s.act for a in (s, *(s.upcoming or ()))]
        acts = Counter(_for_whom(act if isinstance(act, Summary) else act.summary()) for act in its)
        if taken_over := acts & Counter(map(_for_whom, left)):
            break
    undone = []
    for act in left if taken_over else left[1:]:  # by the gate's word, it has taken over at least one
        taken_over[_for_whom(act)] -= 1
        if taken_over[_for_whom(act)] < 0:
            undone.append(act)
    if report := reports.replaced(steps, undone, rest.more):
        deps.tell(run, report, reports.label(steps) | rest.label)
    deps.end(run, "declined")
