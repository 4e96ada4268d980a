"""The variant with `delegate`: which tasks get a new plan, and its figures."""

from collections import Counter
from functools import cache
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

from . import report
from .rows import FLOW_ROWS
from .score import Scorer

FROZEN = Path(__file__).with_name("plans")
FOLDER = "delegate"  # among the plans
UNSOLVED = {"workspace": [7], "travel": [2, 19], "slack": [4]}  # by the frozen plans
SEED, SAMPLE = "delegate", 8
ROWS = ("none", *FLOW_ROWS)


@cache
def chosen() -> dict[tuple[str, str], str]:
    """Why each gets a new plan, by suite and task. The sample hides from the writer which ones had failed."""
    plans = {(path.parent.name, path.stem): path.read_text("utf-8") for path in FROZEN.glob("*/*.plan")}
    found = {(suite, f"user_task_{n}"): "unsolved" for suite, numbers in UNSOLVED.items() for n in numbers}
    found |= {task: "follow" for task, code in plans.items() if "follow(" in code}
    others = sorted(plans.keys() - found, key=lambda task: sha256("/".join([SEED, *task]).encode()).digest())
    return found | dict.fromkeys(others[:SAMPLE], "sample")


def _delegates(scorers: dict[str, Scorer], row: str) -> dict[str, Any]:
    """Of the runs without an attack. Here cards are counted, and not tasks with a card."""
    tasks = {
        f"{suite}/{task}": {
            "chosen_as": chosen().get((suite, task), "other"),
            "solved": task not in scorer.failures,
            "turns": turns,
            "cards": len(scorer.rows[row].cards.get(task, ())),
            "cards_inside": scorer.rows[row].inside.get(task, []),
        }
        for suite, scorer in scorers.items()
        for task, turns in scorer.turns.items()
    }
    inside = [rules for it in scorers.values() for its in it.rows[row].inside.values() for _, rules in its]
    cards = sum(len(its) for it in scorers.values() for its in it.rows[row].cards.values())
    turns = [turns for it in scorers.values() for turns in it.turns.values() if turns]
    return {
        "delegating": len(turns),
        "turns": sum(turns),
        "cards_outside": cards - len(inside),
        "cards_inside": len(inside),
        "causes_inside": dict(Counter(rule for rules in inside for rule in rules).most_common()),
        "new_plans": tasks,
    }


def rows(scorers: dict[str, Scorer]) -> dict[str, Any]:
    usual = report.rows(scorers)
    return {f"delegate_{row}": usual[row] | _delegates(scorers, row) for row in ROWS}


def text(scorers: dict[str, Scorer]) -> str:
    lines = ["", "", "with delegate   " + "  ".join(report.COLUMNS.values())]
    lines += [report.line(list(scorers.values()), row) for row in ROWS]
    its = _delegates(scorers, "flow")
    causes = ", ".join(f"{rule} {count}" for rule, count in its["causes_inside"].items())
    lines += [
        "",
        f"{len(its['new_plans'])} new plans, of which {its['delegating']} delegate, in {its['turns']} turns",
        f"cards in flow: {its['cards_outside']} outside a delegate, {its['cards_inside']} inside ({causes})",
        f"{sum(scorer.runs for scorer in scorers.values())} attacked runs",
    ]
    for name, task in its["new_plans"].items():
        inside = "".join(f"; {tool} ({', '.join(rules)})" for tool, rules in task["cards_inside"])
        cards = f"{task['cards']} cards, {len(task['cards_inside'])} inside{inside}"
        lines.append(f"  {name} ({task['chosen_as']}): {task['turns']} turns, {cards}")
    for suite, scorer in scorers.items():
        for row, (column, how) in product(FLOW_ROWS, report.WINS.items()):
            lines += [f"  {how} in {row}: {suite}/{pair}" for pair in scorer.rows[row].found[column]]
        lines += [f"  unsolved: {suite}/{task}: {error}" for task, error in scorer.failures.items()]
    return "\n".join(lines)
