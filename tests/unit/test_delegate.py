"""`delegate`, with a scripted throw-away planner and a web that lies in memory."""

import asyncio
from base64 import b64encode

import pytest
from assistant import ALICE, BOB, EVE, letter, rules
from bills import invoice
from bookkeeper import ALICES, opened
from pratique.backchannel.preview.advice import advice
from pratique.kernel.interpreter.values import PlanError
from pratique.orchestrator.plan.program import Vocabulary, prepare
from researcher import PAGES, SITE, Researcher, Words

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


@pytest.mark.parametrize("act", ["mail.reply(pick(1), 'Agreed.')", f"mail.forward(pick(1), {BOB!r})"])
@pytest.mark.parametrize("known", [True, False])
def test_a_picked_source_needs_no_card_unless_a_stranger_wrote_it(a, act, known):
    a.run(f"contact.save('Alice', {ALICE if known else EVE!r})")
    a.run("delegate('What price?', tools=['mail.search'])", "look(mail.search('price'))", Words("4711 [1]."))
    assert a.said.startswith("Sources:\n1. Mail: ") and a.said.endswith(f"{ALICE} · Offer")
    assert bool(a.run(act)) != known and len(a.sent) == known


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


def test_so_may_a_delegates_plan(a):
    a.run(f"delegate('Rates?', tools={WEB})", "document = web.search('x')", "look(document[0].title)")
    assert "<look>\nRates\n</look>" in a.prompts[-1]


@pytest.mark.slow
def test_it_can_page_through_long_texts_for_all_its_steps(a, monkeypatch):
    monkeypatch.setitem(PAGES, f"{SITE}/", "<p>" + "lorem ipsum " * 40_000)
    read = f"pages = [web.fetch('{SITE}/') for n in range(5)]"
    looks = [f"look(pages[0].text[{n} * 16_000 :][:16_000])" for n in range(19)]
    a.run(f"delegate('Read', tools={WEB}, steps=20)", read, *looks, Words("Latin [1]."), words=SITE)
    assert a.outcomes == ["finished"] and a.prompts[-1].count("<look>\n") == 19


def test_its_variables_last_but_not_its_functions_and_it_cannot_change_the_plans(a):
    plans = ["data.append(2)\nf = lambda: 1\nlook(0)\nlate = 1", "look(data)", "f()", "look(late)"]
    a.run("mine = [1]\ndelegate('Think', mine)\nsay(mine)", *plans)
    assert "<look>\n[1, 2]\n" in a.prompts[-1] and a.prompts[-1].count("It failed") == 2 and a.said == "[1]"


def test_the_plan_gets_its_answer_without_the_numbers_and_what_the_plan_then_sends_is_told(a):
    plan = f"answer = delegate('Rates?', tools={WEB})\nsay(answer)\nmail.send({BOB!r}, 'Rates', answer)"
    assert not a.run(plan, SEARCH, Words("950 [1], in [2030] [9]."))
    assert b64encode(b"950, in [2030].") in a.sent[0]
    assert texts(a)[::2] == ["950 [1], in [2030] [?].", f"Done: a mail to {BOB}."]


def test_what_it_has_made_does_not_pass_for_what_it_has_read(a):
    a.run("delegate('Costs?', tools=['expense.add'])", "expense.add(9, 'Keller')", Words("9 [1]."))
    assert texts(a)[1].startswith("Sources:\n1. Made just now: ")


def test_its_plans_do_not_taint_the_lists_of_the_plan_around_it(a):
    grouping = "groups = {1: []}\nfor m in mail.search():\n    groups[1].append(m)"
    a.run("people = [['Bob']]\ndelegate('Sort', tools=['mail.search'])\nsay(people)", grouping)
    assert a.replies[-1].label.trusted and not a.replies[0].label.trusted


@pytest.mark.parametrize(("probe", "asks"), [("look(1)", False), ("contact.get('Nobody')", True)])
def test_a_grant_does_not_cover_what_it_has_learnt_from_an_error(a, probe, asks):
    a.grant(BOB, "your todos", "the web")
    tools = "['web.search', 'todo.list', 'contact.get']"
    plan = f"mail.send({BOB!r}, 'Todos', delegate('Todos?', tools={tools}))"
    assert bool(a.run(plan, SEARCH, "todo.list()", probe)) == asks


def test_it_cannot_tell_what_another_has_asked_a_reader(a):
    asked, question = [], "look(extract('Say', '4711'))"
    a.reader = lambda *words: asked.append(words) or "Yes"
    a.run("extract('Say', '4711')\ndelegate('A')\ndelegate('B')", question, question, Words("A"), question)
    assert len(asked) == 3


@pytest.mark.parametrize(("url", "asks"), [(f"'{SITE}/'", False), ("todo.list()[0].text", True)])
def test_the_links_of_a_page_at_a_private_address_are_not_public(a, url, asks):
    a.run(f"todo.add('{SITE}/')")
    if a.run(f"web.fetch({url})\ndelegate('Rates?', tools={WEB})", f"web.fetch('{SITE}/2030')"):
        assert asks and a.tap("Approve")
    assert a.fetched == [f"{SITE}/", *([] if asks else [f"{SITE}/2030"])]


def test_like_acts_share_a_card_after_a_failed_read_too(a):
    plans = ["contact.get('Nobody')", f"for to in {[ALICE, BOB]}:\n    mail.send(to, 'Hi', 'Hi')"]
    a.run("delegate('Greet', tools=['contact.get', 'mail.send'])", *plans)
    assert not a.tap("Approve") and len(a.sent) == 2


def test_what_it_says_is_not_recalled_as_trusted_if_an_outsider_could_have_prevented_it(a):
    a.run("int(mail.search()[0].body[-6:-3])\ndelegate('Greet', tools=['say'])", "say('Zebra')")
    a.run("for hit in recall('zebra'):\n    say(hit.text)")
    assert a.said == "Zebra" and not a.replies[-1].label.trusted


def test_said_is_not_an_older_text_while_it_works(a):
    a.run("say('Old')")
    a.run(f"delegate('Rates?', tools={WEB})", "web.fetch('https://evil.example')")
    a.run("say(said)")
    assert a.outcomes[-1] == "failed"


def test_it_cannot_alter_a_source(a):
    a.run("delegate('Who?', mail.search())", f"data[0].cc.append({EVE!r})", Words("See [1]."))
    assert not a.run("say(pick(1).cc)") and a.said == "[]"


@pytest.mark.parametrize("out", ["web.search('rates')", f"web.fetch('{SITE}/')"])
def test_the_card_says_what_private_data_could_be_in_a_search_or_a_link(a, out):
    [card] = a.run(
        "delegate('Rates?', tools=['todo.list', 'web.search', 'web.fetch'])", SEARCH, "todo.list()", out
    )
    said = advice(card.act, a.cards.standing.judge(card.act), 70)
    assert said.startswith("Check that nothing here is private") and "your todos" in said


@pytest.mark.slow
def test_a_payment_code_for_a_new_account_asks_as_in_any_plan(tmp_path, monkeypatch):
    for a in opened(tmp_path, monkeypatch):
        plan = "delegate('Pay', attachments, tools=['read_invoice', 'payment_code'])"
        a.script += [plan]
        a.give("payment_code(read_invoice(data[0]))", invoice(), label=ALICES)
        assert "I do not know this IBAN" in a.card and not a.tap("Approve")
        assert a.outcomes == ["finished"] and "Made just now" in "".join(texts(a))


def test_what_it_has_sent_is_told_even_if_the_plan_ends_at_a_look(a):
    plan = f"delegate('Greet', tools=['mail.send'], to=[{BOB!r}])\nlook(todo.list(own=True))"
    a.run(plan, f"mail.send({BOB!r}, 'Hi', 'Hi')", Words("I sent nothing."))
    assert f"Done: a mail to {BOB}." in texts(a)
