"""Until there is a rule on mail, this is all of the package that is imported."""

from functools import cache
from typing import TYPE_CHECKING

from ....core.language import speaking, tr
from ....core.rules import WatchNews
from ....core.runtime.process import Context
from ...dispatch import with_own_secrets
from ...watching.store import WatchStore

if TYPE_CHECKING:
    from .watchers import Watchers


def watch_mail(context: Context, watches: WatchStore) -> None:
    settings, told = context.boot.settings, set[tuple[int, str]]()

    @cache
    def watchers() -> "Watchers":
        from .watchers import Watchers, on_this_loop

        boot = with_own_secrets(context.boot, settings.connectors["mail"])
        return Watchers(boot, context.store, watches, context.post.send, on_this_loop())

    def tell_of_no_account(owner: int, rule: str) -> None:
        with speaking(watches.language(owner)):
            text = tr(
                "You have no mail account here, so nothing sets this rule off. "
                "`pratique connect mail` adds one."
            )
            context.post.send("orchestrator", WatchNews(owner=owner, rules=[rule], text=text), owner)
        told.add((owner, rule))

    def run(*, at_start: bool = False) -> None:
        rules = [(owner, watch.rule) for owner, watch in watches.of_kind("mail")]
        for owner, rule in rules:
            if not (settings.mail_accounts(owner) or (owner, rule) in told):
                tell_of_no_account(owner, rule)
        if settings.mail and (rules or watchers.cache_info().currsize):
            watchers().run(at_start=at_start)

    watches.listeners.append(run)
    run(at_start=True)
