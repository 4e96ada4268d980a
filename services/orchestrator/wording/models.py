"""What the owner is told of models: what one may not be given, what it could not read, and what it saw."""

import re
from collections.abc import Iterable

from ...core.labels import listing
from ...core.language import tr, tr_later
from ...core.privacy import planner_is_private
from ...core.settings import Settings
from ..stores.journal import Step
from ..stores.model_uses import Use

EXCERPT_CHARS = 60
PUNCTUATION = re.compile(  # JSON's, double quotation marks, and single ones that stand in for those
    r'[][{}"«»\u02ba\u02dd\u02ee\u201c-\u201f\u2033\u2036\u275d\u275e\u301d-\u301f\uff02]|\\[nrt]'
    r"|['`\u00b4\u2018-\u201b\u2032]{2,}"
)
MAX_SOURCES_NAMED = 100
NO_LOOK = tr_later(
    "That is private, and the planner is not your private model, so I may not plan with it. "
    "Ask me to show it to you, then tell me what to do."
)
NO_FOLLOW = tr_later(
    "That text is private, and the planner is not your private model, so I may not follow it. "
    "Tell me in your own words what to do."
)
NO_DELEGATE = tr_later(
    "That is private, and the planner is not your private model, so I may not work through it step by step. "
    "Ask me one thing at a time."
)
NO_SPEECH = tr_later("That is private, so I may not send it to the speech service. Ask for it as text.")
FORGOTTEN = tr_later(
    "This is a new conversation: the last one held private data, which the planner may no longer see."
)
PLANNER_NOTE = """
{what} must not reach you: `look`, `follow` and `delegate` are refused for it, even if it is empty, and so
is `speak`. Use `extract`, `compute`, `say` and `show` on it instead.
"""
PRIVATE_DATA = {
    "all": "The owner's data (todos, memory, contacts, expenses, calendar, mail, attachments)",
    "vault": "Whatever draws on the vault",
}


def planner_note(settings: Settings) -> str:
    if not settings.models.private or planner_is_private(settings):
        return ""
    return PLANNER_NOTE.format(what=PRIVATE_DATA[settings.models.private_for])


def excerpt(data: str) -> str:
    """The start of what a reader is given, on one line, with nothing that could seem to end a quotation."""
    shown = "".join(char if char.isprintable() else " " for char in data[: 10 * EXCERPT_CHARS])
    words = " ".join(PUNCTUATION.sub(" ", shown).split())
    return words.replace(" ,", ",")[:EXCERPT_CHARS]


def skipped(steps: Iterable[Step]) -> str:
    lines = (
        f"• {listing(step.asked.sources) or tr('your request')}: “{step.excerpt}…” {step.skipped}"
        for step in steps
    )
    return "\n".join([tr("I skipped what the model could not read:"), *dict.fromkeys(lines)])


def _seen(use: Use) -> str:
    names = {"provider": use.provider, "model": use.model}
    sources = listing(use.label.sources, MAX_SOURCES_NAMED)
    if not use.planned:
        return tr("• {provider} ({model}) read: {sources}", **names, sources=sources or tr("your request"))
    words = tr("your words and profile")
    sources = f"{words}, {sources}" if sources else words
    return tr("• {provider} ({model}) planned with: {sources}", **names, sources=sources)


def seen(uses: Iterable[Use]) -> str:
    return "\n".join([tr("Sent to models:"), *map(_seen, uses)])
