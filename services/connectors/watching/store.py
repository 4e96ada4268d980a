"""What is to be watched. The backchannel sends an owner's list when it changes, and not at our start."""

from collections.abc import Callable

from ...core.rules import Watch, Watches
from ...core.storage.store import Store

MIGRATIONS = [
    """CREATE TABLE watches (owner INTEGER, rule TEXT, kind TEXT, language TEXT, data TEXT,
                             PRIMARY KEY (owner, rule))"""
]


class WatchStore:
    def __init__(self, store: Store) -> None:
        store.migrate("watches", MIGRATIONS)
        self._store = store
        self.listeners: list[Callable[[], None]] = []  # called on the loop, in the transaction of `replace`

    def replace(self, watches: Watches) -> None:
        with self._store.transaction():
            self._store.run("DELETE FROM watches WHERE owner = ?", watches.owner)
            for watch in watches.watches:
                row = (watches.owner, watch.rule, watch.trigger.kind, watches.language)
                self._store.run("REPLACE INTO watches VALUES (?, ?, ?, ?, ?)", *row, watch.model_dump_json())
            for listener in self.listeners:
                listener()

    def of_kind(self, kind: str) -> list[tuple[int, Watch]]:
        """Each with its owner."""
        rows = self._store.all("SELECT owner, data FROM watches WHERE kind = ? ORDER BY rowid", kind)
        return [(owner, Watch.model_validate_json(data)) for owner, data in rows]

    def language(self, owner: int) -> str:
        """For `speaking`, around news for this owner."""
        row = self._store.one("SELECT language FROM watches WHERE owner = ?", owner)
        return row["language"] if row else ""
