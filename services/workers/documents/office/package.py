"""An office file as a zip archive of XML parts, whose elements and attributes go by their local names."""

import posixpath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from ....core.errors import Refusal
from ....core.language import tr
from .. import archives, xml_tree

MAX_DEPTH = 150  # a text box in a table takes about 20 levels


def _shorten_names(root: Element) -> None:
    level = [root]
    for _ in range(MAX_DEPTH):
        for element in level:
            if element.attrib:  # of two with one local name, the standard's is written before a program's own
                element.attrib = {_local(name): value for name, value in reversed(element.attrib.items())}
        level = [child for element in level for child in element]
    if level:
        raise Refusal(tr("it is nested too deeply; save it as a PDF"))


def _local(name: str) -> str:
    space, _, local = name.rpartition("}")
    return f"r:{local}" if space.endswith("relationships") else local


def number(text: str | None, default: int = 0) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else default


class Package:
    def __init__(self, content: bytes) -> None:
        self._archive, self._tags = archives.opened(content), 0
        self._unread = {
            entry.filename.lower().replace("\\", "/"): entry for entry in self._archive.infolist()
        }
        self._names = set(self._unread)

    def names(self, start: str) -> list[str]:
        return sorted(name for name in self._names if name.startswith(start))

    def content(self, name: str) -> bytes:
        """Empty the second time, or a small file could name one large part again and again."""
        if name.lower() not in self._names:
            raise Refusal(tr(archives.DAMAGED))
        entry = self._unread.pop(name.lower(), None)
        return archives.part(self._archive, entry) if entry else b""

    def parsed(self, content: bytes) -> Element:
        self._tags += content.count(b"<")
        if self._tags > xml_tree.MAX_TAGS:
            raise Refusal(
                tr("the XML has more than {most:,} tags; send a smaller file", most=xml_tree.MAX_TAGS)
            )
        _shorten_names(root := xml_tree.parsed(content) if content else Element(""))
        return root

    def xml(self, name: str) -> Element:
        return self.parsed(self.content(name))

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """The kind and target of a part's relationships, by id. The package's own name is empty."""
        folder, base = posixpath.split(name)
        listing, found = posixpath.join(folder, "_rels", f"{base}.rels"), {}
        for link in self.xml(listing) if listing.lower() in self._names else ():
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
            found[link.get("Id", "")] = link.get("Type", "").rpartition("/")[2], target
        return found
