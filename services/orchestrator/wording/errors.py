"""Why a plan stopped, for its owner. The interpreter's texts are for programmers, and always English."""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...core import tools
from ...core.language import tr, tr_later
from ...kernel.interpreter import check
from ...kernel.interpreter.limits import LimitError
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.values import PlanError
from . import acts, missing

MISTAKE = tr_later("I made a mistake in working this out. Ask again, perhaps in other words.")
TOO_MUCH = tr_later("That is too much for one request. Ask for less at once.")
UNUSABLE = tr_later("A detail that I need is missing, or is not of the right kind.")
# By how the interpreter's text begins. A number in it is passed on as `n`.
WORDINGS = {
    r"The plan needs more than (\d+) tool calls": tr_later(
        "That takes more than {n} steps. Ask for less at once."
    ),
    r"The plan needs more than (\d+) model calls": tr_later(
        "I can read at most {n} items for one request. Ask for less at once."
    ),
    r"The plan needs more than (\d+) calls of `follow`": tr_later(
        "I can follow at most {n} texts for one request. Ask for less at once."
    ),
    r"The plan needs more than (\d+) calls of `delegate`": tr_later(
        "I can work on at most {n} tasks of several steps for one request. Ask for less at once."
    ),
    r"The plan needs more than (\d+) new reminders": tr_later(
        "I can set at most {n} reminders for one request. Ask for less at once."
    ),
    r"The plan needs more than (\d+) messages": tr_later(
        "I can send you at most {n} messages for one request. Ask for less at once."
    ),
    r"The plan (?:passed on a|made) text of more than ([\d,]+)": tr_later(
        "A text is longer than the {n} characters that I can handle. Ask for less at once."
    ),
    r"`\w+` was refused: an outsider": tr_later(
        "I may not plan with what someone else wrote. Ask me to show it to you, then tell me what to do."
    ),
    r"The reader's answer": tr_later("I could not make out what I needed from that. Ask again."),
    r"`\w+` has no value": tr_later("Something that I need is not at hand. Tell me again what it is about."),
    r"A NoneType ": tr_later("A detail that I need is missing."),
    r"A \w+ (?:cannot|has no) |A field cannot|A dict has|Plans have no|These values have no": MISTAKE,
    r"`|[\w.]+ needs a record|\w+ has missing or unknown|line \d+:|the plan |in the routine's code": MISTAKE,
}
INTERPRETER_LIMIT = re.compile(
    r"The plan (needs|took|made|nested|passed)|The plan's calls|The value is nested|A range|A format"
)
# As the plan runs, or before: a routine's code is checked again at each of its turns.
WRONG_ARGUMENT = re.compile(
    r"(?:[\w.]+ got a wrong argument: (?:[\w.\[\]-]+: )?|line \d+: [\w.]+: `\w+`: )(.*?)(?:; [\w.]+: .*|\.)?",
    re.DOTALL,
)
# By how pydantic's text begins, or that of a tool's own check.
PROBLEMS = {
    r"must be a bare mail address": tr_later("A mail address is missing or not valid."),
    r"must be a phone number": tr_later("A phone number is not valid. Give it with its country code."),
    r"must be five cron fields": tr_later("That is no schedule that I can keep. Say when it should happen."),
    r"must be daily, weekly": tr_later("I cannot make an event repeat in that way."),
    r"must look like owner/name": tr_later("Name the repository as owner/name."),
    r"may have at most 400 characters": tr_later("That is too long for a web search."),
    r"String should have at most (\d+)": tr_later("A text is longer than the {n} characters that fit there."),
    r"(?:List|Value|Dictionary) should have at most (\d+)": tr_later(
        "A list is longer than the {n} items that fit there."
    ),
    r"Input should be (?:less|greater)|Decimal input": tr_later("A number is too large or too small."),
    r"(?:Input|String|List|Value|Dictionary) should|Field required|Extra inputs": UNUSABLE,
}
UNPACKED = re.compile(r"(\d+) values cannot be unpacked into (\d+)")


class Told(PlanError):
    """Its text is in the owner's terms already."""


class Unanswered(Told):
    """A read or a fetch has failed, and has changed nothing. A delegate may try another."""


class Explanation(NamedTuple):
    text: str
    technical: str = ""  # for `/why`, where `text` says it another way
    is_an_answer: bool = False  # such as "I found no such mail": nothing went wrong


def _reworded(text: str, wordings: dict[str, str]) -> str | None:
    for pattern, wording in wordings.items():
        if found := re.match(pattern, text):
            return tr(wording, n=found[1]) if found.groups() else tr(wording)
    return None


def _lacks_an_item(error: PlanError, fault: Exception | None) -> bool:
    if fault:
        empty = isinstance(fault, ValueError) and re.match(r"m(in|ax)\(\) .* empty", str(fault))
        return isinstance(fault, IndexError) or bool(empty)
    unpacked = UNPACKED.match(str(error))
    return str(error).startswith("`next` found nothing") or bool(
        unpacked and int(unpacked[1]) < int(unpacked[2])
    )


def _of_fault(fault: Exception) -> str:
    if isinstance(fault, ZeroDivisionError):
        return tr("I would have had to divide by zero.")
    if isinstance(fault, KeyError):
        return tr(missing.NOTHING_FITS)
    if isinstance(fault, TypeError) and "NoneType" in str(fault):
        return tr("A detail that I need is missing.")
    if isinstance(fault, ValueError | ArithmeticError):
        return tr("I could not work with one of the values, such as a number or a date.")
    return tr(MISTAKE)


def _failing_code(code: str, m: Machine) -> ast.Module:
    """The plan that `m.line` counts in."""
    followed = [str(answer.value) for call, answer in m.history if call.tool == tools.Follow.id]
    try:
        return check.parse(followed[-1] if followed and not m.follow else code)
    except PlanError:
        return ast.Module([], [])


def explain(error: PlanError, code: str, m: Machine) -> Explanation:
    """The explanation has the label of the error's own text."""
    text = str(error)
    if isinstance(error, Told):
        return Explanation(text)
    tree, inner = _failing_code(code, m), error.__context__  # a followed plan's error is raised anew
    fault = error.fault or (inner.fault if isinstance(inner, PlanError) else None)
    # Python's own text may quote what the run has read, of which an ended run keeps nothing.
    technical = f"{m.line}: {type(fault).__name__ if fault else text}"
    if _lacks_an_item(error, fault):
        return Explanation(missing.not_found(tree, m.line, m.history), technical, is_an_answer=True)
    if fault:
        return Explanation(_of_fault(fault), technical)
    if isinstance(error, LimitError) and INTERPRETER_LIMIT.match(text):
        return Explanation(_reworded(text, WORDINGS) or tr(TOO_MUCH), technical)
    if any(isinstance(node, ast.Raise | ast.Assert) for node in missing.statement_at(tree, m.line)):
        no_reason = re.fullmatch(r"\w*(Error|Exception|Exit)", text)
        return (
            Explanation(tr("Something was not as I expected."), technical) if no_reason else Explanation(text)
        )
    if wrong := WRONG_ARGUMENT.fullmatch(text):
        problem = wrong[1].rstrip(".")
        return Explanation(
            _reworded(problem, PROBLEMS) or tr("A detail does not fit: {problem}.", problem=problem),
            technical,
        )
    if UNPACKED.match(text):
        return Explanation(tr("I found more than I expected. Say which one you mean."), technical)
    reworded = _reworded(text, WORDINGS)
    return Explanation(reworded, technical) if reworded else Explanation(text)


def not_set_up(gone: Iterable[str]) -> str:
    return tr("This is no longer set up: {tools}.", tools="; ".join(sorted(set(map(acts.name, gone)))))


def of_step(tool: str, error: str) -> str:
    """A connector's or a worker's error. A plug-in's tool keeps its id, which its author will search for."""
    if "." not in tool or not acts.has_a_name(tool):
        return error
    return re.sub(rf"(?<![\w./@]){re.escape(tool)}(?![\w@]|\.\w)", lambda _: f"“{acts.name(tool)}”", error)
