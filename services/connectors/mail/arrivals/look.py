"""Looks into one account's folders for mail that sets a rule off. It blocks."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import ParamSpec, Protocol, TypeVar

from ....core.errors import Refusal
from .. import survey
from ..backends.base import BATCH, Head
from ..backends.sessions import Session
from ..folders import INBOX, Folder, NoSuchFolder
from ..proof.keys import Keys
from ..refs import Place
from . import clocks
from .mails import Arrival, receiving
from .progress import Progress, Rule, Seen

LOOKUPS_S = 30  # for the keys of a backlog. Then its mail fires without them

Args = ParamSpec("Args")
Made = TypeVar("Made")


class OnLoop(Protocol):
    """Calls a function on the thread that has the service's store, and waits for it."""

    def __call__(self, function: Callable[Args, Made], /, *args: Args.args, **more: Args.kwargs) -> Made: ...


class Look:
    def __init__(
        self, session: Session, progress: Progress, on_loop: OnLoop, own: Mapping[int, Collection[str]]
    ) -> None:
        """`own`: each owner's addresses."""
        self._session, self._server, self._keys = session, session.server, Keys(session.store)
        self._progress, self._on_loop, self._own = progress, on_loop, own
        self._receiving, self._rules = receiving(session.folders), list[Rule]()
        self._tried: set[tuple[str, float]] = set()  # the rules that it has tried to catch up
        self.failures: dict[str, Refusal] = {}  # by folder: why its last look left mail out

    def _look_up_keys(self, folder: Folder) -> None:
        """Of all its new mail, whatever the rules are."""
        survey.note_new_mail(self._session, folder, self._keys)
        end = time.monotonic() + LOOKUPS_S
        while self._keys.look_up_due(self._session.account.name_server) and time.monotonic() < end:
            pass

    def _heads(self, places: list[Place]) -> list[Head]:
        """A mail that the server will not give must not hold up the others."""
        try:
            return self._server.heads(places)
        except Refusal as refusal:
            here = self._server.present(places)  # it fails too if the connection is lost
            if len(places) > 1:
                return [head for place in here for head in self._heads([place])]
            self.failures[places[0].folder] = refusal
            return []

    def _fire(self, folder: Folder, places: list[Place]) -> bool:
        """False if some could not be read."""
        by_uid = {place.uid: place.model_copy(update={"account": self._session.name}) for place in places}
        mails, batch = [Arrival(folder, by_uid[head.uid], head) for head in self._heads(places)], list[Seen]()
        for mail, uids in zip(mails, self._on_loop(self._progress.twins, mails), strict=True):
            twins = {seen.mail.place.uid for seen in batch if seen.mail.identity == mail.identity}
            if uids and folder == INBOX:  # elsewhere, a later one is more likely a copy
                earlier = [mail.place.model_copy(update={"uid": uid}) for uid in uids]
                twins |= {place.uid for place in self._server.present(earlier)}  # or it has only moved
            begun = (rule for rule in self._rules if rule.start is not None and mail.arrived >= rule.start)
            rules = [rule for rule in begun if mail.fits(rule.trigger, self._own[rule.owner])]
            batch.append(Seen(mail, len(twins), rules))
        if moves := self._on_loop(
            self._progress.renumbered, mails
        ):  # so that a run can still act on its mail
            self._session.moves.note(moves)
        self._on_loop(self._progress.fire, batch)
        return len(mails) == len(places)

    def _scan(self, folder: Folder, rules: list[Rule], *, anew: bool = False) -> bool:
        """For mail since the start of these rules. False if some could not be read."""
        since = datetime.fromtimestamp(min(rule.start or 0 for rule in rules), UTC)
        cursor = "" if anew else self._on_loop(self._progress.cursor, folder.name)
        places, onward = self._server.news(folder, since, cursor)
        if places and not anew:
            places = self._on_loop(self._progress.unseen, places)
        if places:
            self._look_up_keys(folder)
        done = [self._fire(folder, places[start : start + BATCH]) for start in range(0, len(places), BATCH)]
        if all(done) and not anew and onward != cursor:
            self._on_loop(self._progress.advance, folder.name, onward)
        return all(done)

    def _catch_up(self, rules: list[Rule]) -> None:
        """A mail may have been seen, for other rules, while word of these was on its way."""
        done = []
        for folder in self._receiving:
            try:
                done.append(self._scan(folder, rules, anew=True))
            except Refusal as refusal:
                done.append(folder != INBOX and isinstance(refusal, NoSuchFolder))
        for rule in rules:
            self._tried.add((rule.id, rule.since))
            rule.caught_up = all(done)
            self._on_loop(self._progress.save, rule)

    def into_inbox(self) -> None:
        self._rules = self._on_loop(self._progress.rules)
        for rule in self._rules:
            if rule.start is None:
                rule.start = clocks.start(self._session, rule.since)
                self._on_loop(self._progress.save, rule)
        if new := [r for r in self._rules if not (r.caught_up or (r.id, r.since) in self._tried)]:
            self._catch_up(new)
        self.failures.pop(INBOX.name, None)
        if self._rules:
            self._scan(INBOX, self._rules)
        self._keys.look_up_due(self._session.account.name_server)

    def into(self, folder: Folder) -> None:
        """Any folder, once the inbox has been looked into. Only keys are taken from Trash and the like."""
        self.failures.pop(folder.name, None)
        try:
            with suppress(NoSuchFolder):  # it is listed, but the server will not open it
                survey.note_new_mail(self._session, folder, self._keys)
                if self._rules and folder in self._receiving:
                    self._scan(folder, self._rules)
        except Refusal as refusal:
            self.failures[folder.name] = refusal

    def tidy(self) -> None:
        """Once each folder has been looked into."""
        self._keys.tidy()
        if not self.failures:
            self._on_loop(self._progress.tidy, [folder.name for folder in self._receiving])
