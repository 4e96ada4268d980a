"""What /rules shows, and what its buttons do. No model takes part."""

import time
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import JsonValue

from ...core import tools
from ...core.labels import PRIVATE, PUBLIC, Label, join
from ...core.language import current, tr, tr_later, tr_n
from ...core.messages import Addressed, Call, RuleAction, RuleButtons, RuleTap
from ..dependencies import Dependencies
from ..records import reminders, rules
from ..records.changes import short
from ..records.collection import StoredRecord
from ..stores.conversations import Turn
from ..stores.journal import Run
from ..stores.rule_log import DAYS
from .digest import moment

MAX_SHOWN = 60  # each is a message, and the owner's other answers queue behind them
ENDINGS = {"finished": tr_later("done"), "failed": tr_later("failed"), "declined": tr_later("stopped")}
NONE = tr_later("You have no rules or routines. Ask for one in a sentence, such as: Tell me when Ann writes.")


def _heading(entry: StoredRecord) -> str:
    return f"{'🔔' if 'trigger' in entry.data else '⏰'} {short(entry.data['text'])}"


def _buttons(entry: StoredRecord) -> RuleButtons:
    actions: list[RuleAction] = ["resume" if entry.data.get("paused") else "pause"]
    if "trigger" in entry.data:
        actions.append("alerts" if entry.data["digest"] else "digest")
    return RuleButtons(rule=entry.id, actions=[*actions, "remove"])


def _starts(deps: Dependencies, entry: StoredRecord) -> str:
    when = reminders.when(entry, deps.settings.timezone)
    if repeats := reminders.schedule(entry):
        when = tr("{text} (repeats: {cron})", text=when, cron=repeats.in_words())
    return tr("Starts: {when}", when=when)


def _usd(usd: float) -> str:
    return "< $0.01" if 0 < usd < 0.005 else f"${usd:.2f}"


def _status(deps: Dependencies, entry: StoredRecord, active: list[Run]) -> tuple[str, Label]:
    log, lines = deps.rule_log, [_heading(entry)]
    if entry.data.get("paused"):
        lines.append(tr("Paused."))
    lines.append(_starts(deps, entry))
    if entry.data.get("once"):
        lines.append(tr("It runs only once."))
    if entry.data.get("digest"):
        lines.append(tr("Its messages go into your digest."))
    if n := deps.firings.waiting(entry.id) + sum(run.routine == entry.id for run in active):
        lines.append(tr_n("{n} run is waiting or at work.", "{n} runs are waiting or at work.", n))
    today, month = _usd(log.cost(entry.id, 1)), _usd(log.cost(entry.id, DAYS))
    lines.append(tr("Cost: {today} today, {month} in 30 days", today=today, month=month))
    lines.append(tr("Last runs:") if (last := log.last(entry.id)) else tr("It has not run yet."))
    for run in last:
        parts = moment(run.at, deps.settings.timezone), tr(ENDINGS[run.outcome]), run.about
        lines.append("• " + " · ".join(filter(None, parts)))
    return "\n".join(lines), PRIVATE | entry.label | join(run.label for run in last)


def _overview(deps: Dependencies, owner: int) -> str:
    hours = deps.holding.hours(owner)
    lines = [
        tr("Quiet hours: {hours}", hours=hours.quiet_in_words() or tr("not set")),
        tr("Daily digest: {time}", time=hours.digest_time),
    ]
    if n := deps.holding.count(owner):
        lines.append(tr_n("{n} message is held for later.", "{n} messages are held for later.", n))
    return "\n".join([*lines, tr("To change these times, just tell me.")])


def show(deps: Dependencies, to: Addressed) -> None:
    entries = [entry for entry in deps.collection(to.owner, "reminder").between() if "code" in entry.data]
    entries.sort(key=lambda entry: "trigger" not in entry.data)
    deps.tell(to, "\n\n".join([*([] if entries else [tr(NONE)]), _overview(deps, to.owner)]), PRIVATE)
    active = deps.journal.active(to.owner)
    for entry in entries[:MAX_SHOWN]:
        deps.tell(to, *_status(deps, entry, active), buttons=_buttons(entry))
    if (n := len(entries) - MAX_SHOWN) > 0:
        text = tr_n("{n} more routine is in /reminders.", "{n} more routines are in /reminders.", n)
        deps.tell(to, text)


def tell_of_waiting(deps: Dependencies, to: Addressed) -> None:
    """After /stop, which ends only the runs that have begun."""
    entries = (deps.triggers.entry(to.owner, rule) for rule in deps.firings.rules(to.owner))
    if n := sum(deps.firings.waiting(entry.id) for entry in entries if entry):
        text = tr_n(
            "Your rules have {n} more run to do. /rules can pause or remove them.",
            "Your rules have {n} more runs to do. /rules can pause or remove them.",
            n,
        )
        deps.tell(to, text)


def _remove(deps: Dependencies, tap: RuleTap, entry: StoredRecord) -> None:
    """As if the owner had asked for it, so it has the usual receipt."""
    run = Run(
        owner=tap.owner, topic=tap.topic, turn=Turn(words="", language=current()), now=datetime.now(UTC)
    )
    args: dict[str, JsonValue] = {"entry": [{"id": entry.id, "text": ""}]}
    labels = dict.fromkeys(args, PUBLIC)
    deps.keep(run, Call(tool=tools.ReminderCancel.id, args=args, labels=labels, control=PUBLIC, seen=PUBLIC))
    deps.undo.receipt(run)


def _pause(deps: Dependencies, owner: int, entry: StoredRecord) -> str:
    entry.data["paused"] = True
    if "trigger" in entry.data:
        text = tr("Paused. What comes during the pause will not set it off, not even later.")
    elif reminders.schedule(entry):
        text = tr("Paused. It skips its turns until you resume it.")
    else:
        text = tr("Paused. If its time comes before you resume it, it does not run at all.")
    if any(run.routine == entry.id for run in deps.journal.active(owner)):
        text += " " + tr("What it has already begun goes on: /stop ends that.")
    return text


def _resume(deps: Dependencies, entry: StoredRecord) -> tuple[StoredRecord, str]:
    if not entry.data.get("paused"):  # a second tap must not move `since`, and lose what is on its way
        return entry, tr("It is already on.")
    now = datetime.fromtimestamp(time.time(), UTC)
    if not (resumed := reminders.resumed(entry, now, deps.settings.timezone)):
        return entry, tr("Its time has passed, so it does not run.")
    resumed = replace(resumed, data=resumed.data | {"paused": False})
    if rules.trigger(entry):
        return resumed, tr("It is on again. What came during the pause does not set it off.")
    return resumed, f"{tr('It is on again.')}\n{_starts(deps, resumed)}"


def on_tap(deps: Dependencies, tap: RuleTap) -> None:
    """Each action names a state, so a repeated or an old tap cannot do the opposite of what it says."""
    collection = deps.collection(tap.owner, "reminder")
    if not ((entry := collection.get(tap.rule)) and "code" in entry.data):
        deps.tell(tap, tr("That rule is gone. /rules lists the ones that you have."))
        return
    if tap.action == "remove":
        _remove(deps, tap, entry)
        return
    if tap.action == "pause":
        text = _pause(deps, tap.owner, entry)
    elif tap.action == "resume":
        entry, text = _resume(deps, entry)
    elif "trigger" not in entry.data:
        text = tr("A routine's messages always come on time.")
    elif tap.action == "digest":
        entry.data["digest"], at = True, deps.holding.hours(tap.owner).digest_time
        text = tr("Its messages now go into your digest, at {time} each day.", time=at)
    else:
        entry.data["digest"] = False
        text = tr("Its new messages now come at once. Any that are in the digest stay there.")
    collection.save(entry)
    deps.rescheduled.set()
    deps.tell(tap, f"{_heading(entry)}\n{text}", entry.label, buttons=_buttons(entry))
