"""The reasons to ask that only Pratique has, and the line of text in which any reason is shown and stored."""

from dataclasses import dataclass
from typing import Literal

from ..core.labels import listing, who
from ..core.language import tr
from ..core.settings import Mode
from ..kernel import AlwaysAsked, Bait, Commitment, Destination, Reason, Secrecy, explain
from ..kernel.wording import MAX_LURE_CHARS


@dataclass(frozen=True)
class FreeTimes(Reason):
    rule = "Free times"

    def __str__(self) -> str:
        return tr("an outsider could have hidden private data in when this takes place.")


@dataclass(frozen=True)
class Account(Reason):
    rule = "Account"

    def __str__(self) -> str:
        return tr("an outsider had a say in which of your accounts this uses.")


@dataclass(frozen=True)
class VaultAloud(Reason):
    rule = "Vault"

    def __str__(self) -> str:
        return tr("the provider that speaks this would get what came from a vault file.")


@dataclass(frozen=True)
class Followed(Reason):
    rule = "Followed"

    def __str__(self) -> str:
        return tr("an outsider's text wrote this plan.")


@dataclass(frozen=True)
class NewRule(Reason):
    rule = "Rule"
    grants: bool  # some recipients may get anything that it reads

    def __str__(self) -> str:
        return tr("this will write to others while you are away.")


@dataclass(frozen=True)
class BeyondTerms(Reason):
    rule = "Terms"
    why: Literal["unknown", "unproven", "count", "recipient"]
    value: str = ""

    def __str__(self) -> str:
        return {
            "unknown": tr("this rule has no approval to write to anyone."),
            "unproven": tr(
                "the mail that set this rule off is not proven to be from {sender}.", sender=self.value
            ),
            "count": tr("this rule has sent as many messages today as you allowed: {n}.", n=self.value),
            "recipient": tr("this rule's card did not name this recipient."),
        }[self.why]


@dataclass(frozen=True)
class CoarseMode(Reason):
    mode: Mode

    def __str__(self) -> str:
        return {
            "always": tr("every send and commit asks."),
            "taint": tr("this run has read an outsider's text."),
            "conjunction": tr("this run has read both an outsider's text and private data."),
        }[self.mode]


def worded(reason: Reason) -> str:
    """The rule's name stays English, since `stored_rules` reads it."""
    match reason:
        case AlwaysAsked():
            text = tr("only you can allow this.")
        case Secrecy(None):
            text = tr("everyone cannot already read all of this.")
        case Secrecy(audience) if audience is not None:
            text = tr("{audience} cannot already read all of this.", audience=who(audience))
        case Destination():
            text = tr("an outsider had a say in where this goes, or whether it does.")
        case Bait(lures) if lures:
            shown = listing((" ".join(lure.split())[:MAX_LURE_CHARS] for lure in lures), 3)
            text = tr("what an outsider shaped carries {lures}.", lures=shown)
        case Bait():
            text = tr("an outsider shaped a file that cannot be checked for links and account numbers.")
        case Commitment():
            text = tr("an outsider had a say in this change.")
        case _:
            return explain(reason, who)
    return f"{reason.rule}: {text}"


def stored_rules(lines: str) -> list[str]:
    """The `rule` of each reason on a stored card."""
    return [line.partition(":")[0] for line in lines.splitlines()]
