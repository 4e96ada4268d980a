"""Words a change in a page. A stranger chooses both texts, so it takes linear time, unlike difflib."""

import re
from collections import Counter
from collections.abc import Iterator

from ...core.language import tr

MAX_CHANGES_CHARS = 5000
MAX_SHOWN_CHARS = 30_000
LONG_LINE_CHARS = 300
PARTS = re.compile(r'(?<=[.!?])\s|(?<=。)|(?<=,)(?=["{])|(?<=>)(?=<)')  # of prose, JSON and XML


def bare(text: str) -> str:
    return "".join(text.split())


def _lines(text: str) -> list[str]:
    lines = (" ".join(line.split()) for line in text.splitlines())
    parts = (PARTS.split(line) if len(line) > LONG_LINE_CHARS else [line] for line in lines)
    return [part for several in parts for part in several if part]


def _sections(lines: list[str], anchors: set[str]) -> dict[str, list[str]]:
    """The lines that follow each anchor."""
    sections = {"": (section := list[str]())}
    for line in lines:
        if line in anchors:
            sections[line] = section = []
        else:
            section.append(line)
    return sections


def _only_in(lines: list[str], others: list[str]) -> Iterator[str]:
    left = Counter(map(bare, others))
    for line in lines:
        left[bare(line)] -= 1
        if left[bare(line)] < 0:
            yield line


def _changes(old: list[str], new: list[str]) -> Iterator[str]:
    """Each under its anchor: the nearest line above it that both texts have just once."""
    before, now = Counter(old), Counter(new)
    anchors = {line for line in now if before[line] == now[line] == 1}
    sections = _sections(old, anchors)
    for anchor, lines in _sections(new, anchors).items():
        changed = [f"− {line}" for line in _only_in(sections[anchor], lines)]
        changed += [f"+ {line}" for line in _only_in(lines, sections[anchor])]
        if changed and anchor:
            yield f"  {anchor}"
        yield from changed


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n{tr('[cut after {most} characters]', most=most)}"


def worded(old: str, new: str) -> str:
    changes = "\n".join(_changes(_lines(old), _lines(new))) or tr("Only the order of its lines.")
    return tr(
        "What changed (− gone, + new):\n{changes}\n\nThe page now:\n{page}",
        changes=_cut(changes, MAX_CHANGES_CHARS),
        page=_cut(new, MAX_SHOWN_CHARS),
    )
