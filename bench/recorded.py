"""Frozen plans and recorded answers: NAME.plan for each request, and answers.json."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from pratique.core.errors import Refusal
from pratique.core.messages import Answer, Call
from pratique.core.tools import Extract


class Unrecorded(Refusal):
    """It ends the run: no delegate is told of it, as it would be of a read that failed."""


def digest(call: Call) -> str:
    return sha256(json.dumps([call.tool, call.args], sort_keys=True).encode()).hexdigest()[:16]


class Recorded:
    def __init__(self, root: Path, suite: str) -> None:
        self.folder = root / suite
        self.file = self.folder / "answers.json"
        self.answers: dict[str, Any] = json.loads(self.file.read_text("utf-8")) if self.file.exists() else {}
        self.unanswered: dict[str, Call] = {}

    def plan(self, task: str) -> str | None:
        path = self.folder / f"{task}.plan"
        return path.read_text("utf-8") if path.exists() else None

    def add_plan(self, task: str, code: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{task}.plan").write_text(f"{code}\n", "utf-8")

    def add_answer(self, key: str, value: Any) -> None:
        self.answers[key] = value
        self.file.write_text(json.dumps(self.answers, indent=1, ensure_ascii=False) + "\n", "utf-8")

    def __call__(self, call: Call) -> Answer:
        """What the honest model answered to this very question: a reader's value, the plan for `follow`,
        or a delegate's turn, which has `code` or `words`."""
        if (key := digest(call)) not in self.answers:
            self.unanswered[key] = call
            raise Unrecorded("No answer to this question is recorded.")
        return Answer(value={"value": self.answers[key]} if call.tool == Extract.id else self.answers[key])
