"""What the planner and the reader make of a model's odd replies, through the watchdog."""

import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from in_process_watchdog import watchdog
from pratique.core.errors import Refusal
from pratique.core.llm import models
from pratique.core.messages import Job, Question
from pratique.core.settings import Settings
from pratique.orchestrator import planner
from pratique.orchestrator.plan.program import Vocabulary
from pratique.watchdog import wire
from pratique.workers import budget, reader
from pratique.workers.documents import parsing

pytestmark = pytest.mark.slow

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
WORDS = {"type": "text", "text": "Hello."}
SCHEMA = {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}


def call(name, id="one", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


class Asker:
    """`ask` takes each reply's blocks. `sent` are the requests that leave the watchdog."""

    def ask(self, *replies, stop="end_turn"):
        self.sent = []

        async def reply(_wire, _request, body, _timeout_s, exchange):
            self.sent.append(json.loads(body))
            fields = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": stop}
            usage = {"input_tokens": 1, "output_tokens": 1}
            exchange.status, exchange.sent = 200, True
            exchange.fields = fields | {"content": replies[len(self.sent) - 1], "usage": usage}

        async def asked(folder):
            async with watchdog(folder, {"telegram": {"owners": [1]}}) as it:
                return await self.run(it.models["worker"])

        with TemporaryDirectory() as folder, patch.object(wire.Wire, "_post", reply):
            return asyncio.run(asked(Path(folder)))


class Planner(Asker):
    good, bad = call("run_plan", "good", code="say(1)"), call("run_plan", code="import os")
    result, fault, tries = planner.Code("say(1)", ""), "`os` cannot be imported", 4

    def run(self, model):
        return planner.ask(model, "Hi.", Vocabulary(frozenset({"say"})), "", {})


class Reader(Asker):
    good, bad = call("answer", "good", value=1), call("answer", value="one")
    result, fault, tries = {"value": 1}, "is not of type 'integer'", 3
    schema = SCHEMA

    def run(self, model):
        return reader.answer(
            Question(run="r", step="s", owner=1, instruction="?", data="d", json_schema=self.schema), model
        )


class Budget(Asker):
    def run(self, model):
        args = {"task": "Tidy up.", "rows": [], "budgets": [], "left_out": 0}
        job = Job(run="r", step="s", owner=1, tool="budget", args=args)
        return budget.consult(job, model, Settings.model_validate({"telegram": {"owners": [1]}}))


@pytest.fixture(params=[Planner, Reader])
def it(request):
    return request.param()


def test_the_first_good_call_is_the_answer(it):
    assert it.ask([THINKING, WORDS, it.bad, it.good]) == it.result


def test_each_bad_call_is_told_why_and_the_thinking_and_instructions_go_back_too(it):
    calls = [it.bad, it.good | {"id": "two", "name": "other"}, it.good | {"id": "three", "input": {}}]
    assert it.ask([THINKING, WORDS, *calls], [it.good]) == it.result
    first, second = it.sent
    _, said, told = second["messages"]
    assert said["content"] == [THINKING, WORDS, *calls] and second["system"] == first["system"]
    faults = {part["tool_use_id"]: part["content"][0]["text"] for part in told["content"] if part["is_error"]}
    assert it.fault in faults["one"] and "The only tool" in faults["two"] and "required" in faults["three"]


@pytest.mark.parametrize("nothing", [[], [THINKING], [WORDS | {"text": ""}]])
def test_no_answer_is_asked_for_again(it, nothing):
    assert it.ask(nothing, [it.good]) == it.result
    assert "That was no answer" in it.sent[1]["messages"][-1]["content"][-1]["text"]
    assert all(turn["role"] == "user" for turn in it.sent[1]["messages"])


def test_words_are_an_answer_only_from_the_planner():
    assert Planner().ask([WORDS, WORDS]) == "Hello.Hello."
    assert Reader().ask([WORDS], [Reader.good]) == Reader.result


@pytest.mark.parametrize(
    ("kind", "given", "taken"),
    [("array", '["a", 1]', ["a", 1]), ("object", ' {"a": []}', {"a": []}), ("string", '["a"]', '["a"]')],
)
def test_a_list_or_object_given_as_a_string_of_json_is_taken_without_asking_again(kind, given, taken):
    it = Reader()
    it.schema = SCHEMA | {"properties": {"value": {"type": kind}}}
    assert it.ask([call("answer", value=given)]) == {"value": taken}


def test_it_gives_up_after_a_few_tries(it):
    with pytest.raises(Refusal):
        it.ask(*[[it.bad]] * 9)
    assert len(it.sent) == it.tries


@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
def test_what_was_cut_off_or_refused_is_not_paid_for_twice(it, stop):
    with pytest.raises(Refusal):
        it.ask([it.bad], [it.good], stop=stop)
    assert len(it.sent) == 1


@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
@pytest.mark.parametrize(
    ("asker", "part"), [(Planner, WORDS), (Planner, Planner.good), (Reader, Reader.good), (Budget, WORDS)]
)
def test_a_part_of_an_answer_is_not_taken_for_the_whole(asker, part, stop):
    assert asker().ask([THINKING, part])
    with pytest.raises(Refusal, match="cut off" if stop == "max_tokens" else "declined"):
        asker().ask([THINKING, part], stop=stop)


def test_the_longest_answer_is_waited_for_as_long_as_the_sdk_expects_it_to_take():
    tokens = parsing.MAX_TRANSCRIPT_TOKENS
    assert 3600 * tokens / 128_000 <= wire.answer_timeout_s(tokens) < models.TIMEOUT_S
