"""The control bot: shows cards, takes taps, and passes orders to the watchdog."""

import asyncio
import logging
from contextlib import suppress

from telegram import CallbackQuery, InlineKeyboardButton, InlineKeyboardMarkup, Message, Update
from telegram.error import TelegramError

from ..core.bots import Telegram, command, patiently
from ..core.control import tell_watchdog
from ..core.messages import Act, Alert
from ..core.process import Context
from ..core.settings import Refusal
from . import wording
from .cards import Cards

RETRY_S = 10
COMMANDS = {
    "spend": "What models have cost today",
    "restart": "Restart every service",
    "shutdown": "Stop, letting work in hand finish",
    "kill": "Stop at once",
}
ORDERS = {
    "restart": "Restarting.",
    "shutdown": "Shutting down. Run `pratique up` on the host to start again.",
    "kill": "Killing every service. Unfinished requests go on after the next `pratique up`.",
}

log = logging.getLogger(__name__)


class ControlBot:
    def __init__(self, context: Context, cards: Cards) -> None:
        self._context, self._cards = context, cards
        self.telegram = Telegram(context, "control_token")
        self.wake = asyncio.Event()

    async def show_cards(self) -> None:
        while True:
            self.wake.clear()
            self._cards.expire()
            for token, act, reasons in self._cards.unshown():
                try:
                    self._cards.shown(token, await self._show(token, act, reasons))
                except TelegramError as error:
                    log.warning("a card was not shown (%s): has its owner started the control bot?", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wake.wait(), RETRY_S)

    async def _show(self, token: str, act: Act, reasons: str) -> int:
        card = wording.card(act, reasons)
        if card.file:
            file = card.file.encode()
            await patiently(lambda: self.telegram.bot.send_document(act.owner, file, filename="call.txt"))
        buttons = [
            InlineKeyboardButton(name, callback_data=f"{name}:{token}") for name in ("Approve", "Deny")
        ]
        sent = await self.telegram.send(
            act.owner, card.text, card.code, reply_markup=InlineKeyboardMarkup([buttons])
        )
        return sent.message_id

    async def alert(self, alert: Alert) -> None:
        for owner in self.telegram.owners:
            with suppress(TelegramError):
                await self.telegram.send(owner, alert.text)

    async def handle(self, updates: list[Update]) -> None:
        for update in updates:
            with self._context.store.transaction():
                # Marked first: a /kill that came again after the next start would stop that too.
                self.telegram.mark([update])
                if query := update.callback_query:
                    button, _, token = (query.data or "").partition(":")
                    valid = query.from_user.id in self.telegram.owners and button in ("Approve", "Deny")
                    outcome = (
                        self._cards.tap(query.from_user.id, token, button == "Approve")
                        if valid
                        else "unknown"
                    )
                    self._context.spawn(self._acknowledge(query, outcome))
            if update.message and self.telegram.from_owner(update.message):
                await self._obey(update.message)

    async def _acknowledge(self, query: CallbackQuery, outcome: str) -> None:
        with suppress(TelegramError):
            await query.answer(f"This card is {outcome}.")
        if outcome != "unknown":
            closed = InlineKeyboardMarkup([[InlineKeyboardButton(outcome.title(), callback_data=query.data)]])
            with suppress(TelegramError, TypeError):  # TypeError: the message is too old to edit
                await query.edit_message_reply_markup(closed)

    async def _obey(self, message: Message) -> None:
        name, owner = command(message), message.chat.id
        if self.telegram.catching_up and message.date.timestamp() + 1 < self._context.boot.started:
            name = None  # an order to an earlier start
        if name in ORDERS:
            # A slow Telegram must not hold up the order.
            with suppress(TelegramError, TimeoutError):
                await asyncio.wait_for(self.telegram.send(owner, ORDERS[name]), 0.5)
        try:
            if name in COMMANDS:
                answer = await tell_watchdog(self._context.boot.places, name)
            else:
                answer = "Approvals appear here.\n" + "\n".join(
                    f"/{n} {text}" for n, text in COMMANDS.items()
                )
        except Refusal as refusal:
            answer = str(refusal)
        if answer:
            with suppress(TelegramError, TimeoutError):
                await asyncio.wait_for(self.telegram.send(owner, answer), 2)
