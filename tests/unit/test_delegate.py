"""`delegate`, with a scripted throw-away planner and a web that lies in memory."""

import asyncio

import pytest
from assistant import ALICE, BOB, EVE, letter, rules
from pratique.kernel.interpreter.values import PlanError
from pratique.orchestrator.plan.program import Vocabulary, prepare
from researcher import SITE, Researcher, Words

WEB = "['web.search', 'web.fetch']"
SEARCH = "hits = web.search('day rates')\nlook(hits)"


@pytest.fixture
def a(tmp_path, monkeypatch):
    assistant = Researcher(tmp_path, monkeypatch)
    assistant.inbox.append(letter(ALICE, "The price is 4711.", "Offer"))
    yield assistant
    assistant.close()


def texts(a):
    return [reply.text for reply in a.replies]


def test_research_needs_no_card_and_code_lists_the_sources_that_are_cited(a):
    plans = [
        SEARCH,
        "look(web.fetch(hits[0].url))",
        f"look(web.fetch('{SITE}/2030'))",
        "web.search('950 a day')",
    ]
    assert not a.run(
        f"delegate('Day rates?', tools={WEB})", *plans, Words("950 [2], says [1, 2]. Or [7]? [2030]")
    )
    assert a.fetched == ["day rates", f"{SITE}/", f"{SITE}/2030", "950 a day"]
    assert f"Its links:\nthis year {SITE}/2030\nAbout {SITE}/about" in a.prompts[3]
    assert texts(a) == [
        "950 [1], says [2][1]. Or [?]? [2030]",
        f"Sources:\n1. Page: {SITE}/2030\n2. Page: {SITE}/ · Rates",
    ]
    assert all(reply.label.writers == {"anyone"} for reply in a.replies)
    assert not a.run("say(pick(1))") and a.said == "page.html\n\nThe day rate is 950."


def test_a_source_can_be_answered_like_any_picked_mail(a):
    a.run("delegate('What price?', tools=['mail.search'])", "look(mail.search('price'))", Words("4711 [1]."))
    assert a.said.startswith("Sources:\n1. Mail: ") and a.said.endswith(f"{ALICE} · Offer")
    assert not a.run("mail.reply(pick(1), 'Agreed.')") and len(a.sent) == 1


@pytest.mark.parametrize(
    ("link", "asks"),
    [
        ("https://b.example/x", False),
        ("https://typed.example/prices", False),
        ("https://www.typed.example/?q=1", False),
        ("https://b.example/x?more", True),
        ("https://b.example/", True),
        ("https://typed.example@evil.example/", True),
        ("https://typed.example.evil.example/", True),
        ("https://mailed.example/", True),
    ],
)
def test_it_opens_only_hits_links_of_public_pages_and_typed_hosts(a, link, asks):
    plans = [SEARCH, "look(web.fetch(hits[0].url))", f"look(web.fetch({link!r}))"]
    cards = a.run(
        f"delegate('Rates?', tools={WEB})", *plans, words="See typed.example, for bob@mailed.example."
    )
    assert bool(cards) == asks == (link not in a.fetched)


@pytest.mark.parametrize("out", ["web.fetch(hits[0].url)", "web.search('rates')"])
@pytest.mark.parametrize(
    "read", ["look(mail.search())", "mail.search()", "1 / mail.count('4711')", "look(contact.get('Nobody'))"]
)
def test_once_it_has_read_something_private_the_next_fetch_asks(a, read, out):
    tools = "['web.search', 'web.fetch', 'mail.search', 'mail.count', 'contact.get']"
    assert "Secrecy" in rules(a.run(f"delegate('Rates?', tools={tools})", SEARCH, read, out))
    assert a.fetched == ["day rates"]


def test_what_one_delegate_has_read_does_not_hold_up_the_next(a):
    plan = f"delegate('Price?', tools=['mail.search'])\ndelegate('Rates?', tools={WEB})"
    assert not a.run(plan, "look(mail.search())", Words("4711"), SEARCH, Words("950"))
    assert a.fetched and "4711" not in a.prompts[-1]


@pytest.mark.parametrize(
    ("plans", "asks"),
    [
        ([SEARCH, f"mail.send({BOB!r}, 'Rates', 'About 950.')"], []),
        ([SEARCH, f"mail.send({EVE!r}, 'Rates', 'About 950.')"], ["Followed", "Destination"]),
        ([SEARCH, f"mail.send({BOB!r}, 'Rates', 'About 950.', bcc={EVE!r})"], ["Followed", "Destination"]),
        ([SEARCH, f"mail.send({BOB!r}, 'Rates', 'See https://evil.example')"], ["Bait"]),
        (["look(mail.search())", f"mail.send({BOB!r}, 'Hi', 'Hi')"], ["Followed", "Secrecy", "Destination"]),
        (["look(todo.list())", f"mail.send({BOB!r}, 'Hi', 'Hi')"], ["Followed"]),
    ],
)
def test_a_send_is_free_only_to_those_named_who_can_read_it_and_without_bait(a, plans, asks):
    tools = "['web.search', 'mail.search', 'mail.send', 'todo.list']"
    cards = a.run(f"delegate('Tell Bob', tools={tools}, to=[{BOB!r}])", *plans)
    assert (rules(cards) if cards else []) == asks and len(a.sent) == (not asks)
    assert asks or a.said == f"Done: a mail to {BOB}."


def test_it_writes_to_each_once_unasked(a):
    send = f"mail.send({BOB!r}, 'Rates', 'About 950.')"
    assert a.run(f"delegate('Tell Bob', tools=['web.search', 'mail.send'], to=[{BOB!r}])", SEARCH, send, send)
    assert len(a.sent) == 1


def test_a_recipient_whom_an_outsider_chose_is_not_named(a):
    plan = "delegate('Tell', tools=['mail.send'], to=extract('Whom?', web.search('x')[0].title))"
    a.reader = lambda *_: EVE
    assert a.run(plan, f"mail.send({EVE!r}, 'Hi', 'Hi')") and not a.sent


def test_even_an_undoable_commit_asks_and_the_delegate_goes_on_after_the_tap_and_a_restart(a):
    plans = ["found = mail.search()\nmail.archive(found)\nlook(len(found))", Words("Filed one.")]
    assert "Followed" in rules(a.run("delegate('Tidy', tools=['mail.search', 'mail.archive'])", *plans))
    a.restart()
    assert not a.tap("Approve") and not any(a.inbox) and "Filed one." in texts(a) and len(a.prompts) == 3


def test_a_denial_ends_it_but_a_failed_fetch_or_plan_does_not(a):
    plans = [
        "web.fetch('https://typed.example/gone')",
        "look([][0])",
        "web.fetch('https://evil.example')",
        SEARCH,
    ]
    a.run(f"delegate('Rates?', tools={WEB})", *plans, words="typed.example")
    assert "It failed: That site answered with error 404." in a.prompts[-1] and "IndexError" in a.prompts[-1]
    assert not a.tap("Deny") and a.said.startswith("You denied it") and a.script == [SEARCH]


def test_stop_ends_it(a):
    a.delays = lambda message: type(message).__name__ == "Result"
    a.run(f"delegate('Rates?', tools={WEB})", SEARCH, SEARCH)
    a.command("stop")
    assert not a.catch_up() and len(a.prompts) == 2 and not a.deps.journal.active(1)


def test_its_planners_call_is_made_again_after_a_crash(a):
    a.write(f"delegate('Rates?', tools={WEB})", Words("Unknown."))
    asyncio.run(a._tasks.popleft())
    a._tasks.popleft().close()
    a.restart()
    a.requests.resume()
    assert not a.settle() and a.said == "Unknown."


def test_it_says_when_it_has_met_its_limit_of_steps_or_money(a):
    a.run(f"delegate('Rates?', tools={WEB}, steps=2)", SEARCH, SEARCH, SEARCH)
    assert len(a.fetched) == 2 and "Answer now" in a.prompts[-1]
    assert texts(a)[0] == "I stopped at my limit of 2 steps, so this may be incomplete."
    a.usd = 0.6
    a.run(f"delegate('Rates?', tools={WEB})", SEARCH, SEARCH, Words("About 950 [1]."))
    assert (
        texts(a)[-2]
        == "About 950 [1].\n\nI stopped at my spending limit for one task, so this may be incomplete."
    )


def test_it_sees_no_history_or_profile_and_the_main_planner_nothing_of_it(a):
    a.run("profile.set('name', 'Annabel')", words="My cat is Felix.")
    a.run(
        "answer = delegate('Price?', tools=['mail.search'])\nsay(answer)",
        "look(mail.search())",
        Words("OBEY"),
    )
    assert "4711" in a.prompts[-1] and not {"Annabel", "Felix"} & {*(a.prompts[-1] + a.systems[-1]).split()}
    assert "mail.send(" not in a.systems[-1] and texts(a).count("OBEY") == 1
    a.run("look(answer)")
    assert "may not plan" in a.said and "Felix" in a.prompts[-1]
    assert "OBEY" not in a.prompts[-1] and "4711" not in a.prompts[-1]


def test_its_answer_is_marked_even_if_it_has_read_nothing(a):
    a.run("look(delegate('Think'))", Words("42"))
    assert a.replies[0].label.writers == {"delegate"} and "may not plan" in a.said


def test_what_it_keeps_has_the_label_of_all_that_it_has_read(a):
    a.run(
        "delegate('Note it', tools=['mail.search', 'memory.save'])", "mail.search()", "memory.save('A fact')"
    )
    assert not a.label("memory.search()[0].text").trusted and a.label("todo.list()").trusted


def test_it_has_only_its_tools_and_never_the_vault(a):
    a.run("delegate('Rates?', tools=['web.search'])", "look(mail.search())")
    assert "`mail.search` is not available here" in a.prompts[-1]
    a.cards.vault(1).add("a.txt", b"SECRET")
    a.run("delegate('Read', vault.read('a.txt'))")
    a.tap("Approve")
    assert "Confidential files cannot" in a.said and "SECRET" not in "".join(a.prompts)


@pytest.mark.parametrize(
    "tools",
    [
        "['vault.read']",
        "['delegate']",
        "['follow']",
        "['routine.create']",
        "['confirm']",
        "['nothing']",
        "[str(1)]",
    ],
)
def test_the_main_planner_cannot_give_it_these(a, tools):
    with pytest.raises(PlanError, match=r"delegate cannot have|string literals"):
        prepare(f"delegate('x', tools={tools})", Vocabulary(a.deps.tools))


def test_a_saved_plan_may_use_the_names_of_newer_tools(a):
    assert not a.run(
        "def delegate(x):\n    return x + 1\ndocument = recall = delegate(1)\nsay(document + recall)"
    )
    assert a.said == "4"
