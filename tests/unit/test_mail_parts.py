"""Mails as senders really write them: odd headers, charsets, pictures, reports and wrapped parts."""

import asyncio
import base64
import datetime as dt
import struct
import time
from zoneinfo import ZoneInfo

import compressed_rtf
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs7
from documents import file, mail, pdf, picture, workbook
from pratique.workers.documents import formats
from pratique.workers.isolation.child import isolated
from pratique.workers.statements import reading
from world import SHARED, needs_shared

read = formats.parse_mail


def confined(content):
    return asyncio.run(isolated(read, content))


def part(head, content):
    return f"{head}\nContent-Transfer-Encoding: base64\n\n{base64.encodebytes(content).decode()}"


def multipart(*parts, kind="mixed"):
    divided = "".join(f"--b\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary=b\n\n{divided}--b--\n".encode()


def texts(parsed):
    return {found["name"]: found["text"] for found in parsed["attachments"]}


def kept(parsed):
    [found] = parsed["attachments"]
    return file(found["name"], base64.b64decode(found["content"]), found["content_type"])


def word(text, label, codec):
    return f"=?{label}?B?{base64.b64encode(text.encode(codec)).decode()}?="


@pytest.mark.parametrize(
    ("sender", "name"),
    [
        ("Ann @ Shop <ann@shop.example>", "Ann @ Shop"),
        ('"Lindqvist, Greta" <g@x.example>', "Lindqvist, Greta"),
        ("Lindqvist, Greta (Sales) <g@x.example>", "Lindqvist, Greta (Sales)"),
        ('"Al \\"A\\"\n <b@b.example>" <a@a.example>', 'Al "A" <b@b.example>'),
        ("greta@x (Greta)", "Greta"),
        ('"=?utf-8?q?Zo=C3=A9=0A=E2=80=AEB?=" <z@z.example>', "Zoé B"),
        ("Jürgen <j@j.example>", "Jürgen"),
        ("<a@a.example>", ""),
        ("a@a.example", ""),
        ("", ""),
        ("x" * 300 + " <a@a.example>", "x" * 197 + "[…]"),
    ],
)
def test_the_senders_name(sender, name):
    assert read(f"From: {sender}\n\nHi".encode())["sender_name"] == name


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("GB2312", "gb18030", "王喆€"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("cp932", "cp932", "①会議"),
        ("iso-2022-jp", "iso2022_jp_ext", "会議ｶﾅ"),
        ("iso-2022-kr", "iso2022_kr", "회의"),
        ("unicode-1-1-utf-7", "utf-7", "Grüße"),
        ("windows-874", "cp874", "ไทย"),
        ("latin1", "cp1252", "5€"),
        ("utf-16be", "utf-16-be", "Grüße"),
        ("base64", "utf-8", "Grüße"),
        ("no-such", "utf-8", "Grüße"),
    ],
)
def test_a_declared_charset_is_honoured_everywhere(label, codec, text):
    encoded, kind = word(text, label, codec), f"Content-Type: text/plain; charset={label}"
    escaped = "".join(f"%{byte:02X}" for byte in f"{text}.log".encode(codec))
    names = [f'filename="{encoded}.txt"', f"filename*0*={label}''{escaped[:3]};\n filename*1*={escaped[3:]}"]
    heads = [kind, *(f"{kind}\nContent-Disposition: attachment; {name}" for name in names)]
    top = f"Subject: {encoded}\nFrom: {encoded} <a@a.example>\n".encode()
    parsed = read(top + multipart(*(part(head, text.encode(codec)) for head in heads)))
    assert parsed["subject"] == parsed["sender_name"] == parsed["body"] == text
    assert texts(parsed) == {f"{text}.txt": text, f"{text}.log": text}


@pytest.mark.parametrize(
    ("raw", "subject"),
    [
        (b"=?utf-8?q?Gr=C3?=\n =?UTF-8?Q?=BC=C3=9Fe?= dir", "Grüße dir"),
        (b"Re:=?utf-8?b?w6k?=!", "Re:é!"),
        (b"=?utf-8?q?two words?=", "two words"),
        (b"=?utf-8?b?x?=", "=?utf-8?b?x?="),
        ("Grüße".encode("cp1252"), "Grüße"),
        ("Счёт\nContent-Type: text/plain; charset=koi8-r".encode(), "Счёт"),
    ],
)
def test_a_malformed_subject_is_read(raw, subject):
    assert read(b"Subject: " + raw + b"\n\nHi")["subject"] == subject


@pytest.mark.parametrize(("label", "codec"), [("iso-8859-2", "iso8859-2"), ("utf-8", "cp1252")])
def test_an_attachments_charset_lasts_until_it_is_read_as_a_statement(label, codec):
    payee = "Łódź Żabka" if codec != "cp1252" else "Bäckerei"
    table = f"Date;Payee;Amount\n14.03.2026;{payee};-2,50\n".encode(codec)
    parsed = read(multipart(part(f"Content-Type: text/csv; charset={label}; name=a.csv", table)))
    assert reading.read(kept(parsed), None, "EUR")[0]["payee"] == payee


def test_an_attached_calendars_charset_is_honoured():
    event = "BEGIN:VEVENT\nUID:1\nDTSTART:20260302T090000Z\nSUMMARY:Schůzka\nEND:VEVENT"
    calendar = f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR\n".encode("cp1250")
    parsed = read(multipart(part("Content-Type: text/calendar; charset=windows-1250", calendar)))
    assert "Schůzka" in str(formats.events(kept(parsed), ZoneInfo("UTC")))


@pytest.mark.parametrize(
    "declared",
    [
        "multipart/mixed; boundary==_a/b=1",
        'Multipart/Mixed (a comment);; BOUNDARY = "=_a/b=1" (another)',
        'multipart/mixed\n boundary="=_a/b=1"',
        'multipart/mixed;\nboundary="=_a/b=1"',
        '; boundary="=_a/b=1"',
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_boundary_is_found(declared, end):
    source = f"X-A: a\nwrapped\nContent-Type: {declared}\nSubject: Hi\n\n--=_a/b=1\n\nFriday.\n--=_a/b=1--"
    parsed = read(source.replace("\n", end).encode())
    assert (parsed["subject"], parsed["body"]) == ("Hi", "Friday.")


@pytest.mark.parametrize(
    ("head", "name"),
    [
        ("Content-Disposition: attachment; filename=May (2) list.txt; size=5", "May (2) list.txt"),
        ("Content-Disposition: attachment filename=a=b.txt", "a=b.txt"),
        ('Content-Disposition: attachment; filename="a; name=b.txt"', "a; name=b.txt"),
        ("Content-Type: text/plain; name==?utf-8?q?M=C3=A4rz?=.txt", "März.txt"),
        ("Content-Disposition: attachment; filename=M_rz.txt; filename*=utf-8''M%C3%A4rz.txt", "März.txt"),
        ("Content-Type: ; name=März 1.txt", "März 1.txt"),
        ("Content-Disposition: attachment; filename*=a; filename*0=b", "unnamed"),
    ],
)
def test_a_files_name_is_found(head, name):
    assert texts(read(multipart(f"{head}\n\nWords"))) == {name: "Words"}


@pytest.mark.parametrize(
    "rest",
    [
        "Content-Type: text/plain charset=latin1 (Western)\nContent-Transfer-Encoding: Quoted Printable\n\n"
        "=E9",
        'Content-Type: text/html;\nContent-Transfer-Encoding: "BASE64"; \n\nw6k',
    ],
)
def test_a_misspelled_type_or_encoding_is_understood(rest):
    assert read(rest.encode())["body"] == "é"


def test_a_boundary_that_is_wrongly_encoded_loses_no_text():
    assert read(b"Content-Type: multipart/mixed; boundary*=\xff'a'b\n\nFriday.")["body"].endswith("Friday.")


@pytest.mark.parametrize(
    ("encoding", "sent", "shown"),
    [
        ("base64", "UGF5IA==\nbm93Lg==\n", "Pay now."),
        ("base64", "UGF5IG5vdy4h\n-- \nThe choir's list", "Pay now.!\n-- \nThe choir's list"),
        ("quoted-printable", "Pay 12= \t\r\n50 =3D all", "Pay 1250 = all"),
    ],
)
def test_a_sloppy_transfer_encoding_loses_nothing(encoding, sent, shown):
    assert read(f"Content-Transfer-Encoding: {encoding}\n\n{sent}".encode())["body"] == shown


def test_parts_after_a_boundary_that_is_used_twice_are_not_lost():
    body = read(multipart(multipart("\nHi").decode(), "Content-Type: text/plain\n\nBring keys."))["body"]
    assert body.startswith("Hi\n\n[the parts of this mail") and "Bring keys." in body


def test_html_is_shown_even_if_its_plain_alternative_comes_last():
    both = multipart("Content-Type: text/html\n\nIt ships today.", "\nTurn on HTML.", kind="alternative")
    assert read(both)["body"] == "It ships today."


@pytest.mark.parametrize(
    ("attributes", "counted"),
    [
        ("src=https://a.example/a.png width=600", True),
        ('src="data:image/png;base64,AAAA"', True),
        ("src=https://a.example/a.gif width=1", False),
    ],
)
def test_a_wide_or_pasted_picture_beside_text_is_counted(attributes, counted):
    body = read(f"Content-Type: text/html\n\n<img {attributes}>Unsubscribe".encode())["body"]
    assert body.endswith("not read: 1]") is counted


def test_words_and_numbers_that_word_divides_into_spans_stay_whole():
    runs = ("Rech", "nung: 1", "2", "50", ",00 an ann", "@a.example")
    html = "".join(
        f"<span lang=DE style='font-size:11.0pt;color:#00000{n}'>{run}</span>" for n, run in enumerate(runs)
    )
    assert read(f"Content-Type: text/html\n\n{html}".encode())["body"] == "Rechnung: 1250,00 an ann@a.example"


def test_a_mail_that_is_cut_off_says_so():
    whole = multipart(part("Content-Type: text/plain", b"Friday at nine"))
    assert read(whole[: whole.index(b"RnJp") + 9])["body"].startswith("Friday\n[the mail has no proper end")


@pytest.mark.parametrize(("levels", "start"), [(200, "Friday."), (1200, "[the parts of this mail")])
def test_deeply_nested_parts_are_read(levels, start):
    opened = "".join(f"Content-Type: multipart/mixed; boundary=b{n}x\n\n--b{n}x\n" for n in range(levels))
    body = read(
        f"{opened}\nFriday.{''.join(f'{chr(10)}--b{n}x--' for n in reversed(range(levels)))}".encode()
    )["body"]
    assert body.startswith(start) and "Friday." in body


def test_an_enclosed_mail_keeps_its_bytes_and_nests_only_so_deep():
    inner = "Subject:  Grüße\nX-A: b\n\nHi".encode()
    assert kept(read(multipart(f"Content-Type: message/rfc822\n\n{inner.decode()}"))).content == inner
    assert kept(read(multipart(part("Content-Type: message/global", inner)))).content == inner
    assert "nested too deeply" in texts(read(b"Content-Type: message/rfc822\n\n" * 5000))["forwarded.eml"]


@pytest.mark.parametrize(
    ("name", "size", "shown", "attached"),
    [
        ("image0.png", (640, 480), "", True),
        ("image0.png", (900, 120), "width=450", True),
        ("IMG_7.png", (160, 120), "", True),
        ("image001.png", (180, 60), "", False),
        ("logo.png", (512, 512), 'style="width: 96px"', False),
        ("IMG_7.png", (1, 1), "", False),
    ],
)
def test_a_photo_in_the_text_is_an_attachment_and_a_logo_is_counted(name, size, shown, attached):
    head = f"Content-Type: image/png\nContent-ID: <1@a>\nContent-Disposition: inline; filename={name}"
    html = f'Content-Type: text/html\n\nHi<img src="cid:1@a" {shown}>'
    parsed = read(multipart(html, part(head, picture(size=size)), kind="related"))
    assert texts(parsed) == ({name: "[a picture]"} if attached else {})
    assert parsed["body"] == ("Hi" if attached else "Hi\n[pictures in the text that were not read: 1]")


def test_a_picture_that_cannot_be_opened_says_so():
    heic = part("Content-Type: image/heic; name=a.heic\nContent-ID: <1>", b"x" * 40_000)
    assert "the picture is damaged" in texts(read(multipart(heic)))["a.heic"]


def test_a_message_in_pictures_gives_its_plain_alternative_or_a_mark():
    html = "Content-Type: text/html\n\n<img src=https://a.example/a.png>"
    both = multipart("\nHalf price until Friday", f"{html}View online, or unsubscribe", kind="alternative")
    assert read(both)["body"] == "Half price until Friday\n\nView online, or unsubscribe"
    assert read(multipart("\nHi Ben", f"{html}Hi Ben", kind="alternative"))["body"] == "Hi Ben"
    assert read(html.encode())["body"] == "[pictures in the text that were not read: 1]"


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ('<b style="TEXT-DECORATION: red line-through !important">40</b>30', "[struck out: 40] 30"),
        ('<s><span style="text-decoration-line:line-through">40 </span></s>30', "[struck out: 40] 30"),
        (
            "<style>/*a*/ p .a, #b {text-decoration:line-through}</style><p><i class=a>40</i>30",
            "[struck out: 40] 30",
        ),
        (
            "<style>i:hover{text-decoration:line-through}"
            "@media x{i{text-decoration:line-through}}</style><i>4",
            "4",
        ),
        ("<style>..,{text-decoration:line-through}</style>4", "4"),
        ("<s><ul><li>a<li>b</ul></s><s></s>c", "* [struck out: a\n* b]\nc"),
        ("<table><tr><td style=text-decoration:line-through>4<td>3</table>", "[struck out: 4]\t3"),
        ("<del><p>Monday</p></del>Friday", "[struck out: Monday]\n\nFriday"),
        (
            '$19<span style="vertical-align:super">99</span>, $5<small>50</small>, H<sub>2</sub>O',
            "$19^99, $5 50, H2O",
        ),
        ("<style>i{TEXT-DECORATION: LINE-THROUGH}</style><i>40</i>30", "[struck out: 40] 30"),
        ('$7<font size=1>25</font>, $8<b style="font-size:60%">10</b>', "$7 25, $8 10"),
        ('<b class=euros>7</b>25, 8<i style="vertical-align:top">10</i>', "7 25, 8 10"),
        ('<span style="padding-right:4px">Sum</span>12', "Sum 12"),
    ],
)
def test_struck_out_text_and_cents_are_set_apart(html, shown):
    assert read(f"Content-Type: text/html\n\n{html}".encode())["body"] == shown


@pytest.mark.parametrize("kind", ["delivery-status", "global-delivery-status"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n"])
def test_a_bounce_says_who_and_why(kind, end):
    report = (
        "Reporting-MTA: dns; mx\n\nOriginal-Recipient: rfc822;al@a.example\n"
        "Final-Recipient: rfc822; b@b.example\n"
        "Action: Failed\nDiagnostic-Code: smtp; 550 no such\n user\n\n"
        "Final-Recipient: rfc822; <c@c.example>\nAction: delayed\nStatus: 4.4.1\n\n"
        "Final-Recipient: rfc822; d@d.example\nAction: delivered\nStatus: 2.0.0"
    ).replace("\n", end)
    parsed = read(
        multipart("\nSorry.", part(f"Content-Type: message/{kind}", report.encode()), kind="report")
    )
    assert parsed["new_text"].splitlines() == [
        "Sorry.",
        "[not delivered to al@a.example (b@b.example): 550 no such user]",
        "[not yet delivered to c@c.example, and the server keeps trying: 4.4.1]",
        "[delivery report for d@d.example: delivered, 2.0.0]",
    ]


def attribute(level, id, data):
    return struct.pack("<BII", level, id, len(data)) + data + struct.pack("<H", sum(data) % 65536)


def properties(level, *values):
    rows = (
        struct.pack("<HHII", kind, id, 1, len(data)) + data + bytes(-len(data) % 4)
        for kind, id, data in values
    )
    return attribute(
        level, 0x69003 if level == 1 else 0x69005, struct.pack("<I", len(values)) + b"".join(rows)
    )


def tnef(*attributes):
    return b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x69007, struct.pack("<II", 1252, 0)) + b"".join(attributes)


def winmail(content, plain=""):
    return multipart(f"\n{plain}", part("Content-Type: application/ms-tnef; name=winmail.dat", content))


NEXT_FILE = attribute(2, 0x69002, bytes(14))


@pytest.mark.parametrize(
    "body",
    [
        attribute(1, 0x2800C, "Grüße\0".encode("cp1252")),
        properties(1, (0x102, 0x1013, "<p>Grüße</p>".encode())),
        properties(1, (0x102, 0x1009, compressed_rtf.compress(rb"{\rtf1\ansi\ansicpg1252 Gr\'fc\'dfe\par}"))),
    ],
    ids=["plain", "html", "rtf"],
)
def test_winmail_gives_its_body_and_files_in_the_confined_child(body):
    name, content = (
        attribute(2, 0x18010, "März.pdf\0".encode("cp1252")),
        attribute(2, 0x6800F, pdf("Total 5")),
    )
    parsed = confined(winmail(tnef(body, NEXT_FILE, name, content)))
    assert (parsed["body"], texts(parsed)) == ("Grüße", {"März.pdf": "Total 5"})
    assert read(winmail(tnef(body), "Grüße"))["body"] == "Grüße"


def test_winmail_gives_a_zip_whole_and_an_enclosed_mail_as_one():
    name = (0x1F, 0x3707, "A long name.xlsx\0".encode("utf-16-le"))
    table = properties(2, name, (0x102, 0x3701, workbook(["Tea", 2])))
    signature = bytes.fromhex("0703020000000000c000000000000046")
    inner = properties(2, (0xD, 0x3701, signature + tnef(attribute(1, 0x2800C, b"Sign on page two."))))
    found = texts(read(winmail(tnef(NEXT_FILE, table, NEXT_FILE, inner))))
    assert found["A long name.xlsx"].endswith("Tea\t2") and found["forwarded.eml"].endswith("page two.")


def test_a_damaged_winmail_is_named():
    parsed = read(winmail(b"junk", "Hi"))
    assert parsed["body"].startswith("Hi\n[winmail.dat was not read: it is damaged") and kept(parsed).content
    cut = tnef(NEXT_FILE, attribute(2, 0x6800F, b"x" * 99))[:-20]
    assert "winmail.dat is damaged" in read(winmail(cut))["body"]


def test_a_meeting_in_winmail_says_that_its_time_was_not_read():
    meeting = attribute(1, 0x78008, b"IPM.Microsoft Schedule.MtgReq\0"), attribute(1, 0x2800C, b"Agenda")
    assert read(winmail(tnef(*meeting)))["body"].startswith("Agenda\n[Outlook's own fields")


@pytest.fixture(scope="module")
def signer():
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=Ann")
    times = dt.datetime(2026, 1, 1), dt.datetime(2036, 1, 1)
    return x509.CertificateBuilder(name, name, key.public_key(), 1, *times).sign(key, hashes.SHA256()), key


def test_opaque_signed_mail_is_read_in_the_confined_child_and_not_called_verified(signer):
    builder = pkcs7.PKCS7SignatureBuilder().set_data(mail("From Friday.", ("a.txt", b"Terms")))
    signed = builder.add_signer(*signer, hashes.SHA256()).sign(serialization.Encoding.DER, [])
    parsed = confined(part("Content-Type: application/x-pkcs7-mime", signed).encode())
    assert parsed["body"] == "From Friday.\n[this mail is signed, but its signature was not checked]"
    assert texts(parsed) == {"a.txt": "Terms"}


def test_encrypted_mail_is_named_as_unread(signer):
    builder = pkcs7.PKCS7EnvelopeBuilder().set_data(b"\nSecret").add_recipient(signer[0])
    head = "Content-Type: application/pkcs7-mime; name=smime.p7m"
    smime = part(head, builder.encrypt(serialization.Encoding.DER, [])).encode()
    pgp = multipart("Content-Type: application/pgp-encrypted\n\nVersion: 1", kind="encrypted")
    assert "it is encrypted" in read(smime)["body"] and "it is encrypted" in read(pgp)["body"]
    assert "it is damaged" in read(part(head, b"junk").encode())["body"]


def test_photos_links_history_and_charsets_work_in_the_confined_child():
    html = (
        '<a href="https://例え.example">会議</a><blockquote type=cite>On 3 May, Al wrote:<br>Hi</blockquote>'
    )
    photo = part("Content-Type: image/jpeg; name=a.jpg\nContent-ID: <1>", picture("JPEG", (640, 480)))
    parsed = confined(multipart(part("Content-Type: text/html; charset=cp932", html.encode("cp932")), photo))
    assert (parsed["new_text"], texts(parsed)) == ("会議 [xn--r8jz45g.example]", {"a.jpg": "[a picture]"})


@pytest.mark.slow
@pytest.mark.parametrize("unit", ['"', '"\\', "<>", "(", "=?a?q?", ';"', " ", "=?a?q?b?=c"])
def test_hostile_headers_take_little_time(unit):
    names = ("From", "Subject", "Content-Type", "Content-Disposition")
    began = time.process_time()
    read("".join(f"{name}: a{unit * 200_000}b\n" for name in names).encode() + b"\nHi")
    assert time.process_time() - began < 3


@needs_shared
@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("attachment-charset-a", "attachments", "Řeznictví Dvořák"),
        ("body-charset-a", "body", "会議は金曜日です"),
        ("boundary-a", "body", "The plumber comes on Friday."),
        ("filename-unquoted-a", "attachments", "March statement.csv"),
        ("html-alt-a", "body", "30% off until Friday"),
        ("html-digits-a", "body", "$19^99"),
        ("html-digits-b", "body", "[struck out: 40] 30 EUR"),
        ("inline-photo-a", "attachments", "IMG_0042.jpeg"),
        ("link-a", "body", "https://files.example/get/77"),
        ("report-a", "body", "bob@gone.example: 552 mailbox full"),
        ("sender-name-a", "sender_name", "Greta Lindqvist"),
        ("subject-charset-a", "subject", "王喆的发票"),
        ("subject-charset-c", "subject", "חשבונית"),
        ("wrapped-a", "attachments", "Total 119.00 EUR"),
        ("wrapped-b", "body", "The contract starts on Friday."),
    ],
)
def test_shared_cases(name, field, value):
    assert value in str(read((SHARED / f"cases/files/mail-{name}.eml").read_bytes())[field])
