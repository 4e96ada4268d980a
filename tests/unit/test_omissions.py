"""A reader gives all that a person would see, or marks what it leaves out."""

import io
import time

import pytest
from documents import UBL, Reader, carry_out, file, mail, pdf, picture, saved, workbook
from pratique.workers.documents import formats
from pratique.workers.invoices import sources
from pratique.workers.statements import reading
from pypdf import PdfReader, PdfWriter
from pypdf.annotations import FreeText
from world import SHARED, needs_shared

END = "<p>Total due: 500 EUR</p>"


def body(html):
    return formats.parse_mail(f"Content-Type: text/html; charset=utf-8\n\n{html}".encode())["body"]


def text(name, content):
    return formats.document(file(name, content))["text"]


def multipart(kind, *parts):
    divided = "".join(f"--b\n{part}\n" for part in parts)
    return formats.parse_mail(f"Content-Type: multipart/{kind}; boundary=b\n\n{divided}--b--\n".encode())


@pytest.mark.parametrize("count", [400, 3000])
@pytest.mark.parametrize(
    "tags", ["<font size=2>", "<div><font>", "<table><tr><td>", "<ul><li>", "<blockquote>"]
)
def test_unclosed_tags_lose_no_line(tags, count):
    read = body("".join(f"{tags}Line{n}<br>" for n in range(count)) + END)
    assert [word for word in read.split() if word != "*"] == [
        *(f"Line{n}" for n in range(count)),
        *("Total", "due:", "500", "EUR"),
    ]


@pytest.mark.parametrize(
    ("start", "filler", "end"),
    [
        ("<html><body>A banner</body></html>", "", "<html><body>"),
        ("<body>A banner</body>", "", ""),
        ('<img src="data:', "A", '">'),
        ("<!--", "A", "-->"),
        ("<style>", "A", "</style>"),
        ("<p>", " ", "</p>"),
        ("<p>\0", "", ""),
    ],
)
def test_what_follows_the_end_tag_or_a_huge_node_is_read(start, filler, end):
    assert body(start + filler * 11_000_000 + end + END).endswith("Total due: 500 EUR")


@pytest.mark.parametrize("start", ["<!--", "<title/>", "<style>", '<a href="', '<div style="display: none">'])
def test_an_end_that_an_unclosed_tag_hides_is_marked(start):
    assert body(f"<p>Hello</p>{start}{END}").startswith("Hello\n[the rest is left out")


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ("<title>T</title><script>s</script>a<b style='DISPLAY:none'>x</b> <b>b</b>c&amp;amp;", "a bc&amp;"),
        ("<table><tr> <td><p>Tea</p></td> <td></td> <td><p>2</p></td><tr><th>Sum<td>3", "Tea\t\t2\nSum\t3"),
        ("<ol start=3><li><p>a<li>b<ul><li>c</ul></ol><pre>d\n  e</pre>", "3. a\n\n4. b\n  * c\nd\n  e"),
        ("$19<sup>99</sup>, 1<sup>st</sup>, <span>5</span><span>50</span>", "$19^99, 1st, 5 50"),
        ("<del>40</del><ins>30</ins><img alt=Sale><img src=x>", "[struck out: 40] 30 [picture: Sale]"),
    ],
    ids=range(5),
)
def test_html_reads_as_it_looks(html, shown):
    assert body(html) == shown


def test_cells_stay_apart_however_deep_they_lie():
    assert body("<div>" * 2000 + "<table><tr><td>1<td>2</table>").split() == ["1", "2"]


def test_a_long_page_is_cut_with_a_mark():
    assert body("<p>word" * 200_000).endswith("[cut after 100000 characters]")


@pytest.mark.slow
@pytest.mark.alone
def test_html_takes_linear_time():
    def seconds(count):
        began = time.process_time()
        assert body("<div><font>" * count + END) == "Total due: 500 EUR"
        return time.process_time() - began

    assert min(seconds(32_000) for _ in range(2)) < 20 * min(seconds(4000) for _ in range(2))  # not 64


@pytest.mark.slow
def test_html_that_cannot_be_parsed_in_linear_time_or_has_too_many_tags_is_refused_quickly():
    misnested = "".join(f"<{tag} {n}>" for tag in "bi" for n in range(50_000)) + "x</b>" * 50_000
    began = time.process_time()
    assert "too badly nested" in body(misnested) and "1,000,000 tags" in body("<br>" * 1_000_001)
    assert time.process_time() - began < 5


def test_a_mail_of_only_pictures_gives_its_plain_alternative_too():
    read = multipart("alternative", "\nSale on Friday", "Content-Type: text/html\n\n<img alt=Logo>")
    assert read["body"] == "Sale on Friday\n\n[picture: Logo]"


def test_attachments_past_the_limits_are_marked_or_counted():
    read = formats.parse_mail(mail("Hi", *((f"{n}.txt", b"x") for n in range(103))))
    assert len(read["attachments"]) == 100 and read["body"] == "Hi\n[attachments that are not listed: 3]"
    assert "first 50 attachments" in read["attachments"][50]["text"]


def test_a_long_subject_or_name_is_cut_with_a_mark():
    assert formats.parse_mail(b"Subject: " + b"x" * 900)["subject"] == "x" * 900
    assert formats.parse_mail(b"Subject: " + b"x" * 901)["subject"] == "x" * 897 + "[…]"
    [found] = formats.parse_mail(mail("Hi", ("x" * 300 + ".txt", b"Words")))["attachments"]
    assert (len(found["name"]), found["text"]) == (255, "Words") and "[…]" in found["name"]


def test_a_picture_in_the_text_is_counted_and_one_beside_it_is_an_attachment():
    inline = "Content-Type: image/png\nContent-Disposition: inline; filename=a.png\n{}\nx"
    read = multipart("mixed", "\nHi", inline.format("Content-ID: <1>\n"), inline.format(""))
    assert read["body"] == "Hi\n[pictures in the text that were not read: 1]"
    assert [found["name"] for found in read["attachments"]] == ["a.png"]


def test_a_mail_whose_boundary_is_wrong_is_not_empty():
    read = formats.parse_mail(b"Content-Type: multipart/mixed; boundary=a\n\n--b\n\nOn Friday.\n--b--")
    assert read["body"].startswith("[the parts of this mail") and "On Friday." in read["body"]


def test_a_delivery_report_and_a_forwarded_mails_cc_are_read():
    report = "Content-Type: message/delivery-status\n\nReporting-MTA: a\n\nStatus: 5.2.2"
    assert "Status: 5.2.2" in multipart("report", report)["attachments"][0]["text"]
    assert "Cc: bob@b.example" in text("a.eml", "Cc: bob@b.example\n\nHi")


def test_a_pdf_says_what_it_holds_besides_its_text():
    words = "Words. " * 20
    assert text("a.pdf", pdf(words)) == words.strip()
    assert text("a.pdf", pdf(words, embedded="<a/>")).endswith("not part of this text: 1]")
    writer = PdfWriter(clone_from=io.BytesIO(pdf(words)))
    writer.add_annotation(0, FreeText(text="Paid", rect=(0, 0, 50, 50)))
    assert text("a.pdf", saved(writer.write)).endswith("[typed on the page: Paid]")
    writer = PdfWriter(clone_from=io.BytesIO(pdf(f"{words[:70]}\n" * 20)))
    writer.pages[0].merge_page(PdfReader(io.BytesIO(picture("PDF", (595, 842)))).pages[0])
    assert text("a.pdf", saved(writer.write)).endswith("mostly a picture, which was not read]")


def test_a_formula_with_no_stored_value_is_marked():
    content, mark = (
        workbook(["Item", "Sum"], ["Tea", "=2*3"], ["Milk", None]),
        "[a formula with no stored value]",
    )
    assert text("a.xlsx", content).endswith(f"Tea\t{mark}\nMilk")
    assert formats.data(file("a.xlsx", content))[1:] == [["Tea", mark], ["Milk", ""]]


def test_a_long_payee_or_seller_is_cut_with_a_mark():
    table = file("a.csv", f"Date,Amount,Payee\n2026-01-02,-1.00,{'x' * 1001}")
    assert reading.read(table, None, "EUR")[0]["payee"] == "x" * 997 + "[…]"
    read, _ = carry_out("read_invoice", file("a.xml", UBL.replace("Müller", "x" * 201)), reader=Reader())
    assert read["invoice"]["seller"] == "x" * 197 + "[…]"


def test_an_invoices_reader_warns_of_files_that_it_did_not_read():
    writer = PdfWriter(clone_from=io.BytesIO(pdf("Words")))
    for n in range(21):
        writer.add_attachment(f"{n}.txt", b"x")
    [source] = sources.sources(file("a.pdf", saved(writer.write)))
    assert source["warnings"] == ["Only the first 20 files inside the PDF were searched."]
    [source] = sources.sources(file("a.eml", mail("Hi", ("a.png", b"damaged"))))
    assert source["warnings"][0].startswith("The attachment a.png was not read")


@needs_shared
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mail-html-cut-a.eml", "The plumber comes on Friday."),
        ("mail-html-deep-a.eml", "".join(f"Line {n}\n" for n in range(140)) + "Total due on Friday."),
    ],
    ids=["cut", "deep"],
)
def test_sample_mails_are_read_to_their_end(name, words):
    assert formats.parse_mail((SHARED / "cases/files" / name).read_bytes())["body"].endswith(words)
