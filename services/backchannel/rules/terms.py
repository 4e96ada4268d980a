"""A rule's terms, and whether an act keeps to them. Pure functions. Its card words the same terms."""

from typing import Literal

from ...core.labels import NAMED, Principals, from_vault
from ...core.messages import Act, Call, Data
from ...core.rules import MailTrigger, Trigger
from ...core.settings import Settings
from ...core.tools import ADDRESS, Kind, SavedPlan, Tool, VaultRead, code_digest, reach
from ...core.tools.registry import TOOLS
from ...kernel import Bait, Destination, Reason, Secrecy
from ..reasons import BeyondTerms


class Terms(Data):
    name: str
    trigger: Trigger | None  # None: the clock
    digest: str  # of its code
    tools: list[str]
    granted: Principals  # may get anything that it reads, bait too
    named: Principals  # may get what the gate lets through anyway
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
        no_grant="vault"
        if vault or from_vault(call.label())
        else ""
        if settings.policy.mode == "flow"
        else "mode",
    )
    if terms.writes and not terms.no_grant:
        terms.granted = tool.recipients()
    return terms


def counts(act: Act) -> bool:
    """Whether it is one of the messages that a rule has only so many of."""
    tool = TOOLS[act.call.tool]
    return (
        bool(act.rule) and reach.writes_to_people(tool) and act.call.validated(tool).audience() != frozenset()
    )


def _goes_back(call: Call, tool: Tool, others: Principals) -> bool:
    """It has one recipient, whom one outsider chose. The gate lets that through only as an answer to them."""
    return len(others) == 1 and call.unguarded().label(*tool.destination).sole_writer not in (None, NAMED)


def held_to(
    act: Act, terms: Terms | None, sent_today: int, own: Principals, usual: list[Reason]
) -> list[Reason]:
    """Why to ask about a rule's act, given the `usual` reasons. `terms` are None if they were revoked."""
    if not (act.rule and counts(act)) or act.call.followed:
        return usual
    if not terms or terms.digest != act.rule.digest or act.call.tool not in terms.tools:
        return [BeyondTerms("unknown"), *usual]
    if terms.proven_sender and not act.rule.proven:
        return [BeyondTerms("unproven", terms.proven_sender), *usual]
    if sent_today >= terms.per_day:
        return [BeyondTerms("count", str(terms.per_day)), *usual]
    tool = TOOLS[act.call.tool].model_validate(act.call.args)
    if (audience := tool.audience()) is None:
        return usual
    others = audience - own
    if others <= terms.granted and tool.kind is Kind.SEND and not from_vault(act.call.label()):
        return [reason for reason in usual if not isinstance(reason, Secrecy | Destination | Bait)]
    if others <= terms.named or act.confirmed or (terms.answers and _goes_back(act.call, tool, others)):
        return usual
    return usual or [BeyondTerms("recipient")]
