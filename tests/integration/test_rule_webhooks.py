"""A rule's webhook, on a port of the test's own."""

import asyncio
import hmac
import logging
import socket
import sqlite3
import subprocess
import sys
from contextlib import suppress
from functools import wraps

import httpx
import pytest
from pratique.connectors.watching import webhook_server, webhooks
from pratique.connectors.watching.store import WatchStore
from pratique.core import settings
from pratique.core.errors import Refusal
from pratique.core.rules import Watch, Watches, WatchNews, WebhookCalled, WebhookTrigger
from pratique.core.runtime import listening
from pratique.core.storage.store import Store
from pratique.launcher.setup import doctor

RULE, OTHER, UNKNOWN = "a" * 32, "b" * 32, "c" * 32
# The example in GitHub's "Validating webhook deliveries".
SECRET, BODY = "It's a Secret to Everybody", "Hello, World!"
SIGNATURE = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Rig:
    def __init__(self):
        self.store, self.sent = Store(":memory:"), []
        self.watches = WatchStore(self.store)
        self.hooks = webhooks.Webhooks(self.store, self.watches, self.send, served=True)
        self.watch({RULE: SECRET, OTHER: "other"})
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.config = settings.Webhooks(url="https://hooks.example", port=free.getsockname()[1])

    def send(self, receiver, message, lane):
        self.sent.append(message)

    def watch(self, secrets):
        watches = [Watch(rule=id, since=1, trigger=WebhookTrigger(secret=its)) for id, its in secrets.items()]
        self.watches.replace(Watches(owner=1, watches=watches))

    @property
    def bodies(self):
        return [message.body for message in self.sent if isinstance(message, WebhookCalled)]

    @property
    def news(self):
        return [one.text for one in self.sent if isinstance(one, WatchNews) and one.rules == [RULE]]

    async def post(self, content=BODY, headers=(), *, path=RULE, secret=SECRET, **more):
        headers = dict(headers) | ({"Authorization": f"Bearer {secret}"} if secret else {})
        self.last = await self.http.post(f"/hooks/{path}", content=content, headers=headers, **more)
        return self.last.status_code

    async def begin(self, start):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.config.port)
        writer.write(start)
        return reader, writer


def served(test):
    async def run(rig, **fixtures):
        server = asyncio.create_task(webhook_server.serve(rig.hooks, rig.config))
        url = f"http://127.0.0.1:{rig.config.port}"
        try:
            async with httpx.AsyncClient(base_url=url, trust_env=False, verify=False) as rig.http:
                await test(rig, **fixtures)
        finally:
            server.cancel()
            with suppress(asyncio.CancelledError):
                await server

    return wraps(test)(lambda **fixtures: asyncio.run(run(**fixtures)))


@pytest.fixture
def rig():
    yield (rig := Rig())
    rig.store.close()


@served
async def test_each_way_to_give_the_secret_works_and_every_wrong_one_looks_the_same(rig, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "httpx"), caplog.set_level(logging.WARNING, "httpcore")
    signed = {"X-Hub-Signature-256": SIGNATURE}
    assert await rig.post() == await rig.post(headers=signed, secret="") == 200
    assert await rig.post(path=f"{OTHER}/other", secret="") == 200
    assert await rig.post(headers=signed | {"X-GitHub-Event": "ping"}, secret="") == 200
    assert rig.bodies == [BODY] * 3
    written, answers = rig.store.one("SELECT total_changes()")[0], set()
    unkeyed = {"X-Hub-Signature-256": f"sha256={hmac.new(b'', BODY.encode(), 'sha256').hexdigest()}"}
    for wrong in (
        {"secret": ""},
        {"secret": "other"},
        {"secret": SECRET[:-1]},
        {"path": UNKNOWN},
        {"path": UNKNOWN, "secret": "", "headers": unkeyed},
        {"path": f"{RULE}/öther", "secret": ""},
        {"path": "", "secret": ""},
        {"secret": "", "headers": signed, "content": "Changed"},
        {"secret": "", "headers": {"X-Hub-Signature-256": b"\xff", "X-GitHub-Event": "ping"}},
    ):
        answers.add((await rig.post(**wrong), rig.last.text))
    assert answers == {(404, f"{webhook_server.UNKNOWN}\n")} and len(rig.bodies) == 3
    assert rig.store.one("SELECT total_changes()")[0] == written and "other" not in caplog.text
    assert (await rig.http.get(f"/hooks/{OTHER}/other")).status_code == 405
    assert (await rig.http.post(f"/behind/hooks/hooks/{OTHER}/other/")).status_code == 200
    rig.watch({})
    assert await rig.post() == 404


@served
async def test_a_delivery_fires_once_and_is_confirmed_only_when_stored(rig, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(rig.hooks, "_send", full)
        assert await rig.post(headers={"Idempotency-Key": "1"}) == 503
    for name, id in [("Idempotency-Key", "1"), ("X-GitHub-Delivery", "2")] * 2:
        assert await rig.post(id, {name: id}) == 200
    assert await rig.post("3", {"Idempotency-Key": "1"}, path=OTHER, secret="other") == 200
    assert rig.bodies == ["1", "2", "3"]


@served
async def test_a_body_is_text_or_a_form_within_the_limit(rig):
    async def chunks():
        for _ in range(3):
            yield b"x" * 100_000

    for body in (
        b"name=J%C3%BCrgen+M&note=Hi%0D%0Apaid%3A+yes&x=",
        b"payload=%7B%22a%22%3A1%7D",
        b'{"a":"1+1=2"}',
    ):
        assert await rig.post(body, FORM) == 200
    assert await rig.post(None, files={"name": (None, "Jürgen"), "n": (None, "2")}) == 200
    assert await rig.post("\ufeffGrüße") == await rig.post("So 1+1=2", FORM) == 200
    assert rig.bodies == [
        *("name: Jürgen M\nnote: Hi\n  paid: yes\nx: ", '{"a":1}', '{"a":"1+1=2"}'),
        *("name: Jürgen\nn: 2", "Grüße", "So 1+1=2"),
    ]
    for body in ("Grüße".encode("cp1252"), "Hi".encode("utf-16-le"), b"name=J%FCrgen"):
        assert await rig.post(body, FORM) == 415 and "UTF-8" in rig.last.text
    assert await rig.post(None, files={"f": ("a.txt", b"A")}) == 400
    assert await rig.post("x", {"Content-Type": "multipart/form-data; boundary=b"}) == 400
    assert await rig.post(b"x" * 256_000, FORM) == 200
    assert await rig.post(b"x" * 256_001) == await rig.post(chunks()) == 413 and len(rig.bodies) == 7


@served
async def test_only_a_rules_own_calls_count_toward_its_rate(rig):
    assert {await rig.post(secret="wrong") for _ in range(70)} == {404}
    assert [await rig.post() for _ in range(62)] == [200] * 60 + [429] * 2
    assert 0 < int(rig.last.headers["Retry-After"]) <= 60 and len(rig.news) == 2
    assert rig.news[1] == "Its webhook is called too often. I refuse calls beyond 60 a minute or 2000 a day."
    assert await rig.post(path=OTHER, secret="other") == 200
    rig.store.run("UPDATE webhook_calls SET at = at - 61")
    assert await rig.post() == 200
    for _ in range(6):
        rig.store.run("INSERT INTO webhook_calls SELECT rule, NULL, at - 61 FROM webhook_calls")
    assert await rig.post() == 429 and int(rig.last.headers["Retry-After"]) > 80_000


@served
async def test_slow_clients_are_dropped_and_lock_nobody_out(rig, monkeypatch):
    async def dropped(reader):
        with suppress(ConnectionError):
            assert await reader.read() == b""

    monkeypatch.setattr(listening, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(listening, "CONNECTION_S", 1.5)
    head = f"POST /hooks/{OTHER}/other HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nHalf".encode()
    slow = [await rig.begin(start) for start in (b"", b"", head[:20], head)]
    assert await rig.post() == 200
    await asyncio.wait_for(dropped(slow[0][0]), 1)
    for reader, writer in slow:
        await asyncio.wait_for(dropped(reader), 5)
        writer.close()
    assert rig.bodies == [BODY]


def test_the_owner_hears_once_that_it_is_open_and_if_the_section_is_gone(rig):
    for is_served in (True, False, False):
        webhooks.Webhooks(rig.store, rig.watches, rig.send, served=is_served)
    assert rig.news == [
        "Its webhook takes calls. The control bot has its address and secret.",
        "Nobody can call it, because config.toml has no [webhooks].",
    ]


def test_a_port_in_use_is_named(rig):
    taken = rf"port {rig.config.port} of 127.0.0.1 \(Address already in use\). Change webhooks.port"
    with socket.create_server(("127.0.0.1", rig.config.port)), pytest.raises(Refusal, match=taken):
        webhook_server.serve(rig.hooks, rig.config)
    with socket.create_server(("127.0.0.1", rig.config.port)), pytest.raises(Refusal, match=taken):
        doctor._webhooks(rig.config, is_running=False)
    assert "is free" in doctor._webhooks(rig.config, is_running=False)


def test_the_connectors_load_no_web_server_and_no_feed_parser():
    heavy = {"uvicorn", "starlette", "feedparser"}
    code = f"import sys, pratique.connectors.__main__; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
