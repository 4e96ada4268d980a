"""A file that is too large for one mail comes in parts. To a plan it is one, whose id lists theirs."""

from collections.abc import Sequence
from itertools import pairwise

LATER = "+"  # ends the id of each part but the first. Only the orchestrator gives ids


def joined(parts: Sequence[str]) -> str:
    return " ".join(parts)


def ids(id: str) -> list[str]:
    return id.split(" ")


def name(whole: str, n: int, count: int) -> str:
    stem, _, ending = whole.rpartition(".")
    return f"{stem}-{n}-of-{count}.{ending}" if count > 1 else whole


def mails(attachments: Sequence[str]) -> list[slice]:
    """Which of the files with these ids go into each mail."""
    starts = [n for n, id in enumerate(attachments) if n and id.endswith(LATER)]
    return [slice(*span) for span in pairwise([0, *starts, len(attachments)])]
