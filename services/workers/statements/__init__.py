"""Reading bank statements: tables, CAMT, MT940, OFX and QIF."""

from ...moved import keep_old_names

keep_old_names(__name__)
