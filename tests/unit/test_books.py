"""The books, from a file to the accountant's mail. The parsers are real, and plans are model-written."""

import io
import time
import zipfile
from hashlib import sha256

import pytest
from assistant import BOB, EVE, rules
from bills import ACCOUNTANT, MUELLER, OTHER, invoice, parsed, unpacked
from bookkeeper import ALICES, CODE, EVES, FORGED, OWN, PACK, PAYS, VAULT, by, decoded, opened
from documents import carry_out, file
from pratique.connectors.mail import smtp
from pratique.core import tools
from pratique.core.errors import Refusal
from pratique.core.labels import Label
from pratique.core.storage.store import Store
from pratique.orchestrator.books import pack
from pratique.orchestrator.stores import files
from pratique.workers import jobs
from pydantic import ValidationError
from world import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def a(tmp_path, monkeypatch):
    yield from opened(tmp_path, monkeypatch)


def test_the_natural_plan_gets_rates_currency_and_a_credit_notes_sign_right(a):
    a.book(invoice(nets={19: 100, 7: 200}), invoice("G-1", root="CreditNote", nets={19: 10}))
    a.book(invoice("U-2", "Acme", "", currency="USD", nets={20: 50}))
    a.give("expense.add(119, 'Tea', date=date(2026, 3, 9), tax=Decimal('19.00'))\nexpense.add(5, 'Tip')")
    assert a.value("[[e.amount, e.tax, bool(e.receipt)] for e in expense.list(before=date(2026, 4, 1))]") == [
        ["333.00", "33.00", True],
        ["-11.90", "-1.90", True],
        ["60.00", "10.00", True],
        ["119", "19.00", False],
    ]
    assert a.value("{t.name + t.currency: t.spent for t in expense.totals('vat')}") == {
        "19%EUR": "17.10",
        "7%EUR": "14.00",
        "20%USD": "10.00",
        "?%EUR": "19.00",
    }
    assert a.replies[0].text == "1 expense of that period has no VAT on record, so it adds none."
    assert "is more than the amount" in a.give("expense.add(1, 'Greedy', tax={19: 500})")
    assert a.value("expense.list(text='Greedy')[0].tax") is None


@pytest.mark.parametrize("bill_first", [True, False])
def test_a_bill_and_its_payment_count_once_in_either_order(a, bill_first):
    steps = [lambda: a.book(invoice(), label=ALICES), lambda: a.bank(PAYS)]
    (steps if bill_first else steps[::-1])[0]()
    assert a.amounts("only='unpaid'" if bill_first else "only='no_receipt'") == ["119.00"]
    assert "I matched 1 payment" in steps[bill_first]()
    assert (a.amounts(), a.amounts("only='unpaid'"), a.amounts("only='no_receipt'")) == (["119.00"], [], [])
    stored = a.deps.collection(1, "expense").between()
    assert [entry.label.writers for entry in stored] == [ALICES.writers | OWN.writers] * 2
    assert "already booked" in a.bank(PAYS) and a.amounts() == ["119.00"]
    assert rules(a.run("expense.delete(expense.list())")) == ["Commitment"]
    a.tap("Approve")
    assert "count by themselves again" in a.replies[-2].text and a.amounts("only='no_receipt'") == ["119.00"]


@pytest.mark.parametrize(
    ("bills", "row", "doubt"),
    [
        ([invoice(seller="Eve", iban=OTHER)], PAYS, "another IBAN"),
        ([invoice(iban=OTHER)], PAYS, "another IBAN"),
        ([invoice(seller="Eve", iban="")], PAYS, "the payee differs"),
        ([invoice(day="2026-09-01")], PAYS, "long before"),
        ([invoice()], (*PAYS[:4], "-60.00"), "the amounts differ"),
        ([invoice()], (*PAYS[:3], "RE-1070", "-119.00"), "quotes no number"),
        ([invoice(), invoice("RE-108", day="2026-03-05")], (*PAYS[:3], "", "-119.00"), "others fit as well"),
    ],
    ids=["a stranger", "a forged account", "no account", "late", "a part", "another number", "two bills"],
)
def test_a_doubtful_match_is_told_and_changes_nothing(a, bills, row, doubt):
    a.bank(row)
    [before] = a.deps.collection(1, "expense").between()
    if len(bills) > 1:  # the first alone would be sure
        a.deps.collection(1, "expense").remove([before])
        a.book(*bills, label=EVES)
        told = a.bank(row)
    else:
        told = a.book(*bills, label=EVES)
        assert a.deps.collection(1, "expense").get(before.id) == before
    assert doubt in told and "I matched" not in told and len(a.amounts()) == len(bills) + 1
    a.give("expense.change(expense.list(only='unpaid')[0], paid=date(2026, 3, 10))")
    assert a.amounts() == ["119.00"] * len(bills) and len(a.amounts("only='unpaid'")) == len(bills) - 1


def test_a_payment_that_is_taken_or_made_twice_is_told(a):
    a.bank(PAYS)
    assert f"Eve, RE-107 (from {EVE})\n    ↳ bank: 2026-03-10 119.00 EUR MUELLER" in a.book(
        invoice(seller="Eve"), label=EVES
    )
    assert "settled already" in a.book(invoice(), label=ALICES)
    assert "settled already" in a.bank(("2026-03-11", *PAYS[1:]), ("2026-03-12", *PAYS[1:]))


def test_monthly_bills_with_one_reference_raise_no_doubt(a):
    for month in "345":
        told = a.book(invoice(f"M-{month}", day=f"2026-0{month}-01", reference="Contract 77"))
        told += a.bank((f"2026-0{month}-10", *PAYS[1:3], "Contract 77", "-119.00"))
        assert "I matched 1" in told and "⚠" not in told


def test_a_card_payment_finds_its_photo_and_a_photo_its_invoice(a):
    till = {"seller": "Café Luna", "date": "2026-03-03", "currency": "EUR", "total": "10.70"}
    a.readings = [till | {"taxes": [{"rate": 7, "tax": "0.70"}]}]
    a.book(b"A receipt", name="a.txt")
    rows = [("2026-03-05", name, "", "Card 4711", "-10.70") for name in ("SUMUP *CAFE LUNA", "Kiosk")]
    assert "I matched 1 payment" in a.bank(*rows, ("2026-06-05", "CAFE LUNA", "", "", "-10.70"))
    assert a.value("[e.payee for e in expense.list()]") == ["Café Luna", "Kiosk", "CAFE LUNA"]
    a.book(invoice(), label=ALICES)
    a.readings = [till | {"seller": "MULLER", "number": "RE 107", "date": "2026-03-01", "total": "119"}]
    assert "I did not add 2026-03-01 119.00 EUR MULLER" in a.book(b"A photo", name="a.txt")
    assert "a copy or a forgery" in a.book(invoice(iban=OTHER), label=EVES)
    assert a.amounts("only='unpaid'") == ["119.00"] * 2


def test_money_in_is_no_spending_and_a_refund_is_no_income(a):
    a.book(invoice("G-55", root="CreditNote", nets={19: 10}))
    rows = [
        ("2026-03-10", "MUELLER", MUELLER, "G-55", "11.90"),
        ("2026-03-11", "Client", OTHER, "", "900.00"),
    ]
    a.bank(*rows, ("2026-03-12", "Client", OTHER, "", "-900.00"))
    assert (a.value("[e.amount for e in new]"), a.amounts("only='income'")) == (["900.00"], ["900.00"])
    assert a.amounts() == ["-11.90", "900.00"] and a.value("expense.totals('all')[0].spent") == "888.10"
    a.bank(*rows)
    assert a.amounts("only='income'") == ["900.00"]


def test_the_unpaid_come_with_their_sellers_open_credit_notes(a):
    a.book(invoice(), label=ALICES)
    a.book(invoice("G-1", "Other AG", OTHER, root="CreditNote"), label=ALICES)
    assert "credit notes" not in a.give("expense.list(only='unpaid')")
    a.book(invoice("G-55", root="CreditNote"), label=EVES)
    told = a.give("expense.list(only='unpaid')")
    assert "may cancel or lower" in told and "-119.00 EUR Müller" in told and "Other" not in told
    assert a.replies[0].label.writers >= EVES.writers
    assert a.amounts("only='unpaid'") == ["119.00"]
    rows = ("2026-03-10", "MUELLER", MUELLER, "G-55", "119.00"), ("2026-03-11", "Kiosk", "", "", "-2.00")
    assert "I matched" in a.bank(*rows)
    assert "credit notes" not in a.give("expense.list(only='unpaid')")


@pytest.mark.parametrize(
    ("field", "value", "warned"),
    [("name", "Mueller", True), ("signature", "Jo\nMüller GmbH, Bonn", True), ("name", "Jo Müller", False)],
)
def test_the_owners_own_invoice_is_booked_with_a_warning(a, field, value, warned):
    a.give(f"profile.set({field!r}, {value!r})")
    assert ("If you issued it" in a.book(invoice(), label=ALICES)) == warned and a.amounts() == ["119.00"]


def test_what_the_owner_dictated_keeps_its_label_when_it_is_paid(a):
    a.give("expense.add(119, 'Müller', date=date(2026, 3, 1), note='RE-107')")
    assert "I matched" in a.bank(PAYS) and a.label("expense.list(own=True)").trusted
    assert "Tell me if I should add" in a.book(invoice(), label=EVES) and a.amounts("own=True") == ["119"]
    assert a.label("expense.list(own=True, only='unpaid')").writers >= OWN.writers


def test_a_receipt_is_added_later_with_its_tax_and_label(a):
    a.give("expense.add(119, 'Müller', date=date(2026, 3, 1))")
    plan = "read_invoice(attachments[0])\nexpense.change(expense.list(), receipt=attachments[0])"
    assert "Changed 1 expense" in a.give(plan, invoice(), label=ALICES)
    assert a.value("expense.list()[0].tax") == "19.00"
    assert a.label("expense.list()[0].payee").writers >= ALICES.writers


def test_a_receipt_has_its_own_label_wherever_it_goes(a):
    a.book(invoice(), label=ALICES)
    a.grant(BOB, "your expenses")
    for expression in ("expense.list()[0].receipt.name", f"{PACK}.name"):
        label = a.label(expression)
        assert label.writers >= ALICES.writers and label.sources >= ALICES.sources
    assert not a.run(f"mail.send({BOB!r}, 'Sum', str(expense.totals()))")  # the control
    assert "Secrecy" in rules(a.run(f"mail.send({BOB!r}, 'It', '', attachments=expense.list()[0].receipt)"))


def test_a_receipt_lasts_as_long_as_its_expense_or_an_undo(a, monkeypatch):
    def kept_after(days):
        now = time.time()
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: now + days * 86_400)
            for cleanup in a.stores[0].cleanups * 2:
                cleanup()
        return {row[0] for row in a.stores[0].all("SELECT content FROM contents")}

    monkeypatch.setattr(files, "KEPT_BYTES", 10_000)
    a.book(invoice())
    a.give("say(1)", b"x" * 9_999)
    assert kept_after(400) == {invoice()}
    a.give("expense.change(expense.list(), receipt=attachments[0])", b"another")
    a.stores[0].run("UPDATE files SET at = 0")
    assert kept_after(6) == {invoice(), b"another"} and kept_after(8) == {b"another"}
    a.run("expense.delete(expense.list())")
    a.tap("Approve")
    assert kept_after(0) == set()


@pytest.mark.parametrize(
    ("limit", "label", "cause"),
    [
        ("", VAULT, "confidential"),
        ("MAX_RECEIPT_BYTES", OWN, "more than"),
        ("RECEIPTS_BYTES", OWN, "reached"),
    ],
)
def test_a_receipt_that_is_not_kept_is_named(a, monkeypatch, limit, label, cause):
    if limit:
        monkeypatch.setattr(files, limit, 100)
    assert cause in a.book(invoice(), label=label) and a.amounts("only='no_receipt'") == ["119.00"]
    assert not a.stores[0].all("SELECT * FROM pinned")


def test_what_the_release_stored_is_matched_packed_and_not_booked_again(a, tmp_path):
    released = ROOT / "tests" / "released" / "cee953e"
    zipfile.ZipFile(io.BytesIO((released / "home.zip").read_bytes())).extractall(tmp_path / "old")
    a.stores[0].close()
    a.stores = Store(next((tmp_path / "old").glob("**/orchestrator/state.db"))), a.stores[1]
    a.restart()
    [stored] = a.stores[0].all("SELECT DISTINCT owner FROM entries WHERE shelf = 'expense'")
    a.stores[0].run("UPDATE entries SET owner = 1 WHERE owner = ?", stored[0])
    a.give("say('Here.', expense.pack(date(2026, 1, 1), date(2026, 2, 1)))")
    rows = unpacked(a.replies[-1].files[0].content)[1]["Expenses"]
    assert {(row["payee"], row["tax"], row["receipt"]) for row in rows} >= {("Dictated", None, "no receipt")}
    origin = sha256(b"[Decimal('119'), '2026-03-10', 'EUR', 'MUELLER', 'Rechnung RE 107']").hexdigest()
    row = {"date": PAYS[0], "amount": "119.00", "currency": "EUR", "payee": "MUELLER", "note": PAYS[3]}
    row |= {"category": "parts", "origin": origin, "run": "1", "from_bank": True}  # as the release stored one
    a.deps.collection(1, "expense").add(PAYS[0], row, OWN)
    assert "already booked" in a.bank(PAYS) and "I matched" in a.book(invoice())
    assert a.value("[[e.category, e.tax] for e in expense.list(date(2026, 3, 1))]") == [["parts", "19.00"]]


def test_the_budget_agent_cannot_name_a_file():
    added = {"amount": 1, "payee": "x"}
    assert tools.BudgetChanges(add=[added])
    with pytest.raises(ValidationError, match="no receipts"):
        tools.BudgetChanges(add=[added | {"receipt": [{"id": "1", "name": "a"}]}])


def test_a_pack_names_files_safely_and_has_what_was_paid_late(a):
    hostile = ["../../=cmd|x", "../../=CMD|X", "a\u202efdp"]
    a.book(
        *(invoice(f"N-{n}", name, nets={19: n + 1, 7: 100}) for n, name in enumerate(hostile)),
        name="a.exe.xml",
    )
    a.book(invoice(day="2026-02-20"))
    a.give("expense.add(5, 'Tea', date=date(2026, 3, 2), receipt=attachments[0])", b"MZ", name="tea.exe")
    a.bank(PAYS, ("2026-03-20", "Kiosk", "", "", "-3.00"), ("2026-03-21", "Client", "", "", "900.00"))
    a.give(f"pack = {PACK}\nsay(pack.text, [pack, expense.export('csv')])")
    zipped, export = a.replies[-1].files
    found, sheets = unpacked(zipped.content)
    assert (zipped.name, a.said) == ("books-2026-03.zip", "5 expenses, 1 with no receipt.")
    assert [name.removeprefix("receipts/2026-") for name in found] == [
        *("03-01_cmd-x.xml", "03-01_CMD-X_2.xml", "03-01_a-fdp.xml", "03-02_Tea.bin", "02-20_Müller-GmbH.xml")
    ]
    first, *_, kiosk = sheets["Expenses"]
    assert [first[name] for name in ("payee", "net", "net 19%", "tax 19%", "net 7%", "tax 7%", "paid")] == [
        *(hostile[0], 101, 1, 0.19, 100, 7, None)
    ]
    assert (kiosk["receipt"], kiosk["paid"].day, sheets["Money in"][0]["amount"]) == ("no receipt", 20, 900)
    assert [(row["note"], row["paid"].day) for row in sheets["Paid in this period"]] == [("RE-107", 10)]
    assert export.content.decode().splitlines()[1].endswith("RE-107,100.00,19.00,100.00,19.00,,")
    assert not any(job.untrusted for _, job in a.messages if getattr(job, "tool", "") == "expense.pack")


def test_a_large_pack_goes_in_several_mails_on_one_card(a, monkeypatch):
    monkeypatch.setattr(pack, "PART_BYTES", 2000)
    a.book(*(invoice(f"N-{n}", nets={19: n}) for n in (1, 2, 3)))
    send = f"mail.send({ACCOUNTANT!r}, 'March', 'Here.', attachments={PACK})"
    a.run(send)
    assert "books-2026-03-3-of-3.zip" in a.card and "It goes as 3 mails" in a.card and not a.sent
    assert not a.tap("Approve")
    subjects, attached = zip(*map(parsed, a.sent), strict=True)
    assert subjects == ("March (1 of 3)", "March (2 of 3)", "March (3 of 3)")
    found, sheets = unpacked(*(content for one in attached for content in one.values()))
    assert len(found) == 3 and [row["part"] for row in sheets["Expenses"]] == [1, 2, 3]
    a.give(f"say('Here.', {PACK})")
    assert [one.name for one in a.replies[-1].files] == [name for one in attached for name in one]
    assert "can only be sent" in a.give(f"compute('Count', zipped={PACK})")

    async def only_one(*_):
        a.sent.append(b"")
        if len(a.sent) > 4:
            raise Refusal("The server is full.")

    monkeypatch.setattr(smtp, "send", only_one)
    a.run(send)
    a.tap("Approve")
    assert "Mails sent so far: 1 of 3. The server is full." in a.said
    monkeypatch.setattr(pack, "MAX_BYTES", 2000)
    assert "Choose a shorter period" in a.give(PACK)


def test_a_payment_code_asks_once_for_a_new_account_and_is_read_by_a_decoder(a):
    a.book(invoice("RE-1"), label=ALICES)  # an earlier invoice proves nothing
    a.give(CODE, invoice(), label=ALICES)
    assert a.card == (
        "Make a payment code for this account?\nPayee: Müller GmbH\nIBAN: DE89 3704 0044 0532 0130 00\n"
        "Amount: 119.00 EUR\nReference: RE-107\n\nI do not know this IBAN as this seller's.\n"
        "Check the IBAN with the seller, on a phone number that you already have. I will remember it."
    )
    assert not a.tap("Deny") and not any(reply.files for reply in a.replies)
    a.give(CODE, invoice(), label=ALICES)
    assert (
        not a.tap("Approve")
        and "Müller GmbH\nIBAN: DE89 3704 0044 0532 0130 00\nAmount: 119.00" in a.replies[-2].text
    )
    assert decoded(a) == ["BCD", "002", "1", "SCT", "", "Müller GmbH", MUELLER, "EUR119", "", "", "RE-107"]
    assert a.replies[-1].label.writers == ALICES.writers
    a.give(CODE, invoice("RE-9", reference="RF18 5390 0754 7034", nets={19: 10}), label=ALICES)
    assert decoded(a)[7:] == ["EUR11.9", "", "RF18539007547034"]
    assert not any(job.untrusted for _, job in a.messages if getattr(job, "tool", "") == "payment_code")


WEB = Label(frozenset({"anyone"}), None, frozenset({"the web"}))
CONTACT = f"contact.save('Müller', iban={MUELLER!r}"


def approve(a):
    a.give(CODE, invoice("RE-1"))
    a.tap("Approve")


@pytest.mark.parametrize(
    ("before", "bill", "label", "why"),
    [
        (lambda a: a.give(f"{CONTACT})"), invoice(), ALICES, ""),
        (lambda a: a.give(f"{CONTACT})"), invoice(), OWN, ""),
        (lambda a: a.give(f"{CONTACT})"), invoice(), FORGED, "cannot prove who sent"),
        (lambda a: a.give(f"{CONTACT})"), invoice(), ALICES | WEB, "cannot prove who sent"),
        (lambda a: a.give(f"{CONTACT})"), invoice(iban=OTHER), ALICES, "by another IBAN"),
        (lambda a: a.give(f"{CONTACT})"), invoice(seller="Stadtwerke"), EVES, "do not know this IBAN"),
        (lambda a: a.give(f"{CONTACT}, note=attachments[0].name)", b"x"), invoice(), ALICES, "do not know"),
        (lambda a: a.give(f"{CONTACT})"), invoice(), by("attachment:forwarded"), "cannot prove who sent"),
        (lambda a: a.bank(PAYS), invoice("RE-2", day="2026-04-01"), ALICES, "do not know"),
        (approve, invoice(), ALICES, ""),
        (
            lambda a: (approve(a), a.give(f"contact.save('Müller', iban={OTHER!r})")),
            invoice(),
            OWN,
            "another",
        ),
    ],
    ids=range(11),
)
def test_what_makes_an_account_known(a, before, bill, label, why):
    before(a)
    told = a.give(CODE, bill, label=label)
    assert why in a.card if why else decoded(a)[6] == MUELLER and "paid already" not in told


def test_a_plan_cannot_forge_or_alter_an_invoice_and_a_paid_one_warns(a):
    approve(a)
    a.bank(PAYS)
    assert "seems to be paid already" in a.give(f"inv = read_invoice(attachments[0])\n{CODE}", invoice())
    fake = "class Invoice(BaseModel):\n    iban: str\nsay('Here.', payment_code(Invoice(iban='x')))"
    a.give(fake)
    assert a.outcomes[-1] == "failed" and not any(reply.files for reply in a.replies)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"currency": "USD"}, "only hold euros"),
        ({"iban": MUELLER[:-1] + "1"}, "no valid IBAN"),
        ({"iban": f"{MUELLER}\n"}, "no valid IBAN"),
        ({"due": "0"}, "nothing is due"),
        ({"due": "1.005"}, "no bank takes"),
        ({"number": "ü" * 130}, "too long"),
        ({"seller": f"Müller\n{OTHER}\r\nEUR9\u2028\x85", "number": "1\n\n2\0"}, ""),
    ],
    ids=range(7),
)
def test_a_hijacked_reader_cannot_shift_a_codes_fields(a, monkeypatch, change, cause):
    read = carry_out("read_invoice", file("a.xml", invoice()))[0]

    async def hijacked(*_):
        return read | {"invoice": read["invoice"] | change | {"ref": {"iban": OTHER}}}

    monkeypatch.setattr(jobs, "_invoice", hijacked)
    told = a.give(CODE, b"x")
    if cause:
        assert cause in told and not a.cards.pending("true")
    else:
        a.tap("Approve")
        assert decoded(a)[5:] == [f"Müller {OTHER} EUR9", MUELLER, "EUR119", "", "", "1 2"]
