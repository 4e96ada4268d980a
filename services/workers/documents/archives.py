"""The files in a zip archive, and the parts of an office file. Runs only in the confined child."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress

from ...core.errors import Refusal
from ...core.language import tr, tr_later
from ...core.messages import File
from .kinds import OFFICE, WORKBOOKS, kind_of

MAX_FILES = 500
MAX_ENTRIES = 10_000  # folders, clutter and an office file's parts included
MAX_UNPACKED_BYTES = 50_000_000
MAX_RATIO = 200  # of unpacked to packed size. Text gives about 5, and the dullest XML 100
SMALL_BYTES = 5_000_000  # up to here, any ratio is harmless
MAX_DEPTH = 3
ENCRYPTED, UTF8 = 1, 0x800  # among an entry's flags
# Only of these does zipfile unpack no more than the declared size.
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
CLUTTER = re.compile(r"(^|/)(__MACOSX/|\._|~\$|\.~lock\.|(\.DS_Store|Thumbs\.db|desktop\.ini)$)|/$", re.I)
PASSWORD = tr_later("it needs a password; send a copy without one")
DAMAGED = tr_later("it is damaged or incomplete; download or save it again")
TOO_MANY = tr_later("it holds more than {most:,} files; send a part of it")
TOO_LARGE = tr_later("it unpacks to more than {mb} MB; send a part of it")


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(entry.file_size for entry in archive.infolist())


def opened(content: bytes) -> zipfile.ZipFile:
    """Checks the limits before anything is unpacked."""
    if content.count(b"PK\1\2") > MAX_ENTRIES:  # each entry of the directory starts so
        raise Refusal(tr(TOO_MANY, most=MAX_ENTRIES))
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise Refusal(tr(DAMAGED)) from None
    entries = archive.infolist()
    if any(entry.flag_bits & ENCRYPTED for entry in entries):
        raise Refusal(tr(PASSWORD))
    if any(entry.compress_type not in METHODS for entry in entries):
        raise Refusal(tr("it is packed by an unusual method; pack it again as an ordinary zip"))
    if (size := _unpacked_size(archive)) > MAX_UNPACKED_BYTES:
        raise Refusal(tr(TOO_LARGE, mb=MAX_UNPACKED_BYTES // 10**6))
    if size > max(SMALL_BYTES, MAX_RATIO * len(content)):
        raise Refusal(tr("it is packed more than {most} times over; send a part of it", most=MAX_RATIO))
    return archive


def part(archive: zipfile.ZipFile, entry: str | zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(entry) as stream:
            return stream.read(MAX_UNPACKED_BYTES)  # with no size, it would unpack all before it cuts
    except Exception:  # zipfile passes on the errors of zlib and struct
        raise Refusal(tr(DAMAGED)) from None


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, which zipfile takes for the code page of DOS."""
    with suppress(UnicodeError):
        return entry.filename if entry.flag_bits & UTF8 else entry.filename.encode("cp437").decode()
    return entry.filename


def _opens(file: File) -> bool:
    """An archive that does not stays one of the files, so its reader says why and the others are read."""
    with suppress(Refusal):
        return kind_of(file) == "zip" and bool(opened(file.content).infolist())
    return False


def _files(content: bytes, folder: str, depth: int) -> Iterator[File]:
    if depth >= MAX_DEPTH:
        raise Refusal(tr("it has archives nested more than {most} deep; unpack it first", most=MAX_DEPTH))
    archive = opened(content)
    entries = [entry for entry in archive.infolist() if not CLUTTER.search(entry.filename)]
    if len(entries) > MAX_FILES:
        raise Refusal(tr(TOO_MANY, most=MAX_FILES))
    for entry in entries:
        file = File(name=folder + _name(entry), content_type="", content=part(archive, entry))
        yield file
        if _opens(file):
            yield from _files(file.content, f"{file.name}/", depth + 1)


def _size(file: File) -> int:
    """An office file counts with what it unpacks to. If it cannot be opened, its reader will say why."""
    if kind_of(file) in OFFICE + WORKBOOKS:
        with suppress(Refusal):
            return max(_unpacked_size(opened(file.content)), len(file.content))
    return len(file.content)


def members(file: File) -> Iterator[File]:
    """Its files in their order, each named by its path. An archive inside gives its own files instead."""
    count = size = 0
    for member in _files(file.content, "", 0):
        if (count := count + 1) > MAX_FILES:
            raise Refusal(tr(TOO_MANY, most=MAX_FILES))
        if (size := size + _size(member)) > MAX_UNPACKED_BYTES:
            raise Refusal(tr(TOO_LARGE, mb=MAX_UNPACKED_BYTES // 10**6))
        if not _opens(member):
            yield member
    if not count:
        raise Refusal(tr("the archive holds no files; pack it again"))
