"""A long text's start, for a line of a message."""


def cut(text: str, most: int) -> str:
    """The mark comes on top of `most` characters."""
    return text if len(text) <= most else f"{text[:most]}…"
