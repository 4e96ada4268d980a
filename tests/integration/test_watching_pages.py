"""The connectors' side of a watched page. As in test_web.py, only the test's own servers can be reached."""

import asyncio
import socket
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest
from loopback import Server
from pratique.connectors.watching import pages
from pratique.connectors.watching.store import WatchStore
from pratique.connectors.web import addresses
from pratique.core.rules import PageFetched, PageTrigger, Watch, Watches
from pratique.core.storage.store import Store

OPEN, CLOSED = "127.0.0.2", "127.0.0.1"  # the guard is told that the first is public
MONDAY = "Mon, 07 Jan 2030 09:00:00 GMT"


class Site(Server):
    def answer(self, asked):
        page = self.pages.get(asked.path, (404, b"STRANGER"))
        return page(asked) if callable(page) else page


class Rig:
    def __init__(self, site, private):
        self.site, self.private, self.store = site, private, Store(":memory:")
        self.now, self.sent, self.jobs = time.time(), [], []
        self.restart()

    def restart(self, allowed=True):
        self.watches = WatchStore(self.store)
        self.pages = pages.Pages(self.store, self.watches, self.send, self.jobs.append, allowed=allowed)

    def send(self, receiver, message, lane):
        self.sent.append(message)

    def watch(self, *paths, since=1, minutes=60, **more):
        triggers = {path: PageTrigger(url=self.site.url + path, every_minutes=minutes) for path in paths}
        watches = [Watch(rule=path, since=since, trigger=trigger) for path, trigger in triggers.items()]
        self.watches.replace(Watches(owner=1, watches=watches, **more))

    def after(self, minutes):
        """The pages and the news that are sent then."""

        async def visit():
            self.pages.start_due()
            await asyncio.gather(*self.jobs)

        self.now += minutes * 60
        self.sent.clear(), self.jobs.clear(), self.site.asked.clear()
        asyncio.run(visit())
        return [one.page.content if isinstance(one, PageFetched) else one.text for one in self.sent]


@pytest.fixture(scope="module")
def servers():
    with Site(OPEN) as site, Site(CLOSED) as private:
        yield site, private


@pytest.fixture
def rig(servers, monkeypatch):
    ours, connect = {server.server_address for server in servers}, socket.socket.connect

    def fenced(self, address):
        if address not in ours:
            raise ConnectionRefusedError
        connect(self, address)

    for server in servers:
        server.pages, server.asked = {"/": (200, b"One")}, []
    rig = Rig(*servers)
    monkeypatch.setattr(socket.socket, "connect", fenced)
    monkeypatch.setattr(addresses, "is_public", lambda address: address == OPEN)
    monkeypatch.setattr(pages, "time", SimpleNamespace(time=lambda: rig.now))
    yield rig
    rig.store.close()


def test_a_page_is_fetched_in_its_turn_across_restarts_and_sent_when_it_changes(rig):
    rig.watch("/")
    assert rig.after(0) == [b"One"]
    rig.restart()
    assert rig.after(59) == rig.site.asked == []
    assert rig.after(1) == [] and len(rig.site.asked) == 1
    rig.site.pages["/"] = 200, b"Two"
    assert rig.after(-600) == [b"Two"]  # the clock was set back
    rig.watch("/", since=2)
    assert rig.after(0) == [b"Two"] and rig.sent[0].since == 2
    rig.watch()
    assert rig.after(60) == rig.site.asked == rig.store.all("SELECT * FROM page_checks") == []


@pytest.mark.parametrize(
    ("given", "asked", "value"),
    [("ETag", "If-None-Match", 'W/"1"'), ("Last-Modified", "If-Modified-Since", MONDAY)],
)
def test_conditions_go_to_the_address_that_gave_them(rig, given, asked, value):
    def page(request):
        return (304, b"") if request.headers[asked] == value else (200, request.path.encode(), {given: value})

    rig.site.pages = {"/": (301, b"", {"Location": "/a"}), "/a": page, "/b": page}
    rig.watch("/")
    assert rig.after(0) == [b"/a"] and rig.sent[0].page.url == f"{rig.site.url}/a"
    for _ in range(2):
        assert rig.after(60) == [] and [one.headers[asked] for one in rig.site.asked] == [None, value]
    rig.site.pages["/"] = 302, b"", {"Location": "/b"}
    assert rig.after(60) == [b"/b"]


def test_a_tag_that_cannot_be_sent_back_is_not(rig):
    rig.site.pages["/"] = 200, b"One", {"ETag": '"ü"'}
    rig.watch("/"), rig.after(0)
    rig.site.pages["/"] = 200, b"Two"
    assert rig.after(60) == [b"Two"]


def test_a_redirect_to_a_private_address_is_refused_and_told_at_once(rig, monkeypatch):
    rig.site.pages["/"] = 302, b"", {"Location": rig.private.url}
    rig.watch("/")
    assert rig.after(0) == [
        "I cannot fetch its page. That address leads to a private network. I fetch public pages only. "
        "I keep trying, and will tell you when it works."
    ]
    assert rig.after(5) == rig.private.asked == []
    monkeypatch.setattr(addresses, "is_public", lambda _: True)  # the control
    assert rig.after(5) == [b"One"] and len(rig.private.asked) == 1


def test_only_a_lasting_failure_is_told_and_then_its_end(rig):
    rig.watch("/"), rig.after(0)
    rig.site.faults.append((500, b"STRANGER"))
    assert rig.after(60) == rig.after(5) == [] and rig.site.asked
    rig.site.pages.clear()
    assert [rig.after(minutes) for minutes in (60, 5, 5, 10)] == [[]] * 4
    [told] = rig.after(20)
    assert "error 404" in told and "STRANGER" not in told
    rig.restart()
    assert rig.after(60) == []
    rig.site.pages["/"] = 200, b"One"
    assert rig.after(60) == ["I can fetch its page again."] and rig.after(60) == []


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(rig, as_date):
    rig.watch("/", minutes=1), rig.after(0)
    date = format_datetime(datetime.now(UTC) + timedelta(minutes=20), usegmt=True)
    rig.site.faults.append((429, b"", {"Retry-After": date if as_date else "1200"}))
    assert rig.after(1) == rig.after(19) == rig.site.asked == []
    assert rig.after(1) == [] and rig.site.asked
    rig.site.faults.append((503, b"", {"Retry-After": "9" * 400}))
    assert "error 503" in rig.after(1)[0] and rig.after(7 * 24 * 60) == ["I can fetch its page again."]


def test_a_slow_site_delays_no_other(rig, monkeypatch):
    heard = threading.Event()
    rig.site.pages["/slow"] = lambda _: (200, b"Slow" if heard.wait(5) else b"It held the other up")
    monkeypatch.setattr(rig.pages, "_send", lambda *call: (rig.send(*call), heard.set()))
    rig.watch("/slow", "/")
    assert rig.after(0) == [b"One", b"Slow"]


def test_a_page_that_could_not_be_passed_on_is_not_noted_as_fetched(rig, monkeypatch):
    def full(*_):
        raise OSError

    monkeypatch.setattr(pages, "FIRST_RETRY_S", 0)
    monkeypatch.setattr(rig.pages, "_send", full)
    rig.watch("/"), rig.after(0), rig.restart()
    assert rig.after(0) == [b"One"]


def test_with_no_web_section_nothing_is_fetched_and_the_owner_is_told(rig):
    rig.restart(allowed=False)
    rig.site.pages.clear()
    rig.watch("/")
    assert "has no [web]" in rig.after(0)[0] and rig.site.asked == []
    rig.restart(), rig.watch("/", since=2, language="de")
    assert "Fehler 404" in rig.after(0)[0]
