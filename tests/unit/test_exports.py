"""Expenses as spreadsheets, and charts."""

import csv
import datetime as dt
import io

import pytest
from documents import carry_out
from openpyxl import load_workbook
from PIL import Image, ImageColor
from pratique.core.errors import Refusal
from pratique.workers.outputs import charts, exports

ROW = {
    "date": "2026-03-13",
    "amount": "-5.5",
    "currency": "EUR",
    "payee": "Café",
    "category": "",
    "note": "a,b",
}
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "\t=1+1", "a;=1+1", 'a;"=1+1', "a\n=1+1", "＝1+1"]
HOSTILE = [ROW | dict.fromkeys(exports.TEXTS, text) for text in FORMULAS]


def formulas(text):
    """The cells that a spreadsheet would evaluate, whichever separator it expects."""
    cells = (cell for d in ",;\t" for row in csv.reader(io.StringIO(text), delimiter=d) for cell in row)
    return [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝")) and cell != "-5.50"]


def test_a_csv_has_exact_amounts_and_says_its_texts_to_the_gate():
    value, made = carry_out("expense.export", format="csv", rows=[ROW])
    assert (value, made.name, made.content_type, made.text) == (None, "expenses.csv", "text/csv", "Café\na,b")
    lines = ["\ufeffdate,amount,currency,payee,category,note,net,tax", '2026-03-13,-5.50,EUR,Café,,"a,b",,']
    assert made.content.decode().splitlines() == lines


def test_no_text_is_a_formula_in_csv():
    csv.writer(plain := io.StringIO()).writerows([text] for text in FORMULAS)
    assert len(formulas(plain.getvalue())) >= len(FORMULAS)  # the control
    text = exports.as_csv(HOSTILE).decode("utf-8-sig")
    assert formulas(text) == [] and ",'=1+1," in text


def test_no_text_is_a_formula_in_xlsx():
    _, made = carry_out("expense.export", format="xlsx", rows=[*HOSTILE, ROW | {"note": "a\0b"}])
    sheet = load_workbook(io.BytesIO(made.content)).active
    assert [(cell.value, cell.data_type) for cell in sheet["D"][1:-1]] == [(text, "s") for text in FORMULAS]
    last = [dt.datetime(2026, 3, 13), -5.5, "EUR", "Café", None, "a\ufffdb", None, None]
    assert [cell.value for cell in sheet[sheet.max_row]] == last
    assert sheet.cell(1, 1, "=1+1").data_type == "f"  # the control


def test_a_charts_bars_are_to_scale():
    _, made = carry_out("chart", title="März", values={"Rent": "800", "Café " * 99: "-200.00", "Tea": "0"})
    assert (made.name, made.content_type) == ("chart.png", "image/png") and "März\nRent: 800" in made.text
    areas = {colour: count for count, colour in Image.open(io.BytesIO(made.content)).getcolors(1 << 16)}
    up, down = (areas[ImageColor.getrgb(name)] for name in ("steelblue", "indianred"))
    assert up / down == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("values", [{}, {"": "0"}, {"a": "1E+13", "b": "0.0001"}])
def test_odd_values_still_give_a_chart(values):
    assert Image.open(io.BytesIO(charts.png("", values))).width == charts.WIDTH


@pytest.mark.parametrize(
    ("tool", "args", "cause"),
    [
        ("expense.export", {"format": "csv", "rows": [{}] * (exports.MAX_ROWS + 1)}, "rows at most"),
        ("expense.export", {"format": "ods", "rows": []}, "No worker can"),
        ("read_invoice", {}, "No worker can"),
    ],
    ids=range(3),
)
def test_a_job_past_its_limits_is_refused(tool, args, cause):
    with pytest.raises(Refusal, match=cause):
        carry_out(tool, **args)
