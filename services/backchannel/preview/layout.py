"""Fits what an act will do onto a card. Whatever has to be shortened there comes whole in a file."""

import datetime as dt
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...core.inert import MAX_ENTITIES, MESSAGE_UNITS, escaped, units
from ...core.language import tr, tr_n
from ...core.messages import Act
from ...core.settings import Settings
from ...kernel import Reason
from .. import wording
from ..rules.terms import terms_of
from ..wording import Card
from . import marked, views
from .advice import advice
from .fields import Field, recipients
from .marked import quoted

REPLY_CHARS = 350  # of a reply's card, besides the body
EXCERPT_CHARS = 300

Judged = tuple[Act, Sequence[Reason]]


@dataclass(frozen=True)
class Size:
    width: int  # of a value on a line
    items: int  # of a list
    chars: int  # of a text
    lines: int
    acts: int = sys.maxsize


WHOLE = Size(sys.maxsize, sys.maxsize, sys.maxsize, sys.maxsize)
SIZES = [
    Size(300, 10, 2500, 40),
    Size(120, 8, 2000, 30),
    Size(60, 4, 1500, 20),
    Size(40, 2, 1000, 12),
    Size(24, 1, 500, 8),
    Size(16, 1, 300, 4),
    Size(10, 1, 100, 2),
    Size(6, 1, 100, 1),
]
BATCH_SIZES = [
    SIZES[0],
    *(Size(120, 5, 400, 10, n) for n in (10, 5, 3)),
    *(replace(s, acts=1) for s in SIZES),
]


@dataclass
class Preview(Card):
    offers: bool = False  # it says what Always grants


class _Draft:
    """A card's text at one size."""

    def __init__(self, size: Size) -> None:
        self.size, self.shortened, self.body_chars = size, False, 0

    def _kept(self, value: str, short: str) -> str:
        self.shortened |= short != value
        return short

    def _text(self, field: Field) -> str:
        whole, size = escaped(field.values[0]), self.size
        chars = min(size.chars, EXCERPT_CHARS) if field.form == "excerpt" and size != WHOLE else size.chars
        lines = whole.split("\n")
        start = "\n".join(lines[: size.lines]) + ("…" if len(lines) > size.lines else "")
        text = self._kept(whole, marked.without_end(start, chars))
        self.body_chars += len(text)
        return marked.block(text)

    def _values(self, field: Field) -> list[str]:
        people = field.form == "recipients"
        cut, width = (marked.without_middle, 2) if people else (marked.without_end, 1)
        values = [marked.one_line(value) for value in field.values[: self.size.items]]
        shown = [quoted(self._kept(value, cut(value, width * self.size.width))) for value in values]
        if more := len(field.values) - len(shown):
            self.shortened = True
            shown.append(tr_n("and {n} more", "and {n} more", more))
        return shown

    def field(self, field: Field) -> str:
        heading = [f"{field.label}:"] if field.label else []
        match field.form:
            case "text" | "excerpt":
                return "\n".join(["", *heading, self._text(field)])
            case "list":
                return "\n".join([*heading, *(f"• {value}" for value in self._values(field))])
        return " ".join([*heading, ", ".join(self._values(field))])

    def view(self, view: views.View) -> str:
        fields = "\n".join(map(self.field, view.fields)).removeprefix("\n")
        return "\n\n".join(filter(None, [fields, *view.notes]))


class _Content:
    def __init__(
        self,
        judged: Sequence[Judged],
        file: str,
        familiar: str,
        now: dt.datetime,
        settings: Settings | None,
        rule: str,
    ) -> None:
        self.judged, self.acts, self.rule = judged, [act for act, _ in judged], rule
        self.views = [
            views.view(act, file, now, terms_of(act.call, settings) if settings else None)
            for act in self.acts
        ]
        self.known = {principal.partition(":")[2] for act in self.acts for principal in act.known}
        self.people = list(dict.fromkeys(person for act in self.acts for person in recipients(act)))
        text = "\n".join([*self.people, *(wording.exact_call(act.call) for act in self.acts)])
        self.warnings = wording.look_alikes(text, " ".join([self.acts[0].request, familiar, *self.known]))

    def _several(self, draft: _Draft, checks: list[str]) -> Iterator[str]:
        # Each different thing to check is in the sample, if it has room.
        numbers = sorted(range(len(checks)), key=lambda n: checks.index(checks[n]) != n)[: draft.size.acts]
        for n in sorted(numbers):
            own_check = f"\n{checks[n]}" if len(set(checks)) > 1 else ""
            yield f"{n + 1}.\n{draft.view(self.views[n])}{own_check}"
        if more := len(checks) - len(numbers):
            draft.shortened = True
            yield tr_n("And {n} more like these.", "And {n} more like these.", more)
            if people := sorted(self.people, key=self.known.__contains__):
                yield draft.field(Field(tr("All recipients"), people, "recipients"))

    def text(self, draft: _Draft, grant: str = "") -> str:
        checks = [advice(act, reasons, draft.size.width) for act, reasons in self.judged]
        parts = [views.question(self.acts)]
        if self.rule:
            parts[0] += f"\n{draft.field(Field(tr('Rule'), [self.rule]))}"
        if len(self.acts) > 1:
            parts += self._several(draft, checks)
        elif fields := self.views[0].fields:
            gap = "\n\n" if fields[0].form in ("text", "excerpt") else "\n"
            parts[0] += gap + draft.view(self.views[0])
        last = [draft.field(Field(tr("⚠ Look-alike"), self.warnings))] if self.warnings else []
        if draft.shortened:
            last.insert(0, tr("The rest is in the file above."))
        if len(set(checks)) == 1:
            last.append(checks[0])
        parts += ["\n".join(last), always(grant) if grant else ""]
        return "\n\n".join(filter(None, parts))


def always(grant: str) -> str:
    return tr("Always: {grant}", grant=quoted(grant))


def card(
    judged: Sequence[Judged],
    now: dt.datetime,
    *,
    file: str = "",
    grant: str = "",
    familiar: str = "",
    settings: Settings | None = None,
    rule: str = "",
) -> Preview:
    """For acts of one tool, each with its reasons to ask. A rule is put into words only with `settings`.
    `rule` names the rule that wants them. The other arguments are as for `wording.card`."""
    content, single = _Content(judged, file, familiar, now, settings, rule), len(judged) == 1
    reply = single and judged[0][0].call.tool == "mail.reply"
    for size in SIZES if single else BATCH_SIZES:
        for offered in dict.fromkeys([grant, ""]):  # a grant gives way before any of the act does
            text, code = marked.resolved(content.text(draft := _Draft(size), offered))
            short_enough = not reply or len(text) - draft.body_chars <= REPLY_CHARS
            if short_enough and units(text) <= MESSAGE_UNITS and len(code) <= MAX_ENTITIES:
                whole = marked.resolved(content.text(_Draft(WHOLE)))[0] if draft.shortened else None
                return Preview(text, code, whole, bool(offered))
    # Only a tool with scores of arguments comes this far.
    checks = advice(*judged[0], SIZES[-1].width)
    text, code = marked.resolved(
        f"{views.question(content.acts)}\n\n{tr('The rest is in the file above.')}\n{checks}"
    )
    return Preview(text, code, marked.resolved(content.text(_Draft(WHOLE)))[0])
