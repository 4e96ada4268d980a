"""Runs a function in a one-shot child with limits, so that one hostile file cannot spoil the others."""

import asyncio
import base64
import json
import logging
import multiprocessing
import os
import resource
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from ..core.settings import Refusal

TIMEOUT_S = 20
MAX_MEMORY_BYTES = 1 << 30
FAILED = "it is malformed, or takes too much time or memory"

_children = multiprocessing.get_context("forkserver")
# Parsers are imported inside the functions that use them, so that the service itself never loads one.
_children.set_forkserver_preload([__name__, f"{__package__}.warm"])
_slots, _forks = ThreadPoolExecutor(min(os.cpu_count() or 1, 4)), ThreadPoolExecutor(1)

Child = tuple[BaseProcess, Connection]
_spare: list[Future[Child]] = []


def _child(pipe: Connection) -> None:
    from .warm import rehearse

    logging.disable()  # parsers quote their input
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    rehearse()  # so it copies the pages that a mail needs while it waits
    memory, job, *args = pipe.recv()
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        outcome = {"value": job(*args)}
    except Refusal as refusal:
        outcome = {"refusal": str(refusal)}
    pipe.send_bytes(json.dumps(outcome).encode())


def _fork() -> Child:
    ours, theirs = _children.Pipe()
    with theirs:
        child = _children.Process(target=_child, args=(theirs,), daemon=True)
        child.start()
    return child, ours


def _fresh() -> Child:
    with suppress(IndexError, OSError):
        if (spare := _spare.pop().result())[0].is_alive():
            return spare
    return _fork()


def _run(seconds: float, *order: object) -> Any:
    child, pipe = _fresh()
    with pipe:
        try:
            pipe.send(order)
            return json.loads(pipe.recv_bytes()) if pipe.poll(seconds) else {}  # never a pickle from there
        except (EOFError, OSError, ValueError):
            return {}
        finally:
            child.kill()  # the forkserver reaps it
            if not _spare:  # a fork takes longer than most mails do, so the next child waits ready
                _spare.append(_forks.submit(_fork))


async def isolated(
    job: Callable[..., object], *args: object, seconds: float = TIMEOUT_S, memory: int = MAX_MEMORY_BYTES
) -> Any:
    """What `job` gives, which must be JSON. Raises its Refusal, or one with `FAILED` if it dies."""
    outcome = await asyncio.get_running_loop().run_in_executor(_slots, _run, seconds, memory, job, *args)
    if "value" not in outcome:
        raise Refusal(outcome.get("refusal", FAILED))
    return outcome["value"]


def _encoded(make: Callable[..., bytes], *args: object) -> str:
    return base64.b64encode(make(*args)).decode()


async def made(make: Callable[..., bytes], *args: object) -> bytes:
    """`isolated`, for a function that gives bytes."""
    return base64.b64decode(await isolated(_encoded, make, *args))
