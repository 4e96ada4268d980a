"""What a Word file's styles and lists make of a paragraph or a run."""

from xml.etree.ElementTree import Element

from .numbering import MAX_LEVELS, Level, next_label
from .package import number

MAX_PARENTS = 20
DIGITS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
DIGITS |= {"decimalZero": "01", "none": "none"}
OFF = (None, "0", "false", "off")


def value(element: Element, path: str) -> str | None:
    """Of a setting. One without a value is switched on."""
    found = element.find(path)
    return None if found is None else found.get("val", "1")


def _level(rule: Element) -> Level:
    format = value(rule, ".//numFmt") or ""
    return Level(
        template="-" if format == "bullet" else value(rule, "lvlText") or "",
        digits=DIGITS.get(format, "1"),
        start=number(value(rule, "start")),
        restarts=value(rule, "lvlRestart") != "0",
        arabic=value(rule, "isLgl") not in OFF,
    )


def _levels(parent: Element) -> dict[int, Level]:
    return {number(rule.get("ilvl")): _level(rule) for rule in parent.iter("lvl")}


class Styles:
    def __init__(self, styles: Element, lists: Element) -> None:
        self._styles = {style.get("styleId"): style for style in styles.iterfind("style")}
        self._known: dict[tuple[str, str], str | None] = {}
        self._counts: dict[str, dict[int, int]] = {}  # lists of one kind count on from each other
        self._lists: dict[str | None, tuple[str, dict[int, Level]]] = {}
        self._restarts: dict[str | None, list[int]] = {}
        kinds = {kind.get("abstractNumId", ""): kind for kind in lists.iterfind("abstractNum")}
        named = {name: id for id, kind in kinds.items() if (name := value(kind, "styleLink"))}
        same = {id: named.get(value(kind, "numStyleLink") or "", id) for id, kind in kinds.items()}
        rules = {id: _levels(kind) for id, kind in kinds.items()}
        for one in lists.iterfind("num"):
            if (kind := same.get(value(one, "abstractNumId") or "")) is not None:
                levels = {n: rules[kind].get(n, Level()) for n in range(MAX_LEVELS)} | _levels(one)
                for change in one.iterfind("lvlOverride[startOverride]"):
                    depth, start = number(change.get("ilvl")), number(value(change, "startOverride"))
                    levels[depth] = levels.get(depth, Level())._replace(start=start)
                    self._restarts.setdefault(one.get("numId"), []).append(depth)
                self._lists[one.get("numId")] = kind, levels

    def _inherited(self, name: str, path: str) -> str | None:
        if (name, path) not in self._known:
            found, style = None, self._styles.get(name)
            for _ in range(MAX_PARENTS):
                if style is None or (found := value(style, path)) is not None:
                    break
                style = self._styles.get(value(style, "basedOn") or "")
            self._known[name, path] = found
        return self._known[name, path]

    def setting(self, element: Element, path: str, *styles: str | None) -> str | None:
        """Its own, or else that of the first style that has one."""
        found = value(element, path)
        for style in styles:
            if found is None and style:
                found = self._inherited(style, path)
        return found

    def label(self, paragraph: Element) -> str:
        style = value(paragraph, "pPr/pStyle")
        if (id := self.setting(paragraph, "pPr/numPr/numId", style)) not in self._lists:
            return ""
        if value(paragraph, "pPr/rPr/del") or value(
            paragraph, "pPr/rPr/moveFrom"
        ):  # the next takes its number
            return ""
        kind, levels = self._lists[id]
        counts = self._counts.setdefault(kind, {})
        for depth in self._restarts.pop(id, ()):
            counts.pop(depth, None)
        return next_label(counts, levels, number(self.setting(paragraph, "pPr/numPr/ilvl", style)))
