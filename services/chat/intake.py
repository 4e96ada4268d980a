"""Splits an owner's messages into their own words and attachments."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from uuid import uuid4

from telegram import ExternalReplyInfo, Message, MessageEntity
from telegram.constants import MessageAttachmentType

from ..core.bots import QUOTES, Media, download, is_own, rich_content
from ..core.errors import Refusal
from ..core.labels import PUBLIC, UPLOADED, Label
from ..core.language import tr
from ..core.messages import Attached, File, Origin, Request
from . import rich

MAX_REQUEST_BYTES = 60_000_000

Content = Message | ExternalReplyInfo
LabelOf = Callable[[Message], Label | None]


def topic(message: Message) -> int | None:
    return message.message_thread_id if message.is_topic_message else None


def _foreign(*, uploaded: bool = False) -> Label:
    principal = frozenset({(UPLOADED if uploaded else "attachment:") + uuid4().hex})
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
        label = label or _foreign(uploaded=own)
        return [Attached(origin="photo" if content.photo else "file", file=file, label=label)]
    kind, text = _kind(content), _described(content)
    if kind and own and not text:
        raise Refusal(
            tr(
                "I can read text, voice notes, photos and files, but not this kind of message: {kind}.",
                kind=kind,
            )
        )
    return [_text("file", text or f"[unreadable: {kind}]", name=kind)] if kind else []


def _typed_and_quoted(message: Message) -> tuple[str, list[str]]:
    """Splits typed text from quotations by position: a quotation's words may also occur elsewhere."""
    data = (message.text or message.caption or "").encode("utf-16-le", "replace")
    typed, end = b"", 0
    quotes: list[bytes] = []
    for entity in sorted((*message.entities, *message.caption_entities), key=lambda entity: entity.offset):
        if entity.type in QUOTES:
            start, stop = 2 * entity.offset, 2 * (entity.offset + entity.length)
            if start < end:  # quotations that overlap are one
                quotes[-1] += data[end:stop]
            else:
                quotes.append(data[start:stop])
            typed, end = typed + data[end:start], max(end, stop)
    typed += data[end:]
    return typed.decode("utf-16-le", "replace"), [quote.decode("utf-16-le", "replace") for quote in quotes]


def after_command(message: Message) -> str:
    """What the owner typed there, without quotations."""
    return " ".join(_typed_and_quoted(message)[0].split()[1:])


def _link_targets(message: Message) -> list[str]:
    data, lines = (message.text or message.caption or "").encode("utf-16-le", "replace"), []
    for entity in (*message.entities, *message.caption_entities):
        if entity.type == MessageEntity.TEXT_LINK and entity.url:
            text = data[2 * entity.offset : 2 * (entity.offset + entity.length)].decode(
                "utf-16-le", "replace"
            )
            if not rich.shows_target(text, entity.url):
                lines.append(f"{text}: {entity.url}")
    return lines


def _reading(message: Message, *, own: bool) -> rich.Reading:
    text = message.text or message.caption or ""
    if (content := rich_content(message)) is not None:
        reading = rich.read(content, own=own)
        if text and text != reading.text:  # a copy for older apps, which marks no quotation
            if own:
                reading.quotations.append(text)
            else:
                reading.text += f"\n{text}"
        return reading
    if own:
        return rich.Reading(*_typed_and_quoted(message), unseen=_link_targets(message))
    return rich.Reading("\n".join([text, *_link_targets(message)]))


async def _embedded(
    message: Message, reading: rich.Reading, label: Label | None = None
) -> AsyncIterator[Attached]:
    """A rich message's media may have been pasted, so not even a voice note there is the owner's."""
    head = {"message_id": message.id, "date": 0, "chat": message.chat.to_dict()}
    for media in reading.media:
        for attached in await _enclosed(Message.de_json(head | media, message.get_bot()), label=label):
            yield attached


async def _replied_to(message: Message, label_of: LabelOf) -> AsyncIterator[Attached]:
    text, earlier = message.quote.text if message.quote else "", message.reply_to_message
    if message.external_reply:
        earlier = None  # its label, if it is there at all, is not the quote's
    elif earlier and not text and (earlier.forum_topic_created or earlier.id == topic(message)):
        return  # every message in a topic replies to the first
    label, content = label_of(earlier) if earlier else None, earlier or message.external_reply
    mine = earlier and is_own(earlier) and earlier.from_user == message.from_user
    its = label or (_foreign(uploaded=True) if mine else None)
    for attached in await _enclosed(content, label=its) if content else []:
        yield attached
    if earlier:
        reading = _reading(earlier, own=False)
        text = text or reading.text
        async for attached in _embedded(earlier, reading, label):
            yield attached
    if text:
        yield _text("message replied to", text, label)


async def _attachments(
    read: list[tuple[Message, rich.Reading]], label_of: LabelOf
) -> AsyncGenerator[Attached, None]:
    """Yields one at a time, so that no download starts once their total is too large."""
    replies = set()  # each part of an album repeats what it replies to
    for message, reading in read:
        for attached in (enclosed := await _enclosed(message, own=is_own(message))):
            yield attached
        async for attached in _embedded(message, reading):
            yield attached
        if is_own(message):
            for quotation in reading.quotations:
                yield _text("quotation", quotation)
            if (reply := (message.reply_to_message, message.external_reply, message.quote)) not in replies:
                replies.add(reply)
                async for attached in _replied_to(message, label_of):
                    yield attached
        elif reading.text or not (enclosed or reading.media):
            yield _text("forwarded message", reading.text or "[unreadable: this kind of message]")
    if unseen := [line for _, reading in read for line in reading.unseen]:
        yield _text("quotation", "\n".join(unseen), name="link targets")


async def request(messages: list[Message], label_of: LabelOf) -> Request:
    """`label_of` gives the label of a message that the bot itself sent."""
    read = [(message, _reading(message, own=is_own(message))) for message in messages]
    words = [reading.text for message, reading in read if is_own(message)]
    attachments: list[Attached] = []
    size = 0
    async with aclosing(_attachments(read, label_of)) as found:
        async for attached in found:
            attachments.append(attached)
            if (size := size + len(attached.file.content)) > MAX_REQUEST_BYTES:
                raise Refusal(
                    tr(
                        "Those files are over {mb} MB together. Send fewer at once.",
                        mb=MAX_REQUEST_BYTES // 10**6,
                    )
                )
    if not (attachments or any(words)):
        raise Refusal(tr("I can read text, voice notes, photos and files, but not this kind of message."))
    first = messages[0]
    language = (first.from_user and first.from_user.language_code) or ""
    return Request(
        owner=first.chat.id,
        topic=topic(first),
        words="\n".join(filter(None, words)).strip(),
        language=re.sub(r"(?s)[^A-Za-z-].*", "", language)[:20].rstrip("-"),
        attachments=attachments,
    )
