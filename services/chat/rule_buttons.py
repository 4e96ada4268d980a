"""The buttons under a rule. A tap is only a wish: the orchestrator looks among that owner's rules alone."""

import re
from contextlib import suppress

from telegram import CallbackQuery, InlineKeyboardButton, InlineKeyboardMarkup, Message
from telegram.error import TelegramError

from ..core.bots import Telegram
from ..core.language import speaking, tr, tr_later
from ..core.messages import RuleAction, RuleButtons, RuleTap
from ..core.runtime.process import Context
from .intake import topic

NAMES: dict[RuleAction, str] = {
    "pause": tr_later("Pause"),
    "resume": tr_later("Resume"),
    "digest": tr_later("To digest"),
    "alerts": tr_later("Alert me"),
    "remove": tr_later("Remove"),
}
DATA = re.compile(rf"rule (?P<action>{'|'.join(NAMES)}) (?P<rule>[0-9a-f]{{32}})")


def keyboard(buttons: RuleButtons) -> InlineKeyboardMarkup:
    row = [
        InlineKeyboardButton(tr(NAMES[action]), callback_data=f"rule {action} {buttons.rule}")
        for action in buttons.actions
    ]
    return InlineKeyboardMarkup([row])


def tap(context: Context, telegram: Telegram, query: CallbackQuery) -> bool:
    """False unless it is an owner's tap on such a button. Call it in the transaction that marks it."""
    owner = query.from_user.id
    if owner not in telegram.owners or not (found := DATA.fullmatch(query.data or "")):
        return False
    where = topic(query.message) if isinstance(query.message, Message) else None
    with speaking(telegram.language(owner)):
        wish = RuleTap.model_validate({"owner": owner, "topic": where, **found.groupdict()})
        context.post.send("orchestrator", wish, order_key=owner)
    context.spawn(_acknowledge(query))
    return True


async def _acknowledge(query: CallbackQuery) -> None:
    """The answer comes with the buttons that fit then."""
    with suppress(TelegramError):
        await query.answer()
    with suppress(TelegramError, TypeError):  # TypeError: the message is too old to edit
        await query.edit_message_reply_markup(None)
