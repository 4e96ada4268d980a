"""What a service's `restored` module may do to its store, between a backup's unpacking and its first use.

The store is not migrated here: it keeps the format of the release that made the backup.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from ..errors import Refusal

STORE = "state.db"


def open_store(path: Path) -> sqlite3.Connection:
    """Read-only. Refuses a symlink: a service could point it at another's store, and be restored a copy."""
    store = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    if store.execute("PRAGMA database_list").fetchone()[2] != str(path.parent.resolve() / path.name):
        store.close()
        raise Refusal(f"{path} is a link, which no service makes. Find out why it is there, and remove it.")
    return store


def _schema(store: sqlite3.Connection) -> dict[str, str]:
    """The name of each table and index, with the statement that made it."""
    return dict(store.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"))


def amend(folder: Path, statements: Mapping[str, str]) -> None:
    """Runs statements on the store in `folder`. Each is keyed by its table, and skipped if that is absent."""
    with closing(sqlite3.connect(folder / STORE)) as store, store:
        store.execute("PRAGMA secure_delete=ON")
        for table in statements.keys() & _schema(store).keys():
            store.execute(statements[table])


def _copy_schema(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    ours, formats = _schema(new), dict(old.execute("SELECT name, version FROM formats"))
    if "formats" in ours and any(formats.get(k, v) != v for k, v in new.execute("SELECT * FROM formats")):
        raise Refusal("They are from different versions.")
    for name, statement in _schema(old).items():
        if name not in ours and not name.startswith("sqlite_"):  # SQLite makes those itself
            new.execute(statement)
    new.executemany("INSERT OR IGNORE INTO formats VALUES (?, ?)", formats.items())


def _columns(store: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in store.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _merge_costs(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> None:
    if not _columns(new, table):  # the backup is from before the first cost
        _copy_schema(old, new)
    # A backup of an earlier release lacks the columns that have been added since.
    if names := ", ".join(name for name in _columns(new, table) if name in _columns(old, table)):
        rows = old.execute(f"SELECT {names} FROM {table}")
        new.executemany(
            f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(rows.description))})"
            " ON CONFLICT DO UPDATE SET micro_usd = max(micro_usd, excluded.micro_usd)",
            rows,
        )


def carry_costs(replaced: Path, restored: Path, table: str) -> bool:
    """Copies `table`, which has a column `micro_usd`, from the store in one folder to that in the other.

    Returns False if the replaced store cannot be read. That may be the very reason for the restore.
    """
    with (
        suppress(sqlite3.Error, Refusal),
        closing(open_store(replaced / STORE)) as old,
        closing(sqlite3.connect(restored / STORE)) as new,
    ):
        with new:
            new.execute("BEGIN")
            _merge_costs(old, new, table)
        return True
    return False
