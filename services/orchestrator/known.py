"""The people whom an owner knows. The connector adds those in the Sent folder.

Only the owner's own choices make anybody known, so nothing here has a label.
"""

import json
import re
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..core.labels import MAILBOX, PUBLIC, Principals, mailbox
from ..core.language import tr_n
from ..core.messages import Call, KnownSenders, Result
from ..core.tools import ADDRESS, Kind
from ..core.tools.registry import TOOLS
from .records import contacts
from .stores.journal import Run, Step

if TYPE_CHECKING:
    from .dependencies import Dependencies

# Why someone is known.
GRANTED, WRITTEN_TO, IN_MAILBOX = "granted", "written to", "in the mailbox"
KEPT_S = {WRITTEN_TO: 730 * 86_400, IN_MAILBOX: 86_400}  # the last as long as a conversation's variables
MIGRATIONS = [
    """CREATE TABLE known (owner INTEGER, address TEXT, why TEXT, at REAL, PRIMARY KEY (owner, address, why));
       CREATE TABLE left_out (run TEXT, mail TEXT, settled INTEGER, at REAL, PRIMARY KEY (run, mail))"""
]
LEFT_OUT_S = 2 * 86_400
WORD = re.compile(r"[^\s,;:<>()\[\]\"“”„«»‘’]+")
MAIL = mailbox("")


def _addresses(principals: Iterable[str]) -> set[str]:
    return {principal.removeprefix(MAIL) for principal in principals if principal.startswith(MAIL)}


def named_in(words: str) -> set[str]:
    """Whole words only: müller@x.example does not name ller@x.example."""
    found = (word.strip("'`*").rstrip(".!?'`*").lower() for word in WORD.findall(words))
    return set(filter(ADDRESS.fullmatch, found))


def _place(id: str) -> str:
    """A ref's id without the mail's writers, which depend on whether its signature was checked."""
    return json.dumps([value for name, value in json.loads(id).items() if name != "writers"])


class Known:
    def __init__(self, deps: "Dependencies") -> None:
        self._deps, self._store = deps, deps.store
        self._store.migrate("known", MIGRATIONS)
        self._store.expire("left_out", LEFT_OUT_S)
        for why, seconds in KEPT_S.items():
            self._store.expire("known", seconds, f"why = '{why}'")

    def _stored(self, owner: int, *reasons: str) -> set[str]:
        rows = self._store.all("SELECT address, why FROM known WHERE owner = ?", owner)
        return {address for address, why in rows if why in reasons}

    def _keep(self, owner: int, addresses: Iterable[str], why: str) -> None:
        for address in addresses:
            self._store.run(
                "REPLACE INTO known VALUES (?, ?, ?, ?)", owner, address.lower(), why, time.time()
            )

    def senders(self, run: Run) -> list[str]:
        """Mail addresses. Mail from one counts only if it is proven."""
        dictated = self._deps.collection(run.owner, "contact").between(own=True)
        found = {address for entry in dictated for address in contacts.addresses(entry)}
        written_to = self._stored(run.owner, WRITTEN_TO).difference(self.dropped(run))
        return sorted(found | written_to | self._stored(run.owner, GRANTED) | named_in(run.turn.words))

    def dropped(self, run: Run) -> list[str]:
        """The owner has taken these from a contact, so earlier mail to them counts no longer."""
        return sorted(contacts.dropped(self._deps.collection(run.owner, "contact")))

    def aliases(self, run: Run, query: dict[str, Any]) -> dict[str, list[str]]:
        """Of the contacts that a search names. An address that the owner has just typed means only that."""
        collection, typed = self._deps.collection(run.owner, "contact"), named_in(run.turn.words)
        people = {name: query[name] for name in ("sender", "to") if query.get(name)}
        return {
            name: contacts.aliases(collection, who)
            for name, who in people.items()
            if who.lower() not in typed
        }

    def _listed(self, run: Run) -> set[str]:
        return {*self.senders(run), *self._stored(run.owner, IN_MAILBOX).difference(self.dropped(run))}

    def _colleagues(self, run: Run, people: set[str]) -> set[str]:
        accounts = self._deps.settings.mail_accounts(run.owner)
        return {one for one in people if any(account.is_colleague(one) for account in accounts)}

    def knows_all(self, run: Run, writers: Principals) -> bool:
        people = _addresses(writers)
        return len(people) == len(writers) and people <= self._listed(run) | self._colleagues(run, people)

    def about(self, run: Run, call: Call) -> dict[str, Any]:
        """The `known` and `senders` of its Act."""
        tool: Any = call.validated(TOOLS[call.tool])
        writers = call.label().writers
        audience: Principals = (tool.destination and tool.audience()) or frozenset()
        if not (people := _addresses(audience | writers)):
            return {}
        listed, colleagues = self._listed(run), self._colleagues(run, people)
        if tool.widened() and tool.m.reply_to not in colleagues:  # anyone can write all-staff@ into a Cc
            colleagues.clear()
        known = (people & listed) | colleagues
        # A mail's writer is its sender's mailbox only if that is proven.
        proven = _addresses(writers & tool.mail_writers()) if hasattr(tool, "mail_writers") else set()
        return {"known": frozenset(map(mailbox, known)), "senders": sorted(proven - known)}

    def on_result(self, run: Run, step: Step, result: Result) -> None:
        if (
            result.error is not None
            or run.state == "ended"
            or not step.is_a(lambda tool: tool.needs == "mail")
        ):
            return
        self._keep(run.owner, _addresses(result.known), IN_MAILBOX)
        if step.is_a(lambda tool: tool.raw_mails):
            found: Any = result.answer.value
            self._note_hits(run, [mail["ref"]["id"] for mail in found], result.left_out)
        elif step.act and step.is_a(lambda tool: tool.kind is Kind.SEND and not tool.replies):
            self._on_sent(run, step, step.act)

    def _note_hits(self, run: Run, given: list[str], left_out: list[str]) -> None:
        """A mail is settled once the run has been given it, or the owner has been told."""
        sql = "INSERT INTO left_out VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET settled = settled OR ?3"
        with self._store.transaction(durable=False):
            for id in (*given, *left_out):
                self._store.run(sql, run.id, _place(id), id in given, time.time())

    def _on_sent(self, run: Run, step: Step, call: Call) -> None:
        if call.followed or TOOLS[call.tool].always_ask:  # a draft's recipients may be anyone's choice
            return
        for name in TOOLS[call.tool].destination:
            addresses: Any = call.args.get(name, [])
            if (label := call.label(name)).trusted:
                self._keep(run.owner, addresses, WRITTEN_TO)
            elif step.outcome == "approved":
                steps = self._deps.journal.steps(run)
                contacts.confirm(self._deps.record_context(run, label), steps, addresses)

    def tell_left_out(self, run: Run) -> None:
        """Of the hits that `known=True` or `sender=` left out, and that no other search of the run gave."""
        if n := self._store.run("UPDATE left_out SET settled = 1 WHERE run = ? AND NOT settled", run.id):
            text = tr_n(
                "I left out {n} matching mail whose sender is unknown or not proven.",
                "I left out {n} matching mails whose senders are unknown or not proven.",
                n,
            )
            self._deps.tell(run, text, PUBLIC.kept(MAILBOX))

    def on_granted(self, granted: KnownSenders) -> None:
        with self._store.transaction():
            self._store.run("DELETE FROM known WHERE owner = ? AND why = ?", granted.owner, GRANTED)
            self._keep(granted.owner, granted.addresses, GRANTED)
