"""An account's server and its own store, for the length of one call."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial

from ....core.config.accounts import FIRST
from ....core.config.boot import Boot
from ....core.errors import Interrupted, Refusal
from ....core.language import tr
from ....core.storage.store import Store
from ...logins import Grant, Secret, secret_of
from .. import compose, imap_login, smtp
from ..config import MailAccount, Mailbox
from ..folders import Folder, Folders, NoSuchFolder, Role
from ..places import Moves
from ..refs import Place
from .base import GONE, Server
from .imap.server import ImapServer


@dataclass
class Session:
    name: str  # the account's
    account: MailAccount
    server: Server
    store: Store

    @property
    def address(self) -> str:
        return self.account.address.lower()

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.store)

    @cached_property
    def folders(self) -> Folders:
        return self.server.folders()

    def folder_for(self, role: Role) -> Folder:
        return self.folders.with_role(role) or self.server.make(role)

    def insist_on(self, places: list[Place]) -> None:
        """For an act that needs them all. They share a folder."""
        if {place.uid for place in self.server.present(places)} != {place.uid for place in places}:
            with suppress(NoSuchFolder):
                if isinstance(self.server, ImapServer) and self.server.renumbered(places[0]):
                    raise Interrupted(tr(GONE))  # a rule's watch may yet note where they lie now
            raise Refusal(tr(GONE))


@dataclass
class Login:
    name: str
    account: MailAccount
    secret: Secret
    open_store: Callable[[], Store] = lambda: Store(":memory:")

    @property
    def graph_grant(self) -> Grant | None:
        return self.secret if self.account.login == "microsoft" and isinstance(self.secret, Grant) else None

    @contextmanager
    def session(self, *, keep: bool = True) -> Iterator[Session]:
        """It blocks, and is for one thread. With `keep`, the next may use the same login."""
        with ExitStack() as stack:
            store, server = stack.enter_context(closing(self.open_store())), None
            if grant := self.graph_grant:
                from . import graph  # most owners never need its HTTP client

                server = stack.enter_context(graph.opened(self.account, grant, store))
            else:
                with self.account.naming_its_keys():
                    box = stack.enter_context(imap_login.session(self.account, self.secret, keep=keep))
                server = ImapServer(box, self.account)
            yield Session(self.name, self.account, server, store)

    async def send(self, message: bytes, recipients: list[str]) -> None:
        """A Bcc header stays in the owner's copy, and does not go out."""
        if grant := self.graph_grant:
            from . import graph

            await graph.send(message, recipients, self.account, grant)
        else:
            with self.account.naming_its_keys():
                await smtp.send(compose.without_bcc(message), recipients, self.account, self.secret)


def _open_store(boot: Boot, name: str) -> Store:
    """Each account has its own, since folders' names and UIDs mean nothing outside it."""
    (folder := boot.places.state(boot.name)).mkdir(parents=True, exist_ok=True)
    return Store(folder / ("state.db" if name == FIRST else f"mail-{name}.db"))


def login(boot: Boot, name: str) -> Login:
    account = boot.settings.section(Mailbox).all[name]
    secret = secret_of(boot, "mail", name, account, account.address)
    return Login(name, account, secret, partial(_open_store, boot, name))
