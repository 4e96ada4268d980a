"""What the gate must know about a call's place in its run."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

from pydantic import JsonValue

from ...core.labels import Principals
from ...core.messages import Answer, ByDelegate, Call
from ...core.tools import Confirm, Delegate, Follow, principal
from ...core.tools.registry import TOOLS
from ...kernel.interpreter.machine import Machine

WORD = re.compile(r"""[^\s<>"]+""")
AROUND_A_LINK = "()[].,;:!?'"


def of(m: Machine, call: Call) -> dict[str, Any]:
    """Some fields of its Act. All but `delegate` matter only if an outsider shaped it."""
    tool, delegate = TOOLS[call.tool], {"delegate": _by_delegate(m, call)} if call.followed else {}
    if not tool.destination or call.label().trusted:
        return delegate
    earlier = [other for other, _ in m.history if TOOLS[other.tool].gated()]
    link = str(call.args.get(tool.link, ""))
    fetched = (answer for other, answer in m.history if TOOLS[other.tool].service == "connectors")
    return delegate | {
        "confirmed": bool(earlier) and _confirms(earlier[-1], call),
        "repeated": _repeated(earlier, call),
        "link_from": frozenset().union(*(_authors(answer, link) for answer in fetched if link)),
    }


def _by_delegate(m: Machine, call: Call) -> ByDelegate | None:
    began = next((other for other, _ in reversed(m.history) if other.tool in (Follow.id, Delegate.id)), None)
    if not began or began.tool != Delegate.id:
        return None
    named = (
        Delegate.model_validate(began.args).to if "to" in began.args and began.labels["to"].trusted else []
    )
    link = str(call.args.get(TOOLS[call.tool].link, ""))
    public = (
        answer
        for other, answer in reversed(m.history)
        if (TOOLS[other.tool].link or TOOLS[other.tool].searches)
        if (answer.label | other.label()).readers is None  # a page at a private address is private
    )
    found = bool(link) and any(_has_link(answer, link) for answer in public)
    return ByDelegate(to=frozenset(filter(None, map(principal, named))), found_link=found)


def _has_link(answer: Answer, link: str) -> bool:
    """Of a page, or of hits."""
    ref: Any = answer.value.get("ref", {}) if isinstance(answer.value, dict) else {}
    words = (word for text in _texts(answer.value) if link in text for word in WORD.findall(text))
    return any(link == one["url"] for one in json.loads(ref.get("links", "[]"))) or any(
        link in (word, word.strip(AROUND_A_LINK)) for word in words
    )


def _destination(call: Call) -> list[JsonValue]:
    given = [call.args.get(name) for name in TOOLS[call.tool].destination]
    return [one for value in given if value for one in (value if isinstance(value, list) else [value])]


def _confirms(last: Call, call: Call) -> bool:
    return last.tool == Confirm.id and _destination(call) == [last.args["value"]]


def _repeated(earlier: list[Call], call: Call) -> bool:
    def reached(call: Call) -> Principals:
        audience = TOOLS[call.tool].model_validate(call.args).audience()
        return frozenset(map(str, _destination(call))) if audience is None else audience

    again = reached(call)
    steered = (other for other in earlier if not other.label(*TOOLS[other.tool].destination).trusted)
    return any(again & reached(other) for other in steered if TOOLS[other.tool].destination)


def _texts(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):  # a ref holds what its sender did not write, such as a folder's name
        yield from _texts([inner for key, inner in value.items() if key != "ref"])
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner)


def _authors(answer: Answer, link: str) -> set[str]:
    """Each proven sender of a message that has the whole link in it, so that nothing was added or cut off.

    To be its sole writer is not enough: so is the sender of what a model made of their mail, as in a draft.
    """
    if not answer.items:
        return set()
    spellings = {link, link.removeprefix("https://")}
    return {
        writer
        for item, label in zip(cast(list[Any], answer.value), answer.items, strict=True)
        if (writer := label.sole_writer) and isinstance(item, dict)
        if writer.partition(":")[2].lower() == str(item.get("sender")).lower()
        for text in _texts(item)
        if any(word.strip(AROUND_A_LINK) in spellings for word in WORD.findall(text))
    }
