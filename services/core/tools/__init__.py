"""The tools that need no connector. The planner's prompt, the gate and the reference derive from these.

A connector declares its own, in `connectors/NAME/declaration.py`. `registry` has all that are loaded.
"""

# ruff: noqa: F403, I001  (the order here is the manual's)
from ...moved import keep_old_names
from .base import *
from .basics import *
from .events import *
from .personal import *
from .rules import *
from .money import *
from .documents import *
# An in-tree connector's import goes below this line, which stands for `from .mcp import *`.

# Asked of this package, these two hold every built-in connector. See `moved`.
globals().pop("TOOLS", None)
globals().pop("RECORDS", None)
keep_old_names(__name__)
