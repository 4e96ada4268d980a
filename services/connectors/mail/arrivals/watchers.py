"""A thread for each account that a rule watches. It does the survey's work too, over the same connection."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Error as StoreError

from ....core.config.accounts import usable
from ....core.config.boot import Boot
from ....core.errors import Refusal
from ....core.storage.restoring import STORE
from ....core.storage.store import Store
from ...logins import SignInEnded
from ...watching.store import WatchStore
from .. import survey
from ..backends import sessions
from ..config import Mailbox
from ..imap_login import LoginRefused
from . import progress
from .look import Args, Look, Made, OnLoop
from .progress import Progress, Send

ROUND_S = 300  # each has a new login, and looks into the other folders once
AWAY_S = 1  # from the inbox, while it does
FIRST_PAUSE_S, MAX_PAUSE_S = 1, 60
STEADY_S = 2  # a connection that has worked for so long is opened again at once
TELL_AFTER_S = 300
NOT_RESTORED = f"{STORE}-watched"  # an empty file. A backup leaves out the files beside a store

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, boot: Boot, name: str, progress: Progress, on_loop: OnLoop) -> None:
        self._boot, self._name, self._progress, self._on_loop = boot, name, progress, on_loop
        self.changed, self.stopped = threading.Event(), False  # the rules have
        self._worked, self._failing_since = False, float("inf")

    def _note(self, failure: Exception | None) -> None:
        if failure:  # no other text than a refusal's is sure to quote nothing of a mail
            log.warning(
                "could not watch for mail: %s", failure if isinstance(failure, Refusal) else type(failure)
            )
        self._failing_since = min(self._failing_since, time.monotonic()) if failure else float("inf")
        if not failure or time.monotonic() - self._failing_since >= TELL_AFTER_S:
            with suppress(StoreError):  # on a full disk, say
                self._on_loop(self._progress.tell, bool(failure))

    def round(self, seconds: float = 0) -> None:
        """Looks into every folder, and keeps to the inbox until so many have passed."""
        settings, end = self._boot.settings, time.monotonic() + seconds
        accounts = settings.section(Mailbox).all
        own = {o: [a.address.lower() for a in usable(accounts, o).values()] for o in settings.telegram.owners}
        with sessions.login(self._boot, self._name).session(keep=False) as session:
            look, folders = Look(session, self._progress, self._on_loop, own), deque(session.folders.all)
            survey.running.add(self._name)
            while not self.stopped:
                self.changed.clear()
                look.into_inbox()
                self._worked = True
                if folders:
                    back = time.monotonic() + AWAY_S
                    while folders and time.monotonic() < back:
                        look.into(folders.popleft())
                    if not folders:
                        look.tidy()
                    continue
                self._note(next(iter(look.failures.values()), None))
                if time.monotonic() >= end:
                    return
                if not self.stopped:
                    session.server.wait(self.changed)
                folders.extend(folder for folder in session.folders.all if folder.name in look.failures)

    def forever(self) -> None:
        pause_s = 0
        while not self.stopped:
            began, self._worked = time.monotonic(), False
            try:
                self.round(ROUND_S)
            except Exception as error:
                survey.running.discard(self._name)
                self._note(error)
                if self._worked and time.monotonic() - began > STEADY_S:
                    pause_s = FIRST_PAUSE_S
                elif isinstance(error, SignInEnded):  # which no server hears of
                    pause_s = survey.PASS_S
                elif isinstance(error.__context__, LoginRefused):
                    pause_s = min(max(pause_s, survey.PASS_S) * 2, survey.MAX_PAUSE_S)
                else:
                    pause_s = min(pause_s * 2 or FIRST_PAUSE_S, MAX_PAUSE_S)
                self.changed.clear()
                if not self.stopped:
                    self.changed.wait(pause_s)
            else:
                pause_s = 0


def on_this_loop() -> OnLoop:
    loop = asyncio.get_running_loop()

    def on_loop(function: Callable[Args, Made], /, *args: Args.args, **more: Args.kwargs) -> Made:
        async def call() -> Made:
            return function(*args, **more)

        return asyncio.run_coroutine_threadsafe(call(), loop).result()

    return on_loop


class Watchers:
    def __init__(self, boot: Boot, store: Store, watches: WatchStore, send: Send, on_loop: OnLoop) -> None:
        self._boot, self._store, self._watches, self._send, self._on_loop = (
            boot,
            store,
            watches,
            send,
            on_loop,
        )
        self._accounts = boot.settings.section(Mailbox).all
        self._running: dict[str, Watcher] = {}

    def watcher(self, name: str) -> Watcher:
        address = self._accounts[name].address.lower()
        return Watcher(
            self._boot, name, Progress(self._store, self._watches, self._send, address), self._on_loop
        )

    def align(self, *, at_start: bool = False) -> set[str]:
        """Gives the accounts to watch. A watch is noted in the transaction that brings it. So one that is
        new `at_start` is in a new account or a restored store, and has no earlier mail to catch up on."""
        self._store.migrate("mail arrivals", progress.MIGRATIONS)
        if not (mark := self._boot.places.state(self._boot.name) / NOT_RESTORED).exists():
            progress.align(self._store, {}, from_now=True)
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        watched = [
            (name, (account.address.lower(), owner, watch.rule), watch.since)
            for owner, watch in self._watches.of_kind("mail")
            for name, account in usable(self._accounts, owner).items()
            if owner in self._boot.settings.telegram.owners
        ]
        progress.align(self._store, {key: since for _, key, since in watched}, from_now=at_start)
        return {name for name, *_ in watched}

    def run(self, *, at_start: bool = False) -> None:
        wanted = self.align(at_start=at_start)
        for name, watcher in list(self._running.items()):
            if name not in wanted:
                self._running.pop(name).stopped = True
                survey.relieved.discard(name)
            watcher.changed.set()
        for name in wanted - self._running.keys():
            survey.relieved.add(name)
            self._running[name] = self.watcher(name)
            threading.Thread(target=self._running[name].forever, daemon=True).start()
