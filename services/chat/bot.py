"""The main bot's two directions."""

import logging
import time
from contextlib import suppress
from itertools import groupby

from pydantic import TypeAdapter
from telegram import Message, Update
from telegram.constants import ChatAction
from telegram.error import TelegramError

from ..core import inert
from ..core.bots import Telegram, command, is_own
from ..core.labels import PUBLIC, UNKNOWN, Label, who
from ..core.messages import Command, Reply
from ..core.process import Context
from ..core.settings import Refusal
from . import intake

REMEMBER_S = 30 * 86_400
COMMANDS = {
    "new": "Start a new conversation",
    "stop": "Cancel what is running",
    "why": "Explain the last run",
    "help": "What I can do",
}
HELP = (
    "I read your mail and keep your todos. Try:\n"
    "• Summarise my unread mail and add the action items to my todos\n"
    "• What is on my list?\n"
    "• Send a PDF or forward a message, and ask about it\n\n"
) + "\n".join(f"/{name} {text}" for name, text in COMMANDS.items())
MIGRATIONS = [
    """CREATE TABLE sent (owner INTEGER, message_id INTEGER, label TEXT, at REAL,
                          PRIMARY KEY (owner, message_id));
       CREATE INDEX sent_age ON sent (at)"""
]

LABEL = TypeAdapter(Label)
log = logging.getLogger(__name__)


def _requests(updates: list[Update]) -> list[list[Update]]:
    """One owner's updates, in groups: forwards and files stay with the words that came with them."""
    groups: list[list[Update]] = []
    closed = worded = False
    for update in updates:
        message = update.message
        assert message
        typed, is_command = bool(message.text) and is_own(message), bool(command(message))
        if not groups or closed or is_command or (typed and worded):
            groups.append([])
            worded = False
        groups[-1].append(update)
        closed, worded = is_command, worded or typed
    return groups


class ChatBot:
    def __init__(self, context: Context) -> None:
        context.store.migrate("replies", MIGRATIONS)
        self._context, self._store = context, context.store
        self.telegram = Telegram(context, "chat_token")

    async def handle(self, updates: list[Update]) -> None:
        def chat(update: Update) -> int:
            return update.message.chat.id if update.message else 0

        for update in updates:
            if update.message and not self.telegram.from_owner(update.message):
                log.warning("ignored a message in chat %d: not an owner's private chat", chat(update))
        owners = [update for update in updates if self.telegram.from_owner(update.message)]
        for owner, theirs in groupby(sorted(owners, key=chat), key=chat):
            for group in _requests(list(theirs)):
                try:
                    await self._pass_on(owner, group)
                except Refusal as refusal:
                    self.telegram.mark(group)
                    self._context.spawn(self.reply(Reply(owner=owner, text=str(refusal), label=PUBLIC)))

    async def _pass_on(self, owner: int, group: list[Update]) -> None:
        messages = [update.message for update in group if update.message]
        name = command(messages[0])
        if name in ("help", "start"):
            raise Refusal(HELP)
        if name and name not in COMMANDS:
            raise Refusal("That is not a command of this bot. /help lists them.")
        message = (
            Command.model_validate({"owner": owner, "name": name})
            if name
            else await intake.request(messages, self._label_of)
        )
        with self._store.transaction():
            self._context.post.send("orchestrator", message, lane=owner)
            self.telegram.mark(group)
        self._context.spawn(self._typing(owner))

    async def _typing(self, owner: int) -> None:
        with suppress(TelegramError):
            await self.telegram.bot.send_chat_action(owner, ChatAction.TYPING)

    def _label_of(self, message: Message) -> Label | None:
        if not (message.from_user and message.from_user.id == self.telegram.bot.id):
            return None
        key = (message.chat.id, message.message_id)
        row = self._store.one("SELECT label FROM sent WHERE owner = ? AND message_id = ?", *key)
        return LABEL.validate_json(row["label"]) if row else UNKNOWN

    async def reply(self, reply: Reply) -> None:
        if reply.owner not in self.telegram.owners:
            return
        text, foreign = reply.text.strip() or "(empty)", not reply.label.trusted
        if foreign:
            text = inert.stripped(f"{text}\n\n— shaped by {who(reply.label.writers)}")
        try:
            for piece, code in inert.pieces(text, inert=foreign):
                sent = await self.telegram.send(reply.owner, piece, code)
                with self._store.transaction():
                    self._store.run("DELETE FROM sent WHERE at < ?", time.time() - REMEMBER_S)
                    row = (reply.owner, sent.message_id, LABEL.dump_json(reply.label).decode(), time.time())
                    self._store.run("REPLACE INTO sent VALUES (?, ?, ?, ?)", *row)
        except TelegramError as error:
            log.error("Telegram refused a reply to %d: %s", reply.owner, error)
            with suppress(TelegramError):
                await self.telegram.send(
                    reply.owner, "Telegram refused my answer. Ask for it in another form."
                )
