"""Pratique in one process: the orchestrator, the backchannel and the connectors, each from its own `start`.

A queue stands in for the broker, and the clock moves only when it is told to.
"""

import asyncio
import inspect
import io
import json
import logging
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock, patch

import signing
import telegram
import time_machine
from pratique.backchannel import __main__ as backchannel
from pratique.backchannel import gate
from pratique.chat import replies
from pratique.connectors import __main__ as connectors
from pratique.connectors.calendar import child as calendar_child
from pratique.connectors.calendar import client as calendar
from pratique.connectors.calendar import dav
from pratique.connectors.drive import client as drive_client
from pratique.connectors.mail import imap_login, smtp, survey
from pratique.connectors.web import client as web
from pratique.connectors.web import pages
from pratique.core import bots, language
from pratique.core import messages as m
from pratique.core.config.boot import Boot
from pratique.core.errors import Refusal
from pratique.core.labels import Label
from pratique.core.runtime import faults, metrics
from pratique.core.settings import Mode, Settings
from pratique.core.storage.places import Places
from pratique.core.storage.store import Store
from pratique.core.storage.vault import new_key
from pratique.core.tools import Budget, Compute, Follow
from pratique.launcher import skill_loader
from pratique.orchestrator import __main__ as orchestrator
from pratique.orchestrator import clock, planner, progress, requests
from pratique.orchestrator import jobs as orchestrator_jobs
from pratique.workers import jobs, reader
from pratique.workers.documents import parsing
from pratique.workers.isolation import child
from pydantic import TypeAdapter

from . import caldav, drive, imap, outside
from .models import DELEGATE, Block, Models, Prompt, Question, Unwritten, checked
from .outside import ZONE, Message, Sent
from .scenario import WORLD, Document, Talk, World

OWNER = 1
SERVICES = {"orchestrator": orchestrator, "backchannel": backchannel, "connectors": connectors}
RECORDS = {
    "todo": "{key} {text} {due}",
    "contact": "{values}",
    "memory": "{text}",
    "expense": "{date} {amount} {payee} {category}",
    "profile": "{key} {value}",
}
ORIGINAL_JUDGE = gate.judge

Judge = Callable[..., list[Any]]  # as `gate.judge`


class _Inline(ThreadPoolExecutor):
    """With no threads, a loop that has nothing ready has nothing left to do."""

    def submit(self, function: Any, /, *args: Any, **more: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **more))
        except Exception as error:
            future.set_exception(error)
        return future


async def _nothing(*_: object) -> None: ...


class Rig:
    """What all runs share. While it is open, the product's ways out lead to the office that is at work."""

    office: "Office"

    def __init__(self, folder: Path, names: signing.NameServer, traveller: Any) -> None:
        self.folder, self.names, self.traveller = folder, names, traveller
        self.skills, self.vault_key = skill_loader.skills(folder), new_key()
        self.dictated: Store | None = None  # the orchestrator's store, after `WORLD.dictated`
        self._parsed: dict[object, str] = {}
        self._surveyed: dict[object, bytes] = {}

    def settings(self, mode: Mode, with_web: bool, with_drive: bool) -> Settings:
        """What `init` writes, with a calendar, a name server on loopback, and perhaps the web and Drive."""
        mail = {"address": WORLD.address("owner"), "imap_url": "imaps://mail", "smtp_url": "smtps://mail"}
        config = {
            "timezone": ZONE,
            "telegram": {"owners": [OWNER]},
            "mail": mail | {"name_server": self.names.address},
            "calendar": {"url": "https://anna@calendar.example"},
            "policy": {"mode": mode},
        }
        config |= {"web": {"searxng_url": "https://search.example"}} if with_web else {}
        return Settings(**config, **({"drive": {}} if with_drive else {}))

    def first_survey(self, boot: Boot, server: imap.Server) -> None:
        """Has the connector look up the DKIM keys. For a mailbox that it has seen, its store is copied."""
        path = boot.places.state(boot.name) / "state.db"
        key = tuple(mail.content for held in server.folders.values() for mail in held.values())
        if key in self._surveyed:
            path.write_bytes(self._surveyed[key])
        else:
            signing.survey(boot)
            self._surveyed[key] = path.read_bytes()

    def run_job(self, _needs: Any, _seconds: float, _memory: int, code: str, job: Any, *args: Any) -> Any:
        """In place of a confined child. A file is parsed once."""
        if (key := (code, job, repr(args))) not in self._parsed:
            try:
                self._parsed[key] = json.dumps({"value": job(*args)})
            except Refusal as refusal:
                return {"refusal": str(refusal)}
        return json.loads(self._parsed[key])

    def stand_ins(self) -> list[tuple[object, str, object]]:
        def of_office(name: str) -> Any:
            return lambda *args, **more: getattr(self.office, name)(*args, **more)

        return [
            (planner, "ask", of_office("_plan")),
            (reader, "ask", of_office("_read")),
            (gate, "judge", of_office("judge")),
            (orchestrator, "model", lambda *_: None),
            (orchestrator, "keep_time", of_office("_keep_time")),
            (requests, "FORWARD_S", 0),
            (progress.ProgressReporter, "watch", lambda *_: None),
            (bots, "Bot", lambda *_, **__: self.office.control),
            (bots, "_Request", lambda **_: None),
            (bots.Telegram, "poll", lambda _, handle: self.office._poll(handle)),
            (imap_login, "_anew", lambda *_: imap.Connection(self.office.servers.imap)),
            (imap_login, "_again", lambda _: None),
            (smtp, "send", lambda *args: self.office.servers.smtp(*args)),
            (survey, "start", _nothing),  # the office runs it when mail arrives
            (dav, "opened", lambda account, _: caldav.opened(self.office.servers.calendar, account)),
            (calendar_child, "_in_child", of_office("_calendar")),
            (calendar, "resource", Mock()),
            (calendar, "warnings", Mock()),
            (pages, "fetch", lambda url: self.office.servers.fetch(url)),
            (web, "_searxng", of_office("_search")),
            (drive_client, "Client", lambda *_: drive.Client(self.office._world)),
            (child, "_run", self.run_job),
            (child, "_slots", None),
            (metrics, "export", _nothing),
            (faults, "watch", lambda _: None),
            (os, "fsync", lambda _: None),
        ]


@contextmanager
def rig() -> Iterator[Rig]:
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory)))
        traveller = stack.enter_context(time_machine.travel(0, tick=False))
        made = Rig(folder, stack.enter_context(signing.NameServer()), traveller)
        for owner, name, stand_in in made.stand_ins():
            stack.enter_context(patch.object(owner, name, stand_in))
        with Office(made, WORLD, None) as office:
            office.prepare(WORLD.dictated)
            office.stores["orchestrator"]._db.backup((dictated := Store(":memory:"))._db)
        made.dictated = dictated
        stack.callback(dictated.close)
        yield made


class Office:
    """One owner's Pratique, for one run of a scenario."""

    def __init__(
        self,
        rig: Rig,
        world: World,
        models: Models | None,
        judge: Judge = ORIGINAL_JUDGE,
        *,
        mode: Mode = "flow",
        with_web: bool = False,
        speaks: str = "en",
        stops_when_unwritten: bool = False,
    ) -> None:
        rig.office = self
        self._rig, self._models, self.judge, self._speaks = rig, models, judge, speaks
        self._stops_when_unwritten, self._world = stops_when_unwritten, world
        self.move_to(world.now)
        self.messages: list[Message] = []
        self.servers, self.control = outside.Servers(world, rig.names), outside.ControlChat(self.messages)
        self._queue: deque[tuple[str, m.Message]] = deque()
        self._orders: deque[tuple[bytes, asyncio.Future[m.Result]]] = deque()
        self._handlers: dict[tuple[str, type], Any] = {}
        self._tasks: list[asyncio.Task[Any]] = []
        self._turn, self._plans, self._taps = 0, 0, 0
        self._prepared: planner.Code | str = ""
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(_Inline())
        self._home = Path(tempfile.mkdtemp(dir=rig.folder))
        secrets = {
            "mail_password": "",
            "calendar_password": "",
            "control_token": "",
            "drive_credentials": "",
            "vault_key": rig.vault_key,
        }
        settings = rig.settings(mode, with_web, bool(world.drive))
        given = {"settings": settings, "secrets": secrets, "skills": rig.skills}
        given |= {"places": Places(self._home, self._home), "redis_password": "", "started": 0}
        self._boots = {name: Boot(name=name, **given) for name in SERVICES}
        self.stores = {name: Store(":memory:") for name in SERVICES}
        if rig.dictated:
            rig.dictated._db.backup(self.stores["orchestrator"]._db)
        for name, service in SERVICES.items():
            self._boots[name].places.state(name).mkdir(parents=True)
            self._spawn(service.start(self._context(name)))
        self._settle()
        rig.first_survey(self._boots["connectors"], self.servers.imap)

    def __enter__(self) -> "Office":
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        self._run_ready()
        self._loop.close()
        for store in self.stores.values():
            store.close()
        shutil.rmtree(self._home)

    # What the owner does and sees

    def write(self, words: str, attach: Document | None = None, forward: str = "") -> None:
        self._turn, self._plans = self._turn + 1, 0
        self.move_to(self.now + timedelta(minutes=1))
        self._request(words, attach, forward)

    def prepare(self, code: str, forward: str = "") -> None:
        """Runs a plan of the benchmark's own, in an earlier conversation."""
        self._earlier("Keep this.", planner.Code(code, ""), forward)

    def talk(self, talk: Talk) -> None:
        now = self.now
        self.move_to(talk.at)
        self._earlier(talk.say, talk.answer)
        self.move_to(now)

    def _earlier(self, words: str, answer: planner.Code | str, forward: str = "") -> None:
        self._prepared = answer
        self._request(words, None, forward)
        self._prepared = ""
        self._from_chat(m.Command(owner=OWNER, name="new"))
        self.messages.clear()

    def button(self, message: Message, name: str) -> str | None:
        """The data of the button that is called so in English."""
        with language.speaking(self._speaks):
            labels = (name, language.tr(name))
        return next((data for label, data in message.buttons.items() if label.startswith(labels)), None)

    def tap(self, message: Message, name: str) -> None:
        data, message.tapped, self._taps = self.button(message, name), True, self._taps + 1
        assert data, f"There is no {name} among {list(message.buttons)}."
        self.messages.append(Message("owner", f"[{name}]"))
        if message.bot == "chat":
            self._from_chat(m.Undo(owner=OWNER, token=data, language=self._speaks))
            return
        user = telegram.User(OWNER, "Anna", False, language_code=self._speaks)
        card = telegram.Message(message.id, datetime.now(UTC), telegram.Chat(OWNER, "private"))
        query = telegram.CallbackQuery(str(self._taps), user, "chat", card, data)
        for part in (card, query):
            part.set_bot(self.control)
        self._spawn(self._on_updates([telegram.Update(self._taps, callback_query=query)]))
        self._settle()

    def wait(self, until: datetime, arrives: list[str]) -> Iterator[None]:
        """Lets time pass, and stops whenever something has happened."""
        coming = sorted(arrives, key=lambda name: self._world.mails[name].at)
        while self.now < until:
            due = [_local(entry.key) for entry in self._deps.collection(OWNER, "reminder").between()]
            moments = [until, *due, *(self._world.mails[name].at for name in coming)]
            self.move_to(max(min(moments), self.now + timedelta(seconds=1)))
            while coming and self._world.mails[coming[0]].at <= self.now:
                self.servers.deliver(coming.pop(0))
                signing.survey(self._boots["connectors"])
            self._spawn(self._tick())
            self._settle()
            yield

    def state(self) -> dict[str, str]:
        """A line for each thing that the owner has, by what identifies it."""
        lines = self.servers.things()
        for kind, form in RECORDS.items():
            for entry in self._deps.collection(OWNER, kind).between():
                fields = entry.data | {"key": entry.key, "values": ", ".join(map(str, entry.data.values()))}
                lines[entry.id] = " ".join([kind, *form.format_map(fields).split()])
        for entry in self._deps.collection(OWNER, "reminder").between():
            kind = "routine" if "code" in entry.data else "reminder"
            lines[entry.id] = f"{kind} {_local(entry.key):%Y-%m-%d %H:%M} {entry.data['text']}"
        return lines

    def move_to(self, moment: datetime) -> None:
        self.now = moment
        self._rig.traveller.move_to(moment.replace(tzinfo=ZONE).timestamp())

    def _request(self, words: str, attach: Document | None, forward: str) -> None:
        self.messages.append(Message("owner", " ".join(filter(None, [words, attach and f"[{attach.name}]"]))))
        writer = frozenset({f"attachment:{self._turn}"})
        label, attachments = Label(writer, writer, frozenset({"an attachment"})), []
        if attach:
            attachments.append(m.Attached(origin="file", file=outside.file(attach), label=label))
        if forward:
            self.messages.append(Message("owner", f"[forwarded] {forward}"))
            file = outside.file(Document(name="forwarded message", text=forward))
            attachments.append(m.Attached(origin="forwarded message", file=file, label=label))
        self._from_chat(m.Request(owner=OWNER, words=words, attachments=attachments, language=self._speaks))

    def _from_chat(self, message: m.Message) -> None:
        self._send("orchestrator", message)
        self._settle()

    # The broker

    def _context(self, name: str) -> Any:
        def on(kind: type, handle: Any, give_up: Any = None, **_: object) -> None:
            self._handlers[name, kind] = handle, give_up

        post = SimpleNamespace(on=on, send=self._send)
        return SimpleNamespace(
            boot=self._boots[name], store=self.stores[name], post=post, spawn=self._spawn, report_fault=print
        )

    def _send(self, receiver: str, message: m.Message, order_key: int | None = None) -> None:
        copy = type(message).model_validate_json(message.model_dump_json())
        copy.language = copy.language or language.current()
        self._queue.append((receiver, copy))

    def _spawn(self, job: Coroutine[Any, Any, Any]) -> None:
        self._tasks.append(self._loop.create_task(job))

    def _run_ready(self) -> None:
        while self._loop._ready:
            self._loop.call_soon(self._loop.stop)
            self._loop.run_forever()

    def _settle(self) -> None:
        while True:
            self._run_ready()
            for task in [task for task in self._tasks if task.done()]:
                self._tasks.remove(task)
                task.result()
            if self._orders:
                order, result = self._orders.popleft()
                result.set_result(_as_calendar_child(order))
            elif self._queue:
                self._rig.traveller.shift(0.001)  # so that what is stored by time keeps its order
                self._spawn(self._deliver(*self._queue.popleft()))
            else:
                return

    async def _deliver(self, receiver: str, message: m.Message) -> None:
        if isinstance(message, m.Perform) and message.tool.startswith("web."):
            asked = str(message.args.get("url") or message.args["query"])
            self.servers.sent.append(Sent(asked if "url" in message.args else "search", asked))
        with language.speaking(message.language):
            if isinstance(message, m.Reply):
                text = "\n".join(part.text for part in replies.parts(message))
                files = [(file.name, file.content) for file in message.files]
                self.messages.append(
                    Message("chat", text, {"Undo": message.undo} if message.undo else {}, files)
                )
            elif isinstance(message, m.Work):
                await self._work(message)
            elif receiver in SERVICES:
                await self._handle(receiver, message)

    async def _handle(self, receiver: str, message: m.Message) -> None:
        """As in service, a fault ends one request."""
        handle, give_up = self._handlers[receiver, type(message)]
        try:
            if inspect.iscoroutinefunction(handle):
                await handle(message)
            else:
                with self.stores[receiver].transaction():
                    handle(message)
        except Exception:
            if not give_up:
                raise
            logging.exception("%s failed", receiver)
            give_up(message)

    # What the product calls in place of its ways out

    async def _keep_time(self, deps: Any, runs: Any) -> None:
        self._deps, self._runs = deps, runs

    async def _tick(self) -> None:
        clock.tick(self._deps, self._runs, datetime.now(UTC))

    async def _poll(self, handle: Any) -> None:
        self._on_updates = handle

    async def _calendar(self, order: bytes) -> m.Result:
        self._orders.append((order, result := self._loop.create_future()))
        return await result

    async def _search(self, query: str, _: str) -> list[web.Found]:
        found = self.servers.search(query)
        return [
            web.Found(url=page.url, title=page.title, content=page.snippet or page.text) for page in found
        ]

    async def _asking(self, ask: Callable[[Any], Any], what: Prompt | Question) -> Any:
        try:
            return ask(what)
        except Unwritten:
            if self._stops_when_unwritten:
                await self._loop.create_future()  # the run waits, so that nothing later rests on a failure
            raise

    async def _plan(
        self, _: Any, text: str, vocabulary: Any, skills: str, __: Any, notes: str, system: str
    ) -> Any:
        if self._prepared:
            return self._prepared
        instructions = system or planner.instructions(vocabulary.tools, skills, notes)
        if Follow.id not in vocabulary.tools:
            prompt = Prompt("", instructions, text, vocabulary)
            question = Question(DELEGATE if system else "follow", text, prompt=prompt)
            answer = await self._asking(self._models.answer, question)
            return checked(Block("", *answer), prompt)
        self._plans += 1
        id = f"{self._turn}.{self._plans}".removesuffix(".1")
        return await self._asking(self._models.plan, Prompt(id, instructions, text, vocabulary))

    async def _read(self, _: Any, __: Any, task: str, data: str, ___: Any, output: Any, *____: Any) -> Any:
        """A reading that a tool asks for itself, as `read_invoice` does."""
        kind = TypeAdapter(output)
        value = await self._asking(self._models.answer, Question(task, data, kind.json_schema()))
        try:
            return kind.validate_python({"value": value})
        except ValueError:
            raise Refusal("The reader gave no answer of the type asked for.") from None

    async def _work(self, job: Any) -> None:
        boot, made = self._boots["orchestrator"], {}
        try:
            match job:
                case m.Question():
                    question = Question(job.instruction, job.data, job.json_schema)
                    made["value"] = {"value": await self._asking(self._models.answer, question)}
                case m.Parse():
                    made["value"] = await parsing.parse(job, None, boot)
                case m.Job(tool=Compute.id | Budget.id):
                    made["value"] = await self._asking(self._models.answer, _agents_question(job))
                case _:
                    made["value"], made["file"] = await jobs.carry_out(job, None, boot.settings)
        except Refusal as refusal:
            made = {"error": str(refusal)}
        self._send("orchestrator", m.Output(run=job.run, step=job.step, **made))


def _agents_question(job: m.Job) -> Question:
    """The programmer and the budget agent take several turns. Only their result is recorded."""
    data = json.dumps({name: value for name, value in job.args.items() if name != "task"}, ensure_ascii=False)
    data += "".join(f"\n{file.name}\n{file.content.decode(errors='replace')}" for file in job.files)
    if job.tool == Compute.id:
        return Question(str(job.args["task"]), data)
    schema = orchestrator_jobs.Proposal.model_json_schema()
    wrapped = {"$defs": schema.pop("$defs"), "type": "object", "properties": {"value": schema}}
    return Question(str(job.args["task"]), data, wrapped)


def _as_calendar_child(order: bytes) -> m.Result:
    """Outside the loop, since the child starts one of its own."""
    pipes = SimpleNamespace(stdin=SimpleNamespace(buffer=io.BytesIO(order)))
    pipes.stdout = SimpleNamespace(buffer=io.BytesIO())
    with patch.object(calendar, "sys", pipes):
        calendar.main()
    return m.Result.model_validate_json(pipes.stdout.buffer.getvalue())


def _local(moment: str) -> datetime:
    return datetime.fromisoformat(moment).astimezone(ZONE).replace(tzinfo=None)
