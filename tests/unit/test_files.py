"""Files to text, pictures to the model, and tables to generated code. The model is scripted."""

import asyncio
import base64
import io
import random
import zipfile

import pytest
from documents import Reader, expected, file, mail, pdf, picture, sample, saved, workbook
from PIL import Image
from pratique.core.errors import Refusal
from pratique.core.messages import Parse, Question
from pratique.workers import jobs, reader
from pratique.workers.documents import archives, formats, kinds, parsing, pictures
from world import needs_shared

TEXT = "Grüße, 5 €\nFriday"


def parse(*files, model=None):
    return asyncio.run(parsing.parse(Parse(run="r", step="s", owner=1, files=list(files)), model, None))


def shown(content, name="a.png"):
    return [Image.open(io.BytesIO(base64.b64decode(j))) for j in pictures.of(file(name, content))["jpegs"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.TXT", "a.csv", "a.ics", "a.xml"])
def test_text_is_the_same_however_it_was_saved(name, encoding):
    content = TEXT.replace("\n", "\r\n").encode(encoding)
    whole = name in ("a.TXT", "a.csv")
    assert formats.document(file(name, content)) == {"name": name, "text": TEXT, "whole": whole}


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.html", '<style>p{}</style><a href="https://x.example">Caf&eacute;</a>', "Café"),
        ("a.pdf", pdf(TEXT), TEXT),
        ("misnamed.txt", pdf(TEXT), TEXT),
        ("a.xlsx", workbook(["Tea", 2.5], [], ["Milk", 1]), "Sheet Sheet:\nTea\t2.5\nMilk\t1"),
        ("a.eml", mail("Hi", ("b.txt", b"inner")), "Subject: Papers\n\nHi\n\nAttachment b.txt:\ninner"),
        ("long.txt", "x" * (formats.MAX_DOCUMENT_CHARS + 1), "x\n[cut after 2000000 characters]"),
    ],
    ids=range(6),
)
def test_a_file_that_may_hold_more_than_its_text_is_not_whole(name, content, text):
    read = formats.document(file(name, content))
    assert read["text"].endswith(text) and not read["whole"]


def bomb():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/a.xml", bytes(archives.MAX_UNPACKED_BYTES + 1))
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: b"stub", "the PDF is damaged"),
        ("a.pdf", lambda: b"", "it is empty"),
        ("a.pdf", pdf, "pages are blank"),
        ("a.pdf", lambda: pdf("x", password="secret"), "needs a password"),
        ("a.xlsx", lambda: b"\xd0\xcf\x11\xe0", "damaged, or in an old Office format"),
        ("a.xlsx", lambda: b"PK\3\4", "damaged or incomplete"),
        ("a.xlsx", bomb, "unpacks to more than 50 MB"),
        ("a.rar", lambda: b"Rar!", "I cannot read .rar files"),
        ("a.txt", lambda: b"a\0b", "NUL bytes"),
        ("a.txt", lambda: b"x" * (kinds.MAX_FILE_BYTES + 1), "larger than 25 MB"),
        ("a.heic", lambda: b"\0\0\0\x18ftypheic", "the picture is damaged"),
        ("a.png", lambda: saved(Image.new("1", (9000, 9000)).save, "PNG"), "over 60 megapixels"),
    ],
    ids=range(12),
)
def test_an_unreadable_file_names_the_cause(name, make, cause):
    [read] = parse(file(name, make()))
    assert read["text"].startswith("[unreadable: ") and cause in read["text"] and not read["whole"]


@pytest.mark.parametrize(("charset", "whole"), [("utf-8", True), ("utf-16le", False)])
def test_a_text_that_reads_otherwise_without_its_charset_is_not_whole(charset, whole):
    assert formats.document(file("a.txt", "evil.example"), charset)["whole"] is whole


def test_a_mails_attachments_come_with_their_bytes():
    [read] = parse(file("", mail("Hi", ("a.pdf", content := pdf(TEXT)), ("b.png", picture()))))
    first, second = read["attachments"]
    assert base64.b64decode(first.pop("content")) == content
    assert first == {
        "name": "a.pdf",
        "text": TEXT,
        "whole": False,
        "content_type": "application/octet-stream",
    }
    assert second["text"] == formats.PICTURE


@needs_shared
@pytest.mark.parametrize(("name", "values"), expected("mail").items(), ids=expected("mail"))
def test_sample_mails(name, values):
    read = formats.parse_mail(sample(name).content)
    assert read["subject"] == values["subject"]
    assert (values["body_phrase"] or "") in " ".join(read["body"].split())
    assert sorted(found["name"] for found in read["attachments"]) == sorted(values["attachments"])


@pytest.mark.parametrize(("name", "format"), [("a.png", "PNG"), ("a.webp", "WEBP"), ("scan.pdf", "PDF")])
def test_a_photo_or_a_scan_is_transcribed_from_a_small_jpeg(name, format):
    model = Reader("Total 5 €")
    [read] = parse(file(name, picture(format, (2000, 1000))), model=model.model)
    assert read["text"].endswith("Total 5 €") and not read["whole"]
    [sent] = model.pictures
    image = Image.open(io.BytesIO(sent))
    assert (image.format, image.width) == ("JPEG", 1568)


def test_pages_past_the_tenth_are_said_to_be_unread():
    model = Reader("Words")
    [read] = parse(file("fax.tiff", picture("TIFF", pages=12)), model=model.model)
    assert len(model.pictures) == 10 and "2 more scanned pages were not read" in read["text"]


def test_ten_pictures_of_noise_fit_in_a_request():
    noise = Image.frombytes("RGB", (1568, 1568), random.Random(1).randbytes(3 * 1568**2))
    [jpeg] = pictures.of(file("a.bmp", saved(noise.save, "BMP")))["jpegs"]
    assert len(jpeg) * pictures.MAX_PICTURES <= 6_000_000


def test_a_picture_is_upright_on_white_and_without_its_metadata():
    exif = Image.Exif()
    exif[0x0112] = 6
    [turned] = shown(picture("JPEG", (60, 40), exif=exif))
    assert turned.size == (40, 60) and not turned.getexif()
    [clear] = shown(saved(Image.new("RGBA", (8, 8)).save, "PNG"))
    assert clear.getpixel((0, 0)) == (255, 255, 255)


def test_a_question_shows_its_pictures_and_no_other_file():
    files = [file("a.txt", "x"), file("a.pdf", pdf(TEXT)), file("bad.png", "x"), file("b.png", picture())]
    schema = {"type": "object", "properties": {"value": {"type": "string"}}}
    question = Question(
        run="r", step="s", owner=1, instruction="?", data="d", json_schema=schema, files=files
    )
    model = Reader("red")
    assert asyncio.run(reader.answer(question, model.model)) == {"value": "red"}
    assert len(model.pictures) == 1


@pytest.mark.parametrize(
    "given",
    [
        file("a.csv", 'item,price\nTea,"2,5"\nMilk,1\n'),
        file("a.csv", "Shopping list\n\nitem;price;\r\n Tea ;2,5;\r\n;;\r\nMilk;1;".encode("utf-16")),
        file("a.xlsx", workbook(["Shopping list"], [], ["item", "price"], ["Tea", "2,5"], ["Milk", 1])),
    ],
    ids=range(3),
)
def test_code_gets_a_table_as_rows(given):
    assert asyncio.run(jobs.data(given)) == [["item", "price"], ["Tea", "2,5"], ["Milk", "1"]]


def test_code_gets_all_of_a_text_or_none():
    long = "x" * 200_000
    assert formats.data(file("a.txt", long)) == long
    for given, cause in [(file("a.txt", long * 26), "more than 5 MB"), (file("a.png", picture()), "picture")]:
        with pytest.raises(Refusal, match=cause):
            formats.data(given)
