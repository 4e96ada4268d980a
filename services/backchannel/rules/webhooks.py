"""Gives the owner a webhook's address and secret. They pass neither the orchestrator nor a model."""

import asyncio
import re
import shlex
import sqlite3
from contextlib import suppress

from telegram.error import TelegramError

from ...core import inert
from ...core.bots import Telegram
from ...core.language import speaking, tr
from ...core.rules import Watches, WebhookTrigger
from ...core.settings import Settings
from ...core.storage.store import Store
from .terms import Terms

RETRY_S = 60
MAX_NAME_CHARS = 100
MIGRATIONS = [
    """CREATE TABLE webhook_addresses (owner INTEGER, rule TEXT, told INTEGER DEFAULT 0,
                                       PRIMARY KEY (owner, rule))"""
]


def address(settings: Settings, rule_id: str, secret: str) -> str:
    """The text that tells how to call a rule's webhook."""
    if not settings.webhooks:
        return tr("Nobody can call it, because config.toml has no [webhooks].")
    url = f"{settings.webhooks.url}/hooks/{rule_id}"
    return tr(
        "Address: {url}\nSecret: {secret}\n\nTry it:\n"
        "curl -H 'Authorization: Bearer {secret}' -d Hello {quoted_url}\n\n"
        "GitHub takes the same two as “Payload URL” and “Secret”. For a caller that takes only an address:\n"
        "{url}/{secret}\n\nWhoever has the secret can set this rule off.",
        url=url,
        secret=secret,
        quoted_url=shlex.quote(url),
    )


class Addresses:
    """Sends each one once, when its rule first comes on."""

    def __init__(self, store: Store, settings: Settings) -> None:
        store.migrate("webhook_addresses", MIGRATIONS)
        orphans = "DELETE FROM webhook_addresses WHERE rule NOT IN (SELECT id FROM rules)"
        store.cleanups.append(lambda: store.run(orphans))
        self._store, self._settings, self._wake = store, settings, asyncio.Event()

    def note(self, watches: Watches) -> None:
        for watch in watches.watches:
            if isinstance(watch.trigger, WebhookTrigger):
                sql = "INSERT OR IGNORE INTO webhook_addresses (owner, rule) VALUES (?, ?)"
                self._store.run(sql, watches.owner, watch.rule)
                self._wake.set()

    async def _tell(self, telegram: Telegram, owner: int, rule: str, terms: Terms) -> None:
        assert isinstance(terms.trigger, WebhookTrigger)
        heading = tr("The webhook of your rule:") + " "
        name = inert.escaped(" ".join(terms.name.split())[:MAX_NAME_CHARS])  # an outsider may have shaped it
        text = f"{heading}{name}\n\n{address(self._settings, rule, terms.trigger.secret)}"
        code = [(inert.units(heading), inert.units(name))]
        # As code, each is copied with a tap, and none is a link.
        for found in re.compile(rf"curl .*|https?://\S+|{re.escape(terms.trigger.secret)}").finditer(
            text, len(heading + name)
        ):
            code.append((inert.units(text[: found.start()]), inert.units(found[0])))
        await telegram.send(owner, text, code)
        self._store.run("UPDATE webhook_addresses SET told = 1 WHERE owner = ? AND rule = ?", owner, rule)

    async def deliver(self, telegram: Telegram) -> None:
        sql = (
            "SELECT a.owner, a.rule, terms FROM webhook_addresses a"
            " JOIN rules r ON (r.owner, r.id) = (a.owner, a.rule) WHERE listed AND NOT told ORDER BY n"
        )
        while True:
            self._wake.clear()
            for owner, rule, terms in (untold := self._store.all(sql)):
                with speaking(telegram.language(owner)), suppress(TelegramError, sqlite3.OperationalError):
                    await self._tell(telegram, owner, rule, Terms.model_validate_json(terms))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), RETRY_S if untold else None)
