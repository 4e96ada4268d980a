"""`read_statement` on OFX, MT940, QIF, CAMT and archives; references, fees and balances."""

import io
import zipfile

import pytest
from bills import camt, entry, payment
from documents import file, saved
from openpyxl import Workbook
from pratique.core.errors import Refusal
from pratique.core.labels import Label
from pratique.core.messages import Attached
from pratique.workers.statements import reading
from world import SHARED, needs_shared

IBAN, OWN, RF = "DE89370400440532013000", "DE02120300000000202051", "RF18539007547034"
OFX = f"""OFXHEADER:100\nCHARSET:1252\n\n<OFX><STMTRS><CURDEF>USD<BANKACCTFROM><ACCTID>{OWN}</BANKACCTFROM>
<STMTTRN><TRNTYPE>DEBIT<DTPOSTED>20260313230000[-5:EST]<TRNAMT>-12,5<FITID>1<NAME>Café B&B &amp; Co
<BANKACCTTO><ACCTID>{IBAN}</BANKACCTTO><MEMO>Bill RF18 5390 0754 7034 paid</STMTTRN>
<STMTTRN><TRNTYPE>CREDIT<DTPOSTED>20260314<TRNAMT>+20.00<FITID>2<NAME>Ann<MEMO>
<ORIGCURRENCY><CURSYM>GBP</ORIGCURRENCY></STMTTRN></STMTRS></OFX>"""
CARD = """<?xml version="1.0" encoding="windows-1251"?><?OFX OFXHEADER="200"?>
<OFX><CCSTMTRS><CURDEF>EUR</CURDEF>
<STMTTRN><DTPOSTED>20260313</DTPOSTED><TRNAMT>-1.500</TRNAMT><PAYEE><NAME><![CDATA[Чай <b>]]></NAME></PAYEE>
<CURRENCY><CURSYM>KWD</CURSYM></CURRENCY></STMTTRN><STMTTRNP><TRNAMT>-9</TRNAMT></STMTTRNP></CCSTMTRS></OFX>"""
QIF = f"""!Account\nNGiro\nTBank\n^\n!Type:Bank\nD3/ 1'26\nT100.00\nPOpening Balance\nL[Giro]\n^
D3/13'26\nT-1,234.50\nPCafé\nM{RF}\nSFood\nD3/14'26\n$-1,000.00\nSDrink\n$-234.50\n^
D3/ 4' 6\nU20\nPAnn\n^"""


def read(content, name="a.txt", order=None):
    """Each row as one line, and each warning."""
    rows = reading.read(file(name, content), order, "EUR")
    return [" | ".join(row.values()).rstrip(" |") for row in rows]


def mt940(*lines, closing="C260314EUR87,50"):
    return "\r\n".join(
        [":20:A", ":25:1/2", ":28C:1", ":60F:C260313EUR100,", *lines, f":62F:{closing}", "-\r\n"]
    )


def zipped(*contents, **named):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in [*((f"{n}.xml", content) for n, content in enumerate(contents)), *named.items()]:
            archive.writestr(name, content)
    return out.getvalue()


def brief(content, name="a.xml"):
    rows = reading.read(file(name, content), None, "EUR")
    return [row.get("warning") or f"{row['amount']} {row['payee']}".strip() for row in rows]


@needs_shared
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("statement-currency-a.xlsx", "-240.50 | USD"),
        ("statement-fee-a.csv", "-2.00 | EUR | Cash | Fee"),
        ("camt-reference-a.xml", f"-119.00 | EUR | Print Shop | {RF} | {RF}"),
        *(
            (f"statement-other-{end}", "-12.50 | EUR | Bakery")
            for end in ("a.ofx", "b.sta", "c.xml", "d.zip")
        ),
    ],
)
def test_shared_cases(name, start):
    rows = read((SHARED / "cases/files" / name).read_bytes(), name)
    assert any(row.startswith(f"2026-03-14 | {start}") for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_ofx_1(encoding):
    assert read(OFX.encode(encoding), "a.qfx") == [
        f"2026-03-13 | -12.50 | USD | Café B&B & Co | Bill RF18 5390 0754 7034 paid | {RF} | {IBAN}",
        "2026-03-14 | 20.00 | USD | Ann",
    ]


def test_ofx_2_of_a_card_in_its_declared_encoding():
    assert read(CARD.encode("cp1251"), "a.ofx") == ["2026-03-13 | -1.500 | KWD | Чай <b>"]


def test_ofx_with_no_signs_reversed_signs_or_a_correction():
    rows = ["-12.50 Café B&B & Co", "20.00 Ann"]
    assert brief(OFX.replace("-12", "12")) == brief(OFX.replace("-12", "12").replace("+20", "-20")) == rows
    assert brief(OFX.replace("<FITID>2", "<FITID>2<CORRECTFITID>1<CORRECTACTION>REPLACE")) == rows[1:]


def test_qif():
    rows = [f"2026-03-13 | -1234.50 | EUR | Café | {RF} | {RF}", "2006-03-04 | 20.00 | EUR | Ann"]
    assert read(QIF, "a.qif") == read(QIF.replace("\n", "\r"), "a") == rows
    assert read("!Type:CCard\nD01/02/2026\nT-5,00\nPA\n^", order="dmy") == ["2026-02-01 | -5.00 | EUR | A"]
    assert "securities" in read(QIF + "\n!Type:Invst\nD1/1/26\nNBuy\nT5\n^")[-1]


@pytest.mark.parametrize(
    ("details", "row"),
    [
        (
            f"105?00LASTSCHRIFT?20EREF+R-7?21MREF+9?22SVWZ+Rent for the month of?23March??31{IBAN[:9]}\r\n"
            f"{IBAN[9:]}?32Hausverwaltung Muster und S?33öhne?60 2026",
            f"Hausverwaltung Muster und Söhne | Rent for the month of March? 2026 | R-7 | {IBAN}",
        ),
        ("805?00ENTGELT?20EREF+NOTPROVIDED", "ENTGELT"),
        (f"/EREF/7//CNTP/{IBAN}/COBADEFF/Ann///REMI/USTD//Re\r\nnt 3/26/", f"Ann | Rent 3/26 | 7 | {IBAN}"),
        (f"/TRTP/SEPA/IBAN/{IBAN}/NAME/Ann/REMI/STRD/CUR/123/EREF/7", f"Ann | 123 | 123 | {IBAN}"),
        (f"SEPA Overboeking IBAN: {IBAN}\r\nNaam: Ann Omschrijving: Huur", f"Ann | Huur |  | {IBAN}"),
        ("Bakery at 10\r\n:12:30", "Bakery at 10 :12:30"),
    ],
    ids=range(6),
)
def test_mt940_details(details, row):
    assert read(mt940(":61:260314D12,5NMSCNONREF", f":86:{details}")) == [
        f"2026-03-14 | -12.50 | EUR | {row}"
    ]


def test_mt940_with_reversals_a_new_year_and_several_statements():
    first = mt940(":61:2512310102RCR20,", ":61:260230RD7.50NTRFA", ":86:Back")
    second = mt940(":61:260314C1,NTRFB", closing="C260314CHF101,").replace("EUR", "CHF")
    assert read(f"{{1:F01X}}{{4:\r\n{first}}}{second}", "a") == [
        "2026-01-02 | -20.00 | EUR",
        "2026-02-28 | 7.50 | EUR | Back",
        "2026-03-14 | 1.00 | CHF | B",
    ]
    interim = ":20:A\n:25:1\n:34F:PLN0,\n:61:260314D3,NTRFA\n:90D:1PLN3,\n:90C:0PLN0,"
    assert read(interim) == ["2026-03-14 | -3.00 | PLN | A"]


def test_a_batch_is_split_if_its_payments_add_up():
    both = payment("Ann", "5", RF), payment("Bob", "7", "2")
    assert brief(camt(entry(-12, *both), notice=True)) == ["-5.00 Ann", "-7.00 Bob"]
    assert brief(camt(entry(12, *both))) == ["5.00 Ann", "7.00 Bob"]
    assert brief(camt(entry(13, *both))) == ["13.00 Ann, Bob"]
    assert brief(camt(entry(11, *both, more="<Chrgs><Amt>1</Amt></Chrgs>")))[2:] == ["-1.00 Fee"]
    assert brief(camt(entry(-12, *both))) == ["-5.00 Ann", "-7.00 Bob"]


def test_an_entry_in_several_files_counts_once():
    tea, ann, bob = entry(-3, payment("Tea")), payment("Ann", "5", RF), payment("Bob", "7")
    assert brief(zipped(camt(tea, tea), camt(tea)), "a.zip") == ["-3.00 Tea"] * 2
    assert brief(zipped(camt(tea), camt(tea, account=IBAN)), "a.zip") == ["-3.00 Tea"] * 2
    for notice in ([entry(12, ann, bob)], [entry(5, ann), entry(7, bob)]):
        archive = zipped(camt(entry(-3, payment("TEA LTD")), *notice, notice=True), camt(tea, entry(12)))
        assert sorted(brief(archive, "a.zip")) == ["-3.00 Tea", "5.00 Ann", "7.00 Bob"]
    assert "may count twice" in brief(zipped(camt(entry(5), notice=True), camt(entry(12))), "a.zip")[-1]
    assert brief(zipped(camt(tea), copy=OFX), "a.zip") == [
        "-3.00 Tea",
        "these files in it are left out: copy",
    ]
    assert brief(zipped(a=OFX, b=OFX), "a.zip") == brief(OFX)


BALANCES = "".join(
    f"<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp><Amt>{amount}</Amt><CdtDbtInd>{way}</CdtDbtInd></Bal>"
    for code, amount, way in [("OPBD", 2, "CRDT"), ("CLBD", "10.5", "DBIT")]
)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (mt940(":61:260314D12,5NMSC"), "add up to -13.50 EUR, but its balance changes by -12.50 EUR"),
        (camt(BALANCES, entry(-12.5)), "add up to -13.50 EUR, but its balance changes by -12.50 EUR"),
        (
            "Date,Amount,Balance\n2026-03-03,-1,5\n2026-03-02,-12.5,6\n2026-03-01,-1,18.5\n2026-03-01,-2,19.5",
            "near line",
        ),
        (
            "Opening balance,20\nDate,Name,Amount\n2026-03-14,A,-12.5\n,Closing balance,7.5",
            "changes by -12.50",
        ),
    ],
    ids=range(4),
)
def test_rows_that_do_not_give_the_balance_get_a_warning(text, warning):
    assert all(row.startswith("2026") for row in read(text))
    assert warning in read(text.replace("12,5", "13,5").replace("12.5", "13.5"))[-1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OFX[:-30], "cut off"),
        (OFX.replace("20260314", "20261314"), "entry 2 lacks"),
        ("<OFX></OFX>", "no statement"),
        (mt940(":61:260314X1,NMSC"), "entry 1 lacks"),
        (mt940(":61:260314D1.234,50NMSC"), "entry 1 lacks"),
        (mt940(*[":61:260314D1,NMSC"] * 20_001), "more than 20,000 rows"),
        ("!Type:Bank\nD01/02/2026\nT-5\n^", "line 2: .* day or the month first"),
        ("!Type:Bank\nD13/02/2026\nT-5\nD14/02/2026\nT-5\n^", r"line 4: .* no \^"),
        (zipped(camt(), camt(entry(1))[:-5]), r"1\.xml: the XML is damaged"),
        (zipped(**{"a.csv": "x", "b.csv": "y"}), "several tables"),
    ],
    ids=range(10),
)
def test_an_unclear_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("head", "cells", "end"),
    [
        (
            "IBAN Auftragskonto;IBAN Zahlungsbeteiligter;Kundenreferenz (End-to-End)",
            f"{OWN};{IBAN};7",
            f"7 | {IBAN}",
        ),
        ("IBAN/BBAN;Tegenrekening IBAN/BBAN;Betalingskenmerk", f"{OWN};{IBAN};12", f"12 | {IBAN}"),
        ("Payer IBAN;Recipient IBAN", f"{OWN};{IBAN}", f"A |  |  | {IBAN}"),
        ("IBAN;Memo", f"{OWN};Bill {RF}", f"{RF} | {RF}"),
        ("IBAN;Memo", f"{OWN};RF19539007547034", "A | RF19539007547034"),
    ],
    ids=range(5),
)
def test_a_tables_reference_and_iban(head, cells, end):
    [row] = read(f"Date;Name;Amount;{head}\n2026-03-14;A;-1;{cells}")
    assert row.endswith(end)


def test_each_fee_counts_unless_the_balance_shows_it_in_the_amount():
    assert brief("Date,Amount,Fee,FX fee\n2026-03-14,-9,1,2", "a.csv") == ["-9.00", "-1.00", "-2.00"]
    table = "Date,Debit,Credit,Fee,Balance\n2026-03-13,,9,0,9\n2026-03-14,2,,1,{}"
    assert brief(table.format(6), "a.csv") == ["9.00", "-2.00", "-1.00"]
    assert brief(table.format(7), "a.csv") == ["9.00", "-2.00"]


def test_a_cells_format_gives_its_currency():
    def currencies(*formats):
        book = Workbook()
        book.active.append(["Date", "Amount"])
        for line, format in enumerate(formats, 2):
            book.active.append(["2026-03-14", -1])
            book.active.cell(line, 2).number_format = format
        return [row.split(" | ")[2] for row in read(saved(book.save), "a.xlsx")]

    assert currencies("[$£-809]0.00", '0.00 "zł"', '"Fr." 0.00', "[Red]0.00") == ["GBP", "PLN", "CHF", "EUR"]
    with pytest.raises(Refusal, match='"kr" is not a currency'):
        currencies('0.00 "kr"')


def test_what_an_earlier_release_booked_is_not_booked_again_and_a_warning_has_the_files_label(assistant):
    label = Label(frozenset({"attachment:1"}), frozenset({"attachment:1"}), frozenset({"an attachment"}))
    statement = file("a.xml", camt(BALANCES, *(entry(-3, payment("Shop", reference=r)) for r in (RF, "2"))))
    given = [Attached(origin="file", file=statement, label=label)]
    plan = "rows = read_statement(attachments[0])\nsay(f'{rows[0].note}:{len(expense.add_rows(rows))}')"
    old = {"date": "2026-03-14", "amount": "-3.00", "currency": "EUR", "payee": "Shop", "note": ""}
    assistant.jobs["read_statement"] = lambda job: [old, old]
    assistant.run(plan, attachments=given)
    assert assistant.said == ":2"
    assistant.jobs["read_statement"] = lambda job: reading.read(job.files[0], None, "EUR")
    assistant.run(plan, attachments=given)
    assert f"{RF}:0" in [reply.text for reply in assistant.replies]
    [warning] = [reply for reply in assistant.replies if "add up to -6.00" in reply.text]
    assert warning.label.writers == label.writers


HEADER, TEA = "Date,Payee,Amount\n", "2026-03-14,Tea,-2.50\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "currencies"),
    [
        (f"Currency: USD\n{HEADER}{TEA}", "USD"),
        (f"Kontoauszug in CHF\n{HEADER}{TEA}", "CHF"),
        (f"Savings (GBP)\n{HEADER}{TEA}", "GBP"),
        (f"Account 12-345 USD\n{TEA}", "USD"),
        (f"TOP Bau GmbH\nType,ALL\n{HEADER}{TEA}", "EUR"),
        (f"Account,1,CHF\n{HEADER}{TEA}Closing balance,,7.50 CHF\nAccount,2,USD\n{HEADER}{TEA}", "CHF USD"),
        (f"Account,1,CHF\n{HEADER}{TEA}Page 2\n{HEADER}{TEA}", "CHF CHF"),
        (f"Date,Memo,Amount\n{TEA},3.00 USD,\nDate,Memo,Amount\n{TEA}", "EUR EUR"),
    ],
)
def test_each_account_has_the_currency_of_its_title(content, currencies):
    assert [row.split(" | ")[2] for row in read(content)] == currencies.split()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "home", "currency"),
    [
        ("[$$-1009]#,##0.00", "USD", "CAD"),
        ("[$¥-804]#,##0.00", "EUR", "CNY"),
        ("#,##0.00 [$kr.-406]", "SEK", "DKK"),
        ("[$$-409]#,##0.00", "CAD", "CAD"),
    ],
)
def test_a_formats_country_tells_which_currency_a_sign_is(format, home, currency):
    book = Workbook()
    for row in (["Date", "Payee", "Amount"], ["2026-03-14", "Tea", -2.5]):
        book.active.append(row)
    book.active["C2"].number_format = format
    [row] = reading.read(file("a.xlsx", saved(book.save)), None, home)
    assert row["currency"] == currency


@pytest.mark.slow
def test_rows_with_no_header_above_them_are_not_dropped_in_silence():
    [warning] = read(f"{TEA}{TEA}{HEADER}")  # sorted together with its header
    assert "left out (2, starting at line 1)" in warning
    book = Workbook()
    for row in (["Date", "Payee", "Amount"], ["2026-03-14", "Tea", -2.5]):
        book.active.append(row)
    book.create_sheet("Summary").append(["Balance", "2026-03-31", 97.5])
    assert len(read(saved(book.save), "a.xlsx")) == 1
    book.create_sheet("More").append(["2026-03-15", "Cake", -4])
    assert "left out (1, starting at row 1 of sheet More)" in read(saved(book.save), "a.xlsx")[-1]
