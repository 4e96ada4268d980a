"""The gate with an owner's grants in force, and the grant that a card's Always button would add."""

from collections.abc import Callable
from functools import partial

from ..core.config.boot import Boot
from ..core.labels import ANYONE, Principals, mailbox
from ..core.messages import Act, KnownSenders, Message
from ..core.storage.store import Store
from ..kernel import Destination, Reason, Secrecy
from . import gate, readers
from .exemptions import StandingRule
from .readers import Grant as Grant
from .reasons import NewRule, worded
from .rules.grants import RuleGrants
from .rules.terms import held_to, may_read, terms_of

RULES = {rule: Grant("rule", sources=frozenset({rule.value})) for rule in StandingRule}


class Standing:
    def __init__(self, store: Store, boot: Boot, send: Callable[[str, Message], None]) -> None:
        self.readers, self._mode, self._send = readers.Readers(store), boot.settings.policy.mode, send
        self._settings, self.rules = boot.settings, RuleGrants(store, boot, send)

    def _own(self, owner: int) -> Principals:
        """With several owners, a mailbox that they share is not any one owner's."""
        alone, accounts = len(self._settings.telegram.owners) == 1, self._settings.mail_accounts(owner)
        return frozenset(mailbox(its.address) for its in accounts if alone or its.owner == owner)

    def judge(self, act: Act, *more: Grant) -> list[Reason]:
        grants = [*self.readers.grants(act.owner).values(), *more]
        rules = [rule for rule, grant in RULES.items() if grant in grants]
        if act.rule:  # it would reach people whom the rule's card did not name
            rules = [rule for rule in rules if rule is not StandingRule.RECIPIENTS]
        own, granted = self._own(act.owner), readers.readers_in(grants)
        usual = gate.judge(act, self._mode, own, granted, rules)
        if act.rule:
            rule = act.owner, act.rule.id
            reads = partial(may_read, act, granted, rules)
            return held_to(act, self.rules.terms(*rule), self.rules.sent_today(*rule), own, usual, reads)
        new = terms_of(act.call, self._settings)
        return [NewRule(bool(new.granted)), *usual] if new and new.writes else usual

    def offer(self, act: Act) -> Grant | None:
        """One grant that would spare the owner this card the next time."""
        reasons = self.judge(act)
        if not reasons or not all(isinstance(reason, Secrecy | Destination) for reason in reasons):
            return None

        def would_do(grant: Grant) -> Grant | None:
            return None if self.judge(act, grant) else grant

        # With that sender known, a search can leave everyone else out. That changes the labels.
        searched = ANYONE in act.call.label().writers and len(act.senders) == 1
        reader = readers.offer(act, "\n".join(map(worded, reasons)))
        return (
            would_do(RULES[StandingRule.FREE_TIMES])
            or (Grant("sender", mailbox(act.senders[0])) if searched else None)
            or (would_do(Grant("reader", min(reader[0]), reader[1])) if reader else None)
            or would_do(RULES[StandingRule.LINKS])
            or would_do(RULES[StandingRule.RECIPIENTS])
        )

    def grant(self, owner: int, grant: Grant) -> None:
        self.readers.add(owner, grant)
        if grant.kind == "sender":
            self._announce_senders(owner)

    def revoke(self, owner: int, which: str) -> None:
        self.readers.revoke(owner, which)
        self._announce_senders(owner)

    def _announce_senders(self, owner: int) -> None:
        senders = [grant.reader for grant in self.readers.grants(owner).values() if grant.kind == "sender"]
        addresses = [sender.removeprefix(mailbox("")) for sender in senders]
        self._send("orchestrator", KnownSenders(owner=owner, addresses=addresses))
