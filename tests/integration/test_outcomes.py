"""Slow lines and failures of SMTP, HTTP and CalDAV: what times out, and when an outcome is unknown."""

import asyncio
import socket
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.controller import Controller
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from dovecot import free_port
from loopback import Handler, Server
from pratique.connectors import api
from pratique.connectors.calendar import dav
from pratique.connectors.mail import smtp
from pratique.core.errors import Interrupted, OutcomeUnknown, Refusal
from pratique.core.settings import Calendar, Mailbox

LARGE = b"Subject: s\r\n\r\n" + (b"A" * 76 + b"\r\n") * 100_000  # more than the kernel's buffers hold
END = b"\r\n.\r\n"


def failure(job, *args):
    """Whether its outcome is unknown, and its words."""
    with pytest.raises(Refusal) as refused:
        job(*args)
    return isinstance(refused.value, OutcomeUnknown), str(refused.value)


def send(url, message=b"Subject: s\r\n\r\nHi\r\n"):
    account = Mailbox(address="me@home.example", imap_url="imaps://home.example", smtp_url=url)
    asyncio.run(smtp.send(message, ["bob@b.example"], account, "password"))


class MailServer:
    """Takes one connection, agrees to all up to DATA, and leaves the rest to `take`."""

    def __init__(self, take, tls=None, start=b"354 go on"):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        self.url = f"{'smtps' if tls else 'smtp'}://127.0.0.1:{self._listener.getsockname()[1]}"
        self.got, self.done = bytearray(), threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(take, tls, start), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self._thread.join(10)
        self._listener.close()

    def _serve(self, take, tls, start):
        plain = self._listener.accept()[0]
        with tls.wrap_socket(plain, server_side=True) if tls else plain as self.line, suppress(OSError):
            self.line.sendall(b"220 ready\r\n")
            while (verb := self.line.recv(999)[:4].upper()) not in (b"DATA", b""):
                answers = {b"EHLO": b"250-here\r\n250 AUTH PLAIN", b"AUTH": b"235 ok"}
                self.line.sendall(answers.get(verb, b"250 ok") + b"\r\n")
            self.line.sendall(start + b"\r\n")
            take(self)

    def read(self, answer=b"", bytes_per_s=10**12):
        while not self.got.endswith(END) and (part := self.line.recv(65_536)):
            self.got += part
            time.sleep(len(part) / bytes_per_s)
        self.line.sendall(answer)


@pytest.fixture
def tls(tmp_path, monkeypatch):
    key, now, day = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), timedelta(1)
    name, host = x509.Name.from_rfc4514_string("CN=test"), x509.IPAddress(ip_address("127.0.0.1"))
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.SubjectAlternativeName([host]), critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    (path := tmp_path / "server.pem").write_bytes(made.public_bytes(pem) + private)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(path)
    return context


@pytest.mark.parametrize("secure", [False, True])
def test_a_large_mail_on_a_slow_line_is_sent_while_the_line_moves(monkeypatch, tls, secure):
    monkeypatch.setattr(smtp, "TIMEOUT_S", 1)
    monkeypatch.setattr(smtp, "LAST_ANSWER_S", 1, raising=False)
    with MailServer(lambda s: s.read(b"250 ok\r\n", 3_000_000), tls if secure else None) as server:
        send(server.url, LARGE)
    assert server.got == LARGE + b".\r\n"


@pytest.mark.parametrize("secure", [False, True])
def test_a_mail_that_stalls_is_reported_as_not_sent_and_does_not_arrive_later(monkeypatch, tls, secure):
    monkeypatch.setattr(smtp, "TIMEOUT_S", 1)
    with MailServer(lambda s: s.done.wait(20) and s.read(), tls if secure else None) as server:
        unknown, words = failure(send, server.url, LARGE)
    assert not unknown and "Nothing was sent" in words and server.got and not server.got.endswith(END)


def test_an_upload_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(smtp, "MAX_UPLOAD_S", 0.3)
    with MailServer(lambda s: s.read(bytes_per_s=2_000_000)) as server:
        assert "Nothing was sent" in failure(send, server.url, LARGE)[1]
    assert not server.got.endswith(END)


@pytest.mark.parametrize(
    ("take", "unknown", "words"),
    [
        (lambda s: s.read(), True, "may or may not"),
        (lambda s: s.read() or s.done.wait(20), True, "may or may not"),
        (lambda s: s.read(b"STRANGER\r\n"), True, "may or may not"),
        (lambda s: s.read(b"252 STRANGER\r\n"), True, "may or may not"),
        (lambda s: s.read(b"451 STRANGER\r\n"), False, "code 451. Nothing was sent"),
        (lambda s: s.read(b"554 STRANGER\r\n"), False, "code 554. Nothing was sent"),
        (lambda s: s.line.recv(99), False, "Nothing was sent"),
    ],
)
def test_a_mails_outcome_is_unknown_only_if_its_end_went_out_and_got_no_verdict(
    monkeypatch, take, unknown, words
):
    monkeypatch.setattr(smtp, "LAST_ANSWER_S", 1, raising=False)
    with MailServer(take) as server:
        found, text = failure(send, server.url, LARGE)
    assert found is unknown and words in text and "STRANGER" not in text


@pytest.mark.parametrize(("answer", "kind"), [(b"451 later", Interrupted), (b"554 never", Refusal)])
def test_only_a_passing_refusal_may_be_tried_again(answer, kind):
    with MailServer(lambda s: s.read(answer + b"\r\n")) as server, pytest.raises(Refusal) as caught:
        send(server.url)
    assert caught.type is kind


def test_a_server_that_refuses_to_start_gets_nothing():
    with MailServer(lambda s: s.read(), start=b"451 later") as server:
        assert failure(send, server.url) == (
            False,
            "The mail server refused the mail, with code 451. Nothing was sent.",
        )
    assert not server.got


def test_a_real_server_gets_each_line_as_it_was_and_refuses_a_large_mail_before_its_upload():
    got = []

    class Keep:
        async def handle_DATA(self, _server, _session, envelope):
            got.append(envelope.content)
            return "250 OK"

    (server := Controller(Keep(), "127.0.0.1", free_port(), data_size_limit=1000)).start()
    try:
        send(url := f"smtp://127.0.0.1:{server.port}", b".a\r\n.\r\nb\n.\nc\r.\r\xc3\x85\x0c.\r\n\r\n..d")
        assert "code 552" in failure(send, url, LARGE)[1]
    finally:
        server.stop()
    assert got == [b".a\r\n.\r\nb\r\n.\r\nc\r\n.\r\n\xc3\x85\x0c.\r\n\r\n..d\r\n"]


class AnyMethod(Handler):
    do_PROPFIND = do_PUT = do_DELETE = Handler.do_GET


def drip(count, gap_s=0.1):
    return (time.sleep(gap_s) or b" " for _ in range(count))


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(api, "PAUSE_S", 0)
    with Server() as server:
        server.RequestHandlerClass = AnyMethod

        def call(method, *answers, key="a"):
            server.faults[:] = answers
            return asyncio.run(api.Api("Shop", server.url, "", {"key": key}).call(method, "/"))

        yield call


def test_an_answer_may_take_long_but_not_fall_silent_or_take_for_ever(service, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT_S", 1)
    assert len(service("GET", (200, drip(15))).content) == 15
    assert "took too long" in failure(service, "GET", (200, drip(1, 3)))[1]
    monkeypatch.setattr(api, "MAX_REQUEST_S", 0.3)
    assert "took too long" in failure(service, "GET", (200, drip(15)))[1]


CUT = {"Content-Length": "99"}


@pytest.mark.parametrize(
    ("answer", "unknown"),
    [
        ((500, b""), True),
        ((None, b""), True),
        ((201, b"a", CUT), True),
        ((200, b"a" * 101), True),
        ((303, b"", {"Location": "/made"}), True),
        ((307, b"", {"Location": "/moved"}), False),
        ((400, b"a", CUT), False),
        ((400, b"a" * 101), False),
        ((429, b""), False),
    ],
)
def test_a_write_has_an_unknown_outcome_unless_it_was_turned_away_and_a_read_never(
    service, monkeypatch, answer, unknown
):
    monkeypatch.setattr(api, "MAX_BYTES", 100)
    for method in ("POST", "PUT"):
        assert failure(service, method, *[answer] * 3)[0] is unknown
    assert failure(service, "GET", *[answer] * 3)[0] is False


def test_a_key_that_cannot_be_sent_leaves_no_doubt(service):
    with pytest.raises(api.NotDone, match="character that no key has"):
        service("POST", key="a\nb")


class Dav(Server):
    """One calendar, at its root."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = AnyMethod

    def answer(self, _):
        kind = "<d:propstat><d:prop><d:resourcetype><c:calendar/></d:resourcetype></d:prop></d:propstat>"
        entry = f"<d:response><d:href>/</d:href>{kind}</d:response>"
        return 207, f"<d:multistatus {dav.XMLNS}>{entry}</d:multistatus>".encode()


@pytest.fixture
def calendar():
    with Dav() as server:

        def run(job, *answers):
            with dav.opened(Calendar(url=server.url.replace("//", "//me@")), "password") as collection:
                server.faults[:] = answers
                return job(collection)

        run.server = server
        yield run


WRITES = [lambda c: c.create("a", b"x"), lambda c: c.replace("a", b"x", "1"), lambda c: c.delete("a", "1")]


@pytest.mark.parametrize(
    ("status", "unknown"),
    [(None, True), (500, True), (504, True), (202, True), (401, False), (412, False), (507, False)],
)
def test_a_change_to_the_calendar_is_unknown_unless_the_server_refused_it(calendar, status, unknown):
    for write in WRITES:
        found, words = failure(calendar, write, (status, b""))
        assert found is unknown and ("may or may not" in words) is unknown
    assert failure(calendar, lambda c: c.get("a"), (status, b""))[0] is False


def test_a_change_that_the_server_confirmed_is_done_whatever_becomes_of_the_rest_of_its_answer(calendar):
    calendar(WRITES[0], (201, b"a", CUT))
    assert calendar.server.asked[-1].method == "PUT"


def test_a_change_that_found_no_server_is_surely_not_saved(calendar):
    def write(collection):
        calendar.server.__exit__()
        collection.create("a", b"x")

    assert failure(calendar, write) == (
        False,
        "The calendar failed (ConnectError). Check calendar.url, or try later.",
    )


@pytest.mark.parametrize("status", [None, 404])
def test_a_failure_after_an_earlier_change_is_not_reported_as_nothing_done(calendar, status):
    assert failure(calendar, lambda c: c.delete("a", "1") or c.get("b"), (204, b""), (status, b""))[0]


def test_a_calendar_that_answers_slowly_is_waited_for(calendar, monkeypatch):
    monkeypatch.setattr(dav, "TIMEOUT_S", 1)
    assert calendar(lambda c: c.get("a"), (200, drip(15), {"ETag": "1"})) == (b" " * 15, "1")
