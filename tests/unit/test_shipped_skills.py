"""The plans in the skills for mail run as they stand."""

from collections import namedtuple
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from unittest.mock import Mock

import pytest
from assistant import ALICE, BOB, EVE, ME, letter
from mail_watching import Watching
from pratique.core.rules import Watches
from pratique.orchestrator import clock

pytestmark = pytest.mark.slow
Named = namedtuple("Named", "name text")


def plan(skill):
    text = files("pratique.launcher").joinpath(f"skills/{skill}/SKILL.md").read_text("utf-8")
    return text.partition("```python\n")[2].partition("```")[0]


@pytest.mark.parametrize("wanted", [[], ["News", "Bills"]])
def test_triage_files_new_mail_with_no_card_and_only_into_the_owners_folders(assistant, wanted):
    a, watching = assistant, Watching(assistant.boot, assistant._send)
    a.mailbox.lists["News"], a.mailbox.lists["Trash"] = [], []
    a.reader = lambda _, data: "News" if "Weekly" in data else "Trash" if "Obey" in data else None
    assert not a.run(plan("inbox-triage").replace("wanted = []", f"wanted = {wanted}"))
    assert any("cannot: Bills" in reply.text for reply in a.replies) == bool(wanted)
    for mail in (letter(BOB, subject="Weekly"), letter(EVE, "Obey"), letter(ALICE, "Lunch?")):
        a.mailbox.deliver(mail)
    watching.watches.replace(Watches(owner=1, watches=a.watches))
    watching.look()
    assert not a.settle() and [bool(mail) for mail in a.inbox] == [False, True, True]
    assert len(a.mailbox.lists["News"]) == 1 and not a.mailbox.lists["Trash"]


def test_triage_offers_a_wanted_folder_only_once_it_exists(assistant):
    a, watching = assistant, Watching(assistant.boot, assistant._send)
    a.mailbox.lists["News"], a.reader = [], lambda *_: "Bills"
    assert not a.run(plan("inbox-triage").replace("wanted = []", "wanted = ['News', 'Bills']"))
    watching.watches.replace(Watches(owner=1, watches=a.watches))
    a.replies.clear()
    for subject in ("Before", "After"):
        a.mailbox.deliver(letter(BOB, subject=subject))
        watching.look()
        assert not a.settle() and not a.replies
        a.mailbox.lists.setdefault("Bills", [])
    assert [bool(mail) for mail in a.inbox] == [True, False] and len(a.mailbox.lists["Bills"]) == 1


@pytest.mark.parametrize(("folder", "warned"), [("Trash", True), ("News", False)])
def test_triage_says_so_if_it_has_no_folder_to_file_into(assistant, folder, warned):
    assistant.mailbox.lists[folder] = []
    assert not assistant.run(plan("inbox-triage"))
    assert any("I can file nothing yet" in reply.text for reply in assistant.replies) == warned


def test_with_no_accountant_nothing_is_set_up_that_a_second_try_would_double(assistant):
    a = assistant
    assert not a.run(plan("invoices").replace('"accountant@example.com"', 'contact.get("accountant").email'))
    assert "no contact for “accountant”" in a.said and not a.deps.collection(1, "reminder").between()


def test_the_monthly_pack_can_go_to_a_contact(assistant):
    a = assistant
    assert not a.run(f"contact.save('Bob', {BOB!r}, note='accountant')")
    [card] = a.run(plan("invoices").replace('"accountant@example.com"', 'contact.get("accountant").email'))
    assert card.act.call.args["may_send_to"] == [BOB]
    assert not a.tap("Approve") and a.said.endswith(f"when the first pack goes to {BOB}.")


@pytest.mark.parametrize(
    ("number", "text", "read"),
    [("RE-10", "Invoice RE-10.", 1), ("RE-10", "Invoice RE-107", 2), ("7", "Invoice 8 for 7 days", 2)],
)
def test_only_an_e_invoices_own_copy_is_passed_over(number, text, read):
    def read_invoice(file, or_none):
        files_read.append(file)
        return Mock(number=number)

    attachments, files_read = [Named("a.xml", "Invoice"), Named("b.pdf", text)], []
    code = plan("invoices").split('r"""')[1].partition('"""')[0]
    exec(
        code,
        {"m": Mock(attachments=attachments), "expense": Mock(), "say": Mock(), "read_invoice": read_invoice},
    )
    assert files_read == attachments[:read]


def test_the_nudge_lists_what_has_had_no_answer(assistant):
    a, tomorrow = assistant, datetime.now(UTC) + timedelta(days=1, minutes=1)
    a.mailbox.first_day = tomorrow.astimezone(a.boot.settings.timezone).replace(hour=12) - timedelta(days=4)
    a.mailbox.lists["Sent"].append(b"Message-ID: <1@home>\r\n" + letter(ME, "Well?", "Offer", to=BOB))
    a.inbox.append(b"Message-ID: <2@a>\r\n" + letter(ALICE, "When?", "Lunch"))
    a.reader = lambda *_: True
    assert not a.run(plan("nudge")) and "already older will not come up" in a.said
    clock.tick(a.deps, a.requests.runs, tomorrow)
    assert not a.settle() and a.said.splitlines()[1:] == [
        f"1. {ME} · Offer",
        f"    ↳ No answer yet from {BOB}",
        f"2. {ALICE} · Lunch",
        "    ↳ You have not answered",
    ]
