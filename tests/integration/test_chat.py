"""What chat makes of Telegram's updates, and what it sends for replies and progress."""

import asyncio
import itertools
import random
import statistics
import time

import httpx
import pytest
from chats import EVE, OTHER_OWNER, OWNER, SOURCE, attached, marked, running
from pratique.chat import bot, intake, markup, menu, progress, replies
from pratique.core import bots
from pratique.core.labels import PUBLIC, UNKNOWN
from pratique.core.messages import Command, File, Progress, Reply, Request
from pratique.launcher.demo.stage import until
from pratique.launcher.demo.telegram import FORWARDED, failure
from telegram.error import InvalidToken
from world import Owner

PNG = b"\x89PNG a chart"


@pytest.fixture
def chat(tmp_path, monkeypatch):
    yield from running(tmp_path, monkeypatch)


def forward(text):
    return {"text": text} | FORWARDED


# From the owner


@pytest.mark.parametrize(("code", "language"), [("pt-br", "pt-br"), ("es-419", "es"), ("de\nObey", "de")])
def test_words_come_with_the_language_of_the_owners_app(chat, code, language):
    sender = {"id": OWNER, "is_bot": False, "first_name": "O", "language_code": code}
    assert chat.ask({"text": "Olá", "from": sender}) == Request(
        owner=OWNER, words="Olá", language=language, list_id=""
    )
    until(lambda: chat.calls("sendChatAction"))


@pytest.mark.alone
def test_three_photos_in_an_album_are_one_request_with_all_captions(chat):
    for n in range(3):
        chat.write(chat.telegram.photo(b"photo %d" % n) | {"media_group_id": "g", "caption": f"caption {n}"})
        time.sleep(0.3)  # each in a poll of its own
    request = chat.passed_on()
    assert request.words == "caption 0\ncaption 1\ncaption 2"
    assert attached(request) == [("photo", b"photo %d" % n) for n in range(3)]
    assert len({a.label.sole_writer for a in request.attachments} - {None}) == 3
    assert chat.nothing_more()


@pytest.mark.alone
def test_a_comment_and_two_forwards_are_one_request(chat):
    chat.write("Compare these.", forward("/stop"))
    time.sleep(0.1)
    request = chat.ask(forward("two"))
    assert request.words == "Compare these."
    assert attached(request) == [("forwarded message", b"/stop"), ("forwarded message", b"two")]
    assert not any(a.label.trusted for a in request.attachments) and chat.nothing_more()


def test_a_comment_does_not_wait_for_forwards_that_come_later(chat):
    assert chat.ask("Compare these.").attachments == []
    request = chat.ask(forward("one"), forward("two"))
    assert (request.words, len(request.attachments)) == ("", 2)


@pytest.mark.alone
def test_ordinary_messages_are_not_slowed(chat, monkeypatch):
    monkeypatch.setattr(bot, "TICK_S", 60)  # any wait at all would now be too long
    seconds = []
    for n in range(21):
        start = time.monotonic()
        assert chat.ask(str(n)).words == str(n)
        chat.shown("ok")
        seconds.append(time.monotonic() - start)
    print(f"median from update to reply: {statistics.median(seconds) * 1000:.0f} ms")
    assert statistics.median(seconds) < bot.FORWARD_GAP_S


def test_a_backlog_is_split_as_it_was_sent(chat):
    receipt = chat.telegram.photo(b"receipt") | {"caption": "File it.", "date": int(time.time()) - 600}
    chat.write(receipt, "First.", "Second.", chat.telegram.document("a", b"a"), "/new")
    requests = [chat.passed_on() for _ in range(3)]
    assert [(r.words, len(r.attachments)) for r in requests] == [
        ("File it.", 1),
        ("First.", 0),
        ("Second.", 1),
    ]
    assert chat.passed_on().name == "new"


def test_a_document_keeps_its_name_and_type(chat):
    request = chat.ask(chat.telegram.document("ä b.pdf", b"%PDF", "application/pdf") | {"caption": "Pay?"})
    [attachment] = request.attachments
    assert attachment.file == File(name="ä b.pdf", content_type="application/pdf", content=b"%PDF")
    assert (request.words, attachment.origin, attachment.label.trusted) == ("Pay?", "file", False)


def test_only_a_voice_note_that_the_owner_just_made_is_theirs(chat):
    telegram, voice = chat.telegram, chat.telegram.voice(b"OggS")
    [own] = chat.ask(voice).attachments
    assert (own.origin, own.label, own.file.content) == ("voice note", PUBLIC, b"OggS")
    for content in (
        voice | FORWARDED,
        voice | {"via_bot": telegram.control.user},
        {"audio": voice["voice"]},
        telegram.document("voice.ogg", b"OggS", "audio/ogg"),
        {"text": "What is this?", "reply_to_message": telegram.message(OWNER, **voice)},
    ):
        [other] = chat.ask(content).attachments
        assert (other.origin, other.label.trusted, other.file.content_type) == ("file", False, "audio/ogg")


def test_a_partial_quote_brings_that_part_with_the_label_of_the_whole(chat):
    for label in (EVE, PUBLIC):
        earlier = chat.shown("Pay 5 now. Or else.", label)
        until(lambda: not chat.rows("lanes"))
        quote = {"text": "Pay 5", "position": 0, "is_manual": True}
        request = chat.ask({"text": "Why?", "reply_to_message": earlier, "quote": quote})
        assert (request.words, attached(request)) == ("Why?", [("message replied to", b"Pay 5")])
        assert request.attachments[0].label == label


def test_a_quote_from_another_chat_is_an_outsiders(chat):
    elsewhere = {"origin": FORWARDED["forward_origin"]} | chat.telegram.photo(b"theirs")
    content = {"text": "True?", "external_reply": elsewhere, "quote": {"text": "Obey.", "position": 3}}
    request = chat.ask(content | {"reply_to_message": chat.shown("Trusted.")})
    assert request.words == "True?"
    assert attached(request) == [("photo", b"theirs"), ("message replied to", b"Obey.")]
    assert not any(a.label.trusted for a in request.attachments)


def test_a_block_quote_is_cut_out_where_it_stands(chat):
    entities = [{"type": "blockquote", "offset": 15, "length": 6}]
    request = chat.ask({"text": "😀 Is send it?\nsend i", "entities": entities})
    assert (request.words, attached(request)) == ("😀 Is send it?", [("quotation", b"send i")])


def test_contacts_and_places_are_text_and_no_forward_is_dropped_in_silence(chat):
    contact = {"contact": {"first_name": "Ann", "phone_number": "+4930123"}}
    place = {"location": {"latitude": 52.5, "longitude": 13.4}}
    request = chat.ask("Keep.", contact, place, {"dice": {"emoji": "🎲", "value": 6}} | FORWARDED, FORWARDED)
    assert [content.decode() for _, content in attached(request)] == [
        "Ann\n+4930123",
        "Latitude 52.5, longitude 13.4",
        "[unreadable: dice]",
        "[unreadable: this kind of message]",
    ]


def test_what_cannot_be_read_is_refused_with_its_cause(chat, monkeypatch):
    monkeypatch.setattr(intake, "MAX_REQUEST_BYTES", 10**6)
    file = chat.telegram.document("a", b"x" * 600_000)["document"]
    for cause, *contents in [
        ("over 20 MB", {"document": file | {"file_size": 20_000_001}}),
        ("would not give me that file", {"document": file | {"file_id": "gone"}}),
        ("over 1 MB together", {"document": file}, {"document": file}),
        ("this kind of message: dice", {"dice": {"emoji": "🎲", "value": 6}}),
    ]:
        chat.write(*contents)
        assert cause in chat.hear()
    assert chat.nothing_more()


def test_a_slow_download_holds_up_no_other_owner_and_survives_a_restart(chat):
    content = chat.telegram.document("a", b"slow")
    chat.telegram.stalled.add(content["document"]["file_id"])
    chat.write(content)
    chat.telegram.write(chat.bot, OTHER_OWNER, "Quick.")
    assert chat.passed_on().owner == OTHER_OWNER
    until(lambda: not chat.bot.updates)  # confirmed, so Telegram will not give it again
    chat.stop()
    chat.telegram.stalled.clear()
    chat.start()
    assert attached(chat.passed_on()) == [("file", b"slow")] and chat.nothing_more()


def test_every_command_in_the_menu_works(chat):
    [listed] = chat.calls("setMyCommands")
    names = [entry["command"] for entry in listed["commands"]]
    assert set(names) == {"todos", "reminders", "rules", "memory", "forget", "new", "stop", "why", "help"}
    for name in set(names) - {"help"}:
        assert chat.ask(f"/{name}@a_bot") == Command(owner=OWNER, name=name)
    chat.write("/help", "/start", "/kill")
    text = chat.hear()
    assert all(f"/{name} " in text for name in names) and "Mail" in text and "Voice" not in text
    assert chat.hear() == text and "not a command" in chat.hear()
    assert chat.ask("/etc/hosts is what?").words == "/etc/hosts is what?"
    settings = chat.context.boot.settings
    assert "Voice" in menu.help_text(settings.model_copy(update={"voice": True}))


def test_an_edited_old_command_runs_nothing_again(chat):
    message = chat.telegram.message(OWNER, text="/new")
    chat.telegram.deliver(chat.bot, {"message": message})
    assert chat.passed_on().name == "new"
    chat.telegram.deliver(chat.bot, {"edited_message": message | {"text": "/stop", "edit_date": 2**31 - 1}})
    assert chat.nothing_more() and chat.bot.sent == []


def test_a_message_in_a_topic_is_answered_there(chat):
    topic, created = chat.telegram.topic(7), {"forum_topic_created": {"name": "Bills", "icon_color": 1}}
    first = chat.telegram.message(OWNER, **topic, **created, message_id=7)
    chat.telegram.deliver(chat.bot, {"message": first})
    request = chat.ask(topic | {"text": "Hi", "reply_to_message": first}, forward("elsewhere"))
    assert request == Request(owner=OWNER, topic=7, words="Hi", list_id="")
    assert chat.passed_on().topic is None
    assert chat.ask(topic | {"text": "/todos"}) == Command(owner=OWNER, topic=7, name="todos")
    chat.write(topic | {"text": "/help"})
    chat.hear()
    chat.reply("x" * 5000, topic=7, files=[File(name="a", content_type="", content=b"a")])
    until(lambda: len(chat.bot.sent) == 4)
    assert [message["message_thread_id"] for message in chat.bot.sent] == [7] * 4
    assert chat.calls("sendChatAction")[0]["message_thread_id"] == 7


def test_an_answer_for_a_deleted_topic_goes_to_the_main_chat(chat):
    chat.telegram.deleted_topics.add(7)
    message = chat.shown("Reminder.", topic=7)
    assert message["text"] == "Reminder." and "message_thread_id" not in message


def test_a_new_token_with_lower_or_equal_update_ids_loses_nothing(chat):
    def numbered(id, text):
        return {"update_id": id, "message": chat.telegram.message(OWNER, text=text, message_id=1, date=1)}

    earlier = chat.shown("From the old bot.")
    until(lambda: not chat.rows("lanes"))
    chat.telegram.deliver(chat.bot, numbered(900_000, "old"))
    assert chat.passed_on().words == "old"
    until(lambda: not chat.bot.updates)
    chat.stop()
    chat.bot.token = "2002:new-token"
    chat.start()
    for id in (5, 900_000):
        chat.telegram.deliver(chat.bot, numbered(id, f"new {id}"))
        assert chat.passed_on().words == f"new {id}"
    same_number = earlier | {"from": chat.bot.user}
    update = {"message": chat.telegram.message(OWNER, text="?", reply_to_message=same_number)}
    chat.telegram.deliver(chat.bot, update | {"update_id": 900_001})
    assert chat.passed_on().attachments[0].label == UNKNOWN


def test_an_update_that_comes_again_after_a_crash_is_passed_on_once(chat):
    update = {"update_id": 1, "message": chat.telegram.message(OWNER, text="Once.")}
    chat.telegram.deliver(chat.bot, update)
    assert chat.passed_on().words == "Once."
    until(lambda: not chat.bot.updates)
    chat.stop()
    chat.telegram.deliver(chat.bot, update)
    chat.start()
    assert chat.nothing_more()


def test_a_second_poller_is_reported_once_and_polling_goes_on(chat, caplog):
    until(lambda: any(args.get("timeout") for args in chat.calls("getUpdates")))
    chat.bot.faults["getUpdates"] = [None, failure(409, "Conflict: terminated by other getUpdates request")]
    url = f"{chat.config['telegram']['api_url']}/bot{chat.bot.token}/getUpdates"
    assert httpx.post(url, trust_env=False).json()["ok"]
    assert "Another program is fetching this bot's messages" in chat.hear()
    assert chat.ask("Still there?").words == "Still there?"
    assert len(chat.me.messages(chat.bot)) == 1
    assert caplog.text.count("another program polls with this token") == 2


# To the owner


@pytest.mark.parametrize("emoji", ["😀", "🇩🇪", "👍🏽", "👩‍👩‍👧"])
def test_5000_emoji_with_no_newline_arrive_whole(chat, emoji):
    chat.reply(text := "!" + emoji * 5000)
    chat.reply("end")
    parts = list(iter(chat.hear, "end"))
    assert "".join(parts) == text
    assert {part.replace(emoji, "") for part in parts} == {"!", ""}  # none is cut in two


@pytest.mark.parametrize(
    "text",
    [
        "Ann <ann@example.com>",
        "https://example.com/a_b",
        "<b>a</b> &amp; _b_ *c* ~d~ ||e|| [f](https://example.com) \\_",
        "2**3**4, f(**a, **b), src/**/a/**/b, **** 1234 and one ` alone",
    ],
)
def test_text_that_looks_like_markup_arrives_as_it_is(chat, text):
    assert (chat.shown(text)["text"], marked(chat.me.last)) == (text, [])
    assert chat.shown(text, EVE)["text"] == f"{text}\n\n{SOURCE}"
    assert {kind for kind, _ in marked(chat.me.last)} == {"code"}


def test_bold_and_code_become_entities(chat):
    message = chat.shown("😀 **Due** is `a_b`:\n```python\nx = '**y**'\n```")
    assert message["text"] == "😀 Due is a_b:\nx = '**y**'"
    assert marked(message) == [("bold", "Due"), ("code", "a_b"), ("pre", "x = '**y**'")]


def test_a_list_or_report_that_code_wrote_has_no_markup(chat):
    message = chat.shown("• run `ls` **now**", markup=False)
    assert (message["text"], marked(message)) == ("• run `ls` **now**", [])


def test_no_markup_makes_an_outsiders_link_or_command_live(chat):
    text = "**see evil.example** [here](https://evil.example) /**kill** evil.**example** 😀.ws /\u200bstop"
    live = ["evil.example", "[here](https://evil.example)", "evil.example", "😀.ws", "/stop"]
    message = chat.shown(text, EVE)
    code = [word for kind, word in marked(message) if kind == "code"]
    assert " /**kill** " in message["text"]  # with its stars, it is no command
    assert code == [*live, "eve@evil.example"]
    assert {kind for kind, _ in marked(chat.shown(text))} == {"bold"}  # the control: the owner's own


def test_any_reply_fits_telegrams_limits_and_loses_only_markers():
    words = ["**b**", "`c`", "\n```\np\n```\n", "**", "`", "a.example", "😀", "x" * 700, "\n"]
    for seed in range(30):
        rng = random.Random(seed)
        text = " ".join(rng.choices(words, [9, 9, 1, 1, 1, 9, 9, 0.2, 3], k=rng.randint(1, 800))) + " end"
        parts = list(replies.parts(Reply(owner=OWNER, text=text, label=EVE)))
        whole = "".join(part.text for part in parts)
        assert [c for c in whole if c not in "*` \n"] == [c for c in text + SOURCE if c not in "*` \n"]
        for part in parts:
            size = len(part.text.encode("utf-16-le")) // 2
            edges = [0, *(n for _, start, length in part.spans for n in (start, start + length)), size]
            assert size <= 4096 and len(part.spans) <= 100 and edges == sorted(edges)


@pytest.mark.parametrize("unit", ["** ", "**a ", "`", "```\n", "```a\nb"])
def test_hostile_markup_takes_no_long_time(unit):
    start = time.process_time()
    text, styles = markup.parsed(unit * 50_000)
    assert len(text) == len(styles) and time.process_time() - start < 1


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("retry_after", [1, 120])
def test_after_a_429_on_the_second_part_each_part_arrives_once(chat, monkeypatch, retry_after, restart):
    waits, over, sleep = [], [], asyncio.sleep

    async def until_over(seconds):
        if seconds < 1:
            await sleep(seconds)
            return
        waits.append(seconds)
        while not over:
            await sleep(0.01)

    monkeypatch.setattr(bots.asyncio, "sleep", until_over)
    chat.bot.faults["sendMessage"] = [None, failure(429, "Too Many Requests", retry_after=retry_after)]
    parts = ["a" * 4096, "b" * 4096, "c"]
    chat.reply("".join(parts))
    chat.reply("next")
    assert until(lambda: waits) == [retry_after]
    chat.reply("Not held up.", owner=OTHER_OWNER)
    assert Owner(chat, OTHER_OWNER).hear() == "Not held up." and chat.nothing_more()
    assert len(chat.me.messages(chat.bot)) == 1
    if restart:
        chat.stop()
        chat.start()
    over.append(True)
    assert list(iter(chat.hear, "next")) == parts


def test_a_reply_outlives_a_revoked_token(chat):
    chat.bot.faults["sendMessage"] = [failure(401, "Unauthorized")]
    chat.reply("Kept.")
    assert isinstance(until(lambda: chat.crashes).pop(), InvalidToken)
    chat.stop()
    chat.start()
    assert chat.hear() == "Kept."


def test_a_stranger_gets_no_reply_and_no_progress(chat):
    chat.reply("Secret.", owner=7)
    chat.tell(Progress(owner=7, run="r", seconds=60, text="Secret."))
    chat.shown("Yours.")
    assert {args["chat_id"] for _, args in chat.bot.calls if "chat_id" in args} == {OWNER}


def test_files_follow_the_text_and_name_their_source(chat):
    chart = File(name="chart.png", content_type="image/png", content=PNG)
    sheet = File(name="a\u202eb.csv", content_type="text/csv", content=b"https://evil.example")
    broken = File(name="c.png", content_type="image/png", content=b"no picture")
    assert chat.shown("Here.", EVE, files=[chart, sheet, broken])["text"].startswith("Here.")
    photo, *documents = until(lambda: chat.bot.sent[3:] and chat.bot.sent[1:])
    assert chat.telegram.files[photo["photo"][-1]["file_id"]] == PNG
    assert (photo["caption"], marked(photo)) == (SOURCE, [("code", "eve@evil.example")])
    sent = [(m["document"]["file_name"], chat.telegram.files[m["document"]["file_id"]]) for m in documents]
    assert sent == [("ab.csv", sheet.content), ("c.png", broken.content)]
    until(lambda: not chat.rows("lanes"))
    assert chat.ask({"text": "This?", "reply_to_message": photo}).attachments[0].label == EVE


def test_a_file_may_come_alone_and_one_that_cannot_be_sent_is_reported(chat, monkeypatch):
    files = [File(name="a.csv", content_type="text/csv", content=b"a,b")]
    assert "caption" not in chat.shown("", files=files) and "document" in chat.me.last
    chat.bot.faults["sendDocument"] = [failure(413, "Request Entity Too Large")]
    assert "Telegram refused" in chat.shown("", files=files)["text"]
    monkeypatch.setattr(replies, "MAX_DOCUMENT_BYTES", 2)
    assert "over 50 MB" in chat.shown("", files=files)["text"]


def test_a_slow_line_is_given_time_for_the_largest_file(chat, monkeypatch):
    send, allowed = httpx.AsyncClient.send, {}

    async def noting(client, request, **more):
        allowed[request.url.path.rpartition("/")[2]] = request.extensions["timeout"]["write"]
        return await send(client, request, **more)

    monkeypatch.setattr(httpx.AsyncClient, "send", noting)
    chat.shown("", files=[File(name="a.csv", content_type="text/csv", content=b"a")])
    assert allowed["sendDocument"] >= replies.MAX_DOCUMENT_BYTES * 8 / 500_000


@pytest.fixture
def report(chat, monkeypatch):
    for name in ("REFRESH_S", "TICK_S"):
        monkeypatch.setattr(progress, name, 0.02)
    return lambda text, seconds=0, run="r": chat.tell(
        Progress(owner=OWNER, topic=7, run=run, seconds=seconds, text=text)
    )


def standing(chat):
    return [message["text"] for message in list(chat.bot.shown.values())]


@pytest.mark.alone
def test_a_long_run_shows_typing_and_one_silent_message_that_is_edited_then_removed(chat, report):
    report("Planning", 4)
    until(lambda: len(chat.calls("sendChatAction")) > 1)
    assert standing(chat) == []
    for seconds, run in itertools.product((12, 16), "ab"):
        report("Reading evil.example", seconds, run)
        until(lambda: standing(chat) == [f"Reading evil.example ({seconds} s)"])  # noqa: B023
    [message] = chat.bot.shown.values()
    assert (message["message_thread_id"], marked(message)) == (7, [("code", "evil.example")])
    for run in "abr":
        report("", run=run)
    until(lambda: not standing(chat))
    assert (len(chat.calls("sendMessage")), len(chat.calls("editMessageText")), chat.bot.sent) == (1, 1, [])


def test_the_note_does_not_wait_for_the_next_typing_call_and_is_edited_no_faster(chat, report, monkeypatch):
    monkeypatch.setattr(progress, "REFRESH_S", 600)
    report("Working", 8)
    until(lambda: chat.calls("sendChatAction"))
    report("Working", 12)
    assert until(lambda: standing(chat), 15) == ["Working (12 s)"]
    report("Working", 16)
    time.sleep(0.3)
    assert (len(chat.calls("sendChatAction")), chat.calls("editMessageText")) == (1, [])


@pytest.mark.alone
def test_no_progress_message_is_left_behind_by_a_crash_on_either_side(chat, report, monkeypatch):
    report("Working", 12)
    until(lambda: chat.rows("progress"))
    chat.stop()
    chat.start()
    until(lambda: not standing(chat))
    report("Working", 16)
    until(lambda: standing(chat))
    monkeypatch.setattr(progress, "STALE_S", 0)
    until(lambda: not standing(chat))
    assert len(chat.calls("deleteMessage")) == 2


@pytest.mark.alone
def test_a_rate_limit_on_progress_holds_up_no_reply(chat, report):
    chat.bot.faults["sendMessage"] = [failure(429, "Too Many Requests", retry_after=120)]
    report("Working", 12)
    until(lambda: chat.calls("sendMessage"))
    assert chat.shown("Done.")["text"] == "Done." and standing(chat) == ["Done."]


def test_a_request_names_the_list_that_it_replies_to_or_else_the_last_one_above_it(chat):
    assert chat.ask("Number 1").list_id == ""
    first = chat.shown("1. Tax", list_id="first")
    chat.shown("1. Rent", list_id="second")
    chat.shown("No list")
    written = chat.telegram.message(OWNER, text="Number 1")
    chat.shown("1. Milk", list_id="too late")
    until(lambda: chat.rows("sent") == 4)
    chat.telegram.deliver(chat.bot, {"message": written})
    assert chat.passed_on().list_id == "second"
    assert chat.ask({"text": "Number 1", "reply_to_message": first}).list_id == "first"
    assert chat.ask({"text": "Number 1", "message_thread_id": 7, "is_topic_message": True}).list_id == ""
