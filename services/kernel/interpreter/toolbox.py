"""The tools that the interpreter is given."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from ..tools import Tool
from .calls import Convention


@dataclass(frozen=True, eq=False)
class Toolbox:
    """Nothing is copied from it, so a tool that is added later counts like any other."""

    tools: Mapping[str, type[Tool]]
    records: Collection[type]  # what they give, for the names of their fields
    convention: Callable[[type[Tool]], Convention] = Convention
    variable_stores: frozenset[str] = frozenset()  # the stores that later plans read as a variable
    hints: Mapping[str, str] = field(default_factory=dict)  # for a planner that uses such a name
    shadowable: frozenset[str] = frozenset()  # newer than saved plans, which may use their names otherwise
