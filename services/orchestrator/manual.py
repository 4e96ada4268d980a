"""The plan language's manual, with Pratique's tools. The planner and docs/plans.md share it."""

import re
from collections.abc import Callable, Collection, Sequence
from importlib.resources import files

from ..core.tools import Attachment
from ..core.tools.registry import RECORDS, TOOLS
from ..kernel import manual as kernel
from ..kernel.records import records_in_type
from ..kernel.tools import Tool

TOOLS_BEGIN = "```text\n"
NOTATION = "What has no type is mostly a str. For a list of records, one record will do.\n\n"


def _unwrapped(about: re.Match[str]) -> str:
    """But an MCP tool has a line for each argument's schema."""
    return about[0] if ": {" in about[0] else "  " + " ".join(about[0].split())


# Every byte is sent with every request.
SHORTER: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"(?m)^(\S.*)$", lambda line: re.sub(r": str(?=[,)]| =|$)", "", line[0]).replace(" = ", "=")),
    (r"\b(\w+) \| (list\[\1\])", r"\2"),
    (r"(?m)^    .*(\n    .*)*", _unwrapped),
    (r"(?m)^([\w.]+)\((.{100,})\)(.*\n(?:  .*\n)?[\w.]+)\(\2\)", r"\1(\2)\3(as \1)"),
)


def of(offered: Sequence[type[Tool]], variables: str) -> str:
    """`variables` says which there are."""
    given = {Attachment}.union(*(records_in_type(tool.returns) for tool in offered))
    records = [record for record in RECORDS if record in given]
    language, _, tools = kernel.manual(offered, records, variables).partition(TOOLS_BEGIN)
    for pattern, shorter in SHORTER:
        tools = re.sub(pattern, shorter, tools)
    return f"{language}{NOTATION}{TOOLS_BEGIN}{tools}{''.join(record.manual_note for record in records)}"


def manual(tools: Collection[str]) -> str:
    variables = files(__package__).joinpath("variables.md").read_text(encoding="utf-8")
    return of([tool for name, tool in TOOLS.items() if name in tools], variables)
