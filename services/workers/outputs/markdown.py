"""Markdown as the blocks of a document. Runs only in the confined child.

Both writers and the gate's text are made from these blocks alone. They hold only visible text and its
style, so there is no way to say picture, field, link or file.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.errors import Refusal
from ...core.language import tr
from ...core.tools import MAX_TEXT_CHARS

MAX_COLUMNS = 12
MAX_CELLS = 10_000  # a paragraph counts as one
MAX_DEPTH = 6  # of lists and quotations
MAX_MARKS = 8  # on one letter. More would cover the lines above it
BULLET = "•"
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}
_JOINERS = "\u200c\u200d"  # Persian and the Indic scripts spell with these
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufffc\ufffe\uffff\u2065\U000e0000-\U000e0fff]"
)
_BREAK = re.compile(r"<br ?/?>|[\v\f\x85\u2028\u2029]", re.IGNORECASE)  # the only way to break a table's cell
_BY_AMOUNT = re.compile(r"(?<=\d[.,]\d\d)\t(?=-?\d)|(?<=\d)\t(?=-?[\d.,]{0,20}\d[.,]\d\d\b)")


class Run(NamedTuple):
    text: str
    styles: tuple[str, ...] = ()


@dataclass
class Block:
    kind: str  # paragraph, heading, rule or table
    runs: list[Run] = field(default_factory=list)
    level: int = 0  # of a heading
    depth: int = 0  # how many lists and quotations it is in
    marker: str = ""  # of a list's item: a bullet, or a number and a dot
    rows: list[list[list[Run]]] = field(default_factory=list)  # the first is the header
    aligns: list[str] = field(default_factory=list)  # for each column: left, center, right or nothing


def _joins(char: str) -> bool:
    return "\u0600" <= char <= "\u0dff" and unicodedata.category(char)[0] in "LM"


def _visible(text: str) -> str:
    """Without the characters that show nothing, or that change the order of others."""
    text = _BLANK.sub("", re.sub("\r\n?", "\n", text)).replace("\t", "    ")
    if text.isascii() and text.isprintable():
        return text
    kept, marks = [""], 0
    for char in text:
        category = unicodedata.category(char)
        if category not in ("Cc", "Cf", "Cs") or char == "\n" or (char in _JOINERS and _joins(kept[-1])):
            kept.append("\u00a0" if category == "Zs" and char not in " \u3000" else char)
            marks = marks + 1 if category[0] == "M" or char in _JOINERS else 0
        if category == "Co":
            raise no_glyph(char)
        if marks > MAX_MARKS:
            raise Refusal(tr("a letter has more than {most} accents; remove them", most=MAX_MARKS))
    return unicodedata.normalize("NFC", "".join(kept))


def no_glyph(text: str) -> Refusal:
    named = " ".join(f"U+{ord(char):04X}" for char in text[:4])
    return Refusal(tr("I have no font for the character {code}; leave it out", code=named))


def _pieces(tokens: list[Any], styles: tuple[str, ...] = ()) -> Iterator[Run]:
    """A link or a picture becomes its text, and then its address in brackets."""

    def address(token: Any, shown: str) -> Run:
        target = token.attrs.get("href") or token.attrs.get("src") or ""
        parts = [target if shown != target.removeprefix("mailto:") else "", token.attrs.get("title")]
        return Run("".join(f" ({part})" for part in parts if part), styles)

    opened = 0
    for n, token in enumerate(tokens):
        name = token.type.rpartition("_")[0]
        if name in _STYLES:
            styles = (*styles, _STYLES[name]) if token.nesting > 0 else styles[:-1]
        elif token.type == "link_open":
            opened = n
        elif token.type == "link_close":
            yield address(tokens[opened], "".join(inner.content for inner in tokens[opened:n]))
        elif token.type == "image":
            yield from _pieces(token.children or [], styles)
            yield address(token, token.content)
        elif token.type in ("softbreak", "hardbreak"):
            yield Run("\n", styles)
        elif token.type == "code_inline":
            yield Run(token.content, (*styles, "code"))
        else:
            yield Run(_BREAK.sub("\n", token.content), styles)


def _runs(tokens: list[Any]) -> list[Run]:
    runs = (Run(_visible(text), tuple(sorted(set(styles)))) for text, styles in _pieces(tokens))
    return [run for run in runs if run.text]


def _tokens(source: str) -> list[Any]:
    from markdown_it import MarkdownIt

    # The parser drops what is nested deeper than its limit, so ours is reached first.
    parser: Any = MarkdownIt("commonmark", {"html": False, "maxNesting": 4 * MAX_DEPTH})
    # A letter's indented line is no code, and a link's definition would vanish.
    parser.enable(["table", "strikethrough"]).disable(["code", "reference"])
    parser.normalizeLink = parser.normalizeLinkText = lambda url: url
    return list(parser.parse(source))


def _check_row(line: str, number: int, columns: int) -> None:
    """The parser drops the cells that the header has no column for."""
    cells = re.split(r"(?<!\\)\|", line.lstrip("> \t").removeprefix("|"))
    if any(cell.strip() for cell in cells[columns:]):
        raise Refusal(
            tr("line {line} has more cells than its table's header; write a | in a cell as \\|", line=number)
        )


def _marker(item: Any, numbers: list[int]) -> str:
    """Numbers stay as they are written, as a date's must, unless each is 1."""
    if not item.info:
        return BULLET
    counts_on = item.info == "1" and numbers and numbers[0] == 1 and numbers[-1] == len(numbers)
    numbers.append(len(numbers) + 1 if counts_on else int(item.info))
    return f"{numbers[-1]}{item.markup}"


def blocks(source: str) -> list[Block]:
    source = re.sub("\r\n?", "\n", source.removeprefix("\ufeff"))
    found: list[Block] = []
    lines, cells = source.split("\n"), 0
    within: list[list[int]] = []  # for each list or quotation that is open, the numbers of its items

    def add(kind: str, **values: Any) -> None:
        if (
            kind == "paragraph"
            and found
            and found[-1].marker
            and not found[-1].runs
            and found[-1].depth == len(within)
        ):
            found[-1].runs = values.get("runs", [])  # an item's first paragraph stands beside its marker
        else:
            found.append(Block(kind, depth=len(within), **values))

    for token in _tokens(source):
        match token.type:
            case "bullet_list_open" | "ordered_list_open" | "blockquote_open":
                within.append([])
            case "bullet_list_close" | "ordered_list_close" | "blockquote_close":
                within.pop()
            case "list_item_open":
                found.append(Block("paragraph", depth=len(within), marker=_marker(token, within[-1])))
            case "paragraph_open":
                add("paragraph")
            case "heading_open":
                add("heading", level=int(token.tag[1]))
            case "fence":
                # What follows the fence names a language, if it is one word.
                text = token.content if token.info.strip().isalnum() else f"{token.info}\n{token.content}"
                add("paragraph", runs=[Run(_visible(text).strip("\n"), ("code",))])
            case "hr":
                add("rule")
            case "table_open":
                add("table")
            case "tr_open":
                if found[-1].rows:
                    _check_row(lines[token.map[0]], token.map[0] + 1, len(found[-1].aligns))
                found[-1].rows.append([])
            case "th_open":
                found[-1].aligns.append(token.attrs.get("style", "").removeprefix("text-align:"))
            case "inline" if found[-1].kind == "table":
                found[-1].rows[-1].append(_runs(token.children))
            case "inline":
                found[-1].runs = _runs(token.children)
        if len(within) > MAX_DEPTH:
            raise Refusal(tr("its lists or quotations are nested more than {most} deep", most=MAX_DEPTH))
        if found and len(found[-1].aligns) > MAX_COLUMNS:
            raise Refusal(tr("a table has more than {most} columns; split it", most=MAX_COLUMNS))
        if (cells := cells + (token.type in ("inline", "hr", "fence"))) > MAX_CELLS:
            raise Refusal(tr("it has more than {most:,} paragraphs and cells; split it", most=MAX_CELLS))
    return found


def plain(runs: list[Run]) -> str:
    return "".join(run.text for run in runs)


def text_of(blocks: list[Block]) -> str:
    """All that a reader sees. A table's row is a line, with tabs between its cells. A bar parts an amount
    from the number beside it, or the two would pass for a phone number."""
    lines = []
    for block in blocks:
        lines += [_BY_AMOUNT.sub(" | ", "\t".join(map(plain, row))) for row in block.rows]
        if block.marker or block.runs:
            lines.append(f"{block.marker} {plain(block.runs)}" if block.marker else plain(block.runs))
    if not (text := "\n".join(lines)).strip():
        raise Refusal(tr("it has no text"))
    if len(text) > MAX_TEXT_CHARS:
        raise Refusal(tr("it has more than {most:,} characters; split it", most=MAX_TEXT_CHARS))
    return text
