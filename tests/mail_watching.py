"""The connectors' watch for new mail, with no thread: it looks when a test says so."""

import time

from pratique.connectors.mail.arrivals.watchers import Watchers
from pratique.connectors.watching.store import WatchStore
from pratique.core.rules import MailTrigger, Watch, Watches
from pratique.core.storage.store import Store


def at_once(function, *args, **more):
    return function(*args, **more)


class Watching:
    def __init__(self, boot, send=None, store=None):
        self.boot, self.store, self.sent, self.held = boot, store or Store(":memory:"), [], {}
        self.send = send or (lambda _receiver, message, _key: self.sent.append(message))
        self.restart()

    def restart(self):
        self.watches = WatchStore(self.store)
        self.watchers = Watchers(self.boot, self.store, self.watches, self.send, at_once)
        self.watchers.align(at_start=True)
        self.watches.listeners.append(self.watchers.align)

    def add(self, rule, since=None, owner=1, **filter):
        watch = Watch(rule=rule, since=since or time.time(), trigger=MailTrigger(**filter))
        self.held.setdefault(owner, {})[rule] = watch
        self.watches.replace(Watches(owner=owner, watches=list(self.held[owner].values())))

    def look(self):
        """One round in each account. Gives what it has sent."""
        self.sent.clear()
        for name in sorted(self.watchers.align()):
            self.watchers.watcher(name).round()
        return list(self.sent)
