"""What has come into a folder, waiting for more (RFC 2177), and the server's clock."""

import re
import time
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime
from threading import Event

from imap_tools import BaseMailBox

from ...folders import INBOX
from ..base import POLL_S
from . import commands
from .commands import NotUnderstood, offers
from .matching import DAY, day

IDLE_S = 30  # then it is renewed. That shows a dead connection, and keeps a router from forgetting it
STEP_S = 0.5
MAX_SAID_BYTES = 10_000_000
MAX_SKEW_S = 2 * 86_400
TAG = b"idle"
BEGUN = re.compile(rb"(?m)^(\+|%b ).*\n" % TAG)
ENDED = re.compile(rb"(?m)^%b .*\n" % TAG)

State = tuple[str, int, int]  # a folder's UIDVALIDITY, UIDNEXT and number of mails


def state(box: BaseMailBox, folder: str) -> State:
    """It opens the folder."""
    validity = commands.select(box, folder)
    following, count = (int(box.client.response(name)[1][-1] or 0) for name in ("UIDNEXT", "EXISTS"))
    return validity, following, count


def news(box: BaseMailBox, now: State, since: datetime, cursor: str) -> tuple[list[int], str]:
    """In the open folder."""
    (validity, following, _), (then, _, uid) = now, cursor.partition(" ")
    last = int(uid) if cursor and then == validity else 0
    uids = commands.above(box, last, f"UNDELETED {day('SINCE', since.date() - DAY)}")
    return uids, f"{validity} {max(last, following - 1, *uids)}"


def came_at(box: BaseMailBox, arrived: float, message_id: str) -> list[int]:
    """In the open folder. Some servers find nothing by a Message-ID."""
    date, uids = datetime.fromtimestamp(arrived, UTC).date(), []
    days = f"UNDELETED {day('SINCE', date - DAY)} {day('BEFORE', date + 2 * DAY)}"
    if message_id:
        with suppress(NotUnderstood):
            uids = commands.search(box, f"{days} HEADER Message-ID {commands.quoted(message_id)}")
    dated = commands.fetch(box, uids or commands.search(box, days), "INTERNALDATE")
    return [mail.uid for mail in dated if mail.arrived.timestamp() == arrived]


def clock(box: BaseMailBox) -> float | None:
    """No command gives it. But with WITHIN (RFC 5032), a server says whether a mail is below some age."""
    if not offers(box, "WITHIN"):
        return None
    *_, count = state(box, INBOX.name)
    for mail in list(commands.fetch(box, commands.search(box, "1") if count else [], "INTERNALDATE")):
        expected, younger = int(time.time() - mail.arrived.timestamp()), f"UID {mail.uid} YOUNGER"
        ages = range(max(expected - MAX_SKEW_S, 1), expected + MAX_SKEW_S)
        with suppress(NotUnderstood):
            found = bisect_left(ages, True, key=lambda age: bool(commands.search(box, f"{younger} {age}")))
            if 0 < found < len(ages):
                return mail.arrived.timestamp() + ages[found]
    return None


def _idle(box: BaseMailBox, wanted: Event) -> bool:
    """False if the server refuses. It reads the socket itself: imaplib's buffer would hide what has come."""
    link, said = box.client.socket(), bytearray()

    def hear() -> None:
        if not (more := link.recv(65_536)) or len(said) > MAX_SAID_BYTES:
            raise ConnectionResetError
        said.extend(more)

    def hear_until(line: re.Pattern[bytes]) -> None:
        while not (said.endswith(b"\n") and line.search(said)):
            hear()

    link.sendall(TAG + b" IDLE\r\n")
    hear_until(BEGUN)
    if ENDED.search(said):
        return False
    timeout_s, end = link.gettimeout(), time.monotonic() + IDLE_S
    link.settimeout(STEP_S)
    while not (re.search(rb"(?i) EXISTS|\* BYE", said) or wanted.is_set() or time.monotonic() > end):
        with suppress(TimeoutError):
            hear()
    link.settimeout(timeout_s)
    link.sendall(b"DONE\r\n")
    hear_until(ENDED)
    return True


def wait(box: BaseMailBox, known: State | None, wanted: Event) -> None:
    """`known`: how the inbox was at the last look. IDLE tells only of what comes once it is open."""
    if not (known and offers(box, "IDLE") and (state(box, INBOX.name) != known or _idle(box, wanted))):
        wanted.wait(POLL_S)
