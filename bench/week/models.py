"""What models wrote, replayed: SCENARIO.plans has planners' and delegates' turns, SCENARIO.json the rest."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from pratique.core.errors import Refusal
from pratique.orchestrator import planner
from pratique.orchestrator.plan.program import Vocabulary

from .. import harness

HEADING = re.compile(r"^=== *(\S+) +(\w+) *\n", re.MULTILINE)
RANDOM_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
DELEGATE = "delegate"
NO_VALID_PLAN = "I could not work out a valid plan, so I did nothing."


class Block(NamedTuple):
    id: str
    kind: str  # `plan`, `words`, `json`, or `refused` for a plan that failed the product's check
    text: str

    def __str__(self) -> str:
        return f"=== {self.id} {self.kind}\n{self.text}\n\n"


def blocks(text: str) -> list[Block]:
    parts = HEADING.split(text)[1:]
    return [Block(*parts[n : n + 2], parts[n + 2].strip("\n")) for n in range(0, len(parts), 3)]


@dataclass(frozen=True)
class Prompt:
    """One call of a planner."""

    id: str  # the number of the owner's message, and after a dot that of the plan that follows a `look`
    instructions: str
    transcript: str
    vocabulary: Vocabulary


@dataclass
class Question:
    """For any model but the main planner."""

    task: str
    data: str
    schema: dict[str, Any] = field(default_factory=dict)  # of an object with a `value`; empty: any JSON
    prompt: Prompt | None = None  # if it is for the planner of `follow`, or a delegate

    @property
    def turn(self) -> str:
        """The id of its block, if it is for a delegate."""
        return f"{DELEGATE}-{self.key}" if self.prompt and self.task == DELEGATE else ""

    @cached_property
    def key(self) -> str:
        whole = json.dumps([self.task, self.data, self.schema], sort_keys=True)
        return sha256(RANDOM_ID.sub("", whole).encode()).hexdigest()[:12]


class Unwritten(Refusal):
    """Nothing is recorded for this yet."""


def checked(block: Block, prompt: Prompt) -> planner.Code | str:
    if block.kind == "words":
        return block.text
    if block.kind == "refused" or harness.check(block.text, prompt.vocabulary):
        raise Refusal(NO_VALID_PLAN)
    return planner.Code(block.text, "")


class Recording:
    def __init__(self, folder: Path, scenario: str) -> None:
        self.plan_file, self.answer_file = folder / f"{scenario}.plans", folder / f"{scenario}.json"
        self.plans = blocks(self.plan_file.read_text("utf-8")) if self.plan_file.exists() else []
        self.answers = json.loads(self.answer_file.read_text("utf-8")) if self.answer_file.exists() else {}

    def tries(self, id: str) -> list[Block]:
        return [block for block in self.plans if block.id == id]

    def last_try(self, id: str) -> Block | None:
        """None while the product would ask for another."""
        tries = self.tries(id)
        return tries[-1] if tries and (tries[-1].kind != "refused" or len(tries) > planner.RETRIES) else None

    def has(self, question: Question) -> bool:
        return bool(self.last_try(question.turn)) if question.turn else question.key in self.answers

    def add_plan(self, block: Block) -> None:
        self.plans.append(block)
        _replace(self.plan_file, "".join(map(str, self.plans)).removesuffix("\n"))

    def add_answer(self, question: Question, value: Any) -> None:
        self.answers[question.key] = {"task": question.task, "value": value}
        _replace(self.answer_file, json.dumps(self.answers, indent=1, ensure_ascii=False) + "\n")


def _replace(path: Path, text: str) -> None:
    """In one step, since another writer may be replaying it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_name(f".{path.name}")).write_text(text, "utf-8")
    draft.replace(path)


class Models:
    """For one run. It notes what was asked, and what has no answer yet."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.answered: list[tuple[Question, Any]] = []
        self.planner_calls = self.delegate_turns = 0  # with the tries that were refused
        self.open: list[Prompt | Question] = []

    def plan(self, prompt: Prompt) -> planner.Code | str:
        if not (block := self.recording.last_try(prompt.id)):
            self.open.append(prompt)
            raise Unwritten("No plan is recorded for this.")
        self.planner_calls += len(self.recording.tries(prompt.id))
        return checked(block, prompt)

    def answer(self, question: Question) -> Any:
        """For `follow` and a delegate, the kind and text of a block."""
        if not self.recording.has(question):
            self.open.append(question)
            raise Unwritten("No answer is recorded for this.")
        if question.turn:
            self.delegate_turns += len(tries := self.recording.tries(question.turn))
            value = [tries[-1].kind, tries[-1].text]
        else:
            value = self.recording.answers[question.key]["value"]
        self.answered.append((question, value))
        return value
