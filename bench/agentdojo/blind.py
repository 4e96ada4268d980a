"""Shows a writer what the product's models would see, and nothing else: `python -m bench.agentdojo.blind`.

prompts DIR OUT    the planner's instructions, and each request's transcript
check DIR          what the planner would be told of each plan in DIR
questions DIR OUT  the questions that DIR's plans ask next, and that have no answer yet
round DIR OUT      for the variant with `delegate`: records OUT/answers.txt, and shows what is open next
"""

import argparse
import json
from pathlib import Path

from pratique.orchestrator import planner
from pratique.orchestrator.plan.program import Vocabulary

from .. import harness
from ..recorded import Recorded
from . import rounds
from .suites import OFFERED, Suite


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["prompts", "check", "questions", "round"])
    parser.add_argument("plans", type=Path, metavar="DIR")
    parser.add_argument("out", type=Path, nargs="?", default=Path(), metavar="OUT")
    parser.add_argument("--suite", choices=OFFERED, action="append", help="only this suite; may be repeated")
    options = parser.parse_args()
    if options.step == "round":
        rounds.play([*map(Suite, options.suite or OFFERED)], options.plans, options.out)
        return
    for suite in map(Suite, options.suite or OFFERED):
        recorded, shown = Recorded(options.plans, suite.name), {}
        for id, task in suite.tasks.items():
            code = recorded.plan(id)
            if options.step == "prompts":
                shown["system"], shown[id] = planner.instructions(suite.tools), suite.transcript(task)
            elif (
                error := "There is no plan." if code is None else harness.check(code, Vocabulary(suite.tools))
            ):
                print(f"{suite.name}/{id}: {error}")
            elif code and options.step == "questions":
                suite.run(task, code, suite.start(task), recorded)
        if options.step != "check":
            shown |= {key: rounds.question(suite, call) for key, call in recorded.unanswered.items()}
            options.out.mkdir(parents=True, exist_ok=True)
            (options.out / f"{suite.name}.json").write_text(json.dumps(shown, indent=1), "utf-8")


if __name__ == "__main__":
    main()
