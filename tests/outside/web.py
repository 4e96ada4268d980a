"""SearXNG's and Brave's search APIs, on one server."""

from contextlib import contextmanager

from loopback import Server

KEY = "demo-brave-key"


class Engines(Server):
    """`hits` are (title, url, snippet)."""

    hits = ()
    unresponsive = ()
    json_enabled = True

    def answer(self, asked):
        if asked.path == "/search":
            return self._searxng(asked.query)
        return self._brave(asked) if asked.path == "/res/v1/web/search" else (404, b"")

    def _searxng(self, query):
        if query.get("format") != "json" or not self.json_enabled:
            return 403, b"<h1>Forbidden</h1>"
        if not query.get("q"):
            return 400, {"error": "No query"}
        if any(word.startswith("!!") for word in query["q"].split()):
            return 302, b"", {"Location": self.url}
        results = [{"title": title, "url": url, "content": text} for title, url, text in self.hits]
        return 200, {"query": query["q"], "results": results, "unresponsive_engines": self.unresponsive}

    def _brave(self, asked):
        if asked.headers["X-Subscription-Token"] != KEY:
            return 422, {"type": "ErrorResponse", "error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}
        mark = "{}" if asked.query.get("text_decorations") == "false" else "<strong>{}</strong>"
        results = [
            {"title": title, "url": url, "description": mark.format(text)} for title, url, text in self.hits
        ]
        return 200, {"type": "search"} | ({"web": {"type": "search", "results": results}} if results else {})


@contextmanager
def serving(system):
    with Engines() as engines:
        system.config["web"] = {"searxng_url": engines.url}
        yield engines
