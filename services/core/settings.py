"""`config.toml`. A section that is not named here is a connector's, and loads that connector."""

from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails

from ..moved import keep_old_names
from .config.accounts import usable
from .config.healer import Healer
from .config.mcp import McpServer
from .config.models import ROLES, Choice, Provider, ProviderName, Role, choice, with_hosted_defaults
from .config.models import Models as Models
from .config.models import Price as Price
from .config.sections import Https, Section, Usd
from .language import shipped
from .plugins import loader
from .plugins.connector import Connector, InvalidConnector
from .tools.registry import BUILT_IN, TOOLS
from .topology import IN_TREE

# An in-tree connector's import goes below this line, which stands for `from .tools import ...`.

AnySection = TypeVar("AnySection", bound=Section)


class Telegram(Section):
    owners: Annotated[list[int], Field(min_length=1)]
    api_url: Https = "https://api.telegram.org"
    webhook_url: Https | None = None  # without it, the main bot polls
    webhook_host: IPvAnyAddress = IPv4Address("127.0.0.1")
    webhook_port: Annotated[int, Field(ge=1, le=65535)] = 8080


def _is_shipped(code: str) -> str:
    if code not in shipped():
        raise ValueError(
            f"must be one of {', '.join(shipped())}; leave it out to follow the owner's Telegram app"
        )
    return code


class Webhooks(Section):
    url: Https  # under which callers reach the port, as through a reverse proxy
    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: Annotated[int, Field(ge=1, le=65535)] = 8081


class Budget(Section):
    run_usd: Usd = 3.0
    delegate_usd: Usd = 1.0  # once a delegate has spent this, it must answer
    daily_usd: Usd = 5.0
    monthly_usd: Usd = 100.0
    rules_share: Annotated[float, Field(gt=0, le=1)] = 0.5  # of those two, for what outsiders can set off
    heartbeat_minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 60


class Voice(Section):
    model: Annotated[str, Field(min_length=1)] = "small"  # the launcher turns it into a folder for services


Mode = Literal["flow", "conjunction", "taint", "always"]


class Policy(Section):
    mode: Mode = "flow"
    acts_per_hour: Annotated[int, Field(ge=1)] = 120
    allow_unconfined_parsers: bool = False  # where the host lacks seccomp


class Compute(Section):
    seconds: Annotated[float, Field(gt=0, le=60)] = 5
    memory_mb: Annotated[int, Field(ge=1, le=1000)] = 10


class Recall(Section):
    days: Annotated[int, Field(ge=0, le=36_500)] = 365  # for which conversations are kept


class Flower(Section):
    port: Annotated[int, Field(ge=0, le=65535)] = 0  # 0: any free port


def _connector_section(named: tuple[str, Any]) -> Any:
    name, value = named
    if value is None and loader.claims(name):
        return None
    if (connector := loader.find(name)) is None:
        unknown = InitErrorDetails(type="extra_forbidden", input=value)
        raise ValidationError.from_exception_data(name, [unknown])
    if hasattr(Settings, name) and name not in ("mail", "mcp"):
        raise InvalidConnector(f"Pratique uses the name `{name}` itself, so this connector needs another.")
    return TypeAdapter(connector.config).validate_python(value)


def _in_tree(name: str) -> Connector:
    return Connector(section=name, secrets=IN_TREE[name], carry_out=f"pratique.connectors.{name}:carry_out")


class Settings(Section):
    """`settings.NAME` is a connector's section, or None if it is installed and the config lacks it."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_connector_section)]] = Field(init=False)

    timezone: ZoneInfo = ZoneInfo("UTC")
    language: Annotated[str, AfterValidator(_is_shipped)] | None = None  # of fixed texts
    currency: Annotated[str, Field(pattern=r"^[A-Z]{3}$")] = "EUR"
    redis_url: Annotated[str, Field(pattern=r"^(rediss?|unix)://")] | None = None
    telegram: Telegram
    models: Models = Models()
    providers: Annotated[dict[ProviderName, Provider], BeforeValidator(with_hosted_defaults)] = Field(
        default_factory=dict
    )
    budget: Budget = Budget()
    prices: dict[str, Price] = Field(default_factory=dict)
    # An in-tree connector's section is a field, and goes below this example:
    #    github: GitHub | None = None
    healer: Healer | None = None
    policy: Policy = Policy()
    compute: Compute = Compute()
    recall: Recall = Recall()
    flower: Flower = Flower()
    voice: Voice | None = None
    webhooks: Webhooks | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_the_sections(cls, config: Any) -> Any:
        """pydantic does not tell the validator of an extra value what its key is."""
        if not isinstance(config, dict):
            return config
        return {key: value if key in cls.model_fields else (key, value) for key, value in config.items()}

    @model_validator(mode="after")
    def _accounts_have_owners(self) -> Self:
        for section in ("mail", "calendar", "drive"):
            for account in getattr(self.sections.get(section), "all", {}).values():
                if account.owner not in (None, *self.telegram.owners):
                    raise ValueError(f"the owner {account.owner} under [{section}] is not in telegram.owners")
        return self

    @model_validator(mode="after")
    def _models_have_providers(self) -> Self:
        for role in ROLES:
            try:
                if id := getattr(self.models, role):
                    choice(id, self.models, self.providers)
            except ValueError as error:
                raise ValueError(f"models.{role}: {error}") from None
        return self

    @property
    def choices(self) -> dict[Role, Choice]:
        """The model of each role that has one."""
        named = {role: id for role in ROLES if (id := getattr(self.models, role))}
        return {role: choice(id, self.models, self.providers) for role, id in named.items()}

    @property
    def model_secrets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(its.secret for its in self.choices.values() if its.secret))

    if not TYPE_CHECKING:  # or a misspelt attribute would pass the type check

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name in self.model_extra or not loader.claims(name):
                return super().__getattr__(name)
            return None

    @property
    def sections(self) -> dict[str, Any]:
        """Those of the connectors that are set up: ours in the manual's order, and then others' by name."""
        found = self.__pydantic_extra__ | {name: getattr(self, name) for name in IN_TREE}
        names = dict.fromkeys([*BUILT_IN.values(), *sorted(found)])
        return {name: found[name] for name in names if found.get(name)}

    def section(self, kind: type[AnySection]) -> AnySection:
        """A connector's own section, by its class."""
        for section in self.sections.values():
            if type(section) is kind:
                return section
        raise LookupError(f"The config has no section of the class {kind.__name__}.")

    @property
    def mail(self) -> Any:
        """The gate and `init` read the mailbox's address, without importing its connector."""
        return self.sections.get("mail")

    def mail_accounts(self, owner: int) -> list[Any]:
        """Those that this owner may use."""
        return list(usable(self.mail.all, owner).values()) if self.mail else []

    @property
    def mcp(self) -> dict[str, McpServer]:
        servers: dict[str, McpServer] = self.sections.get("mcp", {})
        return servers

    @property
    def connectors(self) -> dict[str, Connector]:
        """Those that are set up, by section."""
        return {name: _in_tree(name) if name in IN_TREE else loader.loaded(name) for name in self.sections}

    def secrets_of(self, section: str) -> tuple[str, ...]:
        """Those that a connector which is set up is given."""
        config, connector = self.sections[section], self.connectors[section]
        ours = isinstance(config, Section) and type(config).__module__.startswith("pratique.")
        return config.secret_names(connector.secrets) if ours else tuple(connector.secrets)

    def without_third_parties(self) -> Self:
        """For a program that is no service: reading these back runs no third party's code."""
        theirs = {connector.section for connector in loader.loaded_third_parties()}
        return self.model_validate({name: value for name, value in self if name not in theirs})

    def declare_tools(self) -> None:
        """Those that depend on the config, such as an MCP server's. Every service does so as it starts."""
        for name, connector in self.connectors.items():
            if connector.declare_tools:
                connector.declare_tools(self.sections[name])

    @property
    def tools(self) -> frozenset[str]:
        """The names of those that plans may call."""
        return frozenset(name for name, tool in TOOLS.items() if not tool.internal and tool.enabled(self))


keep_old_names(__name__)
