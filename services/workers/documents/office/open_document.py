"""The text of odt and odp files, and of an ods file's cells."""

import re
from xml.etree.ElementTree import Element

from ....core.errors import Refusal
from ....core.language import tr
from .. import archives
from . import marks
from .marks import marked
from .numbering import Level, next_label
from .package import Package, number

MAX_PARENTS = 20
MAX_REPEATS = 64  # of a space, or of an empty cell or row in a text's table
MAX_REPEATED_CHARS = 5_000_000  # that all other repeats add
CHARACTERS = {"tab": "\t", "line-break": "\n"}
SHAPES = ("custom-shape", "rect", "ellipse", "circle", "polygon", "path", "line", "connector", "caption", "g")
# These hold no text that the reader of the document sees, or none at this place.
SKIPPED = re.compile(
    r"tracked-changes|change-info|note-citation|number|forms|binary-data|title|desc|.*-(source|decls)"
)


def opened(content: bytes) -> Package:
    package = Package(content)
    if package.names("meta-inf/manifest.xml") and b"encryption-data" in package.content(
        "META-INF/manifest.xml"
    ):
        raise Refusal(tr(archives.PASSWORD))
    return package


def _level(rule: Element) -> Level:
    if rule.tag not in ("list-level-style-number", "outline-level-style"):
        return Level()
    depth, digits = min(number(rule.get("level"), 1), 9), rule.get("num-format", "")
    first = max(depth - number(rule.get("display-levels"), 1), 0) + 1
    numbers = ".".join(f"%{n}" for n in range(first, depth + 1)) if digits else ""
    template = rule.get("num-prefix", "") + numbers + rule.get("num-suffix", "")
    return Level(template, digits, number(rule.get("start-value"), 1))


class Document:
    def __init__(self, package: Package, content: bytes) -> None:
        self.root = package.parsed(content)
        if self.root.find("body") is None:
            raise Refusal(tr(archives.DAMAGED))
        self.shared = package.xml("styles.xml") if package.names("styles.xml") else Element("")
        styles = [
            style
            for root in (self.shared, self.root)
            for group in root
            if group.tag.endswith("styles")
            for style in group
        ]
        self._styles = {style.get("name"): style for style in styles if style.tag == "style"}
        self._known: dict[tuple[str | None, str], str] = {}
        self._levels = {
            style.get("name") if style.tag == "list-style" else "": {
                number(rule.get("level")) - 1: _level(rule) for rule in style
            }
            for style in styles
            if style.tag in ("list-style", "outline-style")
        }
        self._counts: dict[str, dict[int, int]] = {"": {}}  # of headings, and by a list's id and its style
        self._list: tuple[str, dict[int, int], int] = "", {}, -1  # its style, counts and depth
        self._changes = {region.get("id"): region for region in self.root.iter("changed-region")}
        self._insertions = {
            id for id, region in self._changes.items() if region.find("insertion") is not None
        }
        self._controls = {control.get("id"): control for form in self.root.iter("form") for control in form}
        self._inserting = self._repeated_chars = 0
        self._in_row = self._in_deletion = False

    def setting(self, element: Element, name: str) -> str:
        """Of its style, or of one that this is based on."""
        if (key := (element.get("style-name"), name)) not in self._known:
            found, style = "", self._styles.get(key[0] or "")
            for _ in range(MAX_PARENTS):
                if style is None or (found := next((s.attrib[name] for s in style if name in s.attrib), "")):
                    break
                style = self._styles.get(style.get("parent-style-name", ""))
            self._known[key] = found
        return self._known[key]

    def _words(self, source: str | None) -> str:
        words = re.sub(r"[ \t\r\n]+", " ", source or "")
        return marked(marks.INSERTED, words) if self._inserting else words

    def _inline(self, element: Element) -> str:
        pieces = [self._words(element.text)]
        for child in element:
            pieces += self.text(child, inline=True), self._words(child.tail)
        text = "".join(pieces)
        if re.match("super|[1-9]", self.setting(element, "text-position")):
            text = marks.raised(text)
        if self.setting(element, "text-line-through-style") not in ("", "none"):
            text = marked(marks.STRUCK, text)
        return marked(marks.HIDDEN, text) if self.setting(element, "display") == "none" else text

    def inside(self, element: Element) -> str:
        return "".join(map(self.text, element))

    def _items(self, element: Element) -> str:
        outer = style, counts, depth = self._list
        style = element.get("style-name", style)
        if depth < 0:
            goes_on = f"style {style}" if element.get("continue-numbering") == "true" else "new"
            counts = self._counts.get(element.get("continue-list") or goes_on, {})
            self._counts[f"style {style}"] = self._counts[element.get("id") or "last"] = counts
        self._list, pieces = (style, counts, depth + 1), []
        for item in element:
            if (start := item.get("start-value")) is not None:
                counts[depth + 1] = number(start) - 1
            if item.tag == "list-item" and len(item) and item[0].tag != "list":
                pieces.append(next_label(counts, self._levels.get(style or None, {}), depth + 1))
            pieces.append(self.inside(item))
        self._list = outer
        return "".join(pieces)

    def _heading(self, heading: Element) -> str:
        if self._list[2] >= 0 or self._in_deletion or heading.get("is-list-header") == "true":
            return ""
        style = self._styles.get(heading.get("style-name", ""))
        if style is not None and style.get("list-style-name") == "":
            return ""
        depth = number(heading.get("outline-level"), 1) - 1
        if heading.get("restart-numbering") == "true":
            self._counts[""][depth] = number(heading.get("start-value"), 1) - 1
        levels = self._levels.get("", {})
        return next_label(self._counts[""], levels, depth) if depth in levels else ""

    def _repeated(self, text: str, times: str | None) -> list[str]:
        count = number(times, 1) if text.strip() else min(number(times, 1), MAX_REPEATS)
        self._repeated_chars += len(text) * max(count - 1, 0)
        if self._repeated_chars > MAX_REPEATED_CHARS:
            raise Refusal(tr(archives.TOO_LARGE, mb=MAX_REPEATED_CHARS // 10**6))
        return [text] * count

    def _row(self, row: Element) -> str:
        inner, self._in_row = self._in_row, True
        cells = [self._repeated(self.inside(cell), cell.get("number-columns-repeated")) for cell in row]
        self._in_row = inner
        line = marks.row((text for texts in cells for text in texts), inner=inner)
        return "".join(self._repeated(line, row.get("number-rows-repeated")))

    def _deletion(self, region: Element) -> str:
        """Its clauses have lost their numbers."""
        outer, self._in_deletion = self._in_deletion, True
        text, self._in_deletion = self.inside(region).strip("\n"), outer
        return marked(marks.DELETED, text)

    def _frame(self, frame: Element) -> str:
        """Its children are alternatives. A picture after another child is only a preview of it."""
        match next((child.tag for child in frame if not SKIPPED.fullmatch(child.tag)), ""):
            case "image":
                return marks.picture(frame.findtext("desc") or frame.findtext("title") or "")
            case "text-box" | "table":
                return "".join(self.text(child) for child in frame if child.tag != "image")
        return tr(marks.OBJECT)

    def _control(self, place: Element) -> str:
        if (control := self._controls.pop(place.get("control"), None)) is None:
            return ""
        if control.tag in ("checkbox", "radio"):
            on = control.get("current-state") == "checked" or control.get("current-selected") == "true"
            return f"{marks.BOXES[on]} {control.get('label', '')}"
        chosen = (option.get("label", "") for option in control.iterfind("option[@current-selected='true']"))
        return control.get("current-value") or " ".join(chosen) or control.get("label", "")

    def text(self, element: Element, inline: bool = False) -> str:
        match tag := element.tag:
            case "p":
                return f"{self._inline(element)}\n"
            case "h":
                return f"{self._heading(element)}{self._inline(element)}\n"
            case "s":
                return " " * min(number(element.get("c"), 1), MAX_REPEATS)
            case "a" if inline:
                return marks.link(self._inline(element), element.get("href", ""))
            case "list" if not self._in_deletion:
                return self._items(element)
            case "table-row":
                return self._row(element)
            case "section" if element.get("display") == "none":
                return marked(marks.HIDDEN, self.inside(element))
            case "note":
                return marked(marks.FOOTNOTE, marks.one_line(self.inside(element)))
            case "annotation":
                return marks.comment(element.findtext("creator") or "", self.inside(element))
            case "notes":
                return marked(marks.NOTES, self.inside(element).strip()) + "\n"
            case "frame":
                text = self._frame(element).strip()
                if not inline:
                    return text and f"{text}\n"
                return text if element.find("text-box") is None else marked(marks.TEXT_BOX, text)
            case _ if inline and tag in SHAPES:
                return marked(marks.TEXT_BOX, self.inside(element).strip())
            case "placeholder":
                return marked(marks.UNFILLED, self._inline(element))
            case "hidden-text" if element.get("is-hidden") == "true":
                return marked(marks.HIDDEN, self._inline(element))
            case "control":
                return self._control(element)
            case "change":
                return self._deletion(self._changes.pop(element.get("change-id"), Element("")))
            case "change-start" | "change-end":
                if element.get("change-id") in self._insertions:
                    self._inserting = max(self._inserting + (1 if tag == "change-start" else -1), 0)
                return ""
            case _ if tag in CHARACTERS:
                return CHARACTERS[tag]
            case _ if SKIPPED.fullmatch(tag) and not (inline and tag == "title"):
                return ""
        return self._inline(element) if inline else self.inside(element)

    def margins(self, kind: str, mark: str) -> list[str]:
        places = (place for place in self.shared.iterfind("master-styles/*/*") if place.tag.startswith(kind))
        of_slides = (found.text or "" for found in self.root.iterfind(f"body/presentation/{kind}-decl"))
        texts = [*map(self.inside, places), *of_slides]
        return list(dict.fromkeys(marked(mark, marks.one_line(text)) for text in texts))


def _slides(document: Document) -> str:
    pieces: list[str] = []
    masters = {master.get("name"): master for master in document.shared.iter("master-page")}
    for place, page in enumerate(document.root.iterfind("body/presentation/page"), 1):
        pieces += marks.slide(place, document.setting(page, "visibility") == "hidden"), document.inside(page)
        master = masters.pop(page.get("master-page-name"), ())
        shown = (document.text(shape) for shape in master if shape.tag != "notes" and not shape.get("class"))
        pieces.append(marked(marks.TEMPLATE, marks.one_line(" ".join(shown))))
    return "".join(pieces)


def text(content: bytes) -> str:
    package = opened(content)
    document = Document(package, package.content("content.xml"))
    body = _slides(document) or "".join(map(document.inside, document.root.iterfind("body"))).strip("\n")
    around = document.margins("header", marks.HEADER), document.margins("footer", marks.FOOTER)
    return "\n".join(filter(None, [*around[0], body, *around[1]]))
