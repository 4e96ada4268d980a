"""A service's SQLite file. Each module that keeps tables there has a format version of its own."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import Refusal

# IMMEDIATE, because SQLite does not wait for another writer once a transaction has read.
OUTERMOST = "BEGIN IMMEDIATE", "COMMIT", ["ROLLBACK"]
NESTED = "SAVEPOINT nested", "RELEASE nested", ["ROLLBACK TO nested", "RELEASE nested"]
TIDY_S = 60
LEAP_S = 3600  # after the clock has leapt ahead by this much, nothing expires for a day
DISTRUST_S = 86_400
RETURNED_PAGES = 8192  # in one round, so that it is short


def _booted_at() -> float:
    """The wall-clock time of the boot. It changes only when the clock is set."""
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)


class Store:
    """Use it from one thread, and never await inside a transaction."""

    def __init__(self, path: Path | str) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        self._scrubbed, self._tidied = -1, time.monotonic()
        self._booted_at = _booted_at()
        self.cleanups: list[Callable[[], object]] = []  # each removes what is no longer needed
        self._db.row_factory = sqlite3.Row
        if not self._db.execute("PRAGMA page_count").fetchone()[0]:  # only a new file can be given this
            self._db.execute("PRAGMA auto_vacuum=INCREMENTAL")
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            "CREATE TABLE IF NOT EXISTS formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL)"
        )

    def migrate(self, name: str, migrations: Sequence[str]) -> None:
        """Bring `name`'s tables up to date. Its version is the number of scripts applied: only append."""
        row = self.one("SELECT version FROM formats WHERE name = ?", name)
        version = row["version"] if row else 0
        if version > len(migrations):
            raise Refusal(f"The stored {name} come from a newer Pratique. Upgrade to open them.")
        if row and version == len(migrations):  # so a service can start on a full disk
            return
        with self.transaction():
            for script in migrations[version:]:
                for statement in script.split(";"):
                    self.run(statement)
            self.run("REPLACE INTO formats VALUES (?, ?)", name, len(migrations))

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """Unless `durable`, it does not wait for the disk: it survives a crash of the process, but a power
        cut before the next durable one may undo it. Inside another, that one decides."""
        # Not a savepoint alone: if a full disk fails its release, SQLite stays in a transaction for good.
        begin, commit, undo = NESTED if self._db.in_transaction else OUTERMOST
        if relaxed := not (durable or self._db.in_transaction):
            self._db.execute("PRAGMA synchronous=NORMAL")
        try:
            self._db.execute(begin)
            yield
            self._db.execute(commit)
        except BaseException:
            for statement in undo if self._db.in_transaction else ():  # a full disk may have undone it all
                self._db.execute(statement)
            raise
        finally:
            if relaxed:
                self._db.execute("PRAGMA synchronous=FULL")

    def run(self, sql: str, *args: Any) -> int:
        """Returns the number of rows changed."""
        return self._db.execute(sql, args).rowcount

    def all(self, sql: str, *args: Any) -> list[sqlite3.Row]:
        return self._db.execute(sql, args).fetchall()

    def one(self, sql: str, *args: Any) -> sqlite3.Row | None:
        return next(iter(self.all(sql, *args)), None)

    def expire(self, table: str, seconds: float, where: str = "true") -> None:
        """Have `tidy` delete rows whose `at` is further back than this."""
        sql = f"DELETE FROM {table} WHERE at < ? AND {where}"
        self.cleanups.append(lambda: self.run(sql, time.time() - seconds))

    def tidy(self) -> None:
        """Runs the cleanups, and frees unused pages. Not at once after a start: however long the host was
        off, a message that comes again then must still be known as a repeat."""
        before, self._booted_at = self._booted_at, _booted_at()
        if self._booted_at - before > LEAP_S:
            self._tidied = time.monotonic() + DISTRUST_S
        if time.monotonic() - self._tidied >= TIDY_S:
            self._tidied = time.monotonic()
            for cleanup in self.cleanups:
                with self.transaction():
                    cleanup()
            if self.all("PRAGMA freelist_count")[0][0]:
                self._db.executescript(f"PRAGMA incremental_vacuum({RETURNED_PAGES})")
                self._scrubbed = -1  # the file shrinks at the next checkpoint

    def scrub(self) -> None:
        """Deleted rows are zeroed in the database, but linger in its write-ahead log until this is called."""
        if self._scrubbed != self._db.total_changes:
            busy, *_ = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            self._scrubbed = -1 if busy else self._db.total_changes

    def close(self) -> None:
        self._db.close()
