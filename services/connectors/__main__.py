from ..core.errors import Interrupted, OutcomeUnknown, Refusal
from ..core.language import tr, tr_later
from ..core.messages import Perform, Read, Result
from ..core.oauth.needs import needs
from ..core.rules import Watches
from ..core.runtime.process import Context, serve
from .dispatch import carry_out, with_own_secrets
from .functions import CHECK, imported
from .mail.arrivals.start import watch_mail
from .watching import webhooks
from .watching.pages import Pages
from .watching.store import WatchStore

UNKNOWN_OUTCOME = tr_later(
    "The connector stopped in the middle. This may or may not have happened: I did not repeat it."
)
SEE_LOG = tr_later("For what went wrong in {tool}, see logs/connectors.log.")
TIMERS = {"mail": "pratique.connectors.mail.survey:start"}  # by section


async def start(context: Context) -> None:
    def fail(message: Read | Perform, refusal: Refusal) -> None:
        unknown = isinstance(refusal, OutcomeUnknown)
        result = Result(run=message.run, step=message.step, error=str(refusal), outcome_unknown=unknown)
        result.later = isinstance(refusal, Interrupted)
        context.post.send("orchestrator", result)

    async def handle(message: Read | Perform) -> None:
        carried_out = False
        try:
            result = await carry_out(message, context.boot)
            carried_out = isinstance(message, Perform)
            context.post.send("orchestrator", result)  # it may be too large
        except Refusal as refusal:
            fail(message, OutcomeUnknown(str(refusal)) if carried_out else refusal)

    def give_up(message: Read | Perform) -> None:
        see_log = tr(SEE_LOG, tool=message.tool)
        if isinstance(message, Perform):
            fail(message, OutcomeUnknown(f"{tr(UNKNOWN_OUTCOME)} {see_log}"))
        else:
            fail(message, Refusal(" ".join([tr("The connector failed three times."), see_log])))

    context.post.on(Read, handle, give_up)
    context.post.on(Perform, handle, give_up, attempts=1)
    watches = WatchStore(context.store)
    context.post.on(Watches, watches.replace)
    watch_mail(context, watches)
    webhooks.start(context, watches)
    has_web = "web" in context.boot.settings.sections
    context.spawn(Pages(context.store, watches, context.post.send, context.spawn, allowed=has_web).run())
    if needs(context.boot.settings):
        from .logins.notices import Notices

        context.spawn(Notices(context.boot, context.store, context.post.send).watch())
    for section, connector in context.boot.settings.connectors.items():
        if section in TIMERS:
            begin = await imported(TIMERS[section], CHECK)
            await begin(with_own_secrets(context.boot, connector))


if __name__ == "__main__":
    serve(start)
