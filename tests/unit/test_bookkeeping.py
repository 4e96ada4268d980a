"""Nothing in the books counts twice, or not at all, without a word to the owner. Plans are model-written."""

import io
import re
import textwrap
import zipfile
from hashlib import sha256

import pytest
from bills import MUELLER, OTHER, SKILL, camt, entry, invoice, payment, unpacked
from bookkeeper import ALICES, CODE, EVES, IMPORT, OWN, PACK, PAYS, VAULT, decoded, opened

pytestmark = pytest.mark.slow

PAID = "expense.change(expense.list(text='Müller')[0], paid=date(2026, 3, 10))"
READ = {"seller": "Müller GmbH", "number": "RE-107", "date": "2026-03-01", "currency": "EUR", "total": "119"}


@pytest.fixture
def a(tmp_path, monkeypatch):
    yield from opened(tmp_path, monkeypatch)


def sheets(a):
    a.give(f"say('Here.', {PACK})")
    return unpacked(a.replies[-1].files[0].content)[1]


def test_no_statement_makes_an_account_known(a):
    """Whoever draws a direct debit, or recalls a cent, chooses the name beside their IBAN."""
    a.bank(("2026-01-05", "Müller GmbH", OTHER, "Direct debit", "-0.01"))
    a.give(CODE, invoice(iban=OTHER), label=EVES)
    assert "do not know this IBAN" in a.card
    a.tap("Approve")
    a.give(CODE, invoice(iban=OTHER), label=EVES)  # the control
    assert not a.cards.pending("true") and decoded(a)[6] == OTHER


@pytest.mark.parametrize(
    ("bill", "row", "doubt"),
    [
        (invoice(currency="USD"), (*PAYS[:4], "-101.20"), "currencies differ"),
        (invoice(iban="", currency="USD"), ("2026-03-02", "PP*MUELLER", "", "", "-101.20"), "currencies"),
        (invoice(), ("2026-02-25", "MUELLER", MUELLER, "Order 55", "-119.00"), "before the bill"),
        (invoice(), ("2026-06-20", "MUELLER", MUELLER, "", "-119.00"), "quotes no number"),
    ],
    ids=["dollars", "dollars by card", "in advance", "late"],
)
def test_what_may_count_twice_is_told(a, bill, row, doubt):
    a.book(bill)
    assert doubt in a.bank(row)
    a.give(PAID.replace("date(2026, 3, 10)", f"date.fromisoformat('{row[0]}')"))
    [booked] = sheets(a)["Expenses"]
    assert (booked["amount"], booked["paid amount"], booked["paid currency"]) == (119, -float(row[4]), "EUR")


def test_last_months_payment_does_not_pay_this_months_bill(a):
    bill = invoice(reference="Contract 77")
    a.bank(("2026-02-10", *PAYS[1:3], "Contract 77", "-119.00"))
    assert "I matched" not in a.book(bill) and a.amounts("only='unpaid'") == ["119.00"]
    assert "paid already" not in a.give(CODE, bill)
    assert "I matched" in a.bank((*PAYS[:3], "Contract 77", "-119.00"))


def test_a_statement_in_a_second_format_is_pointed_out(a):
    tea = ("2026-03-11", "Tea", "", "", "-3.00")
    assert "⚠" not in a.bank(PAYS, tea) + a.bank(tea, tea, (tea[0], "Bus", *tea[2:]))
    told = a.bank((PAYS[0], "Müller GmbH", "", "SEPA", "-119.00"), (*PAYS[:4], "119.00"))
    assert "another format" in told and told.count("•") == 1 and "Müller GmbH, SEPA" in told


@pytest.mark.parametrize("released", [False, True])
def test_a_batch_pays_its_invoices_unless_it_was_booked_whole(a, released):
    batch = camt(entry(-126, payment("Müller", "119", "RE-107"), payment("Bob", "7")))
    if released:
        row = {
            "date": "2026-03-14",
            "amount": "126.00",
            "currency": "EUR",
            "payee": "Müller, Bob",
            "note": "",
        }
        origin = sha256("[Decimal('126'), '2026-03-14', 'EUR', 'Müller, Bob', '']".encode()).hexdigest()
        row |= {"category": "other", "origin": origin, "run": "1", "from_bank": True}
        a.deps.collection(1, "expense").add(row["date"], row, OWN)
    else:
        a.book(invoice())
    assert ("already booked" if released else "I matched 1") in a.give(IMPORT, batch)
    a.give(IMPORT, batch)
    assert a.amounts() == (["126.00"] if released else ["119.00", "7.00"])


def test_a_batch_that_a_table_gave_as_one_row_is_pointed_out(a):
    a.bank(("2026-03-14", "Batch", "", "", "-12.00"))
    assert "another format" in a.give(IMPORT, camt(entry(-12, payment("Ann", "5"), payment("Bob", "7"))))


@pytest.mark.parametrize("captured", [True, False])
def test_the_true_bill_gets_its_payment_once_a_forgery_is_deleted(a, captured):
    steps = [lambda: a.bank(PAYS), lambda: a.book(invoice(), label=ALICES)]
    a.book(invoice(seller="Eve"), label=EVES)
    for step in steps if captured else steps[::-1]:
        step()
    a.run("expense.delete(expense.list(text='Eve'))")
    a.tap("Approve")
    assert (a.amounts(), a.amounts("only='unpaid'")) == (["119.00"], [])


def test_a_forgery_that_comes_first_cannot_stand_in_for_the_invoice(a):
    account = "<PayeeFinancialAccount><ID>{}</ID></PayeeFinancialAccount>"
    both = invoice().replace(b"<PayeeFin", f"{account.format(OTHER)}<PayeeFin".encode())
    a.book(both, label=EVES)
    assert "a copy or a forgery" in a.book(invoice(), label=ALICES)
    a.readings = [READ | {"number": "RE-2", "date": "2026-04-01"}]  # with no tax and no IBAN
    a.book(b"Nothing to pay", label=EVES, name="a.txt")
    told = a.book(true := invoice("RE-2", day="2026-04-01"), label=ALICES)
    assert re.search(r"RE-2 \(from eve.*lacks", told)
    a.give("read_invoice(attachments[0])\nexpense.change(expense.list()[-1], receipt=attachments[0])", true)
    assert a.value("expense.list(only='unpaid')[-1].tax") == "19.00"
    assert "lacks" not in a.book(true, label=ALICES)


def test_another_receipt_brings_its_tax_and_another_amount_names_the_old_tax(a):
    a.readings = [READ | {"tax": "1.90"}]
    a.book(b"Misread", name="a.txt")
    a.give("read_invoice(attachments[0])\nexpense.change(expense.list(), receipt=attachments[0])", invoice())
    assert a.value("expense.list()[0].tax") == "19.00"
    assert "VAT is still 19.00" in a.give("expense.change(expense.list(), amount=Decimal('59.50'))")


@pytest.mark.parametrize(
    ("more", "told"),
    [({"prepaid": "50"}, "50.00 EUR was paid before"), ({"kind": "correction"}, "corrects an earlier")],
)
def test_an_invoice_that_includes_an_earlier_one_says_so(a, more, told):
    a.readings = [READ | more]
    assert told in a.book(b"An invoice", name="a.txt")


def test_a_credit_note_keeps_its_sign_and_currency_or_the_owner_is_told(a):
    a.readings = [READ | {"seller": "", "kind": "credit_note", "currency": "USD"}]
    a.book(b"No seller", name="a.txt")
    assert a.value("[[e.amount, e.currency] for e in expense.list()]") == [["-119.00", "USD"]]
    assert "Check its sign and currency" in a.book(invoice(root="CreditNote"), label=VAULT)


def test_parts_of_a_payment_are_named_and_no_other_row_is_taken(a):
    a.book(invoice())
    a.bank((*PAYS[:4], "-60.00"), ("2026-04-02", *PAYS[1:4], "-59.00"))
    assert "has paid 60.00 EUR for it, and the books have 119.00 EUR" in a.give(PAID)
    assert "the books have" not in a.give(PAID.replace("3, 10", "4, 2"))
    a.bank((PAYS[0], "Shoes", "", "", "-119.00"))
    a.give(PAID)
    assert a.amounts() == ["119.00"] * 2
    a.give("expense.change(expense.list(text='Müller'), date=date(2026, 2, 27))")
    assert [row["paid amount"] for row in sheets(a)["Paid in this period"]] == [119]


def test_a_spreadsheet_shows_its_text_and_links_as_written(a):
    a.book(invoice("evil_x002E_com"))
    a.give(f"say('Here.', {PACK})")
    book = zipfile.ZipFile(
        io.BytesIO(zipfile.ZipFile(io.BytesIO(a.replies[-1].files[0].content)).read("books.xlsx"))
    )
    xml = "".join(book.read(name).decode() for name in book.namelist())
    assert "evil_x005F_x002E_com" in xml  # Excel reads _x002E_ as a dot
    assert 'Target="receipts/2026-03-01_Müller-GmbH.xml"' in xml


def test_the_skill_books_each_invoice_of_a_mail_once(a):
    plan = textwrap.dedent(SKILL.split('"""')[1]).replace("m.attachments", "attachments")
    work = a.work

    def with_text(job):
        output = work(job)
        if type(job).__name__ == "Parse":
            output.value = [{"name": one.name, "text": one.content.decode()} for one in job.files]
        return output

    a.work, a.readings = with_text, [READ | {"number": "RE-108", "total": "50"}]
    contents = {"a.txt": b"Invoice RE-107", "b.txt": b"Invoice RE-108", "c.xml": invoice()}
    a.give(plan, *contents.values(), name=list(contents))
    assert a.amounts() == ["119.00", "50.00"]


PAYPAL = ("2026-03-02", "PayPal Europe", OTHER, "1040 PP.55", "-119.00")
LATER = ("2026-03-10", *PAYPAL[1:])


def test_the_same_amount_in_the_same_week_is_told_under_any_name(a):
    a.book(invoice())
    told = a.bank(PAYPAL, LATER)
    assert "2026-03-02 119.00 EUR PayPal Europe, 1040 PP.55 (the payee differs)" in told
    assert "2026-03-10" not in told and len(a.amounts()) == 3
    assert "seems to be paid" not in a.give(CODE, invoice())  # that is too little for such a claim


def test_a_bill_that_was_marked_as_paid_meets_its_payment_later(a):
    a.book(invoice())
    a.give(PAID)
    assert "may belong together" in a.bank(LATER)
    assert "count once" in a.give(PAID) and a.amounts() == ["119.00"]


def test_a_payment_in_the_sellers_name_goes_before_one_with_only_the_amount(a):
    a.book(invoice())
    a.bank(PAYPAL, ("2026-03-02", "MUELLER", MUELLER, "Order 55", "-119.00"))
    assert "paid by 2026-03-02 119.00 EUR MUELLER" in a.give(PAID.replace("10", "2"))


@pytest.mark.parametrize(
    ("misread", "mend"),
    [
        (invoice(day="2025-01-03"), "date=date(2026, 3, 1)"),
        (invoice(nets={19: 10}), "amount=Decimal(119)"),
        (invoice(seller="Nüller", iban=""), "payee='Müller'"),
    ],
    ids=["date", "amount", "payee"],
)
def test_a_corrected_bill_is_matched(a, misread, mend):
    a.book(misread)
    a.bank(PAYS)
    assert len(a.amounts()) == 2
    assert "I matched 1 payment" in a.give(f"expense.change(expense.list()[0], {mend})")
    assert [float(amount) for amount in a.amounts()] == [119]


def test_an_invoice_that_is_booked_and_is_a_rows_receipt_is_told_in_either_order(a):
    add = "read_invoice(attachments[0])\nexpense.change(expense.list(text='PayPal'), receipt=attachments[0])"
    a.bank(LATER)
    assert "all count" not in a.give(add, invoice())
    assert "all count:\n• 2026-03-10 119.00 EUR PayPal" in a.book(invoice())
    assert "all count:\n• 2026-03-01 119.00 EUR Müller GmbH" in a.give(add, invoice())
