from ..core.messages import Reply
from ..core.process import Context, serve
from .bot import COMMANDS, ChatBot

LINGER_S = 0.3


async def start(context: Context) -> None:
    bot = ChatBot(context)
    await bot.telegram.connect(COMMANDS)
    context.post.on(Reply, bot.reply)
    context.spawn(bot.telegram.poll(bot.handle, LINGER_S))


if __name__ == "__main__":
    serve(start)
