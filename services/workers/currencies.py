"""Currency codes, symbols and decimals."""

import re
from decimal import Decimal

from iso4217 import Currency

DECIMALS = {currency.code: currency.exponent for currency in Currency if currency.exponent is not None}
# A symbol means the owner's currency if that is listed, and otherwise the first.
SYMBOLS = {
    "€": "EUR",
    "euro": "EUR",
    "euros": "EUR",
    "£": "GBP",
    "$": "USD AUD CAD NZD SGD HKD MXN ARS CLP COP",
    "us$": "USD",
    "c$": "CAD",
    "ca$": "CAD",
    "a$": "AUD",
    "r$": "BRL",
    "¥": "JPY CNY",
    "₹": "INR",
    "zł": "PLN",
    "kč": "CZK",
    "₽": "RUB",
    "₺": "TRY",
    "₩": "KRW",
    "₪": "ILS",
    "₴": "UAH",
    "฿": "THB",
    "₫": "VND",
    "₱": "PHP",
    "₦": "NGN",
    "￥": "JPY CNY",
}
# These are currencies only in a cell's number format. Elsewhere they may be ordinary words.
ABBREVIATIONS = {"kr": "SEK NOK DKK ISK", "fr": "CHF", "sfr": "CHF", "ft": "HUF", "lei": "RON", "r": "ZAR"}


def code(text: str, home: str) -> str | None:
    """The currency that a code or a symbol stands for, for an owner whose own is `home`."""
    if codes := SYMBOLS.get(text.lower(), "").split():
        return home if home in codes else codes[0]
    return found if (found := text.upper().removesuffix("$")) in DECIMALS else None


def within(text: str, home: str) -> str | None:
    """The first currency that a heading or an amount names."""
    return next(filter(None, (code(word, home) for word in re.findall(r"[^\W\d_]+\$?|[^\w\s]", text))), None)


def written(amount: Decimal, currency: str) -> str:
    """With the currency's decimals, or more if rounding would change it."""
    rounded = round(amount, DECIMALS.get(currency, 2))
    return f"{(rounded if rounded == amount else amount.normalize()) + 0:f}"  # adding 0 turns -0 into 0
