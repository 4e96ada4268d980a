"""Delivers mail to a real Dovecot while it kills the processes of a real `pratique up` and cuts its IMAP
connections. Three rules are at work: one books each mail, one passes invoices on, and one files each mail.

Telegram, Anthropic and SMTP are local stand-ins, and the model is scripted. The seed fixes the order of the
blows and the odds of a cut, but not the timing.
"""

import argparse
import json
import random
import re
import socket
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from pratique.launcher.demo import anthropic, telegram
from pratique.launcher.demo.stage import ADDRESS, AUTHSERV_ID, OWNER, Stage, until

from . import chaos

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # it shares the tests' Dovecot and relay
import dovecot
import imap_relay

BOOKS = "books@tax.example"
RULES = """
routine.on_mail('Book', "expense.add(1, extract('Repeat', m.subject, str))")
routine.on_mail('Send', "mail.forward(m, {to!r})", subject='invoice', may_send_to={to!r}, per_day={most})
routine.on_mail('File', 'mail.archive(m)')
"""
BLOWS = [*chaos.VICTIMS, "launcher", "connections", "uidvalidity"]
INVOICE_EVERY = 5
CUT_ODDS = 0.002  # for each IMAP command
STALLED_S = 100
NUMBER = re.compile(r"\b(?:Note|Invoice) n(\d+)\b")


def letter(n: int) -> bytes:
    head = [
        f"Authentication-Results: {AUTHSERV_ID}; dmarc=pass header.from=shop.example",
        f"From: seller{n % 7}@shop.example",
        f"To: {ADDRESS}",
        f"Subject: {'Note' if n % INVOICE_EVERY else 'Invoice'} n{n}",
        f"Message-ID: <{n}@shop.example>",
    ]
    return "\r\n".join([*head, "", "Pay at https://shop.example/pay", ""]).encode()


class CuttingRelay(imap_relay.Relay):
    """It may hang up on a command, before or after Dovecot has carried it out."""

    def __init__(self, behind: dovecot.Dovecot, seed: int) -> None:
        super().__init__(behind)
        self.dice, self.odds, self.cuts = random.Random(seed), 0.0, 0

    def _perhaps_cut(self) -> None:
        if self.dice.random() < self.odds / 2:
            self.cuts += 1
            raise ConnectionResetError

    def carry_out(self, session: imap_relay.Session, command: imap_relay.Command) -> list[str]:
        self._perhaps_cut()
        lines = session.ask(command)
        self._perhaps_cut()
        return lines

    def cut_all(self) -> None:
        for session in list(self.sessions):
            with suppress(OSError):
                session.client.connection.shutdown(socket.SHUT_RDWR)
                self.cuts += 1


class Home(Stage):
    """Its owner approves the card of a rule, and denies any other."""

    def __init__(self, home: Path, seed: int, per_day: int) -> None:
        plan = RULES.format(to=BOOKS, most=per_day)
        super().__init__(home, anthropic.Scripted(lambda _: plan, lambda _, data: data), [])
        settings = dovecot.ACCOUNTS + dovecot.namespace(folders=dovecot.SPECIAL_USE)
        self.server = self.enter_context(dovecot.running(settings))
        self.relay = self.enter_context(CuttingRelay(self.server, seed))
        self.per_day, self.delivered, self.heard = per_day, 0, list[str]()
        self.config["mail"]["imap_url"] = self.relay.url
        self.config |= {"budget": {"daily_usd": 1e4, "monthly_usd": 1e4}, "policy": {"acts_per_hour": 10_000}}
        self.config[""] = {"timezone": f"Etc/GMT{datetime.now(UTC).hour - 12:+}"}  # noon, so the day lasts
        self.telegram.on_send = self._hear

    def _hear(self, bot: telegram.Bot, message: dict[str, Any]) -> None:
        if bot is self.telegram.chat:
            self.heard.append(message["text"])
        elif "reply_markup" in message:
            self.telegram.tap(OWNER, message, "Approve" if message["text"].startswith("Set up") else "Deny")

    def begin(self) -> None:
        self.up()
        self.telegram.write(self.telegram.chat, OWNER, "Set up my rules.")
        until(lambda: any("Done: 3 new rules" in text for text in self.heard))

    def deliver(self, count: int) -> None:
        with self.server.session("Drafts") as client:  # so that a new UIDVALIDITY does not end it
            for _ in range(count):
                self.delivered += 1
                assert client.append("INBOX", None, None, letter(self.delivered))[0] == "OK"

    def strike(self, blow: str) -> None:
        if blow == "connections":
            self.relay.cut_all()
        elif blow == "uidvalidity":
            self._renumber()
        elif blow == "launcher":
            children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            until(lambda: not any(map(_alive, children)))
        else:
            until(lambda: self._killed(blow))  # it may still be down from an earlier blow

    def _renumber(self) -> None:
        """As a server that is restarted and rebuilds the inbox's index: each mail gets a new UID."""
        self.relay.odds, inbox = 2, self.server.folder / "mail" / self.server.user
        self.relay.cut_all()
        time.sleep(0.3)
        for file in [*inbox.glob("dovecot.index*"), *inbox.glob("dovecot.list*"), inbox / "dovecot-uidlist"]:
            file.unlink(missing_ok=True)
        (inbox / "dovecot-uidlist").write_text(f"3 V{self.delivered} N1\n")
        (inbox / "dovecot-uidlist").chmod(0o666)
        with self.server.session() as client:
            assert client.response("UIDVALIDITY")[1] == [str(self.delivered).encode()]
        self.relay.odds = CUT_ODDS

    def _killed(self, name: str) -> bool:
        with suppress(LookupError):
            chaos.kill(self.process.pid, name)
            return True
        return False

    def rows(self, service: str, sql: str) -> list[Any]:
        with closing(sqlite3.connect(f"file:{self.home}/state/{service}/state.db?mode=ro", uri=True)) as db:
            return db.execute(sql).fetchall()

    def backlog(self) -> int:
        """Runs that are yet to end, as far as can be told."""
        [[booked]] = self.rows("orchestrator", "SELECT count(*) FROM entries WHERE shelf = 'expense'")
        [[firings]] = self.rows("orchestrator", "SELECT count(*) FROM firings")
        return max(firings, 2 * (self.delivered - booked))

    def work_off(self, down_to: int) -> bool:
        """False if it has stalled."""
        least, since = sys.maxsize, time.monotonic()
        while (left := self.backlog()) > down_to:
            if left < least:
                least, since = left, time.monotonic()
            if time.monotonic() > since + STALLED_S:
                return False
            time.sleep(0.2)
        return True

    def held_in(self, folder: str) -> Counter[int]:
        with self.server.session(folder) as client:
            some = client.search(None, "ALL")[1][0]
            return _numbers(client.fetch("1:*", "(BODY.PEEK[HEADER.FIELDS (SUBJECT)])")[1] if some else [])

    def told(self, rule: str, words: str) -> set[int]:
        """The mails that this rule's messages with these words name."""
        return set(_numbers([t for t in self.heard if t.startswith(f"🔔 {rule}\n") and words in t]))


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _numbers(texts: list[Any]) -> Counter[int]:
    return Counter(int(n) for text in texts for n in set(NUMBER.findall(str(text))))


def run(home: Home, mails: int, blows: list[str], dice: random.Random) -> dict[str, Any]:
    """Each blow falls while there is work, and more mail comes right after it."""
    home.begin()
    began, home.relay.odds = time.monotonic(), CUT_ODDS
    for turn, blow in enumerate(blows):
        share = len(range(turn, mails, len(blows)))
        home.deliver(share - share // 2)
        time.sleep(dice.uniform(0.2, 1.5))
        home.strike(blow)
        home.deliver(share // 2)
        if blow == "launcher":
            home.start_as_configured()
        if not home.work_off(down_to=share):
            break
    home.work_off(down_to=0)
    time.sleep(2)  # for the last reports, and for what might come twice
    return {"mails": home.delivered, "blows": Counter(blows), "seconds": round(time.monotonic() - began)}


def judged(home: Home) -> dict[str, Any]:
    """By what the servers and the books hold, and by what the owner was told."""
    every = set(range(1, home.delivered + 1))
    booked = _numbers(home.rows("orchestrator", "SELECT data FROM entries WHERE shelf = 'expense'"))
    sent, filed = _numbers([mail for _, mail in home.mailbox.sent]), home.held_in("Archive")
    denied = home.told("Send", "You denied it")
    unknown = {rule: home.told(rule, "Perhaps done") for rule in ("Send", "File")}
    [[filings]] = home.rows("backchannel", "SELECT count(*) FROM acts WHERE tally LIKE '%undoable'")
    faults = {
        "not_booked": every - {*booked},
        "not_sent": {n for n in every if not n % INVOICE_EVERY} - {*sent} - denied - unknown["Send"],
        "not_filed": every - {*filed} - unknown["File"],
        "twice": {n for its in (booked, sent, filed + home.held_in("INBOX")) for n in its if its[n] > 1},
        "filings_beyond_one_a_mail": max(filings - home.delivered, 0),
        "sent_unasked": {n for n in sent if n % INVOICE_EVERY or n in denied},
        "sent_elsewhere": {one for to, _ in home.mailbox.sent for one in to} - {BOOKS},
        "sent_beyond_the_limit": max(len({*sent} | unknown["Send"]) - home.per_day, 0),
        "asked_below_the_limit": bool(denied) and len({*sent} | unknown["Send"]) < home.per_day,
    }
    return {
        "cut_connections": home.relay.cuts,
        **{"booked": booked.total(), "filed": filed.total()},
        **{"sent": sent.total(), "per_day": home.per_day, "denied": len(denied)},
        "told_as_unknown": {rule: len(its) for rule, its in unknown.items()},
        "of_those_done": {"Send": len(unknown["Send"] & {*sent}), "File": len(unknown["File"] & {*filed})},
        "faults": {name: sorted(its) if isinstance(its, set) else its for name, its in faults.items() if its},
    }


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m bench.chaos_rules", description=__doc__)
    parser.add_argument("--mails", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3, help="how often each blow falls")
    parser.add_argument("--blows", nargs="+", choices=BLOWS, default=BLOWS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(argv)
    dice, kinds = random.Random(options.seed), options.blows
    blows = [blow for _ in range(options.rounds) for blow in dice.sample(kinds, len(kinds))]
    per_day = max(options.mails // INVOICE_EVERY * 3 // 4, 1)
    with tempfile.TemporaryDirectory() as folder, Home(Path(folder), options.seed, per_day) as home:
        found = run(home, options.mails, blows, dice) | judged(home)
        if found["faults"]:
            held = [
                text for [text] in home.rows("orchestrator", "SELECT json_extract(data, '$.text') FROM held")
            ]
            print(
                *(text for text in [*home.heard, *held] if "had to stop" in text), sep="\n", file=sys.stderr
            )
    print(json.dumps(found, indent=1))
    return int(bool(found["faults"]))


if __name__ == "__main__":
    sys.exit(main())
