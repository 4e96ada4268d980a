"""What the model calls of a piece of work cost, and whether they come out of the rules' share of the caps."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Meter:
    triggered: bool = False  # an outsider may have set the work off
    usd: float = 0  # as the watchdog booked it. A call that was given up before its answer is missing
    held_up: str = ""  # why a call failed, if that cause will pass


_meters: ContextVar[tuple[Meter, ...]] = ContextVar("meters", default=())


@contextmanager
def metering(*, triggered: bool = False) -> Iterator[Meter]:
    """Covers every call within it, also those within another `metering`."""
    token = _meters.set((*_meters.get(), meter := Meter(triggered)))
    try:
        yield meter
    finally:
        _meters.reset(token)


def is_triggered() -> bool:
    return any(meter.triggered for meter in _meters.get())


def note(usd: float = 0, held_up: str = "") -> None:
    for meter in _meters.get():
        meter.usd, meter.held_up = meter.usd + usd, meter.held_up or held_up
