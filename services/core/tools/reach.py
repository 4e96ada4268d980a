"""What a saved plan could do at worst. It follows from the code, since no value can stand for a tool."""

import ast
from collections.abc import Iterator

from ...kernel.interpreter import check
from ..labels import Principals
from .base import Tool, principal
from .basics import Delegate
from .registry import TOOLS


def _calls(code: str) -> Iterator[tuple[type[Tool], ast.Call]]:
    for node in ast.walk(check.parse(code)):
        if isinstance(node, ast.Call) and (tool := TOOLS.get(ast.unparse(node.func))):
            yield tool, node


def _arguments(tool: type[Tool], call: ast.Call) -> dict[str, ast.expr]:
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(tool.declared_arguments(), call.args, strict=False)) | named


def tools_in(code: str) -> list[str]:
    """In the order of the code, and then those that it gives a delegate."""
    calls = sorted(_calls(code), key=lambda call: (call[1].lineno, call[1].col_offset))
    given = (_arguments(tool, call).get("tools") for tool, call in calls if tool is Delegate)
    delegated = [name for names in given if names for name in ast.literal_eval(names)]
    return list(dict.fromkeys([*(tool.id for tool, _ in calls), *delegated]))


def writes_to_people(tool: type[Tool]) -> bool:
    """A tool that cannot name its audience, such as a web search, writes to everyone."""
    return bool(tool.destination) and tool.audience is not Tool.audience


def _destinations(code: str) -> Iterator[ast.expr]:
    for tool, call in _calls(code):
        given = _arguments(tool, call)
        for value in (given[name] for name in tool.destination if name in given and writes_to_people(tool)):
            yield from value.elts if isinstance(value, ast.List | ast.Tuple) else [value]


def spelled_out(code: str) -> Principals:
    """The recipients that stand in its calls."""
    texts = (node.value for node in _destinations(code) if isinstance(node, ast.Constant))
    return frozenset(filter(None, (principal(text) for text in texts if isinstance(text, str))))


def may_answer(code: str) -> bool:
    """Whether it writes to a record, such as a mail, or to a record's sender."""
    to_a_record = any(writes_to_people(tool) and "to" not in tool.destination for tool, _ in _calls(code))
    return to_a_record or any(getattr(node, "attr", "") == "sender" for node in _destinations(code))
