"""The best entries of one kind, from scans that go newest first and stop early.

FTS5's own bm25 would read every match, and weigh words by all entries: outsiders' and other owners' too.
"""

import math
from collections import defaultdict

from .archive import MAX_PREFIX_CHARS, Archive, Kind, phrase
from .words import Term

WINDOW = 50  # a word with more entries than this is common, and only its newest count on their own
OTHER_FORM = 0.7  # of a word's weight
WEAK = 0.2


def _exact(term: Term) -> str:
    return phrase(term.word)


def _any_form(term: Term) -> str:
    return phrase(term.stem[:MAX_PREFIX_CHARS], prefix=True) if term.stem else _exact(term)


def _rarity(found: set[int], oldest: int, newest: int) -> float:
    """Of a common word, it goes by how far back the scan had to go."""
    among = newest - (min(found) if len(found) >= WINDOW else oldest) + 1
    return math.log(1 + among / max(len(found), 1))


def scores(archive: Archive, kind: Kind, terms: list[Term]) -> dict[int, float]:
    """By entry: the share of the query that it holds, in which rare words count for more. Weak terms alone
    find an entry only if the others find none."""
    if not (ends := archive.ends(kind)):
        return {}
    found: dict[str, set[int]] = {}
    for term in terms:
        for query in (_any_form(term), _exact(term)):
            if query not in found:
                found[query] = archive.matching(query, kind, WINDOW)
    weights = {term: _rarity(found[_any_form(term)], *ends) * (WEAK if term.weak else 1) for term in terms}
    common = {query for query, numbers in found.items() if len(numbers) >= WINDOW}

    # However old an entry is, a common word counts if the entry has a rare one too, or all the common ones.
    strong = [term for term in terms if not term.weak]
    rare = {form(term) for term in strong for form in (_exact, _any_form)} - common
    if any_rare := " OR ".join(query for query in sorted(rare) if found[query]):
        for query in common:
            found[query] |= archive.matching(f"{query} AND ({any_rare})", kind)
    for group in {frozenset(map(form, strong)) & common for form in (_exact, _any_form)}:
        if len(group) > 1:
            with_all = archive.matching(" AND ".join(sorted(group)), kind, WINDOW)
            for query in group:
                found[query] |= with_all

    shares, whole = defaultdict[int, float](float), sum(weights.values())
    for term, weight in weights.items():
        exact = found[_exact(term)]
        for n in exact | found[_any_form(term)]:
            shares[n] += weight / whole * (1 if n in exact else OTHER_FORM)
    telling = set[int]().union(*(found[_any_form(term)] for term in strong))
    return {n: share for n, share in shares.items() if n in telling or not telling}
