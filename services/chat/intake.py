"""Splits an owner's messages into their own words and attachments."""

import re
from collections.abc import Callable
from uuid import uuid4

from telegram import ExternalReplyInfo, Message, MessageEntity
from telegram.constants import MessageAttachmentType

from ..core.bots import Media, download, is_own
from ..core.labels import PUBLIC, Label
from ..core.messages import Attached, File, Origin, Request
from ..core.settings import Refusal

MAX_REQUEST_BYTES = 60_000_000
UNREADABLE = "I can read text, voice notes, photos and files, but not this kind of message"
QUOTES = (MessageEntity.BLOCKQUOTE, MessageEntity.EXPANDABLE_BLOCKQUOTE)

Content = Message | ExternalReplyInfo
LabelOf = Callable[[Message], Label | None]


def topic(message: Message) -> int | None:
    return message.message_thread_id if message.is_topic_message else None


def _foreign() -> Label:
    principal = frozenset({f"attachment:{uuid4().hex}"})
    return Label(principal, principal, frozenset({"an attachment"}))


def _text(origin: Origin, text: str, label: Label | None = None, name: str = "") -> Attached:
    file = File(name=name or origin, content_type="text/plain", content=text.encode(errors="replace"))
    return Attached(origin=origin, file=file, label=label or _foreign())


def _kind(content: Content) -> str:
    return next(
        (kind.replace("_", " ") for kind in MessageAttachmentType if getattr(content, kind, None)), ""
    )


def _media(content: Content) -> tuple[Media, str, str] | None:
    """A file that can be read, with its name and type. Whatever is typed audio/* gets transcribed."""
    if content.photo:
        return max(content.photo, key=lambda size: size.width * size.height), "photo.jpg", "image/jpeg"
    if content.voice:
        return content.voice, "voice.ogg", "audio/ogg"
    if content.video_note:
        return content.video_note, "voice.mp4", "audio/mp4"
    if audio := content.audio:
        declared = audio.mime_type or ""
        return audio, audio.file_name or "audio", declared if declared.startswith("audio/") else "audio/mpeg"
    if (document := content.document) and not content.animation:
        return document, document.file_name or "file", document.mime_type or ""
    return None


def _described(content: Content) -> str:
    """A contact, a place or a poll, as text."""
    lines: list[str | None] = []
    if contact := content.contact:
        lines += [
            f"{contact.first_name} {contact.last_name or ''}".strip(),
            contact.phone_number,
            contact.vcard,
        ]
    if venue := content.venue:
        lines += [venue.title, venue.address]
    if place := content.location or (venue and venue.location):
        lines += [f"Latitude {place.latitude}, longitude {place.longitude}"]
    if poll := content.poll:
        lines += [
            poll.question,
            *(f"- {option.text} ({option.voter_count} votes)" for option in poll.options),
        ]
    return "\n".join(filter(None, lines))


async def _enclosed(content: Content, *, own: bool = False, label: Label | None = None) -> list[Attached]:
    """What a message holds apart from its text. `own`: the owner has just made it."""
    if found := _media(content):
        media, name, content_type = found
        file = File(name=name, content_type=content_type, content=await download(media))
        if own and (content.voice or content.video_note):
            return [Attached(origin="voice note", file=file, label=PUBLIC)]
        return [Attached(origin="photo" if content.photo else "file", file=file, label=label or _foreign())]
    kind, text = _kind(content), _described(content)
    if kind and own and not text:
        raise Refusal(f"{UNREADABLE}: {kind}.")
    return [_text("file", text or f"[unreadable: {kind}]", name=kind)] if kind else []


async def _replied_to(message: Message, label_of: LabelOf) -> list[Attached]:
    quote, earlier = message.quote and message.quote.text, message.reply_to_message
    if message.external_reply:
        earlier = None  # its label, if it is there at all, is not the quote's
    elif earlier and not quote and (earlier.forum_topic_created or earlier.id == topic(message)):
        return []  # every message in a topic replies to the first
    label, content = label_of(earlier) if earlier else None, earlier or message.external_reply
    files = await _enclosed(content, label=label) if content else []
    text = quote or (earlier and (earlier.text or earlier.caption))
    return files + ([_text("message replied to", text, label)] if text else [])


def _typed_and_quoted(message: Message) -> tuple[str, list[str]]:
    """By position, not by search: a quotation's words may also stand elsewhere in the text."""
    data = (message.text or message.caption or "").encode("utf-16-le", "replace")
    typed, quotes, end = b"", [], 0
    for entity in sorted((*message.entities, *message.caption_entities), key=lambda entity: entity.offset):
        if entity.type in QUOTES:
            start, stop = 2 * entity.offset, 2 * (entity.offset + entity.length)
            typed, end = typed + data[end:start], max(end, stop)
            quotes.append(data[start:stop].decode("utf-16-le", "replace"))
    return (typed + data[end:]).decode("utf-16-le", "replace"), quotes


async def request(messages: list[Message], label_of: LabelOf) -> Request:
    """`label_of` gives the label of a message that the bot itself sent."""
    words: list[str] = []
    attachments: list[Attached] = []
    replies = set()  # each part of an album repeats what it replies to
    for message in messages:
        attachments += (enclosed := await _enclosed(message, own=is_own(message)))
        if is_own(message):
            typed, quotes = _typed_and_quoted(message)
            words.append(typed)
            attachments += [_text("quotation", quote) for quote in quotes]
            if (reply := (message.reply_to_message, message.external_reply, message.quote)) not in replies:
                replies.add(reply)
                attachments += await _replied_to(message, label_of)
        elif (text := message.text or message.caption) or not enclosed:
            attachments.append(_text("forwarded message", text or "[unreadable: this kind of message]"))
        if sum(len(attached.file.content) for attached in attachments) > MAX_REQUEST_BYTES:
            raise Refusal(
                f"Those files are over {MAX_REQUEST_BYTES // 10**6} MB together. Send fewer at once."
            )
    if not (attachments or any(words)):
        raise Refusal(f"{UNREADABLE}.")
    first = messages[0]
    language = (first.from_user and first.from_user.language_code) or ""
    return Request(
        owner=first.chat.id,
        topic=topic(first),
        words="\n".join(filter(None, words)).strip(),
        language=re.sub(r"(?s)[^A-Za-z-].*", "", language)[:20].rstrip("-"),
        attachments=attachments,
    )
