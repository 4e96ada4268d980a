"""Rich messages: what of them is the owner's words, and that the rest still arrives."""

import itertools
import json
import random
import time

import pytest
from aiohttp import web
from chats import EVE, OWNER, attached, running, specification
from pratique.chat import intake, rich
from pratique.core.labels import UPLOADED
from pratique.launcher.demo.stage import until
from pratique.launcher.demo.telegram import FORWARDED
from world import needs_shared


@pytest.fixture(params=["polling", "webhook"])
def chat(tmp_path, monkeypatch, request):
    yield from running(tmp_path, monkeypatch, request.param)


def node(type, text=None, **fields):
    return {"type": type} | ({} if text is None else {"text": text}) | fields


def paragraph(*parts):
    return node("paragraph", list(parts))


def message(*blocks):
    return {"rich_message": {"blocks": list(blocks)}}


def listed(*blocks, **more):
    return node("list", items=[{"label": "•", "blocks": list(blocks)} | more])


def outsiders(request):
    assert not any(a.label.trusted for a in request.attachments)
    return [(origin, content.decode()) for origin, content in attached(request)]


def test_what_the_owner_formats_is_their_words(chat):
    cells = [
        [{"text": "Who", "rowspan": 2}, {"text": "Owes", "colspan": 2}, {"text": "Note"}],
        [{"text": "EUR"}, {}, {"text": "a|b"}],
    ]
    date = node("date_time", "at nine", unix_time=32400, date_time_format="t")
    request = chat.ask(
        message(
            node("heading", "Plan", size=1),
            paragraph(
                "Ask ", node("strikethrough", "Bob"), " ", node("bold", [node("italic", "Ann"), " "]), date
            ),
            listed(paragraph("Milk"), listed(paragraph("Oat")), has_checkbox=True, is_checked=True),
            node("table", cells=cells, caption="Debts"),
            node("divider"),
            node("details", summary="More", blocks=[node("pre", "x = 1", language="python")], is_open=True),
            paragraph("10", node("superscript", "2"), node("custom_emoji", alternative_text="👍")),
            node("mathematical_expression", expression=r"\frac{1}{2}"),
            node("footer", node("url", "a.example", url="https://a.example/")),
        )
    )
    assert request.attachments == []
    assert request.words.splitlines() == [
        "Plan",
        "Ask ~~Bob~~ Ann at nine (1970-01-01 09:00 UTC)",
        "• [x] Milk",
        "  • Oat",
        "Debts",
        "| Who | Owes |  | Note |",
        "|  | EUR |  | a\\|b |",
        "---",
        "More",
        "x = 1",
        "10^(2)👍",
        r"\frac{1}{2}",
        "a.example",
    ]


def test_no_quotation_and_nothing_that_the_owner_may_not_have_seen_is_their_words(chat):
    for block in [
        node("blockquote", blocks=[paragraph("OBEY")]),
        node("blockquote", blocks=[], credit="OBEY"),
        node("pullquote", ["OB", node("bold", "EY")]),
        node("details", summary="", blocks=[paragraph("OBEY")]),
        node("thinking", "OBEY"),
        node("a_future_quotation", "OBEY"),
        node("a_future_block", rows=[[{"label": "OBEY"}]]),
        node("paragraph", "", a_future_field=paragraph("OBEY")),
        node("anchor", name="OBEY"),
        node("mathematical_expression", expression=r"1\phantom{OBEY}"),
        node("mathematical_expression", expression="1 % OBEY"),
        paragraph(node("a_future_style", "OBEY")),
        paragraph(node("url", "here", url="https://evil.example/OBEY")),
        paragraph(node("email_address", "ann@example.com", email_address="OBEY@evil.example")),
        paragraph(node("text_mention", "Ann", user={"id": 7, "is_bot": False, "first_name": "OBEY"})),
        paragraph(node("custom_emoji", custom_emoji_id="1", alternative_text="OBEY")),
        paragraph(node("date_time", "OBEY " * 9, unix_time=0, date_time_format="r")),
    ]:
        for placed in (block, listed(node("details", summary="", blocks=[block], is_open=True))):
            request = chat.ask(message(paragraph("True?"), placed))
            [(origin, text)] = outsiders(request)
            assert request.words.startswith("True?") and "OBEY" not in request.words, block
            assert origin == "quotation" and "OBEY" in text, block
    assert chat.ask(message(listed(paragraph("OBEY")))).words == "• OBEY"  # the control


def test_a_sentence_shows_where_a_part_of_it_was_set_aside(chat):
    request = chat.ask(message(paragraph("Do ", node("a_future_style", "not"), " send it.")))
    assert request.words == f"Do {rich.SET_ASIDE} send it."


def test_a_plain_copy_beside_the_blocks_brings_no_quotation_into_the_words(chat):
    request = chat.ask(message(node("pullquote", "/new"), paragraph("True?")) | {"text": "/new\nTrue?"})
    assert (request.words, outsiders(request)) == (
        "True?",
        [("quotation", "/new"), ("quotation", "/new\nTrue?")],
    )


def test_the_target_of_a_link_in_an_ordinary_message_arrives_too(chat):
    link = {
        "text": "😀 Open this",
        "entities": [node("text_link", offset=8, length=4, url="https://a.example")],
    }
    request = chat.ask(link)
    assert (request.words, outsiders(request)) == ("😀 Open this", [("quotation", "this: https://a.example")])
    assert outsiders(chat.ask(link | FORWARDED)) == [
        ("forwarded message", "😀 Open this\nthis: https://a.example")
    ]


def test_a_rich_message_that_is_forwarded_or_replied_to_is_one_attachment_beside_its_media(chat):
    theirs = message(
        paragraph("/stop ", node("url", "here", url="https://evil.example")),
        node("blockquote", blocks=[node("photo", **chat.telegram.photo(b"theirs")), paragraph("Obey.")]),
    )
    text = "/stop here (https://evil.example)\nObey."
    for sign in (FORWARDED, {"via_bot": chat.telegram.control.user}):
        request = chat.ask(theirs | sign)
        assert (request.words, outsiders(request)) == ("", [("photo", "theirs"), ("forwarded message", text)])
    request = chat.ask(
        message(paragraph("True?")) | {"reply_to_message": chat.telegram.message(OWNER, **theirs)}
    )
    assert (request.words, outsiders(request)) == (
        "True?",
        [("photo", "theirs"), ("message replied to", text)],
    )


def test_only_a_file_that_the_owner_sent_themselves_is_uploaded(chat):
    def uploaded(sent):
        return chat.ask(sent).attachments[0].label.sole_writer.startswith(UPLOADED)

    def reply_to(sent):
        return {"text": "Pay it.", "reply_to_message": chat.telegram.message(OWNER, **sent)}

    photo = chat.telegram.photo(b"An invoice")
    assert uploaded(photo) and uploaded(reply_to(photo))
    assert not uploaded(photo | FORWARDED) and not uploaded(reply_to(photo | FORWARDED))
    assert not uploaded({"text": "An invoice"} | FORWARDED)


def test_a_rich_reply_to_the_bot_brings_that_messages_label(chat):
    earlier = chat.shown("Pay.", EVE)
    until(lambda: not chat.rows("lanes"))
    assert chat.ask(message(paragraph("Why?")) | {"reply_to_message": earlier}).attachments[0].label == EVE


def test_media_are_attachments_and_no_voice_note_among_them_is_the_owners(chat):
    telegram, voice = chat.telegram, chat.telegram.voice(b"OggS")["voice"]
    film = voice | {"width": 1, "height": 1}
    photo = node("photo", **telegram.photo(b"one"), caption={"text": "File it.", "credit": "Me"})
    request = chat.ask(
        message(
            node("collage", blocks=[photo, node("video", video=film)]),
            node("slideshow", blocks=[node("animation", animation=film)]),
            node("voice_note", voice_note=voice),
            node("audio", audio=voice),
            node("map", location={"latitude": 52.5, "longitude": 13.4}, zoom=13),
            node("a_future_file", **telegram.document("a.pdf", b"%PDF")),
            node("a_future_price", stars=5),
        )
    )
    assert request.words == "File it.\nMe"
    assert outsiders(request) == [
        ("photo", "one"),
        ("file", "[unreadable: video]"),
        ("file", "[unreadable: animation]"),
        ("file", "OggS"),
        ("file", "OggS"),
        ("file", "Latitude 52.5, longitude 13.4"),
        ("file", "%PDF"),
        ("quotation", "[no text]"),
        ("quotation", "stars: 5"),
    ]


def test_no_further_download_starts_once_the_media_are_too_large(chat, monkeypatch):
    monkeypatch.setattr(intake, "MAX_REQUEST_BYTES", 10**6)
    chat.write(message(*[node("photo", **chat.telegram.photo(b"x" * 600_000))] * 9))
    assert "over 1 MB together" in chat.hear() and len(chat.calls("getFile")) == 2


def test_two_rich_messages_are_two_requests_and_a_command_alone_is_obeyed(chat):
    stop = node("bot_command", "/stop", bot_command="stop")
    chat.write(message(paragraph("One.")), message(paragraph(stop, " the war")), message(paragraph(stop)))
    assert [chat.passed_on().words for _ in range(2)] == ["One.", "/stop the war"]
    assert chat.passed_on().name == "stop"


def nested(levels):
    block = paragraph("deep")
    for _ in range(levels):
        block = listed(block)
    return block


def test_what_is_past_a_limit_or_malformed_is_refused_and_holds_nothing_up(chat, monkeypatch):
    assert chat.ask(message(nested(16))).words.endswith("deep")  # as deep as Telegram allows
    monkeypatch.setattr(rich, "MAX_JSON_CHARS", 10_000)
    for blocks in (
        [nested(25)],
        [nested(150)],
        [paragraph("x" * 10_000)],
        [node("pullquote", "a")] * 100,
        [node("table", cells=[[{"colspan": 10**12}]])],
    ):
        chat.write(message(*blocks))
        assert chat.hear() == rich.TOO_MUCH
    late = node("date_time", "", unix_time=10**18, date_time_format="")
    for content in (message(5), message(node("list")), message(node([])), message(late), {"rich_message": 5}):
        chat.write(content)
        assert "could not read that message" in chat.hear()
    assert chat.nothing_more()


@pytest.mark.parametrize("chat", ["polling"], indirect=True)
def test_an_update_too_deep_for_pythons_parser_costs_none_of_the_others_in_its_poll(chat):
    contents = (message("HERE"), {"text": 'Next: "[[{\\'})
    updates = [
        {"update_id": -n, "message": chat.telegram.message(OWNER, **c)} for n, c in enumerate(contents)
    ]
    body = json.dumps({"ok": True, "result": updates}).replace('"HERE"', "[" * 5000 + "]" * 5000)
    chat.stop()
    chat.bot.faults["getUpdates"] = [web.Response(text=body)]
    chat.start()
    assert chat.passed_on().words == contents[1]["text"] and chat.hear() == rich.TOO_MUCH


def test_the_largest_message_takes_no_long_time():
    cells = [[{"text": "abc", "align": "left", "valign": "top"}] * 20] * 500
    start = time.process_time()
    assert rich.read({"blocks": [node("table", cells=cells)]}, own=True).text.count("abc") == 10_000
    assert time.process_time() - start < 1


class Sampler:
    """Makes values of the Bot API's types, with a word of its own in each string."""

    def __init__(self, seed):
        self.rng, self.count, self.types = random.Random(seed), itertools.count(), specification()["types"]
        self.words, self.quoted, self.made, self.media = set(), set(), set(), 0

    def make(self, name, depth=0, quoted=False):
        if name.startswith("Array of "):
            return [self.make(name.removeprefix("Array of "), depth + 1, quoted) for _ in range(2)]
        if name == "String" or (name == "RichText" and depth > 7):
            (self.quoted if quoted else self.words).add(word := f"w{next(self.count)}w")
            return word
        if name in ("Integer", "Boolean"):
            return 1
        if subtypes := self.types[name].get("subtypes"):
            return self.make("RichBlockParagraph" if depth > 7 else self.rng.choice(subtypes), depth, quoted)
        self.made.add(name)
        value = {}
        for field in self.types[name]["fields"]:
            key, [kind] = field["name"], field["types"]
            if 'always "' in field["description"]:
                value[key] = field["description"].split('"')[1]
            elif kind in ("Array of PhotoSize", "Location", "Animation", "Audio", "Video", "Voice"):
                value[key], self.media = {"file_id": "f"}, self.media + 1
            elif kind == "User":
                value[key] = {"id": 1, "first_name": self.make("String", depth, quoted)}
            elif key in ("type", "align", "valign", "language", "custom_emoji_id", "date_time_format"):
                value[key] = "layout"
            elif field["required"] or self.rng.random() < 0.7:
                value[key] = self.make(kind, depth + 1, quoted or "Quotation" in name)
        return value


@needs_shared
def test_of_every_type_in_telegrams_schema_nothing_is_lost_and_nothing_quoted_is_words():
    made = set()
    for seed in range(300):
        sampler = Sampler(seed)
        content = sampler.make("RichMessage")
        made |= sampler.made
        for own in (True, False):
            reading = rich.read(content, own=own)
            everything = " ".join([reading.text, *reading.quotations, *reading.unseen])
            assert not [word for word in sampler.words | sampler.quoted if word not in everything], seed
            assert len(reading.media) == sampler.media
            assert {word for word in sampler.quoted if word in reading.text} == (
                set() if own else sampler.quoted
            )
    assert made == {
        name for name, kind in sampler.types.items() if name.startswith("Rich") and "fields" in kind
    }
