"""Tells the owner what a run did, and why."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..core.labels import OUTSIDE, PUBLIC, Label, SourceKind, join, listing, who
from ..core.language import tr, tr_later
from ..core.tools import Delegate, DelegateTurn, Follow, Kind
from .stores.journal import Run, Step, Summary
from .wording import errors
from .wording.acts import named

RECEIPT = "receipt"  # the key of a step which notes that the run's undoable acts have been told
PLANNING = (Follow.id, Delegate.id, DelegateTurn.id)
STOPPED_BY_THE_GATE = ("denied", "expired", "refused", "replaced")
DECISIONS = {
    "": tr_later("Not gated: it only adds to your own records."),
    "allowed": tr_later("Allowed: no rule asked."),
    "held": tr_later("Waiting for you."),
    "approved": tr_later("You approved it."),
    "denied": tr_later("You denied it."),
    "expired": tr_later("Its approval expired."),
    "refused": tr_later("Refused."),
    "replaced": tr_later("A newer request replaced it."),
}


class Rest(NamedTuple):
    """What a run that stops had not begun."""

    acts: Sequence[Summary] = ()
    label: Label = PUBLIC
    more: bool = True  # than those acts, as far as can be told


def label(steps: list[Step]) -> Label:
    return join(step.act.label() for step in steps if step.act)


def _named(steps: Iterable[Step]) -> str:
    return named(step.summary() for step in steps)


def _acts(steps: list[Step]) -> list[Step]:
    """A throw-away planner itself does nothing: the acts of its plans are steps of their own."""
    return [step for step in steps if step.act and step.tool not in PLANNING]


def has_receipt(steps: list[Step]) -> bool:
    return any(step.key == RECEIPT for step in steps)


def done(steps: list[Step]) -> list[str]:
    """The lines on what was done, apart from what a receipt has told."""
    receipt, finished = (
        has_receipt(steps),
        [step for step in _acts(steps) if step.answer and not step.expects],
    )
    if not (acts := _named(step for step in finished if not (receipt and step.undoable))):
        return []
    return [
        tr("Also done: {acts}.", acts=acts) if receipt else tr("Done: {acts}.", acts=acts),
        *edited(steps),
    ]


def sent_unasked(steps: list[Step]) -> str:
    """What a rule has written to others with no card. Empty if nothing."""
    sent = [step for step in steps if step.outcome == "allowed" and step.summary().to]
    return "\n".join(done(sent))


def by_delegates(steps: list[Step]) -> list[str]:
    """A delegate's answer may be false, and knows of no later act. So code says what was done."""
    if not any(step.tool == Delegate.id for step in steps):
        return []
    return done([step for step in steps if not step.is_a(lambda tool: bool(tool.link or tool.searches))])


def edited(steps: list[Step]) -> list[str]:
    acts = _named(step for step in steps if step.edited and step.answer)
    return [tr("With your text in place of mine: {acts}.", acts=acts)] if acts else []


def not_done(steps: list[Step]) -> list[Step]:
    failed = (step for step in _acts(steps) if not (step.answer or step.outcome_unknown))
    return [step for step in failed if not step.expects or step.outcome == "held"]


def needs_checking(step: Step) -> bool:
    """Its outcome is unknown, and it did more than ask for a page, so a second try could do harm."""
    return step.outcome_unknown and not step.is_a(lambda tool: tool.kind is Kind.SEND and tool.returns)


def _perhaps(steps: list[Step]) -> str:
    if any(map(needs_checking, steps)):
        return tr("Perhaps done: {acts}. Check before you ask again.", acts=_named(steps))
    return tr("Perhaps done: {acts}.", acts=_named(steps))


def _left(acts: Sequence[Summary], more: bool) -> list[str]:
    if acts and more:
        return [tr("Not done: {acts}, and the rest of your request.", acts=named(acts))]
    if acts:
        return [tr("Not done: {acts}.", acts=named(acts))]
    return [tr("Not done: the rest of your request.")] if more else []


def stopped(reason: str, steps: list[Step], rest: Rest) -> str:
    lines = done(steps)
    if unknown := [step for step in steps if step.outcome_unknown]:
        lines.append(_perhaps(unknown))
    if flying := _named(step for step in _acts(steps) if step.expects and step.outcome != "held"):
        lines.append(tr("Already on its way: {acts}.", acts=flying))
    left = [*(step.summary() for step in not_done(steps)), *rest.acts]
    # Where nothing has happened, the reason says it all. But the plan may have spoken too early.
    begun = lines or left or has_receipt(steps) or any(step.tool in ("say", "show") for step in steps)
    return "\n".join([reason, *lines, *_left(left, rest.more and bool(begun))])


def replaced(steps: list[Step], left: Sequence[Summary], more: bool) -> str:
    """Empty if the newer request has taken over all that there was to do."""
    lines = [*done(steps), *_left(left, more)]
    return "\n".join([tr("Your newer request replaces a part of an earlier one."), *lines]) if lines else ""


def waiting(step: Step, steps: list[Step], link: str) -> str:
    """Holds no outsider's text, or chat would not let the link be tapped."""
    group = [step.summary(), *step.to_follow(steps)]
    acts = named(act if act.dictated else act.model_copy(update={"to": ""}) for act in group)
    return f"{tr('Waiting for your approval.')}\n{tr('Not done yet: {acts}.', acts=acts)}\n{link}".strip()


def with_link(answer: str, link: str) -> str:
    """The planner's words, and where to tap if a card still waits."""
    return f"{answer}\n\n{tr('Waiting for your approval.')}\n{link}" if link else answer


def after_the_end(step: Step, error: str | None) -> str:
    """The report on an act that was in flight when its run was stopped."""
    if error is None:
        return tr("Too late to stop. Done: {acts}.", acts=_named([step]))
    [outcome] = [_perhaps([step])] if step.outcome_unknown else _left([step.summary()], more=False)
    return f"{errors.of_step(step.tool, error)}\n{outcome}"


def _origin(label: Label) -> str:
    sources = listing(label.sources) or tr("your request")
    if label.writers:
        return tr("from {sources}; shaped by {writers}", sources=sources, writers=who(label.writers))
    return tr("from {sources}; no outsider shaped it", sources=sources)


def why_label(run: Run, steps: list[Step], sent_to_models: Label) -> Label:
    """The label of `/why`. An outsider may have named a source, and `confirm` clears only the writers."""
    whole = label(steps) | run.base | run.error_label | sent_to_models
    named_by_others = any(SourceKind.of(source) is not SourceKind.OWN_STORE for source in whole.sources)
    return whole | OUTSIDE if whole.trusted and named_by_others else whole


def why(run: Run, steps: list[Step]) -> str:
    parts = [
        tr("You asked: {words}", words=run.turn.words),
        tr("The plan:\n{code}", code=run.turn.code.strip()),
    ]
    for number, (step, act) in enumerate(((step, step.act) for step in steps if step.act), 1):
        lines = [f"{number}. {step.title}", *(f"• {arg}: {_origin(its)}" for arg, its in act.labels.items())]
        lines.append(tr("• the decision to call it: {origin}", origin=_origin(act.control)))
        if step.tool == DelegateTurn.id:
            lines = [
                f"{number}. {step.title}",
                tr("Its plan:\n{code}", code=step.plan()) if step.plan() else tr("It ran no plan."),
            ]
        elif step.tool == Follow.id:
            lines.append(tr("Its plan:\n{code}", code=step.plan()) if step.answer else tr("It got no plan."))
        elif step.tool == Delegate.id:
            pass
        elif step.outcome or step.is_a(lambda tool: not tool.gated()):
            lines += [tr(DECISIONS[step.outcome]), *step.reasons]
        lines += [tr("You replaced its text with your own.")] if step.edited else []
        lines += [step.error] if step.error and step.outcome in ("", "allowed", "approved") else []
        parts.append("\n".join(lines))
    if len(parts) == 2:
        parts.append(tr("It changed and sent nothing."))
    if run.error:
        parts.append(tr("It failed in line {error}", error=run.error))
    return "\n\n".join(parts)
