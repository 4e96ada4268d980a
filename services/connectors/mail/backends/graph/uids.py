"""The UIDs for Graph's ids: one for each stay of a mail in a folder, and each version of a draft."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

from .....core.storage.store import Store
from ...refs import Place
from .items import Item

KEPT_S = 100 * 86_400  # after a mail was last seen
REFRESH_S = 86_400
MAX_ROWS = 200_000
MIGRATIONS = [
    """CREATE TABLE IF NOT EXISTS graph_mails (uid INTEGER PRIMARY KEY AUTOINCREMENT, account TEXT, id TEXT,
           folder TEXT, version TEXT, arrived REAL, at REAL, UNIQUE (id, account, folder, version));
       CREATE INDEX IF NOT EXISTS graph_mails_arrived ON graph_mails (folder, arrived);
       CREATE INDEX IF NOT EXISTS graph_mails_at ON graph_mails (at)"""
]
SAME = "(account, id, folder, version) = (?, ?, ?, ?)"
# At least the time in microseconds, so that none is given twice even if the store is lost or restored.
NEXT_UID = "max(?, coalesce((SELECT seq + 1 FROM sqlite_sequence WHERE name = 'graph_mails'), 0))"


@dataclass(frozen=True)
class Known:
    uid: int
    id: str
    version: str
    arrived: float


class Uids:
    def __init__(self, store: Store, address: str) -> None:
        store.migrate("graph mails", MIGRATIONS)
        self._store = store
        self.validity = sha256(address.lower().encode()).hexdigest()[:12]

    def place(self, folder: str, uid: int) -> Place:
        return Place(folder=folder, validity=self.validity, uid=uid, writers=[])

    def of(self, mails: Iterable[tuple[str, Item]]) -> list[int]:
        """For mails with their folders, newest first. Those that have none get one."""
        now, uids, added = time.time(), list[int](), 0
        with self._store.transaction(durable=False):
            self._store.run("DELETE FROM graph_mails WHERE at < ?", now - KEPT_S)
            for folder, mail in reversed(list(mails)):
                key = self.validity, mail.id, folder, mail.version
                if not (row := self._store.one(f"SELECT uid, at FROM graph_mails WHERE {SAME}", *key)):
                    sql = f"INSERT INTO graph_mails VALUES ({NEXT_UID}, ?, ?, ?, ?, ?, ?) RETURNING uid, at"
                    row = self._store.all(sql, int(now * 10**6), *key, mail.arrived.timestamp(), now)[0]
                    added += 1
                if now - row["at"] > REFRESH_S:
                    self._store.run("UPDATE graph_mails SET at = ? WHERE uid = ?", now, row["uid"])
                uids.append(row["uid"])
            if added:
                surplus = f"SELECT uid FROM graph_mails ORDER BY at DESC LIMIT -1 OFFSET {MAX_ROWS}"
                self._store.run(f"DELETE FROM graph_mails WHERE uid IN ({surplus})")
        return uids[::-1]

    def anew(self, folder: str, mail: Item) -> Place:
        """For a mail that has just been put there."""
        with self._store.transaction():
            self._store.run("DELETE FROM graph_mails WHERE id = ? AND account = ?", mail.id, self.validity)
            return self.place(folder, self.of([(folder, mail)])[0])

    def known(self, places: list[Place]) -> list[Known]:
        sql = "SELECT uid, id, version, arrived FROM graph_mails WHERE (uid, account, folder) = (?, ?, ?)"
        ours = dict.fromkeys((its.uid, its.folder) for its in places if its.validity == self.validity)
        return [Known(*row) for uid, name in ours for row in self._store.all(sql, uid, self.validity, name)]

    def since(self, folder: str, since: datetime) -> list[int]:
        sql = "SELECT uid FROM graph_mails WHERE account = ? AND folder = ? AND arrived >= ? ORDER BY uid"
        return [uid for (uid,) in self._store.all(sql, self.validity, folder, since.timestamp())]

    def keep(self, uid: int, mail: Item) -> None:
        """A draft that has only been marked is still the same one."""
        self._store.run("UPDATE OR REPLACE graph_mails SET version = ? WHERE uid = ?", mail.version, uid)

    def forget(self, uids: Iterable[int]) -> None:
        with self._store.transaction(durable=False):
            for uid in uids:
                self._store.run("DELETE FROM graph_mails WHERE uid = ?", uid)
