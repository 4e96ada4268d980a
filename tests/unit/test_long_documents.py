"""A long document is kept whole, and `extract` reads it in parts. The model is scripted."""

import asyncio
import json
import re

import pytest
from assistant import EVE
from documents import file, mail
from pratique.core.errors import Refusal
from pratique.core.labels import Label
from pratique.core.llm import metering
from pratique.core.llm.failures import Unreadable
from pratique.core.llm.neutral import ModelTurn, ToolCall
from pratique.core.llm.tokens import tokens
from pratique.core.messages import Attached, Parse, Question
from pratique.watchdog import small_models
from pratique.workers import parts, reader
from pratique.workers.documents import formats, parsing
from pydantic import BaseModel, create_model

pytestmark = pytest.mark.slow
CONTEXT = 4096
LINES = [f"Order {n} goes to Köln." for n in range(600)]
TEXT = "\n".join(LINES)


class Order(BaseModel):
    number: int


class Model:
    """Answers a part with `each`, and any other call with `last`. It is as strict as the watchdog."""

    def __init__(self, each, last=None, usd=0):
        self.each, self.last, self.usd, self.parts, self.others = each, last, usd, [], []

    async def answer(self, call, _headers):
        assert small_models.prompt_tokens(small_models.without_tools(call)) <= CONTEXT * 3 // 4
        metering.note(self.usd)
        found = re.fullmatch(
            r"(?s)<data>\n(<before>.*</before>\n)?(.*)\n</data>.*", call.turns[0].parts[-1].text
        )
        is_part = "notes" in call.tools[0].parameters["properties"]
        (self.parts if is_part else self.others).append(data := found[2])
        given = self.each(data) if is_part else {"value": self.last(data)}
        return ModelTurn(parts=[ToolCall(tool="answer", call_id="1", arguments=json.dumps(given))])


def extract(kind, model, data=TEXT):
    schema = create_model("Answer", value=(kind, ...)).model_json_schema()
    question = Question(run="r", step="s", owner=1, instruction="?", data=data, json_schema=schema)
    return asyncio.run(reader.answer(question, model, reader.Limits(CONTEXT, run_usd=3)))["value"]


def orders(data):
    return [{"number": int(n)} for n in re.findall(r"Order (\d+) goes to Köln\.", data)]


@pytest.mark.parametrize("kind", [list[Order], list[Order] | None])
@pytest.mark.parametrize(
    "data", [TEXT, json.dumps({"text": TEXT}, ensure_ascii=False)], ids=["text", "record"]
)
def test_a_list_has_each_item_of_each_part_once(kind, data):
    model = Model(lambda part: {"value": orders(part), "joinable": True, "notes": ""})
    assert extract(kind, model, data) == [{"number": n} for n in range(600)]
    assert len(model.parts) > 2 and "".join(model.parts) == data and not model.others


def test_a_ranking_is_made_from_all_parts_and_not_joined():
    model = Model(
        lambda part: {"value": orders(part)[-2:], "joinable": False, "notes": ""},
        lambda findings: [{"number": int(n)} for n in re.findall(r'"number": (\d+)', findings)[-2:]],
    )
    assert extract(list[Order], model) == [{"number": 598}, {"number": 599}]


def test_a_part_that_lacks_what_is_sought_need_not_make_up_a_value():
    model = Model(lambda part: {"notes": "found 590" if LINES[590] in part else ""}, lambda _: 590)
    assert extract(int, model) == 590
    assert model.others[0].startswith("Part 1: nothing") and model.others[0].endswith(": found 590")


def test_notes_that_are_too_long_together_are_read_in_parts_too():
    model = Model(lambda part: {"notes": part[: len(part) // 3]}, lambda _: "A summary")
    assert extract(str, model, TEXT * 3) == "A summary"
    assert any(part.startswith("Part 1:") for part in model.parts) and len(model.others) == 1


def test_a_short_text_takes_one_call():
    model = Model(None, str.upper)
    assert extract(str, model, "short") == "SHORT"


@pytest.mark.parametrize("data", ["会議" * 9000, "x" * 90_000, "1 " * 9000, " " * 90_000], ids=range(4))
def test_any_text_is_cut_into_parts_that_fit(data):
    cut = parts.cut(data, 1000, 200)
    assert "".join(part.text for part in cut) == data
    assert max(tokens(str(part)) for part in cut) <= 1000


def test_what_cannot_be_read_to_its_end_gives_a_cause_and_no_partial_answer():
    def capped(part):
        if LINES[0] not in part:
            raise Refusal("The cap is reached.")
        return {"notes": ""}

    with pytest.raises(Refusal, match=r"stopped at part 2 of \d+ .* The cap is reached"):
        extract(str, Model(capped))
    with pytest.raises(Unreadable, match=r"one request may cost \$3\.00"):
        extract(str, dear := Model(lambda _: {"notes": ""}, usd=2))
    assert len(dear.parts) == 1
    with pytest.raises(Unreadable, match="even in parts"):
        extract(str, Model(lambda part: {"notes": part}))
    with pytest.raises(Unreadable, match="even in parts"):
        extract(str, Model(None), "1" * 600_000)


def document(chars):
    return (b"The tenant shall pay the rent on time.\n" * (chars // 39))[: chars - 8] + b"THE END."


@pytest.mark.parametrize(("triggered", "whole"), [(False, 2), (True, 1)])
def test_files_that_come_together_share_the_limit_and_a_cut_is_marked(triggered, whole):
    mails = [file("", mail("Hi", ("a.txt", document(chars)))) for chars in (90_000, 600_000, 1_900_000)]
    job = Parse(run="r", step="s", owner=1, files=mails, triggered=triggered)
    texts = [read["attachments"][0]["text"] for read in asyncio.run(parsing.parse(job, None, None))]
    assert all(text.endswith("THE END.") for text in texts[:whole])
    assert all(text.endswith("send this file by itself]") for text in texts[whole:])
    assert sum(map(len, texts)) < formats.MAX_DOCUMENT_CHARS + 200


def test_the_longest_document_reaches_the_reader_and_the_next_request_but_a_loop_skips_it(assistant):
    sender = frozenset({EVE})
    long = file("a.txt", document(formats.MAX_DOCUMENT_CHARS))
    attached = [Attached(origin="file", file=long, label=Label(sender, sender, frozenset({"an attachment"})))]
    assistant.reader = lambda _, data: data[-12:]
    assistant.run("a = attachments[0]\nwords = a.text\nsay(extract('?', a))", attachments=attached)
    assert "THE END." in assistant.said
    assistant.run("say(words.lower()[-8:] + attachments[0].name)")
    assert assistant.said == "the end.a.txt"
    assistant.run("say(str([extract('?', a, or_none=True) for a in attachments]))")
    told = "\n".join(reply.text for reply in assistant.replies)
    assert "[None]" in told and "too long to read in passing" in told
