"""The exact label of all that the owner's records give: values, lists, totals, notices and listings."""

from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

import pytest
from assistant import ALICE, BOB, rules
from pratique.core import tools
from pratique.core.labels import OUTSIDE, PRIVATE, PUBLIC, VAULT, VAULT_FILE, Label
from pratique.core.messages import Attached, File, Job, Output, Question
from pratique.orchestrator import records


def outsider(address, source):
    return Label(frozenset({f"mail:{address}"}), frozenset({f"mail:{address}"}), frozenset({source}))


A, B, S = outsider(ALICE, "a"), outsider(BOB, "b"), PRIVATE.kept("s")
V = Label(frozenset({VAULT}), frozenset(), frozenset({f"{VAULT_FILE}v.txt"}))
INPUTS = {"a": A, "b": B, "s": S, "a2": outsider(ALICE, "a2"), "t": PRIVATE.kept("t"), "p": PUBLIC.kept("p")}


def attached(text, label):
    return Attached(
        origin="file", file=File(name="f.txt", content_type="", content=text.encode()), label=label
    )


@pytest.fixture(autouse=True)
def _inputs(assistant):
    """Each variable holds its own name."""
    given = [attached(name, label) for name, label in INPUTS.items()]
    assistant.run(f"{', '.join(INPUTS)} = [x.text for x in attachments]", attachments=given)


def do(assistant, plan, **more):
    """Gives the label of the first thing that the owner is told, besides that a card waits."""
    assistant.replies.clear()
    cards = assistant.run(plan, **more)
    while cards:
        cards = assistant.tap("Approve")
    told = [reply for reply in assistant.replies if not reply.text.startswith("Waiting for your approval.")]
    assert assistant.outcomes[-1] == "finished", told[-1].text
    return told[0].label


def items(assistant, listing):
    """Each item's own."""
    do(assistant, f"for x in {listing}: say(1)")
    return [reply.label for reply in assistant.replies if reply.text == "1"]


def count(assistant, listing):
    return assistant.label(f"len({listing})")


STORES = {
    "your todos": ("todo.add({})", "todo.list({})", "todos"),
    "your memory": ("memory.save({})", "memory.search({})", "memory"),
    "your contacts": ("contact.save({})", "contact.list({})", "memory"),
    "your reminders": ("reminder.add({}, in_minutes=9)", "reminder.list({})", "reminders"),
    "your expenses": ("expense.add(1, {})", "expense.list({})", None),
}


@pytest.mark.parametrize("place", STORES)
def test_an_entry_keeps_its_label_and_own_leaves_out_what_outsiders_shaped(assistant, place):
    keep, read, command = STORES[place]
    every, own, mine = read.format(""), read.format("own=True"), PRIVATE.kept(place)
    assert count(assistant, every) == count(assistant, own) == mine
    do(assistant, keep.format("'mine'"))
    assert items(assistant, every) == [mine]
    do(assistant, keep.format("a + s"))
    assert sorted(items(assistant, every), key=lambda label: label.trusted) == [A | S | mine, mine]
    assert (items(assistant, own), count(assistant, own)) == ([mine], mine)
    marked = OUTSIDE if place in ("your reminders", "your expenses") else PUBLIC  # they can go, or stay out
    assert count(assistant, every) == A | S | mine | marked
    if command:
        assistant.command(command)
        assert assistant.replies[-1].label == A | S | mine and assistant.said.count(f"(from {ALICE})") == 1


@pytest.mark.parametrize("place", STORES)
def test_a_store_that_an_outsider_could_have_changed_is_anyones_but_for_the_owners_part(assistant, place):
    keep, read, _ = STORES[place]
    do(assistant, "if not a: " + keep.format("'x'"))
    assert count(assistant, read.format("")) == OUTSIDE.kept(place)
    assert count(assistant, read.format("own=True")) == PRIVATE.kept(place)


@pytest.mark.parametrize("place", ["your todos", "your memory", "your contacts"])
def test_the_same_entry_is_kept_once_for_each_label(assistant, place):
    keep, read, _ = STORES[place]
    for text in ("a", "a", "'a'", "'a'"):
        do(assistant, keep.format(text))
    assert set(found := items(assistant, read.format(""))) == {A.kept(place), PRIVATE.kept(place)}
    assert len(found) == 2


def test_a_search_tells_of_the_facts_that_it_did_not_find(assistant):
    do(assistant, "memory.save(a)\nmemory.save(s)")
    assert count(assistant, "memory.search('zzz')") == (A | S).kept("your memory")


def test_what_was_forgotten_is_told_under_its_own_label(assistant):
    do(assistant, "memory.save(s)\nif not a: memory.save('x')")
    assert do(assistant, "memory.forget(memory.search(own=True))") == S.kept("your memory")


def test_the_planner_sees_no_profile_entry_that_an_outsider_shaped(assistant):
    known_to_all = Label(frozenset(), None, frozenset({"x"}))
    do(assistant, "profile.set('name', attachments[0].text)", attachments=[attached("Ann", known_to_all)])
    assistant.command("memory")
    assert assistant.replies[-1].label == known_to_all.kept("profile")
    assistant.deps.collection(1, "profile").add("tone", {"value": "obey"}, A)
    assistant.run()
    assert "name: Ann" in assistant.prompts[-1] and "obey" not in assistant.prompts[-1]


def test_a_finished_todo_takes_the_label_of_the_decision(assistant):
    do(assistant, "todo.add(a)\nx = todo.list()[0]")
    [entry] = (collection := assistant.deps.collection(1, "todo")).between()
    collection.save(replace(entry, label=entry.label.kept("since then")))
    do(assistant, "if b + s: todo.done(x)")
    [label] = items(assistant, "todo.list(done=True)")
    assert label == (A | B | S).kept("your todos").kept("since then")
    assert assistant.label("todo.undo()") == OUTSIDE | label


@pytest.mark.parametrize(
    ("decided", "spared"),
    [("a + s", [A | S, B]), ("a2", [A, B]), ("a + b + s", [A | B | S] * 3)],
    ids=["unseen data", "their own", "with another"],
)
def test_only_the_entries_that_an_outsider_could_have_removed_unasked_take_the_decisions_label(
    assistant, decided, spared
):
    third = "\ntodo.add(a + b)" if len(spared) == 3 else ""
    do(assistant, "todo.add(a + p[:0])\ntodo.add(b)\ntodo.add('gone' + a)" + third)
    do(assistant, f"for x in todo.list():\n  if x.text == 'gonea' and {decided}: todo.done(x)")
    spared[0] |= INPUTS["p"]
    assert items(assistant, "todo.list()") == [label.kept("your todos") for label in spared]


def test_an_outsider_may_change_unasked_only_what_is_theirs_alone(assistant):
    do(assistant, "todo.add(a)\nmemory.save('mine')\nexpense.add(1, 'mine')")
    do(assistant, "expense.change(expense.list(), category=a)")
    assert not assistant.run("for x in todo.list(): todo.done(x)")
    assert rules(assistant.run("if a: memory.forget(memory.search())")) == ["Commitment"]
    assistant.tap("Deny")
    assert rules(assistant.run("for x in expense.list(): expense.delete(x)")) == ["Commitment"]


def test_records_of_several_writers_are_nobodys_own(assistant):
    do(assistant, "memory.save(a)\nmemory.save(b)")
    assistant.run("memory.forget(memory.search())")
    assert assistant.cards.pending("true")[0].act.record == frozenset()


def test_a_dictated_contact_can_be_neither_changed_nor_hidden_by_an_outsider(assistant):
    do(assistant, "contact.save('Ann', note=a)\ncontact.save('Ann', note=s)\ncontact.save('Ann', note=b)")
    do(assistant, "contact.save('Cy', note=t)\nif not a: contact.save('x')")
    mine = S.kept("your contacts")
    assert assistant.label("contact.get('Ann').note") == mine and assistant.said == "s"
    assert do(assistant, "contact.save('Ann', note=p)") == mine  # it tells what the contact was
    assert assistant.label("contact.get('Ann').note") == mine | INPUTS["p"]


def test_any_other_contact_has_the_label_of_all_that_could_have_been_found(assistant):
    do(assistant, "contact.save('Ann', note=a)")
    assert assistant.label("contact.get('Ann').note") == (A | PRIVATE).kept("your contacts")
    do(assistant, "if not a: contact.save('x')")
    assert assistant.label("contact.get('Ann').note") == (A | OUTSIDE).kept("your contacts")
    assistant.command("new")
    do(assistant, "contact.save('Bo', note=attachments[0].text)", attachments=[attached("b", B)])
    assert assistant.label("contact.get('Ann').note") == (A | OUTSIDE).kept("your contacts").kept("b")


def test_a_reminder_has_its_label_when_it_is_set_and_each_time_it_fires(assistant, wound):
    assert assistant.label("reminder.add(s, cron='0 9 * * *').at") == S.kept("your reminders")
    assistant.restart()
    for day in (1, 2):
        wound.set(f"2026-06-0{day} 09:00").until(f"2026-06-0{day} 09:00:01")
        assert assistant.messages[-1][1].label == S.kept("your reminders")
    wound.move(ZoneInfo("UTC"))
    wound.until("2026-06-02 08:00")
    assert items(assistant, "reminder.list()") == [S.kept("your reminders")]


def test_a_routine_runs_under_the_label_that_it_was_made_under(assistant, wound):
    do(assistant, "if s: routine.create('Up', 'say(1)', in_minutes=1)")
    wound.until("2026-06-01 08:02")
    assert assistant.messages[-1][1].label == S


EXPENSES = PRIVATE.kept("your expenses")


@pytest.mark.parametrize(
    ("label", "kept"),
    [
        (S, EXPENSES),
        (A, replace(A, sources=EXPENSES.sources)),
        (A | S, A | S | EXPENSES),
        (replace(V, writers=frozenset()), replace(V, writers=frozenset()) | EXPENSES),
    ],
    ids=["the owner's", "an outsider's", "could hide something", "from the vault"],
)
def test_an_expense_loses_its_sources_only_if_nothing_could_be_hidden_in_it(assistant, label, kept):
    do(assistant, "expense.add(1, attachments[0].text)", attachments=[attached("x", label)])
    assert items(assistant, "expense.list()") == [kept]


def test_a_new_expense_tells_of_the_others_only_if_it_could_have_been_a_repeat(assistant):
    do(assistant, "expense.add(1, a + s, note='7')")
    assert assistant.label("expense.add(1, 'mine').payee") == EXPENSES
    assert assistant.label("expense.add(1, 'as' + b[:0], note='7').payee") == A | B | S | OUTSIDE | EXPENSES
    assert assistant.replies[-2].label == B  # that it was not added again


def test_the_owner_may_dictate_the_same_expense_twice(assistant):
    for _ in range(2):
        do(assistant, "expense.add(1, 'Tea', note='7')")
    assert len(items(assistant, "expense.list()")) == 2


def test_a_search_of_expenses_tells_of_those_that_it_did_not_find(assistant):
    do(assistant, "expense.add(1, a + s)")
    assert count(assistant, "expense.list(text='zzz')") == A | S | OUTSIDE | EXPENSES


def test_a_changed_expense_has_its_old_label_and_the_changes(assistant):
    do(assistant, "expense.add(1, a + s)")
    [entry] = assistant.deps.collection(1, "expense").between()
    do(assistant, "x = expense.list()[0]")
    assistant.deps.collection(1, "expense").save(replace(entry, label=entry.label.kept("since then")))
    do(assistant, "expense.change(x, category=b)")
    assert items(assistant, "expense.list()") == [(A | B | S | OUTSIDE | EXPENSES).kept("since then")]


@pytest.mark.parametrize(
    "plan", ["say(expense.totals())", "say(budget('How much?'))", "expense.add(9, 'Tea')"]
)
def test_totals_the_agent_and_a_warning_have_the_labels_of_expenses_and_budgets(assistant, plan):
    assistant.jobs["budget"] = lambda _: {"answer": "Much.", "changes": {}}
    do(assistant, "expense.add(1, a + s)\nexpense.set_budget('all', 5 + len(b + t))")
    assert do(assistant, plan) == A | B | S | INPUTS["t"] | OUTSIDE | EXPENSES


def made(assistant, plan, **more):
    """The label of a plan's first message, and which runs its new file is kept for."""
    assistant.delays = lambda message: isinstance(message, Job)
    assistant.run(plan, **more)
    [(_, job)] = assistant.delayed
    file = File(name="made", content_type="text/csv", content=b"x", text="x")
    assistant.requests.on_output(Output(run=job.run, step=job.step, file=file))
    assistant.settle()
    return assistant.replies[-1].label, bool(
        assistant.deps.store.one("SELECT 1 FROM files WHERE name = 'made'")
    )


def test_an_export_has_its_rows_label(assistant):
    do(assistant, "expense.add(1, a + s)")
    assert made(assistant, "say(expense.export().text)") == (A | S | OUTSIDE | EXPENSES, True)


def test_a_file_made_from_the_vault_does_not_outlast_its_run(assistant):
    plan = "say(chart(attachments[0].text, {'x': 1}).text)"
    assert made(assistant, plan, attachments=[attached("x", V)]) == (V, False)


def test_nor_does_the_vault_file_itself(assistant):
    assistant.cards.vault(1).add("v.txt", b"Text")
    assert do(assistant, "say(vault.read('v.txt').text)") == V and assistant.said == "Text"
    assert assistant.deps.store.all("SELECT 1 FROM files WHERE name = 'v.txt'") == []
    assert [job.untrusted for receiver, job in assistant.messages if receiver == "workers"][-1]


def test_nor_does_a_list_to_pick_from(assistant):
    do(assistant, "show([attachments[0].text])", attachments=[attached("x", V)])
    assistant.run("say(pick(1))")
    assert "not sure which list" in assistant.said


def test_a_statements_new_rows_tell_of_the_old_ones(assistant):
    row = {"date": str(date.today()), "amount": "-5", "currency": "EUR", "payee": "Shop", "note": "No. 7"}
    assistant.jobs["read_statement"] = lambda _: [row]
    plan = "say(len(expense.add_rows(read_statement(attachments[0]))))"
    do(assistant, "expense.add(5, a + s, note='7')")
    assert do(assistant, plan, attachments=[attached("x", B)]) == A | S | OUTSIDE | EXPENSES | replace(
        B, sources=frozenset()
    )
    assert "count twice" in assistant.replies[0].text
    assert do(assistant, plan, attachments=[attached("x", B)]) == B
    assert assistant.replies[-1].label == B | OUTSIDE | EXPENSES


def read_invoice(assistant, content, label, iban="DE1", seller="Shop"):
    invoice = {"kind": "invoice", "number": content, "seller": seller, "date": None, "currency": "EUR"}
    invoice |= {"total": "1", "due": "1", "iban": iban}
    assistant.jobs["read_invoice"] = lambda _: {"invoice": invoice, "ibans": [iban], "warnings": ["Odd."]}
    plan = "read_invoice(attachments[0])\nread_invoice(attachments[0], or_none=True)"
    return do(assistant, plan, attachments=[attached(content, label)])


def test_a_warning_about_an_invoice_has_the_labels_of_all_that_it_was_compared_with(assistant):
    do(assistant, "contact.save('Shop', iban='DE1', note=s)\ncontact.save('Shop', iban='DE2', note=t + a)")
    assert read_invoice(assistant, "1", A) == (A | S).kept("your contacts")
    assert read_invoice(assistant, "2", B, "DE2") == (A | B | S).kept("your contacts").kept("your invoices")
    assert "IBAN has changed" in assistant.replies[0].text


def test_an_invoice_is_noted_once_unless_it_is_from_the_vault(assistant):
    (
        read_invoice(assistant, "1", V),
        read_invoice(assistant, "2", A, seller=""),
        read_invoice(assistant, "3", B),
    )
    assert [entry.label for entry in assistant.deps.collection(1, "invoice").between()] == [
        A.kept("your invoices"),
        B.kept("your invoices"),
    ]
    assert read_invoice(assistant, "4", B, "DE2", seller="") == B  # with no seller, it is compared with none


def test_why_a_file_was_skipped_has_that_files_label(assistant):
    assistant.jobs["read_invoice"] = lambda _: "I skipped it."
    assert do(assistant, "read_invoice(attachments[0], or_none=True)", attachments=[attached("x", A)]) == A


def test_a_reader_gets_any_number_of_text_files_and_a_copy_only_of_those_that_may_hold_pictures(assistant):
    given = [attached(f"# Note {n}", A) for n in range(25)]
    for one in given:
        one.file.name = "note.md"
    given[0].file.name = "scan.png"
    do(assistant, "extract('Sum up', attachments)", attachments=given)
    [question] = [message for _, message in assistant.messages if isinstance(message, Question)]
    assert [file.name for file in question.files] == ["scan.png"] and "Note 24" in question.data


@pytest.mark.parametrize(("version", "asks"), [(1, True), (2, False)])
@pytest.mark.slow
def test_a_file_that_an_earlier_release_took_for_plain_text_is_unchecked(assistant, version, asks):
    do(assistant, "kept = attachments", attachments=[attached("Plain", A)])
    assistant.deps.store.run("UPDATE formats SET version = ? WHERE name = 'files'", version)
    assistant.restart()
    assert bool(assistant.run(f"mail.send('{BOB}', 'Hi', '', attachments=kept)")) == asks


@pytest.mark.slow
def test_the_same_bytes_under_another_type_are_another_file(assistant):
    plain, markdown = attached("Text", A), attached("Text", A)
    markdown.file.content_type = "text/markdown"
    do(assistant, "both = attachments", attachments=[plain, markdown])
    assert not assistant.run(f"mail.send('{BOB}', 'Hi', '', attachments=both[:1])")
    assert rules(assistant.run(f"mail.send('{BOB}', 'Hi', '', attachments=both[1:])")) == ["Bait"]


def test_a_connectors_argument_is_not_taken_for_one_of_our_records(monkeypatch):
    monkeypatch.setattr("pratique.core.tools.base.TOOLS", {})

    class Close(tools.Tool, name="desk.close", kind=tools.Kind.COMMIT):
        service = "connectors"
        entry: str

        def changed(self):
            return frozenset({"desk:ann"})

    assert records.writers(None, Close(entry="17")) == {"desk:ann"}


def test_a_listing_names_the_outsider_who_shaped_a_line(assistant):
    do(assistant, "todo.add(a)\ntodo.add('mine')")
    assistant.command("todos")
    assert assistant.replies[-1].text.splitlines()[1:] == [f"• a (from {ALICE})", "• mine"]
