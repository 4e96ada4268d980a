"""When something repeats: by five cron fields, or every few days from a start."""

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from ..language import dated, tr, tr_n
from .base import Line

WEEKS_OF_A_MONTH = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4}
A_SUNDAY = dt.datetime(2000, 1, 2)


def as_meant(cron: str) -> str:
    """To cron, `0 9 1-7 * 1` is seven days and every Monday too. Its writer means the first Monday."""
    match cron.split():
        case [minute, hour, days, month, weekday] if days in WEEKS_OF_A_MONTH and weekday.isalnum():
            return f"{minute} {hour} * {month} {weekday}#{WEEKS_OF_A_MONTH[days]}"
    return cron


def _cron(text: str) -> str:
    try:
        if text and (len(text.split()) != 5 or not next(CronSim(text, dt.datetime(2000, 1, 1)), None)):
            raise CronSimError
    except CronSimError:
        raise ValueError("must be five cron fields that can match, such as '0 9 * * 1-5'") from None
    return text


Cron = Annotated[Line, AfterValidator(_cron)]


@dataclass(frozen=True)
class CronSchedule:
    cron: str

    def __str__(self) -> str:
        return self.cron

    def in_words(self) -> str:
        """The usual forms are translated. Any other is in cronsim's English."""
        (minute, hour, day, month, weekday), parsed = self.cron.split(), CronSim(self.cron, A_SUNDAY)
        if minute.isdigit() and hour.isdigit() and month == "*":
            at = f"{int(hour):02}:{int(minute):02}"
            if day == weekday == "*":
                return tr("every day at {time}", time=at)
            if day.isdigit() and weekday == "*":
                return tr("on day {n} of each month at {time}", n=int(day), time=at)
            if day == "*" and re.fullmatch(r"[\d,-]+", weekday):
                week = (A_SUNDAY + dt.timedelta(days=n) for n in range(1, 8) if {n, n % 7} & parsed.weekdays)
                return tr("each {days} at {time}", days=", ".join(dated(one, "%a") for one in week), time=at)
        return parsed.explain()

    @property
    def has_fixed_times(self) -> bool:
        return "*" not in "".join(self.cron.split()[:2])

    def after(self, now: dt.datetime) -> Iterator[dt.datetime]:
        """In the zone of `now`. In the hour that a clock change repeats, cronsim can give a past moment."""
        return (moment for moment in CronSim(self.cron, now) if moment.timestamp() > now.timestamp())


@dataclass(frozen=True)
class Interval:
    days: int
    start: dt.datetime  # on the owner's clock, without a zone. Its seconds do not count
    has_fixed_times = True

    def __str__(self) -> str:
        if self.days % 7:
            return tr_n("every day", "every {n} days", self.days)
        return tr_n("every week", "every {n} weeks", self.days // 7)

    in_words = __str__

    def after(self, now: dt.datetime) -> Iterator[dt.datetime]:
        """In the zone of `now`. Cron places each on its day, so that both treat a clock change alike."""
        step, daily = dt.timedelta(days=self.days), f"{self.start.minute} {self.start.hour} * * *"
        for n in count(max(0, (now.date() - self.start.date()) // step)):
            midnight = dt.datetime.combine(self.start.date() + n * step, dt.time(), now.tzinfo)
            moment = next(CronSim(daily, midnight - dt.timedelta(seconds=1)))
            if moment.timestamp() > now.timestamp():
                yield moment


Schedule = CronSchedule | Interval


def requested(
    now: dt.datetime, at: dt.datetime | None, in_minutes: float | None, cron: str, every_days: int
) -> Schedule | None:
    """What a call's arguments ask for. None happens once. `now` is in the owner's zone."""
    cron = as_meant(cron)
    if not every_days:
        return CronSchedule(cron) if cron else None
    if cron:  # only names the first
        at = next(CronSchedule(cron).after(now), now).replace(tzinfo=None)
    later = now.astimezone(dt.UTC) + dt.timedelta(minutes=in_minutes or 0)
    return Interval(every_days, at or later.astimezone(now.tzinfo).replace(tzinfo=None))
