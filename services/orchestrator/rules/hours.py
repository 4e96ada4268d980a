"""An owner's quiet hours and digest time: how they may be written, and what they mean on the local clock."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from ...core.errors import Refusal
from ...core.language import dated, tr, tr_later
from ..records.collection import Collection

FIELDS = QUIET_HOURS, DIGEST_TIME = "quiet_hours", "digest_time"  # of the profile
NOT_SET = ("", "off", "none", "no", "never")
WORDS = {"midnight": "00:00", "noon": "12:00"}
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAY_WORDS = {word.lower(): {n} for n, day in enumerate(DAYS) for word in (day[:3], day, f"{day}s")}
DAY_WORDS |= {"weekend": {5, 6}, "weekends": {5, 6}}
MOMENT = re.compile(r"(\d{1,2})(?:[:.h]?([0-5]\d)(?::00)?)? ?(?:([ap])\.?m\.?|h|uhr|o'clock)?", re.ASCII)
BEFORE = re.compile(r"^(?:from|between|at|von|um|de|à|a las) ")
BETWEEN = re.compile(r" ?[-‐‑–—−~] ?| (?:to|until|till|and|bis|à|a) ")
NO_HOURS = tr_later("I cannot tell which quiet hours that means. Give them like this: 22:00-07:00.")
NO_TIME = tr_later("I cannot tell which time that means for the digest. Give it like this: 18:00.")


def _moment(text: str) -> tuple[time, bool]:
    """And whether it could as well be meant twelve hours later. Raises ValueError."""
    if not (found := MOMENT.fullmatch(WORDS.get(text, text))):
        raise ValueError(text)
    hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
    if half and not 1 <= hour <= 12:
        raise ValueError(text)
    if half:
        return time(hour % 12 + (12 if half == "p" else 0), minute), False
    unsure = 1 <= hour <= 12 and not found[1].startswith("0") and text not in WORDS
    return time(0 if (hour, minute) == (24, 0) else hour, minute), unsure


def _span(text: str) -> str:
    (start, start_unsure), (end, end_unsure) = map(_moment, BETWEEN.split(text))
    has_half = re.search(r"\d ?[ap]\.?m", text)
    if start == end or (start_unsure and end < start) or (has_half and (start_unsure or end_unsure)):
        raise ValueError(text)  # "10-7" is hardly 21 hours
    return f"{start:%H:%M}-{end:%H:%M}"


def _parts(text: str) -> tuple[list[str], list[int]]:
    """The spans, and the whole days by their numbers."""
    parts = [part.strip() for part in text.lower().split(",") if part]
    days = {n for part in parts for n in DAY_WORDS.get(part, ())}
    return [part for part in parts if part not in DAY_WORDS], sorted(days)


def _quiet(text: str) -> str:
    spans, days = _parts(text)
    if len(spans) > 1 or not (spans or days) or len(days) == len(DAYS):  # or nothing held would ever come
        raise ValueError(text)
    return ", ".join([*map(_span, spans), *(DAYS[n][:3] for n in days)])


def normal(field: str, given: str) -> str:
    """As the profile keeps it. Empty clears it."""
    text = BEFORE.sub("", " ".join(given.casefold().split()))
    if text in (NOT_SET if field == QUIET_HOURS else ("", "default")):
        return ""
    try:
        if field == QUIET_HOURS:
            return _quiet(text)
        moment, unsure = _moment(text)
        if unsure and text.isdecimal():
            raise ValueError(text)
    except ValueError:
        raise Refusal(tr(NO_HOURS if field == QUIET_HOURS else NO_TIME)) from None
    return f"{moment:%H:%M}"


@dataclass(frozen=True)
class Hours:
    quiet_hours: str = ""
    digest_time: str = "18:00"

    @classmethod
    def of(cls, profile: Collection) -> "Hours":
        return cls(**{e.key: e.data["value"] for e in profile.between(own=True) if e.key in FIELDS})

    def is_quiet(self, local: datetime) -> bool:
        spans, days = _parts(self.quiet_hours)
        (start, _, end), now = "".join(spans).partition("-"), f"{local:%H:%M}"
        return local.weekday() in days or (start <= now < end if start <= end else not end <= now < start)

    def quiet_in_words(self) -> str:
        spans, days = _parts(self.quiet_hours)
        return ", ".join([*spans, *(dated(date.min + timedelta(n), "%a") for n in days)])  # min is a Monday

    def last_digest(self, local: datetime) -> float:
        """When one was last due."""
        at = time.fromisoformat(self.digest_time)
        days = (local.date() - timedelta(days=n) for n in range(3))
        moments = (datetime.combine(day, at, local.tzinfo).timestamp() for day in days)
        return next(moment for moment in moments if moment <= local.timestamp())
