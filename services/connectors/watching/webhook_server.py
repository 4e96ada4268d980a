"""The HTTP side of rules' webhooks. Its answers are for a program's log, and stay English."""

import logging
import re
import sqlite3
from collections.abc import AsyncGenerator, Coroutine, Iterable
from typing import Any
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from ...core import settings
from ...core.runtime import listening
from .webhooks import TooMany, Webhooks

MAX_BODY_BYTES = 256_000
PATH = re.compile(r"/hooks/([0-9a-f]{32})(?:/([^/]+))?/?\Z")  # a proxy may leave its own prefix on
# curl's -d declares a form, whatever it is given.
FORM = re.compile(r'(?:[^\s=&{"<]++=[^\s&]*+(?:&|\s*+\Z))++')
UNKNOWN = "There is no such rule, it is paused, or the secret is wrong."

log = logging.getLogger(__name__)


def _lines(fields: Iterable[tuple[str, object]]) -> str:
    """Further lines are indented, so that what a visitor typed cannot pass for another field."""
    match list(fields):
        case [("payload", value)]:  # how GitHub and Slack wrap their JSON
            return str(value)
        case listed:
            return "\n".join("\n  ".join(f"{name}: {value}".splitlines()) for name, value in listed)


async def _text(request: Request, body: bytes) -> str:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield body

    kind = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    try:
        text = body.decode("utf-8-sig")
        if kind == "application/x-www-form-urlencoded" and FORM.fullmatch(text):
            text = _lines(parse_qsl(text.strip(), keep_blank_values=True, errors="strict"))
        elif kind == "multipart/form-data":
            form = await MultiPartParser(request.headers, stream(), max_files=0).parse()
            text = _lines(form.multi_items()) or text
        if "\0" in text:  # as in UTF-16
            raise UnicodeError
    except UnicodeError:
        raise HTTPException(415, "The body must be text in UTF-8, with no file and no compression.") from None
    except (MultiPartException, ValueError):
        raise HTTPException(400, "The form is damaged, or holds a file or over 1,000 fields.") from None
    return text


async def _proven_body(webhooks: Webhooks, request: Request, rule: str, in_path: str) -> bytes:
    """A failed attempt writes nothing and counts toward no limit. Only a signature needs the body first."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    known = webhooks.knows_secret(rule, [in_path, token.strip() if scheme.lower() == "bearer" else ""])
    if known or (signature := request.headers.get("X-Hub-Signature-256", "")):
        body = await listening.read_body(request, MAX_BODY_BYTES)
        if known or webhooks.signed(rule, body, signature):
            return body
    raise HTTPException(404, UNKNOWN)


async def _receive(webhooks: Webhooks, request: Request) -> str:
    if request.method != "POST":
        raise HTTPException(405, "Use POST.", {"Allow": "POST"})
    if not (path := PATH.search(request.scope["path"])):
        raise HTTPException(404, UNKNOWN)
    headers, (rule, in_path) = request.headers, path.groups("")
    try:
        body = await _proven_body(webhooks, request, rule, in_path)
        if headers.get("X-GitHub-Event") == "ping":
            return "The secret is right. A ping sets nothing off."
        delivery = headers.get("Idempotency-Key") or headers.get("X-GitHub-Delivery", "")
        is_new = webhooks.take(rule, await _text(request, body), delivery)
    except listening.TooLarge:
        raise HTTPException(413, f"The body is larger than {MAX_BODY_BYTES // 1000} kB.") from None
    except TooMany as many:
        raise HTTPException(429, "Too many calls.", {"Retry-After": str(many.wait_s)}) from None
    except (KeyError, ClientDisconnect):
        raise HTTPException(404, UNKNOWN) from None
    except (sqlite3.Error, OSError) as error:
        log.error("could not store a webhook's call: %s", type(error).__name__)
        raise HTTPException(503, "It could not be stored. Send it again.", {"Retry-After": "60"}) from None
    return "Accepted." if is_new else "This delivery was accepted before."


def serve(webhooks: Webhooks, config: settings.Webhooks) -> Coroutine[Any, Any, None]:
    """Takes the port at once, so that the service does not start without it."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = PlainTextResponse(await _receive(webhooks, Request(scope, receive)) + "\n")
        except HTTPException as refused:
            response = PlainTextResponse(refused.detail + "\n", refused.status_code, refused.headers)
        response.headers["Connection"] = "close"
        await response(scope, receive, send)

    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes its input
    listener = listening.listen(str(config.host), config.port, "webhooks.port or webhooks.host")
    return listening.serve(app, listener, listening.Brief)
