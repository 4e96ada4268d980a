"""Looks up the DKIM keys of all mail that arrives, on a timer and over a connection of its own.

Not before a search: a sender who keeps mailing would then see when, and how often, a plan searches.
"""

import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from ...core.config.accounts import FIRST
from ...core.config.boot import Boot
from ...core.errors import Refusal
from ..logins import SignInEnded
from . import headers
from .backends import sessions
from .backends.base import BATCH
from .backends.sessions import Session
from .config import Mailbox
from .folders import INBOX, Folder, NoSuchFolder
from .proof import signatures
from .proof.keys import Keys

PASS_S = 10
PASSES_IN_A_ROUND = 30  # only the first looks into other folders than the inbox
MAX_PAUSE_S = 900  # after failures: a server may lock an account whose login keeps failing
WINDOW_DAYS = 90

log = logging.getLogger(__name__)
running: set[str] = set()  # the accounts whose survey is
relieved: set[str] = set()  # those that a rule watches. Their watcher does this work


def note_new_mail(session: Session, folder: Folder, keys: Keys) -> None:
    since = (datetime.now(UTC) - timedelta(WINDOW_DAYS)).date()
    places = session.server.arrivals(folder, since, partial(keys.last_uid, folder.name))
    for start in range(0, len(places), BATCH):
        batch, named = places[start : start + BATCH], list[tuple[str, float]]()
        for mail in session.server.heads(batch, only=("from", "dkim-signature")):
            fields = headers.fields(mail.content[: signatures.MAX_HEAD_BYTES])
            if headers.sole_address(fields.get("from", [""])[0]) != session.address:
                named += [(its.key_name, mail.arrived.timestamp()) for its in signatures.offered(fields)]
        keys.note(folder.name, batch[-1].validity, batch[-1].uid, named)


def survey(boot: Boot, passes: int = 1, account: str = FIRST) -> None:
    with sessions.login(boot, account).session(keep=False) as session:
        keys, name_server = Keys(session.store), session.account.name_server
        for n in range(passes):
            if n:
                time.sleep(PASS_S)
                if account in relieved:
                    return
            note_new_mail(session, INBOX, keys)
            keys.look_up_due(name_server)
            if n == 0:
                for folder in session.folders.all:
                    with suppress(NoSuchFolder):  # it is listed, but the server will not open it
                        note_new_mail(session, folder, keys)
                keys.look_up_due(name_server)
                keys.tidy()


def _forever(boot: Boot, account: str) -> None:
    pause_s = PASS_S
    while True:
        while account in relieved:
            time.sleep(PASS_S)
        running.add(account)
        try:
            survey(boot, PASSES_IN_A_ROUND, account)
            pause_s = PASS_S
        except Exception as error:  # no other text than a refusal's is sure to quote nothing of a mail
            running.discard(account)
            log.warning("no keys were looked up: %s", error if isinstance(error, Refusal) else type(error))
            if not isinstance(error, SignInEnded):  # which no server hears of, and a new sign-in ends
                pause_s = min(pause_s * 2, MAX_PAUSE_S)
        time.sleep(pause_s)


async def start(boot: Boot) -> None:
    for account in boot.settings.section(Mailbox).all:
        threading.Thread(target=_forever, args=(boot, account), daemon=True).start()
