"""A month of a small business's books, on the real processes and Dovecot. The models are scripted."""

import io
import random
from datetime import date, timedelta
from email.message import EmailMessage

import dovecot
import mail_account
import zxingcpp
from bills import ACCOUNTANT, BOOK, MUELLER, OTHER, SKILL, invoice, parsed, statement, unpacked
from documents import pdf, picture
from PIL import Image
from pratique.launcher.demo.stage import ADDRESS, until
from signing import signed
from world import WAITING

MONTH = f"{date.today().replace(day=1) - timedelta(1):%Y-%m}"
TILL = {"seller": "Café Luna", "date": f"{MONTH}-03", "currency": "EUR", "total": "10.70", "prepaid": "10.70"}
ROWS = [
    (f"{MONTH}-05", "SUMUP *CAFE LUNA", "", "Card 4711", "-10.70"),
    (f"{MONTH}-10", "MUELLER", MUELLER, "Rechnung RE 107", "-119.00"),
    (f"{MONTH}-12", "Deutsche Bahn", "", "Ticket", "-49.90"),
    (f"{MONTH}-20", "Keller Logistik", "", "Our invoice 12", "2380.00"),
]
QUESTIONS = f"""since = date.fromisoformat('{MONTH}-01')
unpaid = [f"{{e.payee}} {{e.amount}} by {{e.due_date}}" for e in expense.list(only='unpaid')]
vat = [f"{{t.name}} {{t.spent}}" for t in expense.totals('vat', since)]
say(" | ".join(unpaid + [e.payee for e in expense.list(only='no_receipt')] + vat))"""


def mail(sender, name, content):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, ADDRESS, name
    message["Message-ID"] = f"<{name}@{sender.partition('@')[2]}>"
    message.set_content("Attached.")
    message.add_attachment(content, maintype="application", subtype=name[-3:], filename=name)
    return message.as_bytes().replace(b"\n", b"\r\n")


def test_a_month_from_the_first_invoice_to_the_accountants_inbox(spare):
    server = spare.enter_context(mail_account.server_with(dovecot.namespace(folders=dovecot.SPECIAL_USE)))
    box = mail_account.new_user(server)
    spare.config["mail"]["imap_url"] = box.url
    del spare.config["mail"]["authserv_id"]
    spare.up()
    owner = spare.owner()

    def arrives(*parts):
        with box.session() as client:
            assert client.append("INBOX", None, None, signed(mail(*parts), spare.names))[0] == "OK"

    assert owner.run(SKILL).startswith("No past mail fits “Invoices”") and owner.hear() == WAITING
    card = owner.card()
    assert f"Reads: your expenses\nDoes: a mail\nMay send all that it reads to: {ACCOUNTANT}" in card["text"]
    owner.tap(card, "Approve")
    assert owner.hear().startswith("I will book invoices as they come.")

    first, second = (
        invoice(day=f"{MONTH}-01"),
        invoice("A-2", "Acme", OTHER, f"{MONTH}-15", {19: 200, 7: 100}),
    )
    arrives("ann@a.example", "holiday.pdf", pdf("Greetings from the coast"))
    arrives("billing@mueller.example", "107.xml", first)
    assert f"In the books: Müller GmbH, RE-107, 119.00 EUR, due {MONTH}-28." in owner.hear()
    arrives("billing@acme.example", "2.xml", second)
    assert "In the books: Acme, A-2, 345.00 EUR" in owner.hear() and not spare.model.requests["reader"]

    reading = TILL | {"taxes": [{"rate": 7, "net": "10.00", "tax": "0.70"}]}
    spare.model.reader = lambda task, _: "Café Luna 10,70" if "Transcribe" in task else reading
    assert owner.attach("photo.png", picture(), BOOK).startswith("Done: a new expense.")
    scans = [picture() + random.Random(n).randbytes(9_500_000) for n in (1, 2)]  # too much for one mail
    for n, scan in enumerate(scans, 1):
        plan = f"expense.add(5, 'Parking', date=date.fromisoformat('{MONTH}-2{n}'), receipt=attachments[0])"
        assert owner.attach("scan.png", scan, plan).startswith("Done: a new expense.")

    told = owner.attach("bank.csv", statement(*ROWS), "expense.add_rows(read_statement(attachments[0]))")
    assert told.startswith("I matched 2 payments to their bills") and "⚠" not in told
    assert owner.hear().startswith("Done: booking 4 rows")
    assert owner.run(QUESTIONS).startswith("3 expenses of that period have no VAT on record")
    assert owner.hear().startswith(f"Acme 345.00 by {MONTH}-28 | Deutsche Bahn | 19% 57.00 | 7% 7.70\n")

    pay = "say('Scan this.', payment_code(read_invoice(expense.list(only='unpaid')[0].receipt)))"
    assert "I do not know this IBAN as this seller's.\nCheck" in owner.approve(owner.run(pay))
    assert "Payee: Acme\nIBAN: DE02 1203 0000 0000 2020 51\nAmount: 345.00 EUR" in owner.hear()
    assert owner.hear().startswith("Scan this.")
    [code] = zxingcpp.read_barcodes(Image.open(io.BytesIO(owner.file())))
    assert code.text.split("\n")[5:] == ["Acme", OTHER, "EUR345", "", "", "A-2"]

    # The monthly rule once more, due in a moment and not on the 5th
    soon = SKILL[SKILL.index("made = ") : SKILL.rindex("say(")].replace('cron="0 8 5 * *"', "in_minutes=0.02")
    owner.approve(owner.run(soon.replace("Books to", "Now to")))
    assert owner.hear().startswith("Done: a new routine")
    assert f"I sent the books for {MONTH}: 6 expenses, 1 with no receipt." in owner.hear()
    until(lambda: len(spare.mailbox.sent) == 2)
    assert len(owner.cards) == 3 and all(len(sent) < 25_000_000 for _, sent in spare.mailbox.sent)
    assert [to for to, _ in spare.mailbox.sent] == [[ACCOUNTANT]] * 2
    subjects, attached = zip(*(parsed(sent) for _, sent in spare.mailbox.sent), strict=True)
    assert subjects == (f"Books for {MONTH} (1 of 2)", f"Books for {MONTH} (2 of 2)")
    found, sheets = unpacked(*(content for one in attached for content in one.values()))
    assert list(found.values()) == [first, picture(), second, *scans]
    assert [(row["payee"], row["tax"], row["paid"] and row["paid"].day) for row in sheets["Expenses"]] == [
        *(("Müller GmbH", 19, 10), ("Café Luna", 0.7, 5), ("Deutsche Bahn", None, 12), ("Acme", 45, None)),
        *[("Parking", None, None)] * 2,
    ]
    assert [row["amount"] for row in sheets["Money in"]] == [2380]
    assert "Müller" not in spare.seen_by_planner()


def test_a_pack_at_its_limit_reaches_the_chat_and_the_accountant(system, owner):
    scans = [picture() + random.Random(n).randbytes(14_980_000) for n in range(4)]
    for n, scan in enumerate(scans, 1):
        plan = f"expense.add(5, 'Parking', date=date(2026, 3, {n}), receipt=attachments[0])"
        assert owner.attach("scan.png", scan, plan).startswith("Done: a new expense.")
    pack = "expense.pack(date(2026, 3, 1), date(2026, 4, 1))"
    assert owner.run(f"say('Here.', {pack})").startswith("Here.")
    assert list(unpacked(*(owner.file() for _ in scans))[0].values()) == scans
    owner.approve(owner.run(f"mail.send({ACCOUNTANT!r}, 'March', 'Here.', attachments={pack})"))
    assert owner.hear().startswith("Done")
    mails = [sent for _, sent in system.mailbox.sent]
    assert max(map(len, mails)) < 25_000_000
    assert list(unpacked(*(part for sent in mails for part in parsed(sent)[1].values()))[0].values()) == scans
