"""The control bot's /rules, and /revoke rule N. It lists what the gate holds, whatever the chat says."""

from ...core.errors import Refusal
from ...core.labels import who
from ...core.language import tr, tr_later
from ...core.rules import WebhookTrigger
from ...core.settings import Settings
from . import webhooks
from .grants import RuleGrants, StoredTerms

NONE = tr_later("No rule has your approval to send. The chat's /rules lists all that you have.")


def _everyone(principals: frozenset[str]) -> str:
    return ", ".join(sorted(who(frozenset({principal})) for principal in principals))


def _recipients(grants: RuleGrants, owner: int, rule: StoredTerms) -> list[str]:
    terms, lines = rule.terms, []
    if terms.granted:
        lines.append(tr("May send all that it reads to: {who}", who=_everyone(terms.granted)))
    if others := terms.named - terms.granted:
        lines.append(tr("May send, with no secrets, to: {who}", who=_everyone(others)))
    if terms.answers:
        lines.append(tr("May answer whoever wrote anything that it reads."))
    sent = grants.sent_today(owner, rule.id)
    return [*lines, tr("Sent today without asking: {sent} of {most}", sent=sent, most=terms.per_day)]


def _described(grants: RuleGrants, settings: Settings, owner: int, rule: StoredTerms) -> str:
    """Empty if there is nothing to revoke or to look up."""
    terms, lines = rule.terms, []
    if rule.may_send:
        lines += _recipients(grants, owner, rule)
        if not rule.listed:
            lines.append(tr("It is removed, but Undo could bring it back."))
    elif terms.writes and rule.listed:
        lines.append(tr("Revoked: each of its messages asks you first."))
    if isinstance(terms.trigger, WebhookTrigger) and rule.listed:
        lines.append(webhooks.address(settings, rule.id, terms.trigger.secret))
    name = " ".join(terms.name.split())[: webhooks.MAX_NAME_CHARS]
    return "\n".join([tr("Rule {n}: {name}", n=rule.n, name=name), *lines]) if lines else ""


def listing(grants: RuleGrants, settings: Settings, owner: int) -> str:
    stored = grants.stored(owner)
    parts = [text for rule in stored if (text := _described(grants, settings, owner, rule))]
    if approved := [rule.n for rule in stored if rule.may_send]:
        return "\n\n".join([*parts, tr("To take an approval back: /revoke rule {n}", n=approved[0])])
    return "\n\n".join([*parts, tr(NONE)])


def revoke(grants: RuleGrants, owner: int, number: str) -> str:
    """Returns the line for the audit log."""
    for rule in grants.stored(owner):
        if str(rule.n) == number and rule.may_send:
            grants.revoke(rule)
            return f"revoked {rule.audit_line}"
    raise Refusal(tr("Give the number of an approved rule from /rules, as in: /revoke rule 3"))
