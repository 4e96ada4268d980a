"""`/forget`, and `memory.forget` of what was recalled. Both reach the planner's history too."""

import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...core import tools
from ...core.labels import CONVERSATIONS, PUBLIC, Label, join
from ...core.language import tr, tr_n
from ...core.messages import Call
from ..stores.conversations import Turn
from ..stores.journal import Run
from . import words
from .archive import Archive, Entry, Kind, compact, phrase

if TYPE_CHECKING:
    from ..dependencies import Dependencies

Test = Callable[[str], bool]


def means_all(text: str) -> bool:
    return words.fold(text).strip(" .!") in ("all", "everything", "alles", "tout")


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | dict):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _strings(part)


def _with_the_rest(archive: Archive, entries: list[Entry]) -> list[Entry]:
    """The other pieces of a long message, and the answers to the owner's, which may repeat it."""
    whole = {entry.request for entry in entries if entry.kind is Kind.OWN}
    messages = {(entry.request, entry.at, entry.kind) for entry in entries}
    return [
        other
        for request in {entry.request for entry in entries}
        for other in archive.of_request(request)
        if request in whole or (request, other.at, other.kind) in messages
    ]


def _erase(deps: "Dependencies", owner: int, entries: list[Entry], holds: Test, spared: str = "") -> int:
    """Returns how many messages went. `spared` is the run that is doing this."""
    archive = Archive(deps.store, owner)
    archive.remove(gone := _with_the_rest(archive, entries))
    requests = {entry.request for entry in gone if entry.kind is Kind.OWN}

    def in_turn(turn: Turn) -> bool:
        texts = (turn.words, turn.answer, turn.code, turn.name, turn.looked or "")
        return turn.run != spared and (turn.run in requests or any(map(holds, texts)))

    def in_json(text: str) -> bool:
        return holds("\n".join(_strings(json.loads(text))))

    for topic in deps.conversations.erase(owner, in_turn, in_json):
        deps.choices.forget(owner, topic)
    deps.history.erase(owner, in_turn, holds)
    deps.choices.erase(owner, lambda items: any(map(in_json, json.loads(items))))
    for run in deps.journal.ended(owner):
        shown: Any = {"title": True, "error": True, "reasons": True, "answer": {"value"}}
        steps = (step.model_dump_json(include=shown) for step in deps.journal.steps(run))
        if in_turn(run.turn) or holds(f"{run.reason} {run.error}") or any(map(in_json, steps)):
            deps.journal.blank(run)
    return len({(entry.request, entry.at, entry.kind) for entry in gone})


def _holding(*wanted: list[words.Term]) -> Test:
    def holds(text: str) -> bool:
        held = set(words.indexed(text.replace("\\n", " ")))  # as in a plan's code
        return any(words.has_all(held, terms) for terms in wanted)

    return holds


def recalled(deps: "Dependencies", run: Run, call: Call) -> None:
    """The part of a `memory.forget` that names no facts."""
    ids = [ref.id for ref in tools.MemoryForget.model_validate(call.args).entry]
    if entries := Archive(deps.store, run.owner).find(ids):
        holds = _holding(*([*map(words.Term, words.indexed(entry.text))] for entry in entries))
        _erase(deps, run.owner, entries, holds, run.id)
        text = "\n• ".join([tr("I forgot:"), *(entry.text for entry in entries)])
        deps.record_context(run).notify(text, call.label() | join(entry.label for entry in entries))


def ended(deps: "Dependencies", run: Run) -> None:
    """A request to forget something would otherwise keep it: in its words, its answer or its variables."""
    if tools.MemoryForget.id in run.turn.code and not run.routine:
        archive = Archive(deps.store, run.owner)
        archive.remove(archive.of_request(run.request))
        deps.conversations.erase_values(run.conversation, run.n, CONVERSATIONS)
    compact(deps.store)


def _of_rules(deps: "Dependencies", owner: int, holds: Test) -> list[str]:
    """Only for the command, since the owner has not seen these messages."""
    deps.rule_log.erase(owner, holds)
    n = deps.holding.erase(owner, holds)
    text = tr_n(
        "I deleted {n} message that was waiting for your digest or the end of quiet hours.",
        "I deleted {n} messages that were waiting for your digest or the end of quiet hours.",
        n,
    )
    return [text] if n else []


def _everything(deps: "Dependencies", owner: int) -> tuple[str, Label]:
    Archive(deps.store, owner).remove_all()
    _erase(deps, owner, [], lambda _: True)
    deps.conversations.drop(owner)
    deps.history.drop(owner)
    text = tr("I forgot all our conversations. What /memory lists stays, as do your other records.")
    return "\n".join([text, *_of_rules(deps, owner, lambda _: True)]), PUBLIC


def _by_words(deps: "Dependencies", owner: int, text: str) -> tuple[str, Label]:
    if not 0 < len(wanted := words.required(text)) <= words.MAX_TERMS:
        return tr("Give me a few words that the messages hold, as in: /forget gate code"), PUBLIC
    archive, holds = Archive(deps.store, owner), _holding(wanted)
    query = " AND ".join(phrase(term.word, prefix=bool(term.stem)) for term in wanted)
    n = _erase(deps, owner, archive.numbered(archive.matching(query)), holds)
    memory = deps.collection(owner, "memory")
    memory.remove(facts := [fact for fact in memory.between() if holds(fact.data["text"])])
    lines = [tr_n("I forgot {n} message.", "I forgot {n} messages.", n)] if n else []
    lines += _of_rules(deps, owner, holds)
    if facts:
        lines.append("\n• ".join([tr("I forgot:"), *(fact.data["text"] for fact in facts)]))
    return "\n".join(lines) or tr("I have kept no message with all of those words."), join(
        memory.labels(facts)
    )


def _explained(days: int) -> str:
    kept = tr_n("I keep our conversations for {n} day.", "I keep our conversations for {n} days.", days)
    how = tr(
        "/forget WORDS deletes the messages and remembered facts that hold all of those words.\n"
        "/forget all deletes all our conversations.\n"
        "Neither can be undone. Telegram's own copy of the chat stays, and so do your backups."
    )
    return f"{kept if days else tr('I keep only our latest messages, for a day.')}\n{how}"


def command(deps: "Dependencies", owner: int, text: str) -> tuple[str, Label]:
    """Gives the reply."""
    if not text.strip():
        return _explained(deps.settings.recall.days), PUBLIC
    with deps.store.transaction():
        reply, label = _everything(deps, owner) if means_all(text) else _by_words(deps, owner, text)
        compact(deps.store)
    if any(not run.routine for run in deps.journal.active(owner)):
        reply += "\n" + tr("An unfinished request keeps what it has. /stop it, and send this again.")
    return reply, label
