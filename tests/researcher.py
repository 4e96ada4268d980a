"""An assistant with a web that lies in memory, whose delegate's planner is a function of its prompt."""

from assistant import Assistant
from pratique.connectors.web import client, pages
from pratique.core.errors import Refusal
from pratique.core.llm import metering
from pratique.core.messages import File
from pratique.orchestrator import planner

SITE = "https://rates.example"
PAGES = {
    f"{SITE}/": "<nav><a href='/about'>About</a></nav><a href='2030#top'>this year</a>, or https://b.example/x.",
    f"{SITE}/2030": "<p>The day rate is 950.",
    "https://b.example/x": "<p>More.",
    "https://typed.example/prices": "<p>Prices.",
}


class Words(str):
    """An answer, where the script otherwise has plans."""


class Researcher(Assistant):
    def __init__(self, home, monkeypatch):
        super().__init__(home, monkeypatch, web={"searxng_url": "https://search.example"})
        self.fetched, self.systems, self.usd = [], [], 0
        self.unscripted = lambda prompt: Words("Fine.")
        monkeypatch.setattr(pages, "fetch", self._fetch)
        monkeypatch.setattr(client, "_searxng", self._search)

    async def _fetch(self, url):
        self.fetched.append(url)
        if url not in PAGES:
            raise Refusal("That site answered with error 404.")
        return File(name="page.html", content_type="text/html", content=PAGES[url].encode(), url=url)

    async def _search(self, query, url):
        self.fetched.append(query)
        return [client.Found(url=f"{SITE}/", title="Rates", content="All rates.")]

    async def _planner(self, model, prompt, vocabulary, skills, headers, notes="", system=""):
        self.prompts.append(prompt)
        self.systems.append(system)
        metering.note(self.usd)
        said = self.script.pop(0) if self.script else self.unscripted(prompt)
        return str(said) if isinstance(said, Words) else planner.Code(said, "")
