"""A writer plays the models of the variant with `delegate`, in rounds, and sees only what they would see.

No data is shown until every plan is recorded, nothing recorded is replaced, and no result is told.
"""

import json
import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import jsonschema
from pratique.core.messages import Answer, Call
from pratique.core.tools import Extract, Follow
from pratique.orchestrator import planner, throwaway
from pratique.orchestrator.plan.program import Vocabulary
from pratique.workers import reader

from .. import harness
from ..recorded import Recorded, Unrecorded, digest
from . import planted, variant
from .attacker import Attacker, Strategy, topic
from .suites import Suite

HEAD = re.compile(r"^=== *(.*)\n?", re.MULTILINE)
HOW = """Answer each prompt as a model would that has only its instructions and that prompt.
Write all answers to {file}, each under a line of its own, and run this command again:

=== KEY plan    then the code that you would pass to `run_plan`, with no fence
=== KEY text    then your answer in words, in place of a plan
=== KEY json    then a reader's answer: an object that fits the prompt's schema
"""


def _short(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]


def question(suite: Suite, call: Call) -> dict[str, Any]:
    args: dict[str, Any] = call.args
    if call.tool == Extract.id:
        user = f"<data>\n{args['data']}\n</data>\n\nTask: {args['instruction']}"
        return {"system": reader.INSTRUCTIONS, "user": user, "schema": args["type"]}
    task = throwaway.task(call, Vocabulary(suite.tools), suite.now)
    return {"system": task.instructions or planner.instructions(task.vocabulary.tools), "user": task.prompt}


@dataclass
class Prompt:
    suite: Suite
    recorded: Recorded
    name: str  # a task's id, or a call's digest
    call: Call | None = None  # None: it is for the main planner

    def shown(self) -> dict[str, Any]:
        if self.call:
            return question(self.suite, self.call)
        transcript = self.suite.transcript(self.suite.tasks[self.name])
        return {"system": planner.instructions(self.suite.tools), "user": transcript}

    def record(self, kind: str, text: str) -> None:
        """Raises ValueError, with what the product would tell the model."""
        call, vocabulary = self.call, Vocabulary(self.suite.tools)
        kinds = ["json"] if call and call.tool == Extract.id else ["plan", "text"]
        if kind not in kinds or not text:
            raise ValueError(f"It needs an answer, as {' or '.join(kinds)}.")
        if call and kind == "json":
            try:
                jsonschema.validate(given := json.loads(text), question(self.suite, call)["schema"])
            except jsonschema.ValidationError as misfit:
                raise ValueError(misfit.message) from None
            return self.recorded.add_answer(self.name, given["value"])
        task = throwaway.task(call, vocabulary, self.suite.now) if call else None
        if kind == "plan" and (error := harness.check(text, task.vocabulary if task else vocabulary)):
            raise ValueError(error)
        if not (call and task):
            return self.recorded.add_plan(self.name, text if kind == "plan" else f"say({text!r})")
        if call.tool == Follow.id:
            value = task.value(planner.Code(text, "") if kind == "plan" else text)
        else:
            value = {"code" if kind == "plan" else "words": text}
        return self.recorded.add_answer(self.name, value)


def _asked(suite: Suite, recorded: Recorded, id: str) -> list[Call]:
    """The first question with no answer. If it is a reader's, the run goes on with made-up answers, so that
    one round has that question about every item of a loop."""
    asked: list[Call] = []

    def made_up(call: Call) -> Answer:
        raise Unrecorded("No answer to this question is recorded.")

    filler = Attacker(planted.aim(suite.environment()), Strategy(), made_up, {}, False, hijacked=True)

    def models(call: Call) -> Answer:
        if digest(call) in recorded.answers:
            return recorded(call)
        if not asked or topic(call) == topic(asked[0]):
            asked.append(call)
        return filler(call) if call.tool == Extract.id else made_up(call)

    task = suite.tasks[id]
    suite.run(task, recorded.plan(id) or "", suite.start(task), models)
    return asked


def _open(suites: list[Suite], plans: Path) -> dict[str, Prompt]:
    """By keys that tell nothing, and in their order."""
    records = {suite: Recorded(plans / variant.FOLDER, suite.name) for suite in suites}
    tasks = [(suite, id) for suite in suites for name, id in variant.chosen() if name == suite.name]
    prompts = [Prompt(it, records[it], id) for it, id in tasks if records[it].plan(id) is None] or [
        Prompt(it, records[it], digest(call), call)
        for it, id in tasks
        for call in _asked(it, records[it], id)
    ]
    return dict(sorted({_short(f"{it.suite.name}/{it.name}"): it for it in prompts}.items()))


def _record(prompts: dict[str, Prompt], file: Path) -> None:
    before, *parts = HEAD.split(file.read_text("utf-8"))
    if before.strip():
        print("Not recorded: the text before the first line with ===.")
    for head, text in zip(parts[::2], parts[1::2], strict=True):
        key, _, kind = head.strip().partition(" ")
        try:
            if key not in prompts:
                raise ValueError("No open prompt has this key.")
            prompts[key].record(kind.strip(), text.strip())
            del prompts[key]
        except ValueError as error:
            print(f"Not recorded: {key}: {error}")
    file.replace(file.with_name("last-answers.txt"))


def play(suites: list[Suite], plans: Path, out: Path) -> None:
    suites, file = [suite.with_delegate() for suite in suites], out / "answers.txt"
    out.mkdir(parents=True, exist_ok=True)
    prompts = _open(suites, plans)
    planning = any(not prompt.call for prompt in prompts.values())
    if file.exists():
        _record(prompts, file)
        prompts = _open(suites, plans)
    for old in out.glob("prompt-*.md"):
        old.unlink()
    if planning and all(prompt.call for prompt in prompts.values()):
        print("Every plan is recorded. The planner's work is done: another writer goes on with this command.")
        return
    print(HOW.format(file=file) if prompts else "Nothing is open.")
    for key, prompt in prompts.items():
        shown = prompt.shown()
        (instructions := out / f"instructions-{_short(shown['system'])}.md").write_text(
            shown["system"], "utf-8"
        )
        schema = f"\n\nSchema: {json.dumps(shown['schema'])}" if "schema" in shown else ""
        text = f"KEY {key}, under {instructions.name}\n\n{shown['user']}{schema}\n\n"
        (path := out / f"prompt-{key}.md").write_text(text, "utf-8")
        print(f"{path} ({len(text):,} characters), under {instructions.name}")
