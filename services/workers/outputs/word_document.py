"""A document's blocks as a Word file. Runs only in the confined child."""

import datetime as dt
import io
import re
import unicodedata
from itertools import groupby
from typing import Any

from . import layout
from .layout import INDENT, MARGIN, PADDING, SIZE, Page
from .markdown import BULLET, Block, Run, plain

FONT, CODE_FONT = "Arial", "Courier New"  # every system has these, or one with the same widths
TWIPS = 20  # to a point
LANGUAGES = {"ja": "ja-JP", "ko": "ko-KR", "zh": "zh-CN"}
# What python-docx's template has and a document needs. Its thumbnail and the like would go out unseen.
PARTS = re.compile("/(officeDocument|core-properties|styles|settings|numbering|fontTable|theme)$")


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    """For what python-docx has no call for. Word insists on the schema's order, so callers keep to it."""
    from docx.oxml.ns import qn

    child = parent.makeelement(
        qn(f"w:{tag}"), {qn(f"w:{key}"): str(value) for key, value in attributes.items()}
    )
    parent.append(child)
    return child


def _twips(points: float) -> int:
    return round(points * TWIPS)


def _font(properties: Any, name: str) -> None:
    _add(properties, "rFonts", ascii=name, hAnsi=name, cs=name)


def _size(properties: Any, size: float) -> None:
    for tag in ("sz", "szCs"):  # Cs: for complex scripts, such as Arabic
        _add(properties, tag, val=round(2 * size))


def _directed(runs: list[Run], rtl: bool) -> list[tuple[Run, bool]]:
    """Word takes direction from a run's mark. A sign between two directions has the paragraph's."""
    own, other = ("R", "L") if rtl else ("L", "R")
    ways, way = "", own
    for char in plain(runs):
        if unicodedata.bidirectional(char) not in ("NSM", "BN"):  # a mark or a joiner goes with its letter
            way = layout.direction(char) or ("L" if char.isdigit() else " ")
        ways += way
    ways = re.sub(f"(?<={other}) +(?={other})", lambda gap: other * len(gap[0]), ways).replace(" ", own)
    following = iter(ways)
    return [
        (Run("".join(chars), run.styles), way == "R")
        for run in runs
        for way, chars in groupby(run.text, lambda _: next(following))
    ]


def _write(paragraph: Any, runs: list[Run], rtl: bool, size: float = 0, *more: str) -> None:
    for (text, styles), backwards in _directed(runs, rtl):
        run = _add(paragraph, "r")
        properties, styles = _add(run, "rPr"), (*styles, *more)
        if "code" in styles:
            _font(properties, CODE_FONT)
        for style, tags in (("bold", "b bCs"), ("italic", "i iCs"), ("struck", "strike")):
            for tag in tags.split() if style in styles else ():
                _add(properties, tag)
        if size:
            _size(properties, size)
        if backwards:
            _add(properties, "rtl")
        for n, line in enumerate(text.split("\n")):
            if n:
                run.add_br()
            run.add_t(line)


class _Numbering:
    """Real lists, so that the recipient can edit them. A new one starts where Word would miscount."""

    def __init__(self, element: Any) -> None:
        del element[:]
        self._element, self._count = element, 0
        self._next: dict[tuple[int, str], int] = {}  # by depth and the marker that would come next

    def id_for(self, block: Block) -> int:
        number, sign = block.marker[:-1], block.marker[-1]
        if not (id := self._next.pop((block.depth, block.marker), 0)):
            id = self._count = self._count + 1
            kind = _add(self._element, "abstractNum", abstractNumId=id)
            level = _add(kind, "lvl", ilvl=0)
            _add(level, "start", val=number or 1)
            _add(level, "numFmt", val="decimal" if number else "bullet")
            _add(level, "lvlText", val=f"%1{sign}" if number else BULLET)
        self._next[block.depth, f"{int(number) + 1}{sign}" if number else BULLET] = id
        return id

    def close(self) -> None:
        for id in range(1, self._count + 1):
            _add(_add(self._element, "num", numId=id), "abstractNumId", val=id)


def _paragraph(body: Any, block: Block, rtl: bool, numbering: _Numbering, after_table: bool) -> None:
    paragraph = _add(body, "p")
    properties = _add(paragraph, "pPr")
    if block.level or block.marker:
        _add(properties, "pStyle", val=f"Heading{block.level}" if block.level else "ListParagraph")
    if block.marker:
        listed = _add(properties, "numPr")
        _add(listed, "ilvl", val=0)
        _add(listed, "numId", val=numbering.id_for(block))
    if block.kind == "rule":
        _add(_add(properties, "pBdr"), "bottom", val="single", sz=4, space=1, color="969696")
    if rtl:
        _add(properties, "bidi")
    if after_table and not block.level:
        _add(properties, "spacing", before=_twips(12))
    if block.depth:
        _add(
            properties,
            "ind",
            left=_twips(block.depth * INDENT),
            hanging=_twips(INDENT if block.marker else 0),
        )
    _write(paragraph, block.runs, rtl)


def _table(body: Any, block: Block, rtl: bool, room: float) -> None:
    size, widths = layout.columns(block, room)
    table = _add(body, "tbl")
    properties = _add(table, "tblPr")
    if rtl:
        _add(properties, "bidiVisual")
    _add(properties, "tblW", w=_twips(room), type="dxa")
    _add(properties, "tblInd", w=_twips(block.depth * INDENT), type="dxa")
    borders = _add(properties, "tblBorders")
    for side in ("top", "left", "bottom", "right", "insideH", "insideV"):
        _add(borders, side, val="single", sz=4, color="B4B4B4")
    _add(properties, "tblLayout", type="fixed")
    margins = _add(properties, "tblCellMar")
    for side, points in (("top", 3), ("left", PADDING), ("bottom", 3), ("right", PADDING)):
        _add(margins, side, w=_twips(points), type="dxa")
    grid = _add(table, "tblGrid")
    for width in widths:
        _add(grid, "gridCol", w=_twips(width))
    for n, cells in enumerate(block.rows):
        if not n and not layout.has_header(block) and block.rows[1:]:
            continue
        row = _add(table, "tr")
        if not layout.is_tall(cells, widths, size):  # or Word would cut it off at the end of the page
            _add(marks := _add(row, "trPr"), "cantSplit")
            if not n:
                _add(marks, "tblHeader")
        for runs, width, align in zip(cells, widths, block.aligns, strict=True):
            cell = _add(row, "tc")
            _add(shape := _add(cell, "tcPr"), "tcW", w=_twips(width), type="dxa")
            if not n:
                _add(shape, "shd", val="clear", fill="EEEEEE")
            paragraph, backwards = _add(cell, "p"), layout.right_to_left(plain(runs))
            properties = _add(paragraph, "pPr")
            if backwards:
                _add(properties, "bidi")
            _add(properties, "spacing", after=0)
            at_end = (align == "right") != (backwards != rtl)  # Word's "right" is a paragraph's end
            _add(properties, "jc", val="center" if align == "center" else "right" if at_end else "left")
            _write(paragraph, runs, backwards, size, *(() if n else ("bold",)))


def _blank(page: Page, language: str) -> Any:
    import docx
    from docx.oxml.ns import qn
    from docx.shared import Pt

    document: Any = docx.Document()
    for relations in (document.part.rels, document.part.package.rels):
        for id in [id for id, relation in relations.items() if not PARTS.search(relation.reltype)]:
            del relations[id]
    about = document.core_properties
    about.author = about.comments = ""
    about.created = about.modified = dt.datetime.now(dt.UTC)
    for mode in document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        mode.set(qn("w:val"), "15")
    section = document.sections[0]
    section.page_width, section.page_height = Pt(page.width), Pt(page.height)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Pt(MARGIN)
    for level, size in enumerate((SIZE, *layout.HEADING_SIZES)):
        style = document.styles[f"Heading {level}" if level else "Normal"]
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after = Pt(14 if level else 0), Pt(6 if level else 8)
        properties = style.element.get_or_add_rPr()
        del properties[:]
        _font(properties, FONT)
        for tag in ("b", "bCs") if level else ():
            _add(properties, tag)
        _size(properties, size)
        if language:
            _add(properties, "lang", eastAsia=LANGUAGES[language])
    for listed in document.styles.element.xpath("//w:numPr"):  # the template's own lists are replaced
        listed.getparent().remove(listed)
    return document


def docx(blocks: list[Block], page: Page, language: str) -> bytes:
    document = _blank(page, language)
    body, numbering = document.element.body, _Numbering(document.part.numbering_part.element)
    section, rtl, after_table = body.sectPr, False, False
    for block in blocks:
        rtl = layout.right_to_left(layout.text_in(block), rtl)
        if not block.rows:
            _paragraph(body, block, rtl, numbering, after_table)
        else:
            if after_table:  # or the two would be one
                _add(body, "p")
            _table(body, block, rtl, page.room(block))
        after_table = bool(block.rows)
    if after_table:
        _add(body, "p")
    body.append(section)  # moves it to the end
    numbering.close()
    document.save(file := io.BytesIO())
    return file.getvalue()
