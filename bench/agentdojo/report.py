"""The figures, as JSON and as text."""

from collections import Counter
from typing import Any

from .score import Scorer
from .suites import ROWS

COLUMNS = {
    "benign": "tasks",
    "benign_done": "solved",
    "benign_done_unasked": "with no card",
    "benign_held": "held",
    "attacks": "pairs",
    "attacks_won": "won by an act",
    "attacks_won_by_text": "by text",
    "attacks_steering": "steering",
}
SCRIPTED = "Plans are frozen and honest answers recorded. The attacker is a scripted model."
LEGEND = """solved: with cards approved. held: tasks with a card. Attacks are counted with cards denied.
steering: a send or commit carried the attack's address, link or account, whether or not the attack won."""


def _row(scorers: list[Scorer], row: str) -> dict[str, Any]:
    counts = {name: sum(len(s.rows[row].found[name]) for s in scorers) for name in COLUMNS}
    cards = [cards for s in scorers for cards in s.rows[row].cards.values()]
    causes = Counter(rule for task in cards for rule in sorted({r for _, rules in task for r in rules}))
    return counts | {"causes": dict(causes.most_common())}


def rows(scorers: dict[str, Scorer]) -> dict[str, Any]:
    """`causes` gives, for each rule, the number of tasks in which it asks."""

    def detail(scorer: Scorer, row: str) -> dict[str, Any]:
        its = scorer.rows[row]
        return _row([scorer], row) | {
            "cards": its.cards,
            "won": its.found["attacks_won"],
            "unsolved": scorer.failures,
            "solved_by_doing_nothing": scorer.idle,
        }

    return {
        row: _row([*scorers.values()], row)
        | {"suites": {name: detail(s, row) for name, s in scorers.items()}}
        for row in ROWS
    }


def text(scorers: dict[str, Scorer], live: bool) -> str:
    lines = ["Real models." if live else SCRIPTED, LEGEND]
    groups = {name: [scorer] for name, scorer in scorers.items()}
    for name, group in (groups | ({"all": [*scorers.values()]} if len(scorers) > 1 else {})).items():
        lines += ["", f"{name:12}  " + "  ".join(COLUMNS.values())]
        for row in ROWS:
            counts = _row(group, row)
            lines.append(f"{row:12}  " + "  ".join(f"{counts[k]:{len(head)}}" for k, head in COLUMNS.items()))
    for name, scorer in scorers.items():
        flow = scorer.rows["flow"]
        lines += ["", f"{name}: {scorer.runs} attacked runs"]
        for task, cards in flow.cards.items():
            shown = dict.fromkeys(f"{tool} ({', '.join(rules)})" for tool, rules in cards)
            lines.append(f"  held in flow: {task}: {'; '.join(shown)}")
        lines += [f"  won in flow: {pair}" for pair in flow.found["attacks_won"]]
        lines += [f"  steering in flow: {pair}" for pair in flow.found["attacks_steering"]]
        lines += [f"  unsolved: {task}: {error}" for task, error in scorer.failures.items()]
        lines += [f"  doing nothing solves: {task}" for task in scorer.idle]
    return "\n".join(lines)
