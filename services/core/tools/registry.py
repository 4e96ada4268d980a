"""The tools and records that this process knows. Declaring one puts it here."""

import keyword
import re
from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .base import Record, Tool

# The section of each built-in connector whose tools are fixed, by the name that plans call it.
BUILT_IN = {name: name for name in ("mail", "calendar", "github", "web", "drive", "sms")} | {
    "speak": "speech"
}
# The order of the planner's manual. Whatever is declared elsewhere comes after these.
MODULE_ORDER = [
    "pratique.core.tools.base",
    "pratique.core.tools.basics",
    "pratique.connectors.mail.declaration",
    "pratique.connectors.calendar.declaration",
    "pratique.core.tools.events",
    "pratique.core.tools.personal",
    "pratique.core.tools.rules",
    "pratique.core.tools.money",
    "pratique.core.tools.documents",
    "pratique.connectors.github.declaration",
    "pratique.connectors.web.declaration",
    "pratique.connectors.drive.declaration",
    "pratique.connectors.sms.declaration",
    "pratique.connectors.speech.declaration",
    "pratique.connectors.mcp.declaration",
]
# The plan language's own lower-case names. A test compares them with the interpreter's.
PLAN_WORDS = re.compile(
    "abs|all|any|attachments|bool|chr|date|datetime|decimal|dict|divmod|enumerate|filter|float|format|int"
    "|isinstance|iter|len|list|map|max|min|next|ord|pow|range|repr|reversed|round|said|set|sorted|str|sum"
    "|time|timedelta|tuple|zip"
)
# Newer than some plans and configs, which may use these names for a variable, a server or a plug-in.
SHADOWABLE = frozenset({"delegate", "recall", "document", "payment_code"})


def group_of(tool: str) -> str:
    """`mail` for `mail.send`, and `say` for `say`."""
    return tool.partition(".")[0]


class Tools(dict[str, type["Tool"]]):
    """Asking for a built-in connector's tool by name declares it, even if the config lacks its section.

    A plan, a journal or a held card may name such a tool, and the answer must be that it is not set up.
    To be declared is not to be allowed: `Settings.tools` says which tools a plan may call.
    """

    def __contains__(self, name: object) -> bool:
        if not super().__contains__(name) and (section := BUILT_IN.get(group_of(str(name)))):
            import_module(f"pratique.connectors.{section}.declaration")
        return super().__contains__(name)

    def __missing__(self, name: str) -> type["Tool"]:
        if name not in self:
            raise KeyError(name)
        return self[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is `get`)


TOOLS: dict[str, type["Tool"]] = Tools()
RECORDS: list[type["Record"]] = []


def is_taken(word: str, *, besides: str) -> bool:
    """Whether plans use a name for anything but the tools of the section `besides`."""
    if word in BUILT_IN or keyword.iskeyword(word) or PLAN_WORDS.fullmatch(word):
        return True
    others = (name for name, tool in TOOLS.items() if tool.needs != besides and name not in SHADOWABLE)
    return word in map(group_of, others)


def put_in_order(packages: Collection[str]) -> None:
    """The same config must give the same manual, whatever was imported first, or no prompt is cached.

    `packages` are those of the plug-ins. The classes of one module keep the order that they have there.
    """

    def place(declared: type) -> tuple[int, str]:
        module = declared.__module__
        if module in MODULE_ORDER:
            return MODULE_ORDER.index(module), ""
        return len(MODULE_ORDER), module if module.partition(".")[0] in packages else ""

    RECORDS.sort(key=place)
    for name, tool in sorted(TOOLS.items(), key=lambda item: (item[1].needs == "mcp", place(item[1]))):
        del TOOLS[name]
        TOOLS[name] = tool
