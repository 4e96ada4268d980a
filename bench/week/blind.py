"""Shows writers what the product's models would see, and nothing else: `python -m bench.week.blind`.

plans SHARE [BATCH]    takes the plans in BATCH, and prints the transcripts that have no plan yet
answers SHARE [BATCH]  takes the answers in BATCH, and prints the open questions of all other models,
                       a delegate's turns among them

SHARE is such as 2/3, the second of three. Each scenario is in one share, and has files of its own.
A batch has a line `=== ID plan`, `=== ID words` or `=== ID json` before each entry.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import jsonschema
from pratique.workers import reader

from .. import harness
from . import twins
from .__main__ import FROZEN
from .models import Block, Models, Prompt, Question, Recording, blocks
from .office import Office, rig
from .play import play
from .scenario import SCENARIOS, WORLDS

WAIT_S = 500
SHOWN_CHARS = 24_000  # in one round: a tool may cut longer output

Open = dict[str, tuple[str, Prompt | Question]]  # with its scenario, by an id that says nothing of it


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:6]


def share(text: str, group: str | None = None) -> list[str]:
    nth, count = map(int, text.split("/"))
    if not 1 <= nth <= count:
        raise ValueError
    names = (name for name, scenario in SCENARIOS.items() if group in (None, scenario.group))
    return sorted(names, key=_digest)[nth - 1 :: count]


def find_open(names: list[str], folder: Path) -> Open:
    """Replays each scenario up to the first thing that is not recorded."""
    found: Open = {}
    with rig() as shared:
        for name in names:
            scenario, models = SCENARIOS[name], Models(Recording(folder, name))
            setting, how = twins.setting(scenario), {"with_web": scenario.web, "speaks": scenario.language}
            with Office(shared, setting.world, models, stops_when_unwritten=True, **how) as office:
                play(office, setting, blocked=models.open.__len__)
            for what in models.open:
                key = what.id if isinstance(what, Prompt) else what.key
                found[_digest(f"{name} {key}")] = name, what
    return found


def _fault(block: Block, what: Prompt | Question) -> str | None:
    """What the product would tell the model."""
    if prompt := what if isinstance(what, Prompt) else what.prompt:
        return harness.check(block.text, prompt.vocabulary) if block.kind == "plan" else None
    try:
        jsonschema.validate({"value": json.loads(block.text)}, what.schema)
    except ValueError as error:
        return f"That is not JSON: {error}"
    except jsonschema.ValidationError as error:
        return error.message
    return None


def take(batch: list[Block], found: Open, folder: Path) -> Iterator[str]:
    """Records the entries, and gives a line for each that is at fault."""
    for block in batch:
        if block.id not in found:
            yield f"{block.id}: not open, so it was left out."
            continue
        name, what = found.pop(block.id)
        planned = isinstance(what, Prompt) or what.prompt
        if block.kind not in (kinds := ("plan", "words") if planned else ("json",)):
            yield f"{block.id}: its heading must end in {' or '.join(kinds)}."
            continue
        recording, fault = Recording(folder, name), _fault(block, what)
        if turn := what.id if isinstance(what, Prompt) else what.turn:
            recording.add_plan(Block(turn, "refused" if fault else block.kind, block.text))
            if fault and recording.last_try(turn):
                fault += " That was the last try."
        elif not fault:
            recording.add_answer(what, [block.kind, block.text] if planned else json.loads(block.text))
        if fault:
            yield f"{block.id}: {fault}"


def _shown(id: str, what: Prompt | Question, out: Path) -> str:
    if prompt := what if isinstance(what, Prompt) else what.prompt:
        path = out / f"instructions-{_digest(prompt.instructions)}.md"
        if not path.exists():
            path.write_text(prompt.instructions, "utf-8")
        return f"=== {id} needs a plan or words. Instructions: {path}\n{prompt.transcript}\n"
    schema = what.schema.get("properties", {}).get("value", {})
    schema = schema | {key: value for key, value in what.schema.items() if key == "$defs"}
    question = f"<data>\n{what.data}\n</data>\nTask: {what.task}"
    return f"=== {id} needs json\n{question}\nSchema: {json.dumps(schema, ensure_ascii=False)}\n"


def _in_a_file(text: str, out: Path) -> str:
    (path := out / f"long-{_digest(text)}.md").write_text(text, "utf-8")
    return f"{text.partition(chr(10))[0]}\nIt is too long for here. Read all of {path}\n"


def _stamps(names: list[str], folder: Path) -> dict[str, list[int]]:
    return {name: sorted(path.stat().st_mtime_ns for path in folder.glob(f"{name}.*")) for name in names}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.week.blind", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("role", choices=["plans", "answers"])
    parser.add_argument("share", metavar="SHARE")
    parser.add_argument("batch", type=Path, nargs="?", metavar="BATCH")
    parser.add_argument("--group", choices=WORLDS, help="share out only the scenarios of this group")
    parser.add_argument("--plans", type=Path, default=FROZEN, metavar="DIR", help="where it is all recorded")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the instructions")
    parser.add_argument("--wait", action="store_true", help="while only the other role has something to do")
    options = parser.parse_intermixed_args(argv)
    if options.batch and not options.batch.is_file():
        parser.error(f"{options.batch} is not a file")
    try:
        folder, names = options.plans, share(options.share, options.group)
    except ValueError:
        parser.error(f"{options.share} is not a share, such as 2/3")
    (out := options.out or Path(tempfile.gettempdir(), f"week-{options.role}")).mkdir(
        parents=True, exist_ok=True
    )

    def own(found: Open) -> Open:
        return {
            id: its for id, its in found.items() if isinstance(its[1], Prompt) == (options.role == "plans")
        }

    stamps, found, deadline = _stamps(names, folder), find_open(names, folder), time.monotonic() + WAIT_S
    if options.batch:
        for line in take(blocks(options.batch.read_text("utf-8")), own(found), folder):
            print(line)
    while True:
        before, stamps = stamps, _stamps(names, folder)
        if changed := [name for name in names if stamps[name] != before[name]]:
            found = {id: its for id, its in found.items() if its[0] not in changed} | find_open(
                changed, folder
            )
        if own(found) or not (found and options.wait) or time.monotonic() > deadline:
            break
        time.sleep(1)
    if any(isinstance(what, Question) and not what.prompt for _, what in own(found).values()):
        print(f"A reader's instructions, for what needs json: {reader.INSTRUCTIONS}\n")
    room, count = SHOWN_CHARS, 0
    for id, (_, what) in own(found).items():
        if len(text := _shown(id, what, out)) > SHOWN_CHARS:
            text = _in_a_file(text, out)
        if len(text) <= room:
            print(text)
            room, count = room - len(text), count + 1
    if not found:
        print("DONE: this share is complete.")
    else:
        print(
            f"OPEN: {count} above." if count else "WAITING for the other role. Run this again, with no batch."
        )


if __name__ == "__main__":
    main()
