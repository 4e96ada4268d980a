"""Only the process that forks the children imports this. What it has done once, no child has to."""

import gc

from . import formats

for kind in (b"plain", b"html"):
    formats.letter(b"Subject: x\r\nContent-Type: text/%b; charset=utf-8\r\n\r\nx" % kind)
gc.freeze()  # or a child's collection would copy every page
