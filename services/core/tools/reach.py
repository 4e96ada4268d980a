"""What a saved plan could do at worst. It follows from the code, since no value can stand for a tool."""

import ast
from collections.abc import Iterator

from ...kernel.interpreter import check
from ..labels import Principals
from .base import Tool
from .registry import TOOLS
from .rules import principal


def _calls(code: str) -> Iterator[tuple[type[Tool], ast.Call]]:
    for node in ast.walk(check.parse(code)):
        if isinstance(node, ast.Call) and (tool := TOOLS.get(ast.unparse(node.func))):
            yield tool, node


def tools_in(code: str) -> list[str]:
    """In the order of the code."""
    calls = sorted(_calls(code), key=lambda call: (call[1].lineno, call[1].col_offset))
    return list(dict.fromkeys(tool.id for tool, _ in calls))


def writes_to_people(tool: type[Tool]) -> bool:
    """A tool that cannot name its audience, such as a web search, writes to everyone."""
    return bool(tool.destination) and tool.audience is not Tool.audience


def _destinations(code: str) -> Iterator[ast.expr]:
    for tool, call in _calls(code):
        given = dict(zip(tool.declared_arguments(), call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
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
