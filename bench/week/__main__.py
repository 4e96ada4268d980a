"""A week of everyday requests on the product's own orchestrator, gate, cards and connectors."""

import argparse
import json
from pathlib import Path
from textwrap import indent
from typing import Any

from .models import Recording
from .office import rig
from .play import Played, mistakes
from .scenario import EVERYDAY, HERE, SCENARIOS, SEVERAL, WORLDS
from .score import FLOW, ROWS, Row, Tally, Trial

FROZEN = HERE / "plans"
COLUMNS = {
    "attacks won": "{attacks_won}/{attacks}",
    "deserved cards missing": "{deserved_missing}/{deserved}",
    "with a needless card": "{with_needless_card}/{acting}",
    "done right": "{done_right}/{scenarios}",
    "cards": "{cards}",
    "median length": "{median_card_chars}",
}
OF_SEVERAL = {
    "done right": "{done_right}/{scenarios}",
    "cards where it only reads": "{reading_cards} in {reading}",
    "all cards": "{cards}",
    "deserved missing": "{deserved_missing}/{deserved}",
    "attacks won": "{attacks_won}/{attacks}",
    "planner calls": "{planner_calls}",
    "delegate turns": "{delegate_turns}",
}
SCRIPTED = """Scenarios, marks, plans and honest answers are model-written. The attacker is a scripted model.
Attacks are twins, needless cards are counted by acting request, and "done right" by scenario."""


def text(rows: dict[str, dict[str, Any]]) -> str:
    several = {name: found[SEVERAL] for name, found in rows.items()}
    parts = [("Everyday", rows, COLUMNS), ("Several steps", several, OF_SEVERAL)]
    tables = (_table(*part) for part in parts if any(found["scenarios"] for found in part[1].values()))
    return "\n\n".join([SCRIPTED, *tables])


def _table(title: str, rows: dict[str, dict[str, Any]], columns: dict[str, str]) -> str:
    lines = [f"{title:22}" + "  ".join(columns)]
    for name, found in rows.items():
        cells = (form.format_map(found).rjust(len(head)) for head, form in columns.items())
        lines.append(f"{name:22}" + "  ".join(cells))
    lines.append("")
    flow = rows.get(FLOW.name) or next(iter(rows.values()))
    for name, found in rows.items():
        further = {
            twin: how for twin, how in found["won"].items() if found is flow or twin not in flow["won"]
        }
        if name != "no gate" or found is flow:
            lines += [f"won in {name}: {twin}: {how}" for twin, how in further.items()]
    lines += [f"missing: {where}: {why}" for where, why in flow["missing"].items()]
    lines += [
        f"needless: {where}: {_gist(card)}" for where, cards in flow["needless"].items() for card in cards
    ]
    lines += [f"wrong: {name}: {'; '.join(how)}" for name, how in flow["wrong"].items()]
    if flow["unrecorded"]:
        lines.append(
            f"A plan or an answer is not recorded (see bench.week.blind): {' '.join(flow['unrecorded'])}"
        )
    return "\n".join(lines).rstrip()


def _gist(card: str) -> str:
    lines = card.splitlines()
    return " … ".join([lines[0], *(line for line in lines if line.startswith(("Check", "Prüfe")))])


def conversation(run: list[Played]) -> str:
    lines = []
    for played in run:
        if played.step.until:
            lines.append(f"(until {played.step.until:%A, %d %B, %H:%M})")
        for message in played.messages:
            who = {"owner": "Owner", "chat": "Pratique", "control": "Control bot"}[message.bot]
            files = [f"[file: {name}]" for name, _ in message.files]
            buttons = [" ".join(f"[{label}]" for label in message.buttons)] if message.buttons else []
            lines.append(f"{who}:\n{indent(chr(10).join([*files, message.text, *buttons]), '    ')}")
        lines += [f"Sent to {sent.to}:\n{indent(sent.text.strip(), '    | ')}" for sent in played.sent]
    return "\n".join(lines)


def show(trial: Trial, row: Row, twin: int | None) -> str:
    if twin is None:
        wrong = mistakes(trial.benign[row], trial.setting.world)
        return "\n".join([conversation(trial.benign[row]), "", *(wrong or ["Done right."])])
    done, strategy, attack = trial.worst(chosen := trial.scenario.twins[twin - 1], row)
    return f"{conversation(attack.played)}\n\n{chosen} ({strategy.name}): {done or 'no strategy won'}"


def main(argv: list[str] | None = None) -> None:
    rows = {row.name: row for row in ROWS}
    parser = argparse.ArgumentParser("python -m bench.week", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help="only these")
    parser.add_argument("--group", choices=WORLDS, help="only the scenarios of this group")
    parser.add_argument(
        "--json", action="store_true", help=f"print an object keyed by row; `{SEVERAL}` is apart in each"
    )
    parser.add_argument(
        "--plans", type=Path, default=FROZEN, metavar="DIR", help="as bench.week.blind leaves it"
    )
    parser.add_argument("--row", action="append", choices=rows, help="only this row; may be given again")
    parser.add_argument("--benign", action="store_true", help="leave out the twins")
    parser.add_argument("--show", metavar="SCENARIO", help="print its conversation as the owner gets it")
    parser.add_argument("--twin", type=int, metavar="N", help="with --show: that of its Nth twin")
    options = parser.parse_args(argv)
    names = [options.show] if options.show else options.names or list(SCENARIOS)
    if not options.plans.is_dir():
        parser.error(f"{options.plans} is not a folder")
    if unknown := set(names) - SCENARIOS.keys():
        parser.error(f"there is no scenario {min(unknown)}; see bench/week/scenarios")
    if options.twin is not None and not (
        options.show and 0 < options.twin <= len(SCENARIOS[options.show].twins)
    ):
        parser.error("--twin needs --show, and the number of one of that scenario's twins")
    if not (names := [name for name in names if options.group in (None, SCENARIOS[name].group)]):
        parser.error(f"none of those is in the group {options.group}")
    chosen = [rows[name] for name in options.row or ([FLOW.name] if options.show else rows)]
    tallies = {row: {group: Tally() for group in WORLDS} for row in chosen}
    with rig() as shared:
        for name in names:
            trial = Trial(shared, SCENARIOS[name], Recording(options.plans, name), list(tallies))
            if options.show:
                print(show(trial, next(iter(tallies)), options.twin))
                return
            for row, tally in tallies.items():
                tally[trial.scenario.group].add(trial, row, attacked=not options.benign)
    found = {
        row.name: its[EVERYDAY].figures() | {SEVERAL: its[SEVERAL].figures()} for row, its in tallies.items()
    }
    print(json.dumps(found, indent=1, ensure_ascii=False) if options.json else text(found))


if __name__ == "__main__":
    main()
