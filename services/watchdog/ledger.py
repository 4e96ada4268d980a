"""What model calls cost. A call is booked at its worst case before it leaves, and settled afterwards."""

import asyncio
import math
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from uuid import uuid4

from ..core.config.models import Choice
from ..core.errors import Refusal
from ..core.language import tr, tr_later, tr_n
from ..core.llm.prices import Tokens
from ..core.periods import NOISE_S, Period, Periods
from ..core.settings import Settings
from ..core.storage.store import Store
from ..core.storage.switches import Switches
from . import share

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
    "ALTER TABLE calls ADD triggered INTEGER DEFAULT 0",
]
# Each cap's setting, and what is said when it is reached.
CAPS = {
    "request": ("budget.run_usd", tr_later("The request cap of ${cap:.2f} is reached:")),
    "daily": ("budget.daily_usd", tr_later("The daily cap of ${cap:.2f} is reached:")),
    "monthly": ("budget.monthly_usd", tr_later("The monthly cap of ${cap:.2f} is reached:")),
    "healer": ("healer.daily_usd", tr_later("The healer's daily cap of ${cap:.2f} is reached:")),
}
NEARLY_SPENT = {
    "daily": tr_later("${spent:.2f} of the daily cap of ${cap:.2f} is spent."),
    "monthly": tr_later("${spent:.2f} of the monthly cap of ${cap:.2f} is spent."),
}
SPENT = {
    "daily": tr_later("${spent:.2f} of ${cap:.2f} spent today"),
    "monthly": tr_later("${spent:.2f} of ${cap:.2f} spent this month"),
}
GROUPS = {
    "caller": tr_later("Today, by agent:"),
    "owner": tr_later("Today, by owner:"),
    "substr(run, 1, 8)": tr_later("Today, by request:"),
}


class CapReached(Refusal):
    def __init__(self, text: str, *, passes: bool = True) -> None:
        """`passes`: the same call may be let through later."""
        super().__init__(text)
        self.passes = passes


@dataclass(frozen=True)
class Caller:
    agent: str  # known from the socket
    run: str = ""  # this and the rest are as the caller states them
    owner: str = ""
    triggered: bool = False  # it comes out of the rules' share


class Ledger:
    def __init__(
        self, store: Store, settings: Settings, switches: Switches, alert: Callable[[str], None]
    ) -> None:
        store.migrate("costs", MIGRATIONS)
        store.cleanups.append(self._expire)
        old = "DELETE FROM alerts WHERE rowid <= (SELECT max(rowid) FROM alerts) - ?"
        store.cleanups.append(lambda: store.run(old, KEPT_ALERTS))
        self._store, self._settings, self._switches, self._alert = store, settings, switches, alert
        self._in_flight: dict[str, tuple[Caller, float]] = {}  # each call's caller and worst case
        self._sums: dict[tuple[float, bool], int] = {}  # of the calls since a time: all, or the triggered
        self._summed: tuple[Period, int] | None = None
        self._call_ended = asyncio.Condition()
        self._periods = Periods(store, settings.timezone)
        self._periods.current()
        with suppress(sqlite3.OperationalError):  # a full disk
            self._periods.save()

    def _expire(self) -> None:
        clock = self._periods.current().clock
        self._store.run("DELETE FROM calls WHERE at < ?", clock.now - clock.unproven_s - KEPT_S)

    def _total(self, where: str, *args: object) -> float:
        return (
            float(self._store.all(f"SELECT total(micro_usd) FROM calls WHERE {where}", *args)[0][0]) / MICRO
        )

    def _since(self, start: float, *, triggered: bool = False) -> float:
        """The spend since `start`. Summed daily, or after another process wrote; `_count` updates it."""
        state = self._periods.current()
        if self._summed != (key := (state.day, self._store.all("PRAGMA data_version")[0][0])):
            # A call that a wrong clock dated ahead counts today, and not on every day until then.
            now = state.clock.now
            self._store.run("UPDATE calls SET at = ? WHERE at > ?", now, now + NOISE_S)
            self._sums, self._summed = {}, key
        if (which := (start, triggered)) not in self._sums:
            self._sums[which] = round(self._total("at >= ? AND triggered >= ?", *which) * MICRO)
        return self._sums[which] / MICRO

    def _count(self, at: float, triggered: bool, micro: int) -> None:
        for start, only_triggered in self._sums:
            if at >= start and (triggered or not only_triggered):
                self._sums[start, only_triggered] += micro

    def periods(self) -> list[tuple[str, float, float]]:
        """Each period's name, spend and cap."""
        state, budget = self._periods.current(), self._settings.budget
        today = datetime.now(self._settings.timezone).date()
        daily_usd = self._switches.daily_usd(today, budget.daily_usd, state.clock.now - state.day.start)
        return [
            ("daily", self._since(state.day.start), daily_usd),
            ("monthly", self._since(state.month.start), budget.monthly_usd),
        ]

    def _period(self, name: str) -> Period:
        state = self._periods.current()
        return state.month if name == "monthly" else state.day

    def _limits(self, caller: Caller) -> list[tuple[str, float, float]]:
        """As `periods`. A triggered call has the rules' spend, and what they may spend."""
        if not caller.triggered:
            return self.periods()
        limits = []
        for name, spent, cap in self.periods():
            theirs = self._since(self._period(name).start, triggered=True)
            limits.append((name, theirs, share.limit(cap, self._settings.budget.rules_share, spent - theirs)))
        return limits

    def _refusal(self, caller: Caller, overrun: tuple[str, float, float], worst: Decimal) -> CapReached:
        name, budget = overrun[0], self._settings.budget
        if name == "request" or not caller.triggered:
            return CapReached(self._trip(*overrun, worst, caller.agent), passes=name != "request")
        if worst > budget.rules_share * min(cap for _, _, cap in self.periods()):
            return CapReached(tr(share.NEVER_FITS, worst=worst), passes=False)
        return CapReached(tr(share.USED_UP[name], spent=overrun[1]))

    def _overrun(self, caller: Caller, worst: float) -> tuple[str, float, float] | None:
        run = (
            "request",
            self._total("run = ?", caller.run) if caller.run else 0,
            self._settings.budget.run_usd,
        )
        periods = [run, *self._limits(caller)]
        if caller.agent == "healer" and (healer := self._settings.healer):
            spent = self._total("caller = 'healer' AND at >= ?", self._period("daily").start)
            periods.append(("healer", spent, healer.daily_usd))
        return next((period for period in periods if period[1] + worst > period[2]), None)

    def _must_wait(self, caller: Caller, worst: float) -> bool:
        # Calls in flight will mostly cost far less than was booked, so wait for them before refusing.
        if self._in_flight and self._overrun(caller, worst):
            return True
        # One outage can lose them all, so they may hold only half of what the others have left of a cap.
        # An agent's first call is let through: readers that hang must not hold up the planner.
        # Triggered calls count apart, so that the owner's do not queue behind a flood.
        alike = [
            (its.agent, usd) for its, usd in self._in_flight.values() if its.triggered == caller.triggered
        ]
        if all(agent != caller.agent for agent, _ in alike):
            return False
        held = worst + sum(usd for _, usd in alike)
        return any(spent + worst + held > cap for _, spent, cap in self._limits(caller))

    @asynccontextmanager
    async def booking(
        self, caller: Caller, model: str, worst: Decimal, guard: Callable[[], None] = lambda: None
    ) -> AsyncIterator[str]:
        """A booking that is never settled, as after a crash or a time-out, stays at its worst case.

        `guard` is called after any wait, and raises if the call is not to be made after all.
        """
        id, micro = uuid4().hex, math.ceil(worst * MICRO)
        async with self._call_ended:
            await self._call_ended.wait_for(lambda: not self._must_wait(caller, micro / MICRO))
            guard()
            if reason := self._switches.halted:
                raise CapReached(reason)
            if overrun := self._overrun(caller, micro / MICRO):
                raise self._refusal(caller, overrun, worst)
            at = self._periods.current().clock.now
            with self._store.transaction():
                row = (id, at, caller.agent, model, micro, caller.run, caller.owner, caller.triggered)
                self._store.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, NULL, ?, ?, ?)", *row)
                self._periods.save()
            self._count(at, caller.triggered, micro)
            self._in_flight[id] = caller, micro / MICRO
        try:
            yield id
        finally:
            del self._in_flight[id]
            if not self._in_flight:
                self.review()
            async with self._call_ended:
                self._call_ended.notify_all()

    def _unanswered(self, name: str) -> str:
        usd = self._total("tokens IS NULL AND at >= ?", self._period(name).start)
        if round(usd, 2) == 0:
            return ""
        return tr(
            "The spend includes ${usd:.2f} for calls that got no answer: the most that they can cost.",
            usd=usd,
        )

    def _trip(self, name: str, spent: float, cap: float, worst: Decimal, agent: str = "") -> str:
        key, reached = CAPS[name]
        if worst:
            sums = tr(
                "${spent:.2f} is spent, and the next model call could cost ${worst:.2f}.",
                spent=spent,
                worst=worst,
            )
        else:
            sums = tr("${spent:.2f} is spent.", spent=spent)
        reason = f"{tr(reached, cap=cap)} {sums}"
        if agent == "healer":  # a crash may have started it, and that must not stop everything else
            return f"{reason} " + tr("To let it do more, raise {key} in config.toml.", key=key)
        if name == "request":
            return f"{reason} " + tr("Ask for less at once, or raise budget.run_usd in config.toml.")
        stopped = tr("All model calls are stopped until Pratique is restarted.")
        reason = " ".join(filter(None, [reason, self._unanswered(name), stopped]))
        self._switches.trip(reason)
        if name == "daily":
            how = tr("Send /restart to go on; /restart 10 makes today's cap $10.")
        else:
            how = tr("Send /restart to go on; raise budget.monthly_usd first.")
        self._alert(f"{reason} {how}")
        return reason

    def settle(self, id: str, model: str | Choice, tokens: Tokens, billed: Decimal | None = None) -> None:
        """`billed` is what the provider says that it took."""
        cost = math.ceil((tokens.cost(model, self._settings.prices) if billed is None else billed) * MICRO)
        for at, triggered, booked in self._store.all(
            "SELECT at, triggered, micro_usd FROM calls WHERE id = ?", id
        ):
            with self._store.transaction(durable=False):  # if it is lost, the worst case stands
                sql = "UPDATE calls SET micro_usd = ?, tokens = ? WHERE id = ?"
                self._store.run(sql, cost, tokens.model_dump_json(), id)
            self._count(at, triggered, cost - booked)

    def release(self, id: str) -> None:
        sql = "DELETE FROM calls WHERE id = ? RETURNING at, triggered, micro_usd"
        for at, triggered, booked in self._store.all(sql, id):
            self._count(at, triggered, -booked)

    def cost(self, id: str) -> float:
        return self._total("id = ?", id)

    def _once(self, topic: str, text: str) -> None:
        with self._store.transaction():
            if self._store.run("INSERT OR IGNORE INTO alerts VALUES (?)", topic):
                self._alert(text)

    def review(self) -> None:
        """Warn of a cap that is near or a cache that has stopped working; trip a cap that is passed."""
        for name, spent, cap in self.periods() if not self._in_flight else ():
            if spent > cap and not self._switches.halted:  # as after the cap was lowered
                self._trip(name, spent, cap, Decimal())
            elif spent and spent >= WARNING_SHARE * cap:
                topic = f"{name} {self._period(name).start} {cap}"
                self._once(topic, tr(NEARLY_SPENT[name], spent=spent, cap=cap))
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
            text = tr(
                "The prompt cache hit only {hits} of the last 10 times, so requests cost more.",
                hits=sum(hits[-10:]),
            )
            self._once(f"cache {self._period('daily').start}", text)

    def days(self) -> dict[str, float]:
        """The spend on each of the last 30 days, by date."""
        days = self._periods.last_days(30)
        return {date: self._total("at >= ? AND at < ?", day.start, day.end) for date, day in days.items()}

    def summary(self) -> str:
        lines = [tr(SPENT[name], spent=spent, cap=cap) for name, spent, cap in self.periods()]
        return "\n".join([*lines, *filter(None, [self._switches.halted])])

    def breakdown(self) -> str:
        lines = []
        for column, title in GROUPS.items():
            rows = self._store.all(
                f"SELECT {column}, total(micro_usd), count(*), total(json_extract(tokens, '$.input_tokens')),"
                " total(json_extract(tokens, '$.cache_creation_input_tokens')),"
                " total(json_extract(tokens, '$.cache_read_input_tokens')),"
                " total(json_extract(tokens, '$.output_tokens'))"
                " FROM calls WHERE at >= ? GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
                self._period("daily").start,
            )
            if rows:
                lines.append("\n" + tr(title))
            for name, cost, calls, fresh, written, read, out in rows:
                tokens = tr(
                    "{total:,.0f} tokens in ({read:,.0f} cached), {out:,.0f} out",
                    total=fresh + written + read,
                    read=read,
                    out=out,
                )
                counted = tr_n("{n} call", "{n} calls", calls)
                lines.append(f"{name or tr('unknown')}: ${cost / MICRO:.3f}, {counted}, {tokens}")
        return "\n".join(lines)
