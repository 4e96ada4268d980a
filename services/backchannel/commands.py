"""What an owner can type or send to the control bot."""

import asyncio
from contextlib import suppress

from telegram import Message
from telegram.error import TelegramError

from ..core import inert
from ..core.bots import Telegram, command, download
from ..core.config.boot import Boot
from ..core.control import Health, spending
from ..core.errors import Refusal
from ..core.language import tr, tr_later
from ..core.storage.switches import PAUSED, Switches
from ..moved import keep_old_names
from . import chart
from .cards import Cards
from .heals import Heals
from .rules import approvals

COMMANDS = {
    "status": tr_later("Health, queues, spend and waiting cards"),
    "spend": tr_later("What models have cost"),
    "pause": tr_later("No more model calls or acts"),
    "restart": tr_later("Restart and go on; /restart 10 makes today's cap $10"),
    "shutdown": tr_later("Stop, letting work in hand finish"),
    "kill": tr_later("Stop at once, and stay stopped"),
    "readers": tr_later("List what you have allowed with Always"),
    "rules": tr_later("List the rules that may send, and webhooks' addresses"),
    "revoke": tr_later("Revoke one: /revoke 3, or /revoke rule 3"),
    "vault": tr_later("List the vault; send a file to add it"),
    "remove": tr_later("Remove a vault file: /remove name"),
    "heal": tr_later("Have a bug fixed: the last crash, or /heal what is wrong"),
}
HELP = tr_later("Approvals appear here.")
ORDERS = {
    "restart": tr_later("Restarting."),
    "shutdown": tr_later("Shutting down. Run `pratique up` on the host to start again."),
    "kill": tr_later(
        "Killing every service. To start again, run `pratique restart` and `pratique up` on the host."
    ),
}
QUOTING = ("readers", "rules", "revoke", "vault", "remove", "heal")  # outsiders may shape these answers
ORDER_REPLY_S = 0.3  # a slow Telegram must not delay a kill, shutdown or restart


class Commands:
    def __init__(self, boot: Boot, telegram: Telegram, cards: Cards, heals: Heals) -> None:
        self._boot, self._telegram, self._cards, self._heals = boot, telegram, cards, heals

    async def handle(self, message: Message, *, backlog: bool) -> None:
        name, owner = command(message), message.chat.id
        argument = " ".join((message.text or "").split()[1:])
        try:
            if name in ORDERS and backlog and message.date.timestamp() + 1 < self._boot.started:
                raise Refusal(tr("I ignored /{name}: it was sent while Pratique was not running.", name=name))
            if name in COMMANDS:
                with suppress(OSError):  # a full disk must not disable the switches
                    self._cards.audit.add(owner, f"command /{name} {argument}".strip())
            answer = await (self._store(message) if message.document else self._answer(owner, name, argument))
        except Refusal as refusal:
            answer = str(refusal)
        except OSError as error:
            answer = tr("That failed on the host: {cause}.", cause=error.strerror)
        with suppress(TelegramError):
            for piece, code in inert.pieces(inert.escaped(answer), inert=name in QUOTING):
                await self._telegram.send(owner, piece, code)

    async def _store(self, message: Message) -> str:
        assert message.document
        content, owner = await download(message.document), message.chat.id
        entry = self._cards.vault(owner).add(message.document.file_name or "file", content)
        self._cards.audit.add(owner, f"added to the vault: {entry.name}")
        return tr("It is in the vault. Telegram still has the copy that you sent, so delete that message.")

    async def _answer(self, owner: int, name: str | None, argument: str) -> str:
        places, cards, switches = self._boot.places, self._cards, Switches(self._boot.places)
        match name:
            case "restart" | "shutdown" | "kill":
                if name == "restart":
                    switches.resume(argument, self._boot.settings)
                with suppress(TelegramError, TimeoutError):
                    await asyncio.wait_for(self._telegram.send(owner, tr(ORDERS[name])), ORDER_REPLY_S)
                switches.order(name)
                return ""
            case "pause":
                switches.pause()
                return f"{tr(PAUSED)} {tr('Send /restart to go on.')}"
            case "status":
                waiting = len(cards.pending("owner = ?", owner)) + self._heals.waiting(owner)
                ours = tr(
                    "Waiting cards: {waiting}\nAudit log: {head}", waiting=waiting, head=cards.audit.head()
                )
                return f"{Health.read(places)}\n{(await spending(places)).summary}\n{ours}"
            case "spend":
                if (report := await spending(places)).days:
                    with suppress(TelegramError):
                        await self._telegram.bot.send_photo(owner, chart.png(report.days))
                return f"{report.summary}\n{report.breakdown}"
            case "revoke" if argument.lower().startswith("rule") and "@" not in argument:
                number = argument[len("rule") :].strip()
                cards.audit.add(owner, approvals.revoke(cards.standing.rules, owner, number))
                return approvals.listing(cards.standing.rules, self._boot.settings, owner)
            case "rules":
                return approvals.listing(cards.standing.rules, self._boot.settings, owner)
            case "revoke" | "readers":
                if name == "revoke":
                    cards.standing.revoke(owner, argument)
                more = tr("For rules that run while you are away, see /rules.")
                return f"{more}\n\n{cards.readers.listing(owner)}"
            case "remove" | "vault":
                if name == "remove":
                    cards.vault(owner).remove(argument)
                return cards.vault(owner).listing()
            case "heal":
                return self._heals.order(owner, argument)
        return "\n".join([tr(HELP), *(f"/{name} {tr(text)}" for name, text in COMMANDS.items())])


keep_old_names(__name__)
