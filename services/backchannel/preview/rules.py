"""The card of a rule: its terms in plain words. Its code is behind Details."""

from collections.abc import Iterator

from ...core.labels import Label, Principals, listing, who
from ...core.language import tr, tr_later, tr_n
from ...core.rules import MailTrigger, PageTrigger, Trigger
from ...core.tools import Kind, names, reach
from ...core.tools.registry import SHADOWABLE, TOOLS, group_of
from ..rules.terms import Terms
from .fields import Field

# What the tools of each group give a plan. An empty text: nothing but what the plan gave them.
READS = {
    "mail": tr_later("all your mail"),
    "calendar": tr_later("your calendar"),
    "todo": tr_later("your todos"),
    "memory": tr_later("your memory"),
    "recall": tr_later("your memory and all that was said in your chat"),
    "contact": tr_later("your contacts"),
    "reminder": tr_later("your reminders"),
    "expense": tr_later("your expenses"),
    "budget": tr_later("your expenses"),
    "github": tr_later("your repositories"),
    "drive": tr_later("your Drive"),
    "vault": tr_later("your vault"),
    "web": tr_later("the web"),
    "follow": tr_later("whatever a text that it follows asks for"),
    **dict.fromkeys(["extract", "delegate", "compute", "confirm", "skill", "chart"], ""),
    **dict.fromkeys(["read_events", "read_invoice", "read_statement", "payment_code", "document"], ""),
}
ANSWERS = tr_later(
    "It may answer whoever wrote anything that it reads, at the address that they gave, with nothing that is "
    "secret from them."
)
NO_GRANT = {
    "vault": tr_later(
        "It can open confidential files, so each message with anything private will still ask."
    ),
    "mode": tr_later("Its messages will still ask as your policy.mode says."),
}


def _who(terms: Terms, trigger: Trigger) -> str:
    match trigger:
        case MailTrigger() if terms.proven_sender:
            return tr("anyone who writes as {sender}", sender=terms.proven_sender)
        case MailTrigger():
            return tr("anyone who can mail you")
        case PageTrigger():
            return tr("whoever can write on that page")
    return tr("whoever has its secret")


def _read_by(tool: str) -> str:
    group = group_of(tool)
    namesake = group in SHADOWABLE and tool != group  # a server or a plug-in
    return group if namesake or group not in READS else tr(READS[group])


def _reads(terms: Terms, label: Label) -> list[str]:
    cause = {"mail": tr("that mail"), "page": tr("that page"), "webhook": tr("what the webhook gets")}
    found = [_read_by(tool) for tool in terms.tools if TOOLS[tool].returns or tool == "follow"]
    written_from = [listing(label.sources)] if label.readers is not None else []
    return list(
        dict.fromkeys([*([cause[terms.trigger.kind]] if terms.trigger else []), *found, *written_from])
    )


def _people(label: str, principals: Principals) -> Field:
    return Field(label, [who(frozenset({one})) for one in sorted(principals)], "recipients")


def fields(terms: Terms, label: Label, notes: list[str], *, once: bool) -> Iterator[Field]:
    """`label` is that of its code."""
    if terms.trigger:
        yield Field(tr("Starts once") if once else tr("Starts"), [names.starts(terms.trigger)])
        yield Field(tr("Who can set it off"), [_who(terms, terms.trigger)])
    yield Field(tr("Reads"), list(filter(None, _reads(terms, label))) or [tr("nothing")])
    acts = (tool for tool in terms.tools if TOOLS[tool].kind is not Kind.READ or tool in ("follow", "budget"))
    yield Field(tr("Does"), [names.name("budget.changes" if tool == "budget" else tool) for tool in acts])
    if not terms.writes:
        return
    yield _people(tr("May send all that it reads to"), terms.granted)
    yield _people(tr("May send, with no secrets, to"), terms.named - terms.granted)
    if terms.answers:
        notes.append(tr(ANSWERS))
    if terms.proven_sender:
        notes.append(tr("If the mail is not proven to be from that address, each message asks you first."))
    notes += [tr(NO_GRANT[terms.no_grant])] if terms.no_grant else []
    notes.append(
        tr_n(
            "It sends at most {n} message a day. Any other message asks you first.",
            "It sends at most {n} messages a day. Any other message asks you first.",
            terms.per_day,
        )
    )
    to_everyone = (t for t in terms.tools if TOOLS[t].destination and not reach.writes_to_people(TOOLS[t]))
    if not terms.trigger and (acts_left_out := ", ".join(map(names.name, to_everyone))):  # or a guard asks
        notes.append(tr("That limit does not hold for: {acts}.", acts=acts_left_out))
