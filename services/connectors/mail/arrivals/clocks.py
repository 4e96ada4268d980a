"""When a rule was made, by the clock that dates the mail."""

import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from ..backends.sessions import Session
from ..declaration import MailSearch

ROUGH_S = 2  # clocks that differ by no more count as equal, since a server gives only whole seconds
MAX_SKEW_S = 86_400
JUST_MADE_S = 60


def _newest(session: Session, floor: float) -> float:
    """The latest arrival, in Trash and Junk too. A mail program dates what is in Sent and Drafts."""
    folders = [f for f in session.folders.all if not (f.foreign or f.is_a("Sent", "Drafts", "Outbox"))]
    first, last = (datetime.fromtimestamp(at, UTC).date() for at in (floor, time.time() + 2 * MAX_SKEW_S))
    query = MailSearch(since=first, before=last)
    hits, _ = session.server.matches(query, ZoneInfo("UTC"), {}, folders).newest(1)
    return max([floor, *(hit.arrived for hit in hits)])


def start(session: Session, since: float) -> int:
    """The first second whose mail counts."""
    if (theirs := session.server.clock()) is not None:
        ahead = theirs - time.time()
        return int(since + (ahead if abs(ahead) > ROUGH_S else 0))
    # The server does not show its clock. But whatever it dates after all that it has now is surely new.
    newest, now = _newest(session, since - MAX_SKEW_S), time.time()
    if (ahead := newest - now) > ROUGH_S:
        return int(newest + 1 if now - since < JUST_MADE_S else since + ahead)
    return int(min(since, newest + 1))
