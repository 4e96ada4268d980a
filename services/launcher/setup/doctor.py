"""`pratique doctor`. It leaves a running Pratique alone: it fetches no updates, and changes no Redis user."""

import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final, Literal

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from ...core.config.models import ANTHROPIC, HOSTED, Choice
from ...core.errors import Refusal
from ...core.inert import escaped
from ...core.llm.anthropic_api import WORKSPACE_FIX
from ...core.settings import Settings, Webhooks
from ...core.storage.audit import Audit
from ...core.storage.places import Places
from ...core.storage.switches import Switches
from ...core.topology import running
from .. import home, processes, programs, redis, skill_loader, subprocess_jobs, voice
from ..backup.archive import check_vault
from ..healing.repository import Repository
from ..mcp import cli
from ..mcp import pins as mcp_pins
from ..mcp import sandbox as mcp_sandbox
from ..monitoring import health
from ..sandbox import bubblewrap, probe
from . import accounts
from .models import keys, local_servers, misfits

MIN_FREE_MB = 500
REDIS_S = 10
WARN: Final = "warn"
MARKS = {True: "ok  ", False: "FAIL", None: "skip", WARN: WARN}

Verdict = tuple[bool | Literal["warn"] | None, str]
Check = Callable[[], str | Verdict | dict[str, Verdict]]  # a text if it passes, or a Refusal with the fix


def _bot(folder: Path, settings: Settings, name: str) -> str:
    bot = accounts.Bot(settings.telegram.api_url, home.secret(folder, name))
    try:
        user = bot.name()
    except accounts.Rejected as rejected:
        raise Refusal(f"{rejected} {_where(name)}") from None
    if name == "control_token" and bot.token == home.secret(folder, "chat_token"):
        raise Refusal(home.ONE_BOT)
    try:
        for owner in settings.telegram.owners:
            bot.call("getChat", chat_id=owner)
    except accounts.NotStarted as refusal:
        raise Refusal(
            f"{refusal} Open https://t.me/{user} and press Start, or correct telegram.owners."
        ) from None
    except Refusal:
        return f"it is @{user}; Telegram does not say who has started it"
    return f"it is @{user}, and every owner has started it"


def _where(name: str, variable: str = "") -> str:
    return f"Put it in secrets/{name}, or in {variable or home.variable(name)} if that is set."


def _key(folder: Path, settings: Settings, provider_name: str = ANTHROPIC) -> str:
    variable = home.key_variable(name := f"{provider_name}_key")
    try:
        keys.check(settings, provider_name, home.secret(folder, name, variable))
    except accounts.Rejected as rejected:
        raise Refusal(f"{rejected} {_where(name, variable)}") from None
    except accounts.WrongWorkspace as cause:
        raise Refusal(f"{cause} {WORKSPACE_FIX}") from None
    return f"{HOSTED[provider_name][0] if provider_name in HOSTED else provider_name} accepts it"


def _local_models(settings: Settings) -> dict[str, Verdict]:
    """One after the other, since loading one may unload another."""
    found: dict[str, Verdict] = {}
    for its in {its.id: its for its in settings.choices.values() if its.local}.values():
        found |= _verdicts(f"model {its.id}", partial(_local_model, its))
    return found


def _local_model(choice: Choice) -> Verdict:
    server = local_servers.at(choice.provider.url)
    if faults := misfits.with_server(choice, server.try_model(choice.name, choice.provider.api)):
        return WARN, "\n".join(faults)
    return True, f"{server} ran it"


def _models(folder: Path, settings: Settings) -> Iterator[tuple[str, Check]]:
    for name in dict.fromkeys(its.provider_name for its in settings.choices.values() if its.secret):
        yield "API key" if name == ANTHROPIC else f"API key of {name}", partial(_key, folder, settings, name)
    yield "local models", partial(_local_models, settings)
    yield "roles", lambda: {f"models.{role}": (WARN, text) for role, text in misfits.in_roles(settings)}


def _connectors(places: Places, settings: Settings) -> dict[str, Verdict]:
    """In one process, because each takes a second to start."""
    secrets, found, ready = dict[str, str](), dict[str, Verdict](), list[str]()
    for name, its in home.connectors(settings).items():
        try:
            secrets |= {secret: home.secret(places.home, secret) for secret in its}
            ready.append(name)
        except Refusal as refusal:
            found[name] = False, str(refusal)
    return found | (subprocess_jobs.check_connectors(places, settings, secrets, *ready) if ready else {})


def _mcp(places: Places, settings: Settings, name: str, sandboxed: bool) -> str:
    mcp_sandbox.check(settings, places.home)
    server, pins = settings.mcp[name], mcp_pins.read(places.home, name)
    offered = cli._offered(places, name, server, not sandboxed)
    if wrong := [tool for tool in server.tools if tool not in pins or pins[tool] != offered.get(tool)]:
        raise Refusal(f"Not accepted as they are now: {', '.join(wrong)}. Run `pratique mcp accept {name}`.")
    return "it answers, and its tools are as you accepted them"


def _healer(folder: Path, settings: Settings) -> str:
    assert settings.healer
    if not (git := shutil.which("git")):
        raise Refusal("It needs git. Install that, or remove [healer] from config.toml.")
    repository = Repository(git, settings.healer.repository or bubblewrap.PACKAGE, folder)
    repository.tree(repository.head())
    return f"it can copy {repository.folder}"


def _webhooks(config: Webhooks, is_running: bool) -> str:
    from ...core.runtime.listening import listen

    where = f"port {config.port} of {config.host}"
    if is_running:
        return f"your proxy must pass {config.url}/hooks/ on to {where}"
    listen(str(config.host), config.port, "webhooks.port or webhooks.host").close()
    return f"{where} is free. Your proxy must pass {config.url}/hooks/ on to it"


def _own_redis(scratch: Places) -> str:
    scratch.socket("redis").parent.mkdir(exist_ok=True)
    (config := scratch.run / "redis.conf").write_text(
        redis.config(scratch, {"chat": "trial"}), encoding="utf-8"
    )
    socket, once = str(scratch.socket("redis")), Retry(NoBackoff(), 0)
    client = Redis(unix_socket_path=socket, username="pratique-chat", password="trial", retry=once)
    deadline = time.monotonic() + REDIS_S
    command = [program := programs.redis(), config]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=processes.dies_with_parent()
    ) as server:
        try:
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(RedisError), client:
                    client.ping()
                    return f"{program} starts with Pratique's users"
                time.sleep(0.05)
        finally:
            server.kill()
    raise Refusal(f"{program} does not start. Reinstall it, or take it off PATH so that Valkey is fetched.")


def configured_redis(url: str) -> str:
    fix = "It must be Redis 7 or later, and redis_url must name a user who may run ACL SETUSER."
    try:
        with Redis.from_url(url, socket_connect_timeout=5, socket_timeout=5) as admin:
            user = admin.connection_pool.connection_kwargs.get("username") or "default"
            admin.execute_command("ACL", "SETUSER", user)  # with no rules, it changes nothing
            with suppress(NoPermissionError):
                if int(str(admin.info("server")["redis_version"]).partition(".")[0]) < 7:
                    raise Refusal(f"The server is too old. {fix}")
    except RedisError as error:
        raise Refusal(f"The server cannot be used ({type(error).__name__}). {fix}") from None
    redis.create_users(url, {})
    return "the server at redis_url lets Pratique make users, and refuses strangers"


def _services(places: Places, is_running: bool, sandboxed: bool) -> Verdict:
    if (switches := Switches(places)).kill_file.exists() or switches.halted:
        raise Refusal(f"{switches.halted or 'Pratique was killed.'} Run `pratique restart`.")
    if not is_running:
        return None, "not running; `pratique up` starts them"
    if down := health.check(places).down:
        raise Refusal(
            f"Not answering: {', '.join(down)}. See {places.home / 'logs'}, and run `pratique restart`."
        )
    if sandboxed and not places.sandboxed.exists():
        raise Refusal("They run without sandboxes. Start Pratique without --no-sandbox.")
    return True, "all answer"


def _modes(folder: Path, settings: Settings) -> str:
    unreadable = [
        *(folder / name for name in ("secrets", "state", "blobs", "logs")),
        *folder.glob("secrets/*"),
    ]
    if settings.redis_url:  # which holds a password
        unreadable.append(folder / "config.toml")
    unwritable = [folder, *(folder / name for name in ("config.toml", "skills", "mcp", "switches"))]
    masks = dict.fromkeys(unwritable, 0o022) | dict.fromkeys(unreadable, 0o077)
    if wrong := [str(path) for path, mask in masks.items() if path.exists() and path.stat().st_mode & mask]:
        raise Refusal(f"Other users have rights to some files. Run: chmod go-rwx {shlex.join(wrong)}")
    return "no other user can read the secrets or the records"


def _disk(folder: Path) -> str:
    if (free := shutil.disk_usage(folder).free // 10**6) < MIN_FREE_MB:
        raise Refusal(f"Only {free} MB are free for {folder}. Make room for {MIN_FREE_MB} MB.")
    return f"{free:,} MB are free"


def _audit(places: Places) -> str:
    try:
        return f"the chain is intact (length {sum(1 for _ in Audit(places).entries())})"
    except Refusal as refusal:
        raise Refusal(f"{refusal} Compare it with a backup, then move it away to begin a new one.") from None


def _sandboxes(scratch: Places, settings: Settings) -> Iterator[tuple[str, Check]]:
    try:
        bwrap, paths = bubblewrap.find(), probe.lay_out(scratch)
    except (Refusal, OSError) as error:
        why = str(error)
        yield "sandboxes", lambda: (False, why)
        return
    for name, service in running(settings).items():
        jail, allowed = bubblewrap.prefix(bwrap, name, scratch), probe.granted(scratch, name)
        yield f"sandbox of {name}", partial(probe.holds, jail, paths, allowed, network=service.network)
    for name, server in settings.mcp.items():
        if server.command:
            jail = mcp_sandbox.prefix(bwrap, server, scratch)
            yield f"sandbox of mcp.{name}", partial(probe.holds, jail, paths, set(), network=server.network)


def _checks(
    places: Places, scratch: Places, is_running: bool, sandboxed: bool
) -> Iterator[tuple[str, Check]]:
    folder = places.home
    try:
        settings = home.settings(folder)
    except Refusal as refusal:
        why = f"{refusal}\nThe other checks need the config."
        yield "config", lambda: (False, why)
        return
    yield "config", lambda: f"{folder / 'config.toml'} is valid"
    yield "skills", lambda: f"{len(skill_loader.skills(folder).root)} can be read"
    yield "chat bot", partial(_bot, folder, settings, "chat_token")
    yield "control bot", partial(_bot, folder, settings, "control_token")
    yield from _models(folder, settings)
    yield "connectors", partial(_connectors, places, settings)
    for name in settings.mcp:
        yield f"mcp.{name}", partial(_mcp, places, settings, name, sandboxed)
    if settings.voice:
        yield (
            "voice",
            lambda: f"its model has {len(voice.files(voice.prepared(settings, folder), 'workers'))} files",
        )
    if settings.healer:
        yield "healer", partial(_healer, folder, settings)
    if settings.webhooks:
        yield "webhooks", partial(_webhooks, settings.webhooks, is_running)
    url = settings.redis_url
    yield "Redis", partial(configured_redis, url) if url else partial(_own_redis, scratch)
    yield "services", partial(_services, places, is_running, sandboxed)
    yield "file modes", partial(_modes, folder, settings)
    yield "disk", partial(_disk, folder)
    yield "vault", partial(check_vault, places)
    yield "audit log", partial(_audit, places)
    yield from _sandboxes(scratch, settings) if sandboxed else [("sandboxes", lambda: (None, "--no-sandbox"))]


def _verdicts(name: str, check: Check) -> dict[str, Verdict]:
    try:
        found = check()
    except Refusal as refusal:
        found = False, str(refusal)
    except OSError as error:
        found = False, f"{error.strerror}: {error.filename}. Check that it exists and belongs to this user."
    except subprocess.TimeoutExpired:
        found = False, "It took too long. Try again when the host is less busy."
    return found if isinstance(found, dict) else {name: (True, found) if isinstance(found, str) else found}


def examine(places: Places, is_running: bool, *, sandboxed: bool) -> bool:
    """Prints a line for each check, and gives whether none failed."""
    failed = warned = 0
    with tempfile.TemporaryDirectory(prefix="pratique-", dir="/tmp") as run, ThreadPoolExecutor(4) as pool:
        checks = _checks(places, Places(places.home, Path(run)), is_running, sandboxed)
        for job in [pool.submit(_verdicts, *check) for check in checks]:
            for name, (passed, text) in job.result().items():
                failed += passed is False
                warned += passed == WARN
                print(f"{MARKS[passed]} {name}: {escaped(text)}".replace("\n", "\n     "), flush=True)
    well = "Nothing failed, but see the warnings." if warned else "All is well."
    print(f"\n{failed} failed." if failed else f"\n{well}")
    return not failed
