"""An EPC069-12 QR code above what it says, in one picture. Runs only in the confined child."""

import io
from typing import Any

WIDTH, MARGIN, LINE = 900, 40, 42  # pixels


def png(transfer: dict[str, Any], words: str) -> bytes:
    """`words` has a line for each field. One that goes on is indented, so it cannot pass for the next."""
    from PIL import Image, ImageDraw, ImageFont
    from pymupdf_fonts import myfont
    from segno.helpers import make_epc_qr

    purpose = {"reference" if transfer["structured"] else "text": transfer["reference"]}
    account = transfer["iban"].replace(" ", "")
    code = make_epc_qr(transfer["payee"], account, transfer["amount"], encoding="utf-8", **purpose)
    code.save(drawn := io.BytesIO(), kind="png", scale=WIDTH // int(code.symbol_size()[0]))
    square, font = Image.open(drawn), ImageFont.truetype(io.BytesIO(myfont("figo")), 30)

    lines: list[tuple[int, str]] = []
    for field in words.split("\n"):
        left, text = MARGIN, ""
        for char in field:
            if left + font.getlength(text + char) > WIDTH - MARGIN:
                lines.append((left, text))
                left, text = 4 * MARGIN, ""
            text += char
        lines.append((left, text))

    image = Image.new("L", (WIDTH, square.height + LINE * len(lines) + MARGIN), "white")
    image.paste(square.convert("L"), ((WIDTH - square.width) // 2, 0))
    for n, (left, text) in enumerate(lines):
        ImageDraw.Draw(image).text((left, square.height + n * LINE), text, "black", font)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
