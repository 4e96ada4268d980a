"""The files behind attachments. A plan's value holds only a file's id, and carries its label."""

import time
from hashlib import sha256

from ...core.errors import Refusal
from ...core.labels import Label, from_vault
from ...core.language import tr
from ...core.messages import File
from ...core.storage.store import Store
from ...core.tools import file_parts
from .journal import Run

KEPT_DAYS = 7
KEPT_BYTES = 500_000_000  # for each owner, and as much for their triggered rules
MAX_RECEIPT_BYTES = 15_000_000
RECEIPTS_BYTES = 2_000_000_000  # for each owner
MAX_FILES = 20  # in one call
TEXT_SUFFIXES = {
    "txt",
    "csv",
    "tsv",
    "md",
    "json",
    "jsonl",
    "ics",
    "vcf",
    "log",
    "yaml",
    "yml",
    "toml",
    "ini",
    "xml",
    "svg",
}
MIGRATIONS = [
    """CREATE TABLE files (id TEXT PRIMARY KEY, owner INTEGER, at REAL, size INTEGER, only_for TEXT,
                           name TEXT, type TEXT, text TEXT);
       CREATE INDEX files_by_age ON files (owner, at, size);
       CREATE INDEX files_by_run ON files (only_for);
       CREATE TABLE contents (id TEXT PRIMARY KEY, content BLOB);
       CREATE INDEX files_by_time ON files (at)""",
    "UPDATE files SET text = NULL",  # XML, Markdown and the like had passed for all that a recipient sees
    # Receipts, which do not expire
    "CREATE TABLE IF NOT EXISTS pinned (id TEXT PRIMARY KEY, owner INTEGER, size INTEGER)",
    # Those that only triggered rules have read. A flood of them must not push out the owner's
    "CREATE TABLE IF NOT EXISTS rule_files (id TEXT PRIMARY KEY)",
]
UNPINNED = "id NOT IN (SELECT id FROM pinned)"
# Once no expense has it, and no Undo could give it back to one.
UNPIN = """DELETE FROM pinned WHERE id NOT IN (
               SELECT json_extract(data, '$.receipt.id') AS its FROM entries
               WHERE shelf = 'expense' AND instr(data, '"receipt"') AND its NOT NULL
           ) AND NOT EXISTS (SELECT 1 FROM undoable WHERE instr(data, pinned.id))"""


def pin(store: Store, owner: int, id: str) -> str:
    """Keeps a file for as long as an expense has it. Gives the cause if it cannot."""
    sql = "SELECT length(content) FROM files JOIN contents USING (id) WHERE owner = ? AND id = ?"
    if not (row := store.one(f"{sql} AND only_for IS NULL", owner, id)):
        return tr("I no longer have the file")
    if row[0] > MAX_RECEIPT_BYTES:
        return tr("it has more than {mb} MB", mb=MAX_RECEIPT_BYTES // 10**6)
    [[used]] = store.all("SELECT total(size) FROM pinned WHERE owner = ? AND id != ?", owner, id)
    if used + row[0] > RECEIPTS_BYTES:
        return tr("your receipts have reached {gb} GB; delete old expenses", gb=RECEIPTS_BYTES // 10**9)
    store.run("REPLACE INTO pinned VALUES (?, ?, ?)", id, owner, row[0])
    return ""


def size(store: Store, owner: int, id: str) -> int:
    """Of a pinned file."""
    return int(store.all("SELECT total(size) FROM pinned WHERE owner = ? AND id = ?", owner, id)[0][0])


def _is_text(name: str, content_type: str) -> bool:
    suffix = name.lower().rpartition(".")[2]
    return suffix in TEXT_SUFFIXES or (content_type.startswith("text/") and suffix != "pdf")


class Files:
    def __init__(self, store: Store) -> None:
        store.migrate("files", MIGRATIONS)
        store.cleanups.append(lambda: store.one("SELECT 1 FROM pinned LIMIT 1") and store.run(UNPIN))
        store.cleanups.append(lambda: self._drop("at < ?", time.time() - KEPT_DAYS * 86_400))
        self._store = store

    def put(self, run: Run, file: File, label: Label, origin: str = "", *, ending: str = "") -> str:
        """The same file from the same `origin` gets the same id. Nothing from the vault outlasts its run."""
        only_for = run.id if from_vault(label) else None
        id = sha256(repr((run.owner, origin or run.id, file.name)).encode() + file.content).hexdigest()[:32]
        if self._store.one("SELECT 1 FROM files WHERE id = ? AND type != ?", id, file.content_type):
            id = sha256(f"{id} {file.content_type}".encode()).hexdigest()[:32]  # it may show differently
        id += ending
        row = (
            id,
            run.owner,
            time.time(),
            len(file.content) + len(file.text or ""),
            only_for,
            file.name,
            file.content_type,
            file.text,
        )
        if not run.firing:
            self._store.run("DELETE FROM rule_files WHERE id = ?", id)
        elif not self._store.one("SELECT 1 FROM files WHERE id = ?", id):
            self._store.run("REPLACE INTO rule_files VALUES (?)", id)
        self._store.run("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        self._store.run("INSERT OR IGNORE INTO contents VALUES (?, ?)", id, file.content)
        return id

    def put_parts(self, run: Run, parts: list[File], label: Label) -> str:
        endings = ["", *[file_parts.LATER] * (len(parts) - 1)]
        ids = [self.put(run, part, label, ending=ending) for part, ending in zip(parts, endings, strict=True)]
        return file_parts.joined(ids)

    def trim(self, owner: int) -> None:
        """Drops the owner's oldest files beyond `KEPT_BYTES`. Call it after `put`."""
        self._drop(
            "id IN (SELECT id FROM (SELECT id,"
            " sum(size) OVER (PARTITION BY id IN rule_files ORDER BY at DESC) AS total FROM files"
            f" WHERE owner = ? AND {UNPINNED}) WHERE total > ?)",
            *(owner, KEPT_BYTES),
        )

    def describe(self, id: str, text: str) -> None:
        """The text counts towards the size: a small archive can hold a long one."""
        sql = "UPDATE files SET size = size - ifnull(length(text), 0) + ?, text = ? WHERE id = ?"
        self._store.run(sql, len(text), text, id)

    def kept(self, owner: int, id: str) -> File | None:
        row = self._store.one(
            "SELECT * FROM files JOIN contents USING (id) WHERE owner = ? AND id = ?", owner, id
        )
        if row is None:
            return None
        return File(name=row["name"], content_type=row["type"], content=row["content"], text=row["text"])

    def get(self, owner: int, ids: list[str], *, opaque_only: bool = False) -> list[File]:
        """`opaque_only`: just those that may hold pictures, and that are still here."""
        ids = [part for id in ids for part in file_parts.ids(id)]
        if opaque_only:
            sql = "SELECT name, type FROM files WHERE owner = ? AND id = ? AND text IS NULL"
            rows = ((id, self._store.one(sql, owner, id)) for id in dict.fromkeys(ids))
            ids = [id for id, row in rows if row and not _is_text(*row)]
        if len(ids) > MAX_FILES:
            raise Refusal(tr("That is more than {most} files at once. Ask for less.", most=MAX_FILES))
        files = [file for id in ids if (file := self.kept(owner, id))]
        if len(files) < len(ids):
            raise Refusal(
                tr("A file is gone: it was too large to keep, or came over {days} days ago.", days=KEPT_DAYS)
            )
        return files

    def release(self, run: Run) -> None:
        self._drop("only_for = ?", run.id)

    def _drop(self, where: str, *args: object) -> None:
        for (id,) in self._store.all(f"DELETE FROM files WHERE {where} AND {UNPINNED} RETURNING id", *args):
            self._store.run("DELETE FROM contents WHERE id = ?", id)
            self._store.run("DELETE FROM rule_files WHERE id = ?", id)
