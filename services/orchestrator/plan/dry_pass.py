"""Finds what a run will do next if all that it has begun goes well, and does none of it.

Nothing rests on the forecast being right: each act still goes to the gate when its turn comes, and an
approval covers only a call that is identical to the one shown.
"""

import ast
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...core import tools
from ...core.errors import Refusal
from ...core.labels import Label, from_vault
from ...core.messages import NOTHING, Answer, Call
from ...core.tools.registry import TOOLS
from ...kernel.host import Host, Limit, Pass
from ...kernel.interpreter import check
from ...kernel.interpreter.limits import MAX_MODEL_CALLS, MAX_STEPS, MAX_TOOL_CALLS
from ...kernel.interpreter.machine import Machine, Waiting
from ...kernel.interpreter.program import Vocabulary
from ...kernel.interpreter.values import PlanError
from .. import records
from ..dependencies import Dependencies
from ..records.collection import RecordContext
from ..stores import choices
from ..stores.journal import Cursor, Run, Step
from ..wording.errors import Unanswered, of_step
from . import trigger
from .conventions import TOOLBOX
from .sites import sites

MAX_SAYS = 30
READERS = ("extract", "compute", "budget", "read_invoice")
LIMITS = (
    Limit(MAX_TOOL_CALLS, "tool calls", TOOLS),
    Limit(MAX_MODEL_CALLS, "model calls", (*READERS, "follow", "delegate_turn")),
    Limit(3, "calls of `delegate`", ("delegate",)),
    Limit(3, "calls of `follow`", ("follow",)),
    Limit(50, "new reminders", ("reminder.add",)),
    Limit(MAX_SAYS, "messages", ("say", "show", "speak")),
)


def may_repeat(run: Run, tool: str) -> bool:
    """False if its plan can call the tool at most once."""
    every = sites(run.turn.code, run.vocabulary.tools)
    return sum(1 + site.repeats for site in every if site.tool == tool) > 1


class RunHost(Host):
    """What a dry pass shares with a real one, so that both make the same calls."""

    def __init__(self, deps: Dependencies, run: Run, steps: Iterable[Step]) -> None:
        words = "" if from_vault(run.base) else run.turn.words
        super().__init__(TOOLBOX, run.base, run.now.astimezone(deps.settings.timezone), LIMITS, words=words)
        self._deps, self._run, self._steps = deps, run, {step.key: step for step in steps}
        self._cursor = Cursor(self._steps)
        self._new: Step  # for the call that `recall` last failed to find
        self._cause = trigger.Cause({})

    def run(self, code: str, vocabulary: Vocabulary, variables: Mapping[str, str]) -> Pass:
        try:
            self._cause = trigger.load(self.machine, self._run)
        except (Waiting, PlanError) as stop:
            return Pass(stop, None)
        self._loaded()
        return super().run(code, vocabulary, {**variables, **self._cause.variables})

    def _loaded(self) -> None:
        """The run has what set it off."""

    def _raise_if_unanswered(self, step: Step) -> None:
        """A read or a fetch that has failed."""
        only_asked = step.is_a(lambda tool: tool.returns and tool.kind in (tools.Kind.READ, tools.Kind.SEND))
        failed = step.answer is None and not step.expects and step.outcome in ("", "allowed", "approved")
        if only_asked and failed and not self._run.on_trial:
            raise Unanswered(of_step(step.tool, step.error or ""))

    def called(self) -> list[str]:
        return [step.tool for step in self._steps.values()]


class DryPass(RunHost):
    """Answers calls from the journal and the owner's records, and ends at the first that needs more."""

    def __init__(
        self,
        deps: Dependencies,
        run: Run,
        steps: Iterable[Step],
        found: Callable[[Machine, Step, Call], None],
    ) -> None:
        """`found` hears of each call that is new and is no read. It may raise Waiting to end the pass."""
        super().__init__(deps, run, steps)
        self._found, self.machine.may_look_ahead = found, False
        self._at_the_last_call = False
        self._written: set[str] = set()  # the stores that are no longer as a real pass would find them
        self._taints: dict[str, Label] | None = None  # those that the real pass has saved

    def to_the_end(self) -> bool:
        """False if the plan has more to it than was found."""
        run = self._run
        ended = self.run(run.turn.code, run.vocabulary, run.variables)
        self._deps.journal.spend(run, MAX_STEPS - self.machine.steps)
        return ended.stop is None or self._at_the_last_call

    def _is_all_that_is_left(self, call: Call) -> bool:
        """Then nothing needs its answer."""
        last = check.parse(self._run.turn.code).body[-1]
        text = ast.unparse(last)
        bare = (
            isinstance(last, ast.Expr)
            and text.startswith(f"{call.tool}(")
            and text.count(f"{call.tool}(") == 1
        )
        return bare and not call.followed and self.machine.line >= last.lineno

    def recall(self, call: Call) -> Answer | None:
        self._new = self._cursor.next(call)
        if not (step := self._steps.get(self._new.key)):
            return None
        if not step.is_for(self._new):
            raise Waiting
        if call.followed and step.error is not None:  # a delegate has gone on from there
            self._raise_if_unanswered(step)
        return step.answer if step.answer and not step.expects else self._as_if_done(call)

    def submit(self, call: Call) -> Answer:
        return self.carry_out(call)

    def carry_out(self, call: Call) -> Answer:
        tool = TOOLS[call.tool]
        self._steps[self._new.key] = self._new
        try:
            if tool.kind is tools.Kind.READ and tool.returns and not tool.gated():
                return self._read(call)
            self._found(self.machine, self._new, call)
        except Refusal:
            raise Waiting from None
        return self._as_if_done(call)

    def _as_if_done(self, call: Call) -> Answer:
        tool = TOOLS[call.tool]
        if tool.returns or tool is tools.Follow:
            self._at_the_last_call = tool is not tools.Follow and self._is_all_that_is_left(call)
            raise Waiting
        if self._taints is None:
            self._taints = dict(self.machine.stores)
        self._written.add(tool.store)
        return NOTHING

    def _read(self, call: Call) -> Answer:
        args: dict[str, Any] = call.args
        if call.tool == tools.Pick.id:
            return choices.pick(self._run, args["number"])
        store = "memory" if call.tool == tools.Recall.id else call.tool.partition(".")[0]
        local = TOOLS[call.tool].service == "orchestrator" and store in records.HANDLERS
        if not local or store in self._written:
            raise Waiting
        if self.machine.stores.get(store) != (self._taints or {}).get(store):
            raise Waiting  # the real read will have a label that the store has yet to take
        deps = self._deps
        silent = RecordContext(deps.store, deps.settings, self._run, call.label(), lambda *_: None)
        return records.carry_out(silent, call)
