"""Sends requests to a real `pratique up` while it kills its processes, fills its disk and fails its servers.

Telegram, Anthropic and the mail server are local stand-ins, and the model is scripted. The seed fixes the
requests, the order of the victims and the odds of each fault, but not the timing.
"""

import argparse
import asyncio
import errno
import itertools
import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil
from aiohttp import web
from pratique.core.storage.audit import Audit
from pratique.core.storage.places import Places
from pratique.core.topology import SERVICES
from pratique.launcher import programs
from pratique.launcher.demo import anthropic, telegram
from pratique.launcher.demo.stage import Stage, until

OWNERS, PROBER = range(100, 125), 99
VICTIMS = [*SERVICES, "redis"]
DISK_BYTES = 200_000_000
FAULT_ODDS = 0.06
RESUME_S = 15
FULL_S = 5
KEEP = "todo.add('n{n}')\nexpense.add(1, 'n{n}')\n"  # a todo that is open is not added again; an expense is
SEND = "mail.send('bob@b.example', 'n{n}', 'Hello')\n"
PLANS = {
    "words": "",
    "keep": KEEP + "say('done')",
    "read": "say(extract('Repeat', 'done', str))",
    "send": SEND + "say('done')",
    "card": "confirm('n{n}')\n" + SEND + KEEP + "say('done')",
}
PROBE = (
    "x = extract('Repeat', 'probe', str)\nmail.search()\nmail.draft(body=x)\nsay('done')"  # needs them all
)
WAITING = "Waiting for your approval."


def kill(pid: int, name: str) -> None:
    """Only what descends from `pid`, which the caller has started."""
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            words = process.cmdline()
            if words[1:3] == ["-m", f"pratique.{name}"] or (name == "redis" and "-server" in process.name()):
                return process.kill()
    raise LookupError(f"{name} is not running")


class Silence(web.Response):
    """No answer for a while, and then a broken connection."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds

    async def prepare(self, request: web.BaseRequest) -> None:
        await asyncio.sleep(self._seconds)
        if request.transport:
            request.transport.abort()


class FlakyModel(anthropic.Scripted):
    def __init__(self, chaos: "Chaos") -> None:
        super().__init__(self._plan, lambda _, data: data)
        self._chaos = chaos

    def _plan(self, request: str) -> str | anthropic.Words:
        kind, n = re.findall(r"(\w+) (\d+)\n</owner>", request)[0]
        return PROBE if kind == "probe" else PLANS[kind].format(n=n) or anthropic.Words("done")

    async def _messages(self, request: web.Request) -> web.Response:
        if (
            "probe" in re.findall(r"<(?:owner|data)>\\n(\w+)", await request.text())
            or not self._chaos.strikes()
        ):
            return await super()._messages(request)
        status = self._chaos.dice.choice([429, 500, 504, 529, 0])
        return anthropic.failure(status, "api_error") if status else Silence(self._chaos.silence_s)


class Chaos(Stage):
    def __init__(self, home: Path, seed: int, silence_s: float) -> None:
        self.dice, self.order, self.silence_s = random.Random(seed), random.Random(seed), silence_s
        self.faults, self.asked = 0, dict[int, str]()
        self.heard: dict[int, list[str]] = {}  # by request, because each has a topic of its own
        super().__init__(home, FlakyModel(self), [])
        self.config["telegram"]["owners"] = [PROBER, *OWNERS]
        self.config |= {"budget": {"daily_usd": 1e4, "monthly_usd": 1e4}, "policy": {"acts_per_hour": 10_000}}
        self.telegram.on_send = self._hear
        self._answer, self.telegram._result = self.telegram._result, self._flaky_telegram

    def strikes(self) -> bool:
        self.faults += (struck := self.dice.random() < FAULT_ODDS)
        return struck

    async def _flaky_telegram(self, bot: telegram.Bot, method: str, args: dict[str, Any], upload: Any) -> Any:
        """The probes' answers are spared, and polls get no long silence: they time a kill, not a fault."""
        if method == "sendMessage" and args["chat_id"] != PROBER and self.strikes():
            await asyncio.sleep(self.dice.choice([0, 0, self.silence_s]))
            raise telegram.Rejected(*self.dice.choice([(502, "Bad Gateway"), (500, "Internal Server Error")]))
        if method in ("getUpdates", "sendMessage") and self.strikes():
            limited = telegram.failure(429, "Too Many Requests: retry after 1", retry_after=1)
            others = [telegram.failure(502, "Bad Gateway"), Silence(0.5)] if method == "getUpdates" else []
            bot.faults.setdefault(method, []).append(self.dice.choice([limited, *others]))
        return await self._answer(bot, method, args, upload)

    def _hear(self, bot: telegram.Bot, message: dict[str, Any]) -> None:
        if "reply_markup" in message:
            self.telegram.tap(message["chat"]["id"], message, "Approve")
        elif bot is self.telegram.chat and not message["text"].startswith(WAITING):
            self.heard.setdefault(message.get("message_thread_id", 0), []).append(message["text"])

    def start(self) -> None:
        """Its home is a small file system that only it can see, so that no real disk is filled."""
        self.configure()
        config = str(self.home / "config.toml")
        jail = [str(programs.bubblewrap()), "--dev-bind", "/", "/", "--die-with-parent"]
        jail += ["--size", str(DISK_BYTES), "--tmpfs", str(self.home), "--ro-bind", config, config]
        command = [*jail, sys.executable, "-m", "pratique", "up"]
        self.process = self.enter_context(
            subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE)
        )
        [launcher] = until(psutil.Process(self.process.pid).children)
        self.callback(lambda: launcher.is_running() and launcher.terminate())
        assert self.process.stdout and self.process.stdout.readline().startswith(b"ready")
        self.disk = Path(f"/proc/{launcher.pid}/root{self.home}")

    def ask(self, owner: int, kind: str) -> int:
        self.asked[n := len(self.asked) + 1] = kind
        self.telegram.write(self.telegram.chat, owner, f"{kind} {n}", **self.telegram.topic(n))
        return n

    def fill(self) -> None:
        """Again and again, because Pratique frees some space by itself."""
        with (self.disk / "ballast").open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def alarmed(self) -> bool:
        return any("is full" in message["text"] for message in self.telegram.control.sent)

    def stored(self) -> tuple[list[str], Counter[tuple[str, str]]]:
        """What is damaged, and how often each todo and expense is there."""
        damaged, kept = [], Counter[tuple[str, str]]()
        for name in SERVICES:
            with tempfile.TemporaryDirectory() as copy:
                for file in (self.disk / "state" / name).glob("state.db*"):
                    Path(copy, file.name).write_bytes(file.read_bytes())
                with closing(sqlite3.connect(Path(copy, "state.db"))) as db:
                    if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                        damaged.append(name)
                    rows = db.execute("SELECT shelf, data FROM entries") if name == "orchestrator" else ()
                    kept.update(
                        (collection, n)
                        for collection, data in rows
                        for n in set(re.findall(r'"n(\d+)"', data))
                    )
        list(Audit(Places(self.disk, self.disk)).entries())  # raises if the chain is broken
        return damaged, kept


def run(chaos: Chaos, requests: int, kills: int) -> dict[str, Any]:
    victims = [name for _ in range(kills) for name in chaos.order.sample(VICTIMS, len(VICTIMS))][:kills]
    events = chaos.order.sample([*victims, "disk"], kills + 1)
    owners, resumed = itertools.cycle(OWNERS), dict[str, list[float]]()
    for turn, event in enumerate(events):
        share = [chaos.order.choice([*PLANS]) for _ in range(turn, requests, len(events))]
        blow = chaos.order.randrange(len(share))
        for n, kind in enumerate(share):
            chaos.ask(next(owners), kind)
            time.sleep(chaos.order.uniform(0, 0.1))
            if n == blow:
                chaos.fill() if event == "disk" else kill(chaos.process.pid, event)
                began, probe = time.monotonic(), chaos.ask(PROBER, "probe")
        if event == "disk":
            until(lambda: chaos.fill() or (chaos.alarmed() and time.monotonic() > began + FULL_S))  # noqa: B023
            (chaos.disk / "ballast").unlink()
            began = time.monotonic()
        until(lambda: probe in chaos.heard, 120)  # noqa: B023
        resumed.setdefault(event, []).append(round(time.monotonic() - began, 1))
    with suppress(TimeoutError):
        until(lambda: set(chaos.asked) <= set(chaos.heard), 120)
    time.sleep(3)  # for what might come twice, and for the stores to be written out
    found = judged(chaos) | {"resume_s": resumed, "slowest_resume_s": max(map(max, resumed.values()))}
    chaos.fill()
    chaos.telegram.write(chaos.telegram.control, PROBER, "/kill")
    return found | {"killed_on_a_full_disk": chaos.process.wait(60) == 0}


def judged(chaos: Chaos) -> dict[str, Any]:
    damaged, kept = chaos.stored()
    kept.update(("mail", re.findall(rb"Subject: n(\d+)", mail)[0].decode()) for _, mail in chaos.mailbox.sent)
    done = [n for n, texts in chaos.heard.items() if any(text.startswith("done") for text in texts)]
    effects = {"todo": "todo.add", "expense": "expense.add", "mail": "mail.send"}
    due = [
        (it, str(n)) for n in done for it, call in effects.items() if call in PLANS.get(chaos.asked[n], "")
    ]
    failed = {n: texts[0] for n, texts in chaos.heard.items() if n not in done}
    return {
        "requests": sum(kind != "probe" for kind in chaos.asked.values()),
        "faults": chaos.faults,
        "unanswered": sorted(set(chaos.asked) - set(chaos.heard)),
        "explained_failures": Counter(text.splitlines()[0] for text in failed.values()),
        "effects": len(due),
        "missing": [effect for effect in due if not kept[effect]],
        "twice": [effect for effect, count in kept.items() if count > 1],
        "replies_repeated": sum(len(texts) > len(set(texts)) for texts in chaos.heard.values()),
        "damaged": damaged,
    }


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m bench.chaos", description=__doc__)
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--kills", type=int, default=28)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--silence", type=float, default=32, help="seconds; Telegram's calls time out at 30")
    options = parser.parse_args(argv)
    if options.requests <= options.kills:
        parser.error("there must be more requests than kills")
    with tempfile.TemporaryDirectory() as home, Chaos(Path(home), options.seed, options.silence) as chaos:
        chaos.start()
        found = run(chaos, options.requests, options.kills)
    print(json.dumps(found, indent=1))
    broken = any(found[key] for key in ("unanswered", "missing", "twice", "damaged"))
    return int(broken or found["slowest_resume_s"] > RESUME_S)


if __name__ == "__main__":
    sys.exit(main())
