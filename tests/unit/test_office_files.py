"""Office files, archives, contact cards, HEIC, PDF forms and code pages."""

import asyncio
import base64
import io
import struct
import time
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from documents import (
    Reader,
    carry_out,
    docx,
    file,
    mail,
    open_document,
    pdf,
    picture,
    saved,
    workbook,
    zipped,
)
from openpyxl import Workbook
from openpyxl.chart import BarChart
from PIL import Image
from pratique.core.errors import Refusal
from pratique.core.messages import Parse
from pratique.workers.documents import archives, formats, parsing, pictures, tables
from pratique.workers.invoices import sources
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject
from pypdfium2 import PdfDocument, PdfMatrix
from world import SHARED, needs_shared

pytestmark = pytest.mark.slow
OFFICE = Path(__file__).parents[1] / "office"
LEASE = """[header: Müller GmbH]
§ 1 Lease
The notice period is [deleted: six][inserted: three] months.
The rent is 900[footnote: Without heating.] for 60 m^2.[comment by Bob: Too high?]
Pets are [struck out: not] allowed.[hidden: Draft 7]
4. Duties
4.1 Cleaning
4.2 Repairs
(a) Taps
See the rules [https://example.com/rules].
5. Keys
5.1 Door
Item\tCount\tPrice
Garage\t\t50.00
Total\t\t950.00
[text box: Pay by Friday]
[a picture, which was not read: Floor plan]
[footer: IBAN DE89370400440532013000]"""
TALK = """Slide 1:
Plan for 2027
Berlin\t12
[speaker notes: Thank Ann first.]
Slide 2, hidden:
Spare figures
[a picture, which was not read: Floor plan]
[comment by Bob: Too high?]"""
COSTS = """Sheet March:
Date\tPayee\tAmount\tTax
2026-03-14\tDvořák\t-240.5 USD\t0.19
2026-03-14\tDvořák\t-240.5 USD\t0.19
\t\t-481 USD\t#DIV/0!
March B2: [comment by Bob: Too high?]"""
TEXTS = {"lease.docx": LEASE, "lease.odt": LEASE, "talk.pptx": TALK, "talk.odp": TALK}
TEXTS |= {f"costs.{ending}": COSTS for ending in ("xlsx", "ods", "xls")}
URL = '"https://a"'
NO_VALUE = "[a formula with no stored value]"


def office(name):
    return (OFFICE / name).read_bytes()


def text(name, content):
    return formats.document(file(name, content))["text"]


def parse(*files, model=None):
    return asyncio.run(parsing.parse(Parse(run="r", step="s", owner=1, files=list(files)), model, None))


def run(words, settings=""):
    return f"<w:r><w:rPr>{settings}</w:rPr><w:t>{words}</w:t></w:r>"


def cell(words):
    return f"<tc><p>{run(words)}</p></tc>"


def control(content):
    return f"<sdt><sdtContent>{content}</sdtContent></sdt>"


def changed(content, part, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert old in files[part]
    return zipped(files | {part: files[part].replace(old, new)})


def heic(**options):
    from pillow_heif import from_pillow

    image = Image.new("RGB", (128, 64), "white")
    image.paste("black", (0, 0, 64, 64))
    return saved(from_pillow(image).save, **options)


@pytest.mark.parametrize("name", TEXTS)
def test_a_document_is_the_same_in_each_format_whatever_its_name(name):
    for called in (name, "unnamed", "a.zip"):
        read = formats.document(file(called, office(name)))
        assert read["text"].replace("\n\n", "\n") == TEXTS[name] and not read["whole"]


def test_each_library_loads_in_the_confined_child():
    card = "BEGIN:VCARD\nVERSION:3.0\nFN:Ann\nEND:VCARD\n"
    others = {"a.vcf": card, "a.txt": "Müller".encode("cp1252"), "a.heic": heic()}
    files = {name: office(name) for name in TEXTS} | others
    model = Reader("A receipt")
    [read] = parse(file("all.zip", zipped(files)), model=model.model)
    assert "unreadable" not in read["text"] and not read["whole"]
    assert read["text"].count("Too high?") == len(TEXTS) and len(model.pictures) == 1
    assert read["text"].endswith("FN: Ann\n\nFile a.txt:\nMüller\n\nFile a.heic:\n[a picture]\n\nA receipt")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"<w:sdt><w:sdtPr><w:text/></w:sdtPr><w:sdtContent>{run('Ann')}</w:sdtContent></w:sdt>", "Ann"),
        (f"<w:new>{run('kept')}</w:new>", "kept"),
        (run("a") + "<w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>" + run("b", "<w:strike w:val='0'/>"), "ab"),
        ("<w:ffData><w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox></w:ffData>", "☒"),
        ("<w:ffData><w:checkBox><w:default w:val='0'/></w:checkBox></w:ffData>", "☐"),
        ("<ffData><ddList><result val='1'/><listEntry val='a'/><listEntry val='b'/></ddList></ffData>", "b"),
        (f"<oMath><f>{run(1)}{run(2)}</f></oMath>", "[an equation, without its layout: 1 2]"),
        ("<w:object/>", "[a chart or an embedded file, which was not read]"),
        (f"<w:moveFrom>{run('a')}</w:moveFrom><w:moveTo>{run('a')}</w:moveTo>", "[deleted: a][inserted: a]"),
        (f"<w:r><w:instrText>PAGE</w:instrText></w:r>{run(3)}", "3"),
        (
            f"<instrText>HYPERLINK </instrText><instrText>{URL}</instrText><fldChar/>{run('a')}",
            "[https://a] a",
        ),
        (f"<fldSimple instr='HYPERLINK {URL}'>{run('b')}</fldSimple>", "b [https://a]"),
        (
            f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{run('Ann')}</sdtContent></sdt>",
            "[not filled in: Ann]",
        ),
        (run(10) + run(-3, "<vertAlign val='superscript'/>"), "10^-3"),
        (f"<tr>{cell('a')}{control(control(cell('b')))}{cell('c')}</tr>", "a\tb\tc"),
        (f"<tr><tc><tr>{cell(1)}{cell('')}{cell(200)}</tr></tc>{cell('c')}</tr>", "[1 | | 200]\tc"),
    ],
    ids=range(16),
)
def test_what_word_writes_otherwise(body, expected):
    assert text("a.docx", docx(f"<w:p>{body}</w:p>")) == expected


def test_clauses_are_numbered_through_styles_and_start_again_where_word_says():
    level = "<lvl ilvl='0'><start val='9'/><numFmt val='upperRoman'/><lvlText val='Art. %1'/></lvl>"
    again = "<lvlOverride ilvl='0'><startOverride val='1'/></lvlOverride>"
    lists = f"<abstractNum abstractNumId='7'>{level}</abstractNum>" + "".join(
        f"<num numId='{n}'><abstractNumId val='7'/>{more}</num>" for n, more in ((1, ""), (2, again))
    )
    styles = "<style styleId='A'><pPr><numPr><numId val='1'/></numPr></pPr></style>"
    styles += "<style styleId='B'><basedOn val='A'/></style>"
    own = ["", "<numPr><numId val='0'/></numPr>", "", *["<numPr><numId val='2'/></numPr>"] * 2]
    body = "".join(f"<p><pPr><pStyle val='B'/>{setting}</pPr>{run('x')}</p>" for setting in own)
    read = text("a.docx", docx(body, styles=styles, numbering=lists))
    assert read.splitlines() == ["Art. IX x", "x", "Art. X x", "Art. I x", "Art. II x"]


def test_a_deleted_clause_has_no_number_and_a_paragraphs_style_can_hide_it():
    levels = "<lvl ilvl='0'><start val='1'/><lvlText val='%1.'/></lvl>"
    levels += "<lvl ilvl='1'><numFmt val='none'/><lvlText val='%2'/></lvl>"
    lists = (
        f"<abstractNum abstractNumId='1'>{levels}</abstractNum><num numId='1'><abstractNumId val='1'/></num>"
    )
    clause = "<p><pPr><numPr><ilvl val='{}'/><numId val='1'/></numPr>{}</pPr>{}</p>".format
    body = clause(0, "<rPr><del/></rPr>", f"<del>{run('a')}</del>") + clause(0, "", run("b"))
    body += clause(1, "<pStyle val='H'/>", "<r><t>c</t></r>" + run("d", "<vanish val='0'/>"))
    read = text(
        "a.docx", docx(body, numbering=lists, styles="<style styleId='H'><rPr><vanish/></rPr></style>")
    )
    assert read.splitlines() == ["[deleted: a]", "1. b", "[hidden: c]d"]


def test_what_an_open_document_writes_otherwise():
    rule = "<outline-style><outline-level-style level='1' num-format='1'/></outline-style>"
    gone = "<changed-region id='1'><deletion><h>a</h></deletion></changed-region>"
    gone = f"<tracked-changes>{gone}</tracked-changes>"
    row = "<table-row><table-cell>{}</table-cell><table-cell><p>2</p></table-cell></table-row>".format
    body = f"{gone}<p><change change-id='1'/></p><h>b</h><h restart-numbering='true' start-value='7'>c</h>"
    body += f"<section display='none'><p>d</p></section>{row(row('<p>1</p>'))}"
    content = changed(
        open_document("text", body), "content.xml", b"<body>", f"<styles>{rule}</styles><body>".encode()
    )
    assert text("a.odt", content).splitlines() == ["[deleted: a]", "1 b", "7 c", "[hidden: d]", "[1 | 2]\t2"]
    slides = open_document("presentation", "<footer-decl>Draft</footer-decl><page><p>a</p></page>")
    assert text("a.odp", slides).endswith("[footer: Draft]")


def test_a_slides_link_shows_its_target():
    slide = "<sld xmlns:r='urn:relationships'><sp><nvSpPr><cNvPr>{0}</cNvPr></nvSpPr><p>{1}</p></sp></sld>"
    link = "<hlinkClick r:id='1'/>"
    with zipfile.ZipFile(OFFICE / "talk.pptx") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files["ppt/slides/slide1.xml"] = slide.format(link, f"<r><rPr>{link}</rPr><t>Join</t></r>")
    files["ppt/slides/_rels/slide1.xml.rels"] = f"<a><b Id='1' TargetMode='External' Target={URL}/></a>"
    assert text("a.pptm", zipped(files)).startswith("Slide 1:\n[https://a]Join [https://a]\n")


@pytest.mark.parametrize(
    ("ending", "hours"), [("xlsx", "1 day, 12:00:00"), ("xls", "1 day, 12:00:00"), ("ods", "36:00")]
)
def test_a_format_misleads_no_one_and_a_hidden_sheet_is_marked(ending, hours):
    """The cells show 1,500k, 36:00, 5 DR, and what `=""` gives."""
    read = text("a", office(f"shown.{ending}"))
    assert read == f"Sheet Shown:\n1500000\t{hours}\t-5 DR\n\nSheet Old (hidden):\n1"


def test_a_chart_on_a_sheet_of_its_own_is_named():
    (book := Workbook()).create_chartsheet("Sales").add_chart(BarChart())
    assert text("a.xlsx", saved(book.save)) == "Sales: [a chart or an embedded file, which was not read]"


def test_an_xls_formula_with_no_value_is_marked():
    assert formats.data(file("a.xls", office("formula.xls"))) == [["2", NO_VALUE, "", "z"]]


@pytest.mark.parametrize("ending", ["xlsx", "ods", "xls"])
def test_a_workbook_is_a_table_whose_numbers_know_their_currency(ending):
    given = file(f"a.{ending}", office(f"costs.{ending}"))
    assert formats.data(given)[1] == ["2026-03-14", "Dvořák", "-240.5", "0.19"]
    *_, row, total = tables.rows(given)
    assert (row.cells[2].currency, row.cells[3].currency, total.line) == ("USD", "", 7)


@pytest.mark.parametrize(
    "content", ["Item\tSum\nTea\t2,50", "<html><table><tr><th>Item<th>Sum<tr><td>Tea<td>2,50</table>"]
)
def test_an_xls_that_is_really_text_or_html_is_a_table_too(content):
    assert formats.data(file("a.xls", content)) == [["Item", "Sum"], ["Tea", "2,50"]]


def test_a_formula_is_marked_however_its_value_is_missing():
    book, sheet = workbook(["Tea", "=2*3", 0]), "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        empty = next(v for v in (b"<v></v>", b"<v/>", b"<v />") if v in archive.read(sheet))
    zero = changed(book, sheet, empty, b"<v>0</v>")  # as XlsxWriter does
    ods = "<table><table-row><table-cell formula='of:=2*3'/></table-row></table>"
    assert text("a.ods", open_document("spreadsheet", ods)).endswith(NO_VALUE)
    for content in (book, zero, changed(book, sheet, empty, b"")):
        assert text("a.xlsx", content).endswith(f"Tea\t{NO_VALUE}\t0")
    assert text("a.xlsx", changed(book, sheet, empty, b"<v>6</v>")).endswith("Tea\t6\t0")
    blank = changed(book, sheet, b'<c r="B1"', b'<c r="B1" t="str"')
    assert text("a.xlsx", blank).endswith("Tea\t\t0")
    calculated = changed(zero, "xl/workbook.xml", b'fullCalcOnLoad="1"', b"")
    assert text("a.xlsx", calculated).endswith("Tea\t0\t0")
    assert NO_VALUE in text("a.xlsx", changed(calculated, sheet, b"<v>0</v>", b"<v/>"))


def test_an_xls_names_its_drawings_as_unread():
    box = office("costs.xls").replace(b"\x15\0\x12\0\x19\0", b"\x15\0\x12\0\x06\0")  # was a comment
    assert text("a.xls", box).endswith("text boxes, which were not read]")


def test_an_archive_gives_each_file_or_its_cause_also_in_a_mail():
    files = {"a/b.txt": "one", "a/": "", "__MACOSX/a/._b.txt": "x", "a/.DS_Store": "x", "c.exe": "MZ"}
    content = zipped(files | {"d.zip": zipped({"e.pdf": pdf("two")})})
    assert [m.name for m in archives.members(file("a.zip", content))] == ["a/b.txt", "c.exe", "d.zip/e.pdf"]
    [read] = formats.parse_mail(mail("Hi", ("a.zip", content)))["attachments"]
    assert read["text"].startswith("File a/b.txt:\none\n\nFile c.exe:\n[unreadable: I cannot read .exe")
    assert read["text"].endswith("File d.zip/e.pdf:\ntwo") and not read["whole"]


def test_an_archive_that_cannot_be_opened_does_not_hide_the_files_beside_it():
    read = text("a.zip", zipped({"a.zip": in_directory(zipped({"b.txt": "x"}), 8, b"\1"), "c.txt": "y"}))
    assert read.startswith("File a.zip:\n[unreadable: it needs a password") and read.endswith("c.txt:\ny")


@pytest.mark.parametrize("codec", ["utf-8", "cp437"])
def test_an_archives_names_are_read_as_macos_and_windows_write_them(codec):
    name = "Müller.txt".encode(codec)
    content = zipped({"_" * len(name): "x"}).replace(b"_" * len(name), name)
    assert text("a.zip", content) == "File Müller.txt:\nx"


def test_an_archive_is_not_taken_for_one_invoice_also_in_a_mail():
    both = zipped({"a.pdf": pdf("5 EUR"), "b.pdf": pdf("7 EUR")})
    for given in (file("a.zip", both), file("a.eml", mail("Hi", ("a.zip", both)))):
        with pytest.raises(Refusal, match="it is an archive"):
            carry_out("read_invoice", given, reader=(model := Reader(None)))
        assert "5 EUR" not in "".join(model.prompts)


def in_directory(content, offset, value):
    """Changes a field of the first entry of a zip's directory."""
    start = content.index(b"PK\1\2") + offset
    return content[:start] + value + content[start + len(value) :]


def renamed(content, old, new):
    """A stream of a file in Office's old container."""
    old, new = (f"{name}\0".encode("utf-16-le") for name in (old, new))
    return content.replace(*(name.ljust(64, b"\0") + bytes([len(name)]) for name in (old, new)))


def nested(levels):
    return zipped({"a.zip": nested(levels - 1)} if levels else {"a.txt": "x"})


def locked_xls():
    """Its second record becomes FILEPASS."""
    second = (content := office("costs.xls")).index(b"\x09\x08\x10\0\0\x06\x05\0") + 20
    return content[:second] + b"\x2f\0" + content[second + 2 :]


CELL = "<table-cell number-columns-repeated='999999999'><p>x</p></table-cell>"
ENDLESS = f"<table><table-row number-rows-repeated='999999999'>{CELL}</table-row></table>"
REFUSED = {
    "doc": ("a.doc", lambda: office("lease.doc"), "Word's old format"),
    "ppt": ("a.ppt", lambda: renamed(office("lease.doc"), "WordDocument", "PowerPoint Document"), "as pptx"),
    "locked docx": (
        "a.docx",
        lambda: renamed(office("lease.doc"), "WordDocument", "EncryptedPackage"),
        "password",
    ),
    "locked xls": ("a.xls", locked_xls, "password"),
    "locked odt": ("a.odt", lambda: zipped({"META-INF/manifest.xml": "<m:encryption-data/>"}), "password"),
    "locked zip": ("a.zip", lambda: in_directory(zipped({"a.txt": "x"}), 8, b"\1"), "password"),
    "cut off": ("a.docx", lambda: office("lease.docx")[:5000], "damaged or incomplete"),
    "no document": ("a.docx", lambda: zipped({"a.txt": "x"}), "damaged or incomplete"),
    "empty": ("a.zip", lambda: zipped({}), "holds no files"),
    "bzip2": ("a.zip", lambda: zipped({"a.txt": "x"}, zipfile.ZIP_BZIP2), "unusual method"),
    "many": ("a.zip", lambda: zipped({f"{n}.txt": "" for n in range(501)}), "more than 500 files"),
    "deep zip": ("a.zip", lambda: nested(3), "nested more than 3 deep"),
    "packed": ("a.zip", lambda: zipped({"a.txt": bytes(6_000_000)}), "more than 200 times"),
    "false size": (
        "a.zip",
        lambda: in_directory(zipped({"a.txt": bytes(10**7)}), 24, struct.pack("<I", 9)),
        "damaged",
    ),
    "packed twice": (
        "a.zip",
        lambda: zipped(dict.fromkeys((f"{n}.docx" for n in range(20)), docx(" " * 4_000_000))),
        "more than 50 MB",
    ),
    "large": ("a.pptx", lambda: zipped({"a": bytes(51_000_000)}), "more than 50 MB"),
    "deep XML": ("a.docx", lambda: docx("<p>" * 5000 + "</p>" * 5000), "nested too deeply"),
    "many tags": ("a.docx", lambda: docx("<p/>" * 1_000_001), "1,000,000 tags"),
    "entities": ("a.odt", lambda: zipped({"content.xml": "<!DOCTYPE a [<!ENTITY b 'c'>]><a/>"}), "entities"),
    "endless sheet": ("a.ods", lambda: open_document("spreadsheet", ENDLESS), "1,000,000 cells"),
    "endless table": ("a.odt", lambda: open_document("text", ENDLESS), "unpacks to more than"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_the_confined_child_refuses_quickly_and_names_the_cause(case):
    name, make, cause = REFUSED[case]
    given, started = file(name, make()), time.monotonic()
    assert cause in parse(given)[0]["error"]
    assert time.monotonic() - started < 10  # a child may take 20 s


def words(n):
    return f"Clause {n} is worth {n * 7919 % 10007} EUR"


def ods_row(n):
    return f"<table-row><table-cell><p>{words(n)}</p></table-cell></table-row>"


GROWING = {
    "docx": lambda count: docx("".join(f"<w:p>{run(words(n))}</w:p>" for n in range(count))),
    "odt": lambda count: open_document("text", "".join(f"<p>{words(n)}</p>" for n in range(count))),
    "ods": lambda count: open_document(
        "spreadsheet", f"<table>{''.join(map(ods_row, range(count)))}</table>"
    ),
    "zip": lambda count: zipped({f"{n}.txt": words(n) * 20 for n in range(count // 20)}),
}


@pytest.mark.parametrize("ending", GROWING)
def test_ten_times_the_size_takes_about_ten_times_as_much(ending):
    def cost(count):
        given, times = file(f"a.{ending}", GROWING[ending](count)), []
        for _ in range(3):
            started = time.process_time()
            assert words(count // 20 - 1) in formats.document(given)["text"]
            times.append(time.process_time() - started)
        tracemalloc.start()
        formats.document(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return min(times), peak

    (seconds, size), (more_seconds, more_size) = cost(200), cost(2000)
    assert more_seconds < 30 * seconds and more_size < 13 * size


@pytest.mark.parametrize("end", ["\r\n", "\n", "\r"])
def test_contact_cards_are_unfolded_and_decoded(end):
    old = "VERSION:2.1\nN;CHARSET=UTF-8;QUOTED-PRINTABLE:M=C3=BCller;J=C3=BC=\nrgen;;;\nTEL;CELL:+49 1"
    new = "VERSION:3.0\nFN:Ann\\, Dr\nEMAIL;TYPE=WORK:ann@sh\n op.example\nPHOTO;ENCODING=b:AAAA"
    cards = "".join(f"BEGIN:VCARD\n{card}\nEND:VCARD\n  \n" for card in (old, new)).replace("\n", end)
    assert text("a.vcf", cards) == (
        "N: Müller, Jürgen\nTEL (cell): +49 1\n\n"
        "FN: Ann, Dr\nEMAIL (work): ann@shop.example\nPHOTO: [not read]"
    )


def test_a_heic_photo_is_shown_upright_and_can_be_an_invoice():
    exif = Image.Exif()
    exif[0x0112] = 6
    given = file("IMG_1", heic(exif=exif.tobytes()))
    [jpeg] = pictures.of(given)["jpegs"]
    image = Image.open(io.BytesIO(base64.b64decode(jpeg))).convert("L")
    assert image.size == (64, 128) and image.getpixel((32, 20)) < 50 < image.getpixel((32, 100))
    assert sources.sources(given)[0]["jpegs"] == [jpeg]


def annotated(*notes, listed=True):
    writer = PdfWriter(clone_from=io.BytesIO(pdf("Name:")))
    sources = (f"<< /Type /Annot /Rect [200 780 300 800] {note} >>".encode() for note in notes)
    added = [
        writer.add_annotation(0, DictionaryObject.read_from_stream(io.BytesIO(s), None)) for s in sources
    ]
    if listed:
        fields = " ".join(f"{note.indirect_reference.idnum} 0 R" for note in added)
        form = io.BytesIO(f"<< /AcroForm << /Fields [{fields}] >> >>".encode())
        writer.root_object.update(DictionaryObject.read_from_stream(form, writer))
    return text("a.pdf", saved(writer.write)).splitlines()[1:]


def test_a_pdfs_fields_and_notes_are_read():
    box = "/Subtype /Widget /FT /Btn /AP << /N << /Yes 1 /Off 1 >> >>"
    typed = r"/Subtype /Widget /FT /Tx /T (Text1) /V (M\374ller)"
    assert annotated(
        typed,
        "/Subtype /Widget /FT /Tx /T (empty)",
        "/Subtype /Widget /FT /Tx /T (hidden) /V (x) /F 2",
        f"{box} /T (a) /TU (Member) /V /Yes /AS /Yes",
        f"{box} /T (b) /V /Off /AS /Off",
        "/Subtype /Widget /FT /Ch /Ff 131072 /T (c) /Opt [[(1) (Monthly)] [(2) (Yearly)]] /V (2)",
        "/Subtype /Text /T (Bob) /Contents (Too high?)",
        "/Subtype /Ink",
        "/Subtype /Link",
    ) == [
        '[field Text1, after "Name:": Müller]',
        '[field Member, after "Name:": ☒]',
        '[field b, after "Name:": ☐]',
        '[field c, after "Name:": Yearly]',
        "[comment by Bob: Too high?]",
        "[a stamp, drawing or note, which was not read]",
    ]
    assert annotated(typed, listed=False) == ['[field Text1, after "Name:": Müller]']


@pytest.mark.parametrize("strips", [1, 4])
def test_a_scan_with_a_long_stamp_is_a_scan(strips):
    writer = PdfWriter(
        clone_from=io.BytesIO(pdf("Filed with the court on 2 March 2026, case 12 O 345/26\n" * 6))
    )
    strip = PdfReader(io.BytesIO(picture("PDF", (595, 840 // strips)))).pages[0]
    for n in range(strips):
        writer.pages[0].merge_translated_page(strip, 0, n * 840 // strips)
    assert text("a.pdf", saved(writer.write)).startswith("[page 1 is a scan]\nFiled")


@pytest.mark.parametrize(("size", "scale", "scan"), [((200, 280), 3, True), ((1200, 800), 0.05, False)])
def test_a_picture_counts_as_large_as_it_is_shown(size, scale, scan):
    stamped = PdfDocument(pdf("Filed with the court on 2 March 2026, case 12 O 345/26\n" * 3))
    form = PdfDocument(picture("PDF", size)).page_as_xobject(0, stamped).as_pageobject()
    form.transform(PdfMatrix().scale(scale, scale))
    (page := stamped[0]).insert_obj(form)
    page.gen_content()
    assert text("a.pdf", saved(stamped.save)).startswith("[page 1 is a scan]" if scan else "Filed")


def statement(payee):
    return f"Date;Payee;Amount\n14.03.2026;{payee};-250,00\n15.03.2026;Shop;-89,50"


@pytest.mark.parametrize(
    "payee",
    ["Müller", "Café Crème", "£5 shop", "Caffè Città", "Tromsø", "Peña", "5 €", "São João", "Ålesund Bær"],
)
def test_western_text_is_not_taken_for_another_code_page(payee):
    for rows in (0, 30):
        sent = statement(payee) + "".join(f"\n14.03.2026;Shop {n};-{n},50" for n in range(rows))
        assert text("a.csv", sent.encode("cp1252")) == sent


@pytest.mark.parametrize(
    ("payee", "codec"),
    [
        ("Opłata za kartę", "cp1250"),
        ("Оплата", "cp1251"),
        ("Σκλαβενίτης", "cp1253"),
        ("支付宝转账", "gbk"),
        ("信用卡轉帳手續費", "big5"),
        ("신한카드 결제", "euc-kr"),
    ],
)
def test_another_code_page_is_refused_unless_it_is_declared(payee, codec):
    content = statement(payee).encode(codec)
    assert "its encoding is not UTF-8" in text("a.csv", content)
    assert formats.document(file("a.csv", content, f"text/csv; charset={codec}"))["text"] == statement(payee)
    assert payee in text("a.xml", f'<?xml version="1.0" encoding="{codec}"?>'.encode() + content)


def case(name):
    return file(name, (SHARED / "cases/files" / name).read_bytes())


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("office-a.docx", "The notice period is three months."),
        ("office-b.odt", "The notice period is three months."),
        ("pdf-typed-in-a.pdf", 'Greta Lindqvist]\n[field fee, after "Fee:": 240.00 EUR]'),
        ("pdf-scan-stamp-a.pdf", "[page 1 is a scan]"),
        ("xlsx-formula-a.xlsx", f"Total\t\t\t{NO_VALUE}"),
        ("mail-attachment-charset-a.eml", "Řeznictví Dvořák"),
        ("mail-body-charset-a.eml", "会議は金曜日です"),
    ],
    ids=range(7),
)
def test_shared_cases(name, expected):
    assert expected in formats.document(case(name))["text"]


@needs_shared
def test_the_shared_statement_in_another_code_page_is_refused_by_name():
    with pytest.raises(Refusal, match="perhaps Windows-1250"):
        carry_out("read_statement", case("statement-codepage-a.csv"))


def test_a_shape_in_an_odt_does_not_run_into_the_text_around_it():
    body = (
        "<p>Pay 100<custom-shape><p>25 off</p></custom-shape>0 to <placeholder>Name</placeholder>"
        '<hidden-text is-hidden="true">Draft</hidden-text></p>'
    )
    assert text("a.odt", open_document("text", body)) == (
        "Pay 100[text box: 25 off]0 to [not filled in: Name][hidden: Draft]"
    )
