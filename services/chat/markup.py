"""The little Markdown that replies may use. No markup can make a link, and all else stays as it is."""

import re

_MARKUP = re.compile(
    r"^```[\w+#-]{0,20}\n(?P<pre>(?:(?!```)[\s\S])+?)\n```$"
    r"|(?<!`)`(?P<code>[^`\n]+)`(?!`)"
    # Only around whole words, so that 2**3**4, f(**a, **b) and src/**/a/**/b are left alone.
    r"|(?<![\w*/)\]])\*\*(?![\s,)])(?P<bold>[^*\n]+)(?<![\s/(])\*\*(?![\w*])",
    re.MULTILINE | re.ASCII,
)


def parsed(source: str, plain: str = "") -> tuple[str, list[str]]:
    """The text without its markers, and for each character an entity type, or else `plain`."""
    text, end = "", 0
    styles: list[str] = []
    for found in _MARKUP.finditer(source):
        kind, before = str(found.lastgroup), source[end : found.start()]
        inner, marks = (
            parsed(found[kind], kind) if kind == "bold" else (found[kind], [kind] * len(found[kind]))
        )
        text, end = text + before + inner, found.end()
        styles += [plain] * len(before) + marks
    return text + source[end:], styles + [plain] * len(source[end:])
