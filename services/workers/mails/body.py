"""A mail's text, from the parts that a mail program would show."""

import re
from typing import NamedTuple

from ...core.errors import Refusal
from ...core.language import tr, tr_later
from ...core.messages import File
from ..documents import formats, html_text
from ..documents.kinds import charset_of, decoded, readable_kind
from .html_body import MailPage
from .links import Links
from .mime import Part

KINDS = ("text/plain", "text/html", "text/enriched")
UNDIVIDED = tr_later("[the parts of this mail could not be told apart, so its source follows]")
FEW_WORDS = 100


class Body(NamedTuple):
    texts: list[str]
    links: Links
    pictures: list[tuple[str, int | None]]  # as in MailPage


def _unflowed(text: str, delete_space: bool) -> str:
    """In format=flowed (RFC 3676), a line that ends in a space goes on in the next."""
    lines: list[tuple[str, list[str]]] = []
    goes_on = False
    for line in text.replace("\r\n", "\n").split("\n"):
        rest = line.lstrip(">")
        marks, rest = line[: len(line) - len(rest)], rest.removeprefix(" ")
        if not goes_on or lines[-1][0] != marks or rest == "-- ":
            lines.append((marks, []))
        goes_on = rest.endswith(" ") and rest != "-- "
        lines[-1][1].append(rest[:-1] if goes_on and delete_space else rest)
    joined = ((marks, "".join(pieces)) for marks, pieces in lines)
    return "\n".join(
        f"{marks} {rest}" if rest and (marks or rest[0] == ">") else marks + rest for marks, rest in joined
    )


def _text(part: Part, body: Body) -> str:
    file = File(name="", content_type=part.kind, content=part.content())
    if part.kind.startswith("multipart/"):  # its boundary is missing or malformed
        source = formats.tidy(file.content.decode(errors="replace"))
        return source and f"{tr(UNDIVIDED)}\n\n{source}"
    try:
        readable_kind(file)
        text = decoded(file.content, part.charset or charset_of(file), checked=False)
        if part.kind == "text/html":
            text = html_text.of(text, formats.MAX_TEXT_CHARS, page := MailPage(body.links))
            page.add_spelled_links()
            body.pictures.extend(page.pictures)
            return formats.tidy(text)
    except Refusal as refusal:
        return formats.unreadable(str(refusal))
    if part.parameter("format").lower() == "flowed":
        text = _unflowed(text, part.parameter("delsp").lower() == "yes")
    body.links.add_spelled(text := formats.tidy(text))
    return text


def _words(text: str) -> set[str]:
    """Without marks and URLs."""
    return set(re.findall(r"\w+", re.sub(r"\[[^\[\]]*]|https?:\S+", "", text).casefold()))


def _says_too_little(shown: str, alternative: str, has_pictures: bool) -> bool:
    """It is only marks, or its message is in its pictures."""
    words, others = _words(shown), _words(alternative)
    if not words:
        return True
    described = set(re.findall(r"\w+", shown.casefold()))
    return has_pictures and len(words) < FEW_WORDS and 2 * len(others - described) > len(others)


def read(shown: list[Part], alternatives: list[Part]) -> Body:
    body, unused = Body([], Links(), []), Body([], Links(), [])
    plain = "\n\n".join(_text(part, unused) for part in alternatives if part.kind == "text/plain")
    body.links.keep_spelled(plain)
    for part in shown:
        text = _text(part, body)
        repeats = part.unwrapped and body.texts and text.split() == body.texts[-1].split()
        if text and not repeats:
            body.texts.append(text)
    others = list(filter(None, (_text(part, body) for part in alternatives)))
    if _says_too_little("\n".join(body.texts), "\n".join(others), bool(body.pictures)):
        body.texts[:0] = others
    return body
