from ..core.messages import Act, Alert, Cancel
from ..core.process import Context, serve
from .bot import ControlBot
from .cards import Cards
from .commands import COMMANDS


async def start(context: Context) -> None:
    cards = Cards(context.store, context.boot, context.post.send)
    bot = ControlBot(context, cards)
    await bot.telegram.connect(COMMANDS)

    def judge(act: Act) -> None:
        cards.judge(act)
        bot.wake.set()

    context.post.on(Act, judge, give_up=cards.refuse)
    context.post.on(Cancel, cards.cancel)
    context.post.on(Alert, bot.alert)
    context.spawn(bot.show_cards())
    context.spawn(bot.telegram.poll(bot.handle))


if __name__ == "__main__":
    serve(start)
