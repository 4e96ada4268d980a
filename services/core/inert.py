"""Text that Telegram shows exactly as it is: nothing to tap, and nothing hidden."""

import re
import unicodedata
from collections.abc import Iterator

MESSAGE_UNITS = 4096
MAX_ENTITIES = 100

Span = tuple[int, int]

# Any word that Telegram might turn into a link, command, mention, hashtag, phone or card number.
_LIVE = re.compile(r"[/@#$]\w|\w[.。．｡]\S|://|\+\d|\d{7}")
_BLANK = "\u115f\u1160\u2800\u3164\uffa0\u034f"


def _hidden(char: str) -> bool:
    selector = "\ufe00" <= char <= "\ufe0e" or "\U000e0100" <= char <= "\U000e01ef"
    invisible = unicodedata.category(char) in ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
    return char not in "\n\t" and (invisible or selector or char in _BLANK)


def stripped(text: str) -> str:
    return "".join(char for char in text if not _hidden(char))


def escaped(text: str) -> str:
    return "".join(ascii(char)[1:-1] if _hidden(char) else char for char in text)


def units(text: str) -> int:
    """Telegram counts in UTF-16."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def pieces(text: str, *, inert: bool) -> Iterator[tuple[str, list[Span]]]:
    """Split a text into messages, each with the spans (offset, length) to mark as code."""
    start = 0
    while start < len(text):
        piece = text[start : start + MESSAGE_UNITS]
        while (over := units(piece) - MESSAGE_UNITS) > 0:
            piece = piece[: -max(over // 2, 1)]
        if start + len(piece) < len(text):
            cuts = (piece.rfind(gap, len(piece) // 2) + 1 for gap in "\n ")
            piece = piece[: next(filter(None, cuts), len(piece))]
        live = [word for word in re.finditer(r"\S+", piece) if inert and _LIVE.search(word[0])]
        if len(live) > MAX_ENTITIES:
            piece, live = piece[: live[MAX_ENTITIES].start()], live[:MAX_ENTITIES]
        start += len(piece)
        if piece.strip():
            yield piece, [(units(piece[: word.start()]), units(word[0])) for word in live]
