"""A vCard file as lines that a person can read. Runs only in the confined child."""

import re
from typing import Any

from ...core.errors import Refusal
from ...core.language import tr
from . import archives

MEDIA = ("PHOTO", "LOGO", "SOUND", "KEY")
IN_PARTS = ("N", "ADR", "ORG")
UNSAID = ("VERSION", "PRODID")


def _line(line: Any) -> str:
    kinds = [kind.lower() for kind in line.params.get("TYPE", []) + line.singletonparams]
    name = ".".join(filter(None, [line.group, line.name])) + (f" ({', '.join(kinds)})" if kinds else "")
    if line.name in MEDIA or not isinstance(line.value, str | list):
        return f"{name}: {tr('[not read]')}"
    text = line.value if isinstance(line.value, str) else ", ".join(line.value)
    if line.name in IN_PARTS:
        text = ", ".join(filter(None, re.split(r"(?<!\\);|\\[nN]|\r?\n", text)))
        text = re.sub(r"\\(.)", r"\1", text)
    return f"{name}: {text}"


def text(source: str) -> str:
    import vobject

    source = "\n".join(line if line.strip() else "" for line in re.split(r"\r\r?\n|[\r\n]", source))
    try:
        cards = list(vobject.readComponents(source, allowQP=True, transform=False))
        return "\n\n".join(
            "\n".join(_line(line) for line in card.lines() if line.name not in UNSAID) for card in cards
        )
    except Exception:  # a damaged file can make vobject raise anything
        raise Refusal(tr(archives.DAMAGED)) from None
