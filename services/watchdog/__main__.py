from datetime import date, datetime

from aiohttp import web

from ..core.messages import Alert
from ..core.process import Context, serve
from ..core.settings import publish
from .ledger import Ledger
from .proxy import Proxy
from .requests import Tokens


async def start(context: Context) -> None:
    settings, places = context.boot.settings, context.boot.places
    for model in (settings.models.planner, settings.models.worker):
        Tokens(input_tokens=1, output_tokens=1).cost(model)  # refuses a model that has no price
    ledger = Ledger(context.store, settings)
    alerted: set[date] = set()

    def on_cap(reason: str) -> None:
        if (today := datetime.now(settings.timezone).date()) not in alerted:
            alerted.add(today)
            context.post.send("backchannel", Alert(text=reason))

    async def order(request: web.Request) -> web.Response:
        publish(places.order, request.match_info["order"])
        return web.Response()

    async def spend(_: web.Request) -> web.Response:
        return web.Response(
            text=f"${ledger.spent_today():.2f} of ${settings.budget.daily_usd:.2f} spent today"
        )

    control = web.Application()
    control.router.add_post("/{order:shutdown|kill|restart}", order)
    control.router.add_post("/spend", spend)
    proxy = Proxy(context.boot, ledger, on_cap)
    for name, app in {
        "control": control,
        "planner": proxy.app("planner"),
        "worker": proxy.app("worker"),
    }.items():
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.UnixSite(runner, places.socket(name)).start()


if __name__ == "__main__":
    serve(start)
