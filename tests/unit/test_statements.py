"""`read_statement`, which uses no model."""

import csv
import datetime as dt
import io
import random
from decimal import Decimal

import pytest
from documents import carry_out, expected, file, pdf, sample, saved, workbook
from openpyxl import Workbook
from pratique.core.errors import Refusal
from pratique.workers.documents import tables
from pratique.workers.statements import reading
from world import needs_shared

ROWS = [("2026-03-13", "-1234.50", "EUR", "Café"), ("2026-03-14", "20.00", "EUR", "Ann")]
CAMT = """<Document xmlns="urn:camt"><BkToCstmrStmt><Stmt>
<Ntry><Amt Ccy="EUR">1234.5</Amt><CdtDbtInd>DBIT</CdtDbtInd><BookgDt><Dt>2026-03-13</Dt></BookgDt><NtryDtls>
<TxDtls><RltdPties><Dbtr><Nm>Me</Nm></Dbtr><Cdtr><Nm>Café</Nm></Cdtr></RltdPties></TxDtls></NtryDtls></Ntry>
<Ntry><Amt Ccy="EUR">9</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>PDNG</Cd></Sts></Ntry>
<Ntry><Amt Ccy="EUR">20</Amt><CdtDbtInd>CRDT</CdtDbtInd><BookgDt><DtTm>2026-03-14T23:00:00</DtTm></BookgDt>
<NtryDtls><TxDtls><RltdPties><Dbtr><Pty><Nm>Ann</Nm></Pty></Dbtr></RltdPties></TxDtls></NtryDtls></Ntry>
</Stmt></BkToCstmrStmt></Document>"""


def read(content, name="a.csv", order=None, home="EUR"):
    """In `content`, " / " ends a line."""
    content = content.replace(" / ", "\n") if isinstance(content, str) else content
    rows = reading.read(file(name, content), order, home)
    return [(row["date"], row["amount"], row["currency"], row["payee"]) for row in rows]


@needs_shared
@pytest.mark.parametrize(("name", "values"), expected("statements").items(), ids=expected("statements"))
def test_samples(name, values):
    rows, _ = carry_out("read_statement", sample(name))
    assert (len(rows), sum(Decimal(row["amount"]) for row in rows)) == (
        values["rows"],
        Decimal(values["sum"]),
    )
    assert all(row["payee"] and row["currency"] == "EUR" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "Date,Payee,Amount / 2026-03-13,Café,-1234.5 / 2026-03-14,Ann,20",
        'Account,123 /  / DATE , desc , AMOUNT / 3/13/26,Café,"(1,234.50)" / ,, / 3/14/26,Ann,20'
        " / Total,,-1214.5",
        "sep=; / Buchungstag;Empfaenger/Auftraggeber;Umsatz; / 13.03.26;Café;1.234,50;S"
        " / 14.03.26;Ann;20,00;H",
        "Datum;Zahlungspflichtige*r;Empfänger*in;Betrag (€) / 13.3.2026;Me;Café;1234,50-"
        " / 14.3.2026;Ann;Me;20,-",
        "Datum;Naam;Af Bij;Bedrag (EUR) / 20260313;Café;Af;1234,50 / 20260314;Ann;Bij;20,00",
        "Date\tLibellé\tDébit\tCrédit / 13 mars 2026\tCafé\t-1\u202f234,50\t / 14 mars 2026\tAnn\t-\t+20,00",
        "Fecha valor|Fecha|Concepto|Importe / 1/4/26|13/03/2026|Café|−1'234.50 €"
        " / 1/4/26|14/03/2026|Ann|20 €",
        "Date,Details,Amount / 13-Mar-2026,Café,1234.50 / 14-Mar-2026,Ann,20.00 CR",
        "Date,Details,Paid out,Paid in / 12 Mar 26,Opening balance,,5 / 13 Mar 26,Café,1234.5,"
        " / 14 Mar 26,Ann,,20",
        "Date,Name,Amount,State / 46094,Café,-1234.5,ok / 46094,Shop,-3,Pending / 46095,Ann,20,ok",
        "Date,Name,Amount / 2026-03-13,Café,-1234.5 / Date,Name,Amount / 2026-03-14 10:00:00,Ann,20",
        "Date,Name,Gross,Fee,Net / 2026-03-13,Café,-1234.5,0,-1234.5 / 2026-03-14,Ann,21,-1,20",
        "13/03/2026,Café,-1234.50,100.00 / 14/03/2026,Ann,20.00,120.00",
        "13.03.2026;Café;-1234,50; / 14.03.2026;Ann;;20,00",
        "13-03-2026,Café,POS,2000.00,-1234.50 / 14-03-2026,Ann,TRF,765.50,20.00",
        "Date,Details,Debit,Credit / 2026-03-13,Café,1234.50, / 2026-03-14,Ann,,-20",
        "Date,Description,Description 1,Amount / 2026-03-13,Mine,Café,-1234.5 / 2026-03-14,Mine,Ann,20",
        "Datum;Text;Einzelbetrag;Belastung;Gutschrift / 13.03.26;Café;;1234,50; / 13.03.26;Tee;1000,00;;"
        " / ;Kuchen;234,50;; / 14.03.26;Ann;;;20,00",
    ],
    ids=range(18),
)
def test_layouts_give_the_same_rows(text):
    assert read(text) == ROWS


def test_a_workbook_and_camt_give_the_same_rows():
    cells = [[dt.date(2026, 3, 13), "Café", -1234.5], [], [dt.datetime(2026, 3, 14, 9), "Ann", 20]]
    assert read(workbook(["My bank"], ["Date", "Payee", "Amount"], *cells), "a.xlsx") == ROWS
    assert read(CAMT, "a.xml") == ROWS


def test_camt_names_the_shop_behind_a_provider_and_behind_a_reversal():
    provider = CAMT.replace(
        "<Cdtr><Nm>Café</Nm></Cdtr>", "<Cdtr><Nm>Bank</Nm></Cdtr><UltmtCdtr><Nm>Café</Nm></UltmtCdtr>"
    )
    assert read(provider, "a.xml") == ROWS
    reversal = CAMT.replace("DBIT</CdtDbtInd>", "CRDT</CdtDbtInd><RvslInd>true</RvslInd>")
    assert read(reversal, "a.xml")[0] == ("2026-03-13", "1234.50", "EUR", "Café")


def test_code_gets_a_workbooks_one_table_wherever_it_is():
    book = Workbook()
    book.active.append(["Exported today"])
    sheet = book.create_sheet("March")
    sheet["B3"], sheet["C3"], sheet["B4"], sheet["C4"] = "Item", "Price", "Tea", 2.5
    assert tables.table(file("a.xlsx", saved(book.save))) == [["Item", "Price"], ["Tea", "2.5"]]
    book.copy_worksheet(sheet).title = "April"
    with pytest.raises(Refusal, match=r"several sheets \(March, April\)"):
        tables.table(file("a.xlsx", saved(book.save)))


def test_any_mix_of_spellings_gives_the_rows_that_were_written():
    rng = random.Random(5)
    for _ in range(200):
        spelling = rng.choice(["%Y-%m-%d", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%b %d, %Y", "%d-%b-%y"])
        marks = str.maketrans(dict(zip(",.", rng.choice([",.", ".,", " ,", "'.", ("", ",")]), strict=True)))
        rows = [(dt.date(2026, 3, 13), Decimal("-0.01"), "Total")] * 2 + [
            (
                dt.date(2026, 1, 1) + dt.timedelta(rng.randrange(365)),
                Decimal(rng.randint(-(10**8), 10**8)).scaleb(-2),
                rng.choice(["Café", 'A; "B", C', "=1+1", "Date", "7"]),
            )
            for _ in range(rng.randrange(5))
        ]
        table = [["Date", "Amount", "Payee"]]
        table += [[f"{day:{spelling}}", f"{amount:,}".translate(marks), payee] for day, amount, payee in rows]
        columns, quoting = rng.sample(range(3), 3), rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        writer = csv.writer(text := io.StringIO(), delimiter=rng.choice(",;\t|"), quoting=quoting)
        writer.writerows(
            [["Statement"], []] * rng.randrange(2) + [[row[n] for n in columns] for row in table]
        )
        content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        assert read(content) == [(str(day), str(amount), "EUR", payee) for day, amount, payee in rows], (
            content
        )


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Date,Name,Amount,Fee / 2026-03-13,A,-10,0.5 / 2026-03-14,B,-1,0", "-10.00 -0.50 -1.00"),
        ("Date,Name,Amount,Fee,Balance / 2026-03-13,A,-1,0,9 / 2026-03-14,B,-2,0.5,7", "-1.00 -2.00"),
        ("Date,Amount,Status,Balance / 2026-03-13,-1,ok,9 / 2026-03-14,-2,Pending,7", "-1.00 -2.00"),
        ("Date,Amount,Status,Balance / 2026-03-13,-1,ok,9 / 2026-03-14,-2,Declined,9", "-1.00"),
        ("Date,Amount,Balance / 2026-03-13,1,9 / 2026-03-14,2,11", "1.00 2.00"),
        ("Date,Amount,Account type / 2026-03-13,-1,Credit / 2026-03-14,-2,Credit", "-1.00 -2.00"),
        ("Date,Amount,Type / 2026-03-13,1,Debit / 2026-03-14,-2,Credit", "-1.00 2.00"),
        ("Date,Debit / 2026-03-13,1 / 2026-03-14,2 / 2026-03-15,-3", "-1.00 -2.00 3.00"),
        ("Date;Amount / 2026-03-13;-1.234 / 2026-03-14;-0,50", "-1234.00 -0.50"),
        ("Date,Name,Amount / 2026-03-13,Shop,-5 / 2026-03-14,Payment - thank you,9", "-5.00 9.00"),
        ("Date,Text,Amount / 2026-03-13,Kartenzahlung Markt sagt Danke,-5 / 2026-03-14,Lohn,9", "-5.00 9.00"),
        ("Date,IBAN,Amount / 2026-03-13,,-5" + " / 2026-03-14,,9" * 3, "-5.00 9.00 9.00 9.00"),
        ("Date,Debit,Credit / 2026-03-13,1, / 2026-03-14,,2 / 2026-03-15,,-2", "-1.00 2.00 -2.00"),
    ],
    ids=range(13),
)
def test_signs_fees_and_holds(text, amounts):
    assert [row[1] for row in read(text)] == amounts.split()


@pytest.mark.parametrize(
    ("text", "home", "money"),
    [
        ("Date,Amount / 2026-03-13,-5", "CHF", ("-5.00", "CHF")),
        ("Date,Amount / 2026-03-13,-$5", "CAD", ("-5.00", "CAD")),
        ("Date,Amount / 2026-03-13,-$5", "EUR", ("-5.00", "USD")),
        ("Date,Amount (JPY) / 2026-03-13,-5", "EUR", ("-5", "JPY")),
        ("Monn.,Date,Montant / CHF,2026-03-13,-5", "EUR", ("-5.00", "CHF")),
        ("Balance,9.00 GBP / Date,Amount / 2026-03-13,-5", "EUR", ("-5.00", "GBP")),
        ("Date,Original amount,Original currency,Amount / 2026-03-13,-6,USD,-5", "EUR", ("-5.00", "EUR")),
        ("Date,Description,CAD$,USD$ / 2026-03-13,Shop,,-5", "EUR", ("-5.00", "USD")),
        ("Date,Amount / 2026-03-13,-C$5", "EUR", ("-5.00", "CAD")),
        ("Dag;Rubrik;Belopp (SEK) / 2026-03-13;Butik;-5,00", "EUR", ("-5.00", "SEK")),
    ],
    ids=range(10),
)
def test_the_currency_is_the_files_or_else_the_owners(text, home, money):
    assert [row[1:3] for row in read(text, home=home)] == [money]


def test_a_note_may_go_on_in_the_next_line():
    assert read("Date,Details,Amount / 2026-03-13,Card,-5 / ,Café, / Thank you")[0][3] == "Card Café"


@pytest.mark.parametrize(("positive", "amount"), [("out", "-3.10"), ("in", "3.10")])
def test_the_owner_can_say_what_positive_amounts_are(positive, amount):
    unsigned = file("a.csv", "Date,Payee,Amount\n2026-03-13,Café,3.10")
    assert carry_out("read_statement", unsigned, positive=positive)[0][0]["amount"] == amount


def test_the_owner_can_say_which_comes_first_in_a_date():
    given = file("a.csv", "Date,Payee,Memo,Amount\n01/02/2026,Café,Tea,-5")
    row = {"amount": "-5.00", "currency": "EUR", "payee": "Café", "note": "Tea", "reference": "", "iban": ""}
    assert carry_out("read_statement", given, order="dmy") == ([row | {"date": "2026-02-01"}], None)
    assert carry_out("read_statement", given, order="mdy") == ([row | {"date": "2026-01-02"}], None)
    with pytest.raises(Refusal, match='line 2: "01/02/2026" could have the day or the month first'):
        carry_out("read_statement", given)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("Fruit,Colour / Apple,Red", "cannot tell its columns apart"),
        ("Date,Amount / 2026-03-13,-1.234", 'line 2: "-1.234" could have decimals or thousands'),
        ("Date,Amount / 2026-03-13,-1 / 2026-03-14,n/a", 'line 3: "n/a" is not an amount'),
        ("Date,Name,Amount / 2026-02-30,A,-1", '"2026-02-30" is not a date'),
        ("Date,Name,Amount / ,A,-1", "line 2: it has no date"),
        ("Date,Name,Amount / 2026-03-13,A,", "line 2: it has no amount"),
        ("Date,Amount / 13/01/2026,-1 / 01/13/2026,-1", "mixes day-first and month-first"),
        ("Date,Name,Amount / 2026-03-13,A,-1,50", "more cells than the header"),
        ('Date,Name,Amount / 2026-03-13,"A,-1 / 2026-03-14,B,-2', "line 2 has an unmatched quotation mark"),
        ("Date,Amount,Currency / 2026-03-13,-1,Beans", '"Beans" is not a currency'),
        ("Date,Name,Amount / 2026-03-13,Shop,5", "no amount has a sign"),
        ("Date,Name,Amount / 2026-03-13,Payment to Shop - thank you,5", "no amount has a sign"),
        ("2026-03-13,A,-5.00" + " / 2026-03-14,B,9.00" * 3, "may be charges; tell me"),
        ("Date,Amount,Card type / 2026-03-13,5,Credit", "no amount has a sign"),
        ("Date,Card,Amount / 2026-03-13,1,5 / 2026-03-13,1,6 / 2026-03-13,1,-2", "a card's statement"),
        ("Date,Name,Amount / 2026-03-13,Shop,5 / 2026-03-14,Payment - thank you,-9", "a card's statement"),
        ("Date,Text,Amount / 2026-03-13,A,5" + " / 2026-03-14,Zahlung. Vielen Dank,-9" * 2, "a card's"),
        ("Date,Amount,Purchased by / 2026-03-13,5,Ann / 2026-03-14,-9,Ann", "a card's statement"),
        ("Date,Amount / 2026-03-13,-5" + " / 2026-03-14,9" * 3, "a card's statement"),
        ("13/03/2026,A,5.00,,95.00 / 14/03/2026,B,,7.00,102.00", "cannot tell its columns apart"),
        ("Date,Amount" + " / 2026-03-13,-1" * 22_000, "more than 20,000 rows"),
    ],
    ids=range(22),
)
def test_what_is_unclear_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        read(text)


def test_other_formats_are_refused():
    with pytest.raises(Refusal, match="not CSV, a workbook, CAMT"):
        read(pdf("Statement"), "a.pdf")
    with pytest.raises(Refusal, match="not a CAMT statement"):
        read("<Invoice/>", "a.xml")
