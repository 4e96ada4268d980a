"""Fetches each watched page in its turn, and passes it on unread if its bytes have changed."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from ...core.errors import Refusal
from ...core.language import speaking, tr
from ...core.messages import Message
from ...core.rules import PageFetched, PageTrigger, Watch, WatchNews, lane
from ...core.storage.store import Store
from .store import WatchStore

LONGEST_SLEEP_S = 60  # the machine may be suspended, or its clock be set
FIRST_RETRY_S = 300
LASTING_S = 1800
MAX_RETRY_AFTER_S = 7 * 86_400
MIGRATIONS = ["CREATE TABLE page_checks (rule TEXT, since REAL, data TEXT, PRIMARY KEY (rule, since))"]

log = logging.getLogger(__name__)


class Check(BaseModel):
    """The last one of a page."""

    at: float = 0
    wait_s: float = 0  # until the next
    digest: str = ""  # of the bytes that were last passed on
    url: str = ""  # where they came from, after redirects
    conditions: dict[str, str] = {}  # the headers that ask it only for a newer version
    failing_since: float | None = None
    failure_told: bool = False


class Pages:
    def __init__(
        self,
        store: Store,
        watches: WatchStore,
        send: Callable[[str, Message, int], None],
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        *,
        allowed: bool,
    ) -> None:
        """`allowed`: the config has [web]."""
        store.migrate("page_checks", MIGRATIONS)
        self._store, self._watches, self._send, self._spawn = store, watches, send, spawn
        self._allowed, self._wake = allowed, asyncio.Event()
        self._fetching: set[tuple[str, float]] = set()
        watches.listeners.append(self._refresh)

    def _on(self) -> set[tuple[str, float]]:
        return {(watch.rule, watch.since) for _, watch in self._watches.of_kind("page")}

    def _refresh(self) -> None:
        for gone in set(map(tuple, self._store.all("SELECT rule, since FROM page_checks"))) - self._on():
            self._store.run("DELETE FROM page_checks WHERE rule = ? AND since = ?", *gone)
        self._wake.set()

    def _last(self, watch: Watch) -> Check:
        sql = "SELECT data FROM page_checks WHERE rule = ? AND since = ?"
        row = self._store.one(sql, watch.rule, watch.since)
        return Check.model_validate_json(row["data"]) if row else Check()

    def start_due(self) -> float:
        """Each in a task of its own, so a slow site delays no other. Returns the seconds until the next."""
        sleep, now = float(LONGEST_SLEEP_S), time.time()
        for owner, watch in self._watches.of_kind("page"):
            if (watch.rule, watch.since) in self._fetching:
                continue
            check = self._last(watch)
            if check.at <= now < check.at + check.wait_s:
                sleep = min(sleep, check.at + check.wait_s - now)
            else:
                self._fetching.add((watch.rule, watch.since))
                self._spawn(self._visit(owner, watch, check))
        return sleep

    async def run(self) -> None:
        while True:
            self._wake.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self.start_due())

    async def _visit(self, owner: int, watch: Watch, check: Check) -> None:
        try:
            with speaking(self._watches.language(owner)):
                messages = await self._fetch(owner, watch, check)
                with self._store.transaction(durable=bool(messages)):
                    if (watch.rule, watch.since) in self._on():
                        row = watch.rule, watch.since, check.model_dump_json()
                        self._store.run("REPLACE INTO page_checks VALUES (?, ?, ?)", *row)
                        for message in messages:
                            self._send("orchestrator", message, lane(watch.rule))
        except (sqlite3.Error, OSError) as error:  # a full disk. The page stays due
            log.error("could not store a watched page: %s", type(error).__name__)
            await asyncio.sleep(FIRST_RETRY_S)
        self._fetching.discard((watch.rule, watch.since))
        self._wake.set()

    async def _fetch(self, owner: int, watch: Watch, check: Check) -> list[Message]:
        """Brings `check` up to date, and gives what the orchestrator is to hear."""
        from ..web import pages  # a service with no page to watch does without httpx

        assert isinstance(watch.trigger, PageTrigger)
        check.at, check.wait_s = time.time(), watch.trigger.every_minutes * 60
        try:
            if not self._allowed:
                raise Refusal(tr("config.toml has no [web]."))
            page = await pages.fetch_if_changed(watch.trigger.url, check.url, check.conditions)
        except Exception as error:  # no site may end the service, as it would again after each start
            if not isinstance(error, Refusal):
                log.exception("a watched page failed")
                error = Refusal(tr("That site broke off, or its answer is damaged."))
            asked_s = error.retry_after_s if isinstance(error, pages.TurnedAway) else 0
            text = _failed(check, str(error), min(asked_s, MAX_RETRY_AFTER_S))
            return [WatchNews(owner=owner, rules=[watch.rule], text=text)] if text else []
        messages: list[Message] = []
        if check.failure_told and check.digest:  # after a first fetch, the orchestrator says that it works
            messages.append(
                WatchNews(owner=owner, rules=[watch.rule], text=tr("I can fetch its page again."))
            )
        check.failing_since, check.failure_told = None, False
        if page:
            digest = sha256(page.file.content).hexdigest()
            if digest != check.digest:
                messages.append(PageFetched(owner=owner, rule=watch.rule, since=watch.since, page=page.file))
            check.digest, check.url, check.conditions = digest, page.file.url, page.conditions
        return messages


def _failed(check: Check, cause: str, retry_after_s: float) -> str:
    """Notes a failure. Gives what to tell the owner, if it is time to."""
    if check.failing_since is None or check.failing_since > check.at:
        check.failing_since = check.at
    failing_s = check.at - check.failing_since
    check.at = time.time()  # the site counts from its answer
    check.wait_s = max(min(check.wait_s, max(failing_s, FIRST_RETRY_S)), retry_after_s)
    if check.failure_told or (check.digest and failing_s + retry_after_s < LASTING_S):
        return ""
    check.failure_told = True
    return tr("I cannot fetch its page. {cause} I keep trying, and will tell you when it works.", cause=cause)
