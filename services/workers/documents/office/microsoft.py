"""The text of docx and pptx files, and of the comments and drawings in an xlsx file."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ....core.errors import Refusal
from ....core.language import tr
from .. import archives
from . import marks
from .marks import marked
from .package import Package, number
from .word_styles import OFF, Styles, value

MAX_SPANNED_COLUMNS = 63  # as in Word
CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
AROUND = {"ins": marks.INSERTED, "moveTo": marks.INSERTED, "del": marks.DELETED, "moveFrom": marks.DELETED}
NOTES = {"footnotes": "footnote", "endnotes": "endnote", "comments": "comment"}
WINGDINGS = {"F0FE": "☒", "F0FD": "☒", "F078": "☒", "F0FC": "✓", "F0A8": "☐", "F06F": "☐", "F071": "☐"}


def _cells(parent: Element) -> Iterator[Element]:
    """Of a row, whose content controls may wrap them."""
    for child in parent:
        yield from [child] if child.tag == "tc" else _cells(child)


def _address(code: str) -> str:
    """Of a field that is a link."""
    found = re.match(r'\s*HYPERLINK\s+"([^"]+)"', code)
    return found[1] if found else ""


class Part:
    """One XML part. All three formats call paragraphs, runs and tables by the same local names."""

    def __init__(self, package: Package, name: str) -> None:
        self.package, self.root, self.links = package, package.xml(name), package.links(name)
        self.styles = Styles(Element(""), Element(""))
        self.notes: dict[tuple[str, str | None], str] = {}  # each leaves here when the text refers to it
        self._description = ""  # of the drawing that is being read
        self._code: list[str] = []  # of the field that is being read
        self._style: str | None = None  # of the paragraph that is being read
        self._in_row = False

    def linked(self, kind: str) -> list["Part"]:
        parts = [Part(self.package, target) for its, target in self.links.values() if its == kind]
        for part in parts:
            part.styles = self.styles
        return parts

    def _target(self, element: Element, attribute: str) -> str:
        return self.links.get(element.get(attribute, ""), ("", ""))[1]

    def inside(self, element: Element) -> str:
        return "".join(map(self.text, element))

    def _clicked(self, text: str, link: Element | None) -> str:
        return text if link is None else marks.link(text, self._target(link, "r:id"))

    def _run(self, run: Element) -> str:
        text, settings = self.inside(run), next(run.iterfind("rPr"), Element(""))
        styles = value(settings, "rStyle"), self._style
        shift, strike, double, hidden = (
            self.styles.setting(run, f"rPr/{name}", *styles) if len(settings) or self._style else None
            for name in ("vertAlign", "strike", "dstrike", "vanish")
        )
        if shift == "superscript" or number(settings.get("baseline")):
            text = marks.raised(text)
        text = self._clicked(text, settings.find("hlinkClick"))
        if strike not in OFF or double not in OFF or settings.get("strike", "noStrike") != "noStrike":
            text = marked(marks.STRUCK, text)
        return text if hidden in OFF else marked(marks.HIDDEN, text)

    def _paragraph(self, paragraph: Element) -> str:
        outer, self._style = self._style, value(paragraph, "pPr/pStyle")
        text, self._style = f"{self.styles.label(paragraph)}{self.inside(paragraph)}\n", outer
        return text

    def _row(self, row: Element) -> str:
        inner, self._in_row = self._in_row, True
        cells = [""] * min(number(value(row, "trPr/gridBefore")), MAX_SPANNED_COLUMNS)
        for cell in _cells(row):
            spanned = min(number(value(cell, "tcPr/gridSpan"), 1), MAX_SPANNED_COLUMNS)
            cells += [self.inside(cell), *[""] * (spanned - 1)]
        self._in_row = inner
        return marks.row(cells, inner=inner)

    def _field(self, field: Element) -> str:
        """A form's box or list. What was typed into a field is ordinary text."""
        if (box := field.find("checkBox")) is not None:
            return marks.BOXES[(value(box, "checked") or value(box, "default")) not in OFF]
        chosen = number(value(field, "ddList/result") or value(field, "ddList/default"))
        return "".join(
            entry.get("val", "") for entry in field.findall("ddList/listEntry")[chosen : chosen + 1]
        )

    def text(self, element: Element) -> str:
        match tag := element.tag:
            case "t" | "delText" | "text" if element.text:
                return element.text
            case "r":
                return self._run(element)
            case "p":
                return self._paragraph(element)
            case "tr":
                return self._row(element)
            case "AlternateContent":  # the same thing for newer and for older programs
                return next((text for text in map(self.inside, element) if text.strip()), "")
            case "txbxContent":
                return marked(marks.TEXT_BOX, self.inside(element).strip())
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self.notes.pop((tag.removesuffix("Reference"), element.get("id")), "")
            case "hyperlink":
                return self._clicked(self.inside(element), element)
            case "nvSpPr":  # a shape may be a link
                return self._clicked("", element.find("cNvPr/hlinkClick")).lstrip()
            case "fldSimple":
                return marks.link(self.inside(element), _address(element.get("instr", "")))
            case "instrText":
                self._code.append(element.text or "")
            case "fldChar" if self._code:
                address, self._code = _address("".join(self._code)), []
                if address:
                    return marks.link("", address).lstrip() + " "
            case "sdt" if value(element, "sdtPr/showingPlcHdr") not in OFF:
                return marked(marks.UNFILLED, self.inside(element))
            case "ffData":
                return self._field(element)
            case "sym":
                known = element.get("font") == "Wingdings" and WINGDINGS.get(element.get("char", "").upper())
                return known or tr(marks.SYMBOL)
            case "oMath":
                return marked(marks.EQUATION, " ".join(piece.text or "" for piece in element.iter("t")))
            case "docPr":
                self._description = element.get("descr", "")
            case "pic" | "imagedata" | "contentPart":
                own = next((named.get("descr", "") for named in element.iter("cNvPr")), "")
                description, self._description = own or self._description, ""
                return self._clicked(marks.picture(description), element.find("*/cNvPr/hlinkClick"))
            case "chart" | "object" | "oleObj" | "altChunk" | "subDoc":
                return tr(marks.OBJECT)
            case "relIds":  # SmartArt
                return self.inside(self.package.xml(self._target(element, "r:dm")))
            case "textpath":  # a watermark
                return element.get("string", "")
            case _ if tag in CHARACTERS:
                return CHARACTERS[tag]
            case _ if tag in AROUND:
                return marked(AROUND[tag], self.inside(element))
            case _ if tag.endswith("Pr"):  # settings, among which are tab stops
                return ""
        return self.inside(element)

    def whole(self) -> str:
        return self.inside(self.root)


def _main(content: bytes, usual: str) -> Part:
    package = Package(content)
    names = [target for kind, target in package.links("").values() if kind == "officeDocument"]
    if not (main := Part(package, names[0] if names else usual)).root.tag:
        raise Refusal(tr(archives.DAMAGED))
    return main


def _margins(main: Part, kind: str, mark: str) -> list[str]:
    texts = (marked(mark, marks.one_line(part.whole())) for part in main.linked(kind))
    return list(dict.fromkeys(texts))


def docx(content: bytes) -> str:
    main = _main(content, "word/document.xml")
    styles, lists = (
        [*(part.root for part in main.linked(kind)), Element("")][0] for kind in ("styles", "numbering")
    )
    main.styles = Styles(styles, lists)
    for kind, tag in NOTES.items():
        for part in main.linked(kind):
            for note in part.root.iterfind(tag):
                text = marks.one_line(part.inside(note))
                by = note.get("author", "")
                main.notes[tag, note.get("id")] = (
                    marks.comment(by, text) if tag == "comment" else marked(marks.FOOTNOTE, text)
                )
    body = main.whole().strip("\n")
    around = _margins(main, "header", marks.HEADER), _margins(main, "footer", marks.FOOTER)
    return "\n".join(filter(None, [*around[0], body, *main.notes.values(), *around[1]]))


def _template(slide: Part) -> str:
    """What its layout and master show. Their placeholders only prompt the author."""
    layouts = slide.linked("slideLayout")
    parts = [*layouts, *(master for layout in layouts for master in layout.linked("slideMaster"))]
    texts = (
        part.text(shape) for part in parts for shape in part.root.iter("sp") if shape.find("*/*/ph") is None
    )
    return marked(marks.TEMPLATE, marks.one_line(" ".join(texts)))


def _slide(slide: Part, authors: dict[str | None, str]) -> list[str]:
    lines = [slide.whole().strip("\n"), _template(slide)]
    for notes in slide.linked("notesSlide"):
        shapes = (shape for shape in notes.root.iter("sp") if shape.find("*/*/ph[@type='sldNum']") is None)
        lines.append(marked(marks.NOTES, "".join(map(notes.text, shapes)).strip()))
    for part in slide.linked("comments"):
        for one in (element for element in part.root.iter() if element.tag in ("cm", "reply")):
            text = "".join(part.text(child) for child in one if child.tag in ("text", "txBody"))
            lines.append(marks.comment(authors.get(one.get("authorId"), ""), text))
    return lines


def pptx(content: bytes) -> str:
    main, text = _main(content, "ppt/presentation.xml"), []
    listings = main.linked("commentAuthors") + main.linked("authors")
    authors = {author.get("id"): author.get("name", "") for part in listings for author in part.root}
    for place, entry in enumerate(main.root.iterfind("sldIdLst/sldId"), 1):
        slide = Part(main.package, main.links.get(entry.get("r:id", ""), ("", ""))[1])
        text.append(marks.slide(place, hidden=slide.root.get("show", "1") in OFF))
        text += [f"{line}\n" for line in _slide(slide, authors) if line]
    return "".join(text)


def beside_cells(content: bytes) -> list[str]:
    """A workbook's comments, text boxes, pictures and charts, each after the name of its sheet."""
    package, lines = Package(content), []
    if not package.names("xl/worksheets/_rels/") + package.names("xl/chartsheets/"):
        return []
    book = _main(content, "xl/workbook.xml")
    for sheet in book.root.iter("sheet"):
        name = sheet.get("name", "")[: marks.MAX_REPEATED_CHARS]
        for kind, target in package.links(book.links.get(sheet.get("r:id", ""), ("", ""))[1]).values():
            if kind == "drawing" and (text := marks.one_line(Part(package, target).whole())):
                lines.append(f"{name}: {text}")
            elif kind == "comments":
                root = package.xml(target)
                authors = [author.text or "" for author in root.iter("author")]
                for note in root.iter("comment"):
                    by = "".join(authors[(n := number(note.get("authorId"))) : n + 1])
                    words = "".join(piece.text or "" for piece in note.iter("t"))
                    lines.append(f"{name} {note.get('ref', '')}: {marks.comment(by, words)}")
    return lines
