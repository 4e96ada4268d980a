"""Runs generated Python in Monty: a separate process that has no files, network or environment."""

import ast
import asyncio
from typing import Any

from pydantic_monty import AsyncMonty, MontyError, ResourceLimits

from ..core.packing import pack
from ..core.settings import Settings

MAX_CODE_CHARS = 20_000
MAX_RESULT_CHARS = 1_000_000
PRELUDE = """
import json, math, re, statistics
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import choice, randint, sample, shuffle
"""
NAMES = [name.name for line in ast.parse(PRELUDE).body for name in getattr(line, "names", ())]

_slots = asyncio.Semaphore(2)


class Failed(Exception):
    """Its text is for the model that wrote the code."""


def _check(code: str) -> None:
    if len(code) > MAX_CODE_CHARS:
        raise Failed(f"The code may have {MAX_CODE_CHARS} characters at most.")
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Failed(f"{type(error).__name__}: {error}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "id", "") in ("eval", "exec"):
            raise Failed(f"There is no import, eval or exec. These are already defined: {', '.join(NAMES)}.")
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or ast.unparse(last).startswith("print("):
        raise Failed("The last line must be an expression that gives the result.")


async def run(code: str, inputs: dict[str, Any], settings: Settings) -> Any:
    """The value of its last line, packed."""
    _check(code)
    seconds, memory = settings.compute.seconds, settings.compute.memory_mb * 1_000_000
    limits: ResourceLimits = {"max_feed_duration_secs": seconds, "max_memory": memory}
    try:
        async with (
            _slots,
            AsyncMonty(request_timeout=seconds + 2) as pool,
            pool.checkout(limits=limits, os_policy={"timezone": str(settings.timezone)}) as session,
        ):
            await session.feed_run(PRELUDE)
            value = await session.feed_run(code, inputs=inputs, print_callback=lambda *_: None)
        return pack(value, MAX_RESULT_CHARS)
    except (MontyError, ValueError) as error:
        raise Failed(str(error)[:1000]) from None
