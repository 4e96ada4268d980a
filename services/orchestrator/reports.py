"""Tells the owner what a run did, and why."""

from collections import Counter

from ..core.labels import Label, join, listing, who
from .journal import Run, Step

DECISIONS = {
    "": "Not gated: it only adds to your own records.",
    "allowed": "Allowed: no rule asked.",
    "held": "Waiting for you.",
    "approved": "You approved it.",
    "denied": "You denied it.",
    "expired": "Its approval expired.",
    "refused": "Refused.",
}


def label(steps: list[Step]) -> Label:
    return join(step.act.label() for step in steps if step.act)


def _counted(steps: list[Step]) -> str:
    return ", ".join(
        text + f" ({n} times)" * (n > 1) for text, n in Counter(step.title for step in steps).items()
    )


def done(steps: list[Step]) -> str:
    return _counted([step for step in steps if step.act and step.answer and not step.expects])


def stopped(reason: str, steps: list[Step]) -> str:
    lines = [reason, f"Done: {done(steps) or 'nothing was changed or sent'}."]
    unsettled = [step for step in steps if step.act and step.expects]
    if flying := _counted([step for step in unsettled if step.outcome != "held"]):
        lines.append(f"Already on its way: {flying}.")
    refused = _counted([step for step in steps if step.outcome in ("held", "denied", "expired", "refused")])
    return "\n".join([*lines, f"Not done: {refused + ', and ' if refused else ''}the rest of the plan."])


def _origin(label: Label) -> str:
    shaped = f"shaped by {who(label.writers)}" if label.writers else "no outsider shaped it"
    return f"from {listing(label.sources) or 'your request'}; {shaped}"


def why(run: Run, steps: list[Step]) -> str:
    parts = [f"You asked: {run.turn.words}", f"The plan:\n{run.turn.code.strip()}"]
    for number, (step, act) in enumerate(((step, step.act) for step in steps if step.act), 1):
        lines = [f"{number}. {step.title}", *(f"• {arg}: {_origin(its)}" for arg, its in act.labels.items())]
        lines.append(f"• the decision to call it: {_origin(act.control)}")
        if step.tool == "follow":
            lines.append(f"Its plan:\n{step.answer.value if step.answer else 'none'}")
        elif step.outcome or step.is_a(lambda tool: not tool.gated()):
            lines += [DECISIONS[step.outcome], *step.reasons]
        lines += [step.error] if step.error and step.outcome in ("", "allowed", "approved") else []
        parts.append("\n".join(lines))
    return "\n\n".join(parts if len(parts) > 2 else [*parts, "It changed and sent nothing."])
