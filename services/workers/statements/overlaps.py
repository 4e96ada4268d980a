"""Counts an entry once where several files of an archive hold it. Runs only in the confined child."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import Decimal
from typing import TypeVar

from ...core.language import tr
from . import bookings, camt
from .camt import Posting

T = TypeVar("T")


def once(files: Iterable[list[T]], identity: Callable[[T], Hashable]) -> Iterator[T]:
    """Equal entries within one file are different payments."""
    taken: Counter[Hashable] = Counter()
    for entries in files:
        here: Counter[Hashable] = Counter()
        for entry in entries:
            here[key := identity(entry)] += 1
            if here[key] > taken[key]:
                taken[key] += 1
                yield entry


def _better(kept: list[Posting], other: list[Posting]) -> list[Posting]:
    """Of two tellings of the same money. For money out it is the first, as if its file had come alone."""

    def detail(entries: list[Posting]) -> int:
        return sum(1 + bool(row.reference) for entry in entries for row in entry.rows)

    return other if kept[0].whole.amount > 0 and detail(other) > detail(kept) else kept


def _merged(kept: list[Posting], others: list[Posting]) -> tuple[list[Posting], list[Posting]]:
    """Of one day's entries in two kinds of message, which word them differently: those of the first kind,
    and those that only the second has."""
    places, result, new = defaultdict(list), [[entry] for entry in kept], []
    for n, entry in enumerate(kept):
        places[entry.whole.amount].append(n)
    alike = Counter(entry.whole.amount for entry in kept)
    by_id = {(entry.id, entry.whole.amount): n for n, entry in enumerate(kept) if entry.id}
    for other in others:
        if not places[amount := other.whole.amount]:
            new.append(other)
            continue
        n = places[amount].pop()
        if (same := n if alike[amount] == 1 else by_id.pop((other.id, amount), None)) is not None:
            result[same] = _better(result[same], [other])
    if new and (
        batch := places[sum((entry.whole.amount for entry in new), Decimal())]
    ):  # told payment by payment
        result[batch[0]], new = _better(result[batch[0]], new), []
    return [entry for entries in result for entry in entries], new


def camt_once(files: list[list[Posting]]) -> bookings.Reading:
    days: dict[Hashable, dict[str, list[Posting]]] = defaultdict(lambda: defaultdict(list))
    for entry in once(files, lambda entry: (entry.message, entry.id, entry.whole)):
        row = entry.whole
        days[row.date, row.account, row.currency, row.amount > 0][entry.message].append(entry)
    for messages in days.values():
        kept: list[Posting] = []
        for message in camt.MESSAGES:
            kept, new = _merged(kept, messages[message])
            if new and message != camt.STATEMENT and messages[camt.STATEMENT]:
                yield tr(
                    "its notices of {date} do not match that day's statement, so rows may count twice",
                    date=new[0].whole.date.isoformat(),
                )
            kept += new
        yield from (row for entry in kept for row in entry.rows)
