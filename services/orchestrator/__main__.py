from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ..core.language import speaking
from ..core.llm.models import model
from ..core.messages import (
    Command,
    Fault,
    KnownSenders,
    Opened,
    Output,
    Request,
    Result,
    RuleTap,
    Step,
    Undo,
    Verdict,
)
from ..core.rules import MailArrived, PageFetched, WatchNews, WebhookCalled
from ..core.runtime import metrics
from ..core.runtime.process import Context, serve
from .clock import keep_time
from .dependencies import Dependencies
from .requests import Requests
from .rules import managing

S = TypeVar("S", bound=Step)


def _for_run(deps: Dependencies, handle: Callable[[S], None]) -> Callable[[S], None]:
    """An answer that names no language, such as a card's expiry, is dealt with in that of its run."""

    def handler(message: S) -> None:
        run = None if message.language else deps.journal.run(message.run)
        with speaking((run.turn.language or deps.languages.of(run.owner)) if run else message.language):
            handle(message)

    return handler


async def start(context: Context) -> None:
    if context.boot.machines:
        from .remote_jobs import JobDispatcher

        context.post = JobDispatcher(context.boot, context.store)
    post, boot = context.post, context.boot
    deps = Dependencies(context.store, boot, post.send, context.spawn)
    requests = Requests(deps, model(boot, "planner"))
    post.on(Request, requests.on_request, requests.give_up)
    post.on(Command, requests.on_command, requests.give_up)
    post.on(Output, _for_run(deps, requests.on_output), requests.give_up)
    post.on(Result, _for_run(deps, requests.runs.on_result), requests.runs.give_up)
    post.on(Opened, _for_run(deps, requests.runs.on_result), requests.runs.give_up)
    post.on(Verdict, _for_run(deps, requests.runs.on_verdict), requests.runs.give_up)
    post.on(Undo, deps.undo.on_tap)
    post.on(RuleTap, partial(managing.on_tap, deps))
    post.on(KnownSenders, deps.known.on_granted)
    post.on(MailArrived, deps.triggers.on_mail)
    post.on(PageFetched, deps.pages.on_fetched)
    post.on(WebhookCalled, deps.triggers.on_webhook)
    post.on(WatchNews, deps.triggers.on_news)
    post.on(Fault, context.report_fault)
    with context.store.transaction():
        requests.resume()
    context.spawn(metrics.export(boot))
    context.spawn(keep_time(deps, requests.runs))


if __name__ == "__main__":
    serve(start)
