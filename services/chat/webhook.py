"""Webhook mode: Telegram posts each update, and is told 200 only once it is stored."""

import asyncio
import logging
import secrets
import sqlite3
from contextlib import suppress
from typing import Annotated

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect
from telegram import Update
from telegram.error import TelegramError

from ..core import bot_json
from ..core.bots import CONNECT_S, OTHER_POLLER, UNREACHABLE, Handle, Telegram, retry_telegram
from ..core.errors import Refusal
from ..core.language import speaking, tr, tr_later
from ..core.runtime import listening
from ..core.runtime.process import Context

HEADER = "X-Telegram-Bot-Api-Secret-Token"
MAX_BODY_BYTES = 1_000_000  # an update names its files, and does not hold them
CHECK_S = 60
UNDELIVERED = tr_later(
    "Telegram cannot deliver your messages to me. Check telegram.webhook_url and the proxy. It says: {error}"
)

log = logging.getLogger(__name__)


class Entity(BaseModel):
    offset: int
    length: int


class Message(BaseModel):
    """The fields by which messages are sorted into requests. Telegram's library checks no types."""

    message_id: int
    date: int
    text: str | None = None
    entities: list[Entity] | None = None
    message_thread_id: int | None = None


class User(BaseModel):
    id: int


class Tap(BaseModel):
    id: str
    sender: User = Field(alias="from")
    data: str | None = None


class Envelope(BaseModel):
    update_id: Annotated[int, Field(ge=0, lt=2**63)]
    message: Message | None = None
    callback_query: Tap | None = None


def _refused(status: int) -> HTTPException:
    return HTTPException(status, headers={"Connection": "close"})  # so the rest of the body is not read


def _app(secret: str, telegram: Telegram, handle: Handle) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/{path:path}")  # any, because a proxy may or may not pass it on
    async def receive(request: Request) -> None:
        if not secrets.compare_digest(request.headers.get(HEADER, "").encode(), secret.encode()):
            raise _refused(403)
        try:
            body = await listening.read_body(request, MAX_BODY_BYTES)
            Envelope.model_validate(data := bot_json.loads(body), strict=True)
        except listening.TooLarge:
            raise _refused(413) from None
        except (ValueError, ClientDisconnect):
            raise _refused(400) from None
        try:
            await telegram.take([Update.de_json(data, telegram.bot)], handle)
        except sqlite3.Error as error:
            log.error("could not store an update, so Telegram will send it again: %s", error)
            raise _refused(503) from None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            log.exception("dropped an unreadable update")  # refused, it would hold up those behind it

    return app


async def _watch(telegram: Telegram, url: str) -> None:
    """A broken proxy, or a program that took the bot over, would otherwise only look like silence."""
    told, failed = "", None
    while True:
        await asyncio.sleep(CHECK_S)
        with suppress(TelegramError):
            info = await telegram.bot.get_webhook_info()
            if info.url != url:
                trouble = OTHER_POLLER
            elif info.pending_update_count and info.last_error_date != failed:
                trouble = UNDELIVERED
            else:
                trouble = told if info.pending_update_count else ""
            if trouble not in ("", told):
                for owner in telegram.owners:
                    with speaking(telegram.language(owner)):
                        await telegram.warn(owner, tr(trouble, error=info.last_error_message))
            told, failed = trouble, info.last_error_date


async def start(context: Context, telegram: Telegram, url: str, handle: Handle) -> None:
    """The secret is new at each start and never stored. An update with the old one is refused, and resent."""
    settings, secret = context.boot.settings.telegram, secrets.token_urlsafe(32)
    keys = "telegram.webhook_port or telegram.webhook_host"
    listener = listening.listen(str(settings.webhook_host), settings.webhook_port, keys)
    # With one connection, no update overtakes another.
    registration = retry_telegram(
        lambda: telegram.bot.set_webhook(
            url,
            max_connections=1,
            allowed_updates=[Update.MESSAGE, Update.CALLBACK_QUERY],
            secret_token=secret,
        )
    )
    try:
        await asyncio.wait_for(registration, CONNECT_S)
    except (TimeoutError, TelegramError) as error:
        listener.close()
        refused = f"Telegram refused telegram.webhook_url ({error}). Correct it, or remove it to poll."
        raise Refusal(UNREACHABLE if isinstance(error, TimeoutError) else refused) from None
    context.spawn(listening.serve(_app(secret, telegram, handle), listener))
    context.spawn(_watch(telegram, url))
