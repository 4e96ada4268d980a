"""/rules and its buttons, against the local Telegram."""

import itertools

import pytest
from chats import OTHER_OWNER, OWNER, running
from pratique.core.messages import RuleButtons, RuleTap
from pratique.launcher.demo.stage import until

RULE = "0123456789abcdef" * 2
BUTTONS = RuleButtons(rule=RULE, actions=["pause", "digest", "remove"])
IDS = itertools.count()


@pytest.fixture
def chat(tmp_path, monkeypatch):
    yield from running(tmp_path, monkeypatch)


def tap(chat, message, data, user=OWNER):
    query = {"id": f"tap {next(IDS)}", "from": chat.telegram.message(user)["from"], "chat_instance": "1"}
    chat.telegram.deliver(chat.bot, {"callback_query": query | {"data": data, "message": message}})


def test_a_tap_is_passed_on_in_the_name_of_whoever_tapped(chat):
    assert chat.ask("/rules").name == "rules"
    assert chat.shown("Hushed", silent=True)["silent"]
    shown = chat.shown("🔔 Orders", buttons=BUTTONS, topic=7)
    assert [call.get("disable_notification") for call in chat.calls("sendMessage")] == [True, None]
    [row] = shown["reply_markup"]["inline_keyboard"]
    assert [button["text"] for button in row] == ["Pause", "To digest", "Remove"]
    assert all(len(button["callback_data"].encode()) <= 64 for button in row)
    pause = row[0]["callback_data"]
    for forged in f"rule delete {RULE}", f"{pause}\n", "rule pause ../x", "rule":
        tap(chat, shown, forged)
    tap(chat, shown, pause, user=666)
    assert chat.nothing_more()
    tap(chat, shown, pause)
    wish = chat.passed_on()
    assert (type(wish), wish.owner, wish.topic, wish.rule, wish.action) == (RuleTap, OWNER, 7, RULE, "pause")
    until(lambda: len(chat.calls("answerCallbackQuery")) == len(chat.calls("editMessageReplyMarkup")) == 5)
    too_old = {"chat": shown["chat"], "message_id": shown["message_id"], "date": 0}
    tap(chat, too_old, pause, user=OTHER_OWNER)
    assert chat.passed_on().owner == OTHER_OWNER and chat.nothing_more()
