"""HTML to text, parsed as a browser would. Runs only in the confined child.

The parser's own `to_text` shows hidden elements, and drops deeply nested tables without a word.
"""

import re
import time
from contextlib import suppress

import turbohtml
from turbohtml import Element, Node, Text

from ...core.errors import Refusal
from ...core.language import tr, tr_later

MAX_TAGS = 1_000_000
MAX_PARSING_S = 2  # of CPU. The standard's repair of misnested tags takes more than linear time
CHUNK_CHARS = 2048
MAX_INDENTS = 3
MAX_STRIKING_RULES = 50
END = "\ufdd0"  # no character. It follows the source, to show whether something has swallowed the end
SWALLOWED = tr_later("[the rest is left out: a tag or comment that is never closed hides it]")

HIDDEN = re.compile("head|title|script|style|template")
BLOCK = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|div|fieldset|figcaption|footer|form"
    "|header|hgroup|hr|legend|li|listing|main|nav|[ou]l|option|plaintext|pre|section|summary|table|tr|xmp"
)
PARAGRAPH = re.compile("p|h[1-6]|figure")
PREFORMATTED = re.compile("pre|listing|plaintext|textarea|xmp")
STRIKES = re.compile("line-through", re.IGNORECASE)
PLAIN_SELECTOR = re.compile(r"[\w\s.#>,-]{1,500}")
AROUND = {"button": (" ", " "), "q": ('"', '"')}


class Lines:
    """The text of the page or of one cell. Gaps are put in only once something follows them."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.breaks, self.gap, self.bullet = 0, "", ""

    def write(self, words: str) -> None:
        if not words:
            return
        if self.parts and (self.breaks or not self.parts[-1].endswith("\t")):
            self.parts.append("\n" * self.breaks or self.gap)
        self.parts.append(self.bullet + words)
        self.breaks, self.gap, self.bullet = 0, "", ""

    def flow(self, text: str) -> None:
        if text[:1].isspace():
            self.gap = " "
        self.write(" ".join(text.split()))
        if text[-1:].isspace():
            self.gap = " "

    def append(self, mark: str) -> None:
        """Right after the last words, even if their line has ended."""
        if self.parts:
            last = self.parts.pop()
            words = last.rstrip()
            self.parts += [words, mark + last[len(words) :]]
        else:
            self.write(mark.lstrip())

    def text(self) -> str:
        lines = "\n".join(line.rstrip() for line in "".join(self.parts).split("\n"))
        return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")

    def add_cell(self, cell: "Lines") -> None:
        self.write("".join(cell.parts) + "\t")


def parsed(html: str) -> Node:
    if html.count("<") > MAX_TAGS:
        raise Refusal(tr("the HTML has more than {most:,} tags; send it as text or PDF", most=MAX_TAGS))
    parser, deadline = turbohtml.IncrementalParser(positions=False), time.thread_time() + MAX_PARSING_S
    for start in range(0, len(html), CHUNK_CHARS):
        parser.feed(html[start : start + CHUNK_CHARS].replace(END, ""))
        if time.thread_time() > deadline:
            raise Refusal(tr("the HTML's tags are too badly nested; send it as text or PDF"))
    parser.feed(END)
    return parser.close()


def style(element: Element, name: str) -> str:
    rules = element.attr("style")
    found = rules and re.findall(rf"(?:^|;)\s*+{name}\s*:([^;!]*)", rules.lower())
    return found[-1].strip() if found else ""


def _struck_by_sheets(root: Node) -> set[Element]:
    """What the page's style sheets strike out, by plain selectors and outside any `@media`."""
    sheets = re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", "", "".join(s.text for s in root.select("style")))
    selectors, depth = [], 0
    for before, brace, inside in re.findall(r"([^{}]*+)(?:([{}])(?=([^{}]*+))|\Z)", sheets):
        selector = before.rpartition(";")[2].strip()
        if brace == "{" and not depth and STRIKES.search(inside) and PLAIN_SELECTOR.fullmatch(selector):
            selectors.append(selector)
        depth = max(depth + (1 if brace == "{" else -1), 0)
    struck: set[Element] = set()
    for selector in selectors[:MAX_STRIKING_RULES]:
        with suppress(ValueError):  # a browser ignores a malformed rule too
            struck.update(root.select(selector))
    return struck


def _look(element: Element) -> object:
    """What may set its text apart from the text beside it, as a price's cents are. None if nothing does.

    Word divides words and numbers into spans too, but those differ only in language, colour or typeface.
    """
    if element.tag == "span":
        left_to_sheets = not (element.attr("style") or element.attr("lang"))
        if left_to_sheets or style(element, "(?:margin|padding)(?:-left|-right)?").strip("0px "):
            return object()  # unlike any other
    return style(element, "font-size") or element.attr("size") or element.attr("class") or None


class Page:
    def __init__(self) -> None:
        self.lines = [Lines()]  # the page's, and those of the cells that are open
        self.numbers: list[int | None] = [None]  # of each open list's next item
        self.preformatted = [False]
        self._looks: list[object] = [None]
        self._last_look: object = None  # of the last text
        self.closing: list[tuple[str, int, str]] = []  # each open element's tag, line breaks and last mark
        self.size, self.ended = 0, False
        self.struck: set[Element] = set()  # by a style sheet
        self._striking: int | None = None  # the depth of the outermost open element that is struck out

    def write(self, text: str) -> None:
        self.ended |= END in text
        text = text.replace(END, "")
        self.size += len("".join(text.split()))
        if self._looks[-1] != self._last_look and self._last_character().isalnum() and text[:1].isalnum():
            self.lines[-1].gap = " "
        self._last_look = self._looks[-1]
        if self.preformatted[-1]:
            self.lines[-1].write(text)
        else:
            self.lines[-1].flow(text)

    def _break(self, count: int) -> None:
        self.lines[-1].breaks = max(self.lines[-1].breaks, count)

    def _bullet(self, item: Element) -> str:
        indent = "  " * min(len(self.numbers) - 2, MAX_INDENTS)
        if (number := self.numbers[-1]) is None:
            return f"{indent}* "
        number = _number(item, "value", number)
        self.numbers[-1] = number + 1
        return f"{indent}{number}. "

    def _last_character(self) -> str:
        return self.lines[-1].parts[-1][-1:] if self.lines[-1].parts else ""

    def _continues_number(self, element: Element) -> bool:
        return self._last_character().isdigit() and next(element.strings, "")[:1].isdigit()

    def _is_struck(self, element: Element) -> bool:
        if own := style(element, "text-decoration(?:-line)?"):
            return "line-through" in own
        return element.tag in ("s", "strike", "del") or element in self.struck

    def open(self, element: Element) -> bool:
        """False if it is not shown."""
        tag, display = element.tag, style(element, "display")
        if display == "none" or HIDDEN.fullmatch(tag):
            return False
        block = display == "block" or (BLOCK.fullmatch(tag) and not display.startswith("inline"))
        breaks = 2 if PARAGRAPH.fullmatch(tag) else int(bool(block))
        first, last = AROUND.get(tag, (" ", " ") if display.startswith("inline-") else ("", ""))
        match tag:
            case "td" | "th":
                self.lines.append(Lines())
            case "br":
                self.lines[-1].breaks = min(self.lines[-1].breaks + 1, 2)
            case "ol" | "ul":
                self.numbers.append(_number(element, "start", 1) if tag == "ol" else None)
            case "li":
                struck = _struck_mark() if self.lines[-1].bullet.endswith(_struck_mark()) else ""
                self.lines[-1].bullet = self._bullet(element) + struck
            case "img" if alt := (element.attr("alt") or "").strip():
                first = f" {tr('[picture: {alt}]', alt=alt)} "
            case "sup" | "span" if _is_raised_number(element):  # or $19⁹⁹ would be $1999
                first = "^"
            case "small" | "sub" if self._continues_number(element):
                first = " "
            case _ if style(element, "vertical-align") == "top" and self._continues_number(element):
                first = " "
        if self._striking is None and self._is_struck(element):
            self._striking, last = len(self.closing), f"{last} "
            self.lines[-1].gap = " "
            self.lines[-1].bullet += _struck_mark()
        self._break(breaks)
        self.lines[-1].flow(first)
        self.closing.append((tag, breaks, last))
        kept = style(element, "white-space").startswith("pre") or PREFORMATTED.fullmatch(tag)
        self.preformatted.append(self.preformatted[-1] or bool(kept))
        self._looks.append(_look(element) or self._looks[-1])
        return True

    def close(self) -> None:
        tag, breaks, last = self.closing.pop()
        self.preformatted.pop()
        self._looks.pop()
        if self._striking == len(self.closing):
            self._striking = None
            if self.lines[-1].bullet:  # it held no text
                self.lines[-1].bullet = self.lines[-1].bullet.removesuffix(_struck_mark())
            else:
                self.lines[-1].append("]")
        self.lines[-1].flow(last)
        self._break(breaks)
        if tag in ("td", "th"):
            cell = self.lines.pop()
            self.lines[-1].add_cell(cell)
        elif tag in ("ol", "ul"):
            self.numbers.pop()
            self.lines[-1].bullet = ""


def _struck_mark() -> str:
    return f"[{tr('struck out:')} "


def _is_raised_number(element: Element) -> bool:
    raised = element.tag == "sup" or style(element, "vertical-align") == "super"
    return raised and next(element.strings, "")[:1].isdigit()


def _number(element: Element, name: str, default: int) -> int:
    given = (element.attr(name) or "").strip()
    return int(given) if re.fullmatch(r"-?[0-9]{1,9}", given) else default


def of(html: str, limit: int, page: Page | None = None) -> str:
    """It stops once it is past `limit`. A row of a table is a line, with tabs between its cells."""
    page, root = page or Page(), parsed(html)
    if STRIKES.search(html):
        page.struck = _struck_by_sheets(root)
    stack = [iter(root)]
    while stack:
        match next(stack[-1], None) if page.size <= limit else None:
            case None:
                stack.pop()
                if stack:
                    page.close()
            case Text() as text:
                page.write(text.text)
            case Element() as element if page.open(element):
                stack.append(iter(element))
    shown = page.lines[0].text()
    return shown if page.ended or page.size > limit else f"{shown}\n{tr(SWALLOWED)}".lstrip()
