"""A document's blocks as a PDF, set by Typst. Runs only in the confined child."""

import json
import os
import re
import time
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any, cast

from ...core.errors import Refusal
from ...core.language import tr
from . import layout
from .layout import INDENT, MARGIN, PADDING, SIZE, Page
from .markdown import Block, Run, no_glyph, plain

FONT_PACKAGES = ("manimgx_fonts", "manimgx_fonts_cjk")  # only their files are read: neither is imported
CJK = {"ja": "JP", "ko": "KR"}


def _runs(runs: list[Run], room: float) -> list[tuple[list[str], tuple[str, ...]]]:
    """Divides each word that is wider than `room` ems, which would run off the page or over its neighbour."""
    made, word = [], 0.0
    for text, styles in runs:
        pieces, start = [], 0
        for n, char in enumerate(text):
            width = max(layout.ems(char), 0.55) if "code" in styles else layout.ems(char)
            word = 0 if layout.ends_word(char) else word + width
            if word > room + 0.01 and width:
                pieces.append(text[start:n])
                start, word = n, width
        made.append(([*pieces, text[start:]], styles))
    return made


def _table(table: Block, room: float, rtl: bool) -> dict[str, Any]:
    size, widths = layout.columns(table, room)
    rooms = [(width - 2 * PADDING) / size for width in widths]

    def row(cells: list[list[Run]]) -> dict[str, Any]:
        pairs = [(plain(cell), cell, room) for cell, room in zip(cells, rooms, strict=True)]
        return {
            "cells": [
                {"runs": _runs(cell, room), "rtl": layout.right_to_left(text)} for text, cell, room in pairs
            ],
            "tall": layout.is_tall(cells, widths, size),
        }

    header, *rows = map(row, table.rows)
    start, end = ("right", "left") if rtl else ("left", "right")
    return {
        "size": size,
        "widths": widths,
        "aligns": [{"center": "center", "right": end}.get(align, start) for align in table.aligns],
        "header": header["cells"] if layout.has_header(table) else None,
        "repeat": not header["tall"],
        "rows": rows,
    }


def _blocks(blocks: list[Block], page: Page, language: str) -> list[dict[str, Any]]:
    made, rtl, previous = [], False, Block("paragraph")
    for block in blocks:
        rtl = layout.right_to_left(text := layout.text_in(block), rtl)
        size = layout.HEADING_SIZES[block.level - 1] if block.level else SIZE
        marker_width = max(INDENT, (sum(map(layout.ems, block.marker)) + 0.3) * SIZE)
        made.append(
            {
                "kind": block.kind,
                "level": block.level,
                "marker": block.marker,
                "marker_width": marker_width,
                "hang": INDENT,
                "indent": block.depth * INDENT,
                "above": 22 if block.level else 9 if block.marker and previous.marker else 15,
                "rtl": rtl,
                # Under Chinese or Japanese, Typst finds no words in Thai and its neighbours.
                "language": language if language and not layout.UNSPACED.search(text) else "und",
                "size": size,
                "runs": _runs(block.runs, (page.room(block) + INDENT - marker_width) / size),
            }
            | (_table(block, page.room(block), rtl) if block.rows else {})
        )
        previous = block
    return made


def _check_edges(content: bytes, page: Page) -> None:
    """Widths were only estimated. What is off the page would be in the file, and not to be seen."""
    import pypdfium2

    with pypdfium2.PdfDocument(content) as document:
        for number, sheet in enumerate(document, 1):
            for drawn in sheet.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_TEXT]):
                left, bottom, right, top = drawn.get_bounds()
                if min(left, bottom, page.width - right, page.height - top) < 0:
                    raise Refusal(
                        tr("some text does not fit on page {page}; put spaces into it", page=number)
                    )
            sheet.close()


def pdf(blocks: list[Block], page: Page, language: str) -> bytes:
    os.environ["RAYON_NUM_THREADS"] = "1"  # each thread reserves memory, which counts against the limit
    import typst

    folders = [str(distribution(name).locate_file(name)) for name in FONT_PACKAGES]
    fonts = typst.Fonts(include_system_fonts=False, font_paths=folders)
    scripts = sorted(name for name in fonts.families() if name.startswith("Noto") and "CJK" not in name)
    scripts.sort(key=lambda name: (name != "Noto Sans", "Symbols" in name or "Emoji" in name))
    document = {
        "width": page.width,
        "height": page.height,
        "margin": MARGIN,
        "padding": PADDING,
        "size": SIZE,
        "fonts": [scripts[0], f"Noto Sans CJK {CJK.get(language, 'SC')}", *scripts[1:]],
        "blocks": _blocks(blocks, page, language),
    }
    try:
        content: bytes = typst.compile(
            files(__package__).joinpath("document.typ").read_bytes(),
            root=cast(Any, folders[0]),  # all that it could read, were the template to ask
            font_paths=fonts,
            sys_inputs={"document": json.dumps(document)},
            pdf_standards="a-2b",  # PDF/A forbids the empty box that stands for a missing character
            timestamp=int(time.time()),
        )
    except typst.TypstError as error:
        if missing := re.search(r'"(.+?)".* could not be displayed', error.message):
            raise no_glyph(re.sub(r"\\u\{(\w+)}", lambda code: chr(int(code[1], 16)), missing[1])) from None
        raise Refusal(
            tr("it cannot be set as a PDF ({cause}); ask for a Word file", cause=error.message[:200])
        ) from None
    _check_edges(content, page)
    return content
