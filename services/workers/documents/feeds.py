"""RSS and Atom to entries in plain text. Runs only in the confined child."""

import io
import re
from collections import Counter
from contextlib import suppress
from hashlib import sha256
from typing import Any
from urllib.parse import urljoin, urlsplit

from ...core.errors import Refusal
from ...core.language import english, tr
from ...core.messages import File
from ...core.rules import MAX_ENTRIES, MAX_ENTRY_CHARS, MAX_TITLE_CHARS, MAX_URL_CHARS, FeedEntry
from ..truncation import shortened
from . import html_text

HEAD_BYTES = 65_536
COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
ROOT = rb"(?:\w+:)?(?:rss|feed|RDF)[\s>]"
START = re.compile(rb"[^\w<]*+(?>(?:<br\b.*?(?=<\?xml))?)(?:<[?!][^<]*+)*+<" + ROOT, re.DOTALL)


def _tags(content: bytes) -> bytes:
    """In which tags can be sought, also if it is UTF-16."""
    return content.replace(b"\0", b"")


def is_feed(content: bytes) -> bool:
    """By its first element, since servers declare feeds as anything. PHP may print a warning before it."""
    return bool(START.match(COMMENT.sub(b"", _tags(content[:HEAD_BYTES]))))


def _check(tags: bytes) -> None:
    if b"<!ENTITY" in re.split(b"<" + ROOT, COMMENT.sub(b"", tags), maxsplit=1)[0]:
        raise Refusal(tr("the feed declares XML entities, which is unsafe"))
    if len(re.findall(rb"<(?:\w+:)?(?:item|entry)[\s>/]", tags)) > MAX_ENTRIES:
        raise Refusal(tr("the feed has more than {most:,} entries", most=MAX_ENTRIES))
    if not re.search(b"</" + ROOT, tags):  # half an entry would pass for a new one
        raise Refusal(tr("the feed breaks off before its end"))


def _plain(detail: Any, limit: int) -> str:
    text = detail.get("value", "") if detail else ""
    if text and "html" in detail.get("type", "") and re.search("[<&]", text):
        try:
            text = html_text.of(text, limit)
        except Refusal:  # one entry must not hide the others
            text = "[unreadable]"
    return shortened(text.encode(errors="replace").decode().strip(), limit)


def _link(entry: Any) -> str:
    """As the feed spells it. An episode of a podcast may have only its file."""
    links = {link.get("rel"): link.get("href", "") for link in reversed(entry.get("links", []))}
    guid = entry.get("link", "") if entry.get("link", "").startswith(("http://", "https://")) else ""
    return str(links.get("alternate") or guid or links.get("enclosure", "")).strip()


def _absolute(link: str, base: str) -> str:
    with suppress(ValueError):
        url = urljoin(base, link).replace(" ", "%20")
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and url.isprintable()
        if link and usable and len(url) <= MAX_URL_CHARS:
            return url
    return ""


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def _when(entry: Any) -> Any:
    return dict.get(entry, "published_parsed") or dict.get(entry, "updated_parsed")


def _entries(feed: Any, base: str) -> list[FeedEntry]:
    listed = feed.entries[::-1]
    if all(map(_when, listed)):
        listed.sort(key=_when)
    found, names = [], []
    for entry in listed:
        title = " ".join(_plain(entry.get("title_detail"), MAX_TITLE_CHARS).split())
        texts = (
            _plain(one, MAX_ENTRY_CHARS) for one in (*entry.get("content", []), entry.get("summary_detail"))
        )
        text, link, date = next(filter(None, texts), ""), _link(entry), dict.get(entry, "published", "")
        own_link = link if link != feed.feed.get("link") else ""
        names.append(name := entry.get("id") or own_link or (title or text, date))
        keys = [_digest(link, title, text, _when(entry)), _digest(name, link, title or text, date)]
        found.append(FeedEntry(title=title, url=_absolute(link, base), text=text, keys=keys))
    uses = Counter(names)
    for one, name in zip(found, names, strict=True):
        if uses[name] == 1:  # a name that several share says nothing
            one.keys.append(_digest(name))
    return found


def entries(file: File, base: str) -> list[FeedEntry]:
    """Oldest first. Each has a key for its content, one for its name and title, and one for its name alone:
    its id, or else its link, or else its title and date."""
    import feedparser

    _check(_tags(file.content))
    _, _, parameters = file.content_type.partition(";")
    feed = feedparser.parse(
        io.BytesIO(file.content),  # it would take bare bytes for the name of a file
        response_headers={"content-type": f"application/xml;{parameters}"},
        sanitize_html=False,  # no HTML is kept
        resolve_relative_uris=False,
    )
    if feed.bozo and not (feed.entries or feed.get("version")):
        raise Refusal(tr("the feed is damaged"))
    with english():  # or its keys would change with the owner's language
        return _entries(feed, base)
