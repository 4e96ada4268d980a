"""`delegate`: a throw-away planner runs plan after plan, and sees their results. See docs/delegate.md.

It may be hijacked, and then any detail of a plan, even where it fails, can stand for what it has read. So
labels inside its plans count for nothing: each call that they make takes the join of all that it has read.
"""

import ast
import json
from collections import ChainMap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, cast

from pydantic import JsonValue

from ...core import tools
from ...core.labels import ANYONE, DELEGATE, ERRORS, OUTSIDE, PUBLIC, Label, from_vault, join
from ...core.language import english, tr, tr_n
from ...core.messages import NOTHING, Answer, Call
from ...core.tools.registry import RECORDS, SHADOWABLE, TOOLS
from ...kernel import tools as kernel
from ...kernel.interpreter import codec
from ...kernel.interpreter.arguments import as_text
from ...kernel.interpreter.calls import Convention, new_call
from ...kernel.interpreter.check import refuse
from ...kernel.interpreter.limits import MAX_CHARS
from ...kernel.interpreter.machine import Machine
from ...kernel.interpreter.program import Execution, Plan, Vocabulary, prepare
from ...kernel.interpreter.toolbox import Toolbox
from ...kernel.interpreter.values import UNSET, Function, HeapGeneration, PlanError, Record, Value
from ..wording.errors import Told, Unanswered
from . import mails, sources
from .usual import Usual

ALWAYS = ("look", "extract")
NEVER = ("vault.read", "confirm", "recall")  # besides those that `follow` lacks
MAX_LOOK_CHARS = 16_000
MAX_LINK_CHARS = 4000
MAX_NEWS = 40  # sources named after one plan
ANSWER = "answer"  # in the details of the `say` that gives the owner its answer
# Their errors tell of nothing else.
FROM_ITS_INPUT = ("extract", "compute", "read_events", "read_statement", "chart", "document")
# What its plans change in the machine, and the plan around it must find as it was.
OUTER_STATE = (
    "host",
    "pc",
    "guard",
    "seen",
    "follow",
    "calls",
    "line",
    "depth",
    "open_loops",
    "_generations",
)


class Look(kernel.Tool):
    """End the plan and read the value. You then answer, or plan again."""

    id = "look"
    kind = tools.Kind.READ
    value: Any


class _Looked(Exception):
    pass


class _Looking(Convention):
    def argument(self, m: Machine, name: str, value: Value, plain: Any, files: list[str]) -> Any:
        return _readable(plain)


def _convention(tool: Any) -> Convention:
    return _Looking(tool) if tool is Look else Usual.of(tool)


TOOLBOX = Toolbox(ChainMap({"look": Look}, cast(Any, TOOLS)), RECORDS, _convention, shadowable=SHADOWABLE)


class _NextPlan(Execution):
    """Its variables stay in memory. To encode long texts after each plan would use up the run's steps."""

    def __init__(self, plan: Plan, m: Machine, variables: dict[str, Value]) -> None:
        super().__init__(plan, m, {}, followed=True)
        self._earlier = variables
        self._scope.vars |= {name: variables[name] for name in plan.mentions - plan.classes.keys()}

    def left(self) -> dict[str, Value]:
        every = self._earlier | {name: self._scope.find(name) for name in self._plan.defines}
        return {n: v for n, v in every.items() if v.raw is not UNSET.raw and type(v.raw) is not Function}


def may_use(name: str) -> bool:
    return name in ALWAYS or (TOOLS[name].in_follow and name not in NEVER)


def _label_of_error(tool: type[tools.Tool]) -> Label:
    """It has a source, so that no grant of other sources covers it."""
    if tool.id in FROM_ITS_INPUT:
        return PUBLIC
    return Label(frozenset({ANYONE}), None) if tool.link or tool.searches else OUTSIDE.kept(ERRORS)


def _links(plain: Any) -> Iterator[str]:
    for page in plain if type(plain) in (list, tuple) else [plain]:
        if type(page) is Record and page.ref:
            yield from (f"{link['text']} {link['url']}" for link in json.loads(page.ref.get("links", "[]")))


def _readable(plain: Any) -> str:
    text = as_text(mails.for_reader(plain), MAX_CHARS)
    if (rest := len(text) - MAX_LOOK_CHARS) > 0:
        text = f"{text[:MAX_LOOK_CHARS]}\n[{rest} more characters: look at a slice, or extract]"
    links, room = list(_links(plain)), MAX_LINK_CHARS
    fitting = [link for link in links if (room := room - len(link)) >= 0]
    more = [f"[{len(links) - len(fitting)} more are left out]"] if len(fitting) < len(links) else []
    return "\n".join([text, "Its links:", *fitting, *more]) if links else text


class Delegation:
    """One call of `delegate`, in one pass of its run. `m.seen` is the label of all that it has read."""

    def __init__(self, m: Machine, call: Call) -> None:
        self._m, self._host, self._task = m, m.host, tools.Delegate.model_validate(call.args)
        self._tools = frozenset([*ALWAYS, *self._task.tools])
        self._variables, self._fields = dict[str, Value](), frozenset[str]()
        self._data, self._seen_before = call.details.get("data", []), m.seen
        self._fatal: PlanError | None = None
        self._transcript = [f"<goal>\n{self._task.goal}\n</goal>"]
        self.sources, self.label = sources.Sources(m), call.label()
        if self._task.to:
            self._transcript.append(f"You may write to: {', '.join(self._task.to)}")

    @property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._tools, frozenset(self._variables), self._fields)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        m = self._m
        outer = {name: getattr(m, name) for name in OUTER_STATE}
        m._generations = [HeapGeneration()]  # it can reach no container of the outer plan's
        m.host, m.guard, m.seen, m.follow = self._pass_on, PUBLIC, self.label, None
        try:
            yield
        finally:
            self.label = m.seen
            vars(m).update(outer)
            m.seen |= self.label
            m.taint_stores(filter(None, (TOOLS[name].store for name in self._tools)), self.label)

    def _pass_on(self, call: Call) -> Answer:
        """Stands between its plans and the host."""
        m = self._m
        if call.tool == Look.id:
            raise _Looked(call.args["value"])
        tool, call.control = TOOLS[call.tool], m.seen | call.label()
        call.labels, call.parts, call.inner = dict.fromkeys(call.args, call.control), {}, None
        call.seen |= self._seen_before  # which could have ended the run before this call
        try:
            if tool.always_ask and tool.kind is tools.Kind.READ:  # a file in a sensitive folder
                raise Told(_no_vault())
            answer = self._host(call)
        except Unanswered:
            m.seen |= _label_of_error(tool)
            raise
        except PlanError as error:  # such as a denial
            self._fatal = error
            raise
        if tool.returns and not tool.type_argument:
            m.seen |= answer.label | join(answer.items or ()) | join(answer.fields.values())
            self.sources.add_answer(call, answer)
        return answer

    def _ask(self, *, last: bool) -> dict[str, Any]:
        m, news = self._m, self.sources.news()
        if from_vault(m.seen):
            raise Told(_no_vault())
        if news:
            more = [f"and {len(news) - MAX_NEWS} more"] if len(news) > MAX_NEWS else []
            self._transcript.append("\n".join(["<sources>", *news[:MAX_NEWS], *more, "</sources>"]))
        known = {name: sorted(getattr(self._vocabulary, name)) for name in ("tools", "names", "fields")}
        args = {"transcript": "\n\n".join(self._transcript), "last": last, **known}
        m.pc = m.seen
        return cast(
            dict[str, Any],
            self._host(new_call(m, tools.DelegateTurn, args, dict.fromkeys(args, m.seen))).value,
        )

    def _run(self, code: str) -> str:
        """Returns how the plan ended, for the delegate."""
        m, execution = self._m, None
        depth, loops = m.depth, m.open_loops
        try:
            plan = prepare(code, self._vocabulary, TOOLBOX)
            (execution := _NextPlan(plan, m, self._variables)).run()
            ending = "It ran to its end."
        except _Looked as looked:
            ending = f"<look>\n{looked}\n</look>"
        except PlanError as error:
            if self._fatal or m.steps < 0:
                raise self._fatal or error from None
            ending = f"It failed: {error}"
        m.depth, m.open_loops = depth, loops
        if execution:
            self._variables, self._fields = execution.left(), self._fields | plan.fields
        return ending

    def work(self) -> str:
        """Returns its answer, with a line if it has met a limit."""
        with self._apart():
            for given in self._data:
                data = self._variables["data"] = codec.decode(self._m, str(given["encoded"]))
                self.sources.add_given(codec.decode(self._m, str(given["encoded"])))  # out of its reach
                self._transcript.append(
                    f"The variable `data`:\n<look>\n{_readable(self._m.plain(data)[0])}\n</look>"
                )
            left = self._task.steps
            while "code" in (turn := self._ask(last=not left)):
                self._transcript += [f"<your_plan>\n{turn['code']}\n</your_plan>", self._run(turn["code"])]
                left -= 1
        steps = self._task.steps
        limit = {
            "": "",
            "money": tr("I stopped at my spending limit for one task, so this may be incomplete."),
            "steps": tr_n(
                "I stopped at my limit of {n} step, so this may be incomplete.",
                "I stopped at my limit of {n} steps, so this may be incomplete.",
                steps,
            ),
        }[turn["limit"]]
        return "\n\n".join(filter(None, [turn["words"].strip(), limit]))


def _no_vault() -> str:
    return tr("Confidential files cannot be part of work in several steps. Ask me about that file by itself.")


def _tell(m: Machine, tool: type[tools.Tool], args: dict[str, JsonValue], label: Label) -> None:
    call = new_call(m, tool, args, dict.fromkeys(args, label))
    call.details = {ANSWER: []}
    m.history.append((call, m.host(call) or NOTHING))


def has_told(m: Machine, text: str) -> bool:
    """Whether a delegate has given the owner just this answer."""
    answers = (call.args.get("text") for call, _ in m.history if ANSWER in call.details)
    return any(isinstance(answer, str) and sources.uncited(answer) == text for answer in answers)


class Delegate(Usual, of=tools.Delegate):
    def stores(self) -> Collection[str]:
        return {tool.store for tool in TOOLS.values() if tool.store}

    def check(self, call: ast.Call, available: frozenset[str]) -> None:
        """Only a literal, so that no outsider can choose a tool."""
        for given in (keyword.value for keyword in call.keywords if keyword.arg == "tools"):
            if not (isinstance(given, ast.List) and all(isinstance(e, ast.Constant) for e in given.elts)):
                raise refuse(call, "write `tools` in the call, as a list of string literals")
            for name in ast.literal_eval(given):
                if name not in ALWAYS and not (name in available and may_use(name)):
                    raise refuse(call, f"a delegate cannot have the tool `{name}`")

    def argument(self, m: Machine, name: str, value: Value, plain: Any, files: list[str]) -> Any:
        return None if name == "data" else plain

    def call(self, m: Machine, valid: kernel.Tool, labels: dict[str, Label], given: dict[str, Value]) -> Call:
        call = super().call(m, valid, labels, given)
        if "data" in given and given["data"].raw is not None:  # no argument: its labels have no fixed order
            call.details["data"] = [{"encoded": codec.encode(m, given["data"])}]
        return call

    def result(self, m: Machine, call: Call, answer: Answer, label: Label) -> Value:
        """The answer is marked even if no outsider shaped it, so that `look` refuses it."""
        text = (delegation := Delegation(m, call)).work()
        label = delegation.label | (
            Label(frozenset({DELEGATE}), None) if delegation.label.trusted else PUBLIC
        )
        text, cited, left_out = delegation.sources.cited(text)
        m.taint_stores(["said"], label)
        _tell(m, tools.Say, {"text": text}, label)
        if cited:
            with english():
                plain = sources.worded(cited, left_out)
            choices = [codec.encode(m, source.value.under(m.control)) for source in cited]
            items: Any = {
                "text": plain,
                "worded": sources.worded(cited, left_out),
                "cut": False,
                "choices": choices,
            }
            _tell(m, tools.Show, {"items": items}, label)
        return m.wrap(sources.uncited(text), label)
