"""Google Drive in memory, in place of the connector's client for its API."""

import re
from collections.abc import AsyncIterator
from hashlib import sha256

from pratique.connectors.drive.drive_api import DriveItem
from pratique.core.messages import File

from .outside import ZONE, file
from .scenario import Document, World

CONTAINS = re.compile(r"(name|fullText) contains '((?:[^'\\]|\\.)*)'")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _fits(document: Document, query: str) -> bool:
    """As in Drive, a word is not found inside another."""
    if not (asked := CONTAINS.match(query)):
        return True
    held = _words(document.name if asked[1] == "name" else f"{document.name} {document.text}")
    return all(any(word.startswith(wanted) for word in held) for wanted in _words(asked[2]))


class Client:
    def __init__(self, world: World) -> None:
        names = sorted(world.drive, key=lambda name: world.files[name].modified, reverse=True)
        self._files = {sha256(name.encode()).hexdigest()[:20]: world.files[name] for name in names}

    async def entry(self, id: str) -> DriveItem:
        its = self._files[id]
        kind, modified = file(its).content_type, its.modified.replace(tzinfo=ZONE)
        return DriveItem(id=id, name=its.name, mimeType=kind, modifiedTime=modified)

    async def listing(self, query: str, **_: object) -> AsyncIterator[DriveItem]:
        for id, document in self._files.items():
            if _fits(document, query):
                yield await self.entry(id)

    async def download(self, entry: DriveItem) -> File:
        return file(self._files[entry.id])
