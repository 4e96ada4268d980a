"""Has a worker read each fetched page, and sets its rule off with what is new in it."""

import re
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ValidationError

from ...core.labels import ANYONE, LABEL, Label
from ...core.language import speaking, tr, tr_n
from ...core.messages import Job, Output
from ...core.privacy import secrecy
from ...core.rules import READ_PAGE, FeedEntry, PageFetched, PageRead, lane
from ...core.tools import TriggerItem
from ..records.changes import short
from ..records.collection import StoredRecord
from . import page_changes

if TYPE_CHECKING:
    from ..dependencies import Dependencies

MAX_NEW = 50  # entries in one fetch
MAX_KEYS = 30_000  # twice those of the largest feed
MAX_CAUSE_CHARS = 300
RUN = "page:"  # and the rule's id. It stands for a run in a job, which belongs to none
STEP = re.compile(r"(\d+\.\d+) (\d{1,18})")  # the watch's `since`, and the number of the fetch
WEB = Label(frozenset({ANYONE}), None, frozenset({"the web"}))
MIGRATIONS = ["CREATE TABLE pages_seen (rule TEXT PRIMARY KEY, owner INTEGER, data TEXT)"]


class Seen(BaseModel):
    """Of one rule's page. Its fetches are numbered."""

    since: float
    sent: int = 0  # the last fetch that went to the workers
    read: int = 0  # the newest that has come back
    baseline: int = 0
    kind: Literal["", "feed", "page"] = ""  # none until a fetch could be read
    text: str = ""
    keys: list[str] = []  # of a feed's entries, the last seen last
    failure_told: bool = False


def _label(entry: StoredRecord) -> Label:
    """Anyone can write a page. Which page it is was chosen by its address, which may be private."""
    return WEB | LABEL.validate_python(entry.data["filter"])


class Pages:
    def __init__(self, deps: "Dependencies") -> None:
        deps.store.migrate("pages_seen", MIGRATIONS)
        orphans = "DELETE FROM pages_seen WHERE rule NOT IN (SELECT id FROM entries)"
        deps.store.cleanups.append(lambda: deps.store.run(orphans))
        self._deps, self._store = deps, deps.store

    def _rule(self, owner: int, rule: str, since: float) -> tuple[StoredRecord, Seen] | None:
        """None unless it has been on ever since."""
        entry = self._deps.triggers.entry(owner, rule)
        if not entry or entry.data["since"] != since or entry.data["trigger"]["kind"] != "page":
            return None
        row = self._store.one("SELECT data FROM pages_seen WHERE rule = ?", rule)
        seen = Seen.model_validate_json(row["data"]) if row else None
        return entry, seen if seen and seen.since == since else Seen(since=since)

    def _save(self, owner: int, rule: str, seen: Seen) -> None:
        self._store.run("REPLACE INTO pages_seen VALUES (?, ?, ?)", rule, owner, seen.model_dump_json())

    def on_fetched(self, fetched: PageFetched) -> None:
        if not (found := self._rule(fetched.owner, fetched.rule, fetched.since)):
            return
        entry, seen = found
        seen.sent += 1
        self._save(fetched.owner, entry.id, seen)
        job = Job(
            run=RUN + entry.id,
            step=f"{seen.since!r} {seen.sent}",
            owner=fetched.owner,
            untrusted=True,
            triggered=True,
            secrecy=secrecy(_label(entry)),
            tool=READ_PAGE,
            args={"url": fetched.page.url or entry.data["trigger"]["url"]},
            files=[fetched.page],
        )
        self._deps.send("workers", job, lane(entry.id))

    def on_output(self, output: Output) -> bool:
        """False if it is not about a watched page."""
        if not output.run.startswith(RUN):
            return False
        rule, step = output.run.removeprefix(RUN), STEP.fullmatch(output.step)
        row = self._store.one("SELECT owner FROM pages_seen WHERE rule = ?", rule)
        if row and step and (found := self._rule(owner := row["owner"], rule, float(step[1]))):
            with speaking(self._deps.languages.of(owner)):
                self._take(owner, *found, int(step[2]), output)
            self._save(owner, rule, found[1])
        return True

    def _take(self, owner: int, entry: StoredRecord, seen: Seen, n: int, output: Output) -> None:
        try:
            read = PageRead.model_validate(output.value)
        except ValidationError:
            read = None
        if n <= seen.read:  # a repeat, or overtaken. It may hold entries that the feed has dropped since
            if read and read.entries and seen.kind == "feed":
                new = _unseen(seen, read.entries)
                self._fire_entries(owner, entry, new if n > seen.baseline else [])
            return
        seen.read = n
        if not read:
            self._failed(owner, entry, seen, output.error or tr("it is damaged, locked or too complex"))
        elif seen.kind == "feed" and read.entries is None:  # such as a notice of maintenance
            self._failed(owner, entry, seen, tr("it is no longer a feed"))
        elif seen.kind != ("page" if read.entries is None else "feed"):
            self._begin(owner, entry, seen, read)
        else:
            self._compare(owner, entry, seen, read)

    def _failed(self, owner: int, entry: StoredRecord, seen: Seen, cause: str) -> None:
        """Once, and at most daily for a page that keeps breaking and mending. A parser may word `cause`."""
        text = tr(
            "I cannot read its page: {cause}. I try again when it changes.",
            cause=cause[:MAX_CAUSE_CHARS].rstrip("."),
        )
        if not seen.failure_told and self._deps.told.is_news(f"{entry.id} {seen.since}", text):
            seen.failure_told = True
            self._deps.triggers.tell(owner, [entry], text, _label(entry))

    def _begin(self, owner: int, entry: StoredRecord, seen: Seen, read: PageRead) -> None:
        seen.baseline, seen.text, seen.failure_told = seen.read, read.text, False
        if read.entries is None:
            seen.kind = "page"
            text = tr_n(
                "I am watching this page for changes in its text, which now has {n} word.",
                "I am watching this page for changes in its text, which now has {n} words.",
                len(read.text.split()),
            )
        else:
            seen.kind = "feed"
            _unseen(seen, read.entries)
            text = tr("I am watching this feed for new entries. It has {n} now.", n=len(read.entries))
        self._deps.triggers.tell(owner, [entry], text, _label(entry))

    def _compare(self, owner: int, entry: StoredRecord, seen: Seen, read: PageRead) -> None:
        if seen.failure_told:
            seen.failure_told = False
            self._deps.triggers.tell(owner, [entry], tr("I can read its page again."))
        if read.entries is not None:
            self._fire_entries(owner, entry, _unseen(seen, read.entries))
        elif page_changes.bare(read.text) != page_changes.bare(seen.text):
            url, text = entry.data["trigger"]["url"], page_changes.worded(seen.text, read.text)
            item = TriggerItem(title=read.title, url=url, text=text)
            self._deps.triggers.fire_items(owner, entry.id, [item], _label(entry))
        seen.text = read.text

    def _fire_entries(self, owner: int, entry: StoredRecord, new: list[FeedEntry]) -> None:
        if skipped := new[:-MAX_NEW]:
            text = tr(
                "The feed has {n} new entries at once. I take the newest {most}, and skip those from "
                "“{first}” to “{last}”.",
                n=len(new),
                most=MAX_NEW,
                first=short(skipped[0].title or skipped[0].text),
                last=short(skipped[-1].title or skipped[-1].text),
            )
            self._deps.triggers.tell(owner, [entry], text, _label(entry))
        items = [TriggerItem(title=one.title, url=one.url, text=one.text) for one in new[-MAX_NEW:]]
        self._deps.triggers.fire_items(owner, entry.id, items, _label(entry))


def _unseen(seen: Seen, entries: list[FeedEntry]) -> list[FeedEntry]:
    """Those that have no known key. All count as seen afterwards."""
    keys, new = dict.fromkeys(seen.keys), []
    for one in entries:
        if keys.keys().isdisjoint(one.keys):
            new.append(one)
        for key in one.keys:
            keys[key] = keys.pop(key, None)  # to the end
    seen.keys = list(keys)[-MAX_KEYS:]
    return new
