"""A rule's terms, and whether an act keeps to them. Pure functions. Its card words the same terms."""

from collections.abc import Callable, Collection
from typing import Literal

from ...core.labels import NAMED, UNLABELLED, Label, Principals, from_vault
from ...core.messages import Act, Call, Data
from ...core.rules import MailTrigger, Trigger
from ...core.settings import Settings
from ...core.tools import ADDRESS, Kind, SavedPlan, Tool, VaultRead, code_digest, file_parts, reach
from ...core.tools.registry import TOOLS
from ...kernel import Bait, Destination, Reason, Secrecy
from .. import exemptions
from ..gate import Standing, StandingRule
from ..reasons import BeyondTerms


class Terms(Data):
    name: str
    trigger: Trigger | None  # None: the clock
    digest: str  # of its code
    tools: list[str]
    granted: Principals  # may get anything that it reads, bait too
    named: Principals  # may get what is no secret from them, if the gate lets it through
    answers: bool  # so may the one who wrote what it answers
    per_day: int
    no_grant: Literal["", "vault", "mode"] = ""  # why `may_send_to` is only named

    @property
    def writes(self) -> bool:
        return any(tool in TOOLS and reach.writes_to_people(TOOLS[tool]) for tool in self.tools)

    @property
    def proven_sender(self) -> str:
        """The one address whose mail, if it is proven, lets the rule write with no card."""
        sender = self.trigger.sender if isinstance(self.trigger, MailTrigger) else ""
        return sender if ADDRESS.fullmatch(sender) else ""


def terms_of(call: Call, settings: Settings) -> Terms | None:
    """None unless the call makes a rule."""
    tool = call.validated(TOOLS[call.tool])
    if not (isinstance(tool, SavedPlan) and tool.has_terms()):
        return None
    tools, drive = reach.tools_in(tool.code), settings.sections.get("drive")
    vault = VaultRead.id in tools or ("drive.read" in tools and drive and drive.sensitive)
    terms = Terms(
        name=tool.name,
        trigger=tool.trigger(),
        digest=code_digest(tool.code),
        tools=tools,
        granted=frozenset(),
        named=tool.recipients() | reach.spelled_out(tool.code),
        answers=reach.may_answer(tool.code),
        per_day=dict(tool)["per_day"],
    )
    if vault or from_vault(call.label()):
        terms.no_grant = "vault"
    elif settings.policy.mode != "flow":
        terms.no_grant = "mode"
    elif terms.writes:
        terms.granted = tool.recipients()
    return terms


def messages_in(act: Act) -> int:
    """Of those that a rule has only so many of. A file that comes in parts takes a mail for each."""
    if not (act.rule and reach.writes_to_people(TOOLS[act.call.tool])):
        return 0
    tool = act.call.validated(TOOLS[act.call.tool])
    parts = [part for file in act.call.files for part in file_parts.ids(file)]
    return 0 if tool.audience() == frozenset() else len(file_parts.mails(parts))


def _may_be_confidential(label: Label) -> bool:
    """What has lost its label may have come from the vault, or from another owner's records."""
    return from_vault(label) or UNLABELLED in label.sources


def _goes_back(call: Call, tool: Tool, others: Principals) -> bool:
    """It has one recipient, whom one outsider chose. The gate lets that through only as an answer to them."""
    return len(others) == 1 and call.unguarded().label(*tool.destination).sole_writer not in (None, NAMED)


def may_read(act: Act, standing: Standing, rules: Collection[StandingRule], reader: str) -> bool:
    """Whether all that the act sends is no secret from them, by its label or by a standing grant."""
    tool = TOOLS[act.call.tool].model_validate(act.call.args)
    told = (name for name in act.call.args if not (act.confirmed and name in tool.destination))
    label = exemptions.relabelled(act, tool).label(*told)  # a confirmed address is no secret from its holder
    granted = exemptions.readers(act, tool, standing, rules).get(reader, set())
    return label.readable_by(frozenset({reader})) or bool(label.sources and label.sources <= granted)


def held_to(
    act: Act,
    terms: Terms | None,
    sent_today: int,
    own: Principals,
    usual: list[Reason],
    no_secret_from: Callable[[str], bool],
) -> list[Reason]:
    """Why to ask about a rule's act, given the `usual` reasons. `terms` are None if they were revoked."""
    if not (act.rule and messages_in(act)) or act.call.followed:
        return usual
    if not terms or terms.digest != act.rule.digest or act.call.tool not in terms.tools:
        return [BeyondTerms("unknown"), *usual]
    if terms.proven_sender and not act.rule.proven:
        return [BeyondTerms("unproven", terms.proven_sender), *usual]
    if sent_today + messages_in(act) > terms.per_day:
        return [BeyondTerms("count", str(terms.per_day)), *usual]
    tool = TOOLS[act.call.tool].model_validate(act.call.args)
    if (audience := tool.audience()) is None:
        return usual
    others, granted = audience - own, frozenset() if _may_be_confidential(act.call.label()) else terms.granted
    if others <= granted and tool.kind is Kind.SEND:
        return [reason for reason in usual if not isinstance(reason, Secrecy | Destination | Bait)]
    if others <= terms.named or act.confirmed:
        # The gate takes an address in a plan for the owner's wish to tell them. This card promised less.
        return usual or ([] if all(map(no_secret_from, others - granted)) else [Secrecy(others - granted)])
    if terms.answers and _goes_back(act.call, tool, others):
        return usual
    return usual or [BeyondTerms("recipient")]
