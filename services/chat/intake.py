"""Splits an owner's messages into their own words and attachments."""

from collections.abc import Callable
from uuid import uuid4

from telegram import Message, MessageEntity

from ..core.bots import download, is_own
from ..core.labels import Label
from ..core.messages import Attached, File, Origin, Request
from ..core.settings import Refusal

UNREADABLE = "I can read text, and files sent as documents, but not this kind of message."
QUOTES = (MessageEntity.BLOCKQUOTE, MessageEntity.EXPANDABLE_BLOCKQUOTE)


def _foreign() -> Label:
    principal = frozenset({f"attachment:{uuid4().hex}"})
    return Label(principal, principal, frozenset({"an attachment"}))


def _text(origin: Origin, text: str, label: Label | None = None) -> Attached:
    file = File(name=origin, content_type="text/plain", content=text.encode(errors="replace"))
    return Attached(origin=origin, file=file, label=label or _foreign())


async def _files(message: Message) -> list[Attached]:
    document = message.document
    if document is None:
        if message.effective_attachment and (is_own(message) or not message.caption):
            raise Refusal(UNREADABLE)
        return []
    content = await download(document)
    file = File(name=document.file_name or "file", content_type=document.mime_type or "", content=content)
    return [Attached(origin="file", file=file, label=_foreign())]


async def request(messages: list[Message], label_of: Callable[[Message], Label | None]) -> Request:
    """`label_of` gives the label of a message that the bot itself sent."""
    words: list[str] = []
    attachments: list[Attached] = []
    for message in messages:
        attachments += await _files(message)
        text = message.text or message.caption or ""
        if not is_own(message):
            attachments += [_text("forwarded message", text)] if text else []
            continue
        for quote in (
            message.parse_entities(list(QUOTES)) | message.parse_caption_entities(list(QUOTES))
        ).values():
            text = text.replace(quote, "", 1)
            attachments.append(_text("quotation", quote))
        words.append(text)
        earlier = message.reply_to_message
        if earlier and earlier.document:
            attachments += await _files(earlier)
        if quoted := (message.quote and message.quote.text) or (
            earlier and (earlier.text or earlier.caption)
        ):
            attachments.append(_text("message replied to", quoted, label_of(earlier) if earlier else None))
    if not (attachments or any(words)):
        raise Refusal(UNREADABLE)
    return Request(owner=messages[0].chat.id, words="\n".join(words).strip(), attachments=attachments)
