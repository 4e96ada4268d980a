"""What was made under an earlier release, and still has to work."""

from contextlib import closing

import pytest
from assistant import BOB, EVE, letter
from pratique.core.storage.restoring import STORE, carry_costs
from pratique.core.storage.store import Store
from pratique.orchestrator.plan import conventions

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["Invoice", "Expense", "Memory", "Reminder", "Mail", "Hit"])
def test_a_plans_own_class_is_shown_whole_whatever_its_name(assistant, name):
    assistant.reader = lambda *_: [{"vendor": "Acme", "amount": "5"}]
    schema = f"class {name}(BaseModel):\n    vendor: str\n    amount: str\n"
    assistant.run(f"{schema}found = extract('Who?', 'text', list[{name}])\nshow(found)\nsay(found[0])")
    assert [reply.text for reply in assistant.replies] == ["1. Acme · 5", '{"vendor": "Acme", "amount": "5"}']


@pytest.mark.parametrize(("changed", "outcome"), [("Say", "finished"), ("Usual", "failed")])
def test_a_waiting_run_goes_on_if_only_what_it_has_said_is_worded_anew(
    assistant, monkeypatch, changed, outcome
):
    """The control changes the text of the act too."""

    def as_before(self, m, name, value, plain, files):
        return (
            "Earlier wording." if name in ("text", "body") else argument(self, m, name, value, plain, files)
        )

    argument = getattr(conventions, changed).argument
    assistant.inbox.append(letter(EVE, "See https://e.example/x"))
    send = f"mail.send(to={BOB!r}, subject=m.body + str(todo.list()), body='Hello.')"
    with monkeypatch.context() as earlier:
        earlier.setattr(getattr(conventions, changed), "argument", as_before)
        assert assistant.run(f"m = mail.search()[0]\nsay(m)\n{send}\ntodo.add('Afterwards')")
    assistant.restart()
    assert not assistant.tap("Approve") and len(assistant.sent) == 1
    assert assistant.outcomes == [outcome]
    assert len(assistant.deps.collection(1, "todo").between()) == (outcome == "finished")


def test_costs_are_carried_into_a_backup_from_before_the_first_cost_and_the_first_numbered_row(tmp_path):
    for folder in (old := tmp_path / "old", new := tmp_path / "new"):
        folder.mkdir()
        Store(folder / STORE).close()
    with closing(Store(old / STORE)) as store:
        store.migrate("mails", ["CREATE TABLE mails (uid INTEGER PRIMARY KEY AUTOINCREMENT)"])
        store.migrate("costs", ["CREATE TABLE costs (month TEXT PRIMARY KEY, micro_usd INTEGER)"])
        store.run("INSERT INTO costs VALUES ('2030-01', 7)")
    assert carry_costs(old, new, "costs")
    with closing(Store(new / STORE)) as store:
        assert tuple(store.one("SELECT * FROM costs")) == ("2030-01", 7)
