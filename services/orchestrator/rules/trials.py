"""A new mail rule is tried on the last mails that fit. Its runs read as usual, and do and say nothing."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core import tools
from ...core.errors import Refusal
from ...core.labels import LABEL, PUBLIC, Label, join
from ...core.language import tr, tr_later, tr_n
from ...core.messages import NOTHING, Answer, Call, Read, Result
from ...core.tools import names
from ...core.tools.registry import TOOLS
from .. import records
from ..records import rules
from ..records.changes import short
from ..records.collection import RecordContext, StoredRecord
from ..stores.firings import Firing
from ..stores.journal import Run, Step

if TYPE_CHECKING:
    from ..dependencies import Dependencies

MAILS = 20
ON_TRIAL, NOTES = "rule on trial", "trial note"  # collections
TRIAL = "its trial"  # what the step that began one expects
TELLING = ("folder", "text", "title", "amount", "payee", "body", "subject", "url", "query")  # arguments
MARKS = {
    ("read", True): tr_later("as read"),
    ("read", False): tr_later("as unread"),
    ("flagged", True): tr_later("with a flag"),
    ("flagged", False): tr_later("with no flag"),
}
CANNOT_GO_ON = tr_later("The rest needs the real act, so I could not try it.")


class _TakeBack(Exception):
    pass


def does_something(tool: type[tools.Tool]) -> bool:
    return tool.gated() or tool.kind is not tools.Kind.READ or tool in (tools.Follow, tools.Delegate)


class Trials:
    def __init__(self, deps: "Dependencies") -> None:
        self._deps = deps

    def entry(self, owner: int, id: str) -> StoredRecord | None:
        return self._deps.collection(owner, ON_TRIAL).get(id)

    def begin(self, run: Run, step: Step, call: Call) -> None:
        tool = tools.RoutineTry.model_validate(call.args)
        data = rules.plan_of(self._deps.record_context(run), call, tool)
        data |= {"trial_for": run.id, "step": step.key, "terms": False, "listed": False}
        entry = StoredRecord(f"{run.id} {step.key}", "", data, call.label())
        self._deps.collection(run.owner, ON_TRIAL).save(entry)
        args = tool.trigger().model_dump(exclude={"kind"}) | {"limit": MAILS}
        step.expects = "connectors"
        read = Read(run=run.id, step=step.key, tool="mail.recent", args=args, owner=run.owner)
        self._deps.send("connectors", read, None)

    def on_result(self, run: Run, step: Step, result: Result) -> None:
        deps = self._deps
        if not (entry := self.entry(run.owner, f"{run.id} {step.key}")):
            return
        found: Any = result.answer.value or []
        for mail in found:
            deps.firings.add(run.owner, entry.id, Firing(mail=mail))
        entry.data |= {"listed": True, "error": result.error, "gaps": result.notes}
        deps.collection(run.owner, ON_TRIAL).save(replace(entry, label=entry.label | result.answer.label))
        step.expects = TRIAL
        deps.journal.record(run, step)
        deps.rescheduled.set()

    def note(self, run: Run, text: str, label: Label = PUBLIC) -> None:
        """The run ends. The text says why, if that is before its code does."""
        self._line(run, text and tr("it stops: {why}", why=text), label)

    def _line(self, run: Run, text: str, label: Label) -> None:
        """Of the report. With no text, it only names the mail."""
        data = {"run": run.n, "about": run.about, "text": text}
        self._deps.collection(run.owner, NOTES).add(run.routine, data, label | run.about_label)

    def would_say(self, run: Run, text: str, label: Label) -> None:
        self._line(run, tr("to you: “{text}”", text=short(text)), label)

    def pretend(self, run: Run, step: Step, call: Call) -> None:
        """Notes the call in place of carrying it out."""
        tool, summary = TOOLS[call.tool], step.summary()
        given = [short(str(call.args[name])) for name in TELLING if call.args.get(name)]
        given += [tr(words) for (name, on), words in MARKS.items() if call.args.get(name) is on]
        name = names.name(call.tool, summary.count, summary.to)
        self._line(run, f"{name}: {', '.join(given[:2])}" if given else name, call.label())
        step.act = None
        if tool.returns and tool.service == "orchestrator" and not tool.always_ask:
            step.answer = self._answer_alone(run, call)
        elif tool.returns or tool is tools.Follow:
            raise Refusal(tr(CANNOT_GO_ON))
        else:
            step.answer = NOTHING

    def _answer_alone(self, run: Run, call: Call) -> Answer:
        """Of a call on the owner's records, which are left as they were."""
        deps = self._deps
        context = RecordContext(deps.store, deps.settings, run, call.label(), lambda *_: None)
        try:
            with deps.store.transaction():
                answer = records.carry_out(context, call)
                raise _TakeBack
        except _TakeBack:
            return answer

    def _remove(self, owner: int, entry: StoredRecord) -> list[StoredRecord]:
        """Gives its notes."""
        collection = self._deps.collection(owner, NOTES)
        collection.remove(notes := collection.under(entry.id))
        self._deps.collection(owner, ON_TRIAL).remove([entry])
        self._deps.firings.drop(entry.id)
        return notes

    def drop_abandoned(self, owner: int) -> None:
        deps = self._deps
        for entry in deps.collection(owner, ON_TRIAL).between():
            if not deps.journal.is_active(entry.data["trial_for"]):
                with deps.store.transaction():
                    for run in deps.journal.active(owner):
                        if run.routine == entry.id:
                            deps.end(run, "declined")
                    self._remove(owner, entry)

    def finished(self, owner: int) -> list[StoredRecord]:
        listed = [entry for entry in self._deps.collection(owner, ON_TRIAL).between() if entry.data["listed"]]
        return [entry for entry in listed if entry.id not in self._deps.firings.rules(owner)]

    def report(self, owner: int, entry: StoredRecord) -> tuple[Run, Step]:
        """Tells the owner, and gives the step that has waited for that."""
        deps, notes = self._deps, self._remove(owner, entry)
        run = deps.journal.run(entry.data["trial_for"])
        step = run and deps.journal.step(run, entry.data["step"])
        assert run and step
        label = LABEL.validate_python(entry.data["filter"]) | entry.label | join(note.label for note in notes)
        text = _worded(entry.data["text"], entry.data["error"], notes)
        deps.tell(run, "\n\n".join([text, *entry.data["gaps"]]), label)
        return run, step


def _worded(name: str, error: str | None, notes: list[StoredRecord]) -> str:
    if error:
        return tr("I could not try “{name}” on past mail. {error}", name=name, error=error)
    by_run = defaultdict[tuple[int, str], list[str]](list)
    for note in sorted(notes, key=lambda note: note.data["run"]):
        by_run[note.data["run"], note.data["about"]] += filter(None, [note.data["text"]])
    if not by_run:
        return tr("No past mail fits “{name}”, so I had nothing to try it on.", name=name)
    heading = tr_n(
        "I tried “{name}” on the last mail that fits. This is what it would have done:",
        "I tried “{name}” on the last {n} mails that fit. This is what it would have done:",
        len(by_run),
        name=name,
    )
    alike = defaultdict[tuple[str, ...], list[str]](list)
    for (_, about), lines in by_run.items():
        alike[tuple(lines or [tr("nothing")])].append(f"• {about or '?'}")
    groups = ("\n".join([*mails, *(f"    ↳ {line}" for line in lines)]) for lines, mails in alike.items())
    return "\n\n".join([heading, *groups])
