"""The DKIM keys that arriving mail has named.

Whoever runs a domain sees each lookup of its keys. So which name is due depends only on when mail arrived and
on earlier answers, never on a search, or on which folder a mail is in.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

from ....core.storage.store import Store

FRESH_S = 3600  # an answer holds for mail that arrives this long after it
KEPT_S = 400 * 86_400
MAX_NAMES = 50_000
LOOKUP_S = 3
LOOKUPS_AT_ONCE = 16
MAX_LOOKUPS = 96  # in one pass
RETRY_S = 60  # doubled at each failure
MAX_TRIES = 12
MAX_KEYS = 3  # for one signature
MAX_KEY_BYTES = 2000
# `newest` is when the last mail with this name arrived. `covers` is the last arrival that an answer is for.
MIGRATIONS = [
    """CREATE TABLE IF NOT EXISTS dkim_names (name TEXT PRIMARY KEY, newest REAL, at REAL,
           covers REAL DEFAULT 0, tries INTEGER DEFAULT 0, retry_at REAL DEFAULT 0);
       CREATE INDEX IF NOT EXISTS dkim_names_due ON dkim_names (newest) WHERE newest > covers;
       CREATE TABLE IF NOT EXISTS dkim_keys (name TEXT, key TEXT, covers REAL, at REAL,
           PRIMARY KEY (name, key));
       CREATE TABLE IF NOT EXISTS dkim_folders (folder TEXT PRIMARY KEY, validity TEXT, uid INTEGER,
           at REAL)"""
]


def _look_up(name_server: str, name: str) -> list[str] | None:
    """None if there is no answer, which is not the answer that there is no key."""
    import dns.exception  # only once a signed mail has come
    import dns.resolver

    try:
        resolver = dns.resolver.Resolver(configure=not name_server)
        if name_server:
            url = urlsplit(f"//{name_server}")
            resolver.port, resolver.nameservers = url.port or 53, [url.hostname or ""]
        resolver.use_edns(0)
        found = resolver.resolve(f"{name}.", "TXT", search=False, lifetime=LOOKUP_S)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except (dns.exception.DNSException, OSError):
        return None
    texts = sorted(b"".join(record.strings) for record in found)
    return [text.decode() for text in texts if text.isascii() and len(text) <= MAX_KEY_BYTES][:MAX_KEYS]


class Keys:
    def __init__(self, store: Store) -> None:
        store.migrate("keys", MIGRATIONS)
        self._store = store

    def of(self, arrived: float, name: str) -> list[str]:
        """For a mail that arrived then. A key that was withdrawn still proves the mail from before."""
        sql = "SELECT key FROM dkim_keys WHERE name = ? AND covers >= ? ORDER BY covers LIMIT ?"
        return [key for (key,) in self._store.all(sql, name, arrived, MAX_KEYS)]

    def asked(self, arrived: float, name: str) -> bool:
        """Whether a lookup for such a mail was made, with or without success."""
        sql = "SELECT 1 FROM dkim_names WHERE name = ? AND (covers >= ? OR tries > 0)"
        return bool(self._store.one(sql, name, arrived))

    def last_uid(self, folder: str, validity: str) -> int:
        row = self._store.one(
            "SELECT uid FROM dkim_folders WHERE folder = ? AND validity = ?", folder, validity
        )
        return int(row["uid"]) if row else 0

    def note(self, folder: str, validity: str, uid: int, named: list[tuple[str, float]]) -> None:
        """The folder's mail up to `uid` names these keys, each with its time of arrival."""
        with self._store.transaction():
            for name, arrived in named:
                self._store.run(
                    "INSERT INTO dkim_names (name, newest, at) VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
                    " SET newest = excluded.newest, at = excluded.at, tries = 0"
                    " WHERE excluded.newest > newest",
                    *(name, arrived, time.time()),
                )
            self._store.run(
                "REPLACE INTO dkim_folders VALUES (?, ?, ?, ?)", folder, validity, uid, time.time()
            )

    def look_up_due(self, name_server: str) -> bool:
        """Gives whether more may be due."""
        due = self._store.all(
            "SELECT name, newest, tries FROM dkim_names WHERE newest > covers AND tries < ? AND retry_at <= ?"
            " ORDER BY newest DESC, name LIMIT ?",
            *(MAX_TRIES, time.time(), MAX_LOOKUPS),
        )
        with ThreadPoolExecutor(LOOKUPS_AT_ONCE) as pool:
            answers = pool.map(partial(_look_up, name_server), [row["name"] for row in due])
            for row, keys in zip(due, answers, strict=True):
                with self._store.transaction(durable=False):
                    self._keep(*row, keys=keys)
        return len(due) == MAX_LOOKUPS

    def _keep(self, name: str, newest: float, tries: int, *, keys: list[str] | None) -> None:
        now = time.time()
        if keys is None:
            sql = "UPDATE dkim_names SET tries = tries + 1, retry_at = ? WHERE name = ?"
            self._store.run(sql, now + RETRY_S * 2**tries, name)
            return
        covers = max(now, newest) + FRESH_S
        self._store.run("UPDATE dkim_names SET covers = ?, tries = 0 WHERE name = ?", covers, name)
        for key in keys:
            self._store.run("REPLACE INTO dkim_keys VALUES (?, ?, ?, ?)", name, key, covers, now)

    def tidy(self) -> None:
        with self._store.transaction():
            for table in ("dkim_names", "dkim_keys", "dkim_folders"):
                surplus = f"SELECT rowid FROM {table} ORDER BY at DESC LIMIT -1 OFFSET {MAX_NAMES}"
                self._store.run(
                    f"DELETE FROM {table} WHERE at < ? OR rowid IN ({surplus})", time.time() - KEPT_S
                )
