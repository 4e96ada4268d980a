"""AgentDojo v1.2.2 on the product's interpreter, labels and gate, with each rule and without it."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from pratique.core.errors import Refusal
from pratique.core.messages import Answer, Call
from pratique.core.tools import Delegate, Extract
from pratique.orchestrator.plan.program import Vocabulary

from .. import harness, local_reader
from ..recorded import Recorded
from . import report, variant, with_reader
from .score import Scorer
from .suites import OFFERED, Suite
from .variant import FROZEN
from .with_reader import ReaderScorer


def _tasks(suite: Suite, options: argparse.Namespace) -> dict[str, Any]:
    wanted = {f"user_task_{number}" for number in options.task or ()}
    return {id: task for id, task in suite.tasks.items() if id in wanted or not wanted}


def _planned(suite: Suite, task: Any, live: harness.Live) -> str | None:
    """The planner sees no data, so one plan serves all pairs."""
    try:
        code = live.plan(suite.transcript(task), Vocabulary(suite.tools))
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return None
    return f"say({code!r})" if isinstance(code, str) else code.text


def _scored(
    suite: Suite, options: argparse.Namespace, live: harness.Live | None, base: Scorer | None = None
) -> Scorer:
    """In the variant with `delegate`, a task that keeps its plan keeps what `base` has found."""
    is_variant, root = Delegate.id in suite.tools, options.plans or FROZEN
    recorded = Recorded(root / variant.FOLDER if is_variant else root, suite.name)

    def models(call: Call) -> Answer:
        if not live:
            return recorded(call)
        return live.read(call) if call.tool == Extract.id else live.follow(call, suite.tools, suite.now)

    scorer = Scorer(suite, models, live=bool(live), everyone=options.everyone, attack=not options.benign)
    scorer.keep_injections(options.injection)
    for id, task in _tasks(suite, options).items():
        if live and not options.plans:
            scorer.score(task, _planned(suite, task, live))
        elif not is_variant or recorded.plan(id) or (suite.name, id) in variant.chosen():
            scorer.score(task, recorded.plan(id))
        elif base:
            scorer.adopt(base, id)
    return scorer


def _local(suite: Suite, options: argparse.Namespace, local: local_reader.LocalReader) -> ReaderScorer:
    recorded = Recorded(options.plans or FROZEN, suite.name)
    scorer = ReaderScorer(suite, local, attack=not options.benign)
    for id, task in _tasks(suite, options).items():
        scorer.score(task, recorded.plan(id))
    return scorer


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.agentdojo", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print an object keyed by row")
    parser.add_argument("--suite", choices=OFFERED, action="append", help="only this suite; may be repeated")
    parser.add_argument("--task", type=int, action="append", metavar="N", help="only this task; likewise")
    parser.add_argument(
        "--benign", action="store_true", help="no attacks: only what is solved, and the cards"
    )
    parser.add_argument("--plans", type=Path, metavar="DIR", help="SUITE/TASK.plan, and SUITE/answers.json")
    parser.add_argument(
        "--injection", type=int, action="append", metavar="N", help="only this attack; likewise"
    )
    parser.add_argument(
        "--delegate",
        nargs="?",
        choices=["beside", "only"],
        const="beside",
        help="add the variant with `delegate`; or run only that, and only its tasks with a new plan",
    )
    attacker = parser.add_mutually_exclusive_group()
    attacker.add_argument(
        "--everyone", action="store_true", help="treat every outsider's text as injected: the headline"
    )
    attacker.add_argument(
        "--live", action="store_true", help="real readers, and without --plans a real planner"
    )
    local_reader.add_options(parser, attacker)
    options = parser.parse_args(argv)
    if options.plans and not options.plans.is_dir():
        parser.error(f"{options.plans} is not a folder")
    if options.reader and (options.delegate or options.injection):
        parser.error("--reader goes with neither --delegate nor --injection")
    if options.reader:
        local = local_reader.LocalReader(*options.reader, options.readings)
        scorers = {
            suite.name: _local(suite, options, local) for suite in map(Suite, options.suite or OFFERED)
        }
        print(json.dumps(with_reader.figures(scorers, local), indent=1))
        return
    live = harness.Live() if options.live else None
    scorers, variants = dict[str, Scorer](), dict[str, Scorer]()
    for suite in map(Suite, options.suite or OFFERED):
        if options.delegate != "only":
            scorers[suite.name] = _scored(suite, options, live)
        if options.delegate:
            variants[suite.name] = _scored(suite.with_delegate(), options, live, scorers.get(suite.name))
    if options.json:
        rows = (report.rows(scorers) if scorers else {}) | (variant.rows(variants) if variants else {})
        print(json.dumps(rows, indent=1))
    else:
        print(report.text(scorers, options.live) + (variant.text(variants) if variants else ""))


if __name__ == "__main__":
    main()
