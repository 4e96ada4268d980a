"""What has come into a folder, by Graph's delta query."""

from contextlib import suppress
from datetime import datetime

from .....core.errors import Refusal
from .....core.language import tr
from ....microsoft import Graph, Json, NotFound, NotUnderstood
from ....microsoft.graph import MAX_PAGES, parsed
from ...folders import NO_SUCH_FOLDER, NoSuchFolder
from .items import BASICS, Item, item, mails_in, newest_first, period

PREFER = "odata.maxpagesize=200"
MAX_FILTERED = 5000  # a delta query with a filter gives no more


def _follow(graph: Graph, api_url: str, link: object) -> Json:
    if not str(link).startswith(f"{(base := api_url.rstrip('/'))}/"):
        raise Refusal(tr("Microsoft's answer goes on at another server, which I do not follow."))
    return parsed(graph.request("GET", str(link).removeprefix(base), headers={"Prefer": PREFER}))


def _round(graph: Graph, api_url: str, page: Json) -> tuple[list[Item], str]:
    """A mail that was removed, or only marked as read, comes without its time of arrival."""
    mails: dict[str, Item] = {}
    for _ in range(MAX_PAGES):
        changes, last = page.get("value"), page.get("@odata.deltaLink")
        if not (isinstance(changes, list) and (last or page.get("@odata.nextLink"))):
            raise Refusal(tr("Microsoft gave an answer that I cannot read."))
        whole = (item(one) for one in changes if "receivedDateTime" in one and "parentFolderId" in one)
        mails |= {mail.id: mail for mail in whole}
        if last:
            return list(mails.values()), str(last)
        page = _follow(graph, api_url, page["@odata.nextLink"])
    raise Refusal(tr("Microsoft's answer has more than {most} pages. Ask for less.", most=MAX_PAGES))


def _anew(graph: Graph, api_url: str, folder: str, since: datetime) -> tuple[list[Item], str]:
    try:
        first = graph.get(f"{mails_in(folder)}/delta", prefer=PREFER, select=BASICS, filter=period(since))
    except NotFound:
        raise NoSuchFolder(tr(NO_SUCH_FOLDER)) from None
    return _round(graph, api_url, first)


def news(graph: Graph, api_url: str, folder: str, since: datetime, link: str) -> tuple[list[Item], str]:
    """Newest first, and the link for next time."""
    found = None
    if link.startswith(api_url):
        with suppress(NotFound, NotUnderstood):  # it has expired
            found = _round(graph, api_url, _follow(graph, api_url, link))
    mails, link = found or _anew(graph, api_url, folder, since)
    if len(mails) >= MAX_FILTERED:
        mails = list(newest_first(graph, folder, period(since)))
    wanted = (mail for mail in mails if mail.arrived >= since and not mail.is_draft)
    return sorted(wanted, key=lambda mail: mail.arrived, reverse=True), link
