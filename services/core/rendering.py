"""What a reader sees of Markdown. Entities, escapes and tags can hide a link from a search of the source."""

import re
from html.parser import HTMLParser

REFERENCE = re.compile(r"(?<![\w./-])[\w.-]+/[\w.-]+[#@]\w+")  # GitHub links it to that repository


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text: list[str] = []
        self.targets: list[str] = []

    def handle_data(self, data: str) -> None:
        self.text.append(data)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if value and name in ("href", "src", "srcset")]


def rendered(markdown: str) -> list[str]:
    """Its text, then the target of each link and picture, spelled as a link."""
    from markdown_it import MarkdownIt

    page = _Page()
    page.feed(MarkdownIt().enable(["strikethrough", "table"]).render(markdown))
    page.close()
    text = "".join(page.text)
    return [text, *(to if "://" in to else f"link://{to}" for to in page.targets + REFERENCE.findall(text))]
