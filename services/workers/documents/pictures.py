"""Photos and scanned pages as small JPEGs, the only form in which a model sees them.

Runs only in the confined child.
"""

import base64
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypedDict

from ...core.errors import Refusal
from ...core.language import tr, tr_later
from ...core.messages import File
from . import archives, pdfs
from .kinds import kind_of, readable_kind

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PICTURES = 10  # in one model call
MAX_SIDE_PX = 1568
MAX_JPEG_BYTES = 450_000  # ten of them in base64 leave 2 MB of a request's 8 for its text
KINDS = ("picture", "pdf", "zip")  # of files that may hold pictures for a model
MAX_PIXELS = 60_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF")
FAULTS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)
DAMAGED = tr_later("the picture is damaged, or in a rare format; send it as JPEG or PNG")


class Pictures(TypedDict):
    jpegs: list[str]  # in base64
    left_out: int


def _jpeg(image: "Image") -> str:
    image.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX))
    image.info.clear()  # comments would be copied, and count against the size
    for quality in (85, 65, 45):
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        if file.tell() <= MAX_JPEG_BYTES:
            return base64.b64encode(file.getvalue()).decode()
    return _jpeg(image.reduce(2))


def _opened(content: bytes) -> "Image":
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # `_frames` checks it, after a large JPEG has been told to decode smaller
    if content[4:8] != b"ftyp":
        return Image.open(io.BytesIO(content), formats=FORMATS)
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)
    return Image.open(io.BytesIO(content), formats=("AVIF", "HEIF"))


def _frames(content: bytes, room: int) -> Iterator[str | None]:
    from PIL import Image, ImageOps

    try:
        image = _opened(content)
        for index in range(getattr(image, "n_frames", 1) if image.format == "TIFF" else 1):
            if index >= room:
                yield None
                continue
            image.seek(index)
            image.draft("RGB", (MAX_SIDE_PX, MAX_SIDE_PX))
            if image.width * image.height > MAX_PIXELS:
                raise Refusal(
                    tr("the picture has over {most} megapixels; send a smaller one", most=MAX_PIXELS // 10**6)
                )
            if image.format == "HEIF":  # a phone's 48 megapixels would not fit in memory four times
                image.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX))
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # converting would clip it to white
                upright = upright.point(lambda value: value / 256)
            upright = upright.convert("RGBA")
            paper = Image.new("RGB", upright.size, "white")
            paper.paste(upright, mask=upright)
            yield _jpeg(paper)
    except FAULTS:
        raise Refusal(tr(DAMAGED)) from None


def size(content: bytes) -> tuple[int, int]:
    """In pixels, from its header alone."""
    try:
        return _opened(content).size
    except FAULTS:
        raise Refusal(tr(DAMAGED)) from None


def _scans(content: bytes, room: int) -> Iterator[str | None]:
    with pdfs.opened(content) as pdf:
        for index, page in enumerate(page for page, _, scan in pdfs.pages(pdf) if scan):
            scale = MAX_SIDE_PX / max(page.get_size())
            yield _jpeg(page.render(scale).to_pil().convert("RGB")) if index < room else None


def _members(archive: File, room: int) -> Iterator[str | None]:
    for member in archives.members(archive):
        try:
            shown = of(member, room)
        except Refusal:  # its text says why
            shown = {"jpegs": [], "left_out": int(kind_of(member) == "picture")}
        room -= len(shown["jpegs"])
        yield from [*shown["jpegs"], *[None] * shown["left_out"]]


def of(file: File, room: int = MAX_PICTURES) -> Pictures:
    """The first `room` pictures that a file consists of. Most files have none."""
    source = {"picture": _frames, "pdf": _scans}.get(kind := readable_kind(file))
    found = list(_members(file, room) if kind == "zip" else source(file.content, room) if source else [])
    return {"jpegs": [jpeg for jpeg in found if jpeg], "left_out": found.count(None)}
