"""What the two Telegram bots have in common: polling that loses nothing, and sending that waits."""

import asyncio
import logging
import re
import time
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from telegram import Bot, Document, LinkPreviewOptions, Message, MessageEntity, Update
from telegram.error import (
    BadRequest,
    Conflict,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
)
from telegram.request import HTTPXRequest
from telegram.warnings import PTBDeprecationWarning

from .inert import Span
from .process import Context
from .settings import Refusal

POLL_S = 25
MAX_FILE_BYTES = 20_000_000
CONNECT_S = 15
REMEMBER_S = 2 * 86_400  # Telegram keeps an unconfirmed update for a day
MIGRATIONS = ["CREATE TABLE updates (id INTEGER PRIMARY KEY, at REAL)"]

T = TypeVar("T")
log = logging.getLogger(__name__)
logging.getLogger("telegram.Bot").disabled = True  # it quotes updates
warnings.filterwarnings("ignore", category=PTBDeprecationWarning, message=".*retry_after")


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call through outages and rate limits."""
    pause = 0.5
    while True:
        try:
            return await call()
        except RetryAfter as error:
            wait = error.retry_after
            await asyncio.sleep(wait.total_seconds() if isinstance(wait, timedelta) else wait)
        except TelegramError as error:
            if isinstance(error, BadRequest | Forbidden | InvalidToken):
                raise
            hint = ": another program polls with this token" if isinstance(error, Conflict) else ""
            log.warning("Telegram failed with %s%s", type(error).__name__, hint)
            await asyncio.sleep(pause := min(pause * 2, 15))


async def download(document: Document) -> bytes:
    if (document.file_size or 0) > MAX_FILE_BYTES:
        raise Refusal("That file is over 20 MB, and Telegram lets a bot fetch no more. Send a smaller one.")
    try:
        return bytes(await patiently((await patiently(document.get_file)).download_as_bytearray))
    except TelegramError:
        raise Refusal("Telegram would not give me that file. Send it again.") from None


def is_own(message: Message) -> bool:
    """Whether the sender typed this message's text."""
    return not (message.forward_origin or message.via_bot or message.sender_chat)


def command(message: Message) -> str | None:
    found = re.match(r"/([A-Za-z_]+)(@\w+)?(\s|$)", message.text or "")
    return found[1].lower() if found and is_own(message) else None


class Telegram:
    def __init__(self, context: Context, secret: str) -> None:
        context.store.migrate("updates", MIGRATIONS)
        settings = context.boot.settings.telegram
        self._store, self._secret, self.owners = context.store, secret, settings.owners
        self.catching_up = True  # with updates that came before this process polled
        self.bot = Bot(
            context.boot.secrets[secret],
            base_url=f"{settings.api_url}/bot",
            base_file_url=f"{settings.api_url}/file/bot",
            request=HTTPXRequest(connection_pool_size=32, read_timeout=30, pool_timeout=30),
        )

    async def connect(self, commands: dict[str, str]) -> None:
        try:
            await asyncio.wait_for(patiently(self.bot.initialize), CONNECT_S)
        except TimeoutError:
            raise Refusal("Telegram cannot be reached. Check the network, and telegram.api_url.") from None
        except TelegramError:
            raise Refusal(f"Telegram refused the {self._secret}. Copy it again from @BotFather.") from None
        with suppress(TelegramError):
            await self.bot.delete_webhook()  # one that another program left would keep updates from us
        with suppress(TelegramError):
            await self.bot.set_my_commands(list(commands.items()))

    def from_owner(self, message: Message | None) -> bool:
        sender = message.from_user.id if message and message.from_user else None
        return message is not None and sender in self.owners and message.chat.id == sender

    async def poll(self, handle: Callable[[list[Update]], Awaitable[None]], linger_s: float = 0) -> None:
        """Asking for the next batch confirms the last, so `handle` must have called `mark` by then.

        Forwards, or an album, come as several updates: `linger_s` waits for the rest.
        """
        offset: int | None = None

        async def fetch(timeout: int) -> Sequence[Update]:
            kinds = [Update.MESSAGE, Update.CALLBACK_QUERY]
            return await patiently(
                lambda: self.bot.get_updates(offset, timeout=timeout, allowed_updates=kinds)
            )

        while True:
            updates = await fetch(0 if self.catching_up else POLL_S)
            if linger_s and any(
                u.message and (u.message.media_group_id or not is_own(u.message)) for u in updates
            ):
                await asyncio.sleep(linger_s)
                updates = await fetch(0)
            # No high-water mark: after an idle week, Telegram numbers updates afresh.
            offset = updates[-1].update_id + 1 if updates else None
            if new := [
                u for u in updates if not self._store.one("SELECT 1 FROM updates WHERE id = ?", u.update_id)
            ]:
                await handle(new)
            self.catching_up = self.catching_up and bool(updates)

    def mark(self, updates: list[Update]) -> None:
        with self._store.transaction():
            self._store.run("DELETE FROM updates WHERE at < ?", time.time() - REMEMBER_S)
            for update in updates:
                self._store.run("REPLACE INTO updates VALUES (?, ?)", update.update_id, time.time())

    async def send(self, owner: int, text: str, code: Sequence[Span] = (), **extra: Any) -> Message:
        entities = [MessageEntity(MessageEntity.CODE, *span) for span in code]
        previews = LinkPreviewOptions(is_disabled=True)
        return await patiently(
            lambda: self.bot.send_message(
                owner, text, entities=entities, link_preview_options=previews, **extra
            )
        )
