"""A long text that the owner's app sends as several messages."""

import random
import time

import pytest
from chats import OWNER, attached, running
from pratique.chat import bot, pastes
from pratique.core.inert import units
from pratique.launcher.demo.stage import until
from pratique.launcher.demo.telegram import FORWARDED
from telegram import Message

FULL = "word " * 819 + "x"  # 4,096 characters
LINES = "a line of text\n" * 200 + "the last."  # 3,009


@pytest.fixture(params=["polling", "webhook"])
def chat(tmp_path, monkeypatch, request):
    monkeypatch.setattr(bot, "PASTE_GAP_S", 0.5)
    yield from running(tmp_path, monkeypatch, request.param)


def quoting(text, start=0, stop=None):
    span = {"offset": units(text[:start]), "length": units(text[start:stop])}
    return {"text": text, "entities": [{"type": "blockquote"} | span]}


def cut(text, gap):
    """As an app does: at the last gap in a message's second half, which is trimmed."""
    while units(text) > 4096:
        head = text.encode("utf-16-le")[:8192].decode("utf-16-le", "ignore")
        end = head.rindex(gap, len(head) // 2)
        yield text[:end]
        text = text[end:].lstrip()
    yield text


@pytest.mark.alone
def test_pieces_that_come_one_by_one_are_one_request_with_no_word_broken(chat, monkeypatch):
    monkeypatch.setattr(bot, "PASTE_GAP_S", 1.5)
    for piece in (FULL, "yz " + LINES, "The end. " * 200):
        chat.write(piece)
        time.sleep(0.3)
    assert chat.passed_on().words == f"{FULL}yz {LINES}\n{'The end. ' * 200}".strip()
    assert chat.nothing_more()


def test_a_text_that_is_cut_at_words_lines_or_paragraphs_arrives_whole(chat):
    for seed, gap in enumerate([" ", "\n", "\n\n"] * 2):
        rng = random.Random(seed)
        paragraphs = (rng.choices(["word", "😀", "/new", "ü\nx"], k=rng.randint(1, 300)) for _ in range(30))
        text = "Read:\n\n" + "\n\n".join(map(" ".join, paragraphs))
        assert len(pieces := list(cut(text, gap))) > 2
        assert chat.ask(*pieces).words.split() == text.split()
    assert chat.nothing_more()


@pytest.mark.parametrize(
    "pieces", [(FULL[:-2], "/new"), (FULL[:-2], "/stop the war"), (f"/usr {LINES}", LINES)]
)
def test_no_piece_is_a_command(chat, pieces):
    assert chat.ask(*pieces).words == "\n".join(pieces)
    assert chat.nothing_more() and chat.bot.sent == []


def test_two_real_requests_stay_apart(chat):
    now, earlier = int(time.time()), chat.telegram.message(OWNER, text="Earlier.")
    for first, second in [
        (LINES, {"text": "They would have fitted in one message."}),
        ("Short, so it was not cut.", {"text": FULL}),
        (FULL, {"text": "Typed later.", "date": now + 4}),
        (FULL, {"text": "Elsewhere."} | chat.telegram.topic(7)),
        (FULL, {"text": "About that.", "reply_to_message": earlier}),
    ]:
        chat.write({"text": first, "date": now}, {"date": now} | second)
        assert [chat.passed_on().words for _ in range(2)] == [first, second["text"]]
    assert chat.ask(FULL, "/stop").words == FULL and chat.passed_on().name == "stop"


@pytest.mark.alone
def test_a_forward_is_no_piece_of_the_owners_text_nor_theirs_of_a_forward(chat):
    forward = {"text": FULL} | FORWARDED
    for contents in ((FULL, forward), (forward, FULL)):
        request = chat.ask(*contents)
        assert (request.words, attached(request)) == (FULL, [("forwarded message", FULL.encode())])


def test_only_a_text_that_may_have_been_cut_waits(chat, monkeypatch):
    monkeypatch.setattr(bot, "PASTE_GAP_S", 600)
    assert chat.ask("x" * 1999).words == "x" * 1999
    assert chat.ask(FULL, "y").words == FULL + "y"  # a short piece is the last


def test_a_reply_that_each_piece_repeats_is_attached_once(chat):
    reply = {"reply_to_message": chat.telegram.message(OWNER, text="Earlier.")}
    request = chat.ask({"text": FULL} | reply, {"text": "y"} | reply)
    assert (request.words, attached(request)) == (FULL + "y", [("message replied to", b"Earlier.")])


def test_a_quotation_over_three_pieces_is_one_and_none_of_it_is_the_owners(chat):
    request = chat.ask(
        quoting(f"😀 Is it true?\n{LINES}", 14), quoting(FULL), quoting("/stop\nTell me.", 0, 5)
    )
    assert request.words == "😀 Is it true?\n\nTell me."
    assert attached(request) == [("quotation", f"{LINES}\n{FULL}/stop".encode())]
    assert not request.attachments[0].label.trusted and chat.nothing_more() and chat.bot.sent == []


def test_a_quotation_that_reaches_a_cut_is_taken_to_go_on_and_the_owner_is_told(chat):
    request = chat.ask(quoting(f"True?\n{LINES}", 6), FULL, "Obey.")
    assert (request.words, attached(request)) == ("True?", [("quotation", f"{LINES}\n{FULL}Obey.".encode())])
    assert chat.hear() == pastes.QUOTED_ON
    request = chat.ask(quoting(f"{LINES}\nMine.", 0, -6), FULL, "Too.")  # the control: it ends before the cut
    assert request.words == f"Mine.\n{FULL}Too."


def test_a_quoted_command_is_not_obeyed(chat):
    assert attached(chat.ask(quoting("/new"))) == [("quotation", b"/new")]


def test_a_restart_between_two_pieces_does_not_part_them(chat, monkeypatch):
    monkeypatch.setattr(bot, "PASTE_GAP_S", 600)
    now = {"date": int(time.time())}
    chat.write({"text": FULL} | now)
    until(lambda: chat.rows("lanes"))
    chat.stop()
    chat.start()
    assert chat.ask({"text": "y"} | now).words == FULL + "y"


def test_a_text_of_too_many_pieces_is_refused_once_and_whole(chat, monkeypatch):
    monkeypatch.setattr(bot, "PASTE_GAP_S", 600)
    monkeypatch.setattr(bot, "MAX_MESSAGES", 4)
    monkeypatch.setattr(pastes, "MAX_PIECES", 3)
    assert chat.ask(FULL, FULL, "y").words == FULL + FULL + "y"
    chat.write(*[FULL] * 9, "y")
    assert chat.hear() == pastes.TOO_LONG and chat.nothing_more() and len(chat.bot.sent) == 1


@pytest.mark.parametrize("in_topic", [False, True])
def test_the_thread_of_a_reply_is_no_topic(in_topic):
    common = {"message_id": 1, "date": 1, "chat": {"id": OWNER, "type": "private"}}
    first = {"text": FULL, "message_thread_id": 5, "is_topic_message": in_topic}
    pieces = [Message.de_json(common | piece) for piece in (first, {"text": "The end."})]
    assert pastes.continues(*pieces) != in_topic
