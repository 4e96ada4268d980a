"""Text as the words that a search compares. None holds a character that means anything to FTS5."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

MAX_TERMS = 100  # in one search
MAX_WORD_CHARS = 40
MIN_STEM_CHARS = 4
# Those of Latin, Greek and Cyrillic letters, and the vowel points of Hebrew and Arabic.
ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u00ad]")
LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
HAN = "\u3005\u3400-\u9fff\U00020000-\U0003134f"
# Where no space marks a word's end: also kana, Hangul, Thai, Lao, Burmese and Khmer.
UNSPACED = f"{HAN}\u3041-\u30fa\u30fc\uac00-\ud7a3\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
INDIC = "\u0900-\u0963\u0966-\u0dff"  # to `re`, their vowel signs are no part of a word
RUNS = re.compile(f"([{UNSPACED}]+)|((?:[^\\W_{UNSPACED}]|[{INDIC}])+)")
ENDINGS = ("ies", "ing", "ed", "es", "en", "e", "y")
FILLERS = frozenset(
    """a about again an and any anything are as at be been but by can could did do does earlier for from had
    has have he her him his how i if in is it its me mention mentioned my of on or our please remember s said
    say she so something t talk talked tell that the their them there they this to told us was we were what
    when where which who why will with would you your
    aber am auf bitte das dass dem den der des die dir du ein eine einem einen einer es fur gesagt hab habe
    haben hast hatte ich im ist mal mein meine meinem meinen meiner mich mir mit noch nochmal oder sagte sie
    sind uber und von wann welche wer wie wir wo zu zum zur
    al como con cual cuando de del dicho dije dijiste donde el en la las lo los mi mis para por que se sobre
    su te un una y yo
    ai au ce d dans dit du est et il j je l le les ma mes moi mon nous ou pour propos qu quand quel quelle qui
    quoi sur tu une vous""".split()  # noqa: SIM905
)
UNSPACED_FILLERS = re.compile(
    "什[么麼]|[关關][于於]|怎[么麼]|之前|[说說][过過]?|[我你他她][们們]?|[的了吗嗎呢吧是在和]"
    "|について|でした|ました|です|ます|[のはをがにでともか私何]"
)


@dataclass(frozen=True)
class Term:
    word: str
    stem: str = ""  # how its other forms begin
    weak: bool = False  # it may be only a piece of a word


def fold(text: str) -> str:
    """Without case, accents and the wide forms of letters."""
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", ACCENTS.sub("", apart).translate(LETTERS))


def _pairs(run: str) -> list[str]:
    return [run[n : n + 2] for n in range(len(run) - 1)] or list(run)


def indexed(text: str) -> list[str]:
    """Each word once. Of an unspaced script, each character and each pair."""
    found: list[str] = []
    for run, word in RUNS.findall(fold(text)):
        found += [*run, *_pairs(run)] if run else [word[:MAX_WORD_CHARS]]
    return list(dict.fromkeys(found))


def _stem(word: str) -> str:
    if len(word) < MIN_STEM_CHARS - 1 or not word.isalpha():
        return ""
    for ending in ENDINGS:
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) >= MIN_STEM_CHARS:
            return stem[:-1] if ending in ("ing", "ed") and stem[-1] == stem[-2] not in "lsf" else stem
    return word.removesuffix("s") if len(word) >= MIN_STEM_CHARS and not word.endswith("ss") else word


def _unspaced_terms(run: str) -> list[Term]:
    pieces = UNSPACED_FILLERS.split(run)
    if len(run) <= 2:
        return [Term(run)] if any(pieces) else []
    strong = [pair for piece in pieces for pair in _pairs(piece)]
    pairs = [pair for pair in _pairs(run) if UNSPACED_FILLERS.sub("", pair) and pair not in strong]
    single = [char for char in re.findall(f"[{HAN}]", "".join(pieces)) if char not in strong]
    return [*map(Term, strong), *(Term(part, weak=True) for part in pairs + single)]


def terms(query: str, *, or_fillers: bool = True) -> list[Term]:
    """Without filler words, unless it has no others."""
    telling: list[Term] = []
    every: list[Term] = []
    for run, whole in RUNS.findall(fold(query)):
        if run:
            telling += _unspaced_terms(run)
            every += map(Term, _pairs(run))
        elif (word := whole[:MAX_WORD_CHARS]) in FILLERS:
            every.append(Term(word))
        else:
            telling.append(Term(word, _stem(word)))
    return list(dict.fromkeys(every if or_fillers and not telling else telling))


def scorer(query: str) -> Callable[[str], float]:
    """For texts that are few enough to read each: any word of the query counts, also inside another."""
    parts = {fold(part) or part for part in query.split()}
    wanted = [term for term in terms(query) if not term.weak]

    def score(text: str) -> float:
        folded, words = fold(text), set(indexed(text))
        inside = sum(0.01 if part in FILLERS else 1 for part in parts if part in folded)
        forms = sum(
            has_all(words, [term]) for term in wanted if term.word not in parts or term.word not in folded
        )
        return inside + forms / 2

    return score


def required(query: str) -> list[Term]:
    """What a text must all hold to be deleted. A longer word may begin one, and no ending is taken off.
    Nothing for a query such as "that", which would delete much that was not meant."""
    whole = (term.word for term in terms(query, or_fillers=False) if not term.weak)
    return [Term(word, word if len(word) >= MIN_STEM_CHARS and word.isalpha() else "") for word in whole]


def has_all(words: set[str], wanted: list[Term]) -> bool:
    """`words` are `indexed`. False if nothing is wanted."""
    return bool(wanted) and all(
        term.word in words or any(term.stem and word.startswith(term.stem) for word in words)
        for term in wanted
    )
