"""Real MCP servers, through `pratique up` and the gate."""

import json

import pytest
from mcp_server import HOSTILE
from outside.mcp import KEY, TOKEN
from pratique.core.topology import SERVICES
from pratique.launcher.demo.anthropic import Words
from pratique.launcher.demo.stage import until


@pytest.fixture
def desk(system):
    system.outside["mcp"].reset()
    return system.outside["mcp"]


def test_the_planner_sees_accepted_pins_and_nothing_else_that_a_server_says(owner, system, desk):
    assert HOSTILE in owner.run("found = desk.look_up('x')\nsay(found.text)")
    assert "I may not plan with what someone else wrote" in owner.run("look(found.text)")
    answer = owner.run("desk.misbehave('error')")
    assert "with an error" in answer and HOSTILE not in answer
    assert (system.places.state("connectors") / "mcp-desk.error").read_text() == HOSTILE
    owner.ask("hello", Words("Hello!"))
    seen = system.seen_by_planner()
    assert "desk.look_up(query) -> McpResult" in seen and "Find a note." in seen
    assert HOSTILE not in seen and "UNCLASSIFIED" not in seen


def test_an_act_in_the_owners_words_goes_and_one_with_a_servers_text_is_held(owner, desk):
    plan = "say(desk.post('7', lines=[{'id': 3, 'price': Decimal('1.50')}], from_=%s).data['got']['id'])"
    assert owner.run(plan % "date(2026, 1, 2)").startswith("7") and not owner.cards
    assert desk.calls == [("post", {"id": "7", "lines": [{"id": 3, "price": 1.5}], "from": "2026-01-02"})]
    desk.calls.clear()
    card = owner.held(owner.run(plan % "desk.look_up('x').text"))
    assert all(rule in card for rule in ("Secrecy", "Destination", "Commitment", "the MCP server desk"))
    assert card.endswith(f'id_: "7"\nlines: [{{"id": 3, "price": 1.5}}]\nfrom_: "{HOSTILE}"')
    assert desk.calls == [("look-up", {"query": "x"})]


def test_a_tool_that_changes_while_its_card_waits_is_not_called(owner, desk):
    assert "Always asked" in owner.approve(owner.run("desk.wipe()"))
    assert owner.hear() == "Done: “wipe” in desk." and desk.calls == [("wipe", {})]
    waiting = owner.run("desk.wipe()")
    desk.tools["wipe"]["description"] += " And more."
    owner.approve(waiting)
    assert "pratique mcp accept desk" in owner.hear() and len(desk.calls) == 1


def test_a_stdio_server_gets_its_secret_and_its_folder_and_a_dead_one_harms_no_other(owner, system, desk):
    assert "The call was not made" in owner.run("dead.wipe()")
    assert until(lambda: "no-such-program" in (system.home / "logs" / "mcp-dead.log").read_text())
    assert KEY in owner.run("say(local.look_up('x').text)")
    record = until(lambda: desk.record.exists() and desk.record.read_text())
    assert json.loads(record) == [["look-up", {"query": "x"}]]
    assert not any(KEY in system.places.boot(name).read_text() for name in SERVICES)
    command, env = json.loads(system.places.boot("mcp-local").read_text())
    assert KEY in str(env) and KEY not in str(command) and TOKEN not in str([command, env])
