"""Invoices and statements for the tests of the books, and readers of what comes out."""

import io
import re
import zipfile
from email import message_from_bytes, policy
from importlib.resources import files
from urllib.parse import unquote

from openpyxl import load_workbook

MUELLER, OTHER = "DE89370400440532013000", "DE02120300000000202051"
ACCOUNTANT = "books@tax.example"
SKILL = re.search(
    r"(?s)```python\n(.*?)```", (files("pratique") / "launcher/skills/invoices/SKILL.md").read_text()
)[1].replace("accountant@example.com", ACCOUNTANT)
BOOK = """for file in attachments:
    inv = read_invoice(file)
    expense.add(inv.total, inv.seller, date=inv.date, note=inv.number, tax=inv.tax, receipt=file)
"""


def invoice(number="RE-107", seller="Müller GmbH", iban=MUELLER, day="2026-03-01", nets=None, **more):
    """In UBL. `nets` is by rate."""
    nets = nets or {19: 100}
    net, tax = sum(nets.values()), sum(rate * its for rate, its in nets.items()) / 100
    root, currency = more.get("root", "Invoice"), more.get("currency", "EUR")
    rates = "".join(
        f"<TaxSubtotal><TaxableAmount>{its}</TaxableAmount><TaxAmount>{rate * its / 100}</TaxAmount>"
        f"<TaxCategory><Percent>{rate}.00</Percent></TaxCategory></TaxSubtotal>"
        for rate, its in nets.items()
    )
    return f"""<{root} xmlns="urn:ubl"><ID>{number}</ID><IssueDate>{day}</IssueDate>
<DueDate>{more.get("due", day[:8] + "28")}</DueDate><DocumentCurrencyCode>{currency}</DocumentCurrencyCode>
<AccountingSupplierParty><Party><PartyName><Name>{seller}</Name></PartyName></Party></AccountingSupplierParty>
<PaymentMeans><PaymentID>{more.get("reference", "")}</PaymentID>
<PayeeFinancialAccount><ID>{iban}</ID></PayeeFinancialAccount></PaymentMeans>
<TaxTotal><TaxAmount>{tax}</TaxAmount>{rates}</TaxTotal><LegalMonetaryTotal>
<TaxExclusiveAmount>{net}</TaxExclusiveAmount><TaxInclusiveAmount>{net + tax}</TaxInclusiveAmount>
<PayableAmount>{net + tax}</PayableAmount></LegalMonetaryTotal></{root}>""".encode()


def statement(*rows):
    """Each row is a date, a payee, an IBAN, a note and an amount."""
    return "\n".join(
        ["Date,Payee,Counterparty IBAN,Memo,Amount", *(",".join(map(str, row)) for row in rows)]
    ).encode()


def parsed(mail):
    """Its subject, and its files by name."""
    message = message_from_bytes(mail, policy=policy.default)
    return message["Subject"], {
        part.get_filename(): part.get_content() for part in message.iter_attachments()
    }


def unpacked(*zips):
    """The files by name, and each sheet's rows by heading. Each link must lead to one of the files."""
    found = {}
    for content in zips:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            assert archive.testzip() is None and not found.keys() & set(archive.namelist())
            found |= {name: archive.read(name) for name in archive.namelist()}
    book = load_workbook(io.BytesIO(found.pop("books.xlsx")))
    cells = [cell for sheet in book for row in sheet.rows for cell in row]
    assert sorted(unquote(cell.hyperlink.target) for cell in cells if cell.hyperlink) == sorted(found)
    assert all(cell.data_type != "f" for cell in cells)
    tables = {sheet.title: list(sheet.values) for sheet in book}
    return found, {
        title: [dict(zip(head, row, strict=True)) for row in rows] for title, (head, *rows) in tables.items()
    }


def payment(name, amount="", reference=""):
    party = f"<Nm>{name}</Nm>"
    return (
        f'<TxDtls><Amt Ccy="EUR">{amount}</Amt>'
        f"<Refs><EndToEndId>NOTPROVIDED</EndToEndId></Refs><RltdPties><Dbtr>{party}</Dbtr><Cdtr>{party}</Cdtr>"
        f"<CdtrAcct><Id><IBAN>{MUELLER}</IBAN></Id></CdtrAcct></RltdPties>"
        f"<RmtInf><Strd><CdtrRefInf><Ref>{reference}</Ref></CdtrRefInf></Strd></RmtInf></TxDtls>"
    )


def entry(amount, *payments, more=""):
    return (
        f'<Ntry><Amt Ccy="EUR">{abs(amount)}</Amt><CdtDbtInd>{"DBIT" if amount < 0 else "CRDT"}</CdtDbtInd>'
        f"<BookgDt><Dt>2026-03-14</Dt></BookgDt>{more}<NtryDtls>{''.join(payments)}</NtryDtls></Ntry>"
    )


def camt(*entries, notice=False, account=OTHER):
    message = "BkToCstmrDbtCdtNtfctn" if notice else "BkToCstmrStmt"
    body = f"<Acct><Id><IBAN>{account}</IBAN></Id></Acct>{''.join(entries)}"
    return f"<Document><{message}><Stmt>{body}</Stmt></{message}></Document>"
