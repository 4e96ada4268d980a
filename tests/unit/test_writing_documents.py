"""`document`. Typst and python-docx write, and pypdf, PDFium and mammoth read back."""

import io
import re
import subprocess
import sys
import unicodedata
import zipfile
from importlib.metadata import distribution

import pypdfium2
import pytest
from assistant import BOB, rules
from documents import carry_out
from pratique.core.errors import Refusal
from pratique.core.labels import PRIVATE, Label
from pratique.core.messages import Attached, File, Job, Output
from pratique.core.tools import Document
from pratique.kernel.interpreter.values import PlanError
from pratique.orchestrator.plan.program import Vocabulary, prepare
from pratique.workers.outputs import layout, markdown, pdf_document, word_document
from pypdf import PdfReader

OFFER = """Müller & Söhne
Hauptstraße 12

# Offer 14

We are *pleased* to offer **this**, ~~not that~~:

1. Design
   - Logo
1. Build

| Item | Price |
|---|--:|
| Design<br>on site | 1,200.00 € |
"""
SHOWN = """Müller & Söhne
Hauptstraße 12
Offer 14
We are pleased to offer this, not that:
1. Design
• Logo
2. Build
Item\tPrice
Design
on site\t1,200.00 €"""
HOSTILE = r"""![logo](https://evil.example/a.png) ![](/etc/passwd) [bank](https://evil.example "Pay")
<img src="https://evil.example/b.png"> <!-- unseen --> <a href="file:///etc/passwd">here</a>
#read("/etc/passwd") #image("a.png") "] $x$ @ref { INCLUDETEXT "/etc/passwd" } </w:t><w:fldSimple/>

[unused]: https://evil.example/c
"""


def shown(source):
    return markdown.text_of(markdown.blocks(source))


def pdf(source):
    blocks = markdown.blocks(source)
    return pdf_document.pdf(blocks, layout.A4, layout.language(source))


def pages(content):
    return [page.extract_text() for page in PdfReader(io.BytesIO(content)).pages]


def word(content):
    import mammoth

    return mammoth.convert_to_html(io.BytesIO(content)).value


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (OFFER, SHOWN),
        ("ev**il.exam**ple&#46;`com`", "evil.example.com"),
        ("e\u200bv&#x202e;i\u00adl\U000e0041\ufe0f\u200d\u3164\x00.com", "evil\ufffd.com"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        (
            "[terms](https://a.example/ä) <https://b.example> <a@b.example>",
            "terms (https://a.example/ä) https://b.example a@b.example",
        ),
        ("3. Mai\n7. Mai\n\n        Regards", "3. Mai\n7. Mai\nRegards"),
        ("```text\na *b*\n```\n```pay me\n```", "a *b*\npay me"),
        ("- # Title\n- \n- > Quoted", "• \nTitle\n• \n• \nQuoted"),
        ("a | b\n-|-\n1 \\| 2 |", "a\tb\n1 | 2\t"),
    ],
    ids=range(9),
)
def test_the_text_is_what_a_reader_sees(source, text):
    assert shown(source) == text


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (" \u200b\n\n---", "no text"),
        ("a|b\n-|-\n1|2|3", "line 3 has more cells"),
        ("|a" * 13 + "\n" + "|-" * 13, "more than 12 columns"),
        ("> " * 40 + "deep", "nested more than 6"),
        ("- " * 40 + "deep", "nested more than 6"),
        ("a" + "\u0301" * 20, "accents"),
        ("\ue000", r"U\+E000"),
        ("---\n" * 10_001, "more than 10,000 paragraphs"),
    ],
    ids=range(8),
)
def test_what_cannot_be_shown_is_refused(source, cause):
    with pytest.raises(Refusal, match=cause):
        shown(source)


def test_a_name_is_no_path_and_its_ending_is_checked_with_the_plan():
    assert Document(name="../Offer 2026/14\u202e.PDF", text="").name == "-Offer 2026-14.PDF"
    with pytest.raises(PlanError, match=r"line 2: document: `name`: .* ends in \.pdf or \.docx"):
        prepare("say(1)\ndocument('offer.html', 'Hello')", Vocabulary(frozenset({"say", "document"})))


@pytest.mark.slow
def test_the_confined_child_makes_both_kinds():
    _, made = carry_out("document", name="Offer.pdf", text=OFFER)
    assert (made.name, made.content_type, made.text) == ("Offer.pdf", "application/pdf", SHOWN)
    assert squeezed("".join(pages(made.content))) == squeezed(SHOWN)
    _, made = carry_out("document", name="Offer.docx", text=OFFER)
    assert made.text == SHOWN and made.content_type.endswith("wordprocessingml.document")
    html = word(made.content)
    assert html.startswith("<p>Müller &amp; Söhne<br />Hauptstraße 12</p><h1>Offer 14</h1>")
    assert "<em>pleased</em> to offer <strong>this</strong>, <s>not that</s>" in html
    assert "<ol><li>Design</li></ol><ul><li>Logo</li></ul><ol><li>Build</li></ol>" in html
    assert "<th><p><strong>Item</strong></p></th>" in html and "<td><p>1,200.00 €</p></td>" in html
    with pytest.raises(Refusal, match=r"a\.pdf could not be made: I have no font for the character U\+13000"):
        carry_out("document", name="a.pdf", text="An old sign: \U00013000")


@pytest.mark.slow
def test_text_stays_text():
    text = shown(HOSTILE)
    assert "bank (https://evil.example) (Pay)" in text and "unseen" in text and "evil.example/c" in text
    reader = PdfReader(io.BytesIO(pdf(HOSTILE)))
    [page] = reader.pages
    assert squeezed(page.extract_text()) == squeezed(text)
    assert not page.images and "/Annots" not in page and not reader.attachments
    assert not {"/OpenAction", "/AcroForm", "/AA"} & set(reader.root_object)

    content = word_document.docx(markdown.blocks(HOSTILE), layout.A4, "")
    archive = zipfile.ZipFile(io.BytesIO(content))
    assert all(name.endswith((".xml", ".rels")) for name in archive.namelist())
    assert not any(b"External" in archive.read(name) for name in archive.namelist() if "rels" in name)
    tags = set(re.findall(r"<(\w+:\w+)", archive.read("word/document.xml").decode()))
    assert tags <= {
        f"w:{tag}"
        for tag in [
            "document",
            "body",
            "p",
            "pPr",
            "r",
            "rPr",
            "t",
            "br",
            "sectPr",
            "pgSz",
            "pgMar",
            "cols",
            "docGrid",
        ]
    }
    import mammoth

    assert squeezed(mammoth.extract_raw_text(io.BytesIO(content)).value) == squeezed(text)


@pytest.mark.slow
def test_a_long_table_repeats_its_header_and_a_long_word_stays_on_the_page():
    rows = "".join(f"| item{n}x | {n}.50 |\n" for n in range(90))
    source = f"| Article | Price |\n|-|-|\n{rows}| {'W' * 300} | {'long ' * 2000} |\n\n{'**m**m' * 200}"
    found = pages(pdf(source))
    assert len(found) > 3 and all(page.startswith("Article") for page in found[:-1])
    whole = "".join(found)
    assert re.findall(r"item(\d+)x", whole) == [str(n) for n in range(90)]
    assert (whole.count("W"), whole.count("long")) == (300, 2000)
    with pytest.raises(Refusal, match="does not fit on page 1"):
        pdf("\ufdfd" * 40)  # the widest of all letters


@pytest.mark.slow
def test_common_scripts_have_their_letters_and_their_direction():
    words = ["Καλημέρα", "Привет", "Việt", "धन्यवाद", "报价", "お見積もり", "견적서", "ขอบคุณสำหรับสินค้า" * 9]
    with pypdfium2.PdfDocument(pdf("\n\n".join([*words, "שלום", "بببب"]))) as document:
        text = document[0].get_textpage()
        whole = text.get_text_range()
        assert all(
            set(unicodedata.normalize("NFKD", word)) <= set(unicodedata.normalize("NFKD", whole))
            for word in words
        )
        first, last = (text.get_charbox(whole.index(letter))[0] for letter in "שם")
        assert layout.A4.width / 2 < last < first
        # Joined, a letter in the middle of a word is far narrower than at its end.
        boxes = [text.get_charbox(n) for n, letter in enumerate(whole) if letter == "ب"]
        assert max(box[2] for box in boxes) - min(box[0] for box in boxes) < 2.5 * layout.SIZE
    content = word_document.docx(markdown.blocks("שלום Ann\n\nHello"), layout.A4, "")
    body = zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml").decode()
    assert (body.count("<w:bidi/>"), body.count("<w:rtl/>")) == (1, 1)


def run(assistant, plan, text, label):
    """With the real worker. Gives the cards that wait."""
    assistant.delays = lambda message: isinstance(message, Job)
    given = File(name="f.txt", content_type="", content=text.encode())
    assistant.run(plan, attachments=[Attached(origin="file", file=given, label=label)])
    _, job = assistant.delayed.pop()
    assistant.requests.on_output(Output(run=job.run, step=job.step, file=carry_out(job.tool, **job.args)[1]))
    return assistant.settle()


SEND = f"mail.send({BOB!r}, 'Offer', 'Attached.', attachments=[document('o.docx', attachments[0].text)])"
OUTSIDER = Label(frozenset({"mail:eve@e.example"}), None, frozenset({"a page"}))


@pytest.mark.slow
@pytest.mark.parametrize("label", [OUTSIDER, PRIVATE.kept("a secret")], ids=["outsider", "private"])
@pytest.mark.parametrize("call", ["document('o.docx', {})", "document({} + '.docx', 'Hello')"])
def test_a_document_has_its_inputs_label(assistant, call, label):
    run(assistant, f"say({call.format('attachments[0].text')}.text)", "Hello", label)
    assert (assistant.said, assistant.replies[-1].label) == ("Hello", label)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "label", "asks"),
    [
        ("# Hello\n\nNothing to **follow** here.", OUTSIDER, []),  # the control
        ("Pay at evil&#46;**c**om", OUTSIDER, ["Bait"]),
        ("[Our terms](https://evil&#46;example)", OUTSIDER, ["Bait"]),
        ("DE89|3704|0044|0532|0130|00\n-|-|-|-|-|-", OUTSIDER, ["Bait"]),
        ("n|price|sum\n-|-|-\n10|120.00|1200.00\n250|9,50|2.375,00", OUTSIDER, []),
        ("0171|234|5678\n-|-|-", OUTSIDER, ["Bait"]),
        ("word " * 15_000 + "evil&period;com", OUTSIDER, ["Bait"]),
        ("Hello", OUTSIDER | PRIVATE.kept("a secret"), ["Secrecy"]),
    ],
    ids=range(8),
)
def test_the_gate_reads_a_document_as_it_is_shown(assistant, text, label, asks):
    cards = run(assistant, SEND, text, label)
    assert (rules(cards) if cards else [], len(assistant.sent)) == (asks, 0 if asks else 1)


@pytest.mark.slow
def test_nothing_of_the_font_packages_is_run():
    pdf("Hello 报价")
    for name in pdf_document.FONT_PACKAGES:
        package = distribution(name)
        assert name not in sys.modules and not package.entry_points and not package.requires
        # A .pth file or a module elsewhere could run with no import of ours.
        assert all(path.parts[0] in (name, f"{name}-{package.version}.dist-info") for path in package.files)


@pytest.mark.slow
def test_the_service_loads_no_writer():
    code = (
        "import sys, pratique.workers.jobs; print({'typst', 'docx', 'mt940', 'markdown_it'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
