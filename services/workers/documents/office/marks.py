"""How a document's text shows what is not simply its words."""

import re
from collections.abc import Iterable

from ....core.language import tr, tr_later
from ...truncation import shortened

MAX_REPEATED_CHARS = 200  # of a name or link, which a file can store once and use everywhere
HEADER = tr_later("[header: {text}]")
FOOTER = tr_later("[footer: {text}]")
FOOTNOTE = tr_later("[footnote: {text}]")
TEXT_BOX = tr_later("[text box: {text}]")
INSERTED = tr_later("[inserted: {text}]")
DELETED = tr_later("[deleted: {text}]")
HIDDEN = tr_later("[hidden: {text}]")
STRUCK = tr_later("[struck out: {text}]")
UNFILLED = tr_later("[not filled in: {text}]")
EQUATION = tr_later("[an equation, without its layout: {text}]")
NOTES = tr_later("[speaker notes: {text}]")
TEMPLATE = tr_later("[on the slides' template: {text}]")
OBJECT = tr_later("[a chart or an embedded file, which was not read]")
SYMBOL = tr_later("[a symbol]")
BOXES = {True: "☒", False: "☐"}


def one_line(text: str) -> str:
    return " ".join(text.split())


def marked(mark: str, text: str) -> str:
    """Spaces and line ends at its edges stay outside."""
    if not (words := text.strip()):
        return text
    return text.replace(words, tr(mark, text=words), 1)


def comment(author: str, text: str) -> str:
    name = shortened(author.strip(), MAX_REPEATED_CHARS) or "?"
    return tr("[comment by {name}: {text}]", name=name, text=one_line(text))


def picture(description: str) -> str:
    alt = shortened(one_line(description), 5 * MAX_REPEATED_CHARS)
    return (
        tr("[a picture, which was not read: {alt}]", alt=alt)
        if alt
        else tr("[a picture, which was not read]")
    )


def link(text: str, target: str) -> str:
    if ":" not in target or target.removeprefix("mailto:").rstrip("/") in text:
        return text
    return f"{text} [{shortened(target, MAX_REPEATED_CHARS)}]"


def raised(text: str) -> str:
    return f"^{text}" if re.match(r"[-−+]?\d", text) else text


def row(cells: Iterable[str], *, inner: bool) -> str:
    """An `inner` one is in another table's cell, where a tab or a line's end would shift the columns."""
    texts = map(one_line, cells)
    return (f"[{' | '.join(texts)}]" if inner else "\t".join(texts).rstrip()) + "\n"


def slide(number: int, hidden: bool) -> str:
    return "\n" + (tr("Slide {n}, hidden:", n=number) if hidden else tr("Slide {n}:", n=number)) + "\n"
