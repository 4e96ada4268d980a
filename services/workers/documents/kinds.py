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
    "text": rb"(\xef\xbb\xbf)?\s*(OFXHEADER:|!Type:|!Account|:20:|:940:|\{1:F01)",  # statements
    "xml": rb"[^<]{0,9}(<\?[^>]{0,99}>\s*)?<[\w:]*Document [^>]{0,999}camt\.05[234]",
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
# An office file is a zip archive that lists one of these parts, or starts with an OpenDocument type.
_PARTS: dict[Kind, bytes] = {"xlsx": b"xl/workbook", "docx": b"word/document", "pptx": b"ppt/presentation"}
_OPEN_TYPES: dict[Kind, bytes] = {"ods": b"spreadsheet", "odt": b"text|presentation"}
_TAG = rb"(\xef\xbb\xbf)?\s*<"
# What browsers decode these as.
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
CODE_PAGES = (*(f"cp{n}" for n in (*range(1250, 1258), 850, 932, 949)), "gb18030", "big5")
LATIN = ("Windows-1250", "Windows-1254", "Windows-1257", "cp850")  # as chardet names them
# How many times as likely another must be. With less, Western files with few accents would be refused.
CLEARLY_LATIN, CLEARLY_OTHER = 1.7, 5.5  # a lone à passes for Russian, and ão for Chinese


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
    if kind == "text" and suffix == "xls" and re.match(_TAG, file.content):  # as many banks export it
        return "xml" if b"urn:schemas-microsoft-com:office:spreadsheet" in file.content[:500] else "html"
    return kind


def is_table(file: File) -> bool:
    said = f"{PurePosixPath(file.name.strip()).suffix} {file.content_type}".lower()
    kind = kind_of(file)
    return (
        kind in WORKBOOKS
        or (kind == "html" and ".xls" in said)
        or (kind == "text" and bool(re.search("[ct]sv|xls|separated-values|excel", said)))
    )


def _old_format(content: bytes) -> str:
    if _has_stream(content, "EncryptedPackage"):
        return tr("it needs a password; send a copy without one")
    if _has_stream(content, "__properties_version1.0"):
        return tr("it is a mail in Outlook's own format; forward it, or save it as eml")
    if _has_stream(content, "PowerPoint Document"):
        return tr("it is in PowerPoint's old format; save it as pptx or PDF")
    if _has_stream(content, "WordDocument"):
        return tr("it is in Word's old format; save it as docx or PDF")
    return tr("it is damaged, or in an old Office format; save it as docx, xlsx or PDF")


def readable_kind(file: File) -> Kind:
    """Refuses what no parser here can read. Like the parsers' refusals, this one is part of a sentence."""
    if len(file.content) > MAX_FILE_BYTES:
        raise Refusal(tr("it is larger than {mb} MB; send a smaller part of it", mb=MAX_FILE_BYTES // 10**6))
    kind = kind_of(file)
    if not file.content and kind != "text" and file.name:
        raise Refusal(tr("it is empty; download or export it again"))
    if kind == "ole":
        raise Refusal(_old_format(file.content))
    if kind == "unknown":
        what = PurePosixPath(file.name).suffix[:20] or file.content_type[:80]
        if not what:
            raise Refusal(tr("I cannot read such files; send a PDF, a picture, text or an Office file"))
        raise Refusal(
            tr("I cannot read {what} files; send a PDF, a picture, text or an Office file", what=what)
        )
    return kind


def charset_of(file: File) -> str | None:
    """The one that came with it, as a web page's does, or else the one that its HTML or XML declares."""
    from bs4.dammit import EncodingDetector

    if found := re.search(r";\s*charset=([\w:.-]+)", file.content_type):
        return found[1].lower()
    declared = (kind := kind_of(file)) in ("html", "xml") and EncodingDetector.find_declared_encoding(
        file.content, is_html=kind == "html"
    )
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


def _refuse_other_code_page(content: bytes, text: str) -> None:
    """chardet's guess only refuses: from a few names, it often takes Western text for something else."""
    import chardet

    guesses = chardet.detect_all(content, ignore_threshold=True, include_encodings=CODE_PAGES)
    alike = (it for it in guesses if it["encoding"] and content.decode(it["encoding"], "replace") == text)
    margin = CLEARLY_LATIN if guesses[0]["encoding"] in LATIN else CLEARLY_OTHER
    if guesses[0]["confidence"] > margin * next((it["confidence"] for it in alike), 0):
        cause = tr(
            "its encoding is not UTF-8 or Western European, but perhaps {name}; save it as UTF-8",
            name=guesses[0]["encoding"] or "?",
        )
        raise Refusal(cause)


def decoded(content: bytes, charset: str | None = None, *, checked: bool = True) -> str:
    """Mail and pages name a charset. A file has a byte-order mark, or is UTF-8, or else Windows-1252.

    If `checked`, one that is clearly in another code page is refused.
    """
    import webencodings
    from bs4.dammit import UnicodeDammit

    if charset and charset != "us-ascii":  # a stray byte must not hide the rest of a mail
        encoding = webencodings.Encoding(charset, codecs.lookup(_codec(charset)))
        return str(webencodings.decode(content, encoding)[0]).encode(errors="replace").decode()
    read = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = read.unicode_markup or ""
    if "\0" in text.rstrip("\0"):
        raise Refusal(tr("it has NUL bytes, so it is not text as I know it; save it as UTF-8"))
    if checked and not (read.original_encoding or "utf").startswith("utf"):
        _refuse_other_code_page(content, text)
    return text.rstrip("\0")
