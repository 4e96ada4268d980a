"""What the planner learns of runs: how each ended, which of its own calls were done, which routines wrote.

An outsider can have a say in all of that, so it is told only by choosing among fixed words.
"""

import re
import time
from collections.abc import Callable, Collection
from typing import Any

from pydantic import BaseModel

from ...core import tools
from ...core.labels import PUBLIC, UNKNOWN, Label, from_vault, join
from ...core.messages import NOTHING, Call
from ...core.storage.store import Store
from ...core.tools.registry import TOOLS
from ...kernel.interpreter import codec
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.values import PlanError, Value
from ..plan import sites
from ..plan.program import prepare
from .conversations import IDLE_S, MAIN_CHAT, CallState, Conversation, Conversations, Outcome, Turn
from .journal import Journal, Run, Step

MAX_ROUTINES = 3  # for each topic, those that wrote last
ROUTINE_SAID = "routine_said"
SENT_TO = "sent_to"
CARD_LINK = re.compile(r"https://t\.me/[\w/?=-]{1,150}", re.ASCII)
MIGRATIONS = [
    """CREATE TABLE routine_turns (owner INTEGER, routine TEXT, at REAL, data TEXT,
                                   PRIMARY KEY (owner, routine))""",
    "ALTER TABLE routine_turns ADD COLUMN topic INTEGER DEFAULT 0",
]


class RoutineTurn(BaseModel):
    turn: Turn
    said: list[str] = []
    label: Label = UNKNOWN  # whichever routine wrote last, and whether it did, may be anyone's doing


def _done(step: Step) -> bool:
    return step.answer is not None and not step.expects


def _perhaps_done(step: Step) -> bool:
    return step.outcome_unknown or bool(step.expects and step.outcome != "held")


def _own_acts(steps: list[Step]) -> list[tuple[Step, Call]]:
    """Those that were done, or may have been, and that no `follow` plan made."""
    begun = (step for step in steps if sites.acts(step.tool) and (_done(step) or _perhaps_done(step)))
    return [(step, step.act) for step in begun if step.act and not step.act.followed]


def calls(run: Run, steps: list[Step], outcome: Outcome) -> list[CallState]:
    """One entry for each site, however often it was reached."""
    every = sites.sites(run.turn.code, run.vocabulary.tools)
    placed = [(sites.of_call(every, step.tool, step.line), step, act) for step, act in _own_acts(steps)]
    states = []
    for site in every:
        here = [(len(among) == 1 and _done(step), act) for among, step, act in placed if site in among]
        sure = all(sure for sure, _ in here)
        states.append(state := CallState(line=site.line, tool=site.tool))
        if not here:
            continue
        if outcome == "finished":
            state.state = "done" if any(sure for sure, _ in here) else "perhaps done"
        elif site.tool in (tools.Follow.id, tools.Delegate.id):
            state.state = "perhaps done"
        elif not site.repeats:
            state.state = "done" if sure else "perhaps done"
        else:
            state.state = "partly done"
            # Otherwise the number of rounds could be any number that a hijacked reader wants to pass on.
            if sure and all(act.control | run.base == run.base for _, act in here):
                state.rounds = len(here)
    return states


def _machine(run: Run) -> Machine:
    return Machine(lambda _: NOTHING, PUBLIC, run.now)


def _sent_to(run: Run, steps: list[Step]) -> str:
    """The variable's value. It goes on from that of an earlier plan which this one took up."""
    m, acts = _machine(run), [act for _, act in _own_acts(steps)]
    addresses: list[Any] = []
    if (
        SENT_TO in run.variables
        and type(earlier := m.plain(codec.decode(m, run.variables[SENT_TO]))[0]) is list
    ):
        addresses += earlier
    for act in acts:
        if act.tool in TOOLS and TOOLS[act.tool].destination:
            tool = act.validated(TOOLS[act.tool])
            principals = {*(tool.audience() or ()), tool.addressee() or ""}
            addresses += sorted(principal.split(":")[1] for principal in principals if ":" in principal)
    return codec.encode(m, m.wrap(addresses, UNKNOWN | m.seen | join(act.seen for act in acts)))


class History:
    def __init__(self, store: Store, journal: Journal, conversations: Conversations) -> None:
        store.migrate("routine_turns", MIGRATIONS)
        store.expire("routine_turns", IDLE_S)
        self._store, self._journal, self._conversations = store, journal, conversations

    def turns(self, conversation: Conversation) -> list[Turn]:
        """For the planner, oldest first. Routines' turns are kept apart, so they displace nothing."""
        routines = [kept.turn for kept in self._routines(conversation.owner, conversation.topic)]
        turns = sorted([*conversation.turns, *routines], key=lambda turn: turn.at)
        for turn in turns:
            if turn.outcome == "waiting" and (run := self._journal.run(turn.run)):
                steps = self._journal.steps(run)
                turn.calls = calls(run, steps, "waiting") if turn.code else []
                if not any(step.outcome == "held" for step in steps):
                    turn.card = ""
        return turns

    def waiting_link(self, conversation: Conversation) -> str:
        """To the card of the last plan, if that waits. No model is given it."""
        last = next((turn for turn in reversed(self.turns(conversation)) if turn.code), None)
        return last.card if last and last.outcome == "waiting" else ""

    def note(self, run: Run, outcome: Outcome | None, card: str = "") -> None:
        """With no `outcome`, the run had ended, and an answer has come since."""
        if run.routine:
            kept = self._routine(run)
            turn = kept.turn if kept else None
        else:
            kept, turn = None, self._conversations.turn(run.conversation, run.id)
        if not turn or not (outcome := outcome or turn.outcome):
            return
        steps = self._journal.steps(run)
        turn.outcome, turn.card = outcome, card if CARD_LINK.fullmatch(card) else ""
        turn.calls = calls(run, steps, outcome) if turn.code else []
        if kept:
            sql = "UPDATE routine_turns SET data = ? WHERE owner = ? AND routine = ?"
            self._store.run(sql, kept.model_dump_json(), run.owner, run.routine)
            return
        halfway = (
            c.tool for c in turn.calls if c.state == "partly done" and not c.rounds and c.tool in TOOLS
        )
        ends_now = outcome != "waiting" and run.state != "ended"
        if ends_now and SENT_TO not in turn.defines and any(TOOLS[tool].destination for tool in halfway):
            turn.defines, turn.sent_to = turn.defines | {SENT_TO}, True
            self._conversations.keep(run.conversation, run.n, {SENT_TO: _sent_to(run, steps)})
        self._conversations.revise(run.conversation, turn)

    def wrote(self, run: Run) -> bool:
        """Whether it is a routine's run whose message the owner has got lately."""
        return bool(self._routine(run))

    def routine_wrote(self, run: Run, text: str, label: Label, *, showed: bool) -> None:
        kept = self._routine(run)
        if not kept and run.state == "ended":
            return
        kept = kept or RoutineTurn(turn=self._routine_turn(run))
        kept.turn.at, kept.turn.showed, kept.label = (
            time.time(),
            kept.turn.showed or showed,
            kept.label | label,
        )
        kept.said = [] if from_vault(kept.label) else [*kept.said, text]
        row = (run.owner, run.routine, kept.turn.at, kept.model_dump_json(), run.topic or MAIN_CHAT)
        self._store.run("REPLACE INTO routine_turns VALUES (?, ?, ?, ?, ?)", *row)
        self._store.run(
            "DELETE FROM routine_turns WHERE rowid IN (SELECT rowid FROM routine_turns"
            " WHERE owner = ? AND topic = ? ORDER BY at DESC LIMIT -1 OFFSET ?)",
            *(run.owner, run.topic or MAIN_CHAT, MAX_ROUTINES),
        )

    @staticmethod
    def _routine_turn(run: Run) -> Turn:
        """Its name and code only if they came from nothing but the owner's words. What `look` had shown the
        planner that wrote them would otherwise label all of this conversation."""
        turn = Turn(
            words="", run=run.id, outcome="waiting", by_routine=True, defines=frozenset({ROUTINE_SAID})
        )
        if run.base == PUBLIC:
            try:
                fields = prepare(run.turn.code, run.vocabulary).fields
            except PlanError:  # a tool of its has gone, which is what it now reports
                return turn
            turn.name, turn.code, turn.fields = run.turn.name, run.turn.code, fields
        return turn

    def values(self, run: Run, names: Collection[str]) -> dict[str, str]:
        """The variable that routines leave, if it is among these."""
        routines = self._routines(run.owner, run.topic) if ROUTINE_SAID in names else []
        if not (routines and routines[-1].said):
            return {}
        try:
            return {
                ROUTINE_SAID: codec.encode(
                    _machine(run), Value("\n".join(routines[-1].said), routines[-1].label)
                )
            }
        except PlanError:  # too long to keep, so the plan is told that it has no value
            return {}

    def forget(self, owner: int, topic: int | None = None) -> None:
        self._store.run("DELETE FROM routine_turns WHERE owner = ? AND topic = ?", owner, topic or MAIN_CHAT)

    def drop(self, owner: int) -> None:
        """In all topics."""
        self._store.run("DELETE FROM routine_turns WHERE owner = ?", owner)

    def erase(self, owner: int, in_turn: Callable[[Turn], bool], in_text: Callable[[str], bool]) -> None:
        for rowid, data in self._store.all("SELECT rowid, data FROM routine_turns WHERE owner = ?", owner):
            kept = RoutineTurn.model_validate_json(data)
            if in_turn(kept.turn) or any(map(in_text, kept.said)):
                self._store.run("DELETE FROM routine_turns WHERE rowid = ?", rowid)

    def reaches_back_to(self, owner: int) -> float:
        """No topic's history tells of a plan that ran before this. Of a routine's, only the end is known."""
        sql = "SELECT 1 FROM routine_turns WHERE owner = ? AND at > ?"
        if self._store.one(sql, owner, time.time() - IDLE_S):
            return 0
        return min((its.began for its in self._conversations.going_on(owner)), default=float("inf"))

    def _routines(self, owner: int, topic: int | None) -> list[RoutineTurn]:
        sql = "SELECT data FROM routine_turns WHERE owner = ? AND topic = ? AND at > ? ORDER BY at"
        rows = self._store.all(sql, owner, topic or MAIN_CHAT, time.time() - IDLE_S)
        return [RoutineTurn.model_validate_json(data) for (data,) in rows]

    def _routine(self, run: Run) -> RoutineTurn | None:
        return next((kept for kept in self._routines(run.owner, run.topic) if kept.turn.run == run.id), None)
