"""A local Bot API server: the methods that Pratique uses, with Telegram's limits and errors."""

import asyncio
import itertools
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

Json = dict[str, Any]
PLAIN_FIELDS = ("text", "caption", "action", "callback_query_id", "file_id")  # all others come as JSON


def failure(code: int, description: str, **parameters: int) -> web.Response:
    body = {"ok": False, "error_code": code, "description": description}
    return web.json_response(body | ({"parameters": parameters} if parameters else {}), status=code)


@dataclass
class Bot:
    token: str
    updates: list[Json] = field(default_factory=list)
    sent: list[Json] = field(default_factory=list)  # the bot's messages
    calls: list[tuple[str, Json]] = field(default_factory=list)
    faults: dict[str, list[web.Response]] = field(default_factory=dict)  # by method: answers to give first
    arrived: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def user(self) -> Json:
        return {"id": int(self.token.split(":")[0]), "is_bot": True, "first_name": "Bot", "username": "a_bot"}


class Telegram:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.chat, self.control = Bot("1001:demo-chat-token"), Bot("1002:demo-control-token")
        self.files: dict[str, bytes] = {}
        self.on_send: Callable[[Bot, Json], None] = lambda *_: None
        self._loop, self._ids = loop, itertools.count(1)
        self.app = web.Application(client_max_size=50_000_000)
        self.app.router.add_post("/bot{token}/{method}", self._call)
        self.app.router.add_get("/file/bot{token}/{id}", self._download)

    def message(self, user: int, **content: Any) -> Json:
        sender = {"id": user, "is_bot": False, "first_name": "Owner"}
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

    def write(self, bot: Bot, user: int, text: str, **more: Any) -> None:
        self.deliver(bot, {"message": self.message(user, text=text, **more)})

    def tap(self, user: int, card: Json, button: str) -> None:
        [data] = [
            key["callback_data"]
            for row in card["reply_markup"]["inline_keyboard"]
            for key in row
            if key["text"] == button
        ]
        query = {"id": str(next(self._ids)), "from": self.message(user)["from"], "chat_instance": "1"}
        self.deliver(self.control, {"callback_query": query | {"data": data, "message": card}})

    async def _download(self, request: web.Request) -> web.Response:
        return web.Response(body=self.files[request.match_info["id"]])

    async def _call(self, request: web.Request) -> web.Response:
        bot = next(
            (bot for bot in (self.chat, self.control) if bot.token == request.match_info["token"]), None
        )
        if bot is None:
            return failure(401, "Unauthorized")
        method = request.match_info["method"]
        args: Json = {}
        for name, value in (await request.post()).items():
            if isinstance(value, web.FileField):
                with value.file:
                    args[name] = value.file.read()
            else:
                args[name] = value if name in PLAIN_FIELDS else json.loads(value)
        bot.calls.append((method, args))
        if bot.faults.get(method):
            return bot.faults[method].pop(0)
        result: Any = True
        if method == "getMe":
            result = bot.user
        elif method == "getUpdates":
            bot.updates = [update for update in bot.updates if update["update_id"] >= args.get("offset", 0)]
            if not bot.updates:
                bot.arrived.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(bot.arrived.wait(), args.get("timeout", 0))
            result = bot.updates[:100]
        elif method == "getFile":
            if args["file_id"] not in self.files:
                return failure(400, "Bad Request: invalid file_id")
            result = {"file_id": args["file_id"], "file_unique_id": "u", "file_path": args["file_id"]}
        elif method in ("sendMessage", "sendDocument", "sendPhoto"):
            text = args.get("text", "(a file)")
            if not text.strip() or len(text.encode("utf-16-le")) > 2 * 4096:
                return failure(400, "Bad Request: message text is empty, or too long")
            extras = {name: args[name] for name in ("reply_markup", "entities") if name in args}
            result = self.message(args["chat_id"], text=text, **extras) | {"from": bot.user}
            self.on_send(bot, result)
            bot.sent.append(result)
        elif method not in (
            "setMyCommands",
            "deleteWebhook",
            "sendChatAction",
            "answerCallbackQuery",
            "editMessageReplyMarkup",
        ):
            return failure(404, "Not Found")
        return web.json_response({"ok": True, "result": result})
