"""Until there is a rule on mail, this is all of the package that is imported."""

from functools import cache
from typing import TYPE_CHECKING

from ....core.runtime.process import Context
from ...dispatch import with_own_secrets
from ...watching.store import WatchStore

if TYPE_CHECKING:
    from .watchers import Watchers


def watch_mail(context: Context, watches: WatchStore) -> None:
    if not (connector := context.boot.settings.connectors.get("mail")):
        return

    @cache
    def watchers() -> "Watchers":
        from .watchers import Watchers, on_this_loop

        boot = with_own_secrets(context.boot, connector)
        return Watchers(boot, context.store, watches, context.post.send, on_this_loop())

    def run(*, at_start: bool = False) -> None:
        if watchers.cache_info().currsize or watches.of_kind("mail"):
            watchers().run(at_start=at_start)

    watches.listeners.append(run)
    run(at_start=True)
