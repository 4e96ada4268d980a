"""An assistant with real parsers, for the tests of the books."""

import io
import json

import zxingcpp
from assistant import ALICE, EVE, Assistant
from bills import BOOK, MUELLER, statement
from documents import SETTINGS, Reader, carry_out, file
from PIL import Image
from pratique.backchannel.preview import layout
from pratique.core import messages as m
from pratique.core.errors import Refusal
from pratique.core.labels import UPLOADED, Label
from pratique.workers import jobs

IMPORT = "new = expense.add_rows(read_statement(attachments[0]))"
PAYS = ("2026-03-10", "MUELLER", MUELLER, "Rechnung RE 107", "-119.00")
PACK = "expense.pack(date(2026, 3, 1), date(2026, 4, 1))"
CODE = "say('Here.', payment_code(read_invoice(attachments[0])))"


def by(writer, source="an attachment"):
    return Label(frozenset({writer}), frozenset({writer}), frozenset({source}))


OWN = by(f"{UPLOADED}1")
ALICES, EVES = (by(f"mail:{who}", f"mail from {who}") for who in (ALICE, EVE))
FORGED = by(f"unverified:{ALICE}:1", f"mail from {ALICE}")
VAULT = Label(frozenset({"vault"}), frozenset(), frozenset({"the vault file a.xml"}))


class Books(Assistant):
    readings = ()

    def work(self, job):
        if isinstance(job, m.Parse):
            return m.Output(**self._step(job), value=[{"name": f.name, "text": ""} for f in job.files])
        try:
            value, made = carry_out(job.tool, *job.files, reader=Reader(*self.readings), **job.args)
        except Refusal as refusal:
            return m.Output(**self._step(job), error=str(refusal))
        return m.Output(**self._step(job), value=value, file=made)

    def give(self, plan, *contents, label=OWN, name="a.xml"):
        """Gives all that the owner is told."""
        self.replies.clear()
        named = zip([name] * len(contents) if isinstance(name, str) else name, contents, strict=True)
        attached = [m.Attached(origin="file", file=file(*one), label=label) for one in named]
        self.run(plan, attachments=attached)
        return "\n".join(reply.text for reply in self.replies)

    def book(self, *contents, **more):
        return self.give(BOOK, *contents, **more)

    def bank(self, *rows, **more):
        return self.give(IMPORT, statement(*rows), name="a.csv", **more)

    def value(self, expression):
        self.give(f"say([{expression}])")
        return json.loads(self.said)[0]

    def amounts(self, arguments=""):
        return self.value(f"[e.amount for e in expense.list({arguments})]")

    @property
    def card(self):
        [card] = self.cards.pending("true")
        judged = [(act, self.cards.standing.judge(act)) for act in card.acts]
        return layout.card(judged, self.deps.journal.run(card.act.run).now).text


def opened(tmp_path, monkeypatch):
    async def here(job, *args):
        return job(*args)

    monkeypatch.setattr(jobs, "isolated", here)  # the whole system's test has the confined children
    monkeypatch.setattr(jobs, "isolated_bytes", here)
    assistant = Books(tmp_path, monkeypatch, currency=SETTINGS.currency)
    yield assistant
    assistant.close()


def decoded(a):
    [code] = zxingcpp.read_barcodes(Image.open(io.BytesIO(a.replies[-1].files[0].content)))
    assert code.ec_level == "M"
    return code.bytes.decode().split("\n")
