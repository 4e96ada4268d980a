"""How the interpreter calls any of Pratique's tools."""

import ast
import re
from dataclasses import replace
from typing import Any, ClassVar, cast, get_args

from pydantic import JsonValue

from ...core import tools
from ...core.labels import ANYONE, MAIL_SEARCH, MAILBOX, NAMED, PUBLIC, Label, SourceKind, from_vault, join
from ...core.messages import Answer, Call
from ...core.packing import pack
from ...kernel.interpreter.calls import Convention, received
from ...kernel.interpreter.check import refuse
from ...kernel.interpreter.limits import MAX_CHARS
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.values import Value
from ...kernel.records import fields_of
from ...kernel.tools import Tool
from . import encoding, mails

FROM_NOW = re.compile(r".*now\(\) \+ (\w+\.)?timedelta\((hours|minutes|seconds)=.*")


class Usual(Convention):
    tool: type[tools.Tool]
    special: ClassVar[dict[type[tools.Tool], type["Usual"]]] = {}

    def __init_subclass__(cls, *, of: type[tools.Tool]) -> None:
        cls.special[of] = cls

    @classmethod
    def of(cls, tool: Any) -> "Usual":
        return cls.special.get(tool, Usual)(tool)

    def check(self, call: ast.Call, available: frozenset[str]) -> None:
        if any(given.arg == "at" and FROM_NOW.fullmatch(ast.unparse(given.value)) for given in call.keywords):
            raise refuse(call, "use `in_minutes` for that: the clocks may change meanwhile")

    def argument(self, m: Machine, name: str, value: Value, plain: Any, files: list[str]) -> Any:
        if self.tool.json_arguments:
            return encoding.json_text(m, plain)
        if name == self.tool.rest:
            return pack(encoding.enclosing(plain, files), MAX_CHARS)
        return super().argument(m, name, value, plain, files)

    def call(self, m: Machine, valid: Tool, labels: dict[str, Label], given: dict[str, Value]) -> Call:
        for name in cast(tools.Tool, valid).discloses():
            labels[name] |= m.plain(given[name])[1]
        call = super().call(m, valid, labels, given)
        call.details = {
            name: encoding.details(m, given[name], fields) for name, fields in self.tool.shows.items()
        }
        if self.tool.quotes in given and given[self.tool.quotes].raw is not None:
            mails.add_quotes(m, given[self.tool.quotes], call.args[self.tool.quotes])
        return call

    def answer_label(self, call: Label) -> Label:
        """An address in a named record could be worded so as to hijack a model."""
        hijacked = NAMED in call.writers and self.tool.service == "workers"
        return replace(call, writers=call.writers | {ANYONE}) if hijacked else call

    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        if MAILBOX in answer.label.sources and _outsiders_question(call):
            answer = answer.model_copy(update={"label": answer.label | PUBLIC.kept(MAIL_SEARCH)})
        if not (named := self.tool.named) or not _found_by_name(m, named, call, answer):
            return super().result(m, call, answer, label)
        hits, [kind] = cast(list[JsonValue], answer.value), get_args(self.tool.returns)
        whole = answer.label | join(answer.items or ())
        text = dict.fromkeys(fields_of(kind).keys() - {named.title, *named.fields}, join(answer.items or ()))
        text |= {name: text.get(name, whole) | more for name, more in answer.fields.items()}
        m.seen |= whole
        its = replace(whole, writers=frozenset({NAMED}))
        records = [received(m, Answer(value=hit, label=its, fields=text), kind, label) for hit in hits]
        return m.box(records, its).under(label)


def _outsiders_question(call: Call) -> bool:
    """An outsider shaped a search that goes beyond their own mail. A guard must not tell them its outcome."""
    query, sender = join(call.labels.values()), str(call.args.get("sender")).lower()
    return bool(query.writers - {NAMED}) and SourceKind.MAIL.named(sender) not in query.sources


def _found_by_name(m: Machine, named: tools.Named, call: Call, answer: Answer) -> bool:
    """The one hit has the title that the owner gave, or Pratique made it on their word alone.

    A series is one record. An outsider can add a second, and so cause a card, but not take the owner's away.
    """
    name, hits = str(call.args.get(named.query) or ""), cast(list[dict[str, Any]], answer.value)
    titled = m.requested(name) and {hit[named.title].casefold() for hit in hits} == {name.casefold()}
    wholes = {named.whole(hit) or n for n, hit in enumerate(hits)}
    return (
        call.unguarded().label().trusted
        and any(map(str.isalnum, name))
        and len(wholes) == 1
        and (titled or all(label.trusted for label in answer.items or ()))
        and call.args.get("limit") != 1  # or a second hit would not show
        and bool(answer.items)
        and not (answer.label.trusted or from_vault(answer.label | join(answer.items or ())))
    )
