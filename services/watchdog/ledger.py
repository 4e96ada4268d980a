"""What model calls cost. A call is booked at its worst case before it leaves, and settled afterwards."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from uuid import uuid4

from ..core.settings import Refusal, Settings
from ..core.store import Store
from ..core.switches import Switches
from .requests import Tokens

MICRO = 1_000_000
WARNING_SHARE = 0.8
CACHE_S = 300
KEPT_S = 90 * 86_400  # caps and reports look back a month
KEPT_ALERTS = 1000
MIGRATIONS = [
    """CREATE TABLE calls (id TEXT PRIMARY KEY, at REAL, caller TEXT, model TEXT, micro_usd INTEGER,
                           tokens TEXT);
       CREATE INDEX calls_by_time ON calls (at)""",
    """ALTER TABLE calls ADD run TEXT DEFAULT '';
       ALTER TABLE calls ADD owner TEXT DEFAULT '';
       CREATE INDEX calls_by_run ON calls (run);
       CREATE TABLE alerts (topic TEXT PRIMARY KEY)""",
]


class CapReached(Refusal):
    pass


@dataclass(frozen=True)
class Caller:
    agent: str  # known from the socket
    run: str = ""  # this and `owner` are the caller's own word
    owner: str = ""


class Ledger:
    def __init__(
        self, store: Store, settings: Settings, switches: Switches, alert: Callable[[str], None]
    ) -> None:
        store.migrate("costs", MIGRATIONS)
        store.expire("calls", KEPT_S)
        old = "DELETE FROM alerts WHERE rowid <= (SELECT max(rowid) FROM alerts) - ?"
        store.chores.append(lambda: store.run(old, KEPT_ALERTS))
        self._store, self._settings, self._switches, self._alert = store, settings, switches, alert
        self._flying = 0
        self._sums: dict[float, int] = {}  # of the calls since a time
        self._summed = (self._midnight(), 0)
        self._landed = asyncio.Condition()

    def _midnight(self) -> datetime:
        return datetime.now(self._settings.timezone).replace(hour=0, minute=0, second=0, microsecond=0)

    def _total(self, where: str, *args: object) -> float:
        return (
            float(self._store.all(f"SELECT total(micro_usd) FROM calls WHERE {where}", *args)[0][0]) / MICRO
        )

    def _since(self, start: datetime) -> float:
        """Summed once a day, or when another process has written, and then kept up by `_count`."""
        if self._summed != (now := (self._midnight(), self._store.all("PRAGMA data_version")[0][0])):
            self._sums, self._summed = {}, now
        if (at := start.timestamp()) not in self._sums:
            self._sums[at] = round(self._total("at >= ?", at) * MICRO)
        return self._sums[at] / MICRO

    def _count(self, at: float, micro: int) -> None:
        self._sums = {start: total + micro * (at >= start) for start, total in self._sums.items()}

    def periods(self) -> list[tuple[str, float, float]]:
        """Each period's name, spend and cap."""
        day, budget = self._midnight(), self._settings.budget
        return [
            (
                "daily",
                self._since(day),
                self._switches.daily_usd(day.date(), budget.daily_usd),
            ),
            ("monthly", self._since(day.replace(day=1)), budget.monthly_usd),
        ]

    def _overrun(self, caller: Caller, worst: float) -> tuple[str, float, float] | None:
        run = (
            "request",
            self._total("run = ?", caller.run) if caller.run else 0,
            self._settings.budget.run_usd,
        )
        periods = [run, *self.periods()]
        if caller.agent == "healer" and (healer := self._settings.healer):
            spent = self._total("caller = 'healer' AND at >= ?", self._midnight().timestamp())
            periods.append(("healer's daily", spent, healer.daily_usd))
        return next((period for period in periods if period[1] + worst > period[2]), None)

    @asynccontextmanager
    async def booking(self, caller: Caller, model: str, worst: Decimal) -> AsyncIterator[str]:
        """A booking that is never settled, as after a crash or a time-out, stays at its worst case."""
        id, micro = uuid4().hex, math.ceil(worst * MICRO)
        async with self._landed:
            # Calls in flight will mostly cost far less than was booked, so wait for them before refusing.
            await self._landed.wait_for(lambda: not (self._flying and self._overrun(caller, micro / MICRO)))
            if reason := self._switches.halted:
                raise CapReached(reason)
            if overrun := self._overrun(caller, micro / MICRO):
                raise CapReached(self._trip(*overrun, worst, caller.agent))
            row = (id, time.time(), caller.agent, model, micro, caller.run, caller.owner)
            self._store.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, NULL, ?, ?)", *row)
            self._count(row[1], micro)
            self._flying += 1
        try:
            yield id
        finally:
            self._flying -= 1
            if not self._flying:
                self.review()
            async with self._landed:
                self._landed.notify_all()

    def _trip(self, name: str, spent: float, cap: float, worst: Decimal, agent: str = "") -> str:
        reason = f"The {name} cap of ${cap:.2f} is reached: ${spent:.2f} is spent"
        reason += f", and the next model call could cost ${worst:.2f}." if worst else "."
        if agent == "healer":  # a crash may have started it, and that must not stop everything else
            key = {"request": "budget.run_usd", "daily": "budget.daily_usd", "monthly": "budget.monthly_usd"}
            return f"{reason} To let it do more, raise {key.get(name, 'healer.daily_usd')} in config.toml."
        if name == "request":
            return f"{reason} Ask for less at once, or raise budget.run_usd in config.toml."
        self._switches.trip(reason := f"{reason} All model calls are stopped until Pratique is restarted.")
        how = "/restart 10 makes today's cap $10" if name == "daily" else "raise budget.monthly_usd first"
        self._alert(f"{reason} Send /restart to go on; {how}.")
        return reason

    def settle(self, id: str, model: str, tokens: Tokens) -> None:
        cost = math.ceil(tokens.cost(model, self._settings.prices) * MICRO)
        for at, booked in self._store.all("SELECT at, micro_usd FROM calls WHERE id = ?", id):
            with self._store.transaction(durable=False):  # if it is lost, the worst case stands
                sql = "UPDATE calls SET micro_usd = ?, tokens = ? WHERE id = ?"
                self._store.run(sql, cost, tokens.model_dump_json(), id)
            self._count(at, cost - booked)

    def release(self, id: str) -> None:
        for at, booked in self._store.all("DELETE FROM calls WHERE id = ? RETURNING at, micro_usd", id):
            self._count(at, -booked)

    def _once(self, topic: str, text: str) -> None:
        with self._store.transaction():
            if self._store.run("INSERT OR IGNORE INTO alerts VALUES (?)", topic):
                self._alert(text)

    def review(self) -> None:
        """Warn of a cap that is near or a cache that has stopped working; trip a cap that is passed."""
        today = self._midnight()
        for name, spent, cap in self.periods() if not self._flying else ():
            if spent > cap and not self._switches.halted:  # as after the cap was lowered
                self._trip(name, spent, cap, Decimal())
            elif spent and spent >= WARNING_SHARE * cap:
                period = today if name == "daily" else today.replace(day=1)
                self._once(
                    f"{name} {period} {cap}", f"${spent:.2f} of the {name} cap of ${cap:.2f} is spent."
                )
        # Only a planner call that follows another closely can find its prompt in the cache.
        hits = [
            bool(read)
            for read, gap in self._store.all(
                "SELECT json_extract(tokens, '$.cache_read_input_tokens'), at - lag(at) OVER (ORDER BY at)"
                " FROM (SELECT * FROM calls WHERE caller = 'planner' AND tokens NOT NULL"
                " ORDER BY at DESC LIMIT 200)"
            )
            if gap is not None and gap < CACHE_S
        ]
        if len(hits) >= 20 and sum(hits[-10:]) <= 2 and sum(hits[:-10]) >= len(hits[:-10]) / 2:
            text = f"The prompt cache hit only {sum(hits[-10:])} of the last 10 times, so requests cost more."
            self._once(f"cache {today}", text)

    def days(self) -> dict[str, float]:
        """The last 30."""
        starts = [self._midnight() + timedelta(days=n) for n in range(-29, 2)]
        return {
            f"{start:%Y-%m-%d}": self._total("at >= ? AND at < ?", start.timestamp(), end.timestamp())
            for start, end in pairwise(starts)
        }

    def summary(self) -> str:
        when = {"daily": "today", "monthly": "this month"}
        lines = [f"${spent:.2f} of ${cap:.2f} spent {when[name]}" for name, spent, cap in self.periods()]
        return "\n".join([*lines, *filter(None, [self._switches.halted])])

    def breakdown(self) -> str:
        lines = []
        for title, column in (("agent", "caller"), ("owner", "owner"), ("request", "substr(run, 1, 8)")):
            rows = self._store.all(
                f"SELECT {column}, total(micro_usd), count(*), total(json_extract(tokens, '$.input_tokens')),"
                " total(json_extract(tokens, '$.cache_creation_input_tokens')),"
                " total(json_extract(tokens, '$.cache_read_input_tokens')),"
                " total(json_extract(tokens, '$.output_tokens'))"
                " FROM calls WHERE at >= ? GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
                self._midnight().timestamp(),
            )
            lines += [f"\nToday, by {title}:"] * bool(rows)
            for name, cost, calls, fresh, written, read, out in rows:
                tokens = f"{fresh + written + read:,.0f} tokens in ({read:,.0f} cached), {out:,.0f} out"
                lines.append(
                    f"{name or 'unknown'}: ${cost / MICRO:.3f}, {calls} call{'s' * (calls != 1)}, {tokens}"
                )
        return "\n".join(lines)
