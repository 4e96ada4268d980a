"""A page that a rule watches, as a feed's entries or as its visible text. Runs only in the confined child."""

from turbohtml import Element

from ...core.errors import Refusal
from ...core.language import english, tr
from ...core.messages import File
from ...core.rules import MAX_PAGE_CHARS, MAX_TITLE_CHARS, PageRead
from ..truncation import shortened
from . import feeds, formats, html_text
from .kinds import charset_of, decoded, kind_of


class Visible(html_text.Page):
    """Also notes the title."""

    title = ""

    def open(self, element: Element) -> bool:
        if element.tag == "head" and (titles := element.select("title")):
            self.title = " ".join(titles[0].text.split())
        return element.attr("hidden") is None and element.tag != "iframe" and super().open(element)


def _page(file: File) -> PageRead:
    if (kind := kind_of(file)) not in ("html", "xml", "text", "pdf"):
        raise Refusal(tr("it is not a web page, a feed, a text or a PDF"))
    if kind != "text" and not file.content:
        raise Refusal(tr("it is empty"))
    page = Visible()
    try:
        with english():  # or its marks would change with the owner's language
            if kind == "html":
                text = html_text.of(decoded(file.content, charset_of(file)), MAX_PAGE_CHARS, page)
            else:
                text = formats.text_of(file, MAX_PAGE_CHARS)
    except Refusal:  # whose advice is for someone who has sent a file
        raise Refusal(tr("it is damaged, locked or too complex")) from None
    if len(text) > MAX_PAGE_CHARS:  # a change in the rest would go unseen
        raise Refusal(tr("it has more than {most:,} characters of text", most=MAX_PAGE_CHARS))
    if kind != "text" and not text.strip():
        raise Refusal(tr("it shows no text, perhaps because it needs JavaScript"))
    return PageRead(title=shortened(page.title, MAX_TITLE_CHARS), text=text.encode(errors="replace").decode())


def read(file: File, url: str) -> object:
    found = PageRead(entries=feeds.entries(file, url)) if feeds.is_feed(file.content) else _page(file)
    return found.model_dump()
