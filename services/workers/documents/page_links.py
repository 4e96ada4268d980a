"""The links of a fetched page, for a delegate to follow. Runs only in the confined child."""

from contextlib import suppress
from urllib.parse import urldefrag, urljoin

from . import html_text

MAX_LINKS = 200
MAX_ANCHORS = 5000  # that are looked at
MAX_URL_CHARS = 500
MAX_TEXT_CHARS = 80
AROUND_THE_TEXT = "nav, header, footer, aside"


def of(html: str, url: str) -> list[dict[str, str]]:
    """Each web address once, and those of menus last."""
    root, found = html_text.parsed(html), dict[str, str]()
    anchors = sorted(
        root.select("a[href]")[:MAX_ANCHORS], key=lambda a: a.closest(AROUND_THE_TEXT) is not None
    )
    base = root.select_one("base[href]")
    for anchor in anchors:
        with suppress(ValueError):
            start = urljoin(url, base.attr("href") or "") if base else url
            target = urldefrag(urljoin(start, (anchor.attr("href") or "").strip())).url.replace(" ", "%20")
            if target.startswith(("http://", "https://")) and target != url and len(target) <= MAX_URL_CHARS:
                found[target] = found.get(target) or " ".join(anchor.text.split())[:MAX_TEXT_CHARS]
    return [{"text": text, "url": target} for target, text in list(found.items())[:MAX_LINKS]]
