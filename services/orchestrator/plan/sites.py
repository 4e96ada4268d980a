"""The places in a plan's code that act. They depend on the code alone, so the planner knows them all."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ...core import tools
from ...core.tools.registry import TOOLS
from ...kernel.interpreter import check
from ...kernel.interpreter.syntax import COMPREHENSIONS, FUNCTIONS

REPEATING = (ast.For, ast.While, *COMPREHENSIONS, *FUNCTIONS)
MAY_ACT = (
    tools.Follow.id,
    tools.Delegate.id,
    tools.Budget.id,
)  # reads, which lead to acts that no code names


@dataclass
class Site:
    line: int
    tool: str
    repeats: bool = False
    lines: set[int] = field(default_factory=set)  # its own, and that on which its statement begins


def acts(tool: str) -> bool:
    return tool in MAY_ACT or tool not in TOOLS or TOOLS[tool].kind is not tools.Kind.READ


def _calls(node: ast.AST, statement: int, repeats: bool) -> Iterator[tuple[ast.Call, int, bool]]:
    statement = node.lineno if isinstance(node, ast.stmt) else statement
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
        yield node, statement, repeats
    for child in ast.iter_child_nodes(node):
        yield from _calls(child, statement, repeats or isinstance(node, REPEATING))


def sites(code: str, available: Collection[str]) -> list[Site]:
    """In the order of the code. Calls of one tool on one line are one site, which repeats."""
    found: dict[tuple[int, str], Site] = {}
    for call, statement, repeats in _calls(check.parse(code), 0, False):
        if (tool := ast.unparse(call.func)) in available and acts(tool):
            key = call.lineno, tool
            found[key] = Site(*key, repeats or key in found, {call.lineno, statement})
    return sorted(found.values(), key=lambda site: site.line)


def of_call(every: list[Site], tool: str, line: int) -> list[Site]:
    """The sites that a call may have come from. A tool can hand a call on to one with another name."""
    named = [site for site in every if site.tool == tool] or every
    exact = [site for site in named if site.line == line]
    return exact or [site for site in named if line in site.lines] or named
