"""nanobot's time from update to reply. It runs, with its stand-ins, where the only network is loopback."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import web
from pratique.launcher import programs
from pratique.launcher.demo import anthropic, telegram
from pratique.launcher.demo.stage import until

from .rig import ANSWER, OWNERS, Rig

PACKAGES = ("nanobot-ai==0.3.5", "python-telegram-bot[socks,webhooks]~=22.8", "python-socks[asyncio]~=2.8")
# It has no setting for Telegram's address. And it would try to download a tokenizer for each text that it
# counts: with none, it estimates from the length, which is quicker than either.
START = """
import runpy, sys, telegram.ext, tiktoken
url, build = sys.argv.pop(1), telegram.ext.ApplicationBuilder.build
telegram.ext.ApplicationBuilder.build = lambda self: build(self.base_url(url))
del tiktoken.get_encoding
runpy.run_module("nanobot", run_name="__main__")
"""


class Streaming(anthropic.Scripted):
    """Greets in server-sent events, which is how nanobot asks."""

    async def _messages(self, request: web.Request) -> web.Response:
        message = json.loads((await super()._messages(request)).text or "")
        events: dict[str, dict[str, Any]] = {
            "message_start": {"message": message | {"content": [], "stop_reason": None}},
            "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
            "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": ANSWER}},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": message["usage"]},
            "message_stop": {},
        }
        lines = (f"event: {kind}\ndata: {json.dumps({'type': kind} | e)}\n\n" for kind, e in events.items())
        return web.Response(text="".join(lines), content_type="text/event-stream")


def _inside(venv: Path, requests: int) -> list[float]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("nanobot may only run in a network namespace that has nothing but loopback.")
    vars(telegram)["PLAIN_FIELDS"] += ("parse_mode",)
    vars(telegram)["ACKNOWLEDGED"] += ("setMessageReaction",)
    with Rig(Streaming(lambda _: "", lambda *_: "")) as rig:
        bot = {"enabled": True, "token": rig.telegram.chat.token, "allowFrom": [str(OWNERS[0])]}
        config = {
            "agents": {"defaults": {"model": "anthropic/claude-opus-5-5", "provider": "anthropic"}},
            "providers": {"anthropic": {"apiKey": anthropic.KEY, "apiBase": rig.config["models"]["api_url"]}},
            "channels": {"telegram": bot | {"streaming": False}},
        }
        (path := rig.home / "config.json").write_text(json.dumps(config), encoding="utf-8")
        url = f"{rig.config['telegram']['api_url']}/bot"
        command = [venv / "bin" / "python", "-c", START, url, "gateway", "--foreground", "--config", path]
        options: dict[str, Any] = {"env": {"HOME": str(rig.home), "PATH": "/usr/bin:/bin"}, "cwd": rig.home}
        rig.callback(rig.enter_context(subprocess.Popen(command, stdout=sys.stderr, **options)).kill)
        until(lambda: any(method == "getUpdates" for method, _ in rig.telegram.chat.calls))
        return [rig.ask() for _ in range(requests)]


def times(requests: int, venv: Path | None) -> list[float]:
    """In milliseconds. Without `venv`, uv installs it in one that is thrown away."""
    with TemporaryDirectory(prefix="nanobot-") as folder:
        if not venv:
            subprocess.run(["uv", "venv", "-q", "--python", sys.executable, venv := Path(folder)], check=True)
            install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--only-binary=:all:"]
            subprocess.run([*install, "--python", folder, *PACKAGES], check=True)
        root, venv = Path(__file__).parents[2], venv.resolve()
        jail = [programs.bubblewrap(), "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"]
        jail += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run", "--chdir", root]
        with TemporaryDirectory(prefix="speed-") as scratch:  # on the same disk as Pratique's home
            jail += ["--bind", scratch, scratch, "--setenv", "TMPDIR", scratch]
            command = [*jail, sys.executable, "-m", __name__, venv, str(requests)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"nanobot could not be measured:\n{result.stderr[-3000:]}")
    return list(json.loads(result.stdout))


if __name__ == "__main__":
    print(json.dumps(_inside(Path(sys.argv[1]), int(sys.argv[2]))))
