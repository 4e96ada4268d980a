"""What a PDF and a Word file have in common: the page, the direction of text, and a table's columns."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from .markdown import Block, Run, plain

MARGIN, INDENT, PADDING, SIZE = 68, 20, 5, 10.5  # points, like all lengths here
HEADING_SIZES = (20, 15, 12.5, 11, 10.5, 10.5)
TABLE_SIZES = (10, 9, 8, 7)
TALL_LINES = 12
LONGEST_WORD = 14  # in ems. A column makes no room for more, such as a long link
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao, Burmese and Khmer


class Page(NamedTuple):
    width: float
    height: float

    def room(self, block: Block) -> float:
        return self.width - 2 * MARGIN - block.depth * INDENT


A4, LETTER = Page(595.3, 841.9), Page(612, 792)


def page_for(currency: str) -> Page:
    return LETTER if currency in ("USD", "CAD", "MXN") else A4


def direction(char: str) -> str:
    """R, L, or nothing for a digit or a sign."""
    return {"R": "R", "AL": "R", "L": "L"}.get(unicodedata.bidirectional(char), "")


def right_to_left(text: str, otherwise: bool = False) -> bool:
    """By its first letter, as Unicode has it."""
    first = next(filter(None, map(direction, text)), "")
    return first == "R" if first else otherwise


def text_in(block: Block) -> str:
    return plain(block.runs) + "".join(plain(cell) for row in block.rows for cell in row)


def language(text: str) -> str:
    """It chooses among the regional forms of Chinese characters."""
    scripts = {"ja": "[\u3040-\u30ff]", "ko": "[\uac00-\ud7af]", "zh": "[\u4e00-\u9fff]"}
    return next((code for code, letters in scripts.items() if re.search(letters, text)), "")


@lru_cache(4096)
def ems(char: str) -> float:
    """At least its width in a bold sans-serif font, for all but a few."""
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return 0
    if char.isascii():
        narrow = char in " .,:;'!|ijlI"
        return 0.33 if narrow else 1 if char in "MWmw@%" else 0.78 if char.isupper() or char == "&" else 0.62
    if char == "\u00a0":
        return 0.33
    if char < "\u0530":
        return 1.1 if char in "ÆŒæœЖШЩЮЫФМжшщюыфЉЊљњΜΦΨΩ" else 0.78 if char.isupper() else 0.66
    return 1.3 if char > "\uffff" else 0.65 if direction(char) == "R" or char == "€" else 1


def ends_word(char: str) -> bool:
    """Chinese and Japanese break between letters, and Typst and Word know where Thai words end."""
    return char in " \n" or "\u3000" <= char <= "\u9fff" or bool(UNSPACED.match(char))


def _extent(cell: list[Run]) -> tuple[float, float]:
    """Of its longest word and its longest line, in ems."""
    word = line = longest_word = longest_line = 0.0
    for char in plain(cell):
        word, line = 0 if ends_word(char) else word + ems(char), 0 if char == "\n" else line + ems(char)
        longest_word, longest_line = max(longest_word, word), max(longest_line, line)
    # A short cell, such as an amount with its currency, is better not broken.
    return max(longest_word, longest_line if longest_line < 8 else 4), longest_line


def columns(table: Block, room: float) -> tuple[float, list[float]]:
    """The largest type in which each word fits its column, and the columns' widths."""
    extents = [list(map(_extent, column)) for column in zip(*table.rows, strict=True)]
    least = [min(max(2, *(word for word, _ in column)), LONGEST_WORD) for column in extents]
    wanted = [min(max(2, *(line for _, line in column)), 40) for column in extents]
    room -= 2 * PADDING * len(least)
    size = next((size for size in TABLE_SIZES if sum(least) * size <= room), TABLE_SIZES[-1])
    if (spare := room / size - sum(least)) > 0:
        wishes = [most - fewest + 0.1 * most for fewest, most in zip(least, wanted, strict=True)]
        least = [fewest + spare * wish / sum(wishes) for fewest, wish in zip(least, wishes, strict=True)]
    return size, [share * room / sum(least) + 2 * PADDING for share in least]


def is_tall(row: list[list[Run]], widths: list[float], size: float) -> bool:
    """Whether it may go on over a page's end. Any other row stays in one piece."""
    cells = zip(map(plain, row), widths, strict=True)
    return any(
        len(text) * size / (width - 2 * PADDING) + text.count("\n") > TALL_LINES for text, width in cells
    )


def has_header(table: Block) -> bool:
    """Markdown has no table without one, so an empty one stands for none."""
    return any(table.rows[0])
