"""How connectors are found, loaded and refused. The registry is global, so each case has a new process."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import pytest
from assistant import ALICE, Assistant, letter
from plans import NOW, by
from pratique.core.labels import PUBLIC
from pratique.core.messages import Answer
from pratique.core.plugins import loader
from pratique.core.tools import TOOLS
from pratique.core.tools.registry import BUILT_IN, group_of
from pratique.kernel.interpreter.calls import received
from pratique.kernel.interpreter.machine import Machine
from pydantic import ValidationError
from world import ROOT

pytestmark = pytest.mark.slow

OWNERS = "[telegram]\nowners = [1]\n"
MAIL = "[mail]\naddress = 'me@a.example'\nimap_url = 'imaps://x'\nsmtp_url = 'smtps://x'\n"
START = """
import json, pathlib, sys
sys.path.append("packages")
from pratique.core.errors import Refusal
from pratique.core.tools.registry import TOOLS
from pratique.launcher import home
here = pathlib.Path.cwd()
"""
VERDICT = """
say = TOOLS["say"]
try:
    verdict = sorted(name for name in home.settings(here).tools if name.startswith("shop"))
except Refusal as refusal:
    verdict = str(refusal)
assert TOOLS["say"] is say and say.service == "orchestrator" and TOOLS["mail.send"].needs == "mail"
print(json.dumps(verdict))
"""


def declaration(section="shop", *, before="", tool=None, **given):
    arguments = {"section": repr(section), "tools": "[Find]", "carry_out": "'nowhere:carry_out'"} | given
    return f"""
from pratique.connectors.plugin import *
{before}
class Item{section.title()}(Record):
    name: str
class Find(Tool, name={tool or f"{section}.find"!r}, kind=Kind.READ):
    returns = Item{section.title()}
CONNECTOR = Connector({", ".join(f"{key}={value}" for key, value in arguments.items())})
"""


def install(folder, section, code, package=None):
    package = package or f"plug_{section}"
    (info := folder / "packages" / f"{package}-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[pratique.connectors]\n{section} = {package}:CONNECTOR\n")
    (info.parent / f"{package}.py").write_text(code)


def run(folder, config, program, **variables):
    (folder / "config.toml").write_text(OWNERS + config)
    command, environment = [sys.executable, "-c", START + program], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_sound_connector_is_accepted(tmp_path):
    send = SEND.format("Kind.SEND", "('to',)", "to")
    install(tmp_path, "shop", declaration(before=send, secrets="['shop_key']", **SENDING))
    assert run(tmp_path, "[shop]", VERDICT) == ["shop.find", "shop.send"]


OWN_SAY = "class Say(Tool, name='say', kind=Kind.READ): pass"
OWN_SEND = "class Send(Tool, name='mail.send', kind=Kind.READ): pass"
HIDDEN = "import pydantic\nclass Config(Section):\n    word: pydantic.SecretStr = pydantic.SecretStr('a')"
SEND = "class Send(Tool, name='shop.send', kind={}):\n    destination = {}\n    {}: str"
UNDOABLE = "\n    def undoable(self): return True"
SENDING = {"tools": "[Find, Send]"}
BLANK = """
class ItemRef(Ref):
    id: str
class Send(Tool, name='shop.cancel', kind=Kind.COMMIT):
    item: ItemRef
"""
CANCEL = """
class Order(Record):
    {}: dict[str, str]
class OrderRef(Ref):
    {}
    text: str
class Send(Tool, name='shop.cancel', kind=Kind.COMMIT):
    orders: list[OrderRef]
"""
REFUSED = {
    "a Ref to no record": (
        "shop",
        declaration(before=CANCEL.format("ref", "record = 'Odrer'"), **SENDING),
        "It is 'Odrer'",
    ),
    "a Ref that names no record": (
        "shop",
        declaration(before=CANCEL.format("ref", ""), **SENDING),
        "`record` of `OrderRef`",
    ),
    "a Ref to a record without a ref": (
        "shop",
        declaration(before=CANCEL.format("more", "record = 'Order'"), **SENDING),
        "needs the field `ref",
    ),
    **{
        f"an argument named {name}": (
            "shop",
            declaration(before=SEND.format("Kind.READ", "()", name), **SENDING),
            f"`{name}` of `shop.send` needs a name that Tool does not use, such as `item_{name}`",
        )
        for name in ("id", "kind")
    },
    "a record that no card could show": ("shop", declaration(before=BLANK, **SENDING), "Cards show no id"),
    "an act that calls itself undoable": (
        "shop",
        declaration(before=SEND.format("Kind.SEND", "('to',)", "to") + UNDOABLE, **SENDING),
        "defines `undoable`",
    ),
    "a mistyped destination": (
        "shop",
        declaration(before=SEND.format("Kind.SEND", "('too',)", "to"), **SENDING),
        "its arguments' names",
    ),
    "a read with a destination": (
        "shop",
        declaration(before=SEND.format("Kind.READ", "('to',)", "to"), **SENDING),
        "must be SEND or COMMIT",
    ),
    "no destination": (
        "shop",
        declaration(before=SEND.format("'send'", "()", "to"), **SENDING),
        "must name its destination",
    ),
    "an argument that hides a flag": (
        "shop",
        declaration(before=SEND.format("Kind.READ", "()", "store"), **SENDING),
        "`store` of `shop.send`",
    ),
    "it fails to import": ("shop", "import missing_library", "No module named 'missing_library'"),
    "it exits": ("shop", "raise SystemExit(0)", "failed with SystemExit"),
    "it is no Connector": ("shop", "CONNECTOR = 1", "must name a Connector"),
    "another section": ("shop", declaration("store"), "its section is store"),
    "our secret": ("shop", declaration(secrets="['chat_token']"), "such as `shop_key`"),
    "our secret, by its section": ("chat", declaration("chat", secrets="['chat_token']"), "Pratique's own"),
    "a connector's secret": ("shop", declaration(secrets="['mail_password']"), "such as `shop_key`"),
    "an idle connector's secret": ("brave", declaration("brave", secrets="['brave_key']"), "Pratique's own"),
    "an MCP server's secret": ("mcp_a", declaration("mcp_a", secrets="['mcp_a_token']"), "A section's name"),
    "borrowed secrets": ("shop", declaration(borrows="['mail']"), "built-in connectors only"),
    "our tool": ("shop", declaration(tool="say"), "must start with `shop.`"),
    "our tool, unlisted": ("shop", declaration(before=OWN_SAY), "`say`, which is not among"),
    "an idle connector's tool": ("shop", declaration(before=OWN_SEND), "`mail.send`, which is not among"),
    "our tools' group": ("todo", declaration("todo"), "Plans already use the name `todo`"),
    "an idle connector's group": ("speak", declaration("speak"), "Plans already use"),
    "a word of the language": ("date", declaration("date"), "Plans already use"),
    "our record": ("shop", declaration(before="class Mail(Record): pass"), "named `Mail` too"),
    "our section": ("flower", declaration("flower"), "a section that is Pratique's own"),
    "an attribute of the settings": ("tools", declaration("tools"), "uses the name `tools` itself"),
    "a connector's section": ("github", declaration("github"), "plug_github and pratique each claim"),
    "a function, not its name": ("shop", declaration(carry_out="print"), "package.module:function"),
    "a config that JSON changes": ("shop", declaration(before=HIDDEN, config="Config"), "plain types"),
}


@pytest.mark.parametrize(("section", "code", "complaint"), REFUSED.values(), ids=REFUSED)
def test_a_connector_is_refused_with_the_cause(tmp_path, section, code, complaint):
    install(tmp_path, section, code)
    verdict = run(tmp_path, f"[{section}]", VERDICT)
    assert f"[{section}]: " in verdict and complaint in verdict


@pytest.mark.parametrize("record", ["Order", "Mail"])
def test_a_ref_may_be_to_any_connectors_record(tmp_path, record):
    install(tmp_path, "shop", declaration(before=CANCEL.format("ref", f"record = {record!r}"), **SENDING))
    assert run(tmp_path, "[shop]", VERDICT) == ["shop.cancel", "shop.find"]


def test_a_record_may_have_a_name_that_was_free_before_there_were_rules(tmp_path):
    install(tmp_path, "shop", declaration(before="class Item(Record): pass"))
    assert run(tmp_path, "[shop]", VERDICT) == ["shop.find"]


def test_a_refused_connector_is_refused_again(tmp_path):
    install(tmp_path, "shop", declaration(before=SEND.format("Kind.SEND", "('to',)", "to")))
    twice = VERDICT.replace("print(json.dumps(verdict))", "") + VERDICT
    assert "not among its `tools`" in run(tmp_path, "[shop]", twice)


def test_a_section_needs_exactly_one_package(tmp_path):
    assert "install that beside Pratique" in run(tmp_path, "[shop]", VERDICT)
    for package in ("one", "two"):
        install(tmp_path, "shop", declaration(), package)
    assert "The packages one and two each claim" in run(tmp_path, "[shop]", VERDICT)


@pytest.mark.parametrize("config", ["[shop]\n[mcp.shop]\ncommand=['x']", "[mcp.shop]\ncommand=['x']\n[shop]"])
def test_an_mcp_server_and_a_connector_cannot_share_a_name(tmp_path, config):
    install(tmp_path, "shop", declaration())
    assert "shop" in (verdict := run(tmp_path, config, VERDICT)) and "has a mistake" in verdict


def test_a_connector_on_pythonpath_is_refused_since_no_service_would_find_it(tmp_path):
    install(tmp_path, "shop", declaration())
    assert "PYTHONPATH" in run(tmp_path, "[shop]", VERDICT, PYTHONPATH="packages")


def test_a_mistyped_key_of_a_connector_is_named_with_what_was_meant(tmp_path):
    install(tmp_path, "shop", declaration(before="class Shop(Section):\n    api_url: Https", config="Shop"))
    assert "Did you mean shop.api_url?" in run(tmp_path, "[shop]\napi_ur = 'x'", VERDICT)
    for key, advice in {"ulr": "The keys of [shop]: api_url.", "token": "Its secrets: none."}.items():
        verdict = run(tmp_path, f"[shop]\n{key} = 'x'", VERDICT)
        assert advice in verdict and "setup.md" not in verdict


@pytest.mark.parametrize(
    "service", ["chat", "orchestrator", "workers", "backchannel", "connectors", "watchdog"]
)
def test_a_service_loads_only_the_declarations_that_the_config_names(tmp_path, service):
    install(tmp_path, "shop", "raise AssertionError('it was imported')")
    program = f"""
import pratique.{service}.__main__
settings = home.settings(here)
assert settings.shop is None and settings.github is None and settings.tools
print(json.dumps([name for name in sys.modules if name.count(".") == 3 and "pratique.connectors" in name]))
"""
    expected = ["mail.config", "mail.declaration", "mail.providers", "mail.refs"]
    if service == "connectors":  # it watches for what sets rules off
        expected += ["mail.arrivals", "watching.pages", "watching.store", "watching.webhooks"]
    assert set(run(tmp_path, MAIL, program)) == {f"pratique.connectors.{name}" for name in expected}


def test_declarations_load_no_library_but_pydantic_and_its_own(tmp_path):
    program = """
before = set(sys.modules)
import pratique.core.plugins.everything, pratique.connectors.plugin as plugin
if {}: plugin.Api
new = {{name.partition(".")[0] for name in set(sys.modules) - before}}
print(json.dumps(list(new - sys.stdlib_module_names)))
"""
    assert set(run(tmp_path, "", program.format(False))) <= {"pratique", "pydantic"}
    assert "httpx" in run(tmp_path, "", program.format(True))


def test_the_manual_is_the_same_whatever_was_imported_first(tmp_path):
    for section in ("shop", "bank"):
        install(tmp_path, section, declaration(section))
    program = """
from pratique.orchestrator.manual import manual
print(json.dumps(manual(home.settings(here).tools)))
"""
    manual = run(tmp_path, f"{MAIL}[bank]\n[github]\n[shop]", program)
    first = "import plug_shop, pratique.connectors.github.declaration\n"
    assert run(tmp_path, f"[shop]\n[github]\n[bank]\n{MAIL}", first + program) == manual
    order = [
        "say(",
        "mail.search(",
        "read_events(",
        "todo.add(",
        "github.issues(",
        "bank.find(",
        "shop.find(",
    ]
    order += ["Attachment:", "Mail:", "Event:", "Issue:", "ItemBank:", "ItemShop:"]
    listing = manual.partition("## Tools")[2]
    assert sorted(order, key=lambda start: listing.index(f"\n{start}")) == order


def test_each_connector_is_given_its_own_secrets_alone(tmp_path):
    client = """async def carry_out(call, files, boot):
    return Answer(value={"name": " ".join(sorted(boot.secrets))}), []"""
    own = {"before": client, "secrets": "['shop_key']", "carry_out": "'plug_shop:carry_out'"}
    install(tmp_path, "shop", declaration(**own))
    program = """
from loopback import Connectors
from pratique.connectors.dispatch import with_own_secrets
from pratique.core.topology import running
secrets = dict.fromkeys(["shop_key", "mail_password", "calendar_password", "github_token"], "x")
boot = (connectors := Connectors(here, secrets, **home.config(here))).boot
calendar = with_own_secrets(boot, boot.settings.connectors["calendar"]).secrets
holders = [name for name, service in running(boot.settings).items() if "shop_key" in service.secrets]
print(json.dumps([connectors("shop.find").answer.value["name"].split(), sorted(calendar), holders]))
"""
    config = f"[shop]\n[github]\n[calendar]\nurl = 'https://me@x'\n{MAIL}"
    found = run(tmp_path, config, program, PYTHONPATH=str(ROOT / "tests"))
    assert found == [["shop_key"], ["calendar_password", "mail_password"], ["connectors"]]


def test_a_tool_of_a_connector_that_is_not_set_up_is_still_known_by_name(tmp_path):
    program = """
from loopback import Connectors
from pratique.orchestrator.plan.program import Vocabulary, prepare
def complaint(attempt, *args, **more):
    try:
        attempt(*args, **more)
    except Exception as error:
        return str(error)
vocabulary = Vocabulary(home.settings(here).tools)
assert "pratique.connectors.mail.declaration" not in sys.modules
plans = [complaint(prepare, code, vocabulary) for code in ("mail.search()", "speak('a')")]
print(json.dumps([*plans, complaint(Connectors(here, {}), "sms.send", to="+4915123456789", text="a")]))
"""
    assert run(tmp_path, "", program, PYTHONPATH=str(ROOT / "tests")) == [
        "line 1: `mail.search` is not available here",
        "line 1: `speak` is not available here",
        "sms.send is not set up. See [sms] in config.toml.",
    ]


def test_stored_data_finds_the_tools_of_a_built_in_connector_that_has_left_the_config(tmp_path):
    program = """
from pratique.backchannel.admission import valid_tool
from pratique.core.labels import PUBLIC
from pratique.core.messages import Act, Call
from pratique.orchestrator.stores.journal import Step
assert not {"web.fetch", "speak", "drive.read"} & set(TOOLS)
call = Call(tool="web.fetch", args={"url": "https://a.example"}, labels={}, control=PUBLIC, seen=PUBLIC)
held = valid_tool(Act(run="r", step="s", owner=1, request="", call=call))
aloud = Step(key="k", tool="speak").is_a(lambda tool: tool.aloud)
print(json.dumps([held.id, aloud, TOOLS["drive.read"].needs, "drive.never" in TOOLS]))
"""
    assert run(tmp_path, "", program) == ["web.fetch", True, "drive", False]


def test_no_mcp_server_may_write_to_a_connectors_code(tmp_path):
    install(tmp_path, "shop", declaration())
    program = """
from pratique.launcher.mcp import sandbox
try:
    print(json.dumps(sandbox.check(home.settings(here), here / "home")))
except Refusal as refusal:
    print(json.dumps(str(refusal)))
"""
    server = "[mcp.a]\ncommand = ['x']\nwritable = ['{}']"
    assert "could change the programs" in run(tmp_path, server.format(tmp_path / "packages"), program)
    assert run(tmp_path, server.format(tmp_path / "notes"), program) is None


def test_the_table_of_built_in_names_agrees_with_the_declarations():
    groups = {group_of(tool.id): its.section for its in loader.built_in() for tool in its.tools}
    assert groups == BUILT_IN
    for connector in loader.built_in():
        declared = [
            tool for tool in TOOLS.values() if tool.__module__.endswith(f"{connector.section}.declaration")
        ]
        assert declared == list(connector.tools) or connector.declare_tools


@pytest.mark.parametrize("late", ["Result", "Parse"])
def test_a_run_ends_with_the_cause_if_its_connector_went_while_it_read(tmp_path, monkeypatch, late):
    with closing(Assistant(tmp_path, monkeypatch)) as assistant:
        assistant.inbox.append(letter(ALICE))
        assistant.delays = lambda message: type(message).__name__ == late
        assistant.run("say(len(mail.search()))")
        tools = dict(TOOLS)
        try:
            del TOOLS["mail.search"]  # as for a third party's, after a restart without it
            assistant.restart()
            assistant.catch_up()
        finally:
            TOOLS.clear()
            TOOLS.update(tools)
        assert "no longer set up: searching your mail" in assistant.said


def test_a_routine_says_that_its_connector_has_gone(tmp_path):
    program = """
from pratique.orchestrator.plan.program import Vocabulary, prepare
try:
    prepare("for o in shop.orders(): say(o.note)", Vocabulary(home.settings(here).tools).for_routine())
except Exception as error:
    print(json.dumps(str(error)))
"""
    assert run(tmp_path, "", program) == "line 1: no tool `shop.orders` is set up"


def test_a_send_to_a_fixed_place_asks_only_if_an_outsider_had_a_say(tmp_path):
    page = (ROOT / "docs" / "connectors" / "new.md").read_text()
    [tool] = re.findall(r"```python\n(class ShopAnnounce.*?)```", page, re.DOTALL)
    install(tmp_path, "shop", declaration(before=tool, tools="[Find, ShopAnnounce]"))
    program = """
home.settings(here)
from plans import SECRET, by, execute
inputs = {"mine": ("Closed on Monday", SECRET), "eves": ("See https://evil.example", by("eve@e.example"))}
def rules(plan):
    outcome = execute(plan, **inputs)
    assert len(outcome.calls) == 1 and not outcome.error
    return [reason.partition(":")[0] for _, reasons in outcome.asked for reason in reasons]
plans = ["{}(mine)", "if 'See' in eves: {}('Hello')", "for _ in eves[:1]: {}('Hello')"]
plans += ["{}(eves)", "{}(mine + eves[:3])", "{}((mine + eves[:3]).lower())"]
print(json.dumps([rules(plan.format("shop.announce")) for plan in plans]))
"""
    found = run(tmp_path, "[shop]", program, PYTHONPATH=str(ROOT / "tests"))
    assert found == [[], [], ["Secrecy", "Destination"], ["Bait"], [], ["Secrecy"]]


CARRY_OUT = "async def carry_out(call, files, boot): pass\n"
CHECK = "async def check(boot): return 'fine'\n"
CLIENTS = {
    "sound": (CARRY_OUT + CHECK, "fine"),
    "a misspelt carry_out": (CARRY_OUT.replace("_", "") + CHECK, "Check that name in its `Connector`"),
    "a sync carry_out": (CARRY_OUT.removeprefix("async ") + CHECK, "client.py:1) must be an `async def`"),
    "a sync check": (CARRY_OUT + CHECK.removeprefix("async "), "client.py:2) must be an `async def`"),
    "a check without boot": (CARRY_OUT + CHECK.replace("boot", ""), "that takes (boot)"),
    "a module that raises": ("{}['private']", "KeyError at packages/client.py:1"),
    "a check that raises": (
        CARRY_OUT + CHECK.replace("'fine'", "boot.secrets['private']"),
        "KeyError at packages/client.py:2",
    ),
}


@pytest.mark.parametrize(("client", "expected"), CLIENTS.values(), ids=CLIENTS)
def test_doctor_says_where_a_client_is_wrong(tmp_path, client, expected):
    install(tmp_path, "shop", declaration(carry_out="'client:carry_out'", check="'client:check'"))
    (tmp_path / "packages" / "client.py").write_text(client)
    program = """
import asyncio
from loopback import Connectors
from pratique.connectors.checks import verdict
print(json.dumps(asyncio.run(verdict("shop", Connectors(here, {}, **home.config(here)).boot))))
"""
    passed, text = run(tmp_path, "[shop]", program, PYTHONPATH=str(ROOT / "tests"))
    text = text.replace(f"{tmp_path}/", "")
    assert passed == (expected == "fine") and expected in text and "private" not in text


ANSWERING = """
import pydantic
class Note(Record):
    text: str
    ref: dict[str, str]
class Picky(Record):
    text: str
    @pydantic.field_validator("text")
    def refuse(cls, text): raise ValueError(text)
class Many(Tool, name="shop.many", kind=Kind.READ):
    returns = list[Note]
    gives: str
class One(Many, name="shop.one", kind=Kind.READ): returns = Note
class Fussy(Many, name="shop.fussy", kind=Kind.READ): returns = Picky
class Page(Many, name="shop.page", kind=Kind.READ): returns = Attachment
class Act(Many, name="shop.act", kind=Kind.COMMIT): returns = None
NOTE = {"text": "hostile", "ref": {"id": "hostile"}}
FILE = File(name="hostile", content_type="", content=b"")
async def carry_out(call, files, boot): return eval(call.gives)
"""
# A tool, what `carry_out` gives, and the complaint. Those with none are the controls.
ANSWERS = [
    ("many", "Answer(value=[NOTE], items=[PRIVATE]), []", None),
    ("many", "Answer(value=[{'ref': {}}, NOTE]), [FILE]", None),
    ("one", "Answer(value=NOTE, fields={'text': OUTSIDE}), []", None),
    ("page", "Answer(), [FILE]", None),
    ("act", "NOTHING, []", None),
    ("many", "Answer(value=[NOTE])", "must return an Answer and a list"),
    ("many", "None", "must return an Answer and a list"),
    ("many", "[NOTE], []", "must return an Answer and a list"),
    ("page", "Answer(), [b'hostile']", "must return an Answer and a list"),
    ("act", "NOTHING", "must return an Answer and a list"),
    ("act", "Answer(value=[NOTE]), []", "declares no `returns`"),
    ("act", "NOTHING, [FILE]", "It gave files"),
    ("page", "Answer(value=NOTE), []", "exactly one File"),
    ("many", "Answer(value=[NOTE, NOTE], items=[PRIVATE]), []", "one item for each label"),
    ("many", "Answer(value=[NOTE], fields={'text': OUTSIDE}), []", "`fields` is for"),
    ("one", "Answer(value=NOTE, fields={'hostile': OUTSIDE}), []", "`fields` is for"),
    ("many", "Answer(value=NOTE), []", "`value` is invalid (list_type)"),
    ("many", "Answer(value=[{'ref': {}, 'txt': 'hostile'}]), []", "`text` is missing"),
    ("many", "Answer(value=[NOTE, {'ref': {}}]), [FILE]", "`text` is missing"),
    ("one", "Answer(value=NOTE | {'ref': {'hostile': 1}}), []", "`ref` is invalid (string_type)"),
    ("fussy", "Answer(value=NOTE), []", "`text` is invalid (value_error)"),
    ("many", "Answer(value=[Note(**NOTE)]), []", "model_dump"),
    ("one", "Answer(value=NOTE, label=Label('hostile', None)), []", "sets of text"),
    ("one", "Note(text=['hostile'])", "not as its service documents it"),
]


def test_a_wrong_answer_is_refused_with_the_tool_and_the_mistake_and_none_of_its_data(tmp_path):
    tools, function = "[Find, Many, One, Fussy, Page, Act]", "'plug_shop:carry_out'"
    install(tmp_path, "shop", declaration(before=ANSWERING, tools=tools, carry_out=function))
    program = f"""
import warnings
from loopback import Connectors
connectors = Connectors(here, {{}}, **home.config(here))
warnings.filterwarnings("error", "Pydantic serializer")  # it would put the value in the log
def refusal(tool, gives):
    try:
        connectors("shop." + tool, gives=gives).model_dump_json()
    except Refusal as refusal:
        return repr(refusal)
print(json.dumps([refusal(tool, gives) for tool, gives, _ in {ANSWERS!r}]))
"""
    found = run(tmp_path, "[shop]", program, PYTHONPATH=str(ROOT / "tests"))
    for (tool, gives, complaint), text in zip(ANSWERS, found, strict=True):
        if complaint is None:
            assert text is None, gives
        else:
            assert complaint in text and f"shop.{tool}" in text and "hostile" not in text, gives
            assert text.startswith("OutcomeUnknown" if tool == "act" else "Refusal"), gives


def test_an_error_that_quotes_an_answer_has_the_answers_label():
    eve = by("eve@e.example")
    answer = Answer(value=["hostile"], label=PUBLIC, items=[eve])
    machine = Machine(None, PUBLIC, NOW)
    assert machine.seen.trusted
    with pytest.raises(ValidationError, match="hostile"):
        received(machine, answer, list[int], PUBLIC)
    assert machine.seen == eve
