import asyncio
from datetime import datetime

from aiohttp import web

from ..core.control import Health, Report
from ..core.messages import Alert
from ..core.process import Context, serve
from ..core.settings import publish
from ..core.switches import Switches, raised_cap
from .ledger import Ledger
from .proxy import Proxy
from .requests import Tokens


async def start(context: Context) -> None:
    settings, places = context.boot.settings, context.boot.places
    for model in (settings.models.planner, settings.models.worker):
        Tokens(input_tokens=1, output_tokens=1).cost(model, settings.prices)  # refuses one that has no price

    def alert(text: str) -> None:
        context.post.send("backchannel", Alert(text=text))

    switches = Switches(places)
    ledger = Ledger(context.store, settings, switches, alert)

    async def heartbeat() -> None:
        while True:
            await asyncio.sleep(settings.budget.heartbeat_minutes * 60)
            ledger.review()
            if down := Health.read(places).down:
                alert(f"These services do not answer: {', '.join(down)}. Send /restart.")

    async def control(request: web.Request) -> web.Response:
        report = Report()
        match request.match_info["order"]:
            case "spend":
                report = Report(text=f"{ledger.summary()}\n{ledger.breakdown()}".strip(), days=ledger.days())
            case "status":
                report = Report(text=ledger.summary(), health=Health.read(places))
            case "pause":
                switches.pause()
            case order:
                if amount := await request.text():
                    switches.raise_cap(raised_cap(amount, datetime.now(settings.timezone).date()))
                publish(places.order, order)
        return web.Response(text=report.model_dump_json())

    proxy, orders = Proxy(context.boot, ledger), web.Application()
    orders.router.add_post("/{order:spend|status|pause|shutdown|kill|restart}", control)
    for name, app in {
        "control": orders,
        "planner": proxy.app("planner"),
        "worker": proxy.app("worker"),
    }.items():
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.UnixSite(runner, places.socket(name), backlog=1024).start()
    context.spawn(heartbeat())


if __name__ == "__main__":
    serve(start)
