"""From config.toml and a pin to a plan's call, the gate, the card and the server's JSON."""

import re
import tomllib
from contextlib import closing
from datetime import UTC, datetime

import pytest
from mcp_server import TEXT, takes
from plans import SECRET, by, execute
from pratique.backchannel import wording
from pratique.backchannel.preview import rules
from pratique.backchannel.rules.terms import Terms
from pratique.core.config.boot import Boot
from pratique.core.labels import PUBLIC, UNKNOWN, Label
from pratique.core.messages import Act, Answer, Command, Result, Verdict
from pratique.core.settings import Settings
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.core.tools import TOOLS, McpServer, declare_mcp
from pratique.core.tools.reach import tools_in
from pratique.kernel.interpreter.functions import BUILTINS
from pratique.kernel.interpreter.values import PlanError
from pratique.orchestrator import records
from pratique.orchestrator.dependencies import Dependencies
from pratique.orchestrator.manual import manual
from pratique.orchestrator.plan.program import Vocabulary, prepare
from pratique.orchestrator.requests import Requests
from pratique.orchestrator.stores.conversations import Turn
from pratique.orchestrator.stores.journal import Run
from pydantic import ValidationError
from world import ROOT

URL = "https://a.example"
PAGE = Label(frozenset({"anyone"}), None)


@pytest.fixture(autouse=True)
def built_in_tools_only():
    before = set(TOOLS)
    yield
    for name in set(TOOLS) - before:
        del TOOLS[name]


def declare(schema, rule="act", description="Does it."):
    pin = {"description": description, "input": schema, "output": None}
    tools, pins = {"do.it": rule, "unaccepted": "act"}, {"do.it": pin, "unclassified": pin}
    declare_mcp({"My-App": McpServer(command=["x"], tools=tools, pins=pins)})


def run(code, **inputs):
    answer = Answer(value={"text": "", "data": None}, label=UNKNOWN)
    return execute(code, answers={"my_app.do_it": answer}, **inputs)


def received(code):
    [call] = run(code).calls
    return TOOLS[call.tool].model_validate(call.args).for_server()


def settings(**servers):
    return Settings.model_validate({"telegram": {"owners": [1]}, "mcp": servers})


def test_only_a_tool_that_is_both_classified_and_accepted_loads():
    declare(takes())
    assert {name for name in settings(**{"My-App": {"command": ["x"]}}).tools if "my_" in name} == {
        "my_app.do_it"
    }
    assert "my_app.do_it" not in settings().tools and "McpResult" not in manual(settings().tools)


@pytest.mark.parametrize(
    ("rule", "label", "asked"),
    [
        ("act", PUBLIC, set()),
        ("act", SECRET, {"Secrecy"}),
        ("act", PAGE, {"Destination", "Commitment"}),
        ("act", by("eve@e.example"), {"Secrecy", "Destination", "Commitment"}),
        ("ask", PUBLIC, {"Always asked"}),
        ("read", UNKNOWN, set()),
    ],
)
@pytest.mark.parametrize(
    "code", ["my_app.do_it(a=x)", "if x: my_app.do_it()", "my_app.do_it(a=None if x else 'b')"]
)
def test_what_each_class_asks(rule, label, asked, code):
    declare(takes(a=TEXT), rule)
    outcome = run(code, x=("text", label))
    assert len(outcome.calls) == 1 and not outcome.error
    assert {reason.split(":")[0] for _, reasons in outcome.asked for reason in reasons} == asked


def test_a_tool_without_arguments_still_sends():
    declare(takes())
    assert run("if x: my_app.do_it()", x=(1, SECRET)).asked
    assert not run("if x: my_app.do_it()", x=(1, PUBLIC)).asked


def test_any_name_can_be_an_argument():
    names = ["id", "kind", "content", "service", "store", "destination", "remote", "type", "at", "todo"]
    names += ["entry", "from", "None", "json", "model_config", "_x", "2x", "a-b", "a_b", "é", ""]
    declare(takes(*names, **dict.fromkeys(names, TEXT)))
    tool = TOOLS["my_app.do_it"]
    assert tool.remote.arguments["a_b"] == "a_b" and tool.id == "my_app.do_it"
    code = ", ".join(f"{word}={name!r}" for word, name in tool.remote.arguments.items())
    assert received(f"my_app.do_it({code})") == {name: name for name in names}
    [call] = run(f"my_app.do_it({code})").calls
    assert records.writers(None, tool.model_validate(call.args)) == frozenset()


TREE = takes(n={"type": "integer"}, children={"type": "array", "items": {"$ref": "#/$defs/Tree"}})


@pytest.mark.parametrize(
    ("schema", "code", "expected"),
    [
        (TEXT, "'[1]'", "[1]"),
        (TEXT, "Decimal('1.50')", "1.50"),
        (TEXT, "datetime(2026, 7, 1, 9)", "2026-07-01T09:00:00+02:00"),
        ({"type": "number"}, "Decimal('1.50')", 1.5),
        ({"type": "number"}, "3", 3),
        ({"type": "integer"}, "'12'", 12),
        ({"type": "boolean"}, "False", False),
        ({"type": ["string", "null"]}, "None", None),
        ({"anyOf": [{"type": "integer"}, TEXT]}, "'12'", "12"),
        ({"enum": ["x", "y"]}, "'y'", "y"),
        ({"type": "array", "items": TEXT}, "{'b', 'a'}", ["a", "b"]),
        ({}, "{'k': [1, None, (True,)]}", {"k": [1, None, [True]]}),
        (True, "[]", []),
        ({"$ref": "https://schemas.example/x"}, "5", 5),
        ({"$ref": "#/$defs/Tree"}, "{'children': [{'n': '2', 'z': 1}]}", {"children": [{"n": 2, "z": 1}]}),
    ],
)
def test_an_argument_reaches_the_server_as_its_schema_asks(schema, code, expected):
    declare(takes(a=schema, b=TEXT) | {"$defs": {"Tree": TREE}})
    assert repr(received(f"my_app.do_it({code}, b=None)")) == repr({"a": expected})
    assert "my_app.do_it(a" in manual(["my_app.do_it"])


def test_a_wrong_argument_is_refused_before_any_call():
    declare(takes("n", n={"type": "number"}, more={}))
    for code in ("my_app.do_it('many')", "my_app.do_it()", "my_app.do_it(1, other=2)"):
        with pytest.raises(PlanError):
            run(code)
    for code in ("my_app.do_it('ma' + 'ny')", "my_app.do_it(1, x)", "my_app.do_it(1, 'x' * 400_000)"):
        outcome = run(code, x=(float("nan"), PUBLIC))
        assert outcome.error and not outcome.calls


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": [], "required": "a"},
        takes(a={"type": [["x"]], "enum": [{}], "items": 3, "$ref": 1}),
        takes(a={"anyOf": [{"$ref": "#/properties/a"}] * 50}),
        takes(a={"type": ["null", "null"]}, b={"anyOf": [{"type": "null"}]}),
    ],
)
def test_an_odd_schema_stops_no_service(schema):
    declare(schema)
    assert received("my_app.do_it()") == {} and "my_app.do_it(" in manual(["my_app.do_it"])


def test_a_card_shows_all_that_is_sent():
    declare(takes(a={}))
    [call] = run("my_app.do_it({'id': 1, 'message_id': 'x\\u200b\\n', 'text': {}, 'key': []})").calls
    card = wording.card(Act(run="r", step="s", owner=1, request="", call=call), "")
    assert card.text.endswith('a: {"id": 1, "message_id": "x\\u200b\\n", "text": {}, "key": []}')


def test_the_planner_reads_a_pin_as_the_operator_did():
    declare(takes(a={"type": "string", "title": "A", "description": "Why\u202e"}), description="Go\U000e0041")
    assert 'Go\\U000e0041\n    a: {"type":"string","description":"Why\\u202e"}' in manual(["my_app.do_it"])


@pytest.mark.parametrize("name", ["payment", "payment-code", "document", "recall", "delegate"])
def test_a_server_keeps_a_name_that_a_newer_tool_has_and_a_rules_card_names_it(name):
    pin = {"description": "Finds.", "input": takes(), "output": None}
    declare_mcp(settings(**{name: {"command": ["x"], "tools": {"find": "read"}, "pins": {"find": pin}}}).mcp)
    group = name.replace("-", "_")
    code = f"say({group}.find().text)"
    assert prepare(code, Vocabulary(frozenset(TOOLS))).tools == {"say", f"{group}.find"}
    nobody = {"granted": frozenset(), "named": frozenset(), "answers": False}
    terms = Terms(name="R", trigger=None, digest="", tools=tools_in(code), per_day=1, **nobody)
    assert next(rules.fields(terms, PUBLIC, [], once=False)).values == [group]


def test_a_server_cannot_take_a_name_that_plans_use():
    for name in {*filter(str.islower, BUILTINS), "Mail", "say", "todo", "attachments", "said", "for"}:
        with pytest.raises(ValidationError, match="plans already use"):
            settings(**{name: {"command": ["x"]}})


@pytest.mark.parametrize(
    ("servers", "complaint"),
    [
        ({"a-b": {"command": ["x"]}, "a_b": {"command": ["x"]}}, "plans already use"),
        (
            {"a": {"command": ["x"], "secrets": ["B_TOKEN"]}, "a-b": {"url": URL, "token": True}},
            "both be named",
        ),
        ({"../a": {"command": ["x"]}}, "must be a letter"),
        ({"a": {}}, "either"),
        ({"a": {"url": "http://a.example"}}, "no TLS"),
        ({"a": {"url": URL, "network": True}}, "go with a `command`"),
        ({"a": {"command": ["x"], "token": True}}, "goes with a `url`"),
        ({"a": {"command": ["x"], "writable": ["notes"]}}, "must start with /"),
        ({"a": {"command": ["x"], "tools": {"t": "free"}}}, "'act', 'read' or 'ask'"),
        ({"a": {"command": ["x"], "network": True, "tools": {"t": "read"}}}, "may_see_private_data"),
        ({"a": {"url": URL, "tools": {"t": "read"}}}, "may_see_private_data"),
    ],
)
def test_a_mistake_in_the_config_is_named(servers, complaint):
    with pytest.raises(ValidationError, match=complaint):
        settings(**servers)


def test_the_how_tos_config_is_valid():
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/connectors/mcp.md").read_text(), re.S)
    assert set(settings(**tomllib.loads("\n".join(blocks))["mcp"]).mcp) == {"notes", "tracker"}


def test_a_run_can_still_follow_a_text_once_a_server_that_it_knew_is_gone():
    known = Vocabulary(frozenset({"my_app.do_it", "say", "look"}))
    assert known.for_follow().tools == known.for_routine().tools == {"say"}


@pytest.mark.parametrize("stopped", [False, True])
def test_a_run_ends_with_the_cause_if_its_tool_went_while_it_waited(stopped, tmp_path):
    declare(takes())
    sent, blank = [], {"name": "", "secrets": {}, "redis_password": "", "started": 0}
    boot = Boot(places=Places(tmp_path, tmp_path), settings=settings(), **blank)
    with closing(Store(":memory:")) as store:
        deps = Dependencies(store, boot, lambda _, message, __: sent.append(message), lambda job: job.close())
        requests, known = Requests(deps, None), Vocabulary(frozenset({"my_app.do_it"}))
        turn, runs = Turn(words="", code="my_app.do_it()"), requests.runs
        waiting = Run(owner=1, state="running", turn=turn, now=datetime.now(UTC), vocabulary=known)
        deps.journal.save(waiting)
        runs.advance(waiting)
        [step] = deps.journal.steps(waiting)
        del TOOLS["my_app.do_it"]  # as at a restart
        requests = Requests(Dependencies(store, boot, deps.send, deps.spawn), None)
        runs = requests.runs
        requests.on_command(Command(owner=1, name="stop" if stopped else "why"))
        runs.on_verdict(Verdict(run=waiting.id, step=step.key, outcome="allowed", reasons=[]))
        runs.on_result(Result(run=waiting.id, step=step.key, answer=Answer(value={"text": "", "data": None})))
        assert ("Too late to stop" if stopped else "no longer set up: “do it” in my app") in sent[-1].text
        assert deps.journal.active(1) == []
