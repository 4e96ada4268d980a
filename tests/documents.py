"""Files made on the spot, and a scripted model to read them."""

import asyncio
import base64
import io
import json
import zipfile
from email.message import EmailMessage

from openpyxl import Workbook
from PIL import Image
from pratique.core.llm.neutral import ModelTurn, ToolCall
from pratique.core.messages import File, Job
from pratique.core.settings import Settings
from pratique.workers import jobs
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject
from world import SHARED

SAMPLES = SHARED / "samples"
SETTINGS = Settings.model_validate({"telegram": {"owners": [1]}})
SELLER, BUYER = "DE89370400440532013000", "DE02120300000000202051"
UBL = f"""<Invoice xmlns="urn:ubl" xmlns:b="urn:basic"><b:ID>7</b:ID>
<b:IssueDate>2026-03-01+01:00</b:IssueDate>
<InvoiceTypeCode>380</InvoiceTypeCode><DocumentCurrencyCode>EUR</DocumentCurrencyCode>
<AccountingSupplierParty><Party><PartyName><Name>Müller</Name></PartyName></Party></AccountingSupplierParty>
<PaymentMeans><PaymentMeansCode>58</PaymentMeansCode>
<PayeeFinancialAccount><ID>{SELLER}</ID></PayeeFinancialAccount></PaymentMeans>
<TaxTotal><TaxAmount currencyID="EUR">19</TaxAmount></TaxTotal>
<TaxTotal><TaxAmount currencyID="SEK">210</TaxAmount></TaxTotal>
<LegalMonetaryTotal><LineExtensionAmount>100</LineExtensionAmount><TaxExclusiveAmount>100.0</TaxExclusiveAmount>
<TaxInclusiveAmount>119</TaxInclusiveAmount><PrepaidAmount>20</PrepaidAmount><PayableAmount>99</PayableAmount>
</LegalMonetaryTotal><InvoiceLine><LineExtensionAmount>100.00</LineExtensionAmount></InvoiceLine></Invoice>"""


def expected(folder):
    """The samples' names and values, or none without ../shared."""
    listing = SAMPLES / "expected.json"
    entries = json.loads(listing.read_text("utf-8")) if listing.exists() else {}
    return {name: values for name, values in entries.items() if name.startswith(folder)}


def file(name, content, content_type=""):
    content = content.encode() if isinstance(content, str) else content
    return File(name=name, content_type=content_type, content=content)


def sample(name):
    return file(name.partition("/")[2], (SAMPLES / name).read_bytes())


class Reader:
    """Gives these values in turn, and keeps what it was shown. With none, it must not be called."""

    def __init__(self, *values):
        self.values, self.prompts, self.pictures = list(values), [], []
        self.model = self

    async def answer(self, call, _headers):
        self.pictures += [base64.b64decode(picture.base64) for picture in call.pictures]
        self.prompts.append(call.turns[0].parts[-1].text)
        arguments = json.dumps({"value": self.values.pop(0)}, default=str)
        return ModelTurn(parts=[ToolCall(tool="answer", call_id="1", arguments=arguments)])


def carry_out(tool, *files, reader=None, **args):
    job = Job(run="r", step="s", owner=1, tool=tool, args=args, files=list(files))
    return asyncio.run(jobs.carry_out(job, (reader or Reader()).model, SETTINGS))


def saved(save, *args, **options):
    save(out := io.BytesIO(), *args, **options)
    return out.getvalue()


def pdf(text="", password=None, embedded=None):
    writer = PdfWriter()
    page = writer.add_blank_page(595, 842)
    if text:
        font = {"/Subtype": "/Type1", "/BaseFont": "/Helvetica", "/Encoding": "/WinAnsiEncoding"}
        font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
        page["/Resources"][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        lines = " ".join(f"<{line.encode('cp1252').hex()}> '" for line in text.splitlines())
        stream = StreamObject()
        stream.set_data(f"BT /F 10 Tf 14 TL 50 800 Td {lines} ET".encode())
        page.replace_contents(stream)
    if embedded:
        writer.add_attachment("factur-x.xml", embedded.encode())
    if password:
        writer.encrypt(password)
    return saved(writer.write)


def picture(format="PNG", size=(60, 40), pages=1, **options):
    image = Image.new("RGB", size, "red")
    more = {"save_all": True, "append_images": [image] * (pages - 1)} if pages > 1 else {}
    return saved(image.save, format, **more, **options)


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book.save)


def mail(body, *attachments):
    message = EmailMessage()
    message["Subject"] = "Papers"
    message.set_content(body)
    for name, content in attachments:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def docx(body, **parts):
    """Each further part is named by its kind, such as `styles`."""
    spaces = 'xmlns:w="urn:w" xmlns:r="urn:relationships"'
    links = "".join(f'<Relationship Id="{kind}" Type="x/{kind}" Target="{kind}.xml"/>' for kind in parts)
    parts["document"] = f"<w:body>{body}</w:body>"
    files = {f"word/{kind}.xml": f"<w:{kind} {spaces}>{xml}</w:{kind}>" for kind, xml in parts.items()}
    return zipped(files | {"word/_rels/document.xml.rels": f"<Relationships>{links}</Relationships>"})


def open_document(kind, body):
    content = f"<document-content><body><{kind}>{body}</{kind}></body></document-content>"
    return zipped({"content.xml": content})
