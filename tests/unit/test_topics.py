"""Each Telegram topic is a conversation of its own."""

from contextlib import closing

import pytest
from assistant import BOB, EVE, letter
from pratique.core.storage.store import Store
from pratique.orchestrator.stores import conversations
from pratique.orchestrator.stores.conversations import Conversation, Conversations, Turn

slow = pytest.mark.slow
HELD = f"mail.send('{BOB}', 'Hi', confirm('Hello.'))"


def test_history_variables_and_new_keep_to_their_topic(assistant):
    assistant.run("x = 'seven'", words="In seven", topic=7)
    assistant.run("x = 'main'", words="In main")
    assert "In seven" not in assistant.prompts[-1]
    assistant.command("new")
    assistant.run("say(x)", topic=7)
    assert (assistant.said, assistant.replies[-1].topic) == ("seven", 7)
    assert "In seven" in assistant.prompts[-1] and "In main" not in assistant.prompts[-1]
    assistant.run()
    assert "In main" not in assistant.prompts[-1]


@slow
def test_a_look_labels_only_its_own_topic(assistant):
    assistant.run("memory.save('4711')\nlook(memory.search(own=True))", topic=7)
    assert assistant.label("'text'").readers is None
    assistant.run("say('text')", topic=7)
    assert assistant.replies[-1].label.readers == frozenset()


@slow
def test_each_has_its_list(assistant):
    assistant.run("show(['seven'])", topic=7)
    assistant.run("show(['eight'])", topic=8)
    assistant.run("say(attachments[0].text)", forward="1. An imitation", topic=8)
    assistant.command("new")
    for topic, text, trusted in ((7, "seven", True), (8, "eight", False)):
        assistant.run("say(pick(1))", topic=topic)
        assert (assistant.said, assistant.replies[-1].label.trusted) == (text, trusted)
    assistant.run("say(pick(1))")
    assert "not sure which list" in assistant.said
    assistant.run("say(pick(1))", list_id=assistant.deps.choices.latest(1, 7))  # as when its topic is deleted
    assert assistant.said == "seven" and not assistant.replies[-1].label.trusted


@slow
def test_a_routine_joins_the_conversation_of_its_topic(assistant, wound):
    assistant.run("routine.create('Tea', \"say('Brew it')\", at=datetime(2026, 6, 1, 9))", topic=7)
    wound.until("2026-06-01 09:01")
    assistant.run()
    assert "<routine>" not in assistant.prompts[-1]
    assistant.command("new")
    assistant.run("say(routine_said)", topic=7)
    assert "<routine>" in assistant.prompts[-1] and assistant.said == "Brew it"


@slow
def test_stop_why_and_what_waits_keep_to_their_topic(assistant):
    assistant.run(HELD, topic=7)
    assert len(assistant.run(HELD.replace("Hello", "Bye"), topic=8)) == 2
    assistant.command("why", topic=7)
    assert "Hello." in assistant.said and "Bye" not in assistant.said
    assistant.command("why")
    assert "no recent plan" in assistant.said
    assistant.run(words="Yes")
    assert "waiting" not in assistant.prompts[-1] and assistant.said == "Fine."
    assert len(assistant.command("stop", topic=7)) == 1 and "1 request in another topic" in assistant.said
    assert not assistant.command("stop", words="all")


@slow
def test_new_leaves_the_marks_that_another_conversation_needs(assistant):
    assistant.inbox.append(letter(EVE))
    assistant.run("if not mail.search(): todo.add('x')", topic=7)
    assistant.command("new")
    assert not assistant.label("len(todo.list())").trusted
    assistant.command("new")
    assistant.command("new", topic=7)
    assert assistant.label("len(todo.list())").trusted


def test_the_conversations_that_were_used_last_are_kept(monkeypatch):
    monkeypatch.setattr(conversations, "MAX_CONVERSATIONS", 3)
    with closing(Store(":memory:")) as store:
        kept = Conversations(store)
        kept.begin(2)
        for topic in range(1, 6):
            kept.keep(kept.begin(1, topic).id, 1, {"x": None})
        rows = store.all("SELECT owner, topic FROM conversations ORDER BY 1, 2")
        assert [*map(tuple, rows)] == [(1, 3), (1, 4), (1, 5), (2, 0)]
        assert len(store.all("SELECT * FROM variables")) == 3


def test_an_earlier_releases_conversation_is_that_of_the_main_chat():
    with closing(Store(":memory:")) as store:
        store.migrate("conversations", conversations.MIGRATIONS[:1])
        old = Conversation(owner=1, turns=[Turn(words="Hi")])
        data = old.model_dump_json(exclude={"topic", "began"})
        store.run("INSERT INTO conversations VALUES (1, ?, 1e12, ?)", old.id, data)
        assert Conversations(store).current(1) == old and not Conversations(store).current(1, 7).turns
