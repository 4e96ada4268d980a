"""A rule's run that loses its IMAP connection, or meets a new UIDVALIDITY, still does its work."""

import asyncio
import imaplib
import time
from types import SimpleNamespace

import pytest
from assistant import ALICE, BOB, Assistant, letter
from mail_watching import Watching
from pratique.connectors.mail import client, smtp
from pratique.core import messages as m
from pratique.core.errors import Interrupted
from pratique.core.rules import Watches

pytestmark = pytest.mark.slow


@pytest.fixture
def a(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE_S", 0.01)
    assistant = Assistant(tmp_path, monkeypatch)
    assistant.watching = Watching(assistant.boot, assistant._send)
    yield assistant
    assistant.close()


def until_it_acts(a, code):
    if a.run(f"routine.on_mail('Rule', {code!r}, may_send_to=[{BOB!r}])"):
        a.tap("Approve")
    a.mailbox.deliver(letter(ALICE))
    a.watching.watches.replace(Watches(owner=1, watches=a.watches))
    a.watching.look()
    a.delays = lambda message: isinstance(message, m.Perform)
    assert not a.settle() and a.delayed


def cut(a, times):
    def fails(_command):
        if next(left, None):
            raise imaplib.IMAP4.abort

    left = iter([True] * times)
    a.mailbox.fails = fails


@pytest.mark.parametrize(("retry_s", "outcome"), [(60, "finished"), (0, "failed")])
@pytest.mark.parametrize("code", ["mail.archive(m)", f"mail.forward(m, {BOB!r})"])
def test_an_act_of_which_nothing_was_done_is_tried_again(a, monkeypatch, code, retry_s, outcome):
    monkeypatch.setattr(client, "RETRY_S", retry_s)
    until_it_acts(a, code)
    cut(a, 2)
    assert not a.catch_up() and a.outcomes[-1] == outcome
    assert len(a.sent) + len(a.mailbox.lists["Archive"]) == (outcome == "finished")


def test_a_mail_that_the_server_put_off_goes_out_once(a, monkeypatch):
    async def send(*args):
        if next(put_off, None):
            raise Interrupted("Try later.")
        await taken(*args)

    put_off, taken = iter([True] * 2), smtp.send
    monkeypatch.setattr(smtp, "send", send)
    until_it_acts(a, f"mail.forward(m, {BOB!r})")
    assert not a.catch_up() and a.outcomes[-1] == "finished" and len(a.sent) == 1


def test_an_act_that_may_have_been_done_is_not_tried_again(a):
    def fails(command):
        if "MOVE" in str(command).upper():
            moves.append(command)
            raise imaplib.IMAP4.abort

    until_it_acts(a, "mail.archive(m)")
    a.mailbox.fails, moves = fails, []
    assert not a.catch_up() and len(moves) == 1 and "Perhaps done" in a.said and ALICE in a.said


def test_a_read_is_tried_again_later(a):
    until_it_acts(a, "mail.mark(m, read=True)\nsay(str(mail.count()))")
    a.queue += a.delayed
    a.delays, a.delayed = (lambda message: isinstance(message, m.Read)), []
    a.settle()
    [(_, read)] = a.delayed
    a.delays, a.delayed = (lambda message: False), []
    a.requests.runs.on_result(m.Result(run=read.run, step=read.step, error="Cut.", later=True))
    [run] = a.deps.journal.due(1, time.time() + 60)
    a.requests.runs.take_up(run)
    assert not a.settle() and a.outcomes[-1] == "finished" and a.said == "🔔 Rule\n1"


@pytest.mark.parametrize("twins", [0, 1])
def test_an_act_finds_its_mail_under_a_new_uidvalidity_unless_it_has_a_twin(a, monkeypatch, twins):
    async def watch_meanwhile(_seconds):
        a.watching.look()

    monkeypatch.setattr(
        client, "asyncio", SimpleNamespace(sleep=watch_meanwhile, to_thread=asyncio.to_thread)
    )
    until_it_acts(a, "mail.archive(m)")
    if twins:
        a.inbox.append(a.inbox[0])
        a.mailbox.folders["INBOX"][2] = a.mailbox.folders["INBOX"][1]
    answer = a.mailbox.answer
    a.mailbox.answer = lambda command: answer(command).replace(b"UIDVALIDITY 1", b"UIDVALIDITY 2")
    [(_, act)] = a.delayed
    assert bool(a._connect(act).error) == bool(twins) and len(a.mailbox.lists["Archive"]) == 1 - twins
