"""Makes docs/demo.svg from a run of the demo: uv run python docs/pictures.py"""

import io
import os
import re
import sys
from pathlib import Path

from pratique.launcher.demo import show
from rich.console import Console
from rich.text import Text

if __name__ == "__main__":
    with Path(os.devnull).open() as sys.stdin:  # with no terminal, the demo taps Deny
        show.console = Console(
            file=(printed := io.StringIO()), force_terminal=True, width=100, highlight=False
        )
        show.show(None, None, sandboxed=True)
    lines = printed.getvalue().splitlines()
    second = next(n for n, line in enumerate(lines) if "2. A request" in line)
    picture = Console(file=io.StringIO(), record=True, width=100)
    picture.print(Text.from_ansi("\n".join([lines[0], "…", *lines[second:]])))
    svg = picture.export_svg(title="pratique demo", unique_id="demo")
    svg = re.sub(r"(?s)@font-face \{.*?\}", "", svg)  # it would load a font from another site
    Path(__file__).with_name("demo.svg").write_text(re.sub(r"(?m)\s+$", "", svg) + "\n", encoding="utf-8")
