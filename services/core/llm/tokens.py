"""An estimate of tokens, since no API that all servers have counts them.

The watchdog refuses by it what a model has no room for, so the workers cut a long text by the same.
"""

import re

PIECE = re.compile(r"[A-Za-z]{1,5}|[^ ]| {2,8}")
PICTURE_TOKENS = 1500


def tokens(text: str) -> int:
    """A short word, a digit or a sign is one. A character outside ASCII is one and a half, or more."""
    return PIECE.subn("", text)[1] + (len(text.encode(errors="replace")) - len(text)) // 2
