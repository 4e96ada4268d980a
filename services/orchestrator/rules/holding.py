"""Decides which messages wait for the end of quiet hours or for the digest. See docs/managing-rules.md."""

import time
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from ...core.labels import Label, from_vault
from ...core.language import tr, tr_later
from ...core.messages import Addressed
from ..stores.choices import any_from_vault
from ..stores.conversations import Turn
from ..stores.held import Held, HeldMessages
from ..stores.journal import Run
from . import digest
from .hours import Hours

if TYPE_CHECKING:
    from ..dependencies import Dependencies

# When a triggered rule's message is held. "as set": in quiet hours, for its digest, or as one of too many.
Hold = Literal["as set", "in quiet hours", "never"]

MAX_ALERTS_AN_HOUR = 10  # of one rule
MAX_HELD, MAX_HELD_BYTES = 500, 50_000_000  # for one owner. Then the digest comes early
DAILY, EARLY = tr_later("Your daily digest"), tr_later("Your digest comes early, because it is full")
AFTER_QUIET = tr_later("From your quiet hours")
TOO_MANY = tr_later(
    "This rule has sent you {most} messages within an hour. While it is that busy, the rest go into your "
    "digest at {time}. /rules can pause it."
)


def _held(to: Run | Addressed, label: Label, **fields: Any) -> Held:
    held = Held(label=label, topic=to.topic, **fields)
    if isinstance(to, Run) and to.routine:
        held.rule, held.heading, held.label = to.routine, to.heading, label | to.base
        turn = Turn(words="", name=to.turn.name, code=to.turn.code)
        held.writer = Run(owner=to.owner, topic=to.topic, turn=turn, now=to.now, routine=to.routine)
        held.writer.base, held.writer.vocabulary = to.base, to.vocabulary
    return held


class Holding:
    def __init__(self, deps: "Dependencies") -> None:
        self._deps, self._held = deps, HeldMessages(deps.store)

    def hours(self, owner: int) -> Hours:
        return Hours.of(self._deps.collection(owner, "profile"))

    def is_quiet(self, owner: int) -> bool:
        return self.hours(owner).is_quiet(datetime.fromtimestamp(time.time(), self._deps.settings.timezone))

    def silences(self, to: Run | Addressed) -> bool:
        """Whether what is not held, such as a card, is to make no sound."""
        return isinstance(to, Run) and bool(to.firing) and self.is_quiet(to.owner)

    def count(self, owner: int) -> int:
        return self._held.size(owner)[0]

    def takes(
        self, to: Run | Addressed, text: str, label: Label, *, in_digest: bool, hold: Hold, **more: Any
    ) -> bool:
        """False if it is to be sent now. What is from the vault always is, since it must not be stored."""
        run = to if isinstance(to, Run) else None
        if not (in_digest or (run and run.firing and hold != "never")):
            return False
        held = _held(to, label, text=text, **more)
        if from_vault(held.label) or any_from_vault(held.choices or []):
            return False
        if sum(len(file.content) for file in held.files) > MAX_HELD_BYTES / 2:
            return False  # if it is too large to send, its own run must be the one to fail
        quiet = self.is_quiet(to.owner)
        if run and not in_digest and hold == "as set":
            entry = self._deps.collection(run.owner, "reminder").get(run.routine)
            in_digest = bool(entry and entry.data.get("digest")) or not (quiet or self._may_alert(run))
        if not (in_digest or quiet):
            return False
        if run:
            self._deps.told.add(run.id, held.label)
        self._keep(to.owner, held, for_digest=in_digest)
        return True

    def takes_news(self, to: Addressed, heading: str, text: str, label: Label) -> bool:
        """About rules, and not from one of their runs."""
        if taken := self.is_quiet(to.owner) and not from_vault(label):
            self._keep(to.owner, _held(to, label, text=text, heading=heading), for_digest=False)
        return taken

    def keep_receipt(self, run: Run, token: str) -> None:
        self._keep(run.owner, _held(run, run.base, receipt=token), for_digest=True)

    def _may_alert(self, run: Run) -> bool:
        if self._held.may_alert(run.routine, MAX_ALERTS_AN_HOUR):
            return True
        if self._deps.told.is_news(run.routine, TOO_MANY):
            text = tr(TOO_MANY, most=MAX_ALERTS_AN_HOUR, time=self.hours(run.owner).digest_time)
            self._deps.tell(Addressed(owner=run.owner, topic=run.topic), f"{run.heading}\n{text}", run.base)
        return False

    def _keep(self, owner: int, held: Held, *, for_digest: bool) -> None:
        self._held.add(owner, held, for_digest=for_digest)
        count, size = self._held.size(owner)
        if count >= MAX_HELD or size >= MAX_HELD_BYTES:
            every = self._held.take(owner, digest=True)
            digest.send(self._deps, owner, tr(EARLY), every, silent=self.is_quiet(owner))

    def release(self, owner: int, now: datetime) -> None:
        """Sends what is due. Nothing stores when that is, so it follows a new setting, zone or clock."""
        if not self.count(owner):
            return
        hours, local = self.hours(owner), now.astimezone(self._deps.settings.timezone)
        oldest = self._held.oldest(owner, now.timestamp(), for_digest=True)
        if not hours.is_quiet(local):
            due = oldest is not None and oldest < hours.last_digest(local)
            digest.send(
                self._deps, owner, tr(DAILY if due else AFTER_QUIET), self._held.take(owner, digest=due)
            )
