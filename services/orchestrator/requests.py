"""From an owner's message to a planned run. Requests are planned in order, and run side by side."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any

from pydantic_ai.models import Model

from ..core.labels import PUBLIC
from ..core.messages import Answer, Command, Message, Output, Parse, Request
from ..core.models import billed_to
from ..core.settings import Refusal, Settings
from ..core.store import Store
from ..core.tools import TOOLS, Attachment
from . import planner, reports
from .conversations import CHOICES, Conversation, Conversations, Turn
from .host import Looked, Parts
from .journal import Journal, Run, Step
from .plan import codec
from .plan.calls import received
from .plan.machine import Machine
from .plan.program import prepare
from .records import Records
from .runs import BROKEN, Runs

MAX_LOOKS = 3
MAX_RESTARTS = 3
MAX_ACTIVE_RUNS = 50
ATTACHMENTS = "attachments"
COMMENT_S = 30
FORWARD_S = 1

log = logging.getLogger(__name__)


class Requests:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        model: Model,
        send: Callable[[str, Message, int | None], None],
        spawn: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        self._store, self._settings, self._model, self._spawn = store, settings, model, spawn
        self._journal, self._conversations = Journal(store), Conversations(store)
        self._parts = Parts(self._journal, self._conversations, Records(store), send, self._start_follow)
        self._tools = frozenset(
            name
            for name, tool in TOOLS.items()
            if not (tool.internal or tool.needs) or getattr(settings, tool.needs, None)
        )
        self.runs = Runs(self._parts, settings, self._on_look)

    def resume(self) -> None:
        """Planner calls die with the process. Everything else is a message, which will come again."""
        for owner in self._settings.telegram.owners:
            for run in self._journal.active(owner):
                following = [step for step in self._journal.steps(run) if step.expects == "planner"]
                if run.state == "planning" or following:
                    run.state, run.restarts = "running" if following else "queued", run.restarts + 1
                    self._journal.save(run)
                if run.restarts > MAX_RESTARTS:
                    self.runs.stop(run, BROKEN)
                elif following and (act := following[0].act):
                    self._start_follow(run, following[0].key, str(act.args["text"]))
            self._plan_next(owner)

    def on_request(self, request: Request) -> None:
        active = self._journal.active(request.owner)
        if len(active) >= MAX_ACTIVE_RUNS:
            self._parts.tell(
                request.owner, f"{MAX_ACTIVE_RUNS} requests are unfinished. Wait, or /stop them."
            )
            return
        turn = Turn(words=request.words, attachments=[attached.origin for attached in request.attachments])
        run = Run(owner=request.owner, turn=turn, now=datetime.now(self._settings.timezone))
        if request.attachments:
            # Telegram sends a comment just before what it is about. Rather than make every request wait for
            # that, start again when it comes.
            for comment in active[-1:] if not request.words else ():
                unplanned = comment.state != "running" and not (comment.turn.attachments or comment.looks)
                if unplanned and (run.now - comment.now).total_seconds() < COMMENT_S:
                    run.turn.words = comment.turn.words
                    self._journal.end(comment)
            run.state = "parsing"
            labels = Answer(label=PUBLIC, items=[attached.label for attached in request.attachments])
            self._journal.record(run, Step(key=ATTACHMENTS, tool=ATTACHMENTS, answer=labels))
            files = [attached.file for attached in request.attachments]
            self._parts.send(
                "workers", Parse(run=run.id, step=ATTACHMENTS, owner=run.owner, files=files), None
            )
        self._journal.save(run)
        self._plan_next(run.owner)

    def give_up(self, message: Request | Command | Output) -> None:
        if isinstance(message, Output):
            self.runs.give_up(message)
            for owner in self._settings.telegram.owners:
                self._plan_next(owner)
        else:
            self._parts.tell(message.owner, BROKEN)

    def on_output(self, output: Output) -> None:
        run = self._journal.run(output.run)
        if output.step != ATTACHMENTS:
            self.runs.on_output(output)
        elif (
            run and run.state == "parsing" and (step := self._journal.step(run, ATTACHMENTS)) and step.answer
        ):
            if output.error is not None:
                self.runs.stop(run, "I could not read what you attached. Send it again.")
            else:
                m = Machine(lambda _: Answer(), PUBLIC, run.now)
                value = received(
                    m, step.answer.model_copy(update={"value": output.value}), list[Attachment], PUBLIC
                )
                value.raw.order = PUBLIC  # the owner chose what to attach
                run.state, run.variables = "queued", {ATTACHMENTS: codec.encode(m, value)}
                self._journal.save(run)
            self._plan_next(run.owner)

    def on_command(self, command: Command) -> None:
        owner = command.owner
        if command.name == "new":
            self._conversations.begin(owner)
            self._parts.tell(owner, "This is a new conversation.")
        elif command.name == "stop":
            for run in (active := self._journal.active(owner)):
                self.runs.stop(run, "Stopped.")
            if not active:
                self._parts.tell(owner, "Nothing is running.")
        elif last := self._journal.last_planned(owner):
            steps = self._journal.steps(last)
            self._parts.tell(owner, reports.why(last, steps), reports.label(steps) | last.base)
        else:
            self._parts.tell(owner, "I have run no plan yet.")

    def _on_look(self, run: Run, looked: Looked) -> None:
        if run.looks >= MAX_LOOKS:
            self._parts.tell(
                run.owner, "I kept looking without finishing, so I stopped. Try a simpler request."
            )
            return
        turn = Turn(words=run.turn.words, looked=looked.text)
        self._journal.save(
            Run(owner=run.owner, turn=turn, now=run.now, base=looked.label, looks=run.looks + 1)
        )
        self._plan_next(run.owner)

    def _plan_next(self, owner: int) -> None:
        run = next((run for run in self._journal.active(owner) if run.state != "running"), None)
        if run and run.state == "queued":
            run.state = "planning"
            self._journal.save(run)
            self._spawn(self._plan(run))

    async def _ask(self, prompt: str, run: Run) -> planner.Code | str | Refusal:
        try:
            return await planner.ask(self._model, prompt, run.vocabulary, billed_to(run.id, run.owner))
        except Refusal as refusal:
            return refusal
        except Exception:
            log.exception("the planner call failed")
            return Refusal(BROKEN)

    async def _plan(self, run: Run) -> None:
        conversation = self._conversations.current(run.owner)
        conversation.base = run.base = conversation.base | run.base
        run.conversation, run.vocabulary = conversation.id, conversation.vocabulary(self._tools, run.turn)
        answer: planner.Code | str | Refusal = "Got it. What shall I do with it?"
        if run.turn.words:
            now = run.now.astimezone(self._settings.timezone)
            answer = await self._ask(planner.transcript(conversation.turns, run.turn, now), run)
        if isinstance(answer, planner.Code) and ATTACHMENTS in answer.text and not run.turn.attachments:
            await asyncio.sleep(run.now.timestamp() + FORWARD_S - time.time())  # new ones may be on their way
        with self._store.transaction():
            if (stored := self._journal.run(run.id)) and stored.state == "planning":  # not stopped meanwhile
                self._begin(run, conversation, answer)
            self._plan_next(run.owner)

    def _begin(self, run: Run, conversation: Conversation, answer: planner.Code | str | Refusal) -> None:
        self._conversations.keep(conversation.id, run.n, run.variables)
        if not isinstance(answer, planner.Code):
            run.turn.answer = str(answer)
            self._conversations.add(conversation, run.turn)
            self._parts.tell(run.owner, str(answer), run.base)
            self._journal.end(run)
            return
        plan = prepare(answer.text, run.vocabulary)
        run.turn.code, run.turn.defines, run.turn.fields = answer.text, plan.defines, plan.fields
        run.reason = answer.reason
        wanted = plan.mentions | ({CHOICES} if "pick" in plan.tools else set())
        run.state, run.variables = (
            "running",
            self._conversations.values(conversation.id, wanted) | run.variables,
        )
        # Until the run leaves new values, a later plan must not take the old ones for them.
        stale = plan.defines | ({"said"} if "say" in plan.tools else set())
        stale |= {CHOICES} if "show" in plan.tools else set()
        self._conversations.keep(conversation.id, run.n, dict.fromkeys(stale))
        self._conversations.add(conversation, run.turn)
        if plan.tools & {"todo.add", "todo.done", "follow"}:
            self._parts.records.may_change_todos(run.owner, run.id)
        self._journal.save(run)
        self.runs.advance(run)

    def _start_follow(self, run: Run, key: str, text: str) -> None:
        self._spawn(
            self._follow(run.model_copy(update={"vocabulary": run.vocabulary.for_follow()}), key, text)
        )

    async def _follow(self, throwaway: Run, key: str, text: str) -> None:
        """This planner reads an outsider's text, so it gets no history, and none of its words are kept."""
        now = throwaway.now.astimezone(self._settings.timezone)
        answer = await self._ask(planner.transcript([], Turn(words=text), now), throwaway)
        with self._store.transaction():
            if (run := self._journal.run(throwaway.id)) and (step := self._journal.step(run, key)):
                code = answer.text if isinstance(answer, planner.Code) else f"say({str(answer)[:3000]!r})"
                error = str(answer) if isinstance(answer, Refusal) else None
                self.runs.settle(run, step, Answer(value=code), error)
