"""Which calls of a webhook set its rule off. `webhook_server` speaks HTTP."""

import hmac
import math
import secrets
import time
from collections.abc import Callable, Sequence
from hashlib import sha256

from ...core.language import speaking, tr
from ...core.messages import Message
from ...core.rules import WatchNews, WebhookCalled, WebhookTrigger, lane
from ...core.runtime.process import Context
from ...core.storage.store import Store
from .store import WatchStore

MAX_CALLS = {60: 60, 86_400: 2000}  # of one rule, in so many seconds
DELIVERIES_KEPT_S = 7 * 86_400
NEWS_S = 86_400
MIGRATIONS = [
    """CREATE TABLE webhooks (rule TEXT PRIMARY KEY, served INTEGER, limit_told REAL DEFAULT 0);
       CREATE TABLE webhook_calls (rule TEXT, delivery TEXT, at REAL, UNIQUE (rule, delivery));
       CREATE INDEX webhook_calls_by_time ON webhook_calls (rule, at)"""
]


class TooMany(Exception):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)


class Webhooks:
    def __init__(
        self, store: Store, watches: WatchStore, send: Callable[[str, Message, int], None], *, served: bool
    ) -> None:
        """`served`: the config has [webhooks]."""
        store.migrate("webhooks", MIGRATIONS)
        store.expire("webhook_calls", DELIVERIES_KEPT_S)
        self._store, self._watches, self._send, self._served = store, watches, send, served
        self._decoy = 0, secrets.token_urlsafe(32)  # so an unknown rule takes the path of a wrong secret
        self._rules: dict[str, tuple[int, str]] = {}  # the owner and the secret of each
        watches.listeners.append(self._refresh)
        with store.transaction():
            self._refresh()

    def _tell(self, owner: int, rule: str, text: str) -> None:
        self._send("orchestrator", WatchNews(owner=owner, rules=[rule], text=text), lane(rule))

    def _refresh(self) -> None:
        self._rules = {
            watch.rule: (owner, watch.trigger.secret)
            for owner, watch in self._watches.of_kind("webhook")
            if isinstance(watch.trigger, WebhookTrigger) and watch.trigger.secret
        }
        told = {rule: bool(served) for rule, served in self._store.all("SELECT rule, served FROM webhooks")}
        for rule in told.keys() - self._rules.keys():
            self._store.run("DELETE FROM webhooks WHERE rule = ?", rule)
        for rule, (owner, _) in self._rules.items():
            if told.get(rule) != self._served:
                self._store.run("REPLACE INTO webhooks (rule, served) VALUES (?, ?)", rule, self._served)
                with speaking(self._watches.language(owner)):
                    if self._served:
                        text = tr("Its webhook takes calls. The control bot has its address and secret.")
                    else:
                        text = tr("Nobody can call it, because config.toml has no [webhooks].")
                    self._tell(owner, rule, text)

    def knows_secret(self, rule: str, offered: Sequence[str]) -> bool:
        _, secret = self._rules.get(rule, self._decoy)
        return any(hmac.compare_digest(one.encode(errors="replace"), secret.encode()) for one in offered)

    def signed(self, rule: str, body: bytes, signature: str) -> bool:
        """As GitHub signs."""
        _, secret = self._rules.get(rule, self._decoy)
        expected = f"sha256={hmac.new(secret.encode(), body, sha256).hexdigest()}"
        return hmac.compare_digest(signature.encode(errors="replace"), expected.encode())

    def _wait_s(self, rule: str, now: float) -> float:
        """Until the rule takes a call again. Only calls that it took count."""
        sql = (
            "SELECT at FROM webhook_calls WHERE rule = ? AND at BETWEEN ? AND ?"
            " ORDER BY at DESC LIMIT 1 OFFSET ?"
        )
        waits = (
            row["at"] + seconds - now
            for seconds, most in MAX_CALLS.items()
            if (row := self._store.one(sql, rule, now - seconds, now, most - 1))
        )
        return max(waits, default=0)

    def _tell_of_limit(self, owner: int, rule: str, now: float) -> None:
        sql = "UPDATE webhooks SET limit_told = ?1 WHERE rule = ?2 AND abs(limit_told - ?1) > ?3"
        if self._store.run(sql, now, rule, NEWS_S):
            text = tr(
                "Its webhook is called too often. I refuse calls beyond {minute} a minute or {day} a day.",
                minute=MAX_CALLS[60],
                day=MAX_CALLS[86_400],
            )
            self._tell(owner, rule, text)

    def take(self, rule: str, text: str, delivery: str) -> bool:
        """Stores a call whose secret was right. False if it is a repeat. KeyError if the rule is off now."""
        (owner, _), now = self._rules[rule], time.time()
        digest = sha256(delivery.encode(errors="replace")).hexdigest() if delivery else None
        if self._store.one("SELECT 1 FROM webhook_calls WHERE rule = ? AND delivery = ?", rule, digest):
            return False
        with speaking(self._watches.language(owner)), self._store.transaction():
            if not (wait_s := self._wait_s(rule, now)):
                self._store.run("INSERT INTO webhook_calls VALUES (?, ?, ?)", rule, digest, now)
                self._send("orchestrator", WebhookCalled(owner=owner, rule=rule, body=text), lane(rule))
                return True
            self._tell_of_limit(owner, rule, now)
        raise TooMany(wait_s)


def start(context: Context, watches: WatchStore) -> None:
    config = context.boot.settings.webhooks
    webhooks = Webhooks(context.store, watches, context.post.send, served=bool(config))
    if config:
        from . import webhook_server  # the others do without a web server's memory and start-up time

        context.spawn(webhook_server.serve(webhooks, config))
