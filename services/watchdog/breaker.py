"""A circuit breaker. A call whose answer is lost stays booked, so an outage must lose few of them.

A lost answer opens it. A call then waits for a probe that costs next to nothing, and goes alone, as a trial.
The trial's answer closes it.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from ..core.language import tr, tr_later, tr_n

RETRY_WINDOW_S = 15  # an outage as short as this passes unnoticed; after it, the owner is told at once
PAUSES_S = (30, 120, 480, 1800, 3600)  # after each trial in a row that was lost although its probe was not
NO_ANSWER = tr_later(
    "I cannot get an answer from {provider}: the connection fails or times out. Try again later."
)

T = TypeVar("T")


class NoAnswer(Exception):
    def __init__(self, *, sent: bool, timed_out: bool = False) -> None:
        self.sent, self.timed_out = sent, timed_out


class Outage(Exception):
    """The text is for the owner."""

    def __init__(self, text: str, *, retry: bool, after_s: float = 0, passes: bool = True) -> None:
        super().__init__(text)
        self.retry, self.after_s, self.passes = retry, after_s, passes


class _Opened(Exception):
    """The breaker opened while a call waited for its booking."""


Guard = Callable[[], None]  # called just before a booking; it raises if the call must not leave


class Breaker:
    def __init__(self, provider: str = "Anthropic") -> None:
        self._provider, self._open = provider, False
        self._retry_until = self._failed_at = self._paused_until = -math.inf
        self._lost_trials = 0
        self._turn = asyncio.Lock()

    async def call(self, send: Callable[[Guard], Awaitable[T]], probe: Callable[[], Awaitable[object]]) -> T:
        """`send` and `probe` raise NoAnswer, which becomes an Outage."""
        arrived = monotonic()
        try:
            while True:
                if not self._open:
                    with suppress(_Opened):
                        return await send(self._require_closed)
                async with self._turn:
                    if self._open:
                        return await self._trial(send, probe, arrived)
        except NoAnswer as failure:
            if not self._open:
                self._open, self._retry_until = True, monotonic() + RETRY_WINDOW_S
            if failure.timed_out:  # the owner has waited for minutes
                self._retry_until = -math.inf
            raise self._outage() from None

    def _require_closed(self) -> None:
        if self._open:
            raise _Opened

    async def _trial(
        self, send: Callable[[Guard], Awaitable[T]], probe: Callable[[], Awaitable[object]], arrived: float
    ) -> T:
        if arrived < self._failed_at or monotonic() < self._paused_until:  # one failure serves all who waited
            raise self._outage()
        probed = False
        try:
            await probe()
            probed = True
            answer = await send(lambda: None)
        except NoAnswer as failure:
            self._failed_at = monotonic()
            if probed and failure.sent:
                self._paused_until = monotonic() + PAUSES_S[min(self._lost_trials, len(PAUSES_S) - 1)]
                self._lost_trials += 1
            raise
        self._open, self._lost_trials = False, 0
        return answer

    def _outage(self) -> Outage:
        if (left_s := self._paused_until - monotonic()) <= 0:
            return Outage(tr(NO_ANSWER, provider=self._provider), retry=monotonic() < self._retry_until)
        cause = tr(
            "{provider}'s answers keep getting lost on the way, and each may be billed.",
            provider=self._provider,
        )
        advice = tr_n(
            "Try again in a minute, or restart Pratique to try at once.",
            "Try again in {n} minutes, or restart Pratique to try at once.",
            math.ceil(left_s / 60),
        )
        return Outage(f"{cause} {advice}", retry=False)
