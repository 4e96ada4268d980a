"""The numbers of clauses and headings. A file stores only the rules, and its text refers to the numbers."""

import re
from typing import NamedTuple

MAX_LEVELS = 10
MAX_TEMPLATE_CHARS = 60
ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


class Level(NamedTuple):
    template: str = "-"  # %1 stands for the number of the first level
    digits: str = "1"  # or 01, a, A, i, I or none
    start: int = 1
    restarts: bool = True  # after an item of a higher level
    arabic: bool = False  # it shows every level's number in digits


def _written(count: int, digits: str) -> str:
    if digits == "none":
        return ""
    if digits.lower() not in ("a", "i") or not 0 < count < 4000:
        return str(count).zfill(2 if digits == "01" else 1)
    text = ""
    if digits.lower() == "a":
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    else:
        for worth, letters in ROMAN:
            times, count = divmod(count, worth)
            text += letters * times
    return text.upper() if digits.isupper() else text


def next_label(counts: dict[int, int], levels: dict[int, Level], depth: int) -> str:
    """Counts an item at `depth`, which starts at 0. The label ends in a space."""
    level = levels.get(depth, Level())
    counts[depth] = counts.get(depth, level.start - 1) + 1
    for other in range(MAX_LEVELS):
        rule = levels.get(other, Level())
        if other < depth:
            counts.setdefault(other, rule.start)
        elif other > depth and rule.restarts:
            counts.pop(other, None)

    def number(found: re.Match[str]) -> str:
        rule = levels.get(other := int(found[1]) - 1, Level())
        return _written(counts.get(other, rule.start), "1" if level.arabic else rule.digits)

    label = re.sub("%([1-9])", number, level.template[:MAX_TEMPLATE_CHARS]).strip()
    return label and f"{label} "
