"""What an owner keeps: todos, memory, contacts, a profile, reminders, expenses and the invoices seen."""

from dataclasses import replace

from ...core import tools
from ...core.labels import OUTSIDE, Principals
from ...core.messages import Answer, Call
from ...core.tools.registry import TOOLS
from ...moved import keep_old_names
from ..books import accounts
from ..recall import archive
from ..stores.undoable import Undoable, UndoLog
from . import contacts, expenses, memory, recall, reminders, rules, todos
from .collection import CHANGES, Change, RecordContext

HANDLERS = {
    "todo": todos.carry_out,
    "memory": memory.carry_out,
    "recall": recall.carry_out,
    "profile": memory.carry_out,
    "contact": contacts.carry_out,
    "reminder": reminders.carry_out,
    "routine": reminders.carry_out,
    "expense": expenses.carry_out,
    "budget": expenses.carry_out,
}


def carry_out(context: RecordContext, call: Call) -> Answer:
    tool = TOOLS[call.tool].model_validate(call.args)
    with context.store.transaction():
        if tool.kind is not tools.Kind.COMMIT:
            return _handle(context, call, tool)
        collection, changes = context.collection(tool.store), list[Change]()
        if not tool.undoable():
            collection.label_spared(context.label)
        answer = _handle(replace(context, changes=changes), call, tool)
        if changes and tool.undoable():
            _note_undoable(context, call, tool, changes)
        elif not context.label.trusted and any(change.leaves_a_list for change in changes):
            collection.mark_for_good()
        return answer


def _handle(context: RecordContext, call: Call, tool: tools.Tool) -> Answer:
    if isinstance(tool, tools.TodoUndo):  # a card from an earlier release has no details
        return todos.undo(context, call.details or todos.to_undo(context))
    if isinstance(tool, tools.PaymentCheck):
        return accounts.check(context, call)
    if isinstance(tool, tools.PaymentApprove):
        return accounts.approved(context, tool)
    if isinstance(tool, tools.RoutineCreate):
        return reminders.add_routine(context, call, tool)
    if isinstance(tool, tools.SavedPlan):
        return rules.add(context, call, tool)
    return HANDLERS[call.tool.partition(".")[0]](context, tool)


def _note_undoable(context: RecordContext, call: Call, tool: tools.Tool, changes: list[Change]) -> None:
    """Keeps what Undo needs, and labels what the changed records' own labels do not show."""
    collection = context.collection(tool.store)
    act = Undoable(tool=call.tool, label=context.label, changes=CHANGES.dump_python(changes, mode="json"))
    receipt = UndoLog(context.store).add(context.run, act)
    if not context.label.trusted and any(change.leaves_a_list for change in changes):
        collection.mark(receipt, "lists", OUTSIDE)
    # With no card, an outsider may have chosen which records change. The others then tell of that choice.
    choice = call.label(*(name for name in call.args if name in ("todo", "entry")))
    touched = [change.before for change in changes if change.before and change.collection == tool.store]
    asked = call.followed or context.settings.policy.mode != "flow"
    if asked or choice.trusted or not touched:
        return
    if any(entry.label.trusted for entry in touched):
        collection.mark(receipt, "records", choice)
    elif not choice.readable_by(choice.writers):
        collection.mark(receipt, "shaped records", choice)


def writers(context: RecordContext, tool: tools.Tool) -> Principals:
    """Of the records that a call changes, if they all have the same."""
    refs = getattr(tool, "todo", None) or getattr(tool, "entry", None)
    if not refs or tool.service == "connectors":
        return tool.changed()
    if any(ref.id.startswith(archive.ID_PREFIX) for ref in refs):  # a message is no outsider's to delete
        return frozenset()
    entries = context.collection(tool.store).find(refs)
    found = {entry.label.writers for entry in entries}
    # An expense that the owner dictated stays theirs too, whoever has shaped a change to it since.
    dictated = any(entry.data.get("origin") == "" for entry in entries)
    return found.pop() if len(found) == 1 and not dictated else frozenset()


keep_old_names(__name__)
