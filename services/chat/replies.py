"""Outgoing replies. Each is queued in parts, and a part is removed once Telegram has accepted it."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import Field
from telegram import Message
from telegram.error import BadRequest, InvalidToken, TelegramError

from ..core import inert
from ..core.bots import Telegram, about_topic, entities, retry_telegram
from ..core.labels import ANYONE, LABEL, PUBLIC, UNKNOWN, Label, who
from ..core.language import speaking, tr, tr_later
from ..core.messages import Data, File, Reply, RuleButtons
from ..core.runtime.process import Context
from ..core.tools import SPOKEN, Show
from . import markup, rule_buttons, undo_buttons
from .intake import topic
from .owner_queues import OwnerQueues

REMEMBER_S = 30 * 86_400
MAX_WRITER_CHARS = 50
MAX_PHOTO_BYTES = 10_000_000
MAX_DOCUMENT_BYTES = 50_000_000
REFUSED = tr_later("Telegram refused my answer. Ask for it in another form.")
UNNAMED = tr_later("— shaped by an outsider")
BROKEN = tr_later("An answer of mine is missing here: something failed inside Pratique. Its logs say where.")
TOO_LARGE = tr_later("A file is missing here: it is over 50 MB, and Telegram lets a bot send no more.")
MIGRATIONS = [
    """CREATE TABLE sent (owner INTEGER, message_id INTEGER, label TEXT, at REAL,
                          PRIMARY KEY (owner, message_id));
       CREATE INDEX sent_age ON sent (at)""",
    "ALTER TABLE sent ADD COLUMN bot INTEGER",  # another bot numbers its messages afresh
    """ALTER TABLE sent ADD COLUMN topic INTEGER;
       ALTER TABLE sent ADD COLUMN list_id TEXT;
       CREATE INDEX sent_lists ON sent (owner, message_id) WHERE list_id IS NOT NULL""",
]

log = logging.getLogger(__name__)


class Part(Data):
    """One Telegram message. With a file, the text is its caption."""

    topic: int | None
    label: Label
    text: str
    spans: list[inert.Styled] = Field(default_factory=list)
    file: File | None = None
    photo: bool = False
    voice: bool = False
    list_id: str | None = None
    undo: str = ""
    buttons: RuleButtons | None = None
    silent: bool = False
    unnamed: bool = False  # its caption has been made as simple as it can be


def footer(label: Label) -> str:
    """One short line. `/why` has every writer."""
    name, *others = {" ".join(inert.stripped(who(frozenset({writer}))).split()) for writer in label.writers}
    if others or ANYONE in label.writers:
        return tr("— shaped by outsiders")
    return tr("— shaped by {writer}", writer=name) if len(name) <= MAX_WRITER_CHARS else tr(UNNAMED)


def _styles(reply: Reply, text: str) -> tuple[str, list[str]]:
    if reply.markup:
        return markup.parsed(text)
    styles: list[str] = []
    for line in text.splitlines(keepends=True):  # a note stays in italics where the screen wraps it
        styles += ["italic" if reply.list_id and line.startswith(Show.note_mark) else ""] * len(line)
    return text, styles


def parts(reply: Reply) -> Iterator[Part]:
    label, foreign = reply.label, not reply.label.trusted
    part = partial(Part, topic=reply.topic, label=label, silent=reply.silent)
    source = footer(label) if foreign else ""
    if (text := (inert.stripped(reply.text) if foreign else reply.text).strip()) or not reply.files:
        text = text or tr("(empty)")
        text, styles = _styles(reply, text)
        ending = f"\n\n{source}" if foreign else ""  # added now, so that no markup reaches into it
        for piece, spans in inert.styled(text + ending, styles + [""] * len(ending), inert=foreign):
            yield part(text=piece, spans=spans, list_id=reply.list_id or None)
    caption, spans = next(inert.styled(source, [""] * len(source), inert=True), ("", []))
    for file in reply.files:
        if len(file.content) > MAX_DOCUMENT_BYTES:
            yield part(text=tr(TOO_LARGE))
            continue
        photo = file.content_type in ("image/png", "image/jpeg") and len(file.content) <= MAX_PHOTO_BYTES
        named = file.model_copy(update={"name": inert.stripped(file.name).strip() or "file", "text": None})
        voice = file.content_type == SPOKEN
        yield part(text=caption, spans=spans, file=named, photo=photo, voice=voice)


def _simpler(part: Part, error: BadRequest) -> Part | None:
    """What to try after Telegram has refused a part. A text's simpler forms have been tried by then."""
    if part.topic and about_topic(error):
        return part.model_copy(update={"topic": None})
    about_caption = part.spans and re.search("entit|caption", error.message, re.IGNORECASE)
    if (part.photo or part.voice) and not about_caption:  # too wide, say, or the owner forbids voice messages
        return part.model_copy(update={"photo": False, "voice": False})
    if not part.file or not part.text or part.unnamed:
        return None
    if part.spans != (block := inert.one_block(part.text)):
        return part.model_copy(update={"spans": block})
    return part.model_copy(update={"text": tr(UNNAMED), "spans": [], "unnamed": True})


class Replies:
    def __init__(self, context: Context, telegram: Telegram) -> None:
        context.store.migrate("replies", MIGRATIONS)
        context.store.expire("sent", REMEMBER_S)
        self._store, self._owners, self._bot = context.store, telegram.owners, telegram.bot
        self._telegram = telegram
        self.buttons = undo_buttons.UndoButtons(context, telegram)
        self._queues = OwnerQueues(context, "replies", self._send_next)

    def add(self, reply: Reply) -> None:
        if reply.owner in self._owners:
            every = list(parts(reply))
            every[-1].buttons = reply.buttons
            if reply.undo:
                self.buttons.offer(reply)
                every[-1].undo = reply.undo
            for part in every:
                self._queues.add(reply.owner, part.model_dump_json())

    def give_up(self, reply: Reply) -> None:
        self.add(Reply(owner=reply.owner, topic=reply.topic, text=tr(BROKEN), label=PUBLIC))

    def label_of(self, message: Message) -> Label | None:
        """The label that the bot sent this message with. None if the bot did not send it."""
        if not (message.from_user and message.from_user.id == self._bot.id):
            return None
        key = (self._bot.id, message.chat.id, message.message_id)
        row = self._store.one("SELECT label FROM sent WHERE bot = ? AND owner = ? AND message_id = ?", *key)
        return LABEL.validate_json(row["label"]) if row else UNKNOWN

    def list_in_view(self, message: Message) -> str:
        """The id of the list that a message replies to, or else of the last one above it, if any."""
        replied_to = message.reply_to_message.id if message.reply_to_message else None
        row = self._store.one(
            "SELECT list_id FROM sent WHERE bot = ? AND owner = ? AND topic IS ? AND list_id IS NOT NULL"
            " AND message_id < ? ORDER BY message_id IS ? DESC, message_id DESC LIMIT 1",
            *(self._bot.id, message.chat.id, topic(message), message.id, replied_to),
        )
        return str(row["list_id"]) if row else ""

    async def _send_next(self, owner: int) -> None:
        with speaking(self._telegram.language(owner)):
            await self._send_oldest(owner)

    async def _send_oldest(self, owner: int) -> None:
        [row] = self._queues.oldest(owner, 1)
        part, sent = Part.model_validate_json(row["item"]), None
        try:
            sent = await self._send(owner, part)
        except InvalidToken:  # revoked: the part waits for the next token
            raise
        except TelegramError as error:
            log.error("Telegram refused a reply to %d: %s", owner, error)
            with suppress(TelegramError):
                await self._send(owner, Part(topic=part.topic, label=PUBLIC, text=tr(REFUSED)))
        with self._store.transaction():
            self._queues.remove(row)
            if sent:
                record = (owner, sent.id, LABEL.dump_json(part.label).decode(), time.time(), self._bot.id)
                self._store.run(
                    "REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?, ?)", *record, topic(sent), part.list_id
                )

    async def _send(self, owner: int, part: Part) -> Message:
        try:
            return await self._call(owner, part)
        except BadRequest as error:
            if simpler := _simpler(part, error):
                return await self._send(owner, simpler)
            raise

    async def _call(self, owner: int, part: Part) -> Message:
        more: dict[str, Any] = {"message_thread_id": part.topic}
        if part.undo:
            more["reply_markup"] = undo_buttons.keyboard(part.undo)
        elif part.buttons:
            more["reply_markup"] = rule_buttons.keyboard(part.buttons)
        if part.silent:
            more["disable_notification"] = True
        if part.file is None:
            foreign = not part.label.trusted
            return await self._telegram.send_styled(
                owner, part.text, part.spans, plain=part.text, foreign=foreign, **more
            )
        # Always as bytes: Telegram would take a string for a URL, and fetch it.
        bot = self._bot
        send = bot.send_photo if part.photo else bot.send_voice if part.voice else bot.send_document
        upload = partial(send, owner, part.file.content, filename=part.file.name, **more)
        return await retry_telegram(
            partial(upload, caption=part.text or None, caption_entities=entities(part.spans))
        )
