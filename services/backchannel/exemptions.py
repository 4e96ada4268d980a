"""Where an outsider's say needs no card. Pure functions. docs/security.md says what each gives away."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import StrEnum

from ..core.labels import (
    CONTACTS,
    FREE_TIMES,
    MAILBOX,
    NAMED,
    RELAYED,
    UNKNOWN,
    UNVERIFIED,
    Label,
    Principals,
    SourceKind,
    from_vault,
    join,
    mailbox,
)
from ..core.messages import Act, Call
from ..core.tools import Kind, Tool
from ..core.tools.registry import TOOLS
from ..kernel import Bait, Destination, Reason
from .reasons import Followed

# Any tag, and any choice of capitals, reaches the same mailbox.
FREE_SPELLING = re.compile(r"\+|[A-Za-z0-9][A-Z]")
HOST = re.compile(
    r"(?:https?://)?(?:www\.)?((?:[\w-]+\.)+[^\W\d_][\w-]+(?::\d+)?)(?:[/?#]|\Z)", re.IGNORECASE
)


class StandingRule(StrEnum):
    """What an owner can allow for all known people at once."""

    FREE_TIMES = "free times"
    RECIPIENTS = "recipients"
    LINKS = "links"


def relabelled(act: Act, tool: Tool) -> Call:
    """The call without the say of its guards, of a named record, and over a destination just confirmed."""
    call = act.call.unguarded() if _only_whether(act.call, tool) else act.call

    def cleared(label: Label, confirmed: bool = False) -> Label:
        return replace(label, writers=frozenset() if confirmed else label.writers - {NAMED})

    # A decision that drew on data which its writers cannot read could tell them that data.
    confirmed = act.confirmed and tool.kind is Kind.SEND and call.control.readable_by(call.control.writers)
    labels = {name: cleared(its, confirmed and name in tool.destination) for name, its in call.labels.items()}
    parts = {name: its.model_copy(update={"rest": cleared(its.rest)}) for name, its in call.parts.items()}
    return call.model_copy(
        update={"labels": labels, "parts": parts, "control": cleared(call.control, confirmed)}
    )


def _only_whether(call: Call, tool: Tool) -> bool:
    """An outsider may decide whether an act happens, unless they put a question and get the answer."""
    audience = tool.audience() if tool.destination else frozenset()
    if audience is None or from_vault(call.control) or (tool.kind is Kind.COMMIT and not tool.undoable()):
        return False
    answered = call.unguarded().label(*tool.destination).writers - {NAMED} if audience else frozenset()
    asking = frozenset(one for one in call.control.writers if one in answered or _claimed(one) in audience)
    sources = call.control.sources
    only_that_they_wrote = all(sources - their_own(_claimed(one), sources) == {MAILBOX} for one in asking)
    return only_that_they_wrote or call.control.readable_by(asking)


def _claimed(writer: str) -> str:
    """The mailbox in a mail's From, proven or not: a sender can always leave out the proof."""
    if not writer.startswith(UNVERIFIED):
        return writer
    return mailbox(writer.removeprefix(RELAYED).removeprefix(UNVERIFIED).rpartition(":")[0])


def their_own(reader: str, among: Collection[str] = ()) -> set[str]:
    """The sources that are no secret from this reader. A contact's names all of its addresses."""
    kind, _, address = reader.partition(":")
    if kind != "mail":
        return set()
    contacts = (source for source in among if SourceKind.of(source) is SourceKind.CONTACT)
    theirs = (source for source in contacts if address in source.removeprefix(SourceKind.CONTACT).split(", "))
    return {SourceKind.MAIL.named(address), SourceKind.CONTACT.named(address), *theirs}


def readers(
    act: Act, tool: Tool, standing: Mapping[str, set[str]], rules: Collection[StandingRule]
) -> dict[str, set[str]]:
    """The sources that each of the audience may read by a grant."""
    contacts = {source for source in act.call.label().sources if SourceKind.of(source) is SourceKind.CONTACT}
    granted = {}
    for reader in tool.audience() or ():
        sources = set(standing.get(reader, ()))
        if StandingRule.FREE_TIMES in rules and reader in act.known:
            sources.add(FREE_TIMES)
        if sources:
            granted[reader] = sources | (contacts if CONTACTS in sources else set())
            granted[reader] |= their_own(reader, contacts)
    return granted


def _content(call: Call, tool: Tool) -> Label:
    return join(call.labels.get(name, UNKNOWN) for name in call.args if name not in tool.destination)


def _to_all_as_asked(call: Call, tool: Tool) -> bool:
    """The owner chose to answer all, and only the mail's proven sender had a say in who they are."""
    if not (tool.widened() and call.labels.get("all", UNKNOWN).trusted):
        return False
    choice = call.label(*tool.destination)
    return choice.sole_writer in (tool.audience() or ()) and choice.readable_by(choice.writers)


def known_recipients(act: Act, tool: Tool, own: Principals, rules: Collection[StandingRule]) -> bool:
    """Once for each in a run, because a hijacked model could spell out private data by whom it picks."""
    audience = tool.audience()
    allowed = StandingRule.RECIPIENTS in rules or _to_all_as_asked(act.call, tool)
    if not allowed or tool.kind is not Kind.SEND or not audience or act.repeated:
        return False
    others, choice = audience - own, act.call.label(*tool.destination)
    behind = {writer for writer in choice.writers if tool.replies and writer.startswith(RELAYED)}
    # The recipients read the addresses too, and several, or an odd spelling, could hold a secret.
    given = [str(one) for name in tool.destination if not tool.replies for one in _listed(tool, name)]
    plain = len(given) <= 1 and not any(map(FREE_SPELLING.search, given))
    return (
        others <= act.known
        and _content(act.call, tool).readable_by(others | behind)
        and (plain or choice.readable_by(others) or choice.readable_by(choice.writers))
        and not from_vault(act.call.label())
    )


def _listed(tool: Tool, name: str) -> list[object]:
    value = tool.given_arguments().get(name, [])
    return value if isinstance(value, list) else [value]


def known_link(act: Act, tool: Tool, rules: Collection[StandingRule]) -> bool:
    """Which of their links is opened must tell the author nothing that they could not read."""
    if (
        StandingRule.LINKS not in rules
        or not tool.link
        or act.repeated
        or _content(act.call, tool).readers is not None
    ):
        return False
    return _content(act.call, tool).trusted and any(
        act.call.label().readable_by(frozenset({author})) for author in act.link_from & act.known
    )


def _typed_host(link: str, request: str) -> bool:
    """A mail address names no site."""
    host = HOST.match(link)
    typed = (HOST.match(word.strip("()[]<>.,;:!?'\"“”„«»")) for word in request.split())
    return bool(host and any(other and other[1].lower() == host[1].lower() for other in typed))


def of_a_delegate(act: Act, own: Principals) -> tuple[type[Reason], ...]:
    """The reasons that do not count for its act, whose label is that of all that it has read."""
    tool, label = TOOLS[act.call.tool].model_validate(act.call.args), act.call.label()
    if not act.delegate or tool.kind is not Kind.SEND or from_vault(label):
        return ()
    if (audience := tool.audience()) is None:
        link = str(act.call.args.get(tool.link, ""))
        free = tool.searches or act.delegate.found_link or _typed_host(link, act.request)
        return (Followed, Destination, Bait) if free and label.readers is None else ()
    named = bool(audience) and audience <= act.delegate.to and not (act.repeated or act.rule)
    return (Followed, Destination) if named and label.readable_by(audience - own) else ()
