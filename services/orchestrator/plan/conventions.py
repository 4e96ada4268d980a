"""The tools that the interpreter calls in a way of their own. Several of them give or clear a label."""

import ast
import textwrap
from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

from ...core import tools
from ...core.labels import CONTACTS, PUBLIC, Label, SourceKind, mailbox
from ...core.language import tr
from ...core.messages import Answer, Call
from ...core.packing import unpack
from ...core.tools.registry import RECORDS, SHADOWABLE, TOOLS
from ...kernel.interpreter.calls import adapter, new_call, received
from ...kernel.interpreter.check import refuse
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.program import Vocabulary, prepare
from ...kernel.interpreter.toolbox import Toolbox
from ...kernel.interpreter.values import NONE, PlanError, Record, Value
from ...kernel.tools import Tool
from . import encoding, mails
from .delegate import Delegate as Delegate
from .lists import Pick as Pick
from .lists import Show as Show
from .lists import spelled_out
from .usual import Usual


class Say(Usual, of=tools.Say):
    def argument(self, m: Machine, name: str, value: Value, plain: Any, files: list[str]) -> Any:
        """So a plan can open a picked source without knowing its kind."""
        whole = name == "text" and type(plain) is Record
        return super().argument(m, name, value, spelled_out(plain) if whole else plain, files)


class Extract(Usual, of=tools.Extract):
    def argument(self, m: Machine, name: str, value: Value, plain: Any, files: list[str]) -> Any:
        encoding.enclosing(plain, files)  # the reader may look at pictures
        return super().argument(m, name, value, mails.for_reader(plain), files)


class Compute(Usual, of=tools.Compute):
    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        return m.wrap(unpack(answer.value), label)


class Confirm(Usual, of=tools.Confirm):
    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        """The owner has vouched for it."""
        return Value(call.args["value"], replace(label, writers=frozenset()))


class Follow(Usual, of=tools.Follow):
    def stores(self) -> Collection[str]:
        return {tool.store for tool in TOOLS.values() if tool.store}

    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        if not m.follow:
            return super().result(m, call, answer, label)
        entry, m.pc = m.pc, label
        m.taint_stores(self.stores(), label)
        m.follow(str(answer.value), {name for name, tool in TOOLS.items() if tool.in_follow})
        m.pc = entry
        return NONE


class ContactGet(Usual, of=tools.ContactGet):
    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        """People know their own name and addresses, so none is a secret in a mail to any of those."""
        if not answer.label.trusted:
            return super().result(m, call, answer, label)
        contact = tools.Contact.model_validate(answer.value)
        addresses = sorted(map(str.lower, [contact.email, *contact.other_emails]))
        sources = answer.label.sources - {CONTACTS} | {SourceKind.CONTACT.named(", ".join(addresses))}
        theirs = Label(frozenset(), frozenset(map(mailbox, addresses)), sources)
        known = ("name", "email", "other_emails") if contact.email else ()
        fields = {name: theirs if name in known else answer.label for name, _ in contact if name != "ref"}
        return received(m, Answer(value=answer.value, label=PUBLIC, fields=fields), tools.Contact, label)


class ProfileSet(Usual, of=tools.ProfileSet):
    def permit(self, label: Label) -> None:
        if label.readers is not None or not label.trusted:
            raise PlanError(tr("The profile takes only your own words. Send /new, and tell me again."))


class RoutineCreate(Usual, of=tools.RoutineCreate):
    def check(self, call: ast.Call, available: frozenset[str]) -> None:
        """Only a literal, so that no value can turn into code, and so that a mistake shows now."""
        super().check(call, available)
        [code] = [keyword.value for keyword in call.keywords if keyword.arg == "code"]
        if not (isinstance(code, ast.Constant) and isinstance(code.value, str)):
            hint = "For an address, call contact.get inside the code, and again for may_send_to"
            raise refuse(call, f"write the routine's code in the call, as a plain string literal. {hint}")
        allowed = available & {name for name, tool in TOOLS.items() if tool.in_routine}
        given = frozenset({cast(type[tools.SavedPlan], self.tool).variable} - {""})
        try:
            prepare(textwrap.dedent(code.value), Vocabulary(allowed, given), TOOLBOX)
        except PlanError as error:
            raise PlanError(f"in the routine's code, {error}") from None


class RoutineOnPage(RoutineCreate, of=tools.RoutineOnPage):
    pass


class RoutineOnWebhook(RoutineCreate, of=tools.RoutineOnWebhook):
    pass


class RoutineOnMail(RoutineCreate, of=tools.RoutineOnMail):
    def call(self, m: Machine, valid: Tool, labels: dict[str, Label], given: dict[str, Value]) -> Call:
        """The trial comes first, so that the owner has read it before they get a card."""
        m.host(new_call(m, tools.RoutineTry, valid.given_arguments(), labels))
        return super().call(m, valid, labels, given)


class Budget(Usual, of=tools.Budget):
    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        """Whoever shaped the task or any row that the agent could read has a say in what it proposes."""
        label = answer.label | label
        m.seen |= label  # first, since an error may quote the answer
        text, changes = adapter(tuple[str, dict[str, Any]]).validate_python(answer.value)
        m.taint_stores(self.stores(), label)
        if changes:
            m.host(new_call(m, tools.BudgetChanges, changes, dict.fromkeys(changes, label)))
        return m.wrap(text, label)


class PaymentCode(Usual, of=tools.PaymentCode):
    def call(self, m: Machine, valid: Tool, labels: dict[str, Label], given: dict[str, Value]) -> Call:
        """The owner's approval comes first, if it is needed. Nothing of the check goes into the code."""
        check = m.host(new_call(m, tools.PaymentCheck, valid.given_arguments(), labels))
        if card := adapter(tools.PaymentCheck.returns).validate_python(check.value):
            m.host(new_call(m, tools.PaymentApprove, card, dict.fromkeys(card, check.label)))
        return super().call(m, valid, labels, given)


TOOLBOX = Toolbox(
    TOOLS,
    RECORDS,
    Usual.of,
    variable_stores=frozenset({"said"}),
    hints={"print": "did you mean `say`?"},
    shadowable=SHADOWABLE,
)
