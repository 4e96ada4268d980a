"""The plan language's manual, from the declarations. The planner and docs/plans.md share it."""

import inspect
import re
import textwrap
from collections.abc import Collection
from importlib.resources import files
from typing import Any

from ..core.tools import RECORDS, TOOLS, Tool, ref_type
from .plan.functions import BUILTINS


def _type(kind: Any) -> str:
    if ref := ref_type(kind):
        return ref.record if kind is ref else f"{ref.record} | list[{ref.record}]"
    text = kind.__name__ if isinstance(kind, type) else str(kind)
    text = re.sub(r"typing\.Annotated\[([\w.]+), .*\)\]", r"\1", text)
    return re.sub(r"\w+\.", "", re.sub(r"typing\.Optional\[(.*)\]", r"\1 | None", text))


def _signature(tool: type[Tool]) -> str:
    def parameter(name: str, field: Any) -> str:
        if field.annotation is Any:
            return name if field.is_required() else f"{name}={field.default}"
        return f"{name}: {_type(field.annotation)}" + ("" if field.is_required() else f" = {field.default!r}")

    parameters = ", ".join(parameter(name, field) for name, field in tool.model_fields.items())
    result = f" -> {_type(tool.returns)}" if tool.returns else ""
    return f"{tool.id}({parameters}){result}\n{textwrap.indent(inspect.getdoc(tool) or '', '    ')}"


def manual(tools: Collection[str]) -> str:
    records = [
        f"{record.__name__}: "
        + ", ".join(
            f"{name}: {_type(f.annotation)}" for name, f in record.model_fields.items() if name != "ref"
        )
        for record in RECORDS
    ]
    builtins = textwrap.fill(f"These need no import: {', '.join(sorted(BUILTINS, key=str.lower))}.", 108)
    signatures = "\n".join(_signature(tool) for name, tool in TOOLS.items() if name in tools)
    language = files(__package__).joinpath("language.md").read_text(encoding="utf-8")
    return f"{language}\n{builtins}\n\n## Tools\n\n```text\n{signatures}\n\n" + "\n".join(records) + "\n```\n"
