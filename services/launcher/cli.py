"""The commands."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import psutil
import typer

from ..core.control import tell_watchdog
from ..core.settings import Places, Refusal, publish
from ..core.topology import SERVICES
from . import home
from . import up as launch

app = typer.Typer(
    help="A Telegram assistant that a stranger's text cannot turn against you. Its state: $PRATIQUE_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, and some hold secrets
)
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run the services without sandboxes. Unsafe.")]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        sys.exit(str(refusal))


def _running() -> Places:
    folder = home.locate()
    if (folder / "run").exists():
        with launch.lock(folder) as free:
            if not free:
                return Places(folder, (folder / "run").resolve())
    raise Refusal(f"Pratique is not running in {folder}. Start it with `pratique up`.")


@app.command()
def up(no_sandbox: NoSandbox = False) -> None:
    """Start everything, and stay in the foreground."""
    with _explained():
        launch.up(home.locate(), sandboxed=not no_sandbox)


@app.command()
def demo(
    mailbox: Annotated[
        Path | None, typer.Option(help="A folder of .eml files.", exists=True, file_okay=False)
    ] = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Try it in the terminal, with no account. With ANTHROPIC_API_KEY set, you chat with the real models."""
    from .demo.show import show

    with _explained():
        show(mailbox, os.environ.get("ANTHROPIC_API_KEY"), sandboxed=not no_sandbox)


@app.command()
def status() -> None:
    """Say what is running."""
    with _explained():
        places = _running()
        commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
        alive = {name for name in SERVICES if any(c[-1:] == [str(places.boot(name))] for c in commands)}
        for name in SERVICES:
            print(f"{name}: {(launch.note(places.status(name)) or 'starting') if name in alive else 'down'}")
        safe = (places.run / "sandboxed").exists()
        print("sandbox: on" if safe else "sandbox: OFF (--no-sandbox): every service can read every secret")
        print(launch.flower(places))
        if len(alive) < len(SERVICES):
            raise typer.Exit(1)


@app.command()
def spend() -> None:
    """Say what models have cost today."""
    with _explained():
        print(asyncio.run(tell_watchdog(_running(), "spend")))


def _order(name: str) -> None:
    with _explained():
        publish(_running().order, name)  # as the watchdog would, so that this works while it is down


@app.command()
def restart() -> None:
    """Restart every service, with the config as it is now."""
    _order("restart")


@app.command()
def shutdown() -> None:
    """Stop, letting work in hand finish."""
    _order("shutdown")


@app.command()
def kill() -> None:
    """Stop at once."""
    _order("kill")
