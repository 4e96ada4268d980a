"""`read_invoice`. Where a model reads, it is scripted: these test the checks, not its reading."""

import pytest
from documents import BUYER, SELLER, UBL, Reader, carry_out, expected, file, mail, pdf, picture, sample
from pratique.core.errors import Refusal
from pratique.core.tools.money import Invoice
from world import needs_shared

CII = f"""<CrossIndustryInvoice xmlns="urn:cii"><ExchangedDocument><ID>7</ID><TypeCode>380</TypeCode>
<IssueDateTime><DateTimeString>20260301</DateTimeString></IssueDateTime></ExchangedDocument>
<SupplyChainTradeTransaction><Agreement><SellerTradeParty><Name>Müller</Name></SellerTradeParty></Agreement>
<Settlement><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
<SpecifiedTradeSettlementPaymentMeans><TypeCode>58</TypeCode>
<PayeePartyCreditorFinancialAccount><IBANID>{SELLER}</IBANID></PayeePartyCreditorFinancialAccount>
</SpecifiedTradeSettlementPaymentMeans><SpecifiedTradeSettlementHeaderMonetarySummation>
<GrandTotalAmount>119</GrandTotalAmount><DuePayableAmount>99</DuePayableAmount>
</SpecifiedTradeSettlementHeaderMonetarySummation></Settlement></SupplyChainTradeTransaction>
</CrossIndustryInvoice>"""
READING = {"number": "7", "seller": "Müller", "date": "2026-03-01", "currency": "EUR", "total": "119"}
INVOICE = READING | {"kind": "invoice", "total": "119.00", "due": "99.00", "iban": SELLER}
CLEAN = {"invoice": INVOICE, "ibans": [SELLER], "warnings": []}
FOR_BOOKS = ("net", "tax", "due_date", "reference")


def basics(value):
    invoice = {name: its for name, its in value["invoice"].items() if name not in FOR_BOOKS}
    return {"invoice": invoice, "ibans": value["ibans"], "warnings": value["warnings"]}


def read(name, content, *readings):
    return basics(carry_out("read_invoice", file(name, content), reader=Reader(*readings))[0])


@needs_shared
@pytest.mark.parametrize(("name", "values"), expected("invoices").items(), ids=expected("invoices"))
def test_samples(name, values):
    wanted = {key: values[key] for key in ("kind", "number", "seller", "date", "currency", "iban")}
    wanted |= {"total": values["total_gross"], "due": values["amount_due"]}
    plain = values["format"] == "pdf-text"
    model = Reader(wanted | {"ibans": [wanted["iban"]]}) if plain else Reader()
    value, _ = carry_out("read_invoice", sample(name), reader=model)
    assert basics(value)["invoice"] == wanted and value["ibans"][1:] == values.get("other_ibans", [])
    assert len(value["warnings"]) == (not values.get("iban_checksum_valid", True))
    assert len(model.prompts) == plain and all(wanted["number"] in prompt for prompt in model.prompts)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", UBL),
        ("a.XML", UBL.encode("utf-16")),
        ("a.xml", f'\n<?xml version="1.0" encoding="windows-1252"?>{CII}'.encode("cp1252")),
        ("a.xml", UBL.replace(SELLER, "IBAN de89 3704 0044 0532 0130 00")),
        ("a.xml", f"<StandardBusinessDocument><Header/>{UBL}</StandardBusinessDocument>"),
        ("a.pdf", pdf(f"IBAN {SELLER}", embedded=CII)),
        ("a.eml", mail("See attached", ("terms.pdf", pdf("Terms")), ("a.xml", UBL.encode()))),
    ],
    ids=range(7),
)
def test_an_e_invoice_is_read_without_a_model(name, content):
    assert read(name, content) == CLEAN
    assert {*INVOICE, *FOR_BOOKS, "ref"} == set(Invoice.model_fields)


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        (SELLER, SELLER[:-1] + "1", "is not valid"),
        (">100.00<", ">90<", "The lines: I get 90.00 EUR, but the invoice says 100.00."),
        (">19<", ">7<", "Net and tax: I get 107.00 EUR, but the invoice says 119.00."),
        (">99<", ">990<", "The total less what is paid: I get 99.00 EUR, but the invoice says 990.00."),
    ],
)
def test_a_wrong_figure_gets_a_warning(old, new, warning):
    [given] = read("a.xml", UBL.replace(old, new))["warnings"]
    assert warning in given


def test_a_pdf_that_shows_one_iban_and_embeds_another_gets_a_warning():
    [warning] = read("a.pdf", pdf(f"IBAN {BUYER}", embedded=CII))["warnings"]
    assert "not on its pages" in warning


@pytest.mark.parametrize(
    "xml",
    [
        UBL.replace("PayeeFin", "PayerFin"),
        CII.replace("PayeePartyCreditor", "PayerPartyDebtor"),
        *(xml.replace(*change) for xml in (UBL, CII) for change in [(">58<", ">59<"), (">380<", ">381<")]),
        UBL.replace(">20<", ">120<").replace(">99<", ">-1<"),
    ],
    ids=range(7),
)
def test_an_account_that_is_debited_or_refunded_is_not_the_sellers(xml):
    value = read("a.xml", xml)
    assert (value["invoice"]["iban"], value["ibans"]) == (None, [])


@pytest.mark.parametrize(
    ("text", "account", "kept", "warning"),
    [
        ("Pay to DE02 1203 0000 0000 2020 51", BUYER, True, None),
        (f"Verkäufer-IBAN: {BUYER}", BUYER, True, None),
        (f"Käufer-IBAN: {BUYER}", BUYER, False, "seems to be yours"),
        ("Wir buchen von Ihrem\nKonto DE02 1203 0000 0000 2020 51 ab", BUYER, False, "seems to be yours"),
        (f"Pay to {SELLER}", BUYER, False, "not in the invoice's text"),
        ("Creditor DE98ZZZ09999999999", "DE98ZZZ09999999999", False, None),
    ],
)
def test_the_models_iban_is_checked_against_the_text(text, account, kept, warning):
    value = read("a.pdf", pdf(text), READING | {"ibans": [account]})
    assert value["ibans"] == ([account] if kept else [])
    assert [warning in given for given in value["warnings"]] == ([True] if warning else [])


def test_a_photo_is_shown_to_the_model_and_its_iban_is_marked():
    model = Reader(READING | {"currency": None, "prepaid": "20", "ibans": [SELLER]})
    value, _ = carry_out("read_invoice", file("a.jpg", picture("JPEG")), reader=model)
    assert basics(value)["invoice"] == INVOICE and len(model.pictures) == 1
    assert "read from a picture" in value["warnings"][0] and "so I took EUR" in value["warnings"][1]


def test_a_mail_is_searched_attachment_by_attachment_and_then_its_body():
    value = read("a.eml", mail("You owe 119", ("terms.pdf", pdf("Terms"))), None, READING)
    assert value["invoice"]["due"] == "119.00"


def test_a_pdf_with_faulty_xml_is_read_from_its_pages():
    value = read("a.pdf", pdf("Total 119", embedded=CII[:-9]), READING)
    assert value["invoice"]["total"] == "119.00" and "the XML is damaged" in value["warnings"][0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", UBL[:-9], "the XML is damaged"),
        ("a.xml", '<!DOCTYPE x [<!ENTITY e "7">]>' + UBL.replace(">7<", ">&e;<"), "declares entities"),
        ("a.xml", UBL.replace(">119<", ">1.190,00<"), "faulty .total"),
        ("a.xml", UBL.replace(">119<", ">NaN<"), "faulty .total"),
        ("a.xml", UBL.replace("2026-03-01", "01.03.2026"), "faulty .date"),
        ("a.pdf", pdf("x", password="secret"), "needs a password"),
        ("a.txt", "A poem", "not an invoice"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_names_the_cause(name, content, cause):
    with pytest.raises(Refusal, match=cause):
        read(name, content, None)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "figures"),
    {
        "01.11a-INVOICE_ubl.xml": ["234.77", {"19": "44.61"}, "2016-03-08", ""],
        "01.13a-INVOICE_uncefact.xml": ["5330.00", {"19": "1012.70"}, "2015-01-24", ""],
        "EN16931_Rechnungskorrektur.pdf": ["-7.67", {"19": "-0.92", "7": "-0.20"}, None, ""],
        # Its 19% are insurance tax, and no VAT.
        "ZUGFeRD_1p0_COMFORT_Haftpflichtversicherung_Versicherungssteuer.pdf": (
            ["50.00", {}, "2013-12-06", "01.234.567.8"]
        ),
    }.items(),
    ids=range(4),
)
def test_the_samples_give_what_the_books_need(name, figures):
    invoice = carry_out("read_invoice", sample(f"invoices/{name}"))[0]["invoice"]
    assert [invoice[field] for field in FOR_BOOKS] == figures


@pytest.mark.slow
def test_the_tax_by_rate_is_checked_and_a_faulty_due_date_is_left_out():
    def warnings(at_19, **more):
        reading = READING | {"taxes": [{"rate": 19, "net": 100, "tax": at_19}]} | more
        return read("a.txt", "Total 119", reading)["warnings"]

    assert warnings(19) == []
    assert warnings(91) == ["Net and tax: I get 191.00 EUR, but the invoice says 119.00."]
    assert warnings(91, tax=19) == ["The tax at each rate: I get 91.00 EUR, but the invoice says 19.00."]
    faulty = read("a.xml", UBL.replace("<PaymentMeans>", "<DueDate>soon</DueDate><PaymentMeans>"))
    assert faulty == CLEAN | {"warnings": ["Its due date is faulty, so I left it out."]}
