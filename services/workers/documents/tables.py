"""CSV and workbooks to rows of text. Runs only in the confined child."""

import csv
import datetime as dt
import io
import locale
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, islice
from typing import NamedTuple

from ...core.errors import Refusal
from ...core.language import tr, tr_later
from ...core.messages import File
from .. import currencies
from . import archives
from .kinds import WORKBOOKS, charset_of, decoded, readable_kind

MAX_CELLS = 1_000_000
SAMPLE_ROWS = 100
SAMPLE_CHARS = 50_000
DELIMITERS = "\t;,|"
# In a number format: [$€-407], "EUR", \€ or a bare sign; but not a colour, or a space as wide as a character.
FORMAT_TEXT = re.compile(r'\[\$([^]-]*)[^]]*]|"([^"]*)"|\\(.)|\[[^]]*]|[_*].|([$\u00a2-\U0010ffff])')
# A sign that several currencies share, and the Windows locale that tells which, as in [$$-1009] for Canada
SHARED_SIGN = re.compile(r"\[\$([$¥￥]|kr\.?)-([0-9A-Fa-f]{3,4})]")
TOO_MANY = tr_later("it has more than {most:,} cells; send a part of it")


def _code(found: re.Match[str]) -> str:
    """A currency's code begins with its country's. The US locale is a default, and tells nothing."""
    country = locale.windows_locale.get(int(found[2], 16), "_US").rpartition("_")[2]
    codes = (currencies.SYMBOLS.get(found[1]) or currencies.ABBREVIATIONS["kr"]).split()
    return next((f"[${code}]" for code in codes if code[:2] == country != "US"), found[0])


def _unit(format: str) -> str:
    """A comma after the digits shows thousands. Then the k or M beside them is not the stored number's."""
    if re.search(r"[0#],+(?![,0#?])", FORMAT_TEXT.sub(" ", format)):
        return ""
    return "".join(map("".join, FORMAT_TEXT.findall(SHARED_SIGN.sub(_code, format)))).strip(" \u00a0-+()")


class Number(str):
    """A cell that the workbook stores as a number, so its point is a decimal point."""

    number_format = ""  # in Excel's notation, such as `#,##0.00 [$USD]`

    @property
    def currency(self) -> str:
        """The code, sign or word that its format shows beside the digits, such as `USD`, `€` or `kg`."""
        sections = self.number_format.split(";")[: 2 if self.startswith("-") else 1]
        return next(filter(None, map(_unit, reversed(sections))), "")


class Row(NamedTuple):
    sheet: str
    line: int
    cells: list[str]

    @property
    def place(self) -> str:
        return (
            tr("row {line} of sheet {sheet}", line=self.line, sheet=self.sheet)
            if self.sheet
            else tr("line {line}", line=self.line)
        )


def _records(text: str, delimiter: str, strict: bool = False) -> Iterator[Row]:
    source = io.StringIO(text, newline=None)
    reader, line = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield Row("", line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise Refusal(
            tr("line {line} has an unmatched quotation mark or an overlong cell; correct it", line=line)
        ) from None


def _fit(text: str, delimiter: str) -> int:
    """How many clean cells a delimiter gives. csv.Sniffer is misled by title rows and decimal commas."""
    rows = islice(_records(text[:SAMPLE_CHARS], delimiter), SAMPLE_ROWS)
    return sum(not re.search('[\t;|"]', cell) for row in rows if len(row.cells) > 1 for cell in row.cells)


def _csv(text: str) -> Iterator[Row]:
    text = text.rstrip("\x1a")
    delimiter = max(DELIMITERS, key=lambda delimiter: _fit(text, delimiter))
    if text.count(delimiter) + text.count("\n") > MAX_CELLS:
        raise Refusal(tr(TOO_MANY, most=MAX_CELLS))
    # Banks leave quotation marks unescaped. That does harm only if one swallows the lines after it.
    spanning = any("\n" in cell for row in _records(text, delimiter) for cell in row.cells)
    return _records(text, delimiter, strict=spanning)


def _cell(value: object, format: str = "") -> str:
    """A float gets the 15 digits that Excel shows."""
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        number = Number(value if isinstance(value, int) else f"{Decimal(f'{value:.15g}'):f}")
        if format not in ("", "General"):
            number.number_format = format
        return number
    return "" if value is None else str(value)


def _workbook(kind: str, content: bytes, marked: bool) -> Iterator[Row]:
    from .office import workbooks

    count = size = 0
    for sheet, line, values in workbooks.lines(kind, content, marked):
        if (count := count + max(len(values), 1)) > MAX_CELLS:
            raise Refusal(tr(TOO_MANY, most=MAX_CELLS))
        cells = [_cell(*value) for value in values]
        if (size := size + sum(map(len, cells))) > archives.MAX_UNPACKED_BYTES:  # cells can share one text
            raise Refusal(tr(archives.TOO_LARGE, mb=archives.MAX_UNPACKED_BYTES // 10**6))
        yield Row(sheet, line, cells)


def _page(html: str) -> Iterator[Row]:
    from . import html_text

    if len(text := html_text.of(html, archives.MAX_UNPACKED_BYTES)) > archives.MAX_UNPACKED_BYTES:
        raise Refusal(tr(archives.TOO_LARGE, mb=archives.MAX_UNPACKED_BYTES // 10**6))
    if text.count("\t") + text.count("\n") > MAX_CELLS:
        raise Refusal(tr(TOO_MANY, most=MAX_CELLS))
    return (Row("", line, words.split("\t")) for line, words in enumerate(text.split("\n"), 1))


def rows(file: File, *, marked: bool = False) -> Iterator[Row]:
    """The rows that are not empty, of every sheet. Unless `marked`, a formula with no value is empty."""
    if (kind := readable_kind(file)) in WORKBOOKS:
        found = _workbook(kind, file.content, marked)
    else:
        found = (_page if kind == "html" else _csv)(decoded(file.content, charset_of(file)))
    for row in found:
        cells = [cell if isinstance(cell, Number) else cell.strip() for cell in row.cells]
        if any(cells):
            yield row._replace(cells=cells)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _has_number(cells: list[str]) -> bool:
    return any(re.fullmatch(r"[\W\d]*", cell) and re.search(r"\d", cell) for cell in cells)


def _sheet(file: File) -> list[list[str]]:
    """The rows of the one sheet that holds a table. Others may hold notes."""
    sheets = {
        name: [row.cells for row in found]
        for name, found in groupby(rows(file, marked=True), lambda row: row.sheet)
    }
    wide = [name for name, body in sheets.items() if sum(_filled(cells) > 1 for cells in body) > 1]
    if len(wide) > 1:
        raise Refusal(
            tr(
                "it has tables on several sheets ({sheets}); send the one that you mean",
                sheets=", ".join(wide[:10]),
            )
        )
    return sheets[wide[0]] if wide else max(sheets.values(), key=len, default=[])


def table(file: File) -> list[list[str]]:
    """The file's table, from its header and its first column on, in rows of one length."""
    body = _sheet(file)
    most = max(map(_filled, body[:SAMPLE_ROWS]), default=0)
    start = next((n for n, cells in enumerate(body) if 2 * _filled(cells) > most), 0)
    match body[start : start + 2]:
        # In a narrow table, a title such as "Account, 123" is wide enough. It has a fuller header below it.
        case [title, below] if title[0] and _filled(below) > _filled(title) and not _has_number(below):
            start += 1
    used = {n for cells in body[start:] for n, cell in enumerate(cells) if cell}
    left, width = min(used, default=0), max(used, default=-1) + 1
    if width * len(body) > MAX_CELLS:
        raise Refusal(tr(TOO_MANY, most=MAX_CELLS))
    return [(cells + [""] * width)[left:width] for cells in body[start:]]
