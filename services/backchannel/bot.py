"""The control bot: shows cards, and takes taps and edits."""

import asyncio
import logging
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from telegram import CallbackQuery, ForceReply, InlineKeyboardMarkup, Message, ReplyParameters, Update
from telegram.error import Forbidden, InvalidToken, TelegramError

from ..core import inert
from ..core.bots import NotStored, Telegram, command, is_own, retry_telegram
from ..core.errors import Refusal
from ..core.language import speaking, tr, tr_later
from ..core.messages import Alert
from ..core.runtime.process import Context
from ..moved import keep_old_names
from . import edits, patches, wording
from .cards import ALWAYS, APPROVE, DENY, UNJUDGED, Cards, Pending, Shown, fingerprint
from .commands import Commands
from .heals import Heals
from .preview import buttons, layout, marked
from .preview.buttons import DETAILS, EDIT, OFFER

RETRY_S = 10
MIN_FREE_BYTES = 1_000_000
MAX_WAITING_TAPS = 50  # a poll returns at most 100 updates, and must also include those after the taps
WAITING_CARDS = "cards"  # follows /start when the owner opens the link to their cards
NOT_SHOWN = tr_later(
    "Telegram refused the approval card, or a file that belongs to it. Try it without that file."
)
TAP_AGAIN = tr_later("The disk is full, so your tap did not count. Tap again once there is room.")
NOTICES = {
    "replaced": tr_later("Another version has replaced this card. Nothing on this card was sent."),
    "rival": tr_later("Another card is for the same people and subject. Approving one withdraws the other."),
    "passed": tr_later(
        "Another message to the same people on the same subject is going out. This card still waits."
    ),
}

log = logging.getLogger(__name__)


def _under(message_id: int) -> ReplyParameters:
    return ReplyParameters(message_id, allow_sending_without_reply=True)


class ControlBot:
    def __init__(self, context: Context, cards: Cards, heals: Heals) -> None:
        self._context, self._cards, self._heals = context, cards, heals
        self.telegram = Telegram(context, "control_token")
        self._commands = Commands(context.boot, self.telegram, cards, heals)
        self.wake, self.wake_heals = asyncio.Event(), asyncio.Event()

    @property
    def link(self) -> str:
        return f"https://t.me/{self.telegram.bot.username}?start={WAITING_CARDS}"

    async def show_cards(self) -> None:
        while True:
            self.wake.clear()
            self._cards.expire()
            for shown in self._cards.notices():
                with speaking(shown.language), suppress(TelegramError):
                    await self._give_notice(shown)
                self._cards.noticed(shown)
            for card in self._cards.pending("message_id IS NULL"):
                try:
                    with speaking(card.act.language):
                        self._cards.shown(card.token, await self._show(card))
                except TelegramError as error:
                    if (
                        isinstance(error, Forbidden | InvalidToken)
                        or "chat not found" in error.message.lower()
                    ):
                        log.warning(
                            "a card was not shown (%s): has its owner started the control bot?", error
                        )
                    else:  # it would be refused again
                        self._cards.withdraw(card, NOT_SHOWN)
                except (ValueError, LookupError, TypeError):  # it would stop this service at every start
                    log.exception("a card could not be laid out")
                    self._cards.withdraw(card, UNJUDGED)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wake.wait(), RETRY_S)

    async def _give_notice(self, card: Shown) -> None:
        bot, message = self.telegram.bot, (card.owner, card.message_id)
        if card.outcome in buttons.CLOSED:
            keys = buttons.closed(card.token, card.outcome)
            with suppress(TelegramError):  # its owner may have deleted it
                await retry_telegram(partial(bot.edit_message_reply_markup, *message, reply_markup=keys))
        if card.notice == "again":
            self._cards.shown(card.token, None)
            await retry_telegram(partial(bot.delete_message, *message))
        elif card.notice in NOTICES:
            text, under = tr(NOTICES[card.notice]), _under(card.message_id)
            # With no sound: it needs no answer, and a rule can cause one at night.
            await self.telegram.send(card.owner, text, reply_parameters=under, disable_notification=True)

    def _familiar(self, owner: int) -> str:
        accounts = self._context.boot.settings.mail_accounts(owner)
        return " ".join([*(account.address for account in accounts), *self._cards.readers.of(owner)])

    async def _show(self, pending: Pending) -> int:
        acts, owner, grant = pending.acts, pending.act.owner, self._cards.offer(pending)
        card = layout.card(
            [(act, self._cards.standing.judge(act)) for act in acts],
            datetime.now(self._context.boot.settings.timezone),
            file=str(pending.file or ""),
            grant=grant.sentence if grant else "",
            familiar=self._familiar(owner),
            settings=self._context.boot.settings,
            rule=self._cards.standing.rules.name_behind(pending.act),
        )
        quiet = bool(pending.act.rule and pending.act.rule.quiet)
        enclosed = (file for act in acts for file in (*act.files, *act.passed_on))
        for name, content in dict.fromkeys((file.name, file.content) for file in enclosed if file.content):
            # An outsider may have given it the name and the words of the card's own file.
            caption = tr("An attachment that would be sent. It is no part of the card.")
            await self._upload(owner, name, content, caption, quiet=quiet)
        files = [("call.txt", card.file.encode())] if card.file else []
        always = [f"{ALWAYS}.{fingerprint(grant)}" if card.offers else OFFER] if grant else []
        row = [APPROVE, *([EDIT] if edits.editable(pending.act) else []), DENY, DETAILS]
        return await self._send(owner, card, files, buttons.keyboard(pending.token, row, always), quiet=quiet)

    async def _upload(
        self, owner: int, name: str, content: bytes, caption: str | None = None, *, quiet: bool = False
    ) -> None:
        send = partial(self.telegram.bot.send_document, disable_notification=quiet or None)
        await retry_telegram(partial(send, owner, content, filename=name, caption=caption))

    async def _send(
        self,
        owner: int,
        card: wording.Card,
        files: Sequence[tuple[str, bytes]],
        keys: InlineKeyboardMarkup | None = None,
        *,
        quiet: bool = False,
    ) -> int:
        for name, content in files:
            await self._upload(owner, name, content, quiet=quiet)
        sent = await self.telegram.send(
            owner, card.text, card.code, reply_markup=keys, disable_notification=quiet or None
        )
        return sent.message_id

    async def process_heals(self) -> None:
        """A loop separate from `show_cards`, so that a slow git delays no other card."""
        while True:
            self.wake_heals.clear()
            self._heals.expire()
            await self._heals.make_branches(self.telegram.language)
            for job, owner, news in self._heals.news():
                with suppress(TelegramError):
                    for piece, code in inert.pieces(inert.escaped(news), inert=True):
                        await self.telegram.send(owner, piece, code)
                    self._heals.told(job, news)
            for job, owner, cause, patch in self._heals.unshown():
                with speaking(self.telegram.language(owner)), suppress(TelegramError):
                    card = await asyncio.to_thread(patches.card, patch, cause)
                    files = [("patch.diff", card.file.encode())] if card.file else []
                    await self._send(owner, card, files, buttons.keyboard(job, [APPROVE, DENY]))
                    self._heals.shown(job)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wake_heals.wait(), RETRY_S)

    async def alert(self, alert: Alert) -> None:
        for owner in self.telegram.owners:
            with suppress(TelegramError):
                await self.telegram.send(owner, alert.text)

    async def handle(self, updates: list[Update]) -> None:
        """On a full disk a tap is left unconfirmed, to come again, unless that could delay a /kill."""
        can_wait = len(updates) < MAX_WAITING_TAPS and all(update.callback_query for update in updates)
        for update in updates:
            user = update.effective_user
            with speaking(self.telegram.language(user.id) if user else ""):
                self._take(update, can_wait=can_wait)

    def _take(self, update: Update, *, can_wait: bool) -> None:
        """Answers go in the background, so that no slow one delays a /kill."""
        if (query := update.callback_query) and query.from_user.id in self.telegram.owners:
            if outcome := self._tap(update, query):
                self._context.spawn(self._acknowledge(query, outcome))
            elif can_wait:
                raise NotStored(update)
            else:
                self._context.spawn(self.telegram.warn(query.from_user.id, tr(TAP_AGAIN)))
            return
        with suppress(sqlite3.OperationalError):
            # Marked first: a /kill that came again after the next start would stop that too.
            self.telegram.mark([update])
        if not ((message := update.message) and self.telegram.from_owner(message)):
            return
        try:
            if not self._about_cards(message):
                self._context.spawn(self._commands.handle(message, backlog=self.telegram.catching_up))
        except Refusal as refusal:
            self._context.spawn(self.telegram.warn(message.chat.id, str(refusal)))
        except (sqlite3.OperationalError, OSError):
            self._context.spawn(self.telegram.warn(message.chat.id, tr("The disk is full. Try again later.")))

    def _about_cards(self, message: Message) -> bool:
        """Deals with the link to the waiting cards, and with a text for Edit. False if it is neither."""
        owner, name, answered = message.chat.id, command(message), message.reply_to_message
        if name == "start" and (message.text or "").split()[1:] == [WAITING_CARDS]:
            if not self._cards.show_again(owner):
                raise Refusal(tr("No card is waiting."))
        elif name:
            return False
        elif answered and (prompt := self._cards.prompts.find(owner, answered.message_id)):
            self._edit(message, *prompt)
        elif message.text and self._cards.prompts.unanswered(owner):
            raise Refusal(
                tr("I did not use that. To change a card's text, tap Edit and reply with your own.")
            )
        else:
            return False
        self.wake.set()
        return True

    def _edit(self, message: Message, token: str, member: int) -> None:
        if not (card := self._cards.waiting(message.chat.id, token)):
            state = buttons.answer(self._cards.outcome(message.chat.id, token))
            raise Refusal(f"{state} {tr('I did not use your text.')}")
        if not (is_own(message) and message.text):
            raise Refusal(tr("I take only plain text that you type yourself. Tap Edit to try again."))
        self._cards.edit(card, member, message.text)

    def _tap(self, update: Update, query: CallbackQuery) -> str | None:
        """Returns the card's outcome, or None if the tap cannot be stored."""
        if shutil.disk_usage(self._context.boot.places.state("backchannel")).free < MIN_FREE_BYTES:
            return None  # not even tried, since no rollback takes a line out of the audit log
        action, argument, token = buttons.parse(query.data or "")
        tap = (query.from_user.id, token, action)
        try:
            with self._context.store.transaction():
                self.telegram.mark([update])
                if outcome := self._heals.tap(*tap):
                    self.wake_heals.set()
                    return outcome
                self.wake.set()
                return self._cards.tap(*tap, seen=argument)
        except sqlite3.OperationalError:
            return None

    async def _acknowledge(self, query: CallbackQuery, outcome: str) -> None:
        action, argument, token = buttons.parse(query.data or "")
        with suppress(TelegramError):
            await query.answer(buttons.answer(outcome))
        if outcome in buttons.CLOSED:
            with suppress(TelegramError, TypeError):  # TypeError: the message is too old to edit
                await query.edit_message_reply_markup(buttons.closed(token, outcome))
            return
        for card in self._cards.pending("token = ? AND owner = ?", token, query.from_user.id):
            with speaking(card.act.language), suppress(TelegramError, sqlite3.OperationalError):
                if action == DETAILS:
                    await self._details(card)
                elif action == EDIT and edits.editable(card.act):
                    await self._ask_for_text(card, argument)
                elif action == OFFER or (action == ALWAYS and outcome == "held"):
                    await self._offer(card)

    async def _details(self, pending: Pending) -> None:
        owner, grant = pending.act.owner, self._cards.offer(pending)
        card, *others = (
            wording.card(
                act,
                self._cards.reasons(act) if n or pending.texts else pending.reasons,
                file=str(pending.file or ""),
                grant=grant.sentence if grant else "",
                familiar=self._familiar(owner),
            )
            for n, act in enumerate(pending.acts)
        )
        files = [("call.txt", card.file.encode())] if card.file else []
        if others:
            texts = (f"{inert.barred(one.text, one.code)}\n{one.file or ''}" for one in (card, *others))
            files = [("details.txt", "\n".join(f"{n}.\n{text}" for n, text in enumerate(texts, 1)).encode())]
        await self._send(owner, card, files)

    async def _ask_for_text(self, card: Pending, number: str) -> None:
        owner, count = card.act.owner, len(card.acts)
        if count > 1 and number not in map(str, range(count)):
            keys = buttons.numbers(card.token, count)
            await self.telegram.send(owner, tr("Which one do you want to edit?"), reply_markup=keys)
            return
        text = tr("Reply with the whole text, as it should go out. I will show it to you before it is sent.")
        prompt = await self.telegram.send(owner, text, reply_markup=ForceReply())
        self._cards.prompts.add(owner, prompt.message_id, card.token, int(number) if count > 1 else 0)

    async def _offer(self, card: Pending) -> None:
        if not (grant := self._cards.offer(card)):
            await self.telegram.send(
                card.act.owner, tr("There is nothing left to grant. Tap Approve or Deny.")
            )
            return
        question = tr("Approve the card, and allow this from now on?")
        text, code = marked.resolved(f"{question}\n{marked.quoted(grant.sentence)}")
        keys = buttons.keyboard(card.token, [f"{ALWAYS}.{fingerprint(grant)}"])
        await self.telegram.send(card.act.owner, text, code, reply_markup=keys)


keep_old_names(__name__)
