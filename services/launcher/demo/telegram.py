"""A local Bot API server: the methods that Pratique uses, with Telegram's limits and errors."""

import asyncio
import itertools
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiohttp import ClientError, ClientSession, web

from ...core.inert import units

Json = dict[str, Any]
# All other fields come as JSON.
PLAIN_FIELDS = (
    "text",
    "caption",
    "action",
    "callback_query_id",
    "file_id",
    "url",
    "secret_token",
    "language_code",
)
ACKNOWLEDGED = ("setMyCommands", "sendChatAction", "answerCallbackQuery")
REDELIVER_S = 0.05
PROGRESS = re.compile(r".* \(\d+ s\)")  # the line that chat shows, edits and deletes during a long run
FORWARDED: Json = {"forward_origin": {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}}


def failure(code: int, description: str, **parameters: int) -> web.Response:
    body = {"ok": False, "error_code": code, "description": description}
    return web.json_response(body | ({"parameters": parameters} if parameters else {}), status=code)


def buttons(message: Json) -> list[str]:
    return [key["text"] for row in message.get("reply_markup", {}).get("inline_keyboard", ()) for key in row]


class Rejected(Exception):
    """A call that Telegram answers with an error code and a description."""


def _content(args: Json, name: str, entities: str, limit: int, refused: set[str]) -> Json:
    """The text or the caption of a message, with its entities."""
    if (length := units(args.get(name, ""))) > limit:
        raise Rejected(400, f"Bad Request: message {name} is too long")
    if name == "text" and not args[name].strip():
        raise Rejected(400, "Bad Request: message text is empty")
    for entity in args.get(entities, []):
        if entity["offset"] + entity["length"] > length:
            raise Rejected(400, "Bad Request: can't parse entities: an entity ends after the end of the text")
        if entity["type"] in refused:
            raise Rejected(400, "Bad Request: ENTITIES_TOO_LONG")
    return {key: args[key] for key in (name, entities) if args.get(key)}


@dataclass
class Bot:
    token: str
    updates: list[Json] = field(default_factory=list)
    sent: list[Json] = field(default_factory=list)  # the bot's messages but progress, each with a `text`
    shown: dict[tuple[int, int], Json] = field(default_factory=dict)  # all that stand, by chat and id
    calls: list[tuple[str, Json]] = field(default_factory=list)
    # By method: answers to give first. None lets one call through.
    faults: dict[str, list[web.Response | None]] = field(default_factory=dict)
    refused: set[str] = field(default_factory=set)  # types of entity for which a message is refused
    arrived: asyncio.Event = field(default_factory=asyncio.Event)  # the newest poll waits for this
    webhook: Json = field(default_factory=dict)  # setWebhook's arguments
    answers: list[int] = field(default_factory=list)  # the webhook's statuses; 0 for no answer
    last_error: Json = field(default_factory=dict)
    pushing: asyncio.Task[None] | None = None

    @property
    def user(self) -> Json:
        return {"id": int(self.token.split(":")[0]), "is_bot": True, "first_name": "Bot", "username": "a_bot"}


class Telegram:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.chat, self.control = Bot("1001:demo-chat-token"), Bot("1002:demo-control-token")
        self.files: dict[str, bytes] = {}
        self.stalled: set[str] = set()  # files whose download hangs for now
        self.deleted_topics: set[int] = set()
        self.no_voice: set[int] = set()  # users whose privacy settings forbid voice messages
        self.languages: dict[int, str] = {}  # of users' apps
        self.on_send: Callable[[Bot, Json], None] = lambda *_: None
        self._loop, self._ids = loop, itertools.count(1)
        self.app = web.Application(client_max_size=50 << 20)
        self.app.router.add_post("/bot{token}/{method}", self._call)
        self.app.router.add_get("/file/bot{token}/{id}", self._download)
        self.app.on_cleanup.append(self._close)

    def message(self, user: int, **content: Any) -> Json:
        sender: Json = {"id": user, "is_bot": False, "first_name": "Owner"}
        sender |= {"language_code": self.languages[user]} if user in self.languages else {}
        chat = {"id": user, "type": "private"}
        return {
            "message_id": next(self._ids),
            "date": int(time.time()),
            "chat": chat,
            "from": sender,
        } | content

    def deliver(self, bot: Bot, *updates: Json) -> None:
        def arrive() -> None:
            bot.updates += [{"update_id": next(self._ids)} | update for update in updates]
            bot.arrived.set()

        self._loop.call_soon_threadsafe(arrive)

    def post(self, bot: Bot, user: int, *contents: Json) -> None:
        """Messages that arrive in one poll. The next four methods give parts of their contents."""
        self.deliver(bot, *({"message": self.message(user, **content)} for content in contents))

    def photo(self, content: bytes) -> Json:
        sizes = {90: b"a thumbnail", 1280: content}
        return {"photo": [self._stored(data) | {"width": n, "height": n} for n, data in sizes.items()]}

    def voice(self, content: bytes) -> Json:
        return {"voice": self._stored(content) | {"duration": 1, "mime_type": "audio/ogg"}}

    def document(self, name: str, content: bytes, mime_type: str = "application/octet-stream") -> Json:
        return {"document": self._stored(content) | {"file_name": name, "mime_type": mime_type}}

    def topic(self, id: int) -> Json:
        return {"message_thread_id": id, "is_topic_message": True}

    def _stored(self, content: bytes) -> Json:
        self.files[id := f"file{next(self._ids)}"] = content
        return {"file_id": id, "file_unique_id": id, "file_size": len(content)}

    def write(self, bot: Bot, user: int, text: str, **more: Any) -> None:
        self.post(bot, user, {"text": text} | more)

    def tap(self, user: int, card: Json, button: str) -> None:
        """On a message of either bot."""
        bot = self.chat if card.get("from", {}).get("id") == self.chat.user["id"] else self.control
        [data] = [
            key["callback_data"]
            for row in card["reply_markup"]["inline_keyboard"]
            for key in row
            if key["text"] == button
        ]
        query = {"id": str(next(self._ids)), "from": self.message(user)["from"], "chat_instance": "1"}
        self.deliver(bot, {"callback_query": query | {"data": data, "message": card}})

    async def _download(self, request: web.Request) -> web.Response:
        while request.match_info["id"] in self.stalled:
            await asyncio.sleep(0.02)
        return web.Response(body=self.files[request.match_info["id"]])

    async def _call(self, request: web.Request) -> web.Response:
        bot = next(
            (bot for bot in (self.chat, self.control) if bot.token == request.match_info["token"]), None
        )
        if bot is None:
            return failure(401, "Unauthorized")
        method = request.match_info["method"]
        args: Json = {}
        upload: Json = {}
        for name, value in (await request.post()).items():
            if isinstance(value, web.FileField):
                with value.file:
                    args[name] = value.file.read()
                upload = {"file_name": value.filename, "mime_type": value.content_type}
            else:
                args[name] = value if name in PLAIN_FIELDS else json.loads(value)
        bot.calls.append((method, args))
        if bot.faults.get(method) and (fault := bot.faults[method].pop(0)) is not None:
            return fault
        try:
            return web.json_response({"ok": True, "result": await self._result(bot, method, args, upload)})
        except Rejected as error:
            return failure(*error.args)

    async def _result(self, bot: Bot, method: str, args: Json, upload: Json) -> Any:
        if args.get("message_thread_id") in self.deleted_topics:
            raise Rejected(400, "Bad Request: message thread not found")
        match method:
            case "getMe":
                return bot.user
            case "getUpdates":
                return await self._updates(bot, args)
            case "setWebhook" | "deleteWebhook":
                return await self._set_webhook(bot, args)
            case "getWebhookInfo":
                info = {"url": bot.webhook.get("url", ""), "pending_update_count": len(bot.updates)}
                return info | {"has_custom_certificate": False} | bot.last_error
            case "getFile":
                if args["file_id"] not in self.files:
                    raise Rejected(400, "Bad Request: invalid file_id")
                return {"file_id": args["file_id"], "file_unique_id": "u", "file_path": args["file_id"]}
            case "sendMessage":
                return self._send(bot, args, _content(args, "text", "entities", 4096, bot.refused))
            case "sendDocument" | "sendPhoto" | "sendVoice":
                caption = _content(args, "caption", "caption_entities", 1024, bot.refused)
                return self._send(bot, args, caption | self._file(args, upload))
            case "editMessageText" | "editMessageReplyMarkup" | "deleteMessage":
                if (key := (args["chat_id"], args["message_id"])) not in bot.shown:
                    raise Rejected(400, "Bad Request: message not found")
                if method == "deleteMessage":
                    return bool(bot.shown.pop(key))
                if method == "editMessageReplyMarkup":
                    bare = {name: part for name, part in bot.shown[key].items() if name != "reply_markup"}
                    bot.shown[key] = bare | ({"reply_markup": m} if (m := args.get("reply_markup")) else {})
                    return bot.shown[key]
                if args["text"] == bot.shown[key].get("text"):
                    raise Rejected(400, "Bad Request: message is not modified")
                bot.shown[key] |= _content(args, "text", "entities", 4096, bot.refused)
                return bot.shown[key]
        if method not in ACKNOWLEDGED:
            raise Rejected(404, "Not Found")
        return True

    async def _close(self, _: web.Application) -> None:
        for bot in (self.chat, self.control):
            await self._set_webhook(bot, {})

    async def _set_webhook(self, bot: Bot, args: Json) -> bool:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", args.get("secret_token", "none")):
            raise Rejected(400, "Bad Request: secret token contains unallowed characters")
        if bot.pushing:
            bot.pushing.cancel()
            await asyncio.wait([bot.pushing])
        if args.get("drop_pending_updates"):
            bot.updates = []
        bot.webhook = args if args.get("url") else {}
        bot.pushing = asyncio.create_task(self._push(bot)) if bot.webhook else None
        return True

    async def _push(self, bot: Bot) -> None:
        """Posts the oldest update until it is answered with a 2xx."""
        bot.arrived.set()
        bot.arrived = ours = asyncio.Event()
        secret = bot.webhook.get("secret_token")
        async with ClientSession(
            headers={"X-Telegram-Bot-Api-Secret-Token": secret} if secret else {}
        ) as http:
            while True:
                while not bot.updates:
                    ours.clear()
                    await ours.wait()
                status = 0
                with suppress(ClientError):
                    async with http.post(bot.webhook["url"], json=bot.updates[0]) as response:
                        status = response.status
                bot.answers.append(status)
                if status // 100 == 2:
                    del bot.updates[0]
                else:
                    error = f"Wrong response from the webhook: {status}" if status else "Connection refused"
                    bot.last_error = {"last_error_date": int(time.time()), "last_error_message": error}
                    await asyncio.sleep(REDELIVER_S)

    async def _updates(self, bot: Bot, args: Json) -> list[Json]:
        if bot.webhook:
            raise Rejected(409, "Conflict: can't use getUpdates method while webhook is active")
        bot.updates = [update for update in bot.updates if update["update_id"] >= args.get("offset", 0)]
        bot.arrived.set()
        bot.arrived = ours = asyncio.Event()
        if not bot.updates:
            with suppress(TimeoutError):
                await asyncio.wait_for(ours.wait(), args.get("timeout", 0))
        if bot.arrived is not ours:
            raise Rejected(409, "Conflict: terminated by other getUpdates request")
        return bot.updates[:100]

    def _file(self, args: Json, upload: Json) -> Json:
        if not (content := args.get("photo") or args.get("document") or args.get("voice")):
            raise Rejected(400, "Bad Request: file must be non-empty")
        if "document" in args:
            return {"document": self._stored(content) | upload}
        if "voice" in args:
            if args["chat_id"] in self.no_voice:
                raise Rejected(400, "Bad Request: VOICE_MESSAGES_FORBIDDEN")
            return self.voice(content)
        if not content.startswith((b"\x89PNG", b"\xff\xd8")):
            raise Rejected(400, "Bad Request: IMAGE_PROCESS_FAILED")
        return self.photo(content)

    def _send(self, bot: Bot, args: Json, content: Json) -> Json:
        markup = args.get("reply_markup", {})
        keys = [key for row in markup.get("inline_keyboard", ()) for key in row]
        if any(len(key.get("callback_data", "").encode()) > 64 for key in keys):
            raise Rejected(400, "Bad Request: BUTTON_DATA_INVALID")
        content |= {"reply_markup": markup} if keys else {}  # a message keeps no other kind
        content |= self.topic(args["message_thread_id"]) if "message_thread_id" in args else {}
        message: Json = self.message(args["chat_id"], **content) | {"from": bot.user}
        bot.shown[args["chat_id"], message["message_id"]] = message
        silent = {"silent": True} if args.get("disable_notification") else {}
        if not (silent and PROGRESS.fullmatch(message.get("text", ""))):
            self.on_send(bot, heard := {"text": "(a file)"} | message | silent)
            bot.sent.append(heard)
        return message
