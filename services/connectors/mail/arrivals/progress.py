"""How far each account has been watched. It shares its transactions with the outbox, on the loop's thread.

An account goes by its address here. Times of arrival, and a rule's `start`, are by the server's clock.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ....core.language import speaking, tr
from ....core.messages import Message
from ....core.rules import MailArrived, MailTrigger, WatchNews
from ....core.storage.store import Store
from ...watching.store import WatchStore
from ..refs import Place
from .mails import Arrival

REMEMBER_S = 30 * 86_400  # an older mail that turns up in a folder fires nothing
MIGRATIONS = [
    """CREATE TABLE mail_watches (account TEXT, owner INTEGER, rule TEXT, made REAL, since REAL, start REAL,
           caught_up INTEGER, told INTEGER, PRIMARY KEY (account, owner, rule));
       CREATE TABLE mail_cursors (account TEXT, folder TEXT, cursor TEXT, PRIMARY KEY (account, folder));
       CREATE TABLE mail_seen (account TEXT, folder TEXT, validity TEXT, uid INTEGER, identity TEXT,
           arrived REAL, PRIMARY KEY (account, folder, validity, uid));
       CREATE INDEX mail_seen_twins ON mail_seen (identity, account, folder, validity, uid);
       CREATE TABLE mail_fired (account TEXT, owner INTEGER, rule TEXT, key TEXT, arrived REAL,
           PRIMARY KEY (account, owner, rule, key))"""
]
ONE = "(account, owner, rule) = (?, ?, ?)"
IN_FOLDER = "(account, folder, validity) = (?, ?, ?)"

Send = Callable[[str, Message, int], None]


@dataclass
class Rule:
    owner: int
    id: str
    trigger: MailTrigger
    since: float  # by this host's clock
    start: float | None  # the same moment by the server's, once that is known
    caught_up: bool  # it has had the mail that was seen before it was heard of


@dataclass
class Seen:
    mail: Arrival
    twins_before: int
    rules: list[Rule]


def align(store: Store, wanted: dict[tuple[str, int, str], float], *, from_now: bool) -> None:
    """`wanted`: each watch's `since`, by account, owner and rule. `from_now` holds for those that are new."""
    with store.transaction():
        for key, made in wanted.items():
            store.run(f"DELETE FROM mail_watches WHERE {ONE} AND made != ?", *key, made)
            sql = "INSERT OR IGNORE INTO mail_watches VALUES (?, ?, ?, ?, ?, NULL, 0, 0)"
            store.run(sql, *key, made, time.time() if from_now else made)
        for key in {*map(tuple, store.all("SELECT account, owner, rule FROM mail_watches"))} - wanted.keys():
            for table in ("mail_watches", "mail_fired"):
                store.run(f"DELETE FROM {table} WHERE {ONE}", *key)
        for table in ("mail_cursors", "mail_seen"):
            store.run(f"DELETE FROM {table} WHERE account NOT IN (SELECT account FROM mail_watches)")


class Progress:
    def __init__(self, store: Store, watches: WatchStore, send: Send, address: str) -> None:
        self._store, self._watches, self._send, self._account = store, watches, send, address

    def rules(self) -> list[Rule]:
        sql = f"SELECT since, start, caught_up FROM mail_watches WHERE {ONE}"
        return [
            Rule(owner, watch.rule, watch.trigger, *row)
            for owner, watch in self._watches.of_kind("mail")
            for row in self._store.all(sql, self._account, owner, watch.rule)
            if isinstance(watch.trigger, MailTrigger)
        ]

    def save(self, rule: Rule) -> None:
        sql = f"UPDATE mail_watches SET start = ?, caught_up = ? WHERE {ONE} AND since = ?"
        self._store.run(sql, rule.start, rule.caught_up, self._account, rule.owner, rule.id, rule.since)

    def cursor(self, folder: str) -> str:
        sql = "SELECT cursor FROM mail_cursors WHERE account = ? AND folder = ?"
        return row[0] if (row := self._store.one(sql, self._account, folder)) else ""

    def advance(self, folder: str, cursor: str) -> None:
        with self._store.transaction(durable=False):  # an earlier one only lists some mails again
            self._store.run("REPLACE INTO mail_cursors VALUES (?, ?, ?)", self._account, folder, cursor)

    def unseen(self, places: list[Place]) -> list[Place]:
        sql = f"SELECT 1 FROM mail_seen WHERE {IN_FOLDER} AND uid = ?"
        return [p for p in places if not self._store.one(sql, self._account, p.folder, p.validity, p.uid)]

    def twins(self, mails: list[Arrival]) -> list[list[int]]:
        """For each, the UIDs of those that were seen before it in its folder."""
        sql = f"SELECT uid FROM mail_seen WHERE identity = ? AND {IN_FOLDER} AND uid < ?"
        keys = ((m.identity, self._account, m.place.folder, m.place.validity, m.place.uid) for m in mails)
        return [[uid for (uid,) in self._store.all(sql, *key)] for key in keys]

    def renumbered(self, mails: list[Arrival]) -> list[tuple[Place, Place]]:
        """Their places under an earlier UIDVALIDITY, each with the new one. Twins cannot be told apart."""
        sql = (
            "SELECT validity, uid FROM mail_seen WHERE (identity, account, folder) = (?, ?, ?)"
            " GROUP BY validity HAVING count(*) = 1 AND validity != ?"
        )
        copies = Counter(mail.identity for mail in mails)
        return [
            (m.place.model_copy(update={"validity": validity, "uid": uid}), m.place)
            for m in mails
            if copies[m.identity] == 1
            for validity, uid in self._store.all(
                sql, m.identity, self._account, m.place.folder, m.place.validity
            )
        ]

    def _is_first(self, rule: Rule, key: str, arrived: int) -> bool:
        """Notes that the rule has had this mail. False too if the rule has changed meanwhile."""
        sql = "INSERT OR IGNORE INTO mail_fired SELECT account, owner, rule, ?, ? FROM mail_watches"
        same = self._account, rule.owner, rule.id, rule.since
        return bool(self._store.run(f"{sql} WHERE {ONE} AND since = ?", key, arrived, *same))

    def fire(self, batch: list[Seen]) -> None:
        """Each mail's rules, unless they have had it."""
        with self._store.transaction():
            for seen in batch:
                mail, place, args = seen.mail, seen.mail.place, seen.mail.arguments(seen.twins_before)
                row = self._account, place.folder, place.validity, place.uid, mail.identity, mail.arrived
                self._store.run("REPLACE INTO mail_seen VALUES (?, ?, ?, ?, ?, ?)", *row)
                due: dict[int, list[str]] = {}
                for rule in seen.rules:
                    if self._is_first(rule, args["key"], mail.arrived):
                        due.setdefault(rule.owner, []).append(rule.id)
                for owner, rules in due.items():
                    news = MailArrived(
                        owner=owner, rules=rules, mail=dict(args), auto_reply=mail.is_auto_reply
                    )
                    self._send("orchestrator", news, owner)

    def tidy(self, folders: list[str]) -> None:
        """Once all `folders` have been looked into. Both clocks must call a mail old, as either may leap."""
        store, account = self._store, self._account
        newest = store.all("SELECT max(arrived) FROM mail_seen WHERE account = ?", account)[0][0]
        horizon = min(newest or 0, time.time()) - REMEMBER_S
        with store.transaction():
            store.run(
                "UPDATE mail_watches SET start = ?2 WHERE account = ?1 AND start < ?2", account, horizon
            )
            for table in ("mail_seen", "mail_fired"):
                store.run(f"DELETE FROM {table} WHERE account = ? AND arrived < ?", account, horizon)
            for (folder,) in store.all("SELECT folder FROM mail_cursors WHERE account = ?", account):
                if folder not in folders:
                    store.run("DELETE FROM mail_cursors WHERE account = ? AND folder = ?", account, folder)

    def tell(self, failing: bool) -> None:
        """Unless that is what the owners last heard."""
        sql = "UPDATE mail_watches SET told = ?2 WHERE account = ?1 AND told != ?2 RETURNING owner, rule"
        with self._store.transaction():
            rows = self._store.all(sql, self._account, failing)
            for owner in {owner for owner, _ in rows}:
                with speaking(self._watches.language(owner)):
                    text = tr("I can watch the mail of {address} again.", address=self._account)
                    if failing:
                        text = tr(
                            "For some minutes I have failed to watch the mail of {address}. I keep trying, "
                            "and will catch up. `pratique doctor` and logs/connectors.log may say why.",
                            address=self._account,
                        )
                    rules = [rule for its, rule in rows if its == owner]
                    self._send("orchestrator", WatchNews(owner=owner, rules=rules, text=text), owner)
