"""What model calls cost. A call is booked at its worst case before it leaves, and settled afterwards."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from decimal import Decimal
from uuid import uuid4

from ..core.settings import Refusal, Settings
from ..core.store import Store
from .requests import Tokens

MICRO = 1_000_000
MIGRATIONS = [
    """CREATE TABLE calls (id TEXT PRIMARY KEY, at REAL, caller TEXT, model TEXT, micro_usd INTEGER,
                           tokens TEXT);
       CREATE INDEX calls_by_time ON calls (at)"""
]


class CapReached(Refusal):
    pass


class Ledger:
    def __init__(self, store: Store, settings: Settings) -> None:
        store.migrate("costs", MIGRATIONS)
        self._store, self._settings = store, settings
        self._flying = 0
        self._landed = asyncio.Condition()

    def spent_today(self) -> Decimal:
        midnight = datetime.now(self._settings.timezone).replace(hour=0, minute=0, second=0, microsecond=0)
        [(total,)] = self._store.all("SELECT total(micro_usd) FROM calls WHERE at >= ?", midnight.timestamp())
        return Decimal(total) / MICRO

    @asynccontextmanager
    async def booking(self, caller: str, model: str, worst: Decimal) -> AsyncIterator[str]:
        """A booking that is never settled, as after a crash or a time-out, stays at its worst case."""
        cap, id = self._settings.budget.daily_usd, uuid4().hex
        async with self._landed:
            # Calls in flight will mostly cost far less than was booked, so wait for them before refusing.
            await self._landed.wait_for(lambda: self.spent_today() + worst <= cap or not self._flying)
            if (spent := self.spent_today()) + worst > cap:
                raise CapReached(
                    f"The daily cap of ${cap:.2f} is reached: ${spent:.2f} is spent, and the next model call "
                    f"could cost ${worst:.2f}. Wait until midnight, or raise budget.daily_usd in config.toml."
                )
            row = (id, time.time(), caller, model, math.ceil(worst * MICRO))
            self._store.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, NULL)", *row)
            self._flying += 1
        try:
            yield id
        finally:
            self._flying -= 1
            async with self._landed:
                self._landed.notify_all()

    def settle(self, id: str, model: str, tokens: Tokens) -> None:
        cost = math.ceil(tokens.cost(model) * MICRO)
        self._store.run(
            "UPDATE calls SET micro_usd = ?, tokens = ? WHERE id = ?", cost, tokens.model_dump_json(), id
        )

    def release(self, id: str) -> None:
        self._store.run("DELETE FROM calls WHERE id = ?", id)
