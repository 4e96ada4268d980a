"""A bar chart of daily spend."""

import io

from PIL import Image, ImageDraw, ImageFont

LEFT, TOP, BASE, STEP = 90, 70, 390, 26  # pixels


def png(days: dict[str, float]) -> bytes:
    image = Image.new("RGB", (LEFT + STEP * len(days) + 40, BASE + 50), "white")
    draw, font, most = ImageDraw.Draw(image), ImageFont.load_default(20), max(0.02, *days.values())
    draw.text((LEFT, 20), f"Model spend, last {len(days)} days: ${sum(days.values()):.2f}", "black", font)
    for share in (0, 0.5, 1):
        y = BASE - share * (BASE - TOP)
        draw.line([(LEFT, y), (LEFT + STEP * len(days), y)], "lightgray")
        draw.text((LEFT - 10, y), f"${share * most:.2f}", "gray", font, "rm")
    for n, (day, usd) in enumerate(days.items()):
        x = LEFT + n * STEP
        if usd:
            draw.rectangle([(x + 3, BASE - usd / most * (BASE - TOP)), (x + STEP - 3, BASE)], "steelblue")
        if (len(days) - 1 - n) % 7 == 0:
            draw.text((x + STEP / 2, BASE + 12), day[5:], "gray", font, "mt")
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
