"""The main bot. An owner's message is stored, then confirmed to Telegram, then made into a request."""

import asyncio
import logging
import time
from sqlite3 import Row

from telegram import Message, Update

from ..core import bot_json
from ..core.bots import Telegram, command, command_in, is_own, rich_content
from ..core.errors import Refusal
from ..core.labels import PUBLIC
from ..core.language import speaking, tr
from ..core.messages import Command, Progress, Reply, Request
from ..core.runtime.process import Context
from . import intake, menu, pastes, rule_buttons
from .owner_queues import OwnerQueues
from .progress import Indicator
from .replies import Replies

# Albums, forwards and long texts come as several updates, and nothing marks the last.
ALBUM_GAP_S = 1.0
FORWARD_GAP_S = 0.5
PASTE_GAP_S = 1.5
APART_S = 5  # messages that were sent further apart are separate requests, also when they arrive together
TICK_S = 0.05
MAX_MESSAGES = 101  # a comment, and as many as Telegram forwards at once

log = logging.getLogger(__name__)


def _first_request(messages: list[Message]) -> list[Message]:
    """The leading messages that make one request. Forwards and files stay with the words sent with them."""
    worded = False
    for n, message in enumerate(messages):
        if n and pastes.continues(messages[n - 1], message):
            continue
        said = message.text or message.voice or message.video_note or rich_content(message)
        words = is_own(message) and bool(said)
        elsewhere = intake.topic(message) != intake.topic(messages[0])
        later = n and (message.date - messages[n - 1].date).total_seconds() > APART_S
        if n and (command(messages[0]) or command(message) or elsewhere or later or (words and worded)):
            return messages[:n]
        if n >= MAX_MESSAGES:
            return messages[:n]
        worded |= words
    return messages


def _is_notice(message: Message) -> bool:
    """Whether it is a service message, such as that of a new topic or a pin."""
    if message.text or message.effective_attachment or rich_content(message):
        return False
    from telegram.ext.filters import StatusUpdate  # it brings a web server, which would take 7 MB

    return bool(StatusUpdate.ALL.check_update(Update(0, message)))


def _gap_s(last: Message) -> float:
    """How long to wait for more of the same request."""
    if not is_own(last):
        return FORWARD_GAP_S
    if pastes.may_go_on(last):
        return PASTE_GAP_S
    return ALBUM_GAP_S if last.media_group_id else 0


class ChatBot:
    def __init__(self, context: Context, telegram: Telegram) -> None:
        self._context, self._store, self._telegram = context, context.store, telegram
        self.replies, self.indicator = Replies(context, telegram), Indicator(context, telegram)
        self._queues = OwnerQueues(context, "messages", self._pass_on)
        self._started = time.monotonic()
        self._heard: dict[int, float] = {}

    async def handle(self, updates: list[Update]) -> None:
        with self._store.transaction():
            for update in updates:
                if update.callback_query:
                    if not rule_buttons.tap(self._context, self._telegram, update.callback_query):
                        self.replies.buttons.tap(update.callback_query)
                    self._telegram.mark([update])
                message = update.message
                if message is None or _is_notice(message):  # None: an edit or a tap
                    continue
                if not self._telegram.from_owner(message):
                    log.warning("ignored a message in chat %d: not an owner's private chat", message.chat.id)
                    continue
                self._heard[message.chat.id] = time.monotonic()
                self._queues.add(message.chat.id, message.to_json())
                self._telegram.mark([update])

    def _waiting(self, owner: int) -> tuple[list[Row], list[Message]]:
        """The oldest rows, and the messages of the first request among them. A paste is never cut short."""
        count = MAX_MESSAGES
        while True:
            rows = self._queues.oldest(owner, count)
            stored = (bot_json.loads(row["item"].encode()) for row in rows)
            messages = _first_request([Message.de_json(data, self._telegram.bot) for data in stored])
            if len(messages) < count or not pastes.may_go_on(messages[-1]):
                return rows, messages
            count *= 2

    async def _pass_on(self, owner: int) -> None:
        rows, messages = self._waiting(owner)
        heard = self._heard.get(owner, self._started)
        if len(messages) == len(rows) and time.monotonic() < (due := heard + _gap_s(messages[-1])):
            while time.monotonic() < due and self._heard.get(owner, self._started) == heard:
                await asyncio.sleep(TICK_S)
            return
        with speaking(self._telegram.language(owner)):
            await self._hand_over(owner, rows[: len(messages)], messages)

    async def _hand_over(self, owner: int, rows: list[Row], messages: list[Message]) -> None:
        topic = intake.topic(messages[0])
        try:
            request = await self._request(messages)
            with self._store.transaction():
                self._context.post.send("orchestrator", request, order_key=owner)
                if pastes.quoted_on(messages):
                    self.replies.add(Reply(owner=owner, topic=topic, text=tr(pastes.QUOTED_ON), label=PUBLIC))
                self._queues.remove(*rows)
        except Refusal as refusal:
            with self._store.transaction():
                self.replies.add(Reply(owner=owner, topic=topic, text=str(refusal), label=PUBLIC))
                self._queues.remove(*rows)
        else:
            self._context.spawn(self.indicator.typing(owner, topic))

    async def _request(self, messages: list[Message]) -> Request | Command:
        first = messages[0]
        if len(messages) == 1 and (name := command(first)):  # with more, it is a paste
            return self._command(first, name)
        try:
            request = await intake.request(pastes.joined(messages), self.replies.label_of)
        except (ValueError, TypeError, AttributeError, LookupError, OverflowError, OSError):
            log.exception("could not read a message")  # left queued, it would crash each restart
            raise Refusal(tr("I could not read that message. Send it in another form.")) from None
        alone = rich_content(first) and not request.attachments and len(request.words.split()) == 1
        if alone and (name := command_in(request.words)):
            return self._command(first, name)
        request.list_id = self.replies.list_in_view(first)
        return request

    def _command(self, message: Message, name: str) -> Command:
        if name in ("help", "start"):
            raise Refusal(menu.help_text(self._context.boot.settings))
        if name not in menu.COMMANDS:
            raise Refusal(tr("That is not a command of this bot. /help lists them."))
        words = intake.after_command(message) if name in ("forget", "stop") else ""
        return Command.model_validate(
            {"owner": message.chat.id, "topic": intake.topic(message), "name": name, "words": words}
        )


async def start(context: Context) -> None:
    telegram = Telegram(context, "chat_token")
    await telegram.connect(menu.COMMANDS)
    bot = ChatBot(context, telegram)
    context.post.on(Reply, bot.replies.add, bot.replies.give_up)
    context.post.on(Progress, bot.indicator.note)
    if url := context.boot.settings.telegram.webhook_url:
        from . import webhook  # polling does without FastAPI's memory and start-up time

        await webhook.start(context, telegram, url, bot.handle)
    else:
        context.spawn(telegram.poll(bot.handle))
