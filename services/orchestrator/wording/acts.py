"""A run's acts in plain words, for a report."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.labels import listing
from ...core.tools.names import has_a_name as has_a_name
from ...core.tools.names import name as name

if TYPE_CHECKING:
    from ..stores.journal import Summary


def named(acts: Iterable["Summary"]) -> str:
    """Like acts are counted together, and their audiences are named only if each of them has one."""
    groups = defaultdict[str, list["Summary"]](list)
    for act in acts:
        groups[act.tool].append(act)
    names = []
    for tool, like in groups.items():
        to = listing(act.to for act in like) if all(act.to for act in like) else ""
        names.append(name(tool, sum(act.count for act in like), to))
    return "; ".join(names)
