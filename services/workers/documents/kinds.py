"""What kind of file some bytes are, and the one place where bytes become text."""

import codecs
import re
from contextlib import suppress
from encodings.aliases import aliases
from pathlib import PurePosixPath
from typing import Literal, get_args

from ...core.errors import Refusal
from ...core.language import tr
from ...core.messages import File

MAX_FILE_BYTES = 25_000_000
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Workbook = Literal["xlsx", "ods", "xls"]
Office = Literal["docx", "pptx", "odt"]
Kind = Literal["pdf", "picture", Workbook, Office, "zip", "ole", "mail", "html", "xml", "text", "unknown"]
WORKBOOKS, OFFICE = get_args(Workbook), get_args(Office)

# The bytes decide first, then the name: senders and Telegram's clients often declare the wrong type.
_STARTS: dict[Kind, bytes] = {
    "pdf": rb"\s*%PDF-",
    "picture": rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(hei[cx]|mif1)",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "ole": rb"\xd0\xcf\x11\xe0",
    "text": rb"(\xef\xbb\xbf)?\s*(OFXHEADER:|!Type:|:20:|:940:|\{1:F01)",  # statements, under any name
}
_SUFFIXES: dict[Kind, str] = {
    "pdf": "pdf",
    "picture": "jpe?g|png|gif|webp|tiff?|bmp|avif|hei[cf]",
    "xlsx": "xl[st][xm]",
    "ods": "o[dt]s",
    "docx": "do[ct][xm]",
    "pptx": "p(pt|ps|ot)[xm]",
    "odt": "o[dt][tp]",
    "zip": "zip",
    "mail": "eml",
    "html": "x?html?",
    "xml": "xml|svg|camt|[c0]5[234]",
    "text": "txt|[ct]sv|md|json|jsonl|ics|vcf|log|ya?ml|toml|ini|xls"  # a real .xls is OLE
    "|[oq]fx|qbo|qif|sta|swi|(mt)?94[02]",
}
_TYPES: dict[Kind, str] = {
    "pdf": r"application/(x-)?pdf",
    "xlsx": re.escape(XLSX),
    "mail": "message/rfc822",
    "html": r"text/html|application/xhtml\+xml",
    "xml": r".*[/+]xml",
    "picture": "image/.*",
    "text": r"text/.*|message/.*|.*(csv|separated-values|excel|json|/ics)",
}
# An office file is a zip archive with one of these in its directory, or an OpenDocument type as its first file.
_PARTS: dict[Kind, bytes] = {"xlsx": b"xl/workbook", "docx": b"word/document", "pptx": b"ppt/presentation"}
_OPEN_TYPES: dict[Kind, bytes] = {"ods": b"spreadsheet", "odt": b"text|presentation"}
# What browsers decode these as.
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}


def _zipped(content: bytes, named: Kind) -> Kind:
    """It only searches the bytes, since the service itself asks, and no parser may run there."""
    end = content.rfind(b"PK\5\6")
    directory = content[int.from_bytes(content[end + 16 : end + 20], "little") :]
    for kind, part in _PARTS.items():
        if re.search(rb"PK\x01\x02.{42}%b\d*\.xml" % part, directory, re.DOTALL):
            return kind
    for kind, types in _OPEN_TYPES.items():
        if re.match(rb".{30}mimetypeapplication/vnd\.oasis\.opendocument\.(%b)" % types, content, re.DOTALL):
            return kind
    return named if named in WORKBOOKS + OFFICE else "zip"


def _has_stream(content: bytes, name: str) -> bool:
    """Of a file in Office's old container format. An entry of its directory is a padded name and its size."""
    entry = f"{name}\0".encode("utf-16-le")
    return (
        re.search(
            rb"%b.{%d}%b\0" % (entry, 64 - len(entry), re.escape(bytes([len(entry)]))), content, re.DOTALL
        )
        is not None
    )


def kind_of(file: File) -> Kind:
    suffix = PurePosixPath(file.name.strip().lower()).suffix[1:]
    declared = file.content_type.partition(";")[0].strip().lower()
    found = [kind for kind, start in _STARTS.items() if re.match(start, file.content, re.DOTALL)]
    found += [kind for kind, suffixes in _SUFFIXES.items() if re.fullmatch(suffixes, suffix)]
    found += [kind for kind, types in _TYPES.items() if re.fullmatch(types, declared)]
    kind = found[0] if found else "unknown"
    if kind == "zip":
        return _zipped(file.content, found[1] if found[1:] else kind)
    if kind == "ole" and not re.fullmatch("do[ct]|p(pt|ps|ot)|msg", suffix):  # which may embed a workbook
        return "xls" if _has_stream(file.content, "Workbook") or _has_stream(file.content, "Book") else kind
    return kind


def is_table(file: File) -> bool:
    said = f"{PurePosixPath(file.name.strip()).suffix} {file.content_type}".lower()
    kind = kind_of(file)
    return kind in WORKBOOKS or (
        kind == "text" and bool(re.search("[ct]sv|xls|separated-values|excel", said))
    )


def readable_kind(file: File) -> Kind:
    """Refuses what no parser here can read. Like the parsers' refusals, this one is part of a sentence."""
    if len(file.content) > MAX_FILE_BYTES:
        raise Refusal(tr("it is larger than {mb} MB; send a smaller part of it", mb=MAX_FILE_BYTES // 10**6))
    kind = kind_of(file)
    if not file.content and kind != "text" and file.name:
        raise Refusal(tr("it is empty; download or export it again"))
    if kind == "ole":
        raise Refusal(
            tr(
                "it needs a password, or is in an old Office format; save it as xlsx or PDF without a "
                "password"
            )
        )
    if kind == "unknown":
        what = PurePosixPath(file.name).suffix[:20] or file.content_type[:80]
        if not what:
            raise Refusal(tr("I cannot read such files; send a PDF, a picture, text, CSV or xlsx"))
        raise Refusal(tr("I cannot read {what} files; send a PDF, a picture, text, CSV or xlsx", what=what))
    return kind


def charset_of(file: File) -> str | None:
    """The one that came with it, as a web page's does, or else the one that its HTML declares."""
    from bs4.dammit import EncodingDetector

    if found := re.search(r";\s*charset=([\w:.-]+)", file.content_type):
        return found[1].lower()
    declared = kind_of(file) == "html" and EncodingDetector.find_declared_encoding(file.content, is_html=True)
    return declared if declared and not declared.startswith("utf") else None  # those are told by their bytes


def _codec(label: str) -> str:
    """By the web's table of labels. Mail also uses some that only Python's has, such as cp932 and UTF-7."""
    import webencodings

    if (web := webencodings.lookup(label)) and web.name != "replacement":
        name: str = web.codec_info.name
        return _SUPERSETS.get(name, name)
    key = re.sub("[-:]", "_", label)
    if key in aliases or key in aliases.values():
        with suppress(LookupError):
            b"x".decode(key, "replace")  # fails for those that give no text, such as base64
            return key
    return "utf-8"


def decoded(content: bytes, charset: str | None = None) -> str:
    """Mail and pages name a charset. A file has a byte-order mark, or is UTF-8, or else Windows-1252."""
    import webencodings
    from bs4.dammit import UnicodeDammit

    if charset and charset != "us-ascii":  # a stray byte must not hide the rest of a mail
        encoding = webencodings.Encoding(charset, codecs.lookup(_codec(charset)))
        return str(webencodings.decode(content, encoding)[0]).encode(errors="replace").decode()
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text.rstrip("\0"):
        raise Refusal(tr("it has NUL bytes, so it is not text as I know it; save it as UTF-8"))
    return text.rstrip("\0")
