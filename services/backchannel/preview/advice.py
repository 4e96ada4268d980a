"""The one sentence that says what to check.

A label says who could have shaped a value, not who did. So these sentences say "may".
"""

from collections.abc import Sequence
from typing import Any

from ...core.labels import NAMED, UNLABELLED, SourceKind, join, listing
from ...core.language import tr
from ...core.messages import Act
from ...core.tools.registry import TOOLS
from ...kernel import AlwaysAsked, Bait, Commitment, Destination, Reason, Secrecy
from ..exemptions import their_own
from ..reasons import Account, BeyondTerms, CoarseMode, FreeTimes, NewRule, VaultAloud
from .fields import recipients
from .marked import one_line, quoted, without_middle
from .views import QUESTIONS, RECORDS

MAX_QUOTED_CHARS = 70


def advice(act: Act, reasons: Sequence[Reason], width: int) -> str:
    """A value that the sentence quotes has at most `width` characters."""
    by_type, width = {type(reason): reason for reason in reasons}, min(width, MAX_QUOTED_CHARS)
    lures = sorted(lure for reason in reasons if isinstance(reason, Bait) for lure in reason.lures)
    lure = quoted(without_middle(one_line(" ".join(lures[0].split())), width)) if lures else ""
    if AlwaysAsked in by_type and (act.delegate or act.call.tool == "expense.approve_account"):
        return _always_asked(act)  # its warning matters more than who wrote the plan
    if act.delegate and not by_type.keys() & {Secrecy, Destination, Bait, Account}:
        return tr("Check that you want this: it came up as I worked, and others' text may have had a say.")
    if act.delegate and Secrecy(None) in reasons and act.call.tool.startswith("web."):
        return _secrecy(act, width)
    if act.call.followed and not act.delegate:
        return tr("Check that you want this: it comes from instructions in a text that you had me follow.")
    if isinstance(new := by_type.get(NewRule), NewRule):
        return _new_rule(new, shaped=Commitment in by_type)
    if isinstance(beyond := by_type.get(BeyondTerms), BeyondTerms):
        rest = [reason for reason in reasons if reason is not beyond]
        return "\n".join([_beyond(beyond), *([advice(act, rest, width)] if rest else [])])
    if AlwaysAsked in by_type:
        return _always_asked(act)
    if VaultAloud in by_type:
        return tr("Check that the speech service may get this: it draws on a confidential file.")
    if Account in by_type:
        return tr("Check the account, and all the rest: someone else's text may have chosen it.")
    if Destination in by_type:
        private = Secrecy in by_type and _private_text(act)
        return _destination(act, lure, private=private, text_too=private or Bait in by_type)
    if lure and Secrecy in by_type:
        return tr(
            "Check {lure}, and that nothing is private: someone else's text may have shaped this.", lure=lure
        )
    if lure:
        return tr(
            "Check links and numbers such as {lure}: they may come from someone else's text.", lure=lure
        )
    if Bait in by_type:
        return tr(
            "Open the attachments and check them: someone else may have shaped one that I cannot check."
        )
    if Secrecy in by_type:
        return _secrecy(act, width)
    if FreeTimes in by_type:
        return tr("Check the date and time: they may come from someone else's text.")
    if Commitment in by_type:
        return _commitment(act)
    if isinstance(coarse := by_type.get(CoarseMode), CoarseMode):
        if coarse.mode == "always":
            return tr("Check that you want this: your settings have me ask before each send or change.")
        return tr("Check that this is what you asked for: I have read text that may be someone else's.")
    return tr("Check that this is exactly what you want.")


def _new_rule(reason: NewRule, *, shaped: bool) -> str:
    if shaped:
        return tr(
            "Check each address: someone else's text may have chosen it, and this will run without you."
        )
    if reason.grants:
        return tr("Check the recipients: a stranger's text could change what they get, links included.")
    return tr("Check that you want this sent in your name while you are away.")


def _beyond(reason: BeyondTerms) -> str:
    return {
        "unknown": tr("A rule wants to send this, and has no approval to write to anyone."),
        "unproven": tr("A rule wants to send this, but the mail that set it off may be forged."),
        "count": tr("A rule wants to send this, beyond its limit of {n} a day.", n=reason.value),
        "recipient": tr("A rule wants to send this, to someone whom its card did not name."),
    }[reason.why]


def _always_asked(act: Act) -> str:
    match act.call.tool:
        case "confirm":
            return tr("Check it against a source that you trust: once approved, it counts as your own words.")
        case "expense.approve_account":
            return _payment(act.call.args["why"])
        case "mail.send_draft":
            return tr("Check the recipients and the text: I cannot tell who wrote this draft.")
        case "vault.read" | "drive.open":
            return tr("Check that this is the file you meant: a model may read it for this request.")
    return tr("Check that you want this: this tool always asks first.")


def _payment(why: Any) -> str:
    causes = {
        "new": tr("I do not know this IBAN as this seller's."),
        "changed": tr("⚠ I know this seller by another IBAN."),
        "unproven": tr("I cannot prove who sent this invoice."),
    }
    if why == ["unproven"]:
        check = tr("Check that you owe this: the IBAN is this seller's, but anyone can copy it.")
    else:
        check = tr(
            "Check the IBAN with the seller, on a phone number that you already have. I will remember it."
        )
    return "\n".join([" ".join(causes[cause] for cause in why), check])


def _shaped(act: Act) -> set[str]:
    """The arguments that an outsider could have shaped."""
    labels = act.call.labels
    return {name for name in act.call.args if name not in labels or labels[name].writers - {NAMED}}


def _private_text(act: Act) -> bool:
    """Whether the content is secret from the audience, and not only the choice of that audience."""
    call, tool = act.call.unguarded(), act.call.validated(TOOLS[act.call.tool])
    content = [name for name in call.args if name not in tool.destination]
    return bool(content) and not call.label(*content).readable_by(tool.audience())


def _destination(act: Act, lure: str, *, private: bool, text_too: bool) -> str:
    tool = TOOLS[act.call.tool]
    if tool.id not in QUESTIONS and _shaped(act):
        return tr("Check each value: someone else's text may have chosen what is sent, or where it goes.")
    if tool.model_validate(act.call.args).diverted() and not text_too:
        return tr("Check the recipient: it is not the mail's sender, and the mail may be forged.")
    if not _shaped(act) & set(tool.destination):
        if text_too:
            return tr("Check all that it says: someone else's text may have had a say in sending it.")
        return tr("Check that you want this now: someone else's text may have set it off.")
    match tool.id.split("."):
        case ["web", "fetch"] | ["routine", _]:
            return tr("Check the link: someone else's text may have chosen it, and that site sees all of it.")
        case ["web", _]:
            return tr("Check the search: someone else's text may have shaped it, and others will see it.")
        case ["github", "label"]:
            return tr("Check the issue and the labels: someone else's text may have picked them.")
        case ["github", _] if text_too:
            return tr("Check the issue and the text: someone else may have had a say in them.")
        case ["github", _]:
            return tr("Check that this is the right issue: someone else's text may have picked it.")
        case ["calendar", "change" | "delete" | "answer"]:
            return tr("Check the event and who is told: others can put events into your calendar.")
    if lure and private:
        return tr(
            "Check the recipient, {lure}, and that nothing is private: others may have shaped this.",
            lure=lure,
        )
    if lure:
        return tr("Check the recipient and {lure}: both may come from someone else's text.", lure=lure)
    if text_too:
        return tr("Check the recipient, and that they may see all of it: someone else may have chosen them.")
    return _recipient(act)


def _recipient(act: Act) -> str:
    call, tool = act.call, TOOLS[act.call.tool]
    audience, writer = (
        call.validated(tool).audience() or frozenset(),
        call.label(*tool.destination).sole_writer,
    )
    strangers = audience - act.known
    if strangers and tool.model_validate(call.args).widened():
        who = quoted(without_middle(min(strangers).partition(":")[2], MAX_QUOTED_CHARS))
        return tr("Check who gets this: I cannot confirm you know {address}.", address=who)
    if len(recipients(act)) > 1:
        return tr("Check each recipient: someone else's text may have chosen them.")
    if not tool.replies:
        if strangers and tool.id != "sms.send":
            return tr(
                "Check the address: someone else may have supplied it, and I cannot confirm you know it."
            )
        return tr("Check the recipient: someone else's text may have chosen who gets this.")
    if writer and writer.startswith("mail:") and writer not in audience:
        return tr("Check the recipient: the reply goes to another address than the one that wrote to you.")
    if strangers:
        return tr("Check the recipient: I may have picked the wrong mail, and cannot confirm you know them.")
    return tr("Check that this answers the right mail: others may have had a say in which one I picked.")


def _secrecy(act: Act, width: int) -> str:
    call = act.call
    audience = call.validated(TOOLS[call.tool]).audience()
    labels = (call.label(name) for name in call.args)
    sources = (join(label for label in labels if not label.readable_by(audience)) | call.control).sources
    if audience and len(audience) == 1:
        sources -= their_own(min(audience), sources)
    names = one_line(listing(sources, most=2))
    if not sources or UNLABELLED in sources or len(names) > width:
        names = tr("private data")
    elif any(SourceKind.of(source) is not SourceKind.OWN_STORE for source in sources):
        names = quoted(names)
    if audience is None:
        return tr(
            "Check that nothing here is private, since others will see it: it draws on {sources}.",
            sources=names,
        )
    return tr("Check that whoever gets this may see all of it: it draws on {sources}.", sources=names)


def _commitment(act: Act) -> str:
    shaped = _shaped(act)
    if act.call.tool.startswith("routine."):
        return tr(
            "Check that you want this to run without you: someone else's text may have had a say in it."
        )
    if act.call.tool == "budget.changes":
        return tr("Check each amount and name: someone else's text, such as a receipt, may have shaped them.")
    if act.call.tool == "mail.move" and act.call.args.get("shared"):
        return tr(
            "Check that these mails may be shared: someone else's text may have had a say in the choice."
        )
    if not shaped:
        return tr("Check that you want this now: someone else's text may have set it off.")
    if shaped <= {*RECORDS}:
        return tr("Check that I picked what you meant: someone else's text may have had a say in the choice.")
    return tr("Check each value: it may come from someone else's text.")
