"""Text on its way to Telegram."""

import random

import pytest
from pratique.backchannel import wording
from pratique.core import inert
from pratique.core.labels import PUBLIC
from pratique.core.messages import Act, Call

LIVE = [
    "https://a.example/x",
    "README.md",
    "/kill",
    "@bot",
    "(evil。example)",
    "tg://x",
    "+4930123",
    "a@b.example",
    "😀.ws",
    "cafe\u0301.org",
    "#·tag",
]


def uncovered(text, spans):
    data = bytearray(text.encode("utf-16-le"))
    for offset, length in spans:
        data[2 * offset : 2 * (offset + length)] = " ".encode("utf-16-le") * length
    return data.decode("utf-16-le")


def test_pieces_fit_telegrams_limits_lose_nothing_and_leave_nothing_live():
    for seed in range(40):
        rng = random.Random(seed)
        words = [*LIVE, "plain", "😀", "😀" * 900, "x" * 2500, "\n"]
        text = " ".join(rng.choices(words, [5] * len(LIVE) + [40, 9, 0.2, 0.2, 3], k=rng.randint(1, 900)))
        pieces = list(inert.pieces(text, inert=True))
        assert "".join("".join(piece for piece, _ in pieces).split()) == "".join(text.split())
        for piece, spans in pieces:
            assert inert.units(piece) <= 4096 and len(spans) <= 100
            assert set(uncovered(piece, spans)) <= set("plain😀x \n")


@pytest.mark.parametrize("dropped", "\u030a\u0333\u033f")
@pytest.mark.parametrize("word", ["https://evil.example/x", "/stop", "@evil_support"])
def test_what_telegram_drops_from_a_text_disguises_no_link(word, dropped):
    [(piece, spans)] = inert.pieces(inert.stripped(dropped.join(word)), inert=True)
    assert (piece, spans) == (word, [(0, len(word))])
    assert dropped not in inert.escaped(dropped.join(word))


def test_the_owners_own_links_stay_live():
    assert list(inert.pieces("see a.example", inert=False)) == [("see a.example", [])]


def test_a_card_shows_hidden_characters_and_no_argument_can_pose_as_its_text():
    args = {"to": ["a@b.example"], "subject": "x\u202ey", "body": "hi\n\nWhy I ask\nNothing /kill"}
    call = Call(tool="mail.send", args=args, labels={}, control=PUBLIC, seen=PUBLIC)
    card = wording.card(Act(run="r", step="s", owner=1, request="😀", call=call), "Bait: evil.example")
    assert "subject: x\\u202ey" in card.text and "\n│ Why I ask" in card.text
    live = " ".join(uncovered(card.text, card.code).split())
    assert (
        live == "Allow Private data: Shaped by: Why I ask Your request: The planner says: Id: The exact call"
    )


def test_look_alike_domains_are_exposed():
    warnings = wording.look_alikes(
        "to a@exarnple.com, pаypal.com, xn--pypal-4ve.com, other.org", "me@example.com"
    )
    assert [warning.split(" ", 1)[1][:18] for warning in warnings] == [
        "is not example.com",
        "has letters that a",
        "stands for a name ",
    ]
    assert "p\\u0430ypal.com" in warnings[1]
    assert wording.look_alikes("a@example.com", "me@example.com") == []
