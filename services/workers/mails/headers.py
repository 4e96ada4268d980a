"""A mail's headers as text. They are read as leniently as mail programs read them."""

import base64
import binascii
import re
from itertools import groupby

from ..documents.kinds import decoded

_WORD = re.compile(r"=\?([\w.:-]+)(?:\*[\w-]*)?\?([bq])\?([^?]*)\?=", re.IGNORECASE | re.ASCII)
QUOTED = r'"((?:[^"\\]|\\.)*+)"'
_BEFORE_ADDRESS = re.compile(rf"((?:{QUOTED}|<[^<>@]*+>(?=[^<]*+<)|[^<])*+)<")


def _bytes(raw: str) -> bytes:
    return raw.encode(errors="surrogateescape")


def _word(found: re.Match[str]) -> tuple[str | None, bytes]:
    if found[2] in "qQ":
        return found[1].lower(), binascii.a2b_qp(_bytes(found[3]), header=True)
    try:
        return found[1].lower(), base64.b64decode(_bytes(found[3]) + b"==")
    except binascii.Error:
        return None, _bytes(found[0])


def words(raw: str) -> str:
    """One line, with its encoded words decoded. A character may be split over two of them."""
    pieces: list[tuple[str | None, bytes]] = []
    end = 0
    for found in _WORD.finditer(raw):
        if (between := raw[end : found.start()]).strip():
            pieces.append((None, _bytes(between)))
        pieces.append(_word(found))
        end = found.end()
    pieces.append((None, _bytes(raw[end:])))
    text = ""
    for name, run in groupby(pieces, key=lambda piece: piece[0]):
        content = b"".join(piece for _, piece in run)
        if name and name != "us-ascii":
            text += decoded(content, name)
        else:
            text += (
                content.decode() if content.isascii() else decoded(content.replace(b"\0", b""), checked=False)
            )
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text).split())


def display_name(raw: str) -> str:
    """What stands before an address in brackets, or else in a comment after a bare one."""
    found = _BEFORE_ADDRESS.match(raw) or re.match(r"[^(]*+\((.*)\)", raw)
    name = re.sub(QUOTED, lambda quoted: re.sub(r"\\(.)", r"\1", quoted[1]), found[1]) if found else ""
    return words(name)
