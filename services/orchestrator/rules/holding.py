"""Decides which messages wait for the end of quiet hours or for the digest. See docs/managing-rules.md."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from ...core.labels import Label, from_vault
from ...core.language import tr, tr_later
from ...core.messages import Addressed
from ..stores.choices import any_from_vault
from ..stores.conversations import Outcome, Turn
from ..stores.held import Held, HeldMessages
from ..stores.journal import Run
from . import digest
from .hours import Hours

if TYPE_CHECKING:
    from ..dependencies import Dependencies

# When a triggered rule's message is held. "usual": in quiet hours, for its digest, or as one of too many.
Hold = Literal["usual", "quiet", "digest", "never"]

MAX_ALERTS_AN_HOUR = 10  # of one rule
ALERT_CHARS = 4096  # Telegram's limit. A longer text counts as several
MAX_HELD, MAX_HELD_BYTES = 500, 50_000_000  # for one owner. Then the digest comes early
DAILY, EARLY = tr_later("Your daily digest"), tr_later("Your digest comes early, because it is full")
AFTER_QUIET = tr_later("From your quiet hours")
TOO_MANY = tr_later(
    "This rule has sent you {most} messages within an hour. While it is that busy, the rest go into your "
    "digest at {time}. /rules can pause it."
)


def _held(run: Run, label: Label, **fields: Any) -> Held:
    turn = Turn(words="", name=run.turn.name, code=run.turn.code)
    writer = Run(id=run.id, owner=run.owner, topic=run.topic, turn=turn, now=run.now, routine=run.routine)
    writer.base, writer.vocabulary = run.base, run.vocabulary
    label |= run.base
    return Held(label=label, topic=run.topic, rule=run.routine, heading=run.heading, writer=writer, **fields)


class Holding:
    def __init__(self, deps: "Dependencies") -> None:
        self._deps, self._held = deps, HeldMessages(deps.store)

    def hours(self, owner: int) -> Hours:
        return Hours.of(self._deps.collection(owner, "profile"))

    def is_quiet(self, owner: int) -> bool:
        return self.hours(owner).is_quiet(datetime.fromtimestamp(time.time(), self._deps.settings.timezone))

    def silences(self, run: Run) -> bool:
        """Whether what is not held, such as a card, is to make no sound."""
        return bool(run.firing) and self.is_quiet(run.owner)

    def count(self, owner: int) -> int:
        return self._held.size(owner)[0]

    def erase(self, owner: int, holds: Callable[[str], bool]) -> int:
        return self._held.erase(owner, holds)

    def takes(self, run: Run, text: str, label: Label, hold: Hold, **more: Any) -> bool:
        """False if it is to be sent now. What is from the vault always is, since it must not be stored."""
        for_digest = hold == "digest"
        if hold == "never" or not (run.firing or for_digest):
            return False
        held = _held(run, label, text=text, **more)
        if from_vault(held.label) or any_from_vault(held.choices or []):
            return False
        if sum(len(file.content) for file in held.files) > MAX_HELD_BYTES / 2:
            return False  # if it is too large to send, its own run must be the one to fail
        quiet = self.is_quiet(run.owner)
        if hold == "usual":
            entry = self._deps.collection(run.owner, "reminder").get(run.routine)
            wanted = bool(entry and entry.data.get("digest"))
            for_digest = wanted or not (quiet or self._may_alert(run.owner, run.routine, held, run.base))
        if taken := for_digest or quiet:
            self._deps.told.add(run.id, held.label)
            self._keep(run.owner, held, for_digest=for_digest)
        return taken

    def takes_news(self, to: Addressed, heading: str, text: str, label: Label) -> bool:
        """About rules, and not from one of their runs. It has a limit of its own: a site can cause it."""
        if from_vault(label):
            return False
        held, quiet = Held(text=text, label=label, topic=to.topic, heading=heading), self.is_quiet(to.owner)
        if taken := quiet or not self._may_alert(to.owner, heading, held, label):
            self._keep(to.owner, held, for_digest=not quiet)
        return taken

    def keep_receipt(self, run: Run, token: str) -> None:
        self._keep(run.owner, _held(run, run.base, receipt=token), for_digest=True)

    def ended(self, run: Run, outcome: Outcome) -> None:
        if run.routine:
            self._held.note_outcome(run.id, outcome)

    def _may_alert(self, owner: int, rule: str, held: Held, heading_label: Label) -> bool:
        messages = 1 + len(held.text) // ALERT_CHARS + len(held.files)
        if self._held.may_alert(rule, MAX_ALERTS_AN_HOUR, messages):
            return True
        if self._deps.told.is_news(rule, TOO_MANY):
            text = tr(TOO_MANY, most=MAX_ALERTS_AN_HOUR, time=self.hours(owner).digest_time)
            self._deps.tell(
                Addressed(owner=owner, topic=held.topic), f"{held.heading}\n{text}", heading_label
            )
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
