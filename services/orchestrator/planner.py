"""Asks the planner for a plan. Everything that it ever sees is put together here."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files

from ..core.language import tr
from ..core.llm.forms import Form, Prompt, SentBack
from ..core.llm.models import Model
from ..core.llm.neutral import Text
from ..core.messages import Data
from ..core.settings import Settings
from ..core.tools import Skill
from ..core.tools.registry import TOOLS
from ..kernel.interpreter.values import PlanError
from .manual import manual
from .plan.program import Vocabulary, prepare
from .stores.conversations import Turn

RETRIES = 3
OLD_TURN_CHARS = 4000
MAX_PLAN_TOKENS = 4096
EXPECTED = {"mail", "calendar"}  # the prompt speaks of these. No other connector is named until it is set up
# These come with the turns that need them, so that other requests do not pay for them.
OUTCOMES = """\
Code writes each <outcome>: `finished`, `waiting`, `declined` (the owner denied or stopped it, or a newer plan
replaced it) or `failed`. Under it is each call of that plan that sends, changes or keeps something, in the
order of the code. Asked whether something was done, answer from these, not from what the plan would say."""
UNFINISHED = """\
- You are never told why a plan did not finish.
- A `waiting` plan goes on by itself once the owner taps the button that code has shown them. Nothing that
  they write here counts as that tap: if they say yes, tell them so in text, and do not plan it again. If they
  want it changed, plan all that is `not done` anew: that takes the place of what waits. To change a message
  that waits, send it again with the same recipient and subject.
- To do the rest, plan only the calls that are `not done`. Never repeat one that is `done`, and one that is
  `perhaps done` or was declined only if the owner asks for just that.
- `partly done` is a loop that stopped. Skip the rounds that were done, or the addresses in `sent_to`, and say
  whom you skipped. With neither, `show` the items and ask which are left."""
ROUTINES = """\
Each routine above wrote to the owner unasked. `pick` takes from a list that it showed, and `routine_said`
is its text. Its variables are gone."""
FOLLOWED = """The owner has passed on the request below, which someone else wrote to them, and wants you
to do what it asks of them. Code shows the owner each send and change first. Nobody can answer a question."""
ABSENT = "\nNo {0} is set up. The owner can add it under [{0}] in config.toml.\n"


@dataclass
class Code:
    text: str
    reason: str


def config_notes(settings: Settings) -> str:
    """Where the config differs from what the manual says."""
    notes = (its.notes(settings.sections[name]) for name, its in settings.connectors.items() if its.notes)
    return "".join(f"\n{note}\n" for note in notes if note)


@cache
def instructions(tools: frozenset[str], skills: str = "", notes: str = "") -> str:
    """The same for every request, so that it can be cached."""
    wrapped = files(__package__).joinpath("prompt.md").read_text(encoding="utf-8")
    prompt = wrapped.replace("\n  ", " ")
    absent = sorted(EXPECTED - {TOOLS[name].needs for name in tools})
    listed = f"\n# Skills\n\n{skills}\n" if skills and Skill.id in tools else ""
    return f"{prompt}{''.join(map(ABSENT.format, absent))}{notes}\n# Plans\n\n{manual(tools)}{listed}"


def _request(turn: Turn, chars: int | None = None) -> str:
    lines = [f"<owner>\n{turn.words[:chars]}\n</owner>"]
    lines += [f"attachments[{n}] is a {origin}." for n, origin in enumerate(turn.attachments)]
    if turn.looked is not None:
        lines.append(
            f"Your last plan ended at `look`. Go on from there.\n<look>\n{turn.looked[:chars]}\n</look>"
        )
    return "\n".join(lines)


def _outcome(turn: Turn) -> str:
    lines = [str(turn.outcome)]
    if turn.outcome == "waiting":
        lines.append("It waits for the owner's tap." if turn.card else "It may still be at work.")
    for call in turn.calls:
        rounds = f" (rounds done: {call.rounds})" if call.rounds else ""
        lines.append(f"line {call.line}, {call.tool}: {call.state}{rounds}")
    if turn.sent_to:
        lines.append("`sent_to` lists, in lower case, the addresses that it has written to.")
    return "\n".join(["<outcome>", *lines, "</outcome>"])


def _earlier(turn: Turn) -> str:
    if turn.by_routine:
        name = f"The routine “{turn.name}”" if turn.name else "A routine"
        lines = [
            f"<routine>\n{name} wrote to the owner{', and showed a list' if turn.showed else ''}.\n</routine>"
        ]
        lines += [f"<its_plan>\n{turn.code}\n</its_plan>"] if turn.code else []
    else:
        tag, text = ("your_plan", turn.code) if turn.code else ("your_answer", turn.answer[:OLD_TURN_CHARS])
        lines = [_request(turn, OLD_TURN_CHARS), f"<{tag}>\n{text}\n</{tag}>"]
    return "\n".join([*lines, _outcome(turn)] if turn.outcome else lines)


def _explanations(history: list[Turn]) -> Iterator[str]:
    if any(turn.outcome for turn in history):
        yield OUTCOMES
    if any(turn.outcome not in (None, "finished") for turn in history):
        yield UNFINISHED
    if any(turn.by_routine for turn in history):
        yield ROUTINES


def time_line(now: datetime) -> str:
    return f"It is {now:%A, %Y-%m-%d %H:%M} ({now.tzinfo})."


def transcript(history: list[Turn], turn: Turn, now: datetime, profile: dict[str, str]) -> str:
    facts = ({"language of their app": turn.language} if turn.language else {}) | profile
    parts = []
    if facts:
        parts.append("\n".join(["<profile>", *(f"{k}: {v}" for k, v in facts.items()), "</profile>"]))
    parts += map(_earlier, history)
    parts += _explanations(history)
    parts.append(f"{time_line(now)} The request to deal with now:\n{_request(turn)}")
    return "\n\n".join(parts)


def followed(text: str, now: datetime) -> str:
    """For the planner of `follow`. It reads an outsider's text, so it gets no history and no profile."""
    return f"{FOLLOWED}\n\n{transcript([], Turn(words=text), now, {})}"


class Arguments(Data):
    code: str
    reason: str = ""


ABOUT = "Run a plan. This ends your turn: you will not see the result. `reason`: its aim, in a line."
RUN_PLAN = Form("run_plan", ABOUT, Arguments, tries=RETRIES + 1, or_words=True)
NEXT_PLAN = Form("run_plan", "Run a plan, and see how it ends.", Arguments, tries=RETRIES + 1, or_words=True)


async def ask(
    model: Model,
    prompt: str,
    vocabulary: Vocabulary,
    skills: str,
    headers: dict[str, str],
    notes: str = "",
    system: str = "",
) -> Code | str:
    """A plan that passed the check, or an answer in words. `system` is for a delegate's instructions."""

    def check(plan: Arguments) -> None:
        try:
            prepare(plan.code, vocabulary)
        except PlanError as error:
            raise SentBack(f"Nothing ran. {error}") from None

    unusable = tr("I could not work out a valid plan, so I did nothing. Try putting it another way.")
    form, system = NEXT_PLAN if system else RUN_PLAN, system or instructions(vocabulary.tools, skills, notes)
    request = Prompt(system, [Text(text=prompt)], MAX_PLAN_TOKENS, headers, unusable)
    answer = await form.ask(model, request, check)
    return answer if isinstance(answer, str) else Code(answer.code, answer.reason)
