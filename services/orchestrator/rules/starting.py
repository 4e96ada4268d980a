"""Starts a run for each firing, a few at a time, and takes up those that had to wait."""

from datetime import datetime

from ...core.language import tr, tr_n
from ...core.messages import NOTHING, Addressed
from ..dependencies import Dependencies
from ..records.collection import StoredRecord
from ..runs import Runs
from .saved_runs import run_of

MAX_AT_WORK = 4  # runs of one rule
MAX_HELD = 10  # of them, on cards


def _start(deps: Dependencies, runs: Runs, owner: int, entry: StoredRecord, now: datetime) -> bool:
    """False if no further one can start."""
    at_work, held = deps.firings.begun(entry.id)
    if at_work >= MAX_AT_WORK or not (found := deps.firings.next(entry.id)):
        return False
    if held >= MAX_HELD:
        text = tr("{n} cards of this rule wait for you. It goes on once you have answered some.", n=held)
        with deps.store.transaction():
            deps.triggers.tell_once(owner, entry, text)
        return False
    with deps.store.transaction():
        run = run_of(owner, entry, deps.tools, now, found[1])
        run.due = now.timestamp()  # so a crash before its first pass leaves it to `take_up`
        deps.journal.save(run)
        deps.firings.begin(found[0], run.id)
    runs.take_up(run)
    return True


def _drop(deps: Dependencies, runs: Runs, owner: int, rule: str) -> None:
    """The rule is gone, and so must its runs be."""
    with deps.store.transaction():
        for run in deps.journal.active(owner):
            if run.routine == rule:
                with runs.contained(run.id):
                    runs.stop(run, tr("Stopped, because the rule is removed."))
        if n := deps.firings.drop(rule):
            text = tr_n(
                "A removed rule had {n} more run to do, which I dropped.",
                "A removed rule had {n} more runs to do, which I dropped.",
                n,
            )
            deps.tell(Addressed(owner=owner), text)


def start_due(deps: Dependencies, runs: Runs, owner: int, now: datetime) -> float | None:
    """Returns the seconds until a run is to be taken up again."""
    deps.trials.drop_abandoned(owner)
    for rule in deps.firings.rules(owner):
        entry = deps.collection(owner, "reminder").get(rule) or deps.trials.entry(owner, rule)
        if not entry:
            _drop(deps, runs, owner, rule)
        elif not entry.data.get("paused") and _start(deps, runs, owner, entry, now):
            deps.rescheduled.set()  # one at a time, so that the owner's messages get in between
    for entry in deps.trials.finished(owner):
        with runs.contained(entry.data["trial_for"]):
            runs.settle(*deps.trials.report(owner, entry), NOTHING)
    for run in deps.journal.due(owner, now.timestamp()):
        runs.take_up(run)
    due = deps.journal.next_due(owner)
    return None if due is None else max(due - now.timestamp(), 0)
