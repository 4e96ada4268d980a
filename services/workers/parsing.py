"""Runs each parser in a child of its own, so that one hostile file cannot spoil the others."""

import asyncio
import json
import logging
import multiprocessing
import os
import resource
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from pydantic import JsonValue

from ..core.messages import File
from . import formats

TIMEOUT_S = 20
MAX_MEMORY_BYTES = 1 << 30
FAILED = formats.unreadable("it is malformed, or takes too much time or memory")

_children = multiprocessing.get_context("forkserver")
_children.set_forkserver_preload([__name__])
_slots = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))


def _child(pipe: Connection, parse: Callable[..., object], *args: object) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    logging.disable()  # parsers quote their input
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    pipe.send_bytes(json.dumps(parse(*args)).encode())


def _isolated(parse: Callable[..., object], *args: object) -> Any:
    """What `parse` gives, or None."""
    ours, theirs = _children.Pipe(duplex=False)
    child = _children.Process(target=_child, args=(theirs, parse, *args))
    with ours, theirs:
        child.start()
        theirs.close()
        try:
            return json.loads(ours.recv_bytes()) if ours.poll(TIMEOUT_S) else None
        except (EOFError, OSError, ValueError):
            return None
        finally:
            child.kill()
            child.join()


def _parse(file: File) -> Any:
    if file.name:
        parsed = _isolated(formats.document, file.name, file.content_type, file.content)
        return parsed or {"name": file.name, "text": FAILED}
    parsed = _isolated(formats.letter, file.content) or _isolated(formats.letter, file.content, False)
    if parsed and file.content_type == "text/rfc822-headers":
        parsed |= {"body": formats.unreadable("the mail is too large"), "attachments": []}
    return parsed or {"subject": "", "body": FAILED, "attachments": []}


async def parse(files: list[File]) -> list[JsonValue]:
    """A file with a name gives an attachment's fields. One without is a mail, and gives a mail's."""
    loop = asyncio.get_running_loop()
    return list(await asyncio.gather(*(loop.run_in_executor(_slots, _parse, file) for file in files)))
