"""The one table: services, what each may hold and reach, and what each may say to whom.

Redis users, queues, sandboxes and the table in the docs all derive from it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..moved import keep_old_names
from . import messages as m
from . import rules
from .config.models import Role
from .oauth.needs import SignInNeeded

if TYPE_CHECKING:
    from .settings import Settings


@dataclass(frozen=True)
class Service:
    network: bool
    secrets: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()  # which of the watchdog's sockets it can see
    daemon: tuple[str, ...] = ()  # and which of the sandbox daemon's


# A connector declares its own secrets. An in-tree one, which has no `Connector`, names them here.
IN_TREE: dict[str, tuple[str, ...]] = {
    # As in "github": ("github_token",),
}
# The watchdog's sockets for model calls, and the key under [models] that names each one's model.
MODELS: dict[str, Role] = {"planner": "planner", "worker": "worker", "private": "private", "healer": "worker"}
SERVICES = {
    "chat": Service(network=True, secrets=("chat_token",)),
    "orchestrator": Service(network=False, sockets=("planner",)),
    "workers": Service(network=False, sockets=("worker", "private")),
    "backchannel": Service(
        network=True, secrets=("control_token", "vault_key"), sockets=("control",), daemon=("branches",)
    ),
    "connectors": Service(network=True),  # `running` adds the secrets of the connectors that are set up
    # `running` gives it the keys of the providers that are used.
    "watchdog": Service(network=True, secrets=("anthropic_key",), sockets=(*MODELS, "control")),
}
# Each of these runs only if config.toml has a section of its name.
OPTIONAL = {"healer": Service(network=False, sockets=("healer",), daemon=("commands",))}
EVERY = SERVICES | OPTIONAL


@dataclass(frozen=True)
class Edge:
    sender: str
    receiver: str
    messages: tuple[type[m.Message], ...] = ()  # and Receipt, which every edge carries

    @property
    def queue(self) -> str:
        """The Redis list. These lists are the only keys that Pratique uses."""
        return f"pratique.{self.sender}.{self.receiver}"

    def message_type(self, name: str) -> type[m.Message] | None:
        kinds: list[type[m.Message]] = [*self.messages, m.Receipt]
        return next((kind for kind in kinds if kind.__name__ == name), None)


WATCHED = (rules.MailArrived, rules.PageFetched, rules.WebhookCalled, rules.WatchNews)
EDGES = [
    Edge("chat", "orchestrator", (m.Request, m.Command, m.Undo, m.RuleTap, m.Fault)),
    Edge("orchestrator", "chat", (m.Reply, m.Progress)),
    Edge("orchestrator", "workers", (m.Question, m.Parse, m.Job, m.Cancel)),
    Edge("workers", "orchestrator", (m.Output, m.Fault)),
    Edge("orchestrator", "connectors", (m.Read,)),
    Edge("connectors", "orchestrator", (m.Result, *WATCHED, m.Fault)),
    Edge("orchestrator", "backchannel", (m.Act, m.Cancel, m.ModelUse, rules.Rules, m.Fault)),
    Edge("backchannel", "orchestrator", (m.Verdict, m.Opened, m.KnownSenders)),
    Edge("backchannel", "connectors", (m.Perform, rules.Watches)),
    Edge("connectors", "backchannel", (SignInNeeded,)),
    Edge("watchdog", "backchannel", (m.Alert, m.Fault)),
    Edge("backchannel", "watchdog"),
    Edge("backchannel", "healer", (m.Heal,)),
    Edge("healer", "backchannel", (m.Healed,)),
]
# The workers on another machine go by this and the machine's name, and have a pair of edges of their own.
AWAY = "workers-"
GATEWAY = "gateway"  # carries their connections to Redis and to the watchdog's `worker` socket


def admit(machines: Iterable[str]) -> None:
    """Make these, each a name that starts with `AWAY`, the other machines that this process knows of."""
    EDGES[:] = [edge for edge in EDGES if AWAY not in edge.queue]
    for name in machines:
        EDGES.append(Edge("orchestrator", name, between("orchestrator", "workers").messages))
        EDGES.append(Edge(name, "orchestrator", (m.Output,)))


def role(name: str) -> Service:
    return EVERY["workers" if name.startswith(AWAY) else name]


def running(settings: "Settings") -> dict[str, Service]:
    secrets = tuple(name for section in settings.connectors for name in settings.secrets_of(section))
    optional = {name: service for name, service in OPTIONAL.items() if getattr(settings, name)}
    given = {"connectors": secrets, "watchdog": settings.model_secrets}
    return SERVICES | {name: replace(SERVICES[name], secrets=its) for name, its in given.items()} | optional


def inbound(service: str) -> list[Edge]:
    return [edge for edge in EDGES if edge.receiver == service]


def outbound(service: str) -> list[Edge]:
    return [edge for edge in EDGES if edge.sender == service]


def between(sender: str, receiver: str) -> Edge:
    return {edge.receiver: edge for edge in outbound(sender)}[receiver]


keep_old_names(__name__)
