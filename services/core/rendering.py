"""What a reader could be shown of Markdown: entities, escapes and tags can hide a link in the source.

No parser is used, because one that reads a text differently from GitHub's would let a link through.
"""

import html
import re

MARKS = re.compile(r"""<!--.*?-->|<(?:"[^"<]*"|'[^'<]*'|[^<>"'])*>|[*~`\\]""", re.DOTALL)
TARGETS = re.compile(
    r"""
      (?: \]\( | \]: ) [\s<>]* ( [^\s()<>/:]* [/:] [^\s()<>]* )    # one that leaves the page
    | \b (?: href | src | srcset ) \s* = [\s"']* ( [^\s"'>]+ )
    | (?<![\w./-]) ( [\w.-]+ / [\w.-]+ [#@] \w+ )                  # GitHub links it to a repository
    """,
    re.VERBOSE | re.IGNORECASE,
)


def rendered(markdown: str) -> list[str]:
    """Its text with and without marks, then each target of a link or picture, spelled as a link."""
    markdown = re.sub(r"&#\d{50,}", "", markdown)  # too long to decode, and bait as it stands
    texts = [html.unescape(text) for text in (markdown, MARKS.sub("", markdown))]
    targets = {"".join(found) for text in texts for found in TARGETS.findall(text)}
    return [*texts, *(to if "://" in to else f"link://{to}" for to in sorted(targets))]
