"""The tool `recall`."""

import heapq
from datetime import datetime
from typing import Any

from ...core import tools
from ...core.errors import Refusal
from ...core.labels import CONVERSATIONS, OUTSIDE, PRIVATE, join
from ...core.language import tr, tr_later
from ...core.messages import Answer
from ..recall import ranking, words
from ..recall.archive import Archive, Entry, Kind, kept_since
from . import memory, own
from .collection import RecordContext, StoredRecord

MAX_HITS = {Kind.OWN: 10, Kind.ANSWER: 5, Kind.SHAPED: 10, Kind.UNASKED: 5}
MORE = tr_later("More of our earlier messages fit than I took. I left out the older and weaker matches.")
NOT_OWN = tr_later("Of our earlier messages I took only yours. Some of mine fit too.")


def _facts(context: RecordContext, tool: tools.Recall, terms: list[words.Term]) -> Answer:
    wanted = [term for term in terms if not term.weak]

    def fits(entry: StoredRecord) -> int:
        held = set(words.indexed(entry.data["text"]))
        return sum(words.has_all(held, [term]) for term in wanted) if tool.query else 1

    return memory.ranked(context, fits, only_own=tool.own)


def _said(context: RecordContext, tool: tools.Recall, terms: list[words.Term]) -> list[Entry]:
    """Best first. The owner is told of what is left out."""
    archive = Archive(context.store, context.run.owner)
    this_request = {entry.n for entry in archive.of_request(context.run.request)}
    since = kept_since(context.settings.recall.days)
    hits: list[tuple[float, Entry]] = []
    for kind, most in MAX_HITS.items():
        if tool.query:
            scores = ranking.scores(archive, kind, terms)
        else:
            scores = dict.fromkeys(archive.newest(kind, most + 1 + len(this_request)), 0.0)
        best = heapq.nlargest(most + 1, ((s, n) for n, s in scores.items() if n not in this_request))
        entries = {entry.n: entry for entry in archive.numbered([n for _, n in best]) if entry.at > since}
        found = [(score, entries[n]) for score, n in best if n in entries]
        if tool.own and kind is not Kind.OWN:
            if found:
                _note(context, NOT_OWN, found)
                break
            continue
        if len(found) > most:
            _note(context, MORE, found)
        hits += found[:most]
    return [entry for _, entry in sorted(hits, key=lambda hit: (-hit[0], hit[1].kind, -hit[1].n))]


def _note(context: RecordContext, text: str, about: list[tuple[float, Entry]]) -> None:
    if own.is_news(context, text, text):
        context.notify(tr(text), context.label | join(entry.label for _, entry in about))


def carry_out(context: RecordContext, tool: tools.Tool) -> Answer:
    """With `own`, the result follows from the owner's words alone. Without it, anyone has a say in the list:
    they could have sent something that fits."""
    assert isinstance(tool, tools.Recall)
    if len(terms := words.terms(tool.query)) > words.MAX_TERMS:
        raise Refusal(tr("That is too much to search for at once. Give me a few words."))
    facts, said = _facts(context, tool, terms), _said(context, tool, terms)
    records: Any = facts.value
    for entry in said:
        day = datetime.fromtimestamp(entry.at, context.settings.timezone).date().isoformat()
        who = "owner" if entry.kind is Kind.OWN else "assistant"
        ref = {"id": entry.id, "text": entry.text}
        records.append({"text": entry.text, "day": day, "who": who, "ref": ref})
    label = facts.label | (PRIVATE if tool.own else OUTSIDE).kept(CONVERSATIONS)
    return Answer(value=records, label=label, items=[*(facts.items or ()), *(entry.label for entry in said)])
