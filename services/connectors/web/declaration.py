"""The public web. Whoever runs a site or a search engine sees what is asked, so both tools are sends."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from ...core.config.sections import Https, Section
from ...core.plugins.connector import Connector
from ...core.tools.base import Attachment, Kind, Record, Tool, Words


class Web(Section):
    searxng_url: Https | None = None
    brave: bool = False
    brave_url: Https = "https://api.search.brave.com"

    @model_validator(mode="after")
    def _one_engine(self) -> Self:
        if self.brave and self.searxng_url:
            raise ValueError("set either searxng_url or brave, not both")
        return self

    @property
    def needs_secrets(self) -> bool:
        return self.brave


def _query(text: str) -> str:
    if len(text) > 400 or len(text.split()) > 50:
        raise ValueError("may have at most 400 characters and 50 words")
    return text


class Hit(Record):
    title: str
    url: str
    text: str


class WebFetch(Tool, name="web.fetch", kind=Kind.SEND):
    returns = Attachment
    destination = ("url",)
    link = "url"
    url: Words


class WebSearch(Tool, name="web.search", kind=Kind.SEND):
    """`text` is a snippet, or the page for the first `read` (max 5): prefer that to fetching hits."""

    returns = list[Hit]
    searches = True
    destination = ("read",)  # the operator chose the engine, and the query is only what it gets to read
    query: Annotated[Words, AfterValidator(_query)]
    read: Annotated[int, Field(ge=0, le=5)] = 0

    @classmethod
    def enabled(cls, settings: Any) -> bool:
        return bool(settings.web and (settings.web.searxng_url or settings.web.brave))


CONNECTOR = Connector(
    section="web",
    config=Web,
    secrets=["brave_key"],
    tools=[WebFetch, WebSearch],
    carry_out="pratique.connectors.web.client:carry_out",
    check="pratique.connectors.web.check:check",
)
