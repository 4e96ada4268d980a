"""The host of the kernel's loop: answers tool calls from the journal, and starts those that are new."""

from collections.abc import Callable
from typing import Any

from ..core import tools
from ..core.errors import Refusal
from ..core.labels import PUBLIC, Label, join
from ..core.language import tr, tr_later
from ..core.messages import NOTHING, Act, Answer, Author, ByRule, Call, File, Read
from ..core.privacy import hidden_from_planner, is_private, secrecy
from ..core.tools.registry import TOOLS
from ..kernel.interpreter import codec
from ..kernel.interpreter.loops import PENDING
from ..kernel.interpreter.machine import Machine, Waiting
from ..moved import keep_old_names
from . import jobs, records
from .dependencies import Dependencies
from .plan import facts
from .plan.conventions import TOOLBOX
from .plan.delegate import ANSWER, has_told
from .plan.dry_pass import LIMITS as LIMITS
from .plan.dry_pass import MAX_SAYS as MAX_SAYS
from .plan.dry_pass import DryPass, RunHost, may_repeat
from .records import todos
from .rules.trials import does_something
from .stores import choices
from .stores.files import MAX_FILES
from .stores.journal import UNANSWERED, Run, Step
from .wording.errors import Told, of_step
from .wording.models import NO_LOOK, NO_SPEECH

MAX_UPCOMING = 99  # with the act itself, as many as one card takes
MAX_UPCOMING_BYTES = 5_000_000
MAX_DRY_PASSES = 12  # in one run. Each begins at the plan's start, and a loop could ask for one in each round

NOT_ANSWERED = tr_later(
    "I did not answer: a rule answers no bounce, list, automatic mail or mail of your own."
)

Follow = Callable[[Run, str, Call], None]  # has a plan written for a step, from the text in its call


class Replay(RunHost):
    def __init__(self, deps: Dependencies, run: Run, follow: Follow, *, settled: bool = False) -> None:
        """`settled`: the run will not go on soon, so it neither looks ahead nor waits in memory."""
        super().__init__(deps, run, deps.journal.steps(run))
        self._follow, self._settled = follow, settled
        self.machine.may_look_ahead = not settled
        self.said: list[tuple[str, Label]] = []

    def _answer(self, call: Call) -> Answer:
        """Refuses even an empty `look`: its emptiness is private too."""
        if TOOLS[call.tool].to_planner and hidden_from_planner(call.label(), self._deps.settings):
            raise Told(tr(NO_LOOK))
        return super()._answer(call)

    def _loaded(self) -> None:
        if self._cause.about != self._run.about:
            self._run.about, self._run.about_label = self._cause.about, self._cause.label
            self._run.maybe_forged = not self._cause.proven and self._deps.triggers.names_address(self._run)
            self._deps.journal.save(self._run)

    def save_taint(self) -> None:
        for store, label in {} if self._run.on_trial else self.machine.stores.items():
            if store not in TOOLBOX.variable_stores and label.writers - PENDING.writers:
                self._deps.collection(self._run.owner, store).mark_tainted()

    def recall(self, call: Call) -> Answer | None:
        args: dict[str, Any] = call.args
        if call.tool == tools.Say.id:
            self.said.append((args["text"], call.label()))
        self._new = self._cursor.next(call)
        if not (step := self._steps.get(self._new.key)):
            return None
        if not step.is_for(self._new):
            raise Told(tr("I lost my place in this request, perhaps through an upgrade. Ask again."))
        return self._outcome(step)

    def submit(self, call: Call) -> Answer:
        return self._start(call, self._send_to_gate)

    def carry_out(self, call: Call) -> Answer:
        return self._start(call, self._dispatch)

    def _start(self, call: Call, begin: Callable[[Step, Call], None]) -> Answer:
        step = self._new
        step.describe(call)
        step.label = call.label() | self._run.base
        step.line = 0 if call.followed else self.machine.line
        try:
            if self._answers_a_machine(call):
                step.act, step.outcome = None, UNANSWERED
                raise Refusal(tr(NOT_ANSWERED))
            if self._run.on_trial and does_something(TOOLS[call.tool]):
                self._deps.trials.pretend(self._run, step, call)
            else:
                begin(step, call)
        except Refusal as refusal:
            step.expects, step.answer, step.error = None, None, str(refusal)
        self._steps[step.key] = step
        self._deps.journal.record(self._run, step)
        return self._outcome(step)

    def _answers_a_machine(self, call: Call) -> bool:
        """Two programs that answer each other would never stop."""
        if not ((self._run.firing or self._run.has_terms) and TOOLS[call.tool].destination):
            return False
        tool = TOOLS[call.tool].model_validate(call.args)
        return tool.answers_a_machine() or bool(self._cause.machines & (tool.audience() or frozenset()))

    def _outcome(self, step: Step) -> Answer:
        looks_ahead = self.machine.ahead or (self.machine.open_loops and TOOLS[step.tool].concurrent)
        may_pause = step.expects and not (self._settled or looks_ahead)
        if may_pause and sum(bool(other.expects) for other in self._steps.values()) == 1:
            step = self._steps[step.key] = self._deps.pauses.wait(self._run, step)
        if step.expects:
            raise Waiting
        if step.answer is None:
            self._raise_if_unanswered(step)
            raise Told(of_step(step.tool, step.error or ""))
        return step.answer

    def _passed_on(self, call: Call) -> list[File]:
        """The attachments in a call's records, for its card. One that is not at hand is marked there."""
        files: list[File] = []
        shown: Any = call.details
        for attachment in (
            a for group in shown.values() for one in group for a in one.get("attachments", ())
        ):
            found = self._deps.files.kept(self._run.owner, attachment["id"])
            if found and len(files) < MAX_FILES:
                files.append(found)
            else:
                attachment["text"] += " " + tr("(it goes too, but I have no copy to show you)")
        return files

    def _author(self, call: Call) -> Author:
        tool: Any = call.validated(TOOLS[call.tool])
        if hasattr(tool, "account_shown"):
            address = tool.account_shown(self._deps.settings, self._run.owner)
            return Author(address=address, automatic=self._run.repeats)
        if not hasattr(tool, "sent_from") or tool.needs != "mail":
            return Author(automatic=self._run.repeats)
        run, mail = self._run, self._deps.settings.mail
        entries = self._deps.collection(run.owner, "profile").between(own=True)
        words = {entry.key: entry.data["value"] for entry in entries if entry.key in ("name", "signature")}
        account = mail.all[tool.sent_from(mail, run.owner)]
        if account.signature is not None:
            words["signature"] = account.signature.strip()
        if len(self._deps.settings.mail_accounts(run.owner)) > 1:
            words["address"] = account.address
        asked, aim = not (run.routine or call.followed), call.label("to", "subject", "reply_to", "m")
        return Author(
            owner=run.owner, run=run.id, asked=asked, steered=not aim.trusted, automatic=run.repeats, **words
        )

    def _rule(self) -> ByRule | None:
        run = self._run
        if not run.has_terms:
            return None
        digest, quiet = tools.code_digest(run.turn.code), self._deps.holding.silences(run)
        return ByRule(id=run.routine, digest=digest, proven=self._cause.proven, quiet=quiet)

    def _act(self, m: Machine, step: Step, call: Call) -> Act:
        deps, run = self._deps, self._run
        return Act(
            run=run.id,
            step=step.key,
            owner=run.owner,
            request=run.turn.words,
            reason=run.reason,
            call=call,
            record=records.writers(deps.record_context(run), TOOLS[call.tool].model_validate(call.args)),
            files=deps.files.get(run.owner, call.files),
            passed_on=self._passed_on(call),
            # A run that has waited since an earlier release has only `now`.
            asked_at=0 if run.routine else run.asked_at or run.now.timestamp(),
            author=self._author(call),
            rule=self._rule(),
            **deps.known.about(run, call),
            **facts.of(m, call),
        )

    def _may_begin_a_group(self, step: Step, call: Call) -> bool:
        steps = self._steps.values()
        never_asks = step.undoable and not call.followed and self._deps.settings.policy.mode == "flow"
        if TOOLS[call.tool].returns or never_asks or step.in_group(steps):
            return False
        if sum(other.upcoming is not None for other in steps) >= MAX_DRY_PASSES:
            return False
        return call.followed or may_repeat(self._run, call.tool)

    def _upcoming(self, first: Step) -> list[Act]:
        """The acts of the same tool that the run will submit next, as far as they are known now."""
        acts, room = list[Act](), MAX_UPCOMING_BYTES
        summaries = first.upcoming = []

        def found(m: Machine, step: Step, call: Call) -> None:
            nonlocal room
            if call.tool != first.tool:
                return
            act = self._act(m, step, call)
            room -= len(act.model_dump_json().encode())
            if room < 0 or len(acts) == MAX_UPCOMING:
                raise Waiting
            step.describe(call)
            acts.append(act)
            summaries.append(step.summary())

        DryPass(self._deps, self._run, [*self._steps.values(), first], found).to_the_end()
        return acts

    def _send_to_gate(self, step: Step, call: Call) -> None:
        deps, run, tool = self._deps, self._run, TOOLS[call.tool]
        if tool.aloud and is_private(secrecy(step.label), deps.settings):
            raise Refusal(tr(NO_SPEECH))
        step.expects = "connectors" if tool.service == "connectors" else "backchannel"
        if tool is tools.TodoUndo:
            call.details = todos.to_undo(deps.record_context(run))
        act = self._act(self.machine, step, call)
        if self._may_begin_a_group(step, call):
            act.upcoming = self._upcoming(step)
        deps.send("backchannel", act, run.owner)
        if overwritten := tool.model_validate(call.args).overwrites():  # now: its outcome may never be known
            deps.written.remember(run, step, overwritten)

    def _as_source(self, choice: str) -> str:
        """A hijacked delegate can cite a stranger's mail for what a friend wrote. So the owner's pick of a
        source takes away its say only if they know who wrote that."""
        if self._deps.known.knows_all(self._run, join(codec.labels_in(choice)).writers):
            return choice
        m = Machine(lambda _: NOTHING, PUBLIC, self._run.now)
        return codec.encode(m, codec.decode(m, choice).under(choices.CHOSEN_BY_ANYONE))

    def _dispatch(self, step: Step, call: Call) -> None:
        deps, run, tool = self._deps, self._run, TOOLS[call.tool]
        args: dict[str, Any] = call.args
        if tool.service == "connectors":
            step.expects = "connectors"
            read = Read(run=run.id, step=step.key, tool=call.tool, args=args, owner=run.owner)
            if args.get("known"):
                read.known, read.dropped = deps.known.senders(run), deps.known.dropped(run)
                deps.undo.note_outsiders_changes(read)
            if tool.needs == "mail":
                read.aliases = deps.known.aliases(run, args)
            deps.send("connectors", read, None)
        elif tool.service == "workers":
            # Its answer will not take a guard's label, so that label must not let another machine give it.
            jobs.start(deps, run, step, call.unguarded())
        elif tool is tools.Delegate:
            step.act, step.answer = call, NOTHING  # the interpreter goes on with its turns
        elif tool is tools.Follow or tool is tools.DelegateTurn:
            step.expects, step.act = "planner", call
            self._follow(run, step.key, call)
        elif tool is tools.RoutineTry:
            deps.trials.begin(run, step, call)
        elif tool is tools.Say:
            files = deps.files.get(run.owner, call.files)
            if files or ANSWER in call.details or not has_told(self.machine, args["text"]):
                deps.tell(run, args["text"], call.label(), seen=call.seen, files=files, markup=True)
            step.answer = NOTHING
        elif tool is tools.Show:
            if ANSWER in call.details:
                args["items"]["choices"] = [self._as_source(choice) for choice in args["items"]["choices"]]
            if not deps.show(run, call):
                step.title = ""  # so a routine has stayed silent
            step.answer = NOTHING
        elif tool is tools.Skill:
            wanted = tools.Skill.model_validate(args)
            step.answer = Answer(value=deps.skills.text(wanted.name, wanted.file), label=PUBLIC)
        elif tool is tools.Pick:
            step.answer = choices.pick(run, args["number"])
        else:
            step.answer = deps.keep(run, call)


keep_old_names(__name__)
