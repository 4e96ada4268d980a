"""The table of what owners have granted: standing readers, standing rules and known senders."""

from dataclasses import dataclass
from typing import Literal

from ..core.errors import Refusal
from ..core.labels import ERRORS, MAIL_SEARCH, UNLABELLED, Principals, from_vault, listing, mailbox, who
from ..core.language import tr, tr_later
from ..core.messages import Act
from ..core.storage.store import Store
from ..core.tools.registry import TOOLS
from ..kernel import Secrecy
from .exemptions import StandingRule, their_own
from .reasons import stored_rules

MIGRATIONS = [
    """CREATE TABLE readers (n INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER, reader TEXT, source TEXT,
                             UNIQUE (owner, reader, source))""",
    "ALTER TABLE readers ADD kind TEXT DEFAULT 'reader'",
]
MAX_SOURCES, MAX_CHARS = 5, 250  # as much as a card shows in full
# Each stands for any number of things.
NO_IDENTITY = {UNLABELLED, MAIL_SEARCH, ERRORS, "an attachment", "mail from no sender"}
RULES = {
    StandingRule.FREE_TIMES: tr_later("People you know may see your free times."),
    StandingRule.RECIPIENTS: tr_later(
        "Others' text may pick which of the people you know get a message that holds no secret from them."
    ),
    StandingRule.LINKS: tr_later("I may open links that stand in messages from people you know."),
}


@dataclass(frozen=True)
class Grant:
    kind: Literal["reader", "rule", "sender"]
    reader: str = ""  # a principal; a rule has none
    sources: frozenset[str] = frozenset({""})  # a rule has its name here, and a sender nothing

    @property
    def sentence(self) -> str:
        if self.kind == "rule":
            return tr(RULES[StandingRule(min(self.sources))])
        if self.kind == "sender":
            return tr("{sender} counts as someone you know.", sender=who(frozenset({self.reader})))
        return f"{worded(frozenset({self.reader}), self.sources)}."


def offer(act: Act, reasons: str) -> tuple[Principals, frozenset[str]] | None:
    """The reader and the sources that this card could grant: only where nothing but secrecy asks."""
    label, audience = act.call.label(), TOOLS[act.call.tool].model_validate(act.call.args).audience()
    if stored_rules(reasons) != [Secrecy.rule] or not audience or len(audience) != 1:
        return None
    sources = label.sources - their_own(min(audience), label.sources)
    vague = from_vault(label) or len(listing(sources)) > MAX_CHARS or sources & NO_IDENTITY
    return (audience, sources) if 0 < len(sources) <= MAX_SOURCES and not vague else None


def worded(reader: Principals, sources: frozenset[str]) -> str:
    return tr("{reader} may read {sources}", reader=who(reader), sources=listing(sources))


class Readers:
    def __init__(self, store: Store) -> None:
        store.migrate("readers", MIGRATIONS)
        self._store = store

    def grants(self, owner: int) -> dict[int, Grant]:
        """By their numbers in the listing. Each has one source."""
        rows = self._store.all(
            "SELECT n, kind, reader, source FROM readers WHERE owner = ? ORDER BY n", owner
        )
        return {n: Grant(kind, reader, frozenset({source})) for n, kind, reader, source in rows}

    def of(self, owner: int) -> dict[str, set[str]]:
        return readers_in(list(self.grants(owner).values()))

    def add(self, owner: int, grant: Grant) -> None:
        for source in sorted(grant.sources):
            sql = "INSERT OR IGNORE INTO readers VALUES (NULL, ?, ?, ?, ?)"
            self._store.run(sql, owner, grant.reader, source, grant.kind)

    def grant(self, owner: int, reader: Principals, sources: frozenset[str]) -> None:
        self.add(owner, Grant("reader", min(reader), sources))

    def listing(self, owner: int) -> str:
        lines = [f"{n}. {grant.sentence}" for n, grant in self.grants(owner).items()]
        return "\n".join(lines) or tr("There are no standing rules. Always on a card makes one.")

    def revoke(self, owner: int, which: str) -> None:
        """`which` is a number from the listing, or an address."""
        sql = "DELETE FROM readers WHERE owner = ? AND (CAST(n AS TEXT) = ? OR reader = ?)"
        if not self._store.run(sql, owner, which, mailbox(which)):
            raise Refusal(tr("Give a number or an address from /readers."))


def readers_in(grants: list[Grant]) -> dict[str, set[str]]:
    granted: dict[str, set[str]] = {}
    for grant in grants:
        if grant.kind == "reader":
            granted.setdefault(grant.reader, set()).update(grant.sources - NO_IDENTITY)
    return granted
