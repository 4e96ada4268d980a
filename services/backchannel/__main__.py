from contextlib import suppress

from telegram.error import TelegramError

from ..core.language import speaking
from ..core.messages import Act, Alert, Cancel, Fault, Healed, Message, ModelUse
from ..core.oauth.needs import SignInNeeded, needs
from ..core.rules import Rules, Watches
from ..core.runtime import faults, metrics
from ..core.runtime.process import Context, serve
from . import wording
from .bot import ControlBot
from .cards import Cards
from .commands import COMMANDS
from .heals import Heals
from .rules.webhooks import Addresses


async def start(context: Context) -> None:
    def send(receiver: str, message: Message) -> None:
        """Each list of watches replaces the one before it, so they must arrive in order."""
        context.post.send(receiver, message, message.owner if isinstance(message, Watches) else None)
        if isinstance(message, Watches):
            addresses.note(message)

    addresses = Addresses(context.store, context.boot.settings)
    cards = Cards(context.store, context.boot, send)
    heals = Heals(context.store, context.boot, context.post.send)
    bot = ControlBot(context, cards, heals)
    await bot.telegram.connect(COMMANDS)
    cards.link = bot.link

    def judge(act: Act) -> None:
        cards.judge(act)
        bot.wake.set()

    def cancel(message: Cancel) -> None:
        cards.cancel(message)
        bot.wake.set()

    def finish(healed: Healed) -> None:
        heals.finish(healed, bot.telegram.language)
        bot.wake_heals.set()

    async def ask_to_sign_in(message: SignInNeeded) -> None:
        """Only for an account in the config, and only those who may use it."""
        from ..core.oauth.causes import worded

        need = needs(context.boot.settings).get((message.provider, message.address))
        for owner in sorted(need.owners) if need else ():
            with speaking(bot.telegram.language(owner)), suppress(TelegramError):
                await bot.telegram.send(owner, worded(message.provider, message.address, message.cause))

    faults.watch(heals.notice)
    context.post.on(Fault, heals.notice)
    context.post.on(Healed, finish)
    context.post.on(Act, judge, give_up=cards.refuse)
    context.post.on(Cancel, cancel)
    context.post.on(Rules, cards.standing.rules.on_rules)
    context.post.on(ModelUse, lambda use: cards.audit.add(use.owner, wording.audit_line(use)))
    context.post.on(Alert, bot.alert)
    context.post.on(SignInNeeded, ask_to_sign_in)
    context.spawn(metrics.export(context.boot))
    context.spawn(bot.show_cards())
    context.spawn(bot.process_heals())
    context.spawn(addresses.deliver(bot.telegram))
    context.spawn(bot.telegram.poll(bot.handle))


if __name__ == "__main__":
    serve(start)
