"""A document from the sandboxed workers, which have none of the host's fonts to count on."""

import io

from pypdf import PdfReader


def test_an_offer_comes_as_a_pdf_and_a_word_file(owner):
    import mammoth

    text = "# Offer\n\n| Item | Price |\n|-|-:|\n| Чай 绿茶 | 4.50 € |"
    owner.run(f"say('Here.', [document(name, {text!r}) for name in ('offer.pdf', 'offer.docx')])")
    [page] = PdfReader(io.BytesIO(owner.file())).pages
    shown = ["Offer", "Item", "Price", "Чай", "绿茶", "4.50", "€"]
    assert page.extract_text().split() == shown
    assert mammoth.extract_raw_text(io.BytesIO(owner.file())).value.split() == shown
