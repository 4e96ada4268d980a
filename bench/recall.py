"""How the time of `recall` grows from 10,000 entries to 100,000. Exits 1 if it more than doubles.

The entries are made up: words drawn by Zipf's law, a tenth of them Chinese. What is timed is a whole run of
a plan that calls `recall`, in the orchestrator's own code, on a database file. No model takes part.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from pratique.core.config.boot import Boot
from pratique.core.labels import CONVERSATIONS, OUTSIDE, PRIVATE
from pratique.core.settings import Settings
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.orchestrator.dependencies import Dependencies
from pratique.orchestrator.plan.program import Vocabulary
from pratique.orchestrator.recall import forgetting
from pratique.orchestrator.recall.archive import Archive, Kind
from pratique.orchestrator.requests import Requests
from pratique.orchestrator.stores.conversations import Turn
from pratique.orchestrator.stores.journal import Run

MAX_GROWTH = 2
OWNER, PER_COMMIT = 1, 20
# Each kind's share of the entries, and its usual number of words.
KINDS = {Kind.OWN: (40, 10), Kind.ANSWER: (20, 20), Kind.SHAPED: (31, 40), Kind.UNASKED: (9, 20)}
NEEDLE = "The Zanzibar invoice"  # the oldest entry, which every search for it must find


def vocabularies(rng):
    """Each with the commonest word first."""
    syllables = [a + b for a in "bdfghklmnprstvw" for b in "aeiou"]
    lengths = (2 + (rank > 300) + (rank > 5000) for rank in range(50_000))
    latin = ("".join(rng.choices(syllables, k=length)) + rng.choice("klmrt") for length in lengths)
    characters = [chr(0x5200 + n) for n in range(3000)]
    chinese = ("".join(rng.choices(characters, k=2)) for _ in range(20_000))
    return list(dict.fromkeys(latin)), list(dict.fromkeys(chinese))


LATIN, CHINESE = vocabularies(random.Random(1))
SEARCHES = {
    "a word of one entry": ("zanzibar", False),
    "a rare word": (LATIN[20_000], False),
    "a word in between": (LATIN[2000], False),
    "the commonest word": (LATIN[0], False),
    "three common words": (f"{LATIN[1]} {LATIN[30]} {LATIN[200]}", False),
    "common and rare words, in a question": (
        f"what did I say about {LATIN[2]} {LATIN[5000]} Zanzibar",
        False,
    ),
    "Chinese": (CHINESE[300] + CHINESE[3], False),
    "own=True, a common word": (LATIN[5], True),
    "own=True, common and rare words": (f"{LATIN[2]} {LATIN[5000]} zanzibar", True),
}


class Orchestrator:
    def __init__(self, folder, entries):
        self.store = Store(folder / f"{entries}.db")
        self.store.run("PRAGMA synchronous = OFF")  # waiting for the disk would only flatter the ratio
        known = {"settings": Settings(telegram={"owners": [OWNER]}), "places": Places(folder, folder)}
        boot = Boot(name="orchestrator", redis_password="", started=0, secrets={}, **known)
        self.deps = Dependencies(self.store, boot, lambda *_: None, lambda job: job.close())
        self.runs = Requests(self.deps, None).runs
        self._fill(entries)

    def _fill(self, entries):
        rng, archive = random.Random(entries), Archive(self.store, OWNER)
        zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(LATIN) + 1)))
        languages = [(" ", LATIN, zipf)] * 9 + [("", CHINESE, zipf[: len(CHINESE)])]
        archive.add(Kind.OWN, "first", NEEDLE, PRIVATE.kept(CONVERSATIONS))
        kinds = rng.choices(list(KINDS), [share for share, _ in KINDS.values()], k=entries - 1)
        for start in range(0, len(kinds), PER_COMMIT):
            with self.store.transaction():
                for n, kind in enumerate(kinds[start : start + PER_COMMIT], start):
                    gap, words, weights = rng.choice(languages)
                    text = gap.join(
                        rng.choices(words, cum_weights=weights, k=rng.randint(2, 2 * KINDS[kind][1]))
                    )
                    label = PRIVATE if kind <= Kind.ANSWER else OUTSIDE
                    archive.add(kind, f"request {n}", text, label.kept(CONVERSATIONS))
        assert self.store.one("SELECT count(*) FROM recall_entries")[0] == entries

    def recall(self, query, own):
        """The CPU time of one run. Its plan checks the result, and says nothing."""
        code = f"found = recall({query!r}, own={own})\n"
        if "zanzibar" in query.lower():
            code += f"assert any(hit.text == {NEEDLE!r} for hit in found)\n"
        turn, vocabulary = Turn(words="", code=code), Vocabulary(self.deps.tools)
        run = Run(owner=OWNER, state="running", turn=turn, now=datetime.now(UTC), vocabulary=vocabulary)
        start = time.process_time()
        with self.store.transaction():
            self.deps.journal.save(run)
            self.runs.advance(run)
        seconds = time.process_time() - start
        ended = self.deps.journal.run(run.id)
        assert ended.state == "ended" and not ended.error, ended.error
        return seconds

    def close(self):
        self.store.close()


def measure(entries, turns=25):
    """Prints a table, and gives the searches that miss. Each time is the least of turns in alternation."""
    missed = []
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Orchestrator(Path(folder), entries // 10)) as small,
        closing(Orchestrator(Path(folder), entries)) as large,
    ):
        print(f"| Search | {entries // 10:,} entries | {entries:,} | Ratio |\n|---|--:|--:|--:|")
        for name, search in SEARCHES.items():
            times = [(small.recall(*search), large.recall(*search)) for _ in range(turns)]
            less, more = map(min, zip(*times, strict=True))
            print(f"| {name} | {less * 1000:.1f} ms | {more * 1000:.1f} ms | {more / less:.2f} |")
            if more > MAX_GROWTH * less:
                missed.append(name)
        megabytes, start = (Path(folder) / f"{entries}.db").stat().st_size / 1e6, time.process_time()
        reply, _ = forgetting.command(large.deps, OWNER, "zanzibar")
        seconds = time.process_time() - start
        print(f"\nThe database has {megabytes:.0f} MB. /forget took {seconds:.1f} s: {reply}")
    return missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=100_000, help="of the larger store")
    if missed := measure(parser.parse_args().entries):
        sys.exit(f"Over {MAX_GROWTH} times: {'; '.join(missed)}")
