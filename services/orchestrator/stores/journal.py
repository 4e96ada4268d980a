"""Runs and their steps. A waiting run is only these rows: it resumes by replaying its plan against them."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from ...core.labels import PUBLIC, UNKNOWN, Label, from_vault, who
from ...core.messages import NOTHING, Answer, Call, Origin
from ...core.storage.store import Store
from ...core.tools import Delegate, DelegateTurn, Follow, Kind, Say, Show, Tool, ref_type
from ...core.tools.registry import TOOLS
from ...moved import keep_old_names
from ..plan.program import Vocabulary
from .conversations import Turn
from .firings import Firing

KEPT_RUNS = 20  # ended ones, for each owner, and as many that a mail, a page or a webhook has set off
LONGEST_DELAY_S = 900
POSTPONED = "its turn"  # what a job expects while too many others of its run are at the workers
UNANSWERED = "unanswered"  # the outcome of an answer to a machine, which never got to the gate
DELAYED = "state = 'running' AND json_extract(data, '$.due') > 0"
MIGRATIONS = [
    """CREATE TABLE runs (n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, owner INTEGER, state TEXT,
                          steps INTEGER DEFAULT 0, data TEXT);
       CREATE INDEX runs_by_owner ON runs (owner, n);
       CREATE TABLE steps (n INTEGER PRIMARY KEY, run TEXT, key TEXT, data TEXT, UNIQUE (run, key))""",
    "CREATE INDEX steps_waiting ON steps (run, json_extract(data, '$.expects'))",
]


class RunAttachment(BaseModel):
    origin: Origin
    id: str  # its file's
    label: Label


class Run(BaseModel):
    id: str = Field(default_factory=lambda: uuid4().hex)
    n: int = 0
    owner: int
    topic: int | None = None
    state: Literal["parsing", "queued", "planning", "running", "ended"] = "queued"
    turn: Turn
    now: datetime
    asked_at: float = 0  # by the real clock, when it was first saved; 0 for a routine
    reason: str = ""  # the planner's, for its plan
    base: Label = PUBLIC
    looks: int = 0
    first: str = ""  # after a `look`: the id of the run that its request began with
    restarts: int = 0
    conversation: str = ""
    vocabulary: Vocabulary = Vocabulary(frozenset())
    variables: dict[str, str] = Field(default_factory=dict)  # as they were when it began
    enclosed: list[RunAttachment] = Field(default_factory=list)
    list_in_view: str = ""  # the id of the last list that the owner had when they wrote
    list_imitated: bool = False  # an outsider's numbered lines came after it
    routine: str = ""  # the id of the one that started it
    heading: str = ""  # for each of a routine's messages
    repeats: bool = False  # its routine does
    has_terms: bool = False  # the gate holds it to its rule's card
    firing: Firing | None = None  # what has set its rule off
    filter: Label = PUBLIC  # of what chose that
    about: str = ""  # a line that names that, once it has been read
    about_label: Label = PUBLIC
    maybe_forged: bool = False  # its rule names an address, and the mail is not proven to come from there
    on_trial: bool = False  # its rule is being tried, so it does nothing
    due: float = 0  # when to take it up again, if it cannot go on for now
    delays: int = 0  # how often that was so
    error: str = ""  # for `/why`: the line in which its plan failed, and the interpreter's words
    error_label: Label = PUBLIC

    @property
    def request(self) -> str:
        return self.first or self.id


class Summary(BaseModel):
    """As much of an act as a report names."""

    tool: str
    to: str = ""  # its audience, in the owner's terms
    count: int = 1  # of the records that it acts on
    dictated: bool = False  # no outsider had a say in `to`


class Step(BaseModel):
    key: str
    tool: str
    line: int = 0  # of the plan; 0 in one that `follow` wrote
    title: str = ""  # for `/why`: the tool, and " to " its audience
    digest: str = ""  # of the arguments, so that a replay that diverges is noticed
    expects: str | None = None  # the one service whose answer counts; None once it is settled
    answer: Answer | None = None
    error: str | None = None
    outcome_unknown: bool = False  # despite the error, all or a part of the act may have been done
    act: Call | None = None  # unless it only reads
    postponed: Call | None = None
    asked: Label = PUBLIC  # of all that a worker was given
    label: Label = UNKNOWN  # of the call with its guards, and of what its planner had seen
    excerpt: str | None = None  # of its data, if the plan lets it be skipped
    skipped: str = ""  # why it was, until the owner is told
    files: list[str] = Field(default_factory=list)  # the ids of those that it was given
    outcome: str = ""  # the gate's
    reasons: list[str] = Field(default_factory=list)
    count: int = 1
    dictated: bool = False
    undoable: bool = False  # so a receipt tells of it
    usd: float = 0  # what its model calls have cost
    edited: bool = False  # the owner approved it with a text of their own
    upcoming: list[Summary] | None = None  # the like acts that a dry pass found, if there was one

    def describe(self, call: Call) -> None:
        """Notes what reports say of the call. It outlasts the arguments."""
        tool = TOOLS[call.tool]
        valid = tool.model_validate(call.args)
        audience = valid.audience() if tool.destination else None
        self.title = f"{call.tool} to {who(audience)}" if audience else call.tool
        self.act = call if tool.gated() or tool.kind is not Kind.READ else None
        self.undoable = valid.undoable()
        if audience:
            destination = call.label(*tool.destination)
            self.dictated = destination.trusted and not from_vault(destination)
        for name, argument in tool.declared_arguments().items():
            records, ref = call.args.get(name), ref_type(argument.annotation)
            if ref and not ref.is_file and argument.is_required() and isinstance(records, list):
                self.count = len(records)

    def is_for(self, new: "Step") -> bool:
        """Whether a replay has made the same call. A release may word anew what the owner has been told."""
        return self.digest == new.digest or (self.tool == new.tool and self.tool in (Say.id, Show.id))

    def summary(self) -> Summary:
        to = self.title.partition(" to ")[2]
        return Summary(tool=self.tool, to=to, count=self.count, dictated=self.dictated)

    def in_group(self, steps: Iterable["Step"]) -> list[Summary]:
        """This act and those after it, as the dry pass of an earlier one found them. Empty if none did."""
        expected: list[Summary] = []
        for step in steps:
            if step.key == self.key:
                break
            if step.tool == self.tool:
                expected = expected[1:] if step.upcoming is None else step.upcoming
        return expected

    def to_follow(self, steps: Iterable["Step"]) -> list[Summary]:
        """The like acts that are expected after this one."""
        return self.in_group(steps)[1:] if self.upcoming is None else self.upcoming

    def is_a(self, test: Callable[[type[Tool]], bool]) -> bool:
        """False for an MCP tool that is gone by now."""
        return self.tool in TOOLS and test(TOOLS[self.tool])

    def plan(self) -> str:
        """The one that a throw-away planner has written for it."""
        value = self.answer.value if self.answer else None
        if self.tool == DelegateTurn.id and isinstance(value, dict):
            return str(value.get("code", ""))
        return str(value or "") if self.tool == Follow.id else ""

    def emptied(self) -> "Step":
        """A copy with what `/why` needs, and no content."""
        step = self.model_copy(deep=True)
        step.upcoming, step.label = None, UNKNOWN
        secret = bool(step.act and from_vault(step.act.label()))
        if step.act:
            step.act.args, step.act.details, step.act.parts = dict.fromkeys(step.act.args), {}, {}
        if step.answer and (secret or not step.plan()):
            step.answer = NOTHING
        if secret:
            step.reasons = [reason.partition(":")[0] for reason in step.reasons]
            step.title, step.error = step.tool, None
        return step


class Cursor:
    """Gives the calls of one pass their places in the journal."""

    def __init__(self, steps: Mapping[str, Step]) -> None:
        self._steps, self._position, self._delegate = steps, 0, ""

    def next(self, call: Call) -> Step:
        """A blank step. If the journal has its key, an earlier pass has made the call."""
        args: dict[str, Any] = call.args
        # Labels inside a shown list are sets, whose order differs between processes.
        content = args["items"]["text"] if call.tool == Show.id else args
        digest = sha256(json.dumps([call.tool, content, call.files], sort_keys=True).encode()).hexdigest()
        if TOOLS[call.tool].concurrent:
            key = digest  # not its position, so that it can be started ahead of its turn
            key += self._delegate if call.followed else ""  # or it could tell what others have asked
            if call.unguarded().label().trusted and key in self._steps and not self._steps[key].asked.trusted:
                key += "-trusted"  # another machine may have given that answer
        else:
            key = str(self._position)
            self._position += 1
            self._delegate = f"-{key}" if call.tool == Delegate.id else self._delegate
        return Step(key=key, tool=call.tool, digest=digest)


class Journal:
    def __init__(self, store: Store) -> None:
        store.migrate("runs", MIGRATIONS)
        self._store = store

    def save(self, run: Run) -> None:
        if not run.n:
            run.asked_at = 0 if run.routine else run.asked_at or time.time()
            [(run.n,)] = self._store.all(
                "INSERT INTO runs (id, owner) VALUES (?, ?) RETURNING n", run.id, run.owner
            )
        self._store.run(
            "UPDATE runs SET state = ?, data = ? WHERE n = ?", run.state, run.model_dump_json(), run.n
        )

    def spend(self, run: Run, steps: int) -> int:
        """Adds to the run's count of interpreter steps, and returns the total of all its passes."""
        sql = "UPDATE runs SET steps = steps + ? WHERE n = ? RETURNING steps"
        return int(self._store.all(sql, steps, run.n)[0][0])

    def _runs(self, where: str, *args: object) -> list[Run]:
        return [
            Run.model_validate_json(data)
            for (data,) in self._store.all(f"SELECT data FROM runs {where}", *args)
        ]

    def run(self, id: str) -> Run | None:
        return next(iter(self._runs("WHERE id = ?", id)), None)

    def is_active(self, id: str) -> bool:
        return bool(self._store.one("SELECT 1 FROM runs WHERE id = ? AND state != 'ended'", id))

    def active(self, owner: int) -> list[Run]:
        return self._runs("WHERE owner = ? AND state != 'ended' ORDER BY n", owner)

    def due(self, owner: int, now: float) -> list[Run]:
        """Also those that a clock which was ahead has put off for longer than any run waits."""
        waits = "json_extract(data, '$.due') > ?2 AND json_extract(data, '$.due') < ?2 + ?3"
        return self._runs(
            f"WHERE owner = ?1 AND {DELAYED} AND NOT ({waits})", owner, now, 2 * LONGEST_DELAY_S
        )

    def next_due(self, owner: int) -> float | None:
        sql = f"SELECT min(json_extract(data, '$.due')) FROM runs WHERE owner = ? AND {DELAYED}"
        due: float | None = self._store.all(sql, owner)[0][0]
        return due

    def since(self, run: Run) -> list[Run]:
        """The owner's later requests, newest first."""
        later = self._runs("WHERE owner = ? AND n > ? ORDER BY n DESC", run.owner, run.n)
        return [other for other in later if not other.routine]

    def last_planned(
        self, owner: int, topic: int | None = None, wrote: Callable[[Run], bool] = bool
    ) -> Run | None:
        """A triggered run that `wrote` nothing to its owner displaces no other."""
        runs = self._runs("WHERE owner = ? ORDER BY n DESC", owner)
        runs = [run for run in runs if run.turn.code and run.topic == topic]
        return next((run for run in runs if not run.firing or wrote(run)), runs[0] if runs else None)

    def ended(self, owner: int) -> list[Run]:
        return self._runs("WHERE owner = ? AND state = 'ended'", owner)

    def blank(self, run: Run) -> None:
        """Of an ended run, only what is needed to tell of an act that is still on its way."""
        run.turn, run.reason, run.error = Turn(words="", language=run.turn.language), "", ""
        self.save(run)
        self._store.run("DELETE FROM steps WHERE run = ? AND json_extract(data, '$.expects') IS NULL", run.id)

    def record(self, run: Run, step: Step) -> None:
        step = step.emptied() if run.state == "ended" else step  # an answer may come after the end
        self._store.run(
            "INSERT INTO steps VALUES (NULL, ?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data",
            *(run.id, step.key, step.model_dump_json()),
        )

    def forget(self, run: Run, step: Step) -> None:
        """Nothing came of it, and the next pass is to make the call anew."""
        self._store.run("DELETE FROM steps WHERE run = ? AND key = ?", run.id, step.key)

    def step(self, run: Run, key: str) -> Step | None:
        row = self._store.one("SELECT data FROM steps WHERE run = ? AND key = ?", run.id, key)
        return Step.model_validate_json(row["data"]) if row else None

    def steps(self, run: Run) -> list[Step]:
        rows = self._store.all("SELECT data FROM steps WHERE run = ? ORDER BY n", run.id)
        return [Step.model_validate_json(data) for (data,) in rows]

    def skipped(self, run: Run) -> list[Step]:
        sql = "SELECT data FROM steps WHERE run = ? AND json_extract(data, '$.skipped') != '' ORDER BY n"
        return [Step.model_validate_json(data) for (data,) in self._store.all(sql, run.id)]

    def jobs_in_flight(self, run: Run) -> int:
        sql = "SELECT count(*) FROM steps WHERE run = ? AND json_extract(data, '$.expects') = 'workers'"
        return int(self._store.all(sql, run.id)[0][0])

    def next_postponed(self, run: Run) -> Step | None:
        sql = (
            "SELECT data FROM steps WHERE run = ? AND json_extract(data, '$.expects') = ? ORDER BY n LIMIT 1"
        )
        row = self._store.one(sql, run.id, POSTPONED)
        return Step.model_validate_json(row["data"]) if row else None

    def end(self, run: Run) -> None:
        """Keeps what `/why` needs, and none of what the run read."""
        run.state, run.variables, run.about = "ended", {}, ""
        run.firing = run.firing and Firing()
        self.save(run)
        spoke = (step.act or (step.tool in ("say", "show") and step.title) for step in self.steps(run))
        if run.on_trial or (run.routine and not any(spoke)):
            self._store.run("DELETE FROM runs WHERE id = ?", run.id)  # `/why` is not about a silent routine
        self._store.run("DELETE FROM steps WHERE run = ? AND json_extract(data, '$.act') IS NULL", run.id)
        for step in self.steps(run):
            self.record(run, step)
        old = (
            "SELECT id FROM runs WHERE owner = ? AND state = 'ended'"
            " AND (json_extract(data, '$.firing') NOT NULL) = ? ORDER BY n DESC LIMIT -1 OFFSET ?"
        )
        which = run.owner, bool(run.firing), KEPT_RUNS
        self._store.run(f"DELETE FROM steps WHERE run IN ({old})", *which)
        self._store.run(f"DELETE FROM runs WHERE id IN ({old})", *which)


keep_old_names(__name__)
