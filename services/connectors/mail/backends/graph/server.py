"""The mail tools' server, for a Microsoft account."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time
from email.utils import parsedate_to_datetime
from itertools import islice
from threading import Event
from typing import Literal
from zoneinfo import ZoneInfo

from .....core.errors import OutcomeUnknown, Refusal
from .....core.language import tr
from .....core.storage.store import Store
from ....logins import Grant
from ....microsoft import Graph, Json, literal
from ...config import MailAccount
from ...declaration import MailSearch
from ...folders import INBOX, Folder, Folders, Role
from ...refs import Place
from ..base import GONE, POLL_S, Aliases, Flag, Head, Matches, Server, Thread
from . import delta, drafts, items, reading, tree
from .items import Item, counted, folder_id, item, mail_at, newest_first, period
from .mailbox import Mailbox
from .matching import GraphMatches
from .query import Query
from .uids import Uids

MAX_THREAD = 1000
MAX_LATEST = 1000  # the header block of each takes a request
GLANCE = 25  # of a folder's newest mails, to see what has arrived


def _change(flag: Flag, on: bool) -> Json:
    match flag:
        case "read":
            return {"isRead": on}
        case "flagged":
            return {"flag": {"flagStatus": "flagged" if on else "notFlagged"}}
        case "answered":
            values = {
                items.LAST_VERB: items.REPLIED if on else 0,
                items.ICON: items.REPLIED_ICON if on else -1,
                items.LAST_VERB_AT: items.moment(datetime.now(UTC)),
            }
            return {"singleValueExtendedProperties": [{"id": k, "value": str(v)} for k, v in values.items()]}
    raise Refusal(tr("Microsoft does not let me change whether a mail is a draft."))


class GraphServer:
    def __init__(self, graph: Graph, uids: Uids, api_url: str) -> None:
        self._api_url = api_url
        self._graph, self._uids, self._box = graph, uids, Mailbox(graph, uids)
        self._folders: list[Folder] = []
        self._unlisted: dict[str, int] = {}  # by folder: Graph counts some items that it does not list

    def folders(self) -> Folders:
        if not self._folders:
            found = dict(tree.walk(self._graph, self._uids.validity))
            for id in (id for id, folder in found.items() if folder == INBOX):
                self._box.inbox_id = id
            self._folders = list(found.values())
        return Folders(self._folders)

    def make(self, role: Role) -> Folder:
        made = self._graph.write("POST", "/me/mailFolders", json={"displayName": role})
        self._folders = []
        return Folder(str(made.get("id")), role)

    def others_may(self, right: Literal["r", "i"], folder: Folder) -> bool:
        """Graph does not show with whom a folder is shared."""
        return folder.foreign

    def matches(self, query: MailSearch, zone: ZoneInfo, aliases: Aliases, folders: list[Folder]) -> Matches:
        return GraphMatches(self._box, Query(query, zone, aliases), folders)

    def thread(self, place: Place, folders: list[Folder]) -> Thread:
        if not (asked := self._box.items([place], "conversationId").get(place.uid)):
            raise Refusal(tr(GONE))
        start = next((f for f in self.folders().all if f.name == place.folder), None)
        bounds = f"{period()} and conversationId eq {literal(asked.conversation_id)}"
        linked = list(islice(newest_first(self._graph, None, bounds), MAX_THREAD + 1))
        by_id = {self._box.id_of(folder.name): folder for folder in folders}
        mails = [
            (by_id[mail.parent_folder_id], mail)
            for mail in linked[:MAX_THREAD]
            if mail.parent_folder_id in by_id and not mail.is_draft and mail.id != asked.id
        ]
        mails.append((start or Folder(place.folder, place.folder), asked))
        return Thread(self._box.hits(mails, folders), cut=len(linked) > MAX_THREAD)

    def present(self, places: list[Place]) -> list[Place]:
        here = self._box.items(places)
        return [place for place in places if place.uid in here and place.validity == self._uids.validity]

    def heads(self, places: list[Place], *, only: Collection[str] = (), whole_below: int = 0) -> list[Head]:
        return reading.heads(self._box, places, only, whole_below)

    def wholes(self, places: list[Place]) -> dict[int, bytes]:
        return reading.wholes(self._box, places)

    def _places(self, folder: Folder, uids: Collection[int]) -> list[Place]:
        return [self._uids.place(folder.name, uid) for uid in uids]

    def latest(self, folder: Folder, most: int) -> list[Place]:
        listing = newest_first(self._graph, folder.name, f"{period()} and isDraft eq false", top=most)
        uids = self._uids.of((folder.name, mail) for mail in islice(listing, min(most, MAX_LATEST)))
        return self._places(folder, uids[::-1])

    def arrivals(self, folder: Folder, since: date, last_seen: Callable[[str], int]) -> list[Place]:
        """One request, as long as the folder has as many mails of that period as have a UID."""
        name, start = folder.name, datetime.combine(since, time(), UTC)
        mails, count = counted(self._graph, name, period(start), GLANCE)
        listed = self._uids.of((name, mail) for mail in mails)
        if len(uids := self._uids.since(name, start)) + self._unlisted.get(name, 0) != count:
            if len(mails) < count:
                listed = self._uids.of(
                    (name, mail) for mail in newest_first(self._graph, name, period(start))
                )
            self._box.items(self._places(folder, set(uids) - set(listed)))  # it forgets those that are gone
            self._unlisted[name] = count - len(uids := self._uids.since(name, start))
        last = last_seen(self._uids.validity)
        return self._places(folder, [uid for uid in uids if uid > last])

    def news(self, folder: Folder, since: datetime, cursor: str) -> tuple[list[Place], str]:
        mails, link = delta.news(self._graph, self._api_url, folder.name, since, cursor)
        return self._places(folder, sorted(self._uids.of((folder.name, mail) for mail in mails))), link

    def wait(self, wanted: Event) -> None:
        """Graph tells of new mail only at a public address."""
        wanted.wait(POLL_S)

    def came_at(self, folder: Folder, arrived: int, message_id: str) -> list[Place]:
        second = period(datetime.fromtimestamp(arrived, UTC), datetime.fromtimestamp(arrived + 1, UTC))
        mails = list(newest_first(self._graph, folder.name, second))
        return self._places(folder, sorted(self._uids.of((folder.name, mail) for mail in mails)))

    def clock(self) -> float | None:
        answer = self._graph.request("GET", "/me/mailFolders/inbox", params={"select": "id"})
        with suppress(ValueError):
            return parsedate_to_datetime(answer.headers.get("date", "")).timestamp()
        return None

    def _to_each(self, places: list[Place], act: Callable[[int, Item], object]) -> None:
        if {place.uid for place in places} != (mails := self._box.items(places)).keys():
            raise Refusal(tr(GONE))
        for done, (uid, mail) in enumerate(mails.items()):
            try:
                act(uid, mail)
            except Refusal as refusal:
                if not done:
                    raise
                text = tr(
                    "I got through {n} of {total} mails. {cause}", n=done, total=len(mails), cause=refusal
                )
                raise OutcomeUnknown(text) from None

    def _written(self, method: str, path: str, body: Json) -> Item:
        answer = self._graph.write(method, path, json=body)
        try:
            return item(answer)
        except Refusal as refusal:
            raise OutcomeUnknown(*refusal.args) from None

    def move(self, places: list[Place], target: str) -> dict[int, Place]:
        now: dict[int, Place] = {}

        def move(uid: int, mail: Item) -> None:
            moved = self._written("POST", f"{mail_at(mail.id)}/move", {"destinationId": folder_id(target)})
            now[uid] = self._uids.anew(target, moved)

        self._to_each(places, move)
        return now

    def set_flag(self, places: list[Place], flag: Flag, on: bool) -> None:
        change = _change(flag, on)
        self._to_each(
            places, lambda uid, mail: self._uids.keep(uid, self._written("PATCH", mail_at(mail.id), change))
        )

    def delete(self, places: list[Place]) -> None:
        self._to_each(places, lambda _, mail: drafts.delete(self._graph, mail.id))
        self._uids.forget(place.uid for place in places)

    def save_draft(self, message: bytes) -> Place | None:
        draft = drafts.save(self._graph, message)
        return self._uids.anew(draft.parent_folder_id, draft)

    def keep_copy(self, message: bytes) -> None:
        """Graph files the copy itself."""


@contextmanager
def opened(account: MailAccount, grant: Grant, store: Store) -> Iterator[Server]:
    with Graph(account.api_url, grant) as graph:
        yield GraphServer(graph, Uids(store, account.address), account.api_url)


def check(account: MailAccount, grant: Grant, store: Store) -> str:
    """Lists the folders, searches the inbox by a word and a date, and reads a header block."""
    with opened(account, grant, store) as server:
        server.folders()
        query = MailSearch(text="pratique", since=datetime.now(UTC).date())
        server.matches(query, ZoneInfo("UTC"), {}, [INBOX]).newest(1)
        if (newest := server.latest(INBOX, 1)) and not server.heads(newest):
            raise Refusal(tr("Microsoft lists a mail, but does not give it to me. Try again later."))
    return "Microsoft accepts the sign-in, and a search works"
