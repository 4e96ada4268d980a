"""A routine that keeps failing says so once, and once more when it works again."""

import re
from datetime import datetime, timedelta
from hashlib import sha256

from pydantic import BaseModel, Field

from ...core.labels import Label
from ...core.language import tr, tr_later
from ...moved import keep_old_names
from ..dependencies import Dependencies
from ..records.collection import StoredRecord
from ..stores.journal import Run, Step
from .holding import Hold

MAX_CAUSES = 3  # told in one spell of failures: an outsider may be able to vary the text
DELAYS_UNTOLD = 3
STEADY = timedelta(hours=6)
KEEPS_TRYING = tr_later("I will keep trying, and tell you when it works again.")
ON_AND_OFF = tr_later(
    "It fails on and off. I will keep trying, and tell you when it has worked for six hours."
)
GOES_ON = tr_later("The rule stays on. If it fails like this again, the daily digest will say on what.")
ONLY_ONCE = tr_later("This rule was to run once, so it is now gone.")
WORKS_AGAIN = tr_later("This routine works again.")


class Failures(BaseModel):
    """Kept in the routine's entry."""

    told: list[str] = Field(default_factory=list)  # digests of the reports since it last worked
    tool: str = ""  # whose call failed last. A turn that does not need it proves nothing
    last: datetime | None = None
    on_and_off: bool = False

    def recent(self, now: datetime) -> bool:
        return self.last is not None and abs(now - self.last) < STEADY


def _entry(deps: Dependencies, run: Run) -> StoredRecord | None:
    return deps.collection(run.owner, "reminder").get(run.routine) if run.routine else None


def _find(deps: Dependencies, run: Run) -> tuple[StoredRecord, Failures] | None:
    """None unless the run is a routine's that will run again."""
    if not (entry := _entry(deps, run)) or entry.data.get("spent"):
        return None
    return entry, Failures.model_validate(entry.data.get("failures", {}))


def _save(deps: Dependencies, run: Run, entry: StoredRecord, failures: Failures) -> None:
    entry.data["failures"] = failures.model_dump(mode="json")
    deps.collection(run.owner, "reminder").save(entry)


def news_of(deps: Dependencies, run: Run, steps: list[Step], report: str) -> str | None:
    """What to tell the owner of a run that failed. None if they know."""
    if not (found := _find(deps, run)):
        return report
    entry, failures = found
    if not failures.told:
        failures.on_and_off = failures.recent(run.now)
    cause = sha256(re.sub(r"\d+", "", report).encode(errors="replace")).hexdigest()[:16]
    new = cause not in failures.told and len(failures.told) < MAX_CAUSES
    if new:
        failures.told.append(cause)
    failures.last = run.now
    failures.tool = next((step.tool for step in steps if step.error), "")
    _save(deps, run, entry, failures)
    outlook = GOES_ON if run.firing else ON_AND_OFF if failures.on_and_off else KEEPS_TRYING
    return f"{report}\n{tr(outlook)}" if new else None


def worded(deps: Dependencies, run: Run, report: str) -> str:
    """The report on a run that ends early, under what has set it off. It needs `run.about_label`."""
    gone = (entry := _entry(deps, run)) and entry.data.get("spent")
    return "\n".join(filter(None, [run.about, report, tr(ONLY_ONCE) if gone else ""]))


def tell(deps: Dependencies, run: Run, steps: list[Step], report: str, label: Label, *, always: bool) -> None:
    """A routine tries the same again, so its repeated failure is no news. A rule's is about another mail."""
    if run.on_trial:
        note_stop(deps, run, report, label)
    elif news := report if always else news_of(deps, run, steps, report):
        hold: Hold = "never" if always else "quiet"
        deps.tell(run, worded(deps, run, news), label | run.about_label, hold=hold)
    elif run.firing:
        note_stop(deps, run, report, label)


def note_stop(deps: Dependencies, run: Run, reason: str, label: Label) -> None:
    """Of a rule's run that has ended early, where that needs no message of its own."""
    if run.on_trial:
        deps.trials.note(run, " ".join(reason.split()), label)
    else:
        deps.tell(run, worded(deps, run, reason), label | run.about_label, hold="digest")


def note_delay(deps: Dependencies, run: Run, cause: str, label: Label) -> None:
    """A short one is no news."""
    text = tr("{cause}\nThis rule waits, and will catch up.", cause=cause)
    if run.delays >= DELAYS_UNTOLD and deps.told.is_news(run.routine, text):
        deps.tell(run, text, label, hold="quiet")


def note_success(deps: Dependencies, run: Run, steps: list[Step]) -> None:
    if not (found := _find(deps, run)):
        return
    entry, failures = found
    proven = failures.tool in ("", *(step.tool for step in steps))
    if failures.told and run.firing and not failures.recent(run.now):  # each was about another mail
        _save(deps, run, entry, Failures(last=failures.last))
    elif failures.told and proven and not (run.firing or (failures.on_and_off and failures.recent(run.now))):
        _save(deps, run, entry, Failures(last=failures.last))
        deps.tell(run, tr(WORKS_AGAIN))


keep_old_names(__name__)
