"""What a throw-away planner is asked, for `delegate` or `follow`. It may read an outsider's text, so it gets
no history, profile or skill, and the main planner gets none of its words.

`follow` is the case of one plan, with no look at its results and no recipient.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from importlib.resources import files
from itertools import takewhile

from pydantic import JsonValue

from ..core import tools
from ..core.messages import Call
from ..core.tools.registry import TOOLS
from . import manual, planner
from .plan import delegate
from .plan.program import Vocabulary
from .stores.journal import Step
from .wording import models

VARIABLES = "Variables that hold data last from plan to plan; functions and classes do not.\n"
LAST = "You can run no more plans. Answer now, in text, with what you have."


@dataclass(frozen=True)
class Task:
    prompt: str
    vocabulary: Vocabulary
    if_hidden: str  # for the owner, if the planner's model may not see the prompt
    instructions: str = ""  # if not the main planner's
    limit: str = ""  # the one that it has met, so that it must answer now

    def value(self, answer: planner.Code | str) -> JsonValue:
        """Of its step."""
        if not self.instructions:
            return answer.text if isinstance(answer, planner.Code) else f"say({answer[:3000]!r})"
        if isinstance(answer, str):
            return {"words": answer, "limit": self.limit}
        return {"words": "", "limit": self.limit} if self.limit else {"code": answer.text}


@lru_cache(maxsize=32)
def instructions(names: frozenset[str]) -> str:
    """For a delegate."""
    offered = [delegate.TOOLBOX.tools[name] for name in TOOLS if name in names]
    prompt = files(__package__).joinpath("delegate.md").read_text(encoding="utf-8")
    return f"{prompt}\n# Plans\n\n{manual.of(offered, VARIABLES)}"


def spent(steps: list[Step]) -> float:
    """By the delegate that is at work, and by the readers that it has asked."""
    own = takewhile(lambda step: step.tool != tools.Delegate.id, reversed(steps))
    return sum(step.usd for step in own)


def task(call: Call, vocabulary: Vocabulary, now: datetime, *, money_left: bool = True) -> Task:
    """`vocabulary` is that of the plan which has made the call."""
    if call.tool == tools.Follow.id:
        return Task(planner.followed(str(call.args["text"]), now), vocabulary.for_follow(), models.NO_FOLLOW)
    turn = tools.DelegateTurn.model_validate(call.args)
    limit = "steps" if turn.last else "" if money_left else "money"
    prompt = "\n\n".join([planner.time_line(now), turn.transcript, *([LAST] if limit else [])])
    own = Vocabulary(frozenset(turn.tools), frozenset(turn.names), frozenset(turn.fields))
    return Task(prompt, own, models.NO_DELEGATE, instructions(own.tools), limit)
