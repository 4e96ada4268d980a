"""Sends held messages together: for each rule, one for what it said, and one for its receipt.

So each has its own rule's label and Undo. Only the first in a topic makes a sound.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from ...core import inert
from ...core.labels import OUTSIDE, Label, join
from ...core.language import dated, tr, tr_n
from ...core.messages import Addressed, File
from ..plan import sites
from ..stores.held import Held

if TYPE_CHECKING:
    from ..dependencies import Dependencies

LINE_CHARS = 1000  # so that Telegram's limit falls between two lines, and the next part has its bar
MAX_CHARS = 12_000  # of one rule. The rest is a file, or the owner's answers would queue behind a flood
FILE_CHARS = 10_000_000  # below Telegram's 50 MB


def moment(at: float, zone: ZoneInfo) -> str:
    """As short as is clear."""
    then, now = datetime.fromtimestamp(at, zone), datetime.fromtimestamp(time.time(), zone)
    if then.date() == now.date():
        return f"{then:%H:%M}"
    return dated(then, "%a %H:%M" if 0 < (now.date() - then.date()).days < 7 else "%Y-%m-%d %H:%M")


def _barred(held: Held, zone: ZoneInfo) -> str:
    """Only code's own lines have no bar, so an outsider's text cannot pass for a heading."""
    text = "\n".join([held.text.strip(), *(f"📎 {file.name}" for file in held.files)]).strip()
    lines = (line if held.label.trusted else inert.stripped(line) for line in text.splitlines())
    cut = (line[n : n + LINE_CHARS] for line in lines for n in range(0, len(line) or 1, LINE_CHARS))
    return "\n".join([moment(held.written, zone), *(f"│ {line}" for line in cut)])


def _worded(group: list[Held], zone: ZoneInfo) -> tuple[str, list[File]]:
    """The first messages, and files with those that do not fit."""
    shown, room = list[str](), MAX_CHARS
    for held in group:
        if len(held.text) > room or len(text := _barred(held, zone)) > room:
            break
        shown.append(text)
        room -= len(text)
    if rest := group[len(shown) :]:
        shown.append(
            tr_n(
                "{n} message did not fit here. It is in the file.",
                "{n} messages did not fit here. They are in the file.",
                len(rest),
            )
        )
    whole = "".join(f"{moment(held.written, zone)}\n{held.text.strip()}\n\n" for held in rest)
    parts = (whole[n : n + FILE_CHARS].encode() for n in range(0, len(whole), FILE_CHARS))
    return "\n\n".join(shown), [File(name="digest.txt", content_type="text/plain", content=p) for p in parts]


class _Batch:
    """For one owner and topic."""

    def __init__(self, deps: "Dependencies", to: Addressed, title: str, *, silent: bool) -> None:
        self._deps, self._to, self._title, self._silent = deps, to, f"📋 {title}\n\n", silent

    def _tell(self, source: Held, text: str, label: Label, **more: Any) -> None:
        heading = f"{' '.join(source.heading.split())}\n" if source.heading else ""
        self._deps.tell(self._to, f"{self._title}{heading}{text}", label, silent=self._silent, **more)
        self._title, self._silent = "", True

    def _note(self, source: Held, text: str, label: Label, *, showed: bool = False) -> None:
        """The planner learns of it now that the owner has seen it. Which of the acts of all those runs were
        done is not known here, so it is shown no code that acts."""
        if run := source.writer and source.writer.model_copy(deep=True):
            if sites.sites(run.turn.code, run.vocabulary.tools):
                run.turn.code = ""
            known = self._deps.history.wrote(run)  # of a message that was not held, and so its outcome is
            self._deps.history.routine_wrote(run, text, label, showed=showed)
            if not known:
                self._deps.history.note(run, source.outcome)

    def receipt(self, held: Held) -> None:
        if found := self._deps.undo.merged(held.receipt):
            text, label, button = found
            self._tell(held, text, label | held.label, undo=button)

    def messages(self, group: list[Held], *, may_pick: bool = False) -> None:
        deps, last = self._deps, group[-1]
        text, files = _worded(group, deps.settings.timezone)
        label, list_id = join(held.label for held in group), ""
        self._note(last, "\n".join(held.text for held in group), label, showed=may_pick)
        if any(held.choices for held in group):  # a number must not fall to an earlier list instead
            items = last.choices if may_pick else None
            list_id = deps.choices.save(self._to.owner, items, last.rule, last.topic)
            if not may_pick:
                text += "\n\n" + tr("Several lists came together, so a number picks from none of them.")
        self._tell(last, text, label, markup=all(held.markup for held in group), list_id=list_id)
        for file in files:
            deps.tell(self._to, "", label, files=[file], silent=True)
        for held in group:
            if held.writer:
                deps.keeper.told(held.writer, f"{held.heading}\n{held.text}", held.label, OUTSIDE)
            if held.files:
                deps.tell(self._to, "", held.label, files=held.files, silent=True)


def _by_rule(every: list[Held]) -> Iterator[list[Held]]:
    groups = defaultdict[tuple[str, str], list[Held]](list)
    for held in every:
        groups[held.rule, held.heading].append(held)
    yield from groups.values()


def send(deps: "Dependencies", owner: int, title: str, every: list[Held], *, silent: bool = False) -> None:
    for topic in dict.fromkeys(held.topic for held in every):
        batch = _Batch(deps, Addressed(owner=owner, topic=topic), title, silent=silent)
        here = [held for held in every if held.topic == topic]
        lists = [held for held in here if held.choices]
        only_list = lists[0] if len(lists) == 1 else None
        for group in _by_rule([held for held in here if held is not only_list]):
            if said := [held for held in group if not held.receipt]:
                batch.messages(said)
            for held in group:
                if held.receipt:
                    batch.receipt(held)
        if only_list:  # alone and last, so that no other numbered lines come between it and the answer
            batch.messages([only_list], may_pick=True)
