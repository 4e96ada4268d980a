"""Receipts for undoable acts, and their Undo button. See docs/undo.md."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, cast
from uuid import uuid4

from ..core.labels import PRIVATE, PUBLIC, Label, join
from ..core.language import speaking, tr, tr_n
from ..core.messages import Act, Addressed, Call, Read, Result, Undo, Verdict
from .records import changes
from .records.collection import CHANGES, Change, forget_marks
from .stores import undoable
from .stores.journal import Run, Step
from .stores.undoable import Receipt, Tally, Undoable, UndoLog

if TYPE_CHECKING:
    from .dependencies import Dependencies

MAX_NAMED = 5  # of each kind
REVERSAL = "undo-"  # and the receipt's token: what its acts have in place of a run's id


def _kind(change: Change) -> str:
    added = change.collection == "expense" and change.before is None
    if "trigger" in change.record.data:
        return "rule"
    return "new expense" if added else "routine" if "code" in change.record.data else change.collection


def _manner(call: Call) -> str:
    """What a receipt says of a connector's call besides its tool."""
    args: dict[str, Any] = call.args
    if call.tool == "mail.mark":
        given = (name for name in ("read", "flagged") if args.get(name) is not None)
        return " ".join(name if args[name] else f"un{name}" for name in given)
    return changes.short(args.get("folder", "")) if call.tool == "mail.move" else ""


def _marked(marks: str, n: int) -> str:
    return " ".join(
        {
            "read": tr_n("Marked {n} mail as read.", "Marked {n} mails as read.", n),
            "unread": tr_n("Marked {n} mail as unread.", "Marked {n} mails as unread.", n),
            "flagged": tr_n("Flagged {n} mail.", "Flagged {n} mails.", n),
            "unflagged": tr_n("Took the flag off {n} mail.", "Took the flag off {n} mails.", n),
        }[mark]
        for mark in marks.split()
    )


def _counted(what: str, n: int) -> str:
    """`what` is a record's kind, or a connector's tool and its manner."""
    kind, _, manner = what.partition(":")
    if kind == "mail.mark" and manner:
        return _marked(manner, n)
    return {
        "mail.move": tr_n("Moved {n} mail to {folder}.", "Moved {n} mails to {folder}.", n, folder=manner),
        "todo": tr_n("Ticked off {n} todo.", "Ticked off {n} todos.", n),
        "reminder": tr_n("Cancelled {n} reminder.", "Cancelled {n} reminders.", n),
        "routine": tr_n("Cancelled {n} routine.", "Cancelled {n} routines.", n),
        "rule": tr_n("Removed {n} rule.", "Removed {n} rules.", n),
        "expense": tr_n("Changed {n} expense.", "Changed {n} expenses.", n),
        "new expense": tr_n("Added {n} expense.", "Added {n} expenses.", n),
        "budget": tr_n("Set {n} budget.", "Set {n} budgets.", n),
        "mail.archive": tr_n("Moved {n} mail to Archive.", "Moved {n} mails to Archive.", n),
        "mail.trash": tr_n("Moved {n} mail to Trash.", "Moved {n} mails to Trash.", n),
        "calendar.change": tr_n("Moved {n} event.", "Moved {n} events.", n),
    }.get(kind) or tr_n("Changed {n} item with {tool}.", "Changed {n} items with {tool}.", n, tool=kind)


def _bullets(lines: list[str]) -> list[str]:
    more = [tr_n("and {n} more", "and {n} more", len(lines) - MAX_NAMED)] if len(lines) > MAX_NAMED else []
    return [*(f"• {line}" for line in lines[:MAX_NAMED]), *more]


def _changes(act: Undoable) -> list[Change]:
    return CHANGES.validate_python(act.changes or [])


def _names(call: Call) -> list[str]:
    """Of the mails or the event in a connector's call. A run that has ended has kept none."""
    args: dict[str, Any] = call.args
    if event := args.get("e"):
        new, old = (str(at)[:16].replace("T", " ") for at in (args.get("start") or event["at"], event["at"]))
        line = f"{changes.short(event['title'])}, {new}"
        return [line if new == old else tr("{new} (was: {old})", new=line, old=old)]
    return [changes.short(mail["subject"]) for mail in args.get("m") or () if mail.get("subject")]


def _worded(acts: list[Undoable]) -> str:
    counts, named = Counter[str](), defaultdict[str, list[str]](list)
    net: dict[str, Change] = {}  # a record that was changed twice counts once
    for act in acts:
        counts[what := f"{act.tool}:{act.manner}"] += act.changed
        named[what] += act.names
        for change in _changes(act):
            first = net.get(change.record.id, change)
            net[change.record.id] = Change(change.collection, first.before, change.after)
    for change in net.values():
        counts[_kind(change)] += 1
        named[_kind(change)].append(changes.described(change))
    return "\n".join(
        line for kind, n in (+counts).items() for line in (_counted(kind, n), *_bullets(named[kind]))
    )


def _outcome(tally: Tally) -> str:
    lines = []
    if n := tally.restored:
        lines.append(tr_n("Undid {n} change.", "Undid {n} changes.", n))
    if n := tally.left:
        lines.append(tr_n("I could not undo {n} change.", "I could not undo {n} changes.", n))
    if n := tally.unknown:
        lines.append(
            tr_n(
                "I cannot tell whether {n} change was undone. Please check.",
                "I cannot tell whether {n} changes were undone. Please check.",
                n,
            )
        )
    return "\n".join([*lines, *_bullets(list(dict.fromkeys(tally.details)))])


class Receipts:
    def __init__(self, deps: "Dependencies") -> None:
        undoable.set_up(deps.store)
        self._deps, self._log = deps, UndoLog(deps.store)

    def on_result(self, run: Run, step: Step, result: Result) -> None:
        """Notes what a connector did. `records.carry_out` notes the changes to the owner's records."""
        if not (step.act and result.changed):
            return
        act = Undoable(tool=step.tool, label=step.act.label(), step=step.key, changed=result.changed)
        act.manner, names = _manner(step.act), _names(step.act)
        act.reversal, act.names = result.undo, names if len(names) == result.changed else []
        self._log.add(run, act)
        if run.state == "ended":  # it was on its way when the run was stopped
            self.receipt(run)

    def receipt(self, run: Run) -> bool:
        """Tells the owner of the run's undoable acts that have had no receipt. False if there are none."""
        if not (receipt := self._log.untold(run)):
            return False
        if not run.firing:
            with speaking(run.turn.language):
                text, label, button = self._close(receipt)
                self._deps.tell(run, text, label, undo=button)
        elif held := self._log.held(run.routine):
            self._log.merge(receipt, into=held)
        else:
            receipt.state, receipt.run = "held", run.routine
            self._log.save(receipt)
            self._deps.holding.keep_receipt(run, receipt.token)
        return True

    def merged(self, token: str) -> tuple[str, Label, str] | None:
        """For the digest: a rule's receipts as one."""
        return self._close(receipt) if (receipt := self._log.receipt(token)) else None

    def _close(self, receipt: Receipt) -> tuple[str, Label, str]:
        """Its text, its label and its button's token."""
        acts = list(self._log.acts(receipt).values())
        label = join(act.label | join(change.record.label for change in _changes(act)) for act in acts)
        button = receipt.token if any(act.changes or act.reversal for act in acts) else ""
        receipt.state = "told"
        self._log.save(receipt)
        return _worded(acts), label, button

    def _changed_by_outsiders(self, reversal: str, argument: str) -> list[Any]:
        """The mails in whose change an outsider besides their sender had a say. Owners share a mailbox."""
        acts = (
            act for act in self._log.reversed_by(reversal) if not (act.label.trusted or act.label.sole_writer)
        )
        return [mail for act in acts if act.reversal for mail in cast(list[Any], act.reversal.args[argument])]

    def note_outsiders_changes(self, read: Read) -> None:
        """They may have decided which known sender's mail a search finds."""
        read.filed = self._changed_by_outsiders("mail.restore", "moved")
        read.marked = self._changed_by_outsiders("mail.unmark", "marked")

    def on_tap(self, tap: Undo) -> None:
        receipt = self._log.receipt(tap.token)
        if not receipt or receipt.owner != tap.owner:
            self._deps.tell(tap, tr("That can no longer be undone. Undo works for seven days."))
        elif receipt.state == "undoing":
            self._deps.tell(tap, tr("I am still undoing that."))
        elif receipt.state != "told":
            self._deps.tell(tap, tr("You have already used that Undo."))
        else:
            receipt.state, receipt.tally = "undoing", Tally(topic=tap.topic, attempt=uuid4().hex)
            self._restore_records(receipt)
            self._go_on(receipt, before=math.inf)

    def _restore_records(self, receipt: Receipt) -> None:
        deps, tally, now = self._deps, receipt.tally, datetime.now(UTC)
        restored, left = set[str](), dict[str, str]()  # by id, since the receipt counts each record once
        for n, act in reversed(self._log.acts(receipt).items()):
            tally.label |= act.label
            for change in reversed(_changes(act)):
                collection = deps.collection(receipt.owner, change.collection)
                if changes.take_back(collection, change, now, deps.settings.timezone):
                    restored.add(change.record.id)
                else:
                    left.setdefault(change.record.id, changes.why_left(change))
                    tally.label |= change.record.label
            if not act.reversal:
                tally.left += act.changed
                self._log.remove(n)
        tally.restored, tally.details = len(restored - left.keys()), list(left.values())
        tally.left += len(left)
        if restored and not left:
            forget_marks(deps.store, receipt.token)
        deps.rescheduled.set()

    def _go_on(self, receipt: Receipt, before: float) -> None:
        """One reversal at a time, newest first: an older one expects things as they were before the newer."""
        newest = self._log.newest(receipt, before)
        if not (newest and (reversal := newest[1].reversal)):
            self._finish(receipt)
            return
        receipt.tally.doing = newest[0]
        self._log.save(receipt)
        labels = dict.fromkeys(reversal.args, PRIVATE)  # the owner has asked for exactly this
        call = Call(tool=reversal.tool, args=reversal.args, labels=labels, control=PUBLIC, seen=PUBLIC)
        run, step = REVERSAL + receipt.token, f"{receipt.tally.attempt} {newest[0]}"
        act = Act(run=run, step=step, owner=receipt.owner, request=tr("Undo"), call=call)
        self._deps.send("backchannel", act, receipt.owner)

    def _finish(self, receipt: Receipt) -> None:
        """What surely was not tried, or failed with no effect, gets the button again."""
        tally, again = receipt.tally, self._log.acts(receipt).values()
        tally.left += sum(act.changed for act in again)
        to = Addressed(owner=receipt.owner, topic=tally.topic)
        with speaking(self._deps.languages.of(receipt.owner)):
            self._deps.tell(to, _outcome(tally), tally.label, undo=receipt.token if again else "")
        receipt.state, receipt.tally = "told" if again else "undone", Tally()
        self._log.save(receipt)

    def answers(self, message: Result | Verdict) -> bool:
        """Deals with it, if it is about a reversal."""
        if not message.run.startswith(REVERSAL):
            return False
        receipt = self._log.receipt(message.run.removeprefix(REVERSAL))
        if not receipt or message.step != f"{receipt.tally.attempt} {receipt.tally.doing}":
            return True
        if isinstance(message, Result):
            self._count(receipt, message)
            self._go_on(receipt, before=receipt.tally.doing)
        elif message.outcome not in ("allowed", "held", "approved"):
            receipt.tally.details += message.reasons if message.outcome == "refused" else []
            self._finish(receipt)
        return True

    def _count(self, receipt: Receipt, result: Result) -> None:
        tally = receipt.tally
        tally.details += [*result.notes, *filter(None, [result.error])]
        newest = self._log.newest(receipt, before=tally.doing + 1)
        # It may have found nothing to undo only because a newer reversal has failed.
        may_work_later = result.error or newest != self._log.newest(receipt, before=math.inf)
        if not newest or (may_work_later and not (result.changed or result.outcome_unknown)):
            return
        n, act = newest
        self._log.remove(n)
        tally.restored += result.changed
        if result.outcome_unknown:
            tally.unknown += act.changed - result.changed
        elif result.changed < act.changed:
            tally.left += act.changed - result.changed
            if not (result.notes or result.error):
                tally.details.append(tr("What has been moved or changed since stays as it is."))
        for stamp in filter(None, result.answer.stamps):  # it is as it was, so it has the label that it had
            self._deps.written.stamped(receipt.owner, result.run, result.step, PUBLIC, stamp)
            self._deps.written.taken_back(act.run or receipt.run, act.step)

    def abandon(self) -> None:
        """After a restore: what an Undo still had to do may have been done since the backup."""
        for receipt in self._log.being_undone():
            for n, act in self._log.acts(receipt).items():
                receipt.tally.unknown += act.changed
                self._log.remove(n)
            self._finish(receipt)
