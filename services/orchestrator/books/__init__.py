"""An owner's books: expenses with their tax and receipts, the payments that settle them, and money in.

All of them are records of the collection "expense". `entries` says what each holds. See docs/books.md.
"""

# It and these modules import each other, which works only if it begins.
from .. import records as records
