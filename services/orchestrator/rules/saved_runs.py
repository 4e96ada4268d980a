"""The run of a saved plan."""

from datetime import datetime

from ...core.language import current, tr
from ...core.tools.registry import SHADOWABLE
from ..plan.program import Vocabulary
from ..records.collection import StoredRecord
from ..stores.conversations import Turn
from ..stores.firings import Firing
from ..stores.journal import Run


def run_of(
    owner: int, entry: StoredRecord, tools: frozenset[str], now: datetime, firing: Firing | None = None
) -> Run:
    """With no `firing`, the clock has started it."""
    data, name = entry.data, entry.data["text"]
    if "terms" not in data:  # it was saved before there were rules, or tools of these names
        tools -= SHADOWABLE
    run = Run(
        owner=owner,
        topic=data["topic"],
        state="running",
        turn=Turn(words=data["request"], code=data["code"], language=current(), name=name),
        now=now,
        reason=tr("This is your routine “{name}”.", name=name),
        base=data["base"],
        vocabulary=Vocabulary(tools).for_routine(),
        routine=entry.id,
        heading=f"⏰ {name}",
        has_terms=data.get("terms", False),
        repeats=bool(firing or data["cron"] or "every_days" in data),
        firing=firing,
        filter=data.get("filter", data["base"]),
        on_trial="trial_for" in data,
    )
    if firing:
        run.vocabulary = run.vocabulary.for_routine("m" if firing.mail else "item")
        run.reason, run.heading = tr("This is your rule “{name}”.", name=name), f"🔔 {name}"
    return run
