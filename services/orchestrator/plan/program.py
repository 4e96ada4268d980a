"""Checks a plan against Pratique's tools."""

from dataclasses import dataclass

from ...core.tools.registry import TOOLS
from ...kernel.interpreter import program
from ...kernel.interpreter.program import Execution, Plan
from .conventions import TOOLBOX

__all__ = ["Execution", "Plan", "Vocabulary", "prepare"]


@dataclass(frozen=True)
class Vocabulary(program.Vocabulary):
    def for_follow(self) -> "Vocabulary":
        return Vocabulary(self.tools & {name for name, tool in TOOLS.items() if tool.in_follow})

    def for_routine(self, *variables: str) -> "Vocabulary":
        allowed = {name for name, tool in TOOLS.items() if tool.in_routine}
        return Vocabulary(self.tools & allowed, frozenset(variables))


def prepare(code: str, vocabulary: program.Vocabulary) -> Plan:
    """Raises PlanError, with a message that quotes nothing but the code."""
    return program.prepare(code, vocabulary, TOOLBOX)
