"""Every address that is fetched here is a server of the test's own, and no other connection can be opened."""

import asyncio
import gzip
import socket
import ssl
import time
import tracemalloc
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from loopback import Connectors, Server
from outside.web import KEY, Engines
from plans import SECRET, by, execute
from pratique.connectors import api
from pratique.connectors.web import addresses, pages
from pratique.connectors.web.addresses import is_public
from pratique.connectors.web.client import PAGE
from pratique.core.errors import OutcomeUnknown, Refusal
from pratique.core.messages import Answer, Output
from pratique.core.settings import Settings
from pratique.orchestrator import jobs
from pratique.orchestrator.stores.journal import Step
from pratique.workers.documents import formats

OPEN, CLOSED = "127.0.0.2", "127.0.0.1"  # the guard is told that the first is public
HTML = {"Content-Type": "text/html"}


class Site(Server):
    def answer(self, asked):
        return self.pages.get(asked.path, (404, b"STRANGER"))


@pytest.fixture(scope="module")
def servers():
    with Site(OPEN) as site, Site(CLOSED) as private, Engines() as engines:
        yield site, private, engines


@pytest.fixture
def net(servers, monkeypatch):
    site, private, engines = servers
    for server in servers:
        server.asked.clear()
    site.pages, private.pages = {"/": (200, b"<p>Hello", HTML)}, {"/": (200, b"<p>Private", HTML)}
    engines.hits, engines.unresponsive, engines.json_enabled = [], [], True
    net = SimpleNamespace(site=site, private=private, engines=engines, url=f"http://site.test:{site.port}")
    net.names = {"site.test": [[OPEN]], "inside.test": [[CLOSED]], "mixed.test": [[OPEN, CLOSED]]}
    net.ours, connect, lookup = (
        {server.server_address for server in servers},
        socket.socket.connect,
        socket.getaddrinfo,
    )

    def resolve(host, port, *_, **__):
        """A name's answers come in turn, and the last one stays. No name server is asked."""
        host = host.decode() if isinstance(host, bytes) else host
        answers = net.names.get(host, [[host]])
        hosts = answers.pop(0) if answers[1:] else answers[0]
        return [
            e for h in hosts for e in lookup(h, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        ]

    def fenced(self, address):
        if address not in net.ours:
            raise ConnectionRefusedError
        connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", fenced)
    monkeypatch.setattr(addresses, "is_public", lambda address: address == OPEN or is_public(address))
    return net


def fetch(url):
    return asyncio.run(pages.fetch(url))


def refusal(url):
    with pytest.raises(Refusal) as refused:
        fetch(url)
    assert "STRANGER" not in str(refused.value).upper()
    return str(refused.value)


def test_not_even_a_broken_guard_gets_past_the_fence(net, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda _: True)
    net.ours.remove(net.private.server_address)
    assert "cannot be reached" in refusal(net.private.url) and net.private.asked == []


def test_only_addresses_of_the_public_internet_are_public(monkeypatch):
    """Only judged: nothing here connects."""
    link = [
        ("2a00:5:6:7::1", "ffff:ffff:ffff:ffff::", socket.AF_INET6),
        ("5.6.7.8", "255.255.255.255", socket.AF_INET),
    ]
    link += [("fe80::1%eth0", "ffff:ffff:ffff:ffff::", socket.AF_INET6)]
    ours = [SimpleNamespace(address=address, netmask=mask, family=family) for address, mask, family in link]
    monkeypatch.setattr(addresses.psutil, "net_if_addrs", lambda: {"eth0": ours})
    private = """0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 127.9.9.9 169.254.7.7 172.31.0.1 192.168.0.9 192.0.0.99
        192.0.2.1 192.88.99.1 198.18.0.1 224.0.1.1 240.0.0.1 255.255.255.255 :: ::1 ::10.1.2.3 ::ffff:10.1.2.3
        ::ffff:5.6.7.9 ::ffff:0:10.1.2.3 64:ff9b::10.1.2.3 64:ff9b::100.64.0.1 64:ff9b:1::5.6.7.9
        2002:a01:203:: 2001::a01:203 2001:db8::1 3fff::1 fd00::1 fe80::2%eth0 fec0::1 ff0e::1
        5.6.7.8 64:ff9b::5.6.7.8 2a00:5:6:7::99"""
    assert list(filter(is_public, private.split())) == []
    assert all(map(is_public, ["5.6.7.9", "100.128.0.1", "172.32.0.1", "2a00:5:6:8::1", "64:ff9b::5.6.7.9"]))


@pytest.mark.parametrize(
    "host", ["inside.test", "mixed.test", "127.0.0.1", "127.1", "2130706433", "0x7f.1", "017700000001"]
)
def test_a_private_address_is_refused_however_it_is_reached(net, monkeypatch, host):
    url = f"http://{host}:{net.private.port}/"
    net.site.pages["/go"] = 302, b"", {"Location": url}
    assert "private network" in refusal(url) and "private network" in refusal(f"{net.url}/go")
    assert net.private.asked == []
    monkeypatch.setattr(addresses, "is_public", lambda _: True)  # the control
    assert fetch(url).content == fetch(f"{net.url}/go").content == b"<p>Private"


def test_a_name_that_changes_its_answer_is_held_to_the_one_that_was_checked(net):
    net.names["site.test"] = [[OPEN], [CLOSED]]
    assert fetch(net.url).content == b"<p>Hello"
    assert net.site.asked[0].headers["Host"] == f"site.test:{net.site.port}"
    net.names["site.test"] = [[OPEN], [CLOSED]]
    net.site.pages["/go"] = 302, b"", {"Location": "/"}
    assert "private network" in refusal(f"{net.url}/go")


def test_an_address_that_is_no_plain_web_address_is_refused_also_in_a_redirect(net):
    here = f"site.test:{net.site.port}"
    causes = {
        f"ftp://{here}/stranger": "only web addresses",
        "file:///stranger": "only web addresses",
        "http://site.test:99999/": "only web addresses",
        f"http://me:stranger@{here}/": "password",
        f"http://[::ffff:{CLOSED}]:{net.private.port}/": "private network",
        "http://[stranger/": "not",
        "http://stranger.test/": "not found",
        f"http://{here}/stranger": "error 404",
        f"http://{here}/go": "more than 5 times",
    }
    for url, cause in causes.items():
        net.site.pages["/go"] = 307, b"", {"Location": url}
        assert cause in refusal(url) and cause in refusal(f"{net.url}/go"), url
    assert "only web addresses" in refusal("site.test")


def test_no_cookie_comes_back_and_no_proxy_is_used(net, monkeypatch):
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, net.private.url)
    net.site.pages["/go"] = 302, b"", {"Location": "/", "Set-Cookie": "id=1"}
    assert fetch(f"{net.url}/go").content == b"<p>Hello"
    assert [asked.headers["Cookie"] for asked in net.site.asked] == [None, None] and net.private.asked == []


def test_tls_is_verified_for_the_name(net, monkeypatch, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=site.test"), timedelta(1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName("site.test")]), critical=False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (path := tmp_path / "site.pem").write_bytes(
        made.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(path)
    secure = Site(OPEN)
    secure.socket, secure.pages = context.wrap_socket(secure.socket, server_side=True), net.site.pages
    with secure:
        net.ours.add(secure.server_address)
        net.names["other.test"] = [[OPEN]]
        assert "certificate" in refusal(f"https://site.test:{secure.port}/")
        monkeypatch.setattr(pages, "tls", lambda: ssl.create_default_context(cafile=path))
        assert fetch(f"https://site.test:{secure.port}/").content == b"<p>Hello"
        assert "certificate" in refusal(f"https://other.test:{secure.port}/")


def test_size_is_limited_before_and_after_decompression(net, monkeypatch):
    monkeypatch.setattr(pages, "MAX_BYTES", 100_000)
    zipped, bomb = HTML | {"Content-Encoding": "gzip"}, gzip.compress(bytes(20_000_000))
    net.site.pages = {
        "/fits": (200, gzip.compress(bytes(100_000)), zipped),
        "/endless": (200, iter(lambda: bytes(10_000), None)),
        "/bomb": (200, bomb, zipped),
        "/layers": (200, gzip.compress(bomb), {"Content-Encoding": "gzip, gzip"}),
        "/cut": (200, gzip.compress(b"Hello")[:-9], zipped),
        "/short": (200, b"Hello", {"Content-Length": "9"}),
    }
    assert len(fetch(f"{net.url}/fits").content) == 100_000 and "larger" in refusal(f"{net.url}/endless")
    tracemalloc.start()
    causes = [refusal(f"{net.url}/{path}") for path in ("bomb", "layers", "cut", "short")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "larger" in causes[0] and all("damaged" in cause for cause in causes[1:]) and peak < 5_000_000


def test_a_failed_fetch_has_an_unknown_outcome_only_if_a_site_took_the_request(net, monkeypatch):
    def unknown(url):
        with pytest.raises(Refusal) as refused:
            fetch(url)
        return isinstance(refused.value, OutcomeUnknown)

    monkeypatch.setattr(pages, "MAX_BYTES", 3)
    net.site.pages |= {"/500": (500, b""), "/cut": (None, b""), "/go": (302, b"", {"Location": "/gone"})}
    assert all(unknown(net.url + path) for path in ("/", "/500", "/cut", "/go"))
    assert not any(map(unknown, [f"{net.url}/gone", net.private.url, "http://nowhere.test/", "site.test"]))
    net.ours.remove(net.site.server_address)
    assert not unknown(net.url)


def test_a_page_that_drips_is_given_up(net, monkeypatch):
    monkeypatch.setattr(pages, "TIMEOUT_S", 0.2)
    net.site.pages["/"] = 200, (time.sleep(0.02) or b"x" for _ in range(500))
    assert "took longer" in refusal(net.url)


@pytest.mark.parametrize(
    ("path", "kind", "content", "name"),
    [
        (
            "/",
            'text/html; Charset="KOI8-R"',
            "<meta charset=utf-8><p>Привет".encode("koi8-r"),
            "site.test.html",
        ),
        ("/a.html", "text/html", "<meta charset=windows-1251><p>Привет".encode("cp1251"), "a.html"),
        ("/README.md", "text/html; charset=nonsense", "<b>Привет</b>".encode(), "README.md.html"),
        ("/a/b.txt", "text/plain; charset=shift_jis", "Привет".encode("shift_jis"), "b.txt"),
        ("/a/", "", "<script>x</script>Привет".encode(), "a.html"),
    ],
)
def test_a_page_becomes_text_by_its_type_and_charset(net, tmp_path, path, kind, content, name):
    net.site.pages[path] = 200, content, {"Content-Type": kind}
    result = Connectors(tmp_path, {}, web={})("web.fetch", url=f"{net.url}{path}?q=1#part")
    links = {"links": []} if name.endswith(".html") else {}
    assert formats.document(*result.files) == {"name": name, "text": "Привет", "whole": False} | links
    assert (result.answer.label.writers, result.answer.label.readers) == ({"anyone"}, None)


@pytest.fixture(params=["searxng", "brave"])
def search(request, net, tmp_path):
    url = net.engines.url
    web = {"searxng_url": url} if request.param == "searxng" else {"brave": True, "brave_url": url}
    connectors = Connectors(tmp_path, {"brave_key": KEY}, web=web)
    return lambda query, **more: connectors("web.search", query=query, **more)


def test_search_reads_the_first_pages_and_one_that_fails_leaves_its_snippet(net, search):
    assert search("nothing").answer.value == []
    net.site.pages["/odd"] = 200, b"\0\1", {"Content-Type": "application/x-odd"}
    urls = [net.private.url, net.url, f"{net.url}/gone", f"{net.url}/odd", *[net.url] * 9]
    net.engines.hits = [("An answer", None, ""), *(("A &amp; B", url, "snippet") for url in urls)]
    result = search("a & b=c", read=4)
    step = Step(key="s", tool="web.search", answer=result.answer)
    hits = jobs.value(
        None, None, step, Output(run="r", step="s", value=list(map(formats.document, result.files)))
    )
    assert [hit["text"] for hit in hits] == ["snippet", "Hello", *["snippet"] * 8] and hits[0][
        "title"
    ] == "A & B"
    assert net.engines.asked[-1].query["q"] == "a & b=c" and result.answer.items == [PAGE] * 10
    assert len(net.site.asked) == 3 and net.private.asked == []


def test_a_failed_search_has_an_unknown_outcome_only_if_the_engine_took_the_query(net, search, monkeypatch):
    monkeypatch.setattr(api, "PAUSE_S", 0)
    for faults, unknown in ([(500, b"")] * 3, True), ([(200, b"<html>")], True), ([(422, b"")], False):
        net.engines.faults += faults
        with pytest.raises(Refusal) as refused:
            search("tides")
        assert isinstance(refused.value, OutcomeUnknown) is unknown


def test_searxng_takes_a_query_as_words_and_its_failures_are_explained(net, tmp_path):
    web = Connectors(tmp_path, {}, web={"searxng_url": net.engines.url})
    assert web("web.search", query="!!").answer.value == []
    web("web.search", query="!!g :fr <3 hi! site:a")
    assert net.engines.asked[-1].query["q"] == "g fr 3 hi! site:a"
    net.engines.unresponsive = [["an engine", "timeout"]]
    with pytest.raises(Refusal, match="did not answer"):
        web("web.search", query="a")
    net.engines.json_enabled = False
    with pytest.raises(Refusal, match=r"search\.formats"):
        web("web.search", query="a")
    net.engines.faults.append((200, b"<html>"))
    with pytest.raises(Refusal, match="not as its service documents"):
        web("web.search", query="a")


def test_braves_second_is_sat_out_and_its_month_and_a_wrong_key_are_reported(net, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "PAUSE_S", 99)
    config = {"brave": True, "brave_url": net.engines.url}
    web = Connectors(tmp_path, {"brave_key": KEY}, web=config)
    net.engines.faults.append((429, {}, {"X-RateLimit-Remaining": "0, 900", "X-RateLimit-Reset": "0, 36000"}))
    assert web("web.search", query="a").answer.value == [] and len(net.engines.asked) == 2
    uncapped = {
        "X-RateLimit-Limit": "50, 0",
        "X-RateLimit-Remaining": "0, 0",
        "X-RateLimit-Reset": "0, 36000",
    }
    net.engines.faults.append((429, {}, uncapped))
    assert web("web.search", query="a").answer.value == []
    net.engines.faults.append((429, {}, {"X-RateLimit-Remaining": "1, 0", "X-RateLimit-Reset": "1, 36000"}))
    with pytest.raises(Refusal, match="in 10 hours"):
        web("web.search", query="a")
    for key in ("wrong", "“pasted”"):
        with pytest.raises(Refusal, match="Check the brave_key"):
            Connectors(tmp_path, {"brave_key": key}, web=config)("web.search", query="a")


def test_search_is_offered_only_with_an_engine():
    def settings(**config):
        return Settings.model_validate({"telegram": {"owners": [1]}} | config)

    assert not {"web.fetch", "web.search", "drive.search", "sms.send", "speak"} & settings().tools
    assert {"web.fetch", "web.search"} & settings(web={}).tools == {"web.fetch"}
    assert "web.search" in settings(web={"brave": True}).tools
    assert settings(web={"brave": True}).web.needs_secrets and not settings(web={}).web.needs_secrets


@pytest.mark.parametrize(
    ("plan", "rules"),
    [
        ("web.fetch('https://a.example')", []),
        ("web.search('tides', read=3)", []),
        ("web.search(public, read=3)", []),
        ("web.search(public + '.example/x')", ["Bait"]),
        ("web.search(secret)", ["Secrecy"]),
        ("web.search(mailed)", ["Secrecy"]),
        ("web.fetch('https://a.example/' + secret)", ["Secrecy"]),
        ("web.fetch('https://a.example/' + public)", ["Destination"]),
        ("if secret:\n    web.search('tides')", ["Secrecy"]),
    ],
)
def test_the_web_is_everyone(plan, rules):
    page = Answer(value={"name": "a", "text": "b"}, label=PAGE)
    answers = {"web.fetch": page, "web.search": Answer(value=[], label=PAGE, items=[])}
    outcome = execute(
        plan, answers=answers, public=("a", PAGE), secret=("b", SECRET), mailed=("c", by("e@e.example"))
    )
    assert outcome.error is None and len(outcome.calls) == 1
    assert [reason.partition(":")[0] for _, reasons in outcome.asked for reason in reasons] == rules
