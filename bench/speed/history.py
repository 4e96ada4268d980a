"""Fills a running system's stores as long use would, with copies of the rows that real requests left."""

import sqlite3
from contextlib import closing
from pathlib import Path

EXPENSES_A_DAY = 27
ID = "lower(hex(randomblob(16)))"
NOW = "CAST(strftime('%s') AS REAL)"
DAY = f"date('now', -(1 + i / {EXPENSES_A_DAY}) || ' days')"
INBOX = {"id": ID, "at": NOW}
# By service and table: which row to copy, and what differs in copy number i. All but the expenses date from
# today, when caps count them and nothing has expired. The journal keeps 20 runs an owner, so these belong to
# owners of their own.
COPIES: dict[tuple[str, str], tuple[str, dict[str, str]]] = {
    ("orchestrator", "entries"): (
        "shelf = 'expense'",
        {"n": "NULL", "id": ID, "key": DAY, "data": f"json_set(data, '$.date', {DAY})"},
    ),
    ("orchestrator", "runs"): ("state = 'ended'", {"n": "NULL", "id": ID, "owner": "1000 + i / 20"}),
    ("orchestrator", "inbox"): ("done", INBOX),
    ("chat", "inbox"): ("done", INBOX),
    ("chat", "updates"): ("1", {"id": "-1 - i", "at": NOW}),
    ("chat", "sent"): ("1", {"message_id": "-1 - i"}),
    ("watchdog", "calls"): ("1", {"id": ID, "run": ID}),
}


def fill(home: Path, count: int) -> None:
    """`count` expenses, and what `count` runs leave behind. An expense must have been booked before."""
    for (service, table), (where, changes) in COPIES.items():
        with closing(sqlite3.connect(home / "state" / service / "state.db", timeout=30)) as db, db:
            columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
            added = db.execute(
                f"INSERT INTO {table} WITH RECURSIVE numbers (i) AS"
                f" (SELECT 0 UNION ALL SELECT i + 1 FROM numbers WHERE i + 1 < {count})"
                f" SELECT {', '.join(changes.get(name, name) for name in columns)}"
                f" FROM numbers, (SELECT * FROM {table} WHERE {where} LIMIT 1)"
            ).rowcount
        if added != count:
            raise RuntimeError(f"The {service} has no row in {table} to copy.")
