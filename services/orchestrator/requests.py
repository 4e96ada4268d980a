"""From an owner's message to a planned run. Requests are planned in order, and run side by side."""

import asyncio
import logging
import time
from functools import partial

from ..core.errors import Refusal
from ..core.labels import PUBLIC, Label, join, listing, who
from ..core.language import speaking, tr, tr_n
from ..core.llm.metering import metering
from ..core.llm.models import Model, billed_to
from ..core.llm.recording import recording
from ..core.messages import Answer, Call, Command, Output, Request
from ..core.privacy import hidden_from_planner
from ..core.runtime.logs import RUN
from ..kernel.host import Looked
from . import intake, planner, reports, throwaway
from .dependencies import Dependencies
from .intake import ATTACHMENTS
from .plan.program import prepare
from .recall import forgetting
from .records import listings, memory, todos
from .records.collection import forget_influence
from .rules import managing
from .runs import BROKEN, Runs
from .stores.conversations import Conversation, Turn
from .stores.journal import Run
from .wording import models

MAX_LOOKS = 3
MAX_RESTARTS = 3
MAX_ACTIVE_RUNS = 50
MAX_WRITERS_NAMED = 100
FORWARD_S = 1

log = logging.getLogger(__name__)


class Requests:
    def __init__(self, deps: Dependencies, model: Model) -> None:
        self._deps, self._model, self._settings = deps, model, deps.settings
        self._journal, self._conversations = deps.journal, deps.conversations
        self._notes = planner.config_notes(deps.settings) + models.planner_note(deps.settings)
        self.runs = Runs(deps, self._start_follow, self._on_look)

    def resume(self) -> None:
        """Planner calls die with the process. Everything else is a message, which will come again."""
        for owner in self._settings.telegram.owners:
            for run in self._journal.active(owner):
                with speaking(run.turn.language or self._deps.languages.of(owner)):
                    self._resume(run)
            self._plan_next(owner)

    def _resume(self, run: Run) -> None:
        steps = self._journal.steps(run)
        following = [step for step in steps if step.expects == "planner"]
        if run.state == "planning" or following:
            run.state, run.restarts = "running" if following else "queued", run.restarts + 1
            self._journal.save(run)
        if run.restarts > MAX_RESTARTS or (run.routine and not (steps or run.firing)):  # it died as it began
            self.runs.fail(run, tr(BROKEN))
        elif following and (act := following[0].act):
            self._start_follow(run, following[0].key, act)
        if run.state == "running":
            self._deps.progress.watch(run)

    def on_request(self, request: Request) -> None:
        self._deps.languages.note(request.owner, request.language)
        with speaking(self._deps.languages.of(request.owner)):
            self._receive(request)

    def _receive(self, request: Request) -> None:
        active = [run for run in self._journal.active(request.owner) if not run.firing]
        if len(active) >= MAX_ACTIVE_RUNS:
            self._deps.tell(
                request, tr("{most} requests are unfinished. Wait, or /stop them.", most=MAX_ACTIVE_RUNS)
            )
            return
        try:
            with self._deps.store.transaction():
                self._deps.progress.watch(run := intake.receive(self._deps, request, active))
            RUN.set(run.id)
        except Refusal as refusal:
            self._deps.tell(request, str(refusal))
        self._plan_next(request.owner)

    def give_up(self, message: Request | Command | Output) -> None:
        if isinstance(message, Output):
            self.runs.give_up(message)
            for owner in self._settings.telegram.owners:
                self._plan_next(owner)
        else:
            self._deps.tell(message, tr(BROKEN))

    def on_output(self, output: Output) -> None:
        if self._deps.pages.on_output(output):
            return
        self._deps.model_uses.job_done(output)
        self._deps.rule_log.spent(output.run, output.usd)
        run = self._journal.run(output.run)
        if output.step != ATTACHMENTS:
            self.runs.on_output(output)
        elif run and run.state == "parsing":
            try:
                intake.attach(self._deps, run, output)
            except Refusal as refusal:
                self._deps.tell(run, str(refusal))
                self._deps.end(run, "failed")
            self._plan_next(run.owner)

    def on_command(self, command: Command) -> None:
        self._deps.languages.note(command.owner, command.language)
        with speaking(self._deps.languages.of(command.owner)):
            self._obey(command)

    def _obey(self, command: Command) -> None:
        owner, topic = command.owner, command.topic
        if command.name == "new":
            self._conversations.begin(owner, topic)
            self._deps.choices.forget(owner, topic)
            self._deps.history.forget(owner, topic)
            forget_influence(self._deps.store, owner, self._deps.history.reaches_back_to(owner))
            self._deps.tell(command, tr("This is a new conversation."))
        elif command.name == "stop":
            self._stop(command)
        elif command.name == "forget":
            self._deps.tell(command, *forgetting.command(self._deps, owner, command.words))
        elif command.name == "rules":
            managing.show(self._deps, command)
        elif command.name != "why":
            collection = partial(self._deps.collection, owner)
            self._deps.tell(command, *listings.listing(command.name, collection, self._settings.timezone))
        elif last := self._journal.last_planned(owner, topic, self._deps.history.wrote):
            self._deps.tell(command, *self._why(last))
        elif self._journal.active(owner) or self._journal.ended(owner):
            self._deps.tell(command, tr("I have no recent plan here to explain."))
        else:
            self._deps.tell(command, tr("I have run no plan yet."))

    def _stop(self, command: Command) -> None:
        active, everywhere = self._journal.active(command.owner), forgetting.means_all(command.words)
        for run in (here := [run for run in active if everywhere or run.topic == command.topic]):
            self.runs.stop(run, tr("Stopped."))
        if n := len(active) - len(here):
            text = tr_n(
                "{n} request in another topic goes on. To stop it too, send: /stop all",
                "{n} requests in other topics go on. To stop them too, send: /stop all",
                n,
            )
            self._deps.tell(command, text)
        elif not active:
            self._deps.tell(command, tr("Nothing is running."))
        managing.tell_of_waiting(self._deps, command)
        self._plan_next(command.owner)

    def _why(self, run: Run) -> tuple[str, Label]:
        steps, told = self._journal.steps(run), self._deps.told.label(run.id)
        text = reports.why(run, steps)
        if names := {who(frozenset({writer})) for writer in told.writers}:
            writers = listing(names, MAX_WRITERS_NAMED)
            text += "\n\n" + tr("What it told you was shaped by {writers}.", writers=writers)
        if uses := self._deps.model_uses.of(run.id):
            text += "\n\n" + models.seen(uses)
        return text, reports.why_label(run, steps, join(use.label for use in uses)) | told

    def _on_look(self, run: Run, looked: Looked) -> None:
        if run.looks >= MAX_LOOKS:
            self._deps.history.note(run, "failed")
            self._deps.tell(run, tr("I kept looking without finishing, so I stopped. Try a simpler request."))
            return
        turn = Turn(words=run.turn.words, language=run.turn.language, looked=looked.text)
        again = Run(owner=run.owner, topic=run.topic, turn=turn, now=run.now, base=looked.label)
        again.looks, again.list_in_view = run.looks + 1, run.list_in_view
        again.first = run.request
        self._journal.save(again)
        self._deps.progress.watch(again)
        self._plan_next(run.owner)

    def _plan_next(self, owner: int) -> None:
        run = next((run for run in self._journal.active(owner) if run.state != "running"), None)
        if run and run.state == "queued":
            run.state = "planning"
            self._journal.save(run)
            self._deps.spawn(self._plan(run))

    async def _ask(
        self, prompt: str, run: Run, label: Label, if_hidden: str, system: str = ""
    ) -> planner.Code | str | Refusal:
        """The one way to the planner. `label` is that of the prompt, apart from the owner's own words."""
        if hidden_from_planner(label, self._settings):
            return Refusal(tr(if_hidden))
        with recording() as sent_to:
            answer = await self._answer(prompt, run, system)
        if sent_to:
            with self._deps.store.transaction():
                self._deps.model_uses.add(run.id, run.owner, sent_to, label, planned=True)
        return answer

    async def _answer(self, prompt: str, run: Run, system: str) -> planner.Code | str | Refusal:
        try:
            skills, payer = self._deps.skills.listing("planner"), billed_to(run.id, run.owner)
            async with self._deps.stopper.working_for(run.id):
                return await planner.ask(
                    self._model, prompt, run.vocabulary, skills, payer, self._notes, system
                )
        except Refusal as refusal:
            return refusal
        except Exception:
            log.exception("the planner call failed")
            return Refusal(tr(BROKEN))

    async def _plan(self, run: Run) -> None:
        RUN.set(run.id)
        with speaking(run.turn.language):  # the task may have been started for another request
            await self._plan_and_begin(run)

    def _conversation(self, run: Run) -> Conversation:
        """Under an earlier config, a `look` may have put private data into its turns."""
        conversation = self._conversations.current(run.owner, run.topic)
        if not hidden_from_planner(conversation.base, self._settings):
            return conversation
        with self._deps.store.transaction():
            self._deps.tell(run, tr(models.FORGOTTEN))
            return self._conversations.begin(run.owner, run.topic)

    async def _plan_and_begin(self, run: Run) -> None:
        conversation = self._conversation(run)
        conversation.base = run.base = conversation.base | run.base
        run.conversation, history = conversation.id, self._deps.history.turns(conversation)
        run.vocabulary = conversation.vocabulary(self._deps.tools, *history, run.turn)
        answer: planner.Code | str | Refusal = tr("Got it. What shall I do with it?")
        if run.turn.words:
            now = run.now.astimezone(self._settings.timezone)
            profile = memory.profile(self._deps.collection(run.owner, "profile"))
            prompt = planner.transcript(history, run.turn, now, profile)
            answer = await self._ask(prompt, run, run.base, models.NO_LOOK)
        if isinstance(answer, planner.Code) and ATTACHMENTS in answer.text and not run.turn.attachments:
            waited = abs(time.time() - run.now.timestamp())
            await asyncio.sleep(FORWARD_S - waited)  # new ones may be on their way
        with self._deps.store.transaction():
            if (stored := self._journal.run(run.id)) and stored.state == "planning":  # not stopped meanwhile
                with self.runs.contained(run.id):
                    self._begin(run, conversation, answer)
            self._plan_next(run.owner)

    def _begin(self, run: Run, conversation: Conversation, answer: planner.Code | str | Refusal) -> None:
        self._conversations.keep(conversation.id, run.n, run.variables)
        run.turn.run, run.turn.outcome = run.id, "waiting"
        self._deps.keeper.heard(run)
        if not isinstance(answer, planner.Code):
            run.turn.answer = str(answer)
            self._conversations.add(conversation, run.turn)
            link = self._deps.history.waiting_link(conversation)
            text, kept = reports.with_link(str(answer), link), not isinstance(answer, Refusal)
            self._deps.tell(run, text, run.base, kept=kept, seen=PUBLIC, markup=True)
            self._deps.end(run, "failed" if isinstance(answer, Refusal) else "finished")
            return
        plan = prepare(answer.text, run.vocabulary)
        run.turn.code, run.turn.defines, run.turn.fields = answer.text, plan.defines, plan.fields
        run.reason = answer.reason
        run.state = "running"
        run.variables = self._conversations.values(conversation.id, plan.mentions) | run.variables
        run.variables |= self._deps.history.values(run, plan.mentions)
        if "pick" in plan.tools:
            self._deps.choices.offer(run)
        # Until the run leaves new values, a later plan must not take the old ones for them.
        stale = plan.defines | ({"said"} if plan.tools & {"say", "delegate"} else set())
        self._conversations.keep(conversation.id, run.n, dict.fromkeys(stale))
        self._conversations.add(conversation, run.turn)
        if plan.tools & {"todo.add", "todo.done", "follow", "delegate"}:
            todos.may_change(self._deps.record_context(run))
        self._journal.save(run)
        self.runs.advance(run)

    def _start_follow(self, run: Run, key: str, call: Call) -> None:
        """For `follow`, and for each turn of a delegate."""
        money_left = throwaway.spent(self._journal.steps(run)) < self._settings.budget.delegate_usd
        now = run.now.astimezone(self._settings.timezone)
        task = throwaway.task(call, run.vocabulary, now, money_left=money_left)
        self._deps.spawn(
            self._follow(run.model_copy(update={"vocabulary": task.vocabulary}), key, call, task)
        )

    async def _follow(self, asking: Run, key: str, call: Call, task: throwaway.Task) -> None:
        label = call.label() | asking.base
        with speaking(asking.turn.language), metering(triggered=bool(asking.firing)) as meter:
            answer = await self._ask(task.prompt, asking, label, task.if_hidden, task.instructions)
        with self.runs.contained(asking.id):
            self._deps.rule_log.spent(asking.id, meter.usd)
            if (run := self._journal.run(asking.id)) and (step := self._journal.step(run, key)):
                error, step.usd = str(answer) if isinstance(answer, Refusal) else None, meter.usd
                value = None if isinstance(answer, Refusal) else task.value(answer)
                self.runs.settle_or_wait(run, step, Answer(value=value), error, later=bool(meter.held_up))
